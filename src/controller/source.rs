//! Finding the files that a run started now would have, in Git or in one of Flux's artifacts.

use super::{Controller, wanted::Setback};
use crate::{
    api::{
        artifact::Artifact,
        conditions::{Problem, reason},
        errand::PLAN_AT_ANNOTATION,
        git::{GitSource, GitSpec, Revision, Scope},
        inputs::Pinned,
        names::ObjectKey,
        settings::Source,
        terraform::{Terraform, VarsKind},
    },
    decide::Snapshot,
    source::{Credentials, Head, SourceError},
};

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

    pub fn pin(&self) -> Pinned {
        match self.clone() {
            Self::Commit(repository, _, Revision { commit, .. }) => {
                Pinned::Commit { git: repository.spec, namespace: repository.namespace, commit }
            }
            Self::Artifact(artifact) => Pinned::Artifact(artifact),
        }
    }
}

/// An edit or a request fetches anew: the commit that it goes with may have been pushed a moment ago.
pub fn freshness(seen: &Snapshot) -> String {
    format!("{}/{}/{:?}", seen.uid, seen.generation, seen.request)
}

impl Controller {
    /// `None` until the source has answered.
    pub(super) async fn wanted_version(
        &self,
        seen: &Snapshot,
        object: &Terraform,
        source: &Source,
    ) -> Result<Option<Version>, Setback> {
        let invalid = |why: String| Problem::new(reason::INVALID_SPEC, why);
        let held = object.held_commit().map_err(invalid)?;
        let (spec, namespace) = match source {
            Source::Git(_) => (object.spec.git.clone().unwrap_or_default(), seen.key.namespace.clone()),
            Source::Flux(source) => {
                let found = self.flux_source(&seen.key, source).await?;
                if held.is_none() {
                    // An earlier spec may have named Git, which now only previews need.
                    if !object.has_previews() {
                        self.sources.unfollow(&seen.key);
                    }
                    let artifact = source.artifact(&found).map_err(|why| Problem::new(reason::ARTIFACT_FAILED, why))?;
                    return Ok(Some(Version::Artifact(artifact)));
                }
                // Flux keeps no old artifacts, so the commit comes from Git, where nothing checks its signature.
                let git = source.repository(&found).ok().filter(|_| found["spec"]["verify"].is_null());
                let refusal = format!(
                    "Only spec.git, or a GitRepository without include and verify, can go back to a commit: remove the \
                     annotation {PLAN_AT_ANNOTATION}"
                );
                (git.ok_or(invalid(refusal))?, source.key.namespace.clone())
            }
        };
        self.sources.release_artifact(&seen.key);
        let repository = Repository { source: spec.validate().map_err(invalid)?, spec, namespace };
        let (credentials, head) = self.follow_as(&seen.key, &freshness(seen), &repository).await?;
        let revision = head.map(|head| match held {
            Some(commit) => Revision { commit, name: head.name },
            // So a later stage of a set goes on checking and applying its own commit while a newer one is tried.
            None => object.promoted_commit().unwrap_or(head),
        });
        Ok(revision.map(|revision| Version::Commit(Box::new(repository), credentials, revision)))
    }

    /// Each new `freshness` fetches anew.
    pub(super) async fn follow_as(
        &self,
        who: &ObjectKey,
        freshness: &str,
        Repository { source, namespace, .. }: &Repository,
    ) -> Result<(Credentials, Option<Revision>), Setback> {
        let failed = |why: String| Problem::new(reason::ARTIFACT_FAILED, why);
        let mut credentials = Credentials::default();
        if let Some(name) = &source.secret_name {
            let Some(data) = self.store.read_data(VarsKind::Secret, namespace, name).await? else {
                self.sources.forget(who);
                let message =
                    format!("The Secret {name}, which should have the Git credential, does not exist: create it");
                return Err(failed(message).into());
            };
            credentials = self.keyring.git_credentials(name, &data, source).map_err(failed)?;
        }
        match self.sources.follow(who, source, &credentials, freshness) {
            Head::Failed(error) => Err(error.into()),
            Head::Fetching => Ok((credentials, None)),
            Head::Found(revision) => Ok((credentials, Some(revision))),
        }
    }

    pub(super) async fn digest_of_files(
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

    pub(super) async fn snapshot(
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

    pub(super) fn may_refer(&self, from: &ObjectKey, field: &str, to: &ObjectKey) -> Result<(), Problem> {
        if from.namespace == to.namespace || self.options.allow_cross_namespace_refs {
            return self.may_see(field, to);
        }
        let message =
            format!("{field} names {to}, in another namespace: that needs the chart value allowCrossNamespaceRefs");
        Err(Problem::new(reason::ACCESS_DENIED, message))
    }
}
