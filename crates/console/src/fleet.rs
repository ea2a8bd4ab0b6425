//! A summary of each object that the controller serves. The watches that maintain the summaries start with the first
//! visit.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::{Arc, Once},
};

use futures::StreamExt;
use kube::{
    Api, Client, Resource, ResourceExt,
    core::DeserializeGuard,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use nigari_api::{Time, names::ObjectKey, reason::Reason, run_inputs::BlobRef, terraform::Terraform};
use nigari_client::situation::{Next, Situation, StatusWord};
use nigari_model::{namespaces::Namespaces, spec::settings};
use nigari_util::text;
use tokio::sync::watch;

use crate::{
    failure::{Failure, Reply},
    rights::{Caller, Right},
};

pub struct Entry {
    pub key: ObjectKey,
    pub situation: Situation,
    pub revision: Option<String>,
    pub checked_at: Option<Time>,
    /// The change counts of the plan that waits for approval.
    pub counts: Option<String>,
    pub parents: Vec<ObjectKey>,
    /// What a search looks through, in lower case.
    pub words: String,
    pub resources: Option<BlobRef>,
    pub has_applied: bool,
}

impl Entry {
    fn new(object: &DeserializeGuard<Terraform>) -> Self {
        let (key, readable) = (ObjectKey::of(object.meta()), object.0.as_ref().ok());
        let mut situation = readable.map(Situation::of).unwrap_or_else(|| Situation {
            status_word: StatusWord::Halted,
            reason: Reason::InvalidSpec,
            message: "The object cannot be read: `kubectl describe` shows it".into(),
            next: Next::SeeMessage,
        });
        situation.message = text::clip(&situation.message, 400);
        let (spec, status) = (readable.map(|it| &it.spec), readable.and_then(|it| it.status.as_ref()));
        let revision = status.and_then(|it| it.newest_revision().cloned());
        let labels = String::from_iter(object.labels().iter().map(|(name, value)| format!(" {name}={value}")));
        let [path, commit] =
            [spec.and_then(|it| it.path.as_deref()), revision.as_deref()].map(Option::unwrap_or_default);
        Self {
            words: format!("{key} {path} {commit} {}{labels}", situation.message).to_lowercase(),
            parents: spec.map(|spec| settings::parents(&key.namespace, spec)).unwrap_or_default(),
            checked_at: status.and_then(|it| it.last_checked_at),
            counts: status.and_then(|it| it.waiting_plan()),
            resources: status.and_then(|it| it.resources.clone()),
            has_applied: status.is_some_and(|it| it.has_applied()),
            key,
            situation,
            revision,
        }
    }
}

/// `None` until all objects have been listed.
type Entries = Option<BTreeMap<ObjectKey, Arc<Entry>>>;

pub struct Fleet {
    started: Once,
    /// One for each namespace that is served, in their order, or one for the cluster.
    parts: Vec<(Objects, watch::Sender<Entries>)>,
}

type Objects = Api<DeserializeGuard<Terraform>>;

impl Fleet {
    pub fn new(client: Client, namespaces: Namespaces) -> Self {
        let part = |namespace| (nigari_store::api_in(client.clone(), namespace), watch::Sender::new(None));
        Self { started: Once::new(), parts: namespaces.each().into_iter().map(part).collect() }
    }

    /// The only way to the entries: those of the namespaces where `caller` may list objects, in the order of their keys.
    pub async fn visible_to(&self, caller: &Caller) -> Reply<Vec<Arc<Entry>>> {
        let start = |(objects, entries)| drop(tokio::spawn(follow(objects, entries)));
        self.started.call_once(|| self.parts.iter().cloned().for_each(start));
        let mut entries = Vec::new();
        for (_, part) in &self.parts {
            let mut receiver = part.subscribe();
            let listed = receiver.wait_for(Option::is_some).await.map_err(Failure::fault)?;
            entries.extend(listed.iter().flat_map(BTreeMap::values).cloned());
        }
        let namespaces = BTreeSet::from_iter(entries.iter().map(|entry| entry.key.namespace.clone()));
        let allowed = caller.namespaces_with(&[Right::ListObjects], namespaces).await?;
        entries.retain(|entry| allowed.contains(&entry.key.namespace));
        Ok(entries)
    }
}

async fn follow(objects: Objects, entries: watch::Sender<Entries>) {
    let is_one_of_several = objects.namespace().is_some();
    let mut events = pin!(watcher::watcher(objects, watcher::Config::default().page_size(200)).default_backoff());
    let mut listing = BTreeMap::new();
    while let Some(event) = events.next().await {
        let set = |object: &DeserializeGuard<Terraform>, entry: Option<Entry>| {
            entries.send_modify(|entries| match (entries, entry) {
                (Some(entries), Some(entry)) => drop(entries.insert(entry.key.clone(), Arc::new(entry))),
                (Some(entries), None) => drop(entries.remove(&ObjectKey::of(object.meta()))),
                (None, _) => {}
            });
        };
        match event {
            Ok(Event::Init) => listing.clear(),
            Ok(Event::InitApply(it)) => drop(listing.insert(ObjectKey::of(it.meta()), Arc::new(Entry::new(&it)))),
            Ok(Event::InitDone) => drop(entries.send_replace(Some(std::mem::take(&mut listing)))),
            Ok(Event::Apply(object)) => set(&object, Some(Entry::new(&object))),
            Ok(Event::Delete(object)) => set(&object, None),
            // Deleting a namespace also deletes the controller's Role there. That failure must not hide the other
            // namespaces.
            Err(watcher::Error::InitialListFailed(error))
                if is_one_of_several && nigari_store::is_forbidden(&error) =>
            {
                entries.send_replace(Some(BTreeMap::new()));
            }
            Err(error) => tracing::warn!("the console's watch failed, and starts again: {error}"),
        }
    }
}
