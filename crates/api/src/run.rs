//! The `TerraformRun` resource: one plan and, if it is approved, its apply.

#![expect(clippy::duplicated_attributes, reason = "it takes two columns of one type for a repeat")]

use std::collections::HashSet;

use kube_core::ResourceExt;
use kube_derive::CustomResource;
use nigari_util::digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::run_ref::RunRef;
use crate::{
    is_default,
    names::{self, ObjectKey},
    people::{MOST_SIGN_OFFS, Origin, SignOff},
    run_inputs::{BlobRef, InputsRef},
    run_status::{Phase, Stage, TerraformRunStatus},
};

/// Fixed by the controller, except for `signOffs`, which only grows, and `approval` and `stop`, which can each be set
/// once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "nigari.dev", version = "v1alpha1", kind = "TerraformRun", shortname = "tfrun", namespaced)]
#[kube(crates(kube_core = "::kube_core"))]
#[kube(status = "TerraformRunStatus", selectable = ".spec.terraform", derive = "PartialEq")]
#[kube(doc = "One plan of a Terraform object and, if it is approved, its apply.")]
#[kube(printcolumn(name = "Terraform", type_ = "string", json_path = ".spec.terraform", priority = "1"))]
#[kube(printcolumn(name = "Trigger", type_ = "string", json_path = ".spec.trigger"))]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Plan", type_ = "string", json_path = ".status.planId", priority = "1"))]
#[kube(printcolumn(name = "Approved by", type_ = "string", json_path = ".spec.approval.by", priority = "1"))]
#[kube(printcolumn(name = "Revision", type_ = "string", json_path = ".spec.revision", priority = "1"))]
#[serde(rename_all = "camelCase")]
pub struct TerraformRunSpec {
    /// The name of the `Terraform` object that the run belongs to.
    pub terraform: String,
    /// The UID of the `Terraform` object.
    pub terraform_uid: String,
    /// The generation of the `Terraform` object when the run was created.
    pub terraform_generation: i64,
    /// The run's number among the object's runs, its previews or its local plans, from 1.
    pub number: u64,
    /// What started the run.
    pub trigger: Trigger,
    /// The source's revision.
    pub revision: String,
    /// The plan cannot be approved.
    pub plan_only: bool,
    /// The plan is a plan to destroy.
    pub destroy: bool,
    /// The plan is expected to wait, or to be compared with another plan.
    pub may_wait: bool,
    /// Digests of the inputs, and where they are kept.
    pub inputs: InputsRef,
    /// The run's pull requests, authors and requester.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Origin,
    /// Each person's approval, if the run has `status.approvals`. Entries can only be added, while the run is `Planned`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = MOST_SIGN_OFFS))]
    pub sign_offs: Vec<SignOff>,
    /// Approves the plan. Can be set once, while the run is `Planned` and no sign-off is missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: Option<Approval>,
    /// Rejects the plan or cancels the run. Can be set once, until the run ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: Option<Stop>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Trigger {
    #[default]
    Created,
    Commit,
    Spec,
    Variables,
    Replan,
    Schedule,
    Retry,
    Request,
    Deletion,
    PullRequest,
    LocalPlan,
    OneOff,
    Rollback,
    Comment,
    StateOperation,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// The id in `status.planId`.
    #[schemars(length(min = 1, max = 400))]
    pub plan_id: String,
    /// Your user name, as `kubectl auth whoami` prints it.
    #[schemars(length(min = 1, max = 400))]
    pub by: String,
}

/// What the controller writes in `approval.by`.
pub mod approver {
    pub const AUTO: &str = "nigari:auto";
    pub const APPROVE_PLAN: &str = "nigari:approvePlan";
    pub const DELETION: &str = "nigari:deletion";
    /// The sign-offs, of which at least one is from a pull request, are enough.
    pub const PULL_REQUEST: &str = "nigari:pullRequest";

    pub fn is_controller(by: &str) -> bool {
        [AUTO, APPROVE_PLAN, DELETION, PULL_REQUEST].contains(&by)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    /// `Reject` refuses a waiting plan permanently. `Cancel` ends the run in any phase.
    pub action: StopAction,
    /// Your user name, as `kubectl auth whoami` prints it.
    #[schemars(length(min = 1, max = 400))]
    pub by: String,
    /// Why you stop the run, for the record.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1_000))]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StopAction {
    Reject,
    Cancel,
}

impl Stop {
    /// Such as `Rejected by ada: wrong region`.
    pub fn describe(&self) -> String {
        let verb = if self.action == StopAction::Reject { "Rejected" } else { "Cancelled" };
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{verb} by {}{reason}", self.by)
    }
}

/// Short enough that the names of a run's pods and logs fit in a label.
pub fn run_name(terraform: &str, number: u64) -> String {
    format!("{}-{number}", run_name_prefix(terraform))
}

pub fn run_name_prefix(terraform: &str) -> String {
    names::shorten(terraform, 40)
}

/// The [`run_name_prefix`] in the name of a run or a preview.
pub fn prefix_in(run: &str) -> Option<&str> {
    fn without_number<'a>(name: &'a str, separator: &str) -> Option<&'a str> {
        name.rsplit_once(separator).filter(|(_, number)| number.parse::<u64>().is_ok()).map(|(start, _)| start)
    }
    let numbered = without_number(run, "-pr").or(run.strip_suffix("-local")).unwrap_or(run);
    without_number(numbered, "-").filter(|it| it.len() <= 40 && names::is_name(it))
}

impl TerraformRun {
    /// The status. A run that has none is `Pending`.
    pub fn status(&self) -> &TerraformRunStatus {
        static PENDING: std::sync::LazyLock<TerraformRunStatus> = std::sync::LazyLock::new(Default::default);
        self.status.as_ref().unwrap_or(&PENDING)
    }

    pub fn id(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn reference(&self) -> RunRef {
        RunRef { name: self.name_any(), uid: self.id().to_owned() }
    }

    pub fn is_for_deletion(&self) -> bool {
        self.spec.trigger == Trigger::Deletion
    }

    /// Whether the run changes only the state, and no infrastructure.
    pub fn is_state_operation(&self) -> bool {
        self.spec.inputs.state_operation.is_some()
    }

    /// Whether the run has a plan that an approval would apply.
    pub fn may_be_applied(&self) -> bool {
        self.status().phase == Phase::Planned && !self.spec.plan_only
    }

    /// The stored copy of the module's files, for when the source no longer has them.
    pub fn files(&self) -> Option<&BlobRef> {
        self.spec.inputs.files.as_ref().or(self.status().files.as_ref())
    }

    /// Everyone whose sign-off or approval counts. The controller is named only if it approved with no person.
    pub fn approvers(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.spec.sign_offs.iter().map(|sign_off| sign_off.by.clone()));
        let last = self.spec.approval.iter().map(|approval| approval.by.clone());
        names.extend(last.filter(|by| by != approver::PULL_REQUEST));
        let mut seen =
            HashSet::<String>::from_iter(self.status().approvals.iter().flat_map(|it| it.not_counted.clone()));
        names.retain(|name| seen.insert(name.clone()));
        names
    }

    /// Whether the run plans a pull request or a working copy, and so can write nothing.
    pub fn is_preview(&self) -> bool {
        matches!(self.spec.trigger, Trigger::PullRequest | Trigger::LocalPlan)
    }

    pub fn object_key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace().unwrap_or_default(), &self.spec.terraform)
    }

    /// The name of the next pod. The name stays the same until that pod is recorded, so a restart cannot create two
    /// pods.
    pub fn next_pod_name(&self, stage: Stage) -> String {
        let unique = digest::sha256(format!("{}/{}", self.id(), self.status().pods_started));
        format!("{}-{}-{}", self.name_any(), stage.word(), &unique[..5])
    }

    pub fn log_secret(&self, stage: Stage) -> String {
        format!("nigari-log-{}-{}", self.name_any(), stage.word())
    }

    pub fn journal_secret(&self) -> String {
        format!("nigari-journal-{}", self.name_any())
    }

    /// Whether someone has asked for the run to end, and in which words. Deleting a run cancels it.
    pub fn stop_request(&self) -> Option<(StopAction, String)> {
        let deleted = self.metadata.deletion_timestamp.as_ref();
        let stop = self.spec.stop.as_ref().map(|stop| (stop.action, stop.describe()));
        stop.or_else(|| deleted.map(|_| (StopAction::Cancel, "Cancelled by deleting the run".into())))
    }
}

/// tofu-controller's id for any plan of `revision`. nigari's ids add a random suffix.
pub fn bare_plan_id(revision: &str) -> String {
    let first_ten = |text: &str| text.chars().take(10).collect::<String>();
    match revision.rsplit_once('@').and_then(|(name, hash)| Some((name, hash.split_once(':')?.1))) {
        Some((name, hash)) => format!("plan-{name}-{}", first_ten(hash)),
        None => match revision.split_once('/').filter(|(_, hash)| !hash.contains('/')) {
            Some((branch, hash)) => format!("plan-{branch}-{}", first_ten(hash)),
            None => format!("plan-{}", first_ten(revision)),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_ids_are_tofu_controllers() {
        assert_eq!(bare_plan_id("main@sha1:0123456789abcd"), "plan-main-0123456789");
        assert_eq!(bare_plan_id("feat/x@sha1:0123456789abcd"), "plan-feat/x-0123456789");
        assert_eq!(bare_plan_id("sha256:abcdef"), "plan-sha256:abc");
        assert_eq!(bare_plan_id("main/0123456789abcd"), "plan-main-0123456789");
    }
}
