//! Tests against an API server and the controller, with no node. Run them with `cargo xtask test --api`.

mod argo_cd;
mod chart;
mod command_line;
mod compatibility;
mod examples;
mod install;
mod managed_fields;
mod monitoring;
mod opentofu_download;
mod peers;
mod run_rules;
mod runner_pods;
mod validation;
