//! Working out what an open pull request needs of an object, and the inputs of its preview.

use std::ops::ControlFlow::{Break, Continue};

use nigari_core::{
    inputs::{identity::Identity, template::RunTemplate},
    previews::{
        Need,
        need::{self, FileChange},
    },
};
use nigari_model::preview::{OpenPull, Outcome};
use nigari_source::SourceError;
use nigari_store::Result;

use super::{
    changes::{Change, ChangeFinder},
    subject::Subject,
    subscription::Registration,
};
use crate::controller::{error::split_fault, inputs::resolver::InputResolver, sources::reader::Version};

/// A template comes with [`Need::Plan`].
pub async fn of_open_pull(
    changes: &ChangeFinder,
    inputs: &InputResolver,
    subject: &Subject,
    registration: &Registration,
    number: u64,
    pull: &OpenPull,
) -> Result<(Need, Option<RunTemplate>)> {
    let (Subject { object, snapshot }, read) = (subject, subject.known_reads(number));
    let answer = |outcome: Outcome| Ok((Need::Answer { head: pull.head.clone(), outcome: outcome.into() }, None));
    let unknown = || Ok((Need::Unknown, None));
    let (credentials, base) = match registration.merge_base(pull) {
        Continue((_, base)) if need::is_behind(object, &snapshot.desired, base) => return unknown(),
        Continue(base) => base,
        Break(outcome) => return outcome.map_or_else(unknown, answer),
    };
    let merge = Change::Proposed(base.commit.clone(), pull.clone());
    let Some(change) = changes.file_change(subject, registration, credentials, merge, &read).await else {
        return unknown();
    };
    let change = change.unwrap_or_else(|error| match error {
        SourceError::TooLarge { .. }
        | SourceError::Unrelated { .. }
        | SourceError::ReadsSubmodule { .. }
        | SourceError::UnreadableFork { .. } => FileChange::Unusable(error.to_string()),
        _ => FileChange::Unavailable(error.to_string()),
    });
    let files = match need::files_to_plan(object, &snapshot.switches, pull, change) {
        Continue(files) => files,
        Break(outcome) => return answer(outcome),
    };
    if let Some(holder) = need::awaited_holder(snapshot, number) {
        return answer(Outcome::Held(holder));
    }
    let identity = match Identity::of_preview(object, &registration.spec) {
        Ok(identity) => identity,
        Err(why) => return answer(Outcome::failed(why)),
    };
    let version = Version::Commit(Box::new(registration.repository.clone()), credentials.clone(), base.clone());
    let skips_refresh = need::skips_refresh(&registration.spec, &snapshot.switches);
    let mut template =
        match split_fault(inputs.template(object, &registration.settings, &version, files, identity).await)? {
            Ok(template) => template.into_preview(pull, registration.spec.detail, skips_refresh),
            Err(problem) => return answer(Outcome::failed(problem.message)),
        };
    template.inputs.read_files = read;
    Ok((need::plan(snapshot, pull, &template, registration.spec.detail), Some(template)))
}
