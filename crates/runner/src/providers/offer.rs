//! Offering repacked providers to one init, which still chooses each version and checks each hash itself.
//!
//! The engine asks its sources in order: the network mirror, and then a filesystem mirror that has an empty folder for
//! each repacked provider. When it asks the network mirror about the version that it chose, the runner fills that
//! folder and answers that there is no zip file. If anything is amiss, the engine gets the zip file.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use nigari_model::provider::Provider;
use serde_json::Value;
use tokio::{sync::OnceCell, time::timeout};
use walkdir::WalkDir;

use super::repacked::{Package, Repacked};
use crate::formats::lock_file::{self, LockFile};

/// The providers that init takes from the network mirror.
pub struct Mirrored<'a> {
    pub hosts: &'a [String],
    pub except: BTreeSet<Provider>,
}

pub struct Offer<'a> {
    repacked: Repacked<'a>,
    mirrored: Mirrored<'a>,
    lock_path: PathBuf,
    lock_file: LockFile,
    /// Less than the engine waits for an answer.
    time_limit: Duration,
    /// The gateway is asked only once a provider is needed.
    packages: OnceCell<Vec<Package>>,
    /// The paths of the offered versions that their registries still list.
    listed: RefCell<BTreeSet<String>>,
    /// The providers for which init did not get the usual answer.
    pub used: RefCell<BTreeSet<Provider>>,
}

/// What to tell the engine about a version.
pub enum Answer {
    Usual,
    NoZipFile,
    /// The registry has withdrawn the version, and only the offer made the engine choose it.
    Withdrawn,
}

fn release_path(Package { provider, version, .. }: &Package) -> String {
    format!("{provider}/{version}.json")
}

impl<'a> Offer<'a> {
    /// `None` if the lock file cannot be understood, or the folder cannot be made.
    pub fn new(
        repacked: Repacked<'a>,
        mirrored: Mirrored<'a>,
        working_directory: &Path,
        time_limit: Duration,
    ) -> Option<Self> {
        let lock_path = working_directory.join(lock_file::NAME);
        let lock_file = match fs::read_to_string(&lock_path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => LockFile::parse(String::new())?,
            text => LockFile::parse(text.ok()?)?,
        };
        fs::create_dir_all(repacked.folder).ok()?;
        let (packages, listed, used) = Default::default();
        Some(Self { repacked, mirrored, lock_path, lock_file, time_limit, packages, listed, used })
    }

    pub fn folder(&self) -> &Path {
        self.repacked.folder
    }

    async fn packages(&self) -> &[Package] {
        let offer = async || {
            let mut packages = timeout(self.time_limit, self.repacked.list()).await.unwrap_or_default();
            packages.retain(|package| {
                self.mirrored.hosts.contains(&package.provider.host)
                    && !self.mirrored.except.contains(&package.provider)
                    && fs::create_dir_all(self.repacked.path(package)).is_ok()
            });
            packages
        };
        self.packages.get_or_init(offer).await
    }

    /// Call before an init that may write the lock file: see [`LockFile::with_files_hash`].
    pub async fn complete_lock_file(&mut self) -> io::Result<()> {
        let is_mirrored = |address: &str| {
            self.mirrored.hosts.iter().any(|host| address.split('/').next() == Some(host))
                && self.mirrored.except.iter().all(|other| other.to_string() != address)
        };
        if !self.lock_file.addresses().any(is_mirrored) {
            return Ok(());
        }
        let mut completed = None;
        for package @ Package { provider, version, files_hash, .. } in self.packages().await {
            let latest: &LockFile = completed.as_ref().unwrap_or(&self.lock_file);
            completed =
                latest.with_files_hash(&provider.to_string(), version, &package.zip_hash(), files_hash).or(completed);
        }
        let Some(completed) = completed else { return Ok(()) };
        // The file may be a link, which the engines replace too.
        fs::remove_file(&self.lock_path)?;
        fs::write(&self.lock_path, &completed.text)?;
        self.lock_file = completed;
        Ok(())
    }

    /// Call before the engine gets a list of versions. It reads the filesystem mirror once, after its first list.
    pub async fn note_index(&self, path: &str, index: &[u8]) {
        let index: Value = serde_json::from_slice(index).unwrap_or_default();
        let is_listed = |Package { provider, version, .. }: &&Package| {
            path == format!("{provider}/index.json") && index["versions"].get(version).is_some()
        };
        let packages = self.packages().await;
        self.listed.borrow_mut().extend(packages.iter().filter(is_listed).map(release_path));
    }

    /// `path` is what the engine asks the network mirror for.
    pub async fn answer(&self, path: &str) -> Answer {
        let found = self.packages.get().into_iter().flatten().find(|package| release_path(package) == path);
        let Some(package @ Package { provider, version, files_hash, .. }) = found else { return Answer::Usual };
        let answer = if !self.listed.borrow().contains(path) {
            Answer::Withdrawn
        } else if self.lock_file.accepts_files(&provider.to_string(), version, files_hash)
            && timeout(self.time_limit, self.repacked.install(package)).await == Ok(true)
        {
            Answer::NoZipFile
        } else {
            return Answer::Usual;
        };
        self.used.borrow_mut().insert(provider.clone());
        answer
    }
}

/// The empty folders would tell module code which providers other objects use.
impl Drop for Offer<'_> {
    fn drop(&mut self) {
        let entries = WalkDir::new(self.repacked.folder).contents_first(true).into_iter().flatten();
        entries.for_each(|entry| drop(fs::remove_dir(entry.path())));
    }
}

#[cfg(test)]
mod tests {
    use axum::http::StatusCode;
    use nigari_api::reason::Reason;
    use nigari_protocol::route;
    use serde_json::json;

    use super::*;
    use crate::{
        context::Context,
        tests::{Fixture, refuse},
    };

    /// Lists three providers, and has none of them any more.
    fn forgetful(route: &str, _: usize) -> (StatusCode, String) {
        let listed = ["a.test/n/a", "a.test/n/local", "private.test/n/a"]
            .map(|address| json!({"address": address, "version": "1.0.0", "sha256": "00", "filesHash": "h1:ours"}));
        match route {
            route::REPACKED_PROVIDERS => (StatusCode::OK, json!(listed).to_string()),
            _ => refuse(Reason::InitFailed),
        }
    }

    /// The answer about `a.test/n/a` 1.0.0 if its registry lists `version`, and the folders that the engine finds.
    async fn ask(fixture: &Fixture, version: &str) -> (Answer, usize) {
        let Context { gateway, log, workdir, .. } = &fixture.context;
        let except = BTreeSet::from_iter(Provider::new("a.test", "n", "local"));
        let mirrored = Mirrored { hosts: &["a.test".into()], except };
        let repacked = Repacked { gateway, log, folder: &workdir.providers };
        let offer = Offer::new(repacked, mirrored, &workdir.module, Duration::from_secs(600)).unwrap();
        offer.note_index("a.test/n/a/index.json", json!({"versions": {version: {}}}).to_string().as_bytes()).await;
        let folders = WalkDir::new(offer.folder()).min_depth(5).into_iter().count();
        let answer = offer.answer("a.test/n/a/1.0.0.json").await;
        drop(offer);
        assert!(!workdir.providers.exists());
        (answer, folders)
    }

    #[tokio::test]
    async fn the_engine_gets_the_zip_file_from_an_older_gateway_and_after_an_eviction() {
        let older = Fixture::start(true, |_, _| refuse(Reason::RunnerFailed)).await;
        assert!(matches!(ask(&older, "1.0.0").await, (Answer::Usual, 0)));
        assert!(matches!(ask(&Fixture::start(true, forgetful).await, "1.0.0").await, (Answer::Usual, 1)));
    }

    #[tokio::test]
    async fn a_version_that_its_registry_has_withdrawn_is_not_installed() {
        assert!(matches!(ask(&Fixture::start(true, forgetful).await, "0.9.0").await, (Answer::Withdrawn, 1)));
    }
}
