//! What one pull request's reviews, commands and end do to one object's `status.branchPlanner`, and what the pull request
//! is told in return.

use kube_core::ResourceExt;
use nigari_api::{
    apply_before_merge::Requirement,
    apply_request::Release,
    branch_planner::Detail,
    branch_planner_status::{BranchPlannerStatus, CommentApprovals, Failure, PreviewRef},
    conditions::READY,
    names::ObjectKey,
    people::MOST_SIGN_OFFS,
    run::TerraformRun,
};
use nigari_model::preview::{ApplyProgress, Control, Discussion, Hold, Outcome, PullView, WaitingPlan};
use nigari_util::text;

use super::commands;
use crate::{
    hold::{self, End},
    snapshot::Snapshot,
};

/// One pull request, as one object knows it.
pub struct Pull<'a> {
    /// With the object's newest status and both of its runs.
    pub snapshot: &'a Snapshot,
    pub number: u64,
    pub view: &'a PullView,
    pub discussion: &'a Discussion,
    pub outcome: Option<&'a Outcome>,
    pub preview: Option<&'a TerraformRun>,
    /// The pull request is into the followed branch.
    pub is_into_branch: bool,
    /// The head of the followed branch.
    pub base: Option<&'a str>,
    /// The object's waiting plan is of a commit that contains the pull request's merge.
    pub is_in_waiting_plan: bool,
    /// The objects that this object depends on, directly or not.
    pub ancestors: &'a [ObjectKey],
    pub detail: Detail,
}

impl Pull<'_> {
    pub(super) fn holds(&self) -> bool {
        self.snapshot.status.holder().is_some_and(|holder| holder.link.number == self.number)
    }

    /// The preview's entry, if the comment shows the preview's plan.
    pub(super) fn shown_entry<'a>(&self, planner: &'a BranchPlannerStatus) -> Option<&'a PreviewRef> {
        let run = &self.outcome?.remarks()?.run;
        planner.previews.iter().find(|entry| entry.pull_request == self.number && entry.run.name == *run)
    }

    /// Whether the object has applied the files that the pull request has now.
    pub(super) fn is_applied(&self, planner: &BranchPlannerStatus) -> bool {
        let Some(applied) = self.snapshot.status.applied.as_ref().filter(|_| self.holds()) else { return false };
        let entry =
            planner.previews.iter().find(|it| it.pull_request == self.number && it.head == self.discussion.head);
        let has_its_files =
            entry.and_then(|it| it.inputs.as_ref()).is_some_and(|it| it.files == applied.inputs.fingerprint.files);
        has_its_files && !applied.is_unfinished
    }

    /// The object's own plan that waits for approval, if it concerns the pull request.
    pub(super) fn waiting_run(&self) -> Option<&TerraformRun> {
        let run = self.snapshot.waiting.as_ref().filter(|run| run.may_be_applied() && run.spec.approval.is_none())?;
        let is_of_request = run.spec.inputs.fingerprint.pull_request == self.number;
        let is_after_merge = self.is_in_waiting_plan && self.snapshot.switches.approvers.counts_reviews();
        (is_of_request || is_after_merge || self.holds()).then_some(run)
    }

    /// Whether the pull request's `!apply` can no longer be taken back.
    pub(super) fn is_applying(&self) -> bool {
        self.snapshot.current.as_ref().is_some_and(|run| {
            let has_begun = run.status().apply_started_at.is_some() || run.status().phase.has_ended();
            has_begun && run.spec.inputs.fingerprint.pull_request == self.number
        })
    }

    /// With `detail: addresses`, no text of the engine's reaches the pull request.
    pub(super) fn shown_failure(&self, failure: &Failure) -> Failure {
        match self.detail {
            Detail::Plan => failure.clone(),
            Detail::Addresses => Failure { message: format!("See the run {}", failure.run), ..failure.clone() },
        }
    }

    fn message(&self) -> String {
        let ready = self.snapshot.status.conditions.get(READY);
        ready
            .map(|it| if self.detail == Detail::Plan { it.message.clone() } else { it.reason.to_string() })
            .unwrap_or_default()
    }
}

/// Returns the new `status.branchPlanner`. It must be written before the pull request is told anything.
pub fn decide(pull: &Pull) -> (BranchPlannerStatus, Control) {
    let (mut planner, switches) = (pull.snapshot.status.branch_planner.clone(), &pull.snapshot.switches);
    record_people(pull, &mut planner);
    record_waiting_plan(pull, &mut planner);
    record_answered(pull, &mut planner);
    withdraw_if_outdated(pull, &mut planner);
    release_if_ended(pull, &mut planner);
    let unanswered = pull.discussion.commands.iter().filter(|it| !it.is_answered && it.names.cover(&pull.snapshot.key));
    let answers = unanswered.filter_map(|it| Some((it.id, commands::answer(pull, it, &mut planner)?))).collect();

    let waiting = pull.waiting_run();
    let preview = pull.shown_entry(&planner).map(|entry| entry.run.uid.clone());
    let shows = preview.into_iter().chain(waiting.and_then(|run| run.status().plan_id.clone()));
    let request = planner.apply.as_ref().filter(|request| request.tree.link.number == pull.number);
    let control = Control {
        reads_reviews: switches.reads_reviews(),
        shows: shows.filter(|_| switches.reads_reviews()).collect(),
        answers,
        takes_apply: switches.apply_before_merge.is_some(),
        auto_merges: switches.apply_before_merge.as_ref().is_some_and(|it| it.auto_merge)
            && request.is_some_and(|it| it.tree.head == pull.discussion.head),
        accepted: request.map(|it| it.tree.comment),
        apply: progress(pull, &planner),
        hold: pull.holds().then(|| match hold::end(pull.snapshot) {
            Some(End::Abandoned(_)) => Hold::GoingBack,
            Some(End::Merged(_)) | None => Hold::Held,
        }),
        waiting: waiting.and_then(|run| {
            let mut plan = run.status().plan.clone()?;
            plan.changes.iter_mut().for_each(|change| change.import_id = None);
            let takes_approve = switches.approvers.counts_reviews();
            Some(WaitingPlan { run: run.name_any(), plan: plan.into(), why: pull.message(), takes_approve })
        }),
    };
    (planner, control)
}

fn record_people(pull: &Pull, planner: &mut BranchPlannerStatus) {
    let Pull { discussion, number, view, .. } = pull;
    let Some(entry) = planner.previews.iter_mut().find(|entry| entry.pull_request == *number) else { return };
    let is_of_head = entry.head == discussion.head;
    entry.url = text::clip(&discussion.url, 1_000);
    entry.title = text::clip(&text::one_line(&discussion.title), 200);
    // A new leader reads the commits' authors and the reviews a moment after it lists the pull request.
    if is_of_head && (discussion.reviews.is_some() || !entry.has_all_authors) {
        (entry.authors, entry.has_all_authors) = (discussion.authors.clone(), discussion.reviews.is_some());
    }
    entry.shown = entry.shown.or(discussion.shown.get(&entry.run.uid).copied());
    if is_of_head && discussion.reviews.is_none() && matches!(view, PullView::Open(_)) {
        return;
    }
    let reviews = discussion.reviews.as_ref().filter(|it| is_of_head && !it.are_changes_requested);
    let approvals = reviews.into_iter().flat_map(|reviews| &reviews.approvals);
    let after_preview = approvals.filter(|(id, _)| entry.shown.is_some_and(|shown| *id > shown.review));
    entry.reviewers = after_preview.map(|(_, login)| login.clone()).take(MOST_SIGN_OFFS).collect();
    // This is one write with the reviewers, so that a review which was dismissed before the merge never counts.
    entry.is_merged |= matches!(view, PullView::Merged { .. }) && entry.inputs.is_some() && pull.is_into_branch;
}

fn record_waiting_plan(pull: &Pull, planner: &mut BranchPlannerStatus) {
    planner.approvals.retain(|it| Some(&it.plan_id) == pull.snapshot.status.plan.pending.as_ref());
    if let Some(plan_id) = pull.waiting_run().and_then(|run| run.status().plan_id.clone())
        && let Some(shown) = pull.discussion.shown.get(&plan_id).copied()
        && Some(&plan_id) == pull.snapshot.status.plan.pending.as_ref()
        && planner.approvals.iter().all(|it| it.pull_request != pull.number)
    {
        planner.approvals.push(CommentApprovals { pull_request: pull.number, plan_id, shown, by: Vec::new() });
    }
}

fn record_answered(pull: &Pull, planner: &mut BranchPlannerStatus) {
    let previews = planner.previews.iter_mut().filter(|it| it.pull_request == pull.number).flat_map(|it| &mut it.shown);
    let plans = planner.approvals.iter_mut().filter(|it| it.pull_request == pull.number).map(|it| &mut it.shown);
    previews.chain(plans).for_each(|shown| shown.comment = shown.comment.max(pull.discussion.answered_up_to));
}

fn withdraw_if_outdated(pull: &Pull, planner: &mut BranchPlannerStatus) {
    let pending = pull.snapshot.status.pending_apply_request().filter(|it| it.tree.link.number == pull.number);
    let Some(request) = pending.filter(|_| !pull.is_applying()) else { return };
    let Snapshot { switches, .. } = pull.snapshot;
    let needs_reviews = switches.approvers.counts_reviews()
        || switches.apply_before_merge.as_ref().is_some_and(|spec| spec.requires(Requirement::Approved));
    let preview = planner.previews.iter().find(|it| it.run.uid == request.preview);
    let reviewers = preview.map(|preview| preview.reviewers.clone()).unwrap_or_default();
    let why = match pull.view {
        PullView::Merged { .. } => Some("the pull request was merged first"),
        PullView::Closed | PullView::Finished => Some("the pull request was closed"),
        PullView::Open(_) if !pull.is_into_branch => Some("the pull request is now into another branch"),
        PullView::Open(open) if open.head != request.tree.head => Some("the pull request has a new commit"),
        PullView::Open(_) if preview.is_none() => Some("it has a new preview"),
        PullView::Open(_) if needs_reviews && request.reviewers.iter().any(|it| !reviewers.contains(it)) => {
            Some("a review was withdrawn, or a reviewer has requested changes")
        }
        PullView::Open(_) => commands::why_object_cannot_apply(pull.snapshot),
    };
    if let Some(request) = &mut planner.apply {
        (request.withdrawn, request.reviewers) = (why.map(Into::into), reviewers);
    }
}

fn release_if_ended(pull: &Pull, planner: &mut BranchPlannerStatus) {
    let Some(holder) = pull.snapshot.status.holder().filter(|_| pull.holds()) else { return };
    let is_released = planner.release.as_ref().is_some_and(|release| release.comment == holder.comment);
    let merge_commit = match pull.view {
        PullView::Merged { commit, .. } if pull.is_into_branch => Some(commit.clone()),
        PullView::Merged { .. } | PullView::Closed | PullView::Finished if !is_released => None,
        PullView::Open(_) | PullView::Merged { .. } | PullView::Closed | PullView::Finished => return,
    };
    planner.release = Some(Release { comment: holder.comment, merge_commit, by: None });
}

fn progress(pull: &Pull, planner: &BranchPlannerStatus) -> Option<ApplyProgress> {
    let request = planner.apply.as_ref().filter(|request| request.tree.link.number == pull.number)?;
    let result = pull.snapshot.status.last_apply_request.as_ref().filter(|it| it.tree.link.number == pull.number);
    if request.withdrawn.is_none() && result.is_none_or(|result| result.tree.comment != request.tree.comment) {
        return Some(ApplyProgress::Running(pull.message()));
    }
    let result = result?;
    let is_at_head = result.tree.head == pull.discussion.head;
    Some(match &result.failure {
        // A person may have approved the rest of an apply that failed.
        Some(failure) if !pull.is_applied(planner) => {
            ApplyProgress::Failed { failure: pull.shown_failure(failure), is_current: is_at_head }
        }
        Some(_) | None => {
            let is_merged = matches!(pull.view, PullView::Merged { .. });
            let is_current = pull.is_applied(planner) || (is_merged && is_at_head);
            ApplyProgress::Applied { counts: result.counts.clone(), is_current }
        }
    })
}
