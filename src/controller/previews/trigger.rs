//! How an object's reconcile hands over to the reconcile of its previews.

use crate::controller::runtime::queue::Urgency;
use std::sync::Arc;

use nigari_api::{names::ObjectKey, terraform::Terraform};
use nigari_core::snapshot::Snapshot;

use crate::controller::{
    planner::Planner,
    runtime::{
        index::{Index, PreviewBasis},
        scheduler::Scheduler,
        slots::Lane,
    },
};

pub struct PreviewTrigger {
    pub index: Arc<Index>,
    pub planner: Arc<Planner>,
    pub scheduler: Scheduler,
    /// tofu-controller's ConfigMap may list an object whose spec says nothing of previews.
    pub has_listing: bool,
}

impl PreviewTrigger {
    /// The object's own runs come first, so its previews wait until its reconcile has succeeded.
    pub fn pause(&self, key: &ObjectKey) {
        self.index.preview_bases().remove(key);
    }

    pub fn resume(&self, object: &Terraform, snapshot: &Snapshot) {
        let has_had_previews = object.status.as_ref().is_some_and(|it| it.branch_planner != Default::default());
        let may_be_listed = self.has_listing && object.spec.source_ref.is_some();
        let has_local_plans = object.status.as_ref().is_some_and(|it| !it.local_plans.plans.is_empty());
        if object.spec.planner().is_none() && !has_had_previews && !may_be_listed && !has_local_plans {
            return self.unsubscribe(&snapshot.key);
        }
        let basis = PreviewBasis {
            uid: snapshot.uid.clone(),
            generation: snapshot.generation,
            desired: snapshot.desired.clone(),
        };
        self.index.preview_bases().insert(snapshot.key.clone(), basis);
        // A preview that exists may be waiting for a slot, or have one to give back.
        let has_previews = has_local_plans || !snapshot.status.branch_planner.previews.is_empty();
        let urgency = if has_previews { Urgency::Prompt } else { Urgency::Routine };
        self.scheduler.waker.wake_previews(snapshot.key.clone(), urgency);
    }

    /// No pull request waits for the object's answer any more.
    pub fn unsubscribe(&self, key: &ObjectKey) {
        self.planner.subscribe(key, None);
        self.planner.stop_waiting_for(key);
        [Lane::Previews, Lane::LocalPlans].into_iter().for_each(|lane| self.scheduler.set_demands(key, lane, &[]));
    }
}
