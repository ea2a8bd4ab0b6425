//! A fleet as one console sends it to another. Releases differ between clusters, so fields may only be added.

use std::sync::Arc;

use nigari_api::{
    Time,
    names::{self, ObjectKey},
};
use nigari_client::situation::{Next, StatusWord};
use nigari_util::text;
use serde::{Deserialize, Serialize};

use crate::fleet::{Entry, SetEntry};

const MOST_OBJECTS: usize = 2_000;
const MOST_SETS: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    /// Those that most need attention come first.
    pub objects: Vec<Listed>,
    /// In the same order.
    #[serde(default)]
    pub sets: Vec<Listed>,
    /// How many more objects and sets there are.
    #[serde(default)]
    pub omitted: u32,
}

/// There is no address in it, so a peer can make a page link only to that peer.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listed {
    pub namespace: String,
    pub name: String,
    /// A [`StatusWord::word`].
    pub status: String,
    pub message: String,
    pub revision: Option<String>,
    pub checked_at: Option<Time>,
    /// The run whose plan waits.
    pub review: Option<String>,
    /// What a search looks through, in lower case.
    pub words: String,
}

impl Listed {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.namespace, &self.name)
    }

    /// `None` for a word of a later release.
    pub fn status_word(&self) -> Option<StatusWord> {
        StatusWord::ALL.into_iter().find(|word| word.word() == self.status)
    }

    pub fn needs_attention(&self) -> bool {
        self.status_word().is_none_or(StatusWord::needs_attention)
    }

    fn of(Entry { key, situation, revision, checked_at, counts, words, .. }: &Entry) -> Self {
        let review = if let Next::Review(run) = &situation.next { Some(run.clone()) } else { None };
        let plan = counts.as_ref().filter(|_| review.is_some()).map(|counts| format!("Plan: {counts}"));
        let listed = Self {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            status: situation.status_word.word().into(),
            message: plan.unwrap_or_else(|| situation.message.clone()),
            revision: revision.clone(),
            checked_at: *checked_at,
            review,
            words: words.clone(),
        };
        listed.clipped()
    }

    fn of_set(SetEntry { key, status_word, message, progress }: &SetEntry) -> Self {
        let listed = Self {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            status: status_word.word().into(),
            message: message.clone(),
            revision: progress.revision.clone(),
            words: format!("{key} {}", progress.revision.as_deref().unwrap_or_default()).to_lowercase(),
            ..Self::default()
        };
        listed.clipped()
    }

    fn clipped(self) -> Self {
        Self {
            status: text::clip(&self.status, 30),
            message: text::clip(&self.message, 300),
            revision: self.revision.map(|revision| text::clip(&revision, 200)),
            review: self.review.filter(|run| names::is_name(run)),
            words: text::clip(&self.words, 800),
            ..self
        }
    }
}

impl Listing {
    pub fn of(mut entries: Vec<Arc<Entry>>, mut all_sets: Vec<Arc<SetEntry>>) -> Self {
        entries.sort_by_key(|entry| entry.situation.status_word);
        let objects = Vec::from_iter(entries.iter().take(MOST_OBJECTS).map(|entry| Listed::of(entry)));
        all_sets.sort_by_key(|set| set.status_word);
        let sets = Vec::from_iter(all_sets.iter().take(MOST_SETS).map(|set| Listed::of_set(set)));
        let omitted = (entries.len() - objects.len()) + (all_sets.len() - sets.len());
        Self { omitted: omitted.try_into().unwrap_or(u32::MAX), objects, sets }
    }

    /// A set can need attention though none of its objects does. Otherwise it would count their trouble again.
    pub fn needing_attention(&self) -> usize {
        let count = |all: &[Listed]| all.iter().filter(|it| it.needs_attention()).count();
        match count(&self.objects) {
            0 => count(&self.sets),
            objects => objects,
        }
    }

    /// A peer's answer is untrusted. Names go into links, so an answer with any other kind of name is refused.
    pub fn read(json: &[u8]) -> Option<Self> {
        // The objects are counted first, because a list of empty ones would take far more memory than its JSON.
        #[derive(Deserialize)]
        struct Counted {
            objects: Vec<serde::de::IgnoredAny>,
            #[serde(default)]
            sets: Vec<serde::de::IgnoredAny>,
        }
        serde_json::from_slice::<Counted>(json)
            .ok()
            .filter(|it| it.objects.len() <= MOST_OBJECTS && it.sets.len() <= MOST_SETS)?;
        let Self { objects, sets, omitted } = serde_json::from_slice(json).ok()?;
        let are_names = objects.iter().chain(&sets).all(|it| names::is_name(&it.namespace) && names::is_name(&it.name));
        let [objects, sets] = [objects, sets].map(|all| {
            let mut all = Vec::from_iter(all.into_iter().map(Listed::clipped));
            all.sort_by_key(Listed::status_word);
            all
        });
        are_names.then_some(Self { objects, sets, omitted })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(objects: Value) -> Option<Listing> {
        Listing::read(json!({"objects": objects, "later": 1}).to_string().as_bytes())
    }

    #[test]
    fn a_halted_set_needs_attention_and_is_checked_as_objects_are() {
        let read = |name: &str| {
            let set = json!({"namespace": "n", "name": name, "status": StatusWord::Halted.word()});
            Listing::read(json!({"objects": [], "sets": [set]}).to_string().as_bytes())
        };
        assert_eq!(read("infra").unwrap().needing_attention(), 1);
        assert!(read("../sign-out").is_none());
    }

    #[test]
    fn an_answer_is_bounded_and_has_only_names_in_its_links() {
        let object =
            json!({"namespace": "n", "name": "app", "status": "New", "message": "a".repeat(9_000), "review": "../a"});
        let listed = read(json!([object])).unwrap().objects.remove(0);
        assert!(listed.message.len() <= 300 && listed.review.is_none() && listed.needs_attention());
        assert!(read(json!([{"namespace": "n", "name": "../../sign-out"}])).is_none());
        assert!(read(Value::from(vec![json!({"namespace": "n", "name": "app"}); MOST_OBJECTS + 1])).is_none());
    }
}
