//! `nigari sign-out`.

use anyhow::{Result, bail};

use super::cluster::Cluster;

pub async fn run(_: &Cluster, user: &str) -> Result<()> {
    bail!("the sessions of {user} cannot be ended yet")
}
