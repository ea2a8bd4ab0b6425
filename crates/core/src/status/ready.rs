//! What `Ready` says of an object that has nothing in progress: its waiting plan, or else its last result.

use nigari_api::{
    conditions::{APPROVAL, CHECKS, ConditionStatus, HEALTH_CHECK, Problem, RECURRING},
    names::ObjectKey,
    plan::PlanSummary,
    reason::Reason,
    run::TerraformRun,
    run_status::Phase,
    status::{RunResult, TerraformStatus},
};
use nigari_model::spec::settings::Mode;
use nigari_util::text;

use super::possibly_created;
use crate::{
    approval::{
        self,
        accidents::Accident,
        blocked::{ApplyBlocked, Delay},
        required::ApprovalRequired,
        rules, sign_offs,
    },
    snapshot::{NotRead, OutputsView, Snapshot},
};

pub fn settled(snapshot: &Snapshot, status: &TerraformStatus) -> Result<(ConditionStatus, Problem), NotRead> {
    match &snapshot.waiting {
        Some(run) => waiting(snapshot, status, run),
        None => Ok(last_result(snapshot, status, snapshot.outputs.get()?)),
    }
}

fn last_result(snapshot: &Snapshot, status: &TerraformStatus, outputs: &OutputsView) -> (ConditionStatus, Problem) {
    let is_valid = |last: &&RunResult| last.phase != Phase::Superseded && status.runs.state_changed_at.is_none();
    let last = status.last_result.as_ref().filter(is_valid);
    let Some(last) = last else {
        return match snapshot.switches.suspended {
            true => (ConditionStatus::Unknown, Problem::new(Reason::Suspended, "Suspended")),
            false => progressing("Reconciliation in progress"),
        };
    };
    let (reason, message) = match (outputs, last.phase) {
        (_, Phase::Rejected | Phase::Cancelled) if snapshot.deletion.is_none() => {
            let advice = format!("To plan the spec again now: {}", snapshot.reconcile_command());
            return (
                ConditionStatus::False,
                Problem::new(last.reason.clone(), format!("{} {advice}", text::sentence(&last.message))),
            );
        }
        _ if !last.is_in_sync() => {
            let with_list = |list| format!("{} Possibly created: {list}.", text::sentence(&last.message));
            return (
                ConditionStatus::False,
                Problem::new(
                    last.reason.clone(),
                    possibly_created::list(status).map_or(last.message.clone(), with_list),
                ),
            );
        }
        (OutputsView::Unwritable(problem), _) => return (ConditionStatus::False, problem.clone()),
        (OutputsView::Stale, _) if snapshot.switches.suspended => {
            let message = "Suspended before the outputs were written: set spec.suspend to false to go on";
            return (ConditionStatus::Unknown, Problem::new(Reason::Suspended, message));
        }
        (OutputsView::Stale, _) => return progressing("Writing outputs"),
        (OutputsView::Written, _) => (Reason::OutputsWritten, "Outputs written"),
        (OutputsView::NotWanted, _) => (last.reason.clone(), last.message.as_str()),
    };
    let revision = status.last_attempted_revision.as_deref().unwrap_or_default();
    // A commit that changes no input advances the revision without a run.
    let message = match last.revision.as_ref().filter(|ran| reason == Reason::Applied && *ran != revision) {
        Some(ran) => format!("{message}: {ran}. No input has changed up to {revision}"),
        None => format!("{message}: {revision}"),
    };
    (ConditionStatus::True, Problem::new(reason, with_warnings(status, message, &last.warnings)))
}

fn waiting(
    snapshot: &Snapshot,
    status: &TerraformStatus,
    run: &TerraformRun,
) -> Result<(ConditionStatus, Problem), NotRead> {
    if run.spec.approval.is_some() || approval::automatic_approver(snapshot, run)?.is_some() {
        match ApplyBlocked::of(snapshot, run)?.map(ApplyBlocked::delay) {
            Some(Delay::Long(problem)) => return Ok((ConditionStatus::False, problem)),
            Some(Delay::Brief(why)) => return Ok(progressing(&why)),
            None => {}
        }
    }
    let planned = run.status();
    let would_approve = run.spec.approval.is_none() && approval::approver_of_waiting(snapshot, run)?.is_some();
    if let Some(refusal) = planned.refusal.as_ref().filter(|_| would_approve) {
        let message = format!(
            "The approval was refused: {} The plan waits for a commit that fixes it, or for someone whom that policy \
             lets approve it.",
            text::sentence(&refusal.message)
        );
        return Ok((ConditionStatus::False, Problem::new(Reason::ApprovalRefused, message)));
    }
    let report = planned.plan.as_ref().map(PlanSummary::report).unwrap_or_default();
    if snapshot.switches.mode == Mode::Disabled {
        let message = with_warnings(status, report, &planned.warnings);
        return Ok((ConditionStatus::False, Problem::new(Reason::DriftDetected, message)));
    }
    let mut sentences = vec![how_to_approve(snapshot, run)?];
    sentences.extend(run.spec.inputs.state_operation.as_ref().map(|operation| format!("It would {operation}.")));
    sentences.extend(run.spec.inputs.describe_changed());
    sentences.extend(planned.plan.as_ref().is_some_and(PlanSummary::has_drift).then_some(report));
    let required = ApprovalRequired::of(snapshot, run)?.filter(ApprovalRequired::is_for_ready_message);
    sentences.extend(required.map(|reason| reason.to_string()));
    let has_sign_offs = snapshot.switches.approvers.needs_sign_offs() || !run.spec.sign_offs.is_empty();
    sentences.extend((has_sign_offs && !run.spec.plan_only).then(|| sign_offs::counted(snapshot, run).message));
    sentences.extend(status.conditions.get(APPROVAL).map(|refusal| refusal.message.clone()));
    let message = with_warnings(status, sentences.join(" "), &planned.warnings);
    Ok((ConditionStatus::Unknown, Problem::new(Reason::PlannedWithChanges, message)))
}

/// In tofu-controller's words, which scripts take the id from.
pub fn how_to_approve(snapshot: &Snapshot, run: &TerraformRun) -> Result<String, NotRead> {
    if run.spec.plan_only {
        return Ok("Plan generated: This object is in the plan only mode.".into());
    }
    let needs_person = approval::automatic_approver(snapshot, run)?.is_none();
    let Some(id) = run.status().plan_id.as_ref().filter(|_| needs_person) else { return Ok("Plan generated.".into()) };
    let is_automatic = snapshot.switches.mode == Mode::Auto || run.is_for_deletion();
    // Setting `approvePlan` would end `auto`, or edit what a set has written.
    let must_keep_spec = snapshot.switches.is_of_set
        || !snapshot.switches.approvers.accepts_plan_id()
        || run.spec.inputs.pull_request.is_some()
        || run.is_state_operation()
        || (run.is_for_deletion() && snapshot.switches.is_in_teardown)
        || rules::broken(snapshot, run)?.is_some()
        || (is_automatic && Accident::suspected_in(run, snapshot)?.is_some());
    let ObjectKey { namespace, name } = &snapshot.key;
    Ok(match must_keep_spec {
        true => format!("Plan generated: run `nigari approve {name} -n {namespace}` to approve {id}."),
        false => format!("Plan generated: set approvePlan: \"{id}\" to approve this plan."),
    })
}

fn with_warnings(status: &TerraformStatus, message: String, warnings: &[String]) -> String {
    let recurs = status.conditions.get(RECURRING).map(|condition| &condition.message);
    let add = |message: String, warning: &String| format!("{} Warning: {warning}", text::sentence(&message));
    let checks = [HEALTH_CHECK, CHECKS].into_iter().filter_map(|kind| status.conditions.get(kind));
    let failing = checks.filter(|it| it.status == ConditionStatus::False).map(|it| &it.message);
    let mut moves = Vec::from_iter(status.state_operations.unfinished_moves.iter().map(|it| &it.message));
    // A repeated move can fail half way too.
    moves.dedup();
    moves.into_iter().chain(warnings).chain(recurs).chain(failing).fold(message, add)
}

pub fn progressing(message: &str) -> (ConditionStatus, Problem) {
    (ConditionStatus::Unknown, Problem::new(Reason::Progressing, message))
}
