//! The command line.

mod adopt;
mod approve;
mod break_glass;
mod check;
mod cluster;
mod complete;
mod contexts;
mod create;
mod delete;
mod describe;
mod explain;
mod find;
mod follow;
mod get;
mod history;
mod install;
mod invocation;
mod local_plan;
mod logs;
mod manifest;
mod migrate;
mod outputs;
mod plan;
mod plan_command;
mod reconcile;
mod replan;
mod selection;
mod sign_out;
mod state;
mod subjects;
mod teardown;
mod test_policy;
#[cfg(test)]
mod tests;
mod tree;
mod unlock;
mod view;

use std::{io::Write, process::ExitCode};

use anyhow::{Result, bail, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use nigari_api::run::StopAction;
use tokio::runtime::Builder;

use crate::{
    cluster::{Cluster, Flags},
    view::{PLAIN, Page},
};

const EXIT_CODES: &str = "Exit codes: 0 done or ready, 1 error, 2 wrong arguments, 3 waits for a person, \
                          4 the run or check failed, 5 timed out.";

/// Keeps infrastructure equal to the Terraform or OpenTofu code in Git.
#[derive(Parser)]
#[command(name = "nigari", version, after_help = EXIT_CODES, args_override_self = true)]
struct Arguments<Extra: Subcommand> {
    #[command(subcommand)]
    command: Command<Extra>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command<Extra: Subcommand> {
    #[command(flatten)]
    InCluster(ClusterCommand),
    /// Installs or upgrades the controller and its CRDs, or prints their manifests.
    Install(install::Options),
    /// Creates a Terraform object, or prints its manifest.
    Create(Box<create::Options>),
    /// Prints manifests that plan a checkout's roots, Atlantis projects or Terragrunt units. Needs no cluster.
    Adopt(adopt::Options),
    /// Evaluates a folder of Rego on a plan, as a runner would. Exits with 4 if the plan does not pass.
    TestPolicy(test_policy::Options),
    /// Prints the version of this program and of the controller.
    Version {
        /// Prints only this program's version, without contacting the cluster.
        #[arg(long)]
        client: bool,
    },
    /// Prints a script that completes commands in a shell.
    Completion { shell: clap_complete::Shell },
    #[command(flatten)]
    Extra(Extra),
    /// Says how to remove nigari.
    #[command(hide = true)]
    Uninstall(Anything),
}

#[derive(clap::Args)]
struct Anything {
    #[arg(hide = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

#[derive(Subcommand)]
enum ClusterCommand {
    /// Lists Terraform objects and their status.
    Get(get::Objects),
    /// Says what an object, a run or a set is doing, why, and what to do next.
    Describe(subjects::Subjects),
    /// Finds the objects that manage a resource, by its address, type or id.
    Find(find::Options),
    /// Lists runs, newest first.
    Runs(get::Runs),
    /// Shows who did what, also for runs and objects that are gone.
    History(history::Options),
    /// Shows a plan by resource and attribute, or the whole text of a preview. With --local, plans a working copy.
    Plan(plan_command::Options),
    /// Prints the log of an object's latest run, of one run, or of the controller.
    Logs(logs::Options),
    /// Prints an object's outputs.
    Outputs(outputs::Options),
    /// Shows which objects depend on which.
    Tree(tree::Options),
    /// Shows the waiting plans of objects, runs or sets, asks, and approves those plans.
    Approve(approve::Options),
    /// Rejects the waiting plan. The same changes are not offered again.
    Reject(approve::StopOptions),
    /// Ends a run. An apply is interrupted, and saves its state.
    Cancel(approve::StopOptions),
    /// Fetches the source and plans now.
    Reconcile(reconcile::Reconcile),
    /// Drops the waiting plan, and makes a new one.
    Replan(replan::Replan),
    /// Makes a one-off plan, which always waits for approval and edits no spec.
    Run(replan::Run),
    /// Plans an earlier commit. The plan waits for approval, and the object stays pinned to the commit until
    /// `end-hold`.
    Rollback(replan::Rollback),
    /// Ends the hold of a `rollback` or of a pull request's `!apply`, so that the object follows its source again.
    EndHold(subjects::Subjects),
    /// Suspends objects, so that no new plan or apply starts.
    Suspend(subjects::Targets),
    /// Resumes suspended objects. An object that is pinned to a commit stays pinned.
    Resume(subjects::Targets),
    /// Deletes objects or sets. Asks first if the deletion destroys infrastructure.
    Delete(delete::Options),
    /// Destroys and deletes objects or sets, dependants and later stages first. Shows what will go, and asks.
    Teardown(teardown::Options),
    /// Opens a shell in the module's folder, in a runner with the object's state and identity.
    #[command(visible_aliases = ["bg"], aliases = ["break-the-glass", "btg"])]
    BreakGlass(break_glass::Options),
    /// Lists, reads, changes, moves and restores state.
    State(state::Options),
    /// Frees a lock whose holder has died.
    ForceUnlock(unlock::Options),
    /// Ends all of a person's sessions in the console.
    SignOut {
        /// The person's name, as the console shows it.
        user: String,
    },
    /// Reports what taking over from tofu-controller would do, and changes nothing. Exits with 3 if something blocks.
    Migrate(migrate::Options),
    /// Checks whether the installation is healthy. Exits with 4 if it is not.
    Check,
    /// `show plan` is tfctl's spelling of `plan`.
    #[command(hide = true, subcommand)]
    Show(Show),
}

#[derive(Subcommand)]
enum Show {
    /// The same as `plan`.
    Plan(plan_command::Options),
}

/// The exit codes that a pipeline can branch on. Any other error is 1, and a mistake in the arguments is 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    WaitsForPerson = 3,
    Failed = 4,
    TimedOut = 5,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        (exit as u8).into()
    }
}

/// Commands that a program adds to those of this crate.
pub trait ExtraCommands: Subcommand {
    /// Whether the command uses its pod's own identity, and so takes no kubeconfig.
    fn runs_in_pod(&self) -> bool;

    fn run(self) -> Result<()>;
}

/// For a program that has only the command line.
#[derive(Subcommand)]
pub enum NoExtraCommands {}

impl ExtraCommands for NoExtraCommands {
    fn runs_in_pod(&self) -> bool {
        match *self {}
    }

    fn run(self) -> Result<()> {
        match self {}
    }
}

/// All commands and flags.
pub fn command<Extra: ExtraCommands>() -> clap::Command {
    Arguments::<Extra>::command()
}

/// Runs the command in the arguments of the process. `published_image` is the repository that `install` defaults to.
pub fn main<Extra: ExtraCommands>(published_image: Option<&str>) -> ExitCode {
    nigari_http::choose_tls_provider();
    let outcome = match invocation::is_completer() {
        true => block_on(Builder::new_current_thread(), complete::for_kubectl(command::<Extra>()))
            .map(|()| ExitCode::SUCCESS),
        false => {
            let command = command::<Extra>().bin_name(invocation::program());
            let matches = command.get_matches_from(invocation::command_first(std::env::args_os().collect()));
            let arguments = Arguments::<Extra>::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
            execute(arguments, published_image)
        }
    };
    outcome.unwrap_or_else(|error| {
        Page::default().block("", PLAIN, format!("nigari: {error:#}")).show_on_stderr();
        ExitCode::FAILURE
    })
}

fn execute<Extra: ExtraCommands>(
    Arguments { command, flags }: Arguments<Extra>,
    published_image: Option<&str>,
) -> Result<ExitCode> {
    if matches!(&command, Command::Extra(extra) if extra.runs_in_pod()) {
        let is_chosen = flags.kubeconfig.is_some() || flags.context.is_some();
        ensure!(!is_chosen, "this command runs in a pod, and takes neither --kubeconfig nor --context");
    }
    let one_thread = Builder::new_current_thread();
    match command {
        // The current context need not work, or exist.
        Command::InCluster(ClusterCommand::Get(ref options @ get::Objects { contexts: Some(ref given), .. })) => {
            contexts::get(&flags, options, given)
        }
        Command::InCluster(command) => {
            return block_on(one_thread, flags.with(async |cluster| in_cluster(cluster, command).await));
        }
        Command::Create(options) => block_on(one_thread, create::run(flags, *options)),
        Command::Adopt(options) => adopt::run(flags.namespace.as_deref(), &options),
        Command::TestPolicy(options) => return test_policy::run(options).map(Into::into),
        Command::Version { client } => block_on(one_thread, check::version(flags, client)),
        Command::Completion { shell } => complete::script(shell, Arguments::<Extra>::command()),
        Command::Extra(command) => command.run(),
        Command::Install(options) => {
            return block_on(one_thread, install::run(flags, options, published_image)).map(Into::into);
        }
        Command::Uninstall(_) => bail!(
            "remove nigari as it was installed, once no run is applying. Keep its CRDs, since deleting them deletes \
             every object, and its namespace, which has the versions of state.\n\
             After Helm: helm uninstall nigari -n {}\n\
             After `nigari install`: {}",
            flags.controller_namespace,
            install::uninstall_command(&flags.controller_namespace)
        ),
    }?;
    Ok(ExitCode::SUCCESS)
}

async fn in_cluster(cluster: &Cluster, command: ClusterCommand) -> Result<ExitCode> {
    use ClusterCommand::*;
    let done = |()| Exit::Done;
    let exit = match command {
        Get(options) => get::objects(cluster, options).await.map(done),
        Describe(subjects) => describe::run(cluster, &subjects).await.map(done),
        Find(options) => find::run(cluster, options).await.map(done),
        Runs(options) => get::runs(cluster, options).await.map(done),
        History(options) => history::run(cluster, options).await.map(done),
        Plan(options) | Show(self::Show::Plan(options)) => plan_command::run(cluster, options).await,
        Logs(options) => logs::run(cluster, options).await.map(done),
        Outputs(options) => outputs::run(cluster, options).await.map(done),
        Tree(options) => tree::run(cluster, options).await.map(done),
        Approve(options) => approve::run(cluster, options).await,
        Reject(options) => approve::stop(cluster, StopAction::Reject, options).await.map(done),
        Cancel(options) => approve::stop(cluster, StopAction::Cancel, options).await.map(done),
        Reconcile(options) => reconcile::reconcile(cluster, options).await,
        Replan(options) => replan::replan(cluster, options).await,
        Run(options) => replan::run(cluster, options).await,
        Rollback(options) => replan::rollback(cluster, options).await,
        EndHold(subjects) => reconcile::end_hold(cluster, &subjects).await.map(done),
        Suspend(targets) => reconcile::suspend(cluster, targets).await.map(done),
        Resume(targets) => reconcile::resume(cluster, targets).await.map(done),
        Delete(options) => delete::run(cluster, options).await,
        Teardown(options) => teardown::run(cluster, options).await,
        BreakGlass(options) => return break_glass::run(cluster, options).await,
        State(options) => state::run(cluster, options).await,
        ForceUnlock(options) => unlock::run(cluster, options).await.map(done),
        SignOut { user } => sign_out::run(cluster, &user).await.map(done),
        Migrate(options) => migrate::run(cluster, options).await,
        Check => check::run(cluster).await,
    };
    Ok(exit?.into())
}

/// Writes `text` to standard output unchanged. A reader that stops early, such as `head`, is not an error.
pub fn print(text: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn block_on<T>(mut builder: Builder, task: impl Future<Output = Result<T>>) -> Result<T> {
    // In a debug build, the stack frames of one reconcile can exceed the default 2 MiB.
    if cfg!(debug_assertions) {
        builder.thread_stack_size(8 << 20);
    }
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(task);
    runtime.shutdown_background();
    result
}
