//! Tests of nigari as it is deployed in the sandbox. Run them with `cargo xtask test`.

mod apply;
mod approval;
mod backends;
mod chart;
mod checks;
mod deletion;
mod dependencies;
mod drift;
mod examples;
mod failures;
mod fingerprints;
mod flux;
mod git;
mod habits;
mod logs;
mod previews;
mod private_modules;
mod pull_requests;
mod restart;
mod runner_pod;
mod sandbox;
mod state;
mod supplies;
mod switches;
mod variables;
