//! Random histories of two objects that share a state. `World` checks the invariants at each step.

use std::{panic::AssertUnwindSafe, time::Duration};

use fastrand::Rng;
use nigari_api::{
    conditions::{ConditionStatus, READY},
    reason::Reason,
    run::{StopAction, bare_plan_id},
    run_status::Phase,
};
use nigari_model::spec::settings::Mode;

use super::{
    caches::Caches,
    world::{INTERVAL, World},
};
use crate::{object::follow_up, pod::PodView};

const LAPTOP: &str = "laptop";

fn disturb(world: &mut World, rng: &mut Rng) {
    let index = rng.usize(..world.objects.len());
    let object = world.objects[index].clone();
    let runs = &object.status.runs;
    let run = rng.choice(runs.current.iter().chain(&runs.waiting).map(|run| run.uid.clone()).collect::<Vec<_>>());
    let pod = world.pods.len().checked_sub(rng.usize(1..=2));
    match (rng.u8(..26), run, pod) {
        (0 | 1, ..) => world.push(rng.bool()),
        (2, ..) => world.variable = rng.u32(..3),
        (3, ..) => {
            let modes =
                [Mode::Auto, Mode::Auto, Mode::Manual(None), Mode::Manual(None), Mode::PlanOnly, Mode::Disabled];
            world.edit(index, |object| object.switches.mode = rng.choice(modes).unwrap());
        }
        (4..=6, ..) => {
            let old =
                world.runs.iter().rev().take(6).filter_map(|run| run.status().plan_id.clone()).collect::<Vec<_>>();
            let ids = [object.status.plan.pending, rng.choice(old), Some(bare_plan_id(&world.revision()))];
            world.edit(index, |object| object.switches.mode = Mode::Manual(rng.choice(ids).unwrap()));
        }
        (7 | 8, Some(run), _) => world.approve_run(&run, "someone"),
        (9, Some(run), _) => world.stop_run(&run, if rng.bool() { StopAction::Reject } else { StopAction::Cancel }),
        (10, ..) => world.edit(index, |object| object.destroy = rng.u8(..3) == 0),
        (11, ..) => world.edit(index, |object| object.switches.suspended = rng.u8(..4) == 0),
        (12, ..) => world.objects[index].request = Some(rng.u32(..).to_string()),
        (13, _, Some(pod)) => world.pods[pod].exit(),
        (14, _, Some(pod)) => world.pods[pod].evict(),
        (15, _, Some(pod)) => world.pods[pod].view = PodView::Gone,
        (16, ..) if world.real.is_some() => world.real = Some(format!("changed outside {}", rng.u8(..2))),
        (17, ..) if world.lock.is_none() => world.lock = Some(LAPTOP.into()),
        (17..=19, ..) if world.lock.as_deref() == Some(LAPTOP) => {
            world.state.iter_mut().for_each(|(serial, _)| *serial += rng.u32(..2));
            world.lock = None;
        }
        // The controller restarts, and its mirrors are empty.
        (20, ..) => world.is_fetching = true,
        (21, ..) => (world.source_is_down, world.queue_is_full) = (rng.u8(..4) == 0, rng.u8(..4) == 0),
        (22, ..) => world.edit(index, |object| object.switches.destroy_on_deletion = rng.bool()),
        (23, ..) if rng.u8(..8) == 0 => world.edit(index, |object| object.is_deleted = true),
        _ => world.pass(Duration::from_secs(rng.choice([1, 20, 300, 4_000]).unwrap())),
    }
}

/// Counts in `cached_writes` the statuses that were written from stale caches.
fn live(seed: u64, cached_writes: &mut u64) -> World {
    let rng = &mut Rng::with_seed(seed);
    let mut world = World::with(&[Mode::Auto, Mode::Manual(None)]);
    let mut caches = <[Caches; 2]>::default();
    for _ in 0..600 {
        let index = rng.usize(..2);
        caches[index].watch(&world, index);
        // A reconcile from stale caches comes before each one from the API server.
        *cached_writes += u64::from(caches[index].reconcile(&mut world, index, rng) == Some(true));
        let mut snapshot = world.observe(index);
        let mut next = Some(crate::object::decide(&snapshot).unwrap());
        while let Some(decision) = next {
            // The cluster changes between the controller's snapshot and each action that is based on the snapshot.
            if rng.u8(..7) == 0 {
                disturb(&mut world, rng);
            }
            if let Some(pod) = world.pods.len().checked_sub(rng.usize(1..=4)) {
                world.advance_pod(pod, rng.u8(..12) == 0);
            }
            world.is_fetching &= rng.u8(..4) > 0;
            let effect = world.effect_of(index, &snapshot, decision, rng.u8(..10) == 0);
            snapshot.now = world.now;
            next = effect.and_then(|effect| follow_up::next_decision(&mut snapshot, effect));
        }
    }
    world
}

/// With the faults gone, and one object left to apply, the cluster must converge. The test intervenes only for what a
/// killed apply may have created, and after someone else has written the state.
fn recover(world: &mut World) {
    (world.is_fetching, world.source_is_down, world.queue_is_full) = (false, false, false);
    world.lock.take_if(|holder| holder == LAPTOP);
    world.edit(0, |object| (object.switches.suspended, object.destroy) = (false, false));
    world.edit(1, |object| (object.switches.suspended, object.switches.mode) = (false, Mode::PlanOnly));
    for _ in 0..4 {
        world.converge();
        let status = world.objects[0].status.clone();
        let follows_another_writer =
            status.conditions.get(READY).is_some_and(|it| it.message.contains("state was changed"));
        if let Some(run) = status.runs.waiting.filter(|_| !status.possibly_created.is_empty() || follows_another_writer)
        {
            world.approve_run(&run.uid, "someone");
            world.converge();
        }
        world.pass(INTERVAL * 2);
    }
    world.converge();

    assert_eq!(world.lock, None);
    for object in world.objects.iter().filter(|object| !object.is_gone()) {
        let (status, ready) = (&object.status, object.ready());
        assert_eq!((&status.runs.current, status.observed_generation), (&None, object.generation));
        if object.is_deleted {
            // The object never applied what is in the state, or the other object has emptied the state.
            let is_unsure = status.applied.is_none() || world.state.as_ref().is_none_or(|(_, value)| value.is_none());
            assert!(ready.reason == Reason::DeletionBlocked && is_unsure, "{status:#?}");
        } else if object.switches.mode == Mode::Auto && status.plan.rejected.is_none() {
            assert_eq!(ready.status, ConditionStatus::True, "{status:#?}");
            assert_eq!(world.real, Some(format!("{}/{}", world.code, world.variable)));
            assert_eq!(status.last_attempted_revision, Some(world.revision()));
        } else {
            let at_rest = [Phase::Applied, Phase::NoChanges, Phase::Planned, Phase::Rejected];
            assert!(at_rest.contains(&status.last_result.as_ref().unwrap().phase), "{status:#?}");
            assert_ne!(ready.reason, Reason::Progressing, "{status:#?}");
        }
    }
}

#[test]
fn nothing_is_applied_unapproved_twice_or_at_once_and_everything_converges() {
    let seeds: u64 = std::env::var("NIGARI_SEEDS").map_or(300, |count| count.parse().unwrap());
    let mut approvers = std::collections::BTreeMap::<String, u64>::new();
    let mut cached_writes = 0;
    for seed in 0..seeds {
        let outcome = std::panic::catch_unwind(AssertUnwindSafe(|| {
            let mut world = live(seed, &mut cached_writes);
            recover(&mut world);
            world
        }));
        let world = outcome.unwrap_or_else(|_| panic!("with seed {seed}"));
        for run in world.runs.into_iter().filter(|run| run.status().phase == Phase::Applied) {
            *approvers.entry(run.spec.approval.unwrap().by).or_default() += 1;
        }
    }
    assert!(cached_writes >= seeds / 10, "too tame a test: {cached_writes} statuses were written from caches");
    assert!(approvers.len() == 4 && approvers.values().all(|count| *count >= 5), "too tame a test: {approvers:?}");
}
