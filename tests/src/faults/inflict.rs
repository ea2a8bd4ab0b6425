//! Bringing objects to their moments, and then one fault upon them.

use std::any::Any;
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::container::Container;
use super::outages::{self, ApiServerAway, ControllerKilled};
use super::{Fault, Moment, Remote, Subject};
use crate::Kind;

/// How long a pod that was hit stays held, so that the kubelet's signal finds it at its moment.
const LINGER: Duration = Duration::from_secs(2);

/// How long the faults last that end by themselves.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub api_server_away: Duration,
    pub cut_off: Duration,
    pub forge_down: Duration,
}

impl Lengths {
    pub const BRIEF: Self = Self::seconds(10, 5, 3);
    /// Long enough for leases to run out and for connections to be given up.
    pub const FULL: Self = Self::seconds(60, 20, 10);

    const fn seconds(api_server_away: u64, cut_off: u64, forge_down: u64) -> Self {
        Self {
            api_server_away: Duration::from_secs(api_server_away),
            cut_off: Duration::from_secs(cut_off),
            forge_down: Duration::from_secs(forge_down),
        }
    }
}

/// Commits a change for each subject, and holds its run at its moment. The runs go on while the fault lasts.
/// A fault that cannot be made to hit is a panic.
pub fn inflict(fault: Fault, lengths: Lengths, remote: &Remote, targets: &mut [(&mut Subject, Moment)]) {
    let is_parked = |moment: Moment| moment == Moment::Waiting && !fault.hits_runner();
    for (subject, moment) in targets.iter_mut() {
        subject.change(Some(*moment).filter(|moment| !is_parked(*moment)));
    }
    remote.repo.push(&[]);
    targets.iter().for_each(|(subject, _)| subject.ensure_created());

    let (mut lasting, mut offers) = (Vec::<Box<dyn Any>>::new(), Vec::new());
    for (index, (subject, moment)) in targets.iter_mut().enumerate() {
        if is_parked(*moment) {
            offers.push((index, subject.wait_for_offer()));
            continue;
        }
        let pod = subject.reach(*moment);
        if fault.hits_runner() {
            lasting.extend(hit_runner(fault, subject, &pod));
        }
    }
    let length = match fault {
        Fault::Evicted | Fault::Killed | Fault::OutOfMemory | Fault::ForceDeleted => {
            thread::sleep(LINGER);
            Duration::ZERO
        }
        Fault::CutOff => lengths.cut_off,
        Fault::ForgeDown => {
            lasting.push(Box::new(remote.take_down()));
            lengths.forge_down
        }
        Fault::ControllerKilled => {
            lasting.push(Box::new(ControllerKilled::begin()));
            Duration::ZERO
        }
        Fault::ApiServerAway => {
            lasting.push(Box::new(ApiServerAway::begin()));
            lengths.api_server_away
        }
    };
    targets.iter().for_each(|(subject, _)| subject.ledger.hold_at(None));
    let mut approve = || offers.drain(..).for_each(|(index, run)| targets[index].0.approve(&run));
    if fault != Fault::ApiServerAway {
        approve();
    }
    thread::sleep(length);
    drop(lasting);
    if Fault::CLUSTER_WIDE.contains(&fault) {
        outages::wait_for_controllers();
    }
    approve();
}

/// What is returned keeps up a fault that lasts.
fn hit_runner(fault: Fault, subject: &Subject, pod: &str) -> Option<Box<dyn Any>> {
    let pods = subject.app.test.api(Kind::POD);
    let container = Container::of(&pods.get(pod)).expect("the pod that is held has no runner");
    match fault {
        Fault::Evicted => {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
            pods.request("POST", &format!("/{pod}/eviction"), Some(eviction)).unwrap();
        }
        Fault::Killed => container.kill(),
        Fault::OutOfMemory => container.exhaust_memory(),
        Fault::ForceDeleted => pods.delete_with(pod, json!({"gracePeriodSeconds": 0})),
        // With the cloud in reach, the engine goes on making what the runner cannot report.
        Fault::CutOff => return Some(Box::new(container.cut_off_but_for(subject.cloud.address.port()))),
        Fault::ForgeDown | Fault::ControllerKilled | Fault::ApiServerAway => unreachable!("it hits no runner"),
    }
    None
}
