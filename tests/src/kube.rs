//! The Kubernetes API as JSON over HTTP, with an administrator's rights.

use std::sync::LazyLock;

use serde_json::{Value, json};

pub use crate::http::Refusal;
use crate::{Object, http, merged, sandbox, wait_for};

pub const LEADER_LEASE: &str = "nigari-leader";
pub const KEYS_SECRET: &str = "nigari-keys";
const FLUX_SOURCES: &str = "source.toolkit.fluxcd.io/v1";

#[derive(Clone, Copy)]
pub struct Kind {
    api_version: &'static str,
    pub name: &'static str,
}

impl Kind {
    pub const BUCKET: Self = Self::new(FLUX_SOURCES, "Bucket");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment");
    pub const EVENT: Self = Self::new("v1", "Event");
    pub const EXTERNAL_ARTIFACT: Self = Self::new(FLUX_SOURCES, "ExternalArtifact");
    pub const GIT_REPOSITORY: Self = Self::new(FLUX_SOURCES, "GitRepository");
    pub const IDENTITY_PROOF: Self = Self::new("nigari.dev/v1alpha1", "IdentityProof");
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease");
    pub const NAMESPACE: Self = Self::new("v1", "Namespace");
    pub const OCI_REPOSITORY: Self = Self::new(FLUX_SOURCES, "OCIRepository");
    pub const POD: Self = Self::new("v1", "Pod");
    pub const ROLE: Self = Self::new("rbac.authorization.k8s.io/v1", "Role");
    pub const ROLE_BINDING: Self = Self::new("rbac.authorization.k8s.io/v1", "RoleBinding");
    pub const RUN: Self = Self::new("nigari.dev/v1alpha1", "TerraformRun");
    pub const SECRET: Self = Self::new("v1", "Secret");
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount");
    pub const SET: Self = Self::new("nigari.dev/v1alpha1", "TerraformSet");
    pub const TERRAFORM: Self = Self::new("infra.contrib.fluxcd.io/v1alpha2", "Terraform");

    /// A kind whose plural is its name with an `s`, or with `ies` for its `y`.
    pub const fn new(api_version: &'static str, name: &'static str) -> Self {
        Self { api_version, name }
    }

    pub(crate) fn plural(self) -> String {
        let name = self.name.to_lowercase();
        name.strip_suffix('y').map_or_else(|| format!("{name}s"), |stem| format!("{stem}ies"))
    }
}

/// The objects of one kind in one namespace.
#[derive(Clone)]
pub struct Api {
    kind: Kind,
    url: String,
    user: Option<String>,
}

static KUBECONFIG: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(&sandbox::read("kubeconfig")).unwrap());

impl Api {
    pub fn namespaced(kind: Kind, namespace: &str) -> Self {
        Self::under(kind, &format!("/namespaces/{namespace}"))
    }

    pub fn cluster_wide(kind: Kind) -> Self {
        Self::under(kind, "")
    }

    fn under(kind: Kind, scope: &str) -> Self {
        let server = KUBECONFIG["clusters"][0]["cluster"]["server"].as_str().unwrap();
        let root = if kind.api_version == "v1" { "api" } else { "apis" };
        let url = format!("{server}/{root}/{}{scope}/{}", kind.api_version, kind.plural());
        Self { kind, url, user: None }
    }

    /// Acts as another user, with only the rights that were granted to them.
    pub fn as_user(self, user: &str) -> Self {
        Self { user: Some(user.to_owned()), ..self }
    }

    /// `body` needs no `apiVersion`, `kind` or name.
    #[track_caller]
    pub fn create(&self, name: &str, body: Value) -> Object {
        self.try_create(name, body).unwrap()
    }

    pub fn try_create(&self, name: &str, body: Value) -> Result<Object, Refusal> {
        let head = json!({"apiVersion": self.kind.api_version, "kind": self.kind.name, "metadata": {"name": name}});
        // Strict, so that a misspelt field fails the test instead of being dropped.
        self.request("POST", "?fieldValidation=Strict", Some(merged(body, head)))
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> Object {
        self.request("GET", &format!("/{name}"), None).unwrap()
    }

    #[track_caller]
    pub fn find(&self, name: &str) -> Option<Object> {
        match self.request("GET", &format!("/{name}"), None) {
            Err(Refusal { code: 404, .. }) => None,
            answer => Some(answer.unwrap()),
        }
    }

    #[track_caller]
    pub fn list(&self) -> Vec<Object> {
        self.labelled("")
    }

    #[track_caller]
    pub fn labelled(&self, selector: &str) -> Vec<Object> {
        let list = self.request("GET", &format!("?labelSelector={selector}"), None).unwrap();
        list["items"].as_array().into_iter().flatten().cloned().map(Object).collect()
    }

    /// A JSON merge patch: `null` removes a field.
    #[track_caller]
    pub fn patch(&self, name: &str, patch: Value) -> Object {
        self.try_patch(name, patch).unwrap()
    }

    pub fn try_patch(&self, name: &str, patch: Value) -> Result<Object, Refusal> {
        self.request("PATCH", &format!("/{name}?fieldValidation=Strict"), Some(patch))
    }

    /// Asks for a deletion, and does not wait for it.
    #[track_caller]
    pub fn delete(&self, name: &str) {
        self.delete_with(name, json!({}));
    }

    /// With `DeleteOptions`, such as `{"propagationPolicy": "Foreground"}` or `{"gracePeriodSeconds": 0}`.
    #[track_caller]
    pub fn delete_with(&self, name: &str, options: Value) {
        self.request("DELETE", &format!("/{name}"), Some(options)).unwrap();
    }

    /// `rest` follows the collection's URL, as in `/NAME/status`.
    pub fn request(&self, method: &str, rest: &str, body: Option<Value>) -> Result<Object, Refusal> {
        let text = self.text(method, rest, &body.map(|body| body.to_string()).unwrap_or_default())?;
        Ok(Object(serde_json::from_str(&text).unwrap()))
    }

    /// What etcd holds for an object: protobuf for Kubernetes' own kinds, and JSON for custom ones.
    pub fn stored_bytes(&self, name: &str) -> usize {
        let formats = "application/vnd.kubernetes.protobuf, application/json";
        let headers = [("Authorization", &*authorization()), ("Accept", formats)];
        let mut response = http::open("GET", &format!("{}/{name}", self.url), &headers, "");
        assert!(response.status().is_success(), "GET {}/{name}: {}", self.url, response.status());
        response.body_mut().read_to_vec().unwrap().len()
    }

    /// The same as [`Self::request`], without parsing.
    pub fn text(&self, method: &str, rest: &str, body: &str) -> Result<String, Refusal> {
        let authorization = authorization();
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let mut headers = vec![("Authorization", authorization.as_str()), ("Content-Type", content_type)];
        headers.extend(self.user.as_deref().map(|user| ("Impersonate-User", user)));
        http::send(method, &format!("{}{rest}", self.url), &headers, body)
    }

    pub(crate) fn stream(&self, rest: &str) -> impl std::io::Read + use<> {
        let response = http::open("GET", &format!("{}{rest}", self.url), &[("Authorization", &authorization())], "");
        assert!(response.status().is_success(), "GET {}{rest}: {}", self.url, response.status());
        response.into_body().into_reader()
    }
}

fn authorization() -> String {
    format!("Bearer {}", KUBECONFIG["users"][0]["user"]["token"].as_str().unwrap())
}

/// The last lines of a pod's log, or why there are none.
pub fn pod_log(namespace: &str, pod: &str, lines: usize) -> String {
    let log = Api::namespaced(Kind::POD, namespace).text("GET", &format!("/{pod}/log?tailLines={lines}"), "");
    log.unwrap_or_else(|refusal| format!("(no log: {})", refusal.message))
}

pub fn controller_pods() -> Vec<Object> {
    Api::namespaced(Kind::POD, sandbox::CONTROLLER_NAMESPACE).labelled("app.kubernetes.io/component=controller")
}

/// Their Deployment replaces them.
pub fn delete_controller_pods() {
    let pods = Api::namespaced(Kind::POD, sandbox::CONTROLLER_NAMESPACE);
    let _ = pods.request("DELETE", "?labelSelector=app.kubernetes.io/component=controller", None);
}

/// Makes a copy of the Secret with the installation's keys the real one. Replicas read it when they start.
pub fn replace_keys(copy: &Object) {
    let secrets = Api::namespaced(Kind::SECRET, sandbox::CONTROLLER_NAMESPACE);
    let unset = json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}});
    let copy = merged(copy.0.clone(), unset);
    wait_for("the keys to be written", || {
        let replaced = secrets.request("PUT", &format!("/{KEYS_SECRET}"), Some(copy.clone()));
        replaced.or_else(|_| secrets.try_create(KEYS_SECRET, copy.clone())).map_err(|refusal| refusal.message)
    });
}

/// The Lease whose holder is the pod that leads.
pub fn leader_lease() -> Object {
    Api::namespaced(Kind::LEASE, sandbox::CONTROLLER_NAMESPACE).find(LEADER_LEASE).unwrap_or_default()
}

/// Waits until a pod leads that is not being deleted.
#[track_caller]
pub fn leader_pod() -> Object {
    wait_for("a leader", || {
        let (lease, mut pods) = (leader_lease(), controller_pods().into_iter());
        let leader = pods.find(|pod| pod.name() == lease.text("/spec/holderIdentity") && !is_going(pod));
        leader.ok_or_else(|| lease["spec"].to_string())
    })
}

pub fn is_going(object: &Object) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The last lines of each replica, the leader's last.
pub fn controller_log(lines: usize) -> String {
    let (lease, mut pods) = (leader_lease(), controller_pods());
    pods.sort_by_key(|pod| pod.name() == lease.text("/spec/holderIdentity"));
    pods.iter().map(|pod| pod_log(sandbox::CONTROLLER_NAMESPACE, pod.name(), lines)).collect()
}
