//! The history across objects, which answers questions such as what changed in prod this week.

use std::collections::{BTreeSet, HashMap};

use axum::{
    Extension,
    extract::{Query, State},
};
use maud::{Markup, html};
use nigari_api::{
    Time,
    annotations::{SET_LABEL, STAGE_LABEL},
    names::{self, ObjectKey},
};
use nigari_client::history_filter::{self, HistoryFilter};
use nigari_model::history::{Action, Record};
use serde::Deserialize;

use super::{Frame, Page, history, parts};
use crate::{
    Console,
    failure::{Failure, Reply},
    rights::{Right, Visitor},
    visibility,
};

const MOST_ROWS: usize = 500;
const ALL_TIME: &str = "all";
const PERIODS: [(&str, &str); 5] = [
    ("1d", "Last day"),
    ("7d", "Last 7 days"),
    ("30d", "Last 30 days"),
    ("90d", "Last 90 days"),
    (ALL_TIME, "All time"),
];
/// The value of `action` for applies and destroys together.
const CHANGES: &str = "changes";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Parameters {
    namespace: String,
    set: String,
    stage: String,
    label: String,
    action: String,
    since: String,
}

pub fn address_of(set: &ObjectKey, stage: Option<&str>) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs([("namespace", &set.namespace), ("set", &set.name)]).extend_pairs(stage.map(|it| ("stage", it)));
    format!("/history?{}", query.finish())
}

impl Parameters {
    fn since(&self) -> &str {
        if self.since.is_empty() { "7d" } else { &self.since }
    }

    fn filter(&self, now: Time) -> Result<HistoryFilter, String> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|it| !it.is_empty());
        given(&self.namespace).map_or(Ok(()), |_| names::check("the namespace", &self.namespace))?;
        Ok(HistoryFilter {
            set: given(&self.set),
            stage: given(&self.stage),
            selector: self.label.parse()?,
            actions: match self.action.as_str() {
                "" => Vec::new(),
                CHANGES => vec![Action::Apply, Action::Destroy],
                action => vec![history_filter::action(action)?],
            },
            not_before: match self.since() {
                ALL_TIME => None,
                age => Some(now - history_filter::age(age).map_err(|why| format!("{age} is no time: {why}"))?),
            },
        })
    }
}

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(parameters): Query<Parameters>,
) -> Reply<Page> {
    let fleet = console.fleet.visible_to(&visitor).await?;
    let (mut records, filter) = (Vec::new(), parameters.filter(nigari_util::clock::now()));
    if let Ok(filter) = &filter {
        let labels: HashMap<_, _> = fleet.iter().map(|entry| (&entry.key, &entry.labels)).collect();
        let namespace = Some(&*parameters.namespace).filter(|it| !it.is_empty());
        records = console.store.histories.list(namespace, |it| filter.needs(it)).await.map_err(Failure::fault)?;
        filter.retain(&mut records, |key| labels.get(key).copied());
    }
    // The same rights as for one object's history, since records have what runs have.
    for right in [Right::GetObject, Right::ListRuns] {
        visibility::retain(&mut records, &visitor, right, |record| &record.namespace).await?;
    }
    let choices = |label: &str, recorded: fn(&Record) -> Option<&String>| {
        BTreeSet::from_iter(
            fleet.iter().filter_map(|it| it.labels.get(label)).chain(records.iter().filter_map(recorded)),
        )
    };
    let namespaces = fleet.iter().map(|it| &it.key.namespace).chain(records.iter().map(|it| &it.namespace));
    let actions = Action::ALL.map(|action| (history_filter::slug(action), action.word()));
    let actions = actions.iter().map(|(slug, word)| (slug.as_str(), *word));
    let changes = records.iter().filter(|record| record.action.is_apply());
    let changed = BTreeSet::from_iter(changes.clone().map(|record| (&record.namespace, &record.name)));
    let content = html! {
        header.title {
            div {
                p.eyebrow { "History · " (parts::count(records.len(), "record")) }
                h1 {
                    @match changes.count() {
                        _ if records.is_empty() => "Nothing matches",
                        0 => "What was done",
                        count => { (parts::count(count, "change")) " to " (parts::count(changed.len(), "object")) }
                    }
                }
            }
        }
        form.filters role="search" action="/history" {
            (names_menu("namespace", "Namespace", &parameters.namespace, namespaces.collect()))
            (names_menu("set", "Set", &parameters.set, choices(SET_LABEL, |record| record.set.as_ref())))
            (names_menu("stage", "Stage", &parameters.stage, choices(STAGE_LABEL, |record| record.stage.as_ref())))
            (menu("action", "Action", &parameters.action, [("", "All"), (CHANGES, "Apply or destroy")].into_iter().chain(actions).collect()))
            (menu("since", "Time", parameters.since(), PERIODS.into()))
            label { "Labels" input name="label" value=(parameters.label) placeholder="env=prod"; }
            button { "Show" }
        }
        @if let Err(why) = &filter {
            p.notice.bad role="alert" { (why) }
        } @else if records.is_empty() {
            p.empty { "No record that you may see fits these filters. " a href="/history?since=all" { "Show them all" } }
        } @else {
            (history::table(&records[..records.len().min(MOST_ROWS)], true))
            @if records.len() > MOST_ROWS { p.none { (records.len() - MOST_ROWS) " older records: narrow the filters to see them." } }
        }
    };
    Ok(Frame { title: "History", tab: "/history", visitor: Some(&visitor), live: None }.around(content))
}

fn names_menu(field: &str, label: &str, chosen: &str, names: BTreeSet<&String>) -> Markup {
    menu(field, label, chosen, [("", "All")].into_iter().chain(names.iter().map(|it| (&it[..], &it[..]))).collect())
}

/// `choices` are values and their texts. A value that was typed into the address is offered too.
fn menu(field: &str, label: &str, chosen: &str, choices: Vec<(&str, &str)>) -> Markup {
    html! {
        label {
            (label)
            select name=(field) {
                @for (value, text) in &choices { option value=(value) selected[*value == chosen] { (text) } }
                @if choices.iter().all(|(value, _)| *value != chosen) { option selected { (chosen) } }
            }
        }
    }
}
