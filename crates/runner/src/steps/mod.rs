//! The steps of a run, in order:
//!
//! 1. `prepare` writes the source, the inputs and the state into the pod, and returns a `Prepared`.
//! 2. `plan` makes a plan, or `restore` downloads the plan that another pod made. Both return a `Planned`.
//! 3. The outcome is reported. If there is a plan to apply, the runner waits for the gateway's instruction.
//! 4. `apply` takes the `SavedPlan`, and returns the outcome for a second report.
//!
//! A state operation has steps of its own, in `state_operation`.

mod advice;
mod apply;
mod apply_engine;
mod break_glass;
mod init;
mod journal;
mod list_units;
mod locking;
mod outputs;
mod plan;
mod plan_engine;
mod plan_output;
mod prepare;
mod restore;
mod saved_plan;
mod state_operation;
mod targets;

use std::time::Duration;

use nigari_api::run_status::Stage;
use nigari_protocol::Outcome;

use self::{
    prepare::Prepared,
    saved_plan::{Planned, SavedPlan},
};
use crate::{
    context::Context, deadline::Deadline, engine::environment::Environment, error::Result, hooks::Hooks,
    inputs::pod_inputs,
};

/// How long a pod that was told to stop, and has applied nothing, tries to send its report.
const LAST_REPORT_TIMEOUT: Duration = Duration::from_secs(5);

/// What the pod does before its first report.
#[derive(Clone, Copy)]
enum Task {
    Plan,
    RestorePlan,
    BreakGlass,
}

pub async fn run(context: &Context) {
    if let Some(request) = &context.job.state_request {
        return state_operation::run(context, request).await;
    }
    let deadline = Deadline::for_plan(context.job.limits);
    let task = match context.job.stage {
        Stage::Plan if context.job.breaks_glass => Task::BreakGlass,
        Stage::Plan => Task::Plan,
        Stage::Apply => Task::RestorePlan,
    };
    // If preparing fails half way, the onFailure hooks get the environment that was set up until then.
    let mut environment = Environment::default();
    let prepared = match context.job.module.terragrunt.as_ref().filter(|it| it.lists_units()) {
        Some(spec) => list_units::run(context, spec, deadline, &mut environment).await.map(|()| None),
        None => start(context, task, deadline, &mut environment).await.map(Some),
    };
    let mut hooks = context.hooks(environment, deadline);
    let planned = match prepared {
        Ok(Some(prepared)) => perform(context, task, prepared, &mut hooks).await,
        Ok(None) => Ok(Planned::without_saved_plan(Outcome::NoChanges)),
        Err(error) => Err(error),
    };
    let Planned { outcome, saved_plan } = planned.unwrap_or_else(|error| Planned::without_saved_plan(error.into()));
    // An interruption runs no onFailure hook, because another pod may still apply the plan.
    if matches!(outcome, Outcome::Failed(_)) {
        hooks.on_failure(&outcome).await;
    }

    let reported = context.stop.unless_requested(context.report(outcome.clone())).await;
    let applied = match (reported, saved_plan) {
        (Ok(()), Some(plan)) => {
            let upload_log = context.stop.unless_requested(context.log_uploader.upload());
            tokio::join!(apply_if_instructed(context, plan, hooks), upload_log).0
        }
        (Ok(()), None) => return,
        (Err(stopped), _) => Err(stopped),
    };
    let outcome = match applied {
        Ok(Some(outcome)) => return context.report(outcome).await,
        Ok(None) => return,
        Err(_) if matches!(outcome, Outcome::Failed(_) | Outcome::NoChanges) => outcome,
        Err(stopped) => stopped.into(),
    };
    let _ = tokio::time::timeout(LAST_REPORT_TIMEOUT, context.report(outcome)).await;
}

async fn start<'a>(
    context: &'a Context,
    task: Task,
    deadline: Deadline,
    environment: &mut Environment,
) -> Result<Prepared<'a>> {
    match task {
        Task::Plan => {
            let names = pod_inputs::names(&context.job.module.pod_template.spec);
            context.reporter.update(|report| report.pod_inputs = names);
        }
        Task::RestorePlan => {}
        Task::BreakGlass => break_glass::create_marker()?,
    }
    prepare::prepare(context, deadline, environment).await
}

async fn perform<'a>(
    context: &Context,
    task: Task,
    prepared: Prepared<'a>,
    hooks: &mut Hooks<'_>,
) -> Result<Planned<'a>> {
    match task {
        Task::Plan => plan::plan(context, prepared, hooks).await,
        Task::RestorePlan => restore::restore(context, prepared, hooks).await,
        Task::BreakGlass => {
            let outcome = break_glass::wait_for_session(context, &prepared.module).await?;
            Ok(Planned::without_saved_plan(outcome))
        }
    }
}

/// `None` if the gateway tells the runner to exit. An error means that the pod was stopped before the apply began.
async fn apply_if_instructed(context: &Context, plan: SavedPlan<'_>, hooks: Hooks<'_>) -> Result<Option<Outcome>> {
    Ok(match context.stop.unless_requested(context.gateway.wait_for_apply()).await? {
        Some(remaining) => Some(apply::apply(context, plan, hooks, remaining).await),
        None => None,
    })
}
