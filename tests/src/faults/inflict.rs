//! Bringing objects to their moments, and then one fault upon them.

use std::any::Any;
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::container::Container;
use super::outages::{self, Quota};
use super::{Fault, Moment, Remote, Subject, cloud};
use crate::sandbox::CONTROLLER_NAMESPACE;
use crate::{Kind, Object, ensure, wait_for};

/// How long a pod that was hit stays held, so that the kubelet's signal finds it at its moment.
const LINGER: Duration = Duration::from_secs(2);

/// How long the faults last that end by themselves.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub api_server_away: Duration,
    pub cut_off: Duration,
    pub forge_down: Duration,
    pub quota: Duration,
}

impl Lengths {
    pub const BRIEF: Self = Self::seconds(10, 5, 3, 5);
    /// Long enough for leases to run out and for connections to be given up.
    pub const FULL: Self = Self::seconds(60, 20, 10, 20);

    const fn seconds(api_server_away: u64, cut_off: u64, forge_down: u64, quota: u64) -> Self {
        Self {
            api_server_away: Duration::from_secs(api_server_away),
            cut_off: Duration::from_secs(cut_off),
            forge_down: Duration::from_secs(forge_down),
            quota: Duration::from_secs(quota),
        }
    }
}

/// Commits a change for each subject, and holds its run at its moment. The runs go on while the fault lasts.
/// A fault that cannot be made to hit is a panic.
pub fn inflict(fault: Fault, lengths: Lengths, remote: &Remote, targets: &mut [(&mut Subject, Moment)]) {
    let is_parked = |moment: Moment| moment == Moment::Waiting && !fault.needs_pod();
    for (subject, moment) in targets.iter_mut() {
        // An input can only vanish if an apply has had it.
        if fault == Fault::InputVanishes && subject.version == 0 {
            subject.change_in_peace();
        }
        subject.change(Some(*moment).filter(|moment| !is_parked(*moment)), fault == Fault::SidecarExits);
    }
    remote.repo.push(&[]);
    targets.iter().for_each(|(subject, _)| subject.start());

    let (mut lasting, mut offers) = (Vec::<Box<dyn Any>>::new(), Vec::new());
    for (index, (subject, moment)) in targets.iter_mut().enumerate() {
        if is_parked(*moment) {
            offers.push((index, subject.wait_for_offer()));
        } else {
            let pod = subject.reach(*moment);
            lasting.extend(hit_pod(fault, subject, &pod));
        }
        hit_object(fault, subject);
    }
    let (outage, length) = begin_outage(fault, lengths, remote, &targets[0].0.app.test.namespace);
    lasting.extend(outage);
    targets.iter().for_each(|(subject, _)| subject.ledger.hold_at(None));
    match fault {
        Fault::InputVanishes => targets.iter().for_each(|(subject, _)| return_input_once_missed(subject)),
        // The plan that waited may be gone. Whichever waits afterwards is approved then.
        Fault::StatusLost | Fault::KeysLost => offers.clear(),
        _ => {}
    }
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
fn hit_pod(fault: Fault, subject: &mut Subject, pod: &str) -> Option<Box<dyn Any>> {
    use Fault::*;
    let pods = subject.app.test.api(Kind::POD);
    let runner = || Container::of(&pods.get(pod)).expect("the pod that is held has no runner");
    match fault {
        Evicted => {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
            pods.request("POST", &format!("/{pod}/eviction"), Some(eviction)).unwrap();
        }
        Killed => runner().kill(),
        OutOfMemory => runner().exhaust_memory(),
        ForceDeleted => pods.delete_with(pod, json!({"gracePeriodSeconds": 0})),
        // With the cloud in reach, the engine goes on making what the runner cannot report.
        CutOff => return Some(Box::new(runner().cut_off_but_for(subject.cloud.address.port()))),
        DiskFull => runner().fill_disk(),
        SidecarExits => {
            let status = |pod: &Object| {
                let all = pod["status"]["initContainerStatuses"].as_array().cloned().unwrap_or_default();
                Object(all.into_iter().find(|status| status["name"] == "sidecar").unwrap_or_default())
            };
            let find = || Container::with_id(status(&pods.get(pod)).text("/containerID")).ok_or("none".into());
            wait_for("the sidecar to run", find).end_with("USR1");
            wait_for("the pod to show the sidecar's exit", || {
                let status = status(&pods.get(pod));
                ensure(["state", "lastState"].iter().any(|it| status[it]["terminated"]["exitCode"] == 1), &status.0)
            });
            subject.unharmed = pods.get(pod)["metadata"]["labels"]["nigari.dev/run"].as_str().map(String::from);
        }
        InputVanishes | StatusLost | ForgeDown | ControllerKilled | ApiServerAway | NamespaceQuota
        | ControllerQuota | KeysLost => {}
    }
    None
}

fn hit_object(fault: Fault, subject: &mut Subject) {
    match fault {
        Fault::InputVanishes => subject.remove_input(),
        Fault::StatusLost => {
            let (objects, name) = (subject.app.test.api(Kind::TERRAFORM), &subject.app.name);
            objects.patch(&format!("{name}/status"), json!({"status": null}));
            subject.may_wait = true;
        }
        // With a new digest key, every input counts as changed.
        Fault::KeysLost => {}
        _ => return,
    }
    subject.may_supersede = true;
}

/// Returns what keeps up the fault, and for how long the runs go on under it.
fn begin_outage(fault: Fault, lengths: Lengths, remote: &Remote, namespace: &str) -> (Option<Box<dyn Any>>, Duration) {
    use Fault::*;
    match fault {
        Evicted | Killed | OutOfMemory | ForceDeleted | SidecarExits | InputVanishes | StatusLost => {
            thread::sleep(LINGER);
            (None, Duration::ZERO)
        }
        DiskFull => (None, Duration::ZERO),
        CutOff => (None, lengths.cut_off),
        ForgeDown => (Some(Box::new(remote.take_down())), lengths.forge_down),
        ControllerKilled => (Some(Box::new(outages::ControllerKilled::begin())), Duration::ZERO),
        ApiServerAway => (Some(Box::new(outages::ApiServerAway::begin())), lengths.api_server_away),
        NamespaceQuota => (Some(Box::new(Quota::begin(namespace))), lengths.quota),
        ControllerQuota => (Some(Box::new(Quota::begin(CONTROLLER_NAMESPACE))), lengths.quota),
        KeysLost => {
            outages::lose_keys();
            (None, Duration::ZERO)
        }
    }
}

/// Puts the Secret back once nigari has planned without it, and waits until that plan is no longer on offer.
fn return_input_once_missed(subject: &Subject) {
    let runs_without_input = || {
        let lacks_name = |run: &Object| {
            let mut changes = run["status"]["plan"]["changes"].as_array().into_iter().flatten();
            changes.any(|change| change["address"] == cloud::KEPT && change["action"] == "replace")
        };
        let runs = subject.app.test.api(Kind::RUN).labelled(&format!("nigari.dev/terraform={}", subject.app.name));
        let newest = runs.into_iter().max_by_key(|run| run["spec"]["number"].as_u64());
        newest.filter(lacks_name)
    };
    let run = wait_for("a plan without the input to wait, or to be applied", || {
        let is_decided = |run: &Object| run.phase() != "Planned" || subject.offer(&subject.app.get()).is_some();
        runs_without_input().filter(is_decided).ok_or_else(|| subject.app.get().message())
    });
    subject.write_input();
    wait_for("the plan without the input to be dropped", || {
        ensure(subject.app.get()["status"]["runs"]["waiting"]["name"] != run.name(), "it waits")
    });
}
