//! An object that is being deleted, and has no run in progress.

use nigari_api::{
    conditions::Problem, reason::Reason, run::Trigger, run_inputs::Fingerprint, run_status::Phase, status::RunResult,
};
use nigari_util::text;

use super::timing;
use crate::{
    decision::{Action, Event},
    requeue::Requeue,
    snapshot::{Deletion, Desired, NotRead, Snapshot, StateView},
    status::possibly_created,
    step::{Activity, Step, Wait},
};

pub fn next_step(snapshot: &Snapshot, deletion: Deletion, requeue: &mut Requeue) -> Result<Step, NotRead> {
    let status = &snapshot.status;
    // `Ready` then says why the plan to destroy is waiting.
    if status.runs.waiting.is_some() {
        return Ok(Step::wait(Activity::Settled));
    }
    if deletion.namespace_is_terminating {
        let message = "The namespace is being deleted, so nothing was destroyed. Its state is kept as a \
                       version: `nigari state restore --all` brings it back.";
        return Ok(keep(status.applied.is_some().then_some((true, message))));
    }
    let dependants = snapshot.dependants.get()?;
    if status.has_applied() && !dependants.is_empty() {
        let names = text::list(dependants.iter().map(ToString::to_string));
        let message = format!(
            "Deletion in progress, but blocked. Please delete {names} to resume ... or remove this object from their dependsOn."
        );
        return Ok(Step::wait(Activity::Blocked(Problem::new(Reason::DeletionBlockedByDependants, message))));
    }
    if !snapshot.switches.destroys() {
        return Ok(keep(match snapshot.switches.destroy_on_deletion {
            true => Some((true, "Nothing was destroyed, because this object only plans. Its state is kept.")),
            false => status.has_applied().then_some((false, "The infrastructure and its state are kept.")),
        }));
    }
    destroy(snapshot, requeue)
}

fn destroy(snapshot: &Snapshot, requeue: &mut Requeue) -> Result<Step, NotRead> {
    let status = &snapshot.status;
    let blocked = |message: &str| Step::Wait(Wait::blocked(Problem::new(Reason::DeletionBlocked, message)));
    let is_destroyed = last_destroy(snapshot).is_some_and(RunResult::is_in_sync);
    let had_resources = status.applied.as_ref().is_some_and(|applied| applied.has_resources);
    let has_resources = match snapshot.state.get()? {
        // Only a run can read a backend of the user's own, so a destroy runs unless the object never applied.
        StateView::Elsewhere => {
            if is_destroyed {
                had_resources
            } else {
                status.has_applied()
            }
        }
        StateView::Present { has_resources, .. } => *has_resources.get()?,
        StateView::Missing => false,
        StateView::Unreadable(_) if is_destroyed => false,
        StateView::Unreadable(problem) => return Ok(Step::Wait(Wait::blocked(problem.clone()))),
    };
    Ok(match (is_destroyed, has_resources) {
        (true, true) => keep(Some((true, "Resources that the destroy plan did not cover remain, and so does state."))),
        (true, false) => Step::Act(Action::RemoveFinalizer { event: None, destroyed: true }),
        (false, false) if had_resources => blocked(
            "The state Secret is missing or empty, though the last run left resources in it: restore it with \
             `nigari state restore NAME`",
        ),
        (false, false) => {
            let warning =
                possibly_created::list(status).map(|list| format!("An apply that was killed may have created {list}."));
            keep(warning.as_deref().map(|message| (true, message)))
        }
        (false, true) if !status.has_applied() => {
            blocked("The state has resources, but this object never applied them, so it does not destroy them")
        }
        (false, true) if snapshot.switches.suspended => {
            blocked("The object is suspended: set spec.suspend to false to destroy")
        }
        (false, true) => match &snapshot.desired {
            Desired::Blocked(problem) => Step::Wait(Wait::blocked(problem.clone())),
            Desired::Unknown => Step::wait(Activity::Unchanged),
            Desired::Inputs { fingerprint, .. } => start_run_if_due(snapshot, fingerprint, requeue),
        },
    })
}

fn last_destroy(snapshot: &Snapshot) -> Option<&RunResult> {
    snapshot.status.last_result.as_ref().filter(|last| last.trigger == Trigger::Deletion)
}

/// A destroy that failed is retried after the usual delay, unless something has changed that may fix it.
fn start_run_if_due(snapshot: &Snapshot, desired: &Fingerprint, requeue: &mut Requeue) -> Step {
    let would_fail_again = last_destroy(snapshot).is_some_and(|last| {
        last.phase != Phase::Superseded && last.generation == snapshot.generation && !last.is_overruled(desired)
    });
    if let Some(timing) = snapshot.timing.as_ref().ok().filter(|_| would_fail_again && !snapshot.has_new_request()) {
        let at = timing::next_retry(snapshot, timing);
        if !requeue.has_come(at) {
            return Step::Wait(Wait::new(Activity::Settled).with_next_run(Some(at)));
        }
    }
    Step::Act(Action::StartRun(Trigger::Deletion))
}

/// Finishes the deletion with no destroy. `event` has whether the event is a warning, and its message.
fn keep(event: Option<(bool, &str)>) -> Step {
    let event = event.map(|(warning, message)| Event::new(warning, Reason::InfrastructureKept, message, None));
    Step::Act(Action::RemoveFinalizer { event, destroyed: false })
}
