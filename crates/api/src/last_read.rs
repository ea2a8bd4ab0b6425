//! What the controller last found in an object's Secrets. After a restart, it reads only those that have changed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastRead {
    /// The state Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: Option<ReadState>,
    /// A digest of the versions of the spec, the outputs and the outputs Secret, when they last agreed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs_secret: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadState {
    /// The resource version of each Secret that has a piece of the state.
    pub resource_versions: Vec<String>,
    /// The state's lineage.
    pub lineage: String,
    /// The state's serial.
    pub serial: u64,
    /// How many resource instances the state has. It is absent if the state is encrypted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Option<usize>,
    /// A checksum of the state's resources. It is absent if the state is encrypted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checksum: Option<String>,
}
