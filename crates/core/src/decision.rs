//! The result of a decision about an object.

use nigari_api::{
    Time,
    conditions::Problem,
    people::{Approvals, SignOff},
    reason::Reason,
    run::{RunRef, TerraformRun, Trigger},
    run_status::{Phase, Stage},
    status::TerraformStatus,
};

use crate::priority::Priority;

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// Carry out the action, then decide again.
    Act(Action),
    UpdateStatus(Box<StatusUpdate>),
}

/// Which of the object's two runs is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    Current,
    Waiting,
}

/// An action that names no run is about the current run.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Add nigari's finalizer, and remove those that tofu-controller kept for dependants.
    AddFinalizer,
    /// Remove the annotation that asked for a state operation, because an id to import can be a secret.
    RemoveStateRequest,
    /// Create a run of the desired inputs, then write the status that [`crate::object::after_start`] gives.
    StartRun(Trigger),
    StartPod(Stage),
    /// Store the module's files for a plan that another pod will apply, in case the source drops them.
    KeepFiles(Which),
    /// Take the run away from its pod. The pod then ends without applying.
    DismissPod {
        /// Why the plan needs a person's approval, for the run's status.
        approval_required: Option<String>,
    },
    /// Delete the pod, so that its runner interrupts the engine once and saves state.
    InterruptPod,
    Approve {
        run: Which,
        by: &'static str,
    },
    /// Replace `spec.signOffs` with this longer list.
    SignOff {
        run: Which,
        sign_offs: Vec<SignOff>,
    },
    /// Write `status.approvals`.
    CountApprovals {
        run: Which,
        approvals: Option<Approvals>,
    },
    TakeLock,
    /// Tell the runner to apply.
    BeginApply,
    ReleaseLock,
    /// Free the lock that someone else holds.
    BreakLock,
    /// Finish a write of state that stopped half way.
    RepairState,
    EndRun {
        run: Which,
        phase: Phase,
        why: Problem,
    },
    WriteOutputs,
    /// Let the deletion finish. `destroyed` means that nothing is left in the object's state.
    RemoveFinalizer {
        event: Option<Event>,
        destroyed: bool,
    },
}

/// A status to write if it differs, and the events to publish once it is written.
#[derive(Clone, Debug, PartialEq)]
pub struct StatusUpdate {
    pub status: TerraformStatus,
    pub events: Vec<Event>,
    pub then: Then,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Then {
    DecideAgain,
    /// Nothing is to be done before `until`, unless something changes.
    Wait {
        until: Option<Time>,
        demand: SlotDemand,
    },
}

/// What an object or a preview needs of the slots that limit runner pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SlotDemand {
    #[default]
    None,
    Queued(Priority),
    /// The pod exists, but cannot start for now.
    Parked,
    Running,
}

/// A Kubernetes Event.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub warning: bool,
    pub reason: Reason,
    pub message: String,
    /// A run that the event also concerns.
    pub run: Option<RunRef>,
}

impl Event {
    pub fn new(warning: bool, reason: Reason, message: impl Into<String>, run: Option<&TerraformRun>) -> Self {
        Self { warning, reason, message: message.into(), run: run.map(TerraformRun::reference) }
    }
}
