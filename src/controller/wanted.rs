//! Working out the inputs that a run started now would have.

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use serde_json::json;

use super::{Controller, pod::DEFAULT_ACCOUNT};
use crate::{
    api::{
        conditions::{Problem, reason},
        git::GitSource,
        inputs::{BlobRef, Fingerprint, Inputs, InputsRef, Module},
        settings::{Mode, Settings},
        terraform::{ReadablePlan, Terraform, VarsKind},
    },
    decide::{Snapshot, Wanted},
    source::{Credentials, Head, SourceError},
    store::{self, BlobKind},
};

/// All that creating a run needs.
pub struct Recipe {
    pub revision: String,
    pub inputs: Inputs,
    /// Its blob is filled in when the inputs are stored.
    pub reference: InputsRef,
    /// Where a snapshot of the files can be taken from.
    pub origin: Option<(GitSource, Credentials)>,
}

impl Recipe {
    pub fn wanted(&self) -> Wanted {
        Wanted::Inputs { revision: self.revision.clone(), fingerprint: self.reference.fingerprint.clone() }
    }
}

/// Something for the user to mend, or a fault of the cluster. A fault is never taken for a missing input.
pub enum Setback {
    Problem(Problem),
    Fault(store::Error),
}

pub fn sort_out<T>(result: Result<T, Setback>) -> store::Result<Result<T, Problem>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Setback::Problem(problem)) => Ok(Err(problem)),
        Err(Setback::Fault(error)) => Err(error),
    }
}

impl From<Problem> for Setback {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<SourceError> for Setback {
    fn from(error: SourceError) -> Self {
        Problem::new(reason::ARTIFACT_FAILED, error.to_string()).into()
    }
}

impl From<store::Error> for Setback {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Unusable(why) => Problem::new(reason::RECONCILIATION_FAILED, why).into(),
            error => Self::Fault(error),
        }
    }
}

impl Controller {
    /// An edit or a request fetches anew: the commit that it goes with may have been pushed a moment ago.
    pub(super) async fn follow_source(
        &self,
        seen: &Snapshot,
        settings: &Settings,
    ) -> Result<(Credentials, Head), Setback> {
        let (key, source) = (&seen.key, &settings.source);
        let mut credentials = Credentials::default();
        if let Some(name) = &source.secret_name {
            let Some(data) = self.store.read_data(VarsKind::Secret, &key.namespace, name).await? else {
                self.sources.forget(key);
                let message = format!("The Secret {name}, which spec.git.secretRef names, does not exist: create it");
                return Err(Problem::new(reason::ARTIFACT_FAILED, message).into());
            };
            credentials = Credentials::from_secret(name, &data, source)?;
        }
        let freshness = format!("{}/{}/{:?}", seen.uid, seen.generation, seen.request);
        let head = self.sources.follow(key, source, &credentials, &freshness);
        Ok((credentials, head))
    }

    pub(super) async fn recipe(
        &self,
        object: &Terraform,
        settings: &Settings,
        credentials: Credentials,
        head: Head,
    ) -> Result<Option<Recipe>, Setback> {
        let revision = match head {
            Head::Fetching => return Ok(None),
            Head::Failed(error) => return Err(error.into()),
            Head::Found(revision) => revision,
        };
        let spec = &object.spec;
        let files = self.sources.fingerprint(&settings.source, &credentials, &revision.commit, &settings.scope);
        let (files, variables, service_account) =
            tokio::join!(files, self.variables(object, settings), self.service_account(object));
        let (files, variables) = (files?, variables?);
        let module = Module {
            scope: settings.scope.clone(),
            targets: spec.targets.clone(),
            readable_plan: spec.store_readable_plan,
            backend_chosen: spec.backend_config.is_some(),
            service_account: service_account?,
            pod_template: spec.runner_pod_template.clone(),
        };
        let digest = |purpose, value: serde_json::Value| {
            self.store.keys().digest(purpose, json!([object.uid(), value]).to_string().as_bytes())
        };
        let fingerprint = Fingerprint {
            files: digest("files", json!(files)),
            variables: digest("variables", json!(variables)),
            spec: digest("spec", json!([module, settings.state, spec.destroy, Mode::of(spec).never_applies()])),
        };
        let (state, limits, runner_image) =
            (settings.state.clone(), settings.limits, self.options.runner_image.clone());
        Ok(Some(Recipe {
            revision: revision.to_string(),
            inputs: Inputs { git: spec.git.clone(), commit: revision.commit, module, variables, runner_image },
            reference: InputsRef {
                fingerprint,
                state,
                limits,
                blob: BlobRef::default(),
                files: None,
                files_too_large: false,
            },
            origin: Some((settings.source.clone(), credentials)),
        }))
    }

    /// The code, variables and state are those last applied. How the pod runs is as the spec now says, so that a
    /// destroy that fails can be mended.
    pub(super) async fn recipe_to_destroy(
        &self,
        object: &Terraform,
        seen: &Snapshot,
        settings: &Settings,
    ) -> Result<Option<Recipe>, Setback> {
        let Some(applied) = seen.status.applied.as_ref().filter(|_| seen.policy.destroys()) else { return Ok(None) };
        let mut inputs: Inputs = self.store.get_json(BlobKind::Inputs, &seen.key, &applied.inputs.blob).await?;
        inputs.runner_image.clone_from(&self.options.runner_image);
        inputs.module = Module {
            targets: object.spec.targets.clone(),
            readable_plan: ReadablePlan::None,
            service_account: self.service_account(object).await?,
            pod_template: object.spec.runner_pod_template.clone(),
            ..inputs.module
        };
        let mut reference = InputsRef { limits: settings.limits, ..applied.inputs.clone() };
        reference.fingerprint.spec = self.store.keys().digest("spec", json!(inputs.module).to_string().as_bytes());
        Ok(Some(Recipe { revision: applied.revision.clone(), inputs, reference, origin: None }))
    }

    async fn service_account(&self, object: &Terraform) -> Result<Option<String>, Setback> {
        let chosen = object.spec.service_account_name.as_deref().filter(|name| !name.is_empty());
        let (name, namespace) = (chosen.unwrap_or(DEFAULT_ACCOUNT), object.namespace().unwrap_or_default());
        let found = self.store.api::<ServiceAccount>(&namespace).get_metadata_opt(name).await;
        match found.map_err(store::Error::from)? {
            None if chosen.is_some() => {
                let message = format!(
                    "The ServiceAccount {name} does not exist in {namespace}: create it, or change spec.serviceAccountName"
                );
                Err(Problem::new(reason::SERVICE_ACCOUNT_NOT_FOUND, message).into())
            }
            found => Ok(found.map(|_| name.to_owned())),
        }
    }
}
