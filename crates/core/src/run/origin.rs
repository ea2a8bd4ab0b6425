//! Who is behind the run that is about to be created.

use nigari_api::{
    branch_planner_status::PreviewRef,
    conditions::{APPLY, ConditionStatus},
    people::{MOST_AUTHORS, Origin, Person, PersonKind, PullRequestLink},
    run::Trigger,
    run_inputs::{Fingerprint, InputsRef},
    status::TerraformStatus,
};

use crate::snapshot::Snapshot;

const MOST_PULL_REQUESTS: usize = 20;

pub fn of_run(snapshot: &Snapshot, trigger: Trigger, inputs: &InputsRef) -> Origin {
    let (status, actors, fingerprint) = (&snapshot.status, &snapshot.actors, &inputs.fingerprint);
    // An operation applies no code, so its only author is whoever asked for it.
    if inputs.state_operation.is_some() {
        let requesters = Vec::from_iter(actors.state_operation.iter().map(|user| Person::new(PersonKind::User, user)));
        return Origin { has_unknown_author: requesters.is_empty(), requesters, ..Origin::default() };
    }
    let request = status.pending_apply_request().filter(|request| request.tree.comment == fingerprint.comment);
    let mut origin = match (request, &inputs.pull_request) {
        (Some(request), _) => request.origin.clone(),
        _ if trigger == Trigger::Deletion => Origin { has_unknown_author: true, ..Origin::default() },
        // What is left of a pull request that failed half way is still its authors' change.
        (None, Some(tree)) => match status.branch_planner.apply.as_ref().filter(|it| it.tree.comment == tree.comment) {
            Some(request) => {
                let has_unknown_author = request.origin.has_unknown_author || has_edits(status, fingerprint);
                Origin { requesters: Vec::new(), has_unknown_author, ..request.origin.clone() }
            }
            None => Origin { pull_requests: vec![tree.link.clone()], has_unknown_author: true, ..Origin::default() },
        },
        (None, None) => of_change(status, fingerprint, None),
    };
    let requests = [
        (snapshot.has_new_request(), &actors.reconcile),
        (inputs.one_off.is_some(), &actors.one_off),
        (inputs.is_pinned, &actors.pin),
    ];
    for (_, user) in requests.into_iter().filter(|(is_made, _)| *is_made) {
        let requester = user.as_ref().map(|user| Person::new(PersonKind::User, user));
        origin.has_unknown_author |= requester.is_none();
        origin.requesters.extend(requester.filter(|it| !origin.requesters.contains(it)));
    }
    origin
}

/// Whether the author of the run's commit is worth naming: the commit is on the branch, and brings new files.
pub fn is_of_new_commit(snapshot: &Snapshot, inputs: &InputsRef) -> bool {
    let applied = snapshot.status.applied.as_ref().map(|applied| &applied.inputs.fingerprint.files);
    let follows_branch = inputs.pull_request.is_none() && !inputs.is_pinned && inputs.state_operation.is_none();
    follows_branch && applied != Some(&inputs.fingerprint.files)
}

/// The pull requests that lead from the applied files to `wanted`, of which `last` is the newest if it is given.
pub fn of_change(status: &TerraformStatus, wanted: &Fingerprint, last: Option<&PreviewRef>) -> Origin {
    // After an apply that failed, the next plan has the rest of the same change.
    let is_retry = status.last_result.as_ref().is_some_and(|last| !last.is_in_sync())
        && status.conditions.is(APPLY, ConditionStatus::False);
    let applied = status.applied.as_ref().map(|it| &it.inputs.fingerprint.files).filter(|_| !is_retry);
    let mut origin = Origin { has_unknown_author: has_edits(status, wanted), ..Origin::default() };
    let (mut files, mut next) = (Some(&wanted.files), last);
    while files.is_some() && (files != applied || next.is_some()) {
        let leads_here = |preview: &&PreviewRef| {
            let is_new = origin.pull_requests.iter().all(|it| it.number != preview.pull_request);
            is_new && preview.applied.is_none() && preview.inputs.as_ref().map(|it| &it.files) == files
        };
        // Two pull requests can have the same change, and the authors of both have written it.
        let found: Vec<_> = match next.take() {
            Some(given) => vec![given],
            None => status.branch_planner.previews.iter().filter(leads_here).collect(),
        };
        for preview in &found {
            origin.pull_requests.push(PullRequestLink { number: preview.pull_request, url: preview.url.clone() });
            origin.authors.extend(preview.authors.iter().cloned());
            origin.has_unknown_author |= !preview.has_all_authors;
        }
        files = found.iter().max_by_key(|preview| preview.is_merged).and_then(|preview| preview.base_files.as_ref());
    }
    origin.authors.sort();
    origin.authors.dedup();
    origin.has_unknown_author |= files.is_none() || origin.authors.len() > MOST_AUTHORS;
    origin.authors.truncate(MOST_AUTHORS);
    origin.pull_requests.truncate(MOST_PULL_REQUESTS);
    origin
}

/// Nothing says who edited the spec, a Secret or a ConfigMap.
fn has_edits(status: &TerraformStatus, wanted: &Fingerprint) -> bool {
    // A rollback and a one-off plan add a suffix to the digest.
    let without_requests = |fingerprint: &Fingerprint| fingerprint.spec.split('-').next().map(str::to_owned);
    status.applied.as_ref().map(|applied| &applied.inputs.fingerprint).is_none_or(|applied| {
        applied.variables != wanted.variables || without_requests(applied) != without_requests(wanted)
    })
}

#[cfg(test)]
mod tests {
    use nigari_api::status::AppliedInputs;

    use super::*;

    fn files(digest: &str) -> Fingerprint {
        Fingerprint { files: digest.into(), ..Fingerprint::default() }
    }

    #[test]
    fn authors_are_known_only_if_pull_requests_account_for_the_whole_change() {
        let preview = |number, from: &str, to, author| PreviewRef {
            pull_request: number,
            base_files: Some(from.into()),
            inputs: Some(files(to)),
            authors: vec![Person::new(PersonKind::Login, author)],
            has_all_authors: true,
            ..PreviewRef::default()
        };
        let inputs = InputsRef { fingerprint: files("a"), ..InputsRef::default() };
        let applied = Some(AppliedInputs { inputs, ..AppliedInputs::default() });
        let mut status = TerraformStatus { applied, ..TerraformStatus::default() };
        status.branch_planner.previews =
            vec![preview(1, "a", "b", "ada"), preview(2, "b", "c", "bob"), preview(3, "pushed", "d", "eve")];
        let origin = |wanted| {
            let origin = of_change(&status, &wanted, None);
            (origin.author_names().join(" "), origin.has_unknown_author)
        };
        assert_eq!(origin(files("a")), (String::new(), false));
        assert_eq!(origin(files("c")), ("ada bob".into(), false));
        assert_eq!(origin(files("d")), ("eve".into(), true));
        assert_eq!(origin(files("pushed")), (String::new(), true));
        assert_eq!(origin(Fingerprint { variables: "edited".into(), ..files("b") }), ("ada".into(), true));
    }
}
