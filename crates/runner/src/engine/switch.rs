//! Refusing to switch between OpenTofu and Terraform unless the spec asks for the switch.

use std::fs;

use nigari_api::{conditions::Problem, reason::Reason};
use nigari_protocol::Job;

use super::Engine;
use crate::formats::{
    lock_file,
    registries::{self, Providers, Recorded, WrittenByOther},
    state_file::StateFile,
};

/// The providers that the dependency lock file names at this moment.
pub fn locked_providers(engine: &dyn Engine) -> Providers {
    let text = fs::read_to_string(engine.working_directory().join(lock_file::NAME)).unwrap_or_default();
    registries::in_lock_file(&text)
}

/// Call after init. Fails if the spec names no engine, and the other engine wrote the state or the committed lock file.
pub fn check(job: &Job, engine: &dyn Engine, state: &StateFile, in_lock_file: Providers) -> Result<(), Problem> {
    // A destroy leaves no provider in the state.
    if job.module.engine.name.is_some() || job.destroy {
        return Ok(());
    }
    let recorded = Recorded { in_state: state.providers(), in_lock_file, selected: locked_providers(engine) };
    let engine = engine.registry_owner();
    let (what, effect) = match recorded.written_by_other(engine, job.has_applied) {
        None => return Ok(()),
        Some(WrittenByOther::State) => ("The state", "rewrite its provider addresses"),
        Some(WrittenByOther::LockFile) => (".terraform.lock.hcl", "ignore its hashes"),
    };
    let other = registries::other(engine);
    let message = format!(
        "{what} was written by {other}, and this run would use {engine}, which would {effect}. To keep {other}, set \
         spec.engine.name to {other}, with spec.engine.version unless the image has it. To change engines, set \
         spec.engine.name to {engine}."
    );
    Err(Problem::new(Reason::EngineNotChosen, message))
}
