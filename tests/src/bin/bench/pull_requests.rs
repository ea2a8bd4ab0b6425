//! How soon a pull request has its plan, and what an idle repository costs its forge.

use std::time::{Duration, Instant};

use nigari_forges::TestForge;
use nigari_tests::forge::{Gitea, wait_comment};
use nigari_tests::{Test, json, module};

use crate::measure::{ROUNDS, floor, objects, print, quiet, wait_for_idle_node};
use crate::replicas::Replicas;
use crate::seed::{self, Fleet};

pub fn push_to_comment() {
    let test = Test::start_alone();
    let forge = Gitea::new(&test, &[("main.tf", &module::output("base"))]);
    forge.add_webhook();
    test.planned("app", &forge, quiet()).wait_ready();
    forge.commit("change", &[("main.tf", &module::output("first"))]);
    let pull = forge.open_pull("change");
    wait_comment(&forge, pull, &["\"first\""]);

    let mut times: [Vec<Duration>; 2] = Default::default();
    for value in (0..ROUNDS).map(|round| format!("round {round}")) {
        times[0].push(floor(&test, "tofu init; tofu plan -out plan; tofu show plan"));
        wait_for_idle_node(&test);
        forge.push_to_pull(pull, &[("main.tf", &module::output(&value))]);
        let pushed = Instant::now();
        wait_comment(&forge, pull, &[&value]);
        times[1].push(pushed.elapsed());
    }
    let cases = ["The floor: init, plan and show", "nigari, with Gitea's webhook"];
    print("From the end of a push until the comment has its plan (target: 2 s beyond the floor)", cases, times);
}

pub fn idle_cost() {
    const WINDOW: Duration = Duration::from_secs(20);
    let test = Test::start_alone();
    let places = [&test, &test.another_namespace()];
    let forges = [(1, places[0]), (objects(200), places[1])].map(|(count, place)| {
        let forge = Gitea::new(place, &[]);
        seed::push_folders(&forge.repo, count, &module::output("bench"));
        forge.commit("docs", &[("README.md", "An open pull request")]);
        forge.open_pull("docs");
        place.planned(&seed::name(0), &forge, json!({"path": seed::name(0), "git": {"interval": "2s"}})).wait_ready();
        (count, forge)
    });
    let fleet = Fleet::of(&test, places[1], forges[1].0);
    test.without_controller(|| fleet.seed(&forges[1].1.repo, seed::Extent::Whole));
    fleet.wait_until_looked_at();
    Replicas::find().wait_for_rest();
    fleet.assert_up_to_date();
    let requests = || forges.each_ref().map(|(_, forge)| (forge.api_requests(), forge.git_requests()));
    let before = requests();
    std::thread::sleep(WINDOW);
    println!(
        "\nRequests to Gitea in {WINDOW:?}, for an idle repository with one open pull request, polled every 2 s\n"
    );
    println!("| Objects | API requests | Git requests |\n|---|---|---|");
    for (((count, _), before), after) in forges.iter().zip(before).zip(requests()) {
        println!("| {count} | {} | {} |", after.0 - before.0, after.1 - before.1);
    }
}
