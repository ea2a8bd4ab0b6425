//! The large providers that the mirror has repacked. The runner unpacks them several times faster than the engine unpacks
//! a zip file, into a folder of this pod that init knows as a filesystem mirror.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use nigari_model::provider::Provider;
use nigari_protocol::{RepackedProvider, route};
use semver::Version;

use super::unpack;
use crate::{
    gateway::{ARCHITECTURE, Gateway},
    log::Log,
};

pub struct Package {
    pub provider: Provider,
    pub version: String,
    pub files_hash: String,
    sha256: String,
}

impl Package {
    /// `None` unless the names are safe in a path.
    pub fn of(RepackedProvider { address, version, sha256, files_hash }: RepackedProvider) -> Option<Self> {
        let [host, namespace, kind] = Vec::from_iter(address.split('/'))[..] else { return None };
        let version = Version::parse(&version).ok()?.to_string();
        Some(Self { provider: Provider::new(host, namespace, kind)?, version, files_hash, sha256 })
    }

    pub fn zip_hash(&self) -> String {
        format!("zh:{}", self.sha256)
    }
}

#[derive(Clone, Copy)]
pub struct Repacked<'a> {
    pub gateway: &'a Gateway,
    pub log: &'a Log,
    pub folder: &'a Path,
}

impl Repacked<'_> {
    /// Empty if the gateway is of a release without repacked providers.
    pub async fn list(&self) -> Vec<Package> {
        let read = async |response: reqwest::Response| Ok(serde_json::from_slice(&response.bytes().await?).ok());
        let query = [("architecture", ARCHITECTURE)];
        let answer = self.gateway.read_from_mirror(route::REPACKED_PROVIDERS, &query, read).await;
        let listed: Vec<RepackedProvider> = answer.ok().flatten().flatten().unwrap_or_default();
        listed.into_iter().filter_map(Package::of).collect()
    }

    pub fn path(&self, Package { provider, version, .. }: &Package) -> PathBuf {
        self.folder.join(format!("{provider}/{version}/linux_{ARCHITECTURE}"))
    }

    /// Returns whether the package is in its folder. That folder is either empty or whole.
    pub async fn install(&self, package: &Package) -> bool {
        let Package { provider, version, .. } = package;
        let result = self.try_install(package).await;
        self.log.write(&match &result {
            Ok(()) => format!("Unpacked {provider} {version} from the mirror"),
            Err(why) => format!("The mirror's repacked {provider} {version} is not used: {why:#}"),
        });
        result.is_ok()
    }

    async fn try_install(&self, package: &Package) -> anyhow::Result<()> {
        let path = self.path(package);
        fs::create_dir_all(&path)?;
        if path.read_dir()?.next().is_some() {
            return Ok(());
        }
        // Beside the filesystem mirror, so that the engine never finds half a package.
        let parent = self.folder.parent().unwrap_or(self.folder);
        let read = async |response| unpack::download(response, parent).await;
        let query = [("sha256", package.sha256.as_str())];
        let unpacked = self.gateway.read_from_mirror(route::REPACKED_PROVIDER, &query, read).await?;
        let mut unpacked = unpacked.context("the gateway sent nothing")??;
        fs::rename(&unpacked, path)?;
        unpacked.disable_cleanup(true);
        Ok(())
    }

    /// Installs the packages that a saved plan has links to. The engine checks them against the plan's lock file.
    pub async fn install_linked(&self, targets: &[&Path]) {
        if targets.iter().any(|target| target.starts_with(self.folder)) {
            for package in self.list().await.iter().filter(|package| targets.contains(&&*self.path(package))) {
                self.install(package).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_name_cannot_lead_out_of_the_folder() {
        let is_taken = |address: &str, version: &str| {
            let (address, version, sha256, files_hash) = (address.into(), version.into(), "".into(), "".into());
            Package::of(RepackedProvider { address, version, sha256, files_hash }).is_some()
        };
        assert!(is_taken("a.test/n/a", "1.0.0-rc1"));
        assert!(
            !is_taken("a.test/../a", "1.0.0") && !is_taken("/a.test/n/a", "1.0.0") && !is_taken("a.test/n/a", "..")
        );
    }
}
