//! A state operation. The first pod makes the change to a copy of the state, plans against that copy, and saves it.
//! Once the run is approved, a second pod writes the saved state. Neither pod applies a plan.

mod changes;
mod edit;
mod merge;
mod review;
mod write;

use std::path::PathBuf;

use nigari_api::{conditions::Problem, reason::Reason, run_status::Stage};
use nigari_model::state_request::StateRequest;
use nigari_protocol::Outcome;

use super::{LAST_REPORT_TIMEOUT, init};
use crate::{
    context::Context,
    engine::executor::{Call, Executor},
    error::{Result, StepError},
    state::copy::LocalCopy,
    workdir::write_private,
};

const FAILED: Reason = Reason::StateOperationFailed;

pub async fn run(context: &Context, request: &StateRequest) {
    let outcome = match context.job.stage {
        Stage::Plan => review::run(context, request).await,
        Stage::Apply => match write::prepare(context).await {
            Ok(prepared) => {
                let instructed = async {
                    context.report(Outcome::ReadyToApply).await;
                    context.gateway.wait_for_apply().await
                };
                match context.stop.unless_requested(instructed).await {
                    Ok(Some(remaining)) => {
                        let written = write::run(context, prepared, remaining).await;
                        return context.report(written.map_or_else(Into::into, |()| Outcome::Applied)).await;
                    }
                    Ok(None) => return,
                    Err(stopped) => Err(stopped),
                }
            }
            Err(error) => Err(error),
        },
    };
    let outcome = outcome.unwrap_or_else(Into::into);
    if context.stop.unless_requested(context.report(outcome.clone())).await.is_err() {
        let _ = tokio::time::timeout(LAST_REPORT_TIMEOUT, context.report(outcome)).await;
    }
}

fn failed(message: impl AsRef<str>) -> StepError {
    Problem::new(FAILED, message).into()
}

/// From here on, the engine neither reads nor writes the user's own backend.
async fn switch_to_copy(context: &Context, executor: &Executor<'_>) -> Result<LocalCopy> {
    let copy = LocalCopy::configure(&context.workdir, executor)?;
    init::for_copy(context, executor).await?;
    copy.check_is_used()?;
    Ok(copy)
}

/// Replaces the state file in the pod. The engine writes it, and so encrypts it if the module asks for that.
async fn replace_copy(context: &Context, executor: &Executor<'_>, state: &[u8]) -> Result<()> {
    let file = file_to_push(context, state)?;
    let arguments = ["state", "push", "-no-color", "-force", "-lock=false", &file.to_string_lossy()];
    executor.call(Call::new(&arguments, FAILED)).await.map(drop)
}

fn file_to_push(context: &Context, state: &[u8]) -> Result<PathBuf> {
    let file = context.workdir.private.join("to-push.tfstate");
    write_private(&file, state)?;
    Ok(file)
}
