//! Tests of nigari as it is deployed in the sandbox. Run them with `cargo xtask test`.

mod apply;
mod chart;
mod examples;
mod failures;
mod git;
mod logs;
mod restart;
mod runner_pod;
mod sandbox;
mod state;
mod variables;
