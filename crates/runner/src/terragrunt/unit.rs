//! One unit's `terragrunt plan` or `terragrunt apply`, which the steps of a run let proceed one call at a time.

use std::{cell::RefCell, collections::BTreeMap, fs::File, path::Path, rc::Rc};

use nigari_api::{plan::Diagnostic, run_status::Stage};
use nigari_model::{read_files, spec::engine::WantedVersion};
use nigari_util::text;
use serde::{Deserialize, Serialize};

use super::{
    config_edits::{ConfigEdits, Mocks},
    failed, mocks,
    preparation::{self, Configuration},
    process::{Invocation, Process, Terragrunt, credentials_in},
    shim::{Answer, Call},
};
use crate::{
    code::declarations::Declarations,
    deadline::Deadline,
    engine::{Engine, direct::Direct, environment::Environment, in_unit::InUnit},
    error::{Result, StepError},
    workdir::{unfetched::Unfetched, unit_folders::UnitFolders},
};

/// The summaries with which HCL reports the use of an output that a dependency lacks.
const MISSING_OUTPUT: [&str; 2] = ["Unsupported attribute", "Invalid index"];

pub struct Unit<'a> {
    terragrunt: Terragrunt<'a>,
    configuration: Configuration,
    pub folders: UnitFolders,
    /// Terragrunt, and the call that it waits in.
    waiting: RefCell<Option<(Process<'a>, Call)>>,
    variables: Rc<RefCell<BTreeMap<String, String>>>,
    /// What the plan was given, once there is a plan.
    pub planned: RefCell<PlannedVariables>,
}

/// An engine refuses to apply a plan with other variables than it was made with, and an input such as `timestamp()`
/// differs each time that Terragrunt evaluates it. This is stored with the saved plan, which has the same values.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PlannedVariables {
    environment: BTreeMap<String, String>,
    /// The `-var` and `-var-file` options of `extra_arguments`, which Terragrunt does not give to an apply.
    options: Vec<String>,
}

impl<'a> Unit<'a> {
    /// Returns once Terragrunt has fetched the module and asks for its init. `environment` is updated for hooks.
    pub async fn prepare(
        mut terragrunt: Terragrunt<'a>,
        unfetched: &Unfetched,
        environment: &mut Environment,
    ) -> Result<(Self, Box<dyn Engine>)> {
        let (job, handles) = (terragrunt.chooser.job, terragrunt.chooser.handles);
        let started = start_without_mocks_if_possible(&mut terragrunt, unfetched).await;
        handles.reporter.update(|report| report.reads_remote_state = terragrunt.has_read_outputs.get());
        let (configuration, process, call) = started?;

        let (root, folder) = (&handles.workdir.root, call.request.folder.clone());
        if job.module.engine.version == Some(WantedVersion::Auto) {
            let Terragrunt { chooser, environment, engine, .. } = &mut terragrunt;
            *engine = chooser.program_for_module(environment, &folder, engine.clone()).await?;
        }
        terragrunt.chooser.announce(&terragrunt.engine);
        terragrunt.environment.set("NIGARI_WORKING_DIRECTORY", &folder);
        environment.clone_from(&terragrunt.environment);
        let folders = UnitFolders {
            unit: job.module.scope.path.clone(),
            copy: folder.strip_prefix(root).unwrap_or(&folder).display().to_string(),
            module: configuration.module.clone(),
        };
        let (variables, direct) = (Rc::default(), Direct { program: terragrunt.engine.clone(), module: folder });
        let engine = InUnit { direct, root: root.clone(), folders: folders.clone(), variables: Rc::clone(&variables) };
        let (waiting, planned) = Default::default();
        let unit = Self { terragrunt, configuration, folders, waiting, variables, planned };
        unit.wait_in(process, call)?;
        Ok((unit, Box::new(engine)))
    }

    /// The options that Terragrunt has added to the command that it waits in.
    pub fn options(&self) -> Vec<String> {
        let (waiting, plan) = (self.waiting.borrow(), self.terragrunt.chooser.handles.workdir.plan.to_string_lossy());
        let Some((_, Call { request, .. })) = &*waiting else { return Vec::new() };
        let mut options = Vec::from_iter(request.arguments.iter().skip(1).filter(|it| **it != plan).cloned());
        if request.subcommand() == "apply" && self.terragrunt.engine.capabilities().takes_variables_at_apply {
            options.extend(self.planned.borrow().options.iter().cloned());
        }
        options
    }

    /// Lets Terragrunt run, with its hooks, until it asks for the command of `stage`. The runner has run init itself.
    pub async fn proceed_to(&self, stage: Stage, deadline: Deadline) -> Result<()> {
        let waiting = self.waiting.take();
        let (mut process, mut call) = match waiting {
            Some(waiting) => waiting,
            None => start(&self.terragrunt, &self.configuration, stage, deadline).await?,
        };
        while call.request.subcommand() != stage.word() {
            call.answer(Answer::Success(String::new())).await;
            call = self.terragrunt.next_call(&mut process, deadline).await?.ok_or_else(|| never_ran(stage))?;
        }
        self.wait_in(process, call)
    }

    /// Tells Terragrunt how the engine's command ended, and waits for Terragrunt's later hooks.
    pub async fn finish<T>(&self, result: &Result<T>, deadline: Deadline) -> Result<()> {
        let Some((mut process, call)) = self.waiting.take() else { return Ok(()) };
        let masked = |message| self.terragrunt.chooser.handles.log.secrets().mask(message);
        let answer = match result {
            Ok(_) => Answer::Success(String::new()),
            Err(StepError::Failed(problem)) => Answer::Failure(masked(&problem.message)),
            Err(StepError::Interrupted(how)) => Answer::Failure(masked(how)),
        };
        call.answer(answer).await;
        // A call that is dropped fails, so nothing is tried a second time.
        while self.terragrunt.next_call(&mut process, deadline).await?.is_some() {}
        Ok(())
    }

    /// The unit's inputs, with the source's own paths for the copies among `opened`.
    pub fn inputs(&self, opened: Vec<String>) -> Vec<String> {
        let originals = opened.iter().filter_map(|path| self.folders.original_of(path));
        let originals = originals.map(|path| if path.is_empty() { read_files::WHOLE_TREE.into() } else { path });
        let outside = originals.filter(|path| !Path::new(path).starts_with(&self.folders.unit));
        read_files::shorten(outside.chain(self.configuration.inputs.iter().cloned()))
    }

    fn wait_in(&self, process: Process<'a>, call: Call) -> Result<()> {
        let mut variables = process.variables_added_for(&call.request);
        if variables.contains_key("TF_DATA_DIR") {
            let why = "a saved plan takes the module's own .terraform folder to the pod that applies it";
            return Err(failed(format!("The unit sets TF_DATA_DIR, but {why}: remove the variable")).into());
        }
        let loads_tofu_files = self.terragrunt.engine.capabilities().loads_tofu_files;
        let declared = Declarations::read(&call.request.folder, loads_tofu_files)?;
        let of_inputs = |is_wanted: fn(&Declarations, &str) -> bool| {
            let mut inputs = variables.clone();
            inputs.retain(|name, _| name.strip_prefix("TF_VAR_").is_some_and(|name| is_wanted(&declared, name)));
            inputs
        };
        let secrets = self.terragrunt.chooser.handles.log.secrets();
        secrets.add_given(credentials_in(&variables));
        for value in of_inputs(Declarations::is_sensitive).into_values() {
            secrets.add_given([serde_json::from_str(&value).unwrap_or_default(), value.into()]);
        }
        process.write_held_lines(self.terragrunt.chooser.handles.log);
        match call.request.subcommand() {
            "plan" => {
                let options =
                    crate::inputs::moved_files::variable_options_among(call.request.arguments.iter().cloned());
                self.planned
                    .replace(PlannedVariables { environment: of_inputs(Declarations::is_stored_in_plan), options });
            }
            "apply" => {
                let stale = of_inputs(Declarations::is_stored_in_plan);
                variables.retain(|name, _| !stale.contains_key(name));
                variables.extend(self.planned.borrow().environment.clone());
            }
            _ => {}
        }
        self.variables.replace(variables);
        self.waiting.replace(Some((process, call)));
        Ok(())
    }
}

/// Only a plan that can never be applied gets a second attempt, with the mocks.
async fn start_without_mocks_if_possible<'a>(
    terragrunt: &mut Terragrunt<'a>,
    unfetched: &Unfetched,
) -> Result<(Configuration, Process<'a>, Call)> {
    let (job, reporter) = (terragrunt.chooser.job, terragrunt.chooser.handles.reporter);
    let (mut edits, earlier) = (ConfigEdits::new(Mocks::Emptied), reporter.diagnostics().len());
    let mut problem = match read_and_start(terragrunt, &mut edits, unfetched).await {
        Err(StepError::Failed(problem)) if edits.has_emptied_mocks() => problem,
        started => return started,
    };
    let Some(error) = reporter.diagnostics().into_iter().nth(earlier) else { return Err(problem.into()) };
    if !job.plan_only {
        if MISSING_OUTPUT.contains(&error.summary.as_str()) {
            let advise = |text: &mut String| {
                *text = format!("{} If that is an output of a dependency: {}", text::sentence(text), mocks::ADVICE)
            };
            reporter
                .update(|report| report.diagnostics.get_mut(earlier).into_iter().for_each(|it| advise(&mut it.detail)));
            advise(&mut problem.message);
        }
        return Err(problem.into());
    }
    reporter.update(|report| report.diagnostics.truncate(earlier));
    edits.undo()?;
    let started = read_and_start(terragrunt, &mut ConfigEdits::new(Mocks::Kept), unfetched).await?;
    reporter.warn(mock_warning(&error));
    Ok(started)
}

fn mock_warning(error: &Diagnostic) -> String {
    format!(
        "{}This plan uses mock_outputs, because a dependency does not have the real output yet. The plan that is \
         applied will have the real value, and may differ.",
        error.place().unwrap_or_default()
    )
}

async fn read_and_start<'a>(
    terragrunt: &mut Terragrunt<'a>,
    edits: &mut ConfigEdits,
    unfetched: &Unfetched,
) -> Result<(Configuration, Process<'a>, Call)> {
    let configuration = preparation::read(terragrunt, edits, unfetched).await?;
    let Terragrunt { chooser, environment, engine, .. } = terragrunt;
    if let Some(name) = configuration.engine.filter(|name| *name != engine.name) {
        *engine = chooser.program(environment, &chooser.handles.workdir.module, Some(name)).await?;
    }
    // A state operation applies nothing, so Terragrunt must not run the hooks of an apply.
    let stage = if chooser.job.state_request.is_some() { Stage::Plan } else { chooser.job.stage };
    let deadline = chooser.deadline;
    let (mut process, call) = start(terragrunt, &configuration, stage, deadline).await?;
    let Some(refusal) = configuration.refusal else { return Ok((configuration, process, call)) };
    process.stop().await;
    let problem = failed(refusal.to_string());
    terragrunt.chooser.handles.reporter.update(|report| report.diagnostics.push(refusal));
    Err(problem.into())
}

async fn start<'a>(
    terragrunt: &Terragrunt<'a>,
    configuration: &Configuration,
    stage: Stage,
    deadline: Deadline,
) -> Result<(Process<'a>, Call)> {
    let (job, workdir) = (terragrunt.chooser.job, terragrunt.chooser.handles.workdir);
    let plan = workdir.plan.to_string_lossy();
    let mut arguments = vec!["run", "--", stage.word()];
    match stage {
        // Terragrunt checks `prevent_destroy` when it sees this option.
        Stage::Plan => arguments.extend(job.destroy.then_some("-destroy")),
        Stage::Apply => {
            // Terragrunt recognises a saved plan by its file, which a later pod has yet to download.
            File::options().create(true).append(true).open(&workdir.plan)?;
            arguments.push(&plan);
        }
    }
    let has_tokens = configuration.is_from_registry;
    let mut process =
        terragrunt.start(Invocation { arguments: &arguments, folder: &workdir.module, output: None, has_tokens })?;
    let call = terragrunt.next_call(&mut process, deadline).await?.ok_or_else(|| never_ran(stage))?;
    Ok((process, call))
}

fn never_ran(stage: Stage) -> StepError {
    let message = format!(
        "Terragrunt ended without running the {}. Look for an `exclude` block with no_run, or an `errors` block that \
         ignores a failure",
        stage.word()
    );
    failed(message).into()
}
