//! State operations: runs that change an object's state, and no infrastructure.
//!
//! An operation takes the place of the object's other runs from its request until its end, and shares their life cycle:
//! it is planned, waits for approval, takes the lock, and is applied. It is no result of the object, so a failure is
//! not retried, and leaves the object as it was.

pub mod moves;

use nigari_api::{run::Trigger, state_operation::StateOperation};
use nigari_model::{mask::MASK, state_request::Annotated};

use crate::{
    decision::Action,
    snapshot::{Desired, Snapshot},
    step::{Activity, Progress, Step, Wait},
};

/// The request that has had no answer. A deletion answers none.
pub fn pending(snapshot: &Snapshot) -> Option<&Annotated> {
    snapshot.state_request.as_ref().filter(|_| snapshot.deletion.is_none() && !is_answered(snapshot))
}

/// Whether the annotation is still there, though the status has its answer.
pub(crate) fn is_answered(snapshot: &Snapshot) -> bool {
    let last = snapshot.status.state_operations.last.as_ref();
    snapshot.state_request.as_ref().zip(last).is_some_and(|(request, last)| request.digest == last.digest)
}

/// The operation whose run the status names.
pub fn in_progress(snapshot: &Snapshot) -> Option<&StateOperation> {
    snapshot.runs().find_map(|run| run.spec.inputs.state_operation.as_ref())
}

/// Whether an operation is requested or in progress.
pub fn is_active(snapshot: &Snapshot) -> bool {
    pending(snapshot).is_some() || in_progress(snapshot).is_some()
}

/// Whether a suspension keeps the object from reading its inputs. An operation needs them.
pub fn needs_no_inputs(snapshot: &Snapshot) -> bool {
    snapshot.switches.suspended && !is_active(snapshot)
}

/// Whether the object's other runs must give way. An invalid request drops no plan.
pub(crate) fn is_next(snapshot: &Snapshot) -> bool {
    pending(snapshot).is_some() && refusal(snapshot).is_none()
}

/// The step that refuses the pending request, if it cannot have a run.
pub(crate) fn refuse(snapshot: &Snapshot) -> Option<Step> {
    // The status must go on naming an operation in progress, for the other half of a move.
    refusal(snapshot).filter(|_| in_progress(snapshot).is_none()).map(Progress::OperationRefused).map(Step::Record)
}

fn refusal(snapshot: &Snapshot) -> Option<String> {
    match (&pending(snapshot)?.operation, &snapshot.desired) {
        (Err(why), _) => Some(why.clone()),
        // The controller has masked the request's addresses. A run would show them as they were given.
        (Ok(operation), _) if operation.all_addresses().any(|address| address.contains(MASK)) => Some(
            "An address has a key that is masked, and everyone who can read the object's runs would see that key. Give \
             the address of the whole resource or module, or use the engine's own `state` commands"
                .into(),
        ),
        (Ok(_), _) if snapshot.switches.mode.never_applies() => Some(
            "The object only plans, so it never writes state: remove spec.planOnly or `approvePlan: disable` first"
                .into(),
        ),
        (Ok(_), Desired::Blocked(problem)) => Some(format!("The object cannot run. {problem}")),
        (Ok(operation), Desired::Unknown | Desired::Inputs { .. }) => {
            moves::disturbed_by(snapshot, operation).map(|unfinished| unfinished.message.clone())
        }
    }
}

/// The next step of an object that has no current run. `None` if no operation concerns it.
///
/// Parents are not waited for: a move between a parent and its dependant would wait for itself.
pub(crate) fn when_idle(snapshot: &Snapshot) -> Option<Step> {
    if in_progress(snapshot).is_some() {
        return Some(Step::Wait(Wait::new(Activity::Settled).with_next_run(None)));
    }
    pending(snapshot)?;
    Some(match snapshot.desired {
        Desired::Inputs { .. } => Step::Act(Action::StartRun(Trigger::StateOperation)),
        Desired::Unknown | Desired::Blocked(_) => Step::wait(Activity::Unchanged),
    })
}
