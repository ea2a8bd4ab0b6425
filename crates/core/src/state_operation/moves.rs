//! A move of resources between two objects, which is one run of each.
//!
//! 1. The source's run removes the resources from a copy of its state, and the destination's run adds them to a copy
//!    of its own. Each is approved under its own object's rules.
//! 2. The destination writes once both are approved, and nothing but the destination blocks the source.
//! 3. The source writes once the destination has written. So the resources are never in neither state.
//! 4. The destination's run stays its current run until the source's has ended. So neither object plans in between.
//!
//! If the move ends between the two writes, both objects list it in `status.stateOperations.unfinishedMoves`. Neither
//! then creates or destroys the resources, until one of the two has removed them from its state.

use std::collections::BTreeMap;

use kube_core::ResourceExt;
use nigari_api::{
    conditions::{Problem, READY},
    names::ObjectKey,
    plan::{
        Change,
        ChangeAction::{Create, Delete, Replace},
    },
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
        let has_begun = own.apply_started_at.is_some();
        let (may_be_in_both, has_source_begun) = if self.is_source() {
            let status = snapshot.others.get()?.statuses.get(&self.other.key());
            // A destination that is not approved by now will find this run ended before it writes.
            let may_have_added =
                !matches!(other_half, OtherHalf::InReview | OtherHalf::Stopped { has_begun: false, .. })
                    && status.is_some_and(|status| !has_settled(status, self.id));
            (self.run.spec.approval.is_some() && own.phase != Phase::Applied && may_have_added, has_begun)
        } else {
            let source_is_intact =
                own.phase != Phase::Applied || matches!(other_half, OtherHalf::Stopped { has_begun: false, .. });
            (has_begun && other_half != OtherHalf::Written, !source_is_intact)
        };
        Ok(may_be_in_both
            .then(|| unfinished_move(&snapshot.key, self.operation, self.other, self.id, has_source_begun)))
    }
}

/// The move of a run that was removed by force, and so may have done anything.
pub(crate) fn of_lost_run(key: &ObjectKey, last: &LastRequest) -> Option<UnfinishedMove> {
    let (operation, run) = last.operation.as_ref().zip(last.run.as_ref())?;
    let (id, is_source) = (operation.source_run().unwrap_or(&run.uid), operation.action == StateAction::MoveOut);
    Some(unfinished_move(key, operation, operation.other.as_ref()?, id, is_source))
}

/// Both objects must advise the same removal, and only one that cannot lose the resources. Until the source begins to
/// write, it is known to have them. From then on, only the destination is.
fn unfinished_move(
    key: &ObjectKey,
    operation: &StateOperation,
    other: &OtherObject,
    id: &str,
    has_source_begun: bool,
) -> UnfinishedMove {
    let address = operation.address();
    let (ObjectKey { namespace, name }, removed) = match (operation.action == StateAction::MoveOut) == has_source_begun
    {
        true => (key.clone(), address),
        false => (other.key(), other.address.as_str()),
    };
    let purpose = if has_source_begun { "finish the move" } else { "undo the move, which you can then repeat" };
    let message = format!(
        "A move did not finish, so {address} may be in the state of {} too. Neither object creates or destroys it. To \
         {purpose}: nigari state rm {name} '{}' -n {namespace}",
        other.key(),
        removed.replace('\'', r"'\''")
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

/// Whether `run`, which has ended, shows that its object's state lacks the resources of `unfinished`.
pub(crate) fn is_settled_by(unfinished: &UnfinishedMove, run: &TerraformRun) -> bool {
    let Some(StateOperation { action, addresses, .. }) = &run.spec.inputs.state_operation else { return false };
    let is_absent = run.status().phase == Phase::Applied
        || (run.status().reason == Reason::AddressNotFound && addresses.len() == 1);
    *action == StateAction::Remove
        && is_absent
        && addresses.iter().any(|removed| address::covers(removed, &unfinished.address))
}

/// The unfinished move whose resources `operation` would give another address, under which nothing would protect them.
pub(crate) fn moved_again_by<'a>(snapshot: &'a Snapshot, operation: &StateOperation) -> Option<&'a UnfinishedMove> {
    let moved =
        Some(operation.address()).filter(|_| matches!(operation.action, StateAction::Move | StateAction::MoveOut))?;
    let overlaps = |it: &&UnfinishedMove| address::covers(moved, &it.address) || address::covers(&it.address, moved);
    snapshot.status.state_operations.unfinished_moves.iter().find(overlaps)
}

/// The unfinished move whose resources the plan of `run` may create or destroy.
pub(crate) fn touched_by<'a>(snapshot: &'a Snapshot, run: &TerraformRun) -> Option<&'a UnfinishedMove> {
    let plan = run.status().plan.as_ref()?;
    let actions = [Create, Delete, Replace];
    let may_hide_some = plan.is_incomplete || plan.count(&actions) > plan.addresses(&actions).len();
    snapshot.status.state_operations.unfinished_moves.iter().find(|unfinished| {
        // The keys in a plan's addresses may be masked.
        let scope = address::without_keys(&unfinished.address);
        let touches = |change: &Change| {
            let mut addresses = [&change.address].into_iter().chain(&change.moved_from);
            actions.contains(&change.action) && addresses.any(|it| address::covers(&scope, &address::without_keys(it)))
        };
        may_hide_some || plan.changes.iter().any(touches)
    })
}
