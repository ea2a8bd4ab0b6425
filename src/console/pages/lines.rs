//! Long values, compared line by line.

use std::{borrow::Cow, time::Duration};

use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

use crate::api::diff::Shown;

/// JSON that is longer than this is spread over lines.
const LONG: usize = 60;
const CONTEXT: usize = 3;

/// With escapes for the characters that could hide or reorder what a reviewer reads.
pub fn visible(text: &str) -> Cow<'_, str> {
    let hides = |c: char| {
        (c.is_control() && c != '\t')
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
    };
    match text.contains(hides) {
        true => text.chars().map(|c| if hides(c) { c.escape_default().to_string() } else { c.into() }).collect(),
        false => text.into(),
    }
}

/// `None` if the values are better shown side by side.
pub fn compare(before: &Shown, after: &Shown) -> Option<Markup> {
    fn text(shown: &Shown) -> Option<&str> {
        match shown {
            Shown::Absent => Some(""),
            Shown::Text(text) | Shown::Literal(text) => Some(text),
            Shown::Unknown | Shown::Sensitive => None,
        }
    }
    let raw = [text(before)?, text(after)?];
    let is_long = raw.iter().any(|text| text.len() > LONG);
    let spread = raw.map(|text| is_long.then(|| spread_json(text)).flatten().map_or(Cow::from(text), Cow::from));
    // If only the spacing differs, that is the change.
    let [old, new] = if spread[0] == spread[1] { raw.map(Cow::from) } else { spread };
    if old == new || !(old.contains('\n') || new.contains('\n')) {
        return None;
    }
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&*old, &*new);
    Some(html! {
        div.lines {
            @for (index, group) in diff.grouped_ops(CONTEXT).iter().enumerate() {
                @if let Some(first) = group.first().filter(|first| index > 0 || first.new_range().start > 0) {
                    span.gap { "line " (first.new_range().start + 1) }
                }
                @for change in group.iter().flat_map(|op| diff.iter_changes(op)) {
                    @let line = visible(change.value().trim_end_matches('\n'));
                    @match change.tag() {
                        ChangeTag::Delete => { del { (line) } }
                        ChangeTag::Insert => { ins { (line) } }
                        ChangeTag::Equal => { span { (line) } }
                    }
                }
            }
        }
    })
}

/// Changes only the space between tokens. Parsing and printing would round numbers and drop repeated keys.
fn spread_json(text: &str) -> Option<String> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok().filter(|_| text.starts_with(['{', '[']))?;
    let (mut spread, mut depth, mut in_string, mut is_escaped) = (String::new(), 0_usize, false, false);
    let new_line = |depth: usize| format!("\n{}", "  ".repeat(depth.min(20)));
    for c in text.chars() {
        match c {
            _ if in_string => {
                spread.push(c);
                (in_string, is_escaped) = (is_escaped || c != '"', !is_escaped && c == '\\');
            }
            '{' | '[' | ',' => {
                depth += usize::from(c != ',');
                spread += &format!("{c}{}", new_line(depth));
            }
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                spread += &format!("{}{c}", new_line(depth));
            }
            ':' => spread += ": ",
            _ if c.is_whitespace() => {}
            _ => {
                spread.push(c);
                in_string = c == '"';
            }
        }
    }
    Some(spread + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(before: &str, after: &str) -> Option<String> {
        compare(&Shown::Text(before.into()), &Shown::Text(after.into())).map(Markup::into_string)
    }

    #[test]
    fn a_policy_shows_the_line_that_changes_and_nothing_can_hide_in_it() {
        let policy = |number: &str| format!(r#"{{"a":"x, \"y\" {{","b":[1,2,3,4,5,6,7],"limit":{number},"c":"<b>"}}"#);
        let html = compared(&policy("100000000000000000001"), &policy("100000000000000000002")).unwrap();
        assert!(html.contains("<ins>  &quot;limit&quot;: 100000000000000000002,</ins>"), "{html}");
        assert!(html.contains("&lt;b&gt;") && html.contains("line 9") && html.matches("<del>").count() == 1, "{html}");
        assert!(compared("a\nb\n", "a\nb\u{202e}\n").unwrap().contains(r"b\u{202e}"));
        assert_eq!(compared("short", "shorter"), None);
    }
}
