//! A run's inputs. They are fixed when the run is created, so that nothing can change under a plan.

use std::{collections::BTreeSet, time::Duration};

use nigari_api::{
    apply_before_merge::PullRequestTree, branch_planner::Detail, git::GitSpec, is_default,
    pod_template::RunnerPodTemplate, run::TerraformRun, run_inputs::BlobRef, run_status::Stage,
    terraform::ReadablePlan,
};
use serde::{Deserialize, Serialize};

use crate::{
    artifact::Artifact,
    input_keys::{InputKey, Rename},
    resolved_inputs::{HostLogin, ResolvedInputs},
    spec::{
        backend::Backend,
        checks::{HealthCheck, Webhook},
        engine::Engine,
        git::{Scope, ScopeKind},
        hooks::Hooks,
        plan_identity::PlanIdentity,
        policies::PolicySource,
        terragrunt::Terragrunt,
    },
    state_request::StateRequest,
};

/// The module to run, and how. Any change to it changes the fingerprint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Module {
    pub scope: Scope,
    pub targets: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub replace: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refresh_only: bool,
    /// Only for a preview.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skips_refresh: bool,
    pub readable_plan: ReadablePlan,
    pub backend: Backend,
    /// From the repository's root.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backend_files: Vec<String>,
    /// From the repository's root.
    pub var_files: Vec<String>,
    pub upgrade: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub engine: Engine,
    #[serde(default, skip_serializing_if = "is_default")]
    pub terragrunt: Option<Terragrunt>,
    pub webhooks: Vec<Webhook>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hooks: Hooks,
    pub health_checks: Vec<HealthCheck>,
    pub inventory: bool,
    pub service_account: Option<String>,
    pub pod_template: RunnerPodTemplate,
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_identity: Option<PlanIdentity>,
}

impl Module {
    /// The module with only the identity that the run's pod for `stage` has. A break-glass session is for making
    /// changes, so it has the identity of applies.
    pub fn for_pod(mut self, run: &TerraformRun, stage: Stage) -> Self {
        let only_plans = stage == Stage::Plan && !run.spec.inputs.breaks_glass;
        if let Some(PlanIdentity { service_account, pod_template }) = self.plan_identity.take().filter(|_| only_plans) {
            (self.service_account, self.pod_template) = (service_account.or(self.service_account), pod_template);
        }
        self
    }

    /// The pod template of applies, and that of plans if they have their own.
    pub fn pod_templates(&self) -> impl Iterator<Item = &RunnerPodTemplate> {
        [&self.pod_template].into_iter().chain(self.plan_identity.iter().map(|identity| &identity.pod_template))
    }
}

/// Options that make no difference to a plan, and so are not in the fingerprint. They include secrets, so the type has
/// no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunOptions {
    /// For applies.
    pub parallelism: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub plan_parallelism: Option<u32>,
    pub locks_plan: bool,
    pub lock_timeout: Duration,
    pub logins: Vec<HostLogin>,
    /// The keys of the outputs Secret, for health checks. Empty means all.
    pub output_keys: Vec<Rename>,
    /// The object as webhooks get it.
    pub manifest: serde_json::Value,
    /// `spec.terragrunt.dependencies`.
    #[serde(skip_serializing_if = "is_default")]
    pub unit_dependencies: Option<Vec<String>>,
    /// The targets are those of a one-off plan, so one that matches nothing is an error.
    #[serde(skip_serializing_if = "is_default")]
    pub checks_targets: bool,
    /// For a state operation: the object has `spec.destroy`, so the plan that would follow is a plan to destroy.
    #[serde(skip_serializing_if = "is_default")]
    pub next_plan_destroys: bool,
    /// The operation is the destination's half of a move that did not finish, so the state may have its resources.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats_move: bool,
}

/// One version of a source's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SourceVersion {
    /// `namespace` is where the credential is.
    Commit {
        git: GitSpec,
        namespace: String,
        commit: String,
    },
    Artifact(Artifact),
    /// A gzipped tar in the controller's namespace.
    WorkingCopy(BlobRef),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewInputs {
    pub head_ref: String,
    pub head: String,
    pub detail: Detail,
}

/// All of a run's inputs. They include secrets, so the type has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    pub source: SourceVersion,
    /// For a preview: the pull request to merge into the commit in `source`. A working copy has none to name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: Option<PreviewInputs>,
    /// For a run of a pull request that is applied before its merge.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pull_request: Option<PullRequestTree>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_request: Option<StateRequest>,
    pub module: Module,
    #[serde(rename = "supplies")]
    pub resolved: ResolvedInputs,
    /// Where the resolved inputs and the pod's inputs come from. Absent in inputs that were stored without this field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Option<BTreeSet<InputKey>>,
    /// The files that earlier plans were seen to read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_files: Vec<String>,
    #[serde(rename = "extras")]
    pub options: RunOptions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: Vec<PolicySource>,
    /// The controller's runner image. A saved plan needs the exact engine that made it, even after an upgrade.
    pub runner_image: String,
}

impl Inputs {
    /// The ref and the commit of the pull request to merge into the commit in `source`.
    pub fn head_to_merge(&self) -> Option<(&str, &str)> {
        let previewed = self.preview.as_ref().map(|it| (it.head_ref.as_str(), it.head.as_str()));
        previewed.or(self.pull_request.as_ref().map(|it| (it.head_ref.as_str(), it.head.as_str())))
    }

    /// The files that count as the module's.
    pub fn counted_files(&self) -> Scope {
        crate::read_files::counted(&self.module.scope, &self.module.engine, &self.read_files)
    }

    /// The files to keep for when the source no longer has them. To read a dependency's outputs, Terragrunt needs that
    /// unit's code too.
    pub fn stored_files(&self) -> Scope {
        let mut scope = self.counted_files();
        if scope.kind == ScopeKind::Unit {
            scope.watch_paths.extend(["**/*.{hcl,tf,tofu}", "**/*.{hcl,tf,tofu}.json"].map(String::from));
        }
        scope
    }
}
