//! When watches saw each step of a run, on a node that does nothing else.

use std::time::{Duration, Instant};

use nigari_tests::sandbox::CONTROLLER_NAMESPACE;
use nigari_tests::{Api, Change, Kind, Object, Test, Watch, wait_for};

use crate::measure::wait_for_idle_node;
use crate::table::Figure;

const STEPS: [&str; 10] = [
    "Webhook received",
    "Object created",
    "Run created",
    "Pod created",
    "Container started",
    "Planning",
    "Planned",
    "Applying",
    "Applied, or NoChanges",
    "Ready, or the floor's engine exits",
];

/// The time of each of [`STEPS`] that happened.
type Sample = [Option<Duration>; STEPS.len()];

/// The rounds of one kind of work.
#[derive(Default)]
pub struct Case(Vec<Sample>);

impl Case {
    pub fn total(&self) -> Figure {
        Figure::times(self.0.iter().filter_map(|[.., end]| *end))
    }
}

pub struct Timeline<'a> {
    test: &'a Test,
    objects: Watch,
    runs: Watch,
    pods: Watch,
    /// The kubelet's Event comes at once. The pod's status follows up to a second later.
    starts: Watch,
    webhooks: Watch,
}

impl<'a> Timeline<'a> {
    pub fn start(test: &'a Test) -> Self {
        let [objects, runs, pods] = [Kind::TERRAFORM, Kind::RUN, Kind::POD].map(|kind| Watch::start(&test.api(kind)));
        let starts = Watch::select(&test.api(Kind::EVENT), "reason=Started");
        let at_home = Api::namespaced(Kind::CONFIG_MAP, CONTROLLER_NAMESPACE);
        let webhooks = Watch::select(&at_home, "metadata.name=nigari-last-webhook");
        Self { test, objects, runs, pods, starts, webhooks }
    }

    /// Adds a round, from the moment that `cause` returns until a change leaves the object `is_done`.
    pub fn time(
        &self,
        case: &mut Case,
        name: &str,
        cause: impl FnOnce() -> Instant,
        is_done: impl Fn(&Object) -> bool,
    ) {
        wait_for_idle_node(self.test);
        let start = cause();
        let is_end = |change: &Change| change.object.name() == name && is_done(&change.object);
        let end = wait_for(&format!("{name} to be done"), || {
            first(&self.objects, start, is_end).ok_or_else(|| self.test.existing(name).get().message())
        });
        // A phase that the run was in before, as when it is approved, is not a step.
        let reached = |phase: &str| {
            self.runs.read(|all| {
                let run = all.iter().rfind(|it| it.kind == "ADDED" && it.object["spec"]["terraform"] == name)?;
                let reached =
                    all.iter().find(|it| it.object.uid() == run.object.uid() && it.object.phase() == phase)?;
                reached.at.checked_duration_since(start)
            })
        };
        let [object, run, pod, container] = self.creations(start);
        let [planning, planned, applying] = ["Planning", "Planned", "Applying"].map(reached);
        let ended = reached("Applied").or(reached("NoChanges"));
        let webhook = first(&self.webhooks, start, |_| true);
        case.0.push([webhook, object, run, pod, container, planning, planned, applying, ended, Some(end)]);
    }

    /// Adds a round of a bare pod. `run` returns how long that took.
    pub fn time_floor(&self, case: &mut Case, run: impl FnOnce() -> Duration) {
        wait_for_idle_node(self.test);
        let (start, end) = (Instant::now(), run());
        let [.., pod, container] = self.creations(start);
        case.0.push([None, None, None, pod, container, None, None, None, None, Some(end)]);
    }

    fn creations(&self, start: Instant) -> [Option<Duration>; 4] {
        [&self.objects, &self.runs, &self.pods, &self.starts].map(|watch| first(watch, start, |it| it.kind == "ADDED"))
    }
}

fn first(watch: &Watch, start: Instant, wanted: impl Fn(&Change) -> bool) -> Option<Duration> {
    watch.read(|all| all.iter().find(|change| change.at >= start && wanted(change)).map(|change| change.at - start))
}

/// For [`Timeline::time`]: does `work`, and returns when it began.
pub fn from_start_of<T>(work: impl FnOnce() -> T) -> Instant {
    let start = Instant::now();
    work();
    start
}

pub fn print(cases: &[(&str, &Case)]) {
    println!("\nWhen watches saw each step, in median milliseconds\n");
    println!("| Step | {} |", Vec::from_iter(cases.iter().map(|case| case.0)).join(" | "));
    println!("|---|{}", "---|".repeat(cases.len()));
    for (index, step) in STEPS.iter().enumerate() {
        let cell = |(_, case): &(&str, &Case)| match Vec::from_iter(case.0.iter().filter_map(|it| it[index])) {
            times if times.is_empty() => String::new(),
            times => format!("{:.0}", Figure::times(times).median() * 1e3),
        };
        println!("| {step} | {} |", Vec::from_iter(cases.iter().map(cell)).join(" | "));
    }
}
