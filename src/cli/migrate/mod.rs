//! `nigari migrate`: what taking over from tofu-controller would do. It only reads.

mod cluster;
mod differences;
mod installation;
mod object;
mod read;
mod report;
mod rights;
mod state;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use self::report::Report;
use crate::{api::names, store};

/// 1 is any command's failure, and 2 a mistake in its arguments.
const BLOCKED: u8 = 3;

#[derive(clap::Args)]
pub struct Options {
    /// Reports only this namespace's objects. The default is every namespace.
    #[arg(short, long)]
    namespace: Option<String>,
    /// Prints only the Roles and RoleBindings that modules need, for `kubectl apply -f`.
    #[arg(long)]
    roles: bool,
}

pub async fn run(Options { namespace, roles }: Options) -> anyhow::Result<ExitCode> {
    namespace.iter().try_for_each(|name| names::check("--namespace", name)).map_err(anyhow::Error::msg)?;
    let cluster = read::cluster(store::client::connect().await?, namespace.as_deref()).await?;
    let report = Report::of(&cluster);
    if roles {
        super::print(report.roles()?.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    super::print(report.text()?.as_bytes())?;
    Ok(if report.blockers() == 0 { ExitCode::SUCCESS } else { BLOCKED.into() })
}
