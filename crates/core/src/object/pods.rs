//! Giving a run a pod, and what the object says while the run plans.

use nigari_api::{
    reason::Reason,
    run::{TerraformRun, Trigger},
    run_status::{Phase, Stage},
};
use nigari_model::tofu_controller::GLASS_MARKER;

use super::timing;
use crate::{
    decision::{Action, SlotDemand, Which},
    pod::PodHealth,
    priority::Priority,
    requeue::Requeue,
    snapshot::{Desired, NotRead, Snapshot},
    step::{Activity, Step, Wait},
};

/// After this many failures in a row, retries get the priority of drift checks, so that broken objects cannot starve
/// other objects.
const PROMPT_RETRIES: u32 = 2;

/// Drift checks and retries leave `Ready` alone, so that a clean check is silent and an error stays visible.
pub fn activity(snapshot: &Snapshot, run: &TerraformRun) -> Activity {
    // Until the inputs are known, the last result may be for another spec.
    let is_unsure = snapshot.status.observed_generation != snapshot.generation
        && !matches!(snapshot.desired, Desired::Inputs { .. });
    match run.spec.trigger {
        _ if run.spec.inputs.breaks_glass => Activity::Working(how_to_enter(snapshot, run)),
        Trigger::Schedule | Trigger::Retry if is_unsure => Activity::Unchanged,
        Trigger::Schedule | Trigger::Retry => Activity::Settled,
        _ if snapshot.status.runs.waiting.is_some() => Activity::Settled,
        Trigger::StateOperation => Activity::Working("Trying a state operation on a copy of the state".into()),
        Trigger::Deletion => Activity::Working("Deletion in progress".into()),
        Trigger::Created
        | Trigger::Commit
        | Trigger::Spec
        | Trigger::Variables
        | Trigger::Replan
        | Trigger::Request
        | Trigger::PullRequest
        | Trigger::LocalPlan
        | Trigger::OneOff
        | Trigger::Comment
        | Trigger::Rollback => Activity::Working("Terraform Planning".into()),
    }
}

fn how_to_enter(snapshot: &Snapshot, run: &TerraformRun) -> String {
    let Some(pod) = run.status().pod.as_ref().filter(|pod| pod.key_digest.is_some()) else {
        return "Starting a runner to break the glass".into();
    };
    let (namespace, pod) = (&snapshot.key.namespace, &pod.name);
    format!(
        "Breaking the glass ... Enter with `kubectl exec -it -n {namespace} {pod} -- sh`, and remove {GLASS_MARKER} to end"
    )
}

/// Ensures that a run which is not applying has a pod. `None` means that the run has a healthy pod.
pub fn ensure_pod(
    snapshot: &Snapshot,
    run: &TerraformRun,
    stage: Stage,
    requeue: &mut Requeue,
) -> Result<Option<Step>, NotRead> {
    let Some(pod) = &run.status().pod else { return Ok(Some(start_pod(snapshot, run, stage, requeue))) };
    Ok(match PodHealth::of(run, pod, snapshot.pod.get()?, snapshot.now) {
        PodHealth::Healthy { until } => {
            requeue.no_later_than(until);
            requeue.demand = SlotDemand::Running;
            None
        }
        PodHealth::Delayed { problem, until, demand } => {
            requeue.no_later_than(until);
            requeue.demand = demand;
            Some(Step::Wait(Wait::blocked(problem)))
        }
        PodHealth::Lost(_) if stage == Stage::Apply && run.status().may_have_another_pod() => {
            Some(Step::Act(Action::DismissPod { approval_required: run.status().approval_required.clone() }))
        }
        PodHealth::Lost(why) => Some(Step::Act(Action::EndRun { run: Which::Current, phase: Phase::Failed, why })),
    })
}

/// The priority of the pod that `run` needs for `stage`.
pub fn priority(run: &TerraformRun, stage: Stage, snapshot: &Snapshot) -> Priority {
    match run.spec.trigger {
        _ if stage == Stage::Apply => Priority::Apply,
        // Someone is now waiting for the run.
        _ if snapshot.has_new_request() || run.spec.terraform_generation != snapshot.generation => Priority::Commit,
        Trigger::Schedule => Priority::Drift,
        Trigger::Retry if snapshot.status.reconciliation_failures > PROMPT_RETRIES => Priority::Drift,
        _ => Priority::Commit,
    }
}

fn start_pod(snapshot: &Snapshot, run: &TerraformRun, stage: Stage, requeue: &mut Requeue) -> Step {
    if snapshot.switches.suspended && !run.is_state_operation() {
        return Step::end_run(Which::Current, Phase::Cancelled, Reason::PlanSuperseded, "The object was suspended");
    }
    if let (Desired::Blocked(problem), Stage::Plan) = (&snapshot.desired, stage) {
        requeue.no_later_than(snapshot.now + timing::after_refusal(snapshot));
        return Step::Wait(Wait::blocked(problem.clone()));
    }
    let Some(queued) = requeue.queue_if_full(snapshot.capacity, priority(run, stage, snapshot)) else {
        return Step::Act(Action::StartPod(stage));
    };
    Step::wait(match (activity(snapshot, run), stage) {
        (quiet @ (Activity::Settled | Activity::Unchanged), Stage::Plan) => quiet,
        (Activity::Working(_) | Activity::Blocked(_), Stage::Plan) | (_, Stage::Apply) => Activity::Working(queued),
    })
}
