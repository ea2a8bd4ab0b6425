//! The outcome that a preview's run reports to its pull request.

use kube_core::ResourceExt;
use nigari_api::{
    branch_planner::Detail,
    hooks::HookReport,
    plan::{Diagnostic, Severity},
    reason::Reason,
    run::TerraformRun,
    run_status::Phase,
};
use nigari_model::preview::{Outcome, Remarks};

pub fn of(run: &TerraformRun, detail: Detail) -> Outcome {
    let run_status = run.status();
    let mut errors: Vec<Diagnostic> = run_status.diagnostics.clone();
    errors.retain(|diagnostic| diagnostic.severity == Severity::Error);
    let is_denied = run_status.reason == Reason::PolicyDenied;
    if let Some(mut plan) = run_status.plan.clone().filter(|_| run_status.phase == Phase::Planned || is_denied) {
        if detail == Detail::Addresses {
            let ids = plan.changes.iter_mut().filter_map(|change| change.import_id.as_mut());
            ids.for_each(|id| *id = "an id that is not shown".into());
        }
        let diff = run_status.diff.clone().filter(|_| detail == Detail::Plan);
        // A policy's message can quote values, and the name of its rule cannot.
        let denial = |error: &Diagnostic| match detail {
            Detail::Plan => format!("{} {}", error.detail, error.summary),
            Detail::Addresses => error.detail.clone(),
        };
        let mut denials: Vec<_> = errors.iter().filter(|_| is_denied).map(denial).collect();
        denials.dedup();
        // The check must fail even if the run's status has no denial.
        denials.extend((is_denied && denials.is_empty()).then(|| run_status.reason.to_string()));
        return Outcome::Changes { remarks: remarks(run, detail), plan: plan.into(), diff, denials };
    }
    // The units that a pull request adds or removes have rows of their own.
    if run_status.phase == Phase::NoChanges && run_status.listing.is_some() {
        return Outcome::Unaffected;
    }
    if run_status.phase == Phase::NoChanges {
        return Outcome::NoChanges(remarks(run, detail));
    }
    if run_status.reason == Reason::PlanSuperseded {
        return Outcome::Unplanned;
    }
    let mut message = run_status.message.clone();
    // The engine's messages can quote values.
    if detail == Detail::Addresses {
        errors.iter_mut().for_each(|error| (error.summary, error.detail) = ("Error".into(), String::new()));
        message = run_status.reason.to_string();
    }
    Outcome::Failed { run: Some(run.name_any()), message, errors, reports: reports(run, detail) }
}

/// A report can quote values.
fn reports(run: &TerraformRun, detail: Detail) -> Vec<HookReport> {
    if detail == Detail::Plan { run.status().reports.clone() } else { Vec::new() }
}

fn remarks(run: &TerraformRun, detail: Detail) -> Remarks {
    let run_status = run.status();
    let of_engine = run_status.engine_warnings().map(|warning| match detail {
        Detail::Plan => warning.to_string(),
        Detail::Addresses => format!("{}The engine has a warning", warning.place().unwrap_or_default()),
    });
    Remarks {
        run: run.name_any(),
        engine: run_status.engine.clone(),
        skips_refresh: run.spec.inputs.skips_refresh,
        warnings: run_status.warnings.iter().cloned().chain(of_engine).collect(),
        failed_checks: run_status.failed_checks.clone().unwrap_or_default(),
        reports: reports(run, detail),
    }
}
