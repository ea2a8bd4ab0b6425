//! Whether an idle object's state is the state that the object had before. A plan against lost or replaced state would
//! create everything again, so no run starts on such state.

use nigari_api::{
    conditions::Problem,
    last_read::ReadState,
    reason::Reason,
    run_inputs::StateName,
    status::{AppliedInputs, RunResult},
    terraform::Terraform,
};
use nigari_model::lineage::{Expected, StateSummary};

use crate::{approval::accidents::has_other_checksum, snapshot::Snapshot};

/// The engines' lineages are UUIDs, but a state can have any text there.
const LONGEST_LINEAGE: usize = 100;

#[derive(Debug, PartialEq)]
pub enum StateCheck {
    Passed,
    Failed(Problem),
    /// The state has no resources, and the object remembers none. An object that was created again after its namespace
    /// was deleted looks the same, and only the stored versions of the state show the difference: call
    /// [`against_newest_version`].
    NeedsVersions(Option<StateSummary>),
}

pub fn summary_of(read: &ReadState) -> StateSummary {
    StateSummary { lineage: read.lineage.clone(), serial: read.serial, resources: read.resources }
}

/// Whether `status.lastRead.state` can hold `read`.
pub fn fits_in_status(read: &ReadState) -> bool {
    read.lineage.len() <= LONGEST_LINEAGE && i64::try_from(read.serial).is_ok()
}

/// Whether the state has been written since it was last read, and is no longer what the last result was for. Each write
/// counts once, so a plan that cannot record the state is not repeated. An object that never applies expects others to
/// write its state.
pub fn is_newly_changed(snapshot: &Snapshot) -> bool {
    let Snapshot { status, last_read, .. } = snapshot;
    let [now, before] = [last_read, &status.last_read].map(|it| it.state.as_ref().map(|it| &it.resource_versions));
    let is_as_left = |applied: &AppliedInputs| match &last_read.state {
        Some(read) => {
            (applied.lineage.as_ref(), applied.serial) == (Some(&read.lineage), read.serial)
                && !has_other_checksum(applied, read.checksum.as_ref())
        }
        None => applied.lineage.is_none(),
    };
    now != before
        && status.last_result.as_ref().is_some_and(RunResult::is_in_sync)
        && !snapshot.switches.mode.never_applies()
        && snapshot.deletion.is_none()
        && status.applied.as_ref().is_some_and(|applied| !is_as_left(applied))
}

/// `found` is what the state's Secret holds, or why the Secret cannot be read.
pub fn check(
    object: &Terraform,
    snapshot: &Snapshot,
    name: &StateName,
    found: Result<Option<StateSummary>, String>,
) -> StateCheck {
    // A deletion has its own rules for missing state.
    if snapshot.deletion.is_some() {
        return StateCheck::Passed;
    }
    let found = match found {
        Ok(found) => found,
        Err(why) => return StateCheck::Failed(Problem::new(Reason::StateUnreadable, why)),
    };
    if let Some(expected) = Expected::of(object) {
        return expected
            .check(&snapshot.key, name, found.as_ref())
            .map_or_else(StateCheck::Failed, |()| StateCheck::Passed);
    }
    match snapshot.switches.mode.never_applies() || found.as_ref().is_some_and(StateSummary::has_resources) {
        true => StateCheck::Passed,
        false => StateCheck::NeedsVersions(found),
    }
}

/// `newest` is the newest stored version, if that version has resources.
pub fn against_newest_version(
    object: &Terraform,
    snapshot: &Snapshot,
    name: &StateName,
    found: Option<&StateSummary>,
    newest: Option<Expected>,
) -> Option<Problem> {
    newest?.for_object(object).check(&snapshot.key, name, found).err()
}

/// Whether the controller may write state that it cannot read. `lock_id` is the id of the state's lock, if the lock is
/// held.
pub fn may_repair(snapshot: &Snapshot, lock_id: Option<&str>) -> bool {
    !snapshot.switches.mode.never_applies() && lock_id.is_none_or(|id| id == repair_lock_id(&snapshot.uid))
}

/// The id of the lock under which an object's state is repaired. The id is the same after a restart, so that the
/// controller recognises a lock that its own crash left.
pub fn repair_lock_id(uid: &str) -> String {
    format!("repair-{uid}")
}

/// A problem with the state overrides the inputs, unless two objects share the state: then the sharing is the cause, and
/// the state only shows the effect.
pub fn override_inputs<T>(inputs: Result<T, Problem>, of_state: Option<Problem>) -> Result<T, Problem> {
    match (inputs, of_state) {
        (Err(problem), _) if problem.reason == Reason::StateShared => Err(problem),
        (_, Some(problem)) => Err(problem),
        (inputs, None) => inputs,
    }
}
