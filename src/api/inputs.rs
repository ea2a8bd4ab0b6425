//! What a run is made from. It is fixed when the run is created, so that nothing can change under a plan.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    artifact::Artifact,
    backend::Backend,
    branch_planner::Detail,
    checks::{HealthCheck, Webhook},
    engine::Engine,
    git::{GitSpec, Scope},
    hooks::Hooks,
    input_keys::{InputKey, VanishedInput},
    is_default,
    pod_template::RunnerPodTemplate,
    policies::PolicySource,
    settings::Rename,
    supplies::{HostLogin, Supplies},
    terraform::ReadablePlan,
};

/// Keyed digests of everything that can change a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint {
    /// The files that the module reaches.
    pub files: String,
    /// The variables.
    pub variables: String,
    /// The fields of the spec that matter to a plan.
    pub spec: String,
    /// The policies. They change no plan, only whether it may be applied, so a result in sync outlasts them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: String,
}

/// Bytes that are kept, compressed, in the Secrets `<name>-0`, `<name>-1` and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlobRef {
    pub name: String,
    pub digest: String,
    pub parts: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateName {
    pub workspace: String,
    pub suffix: String,
    /// The engine keeps the state, so there is no Secret or Lease of ours.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_backend: bool,
}

impl StateName {
    /// With a backend of the user's own, this only names copies that were rescued.
    pub fn secret(&self) -> String {
        match self.own_backend {
            true => format!("own-backend-{}", self.workspace),
            false => format!("tfstate-{}-{}", self.workspace, self.suffix),
        }
    }

    pub fn lease(&self) -> String {
        format!("lock-{}", self.secret())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub plan_seconds: u64,
    pub apply_seconds: u64,
    pub grace_seconds: u64,
}

impl Limits {
    pub fn plan(&self) -> Duration {
        Duration::from_secs(self.plan_seconds)
    }

    pub fn apply(&self) -> Duration {
        Duration::from_secs(self.apply_seconds)
    }

    pub fn grace(&self) -> Duration {
        Duration::from_secs(self.grace_seconds)
    }
}

/// The part of a run's inputs that anyone who can read the run may see.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InputsRef {
    pub fingerprint: Fingerprint,
    pub state: StateName,
    /// More labels for the state's Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state_labels: BTreeMap<String, String>,
    pub limits: Limits,
    /// The runner is held for a person, and makes no plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub breaks_glass: bool,
    /// The digest of the one-off request that it is for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub one_off: Option<String>,
    /// It is of the commit that the object is held at, and not of the newest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_held: bool,
    /// The first inputs that the last apply had, that the spec still names, and that no longer exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vanished: Vec<VanishedInput>,
    /// A digest of the pod's account, environment and volumes. While it stays, no edit has dropped a variable or a file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub environment: String,
    /// A digest of the outputs of the object's parents.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent_outputs: String,
    /// It destroys with the newest code and variables, because those of the last apply were lost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks_applied_inputs: bool,
    /// The [`Inputs`], in the controller's namespace.
    pub blob: BlobRef,
    /// The fingerprinted files, in the controller's namespace, for when the repository no longer has them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Option<BlobRef>,
    /// The files should have been kept, but are past the limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files_too_large: bool,
}

/// Where a variable's value was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Spec,
    ConfigMap,
    Secret,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub value: serde_json::Value,
    pub origin: Origin,
}

pub type Variables = BTreeMap<String, Variable>;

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
    pub readable_plan: ReadablePlan,
    pub backend: Backend,
    /// From the repository's root.
    pub var_files: Vec<String>,
    pub upgrade: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub engine: Engine,
    pub webhooks: Vec<Webhook>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hooks: Hooks,
    pub health_checks: Vec<HealthCheck>,
    pub inventory: bool,
    pub service_account: Option<String>,
    pub pod_template: RunnerPodTemplate,
}

/// What makes no difference to a plan, and so is not in the fingerprint. It holds secrets, and so has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Extras {
    pub parallelism: Option<u32>,
    pub locks_plan: bool,
    pub lock_timeout: Duration,
    pub logins: Vec<HostLogin>,
    /// The keys of the outputs Secret, for health checks. Empty means all.
    pub output_keys: Vec<Rename>,
    /// The object as webhooks get it.
    pub manifest: serde_json::Value,
}

/// One version of a source's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Pinned {
    /// `namespace` is where the credential is.
    Commit {
        git: GitSpec,
        namespace: String,
        commit: String,
    },
    Artifact(Artifact),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewInputs {
    pub head_ref: String,
    pub head: String,
    pub detail: Detail,
}

/// A run's whole inputs. They hold secrets, and so have no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    pub source: Pinned,
    /// For a preview: what is to be merged into that commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: Option<PreviewInputs>,
    pub module: Module,
    pub supplies: Supplies,
    /// Where the supplies and the pod's inputs come from. It is absent in inputs that were stored without it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Option<BTreeSet<InputKey>>,
    /// What earlier plans were seen to read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_files: Vec<String>,
    pub extras: Extras,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: Vec<PolicySource>,
    /// The controller's runner image. A saved plan needs the very engine that made it, even after an upgrade.
    pub runner_image: String,
}

impl Inputs {
    /// The files that count as the module's.
    pub fn counted_files(&self) -> Scope {
        super::read_files::counted(&self.module.scope, &self.module.engine, &self.read_files)
    }
}
