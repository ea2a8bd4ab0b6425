//! Faults of the whole cluster. Each mends itself when it is dropped, so a test that fails leaves the sandbox sound.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::container::{self, Container};
use crate::sandbox::CONTROLLER_NAMESPACE;
use crate::{Api, Kind, Object, ensure, kube, merged, wait_for};

/// The API server's process is stopped: calls hang, and are carried out late.
pub struct ApiServerAway(Child);

impl ApiServerAway {
    pub fn begin() -> Self {
        let pid = container::api_server_pid();
        // The shell's input closes however this process ends, and Ctrl-C does not reach its group.
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"kill -STOP "$0"; read -r line; kill -CONT "$0""#, &pid]);
        let away = Self(shell.stdin(Stdio::piped()).process_group(0).spawn().unwrap());
        wait_for("the API server to stop", || {
            let state = container::status(&pid, "State").unwrap_or_default();
            ensure(state.starts_with('T'), state)
        });
        away
    }
}

impl Drop for ApiServerAway {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}

/// Every replica was killed.
pub struct ControllerKilled(Vec<Object>);

impl ControllerKilled {
    pub fn begin() -> Self {
        let killed = Self(wait_for_controllers());
        let containers = killed.0.iter().map(|pod| Container::of(pod).expect("a controller has no container"));
        Vec::from_iter(containers).iter().for_each(Container::kill);
        killed
    }
}

/// New pods take over. In the old ones, the kubelet would wait twice as long after each kill, up to five minutes.
impl Drop for ControllerKilled {
    fn drop(&mut self) {
        let pods = Api::namespaced(Kind::POD, CONTROLLER_NAMESPACE);
        for pod in &self.0 {
            let _ = pods.request("DELETE", &format!("/{}", pod.name()), None);
        }
    }
}

/// A ResourceQuota that admits no new Secret or runner.
pub struct Quota(Api);

impl Quota {
    const NAME: &str = "fault";

    pub fn begin(namespace: &str) -> Self {
        let quota = Self(Api::namespaced(Kind::new("v1", "ResourceQuota"), namespace));
        // The controller's own pods must be able to start, whatever becomes of the test.
        let pods = (namespace != CONTROLLER_NAMESPACE).then_some("0");
        quota.0.create(Self::NAME, merged(json!({}), json!({"spec": {"hard": {"secrets": "0", "pods": pods}}})));
        let secrets = Api::namespaced(Kind::SECRET, namespace);
        wait_for("the quota to hold", || {
            let trial = secrets.request("POST", "?dryRun=All", Some(json!({"metadata": {"name": "trial"}})));
            ensure(trial.is_err_and(|refusal| refusal.message.contains("exceeded quota")), "a Secret is admitted")
        });
        quota
    }

    /// Whether a run's message gives this fault as its cause.
    pub fn is_named_in(message: &str) -> bool {
        message.contains(&format!("exceeded quota: {},", Self::NAME))
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        let _ = self.0.request("DELETE", &format!("/{}", Self::NAME), None);
    }
}

/// Deletes the Secret with the installation's keys for good, and restarts every replica, so that new keys are made.
pub fn lose_keys() {
    wait_for_controllers();
    Api::namespaced(Kind::SECRET, CONTROLLER_NAMESPACE).delete(kube::KEYS_SECRET);
    drop(ControllerKilled::begin());
    wait_for_controllers();
}

/// Waits until the controller has all its replicas, and no others.
#[track_caller]
pub fn wait_for_controllers() -> Vec<Object> {
    let deployments = Api::namespaced(Kind::DEPLOYMENT, CONTROLLER_NAMESPACE);
    wait_for("the controller to be whole", || {
        let deployment = deployments.request("GET", "/nigari", None).map_err(|refusal| refusal.message)?;
        let pods = kube::controller_pods();
        let is_sound = |pod: &Object| {
            pod.condition("Ready")["status"] == "True"
                && pod["metadata"]["deletionTimestamp"].is_null()
                && Container::of(pod).is_some()
        };
        let is_whole = deployment["spec"]["replicas"] == pods.len() && pods.iter().all(is_sound);
        ensure(is_whole, &deployment["status"]).map(|()| pods)
    })
}
