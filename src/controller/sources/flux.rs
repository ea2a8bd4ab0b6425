//! Reading and watching Flux's sources, whose CRDs may be installed or removed at any time.

use std::{
    collections::{HashMap, hash_map::Entry},
    pin::pin,
    time::Duration,
};

use futures::{StreamExt, future::join_all};
use kube::{
    Api,
    core::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher,
};
use nigari_api::{
    conditions::Problem,
    flux::{GROUP, SourceKind, VERSIONS},
    names::ObjectKey,
    reason::Reason,
};
use nigari_core::references::ReferenceRules;
use nigari_model::{namespaces::Namespaces, spec::flux::FluxSource};
use nigari_store::{ReadFrom, Store};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::controller::error::InputError;

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);

pub struct FluxSources {
    store: Store,
    references: ReferenceRules,
    /// For each kind: cancelled once an object names the kind. Until then the cluster is not asked about that kind.
    needed: [CancellationToken; SourceKind::ALL.len()],
    /// The kinds that are being watched, at the versions that are served.
    watched: Mutex<HashMap<SourceKind, ApiResource>>,
    /// The sources that objects name, as the watches last showed them.
    cached: Mutex<HashMap<(SourceKind, ObjectKey), Value>>,
}

impl FluxSources {
    pub fn new(store: Store, references: ReferenceRules) -> Self {
        Self { store, references, needed: Default::default(), watched: Mutex::default(), cached: Mutex::default() }
    }

    /// The source as JSON.
    pub async fn get(&self, of: &ObjectKey, source: &FluxSource, from: ReadFrom) -> Result<Value, InputError> {
        self.references.may_refer(of, "spec.sourceRef", &source.key)?;
        if from == ReadFrom::Cache
            && let Some(found) = self.cached.lock().get(&(source.kind, source.key.clone()))
        {
            return Ok(found.clone());
        }
        let failed = |message: String| InputError::from(Problem::new(Reason::ArtifactFailed, message));
        self.needed[source.kind as usize].cancel();
        let watched = self.watched.lock().get(&source.kind).cloned();
        let resource = match watched {
            Some(resource) => resource,
            None => self.discover(source.kind).await?.ok_or_else(|| {
                let kind = source.kind.name();
                failed(format!("The cluster has no CRD for {kind}: install Flux's source-controller, or use spec.git"))
            })?,
        };
        let sources = Api::<DynamicObject>::namespaced_with(self.store.client(), &source.key.namespace, &resource);
        let found = sources.get_opt(&source.key.name).await.map(|found| found.map(|found| found.data));
        // A later reconcile must not go back to an older revision than this one sees.
        if let Entry::Occupied(cached) = self.cached.lock().entry((source.kind, source.key.clone()))
            && found.as_ref().is_ok_and(|found| found.as_ref() != Some(cached.get()))
        {
            cached.remove();
        }
        match found.map_err(nigari_store::Error::from) {
            Ok(Some(found)) => Ok(found),
            Ok(None) => Err(failed(format!("{source}, which spec.sourceRef names, does not exist: create it"))),
            Err(error) => Err(error.refusal().map(|why| failed(why.into())).unwrap_or(InputError::Fault(error))),
        }
    }

    pub fn keep(&self, kind: SourceKind, event: &watcher::Event<DynamicObject>, is_named: impl Fn(&ObjectKey) -> bool) {
        use watcher::Event::{Apply, Delete, Init, InitApply, InitDone};
        match event {
            InitApply(found) | Apply(found) if is_named(&ObjectKey::of(&found.metadata)) => {
                self.cached.lock().insert((kind, ObjectKey::of(&found.metadata)), found.data.clone());
            }
            InitApply(found) | Apply(found) | Delete(found) => {
                self.cached.lock().remove(&(kind, ObjectKey::of(&found.metadata)));
            }
            Init | InitDone => {}
        }
    }

    async fn discover(&self, kind: SourceKind) -> nigari_store::Result<Option<ApiResource>> {
        for version in VERSIONS {
            let served = match self.store.client().list_api_group_resources(&format!("{GROUP}/{version}")).await {
                Err(kube::Error::Api(status)) if status.code == 404 => continue,
                served => served?.resources,
            };
            if let Some(found) = served.iter().find(|it| it.kind == kind.name() && !it.name.contains('/')) {
                let gvk = GroupVersionKind::gvk(GROUP, version, kind.name());
                return Ok(Some(ApiResource::from_gvk_with_plural(&gvk, &found.name)));
            }
        }
        Ok(None)
    }

    pub async fn watch(&self, namespaces: &Namespaces, on_event: &impl Fn(SourceKind, watcher::Event<DynamicObject>)) {
        let watch = async |kind: SourceKind, namespace: Option<&str>| {
            self.needed[kind as usize].cancelled().await;
            loop {
                if let Ok(Some(resource)) = self.discover(kind).await {
                    self.watch_kind(kind, namespace, resource, on_event).await;
                }
                tokio::time::sleep(DISCOVERY_INTERVAL).await;
            }
        };
        let in_each = namespaces.each().into_iter();
        join_all(in_each.flat_map(|namespace| SourceKind::ALL.map(|kind| watch(kind, namespace)))).await;
    }

    /// Ends at the first error, which may mean that the version is no longer served.
    async fn watch_kind(
        &self,
        kind: SourceKind,
        namespace: Option<&str>,
        resource: ApiResource,
        on_event: &impl Fn(SourceKind, watcher::Event<DynamicObject>),
    ) {
        let watched = || self.watched.lock();
        let forget =
            || self.cached.lock().retain(|(of, key), _| *of != kind || namespace.is_some_and(|it| it != key.namespace));
        let sources = match namespace {
            Some(namespace) => Api::<DynamicObject>::namespaced_with(self.store.client(), namespace, &resource),
            None => Api::all_with(self.store.client(), &resource),
        };
        let mut events = pin!(watcher::watcher(sources, watcher::Config::default()));
        watched().insert(kind, resource);
        while let Some(Ok(event)) = events.next().await {
            if matches!(event, watcher::Event::Init) {
                forget();
            }
            on_event(kind, event);
        }
        forget();
        watched().remove(&kind);
    }
}
