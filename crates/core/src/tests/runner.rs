//! The simulated runner and its engine. The runner's reports go through the gateway's own code.

use nigari_api::{
    conditions::Problem,
    plan::{Change, ChangeAction, PlanSummary},
    reason::Reason,
    run::TerraformRun,
    run_inputs::BlobRef,
    run_status::Phase,
    state_operation::StateAction,
};
use nigari_protocol::{Outcome, Report};

use super::world::{LIMITS, World};
use crate::{
    pod::PodView,
    run::{
        report::{self, Stored},
        state_write,
    },
};

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: String,
    pub run: String,
    /// What the API shows. A pod that was deleted by force keeps running.
    pub view: PodView,
    pub is_applying: bool,
    has_exited: bool,
}

impl Pod {
    pub fn new(name: String, run: &str) -> Self {
        Self { name, run: run.into(), view: PodView::Starting, is_applying: false, has_exited: false }
    }

    pub fn serves(&self, run: &TerraformRun) -> bool {
        run.status().pod.as_ref().is_some_and(|pod| pod.name == self.name)
    }

    pub fn evict(&mut self) {
        if !self.has_exited && self.view != PodView::Gone {
            self.view = PodView::Terminating;
        }
    }

    pub fn exit(&mut self) {
        (self.has_exited, self.is_applying) = (true, false);
        if self.view != PodView::Gone {
            self.view = PodView::Stopped("exited".into());
        }
    }
}

fn value_of(run: &TerraformRun) -> Option<String> {
    let inputs = &run.spec.inputs.fingerprint;
    (!run.spec.destroy).then(|| format!("{}/{}", inputs.files, inputs.variables))
}

fn is_source_of_move(run: &TerraformRun) -> bool {
    run.spec.inputs.state_operation.as_ref().is_some_and(|operation| operation.action == StateAction::MoveOut)
}

impl World {
    /// The runner kills its engine at the deadline, whatever else is going on.
    pub fn pass(&mut self, time: std::time::Duration) {
        self.now += time;
        for index in 0..self.pods.len() {
            let started = self.run(&self.pods[index].run.clone()).status().apply_started_at;
            if started.is_some_and(|started| self.now >= started + LIMITS.apply() + LIMITS.grace()) {
                self.pods[index].exit();
            }
        }
    }

    /// Takes the pod's next step. With `fail`, the engine fails in that step.
    pub fn advance_pod(&mut self, index: usize, fail: bool) {
        let (pod, now) = (self.pods[index].clone(), self.now);
        let run = self.run(&pod.run).clone();
        if pod.has_exited || run.next_pod_name(nigari_api::run_status::Stage::Plan) == pod.name {
            return;
        }
        let mut status = run.status().clone();
        let Some(named) = status.pod.clone().filter(|_| pod.serves(&run) && !status.phase.has_ended()) else {
            let is_unrecorded = status.pod.is_none() && pod.view == PodView::Starting && !status.phase.has_ended();
            return if is_unrecorded {
            } else {
                self.pods[index].exit()
            };
        };
        if named.key_digest.is_none() {
            if pod.view != PodView::Starting {
                return self.pods[index].exit();
            }
            self.pods[index].view = PodView::Running;
            return self.run(&pod.run).status.get_or_insert_default().bind("key".into(), now);
        }
        let (failed, mut refused_plan) = (|reason: Reason| Outcome::Failed(Problem::new(reason.clone(), reason)), None);
        let outcome = match status.phase {
            Phase::Applying if pod.view == PodView::Terminating => Outcome::Interrupted("its pod was stopped".into()),
            Phase::Applying if pod.is_applying => {
                assert_eq!(self.lock.as_deref(), Some(run.id()), "state was written without the lock");
                assert!(state_write::may_upload(&run) && state_write::may_replace_state(&run));
                let serial = self.state.as_ref().map_or(1, |(serial, _)| serial + 1);
                if fail {
                    self.state = Some((serial, self.real.clone()));
                    failed(Reason::ApplyFailed)
                } else if let Some(operation) = &run.spec.inputs.state_operation {
                    // A plan sees only the real resources that its state has.
                    self.real = match operation.action {
                        StateAction::Remove | StateAction::MoveOut => None,
                        StateAction::Import | StateAction::MoveIn => Some("added".into()),
                        StateAction::Move | StateAction::Untaint => self.real.clone(),
                    };
                    self.state = Some((serial, self.real.clone()));
                    Outcome::Applied
                } else {
                    (self.real, self.state) = (value_of(&run), Some((serial, value_of(&run))));
                    Outcome::Applied
                }
            }
            Phase::Applying => return self.begin_apply(index, &run),
            _ if pod.view == PodView::Terminating => return self.pods[index].exit(),
            Phase::Planned if named.ready => return,
            _ if fail => failed(Reason::PlanFailed),
            Phase::Planned => Outcome::ReadyToApply,
            _ if self.real.is_none() && is_source_of_move(&run) => failed(Reason::AddressNotFound),
            _ => match self.plan(&run) {
                None => Outcome::NoChanges,
                Some(plan) if run.spec.inputs.fingerprint.policies.starts_with("deny") => {
                    refused_plan = Some(plan);
                    failed(Reason::PolicyDenied)
                }
                Some(plan) => Outcome::Planned { plan, saved: Some(BlobRef::default()) },
            },
        };
        assert!(report::is_new(status.phase, &outcome));
        let serial = self.state.as_ref().map(|(serial, _)| u64::from(*serial));
        let sent = Report {
            has_resources: Some(self.state.as_ref().is_some_and(|(_, value)| value.is_some())),
            lineage: serial.map(|_| "lineage".into()),
            serial,
            state_checksum: self.state.as_ref().map(|(_, value)| format!("{value:?}")),
            refused_plan,
            diff: Some(Default::default()),
            ..super::report(outcome)
        };
        report::record(&run, &mut status, sent, Stored { plan_id_suffix: run.id().into(), ..Stored::default() }, now);
        if status.phase.has_ended() {
            self.pods[index].exit();
        }
        self.run(&pod.run).status = Some(status);
    }

    pub fn plan(&self, run: &TerraformRun) -> Option<PlanSummary> {
        let (desired, stored) = (value_of(run), self.state.as_ref().and_then(|(_, value)| value.clone()));
        let action = match (&self.real, &desired) {
            _ if run.is_state_operation() => ChangeAction::Move,
            (real, desired) if real == desired && !(self.never_settles && desired.is_some()) => return None,
            (None, _) => ChangeAction::Create,
            (_, None) => ChangeAction::Delete,
            _ => ChangeAction::Update,
        };
        let change = Change { drifted: stored != self.real, ..Change::new("thing.one", "thing", action) };
        Some(PlanSummary {
            values_digest: Some(format!("{:?} to {desired:?}", self.real)),
            state_digest: self.state.as_ref().map(|(serial, _)| serial.to_string()),
            ..PlanSummary::new(vec![change])
        })
    }

    fn begin_apply(&mut self, index: usize, run: &TerraformRun) {
        let id = run.status().plan_id.clone().unwrap();
        assert!(
            matches!(report::instruction(run, self.now), nigari_protocol::Instruction::Apply { .. }),
            "{id} was not told to apply"
        );
        let planned_state = &run.status().plan.as_ref().unwrap().state_digest;
        assert!(
            run.spec.approval.as_ref().is_some_and(|it| it.plan_id == id) && !run.spec.plan_only,
            "{id} is unapproved"
        );
        assert!(!self.applied.contains(&id), "{id} is applied twice");
        assert!(self.pods.iter().all(|pod| !pod.is_applying), "two applies at once");
        assert_eq!(self.lock.as_deref(), Some(run.id()), "{id} is applied without the lock");
        assert_eq!(*planned_state, self.state.as_ref().map(|(serial, _)| serial.to_string()), "{id} is stale");
        self.applied.push(id);
        self.pods[index].is_applying = true;
    }
}
