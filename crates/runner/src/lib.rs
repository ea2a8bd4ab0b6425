//! The process in a runner's pod. It has no Kubernetes client, and learns everything from the gateway.
//!
//! Each subject imports only from the rows below its own:
//!
//! | Subject | Job |
//! |---|---|
//! | `steps` | Prepare, plan, apply and report, in that order. Each step returns what the next step needs |
//! | `context` | Builds the parts below, and gives each the handles that it needs |
//! | `terragrunt` | Terragrunt's part of a unit's run, and listing units |
//! | `hooks`, `checks` | The user's commands; policies, webhooks and health checks |
//! | `inputs`, `providers`, `state` | Variables and files; where init gets providers; the backend, and saving state |
//! | `engine` | The interface to OpenTofu and Terraform: choosing a release, and running its commands |
//! | `report` | What the gateway is told at the end of a stage |
//! | `log`, `workdir` | The masked log and its upload; the files in the pod |
//! | `gateway`, `process` | Calls to the gateway; child processes |
//! | `code`, `formats` | Parsers for a module's files, and for what the engine prints and writes |
#![cfg(target_os = "linux")]

mod checks;
mod code;
mod context;
mod deadline;
mod engine;
mod error;
mod formats;
mod gateway;
mod hooks;
mod inputs;
mod log;
mod process;
mod providers;
mod registry_wait;
mod report;
mod state;
mod steps;
mod stop;
mod terragrunt;
#[cfg(test)]
mod tests;
mod upload_interval;
mod workdir;

use std::path::Path;

use anyhow::Context as _;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{context::Context, gateway::Gateway, process::Reaper, stop::Stop};

pub use crate::{gateway::Options, terragrunt::shim::act_as_engine as act_as_engine_for_terragrunt};

/// Copies this program to `path`, for a container whose image lacks it.
pub fn install(path: &Path) -> anyhow::Result<()> {
    std::fs::copy(std::env::current_exe()?, path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(())
}

/// The newest Terraform state that the runner in this pod has.
pub fn state() -> anyhow::Result<Vec<u8>> {
    state::socket::fetch(Path::new(nigari_protocol::TEMP))
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    // Module code runs as the same user, and could otherwise read the key from this process's memory.
    nix::sys::prctl::set_dumpable(false).context("cannot make the runner undumpable")?;
    let stop = CancellationToken::new();
    let (mut terminated, on_terminate) = (signal(SignalKind::terminate())?, stop.clone());
    tokio::spawn(async move {
        terminated.recv().await;
        on_terminate.cancel();
    });
    let gateway = Gateway::new(&options, Path::new(nigari_protocol::TOKEN_FOLDER), &stop)?;
    let Some(job) = stop.run_until_cancelled(gateway.bind()).await else { return Ok(()) };
    let job = job.context("the gateway refused this pod")?;
    let context = Context::new(Path::new(nigari_protocol::TEMP), job, gateway, Reaper::start()?, Stop::new(stop));
    tokio::select! {
        () = steps::run(&context) => Ok(()),
        () = context.log_uploader.upload_as_it_grows() => unreachable!("the upload runs until it is dropped"),
    }
}
