//! What a soak counts and prints.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use nigari_tests::faults::oracle::Entry;
use nigari_tests::faults::{Fault, Moment, Subject};

#[derive(Default)]
pub struct Figures {
    /// The faults that really hit.
    pub hits: BTreeMap<(Fault, Moment), usize>,
    /// From the end of each fault until Ready, or until a plan waited for a person.
    pub times_to_rest: Vec<Duration>,
    /// Of plans that waited after a fault.
    pub approvals: usize,
    pub violations: Vec<String>,
    pub destroyed_objects: usize,
    /// These two are of the destroyed objects.
    pub empty_states: usize,
    applies: usize,
    pod_logs: usize,
    entries: Vec<Entry>,
}

impl Figures {
    pub fn add_subject(&mut self, subject: &Subject) {
        let entries = subject.entries();
        let plans =
            entries.iter().filter_map(|entry| if let Entry::Made { plan, .. } = entry { Some(plan) } else { None });
        self.applies += plans.collect::<HashSet<_>>().len();
        self.pod_logs += subject.pod_logs_read();
        self.entries.extend(entries);
        self.violations.extend(subject.violations.iter().map(|text| format!("{}: {text}", subject.app.name)));
    }

    /// Adds a lane's.
    pub fn add(&mut self, lane: Self) {
        lane.hits.into_iter().for_each(|(key, count)| *self.hits.entry(key).or_default() += count);
        self.times_to_rest.extend(lane.times_to_rest);
        self.approvals += lane.approvals;
        self.violations.extend(lane.violations);
        self.applies += lane.applies;
        self.pod_logs += lane.pod_logs;
        self.entries.extend(lane.entries);
    }

    pub fn print(&mut self, took: Duration) {
        println!("\n{:18}{}", "", Moment::ALL.map(|moment| format!("{:>9}", format!("{moment:?}"))).concat());
        for fault in Fault::LOCAL.into_iter().chain(Fault::CLUSTER_WIDE) {
            let counts = Moment::ALL.map(|moment| format!("{:9}", self.hits.get(&(fault, moment)).unwrap_or(&0)));
            println!("{:18}{}", format!("{fault:?}"), counts.concat());
        }
        let count = |wanted: fn(&Entry) -> bool| self.entries.iter().filter(|entry| wanted(entry)).count();
        let tainted =
            self.entries.iter().filter_map(|entry| if let Entry::Tainted(id) = entry { Some(id) } else { None });
        println!();
        for (what, number) in [
            ("Faults that hit", self.hits.values().sum()),
            ("Applies that made something", self.applies),
            ("Resources made", count(|entry| matches!(entry, Entry::Made { .. }))),
            ("  recorded as tainted", tainted.collect::<HashSet<_>>().len()),
            ("  named as possibly created", count(|entry| matches!(entry, Entry::AccountedFor(_)))),
            ("Approvals after a fault", self.approvals),
            ("Pod logs searched for secrets", self.pod_logs),
            ("Objects destroyed", self.destroyed_objects),
            ("  with a state Secret left", self.empty_states),
            ("Violations", self.violations.len()),
        ] {
            println!("{what:30}{number:6}");
        }
        self.times_to_rest.sort();
        if let Some(last) = self.times_to_rest.len().checked_sub(1) {
            let [median, high, most] = [50, 95, 100].map(|percent| self.times_to_rest[last * percent / 100]);
            println!("Time to rest: median {median:.1?}, 95th percentile {high:.1?}, longest {most:.1?}");
        }
        println!("The soak took {took:.0?}");
        self.violations.iter().for_each(|violation| println!("VIOLATION: {violation}"));
    }
}
