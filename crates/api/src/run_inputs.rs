//! What a run's spec records of its inputs: digests, names and limits, and never a value.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{apply_before_merge::PullRequestTree, is_default, state_operation::StateOperation};

/// Keyed digests of everything that can change a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fingerprint {
    /// A digest of the files that the module uses.
    pub files: String,
    /// A digest of the variables.
    pub variables: String,
    /// A digest of the fields of the spec that affect a plan.
    pub spec: String,
    /// A digest of the policies. Policies decide only whether a plan may be applied, so a result that is in sync stays
    /// valid when they change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: String,
    /// The number of the unmerged pull request that the files are from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pull_request: u64,
    /// The id of the `!apply` comment that the run answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: u64,
}

impl Fingerprint {
    /// Only what can change a plan.
    pub fn of_content(&self) -> Self {
        Self { pull_request: 0, comment: 0, ..self.clone() }
    }
}

/// Bytes that are kept, compressed, in the Secrets `<name>-0`, `<name>-1` and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlobRef {
    pub name: String,
    pub digest: String,
    pub parts: u32,
}

impl BlobRef {
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        (0..self.parts).map(|index| format!("{}-{index}", self.name))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateName {
    pub workspace: String,
    pub suffix: String,
    /// The engine keeps the state in a backend of your own, so nigari has no Secret or Lease for the state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_backend: bool,
}

impl StateName {
    /// The name of the state Secret. With a backend of the user's own, the name identifies only rescued copies of the
    /// state.
    pub fn secret(&self) -> String {
        match self.own_backend {
            true => format!("own-backend-{}", self.workspace),
            false => format!("tfstate-{}-{}", self.workspace, self.suffix),
        }
    }

    pub fn lease(&self) -> String {
        format!("lock-{}", self.secret())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub plan_seconds: u64,
    pub apply_seconds: u64,
    pub grace_seconds: u64,
}

impl Limits {
    pub fn plan(&self) -> Duration {
        Duration::from_secs(self.plan_seconds)
    }

    pub fn apply(&self) -> Duration {
        Duration::from_secs(self.apply_seconds)
    }

    pub fn grace(&self) -> Duration {
        Duration::from_secs(self.grace_seconds)
    }
}

/// The part of a run's inputs that anyone who can read the run may see.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InputsRef {
    pub fingerprint: Fingerprint,
    pub state: StateName,
    /// More labels for the state's Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state_labels: BTreeMap<String, String>,
    pub limits: Limits,
    /// The run is a break-glass session: the runner waits for a person, and makes no plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub breaks_glass: bool,
    /// The plan is made under the identity in `spec.plan`, so the pod that plans never applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_plan_identity: bool,
    /// The run is a preview that skips the refresh.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skips_refresh: bool,
    /// The digest of the one-off request that started the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub one_off: Option<String>,
    /// The run makes this change to the state, and applies no plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state_operation: Option<StateOperation>,
    /// The run uses the commit that a rollback has pinned the object to, instead of the newest commit.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "isHeld")]
    pub is_pinned: bool,
    /// The unmerged pull request that the run's files are from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pull_request: Option<PullRequestTree>,
    /// The inputs that the last apply had and that the spec still names, but that no longer exist. A long list is
    /// truncated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vanished: Vec<VanishedInput>,
    /// The Secrets and ConfigMaps whose values differ from those of the last apply. A long list is truncated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed: Vec<String>,
    /// A digest of the pod's account, environment and volumes. While the digest is unchanged, no edit has dropped a
    /// variable or a file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub environment: String,
    /// A digest of the outputs of the object's parents.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent_outputs: String,
    /// The run destroys with the newest code and variables, because the inputs of the last apply were lost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks_applied_inputs: bool,
    /// Where the run's full inputs are stored, in the controller's namespace.
    pub blob: BlobRef,
    /// The fingerprinted files, in the controller's namespace, for when the repository no longer has them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Option<BlobRef>,
    /// The module's files should have been stored, but exceed the size limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files_too_large: bool,
}

impl InputsRef {
    /// A sentence that names the [`Self::changed`] inputs, if there are any.
    pub fn describe_changed(&self) -> Option<String> {
        let names = nigari_util::text::list(&self.changed);
        (!names.is_empty()).then(|| format!("Values from {names} have changed since the last apply."))
    }
}

/// An input that the last apply had, that the spec still names, and that no longer exists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VanishedInput {
    /// Such as `the key name of the Secret db`.
    pub description: String,
    /// The variables that the input set, if the input had no other use. A module that declares none of these variables
    /// is not affected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: Vec<String>,
}

impl VanishedInput {
    pub fn new(description: impl Into<String>) -> Self {
        Self { description: description.into(), variables: Vec::new() }
    }
}
