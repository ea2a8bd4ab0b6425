//! A state as it was read from its Secrets, and what can be learned from it without keeping its values.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::BufReader,
};

use nigari_api::{last_read::ReadState, run_inputs::StateName};
use nigari_model::{
    lineage::StateSummary,
    mask::{Masker, spellings},
    state_checksum::{self, AttributesDigest, ManagedInstance},
};
use nigari_util::gzip;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use crate::pairs;

pub const SUFFIX_LABEL: &str = "tfstateSecretSuffix";
pub const WORKSPACE_LABEL: &str = "tfstateWorkspace";

pub struct StoredState {
    pub packed: Vec<u8>,
    /// The digest of the unpacked bytes. The engines compare only serials, and would miss an edit.
    pub digest: String,
    /// The label that tells which source and path made it.
    pub origin: Option<String>,
    /// The resource version of each Secret that was read.
    pub resource_versions: Vec<String>,
}

/// A state without its values. `A` is what is kept of an instance's attributes.
#[derive(Deserialize)]
struct Outline<A = IgnoredAny> {
    version: Option<u64>,
    lineage: String,
    serial: u64,
    #[serde(default = "Vec::new")]
    resources: Vec<Resource<A>>,
    encrypted_data: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Resource<A> {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    #[serde(default = "Vec::new")]
    instances: Vec<Instance<A>>,
}

#[derive(Deserialize)]
struct Instance<A = IgnoredAny> {
    #[serde(default)]
    index_key: Value,
    deposed: Option<String>,
    status: Option<String>,
    attributes: Option<A>,
}

impl<A> Outline<A> {
    fn managed(&self) -> impl Iterator<Item = (&Resource<A>, &Instance<A>)> {
        let resources = self.resources.iter().filter(|resource| resource.mode != "data");
        resources.flat_map(|resource| resource.instances.iter().map(move |instance| (resource, instance)))
    }

    fn summary(self) -> StateSummary {
        let resources = self.encrypted_data.is_none().then(|| self.managed().count());
        StateSummary { lineage: self.lineage, serial: self.serial, resources }
    }
}

impl Outline {
    fn addresses(&self) -> impl Iterator<Item = String> {
        self.instances().map(|(address, _)| address)
    }

    fn instances(&self) -> impl Iterator<Item = (String, &Instance)> {
        self.managed().map(|(resource, instance)| {
            let module = resource.module.as_ref().map(|module| format!("{module}.")).unwrap_or_default();
            let key = match &instance.index_key {
                Value::Null => String::new(),
                Value::String(key) => format!("[\"{}\"]", spellings::in_address(key)),
                index => format!("[{index}]"),
            };
            (format!("{module}{}.{}{key}", resource.kind, resource.name), instance)
        })
    }
}

impl Outline<AttributesDigest> {
    fn checksum(&self) -> Option<String> {
        let instances = self.managed().map(|(resource, instance)| ManagedInstance {
            resource: [resource.module.as_deref().unwrap_or_default(), &resource.kind, &resource.name],
            index_key: &instance.index_key,
            deposed: instance.deposed.as_deref(),
            status: instance.status.as_deref(),
            attributes: instance.attributes.clone(),
        });
        self.encrypted_data.is_none().then(|| state_checksum::of(instances))
    }
}

impl StoredState {
    pub async fn new(packed: Vec<u8>) -> std::io::Result<Self> {
        tokio::task::spawn_blocking(|| {
            Ok(Self { digest: gzip::digest(&packed)?, packed, origin: None, resource_versions: Vec::new() })
        })
        .await?
    }

    async fn outline<A: DeserializeOwned + Send + 'static>(&self) -> Option<Outline<A>> {
        let packed = std::io::Cursor::new(self.packed.clone());
        let parse = || serde_json::from_reader(BufReader::new(flate2::bufread::GzDecoder::new(packed))).ok();
        let outline: Outline<A> = tokio::task::spawn_blocking(parse).await.ok()??;
        // Earlier formats, and `.terraform/terraform.tfstate`, would otherwise look like an empty state.
        (outline.version == Some(4) || outline.encrypted_data.is_some()).then_some(outline)
    }

    /// `None` if the bytes are not a state.
    pub async fn summary(&self) -> Option<StateSummary> {
        self.outline::<IgnoredAny>().await.map(Outline::summary)
    }

    /// The summary, with what shows a later change. `None` if the bytes are not a state.
    pub async fn into_read(self) -> Option<ReadState> {
        let outline = self.outline::<AttributesDigest>().await?;
        let (checksum, StateSummary { lineage, serial, resources }) = (outline.checksum(), outline.summary());
        Some(ReadState { resource_versions: self.resource_versions, lineage, serial, resources, checksum })
    }

    /// The addresses of managed resource instances, for display. They are masked, because a `for_each` key can come
    /// from a Secret.
    pub async fn addresses(&self, masker: &Masker) -> Vec<String> {
        let describe = |(address, instance): (String, &Instance)| {
            let mark = if instance.status.as_deref() == Some("tainted") { " (tainted)" } else { "" };
            masker.mask_address(&address) + mark
        };
        let mut addresses = Vec::from_iter(self.outline().await.iter().flat_map(Outline::instances).map(describe));
        addresses.sort();
        addresses
    }

    /// For comparing, and never for showing.
    pub async fn unmasked_addresses(&self) -> BTreeSet<String> {
        self.outline().await.iter().flat_map(Outline::addresses).collect()
    }

    /// State that cannot be read, such as encrypted state, is assumed to have resources.
    pub async fn has_resources(&self) -> bool {
        self.summary().await.is_none_or(|summary| summary.has_resources())
    }
}

pub(super) fn labels(name: &StateName) -> BTreeMap<String, String> {
    pairs([
        ("tfstate", "true"),
        (SUFFIX_LABEL, &name.suffix),
        (WORKSPACE_LABEL, &name.workspace),
        ("app.kubernetes.io/managed-by", "terraform"),
    ])
}

#[cfg(test)]
mod tests {
    use nigari_model::mask::Masker;
    use nigari_util::gzip;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn addresses_are_spelt_as_plans_spell_them() {
        let resource = |module: Value, mode, keys: Value| {
            let instances = Vec::from_iter(keys.as_array().unwrap().iter().map(|key| json!({"index_key": key})));
            json!({"module": module, "mode": mode, "type": "t", "name": "n", "instances": instances})
        };
        let resources = [
            resource(json!(null), "managed", json!([null])),
            resource(json!("module.m[0]"), "managed", json!([1, "a", "b${c}"])),
            resource(json!(null), "data", json!([7])),
        ];
        let state = json!({"version": 4, "lineage": "l", "serial": 2, "resources": resources}).to_string();
        let state = StoredState::new(gzip::pack(state.as_bytes())).await.unwrap();
        assert_eq!(
            Vec::from_iter(state.unmasked_addresses().await),
            ["module.m[0].t.n[\"a\"]", "module.m[0].t.n[\"b$${c}\"]", "module.m[0].t.n[1]", "t.n"]
        );
        assert_eq!(state.addresses(&Masker::of(["a"])).await[0], "module.m[0].t.n[\"***\"]");
        assert_eq!(state.summary().await.unwrap().resources, Some(4));
    }
}
