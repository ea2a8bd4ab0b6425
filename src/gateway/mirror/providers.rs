//! The engines' protocol for network mirrors, answered from the protocol of provider registries.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use nigari_model::provider::Provider;
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::fs::File;
use url::Url;

use super::{
    Architecture, Error, Options, Result,
    downloads::{Downloads, FOREVER, LIST_AGE, listed_checksum},
    fetch::{failed, follow},
    repacked::{Release, Repacked},
    signature::Keyring,
};

const DISCOVERY_AGE: Duration = Duration::from_secs(3_600);
/// A registry may give links that expire.
const LINK_AGE: Duration = Duration::from_secs(60);
/// This registry lists providers whose authors gave no signing key, and OpenTofu installs them.
const MAY_LACK_KEYS: &str = "registry.opentofu.org";

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "providers.v1")]
    providers: String,
}

#[derive(Deserialize)]
struct Versions {
    versions: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    os: String,
    arch: String,
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    shasums_signature_url: String,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<SigningKey>>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

/// A package whose checksum its author has signed.
#[derive(Serialize, Deserialize)]
struct Package {
    url: String,
    sha256: String,
}

pub struct Providers {
    pub options: Options,
    pub downloads: Arc<Downloads>,
    pub repacked: Arc<Repacked>,
}

impl Providers {
    /// The protocol's `index.json`.
    pub async fn provider_index(self: &Arc<Self>, provider: &Provider) -> Result<Value> {
        let (mirror, address) = (Arc::clone(self), provider.clone());
        let fetch = async move {
            let (Versions { versions }, _) =
                mirror.downloads.fetcher.json(&mirror.endpoint(&address, "versions").await?).await?;
            Ok(BTreeMap::from_iter(versions.into_iter().map(|listed| (listed.version, json!({})))))
        };
        let key = format!("versions {} {provider}", self.registry(provider)?);
        Ok(json!({"versions": self.downloads.remember(key, LIST_AGE, fetch).await?}))
    }

    /// The protocol's `<version>.json`, which leads to `<version>.zip`.
    pub async fn provider_release(
        self: &Arc<Self>,
        provider: &Provider,
        version: &Version,
        architecture: &Architecture,
    ) -> Result<Value> {
        let package =
            Arc::clone(self).package(provider.clone(), version.clone(), architecture.clone(), FOREVER).await?;
        let archive = json!({"url": format!("{version}.zip"), "hashes": [format!("zh:{}", package.sha256)]});
        Ok(json!({"archives": {format!("linux_{}", architecture.0): archive}}))
    }

    /// The very bytes that the author published, so both kinds of hash in a lock file match them.
    pub async fn provider_archive(
        self: &Arc<Self>,
        provider: &Provider,
        version: &Version,
        architecture: &Architecture,
    ) -> Result<File> {
        let package = |age| Arc::clone(self).package(provider.clone(), version.clone(), architecture.clone(), age);
        let recent = package(LINK_AGE);
        let locate = async { Url::parse(&recent.await?.url).map_err(|error| Error::new(error.to_string())) };
        let sha256 = package(FOREVER).await?.sha256;
        let archive = self.downloads.archive(sha256.clone(), locate).await?;
        let (provider, version, architecture) = (provider.clone(), version.clone(), architecture.clone());
        tokio::spawn(Arc::clone(&self.repacked).ensure(Release { provider, version, architecture, sha256 }));
        Ok(archive)
    }

    async fn package(
        self: Arc<Self>,
        provider: Provider,
        version: Version,
        Architecture(architecture): Architecture,
        age: Duration,
    ) -> Result<Package> {
        let key = format!("package {} {provider} {version} {architecture}", self.registry(&provider)?);
        let mirror = Arc::clone(&self);
        let fetch = async move {
            let url = mirror.endpoint(&provider, &format!("{version}/download/linux/{architecture}")).await?;
            let (download, url) = mirror.downloads.fetcher.json::<Download>(&url).await?;
            if download.os != "linux" || download.arch != architecture {
                return Err(failed(&url, "answered for another platform"));
            }
            mirror.verify(&provider, download, &url).await
        };
        self.downloads.remember(key, age, fetch).await
    }

    /// The engines check no signature on what a mirror gives them, so their checks are made here.
    async fn verify(&self, provider: &Provider, download: Download, url: &Url) -> Result<Package> {
        let sums_url = follow(url, &download.shasums_url)?;
        let sums = self.downloads.fetcher.document(&sums_url).await?;
        let sha256 = listed_checksum(&sums, &download.filename).filter(|it| it.eq_ignore_ascii_case(&download.shasum));
        let sha256 = sha256.ok_or_else(|| failed(&sums_url, "does not list the checksum that the registry gives"))?;
        let keys = download.signing_keys.and_then(|keys| keys.gpg_public_keys).unwrap_or_default();
        if !keys.is_empty() || provider.host != MAY_LACK_KEYS {
            let keyring = Keyring::parse(&String::from_iter(keys.into_iter().map(|key| key.ascii_armor)));
            let keyring = keyring.map_err(|_| failed(url, "gives no signing key that can be read"))?;
            let signature = self.downloads.fetcher.document(&follow(url, &download.shasums_signature_url)?).await?;
            if !keyring.has_signed(&sums, &signature).await? {
                return Err(failed(&sums_url, "is not signed by a key that the registry gives"));
            }
        }
        Ok(Package { url: follow(url, &download.download_url)?.into(), sha256 })
    }

    async fn endpoint(self: &Arc<Self>, provider: &Provider, rest: &str) -> Result<Url> {
        let (mirror, url) = (Arc::clone(self), follow(self.registry(provider)?, ".well-known/terraform.json")?);
        let key = format!("services {url}");
        let discover = async move {
            let (Services { providers }, url) = mirror.downloads.fetcher.json(&url).await?;
            follow(&url, &format!("{}/", providers.trim_end_matches('/'))).map(String::from)
        };
        let base = self.downloads.remember(key, DISCOVERY_AGE, discover).await?;
        Url::parse(&format!("{base}{}/{}/{rest}", provider.namespace, provider.kind))
            .map_err(|it| Error::new(it.to_string()))
    }

    fn registry(&self, provider: &Provider) -> Result<&Url> {
        let found = self.options.mirror_registries.0.get(&provider.host);
        found.ok_or_else(|| Error::new(format!("{} is not in the chart value mirror.registries", provider.host)))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::gateway::mirror::Mirror;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        options: crate::gateway::mirror::Options,
    }

    #[tokio::test]
    async fn a_host_that_is_not_listed_is_refused_before_anything_is_made_or_asked() {
        let folder = tempfile::tempdir().unwrap();
        let mirror = Mirror::new(folder.path(), Flags::parse_from(["", "--mirror-registries=listed.test"]).options);
        let provider = Provider::new("other.test", "a", "b").unwrap();
        let (version, architecture) = (Version::new(1, 0, 0), Architecture::new("amd64").unwrap());
        let refusals = [
            mirror.providers.provider_index(&provider).await.unwrap_err(),
            mirror.providers.provider_release(&provider, &version, &architecture).await.unwrap_err(),
            mirror.providers.provider_archive(&provider, &version, &architecture).await.unwrap_err(),
        ];
        assert_eq!(refusals.map(|it| it.message), ["other.test is not in the chart value mirror.registries"; 3]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
