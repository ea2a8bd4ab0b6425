//! Rules, windows and admission: what keeps `auto` from applying.

use std::time::Duration;

use nigari_api::{
    branch_planner_status::PreviewRef,
    people::{Person, PersonKind},
    plan::{Change, ChangeAction, PlanSummary},
    reason::Reason,
    run::approver,
    run_status::Phase,
    terraform::PlanKind,
};
use nigari_model::{
    history::Infrastructure,
    identities::{Identities, Identity},
    spec::{approvers::Floor, settings::Mode, windows::Windows},
    teardown::ONLY_REASON_TO_WAIT,
};
use serde_json::json;

use super::world::World;
use crate::{approval::rules, history};

fn requiring(kinds: &[PlanKind]) -> World {
    let mut world = World::with(&[Mode::Auto]);
    world.converge();
    world.edit(0, |object| object.switches.required_for = kinds.iter().copied().collect());
    world
}

fn waiting(world: &World) -> String {
    world.objects[0].status.runs.waiting.clone().unwrap().uid
}

fn message(world: &World) -> &str {
    &world.objects[0].ready().message
}

#[test]
fn an_update_goes_through_while_drift_and_the_destroy_on_deletion_wait() {
    let mut world = requiring(&[PlanKind::Delete, PlanKind::Drift]);
    world.edit(0, |object| object.switches.destroy_on_deletion = true);
    world.push(true);
    world.converge();
    assert_eq!(world.applied.len(), 2);

    world.real = Some("edited".into());
    world.sleep();
    assert!(
        message(&world).contains("has `drift`: it undoes a change made outside to thing.one."),
        "{}",
        message(&world)
    );
    world.approve_run(&waiting(&world), "someone");
    world.converge();
    assert_eq!(world.applied.len(), 3);

    world.edit(0, |object| object.is_deleted = true);
    world.converge();
    assert!(message(&world).contains("has `delete`: it deletes thing.one."), "{}", message(&world));
    world.edit(0, |object| object.switches.required_for.clear());
    world.converge();
    assert!(world.objects[0].is_gone() && world.real.is_none());
}

#[test]
fn the_destroy_of_a_teardown_waits_whatever_becomes_of_the_rules() {
    let mut world = requiring(&[PlanKind::Delete]);
    world.edit(0, |object| (object.switches.destroy_on_deletion, object.switches.is_in_teardown) = (true, true));
    world.edit(0, |object| object.is_deleted = true);
    world.converge();
    assert!(message(&world).contains("has `delete`") && !message(&world).contains(ONLY_REASON_TO_WAIT));

    // A sync from Git resets the rules.
    world.edit(0, |object| object.switches.required_for.clear());
    world.converge();
    assert!(world.real.is_some() && message(&world).contains(ONLY_REASON_TO_WAIT), "{}", message(&world));
    assert!(world.objects[0].status.recorded.teardown);
    let outcome = |world: &World| history::of_deletion(&world.observe(0), &Default::default(), false)?.infrastructure;
    assert_eq!(outcome(&world), Some(Infrastructure::Kept));

    world.approve_run(&waiting(&world), "someone");
    world.converge();
    assert!(world.objects[0].is_gone() && world.real.is_none());
}

#[test]
fn a_change_that_the_list_leaves_out_still_needs_approval() {
    let mut world = requiring(&[PlanKind::Replace]);
    let change = |number: u32, action| Change::new(format!("a.{number}"), "a", action);
    let changes =
        (0..600).map(|number| change(number, ChangeAction::Delete)).chain([change(600, ChangeAction::Replace)]);
    let plan = PlanSummary::new(changes.collect());
    assert!(plan.addresses(&[ChangeAction::Replace]).is_empty());
    world.runs[0].status.as_mut().unwrap().plan = Some(plan);
    let rule = rules::broken(&world.observe(0), &world.runs[0]).unwrap().unwrap().to_string();
    assert!(rule.contains("it replaces 1 of its resources"), "{rule}");
}

#[test]
fn only_the_equal_of_a_merged_preview_is_reviewed() {
    let mut world = requiring(&[PlanKind::Unreviewed]);
    world.push(true);
    world.converge();
    assert!(message(&world).contains("no merged pull request previewed its changes to thing.one"));
    let mut run = world.run(&waiting(&world)).clone();
    run.metadata.uid = Some("preview".into());
    let equal = PreviewRef {
        pull_request: 7,
        head: String::new(),
        run: run.reference(),
        key: String::new(),
        read_files: Vec::new(),
        attempt: 1,
        inputs: Some(run.spec.inputs.fingerprint.clone()),
        is_merged: true,
        ..PreviewRef::default()
    };
    let mut other_values = run.clone();
    other_values.status.as_mut().unwrap().plan.as_mut().unwrap().values_digest = Some("other".into());
    let spent = serde_json::from_value(json!({"likeness": "Equal"})).unwrap();
    for (entry, run, said) in [
        (PreviewRef { is_merged: false, ..equal.clone() }, &run, "is not merged"),
        (PreviewRef { inputs: Some(Default::default()), ..equal.clone() }, &run, "not those that pull request 7"),
        (equal.clone(), &other_values, "not those that pull request 7"),
        (PreviewRef { applied: spent, ..equal.clone() }, &run, "no merged pull request"),
        (equal, &run, "Applied successfully"),
    ] {
        assert_eq!(world.applied.len(), 1);
        (world.objects[0].status.branch_planner.previews, world.before_apply.previews) =
            (vec![entry], vec![run.clone()]);
        world.converge();
        assert!(message(&world).contains(said), "{}", message(&world));
    }
}

#[test]
fn a_rule_that_comes_after_an_automatic_approval_but_before_its_apply_counts() {
    let mut world = requiring(&[PlanKind::Unreviewed]);
    world.push(true);
    world.converge();
    let first = waiting(&world);
    world.approve_run(&first, approver::AUTO);
    world.converge();
    assert_eq!((world.run(&first).status().phase, world.applied.len()), (Phase::Superseded, 1));
}

#[test]
fn plans_go_on_outside_a_window_and_an_apply_starts_when_it_opens() {
    for mode in [Mode::Auto, Mode::Manual(None)] {
        let mut world = World::with(std::slice::from_ref(&mode));
        let office = json!([{"kind": "allow", "schedule": "0 9 * * *", "duration": "1m", "timeZone": "Europe/Paris"}]);
        world.objects[0].timing.windows = Windows::new(&serde_json::from_value::<Vec<_>>(office).unwrap()).unwrap();
        world.now = "2026-03-28T22:00:00Z".parse().unwrap();
        world.converge();
        let run = waiting(&world);
        if mode != Mode::Auto {
            world.approve_run(&run, "someone");
            world.converge();
        }
        assert_eq!(world.objects[0].ready().reason, Reason::WindowClosed);
        assert!(message(&world).starts_with("Applies wait until Sun 2026-03-29 09:00 CEST"), "{}", message(&world));
        while world.applied.is_empty() {
            world.sleep();
        }
        assert_eq!(world.run(&run).status().apply_started_at, "2026-03-29T07:00:00Z".parse().ok());
        assert!(world.runs.len() > 5, "the checks stopped");
    }
}

#[test]
fn a_refused_approval_frees_its_pod_is_shown_and_is_asked_for_less_and_less_often() {
    let mut world = World::with(&[Mode::Auto]);
    world.admission_refuses = true;
    world.converge();
    let run = waiting(&world);
    assert!(world.run(&run).status().pod.is_none() && message(&world).contains("not this one"), "{}", message(&world));
    assert_eq!([(); 3].map(|()| world.sleep()), [15, 30, 60].map(Duration::from_secs));
    let events = world.objects[0].events.iter().filter(|event| event.reason == Reason::ApprovalRefused);
    assert_eq!(events.count(), 1);

    world.admission_refuses = false;
    world.now += Duration::from_secs(1);
    world.objects[0].request = Some("now".into());
    world.converge();
    assert_eq!(world.run(&run).status().phase, Phase::Applied);
}

#[test]
fn under_a_floor_a_merge_is_reviewed_only_by_a_listed_login_that_is_no_authors() {
    let mut world = requiring(&[PlanKind::Unreviewed]);
    let floor = Floor::parse(r#"{"requiredFor": ["unreviewed"]}"#).unwrap();
    world.edit(0, |object| object.switches.approvers.raise_to(&floor));
    let identity =
        |name| Identity::parse(&json!({"user": name, "logins": [format!("https://a.test/{name}")]}).to_string());
    world.identities = Identities::new(["ada", "bob"].map(|name| identity(name).unwrap()).into()).unwrap().into();
    world.push(true);
    world.converge();
    let mut run = world.run(&waiting(&world)).clone();
    run.metadata.uid = Some("preview".into());
    world.before_apply.previews = vec![run.clone()];
    for (author, reviewer, applies) in [("ada", "eve", 1), ("ada", "ada", 1), ("alias", "bob", 1), ("ada", "bob", 2)] {
        world.objects[0].status.branch_planner.previews = vec![PreviewRef {
            run: run.reference(),
            inputs: Some(run.spec.inputs.fingerprint.clone()),
            is_merged: true,
            authors: vec![Person::new(PersonKind::Login, &format!("a.test/{author}"))],
            has_all_authors: true,
            reviewers: vec![format!("a.test/{reviewer}")],
            ..PreviewRef::default()
        }];
        world.converge();
        assert_eq!(world.applied.len(), applies, "{}", message(&world));
    }
}
