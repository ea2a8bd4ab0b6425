//! What the benchmarks share.

use std::time::{Duration, Instant};

use nigari_tests::{Gate, Kind, Object, Test, Value, bare_pod, ensure, json, merged, module, wait_for};

pub const ROUNDS: usize = 9;

/// No polls of Git beside the measurements.
pub fn quiet() -> Value {
    json!({"git": {"interval": "1h"}})
}

/// Times a bare pod that runs `engine`, with `spec` merged into its own. The pod reports the engine's exit itself: its
/// phase would follow more than a second later.
pub fn floor(test: &Test, engine: &str, spec: Value) -> Duration {
    wait_for_idle_node(test);
    let finish = Gate::opened();
    let pod = bare_pod(&module::output("bench"), &format!("{engine}; {}", finish.command()));
    let created = Instant::now();
    test.api(Kind::POD).create("floor", merged(pod, json!({"spec": spec})));
    finish.wait_for_arrivals(1);
    test.api(Kind::POD).delete("floor");
    finish.arrivals()[0] - created
}

/// A pod as Kubernetes makes it by default, with a token volume.
pub fn ordinary() -> Value {
    json!({"automountServiceAccountToken": null})
}

/// Taking down the last pod would compete with starting the next.
pub fn wait_for_idle_node(test: &Test) {
    wait_for("the last pod to go", || {
        let pods = test.api(Kind::POD).list();
        ensure(pods.is_empty(), format!("{:?}", Vec::from_iter(pods.iter().map(Object::name))))
    });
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
