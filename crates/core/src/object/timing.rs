//! When the next check or retry is due. Jitter comes from a hash, so a restart gives the same times.

use std::time::Duration;

use nigari_api::{
    Time,
    conditions::{ConditionStatus, HEALTH_CHECK},
    duration,
};
use nigari_model::spec::settings::Timing;
use nigari_util::digest;

use crate::snapshot::Snapshot;

const MOST_SCHEDULE_JITTER: Duration = Duration::from_secs(5 * 60);

/// A plan that recurs is tried no faster than `interval`, whatever the schedule.
pub fn next_check(snapshot: &Snapshot, timing: &Timing, recurs: bool) -> Time {
    let last = last_checked(snapshot);
    let by_interval = last + timing.interval + jitter(snapshot, timing.interval / 10);
    let by_schedule = timing.schedule.as_ref().and_then(|schedule| {
        let next = schedule.next_after(if recurs { last + timing.interval } else { last })?;
        let period = (schedule.next_after(next)? - next).to_std().ok()?;
        Some(next + jitter(snapshot, (period / 10).min(MOST_SCHEDULE_JITTER)))
    });
    by_schedule.unwrap_or(by_interval)
}

/// Whether `at` stands for a drift check that is turned off.
pub fn is_never(snapshot: &Snapshot, at: Time) -> bool {
    at >= last_checked(snapshot) + duration::LONGEST
}

pub fn next_retry(snapshot: &Snapshot, timing: &Timing) -> Time {
    let doublings = snapshot.status.reconciliation_failures.saturating_sub(1);
    let delay = timing.first_retry.saturating_mul(2u32.saturating_pow(doublings)).min(timing.longest_retry);
    last_checked(snapshot) + delay + jitter(snapshot, delay / 10)
}

/// Failing health checks are retried after a delay equal to the time that they have been failing.
pub fn next_health_check(snapshot: &Snapshot, timing: &Timing) -> Option<Time> {
    let failing =
        snapshot.status.conditions.get(HEALTH_CHECK).filter(|health| health.status == ConditionStatus::False)?;
    let so_far = (last_checked(snapshot) - failing.last_transition_time).to_std().unwrap_or_default();
    Some(last_checked(snapshot) + so_far.max(timing.first_retry).min(timing.longest_retry))
}

pub fn after_refusal(snapshot: &Snapshot) -> Duration {
    let usual = Duration::from_secs(15);
    snapshot.timing.as_ref().map_or(usual, |timing| timing.first_retry.min(usual))
}

fn last_checked(snapshot: &Snapshot) -> Time {
    snapshot.status.last_checked_at.unwrap_or(Time::UNIX_EPOCH)
}

fn jitter(snapshot: &Snapshot, most: Duration) -> Duration {
    let hash = digest::sha256(format!("{}/{}", snapshot.uid, snapshot.status.runs.count));
    let share = f64::from(u16::from_str_radix(&hash[..4], 16).unwrap_or(0)) / f64::from(u16::MAX);
    Duration::from_millis(most.mul_f64(share).as_millis().try_into().unwrap_or(0))
}
