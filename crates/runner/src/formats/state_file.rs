//! Reading outputs and secrets directly from a state file, which saves a call of the engine.

use std::collections::{BTreeMap, HashMap, HashSet};

use nigari_api::run_status::{Inventory, InventoryEntry};
use nigari_model::{
    lineage::StateSummary,
    mask::{Masker, spellings},
    outputs::{Output, Outputs},
    resources::{ManagedResource, ResourceList},
    state_checksum::{self, AttributesDigest, ManagedInstance},
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{apply_record::CreatedInstance, registries::Providers};

const MOST_ENTRIES: usize = 1_000;
const LONGEST_ID: usize = 256;
/// The ids of Azure and Google are long paths, whose end names the resource.
const LONGEST_SEARCHED_ID: usize = 1_000;

#[derive(Default, Deserialize)]
pub struct StateFile {
    #[serde(default)]
    lineage: String,
    #[serde(default)]
    serial: u64,
    #[serde(default)]
    outputs: BTreeMap<String, StoredOutput>,
    #[serde(default)]
    resources: Vec<Resource>,
    encrypted_data: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct StoredOutput {
    value: Box<RawValue>,
    #[serde(rename = "type")]
    kind: Box<RawValue>,
    #[serde(default)]
    sensitive: bool,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    module: String,
    #[serde(default)]
    provider: String,
    #[serde(default)]
    mode: String,
    #[serde(default)]
    name: String,
    #[serde(default, rename = "type")]
    kind: String,
    #[serde(default)]
    instances: Vec<Instance>,
}

#[derive(Deserialize)]
struct Instance {
    #[serde(default)]
    index_key: Value,
    deposed: Option<String>,
    status: Option<String>,
    attributes: Option<Box<RawValue>>,
    sensitive_attributes: Option<Vec<Vec<Value>>>,
}

/// Every instance by its address, also those of data sources.
pub type Listing = BTreeMap<String, ListedInstance>;

#[derive(PartialEq)]
pub struct ListedInstance {
    pub kind: String,
    pub is_tainted: bool,
}

impl Resource {
    fn address(&self, instance: &Instance) -> String {
        let key = match &instance.index_key {
            Value::Null => String::new(),
            Value::String(key) => format!("[\"{}\"]", spellings::in_address(key)),
            index => format!("[{index}]"),
        };
        let module = if self.module.is_empty() { String::new() } else { format!("{}.", self.module) };
        let mode = if self.mode == "data" { "data." } else { "" };
        format!("{module}{mode}{}.{}{key}", self.kind, self.name)
    }
}

impl Instance {
    fn attributes(&self) -> Value {
        self.attributes.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    /// The text of the attribute `key`, or nothing if that is sensitive.
    fn public_text<'a>(&self, attributes: &'a Value, key: &str, masker: &Masker) -> &'a str {
        let is_marked =
            self.sensitive_attributes.iter().flatten().any(|path| path.len() == 1 && path[0]["value"] == key);
        attributes[key].as_str().filter(|text| !is_marked && masker.mask(text) == *text).unwrap_or_default()
    }
}

/// A state's instances, by module, mode, type and name, and by the JSON of their key. Deposed ones are left out.
pub struct Instances<'a>(HashMap<([&'a str; 4], String), &'a Instance>);

impl Instances<'_> {
    /// The attributes of an instance, in the form that a plan's JSON has.
    pub fn attributes(&self, resource: [&str; 4], key: &Value) -> Option<Value> {
        let instances: &HashMap<([&str; 4], String), &Instance> = &self.0;
        let mut attributes = instances.get(&(resource, key.to_string()))?.attributes();
        attributes.as_object_mut()?.values_mut().for_each(|value| *value = without_type(value).clone());
        Some(attributes)
    }
}

impl StateFile {
    /// `None` for a file that is empty or partly written, as it is while the engine rewrites it.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    /// The inventory is limited in size, because it goes into a status. `masker` must know this state's secrets.
    pub fn inventory(&self, masker: &Masker) -> Inventory {
        let entry = |(resource, instance): (&Resource, &Instance)| {
            let attributes = instance.attributes();
            let key = if attributes["arn"].is_string() { "arn" } else { "id" };
            let id = instance.public_text(&attributes, key, masker);
            InventoryEntry {
                name: resource.name.clone(),
                kind: resource.kind.clone(),
                id: nigari_util::text::clip(id, LONGEST_ID),
            }
        };
        let instances = self.resources.iter().flat_map(|of| of.instances.iter().map(move |instance| (of, instance)));
        Inventory { entries: instances.take(MOST_ENTRIES).map(entry).collect() }
    }

    /// The addresses of the instances in `created` that this state does not have. An encrypted state cannot be checked.
    pub fn lacking(&self, created: &[CreatedInstance]) -> Vec<String> {
        if self.is_encrypted() {
            return Vec::new();
        }
        let mut instances = HashMap::<_, Vec<_>>::new();
        for resource in self.resources.iter().filter(|it| it.mode != "data") {
            for instance in &resource.instances {
                let address = (&resource.module, &resource.kind, &resource.name, instance.index_key.to_string());
                instances.entry(address).or_default().push(instance);
            }
        }
        let is_present = |CreatedInstance { resource: it, id_key, id_value }: &CreatedInstance| {
            // After a replacement, only the id distinguishes the new instance from the old instance.
            let has_id = |instance: &&Instance| match id_key.as_ref().zip(id_value.as_ref()) {
                Some((key, id)) => instance.attributes()[key].as_str().is_none_or(|stored| stored == id),
                None => true,
            };
            let address = (&it.module, &it.resource_type, &it.resource_name, it.resource_key.to_string());
            instances.get(&address).is_some_and(|found| found.iter().any(has_id))
        };
        created.iter().filter(|it| !is_present(it)).map(|it| it.resource.addr.clone()).collect()
    }

    /// The addresses of the managed instances, as the engine writes them.
    pub fn addresses(&self) -> HashSet<String> {
        self.managed().map(|(resource, instance)| resource.address(instance)).collect()
    }

    /// `masker` must know this state's secrets.
    pub fn resources(&self, masker: &Masker) -> ResourceList {
        let describe = |(resource, instance): (&Resource, &Instance)| {
            let attributes = instance.attributes();
            // Such an id is the random value itself, and a secret can be made from it in ways that no masker knows.
            let is_random = resource.kind.starts_with("random_") && resource.kind != "random_pet";
            let [id, arn] =
                ["id", "arn"].map(|key| if is_random { "" } else { instance.public_text(&attributes, key, masker) });
            let [id, arn] = [id, arn].map(|text| nigari_util::text::clip(text, LONGEST_SEARCHED_ID));
            ManagedResource {
                address: masker.mask_address(&resource.address(instance)),
                kind: resource.kind.clone(),
                id,
                arn,
            }
        };
        self.managed().map(describe).collect()
    }

    fn managed(&self) -> impl Iterator<Item = (&Resource, &Instance)> {
        let managed = self.resources.iter().filter(|it| it.mode != "data");
        managed.flat_map(|of| of.instances.iter().map(move |instance| (of, instance)))
    }

    pub fn listing(&self) -> Listing {
        let mut listing = Listing::new();
        for resource in &self.resources {
            for instance in &resource.instances {
                let new = || ListedInstance { kind: resource.kind.clone(), is_tainted: false };
                listing.entry(resource.address(instance)).or_insert_with(new).is_tainted |=
                    instance.deposed.is_none() && instance.status.as_deref() == Some("tainted");
            }
        }
        listing
    }

    pub fn instances(&self) -> Instances<'_> {
        let mut instances = HashMap::new();
        for Resource { module, mode, kind, name, instances: all, .. } in &self.resources {
            let resource = [module, mode, kind, name].map(String::as_str);
            instances.extend(
                all.iter().filter(|it| it.deposed.is_none()).map(|it| ((resource, it.index_key.to_string()), it)),
            );
        }
        Instances(instances)
    }

    pub fn output(&self, name: &str) -> Option<Value> {
        serde_json::from_str(self.outputs.get(name)?.value.get()).ok()
    }

    pub fn providers(&self) -> Providers {
        let address = |it: &Resource| Some(it.provider.split_once("provider[\"")?.1.split_once('"')?.0.to_owned());
        self.resources.iter().filter_map(address).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }

    pub fn is_encrypted(&self) -> bool {
        self.encrypted_data.is_some()
    }

    /// `None` for the empty placeholder that is used when there is no state.
    pub fn summary(&self) -> Option<StateSummary> {
        let managed = self.resources.iter().filter(|it| it.mode != "data").map(|it| it.instances.len());
        let summary = StateSummary {
            lineage: self.lineage.clone(),
            serial: self.serial,
            resources: (!self.is_encrypted()).then(|| managed.sum()),
        };
        Some(summary).filter(|summary| !summary.lineage.is_empty() || summary.has_resources())
    }

    /// `None` if the state is encrypted.
    pub fn checksum(&self) -> Option<String> {
        let instances = self.resources.iter().filter(|it| it.mode != "data").flat_map(|resource| {
            resource.instances.iter().map(|instance| ManagedInstance {
                resource: [&resource.module, &resource.kind, &resource.name],
                index_key: &instance.index_key,
                deposed: instance.deposed.as_deref(),
                status: instance.status.as_deref(),
                attributes: instance.attributes.as_deref().map(AttributesDigest::of),
            })
        });
        (!self.is_encrypted()).then(|| state_checksum::of(instances))
    }

    pub fn outputs(&self) -> Outputs {
        let render = |stored: &StoredOutput| match serde_json::from_str(stored.value.get()) {
            Ok(text) => Output { value: text, kind: None, sensitive: stored.sensitive },
            Err(_) => Output {
                value: indent(stored.value.get()),
                kind: Some(indent(stored.kind.get())),
                sensitive: stored.sensitive,
            },
        };
        let present = self.outputs.iter().filter(|(_, stored)| stored.value.get() != "null");
        present.map(|(name, stored)| (name.clone(), render(stored))).collect()
    }

    /// The values of sensitive outputs and attributes.
    pub fn secrets(&self) -> Vec<Value> {
        let parse = |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).unwrap_or_default();
        let mut secrets: Vec<_> = self.outputs.values().filter(|it| it.sensitive).map(|it| parse(&it.value)).collect();
        for instance in self.resources.iter().flat_map(|resource| &resource.instances) {
            let paths = instance.sensitive_attributes.as_ref().filter(|paths| !paths.is_empty());
            if let (Some(attributes), Some(paths)) = (&instance.attributes, paths) {
                let attributes = parse(attributes);
                secrets.extend(paths.iter().map(|path| without_type(path.iter().fold(&attributes, follow)).clone()));
            }
        }
        secrets
    }
}

/// An attribute of dynamic type is stored beside its type.
fn without_type(value: &Value) -> &Value {
    let has_type = value.get("type").is_some() && value.as_object().is_some_and(|fields| fields.len() == 2);
    value.get("value").filter(|_| has_type).unwrap_or(value)
}

fn follow<'a>(value: &'a Value, step: &Value) -> &'a Value {
    let value = without_type(value);
    let key = step["value"].get("value").unwrap_or(&step["value"]);
    match key.as_u64().and_then(|index| usize::try_from(index).ok()) {
        Some(index) => &value[index],
        None => &value[key.as_str().unwrap_or_default()],
    }
}

/// Indents JSON as it appears inside `output -json`, two levels deep. Strings and numbers keep their spelling.
fn indent(json: &str) -> String {
    let mut text = String::new();
    let (mut depth, mut in_string, mut escaped, mut just_opened) = (2, false, false, false);
    let new_line = |text: &mut String, depth: usize| text.extend(["\n", &"  ".repeat(depth)]);
    for c in json.chars() {
        if in_string {
            (in_string, escaped) = (escaped || c != '"', !escaped && c == '\\');
            text.push(c);
            continue;
        }
        if c.is_ascii_whitespace() {
            continue;
        }
        let closes = matches!(c, '}' | ']');
        depth -= usize::from(closes);
        if just_opened != closes {
            new_line(&mut text, depth);
        }
        text.push(c);
        (in_string, just_opened) = (c == '"', matches!(c, '{' | '['));
        depth += usize::from(just_opened);
        match c {
            ',' => new_line(&mut text, depth),
            ':' => text.push(' '),
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_checksum_follows_the_managed_instances_and_nothing_else() {
        let checksum = |state: Value| StateFile::parse(state.to_string().as_bytes()).unwrap().checksum();
        let of = |resources: &[&Value]| checksum(json!({"resources": resources})).unwrap();
        let resource = |name, instance| json!({"mode": "managed", "type": "t", "name": name, "instances": [instance]});
        let [a, b] = ["a", "b"].map(|name| resource(name, json!({"attributes": {"id": 1}})));
        let upgraded = resource("a", json!({"attributes": {"id": 1}, "sensitive_attributes": []}));
        assert_eq!(of(&[&a, &b]), of(&[&b, &upgraded, &json!({"mode": "data", "instances": [{}]})]));
        let indented = format!("{:#}", json!({"resources": [a]}));
        assert_eq!(StateFile::parse(indented.as_bytes()).unwrap().checksum(), Some(of(&[&a])));
        let other_id = resource("a", json!({"attributes": {"id": 2}}));
        let tainted = resource("a", json!({"attributes": {"id": 1}, "status": "tainted"}));
        assert!([b, other_id, tainted].iter().all(|edited| of(&[edited]) != of(&[&a])));
        assert_eq!(checksum(json!({"encrypted_data": "x"})), None);
    }

    #[test]
    fn outputs_have_the_bytes_that_tofu_controller_wrote() {
        let state = br#"{"outputs": {
            "gateway": {"value": {"host":"R\u0026D \"a,b\"\\","none":[],"ports":[80,443]}, "type": ["map","string"]},
            "name": {"value": "R\u0026D", "type": "string"},
            "big": {"value": 12345678901234567890123, "type": "number"},
            "unset": {"value": null, "type": "dynamic"}}}"#;
        let outputs = StateFile::parse(state).unwrap().outputs();
        let gateway = "{\n      \"host\": \"R\\u0026D \\\"a,b\\\"\\\\\",\n      \"none\": [],\n      \"ports\": [\n        \
                       80,\n        443\n      ]\n    }";
        assert_eq!(outputs["gateway"].value, gateway);
        assert_eq!(outputs["gateway"].kind.as_deref(), Some("[\n      \"map\",\n      \"string\"\n    ]"));
        assert_eq!((&*outputs["name"].value, &outputs["name"].kind), ("R&D", &None));
        assert_eq!(outputs["big"].value, "12345678901234567890123");
        assert!(!outputs.contains_key("unset"));
    }

    #[test]
    fn sensitive_outputs_and_attributes_are_secrets() {
        let path =
            json!([{"type": "get_attr", "value": "keys"}, {"type": "index", "value": {"value": 1, "type": "number"}}]);
        let state = json!({
            "outputs": {"a": {"value": "one", "type": "string", "sensitive": true}, "b": {"value": "x", "type": "string"}},
            "resources": [{"instances": [{"attributes": {"keys": ["y", "two"]}, "sensitive_attributes": [path]}]}],
        });
        assert_eq!(StateFile::parse(state.to_string().as_bytes()).unwrap().secrets(), [json!("one"), json!("two")]);
    }

    #[test]
    fn the_list_of_resources_has_no_id_that_may_be_a_secret() {
        let resource = |kind: &str, id: &str| json!({"mode": "managed", "type": kind, "name": "a", "instances": [{"attributes": {"id": id}}]});
        let all =
            [("aws_vpc", "vpc-1"), ("random_id", "ZUsE5hzA"), ("aws_iam_user", "is-hunter2"), ("random_pet", "cat")];
        let state = json!({"resources": all.map(|(kind, id)| resource(kind, id))}).to_string();
        let list = StateFile::parse(state.as_bytes()).unwrap().resources(&Masker::of(["hunter2"]));
        assert_eq!(Vec::from_iter(list.resources.iter().map(|it| it.id.as_str())), ["vpc-1", "", "", "cat"]);
    }

    #[test]
    fn the_inventory_prefers_the_arn_and_leaves_out_what_is_secret_or_no_text() {
        let ids = [json!({"id": "i", "arn": "a"}), json!({"id": "i"}), json!({"id": 7}), json!({"id": "hunter2"})];
        let state =
            json!({"resources": [{"name": "n", "type": "t", "instances": ids.map(|it| json!({"attributes": it}))}]});
        let mut masker = Masker::default();
        masker.learn([json!("hunter2")]);
        let entries = StateFile::parse(state.to_string().as_bytes()).unwrap().inventory(&masker).entries;
        assert_eq!(Vec::from_iter(entries.iter().map(|entry| entry.id.as_str())), ["a", "i", "", ""]);
    }

    #[test]
    fn a_partly_written_file_is_not_state() {
        assert!(StateFile::parse(b"").is_none() && StateFile::parse(b"{\"outputs\": {").is_none());
    }
}
