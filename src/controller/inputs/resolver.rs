//! Reading the inputs that a run started now would have.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use nigari_api::{
    annotations::STATE_OPERATION_ANNOTATION,
    apply_before_merge::PullRequestTree,
    conditions::Problem,
    names::{DEFAULT_ACCOUNT, ObjectKey},
    reason::Reason,
    terraform::Terraform,
};
use nigari_core::{
    fleet,
    hold::{self, Tree},
    inputs::{
        identity::Identity,
        template::{self, ClusterInputs, Code, DestroyInputs, Installation, RunTemplate},
    },
    references::ReferenceRules,
    snapshot::{Branch, Snapshot},
};
use nigari_model::{
    inputs::{Inputs, RunOptions},
    read_files,
    spec::{git::Scope, policies::PolicySource, settings::Settings},
};
use nigari_store::{BlobKind, Store};
use serde_json::json;

use super::{logins, policies, pull_request_tree::FollowedBranch, secrets};
use crate::controller::{
    error::{InputError, split_fault},
    options::Options,
    runtime::index::{Index, Kind, LastFiles},
    sources::reader::{SourceReader, Version},
};

#[derive(Clone)]
pub struct NextRun {
    pub template: RunTemplate,
    /// Where the module's files can be read. `None` for a destroy or a held object, which have the files of the last
    /// apply.
    pub origin: Option<Version>,
    pub branch: Option<Branch>,
}

#[derive(Clone)]
pub struct InputResolver {
    pub store: Store,
    pub index: Arc<Index>,
    pub options: Arc<Options>,
    pub references: ReferenceRules,
    pub source: SourceReader,
}

impl InputResolver {
    /// The object's own run: of `version`, unless a pull request asks for an apply or holds the object.
    pub async fn own_run(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        settings: &Settings,
        version: Version,
    ) -> Result<NextRun, InputError> {
        let scope = read_files::counted(&settings.scope, &settings.engine, &snapshot.status.read_files);
        let mut run = match self.run_of_pull_request(object, snapshot, settings, &version, &scope).await? {
            Some(run) => run,
            None => {
                let files = self.source.digest_of_files(&snapshot.key, &version, &scope).await?;
                let last = LastFiles { version: version.clone(), scope, digest: files.clone() };
                self.index.last_files().insert(snapshot.key.clone(), last.into());
                let mut template = self.template(object, settings, &version, files, Identity::own(object)).await?;
                template.inputs.read_files.clone_from(&snapshot.status.read_files);
                NextRun { template, origin: Some(version), branch: None }
            }
        };
        let break_glass = self.options.break_glass(snapshot.switches.approvers.has_floor);
        run.template = run.template.with_requests(object, snapshot, break_glass)?;
        Ok(run)
    }

    async fn run_of_pull_request(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        settings: &Settings,
        version: &Version,
        scope: &Scope,
    ) -> Result<Option<NextRun>, InputError> {
        let Version::Commit(repository, credentials, head) = version else { return Ok(None) };
        let branch = FollowedBranch { sources: &self.source.sources, repository, credentials, head };
        let at_base = async |tree: &PullRequestTree| {
            let base = branch.at(&tree.base);
            let mut template = self.template(object, settings, &base, String::new(), Identity::own(object)).await?;
            template.inputs.read_files.clone_from(&snapshot.status.read_files);
            Ok::<_, InputError>(template)
        };
        let (tree, template, origin) = match hold::desired_tree(snapshot) {
            Tree::Source => return Ok(None),
            Tree::Held { until_merge: Some(merge), .. } if branch.contains(merge).await? => return Ok(None),
            Tree::Held { applied, tree, .. } => (tree, at_base(tree).await?.held_at(tree, applied), None),
            Tree::Requested(request) => {
                let template = at_base(&request.tree).await?.for_apply_request(request);
                (&request.tree, template, Some(branch.merged(&request.tree).await?))
            }
        };
        self.index.last_files().remove(&snapshot.key);
        let is_of_pull_request = |files: &str| {
            self.with_installation(|it| it.digest_of_files(&snapshot.uid, files))
                == template.reference.fingerprint.files
        };
        let has_waiting_commit = branch.has_changed_since(&tree.base, scope, is_of_pull_request).await;
        Ok(Some(NextRun { template, origin, branch: Some(Branch { revision: head.to_string(), has_waiting_commit }) }))
    }

    /// `files` is the digest of the module's files.
    pub async fn template(
        &self,
        object: &Terraform,
        settings: &Settings,
        version: &Version,
        files: String,
        identity: Identity<'_>,
    ) -> Result<RunTemplate, InputError> {
        let code = Code { revision: version.revision(), source: version.pin(), digest: files };
        self.template_of(object, settings, code, identity).await
    }

    pub async fn template_of(
        &self,
        object: &Terraform,
        settings: &Settings,
        code: Code,
        identity: Identity<'_>,
    ) -> Result<RunTemplate, InputError> {
        let key = ObjectKey::of(&object.metadata);
        let (resolved, service_account, options, policies) = tokio::join!(
            secrets::resolve(&self.store, &self.references, object, settings, &identity),
            self.service_account(object, identity.account),
            self.run_options(object, settings),
            self.policies(&key, settings, &[]),
        );
        let ((resolved, keys), policies) = (resolved?, policies?);
        if identity.may_plan_apart {
            self.check_plan_account(object).await?;
        }
        let read = ClusterInputs { resolved, keys, service_account: service_account?, options: options?, policies };
        Ok(self
            .with_installation(|installation| RunTemplate::new(object, settings, code, identity, read, installation)))
    }

    /// `None` if the deletion destroys nothing, or if the source has yet to answer.
    pub async fn destroy_run(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        settings: &Settings,
    ) -> Result<Option<NextRun>, InputError> {
        if !snapshot.switches.destroys() || !snapshot.status.has_applied() {
            self.source.sources.forget(&snapshot.key);
            return Ok(None);
        }
        // tofu-controller kept no record of what it applied, and destroyed with the newest code.
        let Some(applied) = &snapshot.status.applied else { return self.newest_run(object, snapshot, settings).await };
        let adopted = {
            let (fleet, state) = (self.index.fleet(), &applied.inputs.state);
            let sharers = fleet.referrers(Kind::Lease, &ObjectKey::new(&snapshot.key.namespace, state.lease()));
            fleet::adopted_by_another(&snapshot.key, &state.secret(), &sharers, &fleet.members)
        };
        adopted.map_or(Ok(()), Err)?;
        let last: Inputs = match self.store.blobs.get_json(BlobKind::Inputs, &snapshot.key, &applied.inputs.blob).await
        {
            Err(nigari_store::Error::Unusable(_)) => {
                template::may_destroy_with_newest(settings, applied)?;
                let mut run = self.newest_run(object, snapshot, settings).await?;
                run.iter_mut().for_each(|run| run.template.reference.lacks_applied_inputs = true);
                return Ok(run);
            }
            last => last?,
        };
        self.source.sources.forget(&snapshot.key);
        self.check_plan_account(object).await?;
        let mut read = DestroyInputs {
            service_account: self.service_account(object, object.spec.service_account_name.as_deref()).await?,
            // The object's ConfigMaps are often deleted along with it.
            policies: self.policies(&snapshot.key, settings, &last.policies).await?,
            options: split_fault(self.run_options(object, settings).await)?.ok(),
            resolved: None,
        };
        if template::renews_secrets(&snapshot.status) {
            let now = secrets::resolve(&self.store, &self.references, object, settings, &Identity::own(object)).await;
            read.resolved = split_fault(now)?.ok().map(|(resolved, _)| resolved);
        }
        let template = self.with_installation(|installation| {
            RunTemplate::to_destroy(&object.spec, settings, applied, last, read, installation)
        });
        Ok(Some(NextRun { template, origin: None, branch: None }))
    }

    async fn newest_run(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        settings: &Settings,
    ) -> Result<Option<NextRun>, InputError> {
        match self.source.desired_version(snapshot, object, &settings.source).await? {
            Some(version) => self.own_run(object, snapshot, settings, version).await.map(Some),
            None => Ok(None),
        }
    }

    fn with_installation<T>(&self, make: impl FnOnce(&Installation) -> T) -> T {
        make(&Installation {
            runner_image: &self.options.runner_image,
            engine_image: self.options.engine_image.as_deref(),
            digest: &|purpose, text| self.store.keys().digest(purpose, text.as_bytes()),
        })
    }

    /// The cluster's policies, then the object's own. `earlier` supplies the object's own policies whose ConfigMaps are
    /// gone.
    async fn policies(
        &self,
        key: &ObjectKey,
        settings: &Settings,
        earlier: &[PolicySource],
    ) -> Result<Vec<PolicySource>, InputError> {
        let all = self.options.policy.iter().chain(&settings.policies);
        let found =
            futures::future::try_join_all(all.map(|it| policies::read(&self.store, &self.index, key, it, earlier)))
                .await?;
        // In the spec's order, so that the status does not depend on which read ended first.
        Ok(found.into_iter().collect::<Result<_, _>>()?)
    }

    async fn run_options(&self, object: &Terraform, settings: &Settings) -> Result<RunOptions, InputError> {
        Ok(RunOptions {
            parallelism: object.spec.parallelism.try_into().ok().filter(|limit| *limit > 0),
            plan_parallelism: object.spec.plan.parallelism,
            locks_plan: object.spec.plan.lock,
            lock_timeout: settings.lock_timeout,
            logins: logins::read(&self.store, object).await?,
            output_keys: settings.outputs.as_ref().map(|outputs| outputs.keys.clone()).unwrap_or_default(),
            unit_dependencies: object.spec.terragrunt.as_ref().and_then(|it| it.dependencies.clone()),
            manifest: if settings.webhooks.is_empty() { json!(null) } else { manifest(object) },
            ..RunOptions::default()
        })
    }

    async fn check_plan_account(&self, object: &Terraform) -> Result<(), InputError> {
        let Some(name) = &object.spec.plan.service_account_name else { return Ok(()) };
        self.service_account(object, Some(name)).await.map(drop)
    }

    async fn service_account(&self, object: &Terraform, chosen: Option<&str>) -> Result<Option<String>, InputError> {
        let chosen = chosen.filter(|name| !name.is_empty());
        let (name, namespace) = (chosen.unwrap_or(DEFAULT_ACCOUNT), object.namespace().unwrap_or_default());
        match self.store.reader.version::<ServiceAccount>(&namespace, name).await? {
            None if chosen.is_some() => {
                let message = format!(
                    "The ServiceAccount {name} does not exist in {namespace}: create it, or change serviceAccountName in the spec"
                );
                Err(Problem::new(Reason::ServiceAccountNotFound, message).into())
            }
            found => Ok(found.map(|_| name.to_owned())),
        }
    }
}

/// The object without its status and without `cloud.token`, which kubectl also copies into an annotation.
fn manifest(object: &Terraform) -> serde_json::Value {
    let mut object = Terraform { status: None, ..object.clone() };
    object.spec.cloud.iter_mut().for_each(|cloud| cloud.token.clear());
    object.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
    // An id to import can be a secret.
    object.annotations_mut().remove(STATE_OPERATION_ANNOTATION);
    (object.metadata.managed_fields, object.metadata.resource_version) = (None, None);
    json!(object)
}
