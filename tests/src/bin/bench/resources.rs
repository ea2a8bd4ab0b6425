//! A module of 5,000 resources, and whether the runner's cost grows faster than the module.

use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use nigari_tests::{Object, Test, json};

use crate::measure::{make_due, quiet, rounds, run_bare, wait_for_idle_node};
use crate::table::{Figure, Table, Target, Unit};
use crate::timeline::{self, Case, Timeline, from_start_of};

const SIZES: [usize; 2] = [500, 5_000];
/// One pod gives both floors. The last plan finds no change, or fails the pod.
const STEPS: [&str; 4] = ["tofu init", "tofu plan -out plan", "tofu apply plan", "tofu plan -detailed-exitcode"];
/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// The rounds of one kind of work on one size of module.
#[derive(Default)]
struct Rounds {
    case: Case,
    floors: Vec<Duration>,
    usages: Vec<Usage>,
}

/// What the runner's own process took, without the engine.
struct Usage {
    megabytes: f64,
    cpu_seconds: f64,
}

impl Rounds {
    fn floor(&self) -> Figure {
        Figure::times(self.floors.iter().copied())
    }

    fn memory(&self) -> Figure {
        Figure::new(Unit::Megabytes, self.usages.iter().map(|usage| usage.megabytes))
    }

    fn cpu(&self) -> Figure {
        Figure::new(Unit::Seconds, self.usages.iter().map(|usage| usage.cpu_seconds))
    }
}

fn module(size: usize) -> String {
    let input = r#"{ name = "item-${count.index}", tags = { team = "platform", digest = md5(count.index) } }"#;
    format!("resource \"terraform_data\" \"item\" {{\n  count = {size}\n  input = {input}\n}}\n")
}

pub fn run() {
    let (test, rounds) = (Test::start_alone(), rounds(1));
    let timeline = Timeline::start(&test);
    let [small, large] = SIZES.map(|size| {
        let [mut create, mut check] = <[Rounds; 2]>::default();
        for round in 0..rounds {
            wait_for_idle_node(&test);
            let ends = run_bare(&test, "floor", &module(size), &STEPS, json!([]));
            let [init, _, apply, clean_plan] = ends.try_into().unwrap();
            create.floors.push(apply);
            check.floors.push(init + (clean_plan - apply));

            let (name, repo) = (format!("of-{size}-{round}"), test.repo(&[("main.tf", &module(size))]));
            let begin = || from_start_of(|| test.auto(&name, &repo, quiet()));
            let usage = usage_of(&test, &format!("{name}-1"), || {
                timeline.time(&mut create.case, &name, begin, Object::is_ready);
            });
            create.usages.push(usage);
            let is_checked = |object: &Object| {
                let runs = &object["status"]["runs"];
                object.is_ready() && runs["count"] == 2 && runs["current"].is_null()
            };
            let usage = usage_of(&test, &format!("{name}-2"), || {
                timeline.time(&mut check.case, &name, || from_start_of(|| make_due(&test, &name)), is_checked);
            });
            check.usages.push(usage);
            assert_eq!(test.existing(&name).phases(), ["Applied", "NoChanges"]);
        }
        [create, check]
    });

    let mut table = Table::new(&format!("A module of 5,000 `terraform_data`, median and range of {rounds} rounds"));
    for ((work, small), large) in ["Create", "A clean drift check"].into_iter().zip(&small).zip(&large) {
        table.row(work, large.case.total(), Some(("The floor", &large.floor())), Target::Times(1.15));
        table.row(&format!("{work}, of 500"), small.case.total(), Some(("The floor", &small.floor())), Target::None);
        for (what, of_large, of_small, target) in [
            ("time", large.case.total(), small.case.total(), Target::Times(10.0)),
            ("the floor's time", large.floor(), small.floor(), Target::None),
            ("the runner's CPU time", large.cpu(), small.cpu(), Target::None),
            ("the runner's peak memory", large.memory(), small.memory(), Target::Times(10.0)),
        ] {
            table.row(&format!("{work}: {what}"), of_large, Some(("The same for 500", &of_small)), target);
        }
    }
    drop(table);
    timeline::print(&[("Create", &large[0].case), ("Check", &large[1].case)]);
}

/// Samples the runner of `run` during `work`. The host's `/proc` has the sandbox's processes too.
fn usage_of(test: &Test, run: &str, work: impl FnOnce()) -> Usage {
    let (arguments, is_done) = (format!("--namespace\0{}\0--run\0{run}\0", test.namespace), AtomicBool::new(false));
    let is_runner = |path: &PathBuf| fs::read_to_string(path.join("cmdline")).is_ok_and(|it| it.ends_with(&arguments));
    let sample = || {
        let (mut process, mut last) = (None, None);
        while !is_done.load(Relaxed) {
            process = process.or_else(|| fs::read_dir("/proc").unwrap().flatten().map(|it| it.path()).find(is_runner));
            last = process.as_deref().and_then(read_usage).or(last);
            thread::sleep(Duration::from_millis(20));
        }
        last.expect("the runner's process was not found")
    };
    thread::scope(|scope| {
        let sampler = scope.spawn(sample);
        let result = panic::catch_unwind(AssertUnwindSafe(work));
        is_done.store(true, Relaxed);
        result.unwrap_or_else(|cause| panic::resume_unwind(cause));
        sampler.join().unwrap()
    })
}

fn read_usage(process: &Path) -> Option<Usage> {
    let [status, stat] = ["status", "stat"].map(|name| fs::read_to_string(process.join(name)).unwrap_or_default());
    let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks = user_and_system.map(|field| field.parse::<f64>().ok()).sum::<Option<f64>>()?;
    Some(Usage { megabytes: kibibytes * 1024.0 / 1e6, cpu_seconds: ticks / TICKS_PER_SECOND })
}
