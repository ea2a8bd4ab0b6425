//! The resource types, and their validated forms.

pub mod apply_results;
pub mod artifact;
pub mod backend;
pub mod branch_planner;
pub mod checks;
pub mod conditions;
pub mod crd;
pub mod diff;
pub mod diff_lines;
pub mod duration;
pub mod engine;
pub mod errand;
pub mod flux;
pub mod forge;
pub mod git;
pub mod gzip;
pub mod hooks;
pub mod input_keys;
pub mod inputs;
pub mod journal;
pub mod leader_report;
pub mod lfs;
pub mod limits;
pub mod lineage;
pub mod links;
pub mod mask;
pub mod names;
pub mod namespaces;
pub mod number;
pub mod outputs;
pub mod plan;
pub mod pod_template;
pub mod policies;
pub mod preview;
pub mod provider;
pub mod read_files;
pub mod reference;
pub mod run;
pub mod run_status;
pub mod schedule;
pub mod set;
pub mod settings;
pub mod shard;
mod spellings;
pub mod status;
pub mod supplies;
pub mod terraform;
pub mod text;
pub mod upstream;
pub mod windows;

/// The time type of our own fields.
pub type Time = chrono::DateTime<chrono::Utc>;

/// For `skip_serializing_if`.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The time, no finer than status needs it.
pub fn now() -> Time {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 3)
}
