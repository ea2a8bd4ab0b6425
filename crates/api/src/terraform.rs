//! The `Terraform` resource, as users write it. The doc comments here are the API reference.

#![expect(clippy::duplicated_attributes, reason = "it takes two columns of one type for a repeat")]

use std::collections::BTreeMap;

use kube_core::ResourceExt;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    annotations::{
        AFTER_ANNOTATION, BREAK_GLASS_ANNOTATION, CLONE_LABEL, FORMER_ANNOTATION, PLAN_AT_ANNOTATION,
        PROMOTED_ANNOTATION, PROPOSED_ANNOTATION, SET_LABEL, STAGE_LABEL,
    },
    backend::{BackendConfig, BackendConfigsFrom, CloudSpec, PlanSpec, TfStateSpec},
    branch_planner::BranchPlannerSpec,
    checks::{HealthCheckSpec, WebhookSpec},
    duration::DurationText,
    engine::EngineSpec,
    flux::SourceRef,
    git::GitSpec,
    hooks::HooksSpec,
    is_default,
    names::GLASS_BROKEN_BY_ANNOTATION,
    pod_template::RunnerPodTemplate,
    policies::PolicySpec,
    status::TerraformStatus,
    terragrunt::TerragruntSpec,
    variables::{CliConfigRef, FileMapping, InputsFromSecret, ModuleCredentials, Var, VarsFrom, any_json},
    windows::WindowSpec,
};

// Apart from the lengths of lists, a field that tofu-controller has is no stricter here than there, or objects that
// exist could not be updated. `Settings` checks the rest.

/// What to run, and when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "infra.contrib.fluxcd.io", version = "v1alpha2", kind = "Terraform", shortname = "tf", namespaced)]
#[kube(crates(kube_core = "::kube_core"))]
#[kube(status = "TerraformStatus", doc = "A Terraform or OpenTofu root module in Git, kept applied.")]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#))]
#[kube(printcolumn(
    name = "Status",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].message"#
))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Pending", type_ = "string", json_path = ".status.plan.summary", priority = "1"))]
#[kube(printcolumn(name = "Run", type_ = "string", json_path = ".status.lastResult.run", priority = "1"))]
#[kube(printcolumn(name = "Checked", type_ = "date", json_path = ".status.lastCheckedAt", priority = "1"))]
#[kube(printcolumn(name = "Suspended", type_ = "boolean", json_path = ".spec.suspend", priority = "1"))]
#[serde(rename_all = "camelCase")]
pub struct TerraformSpec {
    /// The repository that holds the module. Give this or `sourceRef`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub git: Option<GitSpec>,
    /// A source of Flux's that holds the module.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source_ref: Option<SourceRef>,
    /// The module's folder, from the repository's root. The default is the root.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// More files, folders or patterns, from the repository's root, whose change starts a run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub watch_paths: Vec<String>,
    /// The time from one plan to the next check for drift. `0s` turns checks off.
    #[schemars(with = "String")]
    pub interval: DurationText,
    /// A schedule for drift checks, in place of `interval`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: Option<DriftSpec>,
    /// Makes each drift check an ordinary plan, whose changes are not reported as drift. With `approvePlan: disable`,
    /// no check runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disable_drift_detection: bool,
    /// `auto` applies plans, except [those that may be accidents](approval.md#plans-that-wait-under-auto). `disable` only reports changes, and a plan's id approves that plan.
    /// Without it, plans wait for approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approve_plan: Option<String>,
    /// Which plans need approval, and from whom. The chart value `approval` can set floors for these rules.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: ApprovalSpec,
    /// When applies may start. Plans run at any time.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16))]
    pub windows: Vec<WindowSpec>,
    /// Plans but never applies or destroys, whatever else is set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_only: bool,
    /// Applies plans without approval. `planOnly` and `approvePlan: disable` override this field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
    /// Makes every plan a plan to destroy. Such a plan is approved like any other, but waits for a person while the
    /// object has dependants.
    #[serde(default, skip_serializing_if = "is_default")]
    pub destroy: bool,
    /// Destroys the infrastructure when this object is deleted. Only `approval.requiredFor` makes the destroy wait for
    /// approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub destroy_resources_on_deletion: bool,
    /// Limits plans to these addresses and what they depend on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub targets: Vec<String>,
    /// Also stores each plan as `human` text in a ConfigMap, or as `json` in a Secret. The default is `none`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub store_readable_plan: ReadablePlan,
    /// The workspace. Each has its own state. The default is `default`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workspace: Option<String>,
    /// Where state is kept. Without `useOwnBackend`, setting it also confirms that a backend in the module is to be
    /// overridden.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backend_config: Option<BackendConfig>,
    /// Settings for a backend of your own, from Secrets and ConfigMaps. A later entry overrides an earlier one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backend_configs_from: Vec<BackendConfigsFrom>,
    /// Keeps state in a service that speaks the `cloud` protocol. Overrides `backendConfig`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cloud: Option<CloudSpec>,
    /// The identity of plans, and whether they lock the state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: PlanSpec,
    /// How long to wait for a state lock, and which locks to break.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tfstate: TfStateSpec,
    /// Lets init take newer providers than the lock file has. The default is true with `sourceRef`, and false with `git`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade_on_init: Option<bool>,
    /// How many resources an apply works on at once. 0 or less is the engine's default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parallelism: i32,
    /// The variable `values`. Its strings are Go templates, between `${{` and `}}`, over `readInputsFromSecrets`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "any_json")]
    pub values: Option<serde_json::Value>,
    /// Secrets that the templates in `values` can read. A key that has a matching `__type` key is decoded from JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_inputs_from_secrets: Vec<InputsFromSecret>,
    /// Input variables. A value keeps its type.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vars: Vec<Var>,
    /// Input variables from Secrets and ConfigMaps. They override `vars`, and a later entry overrides an earlier one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vars_from: Vec<VarsFrom>,
    /// Variable files, from the repository's root. They override `values`, `vars` and `varsFrom`, and a later file
    /// overrides an earlier one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tf_vars_files: Vec<String>,
    /// Files to write from Secrets before init.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file_mappings: Vec<FileMapping>,
    /// The engine and its version. The default is the one in the image.
    #[serde(default, skip_serializing_if = "is_default")]
    pub engine: EngineSpec,
    /// Runs the folder as a [Terragrunt](terragrunt.md) unit, with the unit's own backend. `{}` is enough.
    #[serde(default, skip_serializing_if = "is_default")]
    pub terragrunt: Option<TerragruntSpec>,
    /// The engine's CLI configuration.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cli_config_secret_ref: Option<CliConfigRef>,
    /// Credentials for private modules and providers. Only init has them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub module_credentials: Vec<ModuleCredentials>,
    /// Servers that can reject a plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub webhooks: Vec<WebhookSpec>,
    /// Rego that each plan with changes must pass, beside the cluster's own policies.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16))]
    pub policies: Vec<PolicySpec>,
    /// Commands that the runner runs around init, plan and apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hooks: HooksSpec,
    /// Checks that the runner makes, in order, after each apply and each plan that finds nothing to change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub health_checks: Vec<HealthCheckSpec>,
    /// Lists the resources in `status.inventory`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enable_inventory: bool,
    /// Keeps the module's outputs in a Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub write_outputs_to_secret: Option<OutputsSpec>,
    /// Objects that must be Ready before this one runs, and that are deleted after it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depends_on: Vec<DependsOn>,
    /// The ServiceAccount of the runner's pod. The default is `tf-runner` if that exists. Otherwise the pod has no
    /// identity.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account_name: Option<String>,
    /// Changes to the runner's pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_pod_template: RunnerPodTemplate,
    /// How long an interrupted engine has to stop and save state. The default is 300.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_termination_grace_period_seconds: Option<i64>,
    /// `false` keeps the last run's pod, once it has ended, until the next run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub always_cleanup_runner_pod: Option<bool>,
    /// Keeps a runner waiting after init, for `kubectl exec`, instead of planning. Needs the chart value
    /// `allowBreakTheGlass`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub break_the_glass: bool,
    /// How long a plan and an apply may take.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeouts: Timeouts,
    /// The delay after a failure. The default is 15s.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub retry_interval: Option<DurationText>,
    /// `StaticInterval` keeps the delay, and `ExponentialBackoff` doubles it before each retry. Without it, the delay
    /// doubles after each retry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_strategy: Option<RetryStrategy>,
    /// The longest delay between retries. The default is 15m, or 24h with `ExponentialBackoff`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub max_retry_interval: Option<DurationText>,
    /// Limits retries. By default, retries never end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remediation: Option<Remediation>,
    /// Plans pull requests, and comments on them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub branch_planner: Option<BranchPlannerSpec>,
    /// Starts no plan and no apply. A plan or apply that has started finishes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// Has no effect, as in tofu-controller: every plan refreshes, and a saved plan is applied as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refresh_before_apply: bool,
    /// Has no effect, as in tofu-controller.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "any_json")]
    pub enterprise: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalSpec {
    /// Kinds of plan that wait for a person even under `approvePlan: auto` or `force`. `delete` covers replacements.
    #[serde(default, skip_serializing_if = "is_default")]
    pub required_for: Vec<PlanKind>,
    /// How many different people must approve a plan that waits. The default is 1. Above 1, a plan's id in
    /// `approvePlan` counts for nobody.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 10))]
    pub min_approvers: Option<u32>,
    /// `false` leaves out the change's authors, and whoever asked for the run. The default is true.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_self_approval: Option<bool>,
    /// Counts a pull request's reviews as approvals of the plan that equals its preview, and allows `!approve`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_reviews: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlanKind {
    Delete,
    Replace,
    Drift,
    Unreviewed,
}

impl PlanKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Replace => "replace",
            Self::Drift => "drift",
            Self::Unreviewed => "unreviewed",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RetryStrategy {
    StaticInterval,
    ExponentialBackoff,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Remediation {
    /// How many attempts in a row may fail, the first included, before the object waits for a commit, an edit or a
    /// request. 0 allows no run, and a negative number is no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftSpec {
    /// A cron expression, such as `0 6 * * MON-FRI`.
    pub schedule: String,
    /// The schedule's time zone, such as `Europe/Paris`. The default is UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReadablePlan {
    #[default]
    None,
    Json,
    Human,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputsSpec {
    /// The Secret's name, in this namespace.
    pub name: String,
    /// The outputs to write, each as `output` or `output:key`. The default is all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs: Vec<String>,
    /// Labels for the Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DependsOn {
    /// The name of a `Terraform` object.
    pub name: String,
    /// The namespace of the `Terraform` object. A namespace other than this object's needs the chart value
    /// `allowCrossNamespaceRefs`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeouts {
    /// The timeout for init and plan together. The default is 30m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<DurationText>,
    /// The timeout for an apply, after which the engine is interrupted. The default is 2h.
    #[serde(default, skip_serializing_if = "is_default")]
    pub apply: Option<DurationText>,
}

impl TerraformSpec {
    pub fn planner(&self) -> Option<&BranchPlannerSpec> {
        self.branch_planner.as_ref().filter(|planner| planner.enabled == Some(true))
    }
}

impl Terraform {
    /// The commit that the object is pinned to, as written in the annotation.
    pub fn pinned_at(&self) -> Option<&str> {
        self.annotations().get(PLAN_AT_ANNOTATION).map(|commit| commit.trim()).filter(|commit| !commit.is_empty())
    }

    pub fn set_name(&self) -> Option<&str> {
        self.labels().get(SET_LABEL).map(String::as_str)
    }

    pub fn stage_name(&self) -> Option<&str> {
        self.labels().get(STAGE_LABEL).map(String::as_str)
    }

    pub fn is_in_teardown(&self) -> bool {
        self.annotations().contains_key(crate::annotations::TEARDOWN_ANNOTATION)
    }

    pub fn is_proposed(&self) -> bool {
        self.annotations().contains_key(PROPOSED_ANNOTATION)
    }

    pub fn may_be_renamed_from(&self) -> Option<&str> {
        self.annotations().get(FORMER_ANNOTATION).map(String::as_str)
    }

    /// The stages before the object's own. `None` without the set's label, so removing the label frees an object from
    /// its set.
    pub fn earlier_stages(&self) -> Option<&str> {
        self.set_name().and(self.annotations().get(AFTER_ANNOTATION)).map(String::as_str)
    }

    pub fn promoted(&self) -> Option<&str> {
        self.earlier_stages().and(self.annotations().get(PROMOTED_ANNOTATION)).map(String::as_str)
    }

    /// Whether the object's spec enables previews, or tofu-controller's ConfigMap does, which only the status shows.
    pub fn has_previews(&self) -> bool {
        self.spec.planner().is_some() || self.status.as_ref().is_some_and(|it| it.branch_planner.forge.is_some())
    }

    /// Whether the object is tofu-controller's copy for a pull request. A copy uses the real object's state, and must
    /// never run.
    pub fn is_clone(&self) -> bool {
        self.labels().get(CLONE_LABEL).is_some_and(|value| value == "true")
    }

    pub fn breaks_glass(&self) -> bool {
        self.spec.break_the_glass || self.annotations().contains_key(BREAK_GLASS_ANNOTATION)
    }

    /// Who is in a session of `nigari break-glass`. The deletion of the object ends the session.
    pub fn glass_broken_by(&self) -> Option<&str> {
        let is_in_session = self.breaks_glass() && self.metadata.deletion_timestamp.is_none();
        self.annotations().get(GLASS_BROKEN_BY_ANNOTATION).filter(|_| is_in_session).map(String::as_str)
    }
}
