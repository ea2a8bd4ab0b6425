//! The large providers that the mirror also keeps in the form of `repack`. A provider is repacked in the background
//! after its zip file was first served, so no run waits for that.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use nigari_model::provider::Provider;
use nigari_protocol::RepackedProvider;
use parking_lot::Mutex;
use semver::Version;
use tokio::{fs::File, sync::Semaphore, task::spawn_blocking};

use super::{Architecture, Error, Result, cache::Cache, downloads::archive_key, repack::Zip};

/// The engine unpacks a smaller provider in a moment.
const LEAST_BYTES: u64 = 32 << 20;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    pub provider: Provider,
    pub version: Version,
    pub architecture: Architecture,
    /// Of the zip file.
    pub sha256: String,
}

pub struct Repacked {
    cache: Arc<Cache>,
    /// The `h1:` hash of each release. `None` while it is being repacked, and if it is not to be.
    hashes: Mutex<BTreeMap<Release, Option<String>>>,
    /// One at a time, as each takes a core, and disk space beyond the cache's budget.
    turn: Semaphore,
}

fn key(sha256: &str) -> String {
    format!("repacked {sha256}")
}

impl Repacked {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self { cache, hashes: Mutex::default(), turn: Semaphore::new(1) }
    }

    pub async fn list(&self, architecture: &Architecture) -> Vec<RepackedProvider> {
        let describe = |(release, hash): (&Release, &Option<String>)| {
            Some(RepackedProvider {
                files_hash: hash.as_ref().filter(|_| release.architecture == *architecture)?.clone(),
                address: release.provider.to_string(),
                version: release.version.to_string(),
                sha256: release.sha256.clone(),
            })
        };
        let (known, mut kept) = (Vec::from_iter(self.hashes.lock().iter().filter_map(describe)), Vec::new());
        for provider in known {
            if self.cache.has(&key(&provider.sha256)).await {
                kept.push(provider);
            }
        }
        kept
    }

    pub async fn open(&self, sha256: &str) -> Option<File> {
        self.cache.find(&key(sha256)).await
    }

    /// Repacks a release whose zip file is in the cache, unless that was done or tried before.
    pub async fn ensure(self: Arc<Self>, release: Release) {
        let is_kept = self.cache.has(&key(&release.sha256)).await;
        {
            let mut hashes = self.hashes.lock();
            if hashes.get(&release).is_some_and(|hash| hash.is_none() || is_kept) {
                return;
            }
            hashes.insert(release.clone(), None);
        }
        let Release { provider, version, .. } = &release;
        match self.repack(&release.sha256).await {
            Ok(None) => {}
            Ok(hash) => {
                self.hashes.lock().insert(release.clone(), hash);
                tracing::info!("repacked {provider} {version}");
            }
            Err(why) => tracing::info!("{provider} {version} is served only as a zip file: {why}"),
        }
    }

    /// `None` for a small provider.
    async fn repack(&self, sha256: &str) -> Result<Option<String>> {
        let (budget, _turn) = (self.cache.budget, self.turn.acquire().await);
        let file = self.cache.find(&archive_key(sha256)).await.ok_or_else(|| Error::new("it was evicted"))?;
        let zip_size = file.metadata().await?.len();
        let file = file.into_std().await;
        let zip = blocking(|| Zip::open(file)).await?;
        if zip.unpacked_size() < LEAST_BYTES {
            return Ok(None);
        }
        // Otherwise the two forms could evict each other at every run.
        let no_room = move || format!("the cache has no room for both forms: raise {}", budget.setting);
        if zip_size > budget.bytes / 4 {
            return Err(Error::new(no_room()));
        }
        let hash = Arc::new(OnceLock::new());
        let found = Arc::clone(&hash);
        let fill = move |path: PathBuf| {
            blocking(move || {
                let _ = found.set(zip.repack(&path)?);
                anyhow::ensure!(path.metadata()?.len() <= budget.bytes / 2, no_room());
                Ok(())
            })
        };
        self.cache.replace(&key(sha256), fill).await?;
        Ok(hash.get().cloned())
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.unwrap_or_else(|panic| Err(panic.into())).map_err(|why| Error::new(format!("{why:#}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::mirror::{cache::Budget, repack::tests::zip_of};

    fn architecture(name: &str) -> Architecture {
        Architecture::new(name).unwrap()
    }

    async fn store(cache: &Arc<Cache>, key: &str, bytes: Vec<u8>) {
        cache.replace(key, |path| async { Ok(std::fs::write(path, bytes)?) }).await.unwrap();
    }

    /// Serves a zip file that has a program of this size, and returns the kinds of the providers that are then listed.
    async fn serve(repacked: &Arc<Repacked>, kind: &str, size: u64) -> Vec<String> {
        store(&repacked.cache, &archive_key(kind), zip_of(&[("program", 0o100_755, &vec![0; size as usize])])).await;
        let (provider, version) = (Provider::new("a.test", "n", kind).unwrap(), Version::new(1, 0, 0));
        let release = Release { provider, version, architecture: architecture("amd64"), sha256: kind.into() };
        Arc::clone(repacked).ensure(release).await;
        repacked.list(&architecture("amd64")).await.into_iter().map(|it| it.address.replace("a.test/n/", "")).collect()
    }

    #[tokio::test]
    async fn only_a_large_provider_is_listed_and_only_while_the_cache_has_it() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), Budget { bytes: 2 << 20, setting: "" });
        let repacked = Arc::new(Repacked::new(Arc::clone(&cache)));
        assert!(serve(&repacked, "small", 1 << 10).await.is_empty());
        assert_eq!(serve(&repacked, "large", LEAST_BYTES).await, ["large"]);
        assert!(repacked.open("large").await.is_some() && repacked.list(&architecture("arm64")).await.is_empty());

        store(&cache, "the whole budget", vec![0; 2 << 20]).await;
        assert!(repacked.open("large").await.is_none() && repacked.list(&architecture("amd64")).await.is_empty());
        assert_eq!(serve(&repacked, "large", LEAST_BYTES).await, ["large"]);
    }

    #[tokio::test]
    async fn a_cache_without_room_for_both_forms_keeps_the_zip_file() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), Budget { bytes: 100 << 10, setting: "" });
        assert!(serve(&Arc::new(Repacked::new(Arc::clone(&cache))), "large", LEAST_BYTES).await.is_empty());
        assert!(cache.has(&archive_key("large")).await);
    }
}
