//! A set's page: its newest commit on the way through the stages, and the pull requests that are still open.

use std::{cmp::Reverse, collections::BTreeMap};

use axum::{
    Extension,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
};
use futures::future::join_all;
use kube::ResourceExt;
use maud::{Markup, html};
use nigari_api::{
    branch_planner_status::PreviewRef, names::ObjectKey, people::Origin, set::TerraformSet, terraform::Terraform,
};
use nigari_client::{
    rollout::{self, Member, Rollout, Stage},
    situation::StatusWord,
};
use nigari_model::links;
use nigari_util::text;

use super::{Frame, Live, all_history, parts};
use crate::{
    Console,
    failure::{Failure, Reply},
    rights::{Right, Visitor},
};

/// A stage's further objects are folded.
const MOST_UNFOLDED: usize = 10;
/// How many runs are read to find the pull requests of the newest commit.
const MOST_RUNS_READ: usize = 6;

/// The set, for a visitor who may also list its objects.
pub async fn read(console: &Console, visitor: &Visitor, key: &ObjectKey) -> Reply<TerraformSet> {
    visitor.require(Right::GetSet, key).await?;
    if !visitor.may_list(Right::ListObjects, Some(&key.namespace)).await? {
        return Err(Failure::denied(format!("To see a set you also need {}.", Right::ListObjects.describe())));
    }
    match console.client.set(key).await {
        Err(nigari_client::Error::NotFound(what)) => {
            Err(Failure::missing(format!("The {what}. If it was deleted, the history still has its objects.")))
        }
        set => Ok(set?),
    }
}

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> Reply {
    let key = ObjectKey::new(namespace, name);
    let set = read(&console, &visitor, &key).await?;
    // The watch tells whether anything has changed, so an open page does not list the objects each time that it asks.
    let (fleet, may_read_runs) =
        tokio::try_join!(console.fleet.visible_to(&visitor), visitor.may_list(Right::GetRun, Some(&key.namespace)))?;
    let versions = fleet.iter().filter(|it| it.set().as_ref() == Some(&key)).map(|it| &it.resource_version);
    let versions = versions.chain([&set.metadata.resource_version]);
    let live = Live::of(2, &set.uid().unwrap_or_default(), versions, &[may_read_runs]);
    if live.is_known_to(&headers) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let objects = console.client.members(&set).await?;
    let rollout = Rollout::of(&set, &objects);
    let origin = if may_read_runs { origin_of(&console, rollout.revision, &objects).await } else { Origin::default() };
    let content = html! {
        header.title {
            div {
                p.eyebrow { a href={ "/?namespace=" (key.namespace) } { (key.namespace) } " · Set" }
                h1 { (key.name) }
            }
            a.button href=(all_history::address_of(&key, None)) { "History of this set" }
        }
        div id="verdict" data-live { (status_banner(&set, &rollout, &origin)) }
        (parts::section("stages", "Stages", None, html! {
            @if rollout.stages.is_empty() { p.none { "The set has no stages yet, because no folder has been listed." } }
            ol.stages { @for stage in &rollout.stages { (stage_card(&key, stage, rollout.revision)) } }
            (parts::legend(rollout.stages.iter().flat_map(|stage| {
                stage.members.iter().map(|it| it.situation.status_word).chain([stage.status_word])
            })))
        }))
        (parts::section("pull-requests", "Open pull requests", None, pull_requests(&set, &objects)))
        section id="unstaged" data-live {
            @if !rollout.unstaged.is_empty() {
                h2 { "In no stage" " " small { "Their folders are only in pull requests, or have left the set" } }
                ul.members { @for member in &rollout.unstaged { (member_row(member)) } }
            }
        }
    };
    let frame = Frame { title: &format!("Set {key}"), visitor: Some(&visitor), live: Some(live), ..Frame::default() };
    Ok(frame.around(content).into_response())
}

fn newest_run(object: &Terraform) -> Option<&String> {
    let status = object.status.as_ref()?;
    let live = status.runs.waiting.as_ref().or(status.runs.current.as_ref());
    live.map(|run| &run.name).or(status.last_result.as_ref().map(|last| &last.run))
}

/// The pull requests and the authors of `revision`. Only runs know them, and an object that it did not affect has no run.
async fn origin_of(console: &Console, revision: Option<&str>, objects: &[Terraform]) -> Origin {
    let mut newest_first = Vec::from_iter(objects);
    newest_first.sort_by_key(|it| Reverse(it.status.as_ref().map(|it| (it.runs.current.is_some(), it.last_plan_at))));
    let key_of_run = |it: &Terraform| Some(ObjectKey::new(it.namespace()?, newest_run(it)?));
    let keys = Vec::from_iter(newest_first.into_iter().filter_map(key_of_run).take(MOST_RUNS_READ));
    let runs = join_all(keys.iter().map(|key| console.client.run(key))).await.into_iter().flatten();
    let origins = runs.filter(|run| Some(&*run.spec.revision) == revision).map(|run| run.spec.origin);
    origins.max_by_key(|it| (it.pull_requests.len(), it.commit_author.is_some())).unwrap_or_default()
}

fn status_banner(set: &TerraformSet, rollout: &Rollout, origin: &Origin) -> Markup {
    let (word, message) = rollout::status_of(set);
    let behind = rollout.stages.iter().find_map(|stage| Some((stage, stage.waits_for.as_ref()?)));
    html! {
        div.verdict.(parts::tone(word)) {
            div {
                (parts::status_word(word))
                p {
                    @match behind {
                        // The set's own message names only the first of the plans.
                        Some((stage, why)) if word == StatusWord::NeedsApproval && stage.status_word == word => {
                            "Stage " (stage.name) ": " (parts::message(why))
                        }
                        None if word == StatusWord::Ready => "Every stage is Ready at the newest commit.",
                        _ => (parts::message(&message)),
                    }
                }
            }
            dl.strip {
                div { dt { "Newest commit" } dd { (parts::revision(rollout.revision)) } }
                @if !origin.pull_requests.is_empty() {
                    div { dt { "Pull request" } dd { (parts::pull_requests(&origin.pull_requests)) } }
                }
                @if !origin.author_names().is_empty() { div { dt { "Authors" } dd { (text::list(origin.author_names())) } } }
            }
        }
    }
}

fn stage_card(set: &ObjectKey, stage: &Stage, newest: Option<&str>) -> Markup {
    let mut members = Vec::from_iter(&stage.members);
    members.sort_by_key(|member| member.situation.status_word);
    let (first, rest) = members.split_at(members.len().min(MOST_UNFOLDED));
    let plans = stage.to_review().count();
    html! {
        li.stage.(parts::tone(stage.status_word)) id={ "stage-" (stage.name) } {
            header {
                h3 { (stage.name) }
                (parts::status_word(stage.status_word))
            }
            p.dim {
                @match stage.revision {
                    None => "No commit yet",
                    revision if revision == newest && stage.waits_for.is_some() => { "Rolling out " (parts::revision(revision)) }
                    revision => { "At " (parts::revision(revision)) }
                }
                @if stage.requires_approval { " · Requires approval" }
            }
            @if let Some(why) = &stage.waits_for { p { (parts::message(why)) } }
            @if plans > 0 {
                a.button.primary href=(links::stage(set, stage.name)) {
                    "Review " (parts::count(plans, "plan")) " of " (stage.name)
                }
            }
            ul.members { @for member in first { (member_row(member)) } }
            @if !rest.is_empty() {
                details id={ "more-of-" (stage.name) } {
                    summary { (rest.len()) " more" }
                    ul.members { @for member in rest { (member_row(member)) } }
                }
            }
            a.more href=(all_history::address_of(set, Some(stage.name))) { "History of " (stage.name) }
        }
    }
}

fn member_row(Member { object, situation }: &Member) -> Markup {
    let key = ObjectKey::of(&object.metadata);
    html! {
        li {
            a.name href=(links::object(&key)) { (parts::breakable(&key.name)) }
            @match parts::next_run(&key.namespace, &situation.next) {
                Some((address, words)) => {
                    a href=(address) { (parts::status_word(situation.status_word)) span.unseen { ": " (words) } }
                }
                None => (parts::status_word(situation.status_word)),
            }
        }
    }
}

fn pull_requests(set: &TerraformSet, objects: &[Terraform]) -> Markup {
    let mut open = BTreeMap::<u64, Vec<(&Terraform, &PreviewRef)>>::new();
    for object in objects {
        let previews = object.status.iter().flat_map(|status| &status.branch_planner.previews);
        for preview in previews.filter(|preview| !preview.is_merged) {
            open.entry(preview.pull_request).or_default().push((object, preview));
        }
    }
    let namespace = set.namespace().unwrap_or_default();
    html! {
        @if let Some(problem) = set.status.as_ref().and_then(|it| it.branch_planner_problem.as_ref()) {
            p.notice.bad { (parts::message(problem)) }
        }
        @if open.is_empty() && set.spec.template.spec.planner().is_none() {
            p.none { code { "branchPlanner" } " in the template turns previews of pull requests on." }
        } @else if open.is_empty() {
            p.none { "No open pull request affects this set." }
        }
        ul.pulls {
            @for previews in open.values().rev() {
                li {
                    @if let Some((_, preview)) = previews.first() { p { (parts::pull_request_of(preview)) } }
                    ul.inline {
                        li.dim { "Previews:" }
                        @for (object, preview) in previews {
                            li { a href=(links::run(&namespace, &preview.run.name)) { (object.name_any()) } }
                        }
                    }
                }
            }
        }
    }
}
