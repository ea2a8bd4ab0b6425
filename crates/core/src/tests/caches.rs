//! The controller's caches in the simulator: each part of a snapshot is from a different moment of the past.

use std::collections::VecDeque;

use fastrand::Rng;
use nigari_api::{conditions::ConditionStatus, run::TerraformRun};
use nigari_model::spec::settings::Mode;

use super::{
    runner::Pod,
    world::{Object, World},
};
use crate::{decision::Decision, object::cached, snapshot::Snapshot};

/// The most steps by which a cache lags.
const LONGEST_LAG: usize = 12;

/// What the watches could show of one object at one moment.
struct Moment {
    object: Object,
    runs: Vec<TerraformRun>,
    pods: Vec<Pod>,
    variable: u32,
}

#[derive(Default)]
pub struct Caches(VecDeque<Moment>);

impl Caches {
    pub fn watch(&mut self, world: &World, index: usize) {
        let object = world.objects[index].clone();
        let runs = Vec::from_iter(world.runs.iter().filter(|run| object.status.runs.names(run.id())).cloned());
        let pods = world.pods.iter().filter(|pod| object.status.runs.names(&pod.run)).cloned().collect();
        self.0.push_front(Moment { object, runs, pods, variable: world.variable });
        self.0.truncate(LONGEST_LAG);
    }

    /// Carries out what the caches allow, and returns whether the status was written. `None` means that the controller
    /// would read the API server. This is weaker than the controller, whose caches have its own writes at once.
    pub fn reconcile(&self, world: &mut World, index: usize, rng: &mut Rng) -> Option<bool> {
        let snapshot = self.snapshot(world, index, [(); 4].map(|()| rng.usize(..self.0.len())));
        let decision = cached::decide(&snapshot)?;
        let is_unchanged = matches!(&decision, Decision::UpdateStatus(update) if update.status == snapshot.status);
        // A write of the status is guarded by the object's resource version.
        let is_written = !is_unchanged && world.objects[index].status == snapshot.status;
        if is_written || matches!(decision, Decision::Act(_)) {
            world.follow(index, &snapshot, decision, false);
        }
        Some(is_written)
    }

    fn snapshot(&self, world: &World, index: usize, lags: [usize; 4]) -> Snapshot {
        let [of_object, of_runs, of_pods, of_variable] = lags.map(|lag| &self.0[lag]);
        let mut seen = world.without_objects();
        seen.objects.clone_from(&world.objects);
        seen.objects[index] = of_object.object.clone();
        // What a cache lacks is read from the API server. The first of each name is the one that is found.
        let is_named = |uid: &str| of_object.object.status.runs.names(uid);
        seen.runs = of_runs.runs.iter().chain(&world.runs).filter(|run| is_named(run.id())).cloned().collect();
        seen.pods = of_pods.pods.iter().chain(&world.pods).filter(|pod| is_named(&pod.run)).cloned().collect();
        seen.variable = of_variable.variable;
        seen.observe(index)
    }
}

fn ready_object_in_the_caches() -> (World, Caches) {
    let (mut world, mut caches) = (World::with(&[Mode::Auto]), Caches::default());
    world.converge();
    caches.watch(&world, 0);
    (world, caches)
}

#[test]
fn the_caches_suffice_for_a_restart_and_for_a_commit_that_leaves_the_object_alone() {
    let ((mut world, caches), rng) = (ready_object_in_the_caches(), &mut Rng::with_seed(0));
    assert!(cached::is_worth_reading(&world.observe(0)));
    for is_fetching in [true, false] {
        world.is_fetching = is_fetching;
        assert_eq!(caches.reconcile(&mut world, 0, rng), Some(false));
    }
    world.push(false);
    assert_eq!(caches.reconcile(&mut world, 0, rng), Some(true));
    assert_eq!(world.objects[0].status.last_applied_revision, Some(world.revision()));
}

#[test]
fn a_dependant_claims_a_revision_only_after_its_variables_were_read_from_the_api_server() {
    let mut world = ready_object_in_the_caches().0;
    let may_carry_out = |world: &World| {
        let snapshot = Snapshot { parent_outputs: "digest".into(), ..world.observe(0) };
        cached::decide(&snapshot).is_some()
    };
    assert!(may_carry_out(&world));
    world.push(false);
    assert!(!may_carry_out(&world));
}

#[test]
fn the_caches_never_start_a_run_report_a_failure_or_answer_a_request() {
    let changes: [fn(&mut World); 3] = [
        |world| world.push(true),
        |world| world.source_is_down = true,
        |world| (world.objects[0].switches.suspended, world.objects[0].request) = (true, Some("now".into())),
    ];
    for change in changes {
        let (mut world, mut caches) = (ready_object_in_the_caches().0, Caches::default());
        change(&mut world);
        caches.watch(&world, 0);
        assert_eq!(caches.reconcile(&mut world, 0, &mut Rng::with_seed(0)), None);
        assert_eq!(world.objects[0].ready().status, ConditionStatus::True);
    }
}
