//! One local plan: a preview of a working copy. It is planned once, with no retry, because a person waits for it.

use std::time::Duration;

use nigari_api::{
    Time, conditions::Problem, local_plans::LocalPlan, reason::Reason, run::TerraformRun, run_status::Phase,
};

use crate::{
    decision::SlotDemand,
    pod::{PodHealth, PodView},
    priority::Priority,
};

/// How long the result of a local plan is kept.
const KEPT_FOR: Duration = Duration::from_secs(60 * 60);

pub struct LocalPlanSnapshot<'a> {
    pub now: Time,
    pub plan: &'a LocalPlan,
    /// The run that the plan names, if that exists.
    pub run: Option<&'a TerraformRun>,
    pub pod: PodView,
    pub may_start_pod: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LocalPlanStep {
    CreateRun,
    StartPod,
    End(Phase, Problem),
    Forget,
    Wait { until: Option<Time>, demand: SlotDemand },
}

pub fn decide(LocalPlanSnapshot { now, plan, run, pod, may_start_pod }: &LocalPlanSnapshot) -> LocalPlanStep {
    let keep_result = |ended: Option<Time>| match ended.unwrap_or(plan.requested_at) + KEPT_FOR {
        expiry if expiry <= *now => LocalPlanStep::Forget,
        expiry => LocalPlanStep::Wait { until: Some(expiry), demand: SlotDemand::None },
    };
    let run = match (run, &plan.run, &plan.problem) {
        (Some(run), ..) => run,
        (None, Some(_), _) => return LocalPlanStep::Forget,
        (None, None, Some(_)) => return keep_result(None),
        (None, None, None) => return LocalPlanStep::CreateRun,
    };
    let status = run.status();
    if !status.is_planning() {
        return keep_result(status.planned_at.or(status.finished_at));
    }
    if let Some((_, message)) = run.stop_request() {
        return LocalPlanStep::End(Phase::Cancelled, Problem::new(Reason::RunCancelled, message));
    }
    match status.pod.as_ref().map(|named| PodHealth::of(run, named, pod, *now)) {
        None if *may_start_pod => LocalPlanStep::StartPod,
        None => LocalPlanStep::Wait { until: None, demand: SlotDemand::Queued(Priority::Preview) },
        Some(PodHealth::Healthy { until }) => LocalPlanStep::Wait { until: Some(until), demand: SlotDemand::Running },
        Some(PodHealth::Delayed { until, demand, .. }) => LocalPlanStep::Wait { until: Some(until), demand },
        Some(PodHealth::Lost(problem)) => LocalPlanStep::End(Phase::Failed, problem),
    }
}

#[cfg(test)]
mod tests {
    use nigari_api::run::{Stop, StopAction};

    use super::*;
    use crate::tests::run_in;

    fn step(plan: &LocalPlan, run: Option<&TerraformRun>, minutes: u64) -> LocalPlanStep {
        let now = Time::UNIX_EPOCH + Duration::from_secs(60 * minutes);
        decide(&LocalPlanSnapshot { now, plan, run, pod: PodView::Gone, may_start_pod: true })
    }

    #[test]
    fn a_working_copy_gets_one_run_whose_result_is_kept_for_an_hour() {
        let (mut plan, mut run) = (LocalPlan::default(), run_in(Phase::Pending));
        assert_eq!(step(&plan, None, 0), LocalPlanStep::CreateRun);
        (plan.run, run.status) = (Some(run.reference()), None);
        assert_eq!(step(&plan, Some(&run), 90), LocalPlanStep::StartPod);
        run.spec.stop = Some(Stop { action: StopAction::Cancel, by: "ada".into(), reason: None });
        assert!(matches!(step(&plan, Some(&run), 0), LocalPlanStep::End(Phase::Cancelled, _)));
        for ended in [Phase::Planned, Phase::Failed].map(run_in) {
            assert!(matches!(step(&plan, Some(&ended), 59), LocalPlanStep::Wait { demand: SlotDemand::None, .. }));
            assert_eq!(step(&plan, Some(&ended), 60), LocalPlanStep::Forget);
        }
        assert_eq!(step(&plan, None, 0), LocalPlanStep::Forget);
    }

    #[test]
    fn a_working_copy_that_could_not_start_is_not_planned_later() {
        let plan = LocalPlan { problem: Some("a Secret is missing".into()), ..LocalPlan::default() };
        assert!(matches!(step(&plan, None, 1), LocalPlanStep::Wait { .. }));
        assert_eq!(step(&plan, None, 60), LocalPlanStep::Forget);
    }
}
