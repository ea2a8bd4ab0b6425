//! A plan by resource and attribute, with the engine's own signs.

use anstyle::Style;
use similar::{ChangeTag, TextDiff};

use super::{BOLD, CYAN, DIM, GREEN, MAGENTA, PLAIN, Page, RED, YELLOW};
use crate::api::{
    diff::{AttributeDiff, ResourceDiff, Shown},
    plan::ChangeAction,
};

const LINES_OF_CONTEXT: usize = 2;

fn sign(action: ChangeAction) -> (Style, &'static str, &'static str) {
    match action {
        ChangeAction::Delete => (RED, "-", "destroy"),
        ChangeAction::Replace => (RED, "-/+", "replace"),
        ChangeAction::Forget => (MAGENTA, ".", "forget"),
        ChangeAction::Update => (YELLOW, "~", "update"),
        ChangeAction::Create => (GREEN, "+", "create"),
        ChangeAction::Import => (CYAN, "<-", "import"),
        ChangeAction::Move => (CYAN, "->", "move"),
        ChangeAction::Other => (YELLOW, "?", "change"),
    }
}

impl Page {
    pub fn diff(&mut self, diff: &[ResourceDiff]) -> &mut Self {
        let mut wants_gap = false;
        for ResourceDiff { change, why, attributes, omitted } in diff {
            if std::mem::replace(&mut wants_gap, !attributes.is_empty()) {
                self.end_line();
            }
            let (style, sign, verb) = sign(change.action);
            let notes = [Some(verb), why.as_deref(), change.drifted.then_some("changed outside")];
            self.put(style.bold(), format!("{sign:>3} ")).put(BOLD, &change.address);
            self.line(style, format!("  ({})", Vec::from_iter(notes.into_iter().flatten()).join(", ")));
            attributes.iter().for_each(|attribute| self.attribute(attribute));
            if *omitted > 0 {
                self.line(DIM, format!("      and {omitted} more attributes"));
            }
        }
        self
    }

    fn attribute(&mut self, AttributeDiff { path, before, after, forces_replacement }: &AttributeDiff) {
        let (style, sign) = match (before, after) {
            (Shown::Absent, _) => (GREEN, '+'),
            (_, Shown::Absent) => (RED, '-'),
            _ => (YELLOW, '~'),
        };
        self.put(style, format!("      {sign} "))
            .put(PLAIN, if path.is_empty() { "value" } else { path })
            .put(PLAIN, " =");
        let texts = text(before).zip(text(after)).filter(|(old, new)| old.contains('\n') || new.contains('\n'));
        match (before, after) {
            _ if texts.is_some() => &mut *self,
            (Shown::Absent, only) | (only, Shown::Absent) => self.value(style, only),
            _ => self.value(RED, before).put(PLAIN, " ->").value(GREEN, after),
        };
        if *forces_replacement {
            self.put(RED.bold(), "  # forces replacement");
        }
        self.end_line();
        if let Some((old, new)) = texts {
            self.changed_lines(old, new);
        }
    }

    fn value(&mut self, style: Style, value: &Shown) -> &mut Self {
        self.put(if matches!(value, Shown::Unknown | Shown::Sensitive) { DIM } else { style }, format!(" {value}"))
    }

    fn changed_lines(&mut self, old: &str, new: &str) {
        let diff = TextDiff::from_lines(old, new);
        for (index, group) in diff.grouped_ops(LINES_OF_CONTEXT).iter().enumerate() {
            if index > 0 {
                self.line(DIM, "            ...");
            }
            for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
                let (style, sign) = match change.tag() {
                    ChangeTag::Delete => (RED, '-'),
                    ChangeTag::Insert => (GREEN, '+'),
                    ChangeTag::Equal => (DIM, ' '),
                };
                self.line(style, format!("          {sign} {}", change.value().trim_end_matches('\n')));
            }
        }
    }
}

fn text(value: &Shown) -> Option<&str> {
    match value {
        Shown::Text(text) => Some(text),
        Shown::Absent => Some(""),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shows_each_kind_of_value_and_the_lines_that_differ() {
        let diff: Vec<ResourceDiff> = serde_json::from_value(json!([{
            "change": {"address": "a.b", "type": "a", "action": "replace", "drifted": true},
            "attributes": [
                {"path": "size", "before": {"literal": "1"}, "after": "unknown", "forcesReplacement": true},
                {"path": "key", "before": "absent", "after": "sensitive"},
                {"path": "script", "before": {"text": "1\n2\n3\n4\n"}, "after": {"text": "1\n2\n3\n\u{1b}\n"}},
            ],
        }]))
        .unwrap();
        let expected = r"-/+ a.b  (replace, changed outside)
      ~ size = 1 -> (known after apply)  # forces replacement
      + key = (sensitive value)
      ~ script =
            2
            3
          - 4
          + \u{1b}
";
        assert_eq!(Page::default().diff(&diff).without_colour(), expected);
    }
}
