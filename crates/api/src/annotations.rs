//! The annotations and labels that people, sets and tofu-controller put on an object.

/// A [`OneOff`] as JSON.
pub const ONE_OFF_ANNOTATION: &str = "nigari.dev/one-off";
/// A request for a state operation, as JSON. The controller removes it once the request has a run or is refused.
pub const STATE_OPERATION_ANNOTATION: &str = "nigari.dev/state-operation";

/// Pins the object to a commit: the object runs that commit, and each plan waits for approval.
pub const PLAN_AT_ANNOTATION: &str = "nigari.dev/plan-at";

/// The id of the `!apply` comment whose hold is to end.
pub const END_HOLD_ANNOTATION: &str = "nigari.dev/end-hold";

/// When `nigari teardown` marked the object or the set. The plan to destroy then always waits for approval. This is no
/// field of the spec, because a sync from Git would reset that.
pub const TEARDOWN_ANNOTATION: &str = "nigari.dev/teardown";

/// On the objects that tofu-controller's branch planner copied for a pull request.
pub const CLONE_LABEL: &str = "infra.weave.works/branch-planner";

/// Has the same effect as `spec.breakTheGlass`, whatever its value.
pub const BREAK_GLASS_ANNOTATION: &str = "break-the-glass.tf-controller/requestedAt";

/// The name of the set, in the object's namespace, that the object belongs to.
pub const SET_LABEL: &str = "nigari.dev/set";

/// The name of the set whose Terragrunt units the object lists.
pub const UNITS_OF_LABEL: &str = "nigari.dev/units-of";

pub const STAGE_LABEL: &str = "nigari.dev/stage";

/// Which of its folder's variants the object is. An object without the label is the variant `default`.
pub const VARIANT_LABEL: &str = "nigari.dev/variant";

/// A digest of the set's overrides that the object has.
pub const OVERRIDES_ANNOTATION: &str = "nigari.dev/overrides";

/// The names of the earlier stages. An object with this annotation runs only the promoted revision.
pub const AFTER_ANNOTATION: &str = "nigari.dev/after";

/// A revision that all the earlier stages have been Ready at.
pub const PROMOTED_ANNOTATION: &str = "nigari.dev/promoted";

/// The folder is only in a pull request. The object has previews, and no run of its own.
pub const PROPOSED_ANNOTATION: &str = "nigari.dev/proposed";

/// The set destroys the infrastructure if the folder is removed. Previews read this annotation to warn of the destroy.
pub const DESTROY_ANNOTATION: &str = "nigari.dev/destroy-on-folder-removal";

/// The set itself deleted the object in order to destroy it, so the set may cancel the destroy.
pub const REMOVED_ANNOTATION: &str = "nigari.dev/removed-by-set";

/// The objects whose folders or variants were removed when this object's was added, which may be a rename.
pub const FORMER_ANNOTATION: &str = "nigari.dev/may-be-renamed-from";

/// A digest of each field as the set last wrote it.
pub const WRITTEN_ANNOTATION: &str = "nigari.dev/written";
