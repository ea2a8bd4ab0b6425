//! The conditions that describe the object's current status, as opposed to the conditions that record a past run.

use nigari_api::{
    conditions::{
        APPROVAL, ConditionStatus, DEPENDENCY_MISSING, HEALTH_CHECK, OUTPUT, Problem, QUEUED, READY, RECONCILING,
        STALLED, STATE_LOCKED,
    },
    names::ObjectKey,
    reason::{Class, Reason},
    status::{RunResult, TerraformStatus},
};
use nigari_util::text;

use super::ready::{self, progressing};
use crate::{
    approval::approve_plan,
    decision::Event,
    fleet::Parents,
    hold,
    snapshot::{NotRead, OutputsView, Snapshot},
    step::Activity,
};

const HOW_TO_KEEP: &str =
    "To delete the object and keep its infrastructure, set spec.destroyResourcesOnDeletion to false.";

/// `message`, followed by how to finish the deletion without destroying.
fn with_how_to_keep(message: &str) -> String {
    format!("{} {HOW_TO_KEEP}", text::sentence(&text::clip(message, 3_000)))
}

/// `queued` says why the object waits for a slot. Returns the events for what is new.
pub fn update(
    snapshot: &Snapshot,
    status: &mut TerraformStatus,
    activity: Activity,
    queued: Option<&Problem>,
) -> Result<Vec<Event>, NotRead> {
    set_or_remove(snapshot, status, QUEUED, queued);
    if matches!(activity, Activity::Unchanged) && status.conditions.get(READY).is_some() {
        if snapshot.switches.suspended {
            observe_generation(snapshot, status);
        }
        return Ok(Vec::new());
    }
    let missing_parent = match snapshot.parents.if_read() {
        Some(Parents::Missing(why)) => Some(why),
        Some(Parents::Ready | Parents::Lagging(_) | Parents::NotReady(_)) | None => None,
    };
    set_or_remove(snapshot, status, DEPENDENCY_MISSING, missing_parent);
    let mut events = Vec::from_iter(update_approval(snapshot, status));
    update_lock(snapshot, status);
    update_outputs(snapshot, status, snapshot.outputs.get()?);
    drop_what_is_off(snapshot, status);
    events.extend(update_ready(snapshot, status, activity)?);
    observe_generation(snapshot, status);
    Ok(events)
}

fn set_or_remove(snapshot: &Snapshot, status: &mut TerraformStatus, kind: &str, problem: Option<&Problem>) {
    match problem {
        Some(why) => {
            _ = status.conditions.set(kind, ConditionStatus::True, why.reason.clone(), &why.message, snapshot.now)
        }
        None => status.conditions.remove(kind),
    }
}

/// Sets `Ready`, `Reconciling` and `Stalled`, as kstatus reads them.
fn update_ready(
    snapshot: &Snapshot,
    status: &mut TerraformStatus,
    activity: Activity,
) -> Result<Option<Event>, NotRead> {
    let is_blocked = matches!(activity, Activity::Blocked(_));
    let (mut ready, Problem { mut reason, mut message }) = match activity {
        Activity::Unchanged => progressing("Reconciliation in progress"),
        Activity::Working(message) => progressing(&message),
        Activity::Blocked(problem) => (ConditionStatus::False, problem),
        Activity::Settled => ready::settled(snapshot, status)?,
    };
    if ready == ConditionStatus::False && snapshot.is_destroying() && reason != Reason::DeletionBlockedByDependants {
        message = with_how_to_keep(&message);
    }
    if let Some(commit) = snapshot.switches.pinned_at.as_ref().filter(|_| !is_blocked && reason != Reason::Progressing)
    {
        let ObjectKey { namespace, name } = &snapshot.key;
        let pinned = format!("Held at {commit:.10}: `nigari end-hold {name} -n {namespace}` follows the source again.");
        message = format!("{} {pinned}", text::sentence(&message));
    }
    if let Some(hold) = hold::describe(snapshot).filter(|_| !is_blocked && reason != Reason::Progressing) {
        let waiting = snapshot.branch.as_ref().filter(|it| it.has_waiting_commit && ready == ConditionStatus::True);
        if let Some(branch) = waiting {
            (ready, reason) = (ConditionStatus::False, Reason::HeldByPullRequest);
            message = format!("{} changes the module, and waits", branch.revision);
        }
        message = format!("{} {hold}", text::sentence(&message));
    }
    let has_failed = status.last_result.as_ref().is_some_and(RunResult::is_failure);
    let (is_stalled, conditions) = (reason.class() == Class::Stall, &mut status.conditions);
    let is_new = conditions.set(READY, ready, reason.clone(), &message, snapshot.now);
    conditions.remove(if is_stalled { RECONCILING } else { STALLED });
    let mut set =
        |kind, reason, message: &str| _ = conditions.set(kind, ConditionStatus::True, reason, message, snapshot.now);
    match ready {
        _ if is_stalled => set(STALLED, reason.clone(), &message),
        ConditionStatus::Unknown => set(RECONCILING, Reason::Progressing, &message),
        ConditionStatus::False if has_failed => set(RECONCILING, Reason::Retrying, "The failure will be retried"),
        ConditionStatus::False | ConditionStatus::True => conditions.remove(RECONCILING),
    }
    // The result of a run has had its own event.
    let has_no_other_event = is_blocked
        || matches!(reason, Reason::LockHeld | Reason::OutputsFailed | Reason::ApprovalRefused | Reason::WindowClosed);
    let is_warning = !matches!(reason, Reason::DependencyNotReady | Reason::WindowClosed | Reason::MoveInProgress);
    Ok((is_new && has_no_other_event).then(|| Event::new(is_warning, reason, message, None)))
}

/// Says why an id in `spec.approvePlan` approves nothing.
fn update_approval(snapshot: &Snapshot, status: &mut TerraformStatus) -> Option<Event> {
    let (mode, plan) = (&snapshot.switches.mode, &status.plan);
    let is_named = approve_plan::names_pending(mode, plan);
    let is_operation = crate::state_operation::in_progress(snapshot).is_some();
    let is_accepted = is_named && snapshot.switches.approvers.accepts_plan_id() && !is_operation;
    let Some(id) = approve_plan::id_in_spec(mode).filter(|_| !is_accepted) else {
        status.conditions.remove(APPROVAL);
        return None;
    };
    let was_used = plan.spent.iter().chain(&plan.last_applied).any(|used| used == id);
    let (reason, message) = match (was_used, status.runs.waiting.is_some()) {
        _ if is_named => {
            (Reason::ApprovalRefused, format!("The id {id} counts for nobody, because nothing says who wrote it."))
        }
        (true, false) => {
            status.conditions.remove(APPROVAL);
            return None;
        }
        (true, true) => (Reason::ApprovalSpent, format!("The id {id} was used, and approves nothing more.")),
        // The plan that the id names may not have been recorded yet.
        (false, false) if status.runs.current.is_some() || status.last_result.is_none() => return None,
        (false, _) => (Reason::ApprovalRefused, format!("The id {id} is refused: it names no waiting plan.")),
    };
    let is_new = status.conditions.set(APPROVAL, ConditionStatus::False, reason.clone(), &message, snapshot.now);
    (is_new && !was_used).then(|| Event::new(true, reason, message, None))
}

fn update_lock(snapshot: &Snapshot, status: &mut TerraformStatus) {
    let failed_on = status.last_result.as_ref().and_then(|last| last.lock.as_ref());
    let lock = match (snapshot.lock.if_read().and_then(|lock| snapshot.foreign(lock)), failed_on) {
        (Some(lock), _) => Some((lock.id.clone(), lock.description.clone())),
        (None, failed_on) => failed_on.map(|lock| (lock.id.clone(), lock.describe(&snapshot.key))),
    };
    let before = std::mem::replace(&mut status.lock.pending, lock.as_ref().map(|(id, _)| id.clone()));
    if before.is_some() && before != status.lock.pending {
        status.lock.last_applied = before;
    }
    match lock {
        Some((_, why)) => {
            _ = status.conditions.set(STATE_LOCKED, ConditionStatus::True, Reason::LockHeld, &why, snapshot.now)
        }
        None => status.conditions.remove(STATE_LOCKED),
    }
}

fn update_outputs(snapshot: &Snapshot, status: &mut TerraformStatus, outputs: &OutputsView) {
    let (is_written, reason, message) = match outputs {
        OutputsView::Stale => return,
        OutputsView::Written => (ConditionStatus::True, Reason::OutputsWritten, "Outputs written"),
        OutputsView::Unwritable(problem) => (ConditionStatus::False, problem.reason.clone(), problem.message.as_str()),
        OutputsView::NotWanted if status.available_outputs.is_empty() => {
            return status.conditions.remove(OUTPUT);
        }
        OutputsView::NotWanted => (ConditionStatus::True, Reason::OutputsAvailable, "Outputs available"),
    };
    let noted = status.outputs_note().map(|note| format!("{} {note}", text::sentence(message)));
    status.conditions.set(OUTPUT, is_written, reason, noted.as_deref().unwrap_or(message), snapshot.now);
}

fn drop_what_is_off(snapshot: &Snapshot, status: &mut TerraformStatus) {
    if !snapshot.switches.keeps_inventory {
        status.inventory = None;
    }
    if !snapshot.switches.checks_health {
        status.conditions.remove(HEALTH_CHECK);
    }
}

fn observe_generation(snapshot: &Snapshot, status: &mut TerraformStatus) {
    status.observed_generation = snapshot.generation;
    status.conditions.observe(snapshot.generation);
}
