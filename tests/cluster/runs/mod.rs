//! When a run starts, what it does, and what it leaves.

mod apply;
mod checks;
mod deletion;
mod dependencies;
mod drift;
mod fingerprints;
mod hooks;
mod logs;
mod one_off_requests;
mod outcomes;
mod runner_pod;
pub mod sets;
mod teardown;
