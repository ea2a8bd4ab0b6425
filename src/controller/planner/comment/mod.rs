//! The pull request comment and the commit status, as pure functions of the objects' results.

mod before_merge;
mod markdown;
mod marks;
pub mod reply;
mod sections;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use nigari_api::{
    branch_planner_status::{Applied, Failure, PlanMatch},
    names::ObjectKey,
    plan::{Change, ChangeAction, OUTPUT_KIND},
};
use nigari_forge::{Markup, Pull, PullState, StatusState};
use nigari_model::{
    diff::ResourceDiff,
    links,
    preview::{Control, MergeResult, Outcome, Remarks},
};
use nigari_util::text;

use self::markdown::{code, plain, small};

/// GitHub's limit. A longer comment would not be read, wherever it is allowed.
pub const LONGEST: usize = 65_536;
const LAST_WORD: &str = "final";
const PENDING: &str = "pending";
const MOST_ENGINES: usize = 5;

fn marker(cluster: &str) -> String {
    format!("nigari/1 {cluster}")
}

pub fn is_of(cluster: &str, body: &str) -> bool {
    marks::read(body, 0) == Some(&marker(cluster))
}

/// Whether the comment reports how the pull request ended. Such a comment is not rewritten from the previews that
/// remain.
pub fn is_final(body: &str) -> bool {
    marks::read(body, 1) == Some(LAST_WORD)
}

/// The commit's status was pending when the comment was written.
pub fn is_pending(body: &str) -> bool {
    marks::read(body, 1) == Some(PENDING)
}

/// As many lines of a diff as a comment could ever show, and one more if there are more.
pub fn excerpt(diff: &[ResourceDiff]) -> Vec<String> {
    let mut length = 0;
    let has_capacity = |line: &String| {
        let before = length;
        length += line.len().min(markdown::LONGEST_LINE);
        before <= LONGEST
    };
    diff.iter()
        .flat_map(markdown::diff_lines)
        .map(|line| text::clip(&line, 2 * markdown::LONGEST_LINE))
        .take_while(has_capacity)
        .collect()
}

pub struct Page<'a> {
    pub cluster: &'a str,
    pub markup: Markup,
    pub pull: &'a Pull,
    /// The affected objects.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub object: ObjectKey,
    pub outcome: Outcome,
    pub merge_result: Option<MergeResult>,
    pub control: Option<Control>,
    /// The start of the diff, from [`excerpt`].
    pub lines: Option<Vec<String>>,
    /// Its page in the console.
    pub link: Option<String>,
}

/// The path of the console's page that says most about an outcome.
pub fn page_of(object: &ObjectKey, outcome: &Outcome, merge_result: Option<&MergeResult>) -> String {
    match (outcome, merge_result) {
        (_, Some(MergeResult::Failed(Failure { run, .. })))
        | (Outcome::Changes { remarks: Remarks { run, .. }, .. } | Outcome::Failed { run: Some(run), .. }, _) => {
            links::run(&object.namespace, run)
        }
        _ => links::object(object),
    }
}

impl Row {
    /// The resources that the plan deletes or replaces.
    fn losses(&self) -> impl Iterator<Item = &Change> {
        let changes = if let Outcome::Changes { plan, .. } = &self.outcome { &plan.changes[..] } else { &[] };
        changes.iter().filter(|change| change.action <= ChangeAction::Replace && change.kind != OUTPUT_KIND)
    }

    fn denials(&self) -> &[String] {
        if let Outcome::Changes { denials, .. } = &self.outcome { denials } else { &[] }
    }

    fn has_failed_after_merge(&self) -> bool {
        matches!(self.merge_result, Some(MergeResult::Failed(_)))
    }

    fn failed_checks(&self) -> &[String] {
        self.outcome.remarks().map_or(&[], |remarks| &remarks.failed_checks)
    }

    /// A qualification to show after the result, if the result alone would mislead.
    fn caveat(&self) -> &'static str {
        match self.outcome.remarks() {
            _ if !self.failed_checks().is_empty() => ", and **a check fails**",
            Some(remarks) if !remarks.warnings.is_empty() => ", with warnings",
            _ => "",
        }
    }

    /// The sort key. The rows that a reviewer should see first have the lowest rank.
    fn rank(&self) -> u8 {
        match self.outcome {
            _ if self.has_failed_after_merge() => 0,
            Outcome::Failed { .. } => 0,
            Outcome::Changes { .. } if !self.denials().is_empty() => 0,
            Outcome::Changes { .. } if self.losses().next().is_some() => 1,
            Outcome::Removed { destroys: true } => 1,
            Outcome::Changes { .. } | Outcome::Removed { .. } => 2,
            Outcome::NoChanges(_) if self.caveat().is_empty() => 4,
            _ => 3,
        }
    }

    fn result(&self, markup: Markup) -> String {
        let skips_refresh = self.outcome.remarks().is_some_and(|remarks| remarks.skips_refresh);
        self.plain_result(markup) + if skips_refresh { " (not refreshed, so drift is not shown)" } else { "" }
    }

    fn plain_result(&self, markup: Markup) -> String {
        match &self.outcome {
            Outcome::Failed { .. } => "❌ Failed".into(),
            Outcome::Changes { plan, .. } if !self.denials().is_empty() => {
                format!("❌ Denied by policy: {}", plain(&plan.counts))
            }
            Outcome::Changes { plan, .. } if self.losses().next().is_some() => {
                format!("⚠️ **{}**{}", plain(&plan.counts), self.caveat())
            }
            Outcome::Changes { plan, .. } => format!("📝 {}{}", plain(&plan.counts), self.caveat()),
            Outcome::NoChanges(_) if !self.caveat().is_empty() => format!("⚠️ No changes{}", self.caveat()),
            Outcome::NoChanges(_) | Outcome::Unaffected => "✅ No changes".into(),
            Outcome::Planning { .. } => "⏳ Planning".into(),
            Outcome::Conflict(_) => "❌ Conflict".into(),
            Outcome::Queued => "⏳ Waiting for a free runner".into(),
            Outcome::Removed { destroys: true } => {
                "⚠️ **Removed, and all its infrastructure is to be destroyed**".into()
            }
            Outcome::Removed { destroys: false } => "📝 Removed. Its infrastructure and state are kept".into(),
            Outcome::Held(holder) => {
                format!("⏳ Waits for {}{holder}, which is applied and holds the object", markup.pull_sign)
            }
            Outcome::Unplanned => "Not planned".into(),
            Outcome::NotAllowed => "🔒 Not allowed yet".into(),
            Outcome::Suspended => "💤 Suspended, so not planned".into(),
        }
    }

    fn merge_summary(&self) -> Option<String> {
        Some(match self.merge_result.as_ref()? {
            MergeResult::Applied(Applied { counts: None, .. }) if before_merge::is_applied(self) => {
                "✅ Applied before the merge, with nothing left to apply".into()
            }
            MergeResult::NotYet(_) if before_merge::waiting_plan(self).is_some() => "⏳ **Waits for approval**".into(),
            MergeResult::NotYet(_) => "⏳ Not applied yet".into(),
            MergeResult::Never => "Not applied: the object only plans".into(),
            MergeResult::Failed(Failure { results: Some(results), .. }) => {
                format!("❌ **Failed**: {}", plain(&results.counts))
            }
            MergeResult::Failed(Failure { was_applying: true, .. }) => {
                "❌ **Failed**, and may be partly applied".into()
            }
            MergeResult::Failed(_) => "❌ **Failed**, with nothing applied".into(),
            MergeResult::Applied(Applied { counts, plan_match, failure }) => {
                let done = counts.as_ref().map_or("Nothing to apply".into(), |it| format!("Applied {}", plain(it)));
                let done = if failure.is_some() { format!("{done} after an apply that failed") } else { done };
                match plan_match {
                    PlanMatch::Equal => format!("✅ {done}, as reviewed"),
                    PlanMatch::SameActions => format!("⚠️ {done}: the reviewed actions, but an input had changed"),
                    PlanMatch::Different => format!("⚠️ {done}, which **differs from the reviewed plan**"),
                    PlanMatch::Unreviewed => format!("⚠️ {done}, with **no reviewed plan**"),
                }
            }
        })
    }
}

fn objects(count: usize) -> String {
    if count == 1 { "1 object".into() } else { format!("{count} objects") }
}

impl Page<'_> {
    fn count(&self, wanted: impl Fn(&Outcome) -> bool) -> usize {
        self.rows.iter().filter(|row| wanted(&row.outcome)).count()
    }

    /// With no merge, nobody can tell which objects are affected.
    fn conflicts(&self) -> Option<&[String]> {
        self.rows
            .iter()
            .find_map(|row| if let Outcome::Conflict(files) = &row.outcome { Some(&files[..]) } else { None })
    }

    /// Whether the comment will change again, even if the pull request has ended.
    fn is_busy(&self) -> bool {
        let is_held = |row: &Row| row.control.as_ref().is_some_and(|it| it.hold.is_some() || it.waiting.is_some());
        self.is_in_progress() || self.rows.iter().any(is_held)
    }

    /// Whether work is in progress that will change the comment with no person's help.
    pub fn is_in_progress(&self) -> bool {
        let is_unapplied = |row: &Row| {
            matches!(row.merge_result, Some(MergeResult::NotYet(_) | MergeResult::Failed(_)))
                || before_merge::is_running(row)
        };
        self.is_planning() || self.rows.iter().any(|row| is_unapplied(row) && before_merge::waiting_plan(row).is_none())
    }

    /// Whether every object is applied and asks for a merge, apart from those that have nothing to apply.
    pub fn is_ready_to_merge(&self) -> bool {
        let asks = |row: &Row| before_merge::is_applied(row) && row.control.as_ref().is_some_and(|it| it.auto_merges);
        let is_idle = |row: &Row| {
            matches!(row.outcome, Outcome::NoChanges(_)) && row.control.as_ref().is_none_or(|it| it.hold.is_none())
        };
        self.pull.state == PullState::Open
            && self.rows.iter().all(|row| asks(row) || is_idle(row))
            && self.rows.iter().any(asks)
    }

    /// A failure of the Git server delays every object, affected or not, so only the commit status reports it.
    pub fn is_worth_a_comment(&self) -> bool {
        self.count(|it| !matches!(it, Outcome::Planning { delay: Some(_) })) > 0
    }

    /// For the status: the page that a reviewer should see first.
    pub fn link(&self) -> Option<String> {
        self.rows.iter().min_by_key(|row| (row.rank(), &row.object))?.link.clone()
    }

    /// The commit status for the merge commit. `None` if no object applies that commit.
    pub fn commit_status_after_merge(&self) -> Option<(StatusState, String)> {
        let count = |wanted: fn(&MergeResult) -> bool| {
            self.rows.iter().flat_map(|row| &row.merge_result).filter(|it| wanted(it)).count()
        };
        let [failed, waiting, applied] = [
            count(|it| matches!(it, MergeResult::Failed(_))),
            count(|it| matches!(it, MergeResult::NotYet(_))),
            count(|it| matches!(it, MergeResult::Applied(_))),
        ];
        match (failed, waiting, applied) {
            (1.., ..) => Some((StatusState::Failure, format!("Failed for {}", objects(failed)))),
            (_, 1.., _) => Some((StatusState::Pending, format!("Not applied yet to {}", objects(waiting)))),
            (.., 1..) => Some((StatusState::Success, format!("Applied to {}", objects(applied)))),
            (0, 0, 0) => None,
        }
    }

    /// The commit status for the head of a pull request that ended while its status was pending. A commit that was not
    /// planned never succeeds, because the pull request can be reopened.
    pub fn commit_status_after_end(&self) -> (StatusState, String) {
        let has_result = |it: &Outcome| it.remarks().is_some() || matches!(it, Outcome::Failed { .. });
        let end = if self.pull.state == PullState::Closed { "Closed" } else { "Merged" };
        match !self.rows.is_empty() && self.count(has_result) == self.rows.len() {
            true => self.commit_status(),
            false => (StatusState::Failure, format!("{end} before its plan was finished")),
        }
    }

    pub fn is_planning(&self) -> bool {
        self.count(|it| matches!(it, Outcome::Planning { .. } | Outcome::Queued)) > 0
    }

    /// The commit status for the pull request's head.
    pub fn commit_status(&self) -> (StatusState, String) {
        let failed = self.count(|it| matches!(it, Outcome::Failed { .. }));
        let denied = self.rows.iter().filter(|row| !row.denials().is_empty()).count();
        let (changed, losses) = (
            self.count(|it| matches!(it, Outcome::Changes { .. } | Outcome::Removed { .. })),
            self.rows
                .iter()
                .filter(|it| it.losses().next().is_some() || it.outcome == Outcome::Removed { destroys: true }),
        );
        let rows_where = |wanted: fn(&Row) -> bool| self.rows.iter().filter(|row| wanted(row)).count();
        let [unfinished, applying, applied] =
            [before_merge::has_failed, before_merge::is_running, before_merge::is_applied].map(rows_where);
        let holder = self.rows.iter().find_map(|row| if let Outcome::Held(it) = row.outcome { Some(it) } else { None });
        let checks =
            if self.rows.iter().all(|row| row.failed_checks().is_empty()) { "" } else { ", and a check fails" };
        match (losses.count(), self.count(|it| *it == Outcome::Suspended)) {
            _ if self.count(|it| *it == Outcome::NotAllowed) > 0 => {
                (StatusState::Pending, "This commit of a fork waits to be allowed".into())
            }
            _ if self.conflicts().is_some() => {
                (StatusState::Failure, "It cannot be merged, so it was not planned".into())
            }
            _ if applying > 0 => (StatusState::Pending, format!("Applying to {}", objects(applying))),
            _ if unfinished > 0 => (StatusState::Failure, format!("The apply failed for {}", objects(unfinished))),
            _ if failed > 0 => (StatusState::Failure, format!("The plan failed for {}", objects(failed))),
            _ if denied > 0 => (StatusState::Failure, format!("A policy denies the plan for {}", objects(denied))),
            _ if self.is_planning() && !self.is_worth_a_comment() => {
                (StatusState::Pending, "Delayed: see the objects' status".into())
            }
            _ if self.is_planning() => (StatusState::Pending, format!("Planning {}", objects(self.rows.len()))),
            _ if holder.is_some() => {
                (StatusState::Pending, format!("Waits for pull request {}", holder.unwrap_or_default()))
            }
            _ if self.rows.is_empty() => (StatusState::Success, "No object is affected".into()),
            (_, suspended @ 1..) => {
                (StatusState::Pending, format!("Suspended, so not planned: {}", objects(suspended)))
            }
            _ if changed == 0 && applied > 0 => {
                (StatusState::Success, format!("Applied to {}{checks}", objects(applied)))
            }
            _ if changed == 0 => (StatusState::Success, format!("No changes{checks}")),
            (0, _) => (StatusState::Success, format!("Changes to {}{checks}", objects(changed))),
            (losing, _) => {
                (StatusState::Success, format!("Changes to {}, with deletions in {losing}{checks}", objects(changed)))
            }
        }
    }

    /// The same findings always give the same text, of at most `limit` bytes.
    pub fn render(&self, limit: usize) -> String {
        let limit = limit.min(LONGEST);
        let mut rows: Vec<_> = self.rows.iter().filter(|_| self.conflicts().is_none()).collect();
        rows.sort_by_key(|row| (row.rank(), &row.object));
        let footer = self.footer();
        let mut body = self.heading();
        body += &sections::table(&rows, self.markup, limit / 3);
        body += &before_merge::section(&self.rows, &self.pull.state, limit / 6);
        body += &sections::denials(&rows, limit / 8);
        body += &sections::losses(&rows, limit / 8);
        let reports = sections::reports(&rows, self.markup, limit.saturating_sub(body.len() + footer.len()) / 2);
        body += &sections::details(&rows, self.markup, limit.saturating_sub(body.len() + reports.len() + footer.len()));
        body + &reports + &footer
    }

    fn heading(&self) -> String {
        let Pull { head, base, state, .. } = self.pull;
        let (short, base) = (code(&head[..head.floor_char_boundary(10)]), code(base));
        let (title, lead) = match state {
            PullState::Open if self.count(|it| *it == Outcome::NotAllowed) > 0 => {
                let lead = format!(
                    "Planning runs this fork's code, which can read state and variables. Once you have read it, \
                     anyone with write access can allow this one commit by commenting:\n\n```\n!replan {head}\n```"
                );
                (self.commit_status().1, lead)
            }
            PullState::Open => match self.conflicts().map(|files| text::list(files.iter().map(|file| code(file)))) {
                Some(files) if files.is_empty() => {
                    (self.commit_status().1, format!("Commit {short} conflicts with {base}."))
                }
                Some(files) => (self.commit_status().1, format!("Commit {short} conflicts with {base} in {files}.")),
                None => {
                    (self.commit_status().1, format!("What commit {short} would do if it were merged into {base}."))
                }
            },
            PullState::Merged { .. } => {
                let has_failed = self.rows.iter().any(Row::has_failed_after_merge);
                (
                    if has_failed { "Merged, and failed" } else { "Merged" }.into(),
                    format!("Commit {short} was merged into {base}."),
                )
            }
            PullState::Closed if self.rows.iter().any(before_merge::has_applied_any) => {
                ("Closed".into(), "It was closed without a merge, after an `!apply`.".into())
            }
            PullState::Closed => ("Closed".into(), "It was closed without a merge, so nothing was applied.".into()),
        };
        let mark = match state {
            PullState::Open if self.commit_status().0 == StatusState::Pending => Some(PENDING),
            PullState::Open => None,
            PullState::Merged { .. } | PullState::Closed if self.is_busy() => None,
            PullState::Merged { .. } | PullState::Closed => Some(LAST_WORD),
        };
        let mark = mark.map(|mark| marks::write(self.markup, mark)).unwrap_or_default();
        format!("{}\n{mark}\n\n### nigari: {title}\n\n{lead}\n\n", marks::write(self.markup, &marker(self.cluster)))
    }

    fn footer(&self) -> String {
        let hint = match self.rows.iter().flat_map(|row| &row.control).any(|control| control.takes_apply) {
            _ if self.pull.state != PullState::Open => "",
            true if !self.pull.is_fork => {
                " · Comment `!apply` to apply before the merge, `!replan` to plan again, or `!help`"
            }
            true | false => " · Comment `!replan` to plan again",
        };
        let engines =
            self.rows.iter().filter_map(|row| Some(plain(&row.outcome.remarks()?.engine.as_ref()?.to_string())));
        let engines =
            String::from_iter(BTreeSet::from_iter(engines).iter().take(MOST_ENGINES).map(|it| format!(" · {it}")));
        small(self.markup, &format!("Cluster {}{engines}{hint}", code(self.cluster)))
    }
}
