//! Many inits at once, of a provider that the mirror has not seen.

use std::time::{Duration, Instant};

use nigari_tests::registry::{self, Provider};
use nigari_tests::{Kind, Repo, Test, ensure, json, wait_for};

use crate::measure::{quiet, wait_for_idle_node};

const OBJECTS: usize = 50;
/// Less than the mirror waits for a silent server.
const LONGEST_HOLD: Duration = Duration::from_secs(25);

pub fn run() {
    let (test, provider) = (Test::start_alone(), Provider::unique());
    let archive = provider.publish("1.0.0", provider.real_program()).archive;
    let repo = test.repo(&[("main.tf", &provider.module("1.0.0"))]);
    test.with_controller(&[&format!("--max-concurrent-runs={OBJECTS}")], json!([]), || {
        println!("\n{OBJECTS} inits at once (target: all pass, with one download)\n");
        println!("| Case | Runners at once | Passed | Downloads | Requests answered | Requests dropped |\n|---|---|---|---|---|---|");
        // The download is held back, so that the inits pile up behind it.
        let at_once = registry::hold(&archive, || start(&test, &repo, "cold"));
        finish(&test, &provider, "The mirror is cold", at_once, 0);
        let earlier = registry::requests(&provider.namespace).len();
        registry::take_down(&provider.namespace);
        let at_once = start(&test, &repo, "down");
        finish(&test, &provider, "The registry is down", at_once, earlier);
        assert_eq!(registry::requests(&archive).len(), 1);
    });
}

/// Returns the most runs that were seen planning.
fn start(test: &Test, repo: &Repo, prefix: &str) -> usize {
    wait_for_idle_node(test);
    let (began, mut most) = (Instant::now(), 0);
    (0..OBJECTS).for_each(|index| drop(test.auto(&format!("{prefix}-{index}"), repo, quiet())));
    wait_for("the runners to start", || {
        most = most.max(test.api(Kind::RUN).list().iter().filter(|run| run.phase() == "Planning").count());
        ensure(most == OBJECTS || began.elapsed() > LONGEST_HOLD, most)
    });
    most
}

fn finish(test: &Test, provider: &Provider, case: &str, at_once: usize, earlier_requests: usize) {
    wait_for("all to be Ready", || {
        let waiting = test.api(Kind::TERRAFORM).list().into_iter().find(|object| !object.is_ready());
        waiting.map_or(Ok(()), |object| Err(object.message()))
    });
    let failed = test.api(Kind::RUN).list().into_iter().find(|run| run.phase() != "Applied");
    assert!(failed.is_none(), "{}", failed.unwrap().0);
    let requests = registry::requests(&provider.namespace).split_off(earlier_requests);
    let downloads = requests.iter().filter(|request| request.path.ends_with(".zip")).count();
    let answered = requests.iter().filter(|request| request.was_served).count();
    println!("| {case} | {at_once} | {OBJECTS} | {downloads} | {answered} | {} |", requests.len() - answered);
}
