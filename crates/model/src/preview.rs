//! What the planner tells objects about pull requests, and the outcomes that objects report back.

use std::collections::{BTreeMap, BTreeSet};

use nigari_api::{
    branch_planner_status::{Applied, Failure, Shown},
    engine::EngineRelease,
    hooks::HookReport,
    names::ObjectKey,
    people::Person,
    plan::{Diagnostic, PlanSummary},
    run_inputs::BlobRef,
};

use crate::commands::{Answer, Command, Names};

pub type Pulls = BTreeMap<u64, PullView>;

#[derive(Clone, Debug, PartialEq)]
pub enum PullView {
    Open(OpenPull),
    /// The pull request was merged, and the comment does not have the post-merge result yet.
    Merged {
        base: String,
        commit: String,
    },
    Closed,
    /// The comment is final, so the previews can be deleted.
    Finished,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OpenPull {
    pub base: String,
    pub head: String,
    pub head_ref: String,
    /// The ids of the comments that asked for new plans, and of which objects.
    pub replans: Vec<(u64, Names)>,
    /// The pull request is not from a fork, or someone with write access has allowed this commit.
    pub may_run: bool,
}

impl PullView {
    /// The branch that the pull request is, or was merged, into.
    pub fn base(&self) -> Option<&String> {
        match self {
            Self::Open(OpenPull { base, .. }) | Self::Merged { base, .. } => Some(base),
            Self::Closed | Self::Finished => None,
        }
    }
}

impl OpenPull {
    /// The last comment that asked for a new plan of the object, or 0.
    pub fn replan_of(&self, key: &ObjectKey) -> u64 {
        self.replans.iter().filter(|(_, names)| names.cover(key)).map(|(id, _)| *id).max().unwrap_or(0)
    }
}

/// What people have done on a pull request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Discussion {
    pub title: String,
    pub url: String,
    pub head: String,
    pub is_fork: bool,
    pub authors: Vec<Person>,
    /// `None` until an object's [`Control::reads_reviews`] has made the planner read them, along with the authors of
    /// the commits.
    pub reviews: Option<Reviews>,
    /// When the comment first showed each plan in [`Control::shows`].
    pub shown: BTreeMap<String, Shown>,
    /// Oldest first.
    pub commands: Vec<Command>,
    /// No command with this id or a lower one is still to be answered.
    pub answered_up_to: u64,
}

/// The reviews of people with write access.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reviews {
    /// The id and the login of each approval of the head.
    pub approvals: Vec<(u64, String)>,
    pub are_changes_requested: bool,
}

/// One object's findings, by pull request. `None` means that the object has a preview of the pull request, but no
/// finding yet.
pub type Findings = BTreeMap<u64, Option<Finding>>;

/// The pull requests whose comments name an object or a set that has no preview of them. A new leader lists only open
/// pull requests, and learns from this list which other comments to update.
pub struct Answered(BTreeSet<u64>);

impl Answered {
    const MOST: usize = 200;

    pub fn new(stored: &[u64]) -> Self {
        Self(stored.iter().copied().collect())
    }

    /// `outcome` is `None` while there is no answer.
    pub fn record(&mut self, number: u64, view: Option<&PullView>, outcome: Option<&Outcome>, has_preview: bool) {
        match (view, outcome) {
            (Some(PullView::Open(_)), Some(outcome)) if *outcome != Outcome::Unaffected && !has_preview => {
                self.0.insert(number);
            }
            (Some(PullView::Open(_)), Some(_)) | (Some(PullView::Finished), _) => _ = self.0.remove(&number),
            (Some(PullView::Open(_)), None) | (Some(PullView::Merged { .. } | PullView::Closed) | None, _) => {}
        }
    }

    pub fn contains(&self, number: u64) -> bool {
        self.0.contains(&number)
    }

    /// The newest pull request numbers, for a status.
    pub fn numbers(&self) -> Vec<u64> {
        self.0.iter().rev().take(Self::MOST).copied().collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The view of the pull request that the finding is for. The finding is out of date for any other view.
    pub view: PullView,
    pub outcome: Outcome,
    pub merge_result: Option<MergeResult>,
    /// `None` for a set, and for an object that cannot plan pull requests.
    pub control: Option<Control>,
}

/// An object's part in a pull request's approvals and commands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Control {
    pub reads_reviews: bool,
    /// The UID of the preview, and the id of the waiting plan, that the comment is to show.
    pub shows: Vec<String>,
    /// By the id of the command's comment.
    pub answers: BTreeMap<u64, Answer>,
    pub takes_apply: bool,
    /// The object has `autoMerge`, and its last `!apply` met the requirements at the pull request's head.
    pub auto_merges: bool,
    /// The id of the last `!apply` comment that the object has accepted.
    pub accepted: Option<u64>,
    pub apply: Option<ApplyProgress>,
    pub hold: Option<Hold>,
    pub waiting: Option<WaitingPlan>,
}

/// The pull request's last `!apply` of the object.
#[derive(Clone, Debug, PartialEq)]
pub enum ApplyProgress {
    /// With the object's own message.
    Running(String),
    /// `is_current` means that the pull request has not changed the object's files since.
    Applied {
        counts: Option<String>,
        is_current: bool,
    },
    Failed {
        failure: Failure,
        is_current: bool,
    },
}

/// The pull request was applied to the object, and no plan of the branch has been applied since.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Held,
    /// The pull request was closed or unlocked, and the plan that undoes it needs approval.
    GoingBack,
}

/// An object's own plan that waits for approval, and that concerns the pull request.
#[derive(Clone, Debug, PartialEq)]
pub struct WaitingPlan {
    pub run: String,
    pub plan: Box<PlanSummary>,
    /// Why the plan waits, and for whom.
    pub why: String,
    pub takes_approve: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Unaffected,
    /// The pull request is from a fork, and its code is not allowed yet.
    NotAllowed,
    Suspended,
    /// The pull request with this number was applied before its merge, and a preview would only show it undone.
    Held(u64),
    /// The pull request was merged or closed before the object had a preview of it.
    Unplanned,
    Queued,
    /// The pull request removes the object's folder, so the set will delete the object.
    Removed {
        destroys: bool,
    },
    /// The pull request cannot be merged, because of these files.
    Conflict(Vec<String>),
    Planning {
        delay: Option<String>,
    },
    NoChanges(Remarks),
    Changes {
        remarks: Remarks,
        plan: Box<PlanSummary>,
        /// Absent if the comment may show only addresses.
        diff: Option<BlobRef>,
        /// The denials of policies.
        denials: Vec<String>,
    },
    Failed {
        run: Option<String>,
        message: String,
        errors: Vec<Diagnostic>,
        reports: Vec<HookReport>,
    },
}

/// What a preview's run reports besides its plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remarks {
    pub run: String,
    pub engine: Option<EngineRelease>,
    pub skips_refresh: bool,
    /// The warnings of nigari and of the engine.
    pub warnings: Vec<String>,
    pub failed_checks: Vec<String>,
    pub reports: Vec<HookReport>,
}

impl Outcome {
    /// A failure that no run reported.
    pub fn failed(message: String) -> Self {
        Self::Failed { run: None, message, errors: Vec::new(), reports: Vec::new() }
    }

    pub fn reports(&self) -> &[HookReport] {
        match self {
            Self::Failed { reports, .. } => reports,
            _ => self.remarks().map_or(&[], |remarks| &remarks.reports),
        }
    }

    pub fn remarks(&self) -> Option<&Remarks> {
        if let Self::NoChanges(remarks) | Self::Changes { remarks, .. } = self { Some(remarks) } else { None }
    }
}

/// What followed a merge.
#[derive(Clone, Debug, PartialEq)]
pub enum MergeResult {
    /// The merge is not applied yet. The text is the object's own message.
    NotYet(String),
    /// The object only plans.
    Never,
    Failed(Failure),
    Applied(Applied),
}
