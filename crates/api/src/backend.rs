//! The fields of a spec that say where state is kept, and how it is locked.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{duration::DurationText, is_default, pod_template::RunnerPodTemplate, variables::VarsKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackendConfig {
    /// State is in the Secret `tfstate-<workspace>-<secretSuffix>`. Without `backendConfig` the suffix is the object's
    /// name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_suffix: String,
    /// More labels for the state Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// A kubeconfig in the runner's pod. The Secret is then in that cluster, and the engine reads and writes it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_path: String,
    /// Keeps the state Secret in this cluster, whatever `configPath` says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_cluster_config: bool,
    /// HCL for the inside of a `terraform` block, such as `backend "s3" { ... }`. Overrides the fields for the state
    /// Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub custom_configuration: String,
    /// Uses the backend that the module declares, in place of a Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub use_own_backend: bool,
    /// Files with settings for the module's own backend, from the repository's root, as for the engine's
    /// `-backend-config=FILE`. A later file overrides an earlier one. Needs `useOwnBackend`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 20))]
    pub files: Vec<String>,
    /// Settings for the module's own backend that are not secret, such as `key`. They override `files`, and
    /// `backendConfigsFrom` overrides them. Needs `useOwnBackend`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: BTreeMap<String, String>,
    /// tofu-controller's name for `useOwnBackend`. Overrides `customConfiguration` and the fields for the state Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disable: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackendConfigsFrom {
    /// The kind of object to read.
    pub kind: VarsKind,
    /// The name of the Secret or ConfigMap, in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The keys to read. The default is all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Vec<String>,
    /// Ignores a missing object or key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloudSpec {
    /// The organization.
    pub organization: String,
    /// Which of the organization's workspaces to use.
    pub workspaces: CloudWorkspaces,
    /// The service's host name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hostname: String,
    /// An API token. Anyone who can read this object can read it, so prefer `cliConfigSecretRef`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub token: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloudWorkspaces {
    /// The name of one workspace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// The workspaces that have these tags, of which `spec.workspace` chooses one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanSpec {
    /// Makes plans lock a backend of your own. Plans of state in a Secret read a snapshot, and previews never lock.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock: bool,
    /// How many resources a plan, a drift check or a preview works on at once, from 1 to 1,000. The default is the
    /// engine's, whatever `spec.parallelism` says.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 1000))]
    pub parallelism: Option<u32>,
    /// The ServiceAccount for plans and drift checks, if they should have fewer rights than applies. Each apply then
    /// gets a new pod.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: Option<String>,
    /// Replaces the pod template for plans and drift checks. If it names no image, they use the object's image.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_pod_template: Option<RunnerPodTemplate>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TfStateSpec {
    /// `yes` breaks the lock that `lockIdentifier` names. `auto` also breaks a lock that a runner of tofu-controller
    /// left, once that runner's pod is gone. The default is `no`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force_unlock: ForceUnlock,
    /// The id of the lock to break, as `status.lock.pending` gives it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock_identifier: String,
    /// How long to wait for the lock of a backend of your own. An apply to a Secret waits until its lock is free.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub lock_timeout: Option<DurationText>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForceUnlock {
    Yes,
    #[default]
    No,
    Auto,
}
