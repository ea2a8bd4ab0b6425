//! The records that a snapshot calls for. They are stored before the status that would make them unknowable, and each
//! has an id that depends only on what it records, so storing one again does no harm.

use std::collections::BTreeMap;

use kube_core::ResourceExt;
use nigari_api::{
    people::{self, Via},
    reason::Reason,
    run::{TerraformRun, approver},
    run_status::Phase,
    status::Recorded,
};
use nigari_model::history::{Action, Infrastructure, Record};
use nigari_util::text;

use crate::{
    approval::accidents,
    hold::{self, End},
    snapshot::Snapshot,
};

const MOST_CHANGES: usize = 10;
const MOST_NAMES: usize = 12;
const MOST_LABELS: usize = 64;

pub fn records(snapshot: &Snapshot) -> Vec<Record> {
    snapshot.runs().flat_map(|run| of_run(snapshot, run)).chain(of_requests(snapshot)).collect()
}

/// The value for `status.recorded`, once [`records`] are stored.
pub fn recorded(snapshot: &Snapshot) -> Recorded {
    let is_abandoned = matches!(hold::end(snapshot), Some(End::Abandoned(_)));
    Recorded {
        suspended: snapshot.switches.has_suspend,
        pinned_at: snapshot.switches.pinned_at.clone(),
        state_change: snapshot.actors.state_change.as_ref().map(|(token, _)| token.clone()),
        teardown: snapshot.switches.is_in_teardown,
        spent_names: snapshot.actors.spent.clone(),
        ended_hold: snapshot.status.holder().filter(|_| is_abandoned).map(|holder| holder.comment),
    }
}

/// The record to store before the object's finalizer is removed. Links to the object then lead to its history. An
/// object that nothing can link to gets none, so that creating and deleting objects cannot fill the namespace.
pub fn of_deletion(snapshot: &Snapshot, labels: &BTreeMap<String, String>, destroyed: bool) -> Option<Record> {
    let outcome = if destroyed { "its infrastructure was destroyed" } else { "any infrastructure is kept" };
    let message = format!("The object was deleted, and {outcome}");
    let status = &snapshot.status;
    let may_have_links = status.runs.count + status.branch_planner.count > 0 || status.notified.failure.is_some();
    let infrastructure = match status.applied.as_ref().is_some_and(|applied| applied.has_resources) {
        _ if destroyed => Infrastructure::Destroyed,
        true => Infrastructure::Kept,
        false => Infrastructure::Empty,
    };
    // Whoever kept the infrastructure ended the teardown, and is not known.
    let by = snapshot.actors.teardown.as_ref().filter(|_| infrastructure != Infrastructure::Kept);
    may_have_links.then(|| Record {
        infrastructure: Some(infrastructure),
        // With only some of the labels, a selector such as `env!=prod` would match wrongly.
        labels: (labels.len() <= MOST_LABELS).then(|| labels.clone()),
        ..record(snapshot, Action::Deletion, "", by, &message)
    })
}

fn record(snapshot: &Snapshot, action: Action, detail: &str, by: Option<&String>, message: &str) -> Record {
    Record {
        id: Record::id_of(&snapshot.uid, action, detail),
        time: snapshot.now,
        namespace: snapshot.key.namespace.clone(),
        name: snapshot.key.name.clone(),
        set: snapshot.switches.set.clone(),
        stage: snapshot.switches.stage.clone(),
        action,
        by: by.into_iter().cloned().collect(),
        message: text::clip(&text::one_line(message), 300),
        ..Record::default()
    }
}

fn of_run(snapshot: &Snapshot, run: &TerraformRun) -> Vec<Record> {
    let (spec, status) = (&run.spec, run.status());
    let about = |action, by: Option<&String>, message: &str| Record {
        run: Some(run.name_any()),
        revision: Some(spec.revision.clone()),
        pull_requests: spec.origin.pull_requests.iter().take(3).cloned().collect(),
        ..record(snapshot, action, &format!("{}/{by:?}", run.id()), by, message)
    };
    let mut records = Vec::new();
    let last = spec.approval.iter().filter(|it| it.by == approver::APPROVE_PLAN || !approver::is_controller(&it.by));
    for (by, via) in spec.sign_offs.iter().map(|it| (&it.by, it.via)).chain(last.map(|it| (&it.by, None))) {
        let how = match via {
            Some(Via::Review) => ", by a review",
            Some(Via::Comment) => ", by a comment",
            None => "",
        };
        let plan = status.plan_id.as_deref().unwrap_or_default();
        let verb = if spec.approval.as_ref().is_some_and(|it| it.by == *by) { "Approved" } else { "Signed off" };
        records.push(about(Action::Approval, Some(by), &format!("{verb} {plan}{how}: {}", status.counts())));
    }
    if spec.inputs.breaks_glass && status.started_at.is_some() {
        let by = snapshot.switches.glass_broken_by.as_ref();
        let session = about(Action::BreakGlass, None, "A break-glass session began");
        records.push(Record { by: by.into_iter().cloned().collect(), ..session });
    }
    let has_read_state = matches!(status.phase, Phase::Planned | Phase::NoChanges);
    if has_read_state && snapshot.status.applied.as_ref().is_some_and(|it| accidents::was_changed_by_hand(it, run)) {
        let state = format!("{:?}/{:?}/{:?}", status.lineage, status.serial, status.state_checksum);
        let message =
            format!("A plan found state that no run wrote, with serial {}", status.serial.unwrap_or_default());
        records.push(Record {
            run: Some(run.name_any()),
            ..record(snapshot, Action::StateChange, &state, None, &message)
        });
    }
    if !status.phase.has_ended() {
        return records;
    }
    let time = status.finished_at.unwrap_or(snapshot.now);
    let stopped = match status.reason {
        Reason::PlanRejected => Some(Action::Rejection),
        Reason::RunCancelled => Some(Action::Cancellation),
        _ => None,
    };
    records.extend(stopped.map(|action| about(action, spec.stop.as_ref().map(|stop| &stop.by), &status.message)));
    if status.apply_started_at.is_some() {
        let action = match &spec.inputs.state_operation {
            Some(_) => Action::StateChange,
            None if spec.destroy => Action::Destroy,
            None => Action::Apply,
        };
        let outcome = match status.phase {
            Phase::Applied => status.counts().into(),
            _ => format!("{:?}, of {}: {}", status.phase, status.counts(), status.message),
        };
        let changes = status.plan.iter().flat_map(|plan| &plan.changes).take(MOST_CHANGES);
        let changes = changes.map(|it| format!("{} {}", format!("{:?}", it.action).to_lowercase(), it.address));
        let shortened = |names: Vec<String>| names.iter().take(MOST_NAMES).map(|it| text::clip(it, 200)).collect();
        let mut by = people::names(&spec.origin.requesters);
        by.extend(snapshot.actors.teardown.clone().filter(|user| run.is_for_deletion() && !by.contains(user)));
        records.push(Record {
            time,
            by,
            authors: shortened(spec.origin.author_names()),
            approvers: shortened(run.approvers()),
            result: Some(status.phase),
            changes: shortened(changes.collect()),
            ..about(action, None, &outcome)
        });
    }
    records
}

fn of_requests(snapshot: &Snapshot) -> Vec<Record> {
    let (before, actors) = (&snapshot.status.recorded, &snapshot.actors);
    let Recorded { suspended, pinned_at, state_change, ended_hold, spent_names: _, teardown: _ } = recorded(snapshot);
    let mut records = Vec::new();
    // An edit that was observed and not recorded is from before the history was kept.
    if suspended != before.suspended && snapshot.generation != snapshot.status.observed_generation {
        let (action, message) =
            if suspended { (Action::Suspension, "Suspended") } else { (Action::Resumption, "Resumed") };
        records.push(record(snapshot, action, &snapshot.generation.to_string(), actors.suspend.as_ref(), message));
    }
    if pinned_at != before.pinned_at {
        let (action, message) = match &pinned_at {
            Some(commit) => (Action::Rollback, format!("Pinned to {commit:.10}")),
            None => (Action::EndOfHold, "No longer pinned to a commit".into()),
        };
        let detail = format!("{pinned_at:?}/{:?}/{}", snapshot.request, snapshot.status.runs.count);
        records.push(record(snapshot, action, &detail, actors.pin.as_ref(), &message));
    }
    if let Some((token, by)) = actors.state_change.as_ref().filter(|_| state_change != before.state_change) {
        let message = format!("nigari state {}", token.split('@').next().unwrap_or_default());
        records.push(record(snapshot, Action::StateChange, token, by.as_ref(), &message));
    }
    if let (Some(End::Abandoned(by)), Some(holder)) = (hold::end(snapshot), snapshot.status.holder())
        && ended_hold != before.ended_hold
    {
        let message = "The pull request's hold ended without a merge";
        let ended = record(snapshot, Action::EndOfHold, &holder.comment.to_string(), by, message);
        records.push(Record { pull_requests: vec![holder.link.clone()], ..ended });
    }
    records
}
