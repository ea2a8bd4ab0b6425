//! Parsing the HCL files that users write.
//!
//! The engines ignore line breaks in `{ for ... }`, but hcl-edit refuses one next to an operator there. So a line break
//! at which it stops is replaced with spaces, which keeps every span, and the file is parsed again.

use std::{borrow::Cow, ops::Range};

use hcl_edit::{parser, structure::Body};
use serde::de::DeserializeOwned;

/// The most text that is parsed again for one file.
const RETRY_BYTES: usize = 8 << 20;

/// A file whose only mistake is a line break may parse too. The engine reports that mistake itself.
pub fn parse(text: &str) -> Option<Body> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..=RETRY_BYTES / text.len().max(1) {
        let gap = match parser::parse_body(&text) {
            Ok(body) => return Some(body),
            Err(error) => line_break_at(&text, error.location().offset())?,
        };
        text.to_mut().replace_range(gap.clone(), &" ".repeat(gap.len()));
    }
    None
}

pub fn deserialize<T: DeserializeOwned>(text: &str) -> Option<T> {
    hcl::from_body(parse(text)?.into()).ok()
}

/// The whitespace around `offset`, if it has a line break that ends neither a comment nor a heredoc.
fn line_break_at(text: &str, offset: usize) -> Option<Range<usize>> {
    let (before, after) = text.split_at_checked(offset)?;
    let (before, after) = (before.trim_ascii_end(), after.trim_ascii_start());
    let (gap, line) = (before.len()..text.len() - after.len(), before.lines().next_back()?.trim_start());
    let may_end_heredoc = line.chars().all(|it| it.is_alphanumeric() || "_-".contains(it));
    let may_end_comment = line.contains('#') || line.contains("//");
    (text[gap.clone()].contains('\n') && !may_end_heredoc && !may_end_comment).then_some(gap)
}

#[cfg(test)]
mod tests {
    use hcl_edit::Span;

    use super::*;

    fn file(value: &str) -> String {
        format!("locals {{\n  f = {{ for k in [\"a\"] : k => {value}\n  }}\n}}\nlast = 1\n")
    }

    #[test]
    fn an_expression_in_an_object_for_may_span_lines() {
        let values = ["k == \"a\" ? 1 :\n 2", "k == \"a\"\n ? 1 + 1\n : 2", "k != \"\" &&\n\n !k", "1 if k.a ||\n k.b"];
        for text in values.map(file).into_iter().flat_map(|text| [text.replace('\n', "\r\n"), text]) {
            let body = parse(&text).unwrap_or_else(|| panic!("{text}"));
            assert_eq!(&text[body.get_attribute("last").unwrap().span().unwrap()], "last = 1");
            assert_eq!(deserialize::<serde_json::Value>(&text).unwrap()["last"], 1);
        }
    }

    #[test]
    fn no_code_becomes_part_of_a_comment_or_a_heredoc() {
        for value in ["k.a # why\n ? file(\"x\") : 2", "k == <<E\na\nE\n ? file(\"x\") : <<E\nb\nE"] {
            let calls = parse(&file(value)).map(|body| hcl::to_string(&hcl::Body::from(body)).unwrap());
            assert!(calls.is_none_or(|code| code.contains("? file(\"x\")") && !code.contains("E ")), "{value}");
        }
        assert!(["a = {\n", "a = \n", "}", "a = \"é\n"].iter().all(|text| parse(text).is_none()));
    }
}
