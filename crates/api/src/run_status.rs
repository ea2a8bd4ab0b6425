//! A run's status, and its allowed transitions.

use nigari_util::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    apply_results::ApplyResults,
    checks::Health,
    conditions::{self, ConditionStatus, Conditions, Problem},
    engine::EngineRelease,
    hooks::HookReport,
    is_default,
    names::ObjectKey,
    people::Approvals,
    plan::{Diagnostic, PlanSummary, Severity},
    reason::Reason,
    run_inputs::{BlobRef, InputsRef},
    terragrunt::UnitListing,
};

pub const FILES_TOO_LARGE: &str =
    "The module's files are too large to keep, so a later apply or destroy needs the repository.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Planning,
    Planned,
    Applying,
    NoChanges,
    Applied,
    Failed,
    Interrupted,
    Superseded,
    Rejected,
    Cancelled,
}

impl Phase {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Planning | Self::Planned | Self::Applying)
    }
}

/// What a pod was started for. A pod that plans also applies if the plan is approved at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Stage {
    Plan,
    Apply,
}

impl Stage {
    pub fn word(self) -> &'static str {
        if self == Self::Plan { "plan" } else { "apply" }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunPod {
    pub name: String,
    pub uid: String,
    pub stage: Stage,
    pub created_at: Time,
    /// The digest of the key that the runner bound. No other key can act for the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_digest: Option<String>,
    /// The runner has the saved plan, and waits for the instruction to apply it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready: bool,
    /// The runner has reported its plan without the diff, and will upload the diff separately.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "owesDiff")]
    pub is_diff_pending: bool,
    /// The Secret `nigari-keys` was replaced, and the runner has not reached the gateway since, so it may lack the new
    /// CA certificate.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "lacksAuthority")]
    pub lacks_ca: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalRefusal {
    /// The API server's message.
    pub message: String,
    pub at: Time,
    /// How many refusals there have been.
    pub count: u32,
}

/// The outputs in the state that a runner last saw.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OutputsRef {
    pub names: Vec<String>,
    /// Where the outputs are stored, in the controller's namespace.
    pub blob: BlobRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TerraformRunStatus {
    /// The generation that this status describes.
    #[serde(default)]
    pub observed_generation: i64,
    /// The run's phase.
    #[serde(default)]
    pub phase: Phase,
    /// Why the run ended as it did, as a machine-readable word.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Reason,
    /// A human-readable description of the run's progress or result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// `Ready`, and `Stalled` after a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    /// When the runner began to plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started_at: Option<Time>,
    /// When the plan was finished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub planned_at: Option<Time>,
    /// When the lock was taken for the apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub apply_started_at: Option<Time>,
    /// When the run ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finished_at: Option<Time>,
    /// The engine release that made the plan. The same release applies the plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub engine: Option<EngineRelease>,
    /// The id to approve.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_id: Option<String>,
    /// What the plan would do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<PlanSummary>,
    /// The engine's first errors and warnings, and the first denials of policies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub diagnostics: Vec<Diagnostic>,
    /// The `check` blocks that failed in the plan or, once the plan is applied, in the apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_checks: Option<Vec<String>>,
    /// What became of each resource, if the apply did not finish.
    #[serde(default, skip_serializing_if = "is_default")]
    pub apply_results: Option<ApplyResults>,
    /// The files and folders outside the module's own that the plan read. `.` stands for all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_files: Option<Vec<String>>,
    /// The module reads the state of another module.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reads_remote_state: bool,
    /// What the run found, with `spec.terragrunt.listUnits`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub listing: Option<UnitListing>,
    /// Warnings about the run's result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// Why the `afterApply` hooks failed. The run is `Applied` even so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hook_failures: Vec<String>,
    /// The reports that hooks wrote.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reports: Vec<HookReport>,
    /// The reason why the plan needs a person's approval, even under `approvePlan: auto` or `force`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "caution")]
    pub approval_required: Option<String>,
    /// Present if the plan needs several people, or someone other than its authors.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals: Option<Approvals>,
    /// The last time that admission refused the controller's approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refusal: Option<ApprovalRefusal>,
    /// The saved plan and the files that go with it, kept until the run ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub saved_plan: Option<BlobRef>,
    /// Where the module's files are stored, if they were first stored when the plan had to wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Option<BlobRef>,
    /// The module's files exceed the size limit, and were not stored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files_too_large: bool,
    /// The first keys that a template used and that its data lacks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missing_keys: Vec<String>,
    /// The names of the pod's environment variables, and of the files that the pod has from Secrets and ConfigMaps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod_inputs: Vec<String>,
    /// The variables of vanished inputs that the module does not declare.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undeclared_variables: Vec<String>,
    /// The plan has sensitive values that are unknown until the apply, so the apply's log is withheld until they can be
    /// masked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub makes_secrets: Option<bool>,
    /// A preview's plan as the engine shows it, masked. `nigari plan` prints it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_text: Option<BlobRef>,
    /// The plan by resource and attribute, without its sensitive values. The diff is kept as long as the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub diff: Option<BlobRef>,
    /// The outputs in the state that the runner last saw.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs: Option<OutputsRef>,
    /// Whether the state that the runner last saw has resources.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_resources: Option<bool>,
    /// The lineage of the state that the runner last saw.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lineage: Option<String>,
    /// The serial of the state that the runner last saw.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serial: Option<u64>,
    /// A checksum of the resources in the state that the runner last saw. Absent if the state is encrypted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state_checksum: Option<String>,
    /// The serial of the state that the apply started from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub planned_serial: Option<u64>,
    /// A checksum of the resources in the state that the apply started from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub planned_checksum: Option<String>,
    /// The engine's last state was not saved, or is incomplete, so the apply may have created resources that are not in
    /// state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost_track: bool,
    /// Where the list of the resources in state is stored, in the controller's namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Option<BlobRef>,
    /// The resources in state, with `spec.enableInventory`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inventory: Option<Inventory>,
    /// The result of the health checks, if they ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub health: Option<Health>,
    /// The lock, in a backend of your own, that the run failed on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock: Option<HeldLock>,
    /// Why the apply's state cannot be saved yet. The runner keeps trying.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unsaved: Option<String>,
    /// The one pod that may act for the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: Option<RunPod>,
    /// How many pods the run has had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pods_started: u32,
}

impl TerraformRunStatus {
    pub fn assign_pod(&mut self, name: String, uid: String, stage: Stage, now: Time) {
        let (key_digest, ready, is_diff_pending, lacks_ca) = (None, false, false, false);
        self.pod = Some(RunPod { name, uid, stage, created_at: now, key_digest, ready, is_diff_pending, lacks_ca });
        self.pods_started += 1;
    }

    /// A plan gets a new pod when its pod is lost before the apply, but only a limited number of times.
    pub fn may_have_another_pod(&self) -> bool {
        self.pods_started < 5
    }

    pub fn bind(&mut self, key_digest: String, now: Time) {
        if let Some(pod) = &mut self.pod {
            pod.key_digest = Some(key_digest);
        }
        if self.phase == Phase::Pending {
            (self.phase, self.started_at) = (Phase::Planning, Some(now));
        }
    }

    pub fn record_plan(&mut self, plan_id: String, plan: PlanSummary, saved: Option<BlobRef>, now: Time) {
        (self.phase, self.planned_at) = (Phase::Planned, Some(now));
        (self.plan_id, self.plan, self.saved_plan) = (Some(plan_id), Some(plan), saved);
        self.mark_pod_ready();
    }

    /// `None` means that the files exceed the size limit.
    pub fn keep_files(&mut self, files: Option<BlobRef>) {
        self.warnings.extend(files.is_none().then(|| FILES_TOO_LARGE.into()));
        (self.files_too_large, self.files) = (files.is_none(), files);
    }

    pub fn mark_pod_ready(&mut self) {
        if let Some(pod) = &mut self.pod {
            pod.ready = true;
        }
    }

    pub fn refuse_approval(&mut self, why: &str, at: Time) {
        let count = self.refusal.as_ref().map_or(0, |refusal| refusal.count).saturating_add(1);
        self.refusal = Some(ApprovalRefusal { message: text::clip(why, 2_000), at, count });
    }

    pub fn begin_apply(&mut self, now: Time) {
        (self.phase, self.apply_started_at, self.planned_serial) = (Phase::Applying, Some(now), self.serial);
        self.planned_checksum = self.state_checksum.clone();
    }

    pub fn end(&mut self, phase: Phase, why: Problem, now: Time) {
        // The runner's report can override this value.
        self.lost_track = self.phase == Phase::Applying;
        (self.phase, self.reason, self.message, self.finished_at) = (phase, why.reason, why.message, Some(now));
    }

    /// Whether the run has neither produced a plan nor failed yet.
    pub fn is_planning(&self) -> bool {
        matches!(self.phase, Phase::Pending | Phase::Planning)
    }

    pub fn counts(&self) -> &str {
        self.plan.as_ref().map_or("", |plan| &plan.counts)
    }

    pub fn engine_warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Warning)
    }

    /// Updates the message and conditions to match the phase, before a write.
    pub fn describe(&mut self, inputs: &InputsRef, generation: i64, now: Time) {
        match self.phase {
            Phase::Pending => self.message = "Starting the runner".into(),
            Phase::Planning => self.message = "Planning".into(),
            Phase::Planned => {
                let cause = inputs.describe_changed().map(|cause| format!(". {cause}")).unwrap_or_default();
                self.message = format!("Plan: {}{cause}", self.counts())
            }
            Phase::Applying => {
                self.message = self.unsaved.clone().unwrap_or_else(|| format!("Applying: {}", self.counts()))
            }
            _ => {}
        }
        let (ready, reason) = match self.phase {
            Phase::NoChanges | Phase::Applied => (ConditionStatus::True, self.reason.clone()),
            Phase::Planned => (ConditionStatus::Unknown, Reason::PlannedWithChanges),
            phase if phase.has_ended() => (ConditionStatus::False, self.reason.clone()),
            _ => (ConditionStatus::Unknown, Reason::Progressing),
        };
        self.conditions.set(conditions::READY, ready, reason.clone(), &self.message, now);
        if ready == ConditionStatus::False {
            self.conditions.set(conditions::STALLED, ConditionStatus::True, reason, &self.message, now);
        }
        self.conditions.observe(generation);
        self.observed_generation = generation;
    }
}

/// A lock that is held.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeldLock {
    pub id: String,
    pub who: String,
    pub since: String,
}

impl HeldLock {
    pub fn describe(&self, of: &ObjectKey) -> String {
        let (Self { id, who, since }, ObjectKey { namespace, name }) = (self, of);
        format!(
            "The state is locked by {who} since {since} (lock {id}). If that process has died, free it with: nigari \
             force-unlock {name} -n {namespace} --lock-id {id}"
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    /// The first 1,000 instances, child modules included.
    pub entries: Vec<InventoryEntry>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InventoryEntry {
    /// The resource's name.
    #[serde(rename = "n")]
    pub name: String,
    /// The resource's type.
    #[serde(rename = "t")]
    pub kind: String,
    /// The resource's `arn`, or else its `id`. Empty if the value is sensitive.
    pub id: String,
}
