//! The second pod of an operation: writing the state that was approved, unless the state has changed since its review.

use std::{fs, time::Duration};

use nigari_api::{conditions::Problem, reason::Reason};
use nigari_model::spec::hooks::HookPoint;
use nigari_protocol::{SavedOperation, route};
use nigari_util::{gzip, text};
use serde_json::Value;

use super::{FAILED, failed, file_to_push, replace_copy, switch_to_copy};
use crate::{
    context::Context,
    deadline::Deadline,
    engine::{
        environment::Environment,
        executor::{Call, Executor},
    },
    error::{Result, StepError},
    formats::{lock, state_file::StateFile},
    state::{backend, seen::LoadedState},
    steps::{
        init,
        prepare::{self, PreparedModule},
    },
    workdir::{
        state_copies::{StateCopies, StateCopy},
        write_private,
    },
};

pub enum Prepared<'a> {
    /// The gateway writes the file as it is, so the pod needs neither the module nor the engine.
    ForGateway(StateCopy),
    ForOwnBackend {
        module: Box<PreparedModule<'a>>,
        /// Not encrypted, as the engine takes it.
        state: Vec<u8>,
        /// The state to replace, encrypted if the module asks for that.
        replaced: Vec<u8>,
    },
}

pub async fn prepare(context: &Context) -> Result<Prepared<'_>> {
    let Context { job, workdir, gateway, stop, .. } = context;
    fs::create_dir_all(workdir.state.parent().unwrap_or(&workdir.private))?;
    let archive = workdir.private.join("operation.json.gz");
    stop.unless_requested(gateway.download(route::PLAN, &archive)).await??;
    let saved = serde_json::from_slice::<SavedOperation>(&gzip::unpack(&fs::read(archive)?)?).ok();
    let saved = saved.map(|saved| saved.state.into_bytes());
    let saved = saved.and_then(|bytes| Some(StateCopy { file: StateFile::parse(&bytes)?, bytes, is_last: true }));
    let saved = saved.ok_or_else(|| failed("The saved state cannot be read, so nothing was changed: try again"))?;
    if job.state.own_backend {
        return prepare_own_backend(context, saved).await;
    }
    let found = match stop.unless_requested(gateway.state()).await?? {
        Some(packed) => prepare::write_state(context, &packed).await?,
        None => LoadedState::default(),
    };
    check_is_unchanged(context, &found)?;
    Ok(Prepared::ForGateway(saved))
}

async fn prepare_own_backend(context: &Context, saved: StateCopy) -> Result<Prepared<'_>> {
    let (deadline, mut environment) = (Deadline::for_plan(context.job.limits), Environment::default());
    let module = prepare::prepare(context, deadline, &mut environment).await?.module;
    let (executor, hooks) = (&module.executor, context.hooks(environment, deadline));
    module.run_before_init(&hooks).await?;
    init::for_plan(context, &module).await?;
    hooks.run(HookPoint::AfterInit).await?;
    backend::check(&context.job, &context.workdir, executor.engine())?;
    let found = context.seen_state.load_from_backend(executor, FAILED).await?;
    check_is_unchanged(context, &found)?;
    let (mut state, mut replaced) = (saved.bytes, found.bytes);
    if saved.file.is_encrypted() {
        let copy = switch_to_copy(context, executor).await?;
        write_private(&copy.file, &state)?;
        state = context.seen_state.pull(executor, FAILED).await?;
        if found.digest.is_some() {
            replace_copy(context, executor, &replaced).await?;
            replaced = fs::read(&copy.file)?;
        }
        copy.remove()?;
    }
    let replaced = if found.digest.is_some() { replaced } else { Vec::new() };
    Ok(Prepared::ForOwnBackend { module: module.into(), state, replaced })
}

fn check_is_unchanged(context: &Context, found: &LoadedState) -> Result<()> {
    match found.digest == context.job.state_digest {
        true => Ok(()),
        false => Err(failed("The state changed after the operation was reviewed, so nothing was written: try again")),
    }
}

/// `remaining` is the part of the apply's timeout that is left.
pub async fn run(context: &Context, prepared: Prepared<'_>, remaining: Duration) -> Result<()> {
    if remaining.is_zero() {
        return Err(failed("The time for the write ran out before it began, so nothing was written: try again"));
    }
    match prepared {
        Prepared::ForGateway(state) => {
            let copies = StateCopies::new(&context.workdir.private, &context.workdir.state);
            context.state_saver(&copies, true).save_last(&state).await?;
        }
        Prepared::ForOwnBackend { module, state, replaced } => {
            let PreparedModule { executor, unit: _still_running, .. } = *module;
            keep_version(context, &replaced).await?;
            push(context, &executor.for_apply(Deadline::for_apply(context.job.limits, remaining)), &state).await?;
        }
    }
    context.log.write("The state is written");
    Ok(())
}

/// The gateway keeps what it is sent for a backend of the user's own as a version.
async fn keep_version(Context { gateway, .. }: &Context, state: &[u8]) -> Result<()> {
    if state.is_empty() {
        return Ok(());
    }
    let kept = gateway.interrupt.run_until_cancelled(gateway.put_state(gzip::pack(state).into(), 1, None)).await;
    Ok(kept.ok_or_else(StepError::stopped)??)
}

/// Under the backend's lock, the engine refuses a state whose serial is not above the stored one. So with the next
/// serial, the push fails if anyone has written since the comparison.
async fn push(context: &Context, executor: &Executor<'_>, state: &[u8]) -> Result<()> {
    let Context { job, reporter, seen_state, .. } = context;
    let found = seen_state.load_from_backend(executor, FAILED).await?;
    check_is_unchanged(context, &found)?;
    let Ok(Value::Object(mut fields)) = serde_json::from_slice(state) else {
        return Err(failed("The saved state cannot be read, so nothing was changed: try again"));
    };
    fields.insert("serial".into(), (found.file.summary().map_or(0, |it| it.serial) + 1).into());
    let file = file_to_push(context, Value::Object(fields).to_string().as_bytes())?;
    let arguments = ["state", "push", "-no-color", &backend::lock_option(job, true), &file.to_string_lossy()];
    match executor.call(Call::new(&arguments, FAILED)).await {
        Err(StepError::Failed(Problem { message, .. })) => {
            let why = lock::holder(&message).map_or(message, |held| held.describe(&job.key()));
            return Err(failed(format!("The backend did not take the state. {}", text::sentence(&why))));
        }
        pushed => drop(pushed?),
    }
    let expected = StateFile::parse(state).unwrap_or_default().listing();
    match seen_state.load_from_backend(executor, Reason::OutputReadFailed).await {
        Ok(written) if written.file.listing() == expected => Ok(()),
        Ok(_) => Err(failed("The backend has other resources than were written: check what else writes to it")),
        // The backend has accepted the write, even though it cannot be read now.
        Err(_) => {
            reporter.update(|report| report.is_serial_unknown = true);
            Ok(())
        }
    }
}
