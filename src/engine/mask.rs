//! Hiding known secret values in text.

use std::{collections::BTreeSet, ops::Bound};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use serde_json::Value;

const MASK: &str = "***";
/// Masking shorter values would garble the text, and show them by where the gaps fall.
const SHORTEST: usize = 4;
/// Only this much of each secret is searched for, and the rest is compared, as a secret can be megabytes long.
const ANCHOR: usize = 24;

#[derive(Default)]
pub struct Masker {
    secrets: BTreeSet<String>,
    searcher: Option<AhoCorasick>,
}

impl Masker {
    pub fn learn(&mut self, values: impl IntoIterator<Item = Value>) {
        let known = self.secrets.len();
        values.into_iter().for_each(|value| self.add_value(&value));
        if self.secrets.len() > known {
            let anchors: BTreeSet<_> = self.secrets.iter().map(|it| &it[..it.floor_char_boundary(ANCHOR)]).collect();
            self.searcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(anchors).ok();
        }
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add_text(text),
            Value::Number(number) => self.add_text(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_value(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn add_text(&mut self, text: &str) {
        let is_worth_masking = |text: &&str| text.len() >= SHORTEST && !["true", "false", "null"].contains(text);
        if !is_worth_masking(&text.trim()) {
            return;
        }
        if let Ok(inner @ (Value::Array(_) | Value::Object(_))) = serde_json::from_str(text) {
            self.add_value(&inner);
        }
        // Text is masked a line at a time, so each line of a value must be known by itself.
        for line in text.lines().map(str::trim).filter(is_worth_masking) {
            let quoted = Value::from(line).to_string();
            let quoted = &quoted[1..quoted.len() - 1];
            let as_go_quotes = quoted.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
            let in_url = url::form_urlencoded::byte_serialize(line.as_bytes()).collect();
            self.secrets.extend([line.to_owned(), quoted.to_owned(), as_go_quotes, in_url]);
        }
        let encode = |text| base64::engine::general_purpose::STANDARD_NO_PAD.encode(text);
        self.secrets.extend([encode(text), encode(text.trim())]);
    }

    pub fn mask(&self, text: &str) -> String {
        let Some(searcher) = &self.searcher else {
            return if self.secrets.is_empty() { text.to_owned() } else { MASK.to_owned() };
        };
        let mut spans = Vec::new();
        for found in searcher.find_overlapping_iter(text) {
            let (anchor, rest) = (&text[found.range()], &text[found.start()..]);
            let candidates = self.secrets.range::<str, _>((Bound::Included(anchor), Bound::Unbounded));
            let matches = candidates.take_while(|it| it.starts_with(anchor)).filter(|it| rest.starts_with(*it));
            spans.extend(matches.map(|secret| (found.start(), found.start() + secret.len())));
        }
        spans.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start >= done {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    /// Only an instance's key can come from a value; the rest of an address is code.
    pub fn mask_address(&self, address: &str) -> String {
        let (code, keyed) = address.split_at(address.find('[').unwrap_or(address.len()));
        format!("{code}{}", self.mask(keyed))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn masker(values: impl IntoIterator<Item = Value>) -> Masker {
        let mut masker = Masker::default();
        masker.learn(values);
        masker
    }

    #[test]
    fn secrets_are_hidden_in_the_forms_that_engines_print() {
        let masker = masker([json!("p\"w&d 1\n"), json!("{\"token\": \"inner-secret\"}"), json!("true"), json!("ab")]);
        assert_eq!(masker.mask(r#"p"w&d 1, p\"w\u0026d 1, p%22w%26d+1, cCJ3JmQgMQ=="#), "***, ***, ***, ***==");
        assert_eq!(masker.mask("inner-secret is true, ab"), "*** is true, ab");
    }

    #[test]
    fn overlapping_secrets_leave_no_tail() {
        assert_eq!(masker([json!("abcdef"), json!("defghi")]).mask("x abcdefghi y"), "x *** y");
    }

    proptest! {
        #[test]
        fn no_line_of_a_secret_survives(lines in prop::collection::vec("[a-e0-9é]{4,40}", 1..4), around in "[a-e ]{0,9}") {
            let masker = masker([json!(lines.join("\r\n"))]);
            for line in &lines {
                let masked = masker.mask(&format!("{around}{line}{around}"));
                prop_assert!(!masked.contains(line.as_str()), "{}", masked);
            }
        }
    }
}
