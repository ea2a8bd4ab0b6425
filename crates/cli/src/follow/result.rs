//! Deciding whether a command's request has a result yet.

use kube::ResourceExt;
use nigari_api::{
    names::REQUEST_ANNOTATION, reason::Reason, run::TerraformRun, run_status::Phase, terraform::Terraform,
};
use nigari_client::situation::{Next, Situation, StatusWord};
use nigari_model::spec::settings::Switches;

use crate::Exit;

#[derive(Debug, PartialEq)]
pub enum Awaited {
    /// The answer to the object's request annotation.
    Request,
    /// The one-off plan with this digest.
    OneOff(String),
    Run(String),
    /// The deletion of the object with this UID.
    Deletion(Option<String>),
}

fn has_handled_request(object: &Terraform) -> bool {
    let handled = object.status.as_ref().and_then(|status| status.last_handled_reconcile_at.as_ref());
    object.annotations().get(REQUEST_ANNOTATION).is_none_or(|request| Some(request) == handled)
}

/// Whether newer inputs or an equal plan replaced the run. Another run then answers the request.
fn was_replaced(run: &TerraformRun) -> bool {
    [Reason::PlanSuperseded, Reason::SameChanges].contains(&run.status().reason)
}

impl Awaited {
    /// The name of the run to poll, if the object's status has it.
    pub fn run_name(&self, object: &Terraform, followed: Option<&TerraformRun>) -> Option<String> {
        let current = || Some(object.status.as_ref()?.runs.current.as_ref()?.name.clone());
        match (self, followed) {
            (Self::Request | Self::Deletion(_), Some(run)) if was_replaced(run) => current(),
            (_, Some(run)) => Some(run.name_any()),
            (Self::Request, None) => current().filter(|_| has_handled_request(object)),
            (Self::Deletion(_), None) => current(),
            _ => None,
        }
    }

    pub fn result(&self, object: &Terraform, run: Option<&TerraformRun>) -> Option<Exit> {
        use StatusWord::*;
        let (situation, runs) = (Situation::of(object), object.status.clone().unwrap_or_default().runs);
        // A set deletes its objects stage by stage, and a suspension holds up only a destroy.
        let is_kept_anyway = situation.status_word == Suspended && !Switches::of(object).destroys();
        if matches!(self, Self::Deletion(_)) && (object.metadata.deletion_timestamp.is_none() || is_kept_anyway) {
            return None;
        }
        let follows_object = matches!(self, Self::Request | Self::Deletion(_));
        let is_blocked = matches!(situation.status_word, Halted | Failing) && situation.next == Next::SeeMessage;
        let exit_for_status = match situation.status_word {
            Running | Waiting => None,
            Ready | Pinned => Some(Exit::Done),
            NeedsApproval | Drifted | Stopped | Suspended => Some(Exit::WaitsForPerson),
            Halted | Failing | Unhealthy => Some(Exit::Failed),
        };
        let when_idle = exit_for_status.filter(|_| runs.current.is_none());
        let result = match run.filter(|run| !(follows_object && was_replaced(run))) {
            None if *self == Self::Request => when_idle.filter(|_| has_handled_request(object)),
            None => when_idle.filter(|_| is_blocked || situation.status_word == Suspended),
            Some(run) => match run.status().phase {
                Phase::Pending | Phase::Planning | Phase::Applying => None,
                Phase::Planned if runs.waiting != Some(run.reference()) => None,
                Phase::Planned if run.spec.approval.is_some() => {
                    exit_for_status.filter(|_| matches!(situation.status_word, Suspended | Halted))
                }
                Phase::Planned => exit_for_status.filter(|exit| *exit != Exit::Done),
                Phase::Applied | Phase::NoChanges if runs.names(run.id()) => None,
                // Outputs and health are part of the result, unless the object has moved on to other work.
                Phase::Applied | Phase::NoChanges => match (&runs.current, situation.status_word) {
                    (None, Running) => None,
                    (None, Halted | Failing | Unhealthy) => Some(Exit::Failed),
                    _ => Some(Exit::Done),
                },
                // The next command that a script runs should find the failure in the object's status.
                _ if runs.names(run.id()) || (runs.current.is_none() && situation.status_word == Running) => None,
                _ => Some(Exit::Failed),
            },
        };
        result.filter(|exit| *exit != Exit::Done || !matches!(self, Self::Deletion(_)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn object(ready: (&str, Reason), mut status: Value) -> Terraform {
        status["observedGeneration"] = json!(1);
        status["conditions"] = json!([{
            "type": "Ready", "status": ready.0, "reason": ready.1, "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }]);
        let metadata = json!({"generation": 1, "annotations": {REQUEST_ANNOTATION: "new"}});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"interval": "1h"}, "status": status})).unwrap()
    }

    fn run(phase: Phase, reason: Reason) -> TerraformRun {
        let mut run = TerraformRun::new("app-1", Default::default());
        let status = run.status.get_or_insert_default();
        (status.phase, status.reason) = (phase, reason);
        run
    }

    #[test]
    fn an_old_result_is_no_answer_to_a_new_request() {
        let result = |handled| {
            Awaited::Request
                .result(&object(("True", Reason::NoDrift), json!({"lastHandledReconcileAt": handled})), None)
        };
        assert_eq!([result("old"), result("new")], [None, Some(Exit::Done)]);
    }

    #[test]
    fn a_failure_is_reported_even_if_a_retry_has_begun_or_an_older_plan_waits() {
        let other = json!({"name": "app-2", "uid": "2"});
        let busy =
            object(("Unknown", Reason::PlannedWithChanges), json!({"runs": {"current": other, "waiting": other}}));
        assert_eq!(Awaited::Request.result(&busy, Some(&run(Phase::Failed, Reason::None))), Some(Exit::Failed));
    }

    #[test]
    fn a_failure_is_reported_once_the_object_shows_it() {
        let result =
            |ready| Awaited::Request.result(&object(ready, json!({})), Some(&run(Phase::Failed, Reason::None)));
        assert_eq!(result(("Unknown", Reason::Progressing)), None);
        assert_eq!(result(("False", Reason::PlanFailed)), Some(Exit::Failed));
    }

    #[test]
    fn a_superseded_plan_fails_its_approver_but_not_a_request() {
        let ready = object(("True", Reason::NoDrift), json!({"lastHandledReconcileAt": "new"}));
        let superseded = run(Phase::Superseded, Reason::PlanSuperseded);
        assert_eq!(Awaited::Run("app-1".into()).result(&ready, Some(&superseded)), Some(Exit::Failed));
        assert_eq!(Awaited::Request.result(&ready, Some(&superseded)), Some(Exit::Done));
    }

    #[test]
    fn an_apply_is_done_only_once_its_outputs_are_written() {
        let result =
            |ready| Awaited::Request.result(&object(ready, json!({})), Some(&run(Phase::Applied, Reason::None)));
        assert_eq!(result(("Unknown", Reason::Progressing)), None);
        assert_eq!(result(("False", Reason::OutputsFailed)), Some(Exit::Failed));
        assert_eq!(result(("True", Reason::OutputsWritten)), Some(Exit::Done));
    }
}
