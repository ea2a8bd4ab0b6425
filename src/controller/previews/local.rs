//! One reconcile of an object's local plans.

use nigari_api::{Time, local_plans::LocalPlan, run::RunRef, run_status::Stage};
use nigari_core::{
    decision::{SlotDemand, StatusUpdate, Then},
    inputs::{identity::Identity, template::Code},
    pod::PodView,
    previews::local::{self, LocalPlanSnapshot, LocalPlanStep},
    priority::Priority,
};
use nigari_model::spec::settings::Settings;
use nigari_store::{Error, Result, Store};
use nigari_util::{clock, text};

use super::subject::Subject;
use crate::controller::{
    error::split_fault,
    inputs::resolver::InputResolver,
    runs::{read, start::RunStarter},
    runtime::{
        scheduler::Scheduler,
        slots::{Holder, Lane, Slot},
    },
    status::StatusWriter,
};

const MOST_STEPS: usize = 10;

pub struct LocalPlanner {
    pub store: Store,
    pub scheduler: Scheduler,
    pub inputs: InputResolver,
    pub runs: RunStarter,
    pub status: StatusWriter,
}

impl LocalPlanner {
    /// Returns when to reconcile again.
    pub async fn reconcile(&self, subject: &mut Subject) -> Result<Option<Time>> {
        let (mut demands, mut wake) = (Vec::new(), None);
        for LocalPlan { number, .. } in subject.snapshot.status.local_plans.plans.clone() {
            let slot = Slot { object: subject.snapshot.key.clone(), holder: Holder::LocalPlan(number) };
            let (until, demand) = self.reconcile_one(subject, &slot, number).await?;
            wake = wake.into_iter().chain(until).min();
            demands.push((slot, demand));
        }
        self.scheduler.set_demands(&subject.snapshot.key, Lane::LocalPlans, &demands);
        Ok(wake)
    }

    async fn reconcile_one(
        &self,
        subject: &mut Subject,
        slot: &Slot,
        number: u64,
    ) -> Result<(Option<Time>, SlotDemand)> {
        for _ in 0..MOST_STEPS {
            let Some(plan) = subject.snapshot.status.local_plans.get(number).cloned() else {
                return Ok((None, SlotDemand::None));
            };
            let run = read::named(&self.store, &slot.object, &plan.run).await?;
            let snapshot = LocalPlanSnapshot {
                now: clock::now(),
                plan: &plan,
                run: run.as_ref(),
                pod: match run.as_ref().filter(|run| run.status().is_planning()) {
                    Some(run) => read::pod_of(&self.store, run).await?,
                    None => PodView::Gone,
                },
                may_start_pod: self.scheduler.slots.capacity(slot).refuses(Priority::Preview).is_none(),
            };
            match (local::decide(&snapshot), &run) {
                (LocalPlanStep::Wait { until, demand }, _) => return Ok((until, demand)),
                (LocalPlanStep::CreateRun, _) => {
                    let started = match self.create_run(subject, &plan).await? {
                        Ok(run) => LocalPlan { run: Some(run), ..plan },
                        Err(why) => LocalPlan { problem: Some(text::clip(&why, 2_000)), ..plan },
                    };
                    self.replace(subject, number, Some(started)).await?;
                }
                (LocalPlanStep::Forget, _) => self.replace(subject, number, None).await?,
                (LocalPlanStep::StartPod, Some(run)) => {
                    if let Err(error) = self.runs.start_pod_in(slot, Priority::Preview, run, Stage::Plan).await {
                        let Some(why) = error.refusal() else { return Err(error) };
                        self.runs.fail_unstarted(run, why).await?;
                    }
                }
                (LocalPlanStep::End(phase, why), Some(run)) => {
                    self.store.runs.update_run(run, |status, now| status.end(phase, why, now)).await?;
                }
                (LocalPlanStep::StartPod | LocalPlanStep::End(..), None) => break,
            }
        }
        Err(Error::Unusable(format!("local plan {number} does not converge")))
    }

    /// The inner error is for the person who sent the working copy.
    async fn create_run(
        &self,
        Subject { object, snapshot }: &Subject,
        plan: &LocalPlan,
    ) -> Result<std::result::Result<RunRef, String>> {
        let (identity, settings) = match (Identity::of_local_plan(object), Settings::new(&snapshot.key, &object.spec)) {
            (Ok(identity), Ok(settings)) => (identity, settings),
            (Err(why), _) | (_, Err(why)) => return Ok(Err(why)),
        };
        let code = Code::of_working_copy(&plan.files);
        let template = match split_fault(self.inputs.template_of(object, &settings, code, identity).await)? {
            Ok(template) => template.into_local_plan(),
            Err(problem) => return Ok(Err(problem.message)),
        };
        match self.runs.create_local_plan(object, snapshot, &template, plan).await {
            Ok(run) => Ok(Ok(run.reference())),
            Err(error) => error.refusal().map(|why| Err(why.to_owned())).ok_or(error),
        }
    }

    async fn replace(&self, subject: &mut Subject, number: u64, plan: Option<LocalPlan>) -> Result<()> {
        let mut status = subject.object.status.clone().unwrap_or_default();
        let plans = &mut status.local_plans.plans;
        plans.retain(|old| old.number != number);
        plans.extend(plan);
        plans.sort_by_key(|plan| plan.number);
        let update = StatusUpdate { status, events: Vec::new(), then: Then::DecideAgain };
        self.status.write(&mut subject.object, update).await?;
        subject.snapshot.status = subject.object.status.clone().unwrap_or_default();
        Ok(())
    }
}
