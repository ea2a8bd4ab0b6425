//! A pod of the runner's image that nigari has no part in.

use serde_json::{Value, json};

use crate::kube;

/// A pod that runs `script` in bash, up to its first failure, in a folder with `module` as `main.tf`.
pub fn bare_pod(module: &str, script: &str) -> Value {
    let container = json!({
        "name": "bare",
        "image": kube::controller_pods().first().expect("nigari is not deployed")["spec"]["containers"][0]["image"],
        "workingDir": "/tmp",
        "command": ["bash", "-e", "-c", format!("echo \"$MODULE\" >main.tf\n{script}")],
        "env": [{"name": "MODULE", "value": module}],
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": true,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    json!({"spec": {"restartPolicy": "Never", "automountServiceAccountToken": false, "containers": [container]}})
}
