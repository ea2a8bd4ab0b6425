//! Choosing records from the history of many objects.

use std::{collections::HashMap, time::Duration};

use nigari_api::{
    Time,
    annotations::{SET_LABEL, STAGE_LABEL},
    duration::DurationText,
    names::ObjectKey,
};
use nigari_model::history::{Action, Record};

use crate::labels::{Labels, Selector};

/// The default filter accepts every record.
#[derive(Default)]
pub struct HistoryFilter {
    pub set: Option<String>,
    pub stage: Option<String>,
    pub selector: Selector,
    /// None means any.
    pub actions: Vec<Action>,
    pub not_before: Option<Time>,
}

impl HistoryFilter {
    pub fn reads_labels(&self) -> bool {
        self.set.is_some() || self.stage.is_some() || !self.selector.is_empty()
    }

    /// Whether [`Self::retain`] needs the record. A deletion has the labels for the records before it.
    pub fn needs(&self, record: &Record) -> bool {
        self.has_time_and_action_of(record) || (record.action == Action::Deletion && self.reads_labels())
    }

    /// `records` are newest first, and `present` gives the labels of an object that exists.
    pub fn retain<'a>(&self, records: &mut Vec<Record>, present: impl Fn(&ObjectKey) -> Option<&'a Labels>) {
        let mut of_deleted = HashMap::new();
        records.retain(|record| {
            let key = ObjectKey::new(&record.namespace, &record.name);
            if record.action == Action::Deletion {
                of_deleted.insert(key.clone(), record.labels.clone());
            }
            self.accepts(record, of_deleted.get(&key).map_or_else(|| present(&key), Option::as_ref))
        });
    }

    fn has_time_and_action_of(&self, record: &Record) -> bool {
        self.not_before.is_none_or(|earliest| record.time >= earliest)
            && (self.actions.is_empty() || self.actions.contains(&record.action))
    }

    /// `last` has the last labels of the record's object, if they are known. The set and the stage in the record take
    /// their place, so the record of an object that was moved stays with the stage that it was made in.
    fn accepts(&self, record: &Record, last: Option<&Labels>) -> bool {
        if !self.has_time_and_action_of(record) {
            return false;
        }
        let mut labels = last.filter(|_| self.reads_labels()).cloned().unwrap_or_default();
        for (key, recorded) in [(SET_LABEL, &record.set), (STAGE_LABEL, &record.stage)] {
            labels.extend(recorded.clone().map(|value| (key.to_owned(), value)));
        }
        let has = |key: &str, wanted: &Option<String>| wanted.is_none() || labels.get(key) == wanted.as_ref();
        let is_known = last.is_some() || self.selector.is_decided_by(&labels);
        is_known && has(SET_LABEL, &self.set) && has(STAGE_LABEL, &self.stage) && self.selector.matches(&labels)
    }
}

/// The action's name in addresses and flags, such as `end-of-hold`.
pub fn slug(action: Action) -> String {
    action.word().to_lowercase().replace(' ', "-")
}

/// Takes a slug, or the action as a record's JSON spells it.
pub fn action(text: &str) -> Result<Action, String> {
    let is_it = |action: &Action| slug(*action).replace('-', "").eq_ignore_ascii_case(&text.replace('-', ""));
    let advice = || format!("{text} is no action: write one of {}", Action::ALL.map(slug).join(", "));
    Action::ALL.into_iter().find(is_it).ok_or_else(advice)
}

/// How far to look back, such as `7d` or `12h`.
pub fn age(text: &str) -> Result<Duration, String> {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let in_days = text.strip_suffix('d').and_then(|days| days.parse::<u16>().ok()).map(|days| DAY * days.into());
    let age = in_days.or_else(|| DurationText(text.into()).any("it").ok());
    age.map(|age| age.min(DAY * u16::MAX.into())).ok_or_else(|| "write a duration such as 7d, 12h or 30m".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_belongs_to_the_stage_that_it_was_made_in() {
        let in_prod = HistoryFilter { stage: Some("prod".into()), ..HistoryFilter::default() };
        let labelled = |stage: &str| Labels::from([(STAGE_LABEL.into(), stage.into())]);
        let of_prod = Record { stage: Some("prod".into()), ..Record::default() };
        assert!(in_prod.accepts(&of_prod, None) && in_prod.accepts(&of_prod, Some(&labelled("dev"))));
        let without_stage = Record::default();
        assert!(in_prod.accepts(&without_stage, Some(&labelled("prod"))) && !in_prod.accepts(&without_stage, None));
        let by_label = HistoryFilter { selector: "nigari.dev/stage=prod".parse().unwrap(), ..HistoryFilter::default() };
        assert!(by_label.accepts(&of_prod, None));
    }

    #[test]
    fn a_deleted_object_is_chosen_by_its_last_labels_and_unknown_labels_match_nothing() {
        let env = |value: &str| Labels::from([("env".into(), value.into())]);
        let record = |id: &str, name: &str, action, labels| Record {
            id: id.into(),
            name: name.into(),
            action,
            labels,
            ..Record::default()
        };
        let all = [
            record("again", "app", Action::Apply, None),
            record("deleted", "app", Action::Deletion, Some(env("prod"))),
            record("first", "app", Action::Apply, None),
            record("unknown", "old", Action::Apply, None),
        ];
        let (present, actions) = (env("dev"), vec![Action::Apply]);
        for (selector, expected) in [("env=prod", "first"), ("env!=prod", "again")] {
            let filter =
                HistoryFilter { selector: selector.parse().unwrap(), actions: actions.clone(), ..Default::default() };
            let mut records = Vec::from_iter(all.iter().filter(|it| filter.needs(it)).cloned());
            filter.retain(&mut records, |key| (key.name == "app").then_some(&present));
            assert_eq!(Vec::from_iter(records.iter().map(|it| &it.id)), [expected]);
        }
    }

    #[test]
    fn actions_and_time_narrow_the_records() {
        let record = Record { action: Action::EndOfHold, time: Time::UNIX_EPOCH, ..Record::default() };
        let accepts = |name, not_before| {
            HistoryFilter { actions: vec![action(name).unwrap()], not_before, ..Default::default() }
                .accepts(&record, None)
        };
        assert!(accepts("end-of-hold", None) && accepts("EndOfHold", Some(record.time)));
        assert!(!accepts("apply", None) && !accepts("EndOfHold", Some(record.time + age("1d").unwrap())));
        assert!(action("aply").unwrap_err().contains("apply, destroy") && age("soon").is_err());
    }
}
