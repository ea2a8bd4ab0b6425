//! Installs or upgrades nigari in a sandbox, from the chart, as a user would.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::process::{Capture, step};
use crate::sandbox::Sandbox;
use crate::{cargo, image};

const NAMESPACE: &str = "nigari-system";

pub fn deploy(sandbox: &Sandbox, binary: &Path) -> Result<()> {
    if let Err(error) = cargo::check_generated(binary) {
        eprintln!("    warning: {error}");
    }
    let image = image::build_nigari(binary)?;
    step("Installing the chart", || {
        let sh = sandbox.shell()?;
        // A tag for each build makes the Deployment roll exactly when the image has changed.
        let tag = &image.id[..12];
        image.load_into(sandbox, &format!("localhost/nigari:{tag}"))?;
        cmd!(sh, "install {binary}").arg(sandbox.path("bin/nigari")).capture()?;

        sandbox.create_restricted_namespace(NAMESPACE)?;
        // Helm installs a chart's CRDs once, and never upgrades them.
        if cmd!(sh, "helm status nigari --namespace {NAMESPACE}").capture().is_ok() {
            cmd!(sh, "kubectl apply --server-side --force-conflicts --filename crds").capture()?;
        }
        cmd!(sh, "helm upgrade --install nigari charts/nigari --namespace {NAMESPACE} --force-conflicts")
            .args(["--set", "image.repository=localhost/nigari", "--set-string", &format!("image.tag={tag}")])
            .args(["--reset-then-reuse-values", "--history-max", "3"])
            .capture()?;
        wait_for_rollout(&sh)
    })
}

fn wait_for_rollout(sh: &Shell) -> Result<()> {
    let rollout = cmd!(sh, "kubectl rollout status deployment/nigari --namespace {NAMESPACE} --timeout 60s").capture();
    rollout.map(drop).with_context(|| {
        let report = [
            cmd!(sh, "kubectl get pods,events --namespace {NAMESPACE}"),
            cmd!(sh, "kubectl logs deployment/nigari --namespace {NAMESPACE} --tail 40"),
        ]
        .map(|command| command.capture().unwrap_or_else(|error| error.to_string()));
        format!("the controller did not become ready.\n{}\n", report.join("\n\n"))
    })
}
