//! The part of planning that runs the engine: from the first hook to the plan file.

use nigari_api::{reason::Reason, run_status::Stage};
use nigari_model::inputs::Module;
use nigari_model::spec::hooks::HookPoint;
use nigari_util::text;

use super::{advice, init, locking, prepare::PreparedModule};
use crate::{
    context::Context,
    engine::{Capabilities, executor::Call, switch},
    error::Result,
    hooks::Hooks,
    state::{backend, committed::CommittedState, seen::LoadedState},
};

pub struct EnginePlan {
    /// The state that the plan was made against.
    pub state: LoadedState,
    /// According to the engine's exit code.
    pub has_changes: bool,
    /// A generated file that a provider, or a program that the provider started, has read.
    pub read_by_provider: Option<String>,
}

pub async fn run(
    context: &Context,
    module: &PreparedModule<'_>,
    hooks: &Hooks<'_>,
    state: LoadedState,
    committed_state: CommittedState,
) -> Result<EnginePlan> {
    let state = LoadedState { bytes: Vec::new(), ..initialize(context, module, hooks, state, committed_state).await? };
    let finished = plan(context, module, context.job.destroy).await?;
    Ok(EnginePlan { state, has_changes: finished.exit_code != 0, read_by_provider: finished.read_by_provider })
}

/// Runs init with its hooks, and returns the state once it is known to be the object's.
pub async fn initialize(
    context: &Context,
    module: &PreparedModule<'_>,
    hooks: &Hooks<'_>,
    mut state: LoadedState,
    committed_state: CommittedState,
) -> Result<LoadedState> {
    let Context { job, workdir, reporter, seen_state, .. } = context;
    let (executor, engine) = (&module.executor, module.executor.engine());
    let committed_providers = switch::locked_providers(engine);
    module.run_before_init(hooks).await?;
    init::for_plan(context, module).await?;
    hooks.run(HookPoint::AfterInit).await?;
    hooks.run(HookPoint::BeforePlan).await?;
    module.let_terragrunt_reach(Stage::Plan).await?;
    // The backend is checked again, because a hook may have run its own init.
    backend::check(job, workdir, engine)?;
    if job.state.own_backend {
        state = seen_state.load_from_backend(executor, Reason::PlanFailed).await?;
    }
    if let Some(expected) = &job.expected {
        expected.check(&job.key(), &job.state, seen_state.summary().as_ref())?;
    }
    committed_state.check(job, state.file.summary().as_ref(), reporter)?;
    switch::check(job, engine, &state.file, committed_providers)?;
    warn_of_limits(context, engine.capabilities());
    Ok(state)
}

pub async fn plan(context: &Context, module: &PreparedModule<'_>, destroys: bool) -> Result<locking::Finished> {
    let Context { job, workdir, reporter, .. } = context;

    // The only way to find a lock that may be broken is to ask for the lock.
    let locks = job.options.locks_plan || !job.breakable.is_empty();
    let mut options = vec![format!("-out={}", workdir.plan.display()), backend::lock_option(job, locks)];
    options.extend(destroys.then(|| "-destroy".to_owned()));
    // Every field is named, so that a new one does not compile until it is an option here or is used elsewhere.
    let Module {
        targets,
        replace,
        refresh_only,
        skips_refresh,
        scope: _,
        readable_plan: _,
        backend: _,
        backend_files: _,
        var_files: _,
        upgrade: _,
        engine: _,
        terragrunt: _,
        webhooks: _,
        hooks: _,
        health_checks: _,
        inventory: _,
        service_account: _,
        pod_template: _,
        plan_identity: _,
    } = &job.module;
    options.extend(targets.iter().map(|target| format!("-target={}", target.trim())));
    options.extend(replace.iter().map(|address| format!("-replace={}", address.trim())));
    options.extend(refresh_only.then(|| "-refresh-only".to_owned()));
    options.extend(skips_refresh.then(|| "-refresh=false".to_owned()));
    options.extend(job.options.plan_parallelism.map(|limit| format!("-parallelism={limit}")));
    let fixed = ["-json", "-input=false", "-detailed-exitcode"];
    let arguments = &fixed.into_iter().chain(options.iter().map(String::as_str)).collect::<Vec<_>>();
    let call = Call { success: &[0, 2], ..Call::new(arguments, Reason::PlanFailed) };
    let finished = locking::call(context, module, Stage::Plan, call).await;
    finished.map_err(|error| advice::add(error, &module.executor.apply_record(), reporter))
}

fn warn_of_limits(Context { job, log, reporter, .. }: &Context, capabilities: Capabilities) {
    // The comment says this in its table. A warning would repeat it for every object.
    if job.module.skips_refresh {
        log.write("The refresh is skipped, because spec.branchPlanner.refresh is false");
    }
    if !job.module.targets.is_empty() {
        reporter
            .warn(format!("Targets limit the plan to {}; the rest was not checked.", text::list(&job.module.targets)));
    }
    let ends_in_number = job.state.suffix.rsplit_once('-').is_some_and(|(_, end)| end.parse::<u64>().is_ok());
    if ends_in_number && !capabilities.accepts_numbered_suffix {
        reporter.warn("Terraform's own backend cannot read state whose suffix ends in a number.".into());
    }
}
