//! The command line.

mod generate;
mod logs;
mod migrate;
mod plan;
mod state;
mod unlock;

use std::{io::Write, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use tokio::runtime::Builder;

use crate::{controller, runner};

/// Keeps infrastructure equal to the Terraform or OpenTofu code in Git.
#[derive(Parser)]
#[command(name = "nigari", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Prints the log of a Terraform object's last run, or of one run.
    Logs(logs::Options),
    /// Prints the whole plan of a pull request's preview.
    Plan(plan::Options),
    /// Reports what taking over from tofu-controller would do, and changes nothing. Exits with 3 if something blocks.
    Migrate(migrate::Options),
    /// Lists, reads, brings in, moves and restores state.
    State(state::Options),
    /// Frees a lock whose holder has died.
    ForceUnlock(unlock::Options),
    /// Runs the controller and its gateway. The chart starts it.
    Controller(Box<controller::Options>),
    /// Plans or applies one run. The controller starts it in a pod.
    Runner(runner::Options),
    /// Copies this program into a pod whose image lacks it.
    #[command(hide = true)]
    InstallRunner { path: PathBuf },
    /// Writes the CRDs and the API reference into a checkout.
    #[command(hide = true)]
    Generate(generate::Options),
}

/// Runs the `nigari` program with the arguments of the process.
pub fn main() -> ExitCode {
    match execute(Arguments::parse().command) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("nigari: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Must come before any TLS client is made.
pub fn choose_tls_provider() {
    #[expect(deprecated, reason = "kube uses ring, and a second provider would double the cryptography in the binary")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    choose_tls_provider();
    match command {
        Command::Migrate(options) => return block_on(Builder::new_current_thread(), migrate::run(options)),
        Command::Logs(options) => block_on(Builder::new_current_thread(), logs::run(options)),
        Command::Plan(options) => block_on(Builder::new_current_thread(), plan::run(options)),
        Command::State(options) => block_on(Builder::new_current_thread(), state::run(options)),
        Command::ForceUnlock(options) => block_on(Builder::new_current_thread(), unlock::run(options)),
        Command::Controller(options) => block_on(Builder::new_multi_thread(), controller::run(*options)),
        Command::Runner(options) => block_on(Builder::new_current_thread(), runner::run(options)),
        Command::InstallRunner { path } => runner::install(&path),
        Command::Generate(options) => generate::run(&options),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// A reader that stops early, such as `head`, is no error.
fn print(text: &[u8]) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn block_on<T>(mut builder: Builder, task: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(task);
    runtime.shutdown_background();
    result
}
