//! State operations, and moves between two objects. Each object of a move is in a world of its own.

use nigari_api::{
    conditions::Problem,
    plan::{Change, ChangeAction, PlanSummary},
    reason::Reason,
    run::{StopAction, TerraformRun, Trigger, bare_plan_id},
    run_inputs::BlobRef,
    run_status::Phase,
    state_operation::{OtherObject, StateAction, StateOperation},
};
use nigari_model::{history, spec::settings::Mode, state_request::Annotated};

use super::world::World;
use crate::{fleet::Parents, state_operation::moves};

const ADDRESS: &str = "thing.one";

fn applied() -> World {
    let mut world = World::with(&[Mode::Auto]);
    world.converge();
    world
}

fn request(world: &mut World, action: StateAction, other: Option<OtherObject>) {
    let operation = StateOperation { action, addresses: vec![ADDRESS.into()], to: None, other };
    let digest = format!("{action:?}-{}", world.runs.len());
    world.objects[0].state_request = Some(Annotated { digest, operation: Ok(operation) });
}

fn last(world: &World) -> &TerraformRun {
    world.runs.last().unwrap()
}

fn operation(world: &World) -> &TerraformRun {
    world.runs.iter().rfind(|run| run.is_state_operation()).unwrap()
}

fn approve(world: &mut World) {
    let uid = last(world).id().to_owned();
    world.approve_run(&uid, "ada");
}

fn stop(world: &mut World, action: StopAction) {
    let uid = operation(world).id().to_owned();
    world.stop_run(&uid, action);
}

fn has_resource(world: &World) -> bool {
    world.state.as_ref().is_some_and(|(_, value)| value.is_some())
}

fn ready(world: &World) -> (Reason, &str) {
    let ready = world.objects[0].ready();
    (ready.reason.clone(), &ready.message)
}

#[test]
fn an_operation_waits_under_auto_and_so_does_the_next_plan() {
    let mut world = applied();
    request(&mut world, StateAction::Remove, None);
    world.converge();
    assert!(has_resource(&world) && world.objects[0].state_request.is_none());
    assert!(ready(&world).1.contains("nigari approve") && ready(&world).1.contains("remove thing.one from state"));
    assert_eq!(world.objects[0].wake, None, "no drift check runs beside it");

    approve(&mut world);
    world.converge();
    assert!(!has_resource(&world) && world.lock.is_none());
    assert_eq!((last(&world).spec.trigger, last(&world).status().phase), (Trigger::Replan, Phase::Planned));
    assert!(ready(&world).1.contains("it follows the state operation"));
    world.push(true);
    world.converge();
    assert!(!has_resource(&world), "a commit does not end the wait");

    approve(&mut world);
    world.converge();
    world.push(true);
    world.converge();
    assert_eq!(last(&world).status().phase, Phase::Applied, "once a plan is reviewed, auto applies again");
}

#[test]
fn a_plan_without_changes_ends_the_hold_and_the_history_has_the_operation() {
    let mut world = applied();
    request(&mut world, StateAction::Untaint, None);
    world.converge();
    approve(&mut world);
    world.converge();
    assert_eq!(last(&world).status().phase, Phase::NoChanges);
    assert_eq!(world.objects[0].status.state_operations.unreviewed, None);

    let mut snapshot = world.observe(0);
    (snapshot.current, snapshot.waiting) = (Some(operation(&world).clone()), Some(last(&world).clone()));
    let actions = Vec::from_iter(crate::history::records(&snapshot).into_iter().map(|it| (it.action, it.result)));
    assert_eq!(actions, [(history::Action::Approval, None), (history::Action::StateChange, Some(Phase::Applied))]);
}

#[test]
fn the_destroy_of_a_deleted_object_waits_after_an_operation() {
    let mut world = applied();
    world.edit(0, |object| (object.switches.suspended, object.switches.destroy_on_deletion) = (true, true));
    request(&mut world, StateAction::Untaint, None);
    world.converge();
    approve(&mut world);
    world.converge();
    world.edit(0, |object| (object.switches.suspended, object.is_deleted) = (false, true));
    world.converge();
    assert!(has_resource(&world) && last(&world).is_for_deletion());
    assert!(ready(&world).1.contains("it follows the state operation") && !ready(&world).1.contains("push"));
}

#[test]
fn an_operation_hides_no_other_cause_of_a_wait() {
    let mut world = applied();
    request(&mut world, StateAction::Remove, None);
    world.converge();
    approve(&mut world);
    world.converge();
    world.runs.last_mut().unwrap().status.as_mut().unwrap().plan.as_mut().unwrap().deletes_everything = true;
    world.converge();
    assert!(ready(&world).1.contains("it deletes every resource"), "{:?}", ready(&world));
}

#[test]
fn only_an_operation_that_has_written_changes_the_list_of_resources() {
    for is_approved in [false, true] {
        let mut world = applied();
        world.edit(0, |object| object.switches.suspended = true);
        request(&mut world, StateAction::Remove, None);
        world.converge();
        world.runs.last_mut().unwrap().status.as_mut().unwrap().resources = Some(BlobRef::default());
        if is_approved {
            approve(&mut world)
        } else {
            stop(&mut world, StopAction::Reject)
        }
        world.converge();
        assert_eq!(world.objects[0].status.resources.is_some(), is_approved);
    }
}

#[test]
fn an_operation_that_finds_the_state_lost_starts_a_plan() {
    let mut world = applied();
    request(&mut world, StateAction::Remove, None);
    world.reconcile();
    let (lost, now) = (Problem::new(Reason::StateLost, "lost"), world.now);
    world.runs.last_mut().unwrap().status.get_or_insert_default().end(Phase::Failed, lost, now);
    world.converge();
    assert_eq!(last(&world).spec.trigger, Trigger::Replan);
}

#[test]
fn a_request_with_a_masked_key_is_refused_and_no_refusal_keeps_a_key() {
    for (key, source_is_down) in [("***", false), ("not-read-yet", true)] {
        let mut world = applied();
        request(&mut world, StateAction::Remove, None);
        let operation = world.objects[0].state_request.as_mut().unwrap().operation.as_mut().unwrap();
        operation.addresses.push(format!("thing.two[\"{key}\"]"));
        world.source_is_down = source_is_down;
        world.converge();
        let answer = world.objects[0].status.state_operations.last.as_ref().unwrap();
        assert!(answer.refusal.is_some() && world.runs.len() == 1 && !format!("{answer:?}").contains(key));
    }
}

#[test]
fn no_id_in_the_spec_approves_an_operation() {
    let mut world = applied();
    world.edit(0, |object| object.switches.mode = Mode::Manual(None));
    world.push(false);
    request(&mut world, StateAction::Remove, None);
    world.converge();
    for id in [bare_plan_id(&world.revision()), world.objects[0].pending()] {
        world.edit(0, |object| object.switches.mode = Mode::Manual(Some(id)));
        world.converge();
        assert!(last(&world).spec.approval.is_none());
    }
}

#[test]
fn a_suspended_object_runs_the_operation_and_nothing_else() {
    let mut world = applied();
    world.edit(0, |object| object.switches.mode = Mode::Manual(None));
    world.push(true);
    world.converge();
    world.edit(0, |object| object.switches.suspended = true);
    approve(&mut world);
    request(&mut world, StateAction::Remove, None);
    world.converge();
    approve(&mut world);
    world.converge();
    let phases = Vec::from_iter(world.runs.iter().map(|run| run.status().phase));
    assert_eq!(phases, [Phase::Applied, Phase::Superseded, Phase::Applied]);
    assert_eq!((ready(&world).0, has_resource(&world)), (Reason::Suspended, false));
}

#[test]
fn an_operation_on_state_that_has_changed_since_writes_nothing_and_a_plan_follows() {
    let mut world = applied();
    request(&mut world, StateAction::Remove, None);
    world.converge();
    approve(&mut world);
    world.state.as_mut().unwrap().0 += 1;
    world.converge();
    let phases = Vec::from_iter(world.runs.iter().map(|run| run.status().phase));
    assert_eq!((phases, has_resource(&world)), (vec![Phase::Applied, Phase::Superseded, Phase::NoChanges], true));
    assert_eq!(world.objects[0].status.state_operations.unreviewed, None);
}

#[test]
fn an_operation_that_does_not_write_leaves_the_object_as_it_was() {
    let endings: [fn(&mut World); 2] = [
        |world| {
            world.converge();
            stop(world, StopAction::Reject);
        },
        |world| {
            world.reconcile();
            (0..2).for_each(|_| world.advance_pod(world.pods.len() - 1, true));
        },
    ];
    for (end, phase) in endings.into_iter().zip([Phase::Rejected, Phase::Failed]) {
        let mut world = applied();
        let before = world.objects[0].status.clone();
        request(&mut world, StateAction::Remove, None);
        end(&mut world);
        world.converge();
        let after = &world.objects[0].status;
        assert_eq!((world.runs.len(), last(&world).status().phase, has_resource(&world)), (2, phase, true));
        assert_eq!(
            (&after.last_result, &after.applied, &after.plan),
            (&before.last_result, &before.applied, &before.plan)
        );
        assert_eq!(ready(&world).0, Reason::Applied);
    }
}

#[test]
fn a_request_that_cannot_run_is_refused_and_drops_no_plan() {
    let causes: [fn(&mut World); 3] = [
        |world| world.objects[0].state_request.as_mut().unwrap().operation = Err("invalid".into()),
        |world| world.source_is_down = true,
        |world| world.objects[0].switches.mode = Mode::PlanOnly,
    ];
    for (cause, mode) in causes.into_iter().zip([Mode::Manual(None), Mode::Manual(None), Mode::PlanOnly]) {
        let mut world = World::with(&[mode]);
        world.converge();
        request(&mut world, StateAction::Remove, None);
        cause(&mut world);
        world.converge();
        assert!(world.objects[0].status.state_operations.last.as_ref().unwrap().refusal.is_some());
        assert_eq!((world.runs.len(), last(&world).status().phase), (1, Phase::Planned));
    }
}

#[test]
fn an_operation_waits_for_an_apply_and_for_enough_approvers() {
    let mut world = World::with(&[Mode::Auto]);
    while !world.pods.iter().any(|pod| pod.is_applying) {
        world.reconcile();
        world.advance_pod(0, false);
    }
    let floor = serde_json::from_value(serde_json::json!({"minApprovers": 2})).unwrap();
    world.objects[0].switches.raise_to(&floor);
    request(&mut world, StateAction::Remove, None);
    world.converge();
    approve(&mut world);
    world.converge();
    assert_eq!(world.runs[0].status().phase, Phase::Applied);
    assert_eq!((last(&world).status().approvals.as_ref().unwrap().missing, has_resource(&world)), (2, true));
}

/// The source has the resource. The destination has none, and its code would destroy it.
struct Pair([World; 2]);

const SOURCE: usize = 0;
const DESTINATION: usize = 1;

impl Pair {
    /// Both halves wait for approval.
    fn planned() -> Self {
        let mut destination = World::with(&[Mode::Auto]);
        (destination.namespace, destination.objects[0].destroy) = (Some("other".into()), true);
        let mut pair = Self([applied(), destination]);
        pair.converge();
        pair.request_move(SOURCE);
        pair
    }

    /// As the command does, it asks the second object only if the first one's run waits.
    fn request_move(&mut self, from: usize) {
        let (to, keys) = (1 - from, self.0.each_ref().map(|world| world.key(0)));
        let other = |side: usize, run| {
            Some(OtherObject {
                namespace: keys[side].namespace.clone(),
                name: "0".into(),
                address: ADDRESS.into(),
                run,
            })
        };
        request(&mut self.0[from], StateAction::MoveOut, other(to, None));
        self.converge();
        if operation(&self.0[from]).status().phase != Phase::Planned {
            return;
        }
        let run = last(&self.0[from]).reference();
        request(&mut self.0[to], StateAction::MoveIn, other(from, Some(run)));
        // A parent that waits for approval is not Ready, and the source may be that parent.
        self.0[to].objects[0].parents = Parents::NotReady(Problem::new(Reason::DependencyNotReady, "waits"));
        self.converge();
        self.0[to].objects[0].parents = Parents::Ready;
    }

    fn repeat_move(&mut self, from: usize) {
        self.request_move(from);
        if self.phases() == [Phase::Planned; 2] {
            self.0.iter_mut().for_each(approve);
        }
        self.converge();
    }

    /// Both states have the resource, and the source's plan has no changes.
    fn left_unfinished() -> Self {
        let mut pair = Self::half_way();
        pair.0[SOURCE].state.as_mut().unwrap().0 += 1;
        pair.converge();
        assert_eq!((pair.phases(), pair.unfinished()), ([Phase::Superseded, Phase::Applied], [1, 1]));
        pair
    }

    /// The world of `side`, with a current view of the other.
    fn side(&mut self, side: usize) -> &mut World {
        let other = &self.0[1 - side];
        self.0[side].other = Some((other.key(0), other.objects[0].status.clone(), other.runs.clone()));
        &mut self.0[side]
    }

    fn converge(&mut self) {
        for side in [SOURCE, DESTINATION].repeat(5) {
            self.side(side).converge();
            assert!(self.holders() != [false, false], "the resource is in neither state");
        }
    }

    fn holders(&self) -> [bool; 2] {
        self.0.each_ref().map(has_resource)
    }

    fn phases(&self) -> [Phase; 2] {
        self.0.each_ref().map(|world| operation(world).status().phase)
    }

    fn unfinished(&self) -> [usize; 2] {
        self.0.each_ref().map(|world| world.objects[0].status.state_operations.unfinished_moves.len())
    }

    fn half_way() -> Self {
        let mut pair = Self::planned();
        pair.0.iter_mut().for_each(approve);
        [SOURCE, DESTINATION].into_iter().for_each(|side| pair.side(side).converge());
        assert_eq!((pair.holders(), ready(&pair.0[DESTINATION]).0), ([true, true], Reason::MoveInProgress));
        pair
    }
}

#[test]
fn a_move_writes_nothing_until_both_halves_are_approved_and_free() {
    for first in [SOURCE, DESTINATION] {
        let mut pair = Pair::planned();
        approve(&mut pair.0[first]);
        pair.converge();
        assert!(ready(&pair.0[first]).1.contains("needs approval too"));
        pair.0[SOURCE].lock = Some("laptop".into());
        approve(&mut pair.0[1 - first]);
        pair.converge();
        assert_eq!(pair.holders(), [true, false]);
        pair.0[SOURCE].lock = None;
        pair.converge();
        assert_eq!((pair.holders(), pair.unfinished()), ([false, true], [0, 0]));
        for world in &pair.0 {
            assert!(ready(world).1.contains("it follows the state operation"), "neither creates or destroys it");
        }
    }
}

#[test]
fn a_rejected_half_ends_the_other() {
    for rejected in [SOURCE, DESTINATION] {
        let mut pair = Pair::planned();
        approve(&mut pair.0[1 - rejected]);
        stop(&mut pair.0[rejected], StopAction::Reject);
        pair.converge();
        assert_eq!((pair.phases()[1 - rejected], pair.holders()), (Phase::Superseded, [true, false]));
        assert_eq!(pair.unfinished(), [0, 0]);
    }
}

#[test]
fn a_commit_does_not_stop_a_move_half_way() {
    let mut pair = Pair::half_way();
    pair.0[SOURCE].push(true);
    pair.0[SOURCE].source_is_down = true;
    pair.converge();
    assert_eq!((pair.phases(), pair.holders()), ([Phase::Applied; 2], [false, true]));
}

#[test]
fn a_move_that_ends_half_way_blocks_both_objects_until_it_is_repeated_in_either_direction() {
    for from in [SOURCE, DESTINATION] {
        let mut pair = Pair::left_unfinished();
        pair.0[SOURCE].edit(0, |object| object.destroy = true);
        pair.converge();
        pair.0.iter_mut().for_each(approve);
        pair.converge();
        assert_eq!(pair.holders(), [true, true], "not even an approved plan destroys it");
        for world in &pair.0 {
            assert_eq!(ready(world).0, Reason::MoveUnfinished);
            let advice = "nigari state mv 0 'thing.one' 'thing.one' --to-object 0 --to-namespace other -n team";
            assert!(ready(world).1.ends_with(advice), "{:?}", ready(world));
        }

        for side in [SOURCE, DESTINATION] {
            for action in [StateAction::Move, StateAction::Remove, StateAction::Import] {
                request(&mut pair.0[side], action, None);
                pair.converge();
                assert!(pair.0[side].objects[0].status.state_operations.last.as_ref().unwrap().refusal.is_some());
            }
        }

        pair.repeat_move(from);
        assert_eq!((pair.holders()[from], pair.holders()[1 - from], pair.unfinished()), (false, true, [0, 0]));
    }
}

#[test]
fn an_unfinished_move_blocks_every_kind_of_change_and_holds_other_plans() {
    use ChangeAction::{Create, Delete, Forget, Import, Move, Replace, Update};
    let mut pair = Pair::left_unfinished();
    assert_eq!(last(&pair.0[SOURCE]).status().phase, Phase::NoChanges);
    assert!(pair.0[SOURCE].objects[0].status.state_operations.unreviewed.is_some());

    let snapshot = pair.side(SOURCE).observe(0);
    let is_blocked = |changes| {
        let mut run = last(&pair.0[SOURCE]).clone();
        run.status.as_mut().unwrap().plan = Some(PlanSummary::new(changes));
        moves::touched_by(&snapshot, &run).is_some()
    };
    for action in [Create, Delete, Forget, Import, Move, Replace, Update] {
        let other = Change::new("thing.other", "thing", action);
        assert!(is_blocked(vec![Change::new("thing.one[0]", "thing", action)]), "{action:?}");
        assert!(is_blocked(vec![Change { moved_from: Some(ADDRESS.into()), ..other.clone() }]), "{action:?}");
        assert!(is_blocked(vec![other.clone(); 501]) && !is_blocked(vec![other]), "{action:?}");
    }
}

#[test]
fn the_advice_keeps_the_last_copy_after_a_change_of_state_by_hand() {
    for edited in [SOURCE, DESTINATION] {
        let mut pair = Pair::left_unfinished();
        let serial = pair.0[edited].state.as_ref().unwrap().0;
        (pair.0[edited].state, pair.0[edited].real) = (Some((serial + 1, None)), None);
        pair.repeat_move(SOURCE);
        assert_eq!((pair.holders(), pair.unfinished()), ([false, true], [0, 0]));
    }
}

/// Steps of the two controllers and their runners in any order, with crashes, failures, lost pods and cancellations.
#[test]
fn no_history_of_a_move_loses_the_resource_or_advises_that() {
    for seed in 0..300 {
        let (mut pair, mut random) = (Pair::planned(), fastrand::Rng::with_seed(seed));
        pair.0.iter_mut().for_each(approve);
        for _ in 0..random.usize(..200) {
            let world = pair.side(random.usize(..2));
            let pod = world.pods.len().saturating_sub(1);
            match random.usize(..100) {
                0 => stop(world, StopAction::Cancel),
                1 => world.pods[pod].evict(),
                2 | 3 => world.pods[pod].exit(),
                4..40 => world.advance_pod(pod, random.usize(..12) == 0),
                _ => drop(world.control(0, &world.observe(0), random.usize(..4) == 0)),
            }
            assert!(pair.holders() != [false, false], "seed {seed}");
        }
        pair.converge();
        assert!(pair.phases().iter().all(|phase| phase.has_ended()), "seed {seed}: {:?}", pair.phases());
        assert!(pair.holders() != [true, true] || pair.unfinished() == [1, 1], "seed {seed}");
        if pair.unfinished() != [0, 0] {
            pair.repeat_move(SOURCE);
            assert_eq!((pair.holders(), pair.unfinished()), ([false, true], [0, 0]), "seed {seed}");
        }
    }
}
