//! Recording state operations in an object's status. An operation is no result of the object: only a write of state
//! makes the last result invalid.

use kube_core::ResourceExt;
use nigari_api::{
    conditions::{ConditionStatus, READY},
    reason::Reason,
    run::TerraformRun,
    run_status::Phase,
    state_operation::{LastRequest, StateOperation, UnfinishedMove},
    status::TerraformStatus,
};
use nigari_model::address;
use nigari_util::text;

use super::{possibly_created, ready};
use crate::{
    decision::{Event, Which},
    snapshot::{NotRead, Snapshot},
    state_operation::moves::{self, Half},
};

pub fn record_refusal(snapshot: &Snapshot, status: &mut TerraformStatus, why: String) -> Event {
    let event = Event::new(true, Reason::StateOperationFailed, format!("The state operation was refused. {why}"), None);
    answer(snapshot, status, None, Some(why));
    event
}

pub fn record_start(snapshot: &Snapshot, status: &mut TerraformStatus, run: &TerraformRun) {
    (status.runs.count, status.runs.current) = (run.spec.number, Some(run.reference()));
    status.next_run_at = None;
    answer(snapshot, status, Some(run), None);
}

fn answer(snapshot: &Snapshot, status: &mut TerraformStatus, run: Option<&TerraformRun>, refusal: Option<String>) {
    status.state_operations.last = snapshot.state_request.clone().map(|request| LastRequest {
        digest: request.digest,
        // A request can be refused before the object's Secrets are read, and a key may come from one.
        operation: request
            .operation
            .ok()
            .map(|it| if run.is_some() { it } else { it.map_addresses(address::without_keys) }),
        run: run.map(TerraformRun::reference),
        refusal,
    });
}

/// The operation starts to wait, or waits again.
pub fn record_wait(
    snapshot: &Snapshot,
    status: &mut TerraformStatus,
    run: &TerraformRun,
) -> Result<Option<Event>, NotRead> {
    status.runs.waiting = status.runs.current.take();
    if status.plan.pending == run.status().plan_id {
        return Ok(None);
    }
    let counts = run.status().counts();
    (status.plan.pending, status.plan.summary) = (run.status().plan_id.clone(), Some(counts.into()));
    status.plan.is_drift_detection_plan = false;
    let message = format!("{} It would {counts}.", ready::how_to_approve(snapshot, run)?);
    Ok(Some(Event::new(false, Reason::PlanSucceeded, message, Some(run))))
}

/// The status has stopped naming `run` already.
pub fn record_end(
    snapshot: &Snapshot,
    status: &mut TerraformStatus,
    run: &TerraformRun,
    operation: &StateOperation,
) -> Result<Vec<Event>, NotRead> {
    let ended = run.status();
    // Also on a suspended object, `Ready` is then worked out again.
    status.conditions.set(READY, ConditionStatus::Unknown, Reason::Progressing, &ended.message, snapshot.now);
    if ended.apply_started_at.is_some() {
        hold_next_plan(status, &run.name_any(), operation);
    }
    if let Some((applied, serial)) = status.applied.as_mut().zip(ended.serial)
        && ended.phase == Phase::Applied
        && applied.inputs.state == run.spec.inputs.state
    {
        (applied.lineage, applied.serial, applied.is_serial_unknown) = (ended.lineage.clone(), serial, false);
        applied.state_checksum.clone_from(&ended.state_checksum);
        applied.has_resources = ended.has_resources.unwrap_or(applied.has_resources);
    }
    if ended.phase == Phase::Applied {
        status.resources = ended.resources.clone().or(status.resources.take());
    }
    // Only a run sees a backend of the user's own, and only a plan's failure is a result of the object.
    if matches!(ended.reason, Reason::StateLost | Reason::StateNotSaved) {
        plan_again(status);
    }
    possibly_created::note_stopped_pod(status, run);
    status.state_operations.unfinished_moves.retain(|unfinished| !moves::is_settled_by(unfinished, run));
    let mut events = vec![match ended.phase {
        Phase::Applied => Event::new(false, Reason::StateChanged, &ended.message, Some(run)),
        phase => {
            let message = format!("{} The request was to {operation}.", text::sentence(&ended.message));
            Event::new(matches!(phase, Phase::Failed | Phase::Interrupted), ended.reason.clone(), message, Some(run))
        }
    }];
    if let Some(half) = Half::of(run) {
        events.extend(
            half.unfinished(snapshot)?
                .map(|unfinished| record_unfinished(status, &run.name_any(), operation, unfinished)),
        );
    }
    Ok(events)
}

/// A run was removed by force. If it was an operation's, it may have written.
pub fn record_loss(snapshot: &Snapshot, status: &mut TerraformStatus, which: Which) -> Option<Event> {
    let lost = match which {
        Which::Current => &snapshot.status.runs.current,
        Which::Waiting => &snapshot.status.runs.waiting,
    };
    let last = snapshot.status.state_operations.last.as_ref().filter(|last| last.run == *lost)?;
    let (run, operation) = (&lost.as_ref()?.name, last.operation.as_ref()?);
    hold_next_plan(status, run, operation);
    moves::of_lost_run(&snapshot.key, last).map(|unfinished| record_unfinished(status, run, operation, unfinished))
}

fn hold_next_plan(status: &mut TerraformStatus, run: &str, operation: &StateOperation) {
    status.state_operations.unreviewed = Some(text::clip(&format!("{run} ({operation})"), 1_000));
    plan_again(status);
    (status.plan.rejected, status.plan.last_applied_actions) = (None, None);
}

fn plan_again(status: &mut TerraformStatus) {
    status.last_result.iter_mut().for_each(|last| last.phase = Phase::Superseded);
}

/// The next plan is held also in the object that has not written, whose code may expect the move.
fn record_unfinished(
    status: &mut TerraformStatus,
    run: &str,
    operation: &StateOperation,
    unfinished: UnfinishedMove,
) -> Event {
    hold_next_plan(status, run, operation);
    let event = Event::new(true, Reason::MoveUnfinished, &unfinished.message, None);
    status.state_operations.unfinished_moves.push(unfinished);
    event
}
