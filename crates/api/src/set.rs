//! The `TerraformSet` resource. The doc comments here are the API reference.

#![expect(clippy::duplicated_attributes, reason = "it takes two columns of one type for a repeat")]

use std::collections::BTreeMap;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{conditions::Conditions, flux::SourceRef, git::GitSpec, is_default, terraform::TerraformSpec};

/// Keeps a set until its objects are gone. The objects have no owner reference, because a foreground deletion would
/// then delete them, and perhaps destroy their infrastructure, before the set could apply its deletion policy.
pub const FINALIZER: &str = "nigari.dev/objects";

/// Which folders get an object, and in which order a commit reaches them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "nigari.dev", version = "v1alpha1", kind = "TerraformSet", shortname = "tfset", namespaced)]
#[kube(crates(kube_core = "::kube_core"))]
#[kube(status = "TerraformSetStatus", doc = "One `Terraform` object for each matching folder of a repository.")]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#))]
#[kube(printcolumn(
    name = "Status",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].message"#
))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct TerraformSetSpec {
    /// The repository, as in a `Terraform` spec. Give this or `sourceRef`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub git: Option<GitSpec>,
    /// A source of Flux's, as in a `Terraform` spec.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source_ref: Option<SourceRef>,
    /// Patterns from the repository's root, such as `envs/*`. A pattern that starts with `!` excludes. Each folder that
    /// matches and has code gets an object, unless it is [a module](sets.md#modules). `.` is the root.
    #[schemars(length(min = 1, max = 500))]
    pub folders: Vec<String>,
    /// Several objects for one folder, such as one for each workspace or file of variables.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 500), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub variants: Vec<VariantSpec>,
    /// Fields for some of the objects. They are merged over the template and the variant, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 500))]
    pub overrides: Vec<OverrideSpec>,
    /// The order in which a commit reaches the folders. Folders that are in no stage come last, as the stage `others`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 20), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub stages: Vec<StageSpec>,
    /// What each object is made from. Strings can have [placeholders](sets.md#the-template).
    pub template: Template,
    /// What becomes of the infrastructure of a folder that a commit removes. The default is `Keep`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_folder_removal: DeletionPolicy,
    /// What becomes of all the infrastructure when the set is deleted. The default is `Keep`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_deletion: DeletionPolicy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageSpec {
    /// The stage's name, in lower-case letters, digits and dashes.
    #[schemars(length(max = 40), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// Patterns that choose among the set's folders. An object is in the first stage that it matches. Give this,
    /// `variants` or both.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 500))]
    pub folders: Vec<String>,
    /// The names of the variants that are in the stage. The default is all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 500))]
    pub variants: Vec<String>,
    /// Makes this stage's plans wait for approval, though the template has `approvePlan: auto` or `force`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub require_approval: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VariantSpec {
    /// The variant's name, in lower-case letters, digits and single dashes. It ends the names of the variant's objects,
    /// unless it is `default`.
    #[schemars(length(max = 40), regex(pattern = r"^[a-z0-9]+(-[a-z0-9]+)*$"))]
    pub name: String,
    /// Patterns that choose which of the set's folders have the variant. The default is all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 500))]
    pub folders: Vec<String>,
    #[serde(flatten)]
    pub patch: TemplatePatch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OverrideSpec {
    /// Patterns that choose among the set's folders. Give this, `variants` or both.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 500))]
    pub folders: Vec<String>,
    /// The names of the variants that get the fields. The default is all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 500))]
    pub variants: Vec<String>,
    /// Other folders of the set, whose objects are added to the objects' `dependsOn`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 500))]
    pub depends_on: Vec<FolderRef>,
    #[serde(flatten)]
    pub patch: TemplatePatch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FolderRef {
    /// The folder, from the repository's root.
    pub folder: String,
    /// One of the folder's variants. The default is the dependant's own variant if the folder has it, and otherwise all
    /// of the folder's variants.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variant: Option<String>,
}

// What a variant or an override changes in the template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplatePatch {
    /// More labels and annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: TemplateMetadata,
    /// Any fields of the template's spec. A map is merged key by key, and a list or any other value replaces the
    /// template's.
    // Untyped, so that `false` differs from a field that is left out. The CRD has the schema.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spec: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Template {
    /// Labels and annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: TemplateMetadata,
    /// A [`Terraform` spec](#terraform-spec) without `git`, `sourceRef` and `path`.
    pub spec: TerraformSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateMetadata {
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Keep,
    Destroy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TerraformSetStatus {
    /// The generation that this status describes. It is -1 until the controller has seen the set.
    #[serde(default)]
    pub observed_generation: i64,
    /// `Ready` is true once every object is Ready at the newest revision. Until then its message names the first
    /// blocker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    /// The last value of the annotation `reconcile.fluxcd.io/requestedAt` that the source was fetched for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_handled_reconcile_at: Option<String>,
    /// The newest revision whose folders were listed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// The stages, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stages: Vec<StageStatus>,
    /// The folders that match `spec.folders` and get no object, because they are [modules](sets.md#modules).
    #[serde(default, skip_serializing_if = "is_default")]
    pub modules: Vec<String>,
    /// Why the folders that pull requests add cannot be planned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub branch_planner_problem: Option<String>,
    /// The pull requests whose comments name the set, so that a new leader can update those comments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answered: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StageStatus {
    /// The stage's name.
    pub name: String,
    /// How many folders the stage has. A folder counts once for each of its variants.
    pub folders: u32,
    /// The revision that has been promoted to the stage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// `Ready`, or what the stage waits for.
    pub message: String,
}

impl StageStatus {
    /// The message of a stage that waits for nothing.
    pub const READY: &str = "Ready";

    pub fn is_ready_at(&self, revision: &str) -> bool {
        self.revision.as_deref() == Some(revision) && self.message == Self::READY
    }
}

impl TerraformSetSpec {
    /// The template's spec with the set's source, and with its placeholders as they are.
    pub fn unfilled(&self) -> TerraformSpec {
        TerraformSpec { git: self.git.clone(), source_ref: self.source_ref.clone(), ..self.template.spec.clone() }
    }
}

/// The stage for the folders that match no other stage.
pub const OTHERS: &str = "others";

/// The variant of a folder that matches no other variant. Its object is named after the folder alone.
pub const DEFAULT_VARIANT: &str = "default";
