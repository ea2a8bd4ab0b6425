//! The dependency graph. An object that the visitor may not list is not drawn, nor is any line to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use axum::{
    Extension,
    extract::{Query, State},
};
use maud::{Markup, html};
use nigari_model::links;

use super::{Frame, Live, Page, fleet::Filter, layers, parts};
use crate::{Console, failure::Reply, fleet::Entry, rights::Visitor};

const LEAST_WIDTH: usize = 208;
/// In pixels, for the fixed-width font of a node's name.
const CHARACTER: usize = 8;
const LONGEST_NAME: usize = 63;
const HEIGHT: usize = 52;
const ACROSS: usize = 64;
const DOWN: usize = 24;
const MARGIN: usize = 16;

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(filter): Query<Filter>,
) -> Reply<Page> {
    let entries = console.fleet.visible_to(&visitor).await?;
    let live = Some(Live { seconds: 5, ..Live::default() });
    Ok(Frame { title: "Graph", tab: "/graph", visitor: Some(&visitor), live }.around(page(&entries, &filter)))
}

fn page(entries: &[Arc<Entry>], filter: &Filter) -> Markup {
    let known = BTreeMap::from_iter(entries.iter().enumerate().map(|(index, entry)| (&entry.key, index)));
    let mut edges = BTreeSet::new();
    for (child, entry) in entries.iter().enumerate() {
        edges.extend(entry.parents.iter().filter_map(|parent| Some((*known.get(parent)?, child))));
    }
    edges.retain(|(from, to)| filter.has_namespace_of(&entries[*from]) || filter.has_namespace_of(&entries[*to]));
    let linked = Vec::from_iter(BTreeSet::from_iter(edges.iter().flat_map(|(from, to)| [*from, *to])));
    let mut parents = vec![Vec::new(); linked.len()];
    for (from, to) in &edges {
        parents[linked.partition_point(|it| it < to)].push(linked.partition_point(|it| it < from));
    }
    let nodes = Vec::from_iter(linked.iter().map(|index| &*entries[*index]));
    html! {
        header.title {
            div { p.eyebrow { "Graph" } h1 { "What waits for what" } }
            form.actions action="/graph" { (filter.namespace_menu(entries)) button { "Show" } }
        }
        div id="graph" data-live {
            @if nodes.is_empty() {
                p.empty { "No object here depends on another. " code { "spec.dependsOn" } " makes one wait for others." }
            } @else {
                div.canvas role="region" aria-label="Drawing of the dependencies" tabindex="0" { (drawing(&nodes, &parents)) }
                h2 { "As a list" }
                table {
                    thead { tr { th { "Standing" } th { "Object" } th { "Waits for" } } }
                    tbody {
                        @for (node, parents) in nodes.iter().zip(&parents) {
                            tr {
                                td { (parts::status_word(node.situation.status_word)) }
                                td { (parts::object_link(&node.key)) }
                                td { ul.inline { @for parent in parents { li { (parts::object_link(&nodes[*parent].key)) } } } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Cuts the middle, because the names of a set's objects differ at their ends.
fn shorten(name: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name.into();
    }
    let (start, end) =
        (name.floor_char_boundary(LONGEST_NAME / 2), name.floor_char_boundary(name.len() - LONGEST_NAME / 2));
    format!("{}…{}", &name[..start], &name[end..])
}

fn drawing(nodes: &[&Entry], parents: &[Vec<usize>]) -> Markup {
    let under = |node: &Entry| format!("{} · {}", node.situation.status_word.word(), node.key.namespace);
    // The second line has a smaller font.
    let characters = nodes.iter().map(|node| node.key.name.len().min(LONGEST_NAME).max(under(node).len() * 4 / 5));
    let width = (44 + characters.max().unwrap_or_default() * CHARACTER).max(LEAST_WIDTH);
    let corner = |(column, row)| (MARGIN + column * (width + ACROSS), MARGIN + row * (HEIGHT + DOWN));
    let corners = Vec::from_iter(layers::place(parents).into_iter().map(corner));
    let (right, bottom) = corners.iter().fold((0, 0), |(right, bottom), (x, y)| (*x.max(&right), *y.max(&bottom)));
    html! {
        svg width=(right + width + MARGIN) height=(bottom + HEIGHT + MARGIN) {
            @for (child, parents) in parents.iter().enumerate() {
                @for parent in parents { path.edge d=(line(corners[*parent], corners[child], width)) {} }
            }
            @for (node @ Entry { key, situation, .. }, (x, y)) in nodes.iter().copied().zip(&corners) {
                a.node.(parts::tone(situation.status_word)) href=(links::object(key)) {
                    title { (key) ": " (situation.status_word.word()) }
                    rect x=(x) y=(y) width=(width) height=(HEIGHT) rx="4" {}
                    rect.mark x=(x + 12) y=(y + 13) width="9" height="9" rx="2" {}
                    text x=(x + 28) y=(y + 22) { (shorten(&key.name)) }
                    text.under x=(x + 28) y=(y + 40) { (under(node)) }
                }
            }
        }
    }
}

/// A line that skips a column runs between the rows, so that it does not seem to touch the nodes that it passes.
fn line(from: (usize, usize), to: (usize, usize), width: usize) -> String {
    let ((x0, y0), (x1, y1)) = ((from.0 + width, from.1 + HEIGHT / 2), (to.0, to.1 + HEIGHT / 2));
    let bend = |x: usize, from: usize, to: usize| format!("C{0} {from} {0} {to} {1} {to}", x + ACROSS / 2, x + ACROSS);
    let lane = to.1 + HEIGHT + DOWN / 2;
    let path = match x1.checked_sub(x0) {
        Some(ACROSS) => bend(x0, y0, y1),
        Some(_) => format!("{}H{}{}", bend(x0, y0, lane), x1 - ACROSS, bend(x1 - ACROSS, lane, y1)),
        None => format!("h10V{lane}H{}V{y1}H{x1}", x1 - 12),
    };
    format!("M{x0} {y0}{path}m-6 -4l6 4l-6 4")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_at_their_ends_stay_different() {
        assert_eq!(shorten("infrastructure.environments.staging"), "infrastructure.environments.staging");
        let long = shorten(&format!("infra.{}.prod", "a".repeat(200)));
        assert!(long.starts_with("infra.") && long.ends_with(".prod") && long.chars().count() <= LONGEST_NAME);
    }
}
