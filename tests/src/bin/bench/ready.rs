//! How long one small module takes to be applied after its creation, a push and an approval.

use std::time::Instant;

use nigari_tests::forge::Gitea;
use nigari_tests::{Kind, Object, Terraform, Test, json, module};

use crate::measure::{ENGINE, has_applied, quiet, rounds, run_bare};
use crate::table::{Table, Target};
use crate::timeline::{self, Case, Timeline, from_start_of};

pub fn run() {
    let (test, rounds, module) = (Test::start_alone(), rounds(5), module::output("bench"));
    let (followed, pushed_to) = (test.repo(&[("main.tf", &module)]), Gitea::new(&test, &[("main.tf", &module)]));
    pushed_to.add_webhook();
    let timeline = Timeline::start(&test);

    // These also fill the page cache, and make nigari follow the repository.
    let pushed = test.auto("pushed", &pushed_to.repo, quiet());
    let waiting =
        Vec::from_iter((0..rounds).map(|round| test.terraform(&format!("manual-{round}"), &followed, quiet())));
    pushed.wait_ready();
    waiting.iter().for_each(|object| drop(object.wait_plan("")));

    // The cases take turns, so that a busy spell of the machine falls on all of them.
    let [mut floor, mut create, mut push, mut approval] = <[Case; 4]>::default();
    for (round, manual) in waiting.iter().enumerate() {
        timeline.time_floor(&mut floor, || run_bare(&test, "floor", &module, &[ENGINE], json!([]))[0]);

        let name = format!("new-{round}");
        timeline.time(&mut create, &name, || from_start_of(|| test.auto(&name, &followed, quiet())), Object::is_ready);

        let commit = pushed_to.repo.commit(&[("main.tf", &module::output(&format!("round {round}")))]);
        let send = || {
            pushed_to.repo.git(&["push", "origin", "HEAD"]);
            Instant::now()
        };
        timeline.time(&mut push, &pushed.name, send, |object| has_applied(object, &commit));

        time_approval(&test, &timeline, &mut approval, manual);
    }

    let mut table = Table::new(&format!("One `terraform_data`, median and range of {rounds} rounds"));
    let works = ["Create, until Ready", "Push with a webhook, until applied", "Approval, until applied"];
    for (work, case) in works.into_iter().zip([&create, &push, &approval]) {
        table.row(work, case.total(), Some(("The floor", &floor.total())), Target::Times(1.4));
    }
    drop(table);
    timeline::print(&[("Create", &create), ("Push", &push), ("Approval", &approval), ("The floor", &floor)]);
}

/// Times the one write that approves the object's waiting plan, until the object is Ready.
pub fn time_approval(test: &Test, timeline: &Timeline, case: &mut Case, object: &Terraform) {
    let plan = object.wait_plan("");
    let (run, patch) = (object.run_of(&plan), json!({"spec": {"approval": {"planId": plan, "by": "admin"}}}));
    let approve = || from_start_of(|| test.api(Kind::RUN).patch(run.name(), patch));
    timeline.time(case, &object.name, approve, |it| it.is_ready() && it["status"]["plan"]["lastApplied"] == plan);
}
