//! State, locks and blobs in Secrets, and the writes to runs that the controller and the gateway share.
//!
//! [`Store`] has one field for each kind of thing that is stored, and each of those types is in a file of its own.

mod blobs;
pub mod bucket;
pub mod cache;
pub mod client;
mod cluster;
pub mod crds;
pub mod format;
mod history;
mod installation;
mod keys;
mod locks;
mod logs;
mod nesting;
mod proxy;
mod readable;
mod reader;
mod runs;
mod secrets_in_state;
mod state;
mod store;
mod stored_state;
mod versions;

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, NamespaceResourceScope, api::core::v1::Secret};
use kube::{Api, Client, Resource, api::PostParams};

pub use crate::{
    blobs::{BLOB_LABEL, BlobKind, Blobs, OWNER_LABEL, owner_id},
    history::{Histories, History},
    keys::Keys,
    locks::Locks,
    logs::Logs,
    readable::ReadablePlans,
    reader::{ReadFrom, Reader},
    runs::{Runs, replace_finalizers, replace_status},
    secrets_in_state::SecretValues,
    state::{States, part_name as state_part_name, read_state},
    store::{Store, read_blob, read_log},
    stored_state::StoredState,
    versions::{Version, Versions},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    /// What is stored cannot be used, and trying again will not help.
    #[error("{0}")]
    Unusable(String),
    /// The bucket is down or refuses access. Its content may be intact.
    #[error("{0}")]
    Bucket(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Someone else wrote first.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Kube(kube::Error::Api(status)) if status.code == 409)
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Kube(error) if is_forbidden(error))
    }

    pub fn is_namespace_terminating(&self) -> bool {
        let Self::Kube(kube::Error::Api(status)) = self else { return false };
        status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "NamespaceTerminating")
    }

    /// The message of a permanent refusal. `None` for an error that may be transient.
    pub fn refusal(&self) -> Option<&str> {
        match self {
            Self::Kube(kube::Error::Api(status)) if [400, 403, 413, 422].contains(&status.code) => {
                Some(&status.message)
            }
            Self::Kube(_) | Self::Bucket(_) => None,
            Self::Unusable(message) => Some(message),
        }
    }
}

/// An API for one namespace, or for all namespaces if `namespace` is `None`.
pub fn api_in<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(
    client: Client,
    namespace: Option<&str>,
) -> Api<K> {
    match namespace {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    }
}

pub fn is_forbidden(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403)
}

pub type Data = BTreeMap<String, Vec<u8>>;

pub fn plain(data: Option<BTreeMap<String, ByteString>>) -> Data {
    data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()
}

fn take_key(secret: &mut Secret, key: &str) -> Option<Vec<u8>> {
    Some(secret.data.as_mut()?.remove(key)?.0)
}

fn one_key(key: &str, bytes: &[u8]) -> Option<BTreeMap<String, ByteString>> {
    Some(BTreeMap::from([(key.to_owned(), ByteString(bytes.to_vec()))]))
}

fn pairs<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// Creates `object`, or replaces it if it carries a resource version.
pub async fn save<K>(api: &Api<K>, object: &K) -> Result<K>
where
    K: Resource + Clone + serde::Serialize + serde::de::DeserializeOwned + std::fmt::Debug,
{
    Ok(match (&object.meta().resource_version, &object.meta().name) {
        (Some(_), Some(name)) => api.replace(name, &PostParams::default(), object).await?,
        _ => api.create(&PostParams::default(), object).await?,
    })
}

/// Deletes an object that may be gone already.
pub async fn remove<K>(api: &Api<K>, name: &str) -> Result<()>
where
    K: Clone + serde::de::DeserializeOwned + std::fmt::Debug,
{
    api.delete_opt(name, &kube::api::DeleteParams::default()).await?;
    Ok(())
}
