//! Fetching through the cache, which providers and engines share.

use std::{io, path::Path, sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use tokio::{fs::File, io::AsyncReadExt};

use super::{
    Result,
    cache::{Budget, Cache},
    fetch::Fetcher,
};

/// For lists of versions. It is short, as a lock file may name a version that has only just come out.
pub const LIST_AGE: Duration = Duration::from_secs(10);
pub const FOREVER: Duration = Duration::MAX;

pub struct Downloads {
    pub cache: Arc<Cache>,
    pub fetcher: Fetcher,
}

impl Downloads {
    pub fn new(folder: &Path, budget: Budget) -> Self {
        Self { cache: Cache::new(folder.into(), budget), fetcher: Fetcher::default() }
    }

    /// The cached result of `make`, refreshed when it is older than `age`. If refreshing fails, the old result is used.
    pub async fn remember<T, F>(&self, key: String, age: Duration, make: F) -> Result<T>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let fill = |path| async {
            let json = serde_json::to_vec(&make.await?).map_err(io::Error::other)?;
            Ok(tokio::fs::write(path, json).await?)
        };
        let mut json = Vec::new();
        self.cache.get(&key, age, fill).await?.read_to_end(&mut json).await?;
        Ok(serde_json::from_slice(&json).map_err(io::Error::other)?)
    }

    /// The archive with this checksum. `locate` is awaited only if it has to be fetched.
    pub async fn archive<F>(self: &Arc<Self>, sha256: String, locate: F) -> Result<File>
    where
        F: Future<Output = Result<url::Url>> + Send + 'static,
    {
        let (downloads, key) = (Arc::clone(self), archive_key(&sha256));
        let fill = |path: std::path::PathBuf| async move {
            downloads.fetcher.download(&locate.await?, &sha256, downloads.cache.budget, &path).await
        };
        self.cache.get(&key, FOREVER, fill).await
    }
}

pub fn archive_key(sha256: &str) -> String {
    format!("archive {sha256}")
}

/// The checksum that a `SHA256SUMS` file gives for `name`.
pub fn listed_checksum(sums: &[u8], name: &str) -> Option<String> {
    let lines = str::from_utf8(sums).ok()?.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
    let mut found = lines.filter(|(_, file)| file.trim_start_matches([' ', '\t', '*']) == name);
    found.next().map(|(sum, _)| sum.to_ascii_lowercase()).filter(|sum| hex::decode(sum).is_ok_and(|it| it.len() == 32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_is_found_by_the_whole_name() {
        let (one, two) = ("a".repeat(64), "B".repeat(64));
        let sums = format!("{one}  x.zip.sig\r\n\r\n{two} *x.zip\r\n12  short.zip\n");
        let found = ["x.zip", "zip", "short.zip"].map(|name| listed_checksum(sums.as_bytes(), name));
        assert_eq!(found, [Some("b".repeat(64)), None, None]);
    }
}
