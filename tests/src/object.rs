//! Reading Kubernetes objects without types of their own.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Deref;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::MultiGzDecoder;
use serde_json::Value;

/// Any object's JSON. Indexing a field that is missing gives `null`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(pub Value);

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Object {
    /// The string at a JSON pointer such as `/status/phase`, or an empty one.
    pub fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    /// Of a run or a pod.
    pub fn phase(&self) -> &str {
        self.text("/status/phase")
    }

    /// The condition of this type, or `null`.
    pub fn condition(&self, kind: &str) -> Object {
        let mut conditions = self["status"]["conditions"].as_array().into_iter().flatten();
        Object(conditions.find(|condition| condition["type"] == kind).cloned().unwrap_or_default())
    }

    /// The status describes the present spec.
    pub fn is_observed(&self) -> bool {
        self["status"]["observedGeneration"] == self["metadata"]["generation"]
    }

    pub fn is_ready(&self) -> bool {
        self.is_observed() && self.condition("Ready")["status"] == "True"
    }

    /// The reason of `Ready`.
    pub fn reason(&self) -> String {
        self.condition("Ready").text("/reason").to_owned()
    }

    /// The message of `Ready`, which `kubectl get` shows.
    pub fn message(&self) -> String {
        self.condition("Ready").text("/message").to_owned()
    }

    /// A Secret's values as text, unzipped where they are zipped.
    pub fn decoded(&self) -> BTreeMap<String, String> {
        let decode = |value: &Value| {
            let bytes = BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
            let mut unzipped = Vec::new();
            // One piece of a split value ends early, and still gives its start.
            let _ = MultiGzDecoder::new(&bytes[..]).read_to_end(&mut unzipped);
            String::from_utf8_lossy(if unzipped.is_empty() { &bytes } else { &unzipped }).into_owned()
        };
        self["data"].as_object().into_iter().flatten().map(|(key, value)| (key.clone(), decode(value))).collect()
    }
}

/// `base` with a JSON merge patch applied: objects merge, `null` removes, and anything else replaces.
pub fn merged(base: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else { return patch };
    let mut fields = if let Value::Object(fields) = base { fields } else { Default::default() };
    for (key, value) in patch {
        let old = fields.remove(&key).unwrap_or_default();
        if !value.is_null() {
            fields.insert(key, merged(old, value));
        }
    }
    fields.into()
}
