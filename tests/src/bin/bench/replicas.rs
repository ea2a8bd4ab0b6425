//! The controller's processes, as the kernel sees them. Reading this costs them nothing.

use std::time::{Duration, Instant};

use nigari_tests::faults::Container;
use nigari_tests::sandbox::CONTROLLER_NAMESPACE;
use nigari_tests::{Api, Kind, kube, wait_for};

use crate::table::{Figure, Unit};

/// `/proc` counts CPU time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

pub struct Replicas {
    pub leader: Replica,
    pub follower: Replica,
}

pub struct Replica(Container);

impl Replicas {
    pub fn find() -> Self {
        let leader = kube::leader_pod();
        let follower =
            kube::controller_pods().into_iter().find(|pod| pod.uid() != leader.uid() && !kube::is_going(pod));
        let replica = |pod| Replica(Container::of(&pod).expect("a replica has no process"));
        Self { leader: replica(leader), follower: replica(follower.expect("there is one replica")) }
    }

    pub fn cpu(&self) -> Duration {
        self.leader.cpu() + self.follower.cpu()
    }

    pub fn wait_for_rest(&self) -> Instant {
        self.leader.wait_for_rest()
    }
}

impl Replica {
    pub fn leader_of_shard(shard: &str) -> Self {
        let leases = Api::namespaced(Kind::LEASE, CONTROLLER_NAMESPACE);
        wait_for("the shard's leader", || {
            let lease = leases.find(&format!("{}-{shard}", kube::LEADER_LEASE)).unwrap_or_default();
            let pods = Api::namespaced(Kind::POD, CONTROLLER_NAMESPACE).list();
            let leader =
                pods.iter().find(|pod| pod.name() == lease.text("/spec/holderIdentity") && !kube::is_going(pod));
            leader.and_then(Container::of).map(Self).ok_or_else(|| lease["spec"].to_string())
        })
    }

    /// Returns when its last work ended. One that waits for a slow API server uses little CPU, so its
    /// network has to be quiet too.
    pub fn wait_for_rest(&self) -> Instant {
        const SPELL: Duration = Duration::from_secs(3);
        const MOST_CPU: Duration = Duration::from_millis(100);
        const MOST_BYTES: u64 = 40_000;
        let sample = || (Instant::now(), self.cpu(), self.bytes_received());
        let mut samples = vec![sample()];
        wait_for("the leader to come to rest", || {
            let (now, cpu, bytes) = sample();
            samples.push((now, cpu, bytes));
            let (since, ..) = samples.iter().find(|it| cpu - it.1 <= MOST_CPU && bytes - it.2 <= MOST_BYTES).unwrap();
            (now - *since >= SPELL).then_some(*since).ok_or_else(|| format!("it has used {cpu:?} of CPU"))
        })
    }

    /// A field of `/proc/PID/status`, such as `VmRSS`.
    pub fn memory(&self, field: &str) -> Figure {
        let status = self.0.proc_file("status");
        let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
        let kibibytes: f64 = line.trim_end_matches("kB").trim().parse().unwrap();
        Figure::new(Unit::Megabytes, [kibibytes * 1024.0 / 1e6])
    }

    /// With that of the `git` processes that it has waited for.
    pub fn cpu(&self) -> Duration {
        let stat = self.0.proc_file("stat");
        let after_name = stat.rsplit_once(") ").unwrap().1.split(' ');
        after_name.skip(11).take(4).map(|ticks| TICK * ticks.parse::<u32>().unwrap()).sum()
    }

    fn bytes_received(&self) -> u64 {
        let devices = self.0.proc_file("net/dev");
        devices.lines().filter_map(|line| line.split_once(':')?.1.split_whitespace().next()?.parse::<u64>().ok()).sum()
    }
}
