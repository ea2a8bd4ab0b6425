//! The engine's `init`.

use std::fs;

use nigari_api::reason::Reason;

use super::prepare::PreparedModule;
use crate::{
    context::Context,
    engine::{
        environment::ExtraVariables,
        executor::{Call, Executor},
    },
    error::Result,
    inputs::module_credentials,
    providers::{ProviderInstaller, repacked::Repacked},
    registry_wait::RegistryWait,
    state::backend,
    workdir::provider_links::Packages,
};

/// Fetches modules and providers, and connects the backend.
pub async fn for_plan(context: &Context, module: &PreparedModule<'_>) -> Result<()> {
    let (Context { job, workdir, .. }, executor) = (context, &module.executor);
    let mut options = module.terragrunt_options();
    options.extend(backend::init_options(job, workdir));
    options.extend(job.module.upgrade.then(|| "-upgrade".into()));
    init(context, executor, &Vec::from_iter(options.iter().map(String::as_str)), ExtraVariables::new()).await?;
    backend::check(job, workdir, executor.engine())?;
    backend::select_workspace(job, executor).await
}

/// Installs exactly the providers that the plan was made with. Modules and the backend came with the saved plan.
pub async fn for_apply(context: &Context, executor: &Executor<'_>) -> Result<()> {
    let json = fs::read(&context.workdir.packages).ok();
    if let Some(packages) = json.and_then(|json| serde_json::from_slice::<Packages>(&json).ok()) {
        let (repacked, targets) = (repacked(context), packages.targets());
        // After a timeout, init reports it.
        let installing = tokio::time::timeout_at(executor.deadline().at, repacked.install_linked(&targets));
        let _ = context.stop.unless_requested(installing).await?;
        if packages.link(executor.engine().working_directory()).is_empty() {
            context.log.write("No provider has to be installed, so init is skipped");
            return Ok(());
        }
    }
    init(context, executor, &["-backend=false", "-get=false", "-lockfile=readonly"], ExtraVariables::new()).await
}

/// Connects the local backend of a [`crate::state::copy::LocalCopy`], which takes none of the real backend's settings.
pub async fn for_copy(context: &Context, executor: &Executor<'_>) -> Result<()> {
    let given = std::env::var("TF_CLI_ARGS_init").unwrap_or_default();
    let (mut words, mut kept) = (shlex::Shlex::new(&given), Vec::new());
    while let Some(word) = words.next() {
        match word.trim_start_matches('-').strip_prefix("backend-config") {
            Some("") => drop(words.next()),
            Some(_) => {}
            None => kept.push(word),
        }
    }
    let kept = shlex::try_join(kept.iter().map(String::as_str)).map_err(std::io::Error::other)?;
    init(context, executor, &["-reconfigure", "-get=false"], [("TF_CLI_ARGS_init".into(), kept.into())].into()).await
}

async fn init(
    context: &Context,
    executor: &Executor<'_>,
    options: &[&str],
    mut variables: ExtraVariables,
) -> Result<()> {
    let Context { job, workdir, gateway, stop, log, reporter, .. } = context;
    let (_credential_files, of_credentials) =
        module_credentials::provide(&job.options, &workdir.private, executor.environment())?;
    variables.extend(of_credentials);
    let format = if executor.engine().capabilities().init_prints_json { "-json" } else { "-no-color" };
    let arguments = [&["init", "-input=false", format], options].concat();
    let installer = ProviderInstaller {
        executor,
        gateway,
        log,
        reporter,
        private_folder: &workdir.private,
        repacked: repacked(context),
        wait: RegistryWait { stage: job.stage, deadline: executor.deadline(), stop, log },
        mirrored_registries: &job.mirrored_registries,
        init: Call { variables, ..Call::new(&arguments, Reason::InitFailed) },
    };
    installer.install().await
}

fn repacked(Context { workdir, gateway, log, .. }: &Context) -> Repacked<'_> {
    Repacked { gateway, log, folder: &workdir.providers }
}
