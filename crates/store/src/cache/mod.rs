//! What the leader's watches have shown. The cache is empty on a follower, and for a kind whose watch is still listing.
//!
//! An answer may be older than the API server's, and the kinds lag independently. But every change reaches the cache in
//! the end, because each watch event either updates its entry or removes it.

use std::{
    any::TypeId,
    collections::HashMap,
    io::{Read, Write},
    sync::Arc,
};

use flate2::{Compression, bufread::DeflateDecoder, write::DeflateEncoder};
use kube::{Resource, core::ObjectMeta, runtime::watcher::Event};
use nigari_api::names::ObjectKey;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{Notify, futures::Notified};

use crate::BLOB_LABEL;

/// The most content, compressed, that reads may add to one kind. Without a limit, users' Secrets could fill memory.
const BUDGET: usize = 8 << 20;
/// The largest resource, as JSON, whose content a read adds.
const LARGEST: usize = 128 << 10;

pub trait Cacheable: Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned + 'static {}

impl<K: Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned + 'static> Cacheable for K {}

/// What the cache is to keep of a resource that a watch shows.
pub enum Keep<'a, K> {
    Whole(&'a K),
    /// For a watch that sees only metadata. A read may add the content.
    Version,
    Nothing,
}

#[derive(Default)]
pub struct Cache {
    kinds: Mutex<HashMap<TypeId, OfKind>>,
    changed: Notify,
}

#[derive(Default)]
struct OfKind {
    entries: HashMap<ObjectKey, Entry>,
    /// The namespaces whose watch has listed. `None` is the whole cluster.
    listed: Vec<Option<String>>,
    /// A watch has begun, which it never does on a follower.
    is_watched: bool,
    /// The size of all content.
    bytes: usize,
    last_change: u64,
}

struct Entry {
    /// The API server's resource versions are numbers that grow within one kind. This is 0 until one is known.
    version: u64,
    /// A read that began before this change may have an older answer than the entry.
    change: u64,
    content: Content,
}

#[derive(Clone)]
enum Content {
    /// A read has begun, and nothing is known yet.
    Unknown,
    Missing,
    /// The resource exists at the entry's version.
    Unread,
    /// Compressed JSON, which takes about a tenth of the memory of the parsed resource.
    Packed(Arc<[u8]>),
}

impl Content {
    fn bytes(&self) -> usize {
        match self {
            Self::Packed(packed) => packed.len(),
            Self::Unknown | Self::Missing | Self::Unread => 0,
        }
    }
}

/// A read of the API server that is in progress, and whose answer the cache will take.
pub(crate) struct Reading {
    key: ObjectKey,
    change: u64,
}

impl OfKind {
    fn is_listed(&self, key: &ObjectKey) -> bool {
        self.listed.iter().any(|namespace| namespace.as_ref().is_none_or(|it| *it == key.namespace))
    }

    fn version(&self, key: &ObjectKey) -> Option<u64> {
        self.entries.get(key).map(|entry| entry.version)
    }

    fn set(&mut self, key: ObjectKey, version: u64, content: Content) {
        self.last_change += 1;
        self.bytes += content.bytes();
        let old = self.entries.insert(key, Entry { version, change: self.last_change, content });
        self.bytes -= old.map_or(0, |old| old.content.bytes());
    }

    fn remove(&mut self, key: &ObjectKey) {
        self.bytes -= self.entries.remove(key).map_or(0, |old| old.content.bytes());
    }

    fn retain(&mut self, is_kept: impl Fn(&ObjectKey) -> bool) {
        self.bytes -=
            self.entries.extract_if(|key, _| !is_kept(key)).map(|(_, old)| old.content.bytes()).sum::<usize>();
    }
}

impl Cache {
    /// Takes an event of the watch on `K` in `namespace`. `W` is `K` as the watch parses it.
    pub fn follow<K: Cacheable, W: Resource>(
        &self,
        namespace: Option<&str>,
        event: &Event<W>,
        keep: impl FnOnce(&W) -> Keep<'_, K>,
    ) {
        match event {
            Event::Init => self.with::<K, _>(|kind| {
                kind.is_watched = true;
                kind.listed.retain(|listed| listed.as_deref() != namespace);
                kind.retain(|key| namespace.is_some_and(|it| it != key.namespace));
            }),
            Event::InitDone => self.with::<K, _>(|kind| kind.listed.push(namespace.map(Into::into))),
            Event::InitApply(shown) | Event::Apply(shown) => self.apply(shown.meta(), keep(shown)),
            Event::Delete(shown) => {
                let (key, is_kept) = (ObjectKey::of(shown.meta()), matches!(keep(shown), Keep::Version));
                self.with::<K, _>(|kind| match version(shown.meta()).filter(|_| is_kept) {
                    // The entry is of a later resource with the same name.
                    Some(version) if kind.version(&key) > Some(version) => {}
                    Some(version) => kind.set(key, version, Content::Missing),
                    None => kind.remove(&key),
                });
            }
        }
        self.changed.notify_waiters();
    }

    fn apply<K: Cacheable>(&self, meta: &ObjectMeta, keep: Keep<K>) {
        let key = ObjectKey::of(meta);
        let Some(version) = version(meta).filter(|_| !matches!(keep, Keep::Nothing)) else {
            return self.with::<K, _>(|kind| kind.remove(&key));
        };
        let is_new = |kind: &OfKind| match kind.entries.get(&key) {
            Some(Entry { version: known, content: Content::Unread, .. }) => *known <= version,
            entry => entry.is_none_or(|entry| entry.version < version),
        };
        if self.with::<K, _>(|kind| is_new(kind)) {
            let content = if let Keep::Whole(resource) = keep { pack(resource, usize::MAX) } else { Content::Unread };
            self.with::<K, _>(|kind| is_new(kind).then(|| kind.set(key.clone(), version, content)));
        }
    }

    /// Takes the API server's answer to a write, so that the cache never gives an older version afterwards.
    pub fn wrote<K: Cacheable>(&self, resource: &K) {
        self.update(resource);
        let (key, Some(version)) = (ObjectKey::of(resource.meta()), version(resource.meta())) else { return };
        self.with::<K, _>(|kind| {
            if kind.is_watched && kind.version(&key) < Some(version) {
                kind.set(key, version, Content::Unread);
            }
        });
    }

    /// Takes the API server's answer about a resource that is kept whole. Only a watch adds a resource, since the answer
    /// may arrive after the watch has shown the resource's deletion.
    pub(crate) fn update<K: Cacheable>(&self, resource: &K) {
        let (key, Some(version)) = (ObjectKey::of(resource.meta()), version(resource.meta())) else { return };
        let is_older = |entry: &Entry| entry.version < version && matches!(entry.content, Content::Packed(_));
        let is_new = |kind: &OfKind| kind.entries.get(&key).is_some_and(is_older);
        if self.with::<K, _>(|kind| is_new(kind)) {
            let content = pack(resource, usize::MAX);
            self.with::<K, _>(|kind| is_new(kind).then(|| kind.set(key.clone(), version, content)));
            self.changed.notify_waiters();
        }
    }

    /// The outer `None` means that only the API server knows.
    pub fn get<K: Cacheable>(&self, key: &ObjectKey) -> Option<Option<K>> {
        match self.entry::<K>(key)?.1 {
            Content::Unknown | Content::Unread => None,
            Content::Missing => Some(None),
            Content::Packed(packed) => unpack(&packed).map(Some),
        }
    }

    /// As [`Self::get`], for the resource version alone.
    pub(crate) fn version_of<K: Cacheable>(&self, key: &ObjectKey) -> Option<Option<String>> {
        match self.entry::<K>(key)? {
            (_, Content::Unknown) => None,
            (_, Content::Missing) => Some(None),
            (version, Content::Unread | Content::Packed(_)) => Some(Some(version.to_string())),
        }
    }

    /// Call this before the read, so that a change during the read is noticed. Without `may_add`, only an entry that
    /// exists takes the answer.
    pub(crate) fn begin_read<K: Cacheable>(&self, key: &ObjectKey, may_add: bool) -> Option<Reading> {
        self.with::<K, _>(|kind| {
            if may_add && kind.is_listed(key) && !kind.entries.contains_key(key) {
                kind.set(key.clone(), 0, Content::Unknown);
            }
            Some(Reading { key: key.clone(), change: kind.entries.get(key)?.change })
        })
    }

    /// `found` is the resource's metadata, and its content if that was read.
    pub(crate) fn end_read<K: Cacheable>(&self, reading: Reading, found: Option<(&ObjectMeta, Option<&K>)>) {
        let Reading { key, change } = reading;
        // The watch on Secrets leaves blobs out, so nothing would update the entry.
        if found.is_some_and(|(meta, _)| meta.labels.as_ref().is_some_and(|labels| labels.contains_key(BLOB_LABEL))) {
            return self.with::<K, _>(|kind| kind.remove(&key));
        }
        let packed = found.and_then(|(_, resource)| resource).map(|resource| pack(resource, LARGEST));
        self.with::<K, _>(|kind| {
            let Some(entry) = kind.entries.get(&key).filter(|entry| entry.change == change) else { return };
            let (known, others) = (entry.version, kind.bytes - entry.content.bytes());
            let packed = packed.filter(|packed| others + packed.bytes() <= BUDGET);
            match (found.map(|(meta, _)| version(meta)), packed) {
                (None, _) => kind.set(key, known, Content::Missing),
                (Some(Some(version)), Some(packed)) if version >= known => kind.set(key, version, packed),
                (Some(Some(version)), None) if version > known => kind.set(key, version, Content::Unread),
                (Some(_), _) => {}
            }
        });
    }

    pub fn retain<K: Cacheable>(&self, is_kept: impl Fn(&ObjectKey) -> bool) {
        self.with::<K, _>(|kind| kind.retain(is_kept));
    }

    /// For when the watches end.
    pub fn clear(&self) {
        for kind in self.kinds.lock().values_mut() {
            // A read that is in progress must not match an entry of the next term.
            *kind = OfKind { last_change: kind.last_change, ..OfKind::default() };
        }
        self.changed.notify_waiters();
    }

    /// Ends at the first change after this call.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    fn entry<K: Cacheable>(&self, key: &ObjectKey) -> Option<(u64, Content)> {
        self.with::<K, _>(|kind| {
            kind.entries.get(key).filter(|_| kind.is_listed(key)).map(|entry| (entry.version, entry.content.clone()))
        })
    }

    fn with<K: 'static, T>(&self, work: impl FnOnce(&mut OfKind) -> T) -> T {
        work(self.kinds.lock().entry(TypeId::of::<K>()).or_default())
    }
}

fn version(meta: &ObjectMeta) -> Option<u64> {
    meta.resource_version.as_ref()?.parse().ok()
}

fn pack<K: Cacheable>(resource: &K, most_bytes: usize) -> Content {
    let mut resource = resource.clone();
    resource.meta_mut().managed_fields = None;
    let deflate = |json: Vec<u8>| {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&json).and_then(|()| encoder.finish()).ok()
    };
    let json = serde_json::to_vec(&resource).ok().filter(|json| json.len() <= most_bytes);
    json.and_then(deflate).map_or(Content::Unread, |packed| Content::Packed(packed.into()))
}

fn unpack<K: Cacheable>(packed: &[u8]) -> Option<K> {
    let mut json = Vec::new();
    DeflateDecoder::new(packed).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

#[cfg(test)]
mod tests;
