//! Label selectors in kubectl's syntax, for labels that the API server cannot select by, such as a deleted object's.

use std::{collections::BTreeMap, str::FromStr};

pub type Labels = BTreeMap<String, String>;

/// The default selector matches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq)]
struct Requirement {
    key: String,
    /// `None` is any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            labels.get(key).is_some_and(|value| values.as_ref().is_none_or(|all| all.contains(value))) != *is_negated
        })
    }

    /// Whether `labels` has every key that the selector asks about.
    pub fn is_decided_by(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| labels.contains_key(&requirement.key))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut is_in_list = false;
        let terms = text.split(|c| {
            is_in_list = (is_in_list || c == '(') && c != ')';
            c == ',' && !is_in_list
        });
        let requirements: Option<_> = terms.map(|term| requirement(term.trim())).collect();
        requirements.map(Self).ok_or_else(|| format!("{text} is no selector: write one such as team=web,tier!=test"))
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let operators = [(" notin ", true), (" in ", false), ("!=", true), ("==", false), ("=", false)];
    let found = operators.into_iter().find_map(|(sign, is_negated)| Some((term.split_once(sign)?, sign, is_negated)));
    let (key, values, is_negated) = match found {
        Some(((key, value), sign, is_negated)) if sign.ends_with('=') => (key, Some(value), is_negated),
        Some(((key, list), _, is_negated)) => {
            (key, Some(list.trim().strip_prefix('(')?.strip_suffix(')')?), is_negated)
        }
        None => (term.strip_prefix('!').unwrap_or(term), None, term.starts_with('!')),
    };
    let values = values.map(|list| Vec::from_iter(list.split(',').map(|value| value.trim().to_owned())));
    let key = key.trim().to_owned();
    let is_valid = !key.is_empty() && is_plain(&key) && values.iter().flatten().all(|value| is_plain(value));
    is_valid.then_some(Requirement { key, values, is_negated })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_mean_what_they_mean_to_kubectl() {
        let labels = Labels::from([("a.test/env".into(), "prod".into()), ("tier".into(), "db".into())]);
        let matches = |text: &str| text.parse::<Selector>().map(|selector| selector.matches(&labels)).ok();
        for text in ["", "tier", "!team", "a.test/env=prod, tier==db", "team!=web", "tier in (web, db),x notin (a,b)"] {
            assert_eq!(matches(text), Some(true), "{text}");
        }
        for text in ["team", "!tier", "tier=db,a.test/env=dev", "tier!=db", "tier notin (db)", "team in (a)"] {
            assert_eq!(matches(text), Some(false), "{text}");
        }
        for text in ["=db", "tier=db,", "tier in db", "a b", "tier=(db)"] {
            assert_eq!(matches(text), None, "{text}");
        }
    }
}
