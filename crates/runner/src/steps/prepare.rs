//! Writing the source, the inputs, the backend and the state into the pod. A pod that applies a saved plan writes
//! exactly what the planning pod wrote.

use std::{fs, path::PathBuf};

use nigari_api::{conditions::Problem, reason::Reason, run_status::Stage};
use nigari_model::spec::{backend::Backend, hooks::HookPoint, terragrunt};
use nigari_protocol::route;
use nigari_util::{digest, gzip};

use crate::{
    code::declarations::Declarations,
    context::Context,
    deadline::Deadline,
    engine::{
        choice::EngineChooser,
        environment::{self, CLI_CONFIG_VARIABLE, Environment},
        executor::Executor,
    },
    error::Result,
    formats::state_file::StateFile,
    hooks::Hooks,
    inputs::{self, VarFile, ca_bundle, generated_files::GeneratedFiles, moved_files, templates},
    state::{backend, committed::CommittedState, seen::LoadedState},
    terragrunt::{process::Terragrunt, unit::Unit},
    workdir::{self, opened_files::Opened, unfetched::Unfetched},
};

/// A module that is ready for the engine's commands.
pub struct PreparedModule<'a> {
    pub executor: Executor<'a>,
    pub generated_files: GeneratedFiles,
    pub unfetched: Unfetched,
    /// With `spec.terragrunt`.
    pub unit: Option<Unit<'a>>,
}

impl PreparedModule<'_> {
    /// A unit's hooks have run already, because they may provide what Terragrunt needs.
    pub async fn run_before_init(&self, hooks: &Hooks<'_>) -> Result<()> {
        if self.unit.is_some() { Ok(()) } else { hooks.run(HookPoint::BeforeInit).await }
    }

    pub fn terragrunt_options(&self) -> Vec<String> {
        self.unit.as_ref().map(Unit::options).unwrap_or_default()
    }

    pub async fn let_terragrunt_reach(&self, stage: Stage) -> Result<()> {
        let Some(unit) = &self.unit else { return Ok(()) };
        unit.proceed_to(stage, self.executor.deadline()).await
    }

    pub async fn let_terragrunt_finish<T>(&self, result: &Result<T>) -> Result<()> {
        let Some(unit) = &self.unit else { return Ok(()) };
        unit.finish(result, self.executor.deadline()).await
    }

    /// The files of the source that count as inputs, given that the engine has opened these.
    pub fn inputs_among(&self, opened: &Opened, more: &[PathBuf]) -> Vec<String> {
        let paths = opened.as_inputs(self.executor.engine().working_directory(), more);
        match &self.unit {
            Some(unit) => unit.inputs(paths),
            None => paths,
        }
    }
}

pub struct Prepared<'a> {
    pub module: PreparedModule<'a>,
    /// The state that the gateway has. State in the user's own backend can be read only after init.
    pub state: LoadedState,
    pub committed_state: CommittedState,
}

pub async fn prepare<'a>(
    context: &'a Context,
    deadline: Deadline,
    environment: &mut Environment,
) -> Result<Prepared<'a>> {
    let Context { job, workdir, gateway, log, reporter, .. } = context;
    let (secrets, handles) = (log.secrets(), context.executor_handles());
    let (packed_state, mut unfetched) = write_source(context, environment).await?;
    let var_files = inputs::read_var_files(&job.module.var_files, workdir)?;
    let variables = templates::variables(&job.resolved, reporter)?;
    // A template's errors can quote a value, and the module's declarations are not known yet.
    secrets.add_given(Declarations::default().secrets(&variables));
    templates::render_module(&workdir.module, &job.module.scope.path, &variables, reporter)?;

    let (unit, engine) = match &job.module.terragrunt {
        Some(spec) => {
            let terragrunt = install_terragrunt(context, spec, deadline, environment).await?;
            let (unit, engine) = Unit::prepare(terragrunt, &unfetched, environment).await?;
            // The engine reads Terragrunt's copies.
            unfetched = find_unfetched(context);
            (Some(unit), engine)
        }
        None => {
            check_is_no_unit(context)?;
            (None, EngineChooser { job, gateway, handles, deadline }.choose(environment).await?)
        }
    };
    let (declarations, variable_files) = inputs::write_variables(&*engine, &var_files, &variables, secrets)?;
    let declared_backend = declarations.backend.as_deref();
    backend::check_is_chosen(job, declared_backend, packed_state.is_some())?;
    let committed_state = backend::set_committed_state_aside(job, workdir, &*engine, declared_backend);
    let generated_files = GeneratedFiles {
        variables: variable_files,
        backend: backend::configure(job, workdir, &*engine, secrets, environment)?,
        backend_is_local: matches!(job.module.backend, Backend::Secret { .. }),
    };
    let state = match packed_state {
        Some(packed) => write_state(context, &packed).await?,
        None => LoadedState::default(),
    };

    let aliases = [moved_files::folder_alias(workdir)].into_iter().chain(var_files.iter().map(VarFile::alias));
    let executor = Executor::new(handles, engine, environment.clone(), deadline, aliases.collect());
    Ok(Prepared { module: PreparedModule { executor, generated_files, unfetched, unit }, state, committed_state })
}

/// Writes the source, and the files that any program in the pod may need. Returns the compressed state if the gateway
/// has one, and what the source lacks.
pub async fn write_source(
    context: &Context,
    environment: &mut Environment,
) -> Result<(Option<bytes::Bytes>, Unfetched)> {
    let Context { job, workdir, log, .. } = context;
    let secrets = log.secrets();
    log.write(&format!("{}/{} at {}", job.namespace, job.name, job.revision));
    environment::check(&job.state.workspace, job.resolved.cli_config.is_some(), |name| std::env::var(name).ok())?;
    let packed_state = download(context).await?;
    let unfetched = find_unfetched(context);

    secrets.add_given(job.resolved.secrets());
    if let Some(bundle) = &job.ca_bundle {
        ca_bundle::trust(bundle, &workdir.private, environment)?;
    }
    inputs::write_mapped_files(&job.resolved, workdir)?;
    if let Some(config) = &job.resolved.cli_config {
        environment.set(CLI_CONFIG_VARIABLE, inputs::write_cli_config(config, workdir, secrets)?);
    }
    Ok((packed_state, unfetched))
}

/// A destroy sends no file's content anywhere, and must not depend on an LFS server.
fn find_unfetched(Context { job, workdir, .. }: &Context) -> Unfetched {
    if job.destroy { Unfetched::default() } else { Unfetched::find(&workdir.root) }
}

pub async fn install_terragrunt<'a>(
    context: &'a Context,
    spec: &terragrunt::Terragrunt,
    deadline: Deadline,
    environment: &mut Environment,
) -> Result<Terragrunt<'a>> {
    let Context { job, gateway, .. } = context;
    let chooser = EngineChooser { job, gateway, handles: context.executor_handles(), deadline };
    let terragrunt = Terragrunt::install(chooser, spec, environment).await?;
    context.hooks(environment.clone(), deadline).run(HookPoint::BeforeInit).await?;
    Ok(terragrunt)
}

/// Without Terragrunt, the module would get none of the unit's inputs, and another state. A destroy and a saved plan
/// continue as they were made.
fn check_is_no_unit(Context { job, workdir, .. }: &Context) -> Result<(), Problem> {
    let file = terragrunt::UNIT_FILES.into_iter().find(|name| workdir.module.join(name).is_file());
    let Some(file) = file.filter(|_| job.stage == Stage::Plan && !job.destroy) else { return Ok(()) };
    let message = format!(
        "The folder has {file}, whose inputs and backend a plain run would ignore. Set spec.terragrunt to {{}}, or \
         remove the file if nothing uses it"
    );
    Err(Problem::new(Reason::TerragruntNotChosen, message))
}

/// Unpacks the source, and returns the compressed state if the gateway has one.
async fn download(context: &Context) -> Result<Option<bytes::Bytes>> {
    let Context { job, workdir, gateway, stop, .. } = context;
    fs::create_dir_all(workdir.state.parent().unwrap_or(&workdir.private))?;
    let archive = workdir.private.join("source.tar.gz");
    let fetch = async { tokio::try_join!(gateway.download(route::SOURCE, &archive), gateway.state()) };
    let ((), packed_state) = stop.unless_requested(fetch).await??;
    workdir::unpack(&archive, &workdir.root)?;
    let may_be_generated = job.module.terragrunt.is_some() && workdir.module.symlink_metadata().is_err();
    let is_inside = workdir.module.canonicalize().is_ok_and(|real| real.starts_with(&workdir.root) && real.is_dir());
    if !(is_inside || may_be_generated) {
        let message = format!("spec.path {:?} is not a folder inside the repository", job.module.scope.path);
        return Err(Problem::new(Reason::ArtifactFailed, message).into());
    }
    Ok(packed_state)
}

pub async fn write_state(context: &Context, packed: &[u8]) -> Result<LoadedState> {
    let Context { job, workdir, stop, seen_state, .. } = context;
    let state = gzip::unpack(packed)?;
    let file = StateFile::parse(&state).ok_or_else(|| {
        let command = format!("nigari state restore {} -n {}", job.name, job.namespace);
        let message = format!("The Secret {} does not hold state: restore it with `{command}`", job.state.secret());
        Problem::new(Reason::StateUnreadable, message)
    })?;
    seen_state.note(&file);
    stop.unless_requested(seen_state.record_secrets_in(&state)).await?;
    fs::write(&workdir.state, &state)?;
    Ok(LoadedState { digest: Some(digest::sha256(&state)), file, sizes: (packed.len(), state.len()), bytes: state })
}
