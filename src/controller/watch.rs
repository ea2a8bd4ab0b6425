//! Watches that wake objects. None keeps what it sees, and those on users' Secrets and ConfigMaps see only metadata.

use std::{collections::HashSet, fmt::Debug, pin::pin};

use futures::StreamExt;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Pod, Secret, ServiceAccount},
};
use kube::{
    Api, Resource, ResourceExt,
    api::ListParams,
    core::{DeserializeGuard, PartialObjectMeta},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use serde::de::DeserializeOwned;

use super::{Controller, index::Kind, queue::Urgency};
use crate::{
    api::{
        names::{ObjectKey, RUN_FINALIZER, RUN_LABEL, TERRAFORM_ANNOTATION},
        run::TerraformRun,
        terraform::Terraform,
    },
    planner,
    store::{self, Store},
};

/// A page of a listing is in memory several times over while it is parsed, and the heap seldom shrinks again.
const PAGE: u32 = 100;

/// The objects that have a runner pod from before this start.
pub async fn objects_with_pods(store: &Store) -> store::Result<HashSet<ObjectKey>> {
    let running = ListParams::default().labels(RUN_LABEL).fields("status.phase=Running");
    Ok(Api::<Pod>::all(store.client()).list_metadata(&running).await?.iter().filter_map(object_of_pod).collect())
}

fn object_of_pod(pod: &PartialObjectMeta<Pod>) -> Option<ObjectKey> {
    Some(ObjectKey::new(pod.namespace()?, pod.annotations().get(TERRAFORM_ANNOTATION)?))
}

fn changed<K>(event: &Event<K>) -> Option<&K> {
    match event {
        Event::Apply(object) | Event::InitApply(object) | Event::Delete(object) => Some(object),
        Event::Init | Event::InitDone => None,
    }
}

pub async fn follow<K>(api: Api<K>, config: watcher::Config, mut on_event: impl FnMut(Event<K>))
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut events = pin!(watcher::watcher(api, config.page_size(PAGE)).default_backoff());
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => on_event(event),
            Err(error) => tracing::warn!("the watch on {} failed, and starts again: {error}", K::plural(&())),
        }
    }
}

impl Controller {
    pub(super) async fn watch(&self) {
        let runs = self.follow(None, |event: Event<DeserializeGuard<TerraformRun>>| {
            let Some(DeserializeGuard(Ok(run))) = changed(&event) else { return };
            // Ours has the finalizer from its start until it has been tidied up after.
            let is_open = run.finalizers().iter().any(|name| name == RUN_FINALIZER);
            match event {
                _ if run.is_preview() || is_open == run.state().phase.has_ended() => {
                    self.waker.wake_untidy(run.object_key());
                }
                Event::Delete(_) => self.waker.wake_untidy(run.object_key()),
                _ if run.metadata.deletion_timestamp.is_some() => self.waker.wake_untidy(run.object_key()),
                _ if is_open => self.waker.wake(run.object_key()),
                // Its object may have gone while nobody watched.
                Event::InitApply(_) => self.waker.wake_with(run.object_key(), Urgency::Routine),
                _ => {}
            }
        });
        let pods = self.follow(Some(RUN_LABEL), |event: Event<PartialObjectMeta<Pod>>| {
            let Some((pod, key)) = changed(&event).and_then(|pod| Some((pod, object_of_pod(pod)?))) else { return };
            // Its run may be gone, and only we can let it go.
            let is_held = pod.metadata.deletion_timestamp.is_some() && !pod.finalizers().is_empty();
            if is_held { self.waker.wake_untidy(key) } else { self.waker.wake(key) }
        });
        tokio::select! {
            () = self.watch_objects() => {}
            () = self.watch_flux() => {}
            () = self.watch_upstream() => {}
            () = runs => {}
            () = pods => {}
            () = self.watch_referenced::<Secret>(Kind::Secret, None) => {}
            () = self.watch_referenced::<ConfigMap>(Kind::ConfigMap, None) => {}
            () = self.watch_referenced::<ServiceAccount>(Kind::ServiceAccount, None) => {}
            () = self.watch_referenced::<Lease>(Kind::Lease, Some("tfstate=true")) => {}
        }
    }

    async fn follow<K>(&self, labels: Option<&str>, on_event: impl FnMut(Event<K>))
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let config = watcher::Config { label_selector: labels.map(Into::into), ..watcher::Config::default() };
        follow(Api::<K>::all(self.store.client()), config, on_event).await;
    }

    async fn watch_objects(&self) {
        let update = |key: &ObjectKey, object: Option<&Terraform>| {
            // A mistake in the address leaves the object where it was, so that the check does not pass without it.
            if let Ok(address) = object.and_then(planner::address).transpose() {
                self.planner.enrol(key, address);
            }
            let mut fleet = self.index.fleet();
            fleet
                .update(key, object)
                .into_iter()
                .for_each(|key| self.waker.wake_with(key.clone(), fleet.urgency(&key)));
        };
        let forget = |key: ObjectKey| {
            update(&key, None);
            self.waker.wake(key);
        };
        // What a new listing does not mention was deleted while the watch was down.
        let mut unlisted = HashSet::new();
        let on_event = |event: Event<DeserializeGuard<Terraform>>| match event {
            Event::Init => unlisted = self.index.fleet().members.keys().cloned().collect(),
            Event::InitApply(object) => {
                let key = ObjectKey::of(object.meta());
                unlisted.remove(&key);
                update(&key, object.0.as_ref().ok());
                self.waker.wake_with(key.clone(), self.index.fleet().urgency(&key));
            }
            Event::Apply(object) => {
                let key = ObjectKey::of(object.meta());
                update(&key, object.0.as_ref().ok());
                self.waker.wake_for_version(key, object.meta().resource_version.clone());
            }
            Event::Delete(object) => forget(ObjectKey::of(object.meta())),
            Event::InitDone => {
                unlisted.drain().for_each(forget);
                self.index.synced.cancel();
            }
        };
        self.follow(None, on_event).await;
    }

    async fn watch_referenced<K>(&self, kind: Kind, labels: Option<&str>)
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        self.follow(labels, |event: Event<PartialObjectMeta<K>>| self.wake_referrers(kind, &event)).await;
    }

    pub(super) fn wake_referrers(&self, kind: Kind, event: &Event<impl Resource>) {
        let fleet = self.index.fleet();
        match event {
            Event::Apply(object) | Event::Delete(object) => {
                fleet.referrers(kind, &ObjectKey::of(object.meta())).into_iter().for_each(|key| self.waker.wake(key));
            }
            // Anything may have changed, or gone, while the watch was down.
            Event::InitDone => {
                fleet.all_referrers(kind).into_iter().for_each(|key| self.waker.wake_with(key, Urgency::Routine));
            }
            Event::Init | Event::InitApply(_) => {}
        }
    }
}
