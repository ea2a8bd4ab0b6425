//! State, kept exactly as the engines' own `kubernetes` backend keeps it.

use std::{collections::BTreeMap, io::BufReader};

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt, core::ObjectMeta};
use serde::{Deserialize, de::IgnoredAny};

use super::{Error, Result, Store, one_key, pairs, remove, save, take_key};
use crate::api::{
    gzip::{self, SECRET_LIMIT},
    inputs::StateName,
};

const KEY: &str = "tfstate";
const SUFFIX_LABEL: &str = "tfstateSecretSuffix";
const WORKSPACE_LABEL: &str = "tfstateWorkspace";
/// `<run uid>/<sequence>` of our last write.
const WRITE_ANNOTATION: &str = "nigari.dev/write";

pub struct StoredState {
    pub packed: Vec<u8>,
    /// Of the unpacked bytes. The engines compare only serials, and would miss an edit.
    pub digest: String,
}

impl StoredState {
    pub async fn new(packed: Vec<u8>) -> std::io::Result<Self> {
        tokio::task::spawn_blocking(|| Ok(Self { digest: gzip::digest(&packed)?, packed })).await?
    }

    /// State that cannot be read, such as encrypted state, is taken to have some.
    pub fn has_resources(&self) -> bool {
        #[derive(Deserialize)]
        struct State {
            resources: Vec<Resource>,
        }
        #[derive(Deserialize)]
        struct Resource {
            mode: String,
            instances: Vec<IgnoredAny>,
        }
        let json = BufReader::new(flate2::bufread::GzDecoder::new(&self.packed[..]));
        let is_real = |resource: &Resource| resource.mode != "data" && !resource.instances.is_empty();
        serde_json::from_reader(json).map_or(true, |state: State| state.resources.iter().any(is_real))
    }
}

pub(super) fn labels(name: &StateName) -> BTreeMap<String, String> {
    pairs([
        ("tfstate", "true"),
        (SUFFIX_LABEL, &name.suffix),
        (WORKSPACE_LABEL, &name.workspace),
        ("app.kubernetes.io/managed-by", "terraform"),
    ])
}

/// Terraform's names for the pieces of split state.
fn part_name(name: &StateName, index: usize) -> String {
    if index == 0 { name.secret() } else { format!("{}-part-{index}", name.secret()) }
}

/// Workspace `a-b` with suffix `c` has the name of workspace `a` with suffix `b-c`, and `x-part-1` that of a piece.
fn check_identity(secret: &Secret, name: &StateName) -> Result<()> {
    let differs = |label, ours: &String| secret.labels().get(label).is_some_and(|theirs| theirs != ours);
    if differs(SUFFIX_LABEL, &name.suffix) || differs(WORKSPACE_LABEL, &name.workspace) {
        let advice = "choose another spec.backendConfig.secretSuffix";
        let secret = secret.name_any();
        return Err(Error::Unusable(format!("The Secret {secret} is of another workspace or suffix: {advice}")));
    }
    Ok(())
}

/// Reads by name, as OpenTofu does: a selector misses state whose labels were lost.
pub async fn read_state(secrets: &Api<Secret>, name: &StateName) -> Result<Option<StoredState>> {
    let mut packed = Vec::new();
    for index in 0.. {
        let Some(mut secret) = secrets.get_opt(&part_name(name, index)).await? else { break };
        check_identity(&secret, name)?;
        let part = take_key(&mut secret, KEY).unwrap_or_default();
        packed.extend_from_slice(&part);
        if part.len() < SECRET_LIMIT {
            break;
        }
    }
    if packed.is_empty() {
        return Ok(None);
    }
    let unreadable = |error| {
        let advice = "restore it as docs/state.md describes";
        Error::Unusable(format!("The state in the Secret {} cannot be read ({error}): {advice}", name.secret()))
    };
    StoredState::new(packed).await.map(Some).map_err(unreadable)
}

impl Store {
    pub async fn load_state(&self, namespace: &str, name: &StateName) -> Result<Option<StoredState>> {
        read_state(&self.api(namespace), name).await
    }

    /// The caller holds the lock. A write that `writer` has since bettered is dropped.
    pub async fn save_state(
        &self,
        namespace: &str,
        name: &StateName,
        packed: &[u8],
        (writer, sequence): (&str, u64),
        more_labels: &BTreeMap<String, String>,
    ) -> Result<()> {
        let secrets = self.api::<Secret>(namespace);
        // Terraform finds the pieces by all of the first one's labels, which may include a user's own.
        let mut shared_labels = more_labels.clone();
        shared_labels.extend(labels(name));
        let mut may_have_surplus = false;
        for (index, part) in packed.chunks(SECRET_LIMIT).enumerate() {
            let metadata = ObjectMeta { name: Some(part_name(name, index)), ..ObjectMeta::default() };
            let found = secrets.get_opt(&part_name(name, index)).await?;
            let mut secret = found.unwrap_or(Secret { metadata, ..Secret::default() });
            check_identity(&secret, name)?;
            let last_write = secret.annotations().get(WRITE_ANNOTATION).and_then(|text| text.split_once('/'));
            if last_write.is_some_and(|(by, number)| by == writer && number.parse().is_ok_and(|n: u64| n > sequence)) {
                return Ok(());
            }
            // A repeated write may have stopped before it removed the pieces that it had no use for.
            may_have_surplus = last_write.is_some_and(|(by, _)| by == writer)
                || take_key(&mut secret, KEY).is_some_and(|old| old.len() == SECRET_LIMIT);
            secret.labels_mut().extend(shared_labels);
            shared_labels = secret.labels().clone();
            let write = format!("{writer}/{sequence}");
            secret.annotations_mut().extend(pairs([("encoding", "gzip"), (WRITE_ANNOTATION, &write)]));
            secret.data.get_or_insert_default().extend(one_key(KEY, part).into_iter().flatten());
            save(&secrets, &secret).await?;
        }
        if may_have_surplus {
            self.remove_surplus_parts(namespace, name, packed.len().div_ceil(SECRET_LIMIT)).await?;
        }
        Ok(())
    }

    /// From the last, so that a crash leaves no piece behind a gap.
    async fn remove_surplus_parts(&self, namespace: &str, name: &StateName, first: usize) -> Result<()> {
        let secrets = self.api::<Secret>(namespace);
        let mut end = first;
        while secrets.get_opt(&part_name(name, end)).await?.is_some_and(|part| check_identity(&part, name).is_ok()) {
            end += 1;
        }
        for index in (first..end).rev() {
            remove(&secrets, &part_name(name, index)).await?;
        }
        Ok(())
    }
}
