//! The next step for an object, as passed to the code that writes the object's status.

use nigari_api::{Time, conditions::Problem, reason::Reason, run_status::Phase};

use crate::decision::{Action, Which};

pub enum Step {
    Act(Action),
    /// The status must record this progress before anything else is done.
    Record(Progress),
    Wait(Wait),
}

pub enum Progress {
    /// The status is still tofu-controller's.
    TakenOver,
    /// The status was lost, and can be rebuilt from the object's runs.
    StatusRecovered,
    /// Something other than a run has written the state.
    StateChanged,
    /// The new, complete list of files that plans were seen to read.
    FilesRead(Vec<String>),
    /// The current run becomes the waiting run.
    PlanWaits,
    /// The waiting run is approved, and becomes the current run.
    PlanResumes,
    RunEnded(Which),
    /// The run was removed by force.
    RunLost(Which),
    /// The request for a state operation gets no run, for this reason.
    OperationRefused(String),
    /// The ids of the unfinished moves that their other objects have settled.
    MovesSettled(Vec<String>),
}

/// Nothing is to be done for now.
pub struct Wait {
    pub activity: Activity,
    /// The request for a run is marked as handled, and is not acted on later.
    pub answers_request: bool,
    /// A new value for `status.nextRunAt`.
    pub next_run_at: Option<Option<Time>>,
    /// The last result is valid for this revision too, because its inputs are the same.
    pub same_result_at: Option<String>,
    pub is_applying: bool,
}

/// What `Ready` is to say.
pub enum Activity {
    /// `Ready` keeps its value, because something that it depends on is not known yet.
    Unchanged,
    Working(String),
    Blocked(Problem),
    /// The waiting plan, or else the last result.
    Settled,
}

impl Wait {
    pub fn new(activity: Activity) -> Self {
        Self { activity, answers_request: false, next_run_at: None, same_result_at: None, is_applying: false }
    }

    pub fn answering_request(self) -> Self {
        Self { answers_request: true, ..self }
    }

    pub fn with_next_run(self, at: Option<Time>) -> Self {
        Self { next_run_at: Some(at), ..self }
    }

    /// The problem also answers a request for a run.
    pub fn blocked(problem: Problem) -> Self {
        Self::new(Activity::Blocked(problem)).answering_request()
    }
}

impl Step {
    pub fn wait(activity: Activity) -> Self {
        Self::Wait(Wait::new(activity))
    }

    pub fn end_run(run: Which, phase: Phase, reason: Reason, message: impl AsRef<str>) -> Self {
        Self::Act(Action::EndRun { run, phase, why: Problem::new(reason, message) })
    }
}
