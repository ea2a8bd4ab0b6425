//! Writing an object's status.

use std::sync::Arc;

use kube::core::DeserializeGuard;
use nigari_api::{
    Time,
    conditions::{ConditionStatus, Conditions, Problem, READY, STALLED},
    names::ObjectKey,
    reason::Reason,
    terraform::Terraform,
};
use nigari_core::{
    decision::{StatusUpdate, Then},
    gc,
};
use nigari_store::{Result, Store};

use super::{
    events::publish::Events,
    notifications::{self, Notifications},
    runtime::{failures::Failures, index::Index, queue::WorkKey},
};

#[derive(Clone)]
pub struct StatusWriter {
    pub store: Store,
    pub index: Arc<Index>,
    pub failures: Arc<Failures>,
    pub notifications: Arc<Notifications>,
    pub events: Events,
}

impl StatusWriter {
    /// The one place that writes the status of an object that can be read.
    pub async fn write(
        &self,
        object: &mut Terraform,
        StatusUpdate { mut status, events, mut then }: StatusUpdate,
    ) -> Result<Then> {
        let key = ObjectKey::of(&object.metadata);
        let old = object.status.as_ref();
        let stored = old.map(|old| old.conditions.clone()).unwrap_or_default();
        self.failures.keep_showing(
            &WorkKey::Object(key.clone()),
            &stored,
            &mut status.conditions,
            nigari_util::clock::now(),
        );
        let mut notices = Vec::new();
        if self.notifications.cover(object) {
            let now = nigari_util::clock::now();
            notices = notifications::notices(object, &mut status, now);
            if let Then::Wait { until, .. } = &mut then {
                *until = until.iter().copied().chain(notifications::deferred_until(&status, now)).min();
            }
        }
        if old != Some(&status) {
            if old.is_some_and(|old| gc::may_leave_garbage(old, &status)) {
                self.index.needs_gc().insert(key.clone());
            }
            let staged = self.notifications.stage(object, notices).await;
            match nigari_store::replace_status(&self.store.api(&key.namespace), object, &status).await {
                Ok(written) => {
                    self.store.reader.cache.wrote(&written);
                    *object = written;
                }
                Err(error) => {
                    self.notifications.discard(staged).await;
                    return Err(error);
                }
            }
            events.into_iter().for_each(|event| self.events.publish(object, event));
            self.notifications.send(staged).await;
        }
        Ok(then)
    }
}

/// The schema admits a few things that the types do not, such as a number that is too large.
pub async fn show_unreadable<K>(
    store: &Store,
    key: &ObjectKey,
    invalid: &kube::core::error_boundary::InvalidObject,
) -> Result<()>
where
    K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    K: Clone + serde::de::DeserializeOwned + std::fmt::Debug,
{
    let problem = Problem::new(Reason::InvalidSpec, format!("The object cannot be read: {}", invalid.error));
    let (generation, mut conditions) = (invalid.metadata.generation.unwrap_or_default(), Conditions::default());
    // A fixed time, so that writing the same status again changes nothing and wakes no object.
    for (kind, status) in [(READY, ConditionStatus::False), (STALLED, ConditionStatus::True)] {
        conditions.set(kind, status, problem.reason.clone(), &problem.message, Time::UNIX_EPOCH);
    }
    conditions.observe(generation);
    let patch = serde_json::json!({"status": {"observedGeneration": generation, "conditions": conditions}});
    let objects = store.api::<DeserializeGuard<K>>(&key.namespace);
    objects.patch_status(&key.name, &Default::default(), &kube::api::Patch::Merge(patch)).await?;
    Ok(())
}
