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

use super::{Frame, Live, Page, found, parts, peers, sets};
use crate::{Console, failure::Reply, fleet::Entry, rights::Visitor};

const MOST_ROWS: usize = 2_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    q: String,
    pub namespace: String,
    standing: String,
}

fn slug(word: &str) -> String {
    word.to_lowercase().replace(' ', "-")
}

impl Filter {
    fn address_with(&self, standing: &str) -> String {
        let pairs = [("q", self.q.as_str()), ("namespace", &self.namespace), ("standing", standing)];
        let given = pairs.iter().filter(|(_, value)| !value.is_empty());
        format!("/?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
    }

    /// The same search, if there is one, as an address in any console.
    pub fn search_address(&self) -> Option<String> {
        (!self.q.trim().is_empty()).then(|| self.address_with(""))
    }

    pub fn has_namespace_of(&self, entry: &Entry) -> bool {
        self.namespace.is_empty() || self.namespace == entry.key.namespace
    }

    /// Whether the search and the namespace fit something with these `words`, which are in lower case.
    pub fn finds(&self, namespace: &str, words: &str) -> bool {
        (self.namespace.is_empty() || self.namespace == namespace)
            && self.q.split_whitespace().all(|term| words.contains(&term.to_lowercase()))
    }

    pub fn has_standing(&self, word: &str) -> bool {
        self.standing.is_empty() || self.standing == slug(word)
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
    let objects_and_resources = async {
        let entries = console.fleet.visible_to(&visitor).await?;
        let Ok(pattern) = Pattern::new(&filter.q) else { return Ok((entries, FoundResources::default())) };
        let chosen = entries.iter().filter(|entry| filter.has_namespace_of(entry)).cloned().collect();
        Ok((entries, console.resources.find(&visitor, chosen, pattern).await?))
    };
    let ((entries, resources), sets, peers) = tokio::try_join!(
        objects_and_resources,
        console.fleet.sets_visible_to(&visitor),
        crate::peers::as_seen_by(&console, &visitor),
    )?;
    let sets = sets.iter().map(Arc::as_ref).filter(|set| {
        let words = format!("{} {}", set.key, set.progress.revision.as_deref().unwrap_or_default()).to_lowercase();
        filter.finds(&set.key.namespace, &words) && filter.has_standing(set.status_word.word())
    });
    let sets = Vec::from_iter(sets);
    let others = Others {
        urgent_sets: sets.iter().filter(|set| set.status_word.needs_attention()).count(),
        resources,
        has_sets: !sets.is_empty(),
        sets: sets::section(sets),
        peers: (!peers.is_empty())
            .then(|| (peers::overview(&peers), peers::sections(&console, &visitor, &peers, &filter))),
    };
    let live = Some(Live { seconds: 5, ..Live::default() });
    Ok(Frame { title: "Fleet", tab: "/", visitor: Some(&visitor), live }.around(page(&entries, &filter, &others)))
}

/// What the page has besides this cluster's objects.
struct Others {
    resources: FoundResources,
    sets: Markup,
    has_sets: bool,
    /// A set can need attention though none of its objects does, for example if it has none.
    urgent_sets: usize,
    /// The overview of the peers, and their objects.
    peers: Option<(Markup, Markup)>,
}

fn page(entries: &[Arc<Entry>], filter: &Filter, others: &Others) -> Markup {
    let resources = &others.resources;
    let is_found = |it: &&Entry| filter.finds(&it.key.namespace, &it.words);
    let mut groups = BTreeMap::<StatusWord, Vec<&Entry>>::new();
    for entry in entries.iter().map(Arc::as_ref).filter(is_found) {
        groups.entry(entry.situation.status_word).or_default().push(entry);
    }
    let found = Vec::from_iter(groups.values().flatten().copied());
    let chosen = groups.iter().filter(|(standing, _)| filter.has_standing(standing.word()));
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
                        0 if others.urgent_sets == 1 => "One set needs attention",
                        0 if others.urgent_sets > 1 => { (others.urgent_sets) " sets need attention" }
                        _ if entries.is_empty() && others.peers.is_some() => "Nothing",
                        _ if entries.is_empty() => "Nothing here yet",
                        _ if found.is_empty() && resources.total() == 1 => "One resource matches",
                        _ if found.is_empty() && resources.total() > 1 => { (resources.total()) " resources match" },
                        _ if found.is_empty() => "Nothing matches",
                        0 => "Nothing needs attention",
                        1 => "One object needs attention",
                        count => { (count) " objects need attention" }
                    }
                    @if others.peers.is_some() { " " span.dim { "in this cluster" } }
                }
            }
            div.tray.crowded[found.len() > 120] aria-hidden="true" {
                @for entry in found.iter().take(MOST_ROWS) {
                    a.(parts::tone(entry.situation.status_word)) href=(links::object(&entry.key)) title=(entry.key) tabindex="-1" {}
                }
            }
        }
        @if let Some((overview, _)) = &others.peers { (overview) }
        div.toolbar {
            nav.chips id="standings" data-live aria-label="Filter by standing" {
                a href=(filter.address_with("")) aria-current=[filter.standing.is_empty().then_some("true")] {
                    "All " b { (found.len()) }
                }
                @for (standing, entries) in &groups {
                    @let slug = slug(standing.word());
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
        (others.sets)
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
                h2.unseen[!others.has_sets] { "Needing attention" }
                ul.urgent { @for entry in urgent { (urgent_row(entry)) } }
            }
            @if !calm.is_empty() {
                h2.unseen[urgent.is_empty() && !others.has_sets] { @if urgent.is_empty() { "Objects" } @else { "The rest" } }
                (table(calm))
            }
            @if chosen.len() > shown.len() { p.none { (chosen.len() - shown.len()) " more: narrow the search to see them." } }
            (found::resources(resources))
            (parts::legend(groups.keys().copied()))
        }
        @if let Some((_, sections)) = &others.peers { (sections) }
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

fn table(entries: &[&Entry]) -> Markup {
    html! {
        table.fleet {
            thead { tr { th { "Standing" } th { "Object" } th.wide { "Status" } th.wide { "Revision" } th.end { "Checked" } } }
            tbody {
                @for entry in entries {
                    tr {
                        td { (parts::status_word(entry.situation.status_word)) }
                        td { (parts::object_link(&entry.key)) }
                        td.wide.clip { (parts::without_revision(&entry.situation.message, entry.revision.as_deref())) }
                        td.wide.clip { (parts::revision(entry.revision.as_deref())) }
                        td.end { (parts::when(entry.checked_at)) }
                    }
                }
            }
        }
    }
}
