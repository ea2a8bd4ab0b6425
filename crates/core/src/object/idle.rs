//! An object with no run in progress: deciding whether a run is due.

use std::time::Duration;

use nigari_api::{
    conditions::{ConditionStatus, Problem, READY},
    reason::{Class, Reason},
    run::Trigger,
};

use super::{timing, trigger};
use crate::{
    decision::Action,
    fleet::Parents,
    priority::Priority,
    requeue::Requeue,
    snapshot::{Desired, NotRead, OutputsView, Snapshot},
    step::{Activity, Step, Wait},
};

/// How long the plan after a change of state waits for the writer to release the lock. Each further write would discard
/// the plan, but a writer that was killed never releases it.
const WAIT_FOR_WRITER: Duration = Duration::from_secs(300);

pub fn next_step(snapshot: &Snapshot, requeue: &mut Requeue) -> Result<Step, NotRead> {
    if snapshot.switches.suspended {
        let ready = snapshot.status.conditions.get(READY).filter(|ready| ready.reason != Reason::ReconciliationFailed);
        let was_settled = ready.is_some_and(|ready| ready.status != ConditionStatus::Unknown);
        let activity = if was_settled { Activity::Unchanged } else { Activity::Settled };
        return Ok(Step::Wait(Wait::new(activity).answering_request().with_next_run(None)));
    }
    Ok(match start_run_if_due(snapshot, requeue)? {
        // Outputs are written before `Ready` is set, because dependants read them as soon as the object is Ready. But a
        // run that is due goes first, since the run may fix a Secret that is refused.
        Step::Wait(_) if *snapshot.outputs.get()? == OutputsView::Stale => Step::Act(Action::WriteOutputs),
        step => step,
    })
}

fn start_run_if_due(snapshot: &Snapshot, requeue: &mut Requeue) -> Result<Step, NotRead> {
    let (revision, fingerprint, timing) = match (&snapshot.desired, &snapshot.timing) {
        (Desired::Inputs { revision, fingerprint }, Ok(timing)) => (revision, fingerprint, timing),
        (Desired::Blocked(problem), _) => return Ok(Step::Wait(blocked_inputs(snapshot, problem, requeue))),
        (Desired::Unknown, _) | (Desired::Inputs { .. }, Err(_)) => return Ok(Step::wait(Activity::Unchanged)),
    };
    let changed_at = snapshot.status.runs.state_changed_at;
    let writer = if changed_at.is_some() { snapshot.foreign(snapshot.lock.get()?) } else { None };
    let settled = || match writer {
        Some(lock) => Activity::Working(format!(
            "The state has changed, and is planned once it is unlocked, or after {} minutes. {}",
            WAIT_FOR_WRITER.as_secs() / 60,
            lock.description
        )),
        None => Activity::Settled,
    };
    let next = match (trigger::next_run(snapshot, revision, fingerprint, timing), changed_at, writer) {
        ((Trigger::Schedule, _), Some(at), Some(_)) => (Trigger::Replan, at + WAIT_FOR_WRITER),
        ((Trigger::Schedule, _), Some(_), None) => (Trigger::Replan, snapshot.now),
        (next, ..) => next,
    };
    let (trigger, at) = match trigger::within_attempts(snapshot, next, revision, timing) {
        Ok(next) => next,
        Err(problem) => return Ok(Step::Wait(Wait::blocked(problem).with_next_run(None))),
    };
    let (is_due, is_check) = (requeue.has_come(at), trigger == Trigger::Schedule);
    let wait = match snapshot.parents.get()? {
        Parents::Ready => {
            // A drift check that has to wait for a slot gets no run yet, because the run would be wasted if a commit
            // came first.
            if is_due && !(is_check && requeue.queue_if_full(snapshot.capacity, Priority::Drift).is_some()) {
                return Ok(Step::Act(Action::StartRun(trigger)));
            }
            Wait { same_result_at: Some(revision.clone()), ..Wait::new(settled()) }
        }
        Parents::Missing(problem) => Wait::new(Activity::Blocked(problem.clone())),
        Parents::NotReady(problem) if problem.reason.class() == Class::Stall => Wait::blocked(problem.clone()),
        Parents::Lagging(_) if is_check => Wait::new(settled()),
        // A request stays unanswered during a wait that will end by itself.
        Parents::Lagging(problem) | Parents::NotReady(problem) if is_due => {
            Wait::new(Activity::Blocked(problem.clone()))
        }
        Parents::Lagging(_) | Parents::NotReady(_) => Wait::new(settled()),
    };
    Ok(Step::Wait(wait.with_next_run((!is_due && !timing::is_never(snapshot, at)).then_some(at))))
}

fn blocked_inputs(snapshot: &Snapshot, problem: &Problem, requeue: &mut Requeue) -> Wait {
    // Variables that are missing are often outputs that a parent has yet to write, so the parent is named first.
    let problem = match snapshot.parents.if_read() {
        Some(Parents::NotReady(of_parent) | Parents::Missing(of_parent)) if snapshot.timing.is_ok() => of_parent,
        Some(_) | None => problem,
    };
    // Reading a commit can fail for a moment, and no watch reports when the failure ends.
    if problem.reason == Reason::ArtifactFailed {
        requeue.no_later_than(snapshot.now + timing::after_refusal(snapshot));
    }
    Wait::blocked(problem.clone()).with_next_run(None)
}
