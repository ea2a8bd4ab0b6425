//! The console's stable addresses. Comments on pull requests link to them permanently.

use nigari_api::names::ObjectKey;
use url::Url;

pub fn object(key: &ObjectKey) -> String {
    format!("/terraforms/{key}")
}

pub fn run(namespace: &str, name: &str) -> String {
    format!("/runs/{namespace}/{name}")
}

pub fn history(key: &ObjectKey) -> String {
    format!("/history/{key}")
}

pub fn set(key: &ObjectKey) -> String {
    format!("/sets/{key}")
}

/// The page with the waiting plans of one stage.
pub fn stage(set: &ObjectKey, stage: &str) -> String {
    format!("/sets/{set}/stages/{stage}")
}

/// Where people reach the console: a scheme, host and port.
#[derive(Clone, Debug, PartialEq)]
pub struct ConsoleUrl(String);

impl ConsoleUrl {
    pub fn origin(&self) -> &str {
        &self.0
    }

    pub fn join(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }
}

impl std::str::FromStr for ConsoleUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let origin = url.map(|url| (url.origin().ascii_serialization(), url));
        let bare = origin.filter(|(origin, url)| url.as_str() == format!("{origin}/"));
        bare.map(|(origin, _)| Self(origin)).ok_or("write an address with no path, such as https://nigari.example.com")
    }
}
