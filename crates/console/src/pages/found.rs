//! The resources that the fleet's search found, each with the object that manages it.

use maud::{Markup, html};
use nigari_api::names::ObjectKey;
use nigari_client::controller::wire::{FoundResource, FoundResources};

use super::parts;

const MOST_ROWS: usize = 200;

pub fn resources(found: &FoundResources) -> Markup {
    let total = found.total();
    let content = html! {
        table.found {
            thead { tr { th { "Resource" } th { "Managed by" } } }
            tbody {
                @for FoundResource { namespace, name, resource } in found.resources.iter().take(MOST_ROWS) {
                    tr {
                        td {
                            code { (resource.address) }
                            p.dim { (resource.id) @if resource.arn != resource.id { " " (resource.arn) } }
                        }
                        td { (parts::object_link(&ObjectKey::new(namespace, name))) }
                    }
                }
            }
        }
        @if total > MOST_ROWS { p.none { (total - MOST_ROWS) " more: narrow the search to see them." } }
    };
    html! {
        @if total > 0 { (parts::section("resources", "Resources", Some(total.to_string()), content)) }
        @if let Some(note) = found.note() { p.none { (note) } }
    }
}
