//! The first pod of an operation: changing a copy of the state, and showing the change with the plan that would follow.

use std::fs;

use nigari_api::{
    plan::{Change, ChangeAction, PlanSummary},
    state_operation::StateAction,
};
use nigari_model::{
    diff::Diff,
    state_request::{self, StateRequest},
};
use nigari_protocol::{MovedResources, Outcome, SavedOperation};
use nigari_util::{gzip, text};
use serde_json::{Value, json};

use super::{FAILED, changes, edit, failed, merge, replace_copy, switch_to_copy};
use crate::{
    context::Context,
    deadline::Deadline,
    engine::environment::Environment,
    error::{Result, StepError},
    formats::{
        diff::diff,
        plan_json::{self, Entry},
        state_file::StateFile,
    },
    hooks::Hooks,
    state::saver,
    steps::{
        plan_engine, plan_output,
        prepare::{self, Prepared, PreparedModule},
    },
};

pub async fn run(context: &Context, request: &StateRequest) -> Result<Outcome> {
    let Context { job, workdir, gateway, stop, log, log_uploader, seen_state, .. } = context;
    let (deadline, mut environment, operation) =
        (Deadline::for_plan(job.limits), Environment::default(), &request.operation);
    let Prepared { module, state, committed_state } = prepare::prepare(context, deadline, &mut environment).await?;
    let (executor, mut hooks) = (&module.executor, context.hooks(environment, deadline));
    let found = plan_engine::initialize(context, &module, &hooks, state, committed_state).await?;
    if matches!(operation.action, StateAction::Import | StateAction::MoveIn) {
        saver::check_headroom(found.sizes.0, found.sizes.1)?;
    }

    let before = match found.file.is_encrypted() {
        true => seen_state.pull(executor, FAILED).await?,
        false => found.bytes,
    };
    let read = |state: &[u8]| {
        let file = StateFile::parse(state).unwrap_or_default();
        log.secrets().add_from_state(&file);
        file
    };
    let mut listed_before = read(&before).listing();
    if !job.options.repeats_move {
        changes::check(operation, &listed_before)?;
    }
    let edited = edit::in_empty_folder(context, executor, operation, &before).await?;
    let copy = match job.state.own_backend {
        true => switch_to_copy(context, executor).await?.file,
        false => workdir.state.clone(),
    };
    if !edited.state.trim_ascii().is_empty() {
        replace_copy(context, executor, &edited.state).await?;
    }
    if let Some(id) = &request.import_id {
        edit::import(context, &module, operation.address(), id).await?;
        let imported = seen_state.pull(executor, FAILED).await?;
        // The outputs that are not kept may be all that marks an imported value as sensitive.
        read(&imported);
        replace_copy(context, executor, &merge::imported(&before, &imported)?).await?;
    }
    let after = read(&seen_state.pull(executor, FAILED).await?);
    // A repeated move lists all that it brings, also what the first attempt has added.
    listed_before.retain(|address, _| !edited.received.contains_key(address));
    let changes = changes::between(operation, &listed_before, &after.listing());
    if changes.is_empty() {
        return Err(failed("The engine changed nothing in the copy of the state: check the addresses and the id"));
    }
    // The file is read before the plan runs the module's code.
    let state = fs::read_to_string(copy)?;

    let next_plan = next_plan(context, &module, &mut hooks).await?;
    // The plan may have marked more values. The destination has neither the outputs nor the code that mark them.
    let moved = edited.moved.map(|state| MovedResources { secrets: log.secrets().masker().secrets_in(&state), state });
    let resources = after.resources(&log.secrets().masker());
    context.reporter.update(|report| report.resources = Some(resources));
    let plan = PlanSummary { state_digest: found.digest, ..summarize(context, request, changes, next_plan.as_ref()) };
    let packed = gzip::pack(json!(SavedOperation { state, moved }).to_string().as_bytes());
    let upload = async { tokio::join!(gateway.put_plan(packed.into()), log_uploader.upload()).0 };
    Ok(Outcome::Planned { plan, saved: Some(stop.unless_requested(upload).await??) })
}

/// The JSON of the plan against the copy. `None` if that plan fails, which does not stop the operation: it may be one
/// of several that a broken state needs.
async fn next_plan(context: &Context, module: &PreparedModule<'_>, hooks: &mut Hooks<'_>) -> Result<Option<Value>> {
    let planned = async {
        plan_engine::plan(context, module, context.job.options.next_plan_destroys).await?;
        let json = plan_output::read_json(context, &module.executor, hooks).await?;
        module.let_terragrunt_finish(&Ok(())).await?;
        Ok(json.parsed)
    };
    match planned.await {
        Err(StepError::Failed(problem)) => {
            context.reporter.warn(format!("The plan that would follow fails: {problem}"));
            Ok(None)
        }
        planned => planned.map(Some),
    }
}

/// The summary lists only the operation's own changes, since only those are approved. The diff has both parts.
fn summarize(
    context: &Context,
    request: &StateRequest,
    changes: Vec<Change>,
    next_plan: Option<&Value>,
) -> PlanSummary {
    let mut shown = own_diff(context, request, changes, next_plan);
    let summary = PlanSummary::new(shown.iter().map(|resource| resource.change.clone()).collect());
    let entries = next_plan.map(|plan| plan_json::entries(plan, false)).unwrap_or_default();
    let mut next = diff(&entries, &context.log.secrets().masker());
    let next_summary = PlanSummary::new(next.iter().map(|resource| resource.change.clone()).collect());
    let follows = match next_plan {
        None => "fail".into(),
        Some(_) if next.is_empty() => "have no changes".into(),
        Some(_) => format!("have {}", next_summary.counts),
    };
    if let Some(effects) = effects(&next_summary) {
        context.reporter.warn(format!(
            "With the code as it is, the next plan would {effects}. That plan is not applied now, and waits for an \
             approval of its own."
        ));
    }
    for resource in &mut next {
        let why = resource.why.take().map(|why| format!(": {why}")).unwrap_or_default();
        resource.why = Some(format!("not now, but in the next plan{why}"));
    }
    shown.extend(next);
    context.reporter.update(|report| report.diff = Some(shown));
    let operation = state_request::masked(&request.operation, &context.log.secrets().masker());
    PlanSummary { counts: format!("{operation}, after which the next plan would {follows}"), ..summary }
}

fn own_diff(context: &Context, request: &StateRequest, changes: Vec<Change>, next_plan: Option<&Value>) -> Diff {
    let operation = &request.operation;
    let planned = next_plan.and_then(|plan| plan["resource_changes"].as_array()).into_iter().flatten();
    // Only a plan marks what a provider calls sensitive. Without one, neither the id nor the attributes are shown.
    let imported = request.import_id.as_ref().zip(planned.into_iter().find(|it| it["address"] == operation.address()));
    let values = imported.map_or(Value::Null, |(_, resource)| {
        json!({"after": resource["change"]["before"], "after_sensitive": resource["change"]["before_sensitive"]})
    });
    let entry = |change: Change| {
        let import_id = imported.map(|(id, _)| id.clone()).filter(|_| change.action == ChangeAction::Import);
        Entry { change: Change { import_id, ..change }, reason: None, values: &values }
    };
    let mut shown = diff(&Vec::from_iter(changes.into_iter().map(entry)), &context.log.secrets().masker());
    let why = match (operation.action, &operation.other) {
        (StateAction::Untaint, _) => Some("only in state: it is no longer tainted".into()),
        (StateAction::MoveOut, Some(destination)) => Some(format!("it moves to {}", destination.key())),
        _ => None,
    };
    shown.iter_mut().for_each(|resource| resource.why.clone_from(&why));
    shown
}

/// Such as `destroy a.b, and create a.c`. Someone who may not read the diff still sees this.
fn effects(plan: &PlanSummary) -> Option<String> {
    use ChangeAction::{Create, Delete, Replace, Update};
    let effects =
        [(Delete, "destroy"), (Replace, "replace"), (Create, "create"), (Update, "change")].map(|(action, verb)| {
            let addresses = text::list(plan.addresses(&[action]));
            (!addresses.is_empty()).then(|| format!("{verb} {addresses}"))
        });
    Some(Vec::from_iter(effects.into_iter().flatten()).join(", and ")).filter(|effects| !effects.is_empty())
}
