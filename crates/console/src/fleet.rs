//! A summary of each object and set that the controller serves.

use std::{collections::HashMap, sync::Arc};

use kube::{Client, Resource, ResourceExt, core::DeserializeGuard};
use nigari_api::{
    Time,
    annotations::SET_LABEL,
    names::ObjectKey,
    reason::Reason,
    run_inputs::BlobRef,
    set::{TerraformSet, TerraformSetStatus},
    terraform::Terraform,
};
use nigari_client::{
    labels::Labels,
    rollout::{self, Staged},
    situation::{Next, Situation, StatusWord},
};
use nigari_model::{namespaces::Namespaces, spec::settings};
use nigari_util::text;

use crate::{
    failure::Reply,
    rights::{Caller, Right},
    summaries::{Summaries, Summary},
    visibility,
};

const UNREADABLE: &str = "The object cannot be read: `kubectl describe` shows it";

#[derive(Clone)]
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
    pub labels: Labels,
    pub resource_version: Option<String>,
    staged: Option<Staged>,
}

impl Entry {
    pub fn set(&self) -> Option<ObjectKey> {
        self.labels.get(SET_LABEL).map(|set| ObjectKey::new(&self.key.namespace, set))
    }
}

impl Summary for Entry {
    type Of = Terraform;

    fn new(object: &DeserializeGuard<Terraform>) -> Self {
        let (key, readable) = (ObjectKey::of(object.meta()), object.0.as_ref().ok());
        let mut situation = readable.map(Situation::of).unwrap_or_else(|| Situation {
            status_word: StatusWord::Halted,
            reason: Reason::InvalidSpec,
            message: UNREADABLE.into(),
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
            labels: object.labels().clone(),
            resource_version: object.resource_version(),
            staged: readable.and_then(Staged::of),
            key,
            situation,
            revision,
        }
    }
}

pub struct SetEntry {
    pub key: ObjectKey,
    pub status_word: StatusWord,
    pub message: String,
    /// Only the revision and the stages.
    pub progress: TerraformSetStatus,
}

impl Summary for SetEntry {
    type Of = TerraformSet;

    fn new(set: &DeserializeGuard<TerraformSet>) -> Self {
        let readable = set.0.as_ref().ok();
        let (status_word, message) = readable.map_or((StatusWord::Halted, UNREADABLE.into()), rollout::status_of);
        let TerraformSetStatus { revision, stages, .. } = readable.and_then(|it| it.status.clone()).unwrap_or_default();
        let progress = TerraformSetStatus { revision, stages, ..Default::default() };
        Self { key: ObjectKey::of(set.meta()), status_word, message: text::clip(&message, 400), progress }
    }
}

pub struct Fleet {
    objects: Summaries<Entry>,
    sets: Summaries<SetEntry>,
}

impl Fleet {
    pub fn new(client: Client, namespaces: Namespaces) -> Self {
        Self { objects: Summaries::new(&client, &namespaces), sets: Summaries::new(&client, &namespaces) }
    }

    /// The only way to the entries: those of the namespaces where `caller` may list objects, in the order of their keys.
    pub async fn visible_to(&self, caller: &Caller) -> Reply<Vec<Arc<Entry>>> {
        let (mut entries, sets) = tokio::try_join!(self.objects.all(), self.sets.all())?;
        visibility::retain(&mut entries, caller, Right::ListObjects, |entry| &entry.key.namespace).await?;
        // This needs no right on the set, because its objects name the same stages and revisions.
        let sets: HashMap<_, _> = sets.iter().map(|set| (&set.key, &set.progress)).collect();
        for entry in &mut entries {
            let waiting = || entry.staged.as_ref()?.waiting(&entry.situation, sets.get(&entry.set()?)?);
            if let Some(situation) = waiting() {
                Arc::make_mut(entry).situation = situation;
            }
        }
        Ok(entries)
    }

    /// The sets of the namespaces where `caller` may list sets.
    pub async fn sets_visible_to(&self, caller: &Caller) -> Reply<Vec<Arc<SetEntry>>> {
        let mut sets = self.sets.all().await?;
        visibility::retain(&mut sets, caller, Right::ListSets, |set| &set.key.namespace).await?;
        Ok(sets)
    }
}
