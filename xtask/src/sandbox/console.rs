//! The way from the host to nigari's console.

use anyhow::Result;
use serde_json::json;
use xshell::cmd;

use super::Sandbox;
use super::forward::CONSOLE;
use crate::process::{Capture, wait_for};

pub fn host_url(sandbox: &Sandbox) -> Result<String> {
    Ok(format!("http://{}", CONSOLE.host_address(sandbox)?))
}

/// Stands in for a user's Ingress.
pub fn expose(sandbox: &Sandbox) -> Result<()> {
    let sh = sandbox.shell()?;
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "sandbox-console", "namespace": "nigari-system"},
        "spec": {
            "type": "NodePort",
            "selector": {"app.kubernetes.io/component": "controller"},
            "ports": [{"port": 80, "targetPort": "console", "nodePort": CONSOLE.port}],
        },
    });
    cmd!(sh, "kubectl apply --server-side --filename -").stdin(service.to_string()).capture()?;
    wait_for("the console", 60, || CONSOLE.ensure_answers(sandbox, "/sign-in"))
}
