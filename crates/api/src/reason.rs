//! The reasons in conditions, events and runs. `docs/status.md` says what each means.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use strum::{AsRefStr, Display, EnumIter, EnumString};

/// Reasons that tofu-controller also has keep its spelling, because scripts match them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, AsRefStr, Display, EnumIter, EnumString)]
#[serde(from = "String", into = "String")]
pub enum Reason {
    /// A run that has not ended has no reason.
    #[default]
    #[strum(serialize = "")]
    None,
    Progressing,
    #[strum(serialize = "ProgressingWithRetry")]
    Retrying,
    RunLimit,
    NamespaceRunLimit,
    Suspended,
    #[strum(serialize = "TerraformPlannedWithChanges")]
    PlannedWithChanges,
    #[strum(serialize = "TerraformPlannedNoChanges")]
    PlannedNoChanges,
    #[strum(serialize = "TerraformPlanSucceed")]
    PlanSucceeded,
    #[strum(serialize = "TerraformAppliedSucceed")]
    Applied,
    #[strum(serialize = "TerraformDestroySucceed")]
    Destroyed,
    #[strum(serialize = "TerraformAppliedFail")]
    ApplyConditionFailed,
    #[strum(serialize = "TerraformOutputsAvailable")]
    OutputsAvailable,
    #[strum(serialize = "TerraformOutputsWritten")]
    OutputsWritten,
    NoDrift,
    DriftDetected,
    DriftCorrected,
    CheckFailed,
    PlanRecurs,
    Approved,
    ApprovalRefused,
    ApprovalSpent,
    PlanRejected,
    PlanSuperseded,
    SameChanges,
    RunCancelled,
    RunInterrupted,
    RunnerFailed,
    RunnerNotStarted,
    InvalidSpec,
    AccessDenied,
    ArtifactFailed,
    #[strum(serialize = "VarsGenerationFailed")]
    VarsFailed,
    ServiceAccountNotFound,
    #[strum(serialize = "TFExecNewFailed")]
    EngineFailed,
    #[strum(serialize = "TFExecInitFailed")]
    InitFailed,
    #[strum(serialize = "TFExecPlanFailed")]
    PlanFailed,
    #[strum(serialize = "TFExecApplyFailed")]
    ApplyFailed,
    #[strum(serialize = "OutputsWritingFailed")]
    OutputsFailed,
    #[strum(serialize = "TFExecDestroyFailed")]
    DestroyFailed,
    #[strum(serialize = "TFExecOutputFailed")]
    OutputReadFailed,
    #[strum(serialize = "DriftDetectionFailed")]
    DriftCheckFailed,
    #[strum(serialize = "TemplateGenerationFailed")]
    TemplateFailed,
    #[strum(serialize = "SelectWorkspaceFailed")]
    WorkspaceFailed,
    #[strum(serialize = "PostPlanningWebhookFailed")]
    WebhookFailed,
    PolicyDenied,
    PolicyFailed,
    HookFailed,
    #[strum(serialize = "HealthChecksSucceed")]
    Healthy,
    #[strum(serialize = "HealthChecksFailed")]
    Unhealthy,
    RetryLimitReached,
    RunnerQuotaExhausted,
    ForceUnlock,
    GlassBroken,
    TakenOver,
    ShardChanged,
    LeftoverClone,
    BackendNotChosen,
    EngineNotChosen,
    TerragruntNotChosen,
    TerragruntFailed,
    StateTooLarge,
    StateUnreadable,
    StateNotSaved,
    StateLost,
    StateRepaired,
    StateChanged,
    StateOperationFailed,
    AddressNotFound,
    MoveInProgress,
    MoveUnfinished,
    PossiblyCreated,
    AppliesPaused,
    WindowClosed,
    StateShared,
    FolderShared,
    StatusRecovered,
    LockHeld,
    HeldByPullRequest,
    DependencyNotReady,
    RolledOut,
    NoFolders,
    ObjectFailed,
    ObjectRefused,
    ObjectRemoved,
    DependencyCycle,
    #[strum(serialize = "DeletionBlockedByDependantsReason")]
    DeletionBlockedByDependants,
    DeletionBlocked,
    BranchPlannerFailed,
    InfrastructureKept,
    ReconciliationFailed,
    /// Written by tofu-controller, or by a later release of nigari.
    #[strum(default, transparent)]
    Other(String),
}

/// Whether a reason needs a person to act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The reason reports progress, a result or a person's own action.
    Information,
    /// `Ready` is false until something else ends, and then becomes true without anyone's help.
    Wait,
    /// Something failed, and is tried again.
    Failure,
    /// Nothing is tried again until a person fixes the cause. The object is `Stalled`.
    Stall,
}

impl Reason {
    pub fn class(&self) -> Class {
        match self {
            Self::DependencyNotReady
            | Self::LockHeld
            | Self::HeldByPullRequest
            | Self::MoveInProgress
            | Self::AppliesPaused
            | Self::WindowClosed
            | Self::DeletionBlockedByDependants => Class::Wait,
            Self::InvalidSpec
            | Self::AccessDenied
            | Self::DependencyCycle
            | Self::StateShared
            | Self::FolderShared
            | Self::StateNotSaved
            | Self::StateLost
            | Self::MoveUnfinished
            | Self::RetryLimitReached
            | Self::LeftoverClone => Class::Stall,
            Self::Progressing
            | Self::Retrying
            | Self::RunLimit
            | Self::NamespaceRunLimit
            | Self::Suspended
            | Self::PlannedWithChanges
            | Self::PlannedNoChanges
            | Self::PlanSucceeded
            | Self::Applied
            | Self::Destroyed
            | Self::OutputsAvailable
            | Self::OutputsWritten
            | Self::NoDrift
            | Self::DriftDetected
            | Self::DriftCorrected
            | Self::PlanRecurs
            | Self::Approved
            | Self::ApprovalSpent
            | Self::PlanRejected
            | Self::PlanSuperseded
            | Self::SameChanges
            | Self::RunCancelled
            | Self::Healthy
            | Self::ForceUnlock
            | Self::GlassBroken
            | Self::TakenOver
            | Self::ShardChanged
            | Self::StateRepaired
            | Self::StateChanged
            | Self::StatusRecovered
            | Self::RolledOut
            | Self::ObjectRemoved
            | Self::InfrastructureKept
            | Self::None => Class::Information,
            Self::ApplyConditionFailed
            | Self::CheckFailed
            | Self::ApprovalRefused
            | Self::RunInterrupted
            | Self::RunnerFailed
            | Self::RunnerNotStarted
            | Self::ArtifactFailed
            | Self::VarsFailed
            | Self::ServiceAccountNotFound
            | Self::EngineFailed
            | Self::InitFailed
            | Self::PlanFailed
            | Self::ApplyFailed
            | Self::OutputsFailed
            | Self::DestroyFailed
            | Self::OutputReadFailed
            | Self::DriftCheckFailed
            | Self::TemplateFailed
            | Self::WorkspaceFailed
            | Self::WebhookFailed
            | Self::PolicyDenied
            | Self::PolicyFailed
            | Self::HookFailed
            | Self::Unhealthy
            | Self::RunnerQuotaExhausted
            | Self::BackendNotChosen
            | Self::EngineNotChosen
            | Self::TerragruntNotChosen
            | Self::TerragruntFailed
            | Self::StateTooLarge
            | Self::StateUnreadable
            | Self::StateOperationFailed
            | Self::AddressNotFound
            | Self::PossiblyCreated
            | Self::NoFolders
            | Self::ObjectFailed
            | Self::ObjectRefused
            | Self::DeletionBlocked
            | Self::BranchPlannerFailed
            | Self::ReconciliationFailed
            | Self::Other(_) => Class::Failure,
        }
    }

    pub fn as_str(&self) -> &str {
        self.as_ref()
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Reason> for String {
    fn from(reason: Reason) -> Self {
        reason.to_string()
    }
}

/// Any text, so that a CRD accepts the reasons of other releases.
impl JsonSchema for Reason {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Reason".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use strum::IntoEnumIterator;

    use super::*;

    fn known() -> impl Iterator<Item = Reason> {
        Reason::iter().filter(|reason| !matches!(reason, Reason::None | Reason::Other(_)))
    }

    #[test]
    fn every_reason_is_read_back_as_it_was_written() {
        for reason in known().chain([Reason::None, Reason::Other("FromTheFuture".into())]) {
            assert_eq!(json!(reason), reason.as_str());
            assert_eq!(serde_json::from_value::<Reason>(json!(reason)).unwrap(), reason);
        }
        assert_eq!(Reason::PlanFailed.as_str(), "TFExecPlanFailed");
    }

    #[test]
    fn the_docs_explain_every_reason() {
        let page = include_str!("../../../docs/status.md");
        let missing = Vec::from_iter(known().filter(|reason| !page.contains(&format!("`{reason}`"))));
        assert_eq!(missing, []);
    }

    #[test]
    fn the_health_script_for_argo_cd_knows_exactly_the_waits() {
        let script = include_str!("../../../deploy/argocd/health.lua");
        let mut listed = Vec::from_iter(script.lines().filter_map(|line| line.trim().strip_suffix(" = true,")));
        let mut waits = Vec::from_iter(known().filter(|it| it.class() == Class::Wait).map(String::from));
        listed.sort();
        waits.sort();
        assert_eq!(listed, waits);
    }
}
