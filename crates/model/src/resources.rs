//! The resources that an object manages, as a runner lists them from state, and searching such lists.

use nigari_api::is_default;
use serde::{Deserialize, Serialize};

/// A list goes into a runner's report, which must stay far below the gateway's limit.
const MOST_BYTES: usize = 8 << 20;
const LONGEST_PATTERN: usize = 1_000;

/// A stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceList {
    pub resources: Vec<ManagedResource>,
    /// The state has more resources than fit the list.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_partial: bool,
}

/// One instance. The address is masked, and an id or ARN that is sensitive is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ManagedResource {
    pub address: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub arn: String,
}

impl ManagedResource {
    fn fields(&self) -> [&str; 4] {
        [&self.address, &self.kind, &self.id, &self.arn]
    }
}

impl ResourceList {
    /// Parsing is most of the work of a search, so a list in which `pattern` can match nothing is returned empty.
    pub fn parse_for(json: &str, pattern: &Pattern) -> Option<Self> {
        match pattern.may_match_in(json) || json.contains(r#""isPartial""#) {
            true => serde_json::from_str(json).ok(),
            false => Some(Self::default()),
        }
    }
}

impl FromIterator<ManagedResource> for ResourceList {
    fn from_iter<I: IntoIterator<Item = ManagedResource>>(all: I) -> Self {
        let (mut list, mut bytes) = (Self::default(), 0);
        for resource in all {
            bytes += serde_json::json!(resource).to_string().len();
            if bytes > MOST_BYTES {
                return Self { is_partial: true, ..list };
            }
            list.resources.push(resource);
        }
        list
    }
}

/// Matches any part of an address, type, id or ARN, in either case. `*` stands for any text.
#[derive(Clone, Debug)]
pub struct Pattern(String);

/// How well a resource matches, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    Whole,
    Part,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("the pattern is empty: give part of an address, a type or an id".into()),
            text if text.len() > LONGEST_PATTERN => Err(format!("a pattern has at most {LONGEST_PATTERN} bytes")),
            text => Ok(Self(text.to_ascii_lowercase())),
        }
    }

    pub fn matches(&self, resource: &ManagedResource) -> Option<Match> {
        let judge = |field: &str| {
            let field = field.to_ascii_lowercase();
            self.0.split('*').try_fold(field.as_str(), |rest, piece| Some(rest.split_once(piece)?.1))?;
            Some(if field == self.0 { Match::Whole } else { Match::Part })
        };
        resource.fields().into_iter().filter_map(judge).min()
    }

    fn may_match_in(&self, json: &str) -> bool {
        let json = json.to_ascii_lowercase();
        self.0.split('*').all(|piece| {
            let quoted = serde_json::json!(piece).to_string();
            json.contains(&quoted[1..quoted.len() - 1])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bucket() -> ManagedResource {
        ManagedResource {
            address: r#"module.logs["EU"].aws_s3_bucket.this"#.into(),
            kind: "aws_s3_bucket".into(),
            id: "acme-logs".into(),
            arn: "arn:aws:s3:::acme-logs".into(),
        }
    }

    #[test]
    fn a_pattern_matches_part_of_one_field_and_the_quick_check_misses_no_match() {
        let json = serde_json::json!(ResourceList::from_iter([bucket()])).to_string();
        for (text, expected) in [
            (" ACME-logs ", Some(Match::Whole)),
            ("aws_s3_bucket", Some(Match::Whole)),
            ("arn:aws:s3:::acme-logs", Some(Match::Whole)),
            (r#"logs["eu"]"#, Some(Match::Part)),
            ("module.*.this", Some(Match::Part)),
            ("*", Some(Match::Part)),
            ("this*module", None),
            ("this*acme", None),
            ("a.me", None),
            ("address", None),
        ] {
            let pattern = Pattern::new(text).unwrap();
            assert_eq!(pattern.matches(&bucket()), expected, "{text}");
            assert!(expected.is_none() || pattern.may_match_in(&json), "{text}");
        }
        assert!(!Pattern::new("other").unwrap().may_match_in(&json));
        assert!(Pattern::new(" ").is_err() && Pattern::new(&"a".repeat(1_001)).is_err());
    }

    #[test]
    fn a_list_that_would_not_fit_a_report_says_that_it_is_partial() {
        let large = ManagedResource { address: "a".repeat(1 << 20), ..bucket() };
        let list = ResourceList::from_iter(std::iter::repeat_n(large, 9));
        assert_eq!((list.resources.len(), list.is_partial), (7, true));
        let json = serde_json::json!(ResourceList { resources: Vec::new(), ..list }).to_string();
        assert!(ResourceList::parse_for(&json, &Pattern::new("other").unwrap()).unwrap().is_partial);
    }
}
