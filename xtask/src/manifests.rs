//! The chart, rendered into `deploy/` for Kustomize and kpt.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::process::{Capture, shell};

const HEADER: &str = "# Written by `cargo xtask generate`.";

pub fn write() -> Result<()> {
    let sh = shell()?;
    files(&sh)?.iter().try_for_each(|(path, text)| Ok(sh.write_file(path, text)?))
}

pub fn check() -> Result<()> {
    let sh = shell()?;
    for (path, text) in files(&sh)? {
        ensure!(sh.read_file(path).is_ok_and(|old| old == text), "{path} is stale: run `cargo xtask generate`");
    }
    Ok(())
}

fn files(sh: &Shell) -> Result<[(&'static str, String); 6]> {
    let policies = ["--set", "flux.networkPolicy=true", "--show-only", "templates/network-policies.yaml"];
    let with_events = [&policies[..], &["--set", "eventsAddress=http://notification-controller"]].concat();
    // Copies, because a kpt package is one folder, and Kustomize reads no file outside its own.
    Ok([
        ("deploy/nigari/crd-terraforms.yaml", sh.read_file("crds/terraforms.yaml")?),
        ("deploy/nigari/crd-terraformruns.yaml", sh.read_file("crds/terraformruns.yaml")?),
        ("deploy/nigari/crd-terraformsets.yaml", sh.read_file("crds/terraformsets.yaml")?),
        ("deploy/nigari/crd-identityproofs.yaml", sh.read_file("crds/identityproofs.yaml")?),
        ("deploy/nigari/nigari.yaml", render(sh, &[])?),
        ("deploy/flux/network-policy.yaml", render(sh, &with_events)?),
    ])
}

fn render(sh: &Shell, arguments: &[&str]) -> Result<String> {
    let rendered = cmd!(sh, "helm template nigari charts/nigari --namespace nigari-system --kube-version 1.31.0")
        .args(["--set", "image.repository=registry.example.com/nigari"])
        .args(arguments)
        .capture()
        .context("cannot render the chart: install Helm, or run `cargo xtask up`, which does")?;
    let is_helms = |line: &str| line.starts_with("# Source: ") || line.trim() == "app.kubernetes.io/managed-by: Helm";
    let lines = rendered.lines().filter(|line| !line.is_empty() && !is_helms(line));
    Ok([HEADER].into_iter().chain(lines).flat_map(|line| [line, "\n"]).collect())
}
