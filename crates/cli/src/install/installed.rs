//! What a cluster has before an install.

use k8s_openapi::api::{coordination::v1::Lease, core::v1::Namespace};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams, TypeMeta},
    core::GroupVersionKind,
};
use nigari_model::tofu_controller;

use super::manifests::{Manifests, title};
use crate::migrate::is_live;

/// The field manager of everything that `nigari install` applies.
pub const MANAGER: &str = "nigari-install";
pub const SELECTOR: &str = "app.kubernetes.io/name=nigari";

/// The kinds that an upgrade may remove. A kind stays here after the manifests have lost it.
///
/// CRDs, namespaces and Secrets hold objects, keys and state, and must never be listed. Kubernetes itself removes the
/// Secret with a ServiceAccount's token when that account goes.
pub const REMOVABLE_KINDS: [(&str, &str); 10] = [
    ("apps/v1", "Deployment"),
    ("policy/v1", "PodDisruptionBudget"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding"),
    ("rbac.authorization.k8s.io/v1", "Role"),
    ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding"),
    ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"),
];

#[derive(Default)]
pub struct Installed {
    /// The API server's version, such as `v1.31.4-eks-2d5f260`.
    pub kubernetes: String,
    pub has_namespace: bool,
    pub crds: Vec<DynamicObject>,
    /// The objects of [`REMOVABLE_KINDS`] that have nigari's label, in any namespace.
    pub objects: Vec<DynamicObject>,
    /// The namespace in which tofu-controller is running.
    pub tofu_controller: Option<String>,
}

impl Installed {
    pub async fn read(client: &Client, namespace: &str) -> kube::Result<Self> {
        let mut installed = Self {
            kubernetes: client.apiserver_version().await?.git_version,
            has_namespace: Api::<Namespace>::all(client.clone()).get_metadata_opt(namespace).await?.is_some(),
            ..Self::default()
        };
        let crds = Api::all_with(client.clone(), &resource("apiextensions.k8s.io/v1", "CustomResourceDefinition"));
        for crd in nigari_api::crd::all() {
            installed.crds.extend(crds.get_opt(crd["metadata"]["name"].as_str().unwrap_or_default()).await?);
        }
        for (api_version, kind) in REMOVABLE_KINDS {
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource(api_version, kind));
            let found = match api.list(&ListParams::default().labels(SELECTOR)).await {
                // A Kubernetes that lacks the kind is refused for its version, which is the clearer message.
                Err(kube::Error::Api(status)) if status.code == 404 => continue,
                found => found?,
            };
            // The items of a list do not name their kind.
            let types = Some(TypeMeta { api_version: api_version.into(), kind: kind.into() });
            installed.objects.extend(found.into_iter().map(|object| DynamicObject { types: types.clone(), ..object }));
        }
        let by_name = ListParams::default().fields(&format!("metadata.name={}", tofu_controller::LEADER_LEASE));
        let leases = Api::<Lease>::all(client.clone()).list(&by_name).await?;
        let live = leases.into_iter().find(|lease| is_live(lease, nigari_util::clock::now()));
        installed.tofu_controller = live.and_then(|lease| lease.metadata.namespace);
        Ok(installed)
    }

    /// What an earlier `nigari install` applied and `manifests` lack. The label alone would not do, because users copy
    /// it to objects of their own.
    pub fn obsolete(&self, manifests: &Manifests) -> impl Iterator<Item = &DynamicObject> {
        let wanted = Vec::from_iter(manifests.objects.iter().map(title));
        self.objects.iter().filter(move |object| {
            let mut managers = object.metadata.managed_fields.iter().flatten();
            managers.any(|entry| entry.manager.as_deref() == Some(MANAGER)) && !wanted.contains(&title(object))
        })
    }
}

pub fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}
