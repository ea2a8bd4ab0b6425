//! Many new objects at once, beside as many bare pods.

use std::collections::HashSet;
use std::time::Instant;

use nigari_tests::{Kind, Test, Watch, json, merged, module};

use crate::api_server::{self, controller_requests};
use crate::measure::{ENGINE, concurrency, floor, in_parallel, objects, quiet, run_bare, wait_for_idle_node};
use crate::replicas::Replicas;
use crate::seed::{name, push_folders};
use crate::table::{Figure, Table, Target};

pub fn run() {
    let (test, count, slots) = (Test::start_alone(), objects(100), concurrency());
    let (repo, module) = (test.repo(&[]), module::output("bench"));
    push_folders(&repo, count, &module);
    // It fills the page cache.
    floor(&test, ENGINE);
    wait_for_idle_node(&test);

    let (server_cpu, started) = (api_server::cpu(), Instant::now());
    in_parallel(slots, count, |number| drop(run_bare(&test, &name(number), &module, &[ENGINE], json!([]))));
    let bare = Figure::times([started.elapsed()]);
    let bare_server_cpu = Figure::times([api_server::cpu() - server_cpu]);
    wait_for_idle_node(&test);

    let replicas = Replicas::find();
    let (cpu, requests, server_cpu) = (replicas.cpu(), controller_requests(), api_server::cpu());
    let (objects, pods) = (Watch::start(&test.api(Kind::TERRAFORM)), Watch::start(&test.api(Kind::POD)));
    let started = Instant::now();
    (0..count).map(name).for_each(|name| drop(test.auto(&name, &repo, merged(quiet(), json!({"path": name})))));
    let ready_at = |name: String| objects.first(&name, |object| object.name() == name && object.is_ready()).at;
    let all_ready = (0..count).map(name).map(ready_at).max().unwrap() - started;
    replicas.wait_for_rest();
    let (cpu, requests) = (replicas.cpu() - cpu, controller_requests() - requests);
    let server_cpu = Figure::times([api_server::cpu() - server_cpu]);

    let mut table = Table::new(&format!("{count} new objects in one repository, {slots} pods at a time"));
    table.row(
        "Until all are Ready",
        Figure::times([all_ready]),
        Some(("As many bare pods", &bare)),
        Target::Times(1.45),
    );
    let started = Figure::counts([test.pods_started().len()]);
    table.row("Pods", started, Some(("Bare pods", &Figure::counts([count]))), Target::Times(1.0));
    let limit = Figure::counts([slots]);
    table.row("Most pods at once", Figure::counts([most_at_once(&pods)]), Some(("Bare pods", &limit)), Target::None);
    table.row("CPU time of both replicas", Figure::times([cpu]), None, Target::None);
    table.row("CPU time of the API server", server_cpu, Some(("Bare pods", &bare_server_cpu)), Target::None);
    table.row("API requests for each object", Figure::counts([requests / count]), None, Target::AtMost(45.0));
    table.row("Memory of the leader afterwards", replicas.leader.memory("VmRSS"), None, Target::AtMost(40.0));
}

/// Of pods that have neither ended nor been asked to.
fn most_at_once(pods: &Watch) -> usize {
    let (mut live, mut most) = (HashSet::new(), 0);
    for change in pods.changes() {
        let (pod, uid) = (&change.object, change.object.uid().to_owned());
        let is_live = ["Pending", "Running"].contains(&pod.phase()) && !nigari_tests::kube::is_going(pod);
        if is_live {
            live.insert(uid)
        } else {
            live.remove(&uid)
        };
        most = most.max(live.len());
    }
    most
}
