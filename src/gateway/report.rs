//! A runner's result, and the controller's answer to a plan.

use std::time::Duration;

use axum::{Json, extract::State};
use kube::{ResourceExt, runtime::wait::await_condition};
use nigari_api::{
    names::ObjectKey,
    run::TerraformRun,
    run_inputs::BlobRef,
    run_status::{OutputsRef, Stage},
};
use nigari_core::run::report::{self, Stored};
use nigari_model::outputs::Outputs;
use nigari_protocol::{Instruction, Outcome, Report};
use nigari_store::BlobKind;
use nigari_util::{clock, gzip, random};

use super::{Gateway, Refusal, Reply, auth::Caller};

const LONG_POLL: Duration = Duration::from_secs(20);
const MOST_OUTPUT_NAMES: usize = 1_000;

pub async fn report(
    State(gateway): State<Gateway>,
    Caller { run, .. }: Caller,
    Json(mut report): Json<Report>,
) -> Reply<()> {
    if !report::is_new(run.status().phase, &report.outcome) {
        return Ok(());
    }
    let (outputs, resources, plan_text, diff) = tokio::try_join!(
        store_outputs(&gateway, &run, &report),
        store_resources(&gateway, &run, &report),
        store_preview_texts(&gateway, &run, &report),
        store_diff(&gateway, &run, &report),
    )?;
    let outputs = outputs.unwrap_or_else(|why| {
        report.outcome = report::without_outputs(report.outcome.clone(), gateway.store.controller_namespace(), &why);
        None
    });
    let warning = gateway.store.bucket().and_then(|bucket| bucket.warning());
    let stored = Stored { outputs, resources, diff, plan_text, warning, plan_id_suffix: random::random_hex::<4>() };
    let update = gateway.store.runs.update_run(&run, |status, now| report::record(&run, status, report, stored, now));
    Ok(update.await?)
}

/// The inner error is the API server's refusal, which repeating the report would not end.
async fn store_outputs(
    gateway: &Gateway,
    run: &TerraformRun,
    report: &Report,
) -> Reply<Result<Option<OutputsRef>, String>> {
    // With a plan, an empty set of outputs changes nothing in the object's status.
    let is_new = |values: &&Outputs| !(values.is_empty() && matches!(report.outcome, Outcome::Planned { .. }));
    let Some(values) = report.outputs.as_ref().filter(is_new).filter(|_| !run.is_preview()) else {
        return Ok(Ok(None));
    };
    match gateway.store.blobs.put_json(BlobKind::Outputs, &run.object_key(), values).await {
        Ok(blob) => Ok(Ok(Some(OutputsRef { names: values.keys().take(MOST_OUTPUT_NAMES).cloned().collect(), blob }))),
        Err(error) => error.refusal().map(|why| Err(why.to_owned())).ok_or_else(|| Refusal::later(&error)),
    }
}

async fn store_resources(gateway: &Gateway, run: &TerraformRun, report: &Report) -> Reply<Option<BlobRef>> {
    // An object's first plan has no earlier list to replace.
    let is_first_plan = run.spec.number == 1 && matches!(report.outcome, Outcome::Planned { .. });
    let list =
        report.resources.as_ref().filter(|list| !(run.is_preview() || is_first_plan && list.resources.is_empty()));
    let Some(list) = list else { return Ok(None) };
    match gateway.store.blobs.put_json(BlobKind::Resources, &run.object_key(), list).await {
        // The list only serves searches, so it must not keep a run from ending.
        Err(error) if error.refusal().is_some() => Ok(None),
        stored => Ok(Some(stored?)),
    }
}

async fn store_diff(gateway: &Gateway, run: &TerraformRun, report: &Report) -> Reply<Option<BlobRef>> {
    let Some(diff) = &report.diff else { return Ok(None) };
    match gateway.store.blobs.put_json(BlobKind::Diff, &run.object_key(), diff).await {
        // The list of changes is then all that can be shown.
        Err(error) if error.refusal().is_some() => Ok(None),
        stored => Ok(Some(stored?)),
    }
}

async fn store_preview_texts(gateway: &Gateway, run: &TerraformRun, report: &Report) -> Reply<Option<BlobRef>> {
    if let Some(log) = &report.log
        && let Err(error) = gateway.store.logs.put_log(run, Stage::Plan, &gzip::pack(log.as_bytes()), false).await
    {
        tracing::warn!(object = %run.object_key(), "a preview's log was not stored: {error}");
    }
    let Some(text) = &report.plan_text else { return Ok(None) };
    match gateway.store.blobs.put(BlobKind::PlanText, &run.object_key(), &gzip::pack(text.as_bytes())).await {
        // The comment then lists the addresses.
        Err(error) if error.refusal().is_some() => Ok(None),
        stored => Ok(Some(stored?)),
    }
}

pub async fn get_instruction(State(gateway): State<Gateway>, Caller { run, .. }: Caller) -> Reply<Json<Instruction>> {
    let key_digest = run.status().pod.as_ref().and_then(|pod| pod.key_digest.clone());
    let judge = |run: Option<&TerraformRun>| {
        let is_callers =
            |run: &&TerraformRun| run.status().pod.as_ref().is_some_and(|pod| pod.key_digest == key_digest);
        run.filter(is_callers).map_or(Instruction::Exit, |run| report::instruction(run, clock::now()))
    };
    if let apply @ Instruction::Apply { .. } = judge(Some(&run)) {
        return Ok(Json(apply));
    }
    let (namespace, name, cache) = (run.object_key().namespace, run.name_any(), &gateway.store.reader.cache);
    let decided = async {
        loop {
            let changed = cache.changed();
            // The cache may not have the caller's report yet, so only the API server's answer makes a runner exit.
            match cache.get(&ObjectKey::new(&namespace, &name)).map(|run| judge(run.as_ref())) {
                Some(Instruction::AskAgain) => changed.await,
                Some(Instruction::Exit) | None => break,
                Some(instruction) => return Ok(instruction),
            }
        }
        let is_decided = |run: Option<&TerraformRun>| judge(run) != Instruction::AskAgain;
        await_condition(gateway.store.api(&namespace), &name, is_decided).await.map(|run| judge(run.as_ref()))
    };
    Ok(Json(match tokio::time::timeout(LONG_POLL, decided).await {
        Ok(instruction) => instruction.map_err(Refusal::later)?,
        Err(_) => Instruction::AskAgain,
    }))
}
