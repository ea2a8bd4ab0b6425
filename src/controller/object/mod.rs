//! One reconcile of a `Terraform` object: observe, decide and act, until it has to wait.

pub mod execute;
pub mod observe;
mod others;
mod outputs;
pub mod state;

use std::{
    ops::ControlFlow::{self, Break, Continue},
    sync::Arc,
};

use kube::core::DeserializeGuard;
use nigari_api::{names::ObjectKey, terraform::Terraform};
use nigari_core::{
    decision::{Action, Decision, StatusUpdate, Then},
    history, object as decide,
    object::{
        cached,
        follow_up::{self, WriteResult},
    },
    shards::{self, Ownership},
};
use nigari_model::namespaces::Namespaces;
use nigari_source::Sources;
use nigari_store::{Result, Store};
use nigari_util::clock;

use self::{
    execute::{Done, Executor},
    observe::{Observation, Observer},
};
use super::{
    history::HistoryWriter,
    internal,
    previews::trigger::PreviewTrigger,
    runs::gc::GarbageCollector,
    runtime::{
        index::Index,
        queue::{Next, Stamp, WorkKey},
        scheduler::Scheduler,
        shards::Shards,
        slots::{Lane, Slot},
        tofu_controller::TofuController,
    },
    status::{self, StatusWriter},
};

/// What a step starts from.
#[derive(Default)]
pub enum StepInput {
    /// For the first step of a reconcile, which may find in the caches that there is nothing to do.
    Caches,
    #[default]
    Nothing,
    /// The object as the API server returned it for the last step's write, which is as current as a read.
    Object(Box<Terraform>),
    Decided(Box<Observation>, Decision),
}

type Flow = ControlFlow<Next, StepInput>;

pub struct ObjectReconciler {
    pub store: Store,
    pub namespaces: Namespaces,
    pub index: Arc<Index>,
    pub sources: Sources,
    pub scheduler: Scheduler,
    pub shards: Shards,
    pub tofu_controller: Arc<TofuController>,
    pub observer: Observer,
    pub cache_observer: Observer,
    pub executor: Executor,
    pub status: StatusWriter,
    pub history: HistoryWriter,
    pub gc: GarbageCollector,
    pub previews: PreviewTrigger,
}

impl ObjectReconciler {
    /// Adds to `written` the versions that the step has written and taken into account.
    pub async fn step(&self, key: &ObjectKey, input: StepInput, written: &mut Vec<Stamp>) -> Result<Flow> {
        let wait = |until| Ok(Break(Next::wait_until(until, Vec::new())));
        self.previews.pause(key);
        let object = match input {
            StepInput::Decided(observed, decision) => return self.carry_out(observed, decision, written).await,
            StepInput::Caches => return Ok(Continue(self.decide_from_caches(key).await?)),
            StepInput::Object(object) => object,
            StepInput::Nothing => match self.fetch(key).await? {
                Some(object) => object,
                None => return wait(None),
            },
        };
        let is_in_a_run = object.status.as_ref().is_some_and(|status| status.runs.current.is_some());
        if let Some(until) = self.tofu_controller.leads_until().filter(|_| !is_in_a_run) {
            self.scheduler.release_all(key);
            return wait(Some(until));
        }
        if self.shards.own.ownership(&object) == Ownership::Foreign {
            self.forget(key);
        }
        match self.shards.unless_owned(key, &object).await? {
            Some(Then::Wait { until, .. }) => return wait(until),
            Some(Then::DecideAgain) => return Ok(Continue(StepInput::Nothing)),
            None => {}
        }
        if !is_in_a_run {
            self.scheduler.release(&Slot::own(key));
        }
        let observed = self.observer.observe(object).await?;
        let decision = decide::decide(&observed.snapshot).map_err(internal)?;
        self.carry_out(observed, decision, written).await
    }

    /// Garbage collection deletes, so it follows only a snapshot from the API server.
    async fn decide_from_caches(&self, key: &ObjectKey) -> Result<StepInput> {
        let object = self.store.reader.cache.get::<Terraform>(key).flatten().map(Box::new).filter(|object| {
            object.metadata.deletion_timestamp.is_none()
                && self.shards.own.ownership(object) == Ownership::Owned
                && self.tofu_controller.leads_until().is_none()
                && !self.index.needs_gc().contains(key)
        });
        let Some(object) = object else { return Ok(StepInput::Nothing) };
        let Some(observed) = self.cache_observer.observe_if_at_rest(object).await? else {
            return Ok(StepInput::Nothing);
        };
        Ok(match cached::decide(&observed.snapshot) {
            Some(decision) => StepInput::Decided(observed, decision),
            None => StepInput::Nothing,
        })
    }

    /// `None` if there is no object to decide on. What a deleted object has left is then garbage-collected.
    async fn fetch(&self, key: &ObjectKey) -> Result<Option<Box<Terraform>>> {
        // An object may refer to another object in a namespace that is not served.
        if !self.namespaces.cover(&key.namespace) || self.index.unlisted().contains(&key.namespace) {
            return Ok(None);
        }
        let found = self.store.api::<DeserializeGuard<Terraform>>(&key.namespace).get_opt(&key.name).await;
        if found.as_ref().is_err_and(nigari_store::is_forbidden) {
            self.scheduler.release_all(key);
        }
        match found? {
            Some(DeserializeGuard(Ok(object))) if !shards::is_finalized(&object) => return Ok(Some(object.into())),
            Some(DeserializeGuard(Err(invalid))) => {
                self.scheduler.release_all(key);
                if self.shards.own.is_labelled_for(&invalid.metadata) {
                    status::show_unreadable::<Terraform>(&self.store, key, &invalid).await?;
                }
            }
            Some(DeserializeGuard(Ok(_))) | None => {
                self.forget(key);
                if self.shards.own.is_main() {
                    self.gc.collect(key, None).await?;
                }
            }
        }
        Ok(None)
    }

    async fn carry_out(
        &self,
        mut observed: Box<Observation>,
        decision: Decision,
        written: &mut Vec<Stamp>,
    ) -> Result<Flow> {
        let key = &observed.snapshot.key.clone();
        let (update, created) = match decision {
            Decision::UpdateStatus(update) => (Ok(*update), None),
            Decision::Act(action) => {
                tracing::debug!(object = %key, "{action:?}");
                if let Action::RemoveFinalizer { destroyed, .. } = action {
                    let mut records = history::records(&observed.snapshot);
                    records.extend(history::of_deletion(
                        &observed.snapshot,
                        kube::ResourceExt::labels(&*observed.object),
                        destroyed,
                    ));
                    self.history.add(&observed.object, records).await?;
                }
                match self.executor.execute(&observed, &action, written).await {
                    Ok(Done::Unknown) => return Ok(Continue(StepInput::Nothing)),
                    Ok(Done::ObjectChanged(object)) => return Ok(Continue(StepInput::Object(object))),
                    Ok(Done::Known(result)) => return Ok(Continue(self.after_write(observed, *result))),
                    Ok(Done::RunCreated(run)) => (decide::after_start(&observed.snapshot, &run), Some(*run)),
                    Err(error) => match execute::refused(&action, &error) {
                        Some(problem) => (decide::after_refusal(&observed.snapshot, problem), None),
                        None => return Err(error),
                    },
                }
            }
        };
        let update = update.map_err(internal)?;
        self.history.add(&observed.object, history::records(&observed.snapshot)).await?;
        let (before, decided) = (Stamp::of(&*observed.object), update.then);
        let then = self.status.write(&mut observed.object, update).await?;
        let version = Stamp::of(&*observed.object);
        let new_status = observed.object.status.as_ref().filter(|_| version != before);
        let Then::Wait { mut until, demand } = then else {
            let Some(status) = new_status.cloned().map(Box::new) else { return Ok(Continue(StepInput::Nothing)) };
            written.push(version);
            return Ok(Continue(self.after_write(observed, WriteResult::Recorded { status, created })));
        };
        if new_status.is_some_and(|status| follow_up::is_final(&observed.snapshot, status, decided)) {
            written.push(version);
        }
        self.scheduler.set_demands(key, Lane::Own, &[(Slot::own(key), demand)]);
        self.previews.resume(&observed.object, &observed.snapshot);
        if self.index.needs_gc().contains(key) {
            let retry = self.gc.collect(key, Some((&observed.object, &observed.snapshot))).await?;
            until = until.into_iter().chain(retry).min();
        }
        Ok(Break(Next::wait_until(until, std::mem::take(written))))
    }

    /// Whatever else has changed since the snapshot has woken the object, and is seen by its next reconcile.
    fn after_write(&self, mut observed: Box<Observation>, result: WriteResult) -> StepInput {
        let (snapshot, has_new_object) = (&mut observed.snapshot, matches!(result, WriteResult::Recorded { .. }));
        (snapshot.now, snapshot.capacity) = (clock::now(), self.scheduler.slots.capacity(&Slot::own(&snapshot.key)));
        match follow_up::next_decision(snapshot, result) {
            Some(decision) => StepInput::Decided(observed, decision),
            None if has_new_object => StepInput::Object(observed.object),
            None => StepInput::Nothing,
        }
    }

    /// Drops the in-memory records of an object that is gone, or that belongs to another shard.
    fn forget(&self, key: &ObjectKey) {
        self.sources.forget(key);
        self.index.forget(key);
        self.history.forget(key);
        self.previews.unsubscribe(key);
        self.scheduler.release_all(key);
    }

    /// Adds a lasting failure to the stored status, since a reconcile may fail before it has decided on a status.
    pub async fn show_failure(&self, key: &ObjectKey) -> Result<()> {
        let found = self.store.api::<Terraform>(&key.namespace).get_opt(&key.name).await?;
        let Some(mut object) = found.filter(|it| self.shards.own.ownership(it) == Ownership::Owned) else {
            return Ok(());
        };
        let mut status = object.status.clone().unwrap_or_default();
        self.status.failures.show(
            &WorkKey::Object(key.clone()),
            &status.conditions.clone(),
            &mut status.conditions,
            clock::now(),
        );
        status.observed_generation = object.metadata.generation.unwrap_or_default();
        self.status
            .write(&mut object, StatusUpdate { status, events: Vec::new(), then: Then::DecideAgain })
            .await
            .map(drop)
    }
}
