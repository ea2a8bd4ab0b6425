//! Whether an idle object's state is the state that the object had before. A plan against lost or replaced state would
//! create everything again, so no run starts on such state.

use nigari_api::{
    conditions::Problem, last_read::ReadState, reason::Reason, run_inputs::StateName, terraform::Terraform,
};
use nigari_model::lineage::{Expected, StateSummary};

use crate::snapshot::Snapshot;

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

/// The versions of the state's Secrets, and what was found in them.
pub fn last_read(snapshot: &Snapshot) -> Option<(Vec<String>, StateSummary)> {
    let ReadState { resource_versions, lineage, serial, resources } = snapshot.last_read.state.clone()?;
    (!resource_versions.is_empty()).then_some((resource_versions, StateSummary { lineage, serial, resources }))
}

/// The value for `status.lastRead.state`, if the status can hold it.
pub fn to_record(resource_versions: Vec<String>, summary: &StateSummary) -> Option<ReadState> {
    let StateSummary { lineage, serial, resources } = summary.clone();
    let fits = lineage.len() <= LONGEST_LINEAGE && i64::try_from(serial).is_ok();
    fits.then_some(ReadState { resource_versions, lineage, serial, resources })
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
