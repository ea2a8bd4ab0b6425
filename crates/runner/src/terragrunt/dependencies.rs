//! Running the `init` and `output` with which Terragrunt reads the outputs of a unit's dependency.

use std::{fs, path::Path};

use nigari_api::reason::Reason;
use serde_json::Value;

use super::{
    failed,
    shim::{Answer, Request},
};
use crate::{
    deadline::Deadline,
    engine::{
        choice::EngineChooser,
        direct::Direct,
        environment::{Environment, ExtraVariables, WORKSPACE_VARIABLE},
        executor::{Call, Executor, ExecutorHandles},
        program::Program,
    },
    error::{Result, StepError},
    process::{Exit, Timeout},
    providers::{ProviderInstaller, repacked::Repacked},
    registry_wait::RegistryWait,
    workdir::unit_folders::CACHE_FOLDER,
};

pub struct DependencyReader<'a> {
    pub chooser: &'a EngineChooser<'a>,
    pub engine: &'a Program,
    pub environment: Environment,
    /// For fetching private modules and providers.
    pub credentials: ExtraVariables,
    pub request: &'a Request,
    pub deadline: Deadline,
}

impl DependencyReader<'_> {
    /// Outputs need only the backend. So the dependency's modules and providers, which can be far larger than this
    /// unit's, are installed only if the backend cannot be set up without them.
    pub async fn init(&self) -> Result<Answer> {
        let (folder, handles) = (&self.request.folder, self.chooser.handles);
        let no_providers = tempfile::tempdir_in(&handles.workdir.private)?;
        let mut command = self.environment.command(&self.engine.path, folder);
        command.args(&self.request.arguments).args(["-input=false", "-get=false"]);
        command.arg(format!("-plugin-dir={}", no_providers.path().display()));
        let timeout = Timeout::for_command(self.deadline.at, handles.interrupt, self.deadline.engine_grace());
        let (exit, _) = handles.reaper.run(command, None, timeout, |_| {}).await?;
        if exit != Exit::Code(0) && !folder.join(".terraform/terraform.tfstate").exists() {
            let _ = fs::remove_dir_all(folder.join(".terraform"));
            self.full_init().await.map_err(|error| self.explain(error))?;
        }
        Ok(Answer::Success(String::new()))
    }

    async fn full_init(&self) -> Result<()> {
        let (job, gateway, handles) = (self.chooser.job, self.chooser.gateway, self.chooser.handles);
        let (unit, arguments) = (self.unit(), self.arguments(&["-input=false", "-no-color"]));
        // Not the unit's own folder, as an init that is repeated empties it.
        let folder = &handles.workdir.private.join("providers-of-dependencies");
        let installer = ProviderInstaller {
            executor: &self.executor(&unit, &self.environment),
            gateway,
            log: handles.log,
            reporter: handles.reporter,
            private_folder: &handles.workdir.private,
            repacked: Repacked { gateway, log: handles.log, folder },
            wait: RegistryWait { stage: job.stage, deadline: self.deadline, stop: handles.stop, log: handles.log },
            mirrored_registries: &job.mirrored_registries,
            init: Call { variables: self.credentials.clone(), ..Call::new(&arguments, Reason::TerragruntFailed) },
        };
        installer.install().await
    }

    /// As in a clone with `TF_WORKSPACE`, these are the outputs of the unit's own workspace.
    /// Sensitive outputs are masked from now on, because the unit's own variables need not be sensitive.
    pub async fn outputs(&self) -> Result<Answer> {
        // The engine runs no command while its lock file names a provider that is not installed.
        let _ = fs::remove_file(self.request.folder.join(".terraform.lock.hcl"));
        let mut environment = self.environment.clone();
        if let Some(workspace) = self.request.environment.get(WORKSPACE_VARIABLE).filter(|name| *name != "default") {
            // With some backends, `output` would create the workspace.
            let listed = self.capture(&environment, &["workspace", "list", "-no-color"]).await?;
            if !listed.lines().any(|line| line.trim_start_matches('*').trim() == workspace) {
                let unit = self.unit();
                self.chooser.handles.log.write(&format!("The dependency {unit} has no workspace {workspace}"));
                return Ok(Answer::Success("{}".into()));
            }
            environment.set(WORKSPACE_VARIABLE, workspace);
        }
        let printed = self.capture(&environment, &self.arguments(&["-no-color"])).await?;
        // Warnings can come before and after the JSON.
        let json = &printed[printed.find('{').unwrap_or_default()..];
        let outputs = serde_json::Deserializer::from_str(json).into_iter::<Value>().next().and_then(Result::ok);
        let outputs = outputs.iter().filter_map(Value::as_object).flat_map(|outputs| outputs.values());
        let sensitive = outputs.filter(|output| output["sensitive"] == true).map(|output| output["value"].clone());
        self.chooser.handles.log.secrets().add_given(sensitive);
        Ok(Answer::Success(printed))
    }

    async fn capture(&self, environment: &Environment, arguments: &[&str]) -> Result<String> {
        let unit = self.unit();
        let printed = self.executor(&unit, environment).capture(arguments, Reason::TerragruntFailed).await;
        Ok(String::from_utf8_lossy(&printed.map_err(|error| self.explain(error))?).into_owned())
    }

    fn arguments<'s>(&'s self, more: &[&'s str]) -> Vec<&'s str> {
        self.request.arguments.iter().map(String::as_str).chain(more.iter().copied()).collect()
    }

    fn executor<'s>(&'s self, unit: &'s str, environment: &Environment) -> Executor<'s> {
        let engine = Box::new(Direct { program: self.engine.clone(), module: self.request.folder.clone() });
        let handles = ExecutorHandles { module_path: unit, ..self.chooser.handles };
        Executor::new(handles, engine, environment.clone(), self.deadline, Vec::new())
    }

    /// The dependency's folder, from the repository's root.
    fn unit(&self) -> String {
        let folder = &self.request.folder;
        let unit = folder.ancestors().find(|it| it.ends_with(CACHE_FOLDER)).and_then(Path::parent).unwrap_or(folder);
        unit.strip_prefix(&self.chooser.handles.workdir.root).unwrap_or(unit).display().to_string()
    }

    fn explain(&self, error: StepError) -> StepError {
        let StepError::Failed(problem) = error else { return error };
        let message = format!(
            "The outputs of the dependency {} cannot be read, which needs access to its state: {}",
            self.unit(),
            problem.message
        );
        failed(message).into()
    }
}
