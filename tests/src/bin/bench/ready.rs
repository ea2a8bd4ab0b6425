//! How long a new object takes to become Ready.

use std::time::{Duration, Instant};

use nigari_tests::{Kind, Repo, Test, Watch, json, module};

use crate::measure::{ROUNDS, floor, ordinary, print, quiet, wait_for_idle_node};

const ENGINE: &str = "tofu init; tofu plan -out plan; tofu apply plan";

pub fn run() {
    let test = Test::start_alone();
    let module = module::output("bench");
    let followed = test.repo(&[("main.tf", &module)]);

    // The first of each fills the page cache, and leaves an object that follows the repository.
    floor(&test, ENGINE, ordinary());
    test.auto("follower", &followed, quiet()).wait_ready();

    // The cases take turns, so that a busy spell of the machine falls on all of them.
    let mut times: [Vec<Duration>; 4] = Default::default();
    for round in 0..ROUNDS {
        let new = test.repo(&[("main.tf", &module)]);
        times[0].push(floor(&test, ENGINE, ordinary()));
        times[1].push(until_ready(&test, &format!("followed-{round}"), &followed));
        times[2].push(until_ready(&test, &format!("new-{round}"), &new));
        times[3].push(floor(&test, ENGINE, json!({})));
    }
    let cases = [
        "The floor",
        "nigari, in a repository that it follows",
        "nigari, in a new repository",
        "A bare pod with no volume",
    ];
    print("From creation until Ready (target: 2 times the floor)", cases, times);
}

fn until_ready(test: &Test, name: &str, repo: &Repo) -> Duration {
    wait_for_idle_node(test);
    let watch = Watch::start(&test.api(Kind::TERRAFORM));
    let created = Instant::now();
    test.auto(name, repo, quiet());
    watch.first("Ready", |object| object.name() == name && object.is_ready()).at - created
}
