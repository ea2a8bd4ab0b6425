//! What a person reads before a teardown begins.

use kube::{ResourceExt, core::ObjectMeta};
use nigari_api::names::ObjectKey;
use nigari_client::teardown::Fate;
use nigari_util::text;

use super::{Item, Teardown};
use crate::view::{BOLD, DIM, PLAIN, Page, RED, YELLOW};

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn page(teardown: &Teardown) -> Page {
    let mut page = Page::default();
    for (index, step) in teardown.steps.iter().enumerate() {
        page.line(BOLD, format!("Step {}", index + 1));
        step.iter().for_each(|item| describe(&mut page, item));
        page.end_line();
    }
    let sets = teardown.sets.iter().map(|set| &set.metadata);
    for metadata in sets.chain(teardown.items().map(|item| &item.object.metadata)) {
        if let Some(tool) = deployer_of(metadata) {
            let key = ObjectKey::of(metadata);
            page.line(YELLOW, format!("Warning: {tool} manages {key}, and may create it again. Suspend that first."));
        }
    }
    let destroyed = Vec::from_iter(teardown.items().filter(|item| item.fate != Fate::Kept));
    let resources = count(destroyed.iter().flat_map(|item| &item.resources).map(Vec::len).sum(), "resource");
    let bound = if destroyed.iter().any(|item| item.resources.is_none()) { "at least " } else { "" };
    let sets = text::list(teardown.sets.iter().map(|set| format!("the set {}", set.name_any())));
    let sets = if sets.is_empty() { sets } else { format!(" and {sets}") };
    let objects = count(teardown.items().count(), "object");
    page.line(RED.bold(), format!("This deletes {objects}{sets}, and destroys {bound}{resources}."));
    page
}

fn describe(page: &mut Page, item: &Item) {
    let stage = item.object.stage_name().map(|stage| format!(" (stage {stage})")).unwrap_or_default();
    let fate = match item.fate {
        Fate::Kept => "only plans, so its infrastructure is kept",
        Fate::Destroyed => "is destroyed",
        Fate::DestroyedAfterApproval => "is destroyed once its plan is approved",
    };
    page.put(PLAIN, format!("  {}", item.key())).put(DIM, stage).line(PLAIN, format!(" {fate}"));
    match (&item.resources, &item.object.spec.targets[..]) {
        _ if item.fate == Fate::Kept => page,
        (Some(addresses), _) if addresses.is_empty() => page.line(DIM, "    Its state has no resources."),
        (Some(addresses), _) => page.block("    - ", RED, addresses.join("\n")),
        (None, []) => {
            page.line(YELLOW, "    Its state cannot be read from here, so only its plan lists the resources.")
        }
        (None, targets) => page.line(YELLOW, format!("    Only its targets are destroyed: {}.", text::list(targets))),
    };
}

fn deployer_of(metadata: &ObjectMeta) -> Option<&'static str> {
    let has = |key: &str| metadata.labels.iter().chain(&metadata.annotations).any(|map| map.contains_key(key));
    let marks = [
        ("kustomize.toolkit.fluxcd.io/name", "Flux"),
        ("helm.toolkit.fluxcd.io/name", "Flux"),
        ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ];
    marks.into_iter().find(|(key, _)| has(key)).map(|(_, tool)| tool)
}
