//! The other clusters on the fleet's page. Every link leads to the console that owns the object.

use maud::{Markup, html};
use nigari_model::links;

use super::{fleet::Filter, parts};
use crate::{
    Console,
    peers::{Answer, Peer, PeerState, connect, listing::Listed},
    rights::Visitor,
};

/// One link for each peer, so that a peer that needs attention is seen without scrolling.
pub fn overview(peers: &[(&Peer, PeerState)]) -> Markup {
    html! {
        @if !peers.is_empty() {
            nav.chips.clusters id="clusters" data-live aria-label="Other clusters" {
                span.dim { "Other clusters" }
                @for (peer, state) in peers { a href={ "#cluster-" (peer.name) } { b { (peer.name) } " " (summary(state)) } }
            }
        }
    }
}

fn summary(state: &PeerState) -> Markup {
    match state {
        PeerState::NotConnected => parts::badge("idle", "Not connected"),
        PeerState::Stale { .. } => parts::badge("warn", "Stale"),
        PeerState::Current(answer) => match answer.listing.needing_attention() {
            0 => parts::badge("good", &parts::count(answer.listing.objects.len(), "object")),
            1 => parts::badge("ask", "1 needs attention"),
            count => parts::badge("ask", &format!("{count} need attention")),
        },
    }
}

pub fn sections(console: &Console, visitor: &Visitor, peers: &[(&Peer, PeerState)], filter: &Filter) -> Markup {
    html! {
        @for (peer, state) in peers {
            section.cluster id={ "cluster-" (peer.name) } data-live {
                h2 { (peer.name) " " small { (summary(state)) " · " a href=(peer.url.join("/")) { (peer.url.origin()) } } }
                @match state {
                    PeerState::NotConnected => {
                        p.connect {
                            a.button href=(connect::address(console, visitor, peer)) { "Connect" span.unseen { " " (peer.name) } }
                            span.dim { "You sign in there, and that cluster's RBAC decides what is listed here." }
                        }
                    }
                    PeerState::Current(answer) => (table(peer, answer, filter)),
                    PeerState::Stale { why, last } => {
                        p.notice.warn {
                            "The console of " (peer.name) " " (why) "."
                            @if let Some(last) = last { " This is its last answer, from " (parts::when(Some(last.at))) "." }
                        }
                        @if let Some(last) = last { (table(peer, last, filter)) }
                    }
                }
            }
        }
    }
}

fn table(peer: &Peer, Answer { listing, .. }: &Answer, filter: &Filter) -> Markup {
    let is_found = |it: &&Listed| filter.finds(&it.namespace, &it.words) && filter.has_standing(&it.status);
    let found = Vec::from_iter(listing.objects.iter().filter(is_found));
    let sets = Vec::from_iter(listing.sets.iter().filter(is_found));
    html! {
        @if listing.objects.is_empty() && sets.is_empty() {
            p.none { "There is no Terraform object that you may list in this cluster." }
        } @else if found.is_empty() && sets.is_empty() {
            p.none { "No object in this cluster fits this search by its name, labels or commit." }
        } @else {
            table.fleet {
                thead { tr { th { "Standing" } th { "Object" } th.wide { "Status" } th.wide { "Revision" } th.end { "Checked" } } }
                tbody {
                    @for set in sets { (row(peer, set, &links::set(&set.key()), "Set ")) }
                    @for object in found { (row(peer, object, &links::object(&object.key()), "")) }
                }
            }
        }
        @if let Some(search) = filter.search_address() {
            p.none { "Resources were not searched in this cluster. " a href=(peer.url.join(&search)) { "Search in " (peer.name) } }
        }
        @if listing.omitted > 0 { p.none { (listing.omitted) " more are listed only in that cluster's console." } }
    }
}

fn row(peer: &Peer, object: &Listed, page: &str, kind: &str) -> Markup {
    let key = object.key();
    html! {
        tr {
            td { @match object.status_word() { Some(word) => (parts::status_word(word)), None => (parts::badge("warn", &object.status)) } }
            td {
                a.name href=(peer.url.join(page)) { span.dim { (kind) (key.namespace) "/" } wbr; (parts::breakable(&key.name)) }
                @if let Some(run) = &object.review {
                    " " a.more href=(peer.url.join(&links::run(&key.namespace, run))) { "Review the plan" span.unseen { " of " (key) } }
                }
            }
            td.wide.clip title=(object.message) { (parts::without_revision(&object.message, object.revision.as_deref())) }
            td.wide.clip { (parts::revision(object.revision.as_deref())) }
            td.end { (parts::when(object.checked_at)) }
        }
    }
}
