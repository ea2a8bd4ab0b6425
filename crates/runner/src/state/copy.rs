//! Pointing the engine at a state file in the pod, in place of the user's own backend.

use std::{fs, io, path::PathBuf};

use nigari_api::{conditions::Problem, reason::Reason};
use serde_json::{Value, json};

use crate::{
    engine::{environment::WORKSPACE_VARIABLE, executor::Executor},
    error::Result,
    workdir::{Workdir, write_private},
};

/// It sorts after the runner's usual override, and the last override wins.
const OVERRIDE: &str = "~~nigari_copy_override.tf";

pub struct LocalCopy {
    /// Where the engine keeps the copy, once init has run again.
    pub file: PathBuf,
    folder: PathBuf,
    override_file: PathBuf,
    /// Where init records the backend.
    record: PathBuf,
}

impl LocalCopy {
    /// Call after init, and then run init again.
    pub fn configure(workdir: &Workdir, executor: &Executor) -> io::Result<Self> {
        let (module, folder) = (executor.engine().working_directory(), workdir.private.join("copy"));
        let selected = || fs::read_to_string(module.join(".terraform/environment")).unwrap_or_default();
        let added = executor.environment().added(WORKSPACE_VARIABLE);
        let file = match added.map_or_else(selected, |name| name.to_string_lossy().into()).trim() {
            "" | "default" => folder.join("terraform.tfstate"),
            workspace => folder.join(workspace).join("terraform.tfstate"),
        };
        fs::create_dir_all(file.parent().unwrap_or(&folder))?;
        let copy = Self {
            file,
            folder,
            override_file: module.join(OVERRIDE),
            record: module.join(".terraform/terraform.tfstate"),
        };
        let (path, workspaces) = (json!(copy.folder.join("terraform.tfstate")), json!(copy.folder));
        let backend = format!("backend \"local\" {{\npath = {path}\nworkspace_dir = {workspaces}\n}}");
        write_private(&copy.override_file, format!("terraform {{\n{backend}\n}}\n"))?;
        fs::rename(&copy.record, copy.saved_record())?;
        Ok(copy)
    }

    fn saved_record(&self) -> PathBuf {
        self.folder.with_file_name("own-backend.json")
    }

    /// No command may change state until this has passed, or it could change the real state.
    pub fn check_is_used(&self) -> Result<()> {
        let record: Value = serde_json::from_slice(&fs::read(&self.record)?).unwrap_or_default();
        let (backend, path) = (&record["backend"], self.folder.join("terraform.tfstate"));
        let has_paths =
            backend["config"]["workspace_dir"] == json!(self.folder) && backend["config"]["path"] == json!(path);
        if backend["type"] == "local" && has_paths {
            return Ok(());
        }
        let message = format!("An override file that sorts after {OVERRIDE} sets another backend: remove that");
        Err(Problem::new(Reason::StateOperationFailed, message).into())
    }

    /// Points the engine at the user's backend again.
    pub fn remove(self) -> io::Result<()> {
        fs::remove_file(&self.override_file)?;
        fs::rename(self.saved_record(), &self.record)
    }
}
