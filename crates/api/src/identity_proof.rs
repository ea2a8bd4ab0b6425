//! The `IdentityProof` resource, with which the command line tells the controller who is calling.

use std::collections::BTreeMap;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// The chart's admission policy, which refuses a proof that does not describe its creator.
pub const POLICY: &str = "nigari-proved-by-caller";

/// The creator, as `kubectl auth whoami` prints it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "nigari.dev", version = "v1alpha1", kind = "IdentityProof", namespaced)]
#[kube(crates(kube_core = "::kube_core"))]
#[kube(doc = "Tells the controller who runs a nigari command. The command creates it, and the controller deletes it.")]
pub struct IdentityProofSpec {
    /// The creator's user name.
    pub username: String,
    /// The creator's UID.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: String,
    /// The creator's groups.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
    /// What else the cluster's authenticator says of the creator.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra: BTreeMap<String, Vec<String>>,
}

/// A proof's name is a digest, so that only its creator, who knows `secret`, can use it.
pub fn name_for(secret: &str) -> String {
    nigari_util::digest::sha256(secret)
}
