//! Taking one repository's objects through their faults, and then deleting them.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::Instant;

use nigari_tests::faults::{Fault, Lengths, Remote, Subject, inflict};
use nigari_tests::{Kind, Object, Test, ensure, wait_for};

use crate::figures::Figures;
use crate::schedule::{Lane, Member, Round};

/// Faults of the whole cluster come one at a time. They also hit the other lanes, wherever those are.
static CLUSTER: Mutex<()> = Mutex::new(());

/// New keys replan every object, which would take the place of the runs that other lanes hold. So that fault waits
/// until those lanes are between rounds, and they wait for it.
static KEYS: RwLock<()> = RwLock::new(());

pub fn run(test: &Test, lane: &Lane) -> Figures {
    // Polls take processor time, of which a soak is short.
    let (remote, mut figures) = (Remote::create(test, "5s"), Figures::default());
    let subject = |it: &Member| Some(Subject::new(test, &remote, &it.name, it.engine, it.mode));
    let mut subjects = Vec::from_iter(lane.members.iter().map(subject));
    for round in &lane.rounds {
        let subject = &mut subjects[round.member];
        if round.fault == Fault::KeysLost {
            let _alone = KEYS.write().unwrap_or_else(PoisonError::into_inner);
            attempt(subject, &mut figures, |subject, figures| {
                let before = test.api(Kind::TERRAFORM).list();
                play(round, &remote, subject, figures);
                wait_until_replanned(test, &before);
            });
        } else {
            beside_others(|| attempt(subject, &mut figures, |subject, figures| play(round, &remote, subject, figures)));
        }
    }
    for subject in subjects.iter_mut().skip(lane.rounds.len()) {
        beside_others(|| attempt(subject, &mut figures, |subject, _| subject.change_in_peace()));
    }
    for (subject, member) in subjects.iter_mut().zip(&lane.members) {
        beside_others(|| attempt(subject, &mut figures, |subject, _| subject.delete(member.destroys)));
    }
    subjects.iter().flatten().for_each(|subject| figures.add_subject(subject));
    figures
}

fn beside_others(work: impl FnOnce()) {
    let _shared = KEYS.read().unwrap_or_else(PoisonError::into_inner);
    work();
}

fn wait_until_replanned(test: &Test, before: &[Object]) {
    let runs = |object: &Object| object["status"]["runs"]["count"].as_u64();
    for old in before {
        wait_for(&format!("{} to be planned under the new keys", old.name()), || {
            let object = test.api(Kind::TERRAFORM).get(old.name());
            let is_idle = object.is_ready() && object["status"]["runs"]["current"].is_null();
            ensure(is_idle && runs(&object) > runs(old), object.message())
        });
    }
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
