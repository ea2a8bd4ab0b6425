//! moto, a stand-in for the AWS API. Only tests need it, so it joins a sandbox that is already up.

use std::fs::File;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Sandbox;
use super::forward::MOTO;
use crate::paths;
use crate::process::{shell, wait_for};

pub fn ensure_started(sandbox: &Sandbox) -> Result<()> {
    let answers = || MOTO.ensure_answers(sandbox, "/moto-api/");
    if answers().is_ok() {
        return Ok(());
    }
    let (sh, log_path) = (shell()?, sandbox.path("logs/moto.log"));
    let log = File::create(&log_path)?;
    // Forked off, it becomes the node's child and ends with it.
    let command = sandbox.enter(&sh)?.args(["setsid", "--fork", "env", "--ignore-environment"]);
    let status = Command::from(command)
        .arg("AWS_EC2_METADATA_DISABLED=true")
        // Otherwise moto takes the start of the host name `moto.test` for a bucket.
        .arg("S3_IGNORE_SUBDOMAIN_BUCKETNAME=true")
        .arg(paths::moto().join("bin/moto_server"))
        .args(["--host", &sandbox.node_ip().to_string(), "--port", &MOTO.port.to_string()])
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log)
        .status()?;
    ensure!(status.success(), "cannot start moto: see {}", log_path.display());
    wait_for("moto", 60, answers).with_context(|| format!("see {}", log_path.display()))
}
