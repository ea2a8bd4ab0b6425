//! Waiting for a registry or a release server that is down. A new leader's mirror is empty, and an approved plan that
//! failed for that reason would need another approval.

use std::time::Duration;

use nigari_api::run_status::Stage;
use tokio::time::{Instant, sleep};

use crate::{deadline::Deadline, error::Result, log::Log, stop::Stop};

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct RegistryWait<'a> {
    /// What the pod is for.
    pub stage: Stage,
    pub deadline: Deadline,
    pub stop: &'a Stop,
    pub log: &'a Log,
}

impl RegistryWait<'_> {
    /// Returns whether to try again, after `earlier` waits.
    pub async fn wait(&self, earlier: u32, why: &str) -> Result<bool> {
        let left = self.deadline.at.saturating_duration_since(Instant::now());
        let Some(pause) = pause(self.stage, earlier, left) else { return Ok(false) };
        self.log.write(&format!("The approved plan waits, and the download is tried again in {pause:?}: {why}"));
        self.stop.unless_requested(sleep(pause)).await.map(|()| true)
    }
}

/// A run that only plans fails at once, which frees its slot and shows the cause. The last attempt has time to end, so
/// that the run's message has the cause and not a timeout.
fn pause(stage: Stage, earlier: u32, left: Duration) -> Option<Duration> {
    let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(earlier)).min(LONGEST_PAUSE);
    (stage == Stage::Apply && 2 * pause < left).then_some(pause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_approved_plan_waits_and_only_within_its_timeout() {
        let seconds = |stage, earlier, left| pause(stage, earlier, Duration::from_secs(left)).map(|it| it.as_secs());
        assert_eq!([0, 1, 5, 99].map(|earlier| seconds(Stage::Apply, earlier, 1_800)), [2, 4, 60, 60].map(Some));
        assert_eq!([seconds(Stage::Plan, 0, 1_800), seconds(Stage::Apply, 5, 120)], [None, None]);
    }
}
