//! What tofu-controller leaves in a cluster.

use kube::ResourceExt;

use super::{names::GLASS_BROKEN_BY_ANNOTATION, terraform::Terraform};

/// Its leader's Lease, in its own namespace.
pub const LEADER_LEASE: &str = "1953de50.contrib.fluxcd.io";
/// Followed by a dependant's name. We work dependants out from their specs, and need no such finalizer.
pub const DEPENDENCY_FINALIZER: &str = "tf.dependency.of.";
/// On the objects that its branch planner copied for a pull request.
pub const CLONE_LABEL: &str = "infra.weave.works/branch-planner";
/// Its presence equals `spec.breakTheGlass`.
pub const BREAK_GLASS_ANNOTATION: &str = "break-the-glass.tf-controller/requestedAt";

/// A runner is held while this file exists.
pub const GLASS_MARKER: &str = "/tmp/.break-glass";

/// The name of its runner pod for an object.
pub fn runner_pod(name: &str) -> String {
    format!("{name}-tf-runner")
}

impl Terraform {
    /// A copy for a pull request. It has the real object's state, and must never run.
    pub fn is_clone(&self) -> bool {
        self.labels().get(CLONE_LABEL).is_some_and(|value| value == "true")
    }

    pub fn breaks_glass(&self) -> bool {
        self.spec.break_the_glass || self.annotations().contains_key(BREAK_GLASS_ANNOTATION)
    }

    /// Who is in a session of `nigari break-glass`. The deletion of the object ends one.
    pub fn glass_broken_by(&self) -> Option<&str> {
        let is_in_session = self.breaks_glass() && self.metadata.deletion_timestamp.is_none();
        self.annotations().get(GLASS_BROKEN_BY_ANNOTATION).filter(|_| is_in_session).map(String::as_str)
    }
}
