//! Scenarios from one object's lifecycle.

use std::time::Duration;

use nigari_api::{
    conditions::{APPROVAL, ConditionStatus, DRIFTED, Problem, QUEUED, RECURRING, STATE_LOCKED},
    names::ObjectKey,
    reason::Reason,
    run::{StopAction, Trigger, bare_plan_id},
    run_status::Phase,
};
use nigari_model::spec::{schedule::Schedule, settings::Mode};

use super::world::{INTERVAL, World};
use crate::{fleet::Parents, pod::PodView};

fn settled(mode: Mode) -> World {
    let mut world = World::with(&[mode]);
    world.converge();
    world
}

fn set_mode(world: &mut World, mode: Mode) {
    world.edit(0, |object| object.switches.mode = mode);
    world.converge();
}

fn approve(world: &mut World, id: &str) {
    set_mode(world, Mode::Manual(Some(id.into())));
}

fn waiting_run(world: &World) -> String {
    world.objects[0].status.runs.waiting.clone().unwrap().uid
}

/// Stops with the engine in the middle of the first apply.
pub fn applying() -> World {
    let mut world = World::with(&[Mode::Auto]);
    while world.applied.is_empty() {
        world.reconcile();
        world.advance_pod(0, false);
    }
    world
}

#[test]
fn a_hundred_clean_checks_change_no_condition_and_say_nothing() {
    let mut world = settled(Mode::Auto);
    let before = world.objects[0].clone();
    let mut waits = std::collections::HashSet::new();
    for _ in 0..100 {
        let wake = world.objects[0].wake.unwrap();
        waits.insert((wake - std::mem::replace(&mut world.now, wake)).to_std().unwrap());
        world.reconcile();
        assert_eq!(world.objects[0].status.conditions, before.status.conditions);
        world.converge();
    }
    assert_eq!(
        (&world.objects[0].status.conditions, &world.objects[0].events),
        (&before.status.conditions, &before.events)
    );
    assert_eq!((world.runs.len(), world.applied.len()), (101, 1));
    assert!(waits.len() > 90 && waits.iter().all(|wait| (INTERVAL..=INTERVAL * 11 / 10).contains(wait)));
}

#[test]
fn a_schedule_follows_its_time_zone_across_a_change_of_clocks() {
    let mut world = World::with(&[Mode::Auto]);
    (world.now, world.objects[0].timing.schedule) =
        ("2026-03-22T00:00:00Z".parse().unwrap(), Schedule::new("", "0 6 * * MON", Some("Europe/Paris")).ok());
    world.converge();
    for expected in ["2026-03-23 05:0", "2026-03-30 04:0"] {
        world.sleep();
        assert!(world.now.to_string().starts_with(expected), "{}", world.now);
    }
}

#[test]
fn a_commit_that_changes_no_input_moves_the_revision_with_no_run() {
    let mut world = settled(Mode::Auto);
    world.push(false);
    world.converge();
    let (status, revision) = (&world.objects[0].status, Some(world.revision()));
    assert_eq!(
        [&status.last_attempted_revision, &status.last_planned_revision, &status.last_applied_revision],
        [&revision; 3]
    );
    let message = format!(
        "Applied successfully: {}. No input has changed up to {}",
        world.runs[0].spec.revision,
        world.revision()
    );
    assert_eq!(world.objects[0].ready().message, message);
    assert_eq!(world.runs.len(), 1);
}

#[test]
fn failures_back_off_to_a_cap_for_ever_and_a_commit_is_tried_at_once() {
    let mut world = World::with(&[Mode::Auto]);
    let mut delays = Vec::new();
    for pod in 0..40 {
        world.reconcile();
        [false, true].into_iter().for_each(|fail| world.advance_pod(pod, fail));
        world.reconcile();
        assert_eq!(world.objects[0].ready().reason, Reason::PlanFailed);
        let wake = world.objects[0].wake.unwrap();
        delays.push((wake - world.now).num_seconds());
        world.now = if pod < 39 { wake } else { world.now };
    }
    let expected = [15, 30, 60, 120, 240, 480].into_iter().chain(std::iter::repeat(900));
    assert!(delays.iter().zip(expected).all(|(delay, least)| (least..=least * 11 / 10).contains(delay)), "{delays:?}");
    world.push(true);
    world.converge();
    assert_eq!(
        (world.objects[0].ready().status, world.objects[0].status.reconciliation_failures),
        (ConditionStatus::True, 0)
    );
}

#[test]
fn a_superseded_id_is_refused_with_a_message_and_a_used_one_approves_no_destroy() {
    let mut world = settled(Mode::Manual(None));
    let old = world.objects[0].pending();
    world.variable += 1;
    approve(&mut world, &old);
    assert!(world.applied.is_empty() && world.objects[0].ready().message.contains(&format!("{old} is refused")));
    assert!(world.objects[0].events.iter().any(|event| event.reason == Reason::ApprovalRefused));

    let new = world.objects[0].pending();
    approve(&mut world, &new);
    assert_eq!(world.objects[0].status.conditions.get(APPROVAL), None);
    world.edit(0, |object| object.destroy = true);
    world.converge();
    assert_eq!(world.applied, [new]);
    assert!(world.objects[0].status.plan.is_destroy_plan && world.objects[0].ready().message.contains("was used"));
}

#[test]
fn the_bare_id_approves_only_a_revisions_one_plan() {
    let mut world = settled(Mode::Manual(None));
    let first = bare_plan_id(&world.revision());
    world.push(false);
    approve(&mut world, &first);
    assert_eq!((world.applied.len(), &world.objects[0].status.plan.spent), (1, &Some(first)));

    world.push(true);
    world.converge();
    world.variable += 1;
    let second = bare_plan_id(&world.revision());
    approve(&mut world, &second);
    assert_eq!((world.applied.len(), &world.objects[0].status.plan.pending_alias), (1, &None));
}

#[test]
fn a_bare_id_that_comes_with_a_recreated_object_approves_nothing() {
    let mut world = settled(Mode::Auto);
    world.objects = World::with(&[Mode::Manual(Some(bare_plan_id(&world.revision())))]).objects;
    world.runs.iter_mut().for_each(|run| run.spec.terraform_uid.clear());
    world.objects[0].destroy = true;
    world.converge();
    assert_eq!((world.applied.len(), world.objects[0].ready().status), (1, ConditionStatus::Unknown));
}

#[test]
fn checks_keep_a_waiting_plan_until_they_find_other_changes_or_none() {
    let mut world = settled(Mode::Auto);
    set_mode(&mut world, Mode::Manual(None));
    let in_code = world.real.replace("seven".into());
    world.sleep();
    let (first, conditions) = (world.objects[0].pending(), world.objects[0].status.conditions.clone());
    assert!(world.objects[0].ready().message.ends_with("Changed outside: thing.one."));
    world.sleep();
    assert_eq!((world.objects[0].pending(), &world.objects[0].status.conditions), (first.clone(), &conditions));
    world.real = Some("nine".into());
    world.sleep();
    assert_ne!(world.objects[0].pending(), first);
    world.real = in_code;
    world.sleep();
    assert_eq!(
        (world.objects[0].ready().reason.clone(), &world.objects[0].status.plan.pending),
        (Reason::NoDrift, &None)
    );
    assert!(world.objects[0].status.conditions.is(DRIFTED, ConditionStatus::False) && world.applied.len() == 1);
}

#[test]
fn a_rejected_plan_is_not_offered_again_until_someone_asks() {
    let mut world = settled(Mode::Manual(None));
    world.stop_run(&waiting_run(&world), StopAction::Reject);
    world.converge();
    world.sleep();
    assert_eq!(
        (world.objects[0].ready().reason.clone(), &world.objects[0].status.plan.pending),
        (Reason::PlanRejected, &None)
    );
    world.objects[0].request = Some("now".into());
    world.converge();
    assert!(world.objects[0].status.plan.pending.is_some());
    assert_eq!(world.objects[0].status.last_handled_reconcile_at.as_deref(), Some("now"));
}

#[test]
fn a_plan_that_comes_back_is_named_and_runs_no_faster_than_the_interval() {
    let mut world = World::with(&[Mode::Auto]);
    world.never_settles = true;
    world.objects[0].timing.schedule = Schedule::new("", "* * * * *", None).ok();
    world.converge();
    let waits = [(); 4].map(|()| world.sleep());
    assert!(waits[1] < Duration::from_secs(70) && waits[2] >= INTERVAL && waits[3] >= INTERVAL, "{waits:?}");
    assert!(world.objects[0].ready().message.contains("comes back after each apply, for thing.one"));
    world.never_settles = false;
    world.sleep();
    assert_eq!(world.objects[0].status.conditions.get(RECURRING), None);
}

#[test]
fn different_edits_by_hand_are_no_plan_that_comes_back() {
    let mut world = settled(Mode::Auto);
    for edit in ["one edit", "another edit"] {
        world.real = Some(edit.into());
        world.sleep();
    }
    assert_eq!((world.applied.len(), world.objects[0].status.conditions.get(RECURRING)), (3, None));
}

#[test]
fn an_apply_waits_with_no_pod_for_a_persons_lock() {
    let mut world = World::with(&[Mode::Auto]);
    world.lock = Some("laptop".into());
    world.converge();
    assert!(world.applied.is_empty() && world.objects[0].status.conditions.is(STATE_LOCKED, ConditionStatus::True));
    assert_eq!((world.objects[0].ready().reason.clone(), &world.runs[0].status().pod), (Reason::LockHeld, &None));
    world.lock = None;
    world.converge();
    assert_eq!(
        (world.applied.len(), world.runs.len(), world.objects[0].status.conditions.get(STATE_LOCKED)),
        (1, 1, None)
    );
}

#[test]
fn a_lock_is_freed_at_once_for_a_stopped_pod_and_only_after_the_deadline_for_a_lost_one() {
    let mut world = applying();
    world.pods[0].exit();
    world.reconcile();
    assert_eq!((&world.lock, world.runs[0].status().phase), (&None, Phase::Interrupted));

    let mut world = applying();
    world.pods[0].view = PodView::Gone;
    world.pass(Duration::from_secs(700));
    world.reconcile();
    assert!(world.lock.is_some() && world.objects[0].ready().message.contains("until 12m after"));
    world.pass(Duration::from_secs(20));
    world.reconcile();
    assert_eq!((&world.lock, world.runs[0].status().phase), (&None, Phase::Interrupted));
}

#[test]
fn a_parent_that_stops_being_ready_blocks_a_finished_plan() {
    let mut world = World::with(&[Mode::Auto]);
    world.reconcile();
    world.objects[0].parents = Parents::NotReady(Problem::new(Reason::DependencyNotReady, "parent"));
    world.converge();
    assert_eq!((world.applied.len(), world.objects[0].ready().reason.clone()), (0, Reason::DependencyNotReady));
    world.objects[0].parents = Parents::Ready;
    world.converge();
    assert_eq!(world.applied.len(), 1);
}

#[test]
fn deletion_waits_for_the_apply_and_for_dependants_then_destroys_what_was_applied() {
    let mut world = applying();
    world.edit(0, |object| (object.is_deleted, object.switches.destroy_on_deletion) = (true, true));
    world.objects[0].dependants = vec![ObjectKey::new("team", "child")];
    (world.source_is_down, world.code) = (true, 9);
    world.converge();
    assert!(world.real.is_some() && world.objects[0].ready().message.contains("Please delete team/child"));
    world.objects[0].dependants.clear();
    world.converge();
    assert!(world.real.is_none() && world.objects[0].is_gone());
    assert_eq!(
        (world.runs[1].spec.trigger, world.runs[1].spec.inputs.fingerprint.files.as_str()),
        (Trigger::Deletion, "0")
    );
}

#[test]
fn deletion_destroys_nothing_unless_it_may_and_knows_what() {
    for (mode, destroys) in [(Mode::Auto, false), (Mode::PlanOnly, true), (Mode::Disabled, true)] {
        let mut world = settled(Mode::Auto);
        world.edit(0, |it| (it.is_deleted, it.switches.destroy_on_deletion, it.switches.mode) = (true, destroys, mode));
        world.converge();
        assert!(world.objects[0].is_gone() && world.real.is_some() && world.runs.len() == 1);
    }
}

#[test]
fn a_lost_state_is_not_taken_for_a_destroyed_one_even_while_it_is_being_restored() {
    let mut world = settled(Mode::Auto);
    let copy = world.state.take();
    world.edit(0, |object| (object.is_deleted, object.switches.destroy_on_deletion) = (true, true));
    world.converge();
    let message = &world.objects[0].ready().message;
    assert!(
        message.contains("state Secret is missing") && message.contains("set spec.destroyResourcesOnDeletion to false")
    );
    world.state = Some((1, None));
    world.converge();
    assert!(!world.objects[0].is_gone());
    world.state = copy;
    world.converge();
    assert!(world.objects[0].is_gone() && world.real.is_none());
}

#[test]
fn a_check_waits_for_a_slot_with_no_run_and_a_commit_says_that_it_waits() {
    let mut world = settled(Mode::Auto);
    world.queue_is_full = true;
    world.pass(INTERVAL * 2);
    world.converge();
    let queued = |world: &World| world.objects[0].status.conditions.get(QUEUED).map(|it| it.message.clone());
    assert!(queued(&world).unwrap().contains("the check waits"));
    assert_eq!((world.objects[0].status.runs.count, world.objects[0].ready().status), (1, ConditionStatus::True));

    world.push(true);
    world.converge();
    assert!(world.objects[0].ready().message.contains("the plan waits for a free slot"));
    world.queue_is_full = false;
    world.converge();
    assert_eq!((queued(&world), world.applied.len()), (None, 2));
}
