//! `nigari find` in a large fleet, beside `kubectl get` of the same objects.

use std::time::{Duration, Instant};

use nigari_tests::{Test, json, module};

use crate::measure::{ROUNDS, objects, print};
use crate::replicas::Replicas;
use crate::seed::{self, Extent, Fleet};

const RESOURCES: usize = 100;

pub fn run() {
    let (test, count) = (Test::start_alone(), objects(1_000));
    let servers = format!("resource \"terraform_data\" \"server\" {{ count = {} }}\n", RESOURCES - 1);
    let repo = test.repo(&[("README.md", "")]);
    seed::push_folders(&repo, count, &(module::output("bench") + &servers));
    test.auto(&seed::name(0), &repo, json!({"path": seed::name(0)}));
    let fleet = Fleet::of(&test, &test, count);
    test.without_controller(|| fleet.seed(&repo, Extent::WithoutHistory));
    fleet.wait_until_looked_at();
    Replicas::find().wait_for_rest();

    let timed = |lines: usize, command: &dyn Fn() -> String| {
        let started = Instant::now();
        let (text, took) = (command(), started.elapsed());
        assert_eq!(text.lines().count(), lines, "{text:.500}");
        took
    };
    // The first search at each replica reads the objects and their lists. Those rounds count, and show in the range.
    let mut times: [Vec<Duration>; 3] = Default::default();
    for _ in 0..ROUNDS {
        times[0].push(timed(count + 1, &|| test.kubectl(&["get", "terraforms"])));
        times[1].push(timed(count + 1, &|| test.cli("find 'server[42]'").ok()));
        times[2].push(timed(1, &|| test.cli("find i-0123456789abcdef0").ok()));
    }
    let cases = ["The floor: `kubectl get terraforms`", "An address that every object has", "An id that none has"];
    print(
        &format!("`nigari find` in {count} objects of {RESOURCES} resources (target: under the floor)"),
        cases,
        times,
    );
}
