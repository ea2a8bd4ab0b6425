//! Harming one of nigari's containers. Processes are found only through the sandbox's cgroups, so none outside is hit.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use nix::sched::{CloneFlags, setns};

use crate::process::{run, try_run};
use crate::{Object, ensure, sandbox, wait_for};

/// The runners' memory limit.
pub const MEMORY_MIB: usize = 192;

/// The size of the runners' `/tmp`, which is in memory.
pub const DISK_MIB: usize = 16;

pub struct Container {
    cgroup: PathBuf,
    /// Of its first process, as the host knows it.
    pid: String,
}

/// Packets flow again when this is dropped.
pub struct Cut {
    network: File,
}

impl Container {
    /// The one in which nigari runs.
    pub fn of(pod: &Object) -> Option<Self> {
        let is_pod = |group: &PathBuf| group.ends_with(format!("pod{}", pod.uid()));
        let groups = with_descendants(&with_descendants(&sandbox_cgroup()).into_iter().find(is_pod)?);
        groups.into_iter().find_map(|cgroup| {
            let members = members(&cgroup);
            let is_first = |pid: &String| status(pid, "PPid").is_some_and(|parent| !members.contains(&parent));
            Some(Self { pid: processes(&cgroup, "nigari").into_iter().find(is_first)?, cgroup })
        })
    }

    /// The one with this id, as a pod's status gives it.
    pub fn with_id(id: &str) -> Option<Self> {
        let id = id.rsplit('/').next().filter(|id| !id.is_empty())?;
        let cgroup = with_descendants(&sandbox_cgroup()).into_iter().find(|group| group.ends_with(id))?;
        let members = members(&cgroup);
        let is_first = |pid: &&String| status(pid, "PPid").is_some_and(|parent| !members.contains(&parent));
        Some(Self { pid: members.iter().find(is_first)?.clone(), cgroup })
    }

    /// A file of its first process in `/proc`, such as `status`.
    pub fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.pid)).expect("the container has stopped")
    }

    /// The other processes are ended with the first.
    pub fn kill(&self) {
        self.end_with("KILL");
    }

    /// Sends the first process a signal that ends it.
    pub fn end_with(&self, signal: &str) {
        run(Command::new("sh").args(["-c", r#"kill -"$0" "$1""#, signal, &self.pid]));
        wait_for("the container to stop", || ensure(!members(&self.cgroup).contains(&self.pid), "it runs"));
    }

    /// Leaves no room in its `/tmp` for as long as the pod lasts.
    pub fn fill_disk(&self) {
        let mut filler =
            File::create(format!("/proc/{}/root/tmp/filler", self.pid)).expect("the container has stopped");
        let error = filler.write_all(&vec![b'x'; DISK_MIB << 20]).expect_err("its /tmp is larger than it should be");
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    /// Uses memory on the container's account until the kernel kills one of its processes. That is the largest: the
    /// engine if there is one, and else the runner. The kubelet has marked them all to be killed before the glutton.
    pub fn exhaust_memory(&self) {
        let (victims, mut tail) = (members(&self.cgroup), Command::new("tail"));
        let mut glutton = tail.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        fs::write(self.cgroup.join("cgroup.procs"), glutton.id().to_string()).unwrap();
        // `tail` keeps a line until it ends.
        let (mut mouth, mebibyte) = (glutton.stdin.take().unwrap(), vec![b'x'; 1 << 20]);
        let has_killed = (0..2 * MEMORY_MIB).any(|_| mouth.write_all(&mebibyte).is_err() || self.has_run_out());
        let _ = glutton.kill();
        glutton.wait().unwrap();
        assert!(has_killed, "{} has no memory limit", self.cgroup.display());
        wait_for("a process to die for want of memory", || {
            let survivors = members(&self.cgroup);
            ensure(victims.iter().any(|pid| !survivors.contains(pid)), "only the glutton did")
        });
    }

    fn has_run_out(&self) -> bool {
        let counters = ["memory.oom_control", "memory.events"].map(|file| fs::read_to_string(self.cgroup.join(file)));
        !counters.iter().flatten().flat_map(|text| text.lines()).any(|line| line == "oom_kill 0")
    }

    /// Drops the pod's packets, except those of one port of the node. The rules are in the pod's own network, and
    /// so end with it whatever becomes of the test.
    pub fn cut_off_but_for(&self, port: u16) -> Cut {
        let cut = Cut { network: File::open(format!("/proc/{}/ns/net", self.pid)).unwrap() };
        for rule in [
            format!("--append INPUT --protocol tcp --source-port {port} --jump ACCEPT"),
            format!("--append OUTPUT --protocol tcp --destination-port {port} --jump ACCEPT"),
            "--append INPUT --jump DROP".into(),
            "--append OUTPUT --jump DROP".into(),
        ] {
            cut.iptables(&rule).unwrap();
        }
        cut
    }
}

impl Cut {
    fn iptables(&self, arguments: &str) -> Result<String, String> {
        let enter = || {
            setns(&self.network, CloneFlags::CLONE_NEWNET).map_err(|error| error.to_string())?;
            try_run(Command::new("iptables").arg("--wait").args(arguments.split(' ')))
        };
        thread::scope(|scope| scope.spawn(enter).join().unwrap())
    }
}

impl Drop for Cut {
    fn drop(&mut self) {
        if let Err(printed) = self.iptables("--flush") {
            println!("the pod stays cut off: {printed}");
        }
    }
}

pub fn api_server_pid() -> String {
    let groups = with_descendants(&sandbox_cgroup());
    groups.iter().flat_map(|group| processes(group, "kube-apiserver")).next().expect("the sandbox has no API server")
}

/// A field of `/proc/PID/status`.
pub fn status(pid: &str, field: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(":\t")).map(String::from)
}

/// The one that accounts for memory.
fn sandbox_cgroup() -> PathBuf {
    let groups: Vec<PathBuf> = serde_json::from_str(&sandbox::read("cgroups.json")).unwrap();
    groups.into_iter().find(|group| group.join("memory.stat").exists()).expect("the sandbox has no memory cgroup")
}

fn with_descendants(group: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(group).into_iter().flatten().flatten();
    let children = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    children.flat_map(|child| with_descendants(&child.path())).chain([group.to_owned()]).collect()
}

fn members(group: &Path) -> Vec<String> {
    fs::read_to_string(group.join("cgroup.procs")).unwrap_or_default().lines().map(String::from).collect()
}

fn processes(group: &Path, name: &str) -> Vec<String> {
    members(group).into_iter().filter(|pid| status(pid, "Name").as_deref() == Some(name)).collect()
}
