//! Providers and engines, fetched once, verified, and cached on the replica's disk.
//!
//! The mirror contacts only the registries and release servers that the administrator chose, and follows only their
//! links. A caller gives names, never a URL.

mod cache;
mod downloads;
mod fetch;
mod options;
mod providers;
mod releases;
mod repack;
mod repacked;
pub mod routes;
mod signature;

use std::{io, path::Path, sync::Arc};

use self::{downloads::Downloads, providers::Providers, releases::Releases, repacked::Repacked};

pub use self::options::Options;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    /// A server is down or busy, so a later attempt may succeed.
    is_temporary: bool,
}

impl Error {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_temporary: false }
    }
}

type Result<T> = std::result::Result<T, Error>;

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(format!("the controller cannot use its cache: {error}"))
    }
}

pub struct Mirror {
    options: Options,
    providers: Arc<Providers>,
    releases: Arc<Releases>,
}

/// Linux on this processor, by Go's name for it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Architecture(String);

impl Architecture {
    pub fn new(name: &str) -> Option<Self> {
        ((1..=16).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric())).then(|| Self(name.into()))
    }
}

impl Mirror {
    /// Touches neither disk nor network. What an earlier process left in `folder` is used.
    pub fn new(folder: &Path, options: Options) -> Arc<Self> {
        let downloads = Arc::new(Downloads::new(folder, options.budget()));
        let repacked = Arc::new(Repacked::new(Arc::clone(&downloads.cache)));
        let providers = Arc::new(Providers { options: options.clone(), downloads: Arc::clone(&downloads), repacked });
        let releases = Arc::new(Releases { options: options.clone(), downloads });
        Arc::new(Self { options, providers, releases })
    }

    /// The hosts whose providers it serves.
    pub fn registries(&self) -> Vec<String> {
        self.options.mirror_registries.0.keys().cloned().collect()
    }
}
