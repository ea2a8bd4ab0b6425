//! What users may change in a runner's pod.

use std::{borrow::Cow, collections::BTreeMap};

use k8s_openapi::api::core::v1::{
    EnvFromSource, HostAlias, LocalObjectReference, ResourceRequirements, SecurityContext, Toleration, VolumeMount,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    is_default,
    settings::{Rename, VariableSource},
    terraform::VarsKind,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnerPodTemplate {
    /// The pod's metadata.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: RunnerPodMetadata,
    /// Fields of the pod and of the runner's container, with their meanings in Kubernetes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spec: RunnerPodSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnerPodMetadata {
    /// More labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// More annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunnerPodSpec {
    /// Any image with `terraform` or `tofu` on its PATH. Its entrypoint is not used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image: Option<String>,
    /// Secrets for pulling the pod's images.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// The engine's environment. Values that come from Secrets are masked in logs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: Vec<EnvEntry>,
    /// Secrets and ConfigMaps to add to the environment whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env_from: Vec<EnvFromSource>,
    /// The container's requests and limits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Option<ResourceRequirements>,
    /// Replaces the container's security context, which by default passes the `restricted` level.
    #[serde(default, skip_serializing_if = "is_default")]
    pub security_context: Option<SecurityContext>,
    /// More volumes. The names `temp` (at `/tmp`) and `home` (at `/home/runner`) replace the default ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub volumes: Vec<Verbatim>,
    /// More mounts for the runner's container.
    #[serde(default, skip_serializing_if = "is_default")]
    pub volume_mounts: Vec<VolumeMount>,
    /// Containers that run before the runner.
    #[serde(default, skip_serializing_if = "is_default")]
    pub init_containers: Vec<Verbatim>,
    /// Labels that the node must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// The pod's affinity.
    #[serde(default, skip_serializing_if = "is_default")]
    pub affinity: Option<Verbatim>,
    /// The pod's tolerations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tolerations: Vec<Toleration>,
    /// Entries for the pod's hosts file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host_aliases: Vec<HostAlias>,
    /// The pod's priority class.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority_class_name: Option<String>,
}

/// Begins the name of a variable's copy. Then come its place in `envFrom`, or `ENV`, an underscore, and its own name.
pub const COPY_PREFIX: &str = "NIGARI_SOURCE_";

impl RunnerPodSpec {
    /// This spec, with a copy under a name of its own of each variable that may override one of `envFrom`. When such an
    /// override vanishes, the variable is still set, and only its missing copy tells the runner.
    pub fn with_copies_of_overrides(&self) -> Self {
        let mut spec = self.clone();
        spec.env_from.extend(self.env_from.iter().enumerate().skip(1).map(|(index, source)| {
            let prefix = format!("{COPY_PREFIX}{index}_{}", source.prefix.as_deref().unwrap_or_default());
            EnvFromSource { prefix: Some(prefix), ..source.clone() }
        }));
        let is_optional = |Verbatim(from): &Verbatim| from.values().any(|reference| reference["optional"] == true);
        let overrides =
            self.env.iter().filter(|it| !self.env_from.is_empty() && it.value_from.as_ref().is_some_and(is_optional));
        spec.env.extend(overrides.map(|it| EnvEntry { name: format!("{COPY_PREFIX}ENV_{}", it.name), ..it.clone() }));
        spec
    }

    /// The paths at which the runner's container has Secrets mounted.
    pub fn secret_mounts(&self) -> impl Iterator<Item = &str> {
        self.mounts_of(&["secret"])
    }

    /// The paths at which it has Secrets or ConfigMaps mounted.
    pub fn key_mounts(&self) -> impl Iterator<Item = &str> {
        self.mounts_of(&["secret", "configMap"])
    }

    fn mounts_of(&self, kinds: &'static [&str]) -> impl Iterator<Item = &str> {
        let has_kind = |Verbatim(volume): &Verbatim| {
            let projected = volume.get("projected").and_then(|it| it["sources"].as_array()).into_iter().flatten();
            let mut sources = projected.filter_map(Value::as_object).chain([volume]);
            sources.any(|source| kinds.iter().any(|kind| source.contains_key(*kind)))
        };
        let is_of_kind = move |mount: &&VolumeMount| {
            self.volumes
                .iter()
                .any(|volume| volume.0.get("name").is_some_and(|it| *it == mount.name) && has_kind(volume))
        };
        self.volume_mounts.iter().filter(is_of_kind).map(|mount| mount.mount_path.as_str())
    }

    /// The Secrets and ConfigMaps that the kubelet reads for the pod's environments and volumes.
    pub fn key_sources(&self) -> Vec<VariableSource> {
        let parts = json!([self.env, self.env_from, self.volumes, self.init_containers]);
        let (mut pending, mut sources) = (vec![&parts], Vec::new());
        while let Some(value) = pending.pop() {
            let fields = value.as_object().into_iter().flatten();
            sources.extend(fields.clone().filter_map(|(field, reference)| key_source(field, reference)));
            pending.extend(fields.map(|(_, inner)| inner).chain(value.as_array().into_iter().flatten()));
        }
        sources
    }
}

fn key_source(field: &str, reference: &Value) -> Option<VariableSource> {
    let kind = match field {
        "secret" | "secretRef" | "secretKeyRef" => VarsKind::Secret,
        "configMap" | "configMapRef" | "configMapKeyRef" => VarsKind::ConfigMap,
        _ => return None,
    };
    let name = reference["name"].as_str().or(reference["secretName"].as_str())?.to_owned();
    let items = reference["items"].as_array().into_iter().flatten().chain([reference]);
    let keys = items.filter_map(|item| item["key"].as_str()).map(|key| Rename { from: key.into(), to: key.into() });
    let optional = reference["optional"] == true;
    Some(VariableSource { field: "spec.runnerPodTemplate", kind, name, keys: keys.collect(), optional })
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvEntry {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub value_from: Option<Verbatim>,
}

/// One of Kubernetes' types that grow with each release. It is passed on whole, and checked when the pod is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Verbatim(pub Map<String, Value>);

impl JsonSchema for Verbatim {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Verbatim".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_give_a_pod_a_key_is_a_source() {
        let template = json!({
            "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "k"}}}, {"name": "secret", "value": ""}],
            "envFrom": [{"configMapRef": {"name": "b"}}],
            "volumes": [
                {"name": "c", "secret": {"secretName": "c", "items": [{"key": "k", "path": "p"}]}},
                {"name": "d", "projected": {"sources": [{"configMap": {"name": "d"}}]}},
            ],
            "initContainers": [{"name": "init", "envFrom": [{"secretRef": {"name": "e"}}]}],
        });
        let sources = serde_json::from_value::<RunnerPodSpec>(template).unwrap().key_sources();
        let mut found = Vec::from_iter(sources.iter().map(|it| format!("{} {:?} {}", it.name, it.kind, it.keys.len())));
        found.sort();
        assert_eq!(found, ["a Secret 1", "b ConfigMap 0", "c Secret 1", "d ConfigMap 0", "e Secret 0"]);
    }
}
