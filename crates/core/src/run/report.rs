//! What a runner's report does to its run, and what the runner is told to do next.

use nigari_api::{
    Time,
    conditions::Problem,
    reason::Reason,
    run::{TerraformRun, bare_plan_id},
    run_inputs::BlobRef,
    run_status::{FILES_TOO_LARGE, OutputsRef, Phase, TerraformRunStatus},
};
use nigari_model::{hook_reports, read_files};
use nigari_protocol::{Instruction, Outcome, Report};
use nigari_util::text;

/// What the gateway has stored or generated for a report.
#[derive(Default)]
pub struct Stored {
    pub outputs: Option<OutputsRef>,
    pub resources: Option<BlobRef>,
    pub diff: Option<BlobRef>,
    pub plan_text: Option<BlobRef>,
    pub warning: Option<String>,
    /// Random, so that no two plans have the same id.
    pub plan_id_suffix: String,
}

/// A report that is not new is a repeat, or is about a run that has been ended meanwhile.
pub fn is_new(phase: Phase, outcome: &Outcome) -> bool {
    match outcome {
        Outcome::NoChanges | Outcome::Planned { .. } => phase == Phase::Planning,
        Outcome::ReadyToApply => phase == Phase::Planned,
        Outcome::Applied => phase == Phase::Applying,
        Outcome::Failed(_) | Outcome::Interrupted(_) => !phase.has_ended(),
    }
}

/// Adds a report that [`is_new`] to the status of `run`.
pub fn record(run: &TerraformRun, status: &mut TerraformRunStatus, report: Report, stored: Stored, now: Time) {
    let Stored { outputs, resources, diff, plan_text, warning, plan_id_suffix } = stored;
    let is_diff_pending = report.diff.is_none() && matches!(report.outcome, Outcome::Planned { saved: Some(_), .. });
    let mut warnings = report.warnings;
    warnings.extend(warning);
    warnings.extend(run.spec.inputs.files_too_large.then(|| FILES_TOO_LARGE.into()));
    status.outputs = outputs.or(status.outputs.take());
    status.resources = resources.or(status.resources.take());
    (status.has_resources, status.lineage, status.serial) = (report.has_resources, report.lineage, report.serial);
    status.state_checksum = report.state_checksum;
    (status.inventory, status.health, status.lock) = (report.inventory, report.health, report.lock);
    status.diff = diff.or(status.diff.take());
    status.pod.iter_mut().for_each(|pod| pod.is_diff_pending = is_diff_pending);
    status.plan_text = plan_text.or(status.plan_text.take());
    status.engine = status.engine.take().or(report.engine);
    status.makes_secrets = status.makes_secrets.or(report.makes_secrets);
    // The plan was made from the inputs of the first pod, so later pods do not replace them.
    if status.phase == Phase::Planning {
        (status.missing_keys, status.pod_inputs) = (report.missing_keys, report.pod_inputs);
        status.listing = report.listing;
        let vanished = run.spec.inputs.vanished.iter().flat_map(|input| &input.variables);
        let is_undeclared = |name: &&String| report.declared_variables.as_ref().is_some_and(|all| !all.contains(*name));
        status.undeclared_variables = vanished.filter(is_undeclared).cloned().collect();
        (status.read_files, status.reads_remote_state) = (report.read_files, report.reads_remote_state);
    } else if matches!(report.outcome, Outcome::Applied) {
        // A new input starts a run, which must not follow at once on an apply that failed or was cancelled.
        if let Some(read) = report.read_files {
            status.read_files = Some(read_files::shorten(status.read_files.take().into_iter().flatten().chain(read)));
        }
        status.reads_remote_state |= report.reads_remote_state;
    }
    status.failed_checks = report.failed_checks.or(status.failed_checks.take());
    status.apply_results = report.apply_results;
    status.diagnostics.retain(|earlier| !report.diagnostics.contains(earlier));
    status.diagnostics.splice(..0, report.diagnostics);
    warnings.retain(|warning| !status.warnings.contains(warning));
    status.warnings.extend(warnings);
    status.hook_failures = report.hook_failures;
    status.reports = hook_reports::merged(std::mem::take(&mut status.reports), report.hook_reports);
    if let (Some(plan), Outcome::Failed(_), Phase::Planning) = (report.refused_plan, &report.outcome, status.phase) {
        (status.plan, status.planned_at) = (Some(plan), Some(now));
    }
    advance(run, status, report.outcome, &plan_id_suffix, now);
    status.lost_track = report.lost_track;
}

fn advance(run: &TerraformRun, status: &mut TerraformRunStatus, outcome: Outcome, plan_id_suffix: &str, now: Time) {
    let (phase, why) = match (outcome, status.phase) {
        (Outcome::Planned { plan, saved }, _) => {
            let id = format!("{}-{plan_id_suffix}", bare_plan_id(&run.spec.revision));
            return status.record_plan(id, plan, saved, now);
        }
        (Outcome::ReadyToApply, _) => return status.mark_pod_ready(),
        // Nothing was applied, and the saved plan is still valid.
        (Outcome::Interrupted(_), Phase::Planned) if status.may_have_another_pod() => return status.pod = None,
        (Outcome::NoChanges, _) => (Phase::NoChanges, Problem::new(Reason::PlannedNoChanges, "No changes")),
        (Outcome::Applied, _) => {
            let done = run.spec.inputs.state_operation.as_ref().map_or(status.counts().into(), ToString::to_string);
            (Phase::Applied, Problem::new(Reason::Applied, format!("Applied: {done}")))
        }
        (Outcome::Failed(problem), _) => (Phase::Failed, problem),
        (Outcome::Interrupted(how), Phase::Applying) => match run.stop_request() {
            Some((_, who)) => {
                let message = format!("{} The apply had begun, and may be partly done.", text::sentence(&who));
                (Phase::Cancelled, Problem::new(Reason::RunCancelled, message))
            }
            None => (
                Phase::Interrupted,
                Problem::new(
                    Reason::RunInterrupted,
                    format!("The apply was interrupted, and may be partly done: {how}"),
                ),
            ),
        },
        (Outcome::Interrupted(how), _) => (
            Phase::Failed,
            Problem::new(Reason::RunInterrupted, format!("The run was interrupted before any apply: {how}")),
        ),
    };
    status.end(phase, why, now);
}

/// The outcome of a run whose outputs were refused. The run must end, to free its lock, and must not be a success,
/// since other objects would keep reading the old outputs. The retry reads them from the state.
pub fn without_outputs(outcome: Outcome, namespace: &str, why: &str) -> Outcome {
    let done = match outcome {
        Outcome::Applied => "The apply succeeded and its state is saved",
        Outcome::NoChanges => "There is nothing to change",
        Outcome::Planned { .. } | Outcome::ReadyToApply | Outcome::Failed(_) | Outcome::Interrupted(_) => {
            return outcome;
        }
    };
    let why = text::sentence(&text::clip(why, 1_000));
    let message = format!(
        "{done}, but the outputs cannot be stored in the namespace {namespace}: {why} Fix that, and the next run stores them."
    );
    Outcome::Failed(Problem::new(Reason::OutputsFailed, message))
}

/// The instruction for a runner that has reported a plan.
pub fn instruction(run: &TerraformRun, now: Time) -> Instruction {
    match (run.status().phase, run.status().apply_started_at) {
        (Phase::Planned, _) => Instruction::AskAgain,
        (Phase::Applying, Some(start)) if run.spec.approval.is_some() => {
            let left = start + run.spec.inputs.limits.apply() - now;
            Instruction::Apply { within_millis: left.num_milliseconds().try_into().unwrap_or(0) }
        }
        _ => Instruction::Exit,
    }
}

#[cfg(test)]
mod tests {
    use nigari_api::Time;
    use nigari_api::reason::Reason;
    use nigari_api::run::Approval;
    use nigari_api::run_status::Phase;
    use nigari_api::run_status::TerraformRunStatus;

    use super::*;
    use crate::tests::{report, run_in};

    fn after(phase: Phase, outcome: Outcome) -> TerraformRunStatus {
        let run = run_in(phase);
        let mut status = run.status().clone();
        record(&run, &mut status, report(outcome), Stored::default(), Time::UNIX_EPOCH);
        status
    }

    #[test]
    fn a_repeated_or_late_report_is_not_new() {
        assert!(is_new(Phase::Applying, &Outcome::Applied));
        assert!(!is_new(Phase::Applied, &Outcome::Applied) && !is_new(Phase::Planned, &Outcome::Applied));
        assert!(!is_new(Phase::Cancelled, &Outcome::Interrupted("late".into())));
    }

    #[test]
    fn an_interruption_ends_a_run_unless_its_saved_plan_can_have_another_pod() {
        let phases = [Phase::Planning, Phase::Planned, Phase::Applying];
        let ended = phases.map(|phase| after(phase, Outcome::Interrupted("evicted".into())).phase);
        assert_eq!(ended, [Phase::Failed, Phase::Planned, Phase::Interrupted]);
    }

    #[test]
    fn an_apply_whose_outputs_cannot_be_stored_ends_as_a_failure() {
        let status = after(Phase::Applying, without_outputs(Outcome::Applied, "nigari-system", "quota"));
        assert_eq!((status.phase, status.reason), (Phase::Failed, Reason::OutputsFailed));
    }

    #[test]
    fn only_an_approved_run_that_is_applying_is_told_to_apply() {
        let (mut run, now) = (run_in(Phase::Applying), Time::UNIX_EPOCH);
        assert_eq!(
            [instruction(&run, now), instruction(&run_in(Phase::Planned), now)],
            [Instruction::Exit, Instruction::AskAgain]
        );
        run.spec.approval = Some(Approval { plan_id: "plan".into(), by: "ada".into() });
        assert_eq!(instruction(&run, now), Instruction::Apply { within_millis: 600_000 });
    }
}
