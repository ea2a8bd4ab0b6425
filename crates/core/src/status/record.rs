//! Recording the progress and results of runs in an object's status.

use kube_core::ResourceExt;
use nigari_api::{
    apply_request::ApplyRequest,
    branch_planner::Detail,
    branch_planner_status::ApplyRequestResult,
    conditions::{APPLY, CHECKS, ConditionStatus, DRIFTED, HEALTH_CHECK, PLAN, RECURRING},
    plan::PlanSummary,
    reason::Reason,
    run::{TerraformRun, Trigger},
    run_inputs::InputsRef,
    run_status::Phase,
    status::{AppliedInputs, Rejection, RunResult, TerraformStatus},
};
use nigari_util::text;

use super::{operation, possibly_created, ready};
use crate::{
    approval::{accidents, approve_plan, required::ApprovalRequired},
    decision::{Event, Which},
    hold,
    previews::after_merge,
    snapshot::{NotRead, Snapshot},
};

/// Adds a run's progress to a status, and collects the events for it.
pub struct Recorder<'a> {
    pub snapshot: &'a Snapshot,
    pub status: &'a mut TerraformStatus,
    pub events: &'a mut Vec<Event>,
}

impl Recorder<'_> {
    fn announce(&mut self, warning: bool, reason: Reason, message: impl Into<String>, run: Option<&TerraformRun>) {
        self.events.push(Event::new(warning, reason, message, run));
    }

    fn set(&mut self, kind: &str, status: ConditionStatus, reason: Reason, message: &str) -> bool {
        self.status.conditions.set(kind, status, reason, message, self.snapshot.now)
    }

    pub fn record_start(&mut self, run: &TerraformRun) {
        let status = &mut self.status;
        (status.runs.count, status.runs.current) = (run.spec.number, Some(run.reference()));
        status.runs.revision = Some(run.spec.revision.clone());
        (status.next_run_at, status.runs.recovered) = (None, false);
        if !matches!(run.spec.trigger, Trigger::Schedule | Trigger::Retry | Trigger::Replan) {
            status.plan.rejected = None;
        }
        if matches!(run.spec.trigger, Trigger::Commit | Trigger::Spec) {
            status.reconciliation_failures = 0;
        }
        if status.last_result.as_ref().is_some_and(|last| last.fingerprint != run.spec.inputs.fingerprint) {
            status.reconciliation_failures = 0;
            status.plan.last_applied_actions = None;
        }
    }

    /// The current run's plan starts to wait, or waits again.
    pub fn record_wait(&mut self, run: &TerraformRun) -> Result<(), NotRead> {
        if run.is_state_operation() {
            self.events.extend(operation::record_wait(self.snapshot, self.status, run)?);
            return Ok(());
        }
        self.status.runs.waiting = self.status.runs.current.take();
        let run_status = run.status();
        if let Some(plan) = run_status.plan.as_ref().filter(|_| self.status.plan.pending != run_status.plan_id) {
            self.status.plan.pending_alias =
                approve_plan::alias_for(&self.snapshot.switches.mode, &self.status.plan, run)
                    .filter(|_| !run.spec.plan_only);
            self.status.plan.pending.clone_from(&run_status.plan_id);
            self.status.plan.summary = Some(plan.counts.clone());
            self.record_plan(run, plan);
            self.learn_serial(run);
            self.record_engine_and_checks(run);
            self.record_resources(run);
            // State that may be the wrong state must not reach the outputs Secret, which other objects apply from.
            let has_outputs = run_status.outputs.as_ref().is_some_and(|outputs| !outputs.names.is_empty());
            if has_outputs && ApprovalRequired::of_state(self.snapshot, run)?.is_none() {
                self.record_findings(run);
            }
            self.record_result(run, Phase::Planned, Reason::PlannedWithChanges, &plan.counts);
            self.announce(
                false,
                Reason::PlanSucceeded,
                format!("{} {}.", ready::how_to_approve(self.snapshot, run)?, plan.counts),
                Some(run),
            );
        }
        Ok(())
    }

    pub fn record_resumption(&mut self, run: &TerraformRun) {
        self.status.runs.current = self.status.runs.waiting.take();
        self.status.runs.revision = Some(run.spec.revision.clone()).filter(|_| !run.is_state_operation());
        approve_plan::spend(&self.snapshot.switches.mode, &mut self.status.plan);
        if let Some(approval) = &run.spec.approval {
            self.announce(
                false,
                Reason::Approved,
                format!("{} approved {}", text::list(run.approvers()), approval.plan_id),
                Some(run),
            );
        }
    }

    /// The run was removed by force. A lock that it held stays, as nothing proves that its engine has stopped.
    pub fn record_loss(&mut self, which: Which) {
        self.clear_run(which);
        if self.status.runs.waiting.is_none() {
            self.forget_pending();
            self.status.last_result.iter_mut().for_each(|last| last.phase = Phase::Superseded);
        }
    }

    fn clear_run(&mut self, which: Which) {
        match which {
            Which::Current => self.status.runs.current = None,
            Which::Waiting => self.status.runs.waiting = None,
        }
    }

    fn forget_pending(&mut self) {
        let plan = &mut self.status.plan;
        (plan.pending, plan.pending_alias, plan.summary) = (None, None, None);
    }

    pub fn record_end(&mut self, which: Which, run: &TerraformRun) -> Result<(), NotRead> {
        self.clear_run(which);
        let run_status = run.status();
        let was_offered = run_status.plan_id.is_some() && self.status.plan.pending == run_status.plan_id;
        if was_offered {
            if run.spec.approval.is_some() {
                approve_plan::spend(&self.snapshot.switches.mode, &mut self.status.plan);
            }
            self.forget_pending();
        }
        if let Some(operation) = &run.spec.inputs.state_operation {
            self.events.extend(operation::record_end(self.snapshot, self.status, run, operation)?);
            return Ok(());
        }
        self.record_engine_and_checks(run);
        if which == Which::Current {
            self.record_resources(run);
        }
        // While the plan of an `!apply` waits, drift checks have its inputs too.
        if let Some(request) = hold::request_of(self.snapshot, run).filter(|_| self.status.runs.waiting.is_none()) {
            self.status.last_apply_request = Some(result_of_request(request, run));
        }
        if run_status.reason == Reason::SameChanges {
            self.record_nothing_new(run);
            return Ok(());
        }
        if run.spec.inputs.one_off.is_some() {
            self.status.last_handled_one_off.clone_from(&run.spec.inputs.one_off);
        }
        if let Some(plan) = run_status.plan.as_ref().filter(|_| !was_offered) {
            self.record_plan(run, plan);
        }
        // A one-off plan may cover a part of the module, and so shows nothing about the rest.
        let is_partial = run.spec.inputs.one_off.is_some() && self.status.applied.is_some();
        if run_status.apply_started_at.is_some()
            || (run_status.phase == Phase::NoChanges && !run.spec.plan_only && !is_partial)
        {
            // The branch now has what the pull request applied, and the pull request's own commit may be gone.
            if self.status.holder().is_some()
                && run.spec.inputs.pull_request.is_none()
                && run_status.phase == Phase::NoChanges
            {
                self.status.last_applied_revision = Some(run.spec.revision.clone());
            }
            // A plan that an unfinished move blocks must not be applied unseen as soon as the move is settled.
            if matches!(run_status.phase, Phase::Applied | Phase::NoChanges)
                && run.spec.inputs.one_off.is_none()
                && self.status.state_operations.unfinished_moves.is_empty()
            {
                self.status.state_operations.unreviewed = None;
            }
            let unreviewed_cause = accidents::cause_that_outlasts(run, self.snapshot);
            let applied = applied_inputs(run, self.status.applied.take());
            self.status.applied = Some(AppliedInputs { unreviewed_cause, ..applied });
        } else {
            self.learn_serial(run);
        }
        self.events.extend(possibly_created::after_run(self.snapshot, self.status, run)?);
        if run_status.apply_started_at.is_some() || run_status.phase == Phase::NoChanges {
            self.status.takeover = None;
        }
        match run_status.phase {
            Phase::NoChanges => self.record_no_changes(run),
            Phase::Applied => self.record_applied(run),
            // The run was dropped for newer inputs before it had a result.
            Phase::Cancelled if run_status.reason == Reason::PlanSuperseded => {}
            Phase::Pending
            | Phase::Planning
            | Phase::Planned
            | Phase::Applying
            | Phase::Failed
            | Phase::Interrupted
            | Phase::Superseded
            | Phase::Rejected
            | Phase::Cancelled => self.record_not_applied(run),
        }
        Ok(())
    }

    /// After an apply that could not read the serial that it left, the next run's serial is used instead. Any later
    /// write is then known to be someone else's.
    fn learn_serial(&mut self, run: &TerraformRun) {
        let run_status = run.status();
        if let Some((applied, serial)) = self.status.applied.as_mut().zip(run_status.serial)
            && applied.is_serial_unknown
            && applied.inputs.state == run.spec.inputs.state
            && applied.lineage.is_some()
            && applied.lineage == run_status.lineage
            && applied.serial <= serial
        {
            (applied.serial, applied.is_serial_unknown) = (serial, false);
            applied.state_checksum.clone_from(&run_status.state_checksum);
        }
    }

    fn record_resources(&mut self, run: &TerraformRun) {
        self.status.resources = run.status().resources.clone().or(self.status.resources.take());
    }

    fn record_engine_and_checks(&mut self, run: &TerraformRun) {
        let run_status = run.status();
        self.status.engine = run_status.engine.clone().or(self.status.engine.take());
        // A one-off plan may cover a part of the module.
        match run_status.failed_checks.as_ref().filter(|_| run.spec.inputs.one_off.is_none()) {
            None => {}
            Some(names) if names.is_empty() => self.status.conditions.remove(CHECKS),
            Some(names) => {
                let message = format!("These check blocks fail: {}", text::list(names));
                if self.set(CHECKS, ConditionStatus::False, Reason::CheckFailed, &message) {
                    self.announce(true, Reason::CheckFailed, message, Some(run));
                }
            }
        }
    }

    /// A drift check found the changes that are waiting already, or that were rejected.
    fn record_nothing_new(&mut self, run: &TerraformRun) {
        let revision = self.status.last_attempted_revision.clone();
        match (&self.snapshot.waiting, self.status.plan.rejected.clone()) {
            (Some(waiting), _) => {
                self.record_result(waiting, Phase::Planned, Reason::PlannedWithChanges, waiting.status().counts());
            }
            (None, Some(rejected)) => self.record_result(run, Phase::Rejected, Reason::PlanRejected, &rejected.message),
            (None, None) => {}
        }
        self.status.last_attempted_revision = revision;
    }

    fn record_plan(&mut self, run: &TerraformRun, plan: &PlanSummary) {
        let has_drift = plan.has_drift() && self.snapshot.switches.reports_drift;
        self.record_planning(run);
        self.status.plan.is_destroy_plan = run.spec.destroy;
        self.status.plan.is_drift_detection_plan = has_drift;
        self.set(PLAN, ConditionStatus::True, Reason::PlannedWithChanges, &format!("Plan generated: {}", plan.counts));
        if has_drift {
            self.status.last_drift_detected_at = Some(self.snapshot.now);
            self.set(DRIFTED, ConditionStatus::True, Reason::DriftDetected, &plan.report());
            self.announce(true, Reason::DriftDetected, plan.report(), Some(run));
        } else {
            self.record_no_drift();
        }
        // A plan that repeats the last apply after `state rm` says nothing about the module.
        let has_other_state = run.status().apply_started_at.is_none()
            && self.status.applied.as_ref().is_some_and(|it| accidents::was_changed_by_hand(it, run));
        if has_other_state || self.status.plan.last_applied_actions != Some(plan.digest().of_actions_and_values()) {
            return self.status.conditions.remove(RECURRING);
        }
        let message = format!(
            "The same plan comes back after each apply, for {}. Look for a value such as timestamp(), or for \
             something else that manages it, and consider lifecycle.ignore_changes.",
            text::list(plan.changes.iter().map(|change| &change.address))
        );
        if self.set(RECURRING, ConditionStatus::True, Reason::PlanRecurs, &message) {
            self.announce(true, Reason::PlanRecurs, message, Some(run));
        }
    }

    fn record_planning(&mut self, run: &TerraformRun) {
        approve_plan::remember_planned(&mut self.status.plan, &run.spec.revision);
        self.status.plan.rejected = None;
        self.status.last_planned_revision = Some(run.spec.revision.clone());
        self.status.last_planned_generation = Some(run.spec.terraform_generation);
        self.status.last_plan_at = Some(run.status().planned_at.unwrap_or(self.snapshot.now));
    }

    fn record_no_drift(&mut self) {
        if self.status.conditions.is(DRIFTED, ConditionStatus::True) {
            self.set(DRIFTED, ConditionStatus::False, Reason::NoDrift, "No drift");
        }
    }

    fn record_no_changes(&mut self, run: &TerraformRun) {
        self.record_findings(run);
        self.record_no_drift();
        self.status.plan.last_applied_actions = None;
        self.status.conditions.remove(RECURRING);
        let is_check = run.spec.trigger == Trigger::Schedule && self.snapshot.switches.reports_drift;
        if is_check && self.status.last_result.as_ref().is_some_and(RunResult::is_in_sync) {
            if let Some(last) = &mut self.status.last_result {
                (last.parent_outputs, last.listing) = (parent_outputs(run), run.status().listing.clone());
            }
            return self.record_check(true);
        }
        self.record_planning(run);
        self.set(PLAN, ConditionStatus::False, Reason::PlannedNoChanges, "Plan no changes");
        let (reason, message) = match () {
            () if run.spec.destroy => (Reason::PlannedNoChanges, "No objects need to be destroyed"),
            () if run.status().listing.is_some() => (Reason::PlannedNoChanges, "The units are listed"),
            () if is_check => (Reason::NoDrift, "No drift"),
            () => (Reason::PlannedNoChanges, "Plan no changes"),
        };
        self.record_result(run, Phase::NoChanges, reason, message);
    }

    fn record_applied(&mut self, run: &TerraformRun) {
        let run_status = run.status();
        let (event, message) = match run.spec.destroy {
            true if run.is_for_deletion() => (Reason::Applied, "Destroy applied successfully"),
            true => (Reason::Destroyed, "Destroy applied successfully"),
            false => (Reason::Applied, "Applied successfully"),
        };
        self.record_findings(run);
        self.record_result(run, Phase::Applied, Reason::Applied, message);
        self.set(APPLY, ConditionStatus::True, Reason::Applied, message);
        let cause = run.spec.inputs.describe_changed().map(|cause| format!(". {cause}")).unwrap_or_default();
        self.announce(
            false,
            event,
            format!("{message}: {}: {}{cause}", run.spec.revision, run_status.counts()),
            Some(run),
        );
        for warning in &run_status.hook_failures {
            self.announce(true, Reason::HookFailed, warning, Some(run));
        }
        self.status.last_applied_revision = Some(run.spec.revision.clone());
        self.status.plan.last_applied.clone_from(&run_status.plan_id);
        self.status.plan.last_applied_actions =
            run_status.plan.as_ref().map(|plan| plan.digest().of_actions_and_values());
        if let Some(plan) =
            run_status.plan.as_ref().filter(|plan| plan.has_drift() && self.snapshot.switches.reports_drift)
        {
            self.status.last_applied_by_drift_detection_at = Some(self.snapshot.now);
            self.set(DRIFTED, ConditionStatus::False, Reason::DriftCorrected, &format!("Corrected. {}", plan.report()));
        }
    }

    fn record_not_applied(&mut self, run: &TerraformRun) {
        let run_status = run.status();
        let reason = self.reason_for(run);
        match self.snapshot.switches.glass_broken_by.as_ref().filter(|_| reason == Reason::GlassBroken) {
            Some(user) => {
                let message = format!("The break-glass session of {user} has ended, and no plan was made");
                self.record_result(run, run_status.phase, reason.clone(), &message);
                return self.announce(true, reason, message, Some(run));
            }
            None => self.record_result(run, run_status.phase, reason.clone(), &run_status.message),
        }
        let was_refused =
            run_status.phase == Phase::Failed && run_status.plan.is_some() && run_status.plan_id.is_none();
        if reason == Reason::WebhookFailed || was_refused {
            self.status.last_planned_revision = Some(run.spec.revision.clone());
            self.set(PLAN, ConditionStatus::False, reason.clone(), &run_status.message);
        }
        if run_status.apply_started_at.is_some() {
            let results = run_status
                .apply_results
                .as_ref()
                .map(|it| format!("{} Resources: {}.", text::sentence(&run_status.message), it.counts));
            self.set(
                APPLY,
                ConditionStatus::False,
                Reason::ApplyConditionFailed,
                results.as_ref().unwrap_or(&run_status.message),
            );
        }
        if let Some(plan) = run_status.plan.as_ref().filter(|_| run_status.phase == Phase::Rejected) {
            self.status.plan.rejected = Some(Rejection { changes: plan.digest(), message: run_status.message.clone() });
        }
        let is_failure = matches!(run_status.phase, Phase::Failed | Phase::Interrupted);
        let message = match &run_status.plan_id {
            Some(id) if !is_failure => {
                format!("{} Plan {id} can no longer be approved.", text::sentence(&run_status.message))
            }
            _ => run_status.message.clone(),
        };
        let reason = if run.spec.destroy && reason == Reason::ApplyFailed { Reason::DestroyFailed } else { reason };
        self.announce(is_failure, reason, message, Some(run));
    }

    /// A drift check that fails has a reason of its own, and so do its retries.
    fn reason_for(&self, run: &TerraformRun) -> Reason {
        let was_check = self.status.last_result.as_ref().is_some_and(|last| last.reason == Reason::DriftCheckFailed);
        let is_check = run.spec.trigger == Trigger::Schedule || (run.spec.trigger == Trigger::Retry && was_check);
        match run.status().reason.clone() {
            Reason::PlanFailed if is_check && self.snapshot.switches.reports_drift => Reason::DriftCheckFailed,
            reason => reason,
        }
    }

    fn record_findings(&mut self, run: &TerraformRun) {
        if let Some(outputs) = &run.status().outputs {
            self.status.available_outputs.clone_from(&outputs.names);
            self.status.outputs = Some(outputs.blob.clone());
        }
        if run.status().inventory.is_some() {
            self.status.inventory.clone_from(&run.status().inventory);
        }
        match run.status().health.as_ref().map(|health| &health.failure) {
            Some(None) => _ = self.set(HEALTH_CHECK, ConditionStatus::True, Reason::Healthy, "Health checks succeeded"),
            Some(Some(why)) if self.set(HEALTH_CHECK, ConditionStatus::False, Reason::Unhealthy, why) => {
                self.announce(true, Reason::Unhealthy, why, Some(run));
            }
            _ => {}
        }
    }

    fn record_result(&mut self, run: &TerraformRun, phase: Phase, reason: Reason, message: &str) {
        let result = RunResult {
            run: run.name_any(),
            revision: Some(run.spec.revision.clone()),
            trigger: run.spec.trigger,
            phase,
            reason,
            message: message.to_owned(),
            warnings: run.status().warnings.clone(),
            lock: run.status().lock.clone(),
            fingerprint: run.spec.inputs.fingerprint.clone(),
            parent_outputs: parent_outputs(run),
            listing: run.status().listing.clone(),
            generation: run.spec.terraform_generation,
        };
        // A plan that follows a failed apply proves nothing yet, so only a result in sync ends the count.
        let failures = &mut self.status.reconciliation_failures;
        match () {
            () if result.is_failure() => *failures = failures.saturating_add(1),
            () if result.is_in_sync() || run.spec.plan_only => *failures = 0,
            () => {}
        }
        self.record_check(!result.is_failure() && phase != Phase::Cancelled);
        self.status.last_attempted_revision = Some(run.spec.revision.clone());
        self.status.last_result = Some(result);
    }

    fn record_check(&mut self, succeeded: bool) {
        (self.status.last_checked_at, self.status.runs.state_changed_at) = (Some(self.snapshot.now), None);
        if succeeded {
            self.status.last_successful_reconcile_at = Some(self.snapshot.now);
        }
    }
}

fn result_of_request(request: &ApplyRequest, run: &TerraformRun) -> ApplyRequestResult {
    let is_done = matches!(run.status().phase, Phase::Applied | Phase::NoChanges);
    ApplyRequestResult {
        tree: request.tree.clone(),
        counts: run.status().plan.as_ref().map(|plan| plan.counts.clone()),
        failure: (!is_done).then(|| after_merge::failure(run, Detail::Plan)),
    }
}

fn parent_outputs(run: &TerraformRun) -> Option<String> {
    run.status().reads_remote_state.then(|| run.spec.inputs.parent_outputs.clone())
}

/// A detail of the state that the run did not report keeps its value from `before`.
fn applied_inputs(run: &TerraformRun, before: Option<AppliedInputs>) -> AppliedInputs {
    let run_status = run.status();
    let mut inputs =
        InputsRef { files: run.files().cloned(), vanished: Vec::new(), changed: Vec::new(), ..run.spec.inputs.clone() };
    inputs.fingerprint.comment = 0;
    let is_done = matches!(run_status.phase, Phase::Applied | Phase::NoChanges);
    // A one-off plan may cover a part of the module.
    let stays_unfinished = inputs.one_off.is_some() && before.as_ref().is_some_and(|it| it.is_unfinished);
    let before = before.filter(|it| it.inputs.state == inputs.state);
    AppliedInputs {
        revision: run.spec.revision.clone(),
        has_resources: run_status.has_resources.unwrap_or(before.as_ref().is_some_and(|it| it.has_resources)),
        serial: run_status.serial.or(before.as_ref().map(|it| it.serial)).unwrap_or_default(),
        state_checksum: match run_status.serial {
            Some(_) => run_status.state_checksum.clone(),
            None => before.as_ref().and_then(|it| it.state_checksum.clone()),
        },
        lineage: run_status.lineage.clone().or(before.and_then(|it| it.lineage)),
        is_unsaved: run_status.reason == Reason::StateNotSaved,
        is_unfinished: inputs.pull_request.is_some() && (!is_done || stays_unfinished),
        is_serial_unknown: run_status.lost_track || (inputs.state.own_backend && run_status.serial.is_none()),
        unreviewed_cause: None,
        pod_inputs: run_status.pod_inputs.clone(),
        run: run.id().to_owned(),
        inputs,
    }
}
