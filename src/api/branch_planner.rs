//! `spec.branchPlanner` and `status.branchPlanner`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    backend::BackendConfigsFrom,
    forge::Provider,
    git::{GitSpec, SecretRef},
    inputs::Fingerprint,
    is_default,
    names::DEFAULT_ACCOUNT,
    pod_template::{RunnerPodSpec, RunnerPodTemplate},
    preview::Applied,
    status::RunRef,
    terraform::{Terraform, TerraformSpec},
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
    /// The kind of forge. It is needed unless the repository is on a well-known host.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<Provider>,
    /// The forge's web address, if it cannot be told from the repository's.
    #[serde(rename = "baseURL", default, skip_serializing_if = "is_default")]
    pub base_url: Option<String>,
    /// The identity of previews. They then get none of the object's environment, volumes, pod metadata, files in
    /// `home`, CLI configuration, `cloud.token` or backend settings from Secrets either.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: Option<String>,
    /// Gives previews the object's own identity and pod template, and so gives them to each pull request's author.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherit_identity: bool,
    /// Replaces the pod template for previews. Without an image, it has the object's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_pod_template: Option<RunnerPodTemplate>,
    /// Replaces `spec.backendConfigsFrom` for previews, with credentials that can only read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backend_configs_from: Vec<BackendConfigsFrom>,
    /// `addresses` keeps values and error details out of comments. The default is `plan`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: Detail,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    #[default]
    Plan,
    Addresses,
}

impl TerraformSpec {
    pub fn planner(&self) -> Option<&BranchPlannerSpec> {
        self.branch_planner.as_ref().filter(|planner| planner.enabled == Some(true))
    }
}

impl Terraform {
    /// By its own spec, or by tofu-controller's ConfigMap, which shows only in status.
    pub fn has_previews(&self) -> bool {
        self.spec.planner().is_some() || self.status.as_ref().is_some_and(|it| it.branch_planner.forge.is_some())
    }
}

impl BranchPlannerSpec {
    /// The account that previews name, and their pod template.
    pub fn identity<'a>(&'a self, spec: &'a TerraformSpec) -> Result<(Option<&'a str>, RunnerPodTemplate), String> {
        let own = &spec.runner_pod_template;
        let own_account =
            spec.service_account_name.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_ACCOUNT);
        let (account, inherited) = match self.service_account_name.as_deref() {
            None if self.inherit_identity => (spec.service_account_name.as_deref(), own.clone()),
            Some(name) if name != own_account => (Some(name), without_credentials(own)),
            _ => {
                return Err("spec.branchPlanner.serviceAccountName must name a weaker account than the object's own. \
                            To give previews the object's identity, set inheritIdentity: true in its place"
                    .into());
            }
        };
        let mut template = self.runner_pod_template.clone().unwrap_or(inherited);
        if template.spec.image.is_none() {
            template.spec.image.clone_from(&own.spec.image);
            template.spec.image_pull_secrets.extend(own.spec.image_pull_secrets.clone());
            template.spec.image_pull_secrets.dedup();
        }
        Ok((account, template))
    }
}

impl ForgeRef {
    pub fn new(git: &GitSpec, planner: &BranchPlannerSpec) -> Self {
        Self { url: git.url.clone(), provider: planner.provider, base_url: planner.base_url.clone() }
    }
}

/// Labels and annotations are left out too: some clouds give a pod its identity by them.
fn without_credentials(template: &RunnerPodTemplate) -> RunnerPodTemplate {
    let spec = RunnerPodSpec {
        env: Vec::new(),
        env_from: Vec::new(),
        volumes: Vec::new(),
        volume_mounts: Vec::new(),
        init_containers: Vec::new(),
        ..template.spec.clone()
    };
    RunnerPodTemplate { spec, ..RunnerPodTemplate::default() }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BranchPlannerStatus {
    /// What keeps pull requests from being planned or commented on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub problem: Option<String>,
    /// The repository that the object's credential was seen to read. If it then stops working, the check fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repository: Option<String>,
    /// With `sourceRef`: where the pull requests are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forge: Option<ForgeRef>,
    /// How many previews the object has had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: u64,
    /// The latest preview of each pull request that affects the object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previews: Vec<PreviewRef>,
    /// Other pull requests whose comments name the object, so that a new leader can bring those up to date.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answered: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ForgeRef {
    pub url: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<Provider>,
    #[serde(rename = "baseURL", default, skip_serializing_if = "is_default")]
    pub base_url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewRef {
    /// The pull request's number.
    pub pull_request: u64,
    /// The newest commit that the preview holds for.
    pub head: String,
    /// The run.
    pub run: RunRef,
    /// A digest of all that the preview depends on. When it changes, there is a new one.
    pub key: String,
    /// How many runs have had this key.
    pub attempt: u32,
    /// The fingerprint that the object's own run would have, if the pull request were merged now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Option<Fingerprint>,
    /// The files that the pull request's previews have read, and the object's own plans have not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_files: Vec<String>,
    /// The forge says that it was merged into the followed branch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_merged: bool,
    /// What the object applied after the merge. It is kept here, as that run may leave the history.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied: Option<Applied>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_weaker_identity_gets_the_image_but_none_of_the_credentials() {
        let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"image": "ours", "envFrom": [{}]}});
        let spec =
            json!({"git": {"url": ""}, "interval": "1h", "serviceAccountName": "admin", "runnerPodTemplate": template});
        let spec: TerraformSpec = serde_json::from_value(spec).unwrap();
        let identity = |planner| {
            let planner: BranchPlannerSpec = serde_json::from_value(planner).unwrap();
            planner.identity(&spec).map(|found| json!(found))
        };
        assert_eq!(identity(json!({"inheritIdentity": true})).unwrap(), json!(["admin", template]));
        assert_eq!(identity(json!({"serviceAccountName": "r"})).unwrap(), json!(["r", {"spec": {"image": "ours"}}]));
        let own = json!({"serviceAccountName": "r", "runnerPodTemplate": {"spec": {"env": [{"name": "A"}]}}});
        assert_eq!(identity(own).unwrap()[1], json!({"spec": {"image": "ours", "env": [{"name": "A"}]}}));
        assert!(identity(json!({"serviceAccountName": "admin"})).unwrap_err().contains("weaker"));
    }
}
