//! An object's two runs: the current run, which has a pod, and the waiting run, which has only a plan.

use nigari_api::{
    reason::Reason,
    run::{StopAction, TerraformRun},
    run_status::{Phase, Stage},
};
use nigari_model::read_files;

use super::{applying, blocked::ApplyBlocked, obsolete::Obsolete, planned, pods};
use crate::{
    approval::{self, sign_offs},
    decision::{Action, Which},
    requeue::Requeue,
    snapshot::{NotRead, Snapshot},
    state_operation::moves::Half,
    step::{Activity, Progress, Step},
};

/// `None` if there is no waiting run, or if the run keeps waiting.
pub fn waiting(snapshot: &Snapshot, requeue: &mut Requeue) -> Result<Option<Step>, NotRead> {
    if snapshot.status.runs.waiting.is_none() {
        return Ok(None);
    }
    let Some(run) = &snapshot.waiting else { return Ok(Some(Step::Record(Progress::RunLost(Which::Waiting)))) };
    if run.status().phase.has_ended() {
        return Ok(Some(Step::Record(Progress::RunEnded(Which::Waiting))));
    }
    if let Some(step) = end_if_unwanted(snapshot, Which::Waiting, run)? {
        return Ok(Some(step));
    }
    if planned::lacks_files(run, &snapshot.desired) {
        return Ok(Some(Step::Act(Action::KeepFiles(Which::Waiting))));
    }
    if let Some(action) = sign_offs::update(snapshot, Which::Waiting, run)? {
        return Ok(Some(Step::Act(action)));
    }
    if run.spec.approval.is_none() {
        let approver = approval::approver_of_waiting(snapshot, run)?
            .filter(|_| approval::may_try_approval(snapshot, run, requeue));
        return Ok(approver.map(|by| Step::Act(Action::Approve { run: Which::Waiting, by })));
    }
    if ApplyBlocked::of(snapshot, run)?.is_some() {
        return Ok(None);
    }
    Ok(match &snapshot.current {
        Some(check) if !check.status().phase.has_ended() => {
            Some(Step::end_run(Which::Current, Phase::Cancelled, Reason::SameChanges, "The waiting plan was approved"))
        }
        // The end of the current run is recorded first.
        Some(_) | None => snapshot.status.runs.current.is_none().then_some(Step::Record(Progress::PlanResumes)),
    })
}

/// The status names a current run.
pub fn current(snapshot: &Snapshot, requeue: &mut Requeue) -> Result<Step, NotRead> {
    let Some(run) = &snapshot.current else { return Ok(Step::Record(Progress::RunLost(Which::Current))) };
    // New files change the desired inputs, which would drop a one-off plan. So the files that a one-off plan reads are
    // left to the next plan.
    let read = run.status().read_files.as_deref().filter(|_| run.spec.inputs.one_off.is_none());
    if let Some(merged) = read_files::merged(&snapshot.status.read_files, read) {
        return Ok(Step::Record(Progress::FilesRead(merged)));
    }
    match run.status().phase {
        Phase::Pending | Phase::Planning => match end_if_unwanted(snapshot, Which::Current, run)? {
            Some(step) => Ok(step),
            None => Ok(pods::ensure_pod(snapshot, run, Stage::Plan, requeue)?
                .unwrap_or_else(|| Step::wait(pods::activity(snapshot, run)))),
        },
        Phase::Planned => match end_if_unwanted(snapshot, Which::Current, run)? {
            Some(step) => Ok(step),
            None => planned::next_step(snapshot, run, requeue),
        },
        Phase::Applying => Ok(applying::next_step(snapshot, run, snapshot.pod_of(run)?, requeue)),
        Phase::NoChanges
        | Phase::Applied
        | Phase::Failed
        | Phase::Interrupted
        | Phase::Superseded
        | Phase::Rejected
        | Phase::Cancelled => ended(snapshot, run),
    }
}

fn ended(snapshot: &Snapshot, run: &TerraformRun) -> Result<Step, NotRead> {
    // A run leaves Applying only once its engine has stopped, so its lock guards nothing more.
    Ok(if snapshot.holds_lock(run)? {
        Step::Act(Action::ReleaseLock)
    } else if run.status().phase == Phase::NoChanges && snapshot.waiting.is_some() {
        planned::supersede_waiting("A later check found nothing to change")
    } else if let Some(half) = Half::of(run)
        && let Some(why) = half.wait_after_write(snapshot)?
    {
        Step::wait(Activity::Blocked(why))
    } else {
        Step::Record(Progress::RunEnded(Which::Current))
    })
}

fn end_if_unwanted(snapshot: &Snapshot, which: Which, run: &TerraformRun) -> Result<Option<Step>, NotRead> {
    if let Some((action, message)) = run.stop_request() {
        return Ok(Some(match action {
            StopAction::Reject => Step::end_run(which, Phase::Rejected, Reason::PlanRejected, message),
            StopAction::Cancel => Step::end_run(which, Phase::Cancelled, Reason::RunCancelled, message),
        }));
    }
    let phase = if run.status().phase == Phase::Planned { Phase::Superseded } else { Phase::Cancelled };
    Ok(Obsolete::of(snapshot, run)?.map(|why| Step::end_run(which, phase, Reason::PlanSuperseded, why.to_string())))
}
