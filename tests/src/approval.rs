//! What people do about a waiting plan.

use serde_json::{Value, json};

use crate::kube::Refusal;
use crate::{Kind, Object, Terraform};

/// A user who has the chart's approver role once [`Terraform::decide`] has been called.
pub const APPROVER: &str = "approver";

impl Terraform<'_> {
    /// Waits until a plan other than `former` is on offer, and returns its id.
    #[track_caller]
    pub fn wait_plan(&self, former: &str) -> String {
        let pending = |object: &Object| object.text("/status/plan/pending").to_owned();
        let is_offered = |object: &Object| {
            let is_shown = ["TerraformPlannedWithChanges", "DriftDetected"].contains(&object.reason().as_str());
            is_shown && object["status"]["runs"]["waiting"].is_object() && !["", former].contains(&&*pending(object))
        };
        pending(&self.wait_until("a plan on offer", is_offered))
    }

    #[track_caller]
    pub fn run_of(&self, plan: &str) -> Object {
        self.runs().into_iter().find(|run| run["status"]["planId"] == plan).expect("no run has that plan")
    }

    /// Patches a run's spec as [`APPROVER`].
    pub fn decide(&self, run: &Object, spec: Value) -> Result<Object, Refusal> {
        if self.test.api(Kind::ROLE_BINDING).find(&format!("{APPROVER}-nigari-approver")).is_none() {
            self.test.grant(APPROVER, "nigari-approver");
        }
        let runs = self.test.api(Kind::RUN).as_user(APPROVER);
        crate::wait_for("the role to take effect", || runs.request("GET", "", None).map_err(|it| it.message));
        runs.try_patch(run.name(), json!({"spec": spec}))
    }

    pub fn approve(&self, plan: &str) -> Result<Object, Refusal> {
        self.decide(&self.run_of(plan), json!({"approval": {"planId": plan, "by": APPROVER}}))
    }

    /// `action` is `Reject` or `Cancel`.
    pub fn stop(&self, run: &Object, action: &str) -> Result<Object, Refusal> {
        self.decide(run, json!({"stop": {"action": action, "by": APPROVER, "reason": "not today"}}))
    }

    /// Waits until `count` more runs have ended, which the start of the next one shows.
    #[track_caller]
    pub fn wait_for_checks(&self, count: u64) -> Object {
        let runs = |object: &Object| object["status"]["runs"]["count"].as_u64().unwrap_or_default();
        let before = runs(&self.get());
        self.wait_until("more checks", |object| runs(object) > before + count)
    }
}
