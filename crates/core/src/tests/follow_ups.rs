//! Decisions that are made with no new snapshot.

use nigari_api::{
    conditions::{ConditionStatus, Problem, READY},
    reason::Reason,
    run_status::Phase,
};
use nigari_model::spec::settings::Mode;

use super::world::World;
use crate::{
    decision::{Action, Decision, Then},
    object::follow_up::{self, WriteResult},
    snapshot::{Observed, OutputsView},
};

fn name(decision: &Decision) -> String {
    match decision {
        Decision::Act(action) => format!("{action:?}").split(['(', ' ']).next().unwrap().into(),
        Decision::UpdateStatus(_) => "Record".into(),
    }
}

/// Reconciles until the object is idle, and returns the decisions that each snapshot gave.
fn reconcile(world: &mut World) -> Vec<String> {
    let mut snapshots = Vec::new();
    loop {
        let (mut snapshot, mut names) = (world.observe(0), Vec::new());
        let mut next = Some(crate::object::decide(&snapshot).unwrap());
        while let Some(decision) = next {
            assert_eq!(
                decision,
                crate::object::decide(&world.observe(0)).unwrap(),
                "a new snapshot gives another decision"
            );
            names.push(name(&decision));
            let rests = matches!(&decision, Decision::UpdateStatus(record) if record.then != Then::DecideAgain);
            next = world
                .effect_of(0, &snapshot, decision, false)
                .and_then(|effect| follow_up::next_decision(&mut snapshot, effect));
            if rests {
                snapshots.push(names.join(" "));
                return snapshots;
            }
        }
        snapshots.push(names.join(" "));
    }
}

fn run_pod_until(world: &mut World, phase: Phase) {
    let is_there = (0..10).any(|_| {
        world.advance_pod(world.pods.len() - 1, false);
        world.runs.last().unwrap().status().phase == phase
    });
    assert!(is_there, "{:#?}", world.runs);
}

fn with_a_new_plan() -> World {
    let mut world = World::with(&[Mode::Auto]);
    world.reconcile();
    run_pod_until(&mut world, Phase::Planned);
    world
}

#[test]
fn a_run_needs_few_snapshots_and_its_apply_begins_on_one_taken_under_the_lock() {
    let mut world = World::with(&[Mode::Auto]);
    assert_eq!(reconcile(&mut world), ["AddFinalizer", "StartRun StartPod Record"]);
    run_pod_until(&mut world, Phase::Planned);
    assert_eq!(reconcile(&mut world), ["Approve TakeLock", "BeginApply Record"]);
    run_pod_until(&mut world, Phase::Applied);
    assert_eq!(reconcile(&mut world), ["ReleaseLock Record", "Record"]);
}

#[test]
fn with_a_backend_of_its_own_an_apply_still_needs_a_new_snapshot() {
    let mut world = with_a_new_plan();
    world.runs[0].spec.inputs.state.own_backend = true;
    assert_eq!(reconcile(&mut world), ["Approve", "BeginApply Record"]);
}

#[test]
fn state_is_read_again_after_the_release_of_a_killed_applys_lock() {
    let mut world = with_a_new_plan();
    world.reconcile();
    run_pod_until(&mut world, Phase::Applied);
    world.runs[0].status.as_mut().unwrap().lost_track = true;
    let mut snapshot = world.observe(0);
    assert_eq!(crate::object::decide(&snapshot).unwrap(), Decision::Act(Action::ReleaseLock));
    assert_eq!(follow_up::next_decision(&mut snapshot, WriteResult::LockReleased), None);
}

#[test]
fn written_outputs_make_an_object_ready_unless_a_run_has_come_due() {
    let mut world = World::with(&[Mode::Auto]);
    world.converge();
    let mut snapshot = world.observe(0);
    snapshot.outputs = Observed::Value(OutputsView::Stale);
    assert_eq!(crate::object::decide(&snapshot).unwrap(), Decision::Act(Action::WriteOutputs));
    let Some(Decision::UpdateStatus(record)) =
        follow_up::next_decision(&mut snapshot, WriteResult::OutputsWritten("1".into()))
    else {
        panic!("no status")
    };
    let ready = record.status.conditions.get(READY).unwrap();
    assert_eq!((ready.status, ready.reason.clone()), (ConditionStatus::True, Reason::OutputsWritten));
    assert_eq!(record.status.last_read.outputs_secret.as_deref(), Some("1"));

    snapshot.now = record.status.next_run_at.unwrap();
    assert_eq!(follow_up::next_decision(&mut snapshot, WriteResult::OutputsWritten("1".into())), None);
}

#[test]
fn a_status_is_final_only_if_another_reconcile_would_do_nothing() {
    let mut world = World::with(&[Mode::Auto]);
    world.converge();
    world.push(false);
    let snapshot = world.observe(0);
    let Decision::UpdateStatus(moved) = crate::object::decide(&snapshot).unwrap() else {
        panic!("a commit that changes nothing starts a run")
    };
    assert_ne!(moved.status, snapshot.status);
    assert!(follow_up::is_final(&snapshot, &moved.status, moved.then));

    world.push(true);
    let snapshot = world.observe(0);
    let refused = crate::object::after_refusal(&snapshot, Problem::new(Reason::RunnerNotStarted, "no")).unwrap();
    assert!(!follow_up::is_final(&snapshot, &refused.status, refused.then));
}
