//! The current run has a plan: approving it, taking the lock and starting the apply, or leaving it to wait.

use std::time::Duration;

use nigari_api::{
    reason::Reason,
    run::TerraformRun,
    run_status::{Phase, Stage},
};

use super::{
    blocked::{ApplyBlocked, Delay},
    pods,
};
use crate::{
    approval::{self, required::ApprovalRequired, rules, sign_offs},
    decision::{Action, SlotDemand, Which},
    requeue::Requeue,
    snapshot::{Desired, NotRead, Snapshot},
    step::{Activity, Progress, Step},
};

/// How long a pod with a plan is kept for something that should take moments.
const BRIEF: Duration = Duration::from_secs(60);

/// The caller has found that the plan is not obsolete: its inputs are the desired inputs, and its state is the stored
/// state.
pub fn next_step(snapshot: &Snapshot, run: &TerraformRun, requeue: &mut Requeue) -> Result<Step, NotRead> {
    if let Some(step) = compare_with_earlier_plans(snapshot, run) {
        return Ok(step);
    }
    let (status, planned_at) = (run.status(), run.status().planned_at.unwrap_or_default());
    let approver = approval::automatic_approver(snapshot, run)?.filter(|_| status.refusal.is_none());
    if run.spec.approval.is_none() && approver.is_none() {
        let is_alive = snapshot.pod_of(run)?.is_alive();
        return match rules::awaited_merge(snapshot, run)? {
            Some(number) if is_alive && !requeue.has_come(planned_at + BRIEF) => Ok(keep_pod(
                requeue,
                Activity::Working(format!("Waiting for the forge to confirm that pull request {number} was merged")),
            )),
            Some(_) | None => leave_to_wait(snapshot, run, requeue),
        };
    }
    match (ApplyBlocked::of(snapshot, run)?.map(ApplyBlocked::delay), &status.pod) {
        (Some(Delay::Brief(why)), Some(pod)) if !requeue.has_come(planned_at.max(pod.created_at) + BRIEF) => {
            Ok(keep_pod(requeue, Activity::Working(why)))
        }
        (Some(Delay::Brief(_) | Delay::Long(_)), _) => leave_to_wait(snapshot, run, requeue),
        (None, _) => match (&run.spec.approval, approver) {
            (None, Some(by)) => Ok(Step::Act(Action::Approve { run: Which::Current, by })),
            (None, None) => leave_to_wait(snapshot, run, requeue),
            (Some(_), _) => start_apply(snapshot, run, requeue),
        },
    }
}

/// The plan is approved, and nothing blocks it. The lock is held only while a pod is ready to apply.
fn start_apply(snapshot: &Snapshot, run: &TerraformRun, requeue: &mut Requeue) -> Result<Step, NotRead> {
    let pod = run.status().pod.as_ref();
    let needs_new_pod = run.spec.inputs.has_plan_identity || run.is_state_operation();
    if needs_new_pod && pod.is_some_and(|pod| pod.stage == Stage::Plan) {
        return Ok(Step::Act(Action::DismissPod { approval_required: None }));
    }
    let is_ready = pod.is_some_and(|pod| pod.ready) && snapshot.pod_of(run)?.is_alive();
    Ok(match (is_ready, snapshot.holds_lock(run)?) {
        // The lock was taken before this snapshot, so the state cannot have changed since it was compared with the plan.
        (true, true) => Step::Act(Action::BeginApply),
        // The engine locks a backend of the user's own.
        (true, false) if run.spec.inputs.state.own_backend => Step::Act(Action::BeginApply),
        (true, false) => Step::Act(Action::TakeLock),
        (false, true) => Step::Act(Action::ReleaseLock),
        (false, false) if pod.is_none() && lacks_files(run, &snapshot.desired) => {
            Step::Act(Action::KeepFiles(Which::Current))
        }
        (false, false) => pods::ensure_pod(snapshot, run, Stage::Apply, requeue)?
            .unwrap_or(Step::wait(Activity::Working("Applying".into()))),
    })
}

/// A plan that waits holds no lock and has no pod.
fn leave_to_wait(snapshot: &Snapshot, run: &TerraformRun, requeue: &mut Requeue) -> Result<Step, NotRead> {
    let status = run.status();
    let is_diff_coming = status.pod.as_ref().is_some_and(|pod| pod.is_diff_pending) && snapshot.pod_of(run)?.is_alive();
    Ok(if snapshot.holds_lock(run)? {
        Step::Act(Action::ReleaseLock)
    } else if let Some(action) = sign_offs::update(snapshot, Which::Current, run)? {
        // The count comes before the plan is offered, so that nobody approves it unaware of the rules.
        Step::Act(action)
    } else if is_diff_coming && !requeue.has_come(status.planned_at.unwrap_or_default() + BRIEF) {
        keep_pod(requeue, pods::activity(snapshot, run))
    } else if status.pod.is_some() {
        let approval_required = ApprovalRequired::of(snapshot, run)?.map(|reason| reason.to_string());
        Step::Act(Action::DismissPod { approval_required })
    } else {
        Step::Record(Progress::PlanWaits)
    })
}

fn keep_pod(requeue: &mut Requeue, activity: Activity) -> Step {
    requeue.demand = SlotDemand::Running;
    Step::wait(activity)
}

/// A drift check replaces the waiting plan only if the check finds different changes, and never brings back changes
/// that were rejected.
fn compare_with_earlier_plans(snapshot: &Snapshot, run: &TerraformRun) -> Option<Step> {
    let changes = run.status().plan.as_ref().filter(|_| !run.is_state_operation())?.digest();
    let same = |message: &str| Step::end_run(Which::Current, Phase::Superseded, Reason::SameChanges, message);
    if let Some(waiting) = &snapshot.waiting {
        return Some(match &waiting.status().plan {
            Some(plan) if plan.digest().matches(&changes) => same("The waiting plan has the same changes"),
            Some(_) | None => supersede_waiting("A later check found other changes"),
        });
    }
    let rejected = snapshot.status.plan.rejected.as_ref()?;
    rejected.changes.matches(&changes).then(|| same("A plan with the same changes was rejected"))
}

pub fn supersede_waiting(why: &str) -> Step {
    Step::end_run(Which::Waiting, Phase::Superseded, Reason::PlanSuperseded, why)
}

/// For a run that is not obsolete, the desired revision has the same files, even if its own commit has gone.
pub fn lacks_files(run: &TerraformRun, desired: &Desired) -> bool {
    let is_too_large = run.spec.inputs.files_too_large || run.status().files_too_large;
    // A deletion does not follow the source, and has the files of the last apply if there are any.
    let may_need_them = run.may_be_applied() && !run.is_for_deletion();
    may_need_them && run.files().is_none() && !is_too_large && matches!(desired, Desired::Inputs { .. })
}
