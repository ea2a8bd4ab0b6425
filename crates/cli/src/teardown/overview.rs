//! What a person reads before a teardown begins.

use kube::{ResourceExt, core::ObjectMeta};
use nigari_api::names::ObjectKey;
use nigari_client::teardown::Fate;
use nigari_util::text;

use super::{Item, Teardown};
use crate::{
    delete::Resources,
    view::{BOLD, DIM, PLAIN, Page, RED, YELLOW},
};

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
    let listed = destroyed.iter().map(|item| item.listed().len()).sum();
    let unlisted = destroyed.iter().filter(|item| matches!(item.resources, Resources::Unlisted(_))).count();
    let resources = match (listed, unlisted) {
        (_, 0) => count(listed, "resource"),
        (0, _) => format!("what the plans of {} list", count(unlisted, "object")),
        _ => format!("{}, and what the plans of {} list", count(listed, "resource"), count(unlisted, "more object")),
    };
    let sets = text::list(teardown.sets.iter().map(|set| format!("the set {}", set.name_any())));
    let sets = if sets.is_empty() { sets } else { format!(" and {sets}") };
    let objects = count(teardown.items().count(), "object");
    page.line(RED.bold(), format!("This deletes {objects}{sets}, and destroys {resources}."));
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
    match &item.resources {
        _ if item.fate == Fate::Kept => page,
        Resources::Listed(addresses) if addresses.is_empty() => page.line(DIM, "    Its state has no resources."),
        Resources::Listed(addresses) => page.block("    - ", RED, addresses.join("\n")),
        Resources::Unlisted(why) => page.line(YELLOW, format!("    Its plan will list the resources, because {why}.")),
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
