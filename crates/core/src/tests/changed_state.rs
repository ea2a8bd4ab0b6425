//! State that is written by something other than the object's runs.

use nigari_api::{conditions::ConditionStatus, duration, reason::Reason, run::Trigger};
use nigari_model::spec::settings::Mode;

use super::world::World;

fn applied() -> World {
    let mut world = World::with(&[Mode::Auto]);
    world.converge();
    world
}

fn triggers(world: &World) -> Vec<Trigger> {
    world.runs.iter().map(|run| run.spec.trigger).collect()
}

#[test]
fn emptied_state_is_planned_at_once_and_the_plan_waits() {
    for added_to_serial in [0, 1] {
        let mut world = applied();
        world.state = world.state.map(|(serial, _)| (serial + added_to_serial, None));
        world.real = None;
        world.converge();
        let ready = world.objects[0].ready();
        assert!(ready.status != ConditionStatus::True && ready.message.contains("state was changed"), "{ready:?}");
        assert!(!ready.message.contains("comes back"), "{ready:?}");
        assert_eq!(world.objects[0].events.iter().filter(|event| event.reason == Reason::StateChanged).count(), 1);
        assert_eq!((triggers(&world), world.applied.len()), (vec![Trigger::Created, Trigger::Replan], 1));
    }
}

#[test]
fn with_drift_checks_off_no_next_run_is_shown_and_a_change_is_still_planned() {
    let mut world = applied();
    world.objects[0].timing.interval = duration::LONGEST;
    world.state.as_mut().unwrap().0 += 1;
    world.converge();
    assert_eq!((world.runs.len(), world.objects[0].status.next_run_at), (2, None));
}

#[test]
fn a_harmless_write_causes_one_plan_even_if_that_cannot_record_the_state() {
    let mut world = applied();
    let left = world.objects[0].status.applied.clone();
    world.state.as_mut().unwrap().0 += 1;
    world.converge();
    world.objects[0].status.applied = left;
    world.converge();
    assert_eq!((world.objects[0].ready().reason.clone(), world.runs.len()), (Reason::PlannedNoChanges, 2));
}

#[test]
fn the_plan_follows_the_release_of_the_writers_lock() {
    let mut world = applied();
    world.lock = Some("laptop".into());
    for _ in 0..3 {
        world.state.as_mut().unwrap().0 += 1;
        world.converge();
        let ready = world.objects[0].ready();
        assert!(ready.status == ConditionStatus::Unknown && ready.message.contains("locked by laptop"), "{ready:?}");
    }
    world.lock = None;
    world.converge();
    assert_eq!((world.objects[0].ready().status, world.runs.len()), (ConditionStatus::True, 2));
}

#[test]
fn a_writer_that_never_unlocks_only_delays_the_plan() {
    let mut world = applied();
    world.lock = Some("laptop".into());
    world.state = world.state.map(|(serial, _)| (serial + 1, None));
    world.real = None;
    world.converge();
    assert_eq!(world.sleep().as_secs(), 300);
    assert_eq!(triggers(&world), [Trigger::Created, Trigger::Replan]);
    assert!(world.objects[0].status.runs.waiting.is_some());
}

#[test]
fn an_object_that_is_suspended_before_the_plan_is_not_ready() {
    let mut world = applied();
    world.lock = Some("laptop".into());
    world.state.as_mut().unwrap().0 += 1;
    world.converge();
    world.edit(0, |object| object.switches.suspended = true);
    world.converge();
    assert_eq!(world.objects[0].ready().reason, Reason::Suspended);
}

#[test]
fn a_plan_that_is_dropped_for_inputs_that_change_back_is_made_again() {
    let mut world = applied();
    world.state.as_mut().unwrap().0 += 1;
    world.reconcile();
    world.variable = 1;
    while world.objects[0].status.runs.current.is_some() {
        world.control(0, &world.observe(0), false);
        (0..world.pods.len()).for_each(|pod| world.pods[pod].exit());
    }
    world.variable = 0;
    world.converge();
    assert_eq!(triggers(&world), [Trigger::Created, Trigger::Replan, Trigger::Replan]);
    assert_eq!(world.runs[1].status().reason, Reason::PlanSuperseded);
}

#[test]
fn a_change_is_remembered_while_no_plan_can_start() {
    let obstacles: [fn(&mut World, bool); 3] = [
        |world, is_on| world.is_fetching = is_on,
        |world, is_on| world.source_is_down = is_on,
        |world, is_on| world.edit(0, |object| object.switches.suspended = is_on),
    ];
    for set_obstacle in obstacles {
        let mut world = applied();
        set_obstacle(&mut world, true);
        world.state.as_mut().unwrap().0 += 1;
        world.converge();
        assert_eq!(world.runs.len(), 1);
        set_obstacle(&mut world, false);
        world.converge();
        assert_eq!(triggers(&world), [Trigger::Created, Trigger::Replan]);
    }
}

#[test]
fn an_object_that_never_applies_leaves_the_state_to_others() {
    let mut world = applied();
    world.edit(0, |object| object.switches.mode = Mode::Disabled);
    world.converge();
    let runs = world.runs.len();
    world.state.as_mut().unwrap().0 += 1;
    world.converge();
    assert_eq!(world.runs.len(), runs);
}
