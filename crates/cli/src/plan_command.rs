//! `nigari plan`, which shows stored plans or plans a working copy.

use std::path::PathBuf;

use anyhow::Result;

use crate::{Exit, cluster::Cluster, follow::WaitTimeout, local_plan, plan, subjects::Subjects, view::format::Data};

#[derive(clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.requires("local")))]
pub struct Options {
    #[command(flatten)]
    pub subjects: Subjects,
    /// Prints the changes as JSON or YAML.
    #[arg(short, long)]
    output: Option<Data>,
    /// Plans the working copy that this folder is in, with its uncommitted changes, under the identity of previews.
    /// The plan cannot be applied. Files that Git ignores are not sent.
    #[arg(long, value_name = "DIR")]
    local: Option<PathBuf>,
    #[command(flatten)]
    wait_timeout: WaitTimeout,
}

pub async fn run(cluster: &Cluster, Options { subjects, output, local, wait_timeout }: Options) -> Result<Exit> {
    match (local, &subjects.names[..]) {
        (Some(folder), [name]) => local_plan::run(cluster, name, &folder, output, &wait_timeout).await,
        (Some(_), _) => anyhow::bail!("--local plans one object: give its name"),
        (None, _) => plan::show_stored(cluster, &subjects, output).await.map(|()| Exit::Done),
    }
}
