//! `nigari state`.

mod access;
mod format;
mod operation;
mod read;
mod runner;
mod through_controller;
mod wait;
mod write;

use std::path::PathBuf;

use nigari_store::States;

use self::access::StateAccess;
use crate::{
    Exit,
    cluster::Cluster,
    subjects::{self, Kinds, Subject},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    pub command: Command,
    /// The workspace. Only needed if the object does not exist.
    #[arg(long, global = true)]
    workspace: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists the stored versions of an object's state, or of every state in the namespace.
    List { name: Option<String> },
    /// Describes a state and lists its resources, without their values.
    Show(Choice),
    /// Prints a whole state, including its secrets.
    Pull {
        #[command(flatten)]
        choice: Choice,
        /// Reads the state from the applying pod, which may not have saved it yet. Needs kubectl, and the right to
        /// exec.
        #[arg(long, conflicts_with_all = ["version", "last"])]
        runner: bool,
    },
    #[command(flatten)]
    Operation(operation::Command),
    /// Replaces an object's state with a file, such as one that `tofu state pull` printed.
    Push {
        name: String,
        /// The state file. `-` is standard input.
        file: PathBuf,
        /// Replaces state that has another lineage or a higher serial.
        #[arg(long)]
        force: bool,
    },
    /// Moves a whole state to another object. Give the same name twice to move state after a change of workspace or
    /// suffix.
    Move {
        from: String,
        to: String,
        /// The namespace of the second object.
        #[arg(long)]
        to_namespace: Option<String>,
        /// Replaces state that has resources.
        #[arg(long)]
        force: bool,
    },
    /// Restores a version. The default is the newest version that has resources.
    Restore {
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        /// A version's id, from `list`.
        #[arg(long)]
        version: Option<String>,
        /// Restores every state that the namespace has lost, and creates the namespace if it is missing.
        #[arg(long, conflicts_with_all = ["name", "version"])]
        all: bool,
    },
}

impl Command {
    fn name_to_read(&self) -> Option<&str> {
        match self {
            Self::List { name } => name.as_deref(),
            Self::Show(choice) | Self::Pull { choice, .. } => Some(&choice.name),
            Self::Operation(_) | Self::Push { .. } | Self::Move { .. } | Self::Restore { .. } => None,
        }
    }
}

#[derive(clap::Args)]
pub struct Choice {
    name: String,
    /// Reads this version, from `list`, instead of the current state.
    #[arg(long)]
    version: Option<String>,
    /// Reads the newest version instead of the current state.
    #[arg(long, conflicts_with = "version")]
    last: bool,
}

pub async fn run(cluster: &Cluster, options: Options) -> anyhow::Result<Exit> {
    let question = through_controller::Question::of(&options.command);
    let name = options.command.name_to_read().map(str::to_owned);
    let error = match run_as_caller(cluster, options).await {
        Ok(exit) => return Ok(exit),
        Err(error) => error,
    };
    if let Some(question) = question.filter(|_| through_controller::may_answer(&error)) {
        return question.ask(cluster).await.map(|()| Exit::Done);
    }
    // The state of a deleted object can be read, so a set is looked for only once that has failed.
    if let Some(name) = name
        && let Ok(Some(Subject::Set(_))) = subjects::find(cluster, &name, Kinds::Objects).await
    {
        return Err(cluster.missing("Terraform", &name).await);
    }
    Err(error)
}

async fn run_as_caller(cluster: &Cluster, Options { command, workspace }: Options) -> anyhow::Result<Exit> {
    let states = States::new(cluster.kube_client(), &cluster.flags.controller_namespace);
    let (client, namespace, user) = (cluster.kube_client(), cluster.namespace.clone(), cluster.user().await?);
    let access = StateAccess { states, client, namespace, workspace, user };
    let text = match command {
        Command::Operation(operation) => return operation::run(cluster, operation, access.workspace).await,
        Command::List { name } => read::list(&access, name).await?.into_bytes(),
        Command::Show(choice) => read::show(&access, &choice).await?.into_bytes(),
        Command::Pull { choice, runner: true } => runner::pull(cluster, &choice.name).await?,
        Command::Pull { choice, runner: false } => read::pull(&access, &choice).await?,
        Command::Push { name, file, force } => write::push(&access, &name, &file, force).await?.into_bytes(),
        Command::Move { from, to, to_namespace, force } => {
            write::move_state(&access, &from, &to, to_namespace, force).await?.into_bytes()
        }
        Command::Restore { name: Some(name), version, .. } => {
            write::restore(&access, &name, version).await?.into_bytes()
        }
        Command::Restore { .. } => write::restore_all(&access).await?.into_bytes(),
    };
    crate::print(&text).map(|()| Exit::Done)
}
