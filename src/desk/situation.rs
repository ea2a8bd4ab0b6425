//! What an object is doing, why, and what a person should do next.

use crate::api::{
    conditions::{HEALTH_CHECK, READY, STALLED, Truth, reason},
    run_status::Phase,
    settings::Policy,
    terraform::Terraform,
};

/// In the order in which they deserve attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Standing {
    /// Only a person can mend it.
    Halted,
    /// It is retried.
    Failing,
    NeedsApproval,
    /// It has changes, and only plans.
    Drifted,
    /// It is equal to its code, but a health check fails.
    Unhealthy,
    /// For another object, a lock, or the end of a pause.
    Waiting,
    Running,
    Suspended,
    /// It is equal to a commit that someone went back to.
    Held,
    Ready,
}

impl Standing {
    pub fn word(self) -> &'static str {
        match self {
            Self::Halted => "Halted",
            Self::Failing => "Failing",
            Self::NeedsApproval => "Needs approval",
            Self::Drifted => "Drifted",
            Self::Unhealthy => "Unhealthy",
            Self::Waiting => "Waiting",
            Self::Running => "Running",
            Self::Suspended => "Suspended",
            Self::Held => "Held",
            Self::Ready => "Ready",
        }
    }

    pub fn needs_attention(self) -> bool {
        self <= Self::Unhealthy
    }
}

/// The one thing that is most likely to be wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Nothing,
    /// Review this run's plan.
    Review(String),
    /// Read this run's errors and log.
    Inspect(String),
    /// Watch this run.
    Follow(String),
    /// The message says what to do.
    AsTheMessageSays,
    Reconcile,
    Resume,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Situation {
    pub standing: Standing,
    /// That of `Ready`.
    pub reason: String,
    pub message: String,
    pub next: Next,
}

impl Situation {
    pub fn of(object: &Terraform) -> Self {
        use Standing::*;
        let (fresh, policy) = (Default::default(), Policy::of(object));
        let status = object.status.as_ref().unwrap_or(&fresh);
        let ready =
            status.conditions.get(READY).filter(|_| Some(status.observed_generation) == object.metadata.generation);
        let (truth, why, message) = match ready {
            Some(ready) => (ready.status, ready.reason.as_str(), ready.message.as_str()),
            None => (Truth::Unknown, reason::PROGRESSING, "The controller has yet to see this"),
        };
        let (current, waiting) = (status.runs.current.as_ref(), status.runs.waiting.as_ref());
        let last = status.last_result.as_ref().filter(|last| last.reason == why || why == reason::RETRY_LIMIT);
        let failed = last
            .filter(|last| last.is_failure())
            .map_or(Next::AsTheMessageSays, |last| Next::Inspect(last.run.clone()));
        let is_waiting = [
            reason::DEPENDENCY_NOT_READY,
            reason::LOCK_HELD,
            reason::APPLIES_PAUSED,
            reason::DELETION_BLOCKED_BY_DEPENDANTS,
        ];
        let (standing, next) = match (truth, waiting) {
            _ if policy.suspended && current.is_none() => (Suspended, Next::Resume),
            _ if ready.is_some() && status.conditions.is(STALLED, Truth::True) => (Halted, failed),
            (_, Some(run)) if [reason::PLANNED_WITH_CHANGES, reason::DRIFT_DETECTED].contains(&why) => {
                (if policy.mode.never_applies() { Drifted } else { NeedsApproval }, Next::Review(run.name.clone()))
            }
            (Truth::False, _) if is_waiting.contains(&why) => (Waiting, Next::AsTheMessageSays),
            (Truth::False, _) if last.is_some_and(|last| matches!(last.phase, Phase::Rejected | Phase::Cancelled)) => {
                (Drifted, if policy.held_at.is_some() { Next::Resume } else { Next::Reconcile })
            }
            (Truth::False, _) => (Failing, failed),
            (Truth::Unknown, _) => (Running, current.map_or(Next::Nothing, |run| Next::Follow(run.name.clone()))),
            _ if status.conditions.is(HEALTH_CHECK, Truth::False) => (Unhealthy, Next::AsTheMessageSays),
            _ if policy.held_at.is_some() => (Held, Next::Resume),
            _ => (Ready, Next::Nothing),
        };
        Self { standing, reason: why.into(), message: message.into(), next }
    }
}
