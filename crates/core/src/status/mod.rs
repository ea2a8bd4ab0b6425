//! Working out an object's status, once its next step is chosen.

mod conditions;
pub mod lost;
mod operation;
pub(crate) mod possibly_created;
mod ready;
mod record;
mod takeover;

use nigari_api::{
    conditions::{APPLY, ConditionStatus},
    reason::Reason,
    run::TerraformRun,
    status::TerraformStatus,
};

use self::record::Recorder;
use crate::{
    approval::approve_plan,
    decision::{Event, StatusUpdate, Then},
    history,
    requeue::Requeue,
    snapshot::{Desired, NotRead, Snapshot},
    step::{Activity, Progress, Wait},
};

pub(crate) fn after(snapshot: &Snapshot, progress: Progress) -> Result<StatusUpdate, NotRead> {
    let mut update = unchanged(snapshot, Then::DecideAgain);
    let StatusUpdate { status, events, .. } = &mut update;
    match progress {
        Progress::TakenOver => events.push(takeover::record(snapshot, status)),
        Progress::StatusRecovered => events.extend(lost::recover(status, &snapshot.unrecorded_runs)),
        Progress::StateChanged if status.runs.state_changed_at.is_some() => {}
        Progress::StateChanged => {
            status.runs.state_changed_at = Some(snapshot.now);
            let message = "The state was changed outside of this object's runs";
            events.push(Event::new(false, Reason::StateChanged, message, None));
        }
        Progress::FilesRead(files) => status.read_files = files,
        Progress::PlanWaits => {
            snapshot.current.iter().try_for_each(|run| Recorder { snapshot, status, events }.record_wait(run))?;
        }
        Progress::PlanResumes => {
            snapshot.waiting.iter().for_each(|run| Recorder { snapshot, status, events }.record_resumption(run));
        }
        Progress::RunEnded(which) => {
            snapshot
                .run(which)
                .iter()
                .try_for_each(|run| Recorder { snapshot, status, events }.record_end(which, run))?;
        }
        Progress::RunLost(which) => {
            Recorder { snapshot, status, events }.record_loss(which);
            events.extend(operation::record_loss(snapshot, status, which));
        }
        Progress::OperationRefused(why) => events.push(operation::record_refusal(snapshot, status, why)),
        Progress::MovesSettled(ids) => status.state_operations.unfinished_moves.retain(|it| !ids.contains(&it.id)),
    }
    Ok(finished(update))
}

pub(crate) fn after_start(
    snapshot: &Snapshot,
    run: &TerraformRun,
    activity: Activity,
) -> Result<StatusUpdate, NotRead> {
    let mut update = unchanged(snapshot, Then::DecideAgain);
    let StatusUpdate { status, events, .. } = &mut update;
    if run.is_state_operation() {
        operation::record_start(snapshot, status, run);
    } else {
        answer_request(snapshot, status);
        Recorder { snapshot, status, events }.record_start(run);
    }
    events.extend(conditions::update(snapshot, status, activity, None)?);
    Ok(finished(update))
}

pub(crate) fn while_waiting(snapshot: &Snapshot, wait: Wait, requeue: &Requeue) -> Result<StatusUpdate, NotRead> {
    let Wait { activity, answers_request, next_run_at, same_result_at, is_applying } = wait;
    let mut update = unchanged(snapshot, Then::Wait { until: requeue.at, demand: requeue.demand });
    let StatusUpdate { status, events, .. } = &mut update;
    if answers_request {
        answer_request(snapshot, status);
    }
    status.next_run_at = next_run_at.unwrap_or(status.next_run_at);
    if let Some(revision) = &same_result_at {
        move_forward(status, revision);
    }
    if is_applying {
        status.conditions.set(APPLY, ConditionStatus::Unknown, Reason::Progressing, "Applying", snapshot.now);
    }
    events.extend(conditions::update(snapshot, status, activity, requeue.queued.as_ref())?);
    Ok(finished(update))
}

fn unchanged(snapshot: &Snapshot, then: Then) -> StatusUpdate {
    let (recorded, last_read) = (history::recorded(snapshot), snapshot.last_read.clone());
    let mut status = TerraformStatus { recorded, last_read, ..snapshot.status.clone() };
    if let Desired::Inputs { .. } = snapshot.desired {
        status.branch_revision = snapshot.branch.as_ref().map(|branch| branch.revision.clone());
    }
    StatusUpdate { status, events: Vec::new(), then }
}

fn finished(mut update: StatusUpdate) -> StatusUpdate {
    let runs = &mut update.status.runs;
    runs.revision.take_if(|_| runs.current.is_none());
    update
}

fn answer_request(snapshot: &Snapshot, status: &mut TerraformStatus) {
    if snapshot.has_new_request() {
        status.last_handled_reconcile_at.clone_from(&snapshot.request);
    }
}

/// The last result is valid for `revision` too, because its inputs are the same.
fn move_forward(status: &mut TerraformStatus, revision: &str) {
    let before = status.last_attempted_revision.replace(revision.to_owned());
    let Some(last) = status.last_result.as_ref().filter(|last| !last.is_failure()) else { return };
    if last.is_in_sync() && status.last_applied_revision == before {
        status.last_applied_revision = Some(revision.to_owned());
    }
    if status.last_planned_revision == before {
        status.last_planned_revision = Some(revision.to_owned());
        approve_plan::remember_planned(&mut status.plan, revision);
    }
}
