//! The commands that the command line's own crate lacks, because they run in a pod or in a checkout.

use std::{path::PathBuf, thread::available_parallelism};

use anyhow::Result;
use nigari_cli::{ExtraCommands, block_on};
use tokio::runtime::Builder;

use crate::{controller, generate};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Runs the controller and its gateway. The chart starts it.
    Controller(Box<controller::Options>),
    /// Plans or applies one run. The controller starts it in a pod.
    Runner(nigari_runner::Options),
    /// Copies this program into a pod whose image lacks it.
    #[command(hide = true)]
    InstallRunner { path: PathBuf },
    /// Prints the state of the runner in this pod, for `state pull --runner`.
    #[command(hide = true)]
    RunnerState,
    /// Writes the CRDs and the API reference into a checkout.
    #[command(hide = true)]
    Generate(generate::Options),
}

impl ExtraCommands for Command {
    fn runs_in_pod(&self) -> bool {
        matches!(self, Self::Controller(_) | Self::Runner(_))
    }

    fn run(self) -> Result<()> {
        match self {
            Self::Controller(options) => block_on(controller_runtime(), controller::run(*options)),
            Self::Runner(options) => block_on(Builder::new_current_thread(), nigari_runner::run(options)),
            Self::InstallRunner { path } => nigari_runner::install(&path),
            Self::RunnerState => nigari_cli::print(&nigari_runner::state()?),
            Self::Generate(options) => generate::run(&options),
        }
    }
}

/// Each thread keeps its own stack and freed memory. With a thread for each core, the controller would take twice the
/// memory on a node of 32 cores, and it mostly waits.
fn controller_runtime() -> Builder {
    const MOST_THREADS: usize = 4;
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(available_parallelism().map_or(MOST_THREADS, |cores| cores.get().min(MOST_THREADS)));
    builder
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_flags_collide() {
        nigari_cli::command::<super::Command>().debug_assert();
    }
}
