//! A run that is applying.

use nigari_api::{
    conditions::Problem, duration, names::ObjectKey, reason::Reason, run::TerraformRun, run_status::Phase,
};

use crate::{
    decision::{Action, SlotDemand, Which},
    pod::{PodView, longest_apply},
    requeue::Requeue,
    snapshot::Snapshot,
    step::{Activity, Step, Wait},
};

/// Only the runner's report, or proof that the engine has stopped, ends an apply.
pub fn next_step(snapshot: &Snapshot, run: &TerraformRun, pod: &PodView, requeue: &mut Requeue) -> Step {
    let interrupted = |how: &str| {
        let message = match run.is_state_operation() {
            true => format!("The state operation was interrupted, and may have written the state: {how}"),
            false => format!("The apply was interrupted, and may have made resources that state lacks: {how}"),
        };
        Step::end_run(Which::Current, Phase::Interrupted, Reason::RunInterrupted, message)
    };
    let namespace_is_going = snapshot.deletion.is_some_and(|deletion| deletion.namespace_is_terminating);
    let allowed = longest_apply(run);
    let is_overdue = requeue.has_come(run.status().apply_started_at.unwrap_or(snapshot.now) + allowed);
    match pod {
        PodView::Stopped(how) => return interrupted(how),
        PodView::Gone if namespace_is_going => return interrupted("its namespace was deleted"),
        PodView::Gone | PodView::Terminating if is_overdue => return interrupted("its pod was lost"),
        PodView::Gone | PodView::Terminating if snapshot.dead_locks.iter().any(|id| id == run.id()) => {
            return interrupted("its pod was lost, and someone freed its lock");
        }
        PodView::Gone | PodView::Terminating => {
            let ObjectKey { namespace, name } = &snapshot.key;
            let message = format!(
                "The applying pod is {}, but may still run: the lock is kept until it reports, or until {} after the \
                 apply began. If its node is lost for good: nigari force-unlock {name} -n {namespace} --lock-id {}",
                if *pod == PodView::Gone { "gone" } else { "being stopped" },
                duration::display(allowed),
                run.id()
            );
            if *pod == PodView::Gone {
                return Step::Wait(Wait::blocked(Problem::new(Reason::RunnerFailed, message)));
            }
            requeue.demand = SlotDemand::Running;
            return Step::wait(Activity::Working(message));
        }
        // A pod that cannot save its state has the only copy, so the pod is not deleted. The gateway passes the
        // cancellation to the runner instead.
        _ if run.stop_request().is_some() && run.status().unsaved.is_none() => {
            return Step::Act(Action::InterruptPod);
        }
        PodView::Starting | PodView::Unscheduled(_) | PodView::Unstartable(_) | PodView::Running => {}
    }
    requeue.demand = SlotDemand::Running;
    let activity = match &run.status().unsaved {
        Some(why) => Activity::Blocked(Problem::new(Reason::ApplyFailed, why)),
        // Ending the run would delete the pod.
        None if is_overdue => Activity::Blocked(Problem::new(
            Reason::RunnerFailed,
            "The apply's timeout has passed, but its runner has not reported. It has the newest state, so do not \
             delete its pod: check that it can reach the gateway",
        )),
        None => Activity::Working("Applying".into()),
    };
    Step::Wait(Wait { is_applying: !run.is_state_operation(), ..Wait::new(activity) })
}
