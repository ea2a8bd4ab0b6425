use std::collections::VecDeque;

use k8s_openapi::api::core::v1::ConfigMap;
use proptest::prelude::*;

use super::*;

fn key() -> ObjectKey {
    ObjectKey::new("team", "values")
}

fn map(version: u64) -> ConfigMap {
    let (namespace, name) = (Some(key().namespace), Some(key().name));
    ConfigMap {
        metadata: ObjectMeta { namespace, name, resource_version: Some(version.to_string()), ..Default::default() },
        data: Some([("value".into(), version.to_string())].into()),
        ..Default::default()
    }
}

fn show(cache: &Cache, namespace: Option<&str>, event: Event<ConfigMap>) {
    cache.follow(namespace, &event, |map| Keep::Whole(map));
}

fn listed() -> Cache {
    let cache = Cache::default();
    show(&cache, None, Event::Init);
    show(&cache, None, Event::InitDone);
    cache
}

fn read(cache: &Cache, found: &ConfigMap) {
    let reading = cache.begin_read::<ConfigMap>(&ObjectKey::of(&found.metadata), true).unwrap();
    cache.end_read(reading, Some((&found.metadata, Some(found))));
}

#[test]
fn nothing_is_known_of_a_namespace_while_its_watch_lists_or_after_the_watches_end() {
    let cache = Cache::default();
    show(&cache, Some("other"), Event::InitDone);
    show(&cache, Some("team"), Event::InitApply(map(1)));
    assert!(cache.get::<ConfigMap>(&key()).is_none());
    show(&cache, Some("team"), Event::InitDone);
    show(&cache, Some("other"), Event::Init);
    assert_eq!(cache.get(&key()), Some(Some(map(1))));

    // The resource was deleted while the watch was down.
    show(&cache, Some("team"), Event::Init);
    show(&cache, Some("team"), Event::InitDone);
    assert!(cache.get::<ConfigMap>(&key()).is_none());

    show(&cache, Some("team"), Event::Apply(map(2)));
    cache.clear();
    assert!(cache.get::<ConfigMap>(&key()).is_none() && cache.begin_read::<ConfigMap>(&key(), true).is_none());
}

#[test]
fn a_resource_with_the_label_of_a_blob_is_never_kept() {
    let (cache, mut labelled) = (listed(), map(2));
    labelled.metadata.labels = Some([(BLOB_LABEL.into(), "log".into())].into());
    read(&cache, &map(1));
    // A watch shows a resource that leaves its selector as deleted.
    cache.follow::<ConfigMap, _>(None, &Event::Delete(map(2)), |_| Keep::Version);
    read(&cache, &labelled);
    assert!(cache.get::<ConfigMap>(&key()).is_none() && cache.version_of::<ConfigMap>(&key()).is_none());
}

#[test]
fn a_write_is_known_before_its_watch_event_and_does_not_undo_a_deletion() {
    let cache = listed();
    show(&cache, None, Event::Apply(map(1)));
    cache.wrote(&map(3));
    show(&cache, None, Event::Apply(map(2)));
    assert_eq!(cache.get(&key()), Some(Some(map(3))));
    show(&cache, None, Event::Delete(map(5)));
    [3, 4].into_iter().for_each(|version| cache.wrote(&map(version)));
    assert!(cache.get::<ConfigMap>(&key()).is_none());
}

#[test]
fn a_listing_from_before_a_write_does_not_bring_back_the_older_version() {
    let cache = listed();
    show(&cache, None, Event::Init);
    cache.wrote(&map(2));
    show(&cache, None, Event::InitApply(map(1)));
    show(&cache, None, Event::InitDone);
    assert!(cache.get::<ConfigMap>(&key()).is_none());
    show(&cache, None, Event::Apply(map(2)));
    assert_eq!(cache.get(&key()), Some(Some(map(2))));
}

#[test]
fn reads_keep_content_within_the_budget_and_versions_beyond_it() {
    let cache = listed();
    let numbered = |number: usize, bytes: usize| {
        let mut map = map(1);
        let noise = (0..bytes / 64).map(|part| nigari_util::digest::sha256(format!("{number}/{part}")));
        (map.metadata.name, map.data) = (Some(number.to_string()), Some([("value".into(), noise.collect())].into()));
        map
    };
    let has_content = |number: usize| cache.get::<ConfigMap>(&ObjectKey::new("team", number.to_string())).is_some();
    read(&cache, &numbered(0, LARGEST));
    (1..200).for_each(|number| read(&cache, &numbered(number, LARGEST - 1_024)));
    assert_eq!([0, 1, 199].map(has_content), [false, true, false]);
    assert_eq!(cache.version_of::<ConfigMap>(&ObjectKey::new("team", "199")), Some(Some("1".into())));

    cache.retain::<ConfigMap>(|key| key.name == "199");
    read(&cache, &numbered(199, LARGEST - 1_024));
    assert_eq!([1, 199].map(has_content), [false, true]);
}

/// One resource whose watch sees only metadata. Reads and watch events are delayed at random.
#[derive(Default)]
struct History {
    stored: Option<ConfigMap>,
    version: u64,
    events: VecDeque<Event<ConfigMap>>,
    asked: Vec<Reading>,
    answered: Vec<(Reading, Option<ConfigMap>)>,
}

impl History {
    fn step(&mut self, cache: &Cache, choice: u8, pick: prop::sample::Index) {
        self.version += 1;
        match choice {
            0 => self.events.push_back(Event::Apply(self.stored.insert(map(self.version)).clone())),
            1 => self.events.extend(self.stored.take().map(|_| Event::Delete(map(self.version)))),
            2 | 3 => self.asked.extend(cache.begin_read::<ConfigMap>(&key(), true)),
            4 | 5 if !self.asked.is_empty() => {
                self.answered.push((self.asked.swap_remove(pick.index(self.asked.len())), self.stored.clone()));
            }
            6 | 7 if !self.answered.is_empty() => {
                let (reading, found) = self.answered.swap_remove(pick.index(self.answered.len()));
                cache.end_read(reading, found.as_ref().map(|map| (&map.metadata, (choice == 6).then_some(map))));
            }
            8 if pick.index(4) == 0 => cache.retain::<ConfigMap>(|_| false),
            _ => self.deliver(cache, pick.index(8) > 0),
        }
    }

    fn deliver(&mut self, cache: &Cache, is_named: bool) {
        if let Some(event) = self.events.pop_front() {
            cache.follow::<ConfigMap, _>(None, &event, |_| if is_named { Keep::Version } else { Keep::Nothing });
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3_000))]

    #[test]
    fn once_the_watch_has_caught_up_every_answer_is_the_api_servers(
        steps in prop::collection::vec((0..11u8, any::<prop::sample::Index>()), 0..60),
    ) {
        let (cache, mut history) = (listed(), History::default());
        for (choice, pick) in steps {
            history.step(&cache, choice, pick);
            if history.events.is_empty() {
                let version = history.stored.as_ref().and_then(|map| map.metadata.resource_version.clone());
                prop_assert!(cache.get(&key()).is_none_or(|cached| cached == history.stored));
                prop_assert!(cache.version_of::<ConfigMap>(&key()).is_none_or(|cached| cached == version));
            }
        }
    }
}
