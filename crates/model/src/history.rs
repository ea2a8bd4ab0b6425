//! The lasting record of what was done to an object, and by whom. Records are a stored format: fields may only be added.

use std::collections::{BTreeMap, HashMap};

use nigari_api::{Time, is_default, people::PullRequestLink, run_status::Phase};
use nigari_util::digest;
use serde::{Deserialize, Serialize};

/// The size limit of one object's records as JSON, well within what a ConfigMap holds.
const MOST_BYTES: usize = 768 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The same action always has the same id, so that it is recorded once.
    pub id: String,
    pub time: Time,
    pub namespace: String,
    pub name: String,
    /// The object's set and stage at the time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stage: Option<String>,
    pub action: Action,
    /// Who did it. For an apply or a destroy: who asked for the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub authors: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvers: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pull_requests: Vec<PullRequestLink>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: Option<Phase>,
    pub message: String,
    /// The plan's first changes, such as `delete aws_s3_bucket.logs`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: Vec<String>,
    /// For a deletion: what became of the infrastructure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub infrastructure: Option<Infrastructure>,
    /// For a deletion: the object's last labels. `None` means that they are not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Infrastructure {
    Destroyed,
    /// The object's last run left no resources.
    Empty,
    /// All of it or a part. A word of a later release is read as this, so that nothing is taken for destroyed.
    #[serde(other)]
    Kept,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Approval,
    Apply,
    Destroy,
    Rejection,
    Cancellation,
    Suspension,
    Resumption,
    Rollback,
    EndOfHold,
    BreakGlass,
    StateChange,
    Deletion,
    /// Recorded by a later release.
    #[default]
    #[serde(other)]
    Other,
}

impl Action {
    /// The actions that this release records.
    pub const ALL: [Self; 12] = {
        use Action::*;
        [
            Apply,
            Destroy,
            Approval,
            Rejection,
            Cancellation,
            Suspension,
            Resumption,
            Rollback,
            EndOfHold,
            BreakGlass,
            StateChange,
            Deletion,
        ]
    };

    pub fn is_apply(self) -> bool {
        matches!(self, Self::Apply | Self::Destroy)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Approval => "Approval",
            Self::Apply => "Apply",
            Self::Destroy => "Destroy",
            Self::Rejection => "Rejection",
            Self::Cancellation => "Cancellation",
            Self::Suspension => "Suspension",
            Self::Resumption => "Resumption",
            Self::Rollback => "Rollback",
            Self::EndOfHold => "End of hold",
            Self::BreakGlass => "Break-glass",
            Self::StateChange => "State change",
            Self::Deletion => "Deletion",
            Self::Other => "Other",
        }
    }
}

impl Record {
    /// `detail` tells apart the actions of one kind on the object with this UID.
    pub fn id_of(uid: &str, action: Action, detail: &str) -> String {
        digest::sha256(format!("{uid}/{action:?}/{detail}"))[..24].to_owned()
    }

    /// Who made the change, or did the action.
    pub fn who(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.by.iter().map(String::as_str));
        let authors = self.authors.iter().filter(|author| self.action.is_apply() && !self.by.contains(author));
        names.extend(authors.map(String::as_str));
        names
    }
}

pub fn sort_newest_first(records: &mut [Record]) {
    records.sort_by(|a, b| (b.time, b.action as u8, &b.id).cmp(&(a.time, a.action as u8, &a.id)));
}

/// How much history is kept.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// For each object: this many records of each action.
    pub records: usize,
    pub age: chrono::TimeDelta,
}

impl Retention {
    pub fn new(records: usize, days: u16) -> Self {
        Self { records, age: chrono::TimeDelta::days(days.into()) }
    }

    /// The records to delete. Each action has a count of its own, so that a cheap one cannot displace the others.
    pub fn expired(self, mut records: Vec<Record>, now: Time) -> Vec<Record> {
        sort_newest_first(&mut records);
        records.sort_by_key(|record| !record.action.is_apply());
        let (mut counts, mut bytes) = (HashMap::new(), 0);
        records.retain(|record| {
            let count = counts.entry(record.action).or_insert(0);
            *count += 1;
            let is_old = *count > self.records || now - record.time > self.age;
            bytes += if is_old { 0 } else { serde_json::json!(record).to_string().len() };
            is_old || (bytes > MOST_BYTES && *count > 1)
        });
        records
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn only_records_of_one_action_displace_one_another_and_old_records_expire() {
        let record = |(day, action): (i64, Action)| Record {
            id: day.to_string(),
            time: Time::UNIX_EPOCH + TimeDelta::days(day),
            action,
            ..Record::default()
        };
        let story = [Action::Apply, Action::BreakGlass, Action::Suspension, Action::Suspension, Action::Suspension];
        let records = Vec::from_iter((0..).zip(story).map(record));
        let expired = |days| {
            let retention = Retention { records: 2, age: TimeDelta::days(days) };
            Vec::from_iter(retention.expired(records.clone(), records[4].time).into_iter().map(|it| it.id))
        };
        assert_eq!(expired(4), ["2"]);
        assert_eq!(expired(3), ["0", "2"]);
    }

    #[test]
    fn a_record_of_a_later_release_can_be_read() {
        let json = r#"{"id": "a", "time": "2027-01-01T00:00:00Z", "namespace": "n", "name": "app", "action": "New",
            "message": "", "more": 1}"#;
        assert_eq!(serde_json::from_str::<Record>(json).unwrap().action, Action::Other);
    }
}
