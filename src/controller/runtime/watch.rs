//! Watches that update the cache, and then wake objects. The watches on Secrets and ConfigMaps see only metadata, and
//! the cache keeps nothing of those that no object refers to.

use std::{collections::HashSet, fmt::Debug, sync::Arc, time::Duration};

use futures::future::join_all;
use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        coordination::v1::Lease,
        core::v1::{ConfigMap, Pod, Secret, ServiceAccount},
    },
};
use kube::{
    Resource, ResourceExt,
    api::{DynamicObject, ListParams},
    core::{DeserializeGuard, PartialObjectMeta},
    runtime::watcher::Event,
};
use nigari_api::{
    local_plans::LOCAL_PLAN_LABEL,
    names::{ObjectKey, PULL_REQUEST_LABEL, RUN_FINALIZER, RUN_LABEL, TERRAFORM_ANNOTATION},
    run::TerraformRun,
    terraform::Terraform,
};
use nigari_core::{
    pod::{self, PodView},
    shards::OwnShard,
};
use nigari_model::{namespaces::Namespaces, spec::flux::FluxSource};
use nigari_store::{
    BLOB_LABEL, Store,
    cache::{Cacheable, Keep},
};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    follow::{all_of, follow_in, follow_or},
    index::{Index, Kind},
    queue::{Stamp, Urgency, Waker},
    set_watch::SetWatch,
    slots::{Holder, Slot},
    source_events::SourceEvent,
};
use crate::controller::{
    planner::{self, Planner},
    sources::flux::FluxSources,
};

/// How often the cache drops the Secrets and ConfigMaps that objects no longer refer to.
const PRUNING_INTERVAL: Duration = Duration::from_secs(60);

/// The slots of runner pods from before this term. A pod that is still starting has one too.
pub async fn slots_in_use(store: &Store, namespaces: &Namespaces) -> nigari_store::Result<HashSet<Slot>> {
    let live = ListParams::default().labels(RUN_LABEL).fields("status.phase!=Succeeded,status.phase!=Failed");
    let mut found = HashSet::new();
    for namespace in namespaces.each() {
        match nigari_store::api_in::<Pod>(store.client(), namespace).list_metadata(&live).await {
            // Deleting a namespace also deletes the controller's Role there, which must not stop work in other
            // namespaces.
            Err(error) if namespace.is_some() && nigari_store::is_forbidden(&error) => {}
            pods => found.extend(pods?.iter().filter_map(slot_of_pod)),
        }
    }
    Ok(found)
}

fn slot_of_pod(pod: &impl Resource) -> Option<Slot> {
    let number = |label| pod.labels().get(label).and_then(|number| number.parse().ok());
    let preview =
        number(PULL_REQUEST_LABEL).map(Holder::PullRequest).or(number(LOCAL_PLAN_LABEL).map(Holder::LocalPlan));
    Some(Slot { object: object_of_pod(pod)?, holder: preview.unwrap_or(Holder::Own) })
}

fn object_of_pod(pod: &impl Resource) -> Option<ObjectKey> {
    Some(ObjectKey::new(pod.namespace()?, pod.annotations().get(TERRAFORM_ANNOTATION)?))
}

fn changed<K>(event: &Event<K>) -> Option<&K> {
    match event {
        Event::Apply(object) | Event::InitApply(object) | Event::Delete(object) => Some(object),
        Event::Init | Event::InitDone => None,
    }
}

pub struct Watches {
    pub store: Store,
    pub namespaces: Namespaces,
    pub shard: OwnShard,
    pub index: Arc<Index>,
    pub waker: Waker,
    pub planner: Arc<Planner>,
    pub sets: SetWatch,
    pub flux: Arc<FluxSources>,
    pub source_events: mpsc::UnboundedSender<SourceEvent>,
}

impl Watches {
    /// Ends only if a watch does.
    pub async fn run(&self) {
        tokio::select! {
            () = self.watch_objects() => {}
            () = self.sets.run() => {}
            () = self.watch_flux() => {}
            () = self.watch_runs_and_pods() => {}
            () = self.watch_references() => {}
        }
    }

    /// The objects are listed first, since they say which resources the cache keeps.
    async fn watch_references(&self) {
        self.index.synced.cancelled().await;
        let listed: [CancellationToken; 4] = Default::default();
        let announce = async {
            join_all(listed.iter().map(CancellationToken::cancelled)).await;
            self.index.references_listed.cancel();
            std::future::pending().await
        };
        // Most of a fleet's Secrets are blobs, and a blob wakes no object.
        let no_blobs = format!("!{BLOB_LABEL}");
        tokio::select! {
            () = self.watch_referenced::<Secret>(Kind::Secret, Some(&no_blobs), &listed[0]) => {}
            () = self.watch_referenced::<ConfigMap>(Kind::ConfigMap, None, &listed[1]) => {}
            () = self.watch_referenced::<ServiceAccount>(Kind::ServiceAccount, None, &listed[2]) => {}
            () = self.watch_referenced::<Lease>(Kind::Lease, Some("tfstate=true"), &listed[3]) => {}
            () = announce => {}
        }
    }

    async fn watch_flux(&self) {
        let on_event = |kind, event: Event<DynamicObject>| {
            self.flux.keep(kind, &event, |key| self.index.fleet().is_referred_to(Kind::Source(kind), key));
            match event {
                Event::Apply(found) => {
                    let key = ObjectKey::of(&found.metadata);
                    let referrers = self.index.fleet().referrers(Kind::Source(kind), &key);
                    let _ =
                        self.source_events.send(SourceEvent::Source(FluxSource { kind, key }, found.data, referrers));
                }
                event => self.wake_referrers(Kind::Source(kind), &event),
            }
        };
        self.flux.watch(&self.namespaces, &on_event).await;
    }

    async fn watch_runs_and_pods(&self) {
        // Until the objects are listed, every shard's runs would appear to belong to this shard.
        if self.shard.0.is_some() {
            self.index.synced.cancelled().await;
        }
        let (cache, listed) = (&self.store.reader.cache, CancellationToken::new());
        let runs = follow_in(
            self.store.client(),
            &self.namespaces,
            None,
            &listed,
            |namespace, event: Event<DeserializeGuard<TerraformRun>>| {
                cache.follow(namespace, &event, |run| match &run.0 {
                    Ok(run) if !run.status().phase.has_ended() && !self.index.fleet().is_foreign(&run.object_key()) => {
                        Keep::Whole(run)
                    }
                    _ => Keep::Nothing,
                });
                let Some(DeserializeGuard(Ok(run))) = changed(&event) else { return };
                let key = run.object_key();
                // A run that nigari created has the finalizer from its start until it is garbage-collected.
                let is_open = run.finalizers().iter().any(|name| name == RUN_FINALIZER);
                match event {
                    _ if self.index.fleet().is_foreign(&key) => {}
                    _ if run.is_preview() || is_open == run.status().phase.has_ended() => self.waker.wake_for_gc(key),
                    Event::Delete(_) => self.waker.wake_for_gc(key),
                    _ if run.metadata.deletion_timestamp.is_some() => self.waker.wake_for_gc(key),
                    Event::Apply(_) if is_open => self.waker.wake_for_version(key, Stamp::of(run)),
                    _ if is_open => self.waker.wake(key),
                    // The run's object may have been deleted while no watch was running.
                    Event::InitApply(_) => self.waker.wake_with(key, Urgency::Routine),
                    _ => {}
                }
            },
        );
        let pods = follow_in(
            self.store.client(),
            &self.namespaces,
            Some(RUN_LABEL),
            &listed,
            |namespace, event: Event<DeserializeGuard<Pod>>| {
                cache.follow(namespace, &event, |pod| match &pod.0 {
                    Ok(pod) if PodView::of(pod).is_alive() => Keep::Whole(pod),
                    _ => Keep::Nothing,
                });
                let Some(pod) = changed(&event) else { return self.index.collected_pods().clear() };
                let (meta, Some(key)) = (pod.meta(), object_of_pod(pod)) else { return };
                let uid = meta.uid.as_deref().unwrap_or_default();
                let was_collected = match event {
                    Event::Delete(_) => self.index.collected_pods().remove(uid),
                    _ => self.index.collected_pods().contains(uid),
                };
                match (&event, &pod.0) {
                    _ if self.index.fleet().is_foreign(&key) => {}
                    // The pod's run may be gone, and only the controller can remove the pod's finalizer.
                    _ if meta.deletion_timestamp.is_some() && !pod.finalizers().is_empty() => {
                        self.waker.wake_for_gc(key)
                    }
                    _ if was_collected => {}
                    // The pod's run may have ended while no watch was running.
                    (Event::InitApply(_), _) => self.waker.wake_for_gc(key),
                    (Event::Apply(_), Ok(pod)) if pod::is_uneventful(pod, nigari_util::clock::now()) => {}
                    _ => self.waker.wake(key),
                }
            },
        );
        tokio::select! {
            () = runs => {}
            () = pods => {}
        }
    }

    /// Every shard sees every object. With a label selector, an object that moved would look deleted, and dependencies
    /// and shared state could not be checked.
    async fn watch_objects(&self) {
        let (mut watches, mut answers) = (Vec::new(), Vec::new());
        for namespace in self.namespaces.each() {
            let answered = CancellationToken::new();
            answers.push(answered.clone().cancelled_owned());
            watches.push(self.watch_objects_in(namespace, answered));
        }
        let sync = async {
            join_all(answers).await;
            self.index.synced.cancel();
            std::future::pending().await
        };
        tokio::select! {
            () = all_of(watches) => {}
            () = sync => {}
        }
    }

    async fn watch_objects_in(&self, namespace: Option<&str>, answered: CancellationToken) {
        let known = || -> HashSet<ObjectKey> {
            let fleet = self.index.fleet();
            let all = fleet.members.keys().chain(fleet.metrics.keys());
            all.filter(|key| namespace.is_none_or(|it| it == key.namespace)).cloned().collect()
        };
        let forget = |key: ObjectKey| {
            self.update_index(&key, None);
            self.index.fleet().metrics.remove(&key);
            self.waker.wake(key);
        };
        // An object that a new listing lacks was deleted while the watch was down.
        let mut unmentioned = HashSet::new();
        let mut update_and_wake = |event: Event<DeserializeGuard<Terraform>>| match event {
            Event::Init => unmentioned = known(),
            Event::InitApply(object) => {
                let key = ObjectKey::of(object.meta());
                unmentioned.remove(&key);
                if self.update_index(&key, object.0.as_ref().ok()) {
                    self.waker.wake_with(key.clone(), self.index.fleet().urgency(&key));
                }
            }
            Event::Apply(object) => {
                let key = ObjectKey::of(object.meta());
                if self.update_index(&key, object.0.as_ref().ok()) {
                    self.waker.wake_for_version(key, Stamp::of(&object));
                }
            }
            Event::Delete(object) => forget(ObjectKey::of(object.meta())),
            Event::InitDone => {
                std::mem::take(&mut unmentioned).into_iter().for_each(forget);
                if namespace.is_some_and(|namespace| self.index.unlisted().remove(namespace)) {
                    known().into_iter().for_each(|key| self.waker.wake(key));
                }
                answered.cancel();
            }
        };
        let on_event = |event: Event<DeserializeGuard<Terraform>>| {
            self.store.reader.cache.follow(namespace, &event, |object| match &object.0 {
                Ok(object) if !self.shard.is_foreign(object) => Keep::Whole(object),
                _ => Keep::Nothing,
            });
            update_and_wake(event);
        };
        let on_forbidden = || {
            if let Some(namespace) = namespace.filter(|_| !answered.is_cancelled()) {
                self.index.unlisted().insert(namespace.to_owned());
                answered.cancel();
            }
        };
        follow_or(nigari_store::api_in(self.store.client(), namespace), Default::default(), on_event, on_forbidden)
            .await;
    }

    /// Updates the index, and returns whether the object belongs to this shard, or did until now.
    fn update_index(&self, key: &ObjectKey, object: Option<&Terraform>) -> bool {
        let own = object.filter(|object| self.shard.is_labelled_for(object.meta()));
        // With an invalid address, the object stays registered with its previous repository, so that a pull request's
        // check does not pass without the object.
        if let Ok(address) = own.and_then(planner::address).transpose() {
            self.planner.register(key, address);
        }
        self.sets.wake_set_of(key, object);
        let (is_foreign, mut fleet) = (object.is_some_and(|object| self.shard.is_foreign(object)), self.index.fleet());
        let was_foreign = fleet.members.get(key).map(|member| member.is_foreign);
        let mut affected = fleet.update(key, object, is_foreign);
        // One shard counts each object, or sums over shards would be wrong.
        if is_foreign || (object.is_none() && !self.shard.is_main()) {
            fleet.metrics.remove(key);
        }
        affected.retain(|other| !fleet.is_foreign(other));
        affected.into_iter().for_each(|other| self.waker.wake_with(other.clone(), fleet.urgency(&other)));
        if was_foreign == Some(true) && !is_foreign {
            // The object's former shard may not have finished garbage collection.
            self.waker.wake_for_gc(key.clone());
        }
        !is_foreign || was_foreign == Some(false)
    }

    async fn watch_referenced<K>(&self, kind: Kind, labels: Option<&str>, listed: &CancellationToken)
    where
        K: Cacheable<Scope = NamespaceResourceScope> + Debug + Send,
    {
        // The pause ConfigMap is in the controller's namespace, and the planner's ConfigMap and its Secret may be there
        // too.
        let includes_controller_namespace = matches!(kind, Kind::Secret | Kind::ConfigMap);
        let namespaces = if includes_controller_namespace {
            self.namespaces.and(self.store.controller_namespace())
        } else {
            self.namespaces.clone()
        };
        let cache = &self.store.reader.cache;
        let on_event = |namespace: Option<&str>, event: Event<PartialObjectMeta<K>>| {
            // Locks are always read from the API server.
            if kind != Kind::Lease {
                cache.follow::<K, _>(namespace, &event, |shown| {
                    let is_kept = self.index.fleet().is_referred_to(kind, &ObjectKey::of(shown.meta()));
                    if is_kept { Keep::Version } else { Keep::Nothing }
                });
            }
            self.wake_referrers(kind, &event)
        };
        let prune = async {
            loop {
                tokio::time::sleep(PRUNING_INTERVAL).await;
                let fleet = self.index.fleet();
                cache.retain::<K>(|key| fleet.is_referred_to(kind, key));
            }
        };
        tokio::select! {
            () = follow_in(self.store.client(), &namespaces, labels, listed, on_event) => {}
            () = prune => {}
        }
    }

    pub fn wake_referrers(&self, kind: Kind, event: &Event<impl Resource>) {
        let fleet = self.index.fleet();
        let is_own = |key: &ObjectKey| !fleet.is_foreign(key);
        let referrers = |meta| fleet.referrers(kind, &ObjectKey::of(meta)).into_iter().filter(is_own);
        match event {
            Event::Apply(object) => {
                referrers(object.meta()).for_each(|key| self.waker.wake_for_version(key, Stamp::of(object)));
            }
            Event::Delete(object) => referrers(object.meta()).for_each(|key| self.waker.wake(key)),
            // Anything may have changed, or gone, while the watch was down.
            Event::InitDone => {
                let referrers = fleet.all_referrers(kind);
                referrers.into_iter().filter(is_own).for_each(|key| self.waker.wake_with(key, Urgency::Routine));
            }
            Event::Init | Event::InitApply(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_preview_of_an_object_has_a_slot_of_its_own() {
        let slot = |labels: Value| {
            let metadata = json!({"namespace": "team", "labels": labels, "annotations": {TERRAFORM_ANNOTATION: "app"}});
            slot_of_pod(&serde_json::from_value::<Pod>(json!({"metadata": metadata})).unwrap()).unwrap()
        };
        let object = ObjectKey::new("team", "app");
        assert_eq!(slot(json!({})), Slot::own(&object));
        assert_eq!(slot(json!({PULL_REQUEST_LABEL: "7"})), Slot { object, holder: Holder::PullRequest(7) });
        assert_eq!(slot(json!({LOCAL_PLAN_LABEL: "7"})).holder, Holder::LocalPlan(7));
    }
}
