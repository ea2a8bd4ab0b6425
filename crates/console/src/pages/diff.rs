//! A plan by resource and attribute, in the order in which it was stored: what is destroyed comes first.

use std::collections::BTreeMap;

use maud::{Markup, html};
use nigari_api::{
    apply_results::ApplyResult,
    plan::{ChangeAction, OUTPUT_KIND},
};
use nigari_model::diff::{AttributeDiff, ResourceDiff, Shown};

use super::lines::{self, visible};

/// Past this many changes, those that only create start folded.
const MOST_UNFOLDED: usize = 30;
const MOST_IN_INDEX: usize = 200;

/// The CSS class, the sign and the label for an action.
fn style_of(action: ChangeAction) -> (&'static str, &'static str, &'static str) {
    match action {
        ChangeAction::Delete => ("bad", "−", "destroy"),
        ChangeAction::Replace => ("bad", "±", "replace"),
        ChangeAction::Forget => ("idle", "×", "forget"),
        ChangeAction::Update => ("warn", "~", "update"),
        ChangeAction::Create => ("good", "+", "create"),
        ChangeAction::Import => ("busy", "←", "import"),
        ChangeAction::Move => ("busy", "→", "move"),
        ChangeAction::Invoke => ("warn", "›", "invoke"),
        ChangeAction::Other => ("idle", "?", "other"),
    }
}

fn tone_of(result: ApplyResult) -> &'static str {
    match result {
        ApplyResult::Done => "good",
        ApplyResult::Failed => "bad",
        ApplyResult::NotStarted => "idle",
    }
}

pub fn render(changes: &[ResourceDiff]) -> Markup {
    // How many there are of each action, and the first of them.
    let mut tally = BTreeMap::new();
    for (index, it) in changes.iter().enumerate().filter(|(_, it)| it.change.kind != OUTPUT_KIND) {
        tally.entry(it.change.action).or_insert((0, index)).0 += 1;
    }
    html! {
        div.toolbar {
            h2 { "Plan" }
            nav.chips aria-label="Kinds of change" {
                @for (action, (count, first)) in tally {
                    @let (tone, sign, word) = style_of(action);
                    a.(tone) href={ "#change-" (first) } { span.sign aria-hidden="true" { (sign) } b { (count) } " to " (word) }
                }
            }
            a.jump href="#decision" { "Skip past the plan" }
        }
        div.review {
            nav.index aria-label="Changes" {
                @for (index, it) in changes.iter().enumerate().take(MOST_IN_INDEX) {
                    @let (tone, sign, _) = style_of(it.change.action);
                    a.(tone) href={ "#change-" (index) } { span.sign aria-hidden="true" { (sign) } span { (visible(&it.change.address)) } }
                }
                @if changes.len() > MOST_IN_INDEX { p.none { "and " (changes.len() - MOST_IN_INDEX) " more" } }
            }
            (list("", changes))
        }
    }
}

/// The changes alone. `prefix` keeps their ids apart from those of other plans on the page.
pub fn list(prefix: &str, changes: &[ResourceDiff]) -> Markup {
    html! {
        div.changes {
            @for (index, it) in changes.iter().enumerate() {
                @let is_open = changes.len() <= MOST_UNFOLDED || it.change.action != ChangeAction::Create;
                (resource(&format!("{prefix}change-{index}"), it, is_open))
            }
        }
    }
}

fn resource(id: &str, diff: &ResourceDiff, is_open: bool) -> Markup {
    let (tone, sign, word) = style_of(diff.change.action);
    let (unknown, known): (Vec<_>, Vec<_>) = diff.attributes.iter().partition(|it| {
        matches!((&it.before, &it.after), (Shown::Absent, Shown::Unknown))
            && !it.forces_replacement
            && !it.path.is_empty()
    });
    html! {
        details.change.(tone) id=(id) open[is_open] {
            summary {
                span.sign aria-hidden="true" { (sign) }
                code { (visible(&diff.change.address)) }
                @if diff.change.drifted { span.tag.warn { "changed outside" } }
                @if let Some(result) = diff.result { span.tag.(tone_of(result)) { (result.word()) } }
                @if let notes @ [_, ..] = &diff.notes()[..] { span.why { (visible(&notes.join("; "))) } }
                span.verb { (word) }
            }
            @if !diff.attributes.is_empty() {
                dl {
                    @for it in known { (attribute(it, diff.change.action)) }
                    @if !unknown.is_empty() {
                        dt { i { "known after apply" } }
                        dd.dim { (visible(&Vec::from_iter(unknown.iter().map(|it| it.path.as_str())).join(", "))) }
                    }
                }
            }
            @if diff.omitted > 0 { p.none { (diff.omitted) " more attributes change, and are not shown." } }
        }
    }
}

fn attribute(diff: &AttributeDiff, action: ChangeAction) -> Markup {
    let AttributeDiff { path, before, after, forces_replacement, note } = diff;
    html! {
        dt { @if path.is_empty() { "value" } @else { (visible(path)) } }
        dd {
            @if let Some(lines) = lines::compare(before, after) { (lines) } @else {
                @match (action, before, after) {
                    (ChangeAction::Create, Shown::Absent, _) => { ins { (value(after)) } }
                    (ChangeAction::Delete, _, Shown::Absent) => { del { (value(before)) } }
                    _ => { del.pending[*after == Shown::Unknown] { (value(before)) } span.arrow { " → " } ins { (value(after)) } }
                }
            }
            @if let Some(note) = note { " " span.tag.warn { (note) } }
            @if *forces_replacement { " " span.tag.bad { "forces replacement" } }
        }
    }
}

fn value(shown: &Shown) -> Markup {
    html! {
        @match shown {
            Shown::Absent => { i { "null" } }
            Shown::Unknown => { i { "known after apply" } }
            Shown::Sensitive => { i { "sensitive" } }
            _ => (visible(&shown.to_string())),
        }
    }
}
