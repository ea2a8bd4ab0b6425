//! An object's page: its status, the next step, and its latest runs.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
};
use maud::{Markup, html};
use nigari_api::{
    conditions::{ConditionStatus, DRIFTED, READY, RECONCILING, STALLED},
    names::ObjectKey,
    run::TerraformRun,
    set::TerraformSet,
    status::TerraformStatus,
    terraform::Terraform,
};
use nigari_client::{
    rollout,
    situation::{Next, Situation, StatusWord},
};
use nigari_model::{links, spec::settings};

use super::{Frame, Live, history, parts, stored};
use crate::{
    Console,
    failure::Reply,
    fleet::Entry,
    rights::{Right, Visitor},
};

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> Reply {
    let key = ObjectKey::new(namespace, name);
    visitor.require(Right::GetObject, &key).await?;
    let object = match console.client.object(&key).await {
        Err(missing @ nigari_client::Error::NotFound(_)) => {
            return history::of_deleted_object(&console, &visitor, &key).await.unwrap_or(Err(missing.into()));
        }
        object => object?,
    };
    let runs = match visitor.may_list(Right::ListRuns, Some(&key.namespace)).await? {
        true => Some(console.client.runs(&object).await?),
        false => None,
    };
    let versions = runs.iter().flatten().map(|run| &run.metadata.resource_version);
    let uid = object.metadata.uid.as_deref().unwrap_or_default();
    let may = |right| visitor.may(right, &key);
    let (may_operate, may_read_outputs, may_read_state) =
        tokio::try_join!(may(Right::Operate), may(Right::Outputs), may(Right::State))?;
    let set = set_of(&console, &object).await;
    let versions =
        versions.chain([&object.metadata.resource_version]).chain(set.iter().map(|it| &it.metadata.resource_version));
    let live = Live::of(2, uid, versions, &[may_operate, may_read_outputs, may_read_state]);
    if live.is_known_to(&headers) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let (fleet, outputs, state) = tokio::try_join!(
        console.fleet.visible_to(&visitor),
        stored::outputs(&console, &visitor, &object),
        stored::state(&console, &visitor, &object),
    )?;
    let (status, situation) =
        (object.status.clone().unwrap_or_default(), rollout::situation_in(&object, set.as_slice()));
    let set = set.map(|set| ObjectKey::of(&set.metadata));
    let button = |action: &str, words: &str, is_next: bool| {
        parts::form(&visitor, uid, action, html! { button.primary[is_next] { (words) } })
    };
    let content = html! {
        header.title id="title" data-live {
            div {
                p.eyebrow {
                    a href={ "/?namespace=" (key.namespace) } { (key.namespace) } " · Terraform"
                    @if let Some(set) = &set { " · " a href=(links::set(set)) { "Set " (set.name) } }
                    @if let Some(stage) = object.stage_name().filter(|_| set.is_some()) { ", stage " (stage) }
                }
                h1 { (key.name) }
            }
            @if may_operate {
                div.actions {
                    @if let Some(commit) = object.pinned_at() {
                        (parts::form(&visitor, uid, "end-hold", html! {
                            input type="hidden" name="commit" value=(commit);
                            button.primary[situation.next == Next::Unpin] { "End the hold, and follow the source" }
                        }))
                    }
                    @if let Some(holder) = status.holder().filter(|_| object.pinned_at().is_none()) {
                        (parts::form(&visitor, uid, "end-hold", html! {
                            input type="hidden" name="comment" value=(holder.comment);
                            button { "End the hold, and plan the way back" }
                        }))
                    }
                    @if object.spec.suspend {
                        (button("resume", "Resume", situation.next == Next::Resume))
                    } @else {
                        (button("reconcile", "Reconcile", situation.next == Next::Reconcile))
                        (button("suspend", "Suspend", false))
                    }
                }
            }
        }
        (status_banner(&key, &situation, &status, set.as_ref()))
        div.columns {
            div {
                (possibly_created(&status))
                (latest_runs(&key, runs.as_deref()))
                (pull_requests(&object, &status, runs.as_deref().unwrap_or_default()))
                (outputs)
                (state)
            }
            aside id="facts" data-live aria-label="Details" { (facts(&object, &status)) (relatives(&key, &object, &fleet)) }
        }
    };
    let frame = Frame { title: &key.to_string(), visitor: Some(&visitor), live: Some(live), ..Frame::default() };
    Ok(frame.around(content).into_response())
}

async fn set_of(console: &Console, object: &Terraform) -> Option<TerraformSet> {
    // A set that is gone or cannot be read must not hide its objects.
    console.client.set(&ObjectKey::new(object.metadata.namespace.as_ref()?, object.set_name()?)).await.ok()
}

fn status_banner(key: &ObjectKey, situation: &Situation, status: &TerraformStatus, set: Option<&ObjectKey>) -> Markup {
    html! {
        div id="verdict" data-live {
            div.verdict.(parts::tone(situation.status_word)) {
                div {
                    (parts::status_word(situation.status_word))
                    @if let (Next::Review(_), Some(counts)) = (&situation.next, status.waiting_plan()) { " · " (counts) }
                    @else if situation.status_word != StatusWord::Ready { span.dim { " · " (situation.status_word.meaning()) } }
                    p { (parts::message(&situation.message)) }
                }
                @if let Some((address, words)) = parts::next_run(&key.namespace, &situation.next) {
                    a.button.primary href=(address) { (words) }
                }
                @if let (Next::SeeSet, Some(set)) = (&situation.next, set) { a.button href=(links::set(set)) { "See the stages" } }
            }
            @for warning in status.last_result.iter().flat_map(|result| &result.warnings) {
                p.notice.warn { (parts::message(warning)) }
            }
        }
    }
}

fn possibly_created(status: &TerraformStatus) -> Markup {
    html! {
        section id="possibly-created" data-live {
            @if !status.possibly_created.is_empty() || status.possibly_created_more {
                h2 { "Possibly created" }
                p { "An apply was killed before it saved these in state. Import those that exist, before you approve a plan that creates them again." }
                ul.addresses {
                    @for created in &status.possibly_created {
                        li { code { (created.address) } @if let Some(id) = &created.id { " " span.dim { (id) } } }
                    }
                    @if status.possibly_created_more { li.dim { "The plan had more than can be listed." } }
                }
                @if let Some(blocks) = &status.possibly_created_imports { pre.block { (blocks) } }
            }
        }
    }
}

fn run_row(namespace: &str, run: &TerraformRun, label: &str) -> Markup {
    let ((tone, word), state) = (parts::phase(run), run.status());
    html! {
        tr {
            td { a.name href=(links::run(namespace, run.metadata.name.as_deref().unwrap_or_default())) { (label) } }
            td { (parts::badge(tone, word)) }
            td.wide { (parts::trigger(run.spec.trigger)) }
            td.wide.clip { (parts::revision(Some(&run.spec.revision))) }
            td.wide.clip { @if state.counts().is_empty() { (state.message) } @else { (state.counts()) } }
            td.end { (parts::when(state.finished_at.or(state.planned_at).or(state.started_at))) }
        }
    }
}

fn run_table(first: &str, rows: Vec<Markup>) -> Markup {
    html! {
        table.runs {
            thead { tr { th { (first) } th { "Result" } th.wide { "Trigger" } th.wide { "Revision" } th.wide { "Summary" } th.end { "When" } } }
            tbody { @for row in rows { (row) } }
        }
    }
}

fn latest_runs(key: &ObjectKey, runs: Option<&[TerraformRun]>) -> Markup {
    let own = runs.into_iter().flatten().filter(|run| !run.is_preview());
    let rows = Vec::from_iter(own.map(|run| run_row(&key.namespace, run, &format!("Run {}", run.spec.number))));
    let content = match runs {
        None => parts::withheld(Right::ListRuns),
        Some(_) if rows.is_empty() => html! { p.none { "There has been no run yet." } },
        Some(_) => run_table("Run", rows),
    };
    let more = html! { p.none { a href=(links::history(key)) { "History" } " has who applied and approved what." } };
    parts::section("runs", "Runs", None, html! { (content) (more) })
}

fn pull_requests(object: &Terraform, status: &TerraformStatus, runs: &[TerraformRun]) -> Markup {
    let planner = &status.branch_planner;
    let rows = Vec::from_iter(planner.previews.iter().rev().map(|preview| {
        let label = format!("#{}", preview.pull_request);
        match runs.iter().find(|run| run.id() == preview.run.uid) {
            Some(run) => run_row(&run.object_key().namespace, run, &label),
            None => html! { tr { td { (label) } td.dim colspan="5" { (preview.run.name) } } },
        }
    }));
    let is_on = object.spec.planner().is_some() || planner.repository.is_some();
    let content = html! {
        @if let Some(problem) = &planner.problem { p.notice.bad { (parts::message(problem)) } }
        @if !rows.is_empty() {
            (run_table("Number", rows))
        } @else if is_on {
            p.none { "No open pull request affects this object." }
        } @else {
            p.none { code { "spec.branchPlanner" } " turns previews of pull requests on." }
        }
    };
    parts::section("pull-requests", "Pull requests", None, content)
}

/// The repository's address, without any credential in it.
fn repository(address: &str) -> String {
    let without_scheme = address.split_once("://").map_or(address, |(_, rest)| rest);
    without_scheme.rsplit('@').next().unwrap_or_default().to_owned()
}

fn facts(object: &Terraform, status: &TerraformStatus) -> Markup {
    let spec = &object.spec;
    let drift = status.conditions.get(DRIFTED).filter(|it| it.status == ConditionStatus::True);
    let details = status.conditions.0.iter().filter(|it| ![READY, RECONCILING, STALLED, DRIFTED].contains(&&*it.kind));
    let details = Vec::from_iter(details);
    html! {
        h2 { "Source" }
        dl {
            @if let Some(git) = &spec.git { dt { "Repository" } dd { @for part in repository(&git.url).split_inclusive('/') { (part) wbr; } } }
            @if let Some(source) = &spec.source_ref { dt { "Flux" } dd { (format!("{:?}", source.kind)) " " (source.name) } }
            dt { "Path" } dd { code { (spec.path.as_deref().unwrap_or(".")) } }
            @if let Some(workspace) = &spec.workspace { dt { "Workspace" } dd { (workspace) } }
            @if let Some(engine) = &status.engine { dt { "Engine" } dd { (engine) } }
            @if let Some(revision) = &status.runs.revision { dt { "Running" } dd { (parts::revision(Some(revision))) } }
            dt { "Applied" } dd { (parts::revision(status.last_applied_revision.as_deref())) }
            dt { "Last tried" } dd { (parts::revision(status.last_attempted_revision.as_deref())) }
            @if let Some(commit) = object.pinned_at() { dt { "Held at" } dd { (parts::revision(Some(commit))) } }
        }
        @if let Some(holder) = status.holder() { dl { dt { "Held by" } dd { "Pull request" (parts::pull_requests(std::slice::from_ref(&holder.link))) } } }
        h2 { "Drift" }
        @if let Some(drift) = drift { p.notice.warn { (parts::message(&drift.message)) } }
        dl {
            dt { "Checks" }
            dd {
                @match &spec.drift {
                    _ if spec.disable_drift_detection => "Off",
                    Some(drift) => { code { (drift.schedule) } " " (drift.time_zone.as_deref().unwrap_or("UTC")) }
                    None => { "Every " (spec.interval.0) }
                }
            }
            dt { "Last check" } dd { (parts::when(status.last_checked_at)) }
            dt { "Next run" } dd { (parts::when(status.next_run_at)) }
            dt { "Last found" } dd { @if status.last_drift_detected_at.is_some() { (parts::when(status.last_drift_detected_at)) } @else { "Never" } }
        }
        @if !details.is_empty() {
            h2 { "Conditions" }
            dl { @for it in details { dt { (it.kind) } dd { (parts::message(&it.message)) } } }
        }
    }
}

fn relatives(key: &ObjectKey, object: &Terraform, fleet: &[Arc<Entry>]) -> Markup {
    let parents = settings::parents(&key.namespace, &object.spec);
    let children = Vec::from_iter(fleet.iter().filter(|entry| entry.parents.contains(key)));
    let item = |entry: &Entry| html! { li { (parts::object_link(&entry.key)) (parts::status_word(entry.situation.status_word)) } };
    html! {
        @if !parents.is_empty() {
            h2 { "Waits for" }
            ul.relatives {
                @for parent in &parents {
                    @match fleet.iter().find(|entry| entry.key == *parent) {
                        Some(entry) => (item(entry)),
                        None => { li.dim { (parent) } }
                    }
                }
            }
        }
        @if !children.is_empty() { h2 { "Needed by" } ul.relatives { @for child in children { (item(child)) } } }
    }
}
