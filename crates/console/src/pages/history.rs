//! An object's history. It also stands in for an object or a run that is gone, so that old links still lead somewhere.

use axum::{
    Extension,
    extract::{Path, State},
    response::IntoResponse,
};
use maud::{Markup, html};
use nigari_api::{names::ObjectKey, run, run_status::Phase};
use nigari_model::{history::Record, links};
use nigari_util::text;

use super::{Frame, parts};
use crate::{
    Console,
    failure::Reply,
    rights::{Right, Visitor},
};

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path((namespace, name)): Path<(String, String)>,
) -> Reply {
    let key = ObjectKey::new(namespace, name);
    visitor.require(Right::GetObject, &key).await?;
    page(&visitor, &key, &console.store.histories.of(&key).await?.records(), None).await
}

/// The page for an object that does not exist, if it once did. The caller has checked the right to read the object.
pub async fn of_deleted_object(console: &Console, visitor: &Visitor, key: &ObjectKey) -> Option<Reply> {
    match console.store.histories.of(key).await.map(|history| history.records()) {
        Ok(records) if records.is_empty() => None,
        Ok(records) => Some(page(visitor, key, &records, Some(html! { "This object was deleted." })).await),
        Err(error) => Some(Err(error.into())),
    }
}

/// The page for a run that does not exist, if its object does or did.
pub async fn of_removed_run(console: &Console, visitor: &Visitor, run: &ObjectKey) -> Reply<Option<Reply>> {
    let Some(prefix) = run::prefix_in(&run.name) else { return Ok(None) };
    let mut owner = console.store.histories.owner_of_runs(&run.namespace, prefix).await?;
    if owner.is_none() {
        let is_owner = |key: &ObjectKey| key.namespace == run.namespace && run::run_name_prefix(&key.name) == prefix;
        owner = console.fleet.visible_to(visitor).await?.iter().map(|entry| entry.key.clone()).find(is_owner);
    }
    let Some(key) = owner else { return Ok(None) };
    visitor.require(Right::GetObject, &key).await?;
    let records = console.store.histories.of(&key).await?.records();
    // A comment's link is to the preview of its time, and each push replaces that.
    let status = console.client.object(&key).await.ok().and_then(|object| object.status).unwrap_or_default();
    let newer = status.branch_planner.previews.iter().find(|it| run.name.ends_with(&format!("-pr{}", it.pull_request)));
    let notice = html! {
        "The run " (run.name) " is not kept: only an object's latest runs and previews are."
        @if let Some(newer) = newer.filter(|it| it.run.name != run.name) {
            " " a href=(links::run(&run.namespace, &newer.run.name)) { "See the newest preview of #" (newer.pull_request) }
        }
    };
    Ok(Some(page(visitor, &key, &records, Some(notice)).await))
}

async fn page(visitor: &Visitor, key: &ObjectKey, records: &[Record], notice: Option<Markup>) -> Reply {
    // Records have what runs have: addresses, errors and approvers.
    let may_read = visitor.may_list(Right::ListRuns, Some(&key.namespace)).await?;
    let content = html! {
        header.title {
            div {
                p.eyebrow { a href={ "/?namespace=" (key.namespace) } { (key.namespace) } " · Terraform" }
                h1 { a href=(links::object(key)) { (key.name) } " " span.dim { "history" } }
            }
        }
        @if let Some(notice) = notice { p.notice.idle { (notice) } }
        @if !may_read {
            (parts::withheld(Right::ListRuns))
        } @else if records.is_empty() {
            p.none { "Nothing has been applied, approved or stopped yet." }
        } @else {
            (table(records, false))
        }
    };
    let frame = Frame { title: &format!("{key} history"), visitor: Some(visitor), ..Frame::default() };
    Ok(frame.around(content).into_response())
}

pub fn table(records: &[Record], with_object: bool) -> Markup {
    html! {
        table.history.across[with_object] {
            thead {
                tr { th { "Action" } @if with_object { th { "Object" } } th { "Who" } th { "Revision" } th { "What" } th.end { "When" } }
            }
            tbody { @for record in records { (row(record, with_object)) } }
        }
    }
}

fn row(record: &Record, with_object: bool) -> Markup {
    let tone = match record.result {
        Some(Phase::Applied) => "good",
        Some(_) => "bad",
        None => "idle",
    };
    html! {
        tr {
            td { (parts::badge(tone, record.action.word())) }
            @if with_object {
                td {
                    (parts::object_link(&ObjectKey::new(&record.namespace, &record.name)))
                    @if let Some(stage) = &record.stage { p.dim { "Stage " (stage) } }
                }
            }
            td {
                @if record.who().is_empty() { span.dim { "–" } } @else { (text::list(record.who())) }
                @if !record.approvers.is_empty() { p.dim { "Approved by " (text::list(&record.approvers)) } }
            }
            td { (parts::revision(record.revision.as_deref())) (parts::pull_requests(&record.pull_requests)) }
            td {
                (record.message)
                @if let Some(run) = &record.run { " · " a href=(links::run(&record.namespace, run)) { (run) } }
                @if !record.changes.is_empty() { ul.dim { @for change in &record.changes { li { code { (change) } } } } }
            }
            td.end { (parts::when(Some(record.time))) }
        }
    }
}
