//! Working out the inputs that a run started now would have.

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use serde_json::json;

use super::{Controller, index::Kind};
use crate::{
    api::{
        conditions::{Problem, reason},
        git::{GitSource, Revision},
        inputs::{Fingerprint, Inputs, InputsRef, Module},
        names::{DEFAULT_ACCOUNT, ObjectKey},
        pod_template::RunnerPodTemplate,
        settings::{Mode, Settings},
        terraform::{ReadablePlan, Terraform, VarsKind},
    },
    decide::{Snapshot, Wanted, fleet},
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
            credentials = self
                .keyring
                .git_credentials(name, &data, source)
                .map_err(|why| Problem::new(reason::ARTIFACT_FAILED, why))?;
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
        let files = self.sources.fingerprint(&settings.source, &credentials, &revision.commit, &settings.scope).await?;
        let identity = (object.spec.service_account_name.as_deref(), object.spec.runner_pod_template.clone());
        let recipe = self.recipe_for(object, settings, revision, &files, identity).await?;
        Ok(Some(Recipe { origin: Some((settings.source.clone(), credentials)), ..recipe }))
    }

    /// The recipe for files with this digest, run under this account and pod template.
    pub(super) async fn recipe_for(
        &self,
        object: &Terraform,
        settings: &Settings,
        revision: Revision,
        files: &str,
        (account, pod_template): (Option<&str>, RunnerPodTemplate),
    ) -> Result<Recipe, Setback> {
        let spec = &object.spec;
        let (variables, service_account) =
            tokio::join!(self.variables(object, settings), self.service_account(object, account));
        let variables = variables?;
        let module = Module {
            scope: settings.scope.clone(),
            targets: spec.targets.clone(),
            readable_plan: spec.store_readable_plan,
            backend_chosen: spec.backend_config.is_some(),
            service_account: service_account?,
            pod_template,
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
        Ok(Recipe {
            revision: revision.to_string(),
            inputs: Inputs {
                git: spec.git.clone(),
                commit: revision.commit,
                preview: None,
                module,
                variables,
                runner_image,
            },
            reference: InputsRef { fingerprint, state, limits, ..InputsRef::default() },
            origin: None,
        })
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
        let adopted = {
            let (fleet, state) = (self.index.fleet(), &applied.inputs.state);
            let sharers = fleet.referrers(Kind::Lease, &ObjectKey::new(&seen.key.namespace, state.lease()));
            fleet::adopted_by_another(&seen.key, &state.secret(), &sharers, &fleet.members)
        };
        adopted.map_or(Ok(()), Err)?;
        let mut inputs: Inputs = self.store.get_json(BlobKind::Inputs, &seen.key, &applied.inputs.blob).await?;
        inputs.runner_image.clone_from(&self.options.runner_image);
        inputs.module = Module {
            targets: object.spec.targets.clone(),
            readable_plan: ReadablePlan::None,
            service_account: self.service_account(object, object.spec.service_account_name.as_deref()).await?,
            pod_template: object.spec.runner_pod_template.clone(),
            ..inputs.module
        };
        let mut reference = InputsRef { limits: settings.limits, ..applied.inputs.clone() };
        reference.fingerprint.spec = self.store.keys().digest("spec", json!(inputs.module).to_string().as_bytes());
        Ok(Some(Recipe { revision: applied.revision.clone(), inputs, reference, origin: None }))
    }

    async fn service_account(&self, object: &Terraform, chosen: Option<&str>) -> Result<Option<String>, Setback> {
        let chosen = chosen.filter(|name| !name.is_empty());
        let (name, namespace) = (chosen.unwrap_or(DEFAULT_ACCOUNT), object.namespace().unwrap_or_default());
        let found = self.store.api::<ServiceAccount>(&namespace).get_metadata_opt(name).await;
        match found.map_err(store::Error::from)? {
            None if chosen.is_some() => {
                let message = format!(
                    "The ServiceAccount {name} does not exist in {namespace}: create it, or change serviceAccountName in the spec"
                );
                Err(Problem::new(reason::SERVICE_ACCOUNT_NOT_FOUND, message).into())
            }
            found => Ok(found.map(|_| name.to_owned())),
        }
    }
}
