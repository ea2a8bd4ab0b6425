//! What a pull request does to one object's files, and the object's post-merge result.

use crate::controller::runtime::queue::Urgency;
use std::time::Duration;

use kube::api::ListParams;
use nigari_api::run::TerraformRun;
use nigari_core::previews::{
    after_merge::{self, AfterMerge},
    need::FileChange,
};
use nigari_model::{
    preview::{MergeResult, OpenPull},
    read_files,
};
use nigari_source::{Credentials, Merged, SourceError, Sources};
use nigari_store::{Result, Store};

use super::{subject::Subject, subscription::Registration};
use crate::controller::runtime::queue::Waker;

/// Git work that takes longer continues in the background, so that it never delays the object's own runs.
const GIT_TIMEOUT: Duration = Duration::from_millis(500);

pub enum Change {
    /// A base commit, and what would be merged into it.
    Proposed(String, OpenPull),
    /// The commit that a merge made.
    Merged(String),
}

pub struct ChangeFinder {
    pub store: Store,
    pub sources: Sources,
    pub waker: Waker,
}

impl ChangeFinder {
    /// `None` while the change is still being computed. The object is woken when the change is known.
    pub async fn file_change(
        &self,
        subject: &Subject,
        registration: &Registration,
        credentials: &Credentials,
        change: Change,
        read: &[String],
    ) -> Option<std::result::Result<FileChange, SourceError>> {
        let (source, scope) = (
            registration.repository.source.clone(),
            read_files::counted(&registration.settings.scope, &registration.settings.engine, read),
        );
        let (sources, credentials) = (self.sources.clone(), credentials.clone());
        let plans_all = registration.spec.enable_path_scope == Some(false);
        let mut work = tokio::spawn(async move {
            let (before, after) = match change {
                Change::Proposed(base, OpenPull { head_ref, head, .. }) => {
                    match sources.merge(&source, &credentials, &base, &head_ref, &head).await? {
                        Merged::Commit(merged) => (base, merged),
                        Merged::Conflict(files) => return Ok(FileChange::Conflict(files)),
                    }
                }
                Change::Merged(commit) => match sources.first_parent(&source, &credentials, &commit).await? {
                    Some(parent) => (parent, commit),
                    None => return Ok(FileChange::None),
                },
            };
            let is_missing = |error: &SourceError| {
                use SourceError::{IsUnit, NoCode, NoPath, NoUnit};
                matches!(error, NoPath { .. } | NoCode { .. } | IsUnit { .. } | NoUnit { .. })
            };
            let files = |commit| sources.fingerprint(&source, &credentials, commit, &scope);
            match tokio::join!(files(&before), files(&after)) {
                // The pull request may fix this error.
                (Err(SourceError::ReadsSubmodule { .. }), Ok(after)) => Ok(FileChange::Changed(after)),
                (Err(error), _) | (_, Err(error)) if !is_missing(&error) => Err(error),
                (Ok(_), Err(_)) => Ok(FileChange::Removed),
                (before, Ok(after)) if plans_all || before.as_ref() != Ok(&after) => Ok(FileChange::Changed(after)),
                _ => Ok(FileChange::None),
            }
        });
        if let Ok(done) = tokio::time::timeout(GIT_TIMEOUT, &mut work).await {
            return done.ok();
        }
        let (waker, key) = (self.waker.clone(), subject.snapshot.key.clone());
        tokio::spawn(async move {
            let _ = work.await;
            waker.wake_previews(key, Urgency::Prompt);
        });
        None
    }

    /// Whether a merge of which the object has no preview changed its files. `None` if the answer is not known yet.
    pub async fn was_affected(&self, subject: &Subject, registration: &Registration, merge: &str) -> Option<bool> {
        let (credentials, _) = registration.base.as_ref().ok()?;
        match self
            .file_change(
                subject,
                registration,
                credentials,
                Change::Merged(merge.to_owned()),
                &subject.snapshot.status.read_files,
            )
            .await?
        {
            Ok(FileChange::None) | Err(SourceError::NoCommit { .. }) => Some(false),
            Ok(_) => Some(true),
            Err(_) => None,
        }
    }

    /// `false` also if Git cannot tell.
    pub async fn contains(&self, registration: &Registration, revision: &str, merge: &str) -> bool {
        let (Ok((credentials, _)), Some((_, commit))) = (&registration.base, revision.rsplit_once(':')) else {
            return false;
        };
        self.sources.contains(&registration.repository.source, credentials, commit, merge).await.unwrap_or(false)
    }

    /// The object's post-merge result for the merge commit `merge`.
    pub async fn merge_result(
        &self,
        subject: &Subject,
        registration: &Registration,
        preview: Option<&TerraformRun>,
        merge: &str,
    ) -> Result<MergeResult> {
        let (snapshot, status) = (&subject.snapshot, subject.object.status.clone().unwrap_or_default());
        let contains_merge = async |revision: &str| self.contains(registration, revision, merge).await;
        let of_object = ListParams::default().fields(&format!("spec.terraform={}", snapshot.key.name));
        let mut own = self.store.api::<TerraformRun>(&snapshot.key.namespace).list(&of_object).await?.items;
        own.retain(|run| !run.is_preview() && !run.is_state_operation() && run.spec.terraform_uid == snapshot.uid);
        own.sort_by_key(|run| run.spec.number);
        let mut runs = Vec::new();
        while let Some(run) = own.pop()
            && contains_merge(&run.spec.revision).await
        {
            runs.insert(0, run);
        }
        Ok(after_merge::result(&AfterMerge {
            preview,
            runs: &runs,
            has_reached_merge: contains_merge(status.last_attempted_revision.as_deref().unwrap_or_default()).await,
            status: &status,
            // A proposed object only plans until its set has seen the merge.
            never_applies: snapshot.switches.mode.never_applies() && !subject.object.is_proposed(),
            is_suspended: snapshot.switches.suspended,
            detail: registration.spec.detail,
        }))
    }
}
