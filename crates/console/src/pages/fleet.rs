//! Every object that the visitor may see, with those that need a person first.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use axum::{
    Extension,
    extract::{Query, State},
};
use maud::{Markup, html};
use nigari_client::{
    controller::wire::FoundResources,
    situation::{Next, StatusWord},
};
use nigari_model::{links, resources::Pattern};
use serde::Deserialize;

use super::{Frame, Live, Page, found, parts};
use crate::{Console, failure::Reply, fleet::Entry, rights::Visitor};

const MOST_ROWS: usize = 2_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    q: String,
    pub namespace: String,
    standing: String,
}

fn slug(standing: StatusWord) -> String {
    standing.word().to_lowercase().replace(' ', "-")
}

impl Filter {
    fn address_with(&self, standing: &str) -> String {
        let pairs = [("q", self.q.as_str()), ("namespace", &self.namespace), ("standing", standing)];
        let given = pairs.iter().filter(|(_, value)| !value.is_empty());
        format!("/?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
    }

    pub fn has_namespace_of(&self, entry: &Entry) -> bool {
        self.namespace.is_empty() || self.namespace == entry.key.namespace
    }

    pub fn namespace_menu(&self, entries: &[Arc<Entry>]) -> Markup {
        let namespaces = entries.iter().map(|entry| &entry.key.namespace).chain([&self.namespace]);
        html! {
            select name="namespace" aria-label="Namespace" {
                option value="" { "All namespaces" }
                @for namespace in BTreeSet::from_iter(namespaces.filter(|it| !it.is_empty())) {
                    option selected[*namespace == self.namespace] { (namespace) }
                }
            }
        }
    }
}

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(filter): Query<Filter>,
) -> Reply<Page> {
    let entries = console.fleet.visible_to(&visitor).await?;
    let resources = match Pattern::new(&filter.q) {
        Ok(pattern) => {
            let chosen = Vec::from_iter(entries.iter().filter(|entry| filter.has_namespace_of(entry)).cloned());
            console.resources.find(&visitor, &chosen, pattern).await?
        }
        Err(_) => FoundResources::default(),
    };
    let live = Some(Live { seconds: 5, ..Live::default() });
    Ok(Frame { title: "Fleet", tab: "/", visitor: Some(&visitor), live }.around(page(&entries, &filter, &resources)))
}

fn page(entries: &[Arc<Entry>], filter: &Filter, resources: &FoundResources) -> Markup {
    let terms = filter.q.to_lowercase();
    let is_found =
        |it: &&Entry| filter.has_namespace_of(it) && terms.split_whitespace().all(|term| it.words.contains(term));
    let mut groups = BTreeMap::<StatusWord, Vec<&Entry>>::new();
    for entry in entries.iter().map(Arc::as_ref).filter(is_found) {
        groups.entry(entry.situation.status_word).or_default().push(entry);
    }
    let found = Vec::from_iter(groups.values().flatten().copied());
    let chosen =
        groups.iter().filter(|(standing, _)| filter.standing.is_empty() || filter.standing == slug(**standing));
    let chosen = Vec::from_iter(chosen.flat_map(|(_, entries)| entries.iter().copied()));
    let needs_attention = |entry: &&Entry| entry.situation.status_word.needs_attention();
    let shown = &chosen[..chosen.len().min(MOST_ROWS)];
    let (urgent, calm) = shown.split_at(shown.partition_point(needs_attention));
    html! {
        header.title id="title" data-live {
            div {
                p.eyebrow { "Fleet · " (parts::count(found.len(), "object")) }
                h1 {
                    @match found.partition_point(needs_attention) {
                        _ if entries.is_empty() => "Nothing here yet",
                        _ if found.is_empty() && resources.total() == 1 => "One resource matches",
                        _ if found.is_empty() && resources.total() > 1 => { (resources.total()) " resources match" },
                        _ if found.is_empty() => "Nothing matches",
                        0 => "Nothing needs attention",
                        1 => "One object needs attention",
                        count => { (count) " objects need attention" }
                    }
                }
            }
            div.tray.crowded[found.len() > 120] aria-hidden="true" {
                @for entry in found.iter().take(MOST_ROWS) {
                    a.(parts::tone(entry.situation.status_word)) href=(links::object(&entry.key)) title=(entry.key) tabindex="-1" {}
                }
            }
        }
        div.toolbar {
            nav.chips id="standings" data-live aria-label="Filter by standing" {
                a href=(filter.address_with("")) aria-current=[filter.standing.is_empty().then_some("true")] {
                    "All " b { (found.len()) }
                }
                @for (standing, entries) in &groups {
                    @let slug = slug(*standing);
                    a href=(filter.address_with(&slug)) aria-current=[(filter.standing == slug).then_some("true")] {
                        (parts::status_word(*standing)) " " b { (entries.len()) }
                    }
                }
            }
            form role="search" action="/" {
                input id="search" type="search" name="q" value=(filter.q) aria-label="Search"
                    placeholder="Name, label, commit, resource";
                (filter.namespace_menu(entries))
                @if !filter.standing.is_empty() { input type="hidden" name="standing" value=(filter.standing); }
                button { "Search" }
            }
        }
        div id="objects" data-live {
            @if entries.is_empty() {
                p.empty {
                    "There is no Terraform object that you may list. If you expect some, ask for the role "
                    code { "nigari-viewer" } " in their namespace."
                }
            } @else if shown.is_empty() && resources.total() == 0 {
                p.empty { "No object fits this search. " a href="/" { "Show them all" } }
            }
            @if !urgent.is_empty() {
                h2.unseen { "Needing attention" }
                ul.urgent { @for entry in urgent { (urgent_row(entry)) } }
            }
            @if !calm.is_empty() {
                h2.unseen[urgent.is_empty()] { @if urgent.is_empty() { "Objects" } @else { "The rest" } }
                (table(calm))
            }
            @if chosen.len() > shown.len() { p.none { (chosen.len() - shown.len()) " more: narrow the search to see them." } }
            (found::resources(resources))
        }
    }
}

fn urgent_row(entry: &Entry) -> Markup {
    let Entry { key, situation, .. } = entry;
    let counts = entry.counts.as_ref().filter(|_| matches!(situation.next, Next::Review(_)));
    let (address, words) = parts::next_run(&key.namespace, &situation.next).unwrap_or((links::object(key), "See why"));
    html! {
        li.(parts::tone(situation.status_word)) {
            (parts::status_word(situation.status_word))
            div {
                (parts::object_link(key))
                p { @if let Some(counts) = counts { "Plan: " (counts) } @else { (parts::message(&situation.message)) } }
            }
            span.meta { (parts::revision(entry.revision.as_deref())) (parts::when(entry.checked_at)) }
            a.button href=(address) { (words) span.unseen { " of " (key) } }
        }
    }
}

/// The entry's message without the revision, which has its own column.
fn brief(entry: &Entry) -> &str {
    let message = entry.situation.message.as_str();
    entry.revision.as_deref().and_then(|revision| message.strip_suffix(revision)?.strip_suffix(": ")).unwrap_or(message)
}

fn table(entries: &[&Entry]) -> Markup {
    html! {
        table.fleet {
            thead { tr { th { "Standing" } th { "Object" } th.wide { "Status" } th.wide { "Revision" } th.end { "Checked" } } }
            tbody {
                @for entry in entries {
                    tr {
                        td { (parts::status_word(entry.situation.status_word)) }
                        td { (parts::object_link(&entry.key)) }
                        td.wide.clip { (brief(entry)) }
                        td.wide.clip { (parts::revision(entry.revision.as_deref())) }
                        td.end { (parts::when(entry.checked_at)) }
                    }
                }
            }
        }
    }
}
