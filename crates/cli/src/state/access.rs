//! Finding the state that a name stands for, and its versions.

use anyhow::{Context, ensure};
use nigari_api::{
    names::{self, ObjectKey},
    run_inputs::StateName,
    terraform::Terraform,
};
use nigari_model::spec::backend;
use nigari_store::{States, Version};

/// Completes a sentence about an object that has no versions.
pub const OWN_BACKEND: &str = "keeps its state in a backend of its own, so nigari has no version of it: use the \
                               backend's own versions, or read the state with the engine";

/// The states of one namespace, and the command's `--workspace`.
pub struct StateAccess {
    pub states: States,
    pub client: kube::Client,
    pub namespace: String,
    pub workspace: Option<String>,
    /// The caller, for the history.
    pub user: String,
}

/// A state, and its object if the object exists.
pub struct Subject {
    pub key: ObjectKey,
    pub object: Option<Terraform>,
    pub state: StateName,
}

impl StateAccess {
    pub async fn subject(&self, name: &str) -> anyhow::Result<Subject> {
        self.subject_in(ObjectKey::new(&self.namespace, name), self.workspace.as_deref()).await
    }

    /// For an object that does not exist, uses the state that the object last had, or else the default state for its
    /// name.
    pub async fn subject_in(&self, key: ObjectKey, workspace: Option<&str>) -> anyhow::Result<Subject> {
        names::check("the name", &key.name).map_err(anyhow::Error::msg)?;
        let object = self.states.api::<Terraform>(&key.namespace).get_opt(&key.name).await?;
        let state = match &object {
            Some(object) => backend::state_name(&key.name, &object.spec),
            None => {
                let is_its =
                    |it: &Version| it.terraform == key.name && workspace.is_none_or(|name| name == it.state.workspace);
                let last = self
                    .states
                    .versions
                    .list_in_namespace(&key.namespace)
                    .await
                    .unwrap_or_default()
                    .into_iter()
                    .find(is_its);
                let spec =
                    nigari_api::terraform::TerraformSpec { workspace: workspace.map(Into::into), ..Default::default() };
                last.map_or_else(|| backend::state_name(&key.name, &spec), |version| version.state)
            }
        };
        Ok(Subject { key, object, state: backend::check_state_name(state).map_err(anyhow::Error::msg)? })
    }

    /// Newest first. Includes the versions of any state that the object had before.
    pub async fn versions(&self, subject: &Subject) -> anyhow::Result<Vec<Version>> {
        let mut all = self.all_versions().await?;
        all.retain(|it| it.terraform == subject.key.name || (it.state == subject.state && !it.state.own_backend));
        Ok(all)
    }

    pub async fn all_versions(&self) -> anyhow::Result<Vec<Version>> {
        self.states
            .versions
            .list_in_namespace(&self.namespace)
            .await
            .context("cannot list the versions in the controller's namespace")
    }
}

/// The version with this id, or else the first.
pub fn choose(versions: Vec<Version>, id: Option<&String>, name: &str) -> anyhow::Result<Version> {
    ensure!(!versions.is_empty(), "no version is kept for {name}: check the name, -n and --controller-namespace");
    let found = versions.into_iter().find(|version| id.is_none_or(|id| *id == version.id));
    found.with_context(|| format!("{name} has no such version: `nigari state list {name}` lists them"))
}
