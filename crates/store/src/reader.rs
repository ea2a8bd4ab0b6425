//! Reading single resources, from the API server or from the leader's [`Cache`].

use std::{fmt::Debug, sync::Arc};

use k8s_openapi::NamespaceResourceScope;
use nigari_api::names::ObjectKey;

use crate::{
    Result,
    cache::{Cache, Cacheable},
    cluster::Cluster,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadFrom {
    ApiServer,
    /// What the cache does not know is read from the API server.
    Cache,
}

#[derive(Clone)]
pub struct Reader {
    pub(crate) cluster: Cluster,
    pub cache: Arc<Cache>,
    pub from: ReadFrom,
}

impl Reader {
    /// For a kind whose watch sees whole resources. Only the API server says that one is missing.
    pub async fn get<K>(&self, namespace: &str, name: &str) -> Result<Option<K>>
    where
        K: Cacheable<Scope = NamespaceResourceScope> + Debug,
    {
        if let Some(found) = self.cached(|cache| cache.get(&ObjectKey::new(namespace, name))) {
            return Ok(found);
        }
        Ok(self.cluster.api(namespace).get_opt(name).await?.inspect(|found| self.cache.update(found)))
    }

    /// For a kind whose watch sees only metadata.
    pub(crate) async fn content<K>(&self, namespace: &str, name: &str) -> Result<Option<K>>
    where
        K: Cacheable<Scope = NamespaceResourceScope> + Debug,
    {
        let key = ObjectKey::new(namespace, name);
        if let Some(found) = self.cached(|cache| cache.get(&key)) {
            return Ok(found);
        }
        let reading = self.cache.begin_read::<K>(&key, self.from == ReadFrom::Cache);
        let found = self.cluster.api::<K>(namespace).get_opt(name).await?;
        if let Some(reading) = reading {
            self.cache.end_read(reading, found.as_ref().map(|found| (found.meta(), Some(found))));
        }
        Ok(found)
    }

    /// The resource version, for a kind whose watch sees only metadata. `None` if the resource does not exist.
    pub async fn version<K>(&self, namespace: &str, name: &str) -> Result<Option<String>>
    where
        K: Cacheable<Scope = NamespaceResourceScope> + Debug,
    {
        let key = ObjectKey::new(namespace, name);
        if let Some(version) = self.cached(|cache| cache.version_of::<K>(&key)) {
            return Ok(version);
        }
        let reading = self.cache.begin_read::<K>(&key, self.from == ReadFrom::Cache);
        let found = self.cluster.api::<K>(namespace).get_metadata_opt(name).await?;
        if let Some(reading) = reading {
            self.cache.end_read::<K>(reading, found.as_ref().map(|found| (&found.metadata, None)));
        }
        Ok(found.map(|found| found.metadata.resource_version.unwrap_or_default()))
    }

    /// The resource version that the cache has, if it knows the resource to exist. This makes no request.
    pub fn cached_version<K: Cacheable>(&self, namespace: &str, name: &str) -> Option<String> {
        self.cache.version_of::<K>(&ObjectKey::new(namespace, name)).flatten()
    }

    fn cached<T>(&self, ask: impl FnOnce(&Cache) -> Option<T>) -> Option<T> {
        match self.from {
            ReadFrom::ApiServer => None,
            ReadFrom::Cache => ask(&self.cache),
        }
    }
}
