//! `status.localPlans`: previews of working copies, which `nigari plan --local` asks for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Time, is_default, run::RunRef, run_inputs::BlobRef};

/// On the run and the pod of a local plan. The value is the plan's number.
pub const LOCAL_PLAN_LABEL: &str = "nigari.dev/local-plan";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LocalPlans {
    /// How many local plans the object has had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: u64,
    /// The latest local plans, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plans: Vec<LocalPlan>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalPlan {
    /// The plan's number among the object's local plans, from 1.
    pub number: u64,
    /// Who sent the working copy.
    pub by: String,
    /// When the working copy was sent.
    pub requested_at: Time,
    /// Where the working copy is stored, in the controller's namespace, until its plan has ended.
    pub files: BlobRef,
    /// The run that plans the working copy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<RunRef>,
    /// Why no run can start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub problem: Option<String>,
}

impl LocalPlans {
    pub fn get(&self, number: u64) -> Option<&LocalPlan> {
        self.plans.iter().find(|plan| plan.number == number)
    }

    pub fn runs(&self) -> impl Iterator<Item = &RunRef> {
        self.plans.iter().flat_map(|plan| &plan.run)
    }
}
