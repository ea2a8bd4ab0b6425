//! Showing the plans of runs.

use anyhow::{Context, Result};
use kube::ResourceExt;
use nigari_api::{reason::Reason, run::TerraformRun, run_status::Phase, terraform::Terraform};
use nigari_client::{NigariClient, situation::Situation};
use nigari_model::diff::Diff;
use serde_json::json;

use crate::{
    cluster::{Cluster, Named},
    subjects::{Chosen, Kinds, Subjects},
    view::{self, BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW, format::Data, words},
};

pub async fn show_stored(cluster: &Cluster, subjects: &Subjects, output: Option<Data>) -> Result<()> {
    let chosen = subjects.expand(cluster, Kinds::ObjectsAndRuns).await?;
    let (is_single, mut runs) = (Chosen::is_single(&chosen), Vec::new());
    for Chosen { item, is_named } in chosen {
        match item {
            Named::Run(run) => runs.push(*run),
            Named::Object(object) if is_named || object.status.iter().any(|it| it.runs.waiting.is_some()) => {
                runs.push(latest(cluster, &object).await?);
            }
            // The plans of a set or a selection are those that wait, which are also what `approve` would show.
            Named::Object(_) => {}
        }
    }
    if let Some(run) = runs.iter().find(|run| run.status().plan.is_none() && run.status().phase != Phase::NoChanges) {
        let (logs, why) = (cluster.suggest("logs", &cluster.key(&run.name_any())), &run.status().message);
        anyhow::bail!("{} has no plan. {} See `{logs}`", run.name_any(), nigari_util::text::sentence(why));
    }
    if let Some(format) = output {
        let all = futures::future::try_join_all(runs.iter().map(|run| as_data(cluster, run))).await?;
        return match &all[..] {
            [one] if is_single => format.show(one),
            _ => format.show(&all),
        };
    }
    if runs.is_empty() {
        view::note("None of these objects has a plan that waits. Name an object to see its latest plan.");
    }
    for (index, run) in runs.into_iter().enumerate() {
        if index > 0 {
            Page::default().end_line().show()?;
        }
        show_in_full(cluster, &run).await?;
    }
    Ok(())
}

pub async fn as_data(cluster: &Cluster, run: &TerraformRun) -> Result<serde_json::Value> {
    let (status, (changes, omitted)) = (run.status(), changes(cluster, run).await?);
    Ok(json!({
        "object": run.spec.terraform, "run": run.name_any(), "phase": status.phase, "revision": run.spec.revision,
        "planId": status.plan_id, "counts": status.counts(), "changes": changes, "omitted": omitted,
        "diagnostics": status.diagnostics, "warnings": status.warnings, "engine": status.engine,
        "failedChecks": status.failed_checks,
    }))
}

/// For a preview, that is the engine's own text.
pub async fn show_in_full(cluster: &Cluster, run: &TerraformRun) -> Result<()> {
    let status = run.status();
    match cluster.client.plan_text(run).await {
        Ok(Some(text)) => show_problems(&mut coloured(&text), run).show(),
        Err(nigari_client::Error::Refused(why)) if status.diff.is_none() => {
            view::note(format!("The preview's text cannot be read: {why}"));
            show(cluster, run).await
        }
        Ok(None) | Err(nigari_client::Error::Refused(_)) => show(cluster, run).await,
        Err(error) => Err(error.into()),
    }
}

async fn latest(cluster: &Cluster, object: &Terraform) -> Result<TerraformRun> {
    if let Some(waiting) = object.status.as_ref().and_then(|status| status.runs.waiting.as_ref()) {
        return cluster.run_of(object, &waiting.name).await;
    }
    let has_result = |run: &TerraformRun| run.status().plan.is_some() || run.status().phase.has_ended();
    let found = cluster.client.runs(object).await?.into_iter().find(|run| !run.is_preview() && has_result(run));
    found.with_context(|| format!("{} has no plan yet: {}", object.name_any(), Situation::of(object).message))
}

fn coloured(text: &str) -> Page {
    let mut page = Page::default();
    for line in text.lines() {
        let style = match line.split_whitespace().next() {
            Some("+") => GREEN,
            Some("-" | "-/+" | "+/-") => RED,
            Some("~") => YELLOW,
            _ => PLAIN,
        };
        page.line(style, line);
    }
    page
}

/// Adds the warnings and errors that a reader of the plan must not miss.
fn show_problems<'a>(page: &'a mut Page, run: &TerraformRun) -> &'a mut Page {
    let status = run.status();
    for warning in status.approval_required.iter().chain(&status.warnings) {
        page.line(YELLOW, format!("Warning: {warning}"));
    }
    match status.phase {
        Phase::Failed if status.reason == Reason::PolicyDenied => {}
        Phase::Failed | Phase::Interrupted if status.diagnostics.iter().all(|it| it.to_string() != status.message) => {
            page.line(RED, &status.message);
        }
        _ => {}
    }
    if !status.diagnostics.is_empty() {
        page.diagnostics(run).end_line();
    }
    if let Some(results) = &status.apply_results {
        page.line(RED, format!("The apply did not finish: {}.", results.counts));
    }
    page
}

/// The diff. Without a diff, the run's list of changes, and how many changes that list omits.
async fn changes(cluster: &Cluster, run: &TerraformRun) -> Result<(Diff, u32)> {
    let Some(plan) = &run.status().plan else { return Ok(Default::default()) };
    let why = match cluster.client.diff(run).await {
        Ok(Some(diff)) => return Ok((diff, 0)),
        Ok(None) => "this run has none stored".into(),
        Err(nigari_client::Error::Refused(why)) => why,
        Err(error) => return Err(error.into()),
    };
    view::note(format!("The attributes are not shown: {why}."));
    Ok((NigariClient::outline(run), plan.omitted))
}

pub async fn show(cluster: &Cluster, run: &TerraformRun) -> Result<()> {
    let (mut page, status) = (Page::default(), run.status());
    let (diff, omitted) = changes(cluster, run).await?;
    let (style, phase) = words::phase(status.phase);
    page.put(BOLD, run.name_any()).put(PLAIN, format!(" at {}  ", words::short(&run.spec.revision))).line(style, phase);
    page.end_line();
    if status.plan.is_none() {
        return show_problems(&mut page, run).line(GREEN, "No changes.").show();
    }
    view::diff::write(&mut page, &diff);
    if omitted > 0 {
        page.line(YELLOW, format!("    and {omitted} more changes"));
    }
    page.end_line();
    show_problems(&mut page, run);
    page.put(BOLD, format!("Plan: {}.", status.counts()));
    page.line(DIM, status.plan_id.as_ref().map(|id| format!("  {id}")).unwrap_or_default()).show()
}
