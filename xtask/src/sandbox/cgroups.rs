//! The sandbox's own cgroups, which the kubelet takes for the whole machine's.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::Sandbox;
use crate::process::Capture;

const ROOT: &str = "/sys/fs/cgroup";

pub enum Hierarchies {
    /// Each has one or more controllers, as in `cpu,cpuacct`.
    V1(Vec<String>),
    V2,
}

/// Moves this process into new cgroups, and notes them for [`remove`].
pub fn join_new(sandbox: &Sandbox) -> Result<Hierarchies> {
    let (root, name) = (Path::new(ROOT), format!("nigari-{}", sandbox.name));
    let (hierarchies, groups) = if root.join("cgroup.controllers").exists() {
        // Version 2 gives no controllers to the children of a group that has processes, as ours has.
        delegate_controllers(root)?;
        (Hierarchies::V2, vec![root.join(name)])
    } else {
        // Below our own groups, the limits that we were given also hold for the pods.
        let (controllers, groups) = fs::read_to_string("/proc/self/cgroup")?
            .lines()
            .filter_map(|line| line.split_once(':')?.1.split_once(':'))
            .filter(|(controllers, _)| !controllers.is_empty() && root.join(controllers).is_dir())
            .map(|(controllers, own)| {
                (controllers.to_owned(), Path::new(&format!("{ROOT}/{controllers}{own}")).join(&name))
            })
            .unzip();
        (Hierarchies::V1(controllers), groups)
    };
    fs::write(sandbox.path("cgroups.json"), serde_json::to_vec(&groups)?)?;
    for group in &groups {
        fs::create_dir_all(group)?;
        if let Hierarchies::V1(_) = hierarchies {
            inherit_cpuset(group)?;
        }
        join(group)?;
    }
    Ok(hierarchies)
}

impl Hierarchies {
    /// Call this in a new cgroup namespace, where the groups that were joined are the roots.
    pub fn mount(&self, sh: &Shell) -> Result<()> {
        let root = Path::new(ROOT);
        let Self::V1(hierarchies) = self else {
            cmd!(sh, "mount --types cgroup2 cgroup2 {root}").capture()?;
            join(&sh.create_dir(root.join("services"))?)?;
            return delegate_controllers(root);
        };
        cmd!(sh, "mount --types tmpfs tmpfs {root}").capture()?;
        for controllers in hierarchies {
            let folder = sh.create_dir(root.join(controllers))?;
            cmd!(sh, "mount --types cgroup --options {controllers} cgroup {folder}").capture()?;
            for alias in controllers.split(',').filter(|alias| alias != controllers) {
                symlink(&folder, root.join(alias))?;
            }
        }
        Ok(())
    }
}

/// Fails while any process of the sandbox is left.
pub fn remove(sandbox: &Sandbox) -> Result<()> {
    let Ok(noted) = fs::read(sandbox.path("cgroups.json")) else { return Ok(()) };
    serde_json::from_slice::<Vec<PathBuf>>(&noted)?
        .iter()
        .filter(|group| group.exists())
        .try_for_each(|g| remove_tree(g))
}

/// The files of a cgroup cannot be deleted; they go with their folder.
fn remove_tree(group: &Path) -> Result<()> {
    for entry in fs::read_dir(group)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_tree(&entry.path())?;
        }
    }
    fs::remove_dir(group).with_context(|| format!("cannot remove {}", group.display()))
}

fn join(group: &Path) -> Result<()> {
    fs::write(group.join("cgroup.procs"), "0").with_context(|| format!("cannot join {}", group.display()))
}

/// A new version 1 cpuset has no processors and no memory, and so admits no process.
fn inherit_cpuset(group: &Path) -> Result<()> {
    for setting in ["cpuset.cpus", "cpuset.mems"].into_iter().filter(|setting| group.join(setting).exists()) {
        fs::write(group.join(setting), fs::read(group.with_file_name(setting))?)?;
    }
    Ok(())
}

fn delegate_controllers(group: &Path) -> Result<()> {
    let available = fs::read_to_string(group.join("cgroup.controllers"))?;
    let enabled: Vec<_> = available.split_whitespace().map(|controller| format!("+{controller}")).collect();
    fs::write(group.join("cgroup.subtree_control"), enabled.join(" "))
        .with_context(|| format!("cannot enable controllers below {}", group.display()))
}
