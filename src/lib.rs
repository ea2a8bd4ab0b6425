//! nigari keeps infrastructure equal to the Terraform or OpenTofu code in Git.
//!
//! `docs/architecture.md` describes the modules and which may use which. The library exists for the `nigari`
//! program, and its one entry point is [`main`].

mod api;
mod cli;
mod console;
mod controller;
mod decide;
mod desk;
mod engine;
mod forge;
mod gateway;
mod mirror;
mod notifications;
mod planner;
mod policy;
mod protocol;
mod runner;
mod source;
mod store;
mod telemetry;
mod template;

pub use cli::main;
