//! What must be read, beyond an object and its runs, before a decision about it. The controller and the simulator both
//! read exactly this, so a decision that needs more fails in the simulator.

use nigari_api::{conditions::Problem, reason::Reason, run::TerraformRun, run_inputs::StateName, run_status::Phase};

use crate::{
    snapshot::Snapshot,
    state_operation::{self, moves::Half},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Reads {
    /// The current run's pod.
    pub pod: bool,
    /// The lock of this state. The error says why the spec names no valid state.
    pub lock: Option<Result<StateName, String>>,
    /// How much to read of the state that `lock` names.
    pub state: StateRead,
    /// The state to compare with the state that the object had: see [`crate::state_check`].
    pub state_to_check: Option<StateName>,
    pub before_apply: bool,
    pub after_apply: bool,
    pub dependants: bool,
    /// The objects that resources are being moved to or from.
    pub others: bool,
    pub inputs: InputsRead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateRead {
    Nothing,
    Digest,
    DigestAndResources,
}

/// Where the desired inputs come from.
#[derive(Clone, Debug, PartialEq)]
pub enum InputsRead {
    /// The current run is applying or has ended, and no input can change that.
    RunIsPastStopping,
    Suspended,
    /// The next action needs no inputs, and a new snapshot follows it.
    AwaitsFinalizer,
    /// The object itself shows that it cannot run.
    Blocked(Problem),
    /// The inputs of the last apply, for a deletion.
    LastApply,
    /// The source and the variables, and before them the parents.
    Newest,
}

impl Reads {
    /// The snapshot's runs and deletion must be filled in already.
    pub fn of(snapshot: &Snapshot) -> Self {
        let (current, switches) = (snapshot.current.as_ref(), &snapshot.switches);
        let has_plan = snapshot.runs().any(|run| run.status().plan.is_some());
        let needs_state =
            snapshot.runs().any(|run| run.status().phase == Phase::Planned) || (snapshot.is_destroying() && !has_plan);
        // A run checks the state itself, and a run that applies is changing it.
        let is_idle = current.is_none()
            && !snapshot.awaits_finalizer()
            && !state_operation::needs_no_inputs(snapshot)
            && !switches.is_clone
            && snapshot.timing.is_ok();
        let may_have_created_resources = |run: &TerraformRun| {
            run.status().lost_track || (run.status().phase.has_ended() && !snapshot.status.possibly_created.is_empty())
        };
        Self {
            pod: current.is_some_and(|run| !run.status().phase.has_ended()),
            lock: locked_state(snapshot),
            state: match (needs_state, snapshot.deletion) {
                (false, _) => StateRead::Nothing,
                (true, None) => StateRead::Digest,
                (true, Some(_)) => StateRead::DigestAndResources,
            },
            state_to_check: snapshot.state_name.clone().ok().filter(|name| is_idle && !name.own_backend),
            before_apply: snapshot.runs().any(TerraformRun::may_be_applied),
            after_apply: current.is_some_and(may_have_created_resources),
            dependants: snapshot.deletion.is_some() || switches.destroy || snapshot.runs().any(|run| run.spec.destroy),
            others: snapshot.runs().any(|run| Half::of(run).is_some())
                || !snapshot.status.state_operations.unfinished_moves.is_empty(),
            inputs: inputs(snapshot),
        }
    }
}

/// A run keeps the state that it was created with, and a deletion destroys the state that was last applied.
fn locked_state(snapshot: &Snapshot) -> Option<Result<StateName, String>> {
    let planned = snapshot.runs().find(|run| run.status().plan.is_some());
    if let Some(run) = planned.or(snapshot.current.as_ref().filter(|run| run.spec.inputs.breaks_glass)) {
        return Some(Ok(run.spec.inputs.state.clone()));
    }
    match &snapshot.status.applied {
        Some(applied) if snapshot.is_destroying() => Some(Ok(applied.inputs.state.clone())),
        Some(_) | None => {
            let awaits_writer = snapshot.status.runs.state_changed_at.is_some() && snapshot.current.is_none();
            (snapshot.is_destroying() || snapshot.switches.may_break_lock || awaits_writer)
                .then(|| snapshot.state_name.clone())
        }
    }
}

fn inputs(snapshot: &Snapshot) -> InputsRead {
    let blocked = |reason, message: &str| InputsRead::Blocked(Problem::new(reason, message));
    let phase = snapshot.current.as_ref().map(|run| run.status().phase);
    if phase.is_some_and(|phase| phase == Phase::Applying || phase.has_ended()) {
        InputsRead::RunIsPastStopping
    } else if snapshot.awaits_finalizer() {
        InputsRead::AwaitsFinalizer
    } else if snapshot.switches.is_clone {
        blocked(
            Reason::LeftoverClone,
            "tofu-controller's branch planner left this copy, which nigari never runs. Delete it and its \
             GitRepository: that destroys nothing",
        )
    } else if let Err(why) = &snapshot.timing {
        blocked(Reason::InvalidSpec, why)
    } else if snapshot.deletion.is_some() {
        InputsRead::LastApply
    } else if snapshot.switches.is_proposed {
        blocked(
            Reason::DependencyNotReady,
            "Its folder is only in a pull request, so it has previews and nothing else until that is merged",
        )
    } else if state_operation::needs_no_inputs(snapshot) {
        InputsRead::Suspended
    } else {
        InputsRead::Newest
    }
}
