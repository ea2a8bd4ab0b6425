//! What may be decided on a snapshot from the controller's caches, whose parts can each be stale by a different time.
//!
//! Such a snapshot can only leave an object as it is, or advance the revision in its status. It never leads to an action,
//! to an Event, or to a condition that changes its status or reason. For those, the object is read again from the API
//! server and decided anew. A change that a cache has yet to see wakes the object when it arrives.

use nigari_api::{
    conditions::Condition,
    run_status::Phase,
    status::{PlanStatus, TerraformStatus},
};

use crate::{
    decision::{Decision, StatusUpdate, Then},
    snapshot::Snapshot,
};

/// Whether to read the rest of a snapshot that has the object and its runs. This only saves requests: state and locks are
/// never cached, and would be read twice for an object that is about to act.
pub fn is_worth_reading(snapshot: &Snapshot) -> bool {
    let is_with_runner = |phase| matches!(phase, Phase::Pending | Phase::Planning | Phase::Applying);
    snapshot.has_finalizer
        && (snapshot.status.runs.count > 0 || snapshot.switches.suspended)
        && !snapshot.has_new_edit_or_request()
        && snapshot.current.as_ref().is_none_or(|run| is_with_runner(run.status().phase))
        && snapshot.waiting.as_ref().is_none_or(|run| run.spec.approval.is_none())
}

/// `None` if the object must be read from the API server. That includes a snapshot whose parts do not fit together, such
/// as a waiting run that the cache still shows as planning.
pub fn decide(snapshot: &Snapshot) -> Option<Decision> {
    super::decide(snapshot).ok().filter(|decision| may_carry_out(snapshot, decision))
}

fn may_carry_out(snapshot: &Snapshot, decision: &Decision) -> bool {
    match decision {
        Decision::Act(_) => false,
        Decision::UpdateStatus(update) => {
            let StatusUpdate { status, events, then } = &**update;
            // The cache may show a parent as Ready and lack the outputs that the parent wrote just before. If the object
            // then claimed the new revision, its own dependants would apply that revision with its old outputs.
            let has_parents = !snapshot.parent_outputs.is_empty();
            let may_miss_outputs =
                has_parents && status.last_attempted_revision != snapshot.status.last_attempted_revision;
            matches!(then, Then::Wait { .. })
                && events.is_empty()
                && !may_miss_outputs
                && says_the_same(&snapshot.status, status)
        }
    }
}

/// The statuses may differ in what a commit changes when it leaves the object alone, and in timers and versions.
fn says_the_same(old: &TerraformStatus, new: &TerraformStatus) -> bool {
    let outline = |condition: &Condition| Condition { message: String::new(), ..condition.clone() };
    let advanced = TerraformStatus {
        conditions: new.conditions.clone(),
        branch_revision: new.branch_revision.clone(),
        last_attempted_revision: new.last_attempted_revision.clone(),
        last_planned_revision: new.last_planned_revision.clone(),
        last_applied_revision: new.last_applied_revision.clone(),
        plan: PlanStatus { planned: new.plan.planned.clone(), ..old.plan.clone() },
        next_run_at: new.next_run_at,
        last_read: new.last_read.clone(),
        ..old.clone()
    };
    advanced == *new && old.conditions.0.iter().map(outline).eq(new.conditions.0.iter().map(outline))
}
