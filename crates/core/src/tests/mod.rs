//! `decide`, driven through a simulated cluster with a controlled clock.

mod accidents;
mod caches;
mod change_control;
mod changed_state;
mod follow_ups;
mod guard_rails;
mod lost_status;
mod policies;
mod possibly_created;
mod property;
mod runner;
mod state_operations;
mod stories;
mod takeover;
mod world;

use nigari_api::{
    Time,
    run::{TerraformRun, TerraformRunSpec},
    run_status::Phase,
};
use nigari_protocol::{Outcome, Report};
use serde_json::json;

/// A run that has reached `phase`. A run that is `Applying`, `Applied` or `Interrupted` began its apply at the epoch.
pub fn run_in(phase: Phase) -> TerraformRun {
    let mut run = TerraformRun::new("app-1", TerraformRunSpec { terraform_uid: "object".into(), ..Default::default() });
    (run.metadata.uid, run.spec.inputs.limits) = (Some(format!("{phase:?}")), world::LIMITS);
    let status = run.status.get_or_insert_default();
    status.phase = phase;
    status.apply_started_at =
        matches!(phase, Phase::Applying | Phase::Applied | Phase::Interrupted).then_some(Time::UNIX_EPOCH);
    run
}

/// A report with nothing but its outcome.
pub fn report(outcome: Outcome) -> Report {
    let mut recorded: serde_json::Value = serde_json::from_str(include_str!("../../../protocol/src/v1.json")).unwrap();
    let mut report = recorded["reports"][0].take();
    for value in report.as_object_mut().unwrap().values_mut() {
        *value = if value.is_array() {
            json!([])
        } else if value.is_boolean() {
            json!(false)
        } else {
            json!(null)
        };
    }
    report["outcome"] = json!(outcome);
    serde_json::from_value(report).unwrap()
}
