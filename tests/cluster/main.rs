//! Tests of nigari as it is deployed in the sandbox. Run them with `cargo xtask test`.

mod apply;
mod approval;
mod chart;
mod deletion;
mod dependencies;
mod drift;
mod examples;
mod failures;
mod fingerprints;
mod git;
mod logs;
mod previews;
mod pull_requests;
mod restart;
mod runner_pod;
mod sandbox;
mod state;
mod variables;
