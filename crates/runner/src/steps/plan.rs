//! Making a plan, checking it, and saving it.

use nigari_api::{
    branch_planner::Detail, conditions::Problem, plan::PlanSummary, reason::Reason, terraform::ReadablePlan,
};
use nigari_model::{outputs::Outputs, spec::hooks::HookPoint};
use nigari_protocol::{BODY_LIMIT, Outcome};
use nigari_util::text;

use super::{
    outputs, plan_engine,
    plan_output::{self, PlanJson},
    prepare::{Prepared, PreparedModule},
    saved_plan::{PlanDigest, Planned, SavedPlan},
    targets,
};
use crate::{
    checks::{policies::PolicyChecker, webhooks},
    context::Context,
    error::Result,
    formats::plan_json::{self, Entry},
    hooks::Hooks,
    inputs::generated_files::PlanEvidence,
    report::Reporter,
    state::saver,
    workdir::{
        bundle::Listing,
        opened_files::{Opened, Watch},
        provider_links::Packages,
    },
};

/// Half of the size limit of a report, which leaves room for JSON escapes.
const LONGEST_TEXT: usize = BODY_LIMIT / 2;

pub async fn plan<'a>(context: &Context, prepared: Prepared<'a>, hooks: &mut Hooks<'_>) -> Result<Planned<'a>> {
    let Context { job, workdir, gateway, reaper, stop, log, log_uploader, reporter, seen_state } = context;
    let Prepared { module, state, committed_state } = prepared;
    let (executor, engine, deadline) = (&module.executor, module.executor.engine(), module.executor.deadline());
    let files_before_plan = Listing::take(&workdir.temp, &workdir.private);
    let watch = Watch::start(&workdir.root, engine.working_directory(), module.unfetched.paths());
    let (engine_plan, opened) = watch.during(plan_engine::run(context, &module, hooks, state, committed_state)).await;
    reporter.update(|report| {
        report.read_files = Some(module.inputs_among(&opened, &[]));
        report.reads_remote_state |= executor.apply_record().reads_remote_state;
    });
    // This comes before the engine's own error, which an unfetched file may have caused.
    module.unfetched.refuse(|path| opened.has(path))?;
    if engine_plan.is_err() {
        // Terragrunt runs its error hooks. The engine's own error is the one to report.
        let _ = module.let_terragrunt_finish(&engine_plan).await;
    }
    let engine_plan = engine_plan?;
    if !opened.are_known() {
        module.unfetched.refuse(|_| true).map_err(explain_unknown_reads)?;
    }
    let digest = PlanDigest::take(workdir)?;
    // The links are listed before a hook can remove them. Without the list, a later pod just runs init.
    let packages = Packages::find(engine.working_directory()).ok();
    let state = engine_plan.state;
    let outputs = match job.preview {
        None => outputs::report(context, &seen_state.decrypt(executor, state.file).await?),
        Some(_) => Outputs::default(),
    };

    let asks_webhooks =
        |has_changes| !job.module.webhooks.is_empty() && (has_changes || !(job.is_check || job.destroy));
    let needs_json = engine_plan.has_changes
        || asks_webhooks(false)
        || job.options.checks_targets
        || job.module.readable_plan == ReadablePlan::Json
        || !job.module.hooks.at(HookPoint::AfterPlan).is_empty();
    let json = if needs_json { plan_output::read_json(context, executor, hooks).await? } else { PlanJson::default() };
    // Terragrunt's after hooks run once the plan's sensitive values can be masked.
    module.let_terragrunt_finish(&Ok(())).await?;
    let entries = plan_json::entries(&json.parsed, job.module.refresh_only);
    let has_changes =
        engine_plan.has_changes && (job.destroy || !plan_json::only_repeats_checks(&json.parsed, &entries));
    check_replacements(&job.module.replace, &entries)?;
    if job.options.checks_targets {
        targets::check(&job.module.targets, &json.parsed)?;
    }
    if has_changes && !job.destroy {
        check_names_no_lfs_pointer(&module, &plan_json::planned_texts(&json.parsed, &entries), &opened, reporter)?;
        let evidence = PlanEvidence {
            json: &json.bytes,
            parsed: &json.parsed,
            files_before_plan: &files_before_plan,
            read_by_provider: engine_plan.read_by_provider.as_ref(),
        };
        module.generated_files.check_none_was_used(engine, workdir, evidence)?;
    }
    if asks_webhooks(has_changes) {
        webhooks::ask(job, &json.bytes, log, stop).await?;
    }
    plan_output::store_readable(context, executor, &json).await?;
    if !has_changes {
        hooks.after_plan(false).await?;
        outputs::check_health(context, &outputs, deadline).await;
        return Ok(Planned::without_saved_plan(Outcome::NoChanges));
    }

    if !job.plan_only {
        saver::check_headroom(state.sizes.0, state.sizes.1)?;
    }
    let plan = PlanSummary { state_digest: state.digest, ..plan_output::summarize(context, &json.parsed, &entries) };
    if job.preview == Some(Detail::Plan) {
        let text = text::clip(&plan_output::masked_text(context, executor).await?, LONGEST_TEXT);
        reporter.update(|report| report.plan_text = Some(text));
    }
    let policies = PolicyChecker { job, private_folder: &workdir.private, deadline, reaper, stop, log, reporter };
    let checks = async {
        policies.enforce(&json.bytes).await?;
        hooks.after_plan(true).await?;
        digest.check_unchanged(workdir)
    };
    checks.await.inspect_err(|_| reporter.update(|report| report.refused_plan = Some(plan.clone())))?;
    if job.plan_only {
        return Ok(Planned::without_saved_plan(Outcome::Planned { plan, saved: None }));
    }

    let saved_plan = SavedPlan { module, digest, changes: entries.into_iter().map(|entry| entry.change).collect() };
    let packed = saved_plan.pack(workdir, &files_before_plan, packages)?;
    // The log is uploaded at the same time, so that the report does not have to wait for it.
    let upload = async { tokio::join!(gateway.put_plan(packed.into()), log_uploader.upload()).0 };
    let saved = stop.unless_requested(upload).await??;
    Ok(Planned { outcome: Outcome::Planned { plan, saved: Some(saved) }, saved_plan: Some(saved_plan) })
}

/// The engines silently ignore a `-replace` address that no resource has.
fn check_replacements(addresses: &[String], entries: &[Entry]) -> Result<(), Problem> {
    let mut wanted = addresses.iter();
    let Some(address) = wanted.find(|it| entries.iter().all(|entry| entry.change.address != it.trim())) else {
        return Ok(());
    };
    let message =
        format!("{address} is to be replaced, but no resource has that address: give one instance, with its key");
    Err(Problem::new(Reason::PlanFailed, message))
}

fn explain_unknown_reads(Problem { reason, message }: Problem) -> Problem {
    let explanation = "The kernel could not tell which files the plan opened, so all are taken as read";
    Problem { reason, message: format!("{explanation}. {message}") }
}

/// Refuses a plan that would give a provider the path of an LFS pointer.
fn check_names_no_lfs_pointer(
    module: &PreparedModule,
    texts: &[&str],
    opened: &Opened,
    reporter: &Reporter,
) -> Result<(), Problem> {
    let working_directory = module.executor.engine().working_directory();
    let named = module.unfetched.named_in(working_directory, texts);
    if !named.is_empty() {
        reporter.update(|report| report.read_files = Some(module.inputs_among(opened, &named)));
    }
    module.unfetched.refuse(|path| named.iter().any(|it| it == path))
}
