//! Choosing the engine that the spec asks for: the program in the image, or a download.

use std::{fs, path::Path};

use nigari_api::{conditions::Problem, engine::EngineName, reason::Reason};
use nigari_model::spec::engine::{FETCHED_FOLDER, WantedVersion};
use nigari_protocol::Job;
use nigari_util::text;
use semver::Version;
use serde_json::Value;

use super::{
    Engine,
    direct::Direct,
    download::{Downloader, failed},
    environment::Environment,
    executor::{Call, Executor, ExecutorHandles},
    program::Program,
};
use crate::{
    code::{
        required_version::RequiredVersion,
        version_file::{Choice, VersionFile},
    },
    deadline::Deadline,
    error::{Result, StepError},
    gateway::Gateway,
    registry_wait::RegistryWait,
    workdir::Workdir,
};

pub struct EngineChooser<'a> {
    pub job: &'a Job,
    pub gateway: &'a Gateway,
    pub handles: ExecutorHandles<'a>,
    pub deadline: Deadline,
}

impl EngineChooser<'_> {
    /// Call once the module's code is complete, because the code may set the version. `environment` is updated so that
    /// hooks use the same engine.
    pub async fn choose(&self, environment: &mut Environment) -> Result<Box<dyn Engine>> {
        let program = self.program(environment, &self.handles.workdir.module, None).await?;
        self.announce(&program);
        Ok(Box::new(Direct { program, module: self.handles.workdir.module.clone() }))
    }

    /// `code` is the module's folder. `preferred` counts only if the spec names no engine.
    pub async fn program(
        &self,
        environment: &mut Environment,
        code: &Path,
        preferred: Option<EngineName>,
    ) -> Result<Program> {
        let (wanted, files) = (&self.job.module.engine, self.version_files());
        let followed = files.iter().filter(|_| wanted.version == Some(WantedVersion::Auto));
        let by_file = followed.min_by_key(|file| which::which(file.engine.program()).is_err()).map(|file| file.engine);
        let planned = self.job.planned_engine.as_ref().map(|release| release.name);
        let name = planned.or(wanted.name).or(preferred).or(by_file);
        let present = self.in_image(name, environment).await?;
        self.in_wanted_version(environment, code, name, present).await
    }

    /// For a module that was fetched after `chosen` had to be chosen.
    pub async fn program_for_module(
        &self,
        environment: &mut Environment,
        code: &Path,
        chosen: Program,
    ) -> Result<Program> {
        self.in_wanted_version(environment, code, Some(chosen.name), Some(chosen)).await
    }

    /// Says in the log and the report which engine the run uses.
    pub fn announce(&self, program: &Program) {
        let ExecutorHandles { log, reporter, .. } = self.handles;
        if let Some(release) = program.release() {
            log.write(&format!("Using {} {} at {}", release.name, release.version, program.path.display()));
        }
        if let Some(warning) = mismatch(&self.version_files(), program).filter(|_| self.job.planned_engine.is_none()) {
            reporter.warn(warning);
        }
        reporter.update(|report| report.engine = program.release());
    }

    /// If the spec names an engine, a version file for the other engine is ignored.
    fn version_files(&self) -> Vec<VersionFile> {
        let mut files = VersionFile::find(&self.handles.workdir.root, &self.handles.workdir.module);
        files.retain(|file| self.job.module.engine.name.is_none_or(|name| name == file.engine));
        files
    }

    async fn in_wanted_version(
        &self,
        environment: &mut Environment,
        code: &Path,
        name: Option<EngineName>,
        present: Option<Program>,
    ) -> Result<Program> {
        let pinned = self.job.planned_engine.as_ref().map(|release| WantedVersion::Exact(release.version.clone()));
        let program = match pinned.or(self.job.module.engine.version.clone()) {
            None => present.ok_or_else(|| not_in_image(name))?,
            Some(version) => {
                let name = name.or(present.as_ref().map(|it| it.name)).unwrap_or(EngineName::Tofu);
                let version = match version {
                    WantedVersion::Exact(version) => version,
                    WantedVersion::Auto => {
                        let present = present.as_ref().and_then(|it| it.version.as_ref());
                        self.version_for_module(code, name, present).await?.to_string()
                    }
                };
                match present.filter(|it| it.release().is_some_and(|release| release.version == version)) {
                    Some(program) => program,
                    None => {
                        let program = self.downloader().program(name, &version).await?;
                        // Otherwise a hook would read the plan with the image's engine.
                        environment.put_first_on_path(FETCHED_FOLDER);
                        program
                    }
                }
            }
        };
        program.check_is_supported().map_err(failed)?;
        environment.engine_program = Some(program.path.clone());
        Ok(program)
    }

    pub fn downloader(&self) -> Downloader<'_> {
        let ExecutorHandles { workdir, stop, log, .. } = self.handles;
        let wait = RegistryWait { stage: self.job.stage, deadline: self.deadline, stop, log };
        Downloader { gateway: self.gateway, wait, folder: &workdir.private }
    }

    /// If the image has both engines, Terraform is preferred, as it was under tofu-controller.
    async fn in_image(&self, name: Option<EngineName>, environment: &mut Environment) -> Result<Option<Program>> {
        let mut candidates =
            [EngineName::Terraform, EngineName::Tofu].into_iter().filter(|it| name.is_none_or(|name| name == *it));
        let found =
            candidates.find_map(|name| Some(Program { path: which::which(name.program()).ok()?, name, version: None }));
        let Some(program) = found else { return Ok(None) };
        environment.engine_program = Some(program.path.clone());
        Ok(Some(Program { version: self.version_of(&program, environment).await?, ..program }))
    }

    /// `None` if the program does not report a version.
    async fn version_of(&self, program: &Program, environment: &Environment) -> Result<Option<Version>> {
        // A stack may have yet to generate the module's folder.
        let Workdir { module, root, .. } = self.handles.workdir;
        let engine = Direct { program: program.clone(), module: if module.is_dir() { module } else { root }.clone() };
        let executor = Executor::new(self.handles, Box::new(engine), environment.clone(), self.deadline, Vec::new());
        let file = &self.handles.workdir.captured_output;
        match executor.call(Call { output: Some(file), ..Call::new(&["version", "-json"], Reason::EngineFailed) }).await
        {
            Ok(_) => {}
            Err(StepError::Failed(_)) => return Ok(None),
            Err(interrupted) => return Err(interrupted),
        }
        let printed: Value = serde_json::from_slice(&fs::read(file)?).unwrap_or_default();
        Ok(printed["terraform_version"].as_str().and_then(|version| version.parse().ok()))
    }

    /// A version file overrides `required_version`. Without a version file the image's version is preferred, so that a
    /// range with no upper bound does not move to each new release.
    async fn version_for_module(&self, code: &Path, name: EngineName, present: Option<&Version>) -> Result<Version> {
        let files = self.version_files();
        let file = files.iter().find(|it| it.engine == name);
        let required = if code.is_dir() { RequiredVersion::read(code, name)? } else { RequiredVersion::parse(">= 0") };
        let of_range = format!("required_version {:?}", text::clip(&required.to_string(), 200));
        let unknown = |file: &VersionFile| failed(format!("{file}, which is no version: write one such as 1.9.1"));
        let choice = file.map(|file| file.choice().ok_or_else(|| unknown(file))).transpose()?;
        let (range, pattern, takes_oldest) = match (choice, present.filter(|version| required.allows(version))) {
            (Some(Choice::Exact(version)), _) => return Ok(version),
            (None, Some(version)) => return Ok(version.clone()),
            (Some(Choice::Newest(range, pattern)), _) => (range, pattern, false),
            (Some(Choice::NewestAllowed), _) | (None, None) => (required, None, false),
            (Some(Choice::OldestAllowed), _) => (required, None, true),
        };
        let releases = self.downloader().releases(name).await?;
        let matches = |version: &Version| pattern.as_ref().is_none_or(|pattern| pattern.is_match(&version.to_string()));
        let allowed = range.allowed(&releases).into_iter().filter(matches);
        (if takes_oldest { allowed.min() } else { allowed.max() }).ok_or_else(|| {
            let requirement = file.map_or(of_range, |file| format!("the version file ({file})"));
            failed(format!("No release of {name} meets {requirement}: change it, or spec.engine")).into()
        })
    }
}

fn mismatch(files: &[VersionFile], program: &Program) -> Option<String> {
    let file = files.iter().find(|file| file.engine == program.name).or(files.first())?;
    let release = program.release().filter(|_| !program.version.iter().any(|it| file.allows(program.name, it)))?;
    Some(format!("{file}, and this run used {release}. To follow the file, set spec.engine.version to auto."))
}

fn not_in_image(name: Option<EngineName>) -> Problem {
    let missing = name.map_or("neither terraform nor tofu".into(), |name| format!("no {name}"));
    failed(format!(
        "The image has {missing} on its PATH: check runnerPodTemplate.spec.image, or set spec.engine.version"
    ))
}
