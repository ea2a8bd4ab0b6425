//! A plan by resource and attribute. Nothing sensitive is in it, so it can be shown to whoever may review.

use serde::{Deserialize, Serialize};

use super::{is_default, plan::Change};

/// In the order of a plan's list of changes, but with all of them.
pub type Diff = Vec<ResourceDiff>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceDiff {
    pub change: Change,
    /// Such as `it is tainted`, or `moved from a.b`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub why: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attributes: Vec<AttributeDiff>,
    /// How many more attributes change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omitted: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttributeDiff {
    /// Such as `ingress[0].port`. It is empty for an output that is a single value.
    pub path: String,
    pub before: Shown,
    pub after: Shown,
    #[serde(default, skip_serializing_if = "is_default")]
    pub forces_replacement: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shown {
    Absent,
    /// Not until the apply.
    Unknown,
    Sensitive,
    /// A string's own text, which may have many lines.
    Text(String),
    /// The JSON of anything else.
    Literal(String),
}

impl std::fmt::Display for Shown {
    /// On one line, as HCL would have it.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Absent => f.write_str("null"),
            Self::Unknown => f.write_str("(known after apply)"),
            Self::Sensitive => f.write_str("(sensitive value)"),
            Self::Text(text) => write!(f, "{}", serde_json::Value::from(text.as_str())),
            Self::Literal(json) => f.write_str(json),
        }
    }
}
