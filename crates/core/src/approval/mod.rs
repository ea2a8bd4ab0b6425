//! Who approves a plan, and what keeps an approved plan from being applied.

pub mod accidents;
pub mod approve_plan;
pub mod blocked;
mod count;
pub mod required;
pub mod rules;
pub mod sign_offs;

use std::time::Duration;

use nigari_api::run::{TerraformRun, approver};
use nigari_model::spec::settings::Mode;

use self::{blocked::ApplyBlocked, required::ApprovalRequired};
use crate::{
    requeue::Requeue,
    snapshot::{Desired, NotRead, Snapshot},
};

const FIRST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// Who approves the plan without a person, if anyone.
pub fn automatic_approver(snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<&'static str>, NotRead> {
    if run.spec.plan_only || ApprovalRequired::of(snapshot, run)?.is_some() {
        return Ok(None);
    }
    Ok(match snapshot.switches.mode {
        _ if run.is_for_deletion() => Some(approver::DELETION),
        // The rules on who approves apply to whoever comments `!apply`, in any mode.
        _ if run.spec.inputs.fingerprint.comment != 0 => None,
        // An `!apply` without changes takes the hold with no sign-off, so unmerged files may have had none.
        _ if run.spec.inputs.pull_request.is_some() && snapshot.switches.approvers.needs_sign_offs() => None,
        Mode::Auto => Some(approver::AUTO),
        Mode::Manual(_) | Mode::PlanOnly | Mode::Disabled => None,
    })
}

/// In whose name the controller approves the waiting plan now, if it does.
pub fn approver_of_waiting(snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<&'static str>, NotRead> {
    if let Some(by) = automatic_approver(snapshot, run)? {
        return Ok(ApplyBlocked::of(snapshot, run)?.is_none().then_some(by));
    }
    // With the inputs unknown, the plan may be out of date already.
    let is_current = matches!(snapshot.desired, Desired::Inputs { .. });
    let is_named = approve_plan::names_pending(&snapshot.switches.mode, &snapshot.status.plan);
    Ok(match () {
        () if !is_current || run.spec.plan_only || run.is_state_operation() => None,
        () if is_named && snapshot.switches.approvers.accepts_plan_id() => Some(approver::APPROVE_PLAN),
        () => sign_offs::are_completed_by_controller(snapshot, run).then_some(approver::PULL_REQUEST),
    })
}

/// Nothing tells the controller when an admission policy changes, so the controller repeats an approval that was
/// refused: less and less often, and after each drift check.
pub fn may_try_approval(snapshot: &Snapshot, run: &TerraformRun, requeue: &mut Requeue) -> bool {
    run.status().refusal.as_ref().is_none_or(|refusal| {
        let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(refusal.count.saturating_sub(1)));
        snapshot.status.last_checked_at > Some(refusal.at) || requeue.has_come(refusal.at + pause.min(LONGEST_PAUSE))
    })
}
