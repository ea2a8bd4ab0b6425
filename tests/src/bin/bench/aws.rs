//! One IAM user through the real AWS provider, where each call of the engine costs seconds.

use nigari_tests::registry::Provider;
use nigari_tests::{Object, Test, json, merged, moto};

use crate::measure::{make_due, quiet, rounds, run_bare, step};
use crate::ready::time_approval;
use crate::table::{Figure, Table, Target};
use crate::timeline::{self, Case, Timeline, from_start_of};

/// One pod gives all three floors. The last plan finds no change, or fails the pod.
const STEPS: [&str; 4] = ["tofu init", "tofu plan -out plan", "tofu apply plan", "tofu plan -detailed-exitcode"];

pub fn run() {
    let (test, rounds) = (Test::start_alone(), rounds(3));
    let module = |name: &str| {
        format!("{}\nresource \"aws_iam_user\" \"ci\" {{\n  name = \"{}-{name}\"\n}}\n", moto::PROVIDER, test.namespace)
    };
    let names = (0..rounds).flat_map(|round| [format!("manual-{round}"), format!("new-{round}")]);
    let mut files = Vec::from_iter(names.map(|name| (format!("{name}/main.tf"), module(&name))));
    let zipped = Provider::named("aws");
    step("Publishing the provider", || drop(zipped.publish("1.0.0", zipped.real_program())));
    for name in (0..=rounds).map(|round| format!("zipped-{round}")) {
        files.push((format!("{name}/main.tf"), zipped.requirement("1.0.0") + &module(&name)));
    }
    let repo = test.repo(&Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))));
    let env = json!([{"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}]);
    let spec = |name: &str| merged(quiet(), json!({"path": name, "runnerPodTemplate": {"spec": {"env": env}}}));
    let timeline = Timeline::start(&test);

    // These also warm the caches.
    let waiting = (0..rounds).map(|round| format!("manual-{round}"));
    let waiting = Vec::from_iter(waiting.map(|name| test.terraform(&name, &repo, spec(&name))));
    step("Making the plans to approve", || waiting.iter().for_each(|object| drop(object.wait_plan(""))));

    let first = format!("zipped-{rounds}");
    step("Filling the mirror", || drop(test.auto(&first, &repo, spec(&first)).wait_ready()));

    let [mut floor, mut create, mut check, mut approval, mut mirrored] = <[Case; 5]>::default();
    let (mut floors_of_check, mut floors_of_approval) = (Vec::new(), Vec::new());
    for (round, manual) in waiting.iter().enumerate() {
        timeline.time_floor(&mut floor, || {
            let ends = run_bare(&test, "floor", &module(&format!("floor-{round}")), &STEPS, env.clone());
            let [init, plan, apply, clean_plan] = ends.try_into().unwrap();
            floors_of_check.push(init + (clean_plan - apply));
            floors_of_approval.push(init + (apply - plan));
            apply
        });

        let name = format!("new-{round}");
        timeline.time(&mut create, &name, || from_start_of(|| test.auto(&name, &repo, spec(&name))), Object::is_ready);

        let is_checked = |object: &Object| {
            let runs = &object["status"]["runs"];
            object.is_ready() && runs["count"] == 2 && runs["current"].is_null()
        };
        timeline.time(&mut check, &name, || from_start_of(|| make_due(&test, &name)), is_checked);

        assert_eq!(test.existing(&name).phases(), ["Applied", "NoChanges"]);

        time_approval(&test, &timeline, &mut approval, manual);

        let name = format!("zipped-{round}");
        timeline.time(
            &mut mirrored,
            &name,
            || from_start_of(|| test.auto(&name, &repo, spec(&name))),
            Object::is_ready,
        );
    }

    let mut table =
        Table::new(&format!("One IAM user, with the AWS provider unpacked, median and range of {rounds} rounds"));
    for (work, case, baseline, most) in [
        ("Create, until Ready", &create, ("The floor", &floor.total()), 1.2),
        ("A clean drift check", &check, ("A bare init and plan", &Figure::times(floors_of_check)), 1.1),
        ("Approval, until applied", &approval, ("A bare init and apply", &Figure::times(floors_of_approval)), 1.2),
    ] {
        table.row(work, case.total(), Some(baseline), Target::Times(most));
    }
    let work = "Create, with the provider zipped in the mirror";
    table.row(work, mirrored.total(), Some(("The floor", &floor.total())), Target::None);
    drop(table);
    timeline::print(&[("Create", &create), ("Check", &check), ("Approval", &approval), ("The floor", &floor)]);
}
