//! Finding the files that a run started now would have, in Git or in one of Flux's artifacts.

use std::sync::Arc;

use kube::api::ListParams;
use nigari_api::{
    annotations::{PLAN_AT_ANNOTATION, PROMOTED_ANNOTATION},
    conditions::Problem,
    git::GitSpec,
    names::ObjectKey,
    reason::Reason,
    run::TerraformRun,
    terraform::Terraform,
    variables::VarsKind,
};
use nigari_core::snapshot::Snapshot;
use nigari_model::{
    artifact::Artifact,
    inputs::SourceVersion,
    set_membership,
    spec::{
        git::{GitSource, Proxy, Revision, Scope, commit_of},
        one_off,
        settings::Source,
    },
};
use nigari_source::{Credentials, Head, SourceError, Sources};
use nigari_store::{ReadFrom, Store};

use super::flux::FluxSources;
use crate::controller::{error::InputError, planner::ForgeClients};

/// A repository, and the namespace that has its credential.
#[derive(Clone)]
pub struct Repository {
    pub spec: GitSpec,
    pub source: GitSource,
    pub namespace: String,
}

/// One version of a source's files, and the means to read it.
#[derive(Clone)]
pub enum Version {
    Commit(Box<Repository>, Credentials, Revision),
    Artifact(Artifact),
}

impl Version {
    pub fn revision(&self) -> String {
        match self {
            Self::Commit(.., revision) => revision.to_string(),
            Self::Artifact(artifact) => artifact.revision.clone(),
        }
    }

    pub fn pin(&self) -> SourceVersion {
        match self.clone() {
            Self::Commit(repository, _, Revision { commit, .. }) => {
                SourceVersion::Commit { git: repository.spec, namespace: repository.namespace, commit }
            }
            Self::Artifact(artifact) => SourceVersion::Artifact(artifact),
        }
    }
}

/// Why an object runs a commit other than the newest commit of its ref.
enum Pin {
    Rollback,
    Promotion,
}

impl Pin {
    fn refusal(&self, ObjectKey { namespace, name }: &ObjectKey, commit: &str, head: &Revision) -> Problem {
        let followed = head.name.as_deref().unwrap_or(&head.commit);
        let cause = format!("Commit {commit:.10} is not in the history of {followed}, and this object never ran it");
        match self {
            Self::Rollback => Problem::new(
                Reason::InvalidSpec,
                format!(
                    "{cause}, so the annotation {PLAN_AT_ANNOTATION} is refused. Roll back to a commit of {followed}, \
                     or run `nigari end-hold {name} -n {namespace}`"
                ),
            ),
            Self::Promotion => Problem::new(
                Reason::DependencyNotReady,
                format!("{cause}, so it waits until its set promotes a commit of {followed} in {PROMOTED_ANNOTATION}"),
            ),
        }
    }
}

/// An edit or a request causes a new fetch: the commit that goes with it may have been pushed a moment ago.
pub fn freshness(snapshot: &Snapshot) -> String {
    format!("{}/{}/{:?}", snapshot.uid, snapshot.generation, snapshot.request)
}

#[derive(Clone)]
pub struct SourceReader {
    pub store: Store,
    pub sources: Sources,
    pub forge_clients: ForgeClients,
    pub flux: Arc<FluxSources>,
}

impl SourceReader {
    /// `None` until the source has answered.
    pub async fn desired_version(
        &self,
        snapshot: &Snapshot,
        object: &Terraform,
        source: &Source,
    ) -> Result<Option<Version>, InputError> {
        let invalid = |why: String| Problem::new(Reason::InvalidSpec, why);
        let held = one_off::pinned_commit(object).map_err(invalid)?;
        let (spec, namespace) = match source {
            Source::Git(_) => (object.spec.git.clone().unwrap_or_default(), snapshot.key.namespace.clone()),
            Source::Flux(source) => {
                let found = self.flux.get(&snapshot.key, source, self.store.reader.from).await?;
                if held.is_none() {
                    // An earlier spec may have named Git, which now only previews need.
                    if !object.has_previews() {
                        self.sources.unfollow(&snapshot.key);
                    }
                    let artifact = source.artifact(&found).map_err(|why| Problem::new(Reason::ArtifactFailed, why))?;
                    return Ok(Some(Version::Artifact(artifact)));
                }
                // Flux keeps no old artifacts, so the commit comes from Git, where nothing checks its signature.
                let git = source.repository(&found).ok().filter(|_| found["spec"]["verify"].is_null());
                let refusal = format!(
                    "Only spec.git, or a GitRepository without include, verify and a cloud's provider, can go back to \
                     a commit: remove the annotation {PLAN_AT_ANNOTATION}"
                );
                (git.ok_or(invalid(refusal))?, source.key.namespace.clone())
            }
        };
        self.sources.release_artifact(&snapshot.key);
        let repository = Repository { source: GitSource::new(&spec).map_err(invalid)?, spec, namespace };
        // Git's credential is no input of a plan, so a change of it can wait for its watch event.
        let from = if snapshot.has_new_edit_or_request() { ReadFrom::ApiServer } else { ReadFrom::Cache };
        let reader = Self { store: self.store.reading_from(from), ..self.clone() };
        let (credentials, head) = reader.follow_as(&snapshot.key, &freshness(snapshot), &repository).await?;
        let Some(head) = head else { return Ok(None) };
        let pin = match held {
            Some(commit) => Some((Pin::Rollback, Revision { commit, name: head.name.clone() })),
            // A later stage of a set keeps checking and applying its promoted commit while earlier stages try a newer
            // commit.
            None => set_membership::promoted_commit(object).map(|revision| (Pin::Promotion, revision)),
        };
        let revision = match pin {
            None => head,
            Some((_, pinned)) if self.was_on_ref(snapshot, &repository, &credentials, &head, &pinned).await? => pinned,
            Some((pin, pinned)) => {
                // A set in another shard may have seen the commit first. The poll wakes the object if the ref moved.
                self.sources.poll_now(std::slice::from_ref(&repository.source.url), "");
                return Err(pin.refusal(&snapshot.key, &pinned.commit, &head).into());
            }
        };
        Ok(Some(Version::Commit(Box::new(repository), credentials, revision)))
    }

    /// A Git server serves any commit that it has, including commits of unmerged pull requests and of forks.
    async fn was_on_ref(
        &self,
        snapshot: &Snapshot,
        repository: &Repository,
        credentials: &Credentials,
        head: &Revision,
        pinned: &Revision,
    ) -> Result<bool, InputError> {
        let is_pinned = |revision: &str| commit_of(revision).as_ref() == Some(&pinned.commit);
        if snapshot.status.last_applied_revision.as_deref().is_some_and(is_pinned)
            || self.sources.contains(&repository.source, credentials, &head.commit, &pinned.commit).await?
        {
            return Ok(true);
        }
        // After a force push, or once a tag has moved, only the object's own runs show where the ref has been.
        let of_object = ListParams::default().fields(&format!("spec.terraform={}", snapshot.key.name));
        let runs = self.store.api::<TerraformRun>(&snapshot.key.namespace).list(&of_object).await;
        Ok(runs.map_err(nigari_store::Error::from)?.iter().any(|run| {
            // Only the controller writes a status, so a run that was created by hand does not count.
            let is_own = run.spec.terraform_uid == snapshot.uid && run.status().started_at.is_some();
            is_own && !run.is_preview() && is_pinned(&run.spec.revision)
        }))
    }

    /// Each new value of `freshness` causes a new fetch.
    pub async fn follow_as(
        &self,
        who: &ObjectKey,
        freshness: &str,
        repository @ Repository { source, namespace, .. }: &Repository,
    ) -> Result<(Credentials, Option<Revision>), InputError> {
        let failed = |why: String| Problem::new(Reason::ArtifactFailed, why);
        let proxy = self.proxy(repository).await?;
        let mut credentials = Credentials::default().through(proxy.clone());
        if let Some(name) = &source.secret_name {
            let Some(data) = self.store.read_data(VarsKind::Secret, namespace, name).await? else {
                self.sources.forget(who);
                let message =
                    format!("The Secret {name}, which should have the Git credential, does not exist: create it");
                return Err(failed(message).into());
            };
            credentials = self.forge_clients.git_credentials(name, &data, source, proxy).map_err(failed)?;
        }
        match self.sources.follow(who, source, &credentials, freshness) {
            Head::Failed(error) => Err(error.into()),
            Head::Fetching => Ok((credentials, None)),
            Head::Found(revision) => Ok((credentials, Some(revision))),
        }
    }

    pub async fn proxy(&self, Repository { source, namespace, .. }: &Repository) -> Result<Option<Proxy>, InputError> {
        let Some(name) = &source.proxy_secret_name else { return Ok(None) };
        let data = self.store.read_data(VarsKind::Secret, namespace, name).await?;
        Ok(Some(Proxy::from_secret(name, data).map_err(|why| Problem::new(Reason::ArtifactFailed, why))?))
    }

    pub async fn digest_of_files(
        &self,
        key: &ObjectKey,
        version: &Version,
        scope: &Scope,
    ) -> Result<String, SourceError> {
        match version {
            Version::Commit(repository, credentials, revision) => {
                self.sources.fingerprint(&repository.source, credentials, &revision.commit, scope).await
            }
            Version::Artifact(artifact) => self.sources.artifact_fingerprint(key, artifact, scope).await,
        }
    }

    pub async fn archive(
        &self,
        version: &Version,
        scope: &Scope,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, SourceError> {
        match version {
            Version::Commit(repository, credentials, revision) => {
                self.sources.snapshot(&repository.source, credentials, &revision.commit, scope, limit).await
            }
            Version::Artifact(artifact) => self.sources.artifact_snapshot(artifact, scope, limit).await,
        }
    }
}
