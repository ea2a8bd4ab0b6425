//! Which runs get a pod first, and what an object says while it waits for a pod.

use nigari_api::{conditions::Problem, reason::Reason};

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    Apply,
    Commit,
    Preview,
    Drift,
}

impl Priority {
    pub const ALL: [Self; 4] = [Self::Apply, Self::Commit, Self::Preview, Self::Drift];

    pub fn word(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Commit => "commit",
            Self::Preview => "preview",
            Self::Drift => "drift",
        }
    }
}

/// A place in the queue, the first first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Apply,
    /// A drift check that was moved up, because of [`is_drift_overdue`].
    OverdueDrift,
    Commit,
    Preview,
    Drift,
}

impl Rank {
    pub const ALL: [Self; 5] = [Self::Apply, Self::OverdueDrift, Self::Commit, Self::Preview, Self::Drift];

    pub fn of(priority: Priority) -> Self {
        match priority {
            Priority::Apply => Self::Apply,
            Priority::Commit => Self::Commit,
            Priority::Preview => Self::Preview,
            Priority::Drift => Self::Drift,
        }
    }

    pub fn priority(self) -> Priority {
        match self {
            Self::Apply => Priority::Apply,
            Self::Commit => Priority::Commit,
            Self::Preview => Priority::Preview,
            Self::OverdueDrift | Self::Drift => Priority::Drift,
        }
    }

    /// A run starts only while fewer slots than this are in use. A quarter of each cap is closed to previews and drift
    /// checks, so that a commit need not wait for them to end.
    pub fn limit(self, cap: usize) -> usize {
        if self <= Self::Commit { cap } else { cap - cap / 4 }
    }
}

/// How many other runs may start ahead of a drift check while drift checks have less than their share.
pub const MOST_STARTS_AHEAD: usize = 3;

/// Whether the oldest drift check goes before commits, which could otherwise take every slot for ever. `checks` is how
/// many drift checks have a slot under `cap`, or were moved up already. The share is small, so that checks which hang
/// cannot take the slots that are kept for commits.
pub fn is_drift_overdue(cap: usize, checks: usize, starts_ahead: usize) -> bool {
    starts_ahead >= MOST_STARTS_AHEAD && checks < (cap / 8).max(1)
}

/// The cap that keeps a pod from starting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Full {
    Overall(usize),
    Namespace(usize),
}

/// For each priority, why the queue would not admit a pod of one object now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capacity(pub [Option<Full>; 4]);

impl Capacity {
    pub fn refuses(&self, priority: Priority) -> Option<Full> {
        self.0[priority as usize]
    }
}

impl Full {
    /// The message gives no position in the queue, or every queued object would write its status whenever an object
    /// left the queue.
    pub fn problem(self, priority: Priority) -> Problem {
        let (reason, cap) = match self {
            Self::Overall(limit) => (Reason::RunLimit, format!("maxConcurrentRuns is {limit}")),
            Self::Namespace(limit) => (Reason::NamespaceRunLimit, format!("maxRunsPerNamespace is {limit}")),
        };
        let (what, after) = match priority {
            Priority::Apply => ("apply", "earlier applies"),
            Priority::Commit => ("plan", "approved applies and earlier plans"),
            Priority::Preview | Priority::Drift => ("check", "applies, plans and previews"),
        };
        let message = format!("Queued: the {what} waits for a free slot, after {after}. The chart value {cap}");
        Problem::new(reason, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drift_checks_are_owed_an_eighth_of_the_slots_and_at_least_one() {
        let share = |cap| (0..).take_while(|checks| is_drift_overdue(cap, *checks, MOST_STARTS_AHEAD)).count();
        assert_eq!([1, 4, 16, 100].map(share), [1, 1, 2, 12]);
        assert!(!is_drift_overdue(16, 0, MOST_STARTS_AHEAD - 1));
    }
}
