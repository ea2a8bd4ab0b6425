//! What can go wrong, and when.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Evicted,
    Killed,
    OutOfMemory,
    ForceDeleted,
    CutOff,
    DiskFull,
    SidecarExits,
    InputVanishes,
    StatusLost,
    ForgeDown,
    ControllerKilled,
    ApiServerAway,
    NamespaceQuota,
    ControllerQuota,
    KeysLost,
}

impl Fault {
    /// These touch one runner, one object or one repository.
    pub const LOCAL: [Self; 10] = [
        Self::Evicted,
        Self::Killed,
        Self::OutOfMemory,
        Self::ForceDeleted,
        Self::CutOff,
        Self::ForgeDown,
        Self::DiskFull,
        Self::SidecarExits,
        Self::InputVanishes,
        Self::StatusLost,
    ];
    /// These touch every object of the namespace, or of the cluster.
    pub const CLUSTER_WIDE: [Self; 5] =
        [Self::ControllerKilled, Self::ApiServerAway, Self::NamespaceQuota, Self::ControllerQuota, Self::KeysLost];

    /// At [`Moment::Waiting`], it meets the pod that restores the approved plan, and not the plan that waits.
    pub(super) fn needs_pod(self) -> bool {
        use Fault::*;
        match self {
            Evicted | Killed | OutOfMemory | ForceDeleted | CutOff | DiskFull | SidecarExits | InputVanishes => true,
            StatusLost | ForgeDown | ControllerKilled | ApiServerAway | NamespaceQuota | ControllerQuota | KeysLost => {
                false
            }
        }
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
