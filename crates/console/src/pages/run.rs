//! One run: its errors, its plan, the decision on it, and its log.

use axum::{
    Extension,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
};
use kube::ResourceExt;
use maud::{Markup, PreEscaped, html};
use nigari_api::{
    Time,
    names::{ObjectKey, PULL_REQUEST_LABEL},
    people,
    plan::{Diagnostic, Severity},
    run::TerraformRun,
    run_status::Phase,
};
use nigari_client::{NigariClient, actions::why_not_approvable, situation::why_apply_waits};
use nigari_model::{diff::ResourceDiff, hook_reports, links, spec::git};
use nigari_util::text;

use super::{Frame, Live, diff, history, log, parts};
use crate::{
    Console,
    failure::{Failure, Reply},
    rights::{Right, Visitor},
};

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> Reply {
    let key = ObjectKey::new(namespace, name);
    visitor.require(Right::GetRun, &key).await?;
    let run = match console.client.run(&key).await {
        Err(missing @ nigari_client::Error::NotFound(_)) => {
            return history::of_removed_run(&console, &visitor, &key).await?.unwrap_or(Err(missing.into()));
        }
        run => run?,
    };
    let (state, owner) = (run.status(), run.object_key());
    let (may_decide, may_see_values, may_operate, may_get_object) = tokio::try_join!(
        visitor.may(Right::Decide, &key),
        visitor.may(Right::Plan, &key),
        visitor.may(Right::Operate, &owner),
        visitor.may(Right::GetObject, &owner),
    )?;
    // The run is shown also without its object, which only adds to the page.
    let object = if may_get_object { console.client.object(&owner).await.ok() } else { None };
    let versions = object.iter().map(|it| &it.metadata.resource_version).chain([&run.metadata.resource_version]);
    let seconds = if state.phase.has_ended() { 10 } else { 1 };
    let live = Live::of(seconds, run.id(), versions, &[may_decide, may_see_values, may_operate]);
    if live.is_known_to(&headers) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let (plan, log) = tokio::try_join!(
        changes(&console, &visitor, &run, diff::render),
        log::section(&console, &visitor, &key, &run),
    )?;
    let pull = run.labels().get(PULL_REQUEST_LABEL).and_then(|number| number.parse::<u64>().ok());
    let mut previews = object.iter().flat_map(|it| &it.status).flat_map(|it| &it.branch_planner.previews);
    let preview = previews.find(|preview| Some(preview.pull_request) == pull);
    let title = match pull {
        Some(number) => format!("preview of #{number}"),
        None => format!("{} {}", if run.is_preview() { "preview" } else { "run" }, run.spec.number),
    };
    let set = object.as_ref().and_then(|it| it.set_name()).map(|name| ObjectKey::new(&key.namespace, name));
    let can_go_back = state.phase.has_ended() && !run.is_preview() && git::commit_of(&run.spec.revision).is_some();
    let (tone, word) = parts::phase(&run);
    let content = html! {
        header.title id="title" data-live {
            div {
                p.eyebrow {
                    a href={ "/?namespace=" (key.namespace) } { (key.namespace) } " · " (parts::trigger(run.spec.trigger))
                    @if let Some(set) = &set { " · " a href=(links::set(set)) { "Set " (set.name) } }
                }
                h1 { a href=(links::object(&owner)) { (owner.name) } " " span.dim { (title) } }
                @if let Some(preview) = preview { p.subtitle { (parts::pull_request_of(preview)) } }
            }
            @if can_go_back && may_operate {
                (parts::form(&visitor, run.id(), "plan-at", html! {
                    button aria-describedby="going-back" { "Plan at this commit" }
                    small id="going-back" { "Waits for approval, and holds the object there until someone ends the hold." }
                }))
            }
        }
        div id="verdict" data-live {
            div.verdict.(tone) {
                div {
                    (parts::badge(tone, word))
                    p {
                        @if let Some(stop) = run.spec.stop.as_ref().filter(|_| !state.phase.has_ended()) {
                            (text::sentence(&stop.describe()))
                            @if state.phase == Phase::Applying { " The engine is interrupted, and saves its state." }
                        } @else if state.message == word {
                            "The engine is at work, and its log follows."
                        } @else if !state.diagnostics.iter().any(|it| it.to_string() == state.message) {
                            (parts::message(&state.message))
                        } @else if state.apply_started_at.is_some() {
                            "The apply stopped at this error, and may have made some of its changes."
                        } @else {
                            "Nothing was applied."
                        }
                    }
                    @if let Some(results) = &state.apply_results { p { "Resources: " b { (results.counts) } "." } }
                    @if state.phase == Phase::Superseded { p { a href=(links::object(&owner)) { "See what replaced it" } } }
                }
                (facts(&run))
            }
            @if let Some(why) = object.as_ref().and_then(|it| why_apply_waits(it, &run)) { p.notice.warn { (parts::message(&why)) } }
            @for (index, diagnostic) in state.diagnostics.iter().enumerate() { (problem(index, diagnostic)) }
            @for warning in state.approval_required.iter().filter(|_| state.phase == Phase::Planned).chain(&state.warnings) { p.notice.warn { (parts::message(warning)) } }
            @if let Some(approvals) = state.approvals.as_ref().filter(|_| why_not_approvable(&run).is_none()) { p.notice.ask { (approvals.message) } }
        }
        div id="reports" data-live { @if !state.reports.is_empty() { h2 { "Reports" } } (reports(&run, "")) }
        // The bar stays in view for as long as the plan does.
        div {
            section id="plan" data-live { (plan) }
            div.decision id="decision" data-live { (decision(&visitor, &run, may_decide)) }
        }
        (log)
    };
    let title = format!("{} {title}", owner.name);
    let frame = Frame { title: &title, visitor: Some(&visitor), live: Some(live), ..Frame::default() };
    Ok(frame.around(content).into_response())
}

/// The plan's changes, with their values if the visitor may see those.
pub async fn changes(
    console: &Console,
    visitor: &Visitor,
    run: &TerraformRun,
    render: impl FnOnce(&[ResourceDiff]) -> Markup + Send + 'static,
) -> Reply<Markup> {
    let Some(summary) = run.status().plan.as_ref().filter(|plan| !plan.changes.is_empty()) else { return Ok(html! {}) };
    let full = match visitor.may(Right::Plan, &ObjectKey::of(&run.metadata)).await? {
        false => Err(format!("To see values you need {}.", Right::Plan.describe())),
        true => match console.client.diff(run).await {
            Ok(diff) => diff.ok_or_else(|| "The run has no values to show, or none yet.".to_owned()),
            Err(error) => Err(Failure::from(error).message),
        },
    };
    let (changes, omitted, gap) = match full {
        Ok(changes) => (changes, 0, None),
        Err(why) => (NigariClient::outline(run), summary.omitted, Some(why)),
    };
    // Comparing long texts on an async thread would delay the gateway's requests.
    let changes = tokio::task::spawn_blocking(move || render(&changes)).await.map_err(Failure::fault)?;
    Ok(html! {
        @if let Some(why) = gap { p.notice.warn { "Only addresses are shown. " (why) } }
        (changes)
        @if omitted > 0 { p.notice.warn { (omitted) " more changes are not listed." } }
    })
}

/// `prefix` keeps the ids apart from those of other runs on the page.
pub fn reports(run: &TerraformRun, prefix: &str) -> Markup {
    html! {
        @for (index, report) in run.status().reports.iter().enumerate() {
            details.report open id={ (prefix) "report-" (index) } {
                summary { h3 { (report.hook) } " " span.dim { (report.point) } }
                div tabindex="0" { (PreEscaped(hook_reports::to_html(&report.markdown))) }
            }
        }
    }
}

fn facts(run: &TerraformRun) -> Markup {
    let state = run.status();
    let origin = &run.spec.origin;
    let approvers = if run.spec.approval.is_some() { run.approvers() } else { Vec::new() };
    let people = [
        ("Authors", origin.author_names()),
        ("Requested by", people::names(&origin.requesters)),
        ("Approved by", approvers),
    ];
    let took = |from, to| Option::zip(from, to).map(|(from, to): (Time, Time)| parts::span((to - from).num_seconds()));
    html! {
        dl.strip {
            div { dt { "Revision" } dd { (parts::revision(Some(&run.spec.revision))) } }
            @if let Some(engine) = &state.engine { div { dt { "Engine" } dd { (engine) } } }
            div { dt { "Started" } dd { (parts::when(state.started_at)) } }
            @if let Some(time) = took(state.started_at, state.planned_at) { div { dt { "Planned in" } dd { (time) } } }
            @if let Some(time) = took(state.apply_started_at, state.finished_at) { div { dt { "Apply took" } dd { (time) } } }
            @if !origin.pull_requests.is_empty() { div { dt { "Pull request" } dd { (parts::pull_requests(&origin.pull_requests)) } } }
            @for (role, names) in people { @if !names.is_empty() { div { dt { (role) } dd { (text::list(names)) } } } }
            @if let Some(stop) = &run.spec.stop { div { dt { "Stopped by" } dd { (stop.by) } } }
        }
    }
}

/// A warning is folded, so that it does not push the plan out of view.
fn problem(index: usize, diagnostic: &Diagnostic) -> Markup {
    let Diagnostic { severity, summary, detail, file, line } = diagnostic;
    let place = html! { @if let Some(file) = file { " in " code { (file) @if let Some(line) = line { ":" (line) } } } };
    html! {
        @if *severity == Severity::Error {
            article.problem.bad { p.place { b { "Error" } (place) } h2 { (summary) } p.detail { (detail) } }
        } @else {
            details.caution.warn id={ "warning-" (index) } {
                summary { b { "Warning" } (place) ": " (summary) }
                p.detail { (detail) }
            }
        }
    }
}

fn decision(visitor: &Visitor, run: &TerraformRun, may_decide: bool) -> Markup {
    let state = run.status();
    let form = |action, controls| parts::form(visitor, run.id(), action, controls);
    let is_working = state.is_planning() || state.phase == Phase::Applying || run.spec.approval.is_some();
    html! {
        @if let Some(plan) = state.plan_id.as_ref().filter(|_| why_not_approvable(run).is_none()) {
            p { b { (state.counts()) } code.dim { (plan) } }
            @if may_decide {
                (form("reject", html! {
                    input name="reason" maxlength="1000" aria-label="Reason for rejecting" placeholder="Reason, if you reject";
                    button { "Reject" }
                }))
                (form("approve", html! {
                    input type="hidden" name="plan" value=(plan);
                    button.primary { @if state.approvals.as_ref().is_some_and(|it| it.missing > 1) { "Sign off" } @else if run.spec.destroy { "Approve and destroy" } @else { "Approve and apply" } }
                }))
            } @else {
                p.dim { "To approve it you need the role nigari-approver." }
            }
        } @else if may_decide && is_working && !state.phase.has_ended() && run.spec.stop.is_none() {
            p.dim {
                @if state.phase == Phase::Applying { "If you cancel, what has been changed stays, and its state is saved." }
                @else { "Nothing has been applied yet." }
            }
            (form("cancel", html! { button { "Cancel the run" } }))
        }
    }
}
