//! Rebuilding a status that was lost from the object's runs, which outlive it.

use nigari_api::{reason::Reason, run::TerraformRun, run_status::Phase, status::TerraformStatus};

use crate::{approval::approve_plan, decision::Event};

/// Whether `run` belongs to the object with this UID, and `status` has lost count of the run. Only the controller
/// writes a run's status, so a run that someone created by hand never counts.
pub fn is_unrecorded(run: &TerraformRun, uid: &str, status: &TerraformStatus) -> bool {
    run.spec.terraform_uid == uid
        && !run.is_preview()
        && run.spec.number > status.runs.count
        && run.status().pods_started > 0
}

/// Continues the count after `runs`, and makes the last run that applied the current run again. The usual steps then
/// wait for that run's runner, release its lock and record its result.
pub(super) fn recover(status: &mut TerraformStatus, runs: &[TerraformRun]) -> Option<Event> {
    status.runs.count = runs.iter().map(|run| run.spec.number).max()?;
    status.runs.recovered = true;
    runs.iter().for_each(|run| approve_plan::remember_planned(&mut status.plan, &run.spec.revision));
    let tells_what_is_applied = |run: &&TerraformRun| match run.status().phase {
        Phase::Applying => true,
        // The next plan finds a state that the last apply did not leave, and so waits for approval.
        _ if run.is_state_operation() => false,
        // tofu-controller has managed the object since these runs, so what they applied is out of date.
        _ if status.takeover.is_some() => false,
        Phase::NoChanges => !run.spec.plan_only,
        _ => run.status().apply_started_at.is_some(),
    };
    let last_applied = runs.iter().filter(tells_what_is_applied).max_by_key(|run| run.spec.number);
    if let Some(run) = last_applied {
        status.runs.current = Some(run.reference());
    }
    let message =
        format!("The status had no record of the runs up to {}, and was rebuilt from them", status.runs.count);
    Some(Event { warning: true, reason: Reason::StatusRecovered, message, run: None })
}
