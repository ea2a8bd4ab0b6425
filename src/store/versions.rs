//! Whole copies of state in the controller's namespace, which outlive a torn write or a deleted namespace.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::Secret;
use kube::{ResourceExt, api::ListParams, core::PartialObjectMeta};

use super::{BLOB_LABEL, BlobKind, OWNER_LABEL, Result, Store, owner_id, pairs, remove};
use crate::api::{
    inputs::{BlobRef, StateName},
    names::ObjectKey,
};

const STATE_ANNOTATION: &str = "nigari.dev/state";
const KEPT_AT_ANNOTATION: &str = "nigari.dev/kept-at";
/// Copies of one series replace one another.
const SERIES_ANNOTATION: &str = "nigari.dev/series";
const MOST_SERIES: usize = 3;

impl Store {
    /// An apply's writes form one `series`. The state that a run starts from is a series by itself.
    pub async fn keep_version(&self, owner: &ObjectKey, name: &StateName, series: &str, packed: &[u8]) -> Result<()> {
        let now = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
        let annotations =
            pairs([(STATE_ANNOTATION, &name.secret()), (KEPT_AT_ANNOTATION, &now), (SERIES_ANNOTATION, series)]);
        let kept = self.put_annotated_blob(BlobKind::State, owner, packed, annotations).await?;
        self.remove_all(surplus(self.versions(owner, name).await?, &kept)).await
    }

    pub async fn forget_versions(&self, owner: &ObjectKey, name: &StateName) -> Result<()> {
        self.remove_all(self.versions(owner, name).await?.iter().map(ResourceExt::name_any).collect()).await
    }

    async fn versions(&self, owner: &ObjectKey, name: &StateName) -> Result<Vec<PartialObjectMeta<Secret>>> {
        let selector = format!("{OWNER_LABEL}={},{BLOB_LABEL}={}", owner_id(owner), BlobKind::State.word());
        let mut parts = self.api::<Secret>(&self.home).list_metadata(&ListParams::default().labels(&selector)).await?;
        parts.items.retain(|part| part.annotations().get(STATE_ANNOTATION) == Some(&name.secret()));
        Ok(parts.items)
    }

    async fn remove_all(&self, names: Vec<String>) -> Result<()> {
        for name in names {
            remove(&self.api::<Secret>(&self.home), &name).await?;
        }
        Ok(())
    }
}

/// The Secrets of all but `kept` and the newest copy of each of the newest series.
fn surplus(mut parts: Vec<PartialObjectMeta<Secret>>, kept: &BlobRef) -> Vec<String> {
    let annotation = |part: &PartialObjectMeta<Secret>, key: &str| part.annotations().get(key).cloned();
    let blob_of = |part: &PartialObjectMeta<Secret>| part.name_any().rsplit_once('-').map(|(blob, _)| blob.to_owned());
    parts.sort_by_cached_key(|part| std::cmp::Reverse(annotation(part, KEPT_AT_ANNOTATION)));
    let (mut series, mut wanted) = (HashSet::new(), HashSet::from([Some(kept.name.clone())]));
    for part in &parts {
        if series.len() < MOST_SERIES && series.insert(annotation(part, SERIES_ANNOTATION)) {
            wanted.insert(blob_of(part));
        }
    }
    parts.iter().filter(|part| !wanted.contains(&blob_of(part))).map(ResourceExt::name_any).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_copy_of_the_newest_series_is_kept_whole() {
        let part = |(name, series, time): (&str, &str, &str)| {
            let mut part = PartialObjectMeta::<Secret>::default();
            part.metadata.name = Some(name.into());
            part.metadata.annotations = Some(pairs([(SERIES_ANNOTATION, series), (KEPT_AT_ANNOTATION, time)]));
            part
        };
        let parts = [("a-0", "w", "1"), ("b-0", "x", "2"), ("b-1", "x", "2"), ("c-0", "y", "3"), ("d-0", "z", "4")];
        let parts = parts.into_iter().chain([("e-0", "z", "5"), ("e-1", "z", "5")]).map(part).collect();
        assert_eq!(surplus(parts, &BlobRef { name: "e".into(), ..BlobRef::default() }), ["d-0", "a-0"]);
    }
}
