//! What the benchmarks share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use nigari_tests::kube::{controller_pods, is_going};
use nigari_tests::{Api, Gate, Kind, Object, Test, Value, bare_pod, ensure, json, merged, module, wait_for};

use crate::replicas::Replicas;

pub const ROUNDS: usize = 9;
/// What the floor runs, unless a benchmark says otherwise.
pub const ENGINE: &str = "tofu init; tofu plan -out plan; tofu apply plan";

pub fn rounds(usual: usize) -> usize {
    setting("NIGARI_BENCH_ROUNDS", usual)
}

pub fn objects(usual: usize) -> usize {
    setting("NIGARI_BENCH_OBJECTS", usual)
}

fn setting(variable: &str, usual: usize) -> usize {
    let Ok(text) = std::env::var(variable) else { return usual };
    text.parse().ok().filter(|number| *number > 0).unwrap_or_else(|| panic!("{variable} must be 1 or more"))
}

/// How many runner pods the controller may have at once.
pub fn concurrency() -> usize {
    let pod = controller_pods().pop().expect("nigari is not deployed");
    let mut flags = pod["spec"]["containers"][0]["args"].as_array().into_iter().flatten();
    let limit = flags.find_map(|flag| flag.as_str()?.strip_prefix("--max-concurrent-runs=")?.parse().ok());
    limit.expect("the controller has no --max-concurrent-runs")
}

/// Calls `work` with each number below `count`, on so many threads.
pub fn in_parallel(threads: usize, count: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let numbers = || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|number| *number < count);
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(|| numbers().for_each(&work)))));
}

/// Says on standard error how long a step took.
pub fn step<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let (started, result) = (Instant::now(), work());
    eprintln!("    {what}: {:.1} s", started.elapsed().as_secs_f64());
    result
}

/// Makes an object's drift check due, as time would.
pub fn make_due(test: &Test, name: &str) {
    let patch = json!({"status": {"lastCheckedAt": "2000-01-01T00:00:00Z"}});
    test.api(Kind::TERRAFORM).text("PATCH", &format!("/{name}/status"), &patch.to_string()).unwrap();
}

pub fn has_applied(object: &Object, commit: &str) -> bool {
    object.is_ready() && object.text("/status/lastAppliedRevision").ends_with(commit)
}

/// No polls of Git beside the measurements.
pub fn quiet() -> Value {
    json!({"git": {"interval": "1h"}})
}

/// Times a bare pod that runs `engine` on an idle node.
pub fn floor(test: &Test, engine: &str) -> Duration {
    wait_for_idle_node(test);
    run_bare(test, "floor", &module::output("bench"), &[engine], json!([]))[0]
}

/// Runs `steps` in a bare pod, and returns when each ended, counted from the pod's creation. The pod reports that
/// itself: its phase would follow more than a second later.
pub fn run_bare(test: &Test, name: &str, module: &str, steps: &[&str], env: Value) -> Vec<Duration> {
    let gate = Gate::opened();
    let script = String::from_iter(steps.iter().map(|step| format!("{step}; {}\n", gate.command())));
    // As Kubernetes makes a pod by default, with a token volume.
    let mut pod = merged(bare_pod(module, &script), json!({"spec": {"automountServiceAccountToken": null}}));
    let variables = pod["spec"]["containers"][0]["env"].as_array_mut().unwrap();
    variables.extend(env.as_array().into_iter().flatten().cloned());
    let created = Instant::now();
    test.api(Kind::POD).create(name, pod);
    gate.wait_for_arrivals(steps.len());
    test.api(Kind::POD).delete(name);
    gate.arrivals().iter().map(|at| *at - created).collect()
}

/// Taking down the last pod would compete with starting the next.
pub fn wait_for_idle_node(test: &Test) {
    wait_for("the last pod to go", || {
        let pods = test.api(Kind::POD).list();
        ensure(pods.is_empty(), format!("{:?}", Vec::from_iter(pods.iter().map(Object::name))))
    });
}

/// What an earlier benchmark left would count in this one's memory, and take its CPU.
pub fn wait_for_quiet_cluster() {
    wait_for("earlier namespaces to go", || {
        let going = Api::cluster_wide(Kind::NAMESPACE).list().into_iter().find(is_going);
        going.map_or(Ok(()), |namespace| Err(namespace.name().to_owned()))
    });
    Replicas::find().wait_for_rest();
}

/// Prints a table of medians. The first case is the floor.
pub fn print<const N: usize>(title: &str, cases: [&str; N], mut times: [Vec<Duration>; N]) {
    times.iter_mut().for_each(|times| times.sort());
    let at = |times: &[Duration], index: usize| times[index].as_secs_f64();
    println!(
        "\n{title}, {ROUNDS} rounds\n\n| Case | Median | Range | Times the floor | Beyond the floor |\n|---|---|---|---|---|"
    );
    for (case, own) in cases.iter().zip(&times) {
        let (median, floor, least, most) =
            (at(own, ROUNDS / 2), at(&times[0], ROUNDS / 2), at(own, 0), at(own, ROUNDS - 1));
        println!(
            "| {case} | {median:.2} s | {least:.2} to {most:.2} s | {:.2} | {:+.2} s |",
            median / floor,
            median - floor
        );
    }
}
