//! What an object is doing, why, and what a person should do next.

use nigari_api::{
    conditions::{ConditionStatus, DEPENDENCY_MISSING, HEALTH_CHECK, READY, STALLED},
    reason::{Class, Reason},
    run::TerraformRun,
    run_status::Phase,
    terraform::Terraform,
};
use nigari_model::{shard, spec::settings::Switches};

/// An object's status in one word, as docs/status.md defines it. The variants that most need attention come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StatusWord {
    /// The object cannot continue until a person fixes the cause.
    Halted,
    /// The controller keeps retrying.
    Failing,
    NeedsApproval,
    /// The object only plans, and its plan has changes.
    Drifted,
    /// Someone rejected the last plan, or cancelled the last run.
    Stopped,
    /// The infrastructure matches the code, but a health check fails.
    Unhealthy,
    /// The object waits for another object, an earlier stage, a lock, an apply window, or the end of a pause.
    Waiting,
    Running,
    Suspended,
    /// A rollback or a pull request keeps the object from its branch, and the infrastructure matches the code that it
    /// is kept at. Users see `Held`.
    Pinned,
    Ready,
}

impl StatusWord {
    pub const ALL: [Self; 11] = {
        use StatusWord::*;
        [Halted, Failing, NeedsApproval, Drifted, Stopped, Unhealthy, Waiting, Running, Suspended, Pinned, Ready]
    };

    pub fn word(self) -> &'static str {
        match self {
            Self::Halted => "Halted",
            Self::Failing => "Failing",
            Self::NeedsApproval => "Needs approval",
            Self::Drifted => "Drifted",
            Self::Stopped => "Stopped",
            Self::Unhealthy => "Unhealthy",
            Self::Waiting => "Waiting",
            Self::Running => "Running",
            Self::Suspended => "Suspended",
            Self::Pinned => "Held",
            Self::Ready => "Ready",
        }
    }

    /// What the word means, for someone who sees it for the first time.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Halted => "Nothing is tried again until someone fixes the cause",
            Self::Failing => "A run failed or an input is unavailable, and nigari keeps trying",
            Self::NeedsApproval => "A plan with changes waits for a person",
            Self::Drifted => "The object only plans, and its plan has changes",
            Self::Stopped => "Someone rejected the last plan, or cancelled the last run",
            Self::Unhealthy => "The infrastructure matches the code, but a health check fails",
            Self::Waiting => "Continues by itself after a parent, an earlier stage, a lock, a window or a pause",
            Self::Running => "A run is queued or in progress",
            Self::Suspended => "No plan or apply starts until someone resumes it",
            Self::Pinned => "A rollback or a pull request keeps it from following its branch",
            Self::Ready => "The last run left the infrastructure matching the code",
        }
    }

    pub fn needs_attention(self) -> bool {
        self <= Self::Unhealthy
    }
}

/// The action that a person most likely wants next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Nothing,
    /// Review this run's plan.
    Review(String),
    /// Read this run's errors and log.
    Inspect(String),
    /// Watch this run.
    Follow(String),
    /// The message says what to do.
    SeeMessage,
    /// The object's set shows what its stage waits for.
    SeeSet,
    Reconcile,
    Resume,
    Unpin,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Situation {
    pub status_word: StatusWord,
    /// The reason of the `Ready` condition.
    pub reason: Reason,
    pub message: String,
    pub next: Next,
}

impl Situation {
    pub fn of(object: &Terraform) -> Self {
        use StatusWord::*;
        let (default_status, switches) = (Default::default(), Switches::of(object));
        let status = object.status.as_ref().unwrap_or(&default_status);
        let ready =
            status.conditions.get(READY).filter(|_| Some(status.observed_generation) == object.metadata.generation);
        let not_reconciled = match shard::key_of(&object.metadata) {
            shard::MAIN => "The controller has yet to see this".into(),
            key => format!("Shard {key} has yet to see this. If that lasts, `nigari check` tells whether it runs"),
        };
        let (ready_status, reason, message) = match ready {
            Some(ready) => (ready.status, ready.reason.clone(), ready.message.as_str()),
            None => (ConditionStatus::Unknown, Reason::Progressing, not_reconciled.as_str()),
        };
        let (current, waiting) = (status.runs.current.as_ref(), status.runs.waiting.as_ref());
        let last =
            status.last_result.as_ref().filter(|last| last.reason == reason || reason == Reason::RetryLimitReached);
        let failed =
            last.filter(|last| last.is_failure()).map_or(Next::SeeMessage, |last| Next::Inspect(last.run.clone()));
        let (status_word, next) = match (ready_status, waiting) {
            _ if switches.suspended && current.is_none() && status.state_operation_run().is_none() => {
                (Suspended, Next::Resume)
            }
            _ if ready.is_some() && status.conditions.is(STALLED, ConditionStatus::True) => (Halted, failed),
            (_, Some(run)) if [Reason::PlannedWithChanges, Reason::DriftDetected].contains(&reason) => {
                (if switches.mode.never_applies() { Drifted } else { NeedsApproval }, Next::Review(run.name.clone()))
            }
            (_, Some(run)) if reason == Reason::ApprovalRefused => (Failing, Next::Review(run.name.clone())),
            (ConditionStatus::False, _) if status.conditions.is(DEPENDENCY_MISSING, ConditionStatus::True) => {
                (Halted, Next::SeeMessage)
            }
            (ConditionStatus::False, _) if reason.class() == Class::Wait => (Waiting, Next::SeeMessage),
            (ConditionStatus::False, _)
                if last.is_some_and(|last| matches!(last.phase, Phase::Rejected | Phase::Cancelled)) =>
            {
                (Stopped, if switches.pinned_at.is_some() { Next::Unpin } else { Next::Reconcile })
            }
            (ConditionStatus::False, _) => (Failing, failed),
            (ConditionStatus::Unknown, _) => {
                (Running, current.map_or(Next::Nothing, |run| Next::Follow(run.name.clone())))
            }
            _ if status.conditions.is(HEALTH_CHECK, ConditionStatus::False) => (Unhealthy, Next::SeeMessage),
            _ if switches.pinned_at.is_some() || status.holder().is_some() => (Pinned, Next::Unpin),
            _ => (Ready, Next::Nothing),
        };
        Self { status_word, reason, message: message.into(), next }
    }
}

/// Why the apply of an approved plan has not started, unless it is about to. Only the object's status has the reason.
pub fn why_apply_waits(object: &Terraform, run: &TerraformRun) -> Option<String> {
    let is_approved = run.may_be_applied() && run.spec.approval.is_some() && run.spec.stop.is_none();
    if !is_approved || object.metadata.uid.as_ref() != Some(&run.spec.terraform_uid) {
        return None;
    }
    let situation = Situation::of(object);
    match situation.status_word {
        _ if Switches::of(object).suspended => {
            Some("The object is suspended, so the apply starts only after someone resumes it.".into())
        }
        StatusWord::Halted | StatusWord::Failing | StatusWord::Waiting => {
            Some(format!("The apply has not started. {}", situation.message))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{StatusWord::*, *};

    /// The status word and the next action of an object that has this `Ready` condition, with `more` merged into the
    /// object.
    fn situation(ready_status: &str, reason: Reason, more: Value) -> (StatusWord, Next) {
        let mut object =
            json!({"metadata": {"generation": 2}, "spec": {"interval": "1h"}, "status": {"observedGeneration": 2}});
        json_patch::merge(&mut object, &more);
        let mut conditions = object["status"]["conditions"].as_array().cloned().unwrap_or_default();
        conditions.push(condition(READY, ready_status, reason));
        object["status"]["conditions"] = conditions.into();
        let situation = Situation::of(&serde_json::from_value(object).unwrap());
        (situation.status_word, situation.next)
    }

    fn condition(kind: &str, ready_status: &str, reason: Reason) -> Value {
        json!({"type": kind, "status": ready_status, "reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"})
    }

    fn after(phase: &str, reason: Reason) -> Value {
        json!({"status": {"lastResult": {
            "run": "app-1", "trigger": "Commit", "phase": phase, "reason": reason, "message": "", "generation": 2,
            "fingerprint": {"files": "", "variables": "", "spec": ""},
        }}})
    }

    fn with_run(which: &str, spec: Value) -> Value {
        json!({"spec": spec, "status": {"runs": {which: {"name": "app-1", "uid": "1"}}}})
    }

    #[test]
    fn a_status_of_an_older_spec_counts_for_nothing() {
        assert_eq!(situation("True", Reason::Applied, json!({})), (Ready, Next::Nothing));
        let stale =
            json!({"status": {"observedGeneration": 1, "conditions": [condition(STALLED, "True", Reason::None)]}});
        assert_eq!(situation("False", Reason::InvalidSpec, stale), (Running, Next::Nothing));
    }

    #[test]
    fn a_waiting_plan_needs_approval_unless_it_can_have_none_or_is_blocked() {
        let waiting = |ready_status, reason, spec| situation(ready_status, reason, with_run("waiting", spec));
        let review = || Next::Review("app-1".into());
        assert_eq!(waiting("Unknown", Reason::PlannedWithChanges, json!({})), (NeedsApproval, review()));
        assert_eq!(waiting("Unknown", Reason::PlannedWithChanges, json!({"planOnly": true})), (Drifted, review()));
        assert_eq!(waiting("False", Reason::DriftDetected, json!({"approvePlan": "disable"})), (Drifted, review()));
        assert_eq!(waiting("False", Reason::LockHeld, json!({})), (Waiting, Next::SeeMessage));
    }

    #[test]
    fn a_failure_points_to_its_run_only_while_that_is_the_cause() {
        let (mut failed, inspect) = (after("Failed", Reason::PlanFailed), || Next::Inspect("app-1".into()));
        assert_eq!(situation("False", Reason::PlanFailed, failed.clone()), (Failing, inspect()));
        assert_eq!(situation("False", Reason::ArtifactFailed, failed.clone()), (Failing, Next::SeeMessage));
        failed["status"]["conditions"] = json!([condition(STALLED, "True", Reason::RetryLimitReached)]);
        assert_eq!(situation("False", Reason::RetryLimitReached, failed), (Halted, inspect()));
    }

    #[test]
    fn a_parent_that_does_not_exist_needs_attention_and_one_that_is_busy_does_not() {
        let missing = json!({"status": {"conditions": [condition(DEPENDENCY_MISSING, "True", Reason::None)]}});
        assert!(situation("False", Reason::DependencyNotReady, missing).0.needs_attention());
        assert!(!situation("False", Reason::DependencyNotReady, json!({})).0.needs_attention());
    }

    #[test]
    fn a_suspended_object_is_running_until_its_run_ends() {
        let suspended = json!({"suspend": true});
        assert_eq!(situation("False", Reason::PlanFailed, json!({"spec": suspended})), (Suspended, Next::Resume));
        let applying = situation("Unknown", Reason::Progressing, with_run("current", suspended));
        assert_eq!(applying, (Running, Next::Follow("app-1".into())));
    }

    #[test]
    fn an_approved_plan_of_a_suspended_object_says_why_it_waits() {
        let mut object = Terraform::new("app", Default::default());
        object.metadata.uid = Some(String::new());
        let mut run = TerraformRun::new("app-1", Default::default());
        run.status.get_or_insert_default().phase = Phase::Planned;
        run.spec.approval = Some(nigari_api::run::Approval { plan_id: "plan-1".into(), by: "ada".into() });
        assert_eq!(why_apply_waits(&object, &run), None);
        object.spec.suspend = true;
        assert!(why_apply_waits(&object, &run).unwrap().contains("suspended"));
        run.spec.approval = None;
        assert_eq!(why_apply_waits(&object, &run), None);
    }

    #[test]
    fn rejections_pins_and_failed_health_checks_are_not_plain_failure_or_success() {
        let mut rejected = after("Rejected", Reason::PlanRejected);
        assert_eq!(situation("False", Reason::PlanRejected, rejected.clone()), (Stopped, Next::Reconcile));
        rejected["metadata"] = json!({"annotations": {nigari_api::annotations::PLAN_AT_ANNOTATION: "abc"}});
        assert_eq!(situation("False", Reason::PlanRejected, rejected.clone()), (Stopped, Next::Unpin));
        assert_eq!(situation("True", Reason::Applied, rejected), (Pinned, Next::Unpin));
        let unhealthy = json!({"status": {"conditions": [condition(HEALTH_CHECK, "False", Reason::Unhealthy)]}});
        assert_eq!(situation("True", Reason::Applied, unhealthy), (Unhealthy, Next::SeeMessage));
    }
}
