//! How long a new object takes to become Ready, over the floor: a bare pod that runs only init, plan and apply.

use std::time::{Duration, Instant};

use nigari_tests::{Gate, Kind, Object, Repo, Test, Value, Watch, bare_pod, ensure, json, module, wait_for};

const ROUNDS: usize = 9;
/// The most that the ratio may be.
const TARGET: f64 = 2.0;

fn main() {
    let test = Test::start_alone();
    let module = module::output("bench");
    let followed = test.repo(&[("main.tf", &module)]);

    // The first of each fills the page cache, and leaves an object that follows the repository.
    floor(&test, "floor");
    test.auto("follower", &followed, quiet()).wait_ready();

    // The cases take turns, so that a busy spell of the machine falls on all of them.
    let mut times: [Vec<Duration>; 3] = Default::default();
    for round in 0..ROUNDS {
        let new = test.repo(&[("main.tf", &module)]);
        times[0].push(floor(&test, &format!("floor-{round}")));
        times[1].push(until_ready(&test, &format!("followed-{round}"), &followed));
        times[2].push(until_ready(&test, &format!("new-{round}"), &new));
    }

    times.iter_mut().for_each(|times| times.sort());
    let median = |times: &[Duration]| times[ROUNDS / 2].as_secs_f64();
    println!("\nFrom creation until Ready: one terraform_data, {ROUNDS} rounds, target {TARGET:.1} times the floor\n");
    println!("| Case | Median | Range | Over the floor |\n|---|---|---|---|");
    let cases = ["The floor", "A repository that is already followed", "A new repository"];
    for (case, case_times) in cases.iter().zip(&times) {
        let (least, most) = (case_times[0].as_secs_f64(), case_times[ROUNDS - 1].as_secs_f64());
        let (median, floor) = (median(case_times), median(&times[0]));
        println!("| {case} | {median:.2} s | {least:.2} to {most:.2} s | {:.2} |", median / floor);
    }
}

/// No polls of Git beside the measurements.
fn quiet() -> Value {
    json!({"git": {"interval": "1h"}})
}

fn until_ready(test: &Test, name: &str, repo: &Repo) -> Duration {
    wait_for_idle_node(test);
    let watch = Watch::start(&test.api(Kind::TERRAFORM));
    let created = Instant::now();
    test.auto(name, repo, quiet());
    watch.first("Ready", |object| object.name() == name && object.is_ready()).at - created
}

/// The pod reports the engine's exit itself: its phase would follow more than a second later.
fn floor(test: &Test, name: &str) -> Duration {
    wait_for_idle_node(test);
    let finish = Gate::opened();
    let engine = "tofu init; tofu plan -out plan; tofu apply plan";
    let pod = bare_pod(&module::output("bench"), &format!("{engine}; {}", finish.command()));
    let created = Instant::now();
    test.api(Kind::POD).create(name, pod);
    finish.wait_for_arrivals(1);
    test.api(Kind::POD).delete(name);
    finish.arrivals()[0] - created
}

/// Taking down the last pod would compete with starting the next.
fn wait_for_idle_node(test: &Test) {
    wait_for("the last pod to go", || {
        let pods = test.api(Kind::POD).list();
        ensure(pods.is_empty(), format!("{:?}", Vec::from_iter(pods.iter().map(Object::name))))
    });
}
