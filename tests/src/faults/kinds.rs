//! What can go wrong, and when.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Evicted,
    Killed,
    OutOfMemory,
    ForceDeleted,
    CutOff,
    ForgeDown,
    ControllerKilled,
    ApiServerAway,
}

impl Fault {
    /// These touch one runner or one repository.
    pub const LOCAL: [Self; 6] =
        [Self::Evicted, Self::Killed, Self::OutOfMemory, Self::ForceDeleted, Self::CutOff, Self::ForgeDown];
    pub const CLUSTER_WIDE: [Self; 2] = [Self::ControllerKilled, Self::ApiServerAway];

    pub(super) fn hits_runner(self) -> bool {
        !matches!(self, Self::ForgeDown | Self::ControllerKilled | Self::ApiServerAway)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    /// The engine is reading a data source.
    Plan,
    /// A plan is on offer. It has no pod, so a runner's fault hits the one that restores it after the approval.
    Waiting,
    /// Some resources are made, one is being made, and one is to come.
    Apply,
    /// All resources are made, and the API server is in the middle of writing the state.
    Saving,
}

impl Moment {
    pub const ALL: [Self; 4] = [Self::Plan, Self::Waiting, Self::Apply, Self::Saving];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Auto,
    Manual,
}
