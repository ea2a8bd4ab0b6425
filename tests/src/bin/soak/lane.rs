//! Taking one repository's objects through their faults, and then deleting them.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use nigari_tests::faults::{Fault, Lengths, Remote, Subject, inflict};
use nigari_tests::{Test, json};

use crate::figures::Figures;
use crate::schedule::{Lane, Member, Round};

/// Faults of the whole cluster come one at a time. They also hit the other lanes, wherever those are.
static CLUSTER: Mutex<()> = Mutex::new(());

pub fn run(test: &Test, lane: &Lane) -> Figures {
    // Polls take processor time, of which a soak is short.
    let (remote, mut figures) = (Remote::create(test, "5s"), Figures::default());
    let subject = |it: &Member| Some(Subject::new(test, &remote, &it.name, it.engine, it.mode));
    let mut subjects = Vec::from_iter(lane.members.iter().map(subject));
    for round in &lane.rounds {
        attempt(&mut subjects[round.member], &mut figures, |subject, figures| play(round, &remote, subject, figures));
    }
    for subject in subjects.iter_mut().skip(lane.rounds.len()) {
        attempt(subject, &mut figures, |subject, _| subject.change_in_peace());
    }
    for (subject, member) in subjects.iter_mut().zip(&lane.members) {
        attempt(subject, &mut figures, |subject, _| {
            subject.app.patch(json!({"destroyResourcesOnDeletion": member.destroys}));
            subject.app.delete();
            subject.app.wait_gone();
            subject.check_deleted(member.destroys);
        });
    }
    subjects.iter().flatten().for_each(|subject| figures.add_subject(subject));
    figures
}

fn play(&Round { fault, moment, .. }: &Round, remote: &Remote, subject: &mut Subject, figures: &mut Figures) {
    let known = subject.violations.clone();
    let turn = Fault::CLUSTER_WIDE.contains(&fault).then(|| CLUSTER.lock().unwrap_or_else(PoisonError::into_inner));
    inflict(fault, Lengths::BRIEF, remote, &mut [(subject, moment)]);
    drop(turn);
    *figures.hits.entry((fault, moment)).or_default() += 1;

    let ended = Instant::now();
    let offer = subject.wait_for_rest();
    let time_to_rest = ended.elapsed();
    figures.times_to_rest.push(time_to_rest);
    if let Some(run) = &offer {
        figures.approvals += 1;
        subject.approve(run);
        subject.settle();
    }
    let rest = if offer.is_some() { "waited for a person" } else { "Ready" };
    println!("{}: {fault:?} in {moment:?}, {rest} after {time_to_rest:.1?}", subject.app.name);
    subject.violations.difference(&known).for_each(|violation| println!("  VIOLATION: {violation}"));
}

/// An object that is stuck is left as it is, to be looked at, and the others go on.
fn attempt(slot: &mut Option<Subject>, figures: &mut Figures, work: impl FnOnce(&mut Subject, &mut Figures)) {
    let Some(subject) = slot else { return };
    if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| work(subject, figures))) {
        subject.violations.insert(panic.downcast_ref::<String>().cloned().unwrap_or("a check panicked".into()));
        figures.add_subject(subject);
        *slot = None;
    }
}
