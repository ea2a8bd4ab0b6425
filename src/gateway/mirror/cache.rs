//! A cache of files with a size budget. Each file is fetched once, however many callers ask for it.
//!
//! The folder is the only record: a file's modification time is when it was fetched, and its access time is when it was
//! used.

use std::{
    collections::HashMap,
    fs::{self, FileTimes},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::future::{BoxFuture, FutureExt, Shared};
use nigari_util::digest;
use parking_lot::Mutex;
use tokio::{fs::File, sync::OnceCell, task::spawn_blocking, time::timeout};

use super::{Error, Result};

/// How long to wait for a newer file when there is an old one to use.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(3);
/// What the smallest file takes of a disk.
const BLOCK: u64 = 4 << 10;

#[derive(Clone, Copy)]
pub struct Budget {
    pub bytes: u64,
    /// What to raise for more space.
    pub setting: &'static str,
}

pub struct Cache {
    pub budget: Budget,
    whole: PathBuf,
    partial: PathBuf,
    folders: OnceCell<()>,
    making: Mutex<HashMap<String, Shared<BoxFuture<'static, Result<()>>>>>,
    /// Held from evicting files until the new file is in place.
    admitting: Mutex<()>,
}

impl Cache {
    pub fn new(folder: PathBuf, budget: Budget) -> Arc<Self> {
        let (whole, partial) = (folder.join("whole"), folder.join("partial"));
        let (folders, making, admitting) = Default::default();
        Arc::new(Self { budget, whole, partial, folders, making, admitting })
    }

    /// Opens the file for `key`. If there is none that is younger than `age`, `fill` writes one at the path that it is
    /// given. Should that fail or be slow, an older file will do.
    pub async fn get<F>(
        self: &Arc<Self>,
        key: &str,
        age: Duration,
        fill: impl FnOnce(PathBuf) -> F + Send + 'static,
    ) -> Result<File>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let name = digest::sha256(key);
        match self.open(&name).await {
            Some((file, old)) if old < age => return Ok(file),
            Some((file, _)) => {
                if timeout(REFRESH_TIMEOUT, self.make_once(&name, age, fill)).await != Ok(Ok(())) {
                    return Ok(file);
                }
            }
            None => self.make_once(&name, age, fill).await?,
        }
        let crowded_out = || Error::new(format!("the controller's cache is too small: raise {}", self.budget.setting));
        self.open(&name).await.map(|(file, _)| file).ok_or_else(crowded_out)
    }

    /// Opens the file for `key`, if there is one.
    pub async fn find(&self, key: &str) -> Option<File> {
        self.open(&digest::sha256(key)).await.map(|(file, _)| file)
    }

    /// This does not count as a use of the file.
    pub async fn has(&self, key: &str) -> bool {
        tokio::fs::try_exists(self.whole.join(digest::sha256(key))).await.unwrap_or(false)
    }

    /// Has `fill` write the file for `key`, whether or not there is one.
    pub async fn replace<F>(self: &Arc<Self>, key: &str, fill: impl FnOnce(PathBuf) -> F + Send + 'static) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.make_once(&digest::sha256(key), Duration::ZERO, fill).await
    }

    /// Returns the file and its age. An open file stays readable if it is evicted.
    async fn open(&self, name: &str) -> Option<(File, Duration)> {
        let path = self.whole.join(name);
        let open = || {
            let file = fs::File::open(path).ok()?;
            let _ = file.set_times(FileTimes::new().set_accessed(SystemTime::now()));
            let age = file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
            Some((File::from_std(file), age))
        };
        spawn_blocking(open).await.ok()?
    }

    /// Callers share one attempt, and its failure too. The attempt is a task, so it continues for other callers if one
    /// is cancelled.
    fn make_once<F>(
        self: &Arc<Self>,
        name: &str,
        age: Duration,
        fill: impl FnOnce(PathBuf) -> F + Send + 'static,
    ) -> Shared<BoxFuture<'static, Result<()>>>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let start = || {
            let (cache, name) = (Arc::clone(self), name.to_owned());
            let attempt = tokio::spawn(Arc::clone(self).make(name.clone(), age, fill));
            // A second task, so that even a panic cannot leave the name in progress.
            let ending = tokio::spawn(async move {
                let result = attempt.await;
                let _ = tokio::fs::remove_file(cache.partial.join(&name)).await;
                cache.making.lock().remove(&name);
                result
            });
            ending.map(|ended| ended.flatten().map_err(io::Error::other)?).boxed().shared()
        };
        self.making.lock().entry(name.into()).or_insert_with(start).clone()
    }

    async fn make<F>(self: Arc<Self>, name: String, age: Duration, fill: impl FnOnce(PathBuf) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        // Another attempt may have ended since the caller looked.
        if self.open(&name).await.is_some_and(|(_, old)| old < age) {
            return Ok(());
        }
        let prepare = || async {
            let _ = tokio::fs::remove_dir_all(&self.partial).await;
            tokio::fs::create_dir_all(&self.partial).await?;
            tokio::fs::create_dir_all(&self.whole).await
        };
        self.folders.get_or_try_init(prepare).await?;
        let partial = self.partial.join(&name);
        fill(partial.clone()).await.inspect_err(|error| tracing::warn!("the mirror could not fetch: {error}"))?;
        Ok(spawn_blocking(move || self.admit(&partial, &name)).await.map_err(io::Error::other)??)
    }

    /// Evicts what has gone unused the longest, until `partial` fits. Blocks.
    fn admit(&self, partial: &Path, name: &str) -> io::Result<()> {
        let file = fs::File::open(partial)?;
        // A file that a node's crash left short would be served from then on.
        file.sync_data()?;
        let _alone = self.admitting.lock();
        let mut kept = Vec::new();
        for entry in fs::read_dir(&self.whole)?.flatten().filter(|entry| entry.file_name() != name) {
            let metadata = entry.metadata()?;
            kept.push((metadata.accessed()?, metadata.len().max(BLOCK), entry.path()));
        }
        kept.sort();
        let mut total = file.metadata()?.len().max(BLOCK) + kept.iter().map(|(_, size, _)| size).sum::<u64>();
        for (_, size, path) in kept {
            if total <= self.budget.bytes {
                break;
            }
            fs::remove_file(path)?;
            total -= size;
        }
        file.set_times(FileTimes::new().set_accessed(SystemTime::now()))?;
        fs::rename(partial, self.whole.join(name))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use futures::future::{join_all, pending};
    use tokio::io::AsyncReadExt;

    use super::*;
    use crate::gateway::mirror::downloads::FOREVER;

    /// The file's text, with `text` as what the registry has: nothing, if the registry is down.
    async fn ask(cache: &Arc<Cache>, key: &str, age: Duration, text: Option<&'static str>) -> Result<String> {
        let fill = move |path: PathBuf| async move {
            fs::write(path, text.unwrap_or("half"))?;
            text.map(drop).ok_or(Error::new("down"))
        };
        let mut read = String::new();
        cache.get(key, age, fill).await?.read_to_string(&mut read).await?;
        Ok(read)
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn fifty_callers_cause_one_fetch() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, fetches) =
            (Cache::new(folder.path().into(), Budget { bytes: BLOCK, setting: "" }), Arc::new(AtomicU32::new(0)));
        let callers = (0..50).map(|_| {
            let (cache, fetches) = (cache.clone(), fetches.clone());
            let fill = |path: PathBuf| async move { Ok(fs::write(path, fetches.fetch_add(1, Relaxed).to_string())?) };
            tokio::spawn(async move { cache.get("key", FOREVER, fill).await })
        });
        assert!(join_all(callers).await.iter().all(|file| matches!(file, Ok(Ok(_)))));
        assert_eq!(fetches.load(Relaxed), 1);
    }

    #[tokio::test]
    async fn an_old_file_serves_while_the_registry_is_down_or_silent_and_a_failure_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), Budget { bytes: BLOCK, setting: "" });
        assert_eq!(ask(&cache, "list", Duration::ZERO, None).await, Err(Error::new("down")));
        assert_eq!([&cache.whole, &cache.partial].map(|it| fs::read_dir(it).unwrap().count()), [0, 0]);
        for (fetcher, expected) in [(Some("one"), "one"), (None, "one"), (Some("two"), "two")] {
            assert_eq!(ask(&cache, "list", Duration::ZERO, fetcher).await.unwrap(), expected);
        }
        assert!(cache.get("list", Duration::ZERO, |_| pending()).await.is_ok());
    }

    #[tokio::test]
    async fn what_was_unused_longest_goes_first_even_after_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), Budget { bytes: 3 * BLOCK, setting: "" });
        for key in ["a", "b", "c"] {
            ask(&cache, key, FOREVER, Some(key)).await.unwrap();
        }
        let unused = fs::File::open(cache.whole.join(digest::sha256("b"))).unwrap();
        unused.set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH)).unwrap();
        let cache = Cache::new(folder.path().into(), Budget { bytes: 3 * BLOCK, setting: "" });
        ask(&cache, "d", FOREVER, Some("d")).await.unwrap();
        let kept = join_all(["a", "b", "c", "d"].map(|key| ask(&cache, key, FOREVER, None))).await;
        assert_eq!(String::from_iter(kept.into_iter().flatten()), "acd");
    }
}
