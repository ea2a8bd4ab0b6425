//! A `Terraform` object's status: all that the controller remembers about it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    apply_before_merge::PullRequestTree,
    apply_request::ApplyRequest,
    branch_planner_status::{ApplyRequestResult, BranchPlannerStatus},
    conditions::{APPLY, ConditionStatus, Conditions},
    engine::EngineRelease,
    is_default,
    last_read::LastRead,
    local_plans::LocalPlans,
    plan::ChangesDigest,
    reason::Reason,
    run::{RunRef, Trigger},
    run_inputs::{BlobRef, Fingerprint, InputsRef},
    run_status::{HeldLock, Inventory, Phase},
    state_operation::StateOperationsStatus,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TerraformStatus {
    /// The generation that this status describes. It is -1 until the controller has seen the object.
    #[serde(default)]
    pub observed_generation: i64,
    /// `Ready` says what the object is doing or why it is not ready. The other conditions give detail.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    /// The only shard that may act on the object. If absent, the main controller acts on the object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shard: String,
    /// The last value of the annotation `reconcile.fluxcd.io/requestedAt` that was acted on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_handled_reconcile_at: Option<String>,
    /// A digest of the last value of the annotation `nigari.dev/one-off` that has had its run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_handled_one_off: Option<String>,
    /// The last state operation, and what operations mean for later plans.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state_operations: StateOperationsStatus,
    /// How the last `!apply` ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_apply_request: Option<ApplyRequestResult>,
    /// While a pull request holds the object: the newest revision of the followed branch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub branch_revision: Option<String>,
    /// The revision of the last result, successful or not. A commit that changes no input advances this field without a
    /// run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_attempted_revision: Option<String>,
    /// The revision of the last finished plan. A commit that changes no input advances this field without a run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_planned_revision: Option<String>,
    /// The revision of the last successful apply. A commit that changes no input advances this field without a run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_applied_revision: Option<String>,
    /// The generation of the last finished plan, not counting drift checks that found no changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_planned_generation: Option<i64>,
    /// The time of the last finished plan, not counting drift checks that found no changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_plan_at: Option<Time>,
    /// When any run last gave a result. The next drift check is counted from this time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_checked_at: Option<Time>,
    /// When a run last gave a result that was not a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_successful_reconcile_at: Option<Time>,
    /// When the next drift check or retry is due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next_run_at: Option<Time>,
    /// When drift was last found.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_drift_detected_at: Option<Time>,
    /// When drift was last corrected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_applied_by_drift_detection_at: Option<Time>,
    /// How many runs in a row have failed with the current inputs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reconciliation_failures: u32,
    /// The waiting plan, and a record of earlier plans.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: PlanStatus,
    /// The state lock that blocks an apply, and locks that stopped runners may have left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock: LockStatus,
    /// The names of the module's outputs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub available_outputs: Vec<String>,
    /// Where the values of the outputs are stored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs: Option<BlobRef>,
    /// Where the list of resources that `nigari find` searches is stored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Option<BlobRef>,
    /// The resources in state, with `spec.enableInventory`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inventory: Option<Inventory>,
    /// The resources that a killed apply planned to create, and that are not in state. A plan to create any of them
    /// waits for approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub possibly_created: Vec<Created>,
    /// The plan of the killed apply had more changes than are listed, so any plan that creates a resource waits for
    /// approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub possibly_created_more: bool,
    /// `import` blocks for the entries of `possiblyCreated` that have an id. Some types are imported by something other
    /// than their id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub possibly_created_imports: Option<String>,
    /// Set from the takeover of an object from tofu-controller until a run has confirmed tofu-controller's work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takeover: Option<Takeover>,
    /// The runs that may execute. No other run executes, except previews.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs: RunsStatus,
    /// The files and folders outside the module's own that its plans have read. A change to any of them starts a run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_files: Vec<String>,
    /// The engine release that last made a plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub engine: Option<EngineRelease>,
    /// The result of the last run that had one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_result: Option<RunResult>,
    /// The inputs that were last applied, or found to need no change. Destroying on deletion uses them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied: Option<AppliedInputs>,
    /// What the controller last found in the state and the outputs Secret, so that it need not read them again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_read: LastRead,
    /// The notifications that were sent, so that none is sent twice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notified: Notified,
    /// What the history knows already, so that each change is recorded once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recorded: Recorded,
    /// Previews of pull requests, and the commands that were given there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub branch_planner: BranchPlannerStatus,
    /// Previews of working copies, from `nigari plan --local`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub local_plans: LocalPlans,
}

impl TerraformStatus {
    /// Whether there may be infrastructure that this object created.
    pub fn has_applied(&self) -> bool {
        self.applied.is_some() || self.takeover.as_ref().is_some_and(|it| it.was_applied || it.apply_failed)
    }

    /// The pull request that was applied before its merge, until a plan of the followed branch takes its place.
    pub fn holder(&self) -> Option<&PullRequestTree> {
        self.applied.as_ref()?.inputs.pull_request.as_ref()
    }

    /// The `!apply` whose run has yet to end.
    pub fn pending_apply_request(&self) -> Option<&ApplyRequest> {
        let ended = self.last_apply_request.as_ref().map(|result| result.tree.comment);
        self.branch_planner.apply.as_ref().filter(|it| it.withdrawn.is_none() && Some(it.tree.comment) != ended)
    }

    /// The revision that is being planned or applied, or else that of the last result.
    pub fn newest_revision(&self) -> Option<&String> {
        self.runs.revision.as_ref().or(self.last_attempted_revision.as_ref())
    }

    /// The counts of the plan that waits, and whether it undoes drift.
    pub fn waiting_plan(&self) -> Option<String> {
        let cause = if self.plan.is_drift_detection_plan { ". It undoes a change made outside" } else { "" };
        self.plan.summary.as_ref().map(|counts| format!("{counts}{cause}"))
    }

    /// A warning for readers of the outputs, if one applies.
    pub fn outputs_note(&self) -> Option<&'static str> {
        let is_in_sync = self.last_result.as_ref().is_some_and(RunResult::is_in_sync);
        (self.conditions.is(APPLY, ConditionStatus::False) && !is_in_sync)
            .then_some("The last apply did not finish, so the outputs may differ from the state.")
    }

    /// Whether tofu-controller wrote this status, and nigari has not written it since.
    pub fn is_tofu_controllers(&self) -> bool {
        let has_run = self.last_attempted_revision.is_some() || self.last_plan_at.is_some();
        (has_run || self.last_applied_revision.is_some()) && self.runs.count == 0 && self.takeover.is_none()
    }

    /// The run of the state operation that is in progress or waits.
    pub fn state_operation_run(&self) -> Option<&RunRef> {
        self.state_operations.last.as_ref()?.run.as_ref().filter(|run| self.runs.names(&run.uid))
    }

    /// Whether the run with this UID may execute.
    pub fn names(&self, uid: &str) -> bool {
        self.runs.names(uid) || self.previews().any(|run| run.uid == uid)
    }

    /// The runs of pull requests and of working copies.
    pub fn previews(&self) -> impl Iterator<Item = &RunRef> {
        self.branch_planner.previews.iter().map(|preview| &preview.run).chain(self.local_plans.runs())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanStatus {
    /// The id of the waiting plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: Option<String>,
    /// The waiting plan's id without its suffix, if that shorter id also approves the plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending_alias: Option<String>,
    /// The waiting plan's counts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: Option<String>,
    /// The last plan with changes was a plan to destroy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_destroy_plan: bool,
    /// The last plan with changes undoes drift.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_drift_detection_plan: bool,
    /// The id of the last applied plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_applied: Option<String>,
    /// A digest of the last applied plan's actions and values. Kept until a later plan shows that the changes lasted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_applied_actions: Option<String>,
    /// The plan id in `spec.approvePlan` that was last used. An id approves one plan, once, so this value approves no
    /// later plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spent: Option<String>,
    /// The ids, without suffix, of the latest revisions that have had a plan. These ids approve no later plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub planned: Vec<String>,
    /// A plan that was rejected, and is not offered again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejected: Option<Rejection>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rejection {
    pub changes: ChangesDigest,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LockStatus {
    /// The id of the lock that someone else holds, and that blocks a run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: Option<String>,
    /// The id of the last lock that blocked a run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_applied: Option<String>,
    /// The runner pods that stopped without a report. The next run breaks a lock that one of these pods left in a
    /// backend of your own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped_pods: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Takeover {
    /// tofu-controller had applied the object, so its state should exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_applied: bool,
    /// tofu-controller's last apply failed, so a replacement is expected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub apply_failed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunsStatus {
    /// How many runs the object has had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: u64,
    /// The run that is planning or applying.
    #[serde(default, skip_serializing_if = "is_default")]
    pub current: Option<RunRef>,
    /// The revision of the current run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// The run whose plan waits, with no pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: Option<RunRef>,
    /// The status was lost and was rebuilt from the runs, so a new plan is due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recovered: bool,
    /// When the controller found that something other than a run had changed the state. A plan is due until a run has a
    /// result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state_changed_at: Option<Time>,
}

impl RunsStatus {
    pub fn names(&self, uid: &str) -> bool {
        self.current.iter().chain(&self.waiting).any(|run| run.uid == uid)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    /// The run's name.
    pub run: String,
    /// The revision that the run had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// What started the run.
    pub trigger: Trigger,
    /// The phase that the run reached.
    pub phase: Phase,
    /// The result as a machine-readable word.
    pub reason: Reason,
    /// A human-readable description of the result.
    pub message: String,
    /// Warnings about the result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// The lock, in a backend of your own, that the run failed on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock: Option<HeldLock>,
    /// The fingerprint of the run's inputs.
    pub fingerprint: Fingerprint,
    /// If the module reads remote state: a digest of its parents' outputs when the run began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent_outputs: Option<String>,
    /// What the run found, with `spec.terragrunt.listUnits`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub listing: Option<crate::terragrunt::UnitListing>,
    /// The generation of the object that the result is for.
    pub generation: i64,
}

impl RunResult {
    /// Infrastructure was equal to the code.
    pub fn is_in_sync(&self) -> bool {
        matches!(self.phase, Phase::Applied | Phase::NoChanges)
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.phase, Phase::Failed | Phase::Interrupted)
    }

    /// Whether policies stopped the run, and `wanted` has different policies.
    pub fn is_overruled(&self, wanted: &Fingerprint) -> bool {
        [Reason::PolicyDenied, Reason::PolicyFailed].contains(&self.reason)
            && self.fingerprint.policies != wanted.policies
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppliedInputs {
    pub revision: String,
    pub inputs: InputsRef,
    /// The state had resources after the run. If the state later has none, it was lost, and nothing proves that the
    /// resources were destroyed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_resources: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lineage: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub serial: u64,
    /// A checksum of the state's resources.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state_checksum: Option<String>,
    /// The state that the apply produced was never saved to its Secret or backend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unsaved: bool,
    /// The apply was of a pull request, and did not finish.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unfinished: bool,
    /// The apply ended without reading its last state, so a higher serial may be from the apply's own write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_serial_unknown: bool,
    /// The reason why approval was required when a one-off plan was applied. The next full plan with changes waits for
    /// approval for the same reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreviewed_cause: Option<String>,
    /// The names of the pod's environment variables, and of the files that the pod had from Secrets and ConfigMaps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod_inputs: Vec<String>,
    /// The run's UID.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recorded {
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspended: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned_at: Option<String>,
    /// The last change of state by `nigari state`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state_change: Option<String>,
    /// The id of the last `!apply` comment whose hold was ended without a merge.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_hold: Option<u64>,
    /// The values of the `nigari.dev/...-by` annotations that have outlasted their requests, and so name nobody.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spent_names: Vec<String>,
    /// The controller has seen the annotation `nigari.dev/teardown`, and leaves the plan to destroy to a person.
    #[serde(default, skip_serializing_if = "is_default")]
    pub teardown: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notified {
    /// The id of the last waiting plan that a notification was sent for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<String>,
    /// The reason and inputs of the last failure that a notification was sent for, until the object recovers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Created {
    /// The resource's address.
    pub address: String,
    /// The resource's id, if the engine reported the id before it was killed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<String>,
}
