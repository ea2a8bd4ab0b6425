//! Carrying out an action. Every choice was made by the decision.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::Patch};
use nigari_api::{
    annotations::STATE_OPERATION_ANNOTATION,
    conditions::Problem,
    names::{POD_FINALIZER, TERRAFORM_FINALIZER},
    reason::Reason,
    run::TerraformRun,
    run_inputs::StateName,
    terraform::Terraform,
};
use nigari_core::{
    decision::{Action, Event, Which},
    object::follow_up::WriteResult,
    outputs_secret,
    snapshot::Snapshot,
    state_check::repair_lock_id,
};
use nigari_model::{spec::backend, tofu_controller};
use nigari_store::{Error, Result, Store};
use serde_json::json;

use super::observe::Observation;
use crate::controller::{
    events::publish::Events,
    internal,
    runs::start::RunStarter,
    runtime::{index::Index, queue::Stamp, slots::Slot},
};

const MISSING_SUBJECT: &str = "an action was decided without its subject; please report this";

/// The result of an action.
pub enum Done {
    /// Only a new snapshot can show the result.
    Unknown,
    Known(Box<WriteResult>),
    /// The object as the API server returned it.
    ObjectChanged(Box<Terraform>),
    /// The run may not execute until the object's status names it.
    RunCreated(Box<TerraformRun>),
}

/// What to show when the API server, or something that it consults, refuses `action`.
pub fn refused(action: &Action, error: &Error) -> Option<Problem> {
    if let (Action::StartPod(_), Error::Bucket(why)) = (action, error) {
        return Some(Problem::new(
            Reason::RunnerNotStarted,
            format!("The apply waits until its plan can be read: {why}"),
        ));
    }
    let why = error.refusal()?;
    let (reason, what) = match action {
        Action::StartPod(_) if why.contains("exceeded quota") => {
            (Reason::RunnerQuotaExhausted, "The runner's pod waits for quota")
        }
        Action::StartPod(_) if why.contains("failed quota") => (
            Reason::RunnerNotStarted,
            "The runner's pod lacks a request or limit that a quota requires. Set it in \
             runnerPodTemplate.spec.resources, a LimitRange, or the chart value runner.resources",
        ),
        Action::StartPod(_) => (Reason::RunnerNotStarted, "The runner's pod was refused"),
        Action::ReleaseLock => (Reason::ReconciliationFailed, "The state cannot be saved and unlocked"),
        Action::StartRun(_) => (Reason::RunnerNotStarted, "The run cannot be created"),
        Action::KeepFiles(_) => (Reason::ReconciliationFailed, "The files of the waiting plan cannot be kept"),
        Action::WriteOutputs => (Reason::OutputsFailed, "The outputs Secret cannot be written"),
        _ => (Reason::ReconciliationFailed, "A write was refused"),
    };
    Some(Problem::new(reason, format!("{what}: {why}")))
}

/// An action is decided only on a snapshot that has what it needs.
fn needed<T>(part: &Option<T>) -> Result<&T> {
    part.as_ref().ok_or_else(|| internal(MISSING_SUBJECT))
}

fn remove_own(finalizers: &mut Vec<String>) {
    finalizers.retain(|name| name != TERRAFORM_FINALIZER && !name.starts_with(tofu_controller::DEPENDENCY_FINALIZER));
}

fn run_of(snapshot: &Snapshot, which: Which) -> Result<&TerraformRun> {
    snapshot.run(which).ok_or_else(|| internal(MISSING_SUBJECT))
}

pub struct Executor {
    pub store: Store,
    pub index: Arc<Index>,
    pub runs: RunStarter,
    pub events: Events,
}

impl Executor {
    /// Adds to `written` the versions of runs and Leases that the action writes.
    pub async fn execute(&self, observed: &Observation, action: &Action, written: &mut Vec<Stamp>) -> Result<Done> {
        let (object, snapshot, store) = (&*observed.object, &observed.snapshot, &self.store);
        let (namespace, current) = (&snapshot.key.namespace, || run_of(snapshot, Which::Current));
        let known = |effect| Ok(Done::Known(Box::new(effect)));
        match action {
            Action::StartRun(trigger) => {
                let run = self.runs.create_own(object, snapshot, needed(&observed.next_run)?, *trigger).await?;
                written.push(Stamp::of(&run));
                return Ok(Done::RunCreated(run.into()));
            }
            Action::AddFinalizer => {
                let hold = |all: &mut Vec<String>| {
                    remove_own(all);
                    all.push(TERRAFORM_FINALIZER.into());
                };
                let object = nigari_store::replace_finalizers(&store.api(namespace), object, hold).await?;
                written.push(Stamp::of(&object));
                return Ok(Done::ObjectChanged(object.into()));
            }
            Action::RemoveStateRequest => {
                let annotations = json!({STATE_OPERATION_ANNOTATION: null});
                let metadata = json!({"resourceVersion": object.resource_version(), "annotations": annotations});
                let patch = Patch::Merge(json!({"metadata": metadata}));
                store
                    .api::<Terraform>(namespace)
                    .patch_metadata(&snapshot.key.name, &Default::default(), &patch)
                    .await?;
            }
            Action::StartPod(stage) => {
                let run = current()?;
                let (slot, priority) = (Slot::own(&snapshot.key), nigari_core::object::priority(run, *stage, snapshot));
                if let Some((run, pod)) = self.runs.start_pod_in(&slot, priority, run, *stage).await? {
                    written.push(Stamp::of(&run));
                    return known(WriteResult::PodStarted(run, pod));
                }
            }
            Action::KeepFiles(which) => {
                let next = needed(&observed.next_run)?;
                let files = self.runs.store_files(&snapshot.key, &next.template, needed(&next.origin)?).await?;
                let run = run_of(snapshot, *which)?;
                store.runs.update_run(run, |status, _| status.keep_files(files)).await?
            }
            Action::DismissPod { approval_required } => {
                self.index.needs_gc().insert(snapshot.key.clone());
                store
                    .runs
                    .update_run(current()?, |status, _| {
                        (status.pod, status.approval_required) = (None, approval_required.clone())
                    })
                    .await?
            }
            Action::InterruptPod => {
                nigari_store::remove(&store.api::<Pod>(namespace), &needed(&current()?.status().pod)?.name).await?
            }
            Action::Approve { run: which, by } => {
                let run = run_of(snapshot, *which)?;
                match store.runs.approve(run, by).await {
                    Ok(run) => {
                        written.push(Stamp::of(&run));
                        if *which == Which::Current {
                            return known(WriteResult::Approved(run));
                        }
                    }
                    Err(error) => {
                        let Some(why) = error.refusal() else { return Err(error) };
                        // The API server's message begins by saying that the run is forbidden or invalid.
                        let why = why.find("ValidatingAdmissionPolicy").map_or(why, |start| &why[start..]);
                        store.runs.update_run(run, |status, now| status.refuse_approval(why, now)).await?;
                    }
                }
            }
            Action::SignOff { run, sign_offs } => {
                store.runs.replace_sign_offs(run_of(snapshot, *run)?, sign_offs).await?
            }
            Action::CountApprovals { run, approvals } => {
                store.runs.update_run(run_of(snapshot, *run)?, |status, _| status.approvals = approvals.clone()).await?
            }
            Action::TakeLock => written.extend(store.states.locks.try_lock(current()?).await?.as_ref().map(Stamp::of)),
            Action::BeginApply => {
                self.protect_pod(current()?).await?;
                let run = store.runs.updated_run(current()?, |status, now| status.begin_apply(now)).await?;
                written.push(Stamp::of(&run));
                return known(WriteResult::ApplyBegun(run));
            }
            Action::RepairState => {
                let (name, id) = (backend::state_name(&snapshot.key.name, &object.spec), repair_lock_id(&snapshot.uid));
                store.states.locks.take_lock(namespace, &name, &id, "nigari", "Finishing a write of state").await?;
                if store.states.locks.current(namespace, &name).await?.is_some_and(|lock| lock.id == id) {
                    let repaired = self.repair_state(observed, &name).await;
                    store.states.locks.free_lock(namespace, &name, &id).await?;
                    repaired?;
                }
            }
            Action::ReleaseLock => {
                let run = current()?;
                if run.status().lost_track {
                    match store.states.finish_checkpoint(run).await {
                        Ok(true) => self.announce_repair(object, &run.spec.inputs.state),
                        Ok(false) => {}
                        // As a runner would, this keeps the lock and tries again, also if a quota refuses the Secret.
                        Err(error @ Error::Kube(_)) if !error.is_namespace_terminating() => return Err(error),
                        // The stored version stays, and the resources that state lacks are reported as possibly
                        // created.
                        Err(error) => {
                            tracing::warn!(object = %snapshot.key, "the last checkpoint was not saved: {error}")
                        }
                    }
                }
                if let Some(lease) = store.states.locks.unlock(run).await? {
                    written.push(Stamp::of(&lease));
                    return known(WriteResult::LockReleased);
                }
            }
            Action::BreakLock => {
                let lock = needed(snapshot.lock.get().map_err(internal)?)?;
                store.states.locks.free_lock(namespace, &lock.state, &lock.id).await?;
                let message = format!("Broke the lock {}, as was asked", lock.id);
                self.events.publish(object, Event { warning: true, reason: Reason::ForceUnlock, message, run: None });
            }
            Action::EndRun { run, phase, why } => {
                store
                    .runs
                    .update_run(run_of(snapshot, *run)?, |status, now| status.end(*phase, why.clone(), now))
                    .await?;
            }
            Action::WriteOutputs => {
                // Not added to `written`: the Secret may also be one of this object's own inputs.
                let desired = needed(&observed.outputs)?;
                let secret = nigari_store::save(&store.api(namespace), desired).await?;
                let message = format!("Outputs written to the Secret {}", secret.name_any());
                self.events
                    .publish(object, Event { warning: false, reason: Reason::OutputsWritten, message, run: None });
                // An admission webhook may have changed the Secret.
                if secret.data == desired.data {
                    let versions = outputs_secret::versions(snapshot, &secret.resource_version().unwrap_or_default());
                    return known(WriteResult::OutputsWritten(versions));
                }
            }
            Action::RemoveFinalizer { event, destroyed } => {
                if let Some(applied) = snapshot.status.applied.as_ref().filter(|_| *destroyed) {
                    store
                        .states
                        .versions
                        .forget(&snapshot.key, &applied.inputs.state, applied.lineage.as_ref())
                        .await?;
                    store.states.secret_values.forget(&snapshot.key, &applied.inputs.state).await?;
                }
                if let Some(applied) = snapshot.status.applied.as_ref().filter(|it| !it.inputs.state.own_backend) {
                    store.states.locks.remove_free_lease(namespace, &applied.inputs.state).await?;
                }
                nigari_store::replace_finalizers(&store.api(namespace), object, remove_own).await?;
                match (event.clone(), snapshot.deletion) {
                    (Some(event), Some(it)) if it.namespace_is_terminating => {
                        self.events.publish_in_own_namespace(&snapshot.key, event)
                    }
                    (Some(event), _) => self.events.publish(object, event),
                    (None, _) => {}
                }
            }
        }
        Ok(Done::Unknown)
    }

    /// The state is read again under the lock, because a person may have restored it since the decision.
    async fn repair_state(&self, Observation { object, snapshot, .. }: &Observation, name: &StateName) -> Result<()> {
        let (states, namespace) = (&self.store.states, &snapshot.key.namespace);
        if let Err(Error::Unusable(_)) = states.load(namespace, name).await
            && let Some(whole) = states.interrupted_write(&snapshot.key, name).await?
        {
            states.save(namespace, name, &whole.packed, ("repair", 0), &Default::default()).await?;
            self.announce_repair(object, name);
        }
        Ok(())
    }

    fn announce_repair(&self, object: &Terraform, name: &StateName) {
        let message = format!("A write of {} was cut short, and was finished from its version", name.secret());
        self.events.publish(object, Event { warning: true, reason: Reason::StateRepaired, message, run: None });
    }

    /// A pod that cannot be marked still applies: the marks only make faults rarer, and recovery quicker.
    async fn protect_pod(&self, run: &TerraformRun) -> Result<()> {
        let pod = needed(&run.status().pod)?;
        let annotations =
            json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"});
        let patch = json!({"metadata": {"uid": pod.uid, "annotations": annotations, "finalizers": [POD_FINALIZER]}});
        let pods = self.store.api::<Pod>(&run.object_key().namespace);
        match pods.patch_metadata(&pod.name, &Default::default(), &Patch::Strategic(patch)).await.map_err(Error::from) {
            Err(error) if error.refusal().is_none() => return Err(error),
            Err(error) => tracing::warn!(object = %run.object_key(), "the applying pod was not marked: {error}"),
            Ok(_) => {}
        }
        Ok(())
    }
}
