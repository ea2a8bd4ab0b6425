//! What a stage has recorded so far, and how that is masked and limited in size for the report.

use std::collections::{BTreeSet, HashSet};

use nigari_api::{
    apply_results::ApplyResults,
    checks::Health,
    conditions::Problem,
    engine::EngineRelease,
    hooks::HookReport,
    plan::{Diagnostic, PlanSummary},
    run_status::{HeldLock, Inventory},
    terragrunt::UnitListing,
};
use nigari_model::{diff::Diff, lineage::StateSummary, mask::Masker, outputs::Outputs, resources::ResourceList};
use nigari_protocol::{Outcome, Report};
use nigari_util::text;

const MOST_DIAGNOSTICS: usize = 10;
const MOST_CHECKS: usize = 20;
const MOST_MISSING_KEYS: usize = 20;

#[derive(Clone, Default)]
pub struct PendingReport {
    pub diagnostics: Vec<Diagnostic>,
    pub warnings: Vec<String>,
    pub hook_failures: Vec<String>,
    pub hook_reports: Vec<HookReport>,
    pub missing_keys: Vec<String>,
    pub pod_inputs: Vec<String>,
    pub declared_variables: Option<BTreeSet<String>>,
    pub outputs: Option<Outputs>,
    pub inventory: Option<Inventory>,
    pub resources: Option<ResourceList>,
    pub health: Option<Health>,
    pub lock: Option<HeldLock>,
    pub plan_text: Option<String>,
    pub diff: Option<Diff>,
    pub makes_secrets: Option<bool>,
    pub lost_track: bool,
    /// The apply may have written state that could not be read back.
    pub is_serial_unknown: bool,
    pub engine: Option<EngineRelease>,
    pub refused_plan: Option<PlanSummary>,
    pub failed_checks: Option<BTreeSet<String>>,
    pub apply_results: Option<ApplyResults>,
    pub read_files: Option<Vec<String>>,
    pub reads_remote_state: bool,
    pub listing: Option<UnitListing>,
}

impl PendingReport {
    /// Every field is named here, so that a new field cannot reach a status without a decision on masking. The plan,
    /// the diff, the results, the inventory and the resources are masked when they are built, because masking them
    /// needs their structure.
    pub fn into_report(
        self,
        outcome: Outcome,
        state: Option<StateSummary>,
        checksum: Option<String>,
        masker: &Masker,
    ) -> Report {
        let Self {
            mut diagnostics,
            warnings,
            hook_failures,
            mut hook_reports,
            missing_keys,
            pod_inputs,
            declared_variables,
            mut outputs,
            inventory,
            resources,
            health,
            lock,
            plan_text,
            diff,
            makes_secrets,
            lost_track,
            is_serial_unknown,
            engine,
            refused_plan,
            failed_checks,
            apply_results,
            read_files,
            reads_remote_state,
            listing,
        } = self;
        // Text is masked before it is truncated, so that truncating cannot split a secret.
        let mask_and_clip = |text: &str, limit| text::clip(&text::one_line(&masker.mask(text)), limit);
        let outcome = match outcome {
            Outcome::Failed(Problem { reason, message }) => {
                // A file's name is no secret, even where a short secret happens to be part of it.
                let mut places = diagnostics.iter().filter_map(Diagnostic::place);
                let place = places.find(|place| message.starts_with(place)).unwrap_or_default();
                Outcome::Failed(Problem {
                    reason,
                    message: format!("{place}{}", mask_and_clip(&message[place.len()..], 2_000)),
                })
            }
            Outcome::Interrupted(how) => Outcome::Interrupted(mask_and_clip(&how, 2_000)),
            Outcome::NoChanges | Outcome::Planned { .. } | Outcome::ReadyToApply | Outcome::Applied => outcome,
        };
        // Init and the plan warn of the same things.
        let mut seen = HashSet::new();
        diagnostics.retain(|diagnostic| seen.insert(diagnostic.to_string()));
        diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
        diagnostics.truncate(MOST_DIAGNOSTICS);
        for diagnostic in &mut diagnostics {
            (diagnostic.summary, diagnostic.detail) =
                (mask_and_clip(&diagnostic.summary, 500), mask_and_clip(&diagnostic.detail, 2_000));
        }
        for output in outputs.iter_mut().flat_map(|outputs| outputs.values_mut()) {
            output.sensitive |= masker.mask(&output.value) != output.value;
        }
        for HookReport { markdown, .. } in &mut hook_reports {
            *markdown = text::clip(&masker.mask(markdown), nigari_model::hook_reports::LONGEST);
        }
        let serial = state.as_ref().map(|state| state.serial).filter(|_| !is_serial_unknown);
        let (has_resources, lineage) = state.map(|state| (state.has_resources(), state.lineage)).unzip();
        Report {
            outcome,
            diagnostics,
            warnings: warnings.iter().map(|warning| mask_and_clip(warning, 1_000)).collect(),
            hook_failures: hook_failures.iter().map(|why| mask_and_clip(why, 1_000)).collect(),
            hook_reports,
            missing_keys: missing_keys.iter().take(MOST_MISSING_KEYS).map(|key| mask_and_clip(key, 200)).collect(),
            // These are names in the spec and the code.
            pod_inputs,
            declared_variables,
            outputs,
            has_resources,
            lineage,
            serial,
            state_checksum: checksum.filter(|_| serial.is_some()),
            lost_track,
            engine,
            inventory,
            resources,
            health: health.map(|health| Health { failure: health.failure.map(|why| mask_and_clip(&why, 1_000)) }),
            lock,
            log: None,
            plan_text: plan_text.map(|text| masker.mask(&text)),
            diff,
            makes_secrets,
            refused_plan,
            failed_checks: failed_checks
                .map(|names| names.iter().take(MOST_CHECKS).map(|it| mask_and_clip(it, 200)).collect()),
            apply_results,
            // These are names of files in the repository.
            read_files,
            listing,
            reads_remote_state,
        }
    }
}

#[cfg(test)]
mod tests {
    use nigari_api::reason::Reason;
    use serde_json::json;

    use super::*;
    use nigari_api::plan::Severity;

    #[test]
    fn no_text_of_a_report_has_a_secret() {
        let secret = || "it is hunter2".to_owned();
        let diagnostic =
            Diagnostic { severity: Severity::Error, summary: secret(), detail: secret(), file: None, line: None };
        let pending = PendingReport {
            diagnostics: vec![diagnostic],
            warnings: vec![secret()],
            hook_failures: vec![secret()],
            missing_keys: vec![secret()],
            health: Some(Health { failure: Some(secret()) }),
            plan_text: Some(secret()),
            ..PendingReport::default()
        };
        for outcome in [Outcome::Failed(Problem::new(Reason::PlanFailed, secret())), Outcome::Interrupted(secret())] {
            let report = json!(pending.clone().into_report(outcome, None, None, &Masker::of(["hunter2"]))).to_string();
            assert_eq!((report.matches("it is ***").count(), report.contains("hunter2")), (8, false));
        }
    }
}
