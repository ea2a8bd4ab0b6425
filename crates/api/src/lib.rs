//! nigari's Kubernetes resources: `Terraform`, `TerraformRun` and `TerraformSet`, their schemas, and the reasons in their
//! conditions. The crate has no Kubernetes client, so other programs can build on it.

pub mod annotations;
pub mod apply_before_merge;
pub mod apply_request;
pub mod apply_results;
pub mod backend;
pub mod branch_planner;
pub mod branch_planner_status;
pub mod checks;
pub mod conditions;
pub mod crd;
pub mod duration;
pub mod engine;
pub mod flux;
pub mod forge;
pub mod git;
pub mod hooks;
pub mod identity_proof;
pub mod last_read;
pub mod local_plans;
pub mod names;
pub mod people;
pub mod plan;
pub mod pod_template;
pub mod policies;
pub mod reason;
pub mod run;
pub mod run_inputs;
mod run_ref;
pub mod run_status;
pub mod set;
pub mod state_operation;
pub mod status;
pub mod terraform;
pub mod terragrunt;
pub mod variables;
pub mod windows;

/// The time type of the fields that nigari defines.
pub type Time = chrono::DateTime<chrono::Utc>;

/// For `skip_serializing_if`, in all stored formats.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
