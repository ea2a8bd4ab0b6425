//! `status.branchPlanner`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    apply_before_merge::PullRequestTree,
    apply_request::{ApplyRequest, Release},
    apply_results::ApplyResults,
    branch_planner::BranchPlannerSpec,
    forge::ForgeKind,
    git::GitSpec,
    is_default,
    people::Person,
    run::RunRef,
    run_inputs::Fingerprint,
};

/// How the run of an `!apply` ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApplyRequestResult {
    pub tree: PullRequestTree,
    /// The counts of the plan. Absent if there was nothing to apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
}

/// A run of the merged commit that failed, or was stopped in its apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// The run's name.
    pub run: String,
    pub message: String,
    /// The run had started to apply.
    pub was_applying: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<ApplyResults>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    /// The counts of the applied plan. Absent if there was nothing to apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<String>,
    /// How the applied plan compares with the pull request's preview. `Equal`: the same actions, from the same code,
    /// variables and state. `SameActions`: the same actions, but an input had changed. `Different`: other actions.
    /// `Unreviewed`: the preview did not finish.
    #[serde(rename = "likeness")]
    pub plan_match: PlanMatch,
    /// An earlier apply of the merged commit that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// How the plan that was applied after the merge compares with the pull request's preview.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PlanMatch {
    /// The same actions, from the same code, variables and state.
    Equal,
    /// The same actions, but an input had changed, so values may differ.
    SameActions,
    Different,
    /// The preview did not finish.
    Unreviewed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BranchPlannerStatus {
    /// Why pull requests cannot be planned or commented on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub problem: Option<String>,
    /// The repository that the object's credential has read successfully. If the credential later stops working, the
    /// pull request's check fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repository: Option<String>,
    /// With `sourceRef`: the forge that has the pull requests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forge: Option<ForgeRef>,
    /// How many previews the object has had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: u64,
    /// The latest preview of each pull request that affects the object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previews: Vec<PreviewRef>,
    /// The pull requests that have no preview but whose comments name the object, so that a new leader can update those
    /// comments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answered: Vec<u64>,
    /// The last `!apply` that was accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub apply: Option<ApplyRequest>,
    /// The last end of a pull request's hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub release: Option<Release>,
    /// The pull requests whose comments show the waiting plan, and who commented `!approve` on each.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals: Vec<CommentApprovals>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommentApprovals {
    pub pull_request: u64,
    pub plan_id: String,
    pub shown: Shown,
    /// Logins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Vec<String>,
}

/// The newest review and comment that a pull request had when it was first shown a plan. Only later ones are about that
/// plan. `comment` then follows the answered commands, so that none is carried out later because its reply was deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shown {
    pub review: u64,
    pub comment: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ForgeRef {
    pub url: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<ForgeKind>,
    #[serde(rename = "baseURL", default, skip_serializing_if = "is_default")]
    pub base_url: Option<String>,
}

impl ForgeRef {
    pub fn new(git: &GitSpec, planner: &BranchPlannerSpec) -> Self {
        Self { url: git.url.clone(), provider: planner.provider, base_url: planner.base_url.clone() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewRef {
    /// The pull request's number.
    pub pull_request: u64,
    /// The pull request's newest commit for which the preview is valid.
    pub head: String,
    /// The preview's run.
    pub run: RunRef,
    /// A digest of everything that the preview depends on. A change to the digest starts a new preview.
    pub key: String,
    /// How many runs have had this key.
    pub attempt: u32,
    /// The fingerprint that the object's own run would have, if the pull request were merged now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Option<Fingerprint>,
    /// The digest of the object's files without the pull request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base_files: Option<String>,
    /// The pull request's title.
    #[serde(default, skip_serializing_if = "is_default")]
    pub title: String,
    /// The pull request's web page.
    #[serde(default, skip_serializing_if = "is_default")]
    pub url: String,
    /// Who opened the pull request, and who wrote its commits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub authors: Vec<Person>,
    /// `authors` has the authors of all commits up to `head`. They are read only for an object whose rules need them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_all_authors: bool,
    /// When the pull request was first shown this preview.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown: Option<Shown>,
    /// The logins with write access that have approved `head` since then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reviewers: Vec<String>,
    /// The files that the pull request's previews have read, and the object's own plans have not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_files: Vec<String>,
    /// The forge reports that the pull request was merged into the followed branch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_merged: bool,
    /// What the object applied after the merge. Recorded here because the run may be deleted from the history.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied: Option<Applied>,
}
