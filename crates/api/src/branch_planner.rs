//! `spec.branchPlanner` and `status.branchPlanner`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    apply_before_merge::ApplyBeforeMergeSpec, backend::BackendConfigsFrom, forge::ForgeKind, git::SecretRef,
    is_default, pod_template::RunnerPodTemplate,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!self.?enabled.orValue(false) || has(self.serviceAccountName) != self.?inheritIdentity.orValue(false)",
    "message": "a preview runs the pull request's code: set either serviceAccountName, to an account that can only \
                read, or inheritIdentity: true",
}]))]
pub struct BranchPlannerSpec {
    /// Plans each pull request into the followed branch, and comments on it. `false` also keeps the object out of
    /// tofu-controller's planner ConfigMap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enabled: Option<bool>,
    /// `false` plans every pull request, and not only those that change a file which the module reads.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enable_path_scope: Option<bool>,
    /// A Secret with a `token`, or the keys of a GitHub App. The default is the repository's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_ref: Option<SecretRef>,
    /// The kind of forge. Required unless the repository is on a well-known host. `bitbucket` is Bitbucket Cloud, and
    /// `bitbucketserver` is Bitbucket Data Center.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<ForgeKind>,
    /// The forge's web address, if it cannot be derived from the repository's URL.
    #[serde(rename = "baseURL", default, skip_serializing_if = "is_default")]
    pub base_url: Option<String>,
    /// The ServiceAccount for previews. With it, previews also get none of the object's environment, volumes, pod
    /// metadata, files in `home`, CLI configuration, `cloud.token` or backend settings from Secrets.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: Option<String>,
    /// Gives previews the identity and pod template of the object's own plans, and so gives them to each pull request's
    /// author.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherit_identity: bool,
    /// Replaces the pod template for previews. If it names no image, previews use the object's image.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_pod_template: Option<RunnerPodTemplate>,
    /// Replaces `spec.backendConfigsFrom` for previews, with credentials that can only read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backend_configs_from: Vec<BackendConfigsFrom>,
    /// `addresses` keeps values and error details out of comments. The default is `plan`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: Detail,
    /// `false` makes previews of pull requests skip the refresh, so they show no drift, and the comment says so.
    /// Previews still refresh if the object's approval rules or `applyBeforeMerge` rely on them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refresh: Option<bool>,
    /// Applies from a pull request, before its merge.
    #[serde(default, skip_serializing_if = "is_default")]
    pub apply_before_merge: ApplyBeforeMergeSpec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    #[default]
    Plan,
    Addresses,
}
