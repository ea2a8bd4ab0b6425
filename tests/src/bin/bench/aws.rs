//! One IAM user through the real AWS provider, where each call of the engine costs seconds.

use std::time::Duration;

use nigari_tests::registry::{self, Provider};
use nigari_tests::{Object, Test, json, merged, moto};

use crate::measure::{make_due, quiet, rounds, run_bare, step, wait_for_idle_node};
use crate::ready::time_approval;
use crate::table::{Figure, Table, Target};
use crate::timeline::{self, Case, Timeline, from_start_of};

/// One pod gives all three baselines. The last plan finds no change, or fails the pod.
const STEPS: [&str; 4] = [
    "echo \"$CONFIG\" >/tmp/cli.tfrc; tofu init",
    "tofu plan -out plan",
    "tofu apply plan",
    "tofu plan -detailed-exitcode",
];

/// What a bare pod takes to create, to check, and to apply a plan.
#[derive(Default)]
struct Baselines([Vec<Duration>; 3]);

impl Baselines {
    /// Returns the time to create.
    fn add(&mut self, ends: Vec<Duration>) -> Duration {
        let [init, plan, apply, clean_plan] = ends.try_into().unwrap();
        let times = [apply, init + (clean_plan - apply), init + (apply - plan)];
        self.0.iter_mut().zip(times).for_each(|(all, time)| all.push(time));
        apply
    }
}

pub fn run() {
    let (test, rounds, provider) = (Test::start_alone(), rounds(3), Provider::named("aws"));
    step("Publishing the provider", || drop(provider.publish("1.0.0", provider.real_program())));
    // Without a requirement, the engine takes the provider that is unpacked on the node.
    let unpacked = |name: &str| {
        format!("{}\nresource \"aws_iam_user\" \"ci\" {{\n  name = \"{}-{name}\"\n}}\n", moto::PROVIDER, test.namespace)
    };
    let published = |name: &str| provider.requirement("1.0.0") + &unpacked(name);
    let names = (0..rounds).flat_map(|round| [format!("manual-{round}"), format!("new-{round}")]);
    let mut files =
        Vec::from_iter(names.chain(["first".into()]).map(|name| (format!("{name}/main.tf"), published(&name))));
    let names = (0..rounds).map(|round| format!("unpacked-{round}"));
    files.extend(names.map(|name| (format!("{name}/main.tf"), unpacked(&name))));
    let repo = test.repo(&Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))));

    let no_metadata = json!({"name": "AWS_EC2_METADATA_DISABLED", "value": "true"});
    let spec =
        |name: &str| merged(quiet(), json!({"path": name, "runnerPodTemplate": {"spec": {"env": [no_metadata]}}}));
    let (host, url) = (registry::HOST, registry::url());
    let config = format!("host {host:?} {{\n services = {{ \"providers.v1\" = \"{url}/v1/providers/\" }}\n}}");
    let bare_env = json!([
        no_metadata, {"name": "CONFIG", "value": config}, {"name": "TF_CLI_CONFIG_FILE", "value": "/tmp/cli.tfrc"},
    ]);
    let timeline = Timeline::start(&test);
    let time_creation = |case: &mut Case, name: &str| {
        timeline.time(case, name, || from_start_of(|| test.auto(name, &repo, spec(name))), Object::is_ready);
    };

    let [mut first, mut floor, mut create, mut check, mut approval, mut on_node] = <[Case; 6]>::default();
    time_creation(&mut first, "first");
    provider.wait_until_repacked("1.0.0");

    let [mut floors, mut downloads] = <[Baselines; 2]>::default();
    for round in 0..rounds {
        let bare = |module: String| run_bare(&test, "bare", &module, &STEPS, bare_env.clone());
        timeline.time_floor(&mut floor, || floors.add(bare(unpacked(&format!("floor-{round}")))));

        let name = format!("new-{round}");
        time_creation(&mut create, &name);
        let is_checked = |object: &Object| {
            let runs = &object["status"]["runs"];
            object.is_ready() && runs["count"] == 2 && runs["current"].is_null()
        };
        timeline.time(&mut check, &name, || from_start_of(|| make_due(&test, &name)), is_checked);
        assert_eq!(test.existing(&name).phases(), ["Applied", "NoChanges"]);

        let name = format!("manual-{round}");
        time_approval(&test, &timeline, &mut approval, &test.terraform(&name, &repo, spec(&name)));

        time_creation(&mut on_node, &format!("unpacked-{round}"));
        wait_for_idle_node(&test);
        downloads.add(bare(published(&format!("download-{round}"))));
    }

    let mut table = Table::new(&format!(
        "One IAM user, with the AWS provider from the mirror, median and range of {rounds} rounds"
    ));
    let [floors, downloads] = [floors, downloads].map(|baselines| baselines.0.map(Figure::times));
    let works = [
        ("Create, until Ready", &create, "Init, plan and apply"),
        ("A clean drift check", &check, "Init and plan"),
        ("Approval, until applied", &approval, "Init and apply"),
    ];
    for (baselines, how, most) in [(&floors, "unpacked", 1.25), (&downloads, "downloaded", 1.0)] {
        for ((work, case, commands), baseline) in works.iter().zip(baselines) {
            let meaning = format!("{commands}, with the provider {how}");
            table.row(work, case.total(), Some((&meaning, baseline)), Target::Times(most));
        }
    }
    let (meaning, work) = ("Init, plan and apply, with the provider downloaded", "Create, with the mirror empty");
    table.row(work, first.total(), Some((meaning, &downloads[0])), Target::None);
    let work = "Create, with the provider unpacked on the node";
    table.row(work, on_node.total(), Some(("The floor", &floors[0])), Target::None);
    drop(table);
    timeline::print(&[("Create", &create), ("Check", &check), ("Approval", &approval), ("The floor", &floor)]);
}
