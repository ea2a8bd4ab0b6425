//! One look at one object: observe, decide and act until it rests.

use std::{sync::Arc, time::Duration};

use kube::{ResourceExt, core::DeserializeGuard};

use super::{
    Controller,
    queue::Next,
    shards::is_let_go,
    slots::{Lane, Slot},
};
use crate::{
    api::{
        self, Time,
        conditions::{Conditions, Problem, READY, STALLED, Truth, reason},
        names::ObjectKey,
        set::membership,
        status::TerraformStatus,
        terraform::Terraform,
    },
    decide::{self, Decision, Demand, Record, Then},
    notifications,
    store::{self, Result},
};

/// Far more than any object needs. An object that needs more gives way to the others.
const MOST_STEPS: usize = 30;
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

fn rest(until: Option<Time>, written: Option<String>) -> Option<Next> {
    Some(Next::Rest { delay: until.map(|until| (until - api::now()).to_std().unwrap_or_default()), written })
}

impl Controller {
    pub(super) async fn reconcile(self: Arc<Self>, key: ObjectKey, is_untidy: bool) -> Next {
        if is_untidy {
            self.index.untidy().insert(key.clone());
        }
        match tokio::time::timeout(TIME_LIMIT, self.bring_to_rest(&key)).await {
            Ok(Ok(next)) => return next,
            Ok(Err(error)) => tracing::warn!(object = %key, "will try again: {error}"),
            Err(_) => tracing::warn!(object = %key, "will try again: timed out"),
        }
        self.slots.leave_line(&key).into_iter().for_each(|next| self.waker.wake(next));
        Next::Backoff
    }

    async fn bring_to_rest(&self, key: &ObjectKey) -> Result<Next> {
        for _ in 0..MOST_STEPS {
            match self.step(key).await {
                Ok(None) => {}
                Ok(Some(next)) => return Ok(next),
                // The decision was made on something that has changed since.
                Err(error) if error.is_conflict() => tracing::debug!(object = %key, "{error}"),
                Err(error) => return Err(error),
            }
        }
        Err(store::Error::Unusable("it does not come to rest".into()))
    }

    /// `None` means that another step is to follow.
    async fn step(&self, key: &ObjectKey) -> Result<Option<Next>> {
        if let Some(name) = membership::set_in(key) {
            return self.step_set(key, name).await;
        }
        let idle = rest(None, None);
        // An object may name one in a namespace that is not served.
        if !self.namespaces.cover(&key.namespace) || self.index.unlisted().contains(&key.namespace) {
            return Ok(idle);
        }
        let found = self.store.api::<DeserializeGuard<Terraform>>(&key.namespace).get_opt(&key.name).await;
        if matches!(&found, Err(kube::Error::Api(status)) if status.code == 403) {
            self.give_up_slots(key);
        }
        let object = match found? {
            Some(DeserializeGuard(Ok(object))) if !is_let_go(&object) => object,
            Some(DeserializeGuard(Err(invalid))) => {
                self.give_up_slots(key);
                if !self.is_meant_for_us(&invalid.metadata) {
                    return Ok(idle);
                }
                return self.show_unreadable::<Terraform>(key, &invalid).await.map(|()| idle);
            }
            _ => {
                self.forget(key);
                if self.is_main() {
                    self.collect(key, None).await?;
                }
                return Ok(idle);
            }
        };
        let is_in_a_run = object.status.as_ref().is_some_and(|status| status.runs.current.is_some());
        if let Some(until) = self.upstream.leads_until().filter(|_| !is_in_a_run) {
            self.give_up_slots(key);
            return Ok(rest(Some(until), None));
        }
        if let Some(then) = self.unless_ours(key, &object).await? {
            return Ok(if let Then::Rest { until, .. } = then { rest(until, None) } else { None });
        }
        if !is_in_a_run {
            self.release_slot(&Slot::own(key));
        }
        let version = object.resource_version();
        let mut observed = self.observe(object).await?;
        let record = match decide::decide(&observed.seen) {
            Decision::Record(record) => record,
            Decision::Act(action) => {
                tracing::debug!(object = %key, "{action:?}");
                match self.act(&observed, &action).await {
                    Ok(None) => return Ok(None),
                    Ok(Some(record)) => record,
                    Err(error) => match error.refusal() {
                        Some(why) => decide::hindered(&observed.seen, super::act::refused(&action, why)),
                        None => return Err(error),
                    },
                }
            }
        };
        let Then::Rest { until, demand } = self.record(&mut observed.object, *record).await? else {
            return Ok(None);
        };
        self.settle_slots(key, Lane::Own, &[(Slot::own(key), demand)]);
        let until = until.into_iter().chain(self.tend_previews(&mut observed).await?).min();
        if self.index.untidy().contains(key) {
            self.collect(key, Some(&observed)).await?;
        }
        Ok(rest(until, observed.object.resource_version().filter(|now| Some(now) != version.as_ref())))
    }

    pub(super) fn settle_slots(&self, key: &ObjectKey, lane: Lane, demands: &[(Slot, Demand)]) {
        self.slots.settle(key, lane, demands).into_iter().for_each(|next| self.waker.wake(next));
    }

    pub(super) fn release_slot(&self, slot: &Slot) {
        self.slots.release(slot).into_iter().for_each(|next| self.waker.wake(next));
    }

    pub(super) fn give_up_slots(&self, key: &ObjectKey) {
        [Lane::Own, Lane::Previews].into_iter().for_each(|lane| self.settle_slots(key, lane, &[]));
    }

    /// The one place that writes the status of an object that can be read.
    pub(super) async fn record(
        &self,
        object: &mut Terraform,
        Record { mut status, events, mut then }: Record,
    ) -> Result<Then> {
        let key = ObjectKey::of(&object.metadata);
        let old = object.status.as_ref();
        let mut notices = Vec::new();
        if self.notifications.cover(object) {
            let now = api::now();
            notices = notifications::notices(object, &mut status, now);
            if let Then::Rest { until, .. } = &mut then {
                *until = until.iter().copied().chain(notifications::deferred_until(&status, now)).min();
            }
        }
        if old != Some(&status) {
            let lets_go = |old: &TerraformStatus| {
                let is_dropped = |old: &Option<_>, new| old.is_some() && old != new;
                is_dropped(&old.runs.current, &status.runs.current)
                    || is_dropped(&old.runs.waiting, &status.runs.waiting)
                    || old.branch_planner != status.branch_planner
            };
            if old.is_some_and(lets_go) {
                self.index.untidy().insert(key.clone());
            }
            *object = store::replace_status(&self.store.api(&key.namespace), object, &status).await?;
            events.into_iter().for_each(|event| self.publish(object, event));
            notices.into_iter().for_each(|notice| self.notifications.send(object, notice));
        }
        Ok(then)
    }

    /// The schema admits a few things that the types do not, such as a number that is too large.
    pub(super) async fn show_unreadable<K>(
        &self,
        key: &ObjectKey,
        invalid: &kube::core::error_boundary::InvalidObject,
    ) -> Result<()>
    where
        K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
        K: Clone + serde::de::DeserializeOwned + std::fmt::Debug,
    {
        let problem = Problem::new(reason::INVALID_SPEC, format!("The object cannot be read: {}", invalid.error));
        let (generation, mut conditions) = (invalid.metadata.generation.unwrap_or_default(), Conditions::default());
        // A time that does not move, so that writing the same again changes nothing and wakes nobody.
        for (kind, status) in [(READY, Truth::False), (STALLED, Truth::True)] {
            conditions.set(kind, status, &problem.reason, &problem.message, Time::UNIX_EPOCH);
        }
        conditions.observe(generation);
        let patch = serde_json::json!({"status": {"observedGeneration": generation, "conditions": conditions}});
        let objects = self.store.api::<DeserializeGuard<K>>(&key.namespace);
        objects.patch_status(&key.name, &Default::default(), &kube::api::Patch::Merge(patch)).await?;
        Ok(())
    }
}
