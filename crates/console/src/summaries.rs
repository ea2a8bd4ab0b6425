//! A summary of each object of one kind, kept up to date by watches that start with the first read.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    pin::pin,
    sync::{Arc, Once},
};

use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource,
    core::DeserializeGuard,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use nigari_api::names::ObjectKey;
use nigari_model::namespaces::Namespaces;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::failure::{Failure, Reply};

pub trait Summary: Send + Sync + 'static {
    type Of: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + DeserializeOwned + Clone + Debug + Send;

    fn new(object: &DeserializeGuard<Self::Of>) -> Self;
}

type Objects<S> = Api<DeserializeGuard<<S as Summary>::Of>>;
/// The value is `None` until all objects have been listed.
type Listed<S> = watch::Sender<Option<BTreeMap<ObjectKey, Arc<S>>>>;

pub struct Summaries<S: Summary> {
    started: Once,
    /// One for each namespace that is served, in their order, or one for the cluster.
    parts: Vec<(Objects<S>, Listed<S>)>,
}

impl<S: Summary> Summaries<S> {
    pub fn new(client: &Client, namespaces: &Namespaces) -> Self {
        let part = |namespace| (nigari_store::api_in(client.clone(), namespace), watch::Sender::new(None));
        Self { started: Once::new(), parts: namespaces.each().into_iter().map(part).collect() }
    }

    /// In the order of their keys.
    pub async fn all(&self) -> Reply<Vec<Arc<S>>> {
        let start = |(objects, listed)| drop(tokio::spawn(follow::<S>(objects, listed)));
        self.started.call_once(|| self.parts.iter().cloned().for_each(start));
        let mut all = Vec::new();
        for (_, part) in &self.parts {
            let mut receiver = part.subscribe();
            let listed = receiver.wait_for(Option::is_some).await.map_err(Failure::fault)?;
            all.extend(listed.iter().flat_map(BTreeMap::values).cloned());
        }
        Ok(all)
    }
}

async fn follow<S: Summary>(objects: Objects<S>, listed: Listed<S>) {
    let is_one_of_several = objects.namespace().is_some();
    let mut events = pin!(watcher::watcher(objects, watcher::Config::default().page_size(200)).default_backoff());
    let mut listing = BTreeMap::new();
    while let Some(event) = events.next().await {
        let set = |key: ObjectKey, summary: Option<S>| {
            listed.send_modify(|all| match (all, summary) {
                (Some(all), Some(summary)) => drop(all.insert(key, Arc::new(summary))),
                (Some(all), None) => drop(all.remove(&key)),
                (None, _) => {}
            });
        };
        match event {
            Ok(Event::Init) => listing.clear(),
            Ok(Event::InitApply(it)) => drop(listing.insert(ObjectKey::of(it.meta()), Arc::new(S::new(&it)))),
            Ok(Event::InitDone) => drop(listed.send_replace(Some(std::mem::take(&mut listing)))),
            Ok(Event::Apply(object)) => set(ObjectKey::of(object.meta()), Some(S::new(&object))),
            Ok(Event::Delete(object)) => set(ObjectKey::of(object.meta()), None),
            // Deleting a namespace also deletes the controller's Role there. That failure must not hide the other
            // namespaces.
            Err(watcher::Error::InitialListFailed(error))
                if is_one_of_several && nigari_store::is_forbidden(&error) =>
            {
                listed.send_replace(Some(BTreeMap::new()));
            }
            Err(error) => tracing::warn!("the console's watch failed, and starts again: {error}"),
        }
    }
}
