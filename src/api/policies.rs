//! `spec.policies`, and the administrator's: Rego that a plan must pass.

use std::{collections::BTreeMap, fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{duration::DurationText, is_default, names};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// A ConfigMap in this namespace, with `.rego` files and their `.json` or `.yaml` data.
    #[schemars(length(min = 1, max = 253))]
    pub config_map: String,
    /// The Rego packages whose rules count, as with Conftest's `--namespace`. The default is all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub packages: Vec<String>,
    /// The limit for evaluating it. The default is 1m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<DurationText>,
}

/// Which policy is meant, and how it is evaluated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyRef {
    pub config_map: String,
    /// It is the administrator's, and its ConfigMap is in the controller's namespace.
    pub is_clusters: bool,
    pub packages: Vec<String>,
    pub timeout: Duration,
}

/// A policy as it was when a run was created.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicySource {
    pub reference: PolicyRef,
    pub files: BTreeMap<String, String>,
}

impl PolicySpec {
    pub fn validate(&self, field: &str) -> Result<PolicyRef, String> {
        names::check(&format!("{field}.configMap"), &self.config_map)?;
        let timeout = self.timeout.as_ref().map(|text| text.at_least_a_second(&format!("{field}.timeout")));
        Ok(PolicyRef {
            config_map: self.config_map.clone(),
            is_clusters: false,
            packages: self.packages.clone(),
            timeout: timeout.transpose()?.unwrap_or(DEFAULT_TIMEOUT),
        })
    }
}

impl PolicyRef {
    /// From the controller's flag, which has a [`PolicySpec`] in JSON.
    pub fn of_cluster(json: &str) -> Result<Self, String> {
        let spec: PolicySpec =
            serde_json::from_str(json).map_err(|error| format!(r#"{error}: write {{"configMap": "NAME"}}"#))?;
        Ok(Self { is_clusters: true, ..spec.validate("policies[]")? })
    }
}

impl fmt::Display for PolicyRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}policy {}", if self.is_clusters { "cluster " } else { "" }, self.config_map)
    }
}

/// What one policy says of a plan.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub denials: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// The rules that an `exception` set aside.
    pub exceptions: Vec<String>,
    /// Why it could not be loaded or evaluated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// With its package, such as `main.deny_public`.
    pub rule: String,
    pub message: String,
}
