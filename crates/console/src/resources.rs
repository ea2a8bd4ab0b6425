//! Finding resources in the lists that runners make from state. The lists are read at the first search, and are kept
//! compressed.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use nigari_client::controller::wire::{FoundResource, FoundResources};
use nigari_model::resources::{Match, Pattern, ResourceList};
use nigari_store::{BlobKind, Store};
use nigari_util::gzip;
use tokio::sync::Mutex;

use crate::{
    failure::{Failure, Reply},
    fleet::Entry,
    rights::{Caller, Right},
    visibility,
};

const MOST_RESULTS: usize = 1_000;
/// A list that no search has used for this long may be that of an older state, or of a deleted object.
const KEPT_FOR: Duration = Duration::from_secs(60 * 60);

type Packed = Arc<[u8]>;

pub struct ResourceIndex {
    store: Store,
    /// By the name of the blob, which changes with its content.
    lists: Mutex<HashMap<String, (Packed, Instant)>>,
}

impl ResourceIndex {
    pub fn new(store: Store) -> Self {
        Self { store, lists: Mutex::default() }
    }

    /// Searches those of `entries` whose state `caller` may see.
    pub async fn find(&self, caller: &Caller, mut entries: Vec<Arc<Entry>>, pattern: Pattern) -> Reply<FoundResources> {
        visibility::retain(&mut entries, caller, Right::State, |entry| &entry.key.namespace).await?;
        let lists = self.lists_of(entries).await?;
        tokio::task::spawn_blocking(move || search(&lists, &pattern)).await.map_err(Failure::fault)
    }

    async fn lists_of(&self, entries: Vec<Arc<Entry>>) -> Reply<Vec<(Arc<Entry>, Option<Packed>)>> {
        let (mut lists, now) = (self.lists.lock().await, Instant::now());
        let blobs = entries.iter().filter_map(|entry| entry.resources.as_ref());
        let unread = Vec::from_iter(blobs.filter(|blob| !lists.contains_key(&blob.name)));
        let read = self.store.blobs.get_many(BlobKind::Resources, &unread).await?;
        lists.extend(read.into_iter().map(|(name, packed)| (name, (packed.into(), now))));
        let with_list = |entry: Arc<Entry>| {
            let known = entry.resources.as_ref().and_then(|blob| lists.get_mut(&blob.name));
            let packed = known.map(|(packed, used_at)| {
                *used_at = now;
                packed.clone()
            });
            (entry, packed)
        };
        let found = entries.into_iter().map(with_list).collect();
        lists.retain(|_, (_, used_at)| now - *used_at < KEPT_FOR);
        Ok(found)
    }
}

fn search(lists: &[(Arc<Entry>, Option<Packed>)], pattern: &Pattern) -> FoundResources {
    let (mut found, mut whole, mut part) = (FoundResources::default(), Vec::new(), Vec::new());
    for (entry, packed) in lists {
        let json = packed.as_ref().and_then(|packed| String::from_utf8(gzip::unpack(packed).ok()?).ok());
        let list = json.and_then(|json| ResourceList::parse_for(&json, pattern));
        if list.as_ref().map_or(entry.has_applied, |list| list.is_partial) {
            found.not_searched.push(entry.key.to_string());
        }
        found.searched += usize::from(list.is_some() || !entry.has_applied);
        for resource in list.into_iter().flat_map(|list| list.resources) {
            let results = match pattern.matches(&resource) {
                Some(Match::Whole) => &mut whole,
                Some(Match::Part) => &mut part,
                None => continue,
            };
            found.omitted += 1;
            if results.len() < MOST_RESULTS {
                let (namespace, name) = (entry.key.namespace.clone(), entry.key.name.clone());
                results.push(FoundResource { namespace, name, resource });
            }
        }
    }
    found.resources = whole.into_iter().chain(part).take(MOST_RESULTS).collect();
    found.omitted -= found.resources.len();
    found
}
