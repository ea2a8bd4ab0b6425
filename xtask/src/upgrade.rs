//! `cargo xtask upgrade`: from the last release to this checkout.

use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use xshell::cmd;

use crate::cargo::{self, Profile, cargo};
use crate::process::{Capture, shell, step};
use crate::sandbox::Sandbox;
use crate::suite::CLUSTER_TESTS;
use crate::{deploy, paths, tools};

/// The commit of the last release.
const RELEASE: &str = "1ee4392";

#[derive(clap::Args)]
pub struct Options {
    /// Use the sandbox that is up, whatever is deployed in it
    #[arg(long)]
    here: bool,
    /// A static build of the release, which is otherwise compiled
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Instead, write what the release stores to tests/released
    #[arg(long)]
    record: bool,
}

pub fn run(options: &Options) -> Result<()> {
    tools::install_for_sandbox()?;
    let checkout = unpack_release()?;
    let old = match &options.binary {
        Some(binary) => path::absolute(binary)?,
        None => cargo::build_other_checkout(&checkout)?,
    };
    let work = |sandbox: &Sandbox| {
        deploy::install(sandbox, &old, &checkout, &[])?;
        if options.record {
            return run_program(sandbox, "Recording", "--record");
        }
        let new = cargo::build_nigari(Profile::DEBUG)?;
        let tag = deploy::load_image(sandbox, &new)?;
        deploy::install_command_line(sandbox, &new)?;
        run_program(sandbox, "Upgrading during an apply", &tag)
    };
    if options.here { work(&Sandbox::running_demo()?) } else { Sandbox::named("upgrade").temporarily(work) }
}

fn unpack_release() -> Result<PathBuf> {
    let (sh, folder) = (shell()?, paths::cache().join("releases").join(RELEASE));
    let archive = sh.create_dir(&folder)?.with_extension("tar");
    let written = cmd!(sh, "git archive --output {archive} {RELEASE}").capture();
    written.with_context(|| format!("this clone lacks the commit {RELEASE}: run `git fetch --unshallow`"))?;
    cmd!(sh, "tar --extract --file {archive} --directory {folder}").capture()?;
    Ok(folder)
}

fn run_program(sandbox: &Sandbox, title: &str, argument: &str) -> Result<()> {
    let sh = sandbox.shell()?;
    step(title, || Ok(cargo(&sh, "run", CLUSTER_TESTS).args(["--quiet", "--bin", "upgrade", "--", argument]).run()?))
}
