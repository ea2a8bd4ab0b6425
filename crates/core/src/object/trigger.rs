//! Why and when an idle object has its next run.

use nigari_api::{
    Time,
    conditions::{ConditionStatus, Problem, READY, RECURRING},
    reason::Reason,
    run::Trigger,
    run_inputs::Fingerprint,
    run_status::Phase,
    status::RunResult,
};
use nigari_model::spec::settings::Timing;
use nigari_util::text;

use super::timing;
use crate::snapshot::Snapshot;

/// `desired` is the fingerprint of the inputs at `revision`.
pub fn next_run(snapshot: &Snapshot, revision: &str, desired: &Fingerprint, timing: &Timing) -> (Trigger, Time) {
    let Some(last) = &snapshot.status.last_result else { return (Trigger::Created, snapshot.now) };
    if let Some(trigger) =
        by_inputs(snapshot, last, revision, desired).or_else(|| by_last_result(snapshot, last, desired))
    {
        return (trigger, snapshot.now);
    }
    // The same plan would be denied again until the infrastructure has changed, so it is retried only as often as a
    // drift check.
    if last.reason == Reason::PolicyDenied {
        return (Trigger::Retry, timing::next_check(snapshot, timing, false));
    }
    if last.is_failure() {
        return (Trigger::Retry, timing::next_retry(snapshot, timing));
    }
    // Destroying on deletion needs a copy of the module's files, and only a run stores one.
    let lacks_files =
        snapshot.status.applied.as_ref().is_some_and(|it| it.inputs.files.is_none() && !it.inputs.files_too_large);
    if last.is_in_sync() && snapshot.switches.destroys() && lacks_files {
        return (Trigger::Spec, snapshot.now);
    }
    let check = timing::next_check(snapshot, timing, snapshot.status.conditions.is(RECURRING, ConditionStatus::True));
    let health_check = timing::next_health_check(snapshot, timing).filter(|_| last.is_in_sync());
    (Trigger::Schedule, health_check.map_or(check, |at| at.min(check)))
}

fn by_inputs(snapshot: &Snapshot, last: &RunResult, revision: &str, desired: &Fingerprint) -> Option<Trigger> {
    // A change of policies matters only to a result that policies stopped: see `by_last_result`.
    let Fingerprint { files, variables, spec, policies: _, pull_request, comment } = desired;
    if *comment != 0 && *comment != last.fingerprint.comment {
        Some(Trigger::Comment)
    } else if last.fingerprint != *desired && snapshot.switches.has_one_off {
        Some(Trigger::OneOff)
    } else if last.fingerprint.spec != *spec {
        // The fingerprint of a one-off plan includes its options, so the next run differs from it with no edit.
        let follows_one_off = last.trigger == Trigger::OneOff && last.generation == snapshot.generation;
        Some(match (&snapshot.switches.pinned_at, follows_one_off) {
            (Some(_), _) => Trigger::Rollback,
            (None, true) => Trigger::Replan,
            (None, false) => Trigger::Spec,
        })
    } else if last.fingerprint.pull_request != *pull_request {
        Some(Trigger::Commit)
    } else if last.fingerprint.files != *files {
        // At the same revision, the last plan has read files that did not count as inputs yet.
        let is_same_revision = snapshot.status.last_attempted_revision.as_deref() == Some(revision);
        Some(if is_same_revision && !snapshot.status.read_files.is_empty() { Trigger::Replan } else { Trigger::Commit })
    } else {
        let has_other_outputs = last.parent_outputs.as_ref().is_some_and(|had| *had != snapshot.parent_outputs);
        (has_other_outputs || last.fingerprint.variables != *variables).then_some(Trigger::Variables)
    }
}

fn by_last_result(snapshot: &Snapshot, last: &RunResult, desired: &Fingerprint) -> Option<Trigger> {
    // After a stall on the state, the state that ended the stall may differ from the state that the last result was
    // for.
    let has_other_state = snapshot.status.conditions.get(READY).is_some_and(|ready| {
        matches!(ready.reason, Reason::StateLost | Reason::StateNotSaved | Reason::StateUnreadable)
            && !(last.is_failure() && last.reason == ready.reason)
    });
    if snapshot.has_new_request() {
        Some(Trigger::Request)
    } else if last.phase == Phase::Superseded
        || snapshot.status.runs.recovered
        || last.is_overruled(desired)
        || has_other_state
    {
        Some(Trigger::Replan)
    } else {
        // An edit may fix a failure without changing an input, as a longer timeout does.
        (last.is_failure() && last.generation != snapshot.generation).then_some(Trigger::Spec)
    }
}

/// Once the attempts are used up, any commit allows more attempts, even a commit that changes no input.
pub fn within_attempts(
    snapshot: &Snapshot,
    next: (Trigger, Time),
    revision: &str,
    timing: &Timing,
) -> Result<(Trigger, Time), Problem> {
    let failures = snapshot.status.reconciliation_failures;
    let message = match timing.attempts.filter(|attempts| failures >= *attempts) {
        Some(0) => "spec.remediation.retries is 0, which allows no run: raise it, or remove spec.remediation".into(),
        Some(_) if matches!(next.0, Trigger::Retry | Trigger::Created) && !snapshot.has_new_request() => {
            if snapshot.status.last_attempted_revision.as_deref() != Some(revision) {
                return Ok((Trigger::Commit, snapshot.now));
            }
            let error = snapshot.status.last_result.as_ref().map(|last| text::sentence(&last.message));
            format!(
                "{} spec.remediation.retries is used up, after {failures} {}. To try again, push a commit, \
                 edit the spec, or run: {}",
                error.unwrap_or_default(),
                if failures == 1 { "failure" } else { "failures" },
                snapshot.reconcile_command()
            )
        }
        Some(_) | None => return Ok(next),
    };
    Err(Problem::new(Reason::RetryLimitReached, message))
}
