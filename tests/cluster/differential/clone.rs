//! The plain engine, in a new clone for each commit, with its state outside that.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::{fs, path::Path};

use nigari_tests::process::run;
use nigari_tests::registry::Provider;
use nigari_tests::*;
use tempfile::TempDir;

use super::cases::{Case, Release};
use super::compare::Expected;

pub struct PlainClone<'a> {
    release: &'a Release,
    folder: TempDir,
}

impl<'a> PlainClone<'a> {
    /// `provider` stands for the sandbox's `random`.
    pub fn new(release: &'a Release, provider: &Provider) -> Self {
        let folder = TempDir::new().unwrap();
        let (own, usual) = (folder.path().join("providers"), sandbox::path("providers/"));
        let version = own.join(provider.address()).join("1.0.0");
        let real = fs::read_dir(usual.join("registry.terraform.io/hashicorp/random")).unwrap().next().unwrap().unwrap();
        fs::create_dir_all(&version).unwrap();
        symlink(real.path().join("linux_amd64"), version.join("linux_amd64")).unwrap();
        let mirrors = [own, usual].map(|path| format!("  filesystem_mirror {{ path = {path:?} }}\n")).concat();
        fs::write(folder.path().join("cli.tfrc"), format!("provider_installation {{\n{mirrors}}}\n")).unwrap();
        Self { release, folder }
    }

    pub fn apply_each(&self, repo: &Repo, cases: &[&Case]) -> Vec<Expected> {
        let clone = TempDir::new().unwrap();
        repo.git(&["clone", ".", clone.path().to_str().unwrap()]);
        cases.iter().map(|case| self.apply(&clone.path().join(&case.name).join("app"), case)).collect()
    }

    fn apply(&self, module: &Path, case: &Case) -> Expected {
        let [state, plan] = ["tfstate", "plan"].map(|kind| self.folder.path().join(format!("{}.{kind}", case.name)));
        let (options, variables): (Vec<_>, Vec<_>) =
            case.text("plain").unwrap_or_default().lines().partition(|it| it.starts_with('-'));
        let engine = |verb: &str| {
            let mut engine = Command::new(self.release.path());
            engine.current_dir(module).env_clear().envs([("PATH", "/usr/bin:/bin"), ("CHECKPOINT_DISABLE", "1")]);
            engine.env("HOME", self.folder.path()).env("TF_CLI_CONFIG_FILE", self.folder.path().join("cli.tfrc"));
            engine.envs(variables.iter().filter_map(|line| line.split_once('='))).args([verb, "-no-color"]);
            engine
        };
        let at_state = format!("-state={}", state.display());
        run(&mut engine("init"));
        let text = run(engine("plan").args(["-input=false", &at_state]).args(&options).arg("-out").arg(&plan));
        let json = run(engine("show").arg("-json").arg(&plan));
        // From 1.11, OpenTofu refuses a plan whose values differ from those that the apply is given.
        let again = options.iter().filter(|it| it.starts_with("-var") && self.release.meets("tofu>=11"));
        run(engine("apply").args(["-input=false", &at_state]).args(again).arg(&plan));
        Expected { text, plan: json.parse().unwrap(), state: fs::read_to_string(state).unwrap().parse().unwrap() }
    }
}
