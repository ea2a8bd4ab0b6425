//! The next step for one `Terraform` object.

mod applying;
pub mod cached;
mod deletion;
pub mod follow_up;
mod idle;
mod obsolete;
mod planned;
mod pods;
mod runs;
mod timing;
mod trigger;

use nigari_api::{conditions::Problem, run::TerraformRun};

use crate::{
    approval::blocked,
    decision::{Action, Decision, StatusUpdate},
    requeue::Requeue,
    snapshot::{NotRead, Snapshot},
    state_check,
    state_operation::{self, moves},
    status,
    step::{Progress, Step, Wait},
};

pub use self::pods::priority;

pub fn decide(snapshot: &Snapshot) -> Result<Decision, NotRead> {
    let mut requeue = requeue_for(snapshot);
    Ok(match next_step(snapshot, &mut requeue)? {
        Step::Act(action) => Decision::Act(action),
        Step::Record(progress) => Decision::UpdateStatus(status::after(snapshot, progress)?.into()),
        Step::Wait(wait) => Decision::UpdateStatus(status::while_waiting(snapshot, wait, &requeue)?.into()),
    })
}

/// The status that names a run which [`Action::StartRun`] has just created.
pub fn after_start(snapshot: &Snapshot, run: &TerraformRun) -> Result<StatusUpdate, NotRead> {
    status::after_start(snapshot, run, pods::activity(snapshot, run))
}

/// The status for an action that was refused, and is worth trying again.
pub fn after_refusal(snapshot: &Snapshot, problem: Problem) -> Result<StatusUpdate, NotRead> {
    let mut requeue = requeue_for(snapshot);
    requeue.no_later_than(snapshot.now + timing::after_refusal(snapshot));
    status::while_waiting(snapshot, Wait::blocked(problem), &requeue)
}

/// No watch reports when a window opens.
fn requeue_for(snapshot: &Snapshot) -> Requeue {
    let mut requeue = Requeue::new(snapshot.now);
    requeue.at = blocked::closed_window(snapshot).map(|window| window.until);
    requeue
}

fn next_step(snapshot: &Snapshot, requeue: &mut Requeue) -> Result<Step, NotRead> {
    if snapshot.awaits_finalizer() {
        return Ok(Step::Act(Action::AddFinalizer));
    }
    if snapshot.status.is_tofu_controllers() {
        return Ok(Step::Record(Progress::TakenOver));
    }
    if !snapshot.unrecorded_runs.is_empty() {
        return Ok(Step::Record(Progress::StatusRecovered));
    }
    // Any other write of the status would record the state as read, and the change would be missed.
    if state_check::is_newly_changed(snapshot) {
        return Ok(Step::Record(Progress::StateChanged));
    }
    if state_operation::is_answered(snapshot) {
        return Ok(Step::Act(Action::RemoveStateRequest));
    }

    let settled = moves::settled(snapshot)?;
    if !settled.is_empty() {
        return Ok(Step::Record(Progress::MovesSettled(settled)));
    }
    if let Some(step) = state_operation::refuse(snapshot) {
        return Ok(step);
    }
    if snapshot.lock.if_read().and_then(|lock| snapshot.foreign(lock)).is_some_and(|lock| lock.may_be_broken) {
        return Ok(Step::Act(Action::BreakLock));
    }
    if snapshot.is_state_repairable.if_read() == Some(&true) {
        return Ok(Step::Act(Action::RepairState));
    }
    if let Some(step) = runs::waiting(snapshot, requeue)? {
        return Ok(step);
    }
    match (&snapshot.status.runs.current, snapshot.deletion) {
        (Some(_), _) => runs::current(snapshot, requeue),
        (None, Some(deletion)) => deletion::next_step(snapshot, deletion, requeue),
        (None, None) => state_operation::when_idle(snapshot).map_or_else(|| idle::next_step(snapshot, requeue), Ok),
    }
}
