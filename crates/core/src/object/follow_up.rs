//! Follow-up decisions. They need no new snapshot, because the last snapshot and the result of the controller's own
//! write contain everything that they depend on.
//!
//! Such a snapshot is no more stale than the snapshot of a slow controller. Even so, a follow-up decision only starts a
//! pod, takes the lock or writes a status.

use nigari_api::{
    run::{RunRef, TerraformRun},
    status::TerraformStatus,
};

use super::decide;
use crate::{
    decision::{Action, Decision, StatusUpdate, Then},
    pod::PodView,
    snapshot::{Observed, OutputsView, Snapshot},
};

/// The result of a write. Each run is the current run, as the API server returned it.
#[derive(Clone, Debug)]
pub enum WriteResult {
    /// This status was written. `created` is a run that no earlier status named.
    Recorded {
        status: Box<TerraformStatus>,
        created: Option<TerraformRun>,
    },
    PodStarted(TerraformRun, PodView),
    Approved(TerraformRun),
    ApplyBegun(TerraformRun),
    LockReleased,
    /// With the value for `status.lastRead.outputsSecret`.
    OutputsWritten(String),
}

/// Updates the snapshot with the result of a write, and returns the next decision unless that decision needs a new
/// snapshot.
pub fn next_decision(snapshot: &mut Snapshot, result: WriteResult) -> Option<Decision> {
    let may_follow: fn(&Decision) -> bool = match result {
        WriteResult::Recorded { status, created } => {
            // The run that a recovered status names has not been read with its pod and its lock.
            if !snapshot.unrecorded_runs.is_empty() {
                return None;
            }
            let is_new = created.is_some();
            adopt(snapshot, *status, created);
            if is_new { |next| starts_pod(next) || waits(next) } else { starts_pod }
        }
        WriteResult::PodStarted(run, pod) => {
            (snapshot.current, snapshot.pod) = (Some(run), Observed::Value(pod));
            waits
        }
        // The state is compared only under the lock, so taking the lock is harmless.
        WriteResult::Approved(run) => {
            snapshot.current = Some(run);
            |next| *next == Decision::Act(Action::TakeLock)
        }
        WriteResult::ApplyBegun(run) => {
            snapshot.current = Some(run);
            waits
        }
        WriteResult::LockReleased => {
            // After the engine was killed, releasing the lock may have saved a last checkpoint.
            snapshot.current.as_ref().filter(|run| run.status().phase.has_ended() && !run.status().lost_track)?;
            snapshot.lock = Observed::Value(None);
            |next| matches!(next, Decision::UpdateStatus(_))
        }
        WriteResult::OutputsWritten(versions) => {
            snapshot.last_read.outputs_secret = Some(versions);
            snapshot.outputs = Observed::Value(OutputsView::Written);
            waits
        }
    };
    decide(snapshot).ok().filter(may_follow)
}

/// Whether another reconcile, started only by the write of `status`, would end in the same wait.
pub fn is_final(snapshot: &Snapshot, status: &TerraformStatus, then: Then) -> bool {
    let mut snapshot = snapshot.clone();
    adopt(&mut snapshot, status.clone(), None);
    matches!(decide(&snapshot), Ok(Decision::UpdateStatus(again)) if again.status == *status && again.then == then)
}

fn adopt(snapshot: &mut Snapshot, status: TerraformStatus, created: Option<TerraformRun>) {
    if status.runs.current != snapshot.status.runs.current {
        snapshot.pod = Observed::NotRead;
    }
    let mut known = [snapshot.current.take(), snapshot.waiting.take(), created];
    let mut find = |named: &Option<RunRef>| {
        let uid = &named.as_ref()?.uid;
        known.iter_mut().find_map(|run| run.take_if(|run| run.id() == uid))
    };
    (snapshot.current, snapshot.waiting) = (find(&status.runs.current), find(&status.runs.waiting));
    snapshot.status = status;
}

fn starts_pod(next: &Decision) -> bool {
    matches!(next, Decision::Act(Action::StartPod(_)))
}

fn waits(next: &Decision) -> bool {
    matches!(next, Decision::UpdateStatus(record) if matches!(**record, StatusUpdate { then: Then::Wait { .. }, .. }))
}
