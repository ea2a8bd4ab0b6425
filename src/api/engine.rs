//! Which engine runs a module.

use std::fmt;

use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::{is_default, text};

/// Where a runner puts an engine that it fetched. Hooks and `break-glass` have it first on their `PATH`.
pub const FETCHED_FOLDER: &str = "/tmp/.nigari/bin";

/// The files in which version managers are told a module's engine.
pub const VERSION_FILES: [&str; 3] = [".terraform-version", ".opentofu-version", ".tool-versions"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EngineSpec {
    /// The default is the engine that the image has: `terraform` if it has both, and `tofu` if it has neither.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<EngineName>,
    /// A release such as `1.11.5`, which is fetched unless the image has it. `auto` follows the module's
    /// version file, or else its `required_version`. The default is the image's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EngineName {
    Tofu,
    Terraform,
}

/// [`EngineSpec`], validated.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Engine {
    pub name: Option<EngineName>,
    pub version: Option<WantedVersion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WantedVersion {
    Exact(String),
    Auto,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EngineRelease {
    /// The program.
    pub name: EngineName,
    /// Its version.
    pub version: String,
}

impl EngineSpec {
    pub fn validate(&self) -> Result<Engine, String> {
        let version = match self.version.as_deref().map(str::trim) {
            None | Some("") => None,
            Some("auto") => Some(WantedVersion::Auto),
            Some(given) => {
                let version = Version::parse(given.strip_prefix('v').unwrap_or(given)).map_err(|_| {
                    let given = text::clip(given, 60);
                    format!(
                        "spec.engine.version is {given:?}: write three numbers such as 1.11.5, or write auto and put \
                         the range in the module's required_version"
                    )
                })?;
                Some(WantedVersion::Exact(version.to_string()))
            }
        };
        Ok(Engine { name: self.name, version })
    }
}

impl EngineName {
    pub fn title(self) -> &'static str {
        match self {
            Self::Tofu => "OpenTofu",
            Self::Terraform => "Terraform",
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Tofu => "tofu",
            Self::Terraform => "terraform",
        }
    }
}

impl fmt::Display for EngineRelease {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.name.title(), self.version)
    }
}

impl fmt::Display for EngineName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.program())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_one_release_or_auto() {
        let version =
            |text: &str| EngineSpec { name: None, version: Some(text.into()) }.validate().map(|it| it.version);
        assert_eq!(version(" v1.9.0-rc1\n"), Ok(Some(WantedVersion::Exact("1.9.0-rc1".into()))));
        assert_eq!((version("auto"), version("")), (Ok(Some(WantedVersion::Auto)), Ok(None)));
        for wrong in ["1.9", "~> 1.9", "latest", "1.9.0/../x"] {
            assert!(version(wrong).unwrap_err().starts_with("spec.engine.version"), "{wrong}");
        }
    }
}
