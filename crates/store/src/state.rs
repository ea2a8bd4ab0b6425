//! State, kept exactly as the engines' own `kubernetes` backend keeps it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{NamespaceResourceScope, api::core::v1::Secret};
use kube::{Api, Client, Resource, ResourceExt, api::ListParams, core::ObjectMeta};
use nigari_api::{
    names::{ORIGIN_LABEL, ObjectKey},
    run::TerraformRun,
    run_inputs::StateName,
};
use nigari_model::lineage::StateSummary;
use nigari_util::gzip::SECRET_LIMIT;

use crate::{
    Error, Locks, Result, SecretValues, StoredState, Versions,
    cluster::Cluster,
    one_key, pairs, remove, save,
    stored_state::{SUFFIX_LABEL, WORKSPACE_LABEL, labels},
    take_key,
};

const KEY: &str = "tfstate";
/// `<writer>/<sequence>` of our last write.
const WRITE_ANNOTATION: &str = "nigari.dev/write";

/// Terraform's names for the pieces of split state.
pub fn part_name(name: &StateName, index: usize) -> String {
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
    let (mut packed, mut origin, mut resource_versions) = (Vec::new(), None, Vec::new());
    for index in 0.. {
        let Some(mut secret) = secrets.get_opt(&part_name(name, index)).await? else { break };
        check_identity(&secret, name)?;
        origin = origin.or(secret.labels().get(ORIGIN_LABEL).cloned());
        resource_versions.extend(secret.resource_version());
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
        let advice = "restore it with `nigari state restore NAME`";
        Error::Unusable(format!("The state in the Secret {} cannot be read ({error}): {advice}", name.secret()))
    };
    Ok(Some(StoredState { origin, resource_versions, ..StoredState::new(packed).await.map_err(unreadable)? }))
}

/// State, with its locks and versions. None of these needs the installation's keys, so the command line can use them.
#[derive(Clone)]
pub struct States {
    cluster: Cluster,
    pub locks: Locks,
    pub versions: Versions,
    pub secret_values: SecretValues,
}

impl States {
    pub fn new(client: Client, controller_namespace: &str) -> Self {
        let cluster = Cluster { client, controller_namespace: controller_namespace.into() };
        Self {
            locks: Locks { cluster: cluster.clone() },
            versions: Versions { cluster: cluster.clone() },
            secret_values: SecretValues { cluster: cluster.clone() },
            cluster,
        }
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, namespace: &str) -> Api<K> {
        self.cluster.api(namespace)
    }

    pub async fn load(&self, namespace: &str, name: &StateName) -> Result<Option<StoredState>> {
        read_state(&self.api(namespace), name).await
    }

    /// The first piece, if others should follow it.
    async fn first_of_several(&self, namespace: &str, name: &StateName) -> Result<Option<Vec<u8>>> {
        let first = self.api::<Secret>(namespace).get_opt(&name.secret()).await?;
        let first = first.filter(|first| check_identity(first, name).is_ok());
        Ok(first.and_then(|mut first| take_key(&mut first, KEY)).filter(|part| part.len() == SECRET_LIMIT))
    }

    /// The caller must hold the lock. The write is dropped if `writer` has already stored a later sequence number.
    pub async fn save(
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
            // Surplus pieces can exist if an earlier attempt at this write stopped before removing them, or if a
            // deletion removed only the first piece.
            may_have_surplus = last_write.is_some_and(|(by, _)| by == writer)
                || take_key(&mut secret, KEY).is_none_or(|old| old.len() == SECRET_LIMIT);
            secret.labels_mut().extend(shared_labels);
            shared_labels = secret.labels().clone();
            let write = format!("{writer}/{sequence}");
            secret.annotations_mut().extend(pairs([("encoding", "gzip"), (WRITE_ANNOTATION, &write)]));
            secret.data.get_or_insert_default().extend(one_key(KEY, part).into_iter().flatten());
            save(&secrets, &secret).await?;
        }
        if may_have_surplus {
            self.remove_parts(namespace, name, packed.len().div_ceil(SECRET_LIMIT)).await?;
        }
        Ok(())
    }

    /// Removes the pieces from `first` on, the last one first, so that a crash leaves no piece behind a gap.
    pub async fn remove_parts(&self, namespace: &str, name: &StateName, first: usize) -> Result<()> {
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

    /// For a state whose write was interrupted, the version that was being written. The first piece is written first
    /// and holds the serial, so a version that starts with that piece is the same state.
    pub async fn interrupted_write(&self, owner: &ObjectKey, name: &StateName) -> Result<Option<StoredState>> {
        let Some(start) = self.first_of_several(&owner.namespace, name).await? else { return Ok(None) };
        for version in self.versions.list(owner, name).await?.iter().take(3) {
            match self.versions.read(&owner.namespace, version).await {
                Ok(whole) if whole.packed.starts_with(&start) => return Ok(Some(whole)),
                Err(error @ Error::Kube(_)) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Saves the last checkpoint of an apply whose runner died between the write of the version and that of the state.
    /// The run still holds the lock. Tells whether there was one to save.
    pub async fn finish_checkpoint(&self, run: &TerraformRun) -> Result<bool> {
        let (owner, name) = (run.object_key(), &run.spec.inputs.state);
        let newest = self.versions.list(&owner, name).await?.into_iter().next();
        let Some(version) = newest.filter(|it| it.series.as_deref() == Some(run.id())) else { return Ok(false) };
        if let Some(stored) = self.load(&owner.namespace, name).await? {
            let is_behind =
                |it: StateSummary| it.lineage == version.summary.lineage && it.serial < version.summary.serial;
            if !stored.summary().await.is_some_and(is_behind) {
                return Ok(false);
            }
        }
        let state = self.versions.read(&owner.namespace, &version).await?;
        // Use the highest sequence number, so that an earlier write which is still in flight is dropped.
        self.save(&owner.namespace, name, &state.packed, (run.id(), u64::MAX), &run.spec.inputs.state_labels).await?;
        Ok(true)
    }

    /// Labels state that was adopted, and that no apply by nigari has written.
    pub async fn set_origin(&self, namespace: &str, name: &StateName, origin: &str) -> Result<()> {
        let secrets = self.api::<Secret>(namespace);
        let mut first = secrets.get(&name.secret()).await?;
        first.labels_mut().insert(ORIGIN_LABEL.into(), origin.into());
        save(&secrets, &first).await.map(drop)
    }

    /// The states of this workspace that the same source and path made.
    pub async fn with_origin(&self, namespace: &str, workspace: &str, origin: &str) -> Result<Vec<StateName>> {
        let selector = format!("{ORIGIN_LABEL}={origin},{WORKSPACE_LABEL}={workspace}");
        let found = self.api::<Secret>(namespace).list_metadata(&ListParams::default().labels(&selector)).await?;
        let suffixes = BTreeSet::from_iter(found.iter().filter_map(|part| part.labels().get(SUFFIX_LABEL).cloned()));
        Ok(suffixes
            .into_iter()
            .map(|suffix| StateName { workspace: workspace.into(), suffix, own_backend: false })
            .collect())
    }
}
