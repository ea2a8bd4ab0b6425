//! What a large fleet costs at rest and on a restart, and whether it holds up a commit.

use std::thread;
use std::time::{Duration, Instant};

use nigari_tests::forge::Gitea;
use nigari_tests::{Api, Gate, Kind, Test, Watch, json, kube, module};

use crate::api_server::{self, controller_requests};
use crate::commits::Commits;
use crate::measure::objects;
use crate::replicas::{Replica, Replicas};
use crate::seed::{self, Extent, Fleet};
use crate::stored;
use crate::table::{Figure, Table, Target, Unit};

const WINDOW: Duration = Duration::from_secs(30);
const EMPTY: &str = "With no objects";

pub fn thousand() {
    with_fleet(objects(1_000), Extent::Whole, 60.0, |commits, table| {
        at_rest(table);
        commits.to_one_folder(table);
        commits.while_checks_are_due(table);
    });
}

pub fn ten_thousand() {
    with_fleet(objects(10_000), Extent::WithoutHistory, 150.0, |commits, table| of_another_shard(commits.test, table));
}

/// Every shard watches every object, so this grows with the whole installation.
fn of_another_shard(test: &Test, table: &mut Table) {
    test.with_values(&["shards={idle}"], || {
        let leader = Replica::leader_of_shard("idle");
        leader.wait_for_rest();
        table.row("Memory of the leader of a shard that has none of them", leader.memory("VmRSS"), None, Target::None);
        table.row("Of that, `RssAnon`", leader.memory("RssAnon"), None, Target::None);
    });
}

/// Measures a restart and memory, with no objects and with `count`, and then does `more`.
fn with_fleet(count: usize, extent: Extent, most_megabytes: f64, more: impl FnOnce(&Commits, &mut Table)) {
    let (test, gate) = (Test::start_alone(), Gate::opened());
    let others = Api::cluster_wide(Kind::TERRAFORM).list().len();
    if others > 0 {
        println!("\nThe cluster has {others} other objects, which count in every figure.");
    }
    let empty = Restart::measure(&test, || {}, || {});

    let forge = Gitea::new(&test, &[]);
    let module = |value: &str| module::output(value) + &gate.in_plan("gate");
    seed::push_folders(&forge.repo, count, &module("bench"));
    forge.add_webhook();
    // One poll falls in the window at rest.
    test.auto(&seed::name(0), &forge.repo, json!({"path": seed::name(0), "git": {"interval": "30s"}}));
    let fleet = Fleet::of(&test, &test, count);
    if extent == Extent::Whole {
        stored::print_sizes(fleet.original());
    }
    // The copies' statuses do not describe their own Secrets yet, as after an upgrade or a restore from a backup.
    let first = Restart::measure(&test, || fleet.seed(&forge.repo, extent), || fleet.wait_until_looked_at());
    let full = Restart::measure(&test, || fleet.reset_witnesses(), || fleet.wait_until_looked_at());
    let started = Instant::now();
    fleet.assert_up_to_date();
    let kubectl = Figure::times([started.elapsed()]);

    let mut table = Table::new(&format!("{count} objects in one repository, a folder each"));
    table.row("Memory of the leader with no objects", empty.memory[0].clone(), None, Target::AtMost(25.0));
    let works = ["Memory of the leader at rest", "Of that, `RssAnon`", "Its peak, `VmHWM`", "Memory of the follower"];
    for (index, (work, figure)) in works.into_iter().zip(full.memory).enumerate() {
        let target = if index == 0 { Target::AtMost(most_megabytes) } else { Target::None };
        table.row(work, figure, Some((EMPTY, &empty.memory[index])), target);
    }
    table.row("A restart: pods", Figure::counts([fleet.pods_started()]), None, Target::AtMost(0.0));
    table.row(
        "A restart: until the leader is at rest",
        full.time,
        Some(("`kubectl get`", &kubectl)),
        Target::Times(3.0),
    );
    table.row("A restart with no objects", empty.time, None, Target::None);
    table.row("A restart: CPU time of the leader", full.cpu, Some((EMPTY, &empty.cpu)), Target::None);
    let most_requests = Target::AtMost(count as f64 / 2.0);
    table.row("A restart: API requests", full.requests, Some((EMPTY, &empty.requests)), most_requests);
    table.row(
        "The first start: until the leader is at rest",
        first.time,
        Some(("`kubectl get`", &kubectl)),
        Target::None,
    );
    table.row("The first start: API requests", first.requests, None, Target::None);
    more(&Commits { test: &test, repo: &forge.repo, fleet: &fleet, gate: &gate, module: &module, count }, &mut table);
    drop(table);

    if extent == Extent::WithoutHistory && std::env::var_os("NIGARI_SANDBOX_IS_TEMPORARY").is_some() {
        // Removing them takes minutes, and the sandbox goes next.
        std::mem::forget(fleet);
        std::mem::forget(test);
    }
}

struct Restart {
    time: Figure,
    cpu: Figure,
    requests: Figure,
    /// The leader's `VmRSS`, `RssAnon` and `VmHWM`, and the follower's `VmRSS`.
    memory: [Figure; 4],
}

impl Restart {
    /// From the request for new replicas until their leader is at rest, which it cannot be before `wait` returns.
    fn measure(test: &Test, while_stopped: impl FnOnce(), wait: impl FnOnce()) -> Self {
        let (mut requests, mut started) = (0, Instant::now());
        test.without_controller(|| {
            while_stopped();
            (requests, started) = (controller_requests(), Instant::now());
        });
        let replicas = Replicas::find();
        wait();
        let (rested, Replicas { leader, follower }) = (replicas.wait_for_rest(), &replicas);
        Self {
            time: Figure::times([rested - started]),
            cpu: Figure::times([leader.cpu()]),
            requests: Figure::counts([controller_requests() - requests]),
            memory: [
                leader.memory("VmRSS"),
                leader.memory("RssAnon"),
                leader.memory("VmHWM"),
                follower.memory("VmRSS"),
            ],
        }
    }
}

fn at_rest(table: &mut Table) {
    let (replicas, leases) = (Replicas::find(), Watch::start(&Api::cluster_wide(Kind::LEASE)));
    let (before, requests) = (api_server::writes(), controller_requests());
    let (started, cpu) = (Instant::now(), [replicas.leader.cpu(), replicas.follower.cpu()]);
    thread::sleep(WINDOW);
    let share = |used: Duration| Figure::new(Unit::Percent, [100.0 * used.div_duration_f64(started.elapsed())]);
    let [leader, follower] = [replicas.leader.cpu() - cpu[0], replicas.follower.cpu() - cpu[1]].map(share);
    let (mut writes, requests) = (api_server::writes(), controller_requests() - requests);

    // The metrics do not say which Lease was written, so a watch does.
    let mut leases = leases.changes();
    leases.retain(|change| !change.object.text("/metadata/namespace").starts_with("kube-"));
    let renewals = leases.iter().filter(|change| change.object.name() == kube::LEADER_LEASE).count();
    writes.iter_mut().for_each(|(resource, count)| *count -= before.get(resource).unwrap_or(&0));
    // The kubelet reports on its node, and renews pods' tokens.
    writes.retain(|resource, count| {
        *count > 0 && !["leases", "nodes/status", "serviceaccounts/token"].contains(&&**resource)
    });
    if !writes.is_empty() {
        eprintln!("    Written at rest: {writes:?}");
    }
    let others = Figure::counts([writes.values().sum::<usize>() + leases.len() - renewals]);
    let work = |what: &str| format!("At rest for {} s: {what}", WINDOW.as_secs());
    table.row(&work("writes to the leader's Lease"), Figure::counts([renewals]), None, Target::None);
    table.row(&work("other writes"), others, None, Target::AtMost(0.0));
    table.row(&work("API requests of any kind"), Figure::counts([requests]), None, Target::None);
    table.row(&work("the leader's share of a core"), leader, Some(("The follower's", &follower)), Target::AtMost(1.0));
}
