//! The parts of an object's page that come from Secrets: outputs, resources and state versions. Only the addresses in a
//! state are shown.

use maud::{Markup, html};
use nigari_api::{names::ObjectKey, terraform::Terraform};
use nigari_model::{
    outputs::{Output, Outputs},
    spec::backend,
};
use nigari_store::{BlobKind, Version};
use nigari_util::text;

use super::parts;
use crate::{
    Console,
    failure::{Failure, Reply},
    rights::{Right, Visitor},
};

const MOST_ADDRESSES: usize = 5_000;
const LONGEST_UNFOLDED: usize = 4_000;
const LONGEST_OUTPUT: usize = 256 << 10;

/// A damaged Secret becomes a notice rather than an error, because the page is needed most when something is damaged.
fn or_notice<T>(read: nigari_store::Result<T>, show: impl FnOnce(T) -> Markup) -> Markup {
    match read {
        Ok(value) => show(value),
        Err(error) => html! { p.notice.bad { (Failure::from(error).message) } },
    }
}

pub async fn outputs(console: &Console, visitor: &Visitor, object: &Terraform) -> Reply<Markup> {
    let key = ObjectKey::of(&object.metadata);
    let content = match object.status.as_ref().and_then(|status| status.outputs.as_ref()) {
        _ if !visitor.may(Right::Outputs, &key).await? => parts::withheld(Right::Outputs),
        Some(blob) => or_notice(console.store.blobs.get_json(BlobKind::Outputs, &key, blob).await, output_list),
        None => output_list(Outputs::new()),
    };
    let note = object.status.as_ref().and_then(|status| status.outputs_note());
    let content = html! { @if let Some(note) = note { p.notice.warn { (note) } } (content) };
    Ok(parts::section("outputs", "Outputs", None, content))
}

/// JSON is kept with the indentation that it had in the engine's list of outputs.
fn printed(output: &Output) -> Markup {
    let value = if output.kind.is_some() { output.value.replace("\n    ", "\n") } else { output.value.clone() };
    html! {
        @if value.len() <= LONGEST_UNFOLDED { (value) } @else {
            details { summary { (text::clip(&value, 80)) " (" (value.len()) " bytes)" } (text::clip(&value, LONGEST_OUTPUT)) }
            @if value.len() > LONGEST_OUTPUT { code { "nigari outputs" } " prints the rest." }
        }
    }
}

fn output_list(outputs: Outputs) -> Markup {
    html! {
        @if outputs.is_empty() { p.none { "There are none." } } @else {
            dl.outputs {
                @for (name, output) in &outputs {
                    dt { (name) }
                    dd { @if output.sensitive { i { "sensitive" } } @else { (printed(output)) } }
                }
            }
        }
    }
}

pub async fn state(console: &Console, visitor: &Visitor, object: &Terraform) -> Reply<Markup> {
    let key = ObjectKey::of(&object.metadata);
    let both = |resources: Markup, count: Option<String>, versions: Markup| {
        html! {
            (parts::section("resources", "Resources", count, resources))
            (parts::section("versions", "State versions", None, versions))
        }
    };
    if !visitor.may(Right::State, &key).await? {
        return Ok(both(parts::withheld(Right::State), None, parts::withheld(Right::State)));
    }
    let Ok(name) = backend::check_state_name(backend::state_name(&key.name, &object.spec)) else {
        let none = html! { p.none { "The spec names no valid state." } };
        return Ok(both(none.clone(), None, none));
    };
    let states = &console.store.states;
    let versions = or_notice(states.versions.list(&key, &name).await, |versions| version_table(&key, &versions));
    if name.own_backend && object.status.as_ref().is_none_or(|status| status.resources.is_none()) {
        let text = "The state is in a backend of the module's own. The next run lists its resources.";
        return Ok(both(html! { p.none { (text) } }, None, versions));
    }
    let addresses = console.store.addresses(object, &name).await;
    let count = addresses.as_ref().ok().filter(|it| !it.is_empty()).map(|it| it.len().to_string());
    Ok(both(or_notice(addresses, address_list), count, versions))
}

fn address_list(addresses: Vec<String>) -> Markup {
    let mut items = addresses.iter().take(MOST_ADDRESSES).map(|address| html! { li { code { (address) } } });
    html! {
        @if addresses.is_empty() { p.none { "There are none, or the state is encrypted." } } @else {
            ul.addresses { @for item in items.by_ref().take(20) { (item) } }
        }
        @if addresses.len() > 20 {
            details id="more-resources" { summary { (addresses.len() - 20) " more" } ul.addresses { @for item in items { (item) } } }
        }
        @if addresses.len() > MOST_ADDRESSES { p.none { code { "nigari state show" } " lists them all." } }
    }
}

fn version_table(key: &ObjectKey, versions: &[Version]) -> Markup {
    html! {
        @if versions.is_empty() { p.none { "None is kept yet. Each apply keeps one." } } @else {
            table {
                thead { tr { th { "Version" } th.wide { "Serial" } th { "Resources" } th.wide { "By" } th.end { "Kept" } } }
                tbody {
                    @for version in versions {
                        tr {
                            td { code { (version.id) } }
                            td.wide { (version.summary.serial) }
                            td { (version.summary.resources.map_or("encrypted".into(), |count| count.to_string())) }
                            td.wide { (version.by) }
                            td.end { (parts::when(Some(version.kept_at))) }
                        }
                    }
                }
            }
            p.none { code { "nigari state restore " (key.name) " -n " (key.namespace) " --version VERSION" } " brings one back." }
        }
    }
}
