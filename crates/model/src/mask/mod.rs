//! Hiding known secret values. Everything that people can read of a run or a state passes through a [`Masker`].

pub mod spellings;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{Bound, Range},
    sync::Arc,
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

pub const MASK: &str = "***";
/// A shorter secret is masked only where it is a whole value. Elsewhere masking would garble the text, and show the
/// secret by where the gaps fall.
const SHORTEST: usize = 4;
/// These words mean yes or no, and masking them would hide most of a plan.
const NEVER_MASKED: [&str; 6] = ["", "0", "1", "true", "false", "null"];
/// Only this much of each secret is searched for, and the rest is compared, as a secret can be megabytes long.
const ANCHOR: usize = 24;

#[derive(Default)]
pub struct Masker {
    /// Each text to hide, and the secret, or the line of a secret, that the text spells.
    spellings: BTreeMap<String, Arc<str>>,
    searcher: Option<AhoCorasick>,
}

impl Masker {
    pub fn of(values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let mut masker = Self::default();
        masker.learn(values.into_iter().map(Into::into));
        masker
    }

    pub fn learn(&mut self, values: impl IntoIterator<Item = Value>) {
        let known = self.spellings.len();
        values.into_iter().for_each(|value| self.add_value(&value, 1));
        if self.spellings.len() > known {
            let anchors: BTreeSet<_> = self.spellings.keys().map(|it| &it[..it.floor_char_boundary(ANCHOR)]).collect();
            self.searcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(anchors).ok();
        }
    }

    fn add_value(&mut self, value: &Value, shortest: usize) {
        match value {
            Value::String(text) => self.add_text(text, shortest),
            Value::Number(number) => self.add_text(&number.to_string(), shortest),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item, shortest)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_value(field, shortest)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn add_text(&mut self, text: &str, shortest: usize) {
        let trimmed = text.trim();
        if trimmed.len() < shortest || NEVER_MASKED.contains(&trimmed) {
            return;
        }
        if trimmed.len() < SHORTEST {
            return self.add_spellings(trimmed, [trimmed.to_owned()]);
        }
        // The short values in a secret document, such as its version, are not secrets themselves.
        if let Ok(inner @ (Value::Array(_) | Value::Object(_))) = serde_json::from_str(text) {
            self.add_value(&inner, SHORTEST);
        }
        // Text is masked a line at a time, so each line of a value must be known by itself.
        for line in text.lines().map(str::trim).filter(|line| is_long_enough(line) && !NEVER_MASKED.contains(line)) {
            self.add_spellings(line, spellings::of_line(line));
        }
        self.add_spellings(text, spellings::in_base64(text).chain(spellings::in_base64(trimmed)));
    }

    fn add_spellings(&mut self, secret: &str, spellings: impl IntoIterator<Item = String>) {
        let secret = Arc::<str>::from(secret);
        self.spellings.extend(spellings.into_iter().map(|spelling| (spelling, secret.clone())));
    }

    /// The places in `text` that spell a secret, each with that secret.
    fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        self.searcher.iter().flat_map(move |searcher| searcher.find_overlapping_iter(text)).flat_map(move |found| {
            let (anchor, (before, rest)) = (&text[found.range()], text.split_at(found.start()));
            let candidates = self.spellings.range::<str, _>((Bound::Included(anchor), Bound::Unbounded));
            // A short anchor is a whole secret. Longer secrets that start with it have anchors of their own.
            let most = match is_long_enough(anchor) {
                true => usize::MAX,
                false => is_whole_value(before, &rest[anchor.len()..]).into(),
            };
            let candidates = candidates.take(most).take_while(move |(spelling, _)| spelling.starts_with(anchor));
            let matches = candidates.filter(move |(spelling, _)| rest.starts_with(*spelling));
            matches.map(move |(spelling, secret)| (found.start()..found.start() + spelling.len(), &**secret))
        })
    }

    /// The secrets, or the lines of them, that `text` has in any spelling.
    pub fn secrets_in(&self, text: &str) -> BTreeSet<String> {
        BTreeSet::from_iter(self.find(text).map(|(_, secret)| secret)).into_iter().map(str::to_owned).collect()
    }

    pub fn mask(&self, text: &str) -> String {
        if self.searcher.is_none() && !self.spellings.is_empty() {
            return MASK.to_owned();
        }
        let mut spans = Vec::from_iter(self.find(text).map(|(span, _)| (span.start, span.end)));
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

    /// Masks `value` and returns it as JSON. Texts are masked before they are quoted, which would spell a secret in yet
    /// another way.
    pub fn mask_json(&self, value: &Value) -> String {
        self.mask(&self.with_masked_texts(value).to_string())
    }

    fn with_masked_texts(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.mask(text).into(),
            Value::Array(items) => items.iter().map(|item| self.with_masked_texts(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, field)| (key, self.with_masked_texts(field))).collect(),
            other => other.clone(),
        }
    }

    /// Only an instance's key can come from a value; the rest of an address is code.
    pub fn mask_address(&self, address: &str) -> String {
        let (code, keyed) = address.split_at(address.find("[\"").unwrap_or(address.len()));
        format!("{code}{}", self.mask(keyed))
    }
}

/// Whether a secret of this length is masked wherever it occurs.
pub fn is_long_enough(secret: &str) -> bool {
    secret.len() >= SHORTEST
}

/// Whether the text between `before` and `after` is all of a value, as JSON, HCL, YAML and the engines write values.
fn is_whole_value(before: &str, after: &str) -> bool {
    if before.ends_with('"') && after.starts_with('"') {
        return true;
    }
    let (before, after) = (before.trim_end_matches(' '), after.trim_start_matches(' '));
    let is_index =
        before.strip_suffix('[').is_some_and(|name| name.ends_with(|c: char| c.is_alphanumeric() || c == '_'));
    let starts = before.is_empty()
        || (before.ends_with(['\n', '=', ':', ',', '[']) && !is_index)
        || ["->", " +", " -"].iter().any(|mark| before.ends_with(mark));
    starts && (after.is_empty() || after.starts_with(['\r', '\n', ',', ']', '}', '#']) || after.starts_with("->"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_hidden_in_the_forms_that_engines_print() {
        let masker =
            Masker::of([json!("p\"w&d 1\n"), json!("{\"token\": \"inner-secret\"}"), json!("true"), json!("ab")]);
        assert_eq!(masker.mask(r#"p"w&d 1, p\"w\u0026d 1, p%22w%26d+1, cCJ3JmQgMQ=="#), "***, ***, ***, ***==");
        assert_eq!(masker.mask("inner-secret is true or ab"), "*** is true or ab");
    }

    #[test]
    fn a_secret_is_hidden_in_what_functions_and_addresses_make_of_it() {
        for (secret, printed) in [
            ("one&two\\", r#"one\\u0026two\\\\"#),
            ("a*b~c d", "a%2Ab~c+d"),
            ("a*b~c d", "a%2Ab~c%20d"),
            ("a${b}%{c}\u{a0}e\u{301}", "a$${b}%%{c}\\u00a0e\u{301}"),
            ("0048151623", "48151623"),
        ] {
            assert_eq!(Masker::of([secret]).mask(&format!("x {printed} y")), "x *** y", "{secret}");
        }
        let masker = Masker::of(["one&two"]);
        let twice_encoded = json!({"a": [r#""{\"b\":\"one\\u0026two\"}""#]});
        assert!(!masker.mask_json(&twice_encoded).contains("two"));
    }

    #[test]
    fn a_secret_is_hidden_inside_a_longer_text_in_base64() {
        let masker = Masker::of(["correct-horse-battery"]);
        for (encoded, masked) in [
            ("YTpjb3JyZWN0LWhvcnNlLWJhdHRlcnk=", "YTp***k="),
            ("YWI6Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5", "YWI6***"),
            ("YWJjOmNvcnJlY3QtaG9yc2UtYmF0dGVyeQ==", "YWJjOm***Q=="),
        ] {
            assert_eq!(masker.mask(encoded), masked);
        }
    }

    #[test]
    fn a_short_secret_is_masked_only_where_it_is_a_whole_value() {
        let masker = Masker::of([json!({"pin": 493, "code": "k9"}), json!("k9-and-more"), json!("{\"version\": 22}")]);
        for text in [r#"{"pin":493,"a":["k9","k9"]}"#, "pin = 493 -> 493\n  + 493,", "493", "a.b: Done [id=k9]"] {
            assert_eq!(masker.mask(text), text.replace("493", "***").replace("k9", "***"));
        }
        for text in ["Plan: 493 to add", "size = 4930", "a.b[493]", "zone = \"ak9\"", "port = 22"] {
            assert_eq!(masker.mask(text), text);
        }
        assert_eq!(masker.mask_address(r#"a.k9[493].b["k9"]"#), r#"a.k9[493].b["***"]"#);
    }

    #[test]
    fn the_secrets_that_are_found_in_a_text_mask_it_again() {
        let masker = Masker::of(["a\"quoted", "first line\nsecond line", "encoded", "absent", "77"]);
        let state = r#"{"url": "db://a\"quoted@host", "note": "second line", "data": "ZW5jb2RlZA==", "pin": 77}"#;
        let found = masker.secrets_in(state);
        assert_eq!(Vec::from_iter(&found), ["77", "a\"quoted", "encoded", "second line"]);
        assert_eq!(Masker::of(found).mask(state), masker.mask(state));
    }

    #[test]
    fn overlapping_secrets_leave_no_tail() {
        assert_eq!(Masker::of([json!("abcdef"), json!("defghi")]).mask("x abcdefghi y"), "x *** y");
    }

    proptest! {
        #[test]
        fn no_line_of_a_secret_survives(lines in prop::collection::vec("[a-e0-9é]{4,40}", 1..4), around in "[a-e ]{0,9}") {
            let masker = Masker::of([json!(lines.join("\r\n"))]);
            for line in &lines {
                let masked = masker.mask(&format!("{around}{line}{around}"));
                prop_assert!(!masked.contains(line.as_str()), "{}", masked);
            }
        }
    }
}
