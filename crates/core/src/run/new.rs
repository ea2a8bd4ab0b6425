//! The run to create. The run's spec is immutable, so nothing can change under a plan.

use kube_core::ResourceExt;
use nigari_api::{
    local_plans::{LOCAL_PLAN_LABEL, LocalPlan},
    names::{self, LABEL_LIMIT, PULL_REQUEST_LABEL, RUN_FINALIZER, TERRAFORM_LABEL},
    people::{Person, PersonKind},
    run::{TerraformRun, TerraformRunSpec, Trigger, run_name},
    run_inputs::InputsRef,
};
use nigari_model::spec::settings::{Mode, Switches};

use super::origin;
use crate::snapshot::Snapshot;

/// Whether to store the module's files with the run. The files are stored later for any plan that has to wait, so for a
/// plan, storing them now only saves time.
pub fn keeps_files(switches: &Switches) -> bool {
    switches.destroys() || matches!(switches.mode, Mode::Manual(_))
}

/// The object's next own run. `inputs` are stored already.
pub fn own(snapshot: &Snapshot, trigger: Trigger, revision: &str, inputs: InputsRef) -> TerraformRun {
    let (switches, status) = (&snapshot.switches, &snapshot.status);
    let is_compared =
        status.runs.waiting.is_some() || status.plan.rejected.is_some() || !switches.required_for.is_empty();
    let is_automatic = switches.mode == Mode::Auto || trigger == Trigger::Deletion;
    let inputs = InputsRef { parent_outputs: snapshot.parent_outputs.clone(), ..inputs };
    let origin = origin::of_run(snapshot, trigger, &inputs);
    let mut run = new(snapshot, status.runs.count + 1, trigger, revision, inputs);
    run.spec.origin = origin;
    run.spec.plan_only = switches.mode.never_applies();
    run.spec.may_wait = is_compared || !is_automatic || run.is_state_operation();
    run.finalizers_mut().push(RUN_FINALIZER.into());
    run
}

/// A preview has no finalizer: it writes no state, so nothing is lost if it is deleted.
pub fn preview(snapshot: &Snapshot, number: u64, pull_request: u64, revision: &str, inputs: InputsRef) -> TerraformRun {
    let mut run = new(snapshot, number, Trigger::PullRequest, revision, inputs);
    run.metadata.name = Some(format!("{}-pr{pull_request}", run.name_any()));
    run.spec.may_wait = snapshot.switches.compares_previews();
    run.labels_mut().insert(PULL_REQUEST_LABEL.into(), pull_request.to_string());
    run
}

pub fn local_plan(snapshot: &Snapshot, plan: &LocalPlan, revision: &str, inputs: InputsRef) -> TerraformRun {
    let mut run = new(snapshot, plan.number, Trigger::LocalPlan, revision, inputs);
    run.metadata.name = Some(format!("{}-local", run.name_any()));
    run.spec.origin.requesters = vec![Person::new(PersonKind::User, &plan.by)];
    run.labels_mut().insert(LOCAL_PLAN_LABEL.into(), plan.number.to_string());
    run
}

fn new(snapshot: &Snapshot, number: u64, trigger: Trigger, revision: &str, inputs: InputsRef) -> TerraformRun {
    let spec = TerraformRunSpec {
        terraform: snapshot.key.name.clone(),
        terraform_uid: snapshot.uid.clone(),
        terraform_generation: snapshot.generation,
        number,
        trigger,
        revision: revision.into(),
        plan_only: true,
        destroy: (snapshot.switches.destroy && trigger != Trigger::StateOperation) || trigger == Trigger::Deletion,
        may_wait: false,
        inputs,
        origin: Default::default(),
        sign_offs: Vec::new(),
        approval: None,
        stop: None,
    };
    let mut run = TerraformRun::new(&run_name(&snapshot.key.name, number), spec);
    run.labels_mut().insert(TERRAFORM_LABEL.into(), names::shorten(&snapshot.key.name, LABEL_LIMIT));
    run
}
