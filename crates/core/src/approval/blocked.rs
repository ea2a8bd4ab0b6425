//! The reasons why a plan is not applied yet, though it is approved or would be.

use nigari_api::{conditions::Problem, reason::Reason, run::TerraformRun};
use nigari_model::spec::windows::ClosedWindow;

use crate::{
    fleet::Parents,
    snapshot::{Desired, NotRead, Snapshot, StateView},
    state_operation::moves::{self, Half},
};

#[derive(Clone, Debug, PartialEq)]
pub enum ApplyBlocked {
    Suspended,
    /// The plan changes resources that a move may have left in two states. The text says what to do.
    MoveUnfinished(String),
    Paused(String),
    Window(ClosedWindow),
    Parent(Problem),
    Inputs(Problem),
    /// Someone else holds the lock. The text describes the lock.
    Locked(String),
    StateUnreadable(Problem),
    /// Until the source answers, the plan may be out of date.
    SourceUnknown,
    ParentLagging(Problem),
    /// It comes last, because the destination of a move takes it to mean that nothing else blocks the source.
    OtherHalf(Problem),
}

pub enum Delay {
    /// The blocker should end in moments, so the plan keeps its pod and `Ready` shows progress with this message.
    Brief(String),
    /// The plan gives up its pod, and `Ready` is false.
    Long(Problem),
}

impl ApplyBlocked {
    /// The first reason that applies to a plan that may be applied, in the order of the variants.
    pub fn of(snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<Self>, NotRead> {
        let blocked = |reason| Ok(Some(reason));
        let is_operation = run.is_state_operation();
        if snapshot.switches.suspended && !is_operation {
            return blocked(Self::Suspended);
        }
        if let Some(unfinished) = moves::touched_by(snapshot, run) {
            return blocked(Self::MoveUnfinished(unfinished.message.clone()));
        }
        if let Some(why) = &snapshot.before_apply.get()?.pause {
            return blocked(Self::Paused(why.clone()));
        }
        if let Some(window) = closed_window(snapshot) {
            return blocked(Self::Window(window));
        }
        let parents = match &snapshot.desired {
            _ if run.is_for_deletion() || is_operation => None,
            Desired::Inputs { .. } => Some(snapshot.parents.get()?),
            // The inputs block the apply, whatever the parents are.
            Desired::Unknown | Desired::Blocked(_) => snapshot.parents.if_read(),
        };
        let lagging = match parents {
            Some(Parents::NotReady(problem) | Parents::Missing(problem)) => {
                return blocked(Self::Parent(problem.clone()));
            }
            Some(Parents::Lagging(problem)) => Some(Self::ParentLagging(problem.clone())),
            Some(Parents::Ready) | None => None,
        };
        // An operation writes a state that is made already, so only another owner of the state matters to it.
        if let Desired::Blocked(problem) = &snapshot.desired
            && (!is_operation || problem.reason == Reason::StateShared)
        {
            return blocked(Self::Inputs(problem.clone()));
        }
        if let Some(lock) = snapshot.foreign(snapshot.lock.get()?) {
            return blocked(Self::Locked(lock.description.clone()));
        }
        if let StateView::Unreadable(problem) = snapshot.state.get()? {
            return blocked(Self::StateUnreadable(problem.clone()));
        }
        if let Some(half) = Half::of(run) {
            return Ok(half.wait_before_write(snapshot)?.map(Self::OtherHalf));
        }
        Ok((snapshot.desired == Desired::Unknown && !is_operation).then_some(Self::SourceUnknown).or(lagging))
    }

    pub fn delay(self) -> Delay {
        match self {
            Self::Suspended => {
                Delay::Long(Problem::new(Reason::Suspended, "Suspended: set spec.suspend to false to go on"))
            }
            Self::Paused(why) => Delay::Long(Problem::new(Reason::AppliesPaused, why)),
            Self::Window(window) => Delay::Long(Problem::new(Reason::WindowClosed, window.message)),
            Self::Locked(description) => Delay::Long(Problem::new(Reason::LockHeld, description)),
            Self::MoveUnfinished(advice) => Delay::Long(Problem::new(Reason::MoveUnfinished, advice)),
            Self::Parent(problem)
            | Self::OtherHalf(problem)
            | Self::Inputs(problem)
            | Self::StateUnreadable(problem) => Delay::Long(problem),
            Self::SourceUnknown => Delay::Brief("Fetching the source".into()),
            Self::ParentLagging(problem) => Delay::Brief(problem.message),
        }
    }
}

/// Why `spec.windows` lets no apply start now. `None` also if the object has no plan to apply.
pub fn closed_window(snapshot: &Snapshot) -> Option<ClosedWindow> {
    let timing = snapshot.timing.as_ref().ok().filter(|_| snapshot.runs().any(TerraformRun::may_be_applied))?;
    timing.windows.closure_at(snapshot.now)
}
