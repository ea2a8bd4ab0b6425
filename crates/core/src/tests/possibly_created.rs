//! After an apply that was killed, and beside state that a rename may have left.

use nigari_api::{reason::Reason, run_inputs::StateName, status::Created};
use nigari_model::spec::settings::Mode;

use super::{stories::applying, world::World};
use crate::pod::PodView;

fn killed(prepare: impl FnOnce(&mut World)) -> World {
    let mut world = applying();
    prepare(&mut world);
    world.converge();
    world
}

#[test]
fn what_state_lacks_is_named_with_its_id_and_not_made_again_unasked() {
    let created = Created { address: "thing.one".into(), id: Some("i-1".into()) };
    let mut world = killed(|world| {
        world.after_apply.journal = vec![created.clone()];
        world.pods[0].exit();
    });
    assert_eq!(world.objects[0].status.possibly_created, [created]);
    assert!(world.objects[0].ready().message.ends_with("Possibly created: thing.one."));
    (0..5).for_each(|_| _ = world.sleep());
    assert_eq!(world.applied.len(), 1);
    world.approve_run(&world.objects[0].status.runs.waiting.clone().unwrap().uid, "ada");
    world.converge();
    assert!(world.applied.len() == 2 && world.objects[0].status.possibly_created_imports.is_none());
}

#[test]
fn the_journal_names_what_a_large_plan_did_not_list() {
    let created = |address: &str| Created { address: address.into(), id: Some("i-1".into()) };
    let world = killed(|world| {
        world.runs[0].status.as_mut().unwrap().plan.as_mut().unwrap().omitted = 2;
        world.after_apply.journal = ["thing.one", "thing.saved", "thing.late"].map(created).into();
        world.after_apply.in_state = Some(["thing.saved".into()].into());
        world.pods[0].exit();
    });
    assert_eq!(world.objects[0].status.possibly_created, ["thing.late", "thing.one"].map(created));
}

#[test]
fn a_revert_does_not_clear_possibly_created_resources() {
    let mut world = killed(|world| {
        world.after_apply.in_state = Some([].into());
        world.pods[0].exit();
    });
    for destroy in [true, false] {
        world.edit(0, |object| object.destroy = destroy);
        world.converge();
    }
    assert!(world.applied.len() == 1 && world.objects[0].ready().message.contains("may have created thing.one"));
}

#[test]
fn resources_that_are_in_state_block_nothing() {
    let mut world = killed(|world| {
        world.after_apply.in_state = Some(["thing.one".into()].into());
        world.pods[0].exit();
    });
    world.sleep();
    assert_eq!(world.applied.len(), 2);
}

#[test]
fn a_lock_that_someone_declares_dead_ends_only_a_run_whose_pod_is_lost() {
    let declare = |view: PodView| {
        let mut world = applying();
        world.dead_locks = world.lock.iter().cloned().collect();
        (world.pods[0].is_applying, world.pods[0].view) = (view != PodView::Gone, view);
        world.reconcile();
        world.lock.is_none()
    };
    assert!(declare(PodView::Gone) && !declare(PodView::Running));
}

#[test]
fn a_pause_or_unclaimed_state_blocks_a_plan_until_it_is_gone() {
    let mut world = World::with(&[Mode::Auto]);
    (world.before_apply.pause, world.before_apply.unclaimed_state) =
        (Some("paused".into()), Some(StateName::default()));
    world.converge();
    world.before_apply.unclaimed_state = None;
    world.converge();
    assert!(world.applied.is_empty() && world.objects[0].ready().reason == Reason::AppliesPaused);
    world.before_apply.pause = None;
    world.converge();
    assert_eq!(world.applied.len(), 1);
}
