//! The stock engines on the host, using their own `kubernetes` backend as a person's laptop would.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::process::{run, try_run};
use crate::sandbox;

#[derive(Clone, Copy, Debug)]
pub enum Engine {
    Tofu,
    Terraform,
}

/// An initialised copy of a module, with its state in the cluster.
pub struct Laptop {
    engine: Engine,
    folder: TempDir,
}

impl Laptop {
    pub(crate) fn init(engine: Engine, namespace: &str, suffix: &str, module: &str) -> Self {
        let laptop = Self { engine, folder: TempDir::new().unwrap() };
        let (kubeconfig, mirror) = (sandbox::path("kubeconfig"), sandbox::path("providers/"));
        let backend = format!(
            r#"
terraform {{
  backend "kubernetes" {{
    config_path   = {kubeconfig:?}
    namespace     = "{namespace}"
    secret_suffix = "{suffix}"
  }}
}}
"#
        );
        laptop.write("backend.tf", &backend);
        laptop.write("main.tf", module);
        laptop
            .write("cli.tfrc", &format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"));
        laptop.run(&["init"]);
        laptop
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        run(self.command().args(arguments))
    }

    #[track_caller]
    pub fn apply(&self) {
        self.run(&["apply", "-auto-approve"]);
    }

    #[track_caller]
    pub fn output(&self, name: &str) -> String {
        self.run(&["output", "-raw", name])
    }

    #[track_caller]
    pub fn assert_no_changes(&self) {
        if let Err(printed) = try_run(self.command().args(["plan", "-detailed-exitcode"])) {
            panic!("stock {:?} did not plan cleanly:\n{printed:.4000}", self.engine);
        }
    }

    pub fn command(&self) -> Command {
        let mut command = sandbox::program(match self.engine {
            Engine::Tofu => "tofu",
            Engine::Terraform => "terraform",
        });
        command.current_dir(&self.folder).env("TF_CLI_CONFIG_FILE", self.folder.path().join("cli.tfrc"));
        command.envs([("CHECKPOINT_DISABLE", "1"), ("AWS_EC2_METADATA_DISABLED", "true"), ("TF_INPUT", "0")]);
        command
    }
}
