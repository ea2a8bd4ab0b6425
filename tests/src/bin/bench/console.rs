//! The console's largest pages, beside `kubectl get` of the same objects.

use std::time::{Duration, Instant};

use nigari_tests::console::Visitor;
use nigari_tests::{Kind, Test, ensure, json, wait_for};

use crate::measure::{ROUNDS, print, quiet};

const OBJECTS: usize = 1_000;
const RESOURCES: usize = 2_000;

pub fn run() {
    let test = Test::start_alone();
    let module = format!(
        "resource \"terraform_data\" \"server\" {{\n  count = {RESOURCES}\n  \
         input = {{ name = \"server-${{count.index}}\", size = \"t3.small\", zone = \"a\" }}\n}}\n"
    );
    let repo = test.repo(&[("main.tf", &module)]);
    let large = test.terraform("large", &repo, quiet());
    for number in 1..OBJECTS {
        test.terraform(&format!("stack-{number}"), &repo, json!({"suspend": true}));
    }
    let plan = format!("/runs/{}/{}", test.namespace, large.run_of(&large.wait_plan("")).name());
    let objects = test.api(Kind::TERRAFORM);
    wait_for("every object's status", || ensure(objects.list().iter().all(|it| it.is_observed()), "some lack one"));
    let viewer = Visitor::with_role(&test, "viewer", "nigari-viewer");

    let timed = |part: &str, count: usize, fetch: &dyn Fn() -> String| {
        let started = Instant::now();
        let (text, took) = (fetch(), started.elapsed());
        assert_eq!(text.matches(part).count(), count, "{part}");
        took
    };
    // A replica's first visit starts its watch. That round is counted, and shows in the range.
    let mut times: [Vec<Duration>; 3] = Default::default();
    for _ in 0..ROUNDS {
        times[0].push(timed("\n", OBJECTS, &|| test.kubectl(&["get", "terraforms"])));
        times[1].push(timed(r#"<a class="name""#, OBJECTS, &|| viewer.get("/").body));
        times[2].push(timed("t3.small", RESOURCES, &|| viewer.get(&plan).body));
    }
    let cases = ["The floor: `kubectl get terraforms`", "The fleet, with 1,000 objects", "A plan of 2,000 resources"];
    print("Until the last byte of a console page (target: under the floor)", cases, times);
}
