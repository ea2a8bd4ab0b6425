//! One object's preview of one pull request. Nothing here touches the object's conditions, lock or own runs.

pub mod after_merge;
pub mod commands;
pub mod control;
pub mod local;
pub mod need;
pub(crate) mod outcome;
pub mod turns;

use std::time::Duration;

use nigari_api::{
    Time,
    branch_planner::Detail,
    branch_planner_status::PreviewRef,
    conditions::Problem,
    plan::Severity,
    reason::Reason,
    run::{TerraformRun, Trigger},
    run_status::Phase,
};
use nigari_model::preview::Outcome;

use crate::{
    decision::SlotDemand,
    pod::{PodHealth, PodView},
};

/// A failure with no location in the code may be transient. After this many attempts, a retry needs a push or
/// `!replan`.
const MOST_ATTEMPTS: u32 = 3;
/// How long a preview waits for the base's own run, whose apply would put the preview out of date at once.
const BASE_RUN_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct PreviewSnapshot<'a> {
    pub now: Time,
    pub need: Need,
    pub entry: Option<&'a PreviewRef>,
    pub run: Option<&'a TerraformRun>,
    pub pod: PodView,
    pub may_start_pod: bool,
    /// The preview will be compared with the object's own plan, and the object's own inputs are not known for now.
    pub lacks_own_inputs: bool,
    /// The object's own current run.
    pub base_run: Option<&'a TerraformRun>,
    pub detail: Detail,
    pub retry_after: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// The forge or the source has not answered yet.
    Unknown,
    Plan {
        head: String,
        key: String,
    },
    /// No plan is needed, or none is possible.
    Answer {
        head: String,
        outcome: Box<Outcome>,
    },
    /// The pull request was merged or closed, and the comment still needs the preview.
    Keep,
    Nothing,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PreviewStep {
    /// Create a run in place of the existing run, which is then cancelled.
    Start {
        attempt: u32,
    },
    Forget,
    /// The preview is valid for this commit too.
    Extend(String),
    StartPod,
    End(Phase, Problem),
    Wait {
        outcome: Option<Box<Outcome>>,
        until: Option<Time>,
        demand: SlotDemand,
    },
}

fn wait(outcome: Option<Outcome>, until: Option<Time>, demand: SlotDemand) -> PreviewStep {
    PreviewStep::Wait { outcome: outcome.map(Box::new), until, demand }
}

fn is_unfinished(run: &TerraformRun) -> bool {
    run.status().is_planning()
}

pub fn decide(snapshot: &PreviewSnapshot) -> PreviewStep {
    let live = snapshot.entry.zip(snapshot.run);
    match (&snapshot.need, live) {
        (Need::Plan { head, key }, Some((entry, _))) if entry.key == *key && entry.head != *head => {
            PreviewStep::Extend(head.clone())
        }
        (Need::Plan { key, .. }, Some((entry, run))) if entry.key == *key => follow_run(snapshot, entry, run),
        (Need::Plan { .. }, _) => start(snapshot),
        (Need::Unknown, Some((entry, run))) if is_unfinished(run) => match follow_run(snapshot, entry, run) {
            PreviewStep::Wait { until, demand, .. } => wait(None, until, demand),
            other => other,
        },
        (Need::Unknown, _) => wait(None, None, SlotDemand::None),
        // A merge shows in Git before it does in the forge's API, and looks like a pull request that changes nothing.
        (Need::Answer { head, outcome }, Some((entry, run))) if entry.head == *head && !is_unfinished(run) => {
            wait(Some(*outcome.clone()), None, SlotDemand::None)
        }
        (Need::Keep | Need::Answer { .. }, Some((_, run))) if is_unfinished(run) => {
            let why = "The pull request changed before its plan was finished";
            PreviewStep::End(Phase::Cancelled, Problem::new(Reason::PlanSuperseded, why))
        }
        (Need::Keep, Some((_, run))) => wait(Some(outcome::of(run, snapshot.detail)), None, SlotDemand::None),
        _ if snapshot.entry.is_some() => PreviewStep::Forget,
        (Need::Answer { outcome, .. }, _) => wait(Some(*outcome.clone()), None, SlotDemand::None),
        _ => wait(None, None, SlotDemand::None),
    }
}

fn start(snapshot: &PreviewSnapshot) -> PreviewStep {
    let changes_state = |run: &&TerraformRun| !run.spec.plan_only && run.spec.trigger != Trigger::Schedule;
    let base_began = snapshot.base_run.filter(changes_state).map(|run| {
        run.status().started_at.or(run.status().pod.as_ref().map(|pod| pod.created_at)).unwrap_or(snapshot.now)
    });
    match base_began.map(|began| began + BASE_RUN_TIMEOUT).filter(|until| snapshot.now < *until) {
        Some(_) if snapshot.run.is_some_and(is_unfinished) => PreviewStep::Forget,
        Some(until) => wait(Some(Outcome::Planning { delay: None }), Some(until), SlotDemand::None),
        None if snapshot.lacks_own_inputs => wait(Some(Outcome::Planning { delay: None }), None, SlotDemand::None),
        None => PreviewStep::Start { attempt: 1 },
    }
}

fn follow_run(snapshot: &PreviewSnapshot, entry: &PreviewRef, run: &TerraformRun) -> PreviewStep {
    let run_status = run.status();
    let planning = |delay| Some(Outcome::Planning { delay });
    if run_status.reason == Reason::PlanSuperseded {
        return PreviewStep::Start { attempt: entry.attempt };
    }
    if let Some((_, message)) = run.stop_request().filter(|_| !run_status.phase.has_ended()) {
        return PreviewStep::End(Phase::Cancelled, Problem::new(Reason::RunCancelled, message));
    }
    let is_in_the_code = run_status.diagnostics.iter().any(|it| it.severity == Severity::Error && it.file.is_some());
    let would_recur = is_in_the_code || run_status.reason == Reason::PolicyDenied;
    if run_status.phase == Phase::Failed && !would_recur && entry.attempt < MOST_ATTEMPTS {
        let at = run_status.finished_at.unwrap_or(snapshot.now) + snapshot.retry_after;
        return match snapshot.now < at {
            true => wait(Some(outcome::of(run, snapshot.detail)), Some(at), SlotDemand::None),
            false => PreviewStep::Start { attempt: entry.attempt + 1 },
        };
    }
    match &run_status.pod {
        _ if !is_unfinished(run) => wait(Some(outcome::of(run, snapshot.detail)), None, SlotDemand::None),
        None if snapshot.may_start_pod => PreviewStep::StartPod,
        None => wait(Some(Outcome::Queued), None, SlotDemand::Queued(crate::priority::Priority::Preview)),
        Some(pod) => match PodHealth::of(run, pod, &snapshot.pod, snapshot.now) {
            PodHealth::Healthy { until } => wait(planning(None), Some(until), SlotDemand::Running),
            PodHealth::Delayed { problem, until, demand } => wait(planning(Some(problem.message)), Some(until), demand),
            PodHealth::Lost(problem) => PreviewStep::End(Phase::Failed, problem),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::after_merge::plan_match;
    use super::*;
    use nigari_api::branch_planner_status::PlanMatch;
    use nigari_api::plan::Diagnostic;
    use nigari_api::{
        plan::{Change, ChangeAction, PlanSummary},
        run_status::TerraformRunStatus,
    };

    fn run(phase: Phase, action: Option<ChangeAction>) -> TerraformRun {
        let change = |action| Change::new("a.b", "a", action);
        let plan = action.map(|action| PlanSummary::new(vec![change(action)]));
        let status = TerraformRunStatus { phase, plan, finished_at: Some(Time::UNIX_EPOCH), ..Default::default() };
        TerraformRun { status: Some(status), ..TerraformRun::new("run", Default::default()) }
    }

    fn step(need: Need, run: &TerraformRun, attempt: u32) -> PreviewStep {
        let entry = PreviewRef {
            pull_request: 1,
            head: "h1".into(),
            run: run.reference(),
            key: "k1".into(),
            attempt,
            ..PreviewRef::default()
        };
        decide(&PreviewSnapshot {
            now: Time::UNIX_EPOCH + Duration::from_secs(20),
            need,
            lacks_own_inputs: false,
            entry: Some(&entry),
            run: Some(run),
            pod: PodView::Gone,
            may_start_pod: true,
            base_run: None,
            detail: Detail::Plan,
            retry_after: Duration::from_secs(15),
        })
    }

    fn plan(head: &str, key: &str) -> Need {
        Need::Plan { head: head.into(), key: key.into() }
    }

    #[test]
    fn only_a_push_that_changes_an_input_plans_again() {
        let planning = run(Phase::Planning, None);
        assert_eq!(step(plan("h2", "k1"), &planning, 1), PreviewStep::Extend("h2".into()));
        assert_eq!(step(plan("h2", "k2"), &planning, 1), PreviewStep::Start { attempt: 1 });
    }

    #[test]
    fn a_preview_outlives_a_merge_that_git_shows_first_but_not_a_revert() {
        let planned = run(Phase::Planned, Some(ChangeAction::Create));
        let unaffected = |head: &str| Need::Answer { head: head.into(), outcome: Box::new(Outcome::Unaffected) };
        assert!(matches!(step(unaffected("h1"), &planned, 1), PreviewStep::Wait { .. }));
        assert_eq!(step(unaffected("h2"), &planned, 1), PreviewStep::Forget);
    }

    #[test]
    fn a_failure_is_retried_a_few_times_unless_it_is_in_the_code() {
        let mut failed = run(Phase::Failed, None);
        assert_eq!(step(plan("h1", "k1"), &failed, 2), PreviewStep::Start { attempt: 3 });
        assert!(matches!(step(plan("h1", "k1"), &failed, 3), PreviewStep::Wait { until: None, .. }));
        let (summary, detail) = Default::default();
        let error =
            Diagnostic { severity: Severity::Error, summary, detail, file: Some("main.tf".into()), line: Some(1) };
        failed.status.as_mut().unwrap().diagnostics.push(error);
        assert!(matches!(step(plan("h1", "k1"), &failed, 1), PreviewStep::Wait { until: None, .. }));
    }

    #[test]
    fn a_denial_is_not_retried_and_shows_its_message_only_where_values_are_shown() {
        let mut denied = run(Phase::Failed, Some(ChangeAction::Delete));
        let (status, (summary, detail)) = (denied.status.as_mut().unwrap(), ("size 9".into(), "Denied by a.".into()));
        status.reason = Reason::PolicyDenied;
        status.diagnostics.push(Diagnostic { severity: Severity::Error, summary, detail, file: None, line: None });
        assert!(matches!(step(plan("h1", "k1"), &denied, 1), PreviewStep::Wait { until: None, .. }));
        for (detail, shown) in [(Detail::Plan, "Denied by a. size 9"), (Detail::Addresses, "Denied by a.")] {
            assert!(matches!(outcome::of(&denied, detail), Outcome::Changes { denials, .. } if denials == [shown]));
        }
    }

    #[test]
    fn an_apply_equals_its_preview_only_with_the_same_actions_and_inputs() {
        let preview = run(Phase::Planned, Some(ChangeAction::Update));
        let mut applied = run(Phase::Applied, Some(ChangeAction::Update));
        assert_eq!(plan_match(Some(&preview), Some(&applied)), PlanMatch::Equal);
        applied.spec.inputs.fingerprint.variables = "other".into();
        assert_eq!(plan_match(Some(&preview), Some(&applied)), PlanMatch::SameActions);
        assert_eq!(
            plan_match(Some(&preview), Some(&run(Phase::Applied, Some(ChangeAction::Replace)))),
            PlanMatch::Different
        );
        assert_eq!(plan_match(Some(&preview), None), PlanMatch::Different);
        assert_eq!(plan_match(Some(&run(Phase::Failed, None)), Some(&applied)), PlanMatch::Unreviewed);
    }
}
