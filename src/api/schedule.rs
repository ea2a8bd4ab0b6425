//! A validated cron schedule.

use chrono_tz::Tz;
use croner::Cron;

use super::{Time, terraform::DriftSpec};

#[derive(Clone, Debug)]
pub struct Schedule {
    cron: Cron,
    zone: Tz,
}

impl Schedule {
    pub fn new(spec: &DriftSpec) -> Result<Self, String> {
        let zone = spec.time_zone.as_deref().unwrap_or("UTC");
        let zone = zone.parse().map_err(|_| {
            format!("spec.drift.timeZone {zone:?} is unknown: write a name such as Europe/Paris or America/New_York")
        })?;
        let refusal = |why: &dyn std::fmt::Display| {
            format!("spec.drift.schedule {:?} {why}: write a cron expression such as \"0 6 * * *\"", spec.schedule)
        };
        let cron = spec.schedule.trim().parse().map_err(|error| refusal(&format!("is not valid ({error})")))?;
        let schedule = Self { cron, zone };
        schedule.next_after(Time::UNIX_EPOCH).ok_or_else(|| refusal(&"never comes"))?;
        Ok(schedule)
    }

    pub fn next_after(&self, time: Time) -> Option<Time> {
        let next = self.cron.find_next_occurrence(&time.with_timezone(&self.zone), false).ok()?;
        Some(next.to_utc())
    }
}
