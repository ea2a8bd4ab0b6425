//! A run's sign-offs: which the controller adds from pull requests, and whether they are enough.

use nigari_api::{
    people::{Approvals, MOST_SIGN_OFFS, Person, PersonKind, SignOff, Via},
    run::{TerraformRun, approver},
};

use super::{automatic_approver, count, required::ApprovalRequired, rules};
use crate::{
    decision::{Action, Which},
    hold,
    snapshot::{NotRead, Snapshot},
};

/// The write that brings the sign-offs of a plan that waits, or their count, up to date.
pub fn update(snapshot: &Snapshot, which: Which, run: &TerraformRun) -> Result<Option<Action>, NotRead> {
    if run.spec.plan_only || run.spec.approval.is_some() {
        return Ok(None);
    }
    let mut all = run.spec.sign_offs.clone();
    for sign_off in from_pull_requests(snapshot, run)? {
        if all.len() < MOST_SIGN_OFFS && all.iter().all(|it| it.person() != sign_off.person()) {
            all.push(sign_off);
        }
    }
    if all.len() > run.spec.sign_offs.len() {
        return Ok(Some(Action::SignOff { run: which, sign_offs: all }));
    }
    let needs_people = snapshot.switches.approvers.needs_sign_offs() && automatic_approver(snapshot, run)?.is_none();
    let approvals = needs_people.then(|| counted(snapshot, run));
    Ok((approvals != run.status().approvals).then_some(Action::CountApprovals { run: which, approvals }))
}

/// Counts the sign-offs, and the person in `spec.approval`.
pub fn counted(snapshot: &Snapshot, run: &TerraformRun) -> Approvals {
    let last = run.spec.approval.iter().filter(|approval| !approver::is_controller(&approval.by));
    let last = last.map(|approval| Person::new(PersonKind::User, &approval.by));
    let approvers = Vec::from_iter(run.spec.sign_offs.iter().map(SignOff::person).chain(last));
    let approvals = count::count(&approvers, &run.spec.origin, &snapshot.switches.approvers, &snapshot.identities);
    Approvals { seen: run.spec.sign_offs.len().try_into().unwrap_or(u32::MAX), ..approvals }
}

/// Whether the controller completes the approval. If everyone signed off in the cluster, the last of them does, so that
/// admission policies see a person.
pub fn are_completed_by_controller(snapshot: &Snapshot, run: &TerraformRun) -> bool {
    run.spec.sign_offs.iter().any(|sign_off| sign_off.via.is_some()) && counted(snapshot, run).missing == 0
}

fn from_pull_requests(snapshot: &Snapshot, run: &TerraformRun) -> Result<Vec<SignOff>, NotRead> {
    let (Some(plan_id), counts_reviews) = (&run.status().plan_id, snapshot.switches.approvers.counts_reviews()) else {
        return Ok(Vec::new());
    };
    // No pull request has shown the operation.
    if run.is_state_operation() {
        return Ok(Vec::new());
    }
    let mut logins: Vec<(&String, Via)> = Vec::new();
    // A preview shows the changes, and none of the other reasons why a plan may need a person.
    if ApprovalRequired::of(snapshot, run)?.is_none_or(|reason| reason.is_met_by_review()) {
        let mut reviewers = Vec::new();
        if let Some(request) = hold::request_of(snapshot, run).filter(|request| hold::equals_preview(request, run)) {
            logins.push((&request.by, Via::Comment));
            reviewers.extend(&request.reviewers);
        } else if counts_reviews {
            let merged = rules::equal_previews(snapshot, run)?.into_iter().filter(|preview| preview.is_merged);
            reviewers.extend(merged.flat_map(|preview| &preview.reviewers));
        }
        logins.extend(reviewers.into_iter().filter(|_| counts_reviews).map(|login| (login, Via::Review)));
    }
    let comments =
        snapshot.status.branch_planner.approvals.iter().filter(|it| counts_reviews && it.plan_id == *plan_id);
    logins.extend(comments.flat_map(|it| &it.by).map(|login| (login, Via::Comment)));
    let sign_off =
        |(login, via): (&String, Via)| SignOff { plan_id: plan_id.clone(), by: login.clone(), via: Some(via) };
    Ok(logins.into_iter().map(sign_off).collect())
}
