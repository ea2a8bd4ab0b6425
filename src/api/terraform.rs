//! The `Terraform` resource, as users write it. The doc comments here are the API reference.

#![expect(clippy::duplicated_attributes, reason = "it takes two columns of one type for a repeat")]

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{
    branch_planner::BranchPlannerSpec, duration::DurationText, git::GitSpec, is_default,
    pod_template::RunnerPodTemplate, status::TerraformStatus,
};

/// What to run, and when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "infra.contrib.fluxcd.io", version = "v1alpha2", kind = "Terraform", shortname = "tf", namespaced)]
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
    /// The repository that holds the module.
    pub git: GitSpec,
    /// The module's folder, from the repository's root. The default is the root.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// More files, folders or patterns, from the repository's root, whose change starts a run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub watch_paths: Vec<String>,
    /// The time from one plan to the next check for drift.
    pub interval: DurationText,
    /// A schedule for drift checks, in place of `interval`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: Option<DriftSpec>,
    /// `auto` applies every plan, `disable` only reports changes, and a plan's id approves that plan.
    /// Without it, plans wait for approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approve_plan: Option<String>,
    /// Plans but never applies or destroys, whatever else is set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_only: bool,
    /// Applies plans without approval. `planOnly` and `approvePlan: disable` beat it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
    /// Makes every plan a plan to destroy. It is approved like any other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub destroy: bool,
    /// Destroys the infrastructure, with no approval, when this object is deleted.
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
    #[schemars(length(max = 63), regex(pattern = r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"))]
    pub workspace: Option<String>,
    /// Where state is kept. Setting it also confirms that a backend in the module is to be overridden.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backend_config: Option<BackendConfig>,
    /// Input variables. A value keeps its type.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vars: Vec<Var>,
    /// Input variables from Secrets and ConfigMaps. They beat `vars`, and a later entry beats an earlier one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vars_from: Vec<VarsFrom>,
    /// Keeps the module's outputs in a Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub write_outputs_to_secret: Option<OutputsSpec>,
    /// Objects that must be Ready before this one runs, and that are deleted after it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depends_on: Vec<DependsOn>,
    /// The module's identity. The default is `tf-runner` if that exists, and otherwise no identity.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account_name: Option<String>,
    /// Changes to the runner's pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_pod_template: RunnerPodTemplate,
    /// How long an interrupted engine has to stop and save state. The default is 300.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 86_400))]
    pub runner_termination_grace_period_seconds: Option<i64>,
    /// How long a plan and an apply may take.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeouts: Timeouts,
    /// The delay before the first retry of a failure. It doubles with each one. The default is 15s.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_interval: Option<DurationText>,
    /// The longest delay between retries. The default is 15m, or `retryInterval` if that is longer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_retry_interval: Option<DurationText>,
    /// Plans pull requests, and comments on them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub branch_planner: Option<BranchPlannerSpec>,
    /// Starts no plan and no apply. One that has started finishes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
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
#[serde(rename_all = "camelCase")]
pub struct BackendConfig {
    /// State is in the Secret `tfstate-<workspace>-<secretSuffix>`. Without `backendConfig` it is the object's name.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub secret_suffix: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Var {
    /// The variable's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// Any value: a string, number, boolean, list or map.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "any_json")]
    pub value: serde_json::Value,
}

fn any_json(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "x-kubernetes-preserve-unknown-fields": true })
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VarsFrom {
    /// The kind of object to read.
    pub kind: VarsKind,
    /// Its name, in this namespace.
    #[schemars(length(min = 1, max = 253), regex(pattern = DNS_NAME))]
    pub name: String,
    /// The keys to read, each as `key` or `key:variable`. The default is all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vars_keys: Vec<String>,
    /// Goes on if the object, or a key, does not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

const DNS_NAME: &str = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum VarsKind {
    Secret,
    ConfigMap,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputsSpec {
    /// The Secret's name, in this namespace.
    #[schemars(length(min = 1, max = 253), regex(pattern = DNS_NAME))]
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
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace. Any but this object's own needs the chart value `allowCrossNamespaceRefs`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeouts {
    /// The limit for init and plan together. The default is 30m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<DurationText>,
    /// The limit for an apply, after which the engine is interrupted. The default is 2h.
    #[serde(default, skip_serializing_if = "is_default")]
    pub apply: Option<DurationText>,
}
