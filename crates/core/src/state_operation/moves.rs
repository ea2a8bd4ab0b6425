//! A move of resources between two objects, which is one run of each.
//!
//! 1. The source's run removes the resources from a copy of its state, and the destination's run adds them to a copy
//!    of its own. Each is approved under its own object's rules.
//! 2. The destination writes once both are approved, and nothing but the destination blocks the source.
//! 3. The source writes once the destination has written. So the resources are never in neither state.
//! 4. The destination's run stays its current run until the source's has ended. So neither object plans in between.
//!
//! If the move ends between the two writes, both objects list it in `status.stateOperations.unfinishedMoves`. Neither
//! then changes the resources or their addresses, until the move is repeated in either direction. A plain removal is
//! refused: only the other object's runner can tell that its state, which anyone may have edited, still has them.

use std::collections::BTreeMap;

use kube_core::ResourceExt;
use nigari_api::{
    conditions::{Problem, READY},
    names::ObjectKey,
    reason::Reason,
    run::{RunRef, TerraformRun},
    run_status::Phase,
    state_operation::{LastRequest, OtherObject, StateAction, StateOperation, UnfinishedMove},
    status::TerraformStatus,
};
use nigari_model::address;

use crate::snapshot::{NotRead, Snapshot};

/// The objects with which this one has a move in progress or unfinished.
pub fn other_objects(status: &TerraformStatus) -> Vec<ObjectKey> {
    let operations = &status.state_operations;
    let last = operations.last.iter().filter(|_| status.state_operation_run().is_some());
    let in_progress = last.filter_map(|last| last.operation.as_ref()?.other.as_ref());
    in_progress.chain(operations.unfinished_moves.iter().map(|it| &it.other)).map(OtherObject::key).collect()
}

/// The object and the run of the other half of the move in progress.
pub fn other_run(snapshot: &Snapshot, statuses: &BTreeMap<ObjectKey, TerraformStatus>) -> Option<(ObjectKey, RunRef)> {
    let half = snapshot.runs().find_map(Half::of)?;
    let run = match &half.other.run {
        Some(of_source) => of_source,
        None => request_for(statuses.get(&half.other.key())?, half.id)?.run.as_ref()?,
    };
    Some((half.other.key(), run.clone()))
}

/// The last request of the object with `status`, if that request is a half of the move `id`.
fn request_for<'a>(status: &'a TerraformStatus, id: &str) -> Option<&'a LastRequest> {
    status.state_operations.last.as_ref().filter(|last| {
        let of_source = last.operation.as_ref().and_then(StateOperation::source_run);
        of_source.or(last.run.as_ref().map(|run| run.uid.as_str())) == Some(id)
    })
}

/// Whether the object with `status` has no part in the move `id` any more, and has not left it unfinished.
fn has_settled(status: &TerraformStatus, id: &str) -> bool {
    let run = request_for(status, id).and_then(|last| last.run.as_ref());
    !run.is_some_and(|run| status.runs.names(&run.uid))
        && status.state_operations.unfinished_moves.iter().all(|it| it.id != id)
}

/// Whether `destination` adds exactly what `source` removes.
pub fn are_halves(source: &TerraformRun, destination: &TerraformRun) -> bool {
    let operations = source.spec.inputs.state_operation.as_ref().zip(destination.spec.inputs.state_operation.as_ref());
    operations.is_some_and(|(out, into)| {
        into.source_run() == Some(source.id()) && into.completes(&destination.object_key(), out, &source.object_key())
    })
}

/// How far the other half of a move is.
#[derive(Clone, Debug, PartialEq)]
enum OtherHalf {
    NotRequested,
    InReview,
    Approved {
        /// The run's object has counted the approvers, and found nothing but this half to wait for.
        is_ready: bool,
    },
    Writing,
    Written,
    /// The run will not write, or not again. `how` completes a sentence about it.
    Stopped {
        has_begun: bool,
        how: String,
    },
    Unknown,
}

/// One object's run in a move.
pub(crate) struct Half<'a> {
    run: &'a TerraformRun,
    operation: &'a StateOperation,
    other: &'a OtherObject,
    id: &'a str,
}

impl<'a> Half<'a> {
    pub fn of(run: &'a TerraformRun) -> Option<Self> {
        let operation = run.spec.inputs.state_operation.as_ref()?;
        Some(Self { run, operation, other: operation.other.as_ref()?, id: operation.source_run().unwrap_or(run.id()) })
    }

    fn is_source(&self) -> bool {
        self.operation.action == StateAction::MoveOut
    }

    fn other_half(&self, snapshot: &Snapshot) -> Result<OtherHalf, NotRead> {
        let others = snapshot.others.get()?;
        let status = others.statuses.get(&self.other.key());
        let Some(run) = others.run.as_ref().filter(|run| are_halves(self.run, run) || are_halves(run, self.run)) else {
            return Ok(match status.and_then(|status| request_for(status, self.id)) {
                _ if !self.is_source() => OtherHalf::Unknown,
                Some(LastRequest { refusal: Some(why), .. }) => {
                    OtherHalf::Stopped { has_begun: false, how: format!("was refused. {why}") }
                }
                Some(_) => OtherHalf::Unknown,
                None => OtherHalf::NotRequested,
            });
        };
        let stopped = |how| OtherHalf::Stopped { has_begun: run.status().apply_started_at.is_some(), how };
        Ok(match run.status().phase {
            Phase::Applied => OtherHalf::Written,
            Phase::Applying => OtherHalf::Writing,
            phase if phase.has_ended() => stopped(format!("ended as {phase:?}: see {}", run.name_any())),
            _ if run.stop_request().is_some() => stopped(format!("was stopped: see {}", run.name_any())),
            // Nothing will act on a run that its object does not name.
            _ if !status.is_some_and(|status| status.runs.names(run.id())) => OtherHalf::Unknown,
            _ if run.spec.approval.is_none() => OtherHalf::InReview,
            _ => {
                let ready = status.and_then(|status| status.conditions.get(READY));
                OtherHalf::Approved { is_ready: ready.is_some_and(|ready| ready.reason == Reason::MoveInProgress) }
            }
        })
    }

    /// Why this half, which has not begun to write, never will.
    pub fn abandonment(&self, snapshot: &Snapshot) -> Result<Option<String>, NotRead> {
        let how = match self.other_half(snapshot)? {
            OtherHalf::Stopped { how, .. } => how,
            OtherHalf::Unknown => "no longer exists".into(),
            OtherHalf::NotRequested
            | OtherHalf::InReview
            | OtherHalf::Approved { .. }
            | OtherHalf::Writing
            | OtherHalf::Written => return Ok(None),
        };
        Ok(Some(format!("The other half of the move, in {}, {how}", self.other.key())))
    }

    /// Why this half may not write yet.
    pub fn wait_before_write(&self, snapshot: &Snapshot) -> Result<Option<Problem>, NotRead> {
        let OtherObject { namespace, name, .. } = self.other;
        let why = match (self.is_source(), self.other_half(snapshot)?) {
            (true, OtherHalf::Written) | (false, OtherHalf::Approved { is_ready: true }) => return Ok(None),
            (_, OtherHalf::NotRequested) => format!(
                "has not been asked for its half. To give up the move: nigari cancel {} -n {}",
                self.run.name_any(),
                snapshot.key.namespace
            ),
            (_, OtherHalf::InReview) => format!("needs approval too: nigari approve {name} -n {namespace}"),
            (false, OtherHalf::Approved { is_ready: false }) => {
                format!("cannot write its state yet: nigari describe {name} -n {namespace}")
            }
            (true, OtherHalf::Approved { .. } | OtherHalf::Writing) => "adds the resources first".into(),
            (false, OtherHalf::Writing | OtherHalf::Written) | (_, OtherHalf::Stopped { .. } | OtherHalf::Unknown) => {
                "has left the move".into()
            }
        };
        Ok(Some(self.waits(&why)))
    }

    /// Why the end of this half is not recorded yet.
    pub fn wait_after_write(&self, snapshot: &Snapshot) -> Result<Option<Problem>, NotRead> {
        let has_added = !self.is_source() && self.run.status().phase == Phase::Applied;
        let waits = has_added && matches!(self.other_half(snapshot)?, OtherHalf::Approved { .. } | OtherHalf::Writing);
        Ok(waits.then(|| self.waits("has yet to remove the resources from its state")))
    }

    fn waits(&self, why: &str) -> Problem {
        Problem::new(Reason::MoveInProgress, format!("The move waits for {}, which {why}", self.other.key()))
    }

    /// The move, if this half has ended and the resources may be in both states.
    pub fn unfinished(&self, snapshot: &Snapshot) -> Result<Option<UnfinishedMove>, NotRead> {
        let (other_half, own) = (self.other_half(snapshot)?, self.run.status());
        let may_be_in_both = if self.is_source() {
            let status = snapshot.others.get()?.statuses.get(&self.other.key());
            // A destination that is not approved by now will find this run ended before it writes.
            let may_have_added =
                !matches!(other_half, OtherHalf::InReview | OtherHalf::Stopped { has_begun: false, .. })
                    && status.is_some_and(|status| !has_settled(status, self.id));
            self.run.spec.approval.is_some() && own.phase != Phase::Applied && may_have_added
        } else {
            own.apply_started_at.is_some() && other_half != OtherHalf::Written
        };
        Ok(may_be_in_both.then(|| unfinished_move(&snapshot.key, self.operation, self.other, self.id)))
    }
}

/// The move of a run that was removed by force, and so may have done anything.
pub(crate) fn of_lost_run(key: &ObjectKey, last: &LastRequest) -> Option<UnfinishedMove> {
    let (operation, run) = last.operation.as_ref().zip(last.run.as_ref())?;
    Some(unfinished_move(key, operation, operation.other.as_ref()?, operation.source_run().unwrap_or(&run.uid)))
}

/// Both objects advise the same command, which keeps a copy whatever the two states have by then.
fn unfinished_move(key: &ObjectKey, operation: &StateOperation, other: &OtherObject, id: &str) -> UnfinishedMove {
    let address = operation.address();
    let (here, there) = ((key.clone(), address), (other.key(), other.address.as_str()));
    let ((source, from), (destination, to)) =
        if operation.action == StateAction::MoveOut { (here, there) } else { (there, here) };
    let [from, to] = [from, to].map(|address| address.replace('\'', r"'\''"));
    let message = format!(
        "A move did not finish, so {address} may be in the state of {} too. Neither object changes it until the move \
         is repeated: nigari state mv {} '{from}' '{to}' --to-object {} --to-namespace {} -n {}",
        other.key(),
        source.name,
        destination.name,
        destination.namespace,
        source.namespace
    );
    UnfinishedMove {
        id: id.into(),
        address: address.into(),
        other: OtherObject { run: None, ..other.clone() },
        message,
    }
}

/// The unfinished moves that the other object has settled since. A deleted object has settled all.
pub(crate) fn settled(snapshot: &Snapshot) -> Result<Vec<String>, NotRead> {
    let mut ids = Vec::new();
    for UnfinishedMove { id, other, .. } in &snapshot.status.state_operations.unfinished_moves {
        if snapshot.others.get()?.statuses.get(&other.key()).is_none_or(|status| has_settled(status, id)) {
            ids.push(id.clone());
        }
    }
    Ok(ids)
}

/// Whether `operation` is a half of the move `unfinished`, in either direction.
fn repeats(operation: &StateOperation, unfinished: &UnfinishedMove) -> bool {
    let is_same =
        |other: &OtherObject| other.key() == unfinished.other.key() && other.address == unfinished.other.address;
    operation.address() == unfinished.address && operation.other.as_ref().is_some_and(is_same)
}

/// Whether `operation` repeats one of the object's unfinished moves.
pub(crate) fn is_repeated_by(snapshot: &Snapshot, operation: &StateOperation) -> bool {
    snapshot.status.state_operations.unfinished_moves.iter().any(|unfinished| repeats(operation, unfinished))
}

/// Whether `run`, which has ended, shows that its object's state lacks the resources of `unfinished`.
pub(crate) fn is_settled_by(unfinished: &UnfinishedMove, run: &TerraformRun) -> bool {
    let Some(operation) = &run.spec.inputs.state_operation else { return false };
    let is_absent = run.status().phase == Phase::Applied || run.status().reason == Reason::AddressNotFound;
    operation.action == StateAction::MoveOut && is_absent && repeats(operation, unfinished)
}

/// Keys are ignored, since those in a plan may be masked or cut short.
fn overlaps(unfinished: &UnfinishedMove, address: &str) -> bool {
    let [moved, address] = [&unfinished.address, address].map(address::without_keys);
    address::covers(&moved, &address) || address::covers(&address, &moved)
}

/// The unfinished move whose resources `operation` would change. A removal could take the last copy, and under another
/// address nothing would protect them.
pub(crate) fn disturbed_by<'a>(snapshot: &'a Snapshot, operation: &StateOperation) -> Option<&'a UnfinishedMove> {
    let is_disturbed =
        |it: &&UnfinishedMove| operation.addresses.iter().chain(&operation.to).any(|own| overlaps(it, own));
    let found = snapshot.status.state_operations.unfinished_moves.iter().find(is_disturbed);
    found.filter(|_| !is_repeated_by(snapshot, operation))
}

/// The unfinished move whose resources the plan of `run` may change in any way. An operation is judged by
/// [`disturbed_by`], before it has a run.
pub(crate) fn touched_by<'a>(snapshot: &'a Snapshot, run: &TerraformRun) -> Option<&'a UnfinishedMove> {
    let plan = run.status().plan.as_ref().filter(|_| !run.is_state_operation())?;
    let may_hide_some = plan.is_incomplete || plan.is_shortened;
    snapshot.status.state_operations.unfinished_moves.iter().find(|unfinished| {
        let mut addresses = plan.changes.iter().flat_map(|it| [&it.address].into_iter().chain(&it.moved_from));
        may_hide_some || addresses.any(|address| overlaps(unfinished, address))
    })
}
