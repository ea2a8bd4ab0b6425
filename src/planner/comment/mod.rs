//! The comment and the status, as pure functions of what the objects found.

mod markdown;
mod sections;
#[cfg(test)]
mod tests;

use self::markdown::{code, plain};
use crate::{
    api::{
        links,
        names::ObjectKey,
        plan::{ChangeAction, OUTPUT_KIND},
        preview::{Aftermath, Applied, Likeness, Outcome},
        text,
    },
    forge::{Pull, PullState, StatusState},
};

/// GitHub's limit. A longer comment would not be read, wherever it is allowed.
pub const LONGEST: usize = 65_536;
const LAST_WORD: &str = "<!-- final -->";

fn marker(cluster: &str) -> String {
    format!("<!-- nigari/1 {cluster} -->")
}

pub fn is_of(cluster: &str, body: &str) -> bool {
    body.starts_with(&marker(cluster))
}

/// The comment says how the pull request ended, and is not to be rewritten from the previews that are left.
pub fn is_last_word(body: &str) -> bool {
    body.lines().nth(1).is_some_and(|line| line.trim() == LAST_WORD)
}

pub struct Page<'a> {
    pub cluster: &'a str,
    pub pull: &'a Pull,
    /// The affected objects.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub object: ObjectKey,
    pub outcome: Outcome,
    pub aftermath: Option<Aftermath>,
    /// The start of the plan, as the engine shows it.
    pub text: Option<String>,
    /// Its page in the console.
    pub link: Option<String>,
}

/// The path of the console's page that says most about an outcome.
pub fn page_of(object: &ObjectKey, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Changes { run, .. } | Outcome::Failed { run: Some(run), .. } => links::run(&object.namespace, run),
        _ => links::object(object),
    }
}

impl Row {
    /// The resources that the plan deletes or replaces.
    fn losses(&self) -> impl Iterator<Item = (ChangeAction, &str)> {
        let changes = if let Outcome::Changes { plan, .. } = &self.outcome { &plan.changes[..] } else { &[] };
        let losses =
            changes.iter().filter(|change| change.action <= ChangeAction::Replace && change.kind != OUTPUT_KIND);
        losses.map(|change| (change.action, change.address.as_str()))
    }

    fn denials(&self) -> &[String] {
        if let Outcome::Changes { denials, .. } = &self.outcome { denials } else { &[] }
    }

    /// What a reviewer should see first has the lowest.
    fn rank(&self) -> u8 {
        match self.outcome {
            Outcome::Failed { .. } => 0,
            Outcome::Changes { .. } if !self.denials().is_empty() => 0,
            Outcome::Changes { .. } if self.losses().next().is_some() => 1,
            Outcome::Removed { destroys: true } => 1,
            Outcome::Changes { .. } | Outcome::Removed { .. } => 2,
            Outcome::NoChanges => 4,
            _ => 3,
        }
    }

    fn result(&self) -> String {
        match &self.outcome {
            Outcome::Failed { .. } => "❌ Failed".into(),
            Outcome::Changes { plan, .. } if self.rank() == 0 => {
                format!("❌ Denied by policy: {}", plain(&plan.counts))
            }
            Outcome::Changes { plan, .. } if self.rank() == 1 => format!("⚠️ **{}**", plain(&plan.counts)),
            Outcome::Changes { plan, .. } => format!("📝 {}", plain(&plan.counts)),
            Outcome::NoChanges | Outcome::Unaffected => "✅ No changes".into(),
            Outcome::Planning { .. } => "⏳ Planning".into(),
            Outcome::Conflict(_) => "❌ Conflict".into(),
            Outcome::Queued => "⏳ Waiting for a free runner".into(),
            Outcome::Removed { destroys: true } => {
                "⚠️ **Removed, and all its infrastructure is to be destroyed**".into()
            }
            Outcome::Removed { destroys: false } => "📝 Removed. Its infrastructure and state are kept".into(),
            Outcome::Unplanned => "Not planned".into(),
            Outcome::Held => "🔒 Not allowed yet".into(),
            Outcome::Suspended => "💤 Suspended, so not planned".into(),
        }
    }

    fn sequel(&self) -> Option<String> {
        Some(match self.aftermath.as_ref()? {
            Aftermath::NotYet(_) => "⏳ Not applied yet".into(),
            Aftermath::Never => "Not applied: the object only plans".into(),
            Aftermath::Applied(Applied { counts, likeness }) => {
                let done = counts.as_ref().map_or("Nothing to apply".into(), |it| format!("Applied {}", plain(it)));
                match likeness {
                    Likeness::Equal => format!("✅ {done}, as reviewed"),
                    Likeness::SameActions => format!("⚠️ {done}: the reviewed actions, but an input had changed"),
                    Likeness::Different => format!("⚠️ {done}, which **differs from the reviewed plan**"),
                    Likeness::Unreviewed => format!("⚠️ {done}, with **no reviewed plan**"),
                }
            }
        })
    }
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

    /// The comment is going to change by itself.
    pub fn is_busy(&self) -> bool {
        let is_unapplied = |row: &Row| matches!(row.aftermath, Some(Aftermath::NotYet(_)));
        self.count(|it| matches!(it, Outcome::Planning { .. } | Outcome::Queued)) > 0
            || self.rows.iter().any(is_unapplied)
    }

    /// A fault of the Git server delays every object, affected or not, and is told only by the status.
    pub fn is_worth_a_comment(&self) -> bool {
        self.count(|it| !matches!(it, Outcome::Planning { delay: Some(_) })) > 0
    }

    /// For the status: the page that a reviewer should see first.
    pub fn link(&self) -> Option<String> {
        self.rows.iter().min_by_key(|row| (row.rank(), &row.object))?.link.clone()
    }

    pub fn verdict(&self) -> (StatusState, String) {
        let objects = |count: usize| if count == 1 { "1 object".into() } else { format!("{count} objects") };
        let failed = self.count(|it| matches!(it, Outcome::Failed { .. }));
        let denied = self.rows.iter().filter(|row| !row.denials().is_empty()).count();
        let (changed, losses) = (
            self.count(|it| matches!(it, Outcome::Changes { .. } | Outcome::Removed { .. })),
            self.rows.iter().filter(|it| it.rank() == 1),
        );
        match (losses.count(), self.count(|it| *it == Outcome::Suspended)) {
            _ if self.count(|it| *it == Outcome::Held) > 0 => {
                (StatusState::Pending, "This commit of a fork waits to be allowed".into())
            }
            _ if self.conflicts().is_some() => {
                (StatusState::Failure, "It cannot be merged, so it was not planned".into())
            }
            _ if failed > 0 => (StatusState::Failure, format!("The plan failed for {}", objects(failed))),
            _ if denied > 0 => (StatusState::Failure, format!("A policy denies the plan for {}", objects(denied))),
            _ if self.is_busy() && !self.is_worth_a_comment() => {
                (StatusState::Pending, "Delayed: see the objects' status".into())
            }
            _ if self.is_busy() => (StatusState::Pending, format!("Planning {}", objects(self.rows.len()))),
            _ if self.rows.is_empty() => (StatusState::Success, "No object is affected".into()),
            (_, suspended @ 1..) => {
                (StatusState::Pending, format!("Suspended, so not planned: {}", objects(suspended)))
            }
            _ if changed == 0 => (StatusState::Success, "No changes".into()),
            (0, _) => (StatusState::Success, format!("Changes to {}", objects(changed))),
            (losing, _) => {
                (StatusState::Success, format!("Changes to {}, with deletions in {losing}", objects(changed)))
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
        body += &sections::table(&rows, limit / 3);
        body += &sections::denials(&rows, limit / 8);
        body += &sections::losses(&rows, limit / 8);
        body += &sections::details(&rows, limit.saturating_sub(body.len() + footer.len()));
        body + &footer
    }

    fn heading(&self) -> String {
        let Pull { head, base, state, .. } = self.pull;
        let (short, base) = (code(&head[..head.floor_char_boundary(10)]), code(base));
        let (title, lead) = match state {
            PullState::Open if self.count(|it| *it == Outcome::Held) > 0 => {
                let lead = format!(
                    "Planning runs this fork's code, which can read state and variables. Once you have read it, \
                     anyone with write access can allow this one commit by commenting:\n\n```\n!replan {head}\n```"
                );
                (self.verdict().1, lead)
            }
            PullState::Open => match self.conflicts().map(|files| text::list(files.iter().map(|file| code(file)))) {
                Some(files) if files.is_empty() => (self.verdict().1, format!("Commit {short} conflicts with {base}.")),
                Some(files) => (self.verdict().1, format!("Commit {short} conflicts with {base} in {files}.")),
                None => (self.verdict().1, format!("For commit {short}, merged into {base}.")),
            },
            PullState::Merged { .. } => ("Merged".into(), format!("Commit {short} was merged into {base}.")),
            PullState::Closed => ("Closed".into(), "It was closed without a merge, so nothing was applied.".into()),
        };
        let last_word = if *state == PullState::Open || self.is_busy() { "" } else { LAST_WORD };
        format!("{}\n{last_word}\n\n### nigari: {title}\n\n{lead}\n\n", marker(self.cluster))
    }

    fn footer(&self) -> String {
        let hint = if self.pull.state == PullState::Open { " · Comment `!replan` to plan again" } else { "" };
        format!("<sub>Cluster {}{hint}</sub>\n", code(self.cluster))
    }
}
