//! The sets on the fleet's page, each with how far its newest commit has come.

use maud::{Markup, html};
use nigari_client::situation::StatusWord;
use nigari_model::links;

use super::parts;
use crate::fleet::SetEntry;

const MOST_ROWS: usize = 100;

pub fn section(mut sets: Vec<&SetEntry>) -> Markup {
    sets.sort_by_key(|set| set.status_word);
    html! {
        section id="sets" data-live {
            @if !sets.is_empty() {
                h2 { "Sets" }
                table.fleet.sets {
                    thead { tr { th { "Standing" } th { "Set" } th { "Stages" } th.wide { "Newest commit" } } }
                    tbody { @for set in sets.iter().take(MOST_ROWS) { (row(set)) } }
                }
                @if sets.len() > MOST_ROWS { p.none { (sets.len() - MOST_ROWS) " more: narrow the search to see them." } }
            }
        }
    }
}

fn row(SetEntry { key, status_word, message, progress }: &SetEntry) -> Markup {
    let head = progress.revision.as_deref().unwrap_or_default();
    html! {
        tr {
            td { (parts::status_word(*status_word)) }
            td { a.name href=(links::set(key)) { span.dim { (key.namespace) "/" } wbr; (key.name) } }
            td title=(message) {
                @if progress.stages.is_empty() { span.dim { (parts::message(message)) } }
                ul.inline {
                    @for stage in &progress.stages {
                        @let word = match stage.revision.as_deref() == Some(head) {
                            _ if stage.is_ready_at(head) => StatusWord::Ready,
                            true => *status_word,
                            false => StatusWord::Waiting,
                        };
                        li { (parts::badge(parts::tone(word), &stage.name)) span.unseen { ": " (word.word()) } }
                    }
                }
            }
            td.wide.clip { (parts::revision(progress.revision.as_deref())) }
        }
    }
}
