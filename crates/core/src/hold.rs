//! A pull request that is applied before its merge holds the object at its tree.
//!
//! The hold is not stored apart from the apply: an object is held for as long as its last applied inputs are a pull
//! request's. So no crash can leave an apply without its hold, and an object never has two holders.

use nigari_api::{
    apply_before_merge::PullRequestTree, apply_request::ApplyRequest, names::ObjectKey, run::TerraformRun,
    status::AppliedInputs,
};

use crate::{snapshot::Snapshot, state_operation};

/// The files that a run started now would have.
pub enum Tree<'a> {
    Source,
    Requested(&'a ApplyRequest),
    /// With `until_merge`, only until the followed branch has that commit. The forge can report a merge before Git
    /// shows it, and a plan of the older commit would undo the pull request.
    Held {
        applied: &'a AppliedInputs,
        tree: &'a PullRequestTree,
        until_merge: Option<&'a str>,
    },
}

/// Why the holder no longer keeps the object from its branch.
#[derive(Clone, Debug, PartialEq)]
pub enum End<'a> {
    Merged(&'a str),
    /// The pull request was closed, or this person ended its hold.
    Abandoned(Option<&'a String>),
}

pub fn desired_tree(snapshot: &Snapshot) -> Tree<'_> {
    let Snapshot { switches, status, .. } = snapshot;
    if switches.pinned_at.is_some() || !switches.follows_branch {
        return Tree::Source;
    }
    let may_run = |request: &&ApplyRequest| {
        let is_free = status.holder().is_none_or(|holder| holder.link.number == request.tree.link.number);
        let has_other_request = switches.has_one_off || switches.breaks_glass || state_operation::is_active(snapshot);
        is_free && switches.apply_before_merge.is_some() && !has_other_request
    };
    if let Some(request) = status.pending_apply_request().filter(may_run) {
        return Tree::Requested(request);
    }
    match (status.applied.as_ref().zip(status.holder()), end(snapshot)) {
        (Some((applied, tree)), None) => Tree::Held { applied, tree, until_merge: None },
        (Some((applied, tree)), Some(End::Merged(commit))) => Tree::Held { applied, tree, until_merge: Some(commit) },
        (None, _) | (_, Some(End::Abandoned(_))) => Tree::Source,
    }
}

/// `None` also if the object has no holder.
pub fn end(snapshot: &Snapshot) -> Option<End<'_>> {
    let comment = snapshot.status.holder()?.comment;
    match snapshot.status.branch_planner.release.as_ref().filter(|release| release.comment == comment) {
        // The annotation also frees an object whose merge commit was lost to a force push.
        _ if snapshot.switches.ends_hold == Some(comment) => Some(End::Abandoned(snapshot.actors.end_hold.as_ref())),
        Some(release) => Some(release.merge_commit.as_deref().map_or(End::Abandoned(release.by.as_ref()), End::Merged)),
        None => None,
    }
}

/// The `!apply` that `run` answers.
pub fn request_of<'a>(snapshot: &'a Snapshot, run: &TerraformRun) -> Option<&'a ApplyRequest> {
    let comment = run.spec.inputs.fingerprint.comment;
    snapshot.status.pending_apply_request().filter(|request| comment != 0 && request.tree.comment == comment)
}

/// Whether `run` has the inputs and the plan that the preview of its `!apply` had.
pub fn equals_preview(request: &ApplyRequest, run: &TerraformRun) -> bool {
    let changes = run.status().plan.as_ref().map(|plan| plan.digest());
    // Two plans that both lack a digest of their values are not known to be equal.
    let changes = changes.filter(|it| it.values.is_some()).map(|it| it.of_actions_and_values());
    changes.is_some() && changes == request.changes && run.spec.inputs.fingerprint.of_content() == request.inputs
}

/// What `Ready` adds while the object is held.
pub fn describe(snapshot: &Snapshot) -> Option<String> {
    let Tree::Held { tree, .. } = desired_tree(snapshot) else { return None };
    let ObjectKey { namespace, name } = &snapshot.key;
    Some(format!(
        "Held by pull request {} until it is merged: `!unlock` there, or `nigari end-hold {name} -n {namespace}`, plans \
         the way back.",
        tree.link.number
    ))
}
