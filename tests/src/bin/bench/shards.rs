//! A fleet that needs several shards. Its objects are up to date, so no pod starts, and only the API server has work.

use std::thread;
use std::time::Instant;

use nigari_tests::sandbox::{self, CONTROLLER_NAMESPACE};
use nigari_tests::{Api, Kind, Test, ensure, json, merged, module, process, wait_for};

use crate::api_server::{self, controller_requests};
use crate::measure::{has_applied, objects, quiet};
use crate::replicas::{Replica, Replicas};
use crate::seed::{self, Extent, Fleet};
use crate::table::{Figure, Table, Target};

const OBJECTS_IN_A_SHARD: usize = 10_000;
const SELECTOR: &str = "--selector=app.kubernetes.io/name=nigari";

pub fn run() {
    let (test, count) = (Test::start_alone(), objects(100_000));
    let shards = Vec::from_iter((0..count.div_ceil(OBJECTS_IN_A_SHARD)).map(|number| format!("s{number}")));
    let is_temporary = std::env::var_os("NIGARI_SANDBOX_IS_TEMPORARY").is_some();
    test.with_values(&[&format!("shards={{{}}}", shards.join(","))], || {
        let repo = test.repo(&[]);
        // Among this many folders a runner cannot tell which files its plan opens, and all would become its inputs.
        seed::push_folders(&repo, 1, &module::output("bench"));
        let original = test.auto(&seed::name(0), &repo, merged(quiet(), json!({"path": seed::name(0)})));
        original.wait_value("bench");
        seed::push_folders(&repo, count, &module::output("bench"));
        test.restart_controller();
        let commit = repo.git(&["rev-parse", "main"]);
        original.wait_until("the new revision", |object| has_applied(object, commit.trim()));
        let fleet = Fleet::of(&test, &test, count);
        let first = Start::measure(&shards, &fleet, || fleet.seed_in_shards(&repo, Extent::WithoutHistory, &shards));
        let restart = Start::measure(&shards, &fleet, || fleet.reset_witnesses());
        let started = Instant::now();
        fleet.assert_up_to_date();
        let kubectl = Figure::times([started.elapsed()]);

        let mut table = Table::new(&format!("{count} objects in {} shards, which start at once", shards.len()));
        for (what, start) in [("The first start", first), ("A restart", restart)] {
            let work = format!("{what}: until every leader is at rest");
            table.row(&work, start.time, Some(("`kubectl get`", &kubectl)), Target::None);
            table.row(&format!("{what}: API requests"), start.requests, None, Target::None);
        }
        let of_main = Replicas::find().leader.memory("VmRSS");
        table.row(
            "Memory of a shard's leader",
            Replica::leader_of_shard(&shards[0]).memory("VmRSS"),
            None,
            Target::None,
        );
        table.row("Memory of the main leader, which has one object", of_main, None, Target::None);
        table.row("Memory of the API server", api_server::memory(), None, Target::None);
        table.row("Size of etcd's database", api_server::database_size(), None, Target::None);
        drop(table);
        scale(0);
        if is_temporary {
            // Removing them takes long, and the sandbox goes next.
            std::mem::forget(fleet);
        }
    });
    if is_temporary {
        std::mem::forget(test);
    }
}

struct Start {
    time: Figure,
    requests: Figure,
}

impl Start {
    fn measure(shards: &[String], fleet: &Fleet, while_stopped: impl FnOnce()) -> Self {
        scale(0);
        while_stopped();
        let (requests, started) = (controller_requests(), Instant::now());
        scale(2);
        fleet.wait_until_looked_at();
        let rested = thread::scope(|scope| {
            let waits = shards.iter().map(|shard| scope.spawn(|| Replica::leader_of_shard(shard).wait_for_rest()));
            Vec::from_iter(waits).into_iter().map(|wait| wait.join().unwrap()).max().unwrap()
        });
        Self { time: Figure::times([rested - started]), requests: Figure::counts([controller_requests() - requests]) }
    }
}

/// Scales the main controller and every shard.
fn scale(replicas: usize) {
    let arguments = ["scale", "deployments", "--namespace", CONTROLLER_NAMESPACE, SELECTOR];
    process::run(sandbox::program("kubectl").args(arguments).arg(format!("--replicas={replicas}")));
    if replicas == 0 {
        let pods = Api::namespaced(Kind::POD, CONTROLLER_NAMESPACE);
        wait_for("every controller to stop", || ensure(pods.list().is_empty(), "a pod is there"));
    }
}
