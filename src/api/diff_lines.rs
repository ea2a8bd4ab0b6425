//! A diff as lines of text, with the engine's own signs. The command line and comments show the same lines.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::{
    apply_results::ApplyResult,
    diff::{AttributeDiff, ResourceDiff, Shown},
    plan::ChangeAction,
};

const LINES_OF_CONTEXT: usize = 2;
/// After it, two texts are compared less finely.
const LONGEST_COMPARISON: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Added,
    Removed,
    Changed,
    /// Only state changes.
    InState,
    Plain,
    Dim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Resource,
    Attribute,
    /// One line of a value that has several.
    Text,
}

pub struct Line {
    pub level: Level,
    pub tone: Tone,
    pub sign: &'static str,
    pub parts: Vec<(Tone, String)>,
}

impl Line {
    fn unchanged(level: Level, text: impl Into<String>) -> Self {
        Self { level, tone: Tone::Dim, sign: " ", parts: vec![(Tone::Dim, text.into())] }
    }
}

pub fn of(resource: &ResourceDiff) -> Vec<Line> {
    let ResourceDiff { change, attributes, omitted, result, .. } = resource;
    let (tone, sign, verb) = match change.action {
        ChangeAction::Delete => (Tone::Removed, "-", "destroy"),
        ChangeAction::Replace => (Tone::Removed, "-/+", "replace"),
        ChangeAction::Forget => (Tone::InState, ".", "forget"),
        ChangeAction::Update => (Tone::Changed, "~", "update"),
        ChangeAction::Create => (Tone::Added, "+", "create"),
        ChangeAction::Import => (Tone::InState, "<-", "import"),
        ChangeAction::Move => (Tone::InState, "->", "move"),
        ChangeAction::Invoke => (Tone::Changed, ">", "invoke"),
        ChangeAction::Other => (Tone::Changed, "?", "change"),
    };
    let notes =
        [verb.into()].into_iter().chain(resource.notes()).chain(change.drifted.then(|| "changed outside".into()));
    let mut parts =
        vec![(Tone::Plain, change.address.clone()), (tone, format!("  ({})", Vec::from_iter(notes).join(", ")))];
    parts.extend(result.map(|result| {
        let tone = match result {
            ApplyResult::Done => Tone::Added,
            ApplyResult::Failed => Tone::Removed,
            ApplyResult::NotStarted => Tone::Dim,
        };
        (tone, format!("  [{}]", result.word()))
    }));
    let mut lines = vec![Line { level: Level::Resource, tone, sign, parts }];
    attributes.iter().for_each(|it| add_attribute(&mut lines, it));
    lines.extend((*omitted > 0).then(|| Line::unchanged(Level::Attribute, format!("and {omitted} more attributes"))));
    lines
}

fn add_attribute(lines: &mut Vec<Line>, attribute: &AttributeDiff) {
    let AttributeDiff { path, before, after, forces_replacement, note } = attribute;
    let (tone, sign) = match (before, after) {
        (Shown::Absent, _) => (Tone::Added, "+"),
        (_, Shown::Absent) => (Tone::Removed, "-"),
        _ => (Tone::Changed, "~"),
    };
    let value = |tone, value: &Shown| {
        (if matches!(value, Shown::Unknown | Shown::Sensitive) { Tone::Dim } else { tone }, format!(" {value}"))
    };
    let texts = text(before).zip(text(after)).filter(|(old, new)| old.contains('\n') || new.contains('\n'));
    let mut parts = vec![(Tone::Plain, format!("{} =", if path.is_empty() { "value" } else { path }))];
    match (before, after) {
        _ if texts.is_some() => {}
        (Shown::Absent, only) | (only, Shown::Absent) => parts.push(value(tone, only)),
        _ => parts.extend([value(Tone::Removed, before), (Tone::Plain, " ->".into()), value(Tone::Added, after)]),
    }
    parts.extend(note.as_ref().map(|note| (Tone::Changed, format!("  # {note}"))));
    parts.extend(forces_replacement.then(|| (Tone::Removed, "  # forces replacement".into())));
    lines.push(Line { level: Level::Attribute, tone, sign, parts });
    let Some((old, new)) = texts else { return };
    let diff = TextDiff::configure().timeout(LONGEST_COMPARISON).diff_lines(old, new);
    for (index, group) in diff.grouped_ops(LINES_OF_CONTEXT).iter().enumerate() {
        lines.extend((index > 0).then(|| Line::unchanged(Level::Text, "...")));
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let (tone, sign) = match change.tag() {
                ChangeTag::Delete => (Tone::Removed, "-"),
                ChangeTag::Insert => (Tone::Added, "+"),
                ChangeTag::Equal => (Tone::Dim, " "),
            };
            let parts = vec![(tone, change.value().trim_end_matches('\n').to_owned())];
            lines.push(Line { level: Level::Text, tone, sign, parts });
        }
    }
}

fn text(value: &Shown) -> Option<&str> {
    match value {
        Shown::Text(text) => Some(text),
        Shown::Absent => Some(""),
        Shown::Unknown | Shown::Sensitive | Shown::Literal(_) => None,
    }
}
