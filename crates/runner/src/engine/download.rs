//! Downloading an engine, Terragrunt, or the list of an engine's releases, from the gateway's mirror.

use std::{
    fs,
    io::{self, BufReader, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use flate2::bufread::{DeflateDecoder, GzDecoder};
use nigari_api::{
    conditions::Problem,
    engine::{EngineName, Tool},
    reason::Reason,
};
use nigari_model::spec::engine::FETCHED_FOLDER;
use nigari_protocol::route;
use rawzip::{CompressionMethod, ZipArchive};

use super::program::Program;
use crate::{
    error::Result,
    gateway::{ARCHITECTURE, Gateway},
    registry_wait::RegistryWait,
};

pub struct Downloader<'a> {
    pub gateway: &'a Gateway,
    pub wait: RegistryWait<'a>,
    /// Where downloads are saved.
    pub folder: &'a Path,
}

impl Downloader<'_> {
    pub async fn releases(&self, name: EngineName) -> Result<Vec<String>> {
        let list = self.download(route::ENGINE_VERSIONS, &[("name", name.program())], "The list of releases").await?;
        Ok(serde_json::from_slice(&fs::read(list)?).map_err(io::Error::other)?)
    }

    pub async fn program(&self, name: EngineName, version: &str) -> Result<Program> {
        let program =
            Program { path: Path::new(FETCHED_FOLDER).join(name.program()), name, version: version.parse().ok() };
        program.check_is_supported().map_err(failed)?;
        self.install(name.into(), version, "spec.engine").await?;
        Ok(program)
    }

    /// Installs the program in [`FETCHED_FOLDER`], and returns its path. The gateway has checked the archive's
    /// signature and checksum. `field` is the part of the spec that asks for the program.
    pub async fn install(&self, tool: Tool, version: &str, field: &str) -> Result<PathBuf> {
        let (name, path) = (tool.program(), Path::new(FETCHED_FOLDER).join(tool.program()));
        let query = [("name", name), ("version", version), ("architecture", ARCHITECTURE)];
        let archive = self.download(route::ENGINE, &query, &format!("{name} {version}, for {field},")).await?;
        fs::create_dir_all(FETCHED_FOLDER)?;
        // A unit's module can ask for another release than the one that read its dependencies.
        let _ = fs::remove_file(&path);
        extract(tool, &archive, &path)
            .map_err(|error| failed(format!("{name} {version} cannot be unpacked: {error}")))?;
        fs::remove_file(archive)?;
        Ok(path)
    }

    async fn download(&self, route: &str, query: &[(&str, &str)], what: &str) -> Result<PathBuf> {
        let file = self.folder.join("download");
        let (RegistryWait { deadline, stop, .. }, mut waits) = (self.wait, 0);
        let why = loop {
            let fetching = tokio::time::timeout_at(deadline.at, self.gateway.download_from_mirror(route, query, &file));
            let problem = match stop.unless_requested(fetching).await? {
                Ok(Ok(())) => return Ok(file),
                Ok(Err(problem)) => problem,
                Err(_) => break "it took longer than spec.timeouts.plan".into(),
            };
            if problem.reason != nigari_protocol::REGISTRY_DOWN || !self.wait.wait(waits, &problem.message).await? {
                break problem.message;
            }
            waits += 1;
        };
        Err(failed(format!("{what} was not fetched: {why}")).into())
    }
}

pub(super) fn failed(message: String) -> Problem {
    Problem::new(Reason::EngineFailed, message)
}

/// Extracts only the program from the archive.
fn extract(tool: Tool, archive: &Path, program: &Path) -> anyhow::Result<()> {
    let mut file = fs::File::options().write(true).create_new(true).mode(0o555).open(program)?;
    let mut save = |content: &mut dyn Read| Ok(io::copy(content, &mut file).map(drop)?);
    let name = match tool {
        Tool::Tofu | Tool::Terraform => tool.program().into(),
        Tool::Terragrunt => format!("terragrunt_linux_{ARCHITECTURE}"),
    };
    let is_program = |path: &[u8]| path.strip_prefix(b"./").unwrap_or(path) == name.as_bytes();
    if tool != Tool::Terraform {
        for entry in tar::Archive::new(GzDecoder::new(BufReader::new(fs::File::open(archive)?))).entries()? {
            let mut entry = entry?;
            if is_program(&entry.path_bytes()) {
                return save(&mut entry);
            }
        }
    } else {
        let archive = ZipArchive::from_slice(fs::read(archive)?)?;
        let mut headers = archive.entries();
        while let Some(header) = headers.next_entry()? {
            if is_program(header.file_path().as_ref()) {
                let entry = archive.get_entry(header.wayfinder())?;
                return match header.compression_method() {
                    CompressionMethod::STORE => save(&mut entry.verifying_reader(entry.data())),
                    _ => save(&mut entry.verifying_reader(DeflateDecoder::new(entry.data()))),
                };
            }
        }
    }
    anyhow::bail!("the archive has no file {name}")
}
