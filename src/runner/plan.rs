//! Making a plan.

use std::fs;

use super::{
    backend,
    bundle::Listing,
    engine_choice, health, hooks, init,
    links::Packages,
    policies, saver,
    session::{Call, Halt, Session},
    webhooks, workdir,
};
use crate::{
    api::{
        branch_planner::Detail,
        conditions::{Problem, reason},
        diff::Diff,
        gzip,
        hooks::Point,
        plan::{Change, ChangeAction, PlanSummary, sort_for_review},
        run_status::Stage,
        terraform::ReadablePlan,
        text,
    },
    engine::{diff::diff, plan_json::PlanJson},
    protocol::{BODY_LIMIT, LateFindings, Outcome, route},
};

/// Half of what a report may weigh, which leaves room for its escapes.
const LONGEST_TEXT: usize = BODY_LIMIT / 2;

pub async fn plan(session: &Session) -> Result<Outcome, Halt> {
    let Session { job, workdir, .. } = session;
    let (mut state, committed) = workdir::prepare(session).await?;
    let committed_providers = engine_choice::locked_providers(session);
    let before = Listing::take(&workdir.temp, &workdir.private);
    hooks::run(session, Point::BeforeInit, &[]).await?;
    init::for_plan(session).await?;
    hooks::run(session, Point::AfterInit, &[]).await?;
    hooks::run(session, Point::BeforePlan, &[]).await?;
    // A hook may have run an init of its own.
    backend::check(session)?;
    if job.state.own_backend {
        state = backend::pull(session, reason::PLAN_FAILED).await?;
    }
    session.check_lineage()?;
    committed.check(session, state.file.summary().as_ref())?;
    engine_choice::check_is_the_same(session, &state.file, committed_providers)?;
    warn_of_limits(session)?;

    // A lock that may be broken is found only by asking for it.
    let locks = job.extras.locks_plan || !job.breakable.is_empty();
    let mut options = vec![format!("-out={}", workdir.plan.display()), backend::lock_option(job, locks)];
    options.extend(job.destroy.then(|| "-destroy".to_owned()));
    options.extend(job.module.targets.iter().map(|target| format!("-target={}", target.trim())));
    options.extend(job.module.replace.iter().map(|address| format!("-replace={}", address.trim())));
    options.extend(job.module.refresh_only.then(|| "-refresh-only".to_owned()));
    let fixed = ["plan", "-json", "-input=false", "-detailed-exitcode"];
    let arguments = &fixed.into_iter().chain(options.iter().map(String::as_str)).collect::<Vec<_>>();
    let call = Call { arguments, success: &[0, 2], failure_reason: reason::PLAN_FAILED, output: None };
    let (code, transcript) = backend::call_locking(session, call).await?;
    seal(session)?;
    // Before a hook can clear them away. Without this, a later pod just runs init.
    let packages = Packages::find(&workdir.module).ok().and_then(|packages| serde_json::to_vec(&packages).ok());
    let changes = transcript.changes(job.module.refresh_only);
    // The engines pass over such an address in silence.
    if let Some(address) = job.module.replace.iter().find(|it| changes.iter().all(|change| change.address != it.trim()))
    {
        let message =
            format!("{address} is to be replaced, but no resource has that address: `nigari state show` lists them");
        return Err(Problem::new(reason::PLAN_FAILED, message).into());
    }
    if job.preview.is_none() {
        session.read_outputs(&session.decrypted(state.file).await?);
    }
    let mut json = None;
    if !job.module.webhooks.is_empty() && (code != 0 || !(job.is_check || job.destroy)) {
        webhooks::ask(session, json.insert(show(session, &["-json"]).await?)).await?;
    }
    let mut json = store_readable_plan(session).await?.or(json);
    let is_judged = code != 0 && !job.policies.is_empty();
    let is_for_hooks = code != 0 && job.module.hooks.any_from(Point::AfterPlan);
    if is_judged || is_for_hooks || !job.module.hooks.at(Point::AfterPlan).is_empty() {
        json = Some(disclose(session, json).await?);
    }
    if code == 0 {
        hooks::run(session, Point::AfterPlan, &[("NIGARI_HAS_CHANGES", "false")]).await?;
        health::check(session).await;
        return Ok(Outcome::NoChanges);
    }

    if !job.plan_only {
        saver::check_room(state.sizes.0, state.sizes.1)?;
    }
    let summary = summarise(session, changes, json.clone()).await?;
    let plan = PlanSummary { state_digest: state.digest, ..summary };
    if job.preview == Some(Detail::Plan) {
        let text = text::clip(&masked_text(session).await?, LONGEST_TEXT);
        session.findings.borrow_mut().plan_text = Some(text);
    }
    let vetted = async {
        policies::enforce(session, json.as_deref().unwrap_or_default()).await?;
        hooks::run(session, Point::AfterPlan, &[("NIGARI_HAS_CHANGES", "true")]).await?;
        check_seal(session)
    };
    vetted.await.inspect_err(|_| session.findings.borrow_mut().refused_plan = Some(plan.clone()))?;
    if job.plan_only {
        return Ok(Outcome::Planned { plan, saved: None });
    }
    let (after, note) = (Listing::take(&workdir.temp, &workdir.private), Some(&*workdir.packages).zip(packages));
    let packed = after.pack_changes(&before, &workdir.temp, &workdir.plan, note)?;
    // The report would otherwise wait for the log.
    let upload = async { Ok(tokio::join!(session.gateway.put_plan(packed.into()), session.upload_log()).0?) };
    let saved = session.unless_stopped(upload).await?;
    Ok(Outcome::Planned { plan, saved: Some(saved) })
}

/// Notes which plan is to be applied.
pub fn seal(session: &Session) -> Result<(), Halt> {
    session.plan_digest.replace(Some(hooks::digest(&session.workdir.plan)?));
    Ok(())
}

/// Each hook is checked as it ends, but a process that one has detached can outlive it.
pub fn check_seal(session: &Session) -> Result<(), Halt> {
    if *session.plan_digest.borrow() == Some(hooks::digest(&session.workdir.plan)?) {
        return Ok(());
    }
    let message =
        "Something in the pod changed the saved plan, so it was not applied: look for a process that a hook left";
    Err(Problem::new(reason::HOOK_FAILED, message).into())
}

/// The plan's JSON, for policies and hooks. It has sensitive values in the clear, so these are masked from now on.
pub async fn disclose(session: &Session, known: Option<Vec<u8>>) -> Result<Vec<u8>, Halt> {
    let json = match known {
        Some(json) => json,
        None => show(session, &["-json"]).await?,
    };
    session.secrets.add_from_plan(&serde_json::from_slice(&json).map_err(|_| unreadable())?);
    session.plan_json.replace(session.job.module.hooks.any_from(Point::AfterPlan).then(|| json.clone()));
    Ok(json)
}

fn unreadable() -> Problem {
    Problem::new(reason::PLAN_FAILED, "The JSON that the engine shows for the plan cannot be parsed")
}

fn warn_of_limits(session: &Session) -> Result<(), Halt> {
    let job = &session.job;
    if !job.module.targets.is_empty() {
        session
            .warn(format!("Targets limit the plan to {}; the rest was not checked.", text::list(&job.module.targets)));
    }
    let ends_in_number = job.state.suffix.rsplit_once('-').is_some_and(|(_, end)| end.parse::<u64>().is_ok());
    if ends_in_number && session.engine()?.ends_with("terraform") {
        session.warn("Terraform's own backend cannot read state whose suffix ends in a number.".into());
    }
    Ok(())
}

/// `show` costs as much as loading the providers, so a plan that may be applied at once does not wait for it.
async fn summarise(
    session: &Session,
    mut changes: Vec<Change>,
    mut json: Option<Vec<u8>>,
) -> Result<PlanSummary, Halt> {
    let job = &session.job;
    let may_be_held = changes.iter().any(|change| change.drifted || change.action == ChangeAction::Delete);
    if json.is_none() && (job.values_key.is_some() || job.plan_only || may_be_held) {
        json = Some(show(session, &["-json"]).await?);
    }
    let (mut values_digest, mut deletes_everything) = (None, false);
    if let Some(json) = &json {
        let values = PlanJson::parse(json).ok_or_else(unreadable)?;
        for change in changes.iter_mut().filter(|change| change.drifted && !job.module.refresh_only) {
            change.drifted = values.undoes_drift(&change.address);
        }
        values_digest = job.values_key.as_deref().map(|key| values.values_digest(key));
        deletes_everything = values.deletes_everything();
    }
    sort_for_review(&mut changes);
    match json {
        Some(json) => {
            let (diff, mut findings) = (diff_of(session, &json, changes.clone()), session.findings.borrow_mut());
            (findings.diff, findings.makes_secrets) = (diff, session.secrets.awaits_new());
        }
        None => drop(session.owed_diff.replace(Some(changes.clone()))),
    }
    for change in &mut changes {
        change.address = session.secrets.masker().mask_address(&change.address);
    }
    Ok(PlanSummary { values_digest, deletes_everything, ..PlanSummary::new(changes) })
}

fn diff_of(session: &Session, json: &[u8], changes: Vec<Change>) -> Option<Diff> {
    let mut plan: serde_json::Value = serde_json::from_slice(json).ok()?;
    session.secrets.add_from_plan(&plan);
    if session.job.module.refresh_only {
        plan["resource_changes"] = plan["resource_drift"].take();
    }
    Some(diff(&plan, changes, &session.secrets.masker()))
}

/// Runs beside the apply, which does not depend on it.
pub async fn send_owed_diff(session: &Session) {
    let Some(changes) = session.owed_diff.take() else { return };
    let reading = session.reading_plan.lock().await;
    let (plan, shown) = (session.workdir.plan.to_string_lossy(), session.workdir.private.join("diff"));
    let arguments = ["show", "-json", &plan];
    let called = session.call(Call { output: Some(&shown), ..Call::new(&arguments, reason::PLAN_FAILED) }).await;
    let json = called.ok().and_then(|_| fs::read(&shown).ok()).unwrap_or_default();
    let (diff, key) = (diff_of(session, &json, changes), session.job.late_values_key.as_deref());
    let findings = LateFindings {
        values_digest: key.and_then(|key| Some(PlanJson::parse(&json)?.values_digest(key))),
        makes_secrets: session.secrets.awaits_new(),
    };
    session.release_lines();
    drop(reading);
    let packed = diff.map(|diff| gzip::pack(serde_json::json!(diff).to_string().as_bytes())).unwrap_or_default();
    let _ = session.unless_stopped(async { Ok(session.gateway.put_diff(packed.into(), &findings).await?) }).await;
}

/// Returns the plan's JSON, if that is what was stored.
async fn store_readable_plan(session: &Session) -> Result<Option<Vec<u8>>, Halt> {
    let (packed, json) = match session.job.module.readable_plan {
        ReadablePlan::None => return Ok(None),
        ReadablePlan::Json => show(session, &["-json"]).await.map(|json| (gzip::pack(&json), Some(json)))?,
        ReadablePlan::Human => (gzip::pack(masked_text(session).await?.as_bytes()), None),
    };
    session.unless_stopped(async { Ok(session.gateway.put(route::READABLE_PLAN, packed.into()).await?) }).await?;
    Ok(json)
}

async fn masked_text(session: &Session) -> Result<String, Halt> {
    let text = show(session, &[]).await?;
    Ok(session.secrets.mask(&String::from_utf8_lossy(&text)))
}

async fn show(session: &Session, options: &[&str]) -> Result<Vec<u8>, Halt> {
    let (plan, shown) = (session.workdir.plan.to_string_lossy(), &session.workdir.shown);
    let arguments = &[&["show", "-no-color"], options, &[&plan]].concat();
    let failure_reason = if session.job.stage == Stage::Apply { reason::APPLY_FAILED } else { reason::PLAN_FAILED };
    session.call(Call { arguments, success: &[0], failure_reason, output: Some(shown) }).await?;
    Ok(fs::read(shown)?)
}
