//! Plans that wait under `auto`, because their cause may be an accident.

use nigari_api::{
    names::ObjectKey,
    plan::{Change, ChangeAction, PlanSummary},
    reason::Reason,
    run::TerraformRun,
    run_inputs::VanishedInput,
    terraform::PlanKind,
};
use nigari_model::spec::settings::Mode;

use super::world::World;
use crate::{
    approval::{
        accidents::{self, Accident},
        required::ApprovalRequired,
        rules,
    },
    decision::Which,
    status,
    step::Progress,
};

fn applied() -> World {
    let mut world = World::with(&[Mode::Auto]);
    world.converge();
    world
}

#[track_caller]
fn assert_waits(world: &World, cause: &str) {
    let ready = world.objects[0].ready();
    assert_eq!((ready.reason.clone(), world.applied.len()), (Reason::PlannedWithChanges, 1), "{}", ready.message);
    assert!(ready.message.contains(cause) && ready.message.contains("nigari approve"), "{}", ready.message);
}

/// The object's last run, as if it had planned `actions` on the state that it left.
fn replanned(world: &World, actions: &[ChangeAction]) -> TerraformRun {
    let change = |action: &ChangeAction| Change::new("db", "db", *action);
    let mut run = world.runs[0].clone();
    run.status.as_mut().unwrap().plan = Some(PlanSummary::new(actions.iter().map(change).collect()));
    run
}

#[test]
fn a_plan_waits_while_an_input_is_away_and_is_dropped_when_that_returns() {
    let mut world = applied();
    (world.variable, world.vanished) = (1, vec![VanishedInput::new("the key name of the Secret db")]);
    world.converge();
    assert_waits(&world, "the last apply had the key name of the Secret db");
    (0..3).for_each(|_| _ = world.sleep());
    (world.variable, world.vanished) = (0, Vec::new());
    world.converge();
    assert_eq!((world.objects[0].ready().reason.clone(), world.applied.len()), (Reason::PlannedNoChanges, 1));
}

#[test]
fn the_first_plan_with_changes_after_a_person_writes_state_waits_and_the_next_does_not() {
    let mut world = applied();
    world.state.as_mut().unwrap().0 += 1;
    world.push(true);
    world.converge();
    assert_waits(&world, "the state was changed outside");
    let waiting = world.objects[0].status.runs.waiting.clone().unwrap().uid;
    assert!(world.run(&waiting).files().is_some());
    world.approve_run(&waiting, "ada");
    world.converge();
    world.push(true);
    world.converge();
    assert_eq!(world.applied.len(), 3);
}

#[test]
fn a_destroy_waits_until_its_dependants_are_destroyed() {
    let mut world = applied();
    world.edit(0, |object| (object.destroy, object.dependants) = (true, vec![ObjectKey::new("team", "child")]));
    world.converge();
    assert_waits(&world, "it destroys what team/child depends on");
    world.objects[0].dependants.clear();
    world.converge();
    assert_eq!(world.real, None);
}

#[test]
fn the_first_plan_of_a_variant_waits_if_its_backend_has_resources_already() {
    let world = applied();
    let (mut snapshot, mut run) = (world.observe(0), replanned(&world, &[ChangeAction::Update]));
    snapshot.switches.may_share_state = true;
    assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), None);
    snapshot.status.applied = None;
    for (has_resources, expected) in [(true, Some(Accident::StateMayBeShared)), (false, None)] {
        run.status.as_mut().unwrap().has_resources = Some(has_resources);
        assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), expected);
    }
}

#[test]
fn an_ordinary_deletion_or_replacement_is_no_accident_but_one_of_everything_or_of_adopted_state_is() {
    let mut world = applied();
    let (mut snapshot, mut run) = (world.observe(0), replanned(&world, &[ChangeAction::Delete, ChangeAction::Replace]));
    assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), None);
    snapshot.status.applied = None;
    assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), Some(Accident::RemovesAdoptedResources));
    run.status.as_mut().unwrap().plan.as_mut().unwrap().deletes_everything = true;
    assert_eq!(Accident::suspected_in(&run, &world.observe(0)).unwrap(), Some(Accident::DeletesEverything));
    run.spec.destroy = true;
    world.edit(0, |object| object.destroy = true);
    assert_eq!(Accident::suspected_in(&run, &world.observe(0)).unwrap(), None);
}

#[test]
fn a_variable_of_the_pod_has_vanished_unless_its_environment_was_edited() {
    let world = applied();
    let (mut snapshot, mut run) = (world.observe(0), replanned(&world, &[ChangeAction::Replace]));
    snapshot.status.applied.as_mut().unwrap().pod_inputs = vec!["variable TF_VAR_name".into()];
    let vanished = Accident::VanishedInputs(vec!["the pod's variable TF_VAR_name".into()]);
    assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), Some(vanished));
    run.spec.inputs.fingerprint.spec = "other targets".into();
    assert!(Accident::suspected_in(&run, &snapshot).unwrap().is_some());
    run.spec.inputs.environment = "edited".into();
    assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), None);
}

#[test]
fn an_input_is_not_missed_by_a_module_that_declares_none_of_its_variables() {
    let world = applied();
    let (snapshot, mut run) = (world.observe(0), replanned(&world, &[ChangeAction::Replace]));
    run.spec.inputs.vanished =
        vec![VanishedInput { description: "a key".into(), variables: vec!["a".into(), "b".into()] }];
    run.status.as_mut().unwrap().undeclared_variables.push("a".into());
    assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), Some(Accident::VanishedInputs(vec!["a key".into()])));
    run.status.as_mut().unwrap().undeclared_variables.push("b".into());
    assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), None);
}

#[test]
fn an_edit_of_state_that_keeps_the_serial_is_told_by_its_checksum() {
    let world = applied();
    let (mut snapshot, mut run) = (world.observe(0), replanned(&world, &[ChangeAction::Replace]));
    run.status.as_mut().unwrap().state_checksum = Some("edited".into());
    snapshot.status.applied.as_mut().unwrap().state_checksum = None;
    assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), None, "the last apply recorded no checksum");
    snapshot.status.applied.as_mut().unwrap().state_checksum = Some("left".into());
    assert_eq!(Accident::suspected_in(&run, &snapshot).unwrap(), Some(Accident::StateChangedByHand));
    run.spec.inputs.one_off = Some("digest".into());
    run.status.as_mut().unwrap().begin_apply(snapshot.now);
    assert!(accidents::cause_that_outlasts(&run, &snapshot).is_some());
}

#[test]
fn the_rule_delete_covers_a_replacement() {
    let mut world = applied();
    world.edit(0, |object| object.switches.required_for = [PlanKind::Delete].into());
    let rules = rules::broken(&world.observe(0), &replanned(&world, &[ChangeAction::Replace])).unwrap().unwrap();
    let rule = ApprovalRequired::Rules(rules).to_string();
    assert!(rule.ends_with("has `delete`: it replaces db."), "{rule}");
}

#[test]
fn an_accident_outlasts_a_one_off_apply_but_not_a_whole_one() {
    let world = applied();
    let (mut snapshot, mut run) = (world.observe(0), replanned(&world, &[ChangeAction::Replace]));
    run.status.as_mut().unwrap().planned_serial = Some(77);
    assert_eq!(accidents::cause_that_outlasts(&run, &snapshot), None);
    run.spec.inputs.one_off = Some("digest".into());
    snapshot.current = Some(run.clone());
    snapshot.status = status::after(&snapshot, Progress::RunEnded(Which::Current)).unwrap().status;
    let next = Accident::suspected_in(&replanned(&world, &[ChangeAction::Replace]), &snapshot).unwrap().unwrap();
    assert!(next.cause().contains("the state was changed outside"), "{next:?}");
}

#[test]
fn a_failed_apply_hides_no_later_change_by_hand() {
    let world = applied();
    let (mut snapshot, mut failed) = (world.observe(0), replanned(&world, &[ChangeAction::Update]));
    failed.spec.inputs.state.own_backend = true;
    failed.status.as_mut().unwrap().phase = nigari_api::run_status::Phase::Failed;
    snapshot.current = Some(failed.clone());
    snapshot.status = status::after(&snapshot, Progress::RunEnded(Which::Current)).unwrap().status;
    let mut retry = failed.clone();
    assert_eq!(Accident::suspected_in(&retry, &snapshot).unwrap(), None);
    retry.status.as_mut().unwrap().serial = Some(77);
    assert_eq!(Accident::suspected_in(&retry, &snapshot).unwrap(), Some(Accident::StateChangedByHand));
}
