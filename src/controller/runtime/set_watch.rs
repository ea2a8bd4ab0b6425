//! What wakes a set: an edit of the set, or a change in one of its objects that the set can act on.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use kube::{Resource, ResourceExt, core::DeserializeGuard, runtime::watcher::Event};
use nigari_api::{
    annotations::UNITS_OF_LABEL,
    names::{self, ObjectKey},
    set::TerraformSet,
    terraform::Terraform,
};
use nigari_core::shards::OwnShard;
use nigari_model::{namespaces::Namespaces, set_membership::key_of_set};
use nigari_store::Store;
use parking_lot::Mutex;
use serde_json::json;

use super::{follow::follow_in, queue::Waker};
use crate::controller::planner::{self, Planner};

pub struct SetWatch {
    store: Store,
    namespaces: Namespaces,
    shard: OwnShard,
    planner: Arc<Planner>,
    waker: Waker,
    /// Each object's set, and a digest of the fields that the set reads. A clean drift check changes neither.
    members: Mutex<HashMap<ObjectKey, (ObjectKey, u64)>>,
    sets: Mutex<HashSet<ObjectKey>>,
}

fn digest(object: &Terraform) -> u64 {
    let meta = &object.metadata;
    let status = object.status.as_ref().map(|it| {
        let phase = it.last_result.as_ref().map(|last| (last.phase, &last.listing));
        json!([it.observed_generation, it.conditions, it.last_attempted_revision, phase, it.branch_planner])
    });
    let mut hasher = DefaultHasher::new();
    let read = json!([meta.uid, meta.generation, meta.labels, meta.annotations, meta.deletion_timestamp, status]);
    read.to_string().hash(&mut hasher);
    hasher.finish()
}

impl SetWatch {
    pub fn new(store: Store, namespaces: Namespaces, shard: OwnShard, planner: Arc<Planner>, waker: Waker) -> Self {
        Self { store, namespaces, shard, planner, waker, members: Mutex::default(), sets: Mutex::default() }
    }

    pub async fn run(&self) {
        let on_event = |event: Event<DeserializeGuard<TerraformSet>>| {
            let mut sets = self.sets.lock();
            match event {
                Event::Apply(set) | Event::InitApply(set) => {
                    let who = key_of_set(&ObjectKey::of(set.meta()));
                    // Register the set before its first reconcile, so that no pull request's check passes before the
                    // set has reported.
                    if let Some(set) = set.0.as_ref().ok().filter(|set| self.shard.is_labelled_for(set.meta()))
                        && let Some(Ok(address)) = planner::address(&Terraform::new("", set.spec.unfilled()))
                    {
                        self.planner.register(&who, Some(address));
                    }
                    sets.insert(who.clone());
                    self.waker.wake(who);
                }
                Event::Delete(set) => {
                    let who = key_of_set(&ObjectKey::of(set.meta()));
                    sets.remove(&who);
                    self.waker.wake(who);
                }
                // Any set may have been deleted while the watch was down.
                Event::InitDone => sets.iter().for_each(|who| self.waker.wake(who.clone())),
                Event::Init => {}
            }
        };
        follow_in(self.store.client(), &self.namespaces, None, &Default::default(), |_, event| on_event(event)).await;
    }

    /// `object` is absent if the object is gone or cannot be read.
    pub fn wake_set_of(&self, key: &ObjectKey, object: Option<&Terraform>) {
        let new = object.and_then(|object| {
            let name = object
                .set_name()
                .or(object.labels().get(UNITS_OF_LABEL).map(String::as_str))
                .filter(|name| names::is_name(name))?;
            Some((key_of_set(&ObjectKey::new(&key.namespace, name)), digest(object)))
        });
        let mut members = self.members.lock();
        let old = match new.clone() {
            Some(new) => members.insert(key.clone(), new),
            None => members.remove(key),
        };
        if old != new {
            old.into_iter().chain(new).for_each(|(set, _)| self.waker.wake(set));
        }
    }
}
