//! Every decision that nigari makes, as pure functions. The crate has no Kubernetes client and reads no clock.
//!
//! The controller builds a [`snapshot::Snapshot`] of one object, reads what [`reads::Reads`] names, and calls
//! [`object::decide`]. A decision is one action or one status, never both. So a crash between any two steps leaves
//! something that the next snapshot shows, and the controller needs no memory of its own.
//!
//! | Question | Where |
//! |---|---|
//! | Why did a run start? | `object/trigger.rs` |
//! | Why was a plan approved, or why does it wait for a person? | `approval/mod.rs`, `approval/required.rs` |
//! | Have enough people approved? | `approval/count.rs`, `approval/sign_offs.rs` |
//! | Why does an object run a pull request, and until when? | `hold.rs`, `previews/commands.rs` |
//! | Why was an approved plan applied, or why not yet? | `object/planned.rs`, `approval/blocked.rs` |
//! | Why was a plan dropped? | `object/obsolete.rs` |
//! | When is the lock taken and released? | `object/planned.rs`, `object/runs.rs`; for a run that no object names, `gc` |
//! | When is a lock broken, or taken to repair state? | `object/mod.rs`, `state_check.rs` |
//! | What does a runner's report do to its run? | `run/report.rs` |
//! | When does a state operation run, or a half of a move write? | `state_operation` |
//! | What may be decided from a cache? | `object/cached.rs` |
//! | Is the state the one that the object had? | `state_check.rs` |
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "tests may read the clock"))]

mod approval;
pub mod decision;
pub mod fleet;
pub mod gc;
pub mod history;
pub mod hold;
pub mod inputs;
pub mod object;
pub mod outputs_secret;
pub mod pod;
pub mod previews;
pub mod priority;
pub mod reads;
pub mod references;
mod requeue;
pub mod run;
pub mod sets;
pub mod shards;
pub mod snapshot;
pub mod state_check;
pub mod state_operation;
pub mod status;
mod step;
#[cfg(test)]
mod tests;
