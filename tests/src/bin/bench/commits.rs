//! Commits to one folder of a fleet's repository.

use std::time::{Duration, Instant};

use nigari_tests::{Gate, Kind, Object, Repo, Test, Watch, json};

use crate::api_server::controller_requests;
use crate::measure::{
    ENGINE, concurrency, has_applied, in_parallel, make_due, rounds, run_bare, step, wait_for_idle_node,
};
use crate::replicas::Replicas;
use crate::seed::{self, Fleet};
use crate::table::{Figure, Table, Target};

pub struct Commits<'a> {
    pub test: &'a Test,
    pub repo: &'a Repo,
    pub fleet: &'a Fleet<'a>,
    /// Every plan comes to it.
    pub gate: &'a Gate,
    /// Makes the fleet's module with another value.
    pub module: &'a dyn Fn(&str) -> String,
    pub count: usize,
}

impl Commits<'_> {
    pub fn to_one_folder(&self, table: &mut Table) {
        let (replicas, rounds) = (Replicas::find(), rounds(3));
        let [mut floors, mut applied, mut rested] = <[Vec<Duration>; 3]>::default();
        let (mut pods, mut requests) = (Vec::new(), Vec::new());
        for round in 0..rounds {
            floors.extend(run_bare(self.test, "floor", &(self.module)("bench"), &[ENGINE], json!([])));
            // From all over the fleet, in case the controller goes through it in order.
            let name = seed::name(self.count * (2 * round + 1) / (2 * rounds));
            let (object, commit) = (self.watch(&name), self.commit(&name, &format!("round {round}")));
            let before = (self.fleet.pods_started(), controller_requests());
            wait_for_idle_node(self.test);
            let pushed = self.push();
            applied.push(object.first("the commit", |object| has_applied(object, &commit)).at - pushed);
            rested.push(replicas.wait_for_rest() - pushed);
            pods.push(self.fleet.pods_started() - before.0);
            requests.push(controller_requests() - before.1);
            self.test.existing(&name).wait_value(&format!("round {round}"));
        }
        self.fleet.assert_ready();
        let (floor, work) = (Figure::times(floors), |what| format!("A commit to one folder: {what}"));
        table.row(&work("pods"), Figure::counts(pods), None, Target::AtMost(1.0));
        table.row(&work("until applied"), Figure::times(applied), Some(("The floor", &floor)), Target::Times(3.0));
        table.row(&work("until the leader is at rest"), Figure::times(rested), None, Target::None);
        let each = Figure::counts(requests.iter().map(|requests| requests / self.count));
        table.row(&work("API requests"), Figure::counts(requests), None, Target::None);
        table.row(&work("API requests for each object"), each, None, Target::AtMost(1.0));
        table.row("Memory of the leader after those commits", replicas.leader.memory("VmRSS"), None, Target::None);
    }

    /// The closed gate holds the first checks in their slots, so no slot comes free while the commit is timed.
    pub fn while_checks_are_due(&self, table: &mut Table) {
        let (name, replicas) = (seed::name(self.count - 1), Replicas::find());
        let commit = self.commit(&name, "ahead of the checks");
        self.gate.close();
        let (before, arrivals) = (self.fleet.pods_started(), self.gate.count());
        step("Making the checks due", || {
            in_parallel(4, self.count - 1, |number| make_due(self.test, &seed::name(number)));
            self.gate.wait_for_arrivals(arrivals + 1);
            self.gate.wait_for_arrivals(arrivals + self.fleet.pods_started() - before);
            replicas.wait_for_rest();
        });
        let (memory, checks) = (replicas.leader.memory("VmRSS"), self.fleet.pods_started() - before);
        let (object, pods) = (self.watch(&name), Watch::start(&self.test.api(Kind::POD)));
        let pushed = self.push();
        let is_ours = |pod: &Object| pod["metadata"]["annotations"]["nigari.dev/terraform"] == name;
        let started = pods.first("the commit's pod", is_ours).at;
        let ahead =
            pods.read(|all| all.iter().filter(|it| it.kind == "ADDED" && (pushed..started).contains(&it.at)).count());
        self.gate.open();
        object.first("the commit", |object| has_applied(object, &commit));

        let work = |what| format!("A commit while {} checks are due: {what}", self.count - 1);
        table.row("Memory of the leader with the checks queued", memory, None, Target::None);
        let slots = Figure::counts([concurrency()]);
        table.row(&work("checks that hold a slot"), Figure::counts([checks]), Some(("Slots", &slots)), Target::None);
        table.row(&work("checks that start before it"), Figure::counts([ahead]), None, Target::AtMost(0.0));
        table.row(&work("until its pod"), Figure::times([started - pushed]), None, Target::None);
    }

    /// Of one object. Reading the whole fleet's changes would take CPU from the work.
    fn watch(&self, name: &str) -> Watch {
        Watch::select(&self.test.api(Kind::TERRAFORM), &format!("metadata.name={name}"))
    }

    fn commit(&self, name: &str, value: &str) -> String {
        let (path, text) = seed::folder(name, &(self.module)(value));
        self.repo.commit(&[(&path, &text)])
    }

    /// Returns when the push ended.
    fn push(&self) -> Instant {
        self.repo.git(&["push", "origin", "HEAD"]);
        Instant::now()
    }
}
