//! A checksum of a state's managed resources, which detects an edit that did not change the serial. It covers only what
//! `state pull` prints unchanged, and ignores the order, so it does not depend on the engine's version.

use nigari_util::digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

/// Deserialises from an instance's attributes, so that a reader need not keep a whole state in memory.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Box<RawValue>")]
pub struct AttributesDigest(String);

impl AttributesDigest {
    pub fn of(attributes: &RawValue) -> Self {
        // Some versions indent state, and others do not.
        Self(digest::sha256(Vec::from_iter(attributes.get().bytes().filter(|byte| !byte.is_ascii_whitespace()))))
    }
}

impl From<Box<RawValue>> for AttributesDigest {
    fn from(attributes: Box<RawValue>) -> Self {
        Self::of(&attributes)
    }
}

#[derive(Serialize)]
pub struct ManagedInstance<'a> {
    /// The module, which is empty for the root, the type and the name.
    pub resource: [&'a str; 3],
    pub index_key: &'a Value,
    pub deposed: Option<&'a str>,
    pub status: Option<&'a str>,
    pub attributes: Option<AttributesDigest>,
}

pub fn of<'a>(instances: impl Iterator<Item = ManagedInstance<'a>>) -> String {
    let sum = instances.map(|instance| digest::short(json!(instance).to_string())).fold(0, u32::wrapping_add);
    format!("{sum:08x}")
}
