//! The files in the runner's pod.

pub mod bundle;
pub mod opened_files;
pub mod provider_links;
pub mod state_copies;
pub mod unfetched;
pub mod unit_folders;

use std::{
    fs,
    io::{self, BufReader, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use nigari_api::names;
use nigari_protocol::Job;
use nigari_util::digest;

use crate::formats::stream::in_repository;

/// Below the temporary folder.
pub const PRIVATE_FOLDER: &str = ".nigari";

/// The source is unpacked at the same paths as under tofu-controller, because modules put those paths into state.
/// A Terragrunt unit's source has the name of a clone instead.
pub struct Workdir {
    pub temp: PathBuf,
    /// The root of the source.
    pub root: PathBuf,
    /// The folder in `spec.path`. The engine may work in another folder: see `Engine::working_directory`.
    pub module: PathBuf,
    /// The folder for the runner's own files, outside the source. The paths below are in it.
    pub private: PathBuf,
    pub state: PathBuf,
    pub plan: PathBuf,
    /// The large providers that the runner has unpacked. A saved plan has links to this path.
    pub providers: PathBuf,
    /// Packed with a saved plan: how the plan's providers were installed.
    pub packages: PathBuf,
    /// Packed with a saved plan: the plan's list of changes.
    pub changes: PathBuf,
    /// Packed with a saved plan: the LFS files and submodules that the planning pod did not have.
    pub unfetched: PathBuf,
    /// Packed with a saved plan: the variables that Terragrunt gave the plan.
    pub planned_variables: PathBuf,
    /// Receives the standard output of commands such as `show` and `state pull`.
    pub captured_output: PathBuf,
}

impl Workdir {
    pub fn new(temp: &Path, job: &Job) -> Self {
        let root = temp.join(match &job.module.terragrunt {
            Some(terragrunt) => terragrunt.clone_name.clone(),
            None => names::shorten(&format!("{}-{}", job.namespace, job.name), 255),
        });
        let private = temp.join(PRIVATE_FOLDER);
        let state = match job.state.workspace.as_str() {
            "default" => private.join("terraform.tfstate"),
            workspace => private.join("workspaces").join(workspace).join("terraform.tfstate"),
        };
        let module = root.join(&job.module.scope.path).components().collect();
        Self {
            temp: temp.into(),
            root,
            module,
            state,
            plan: private.join("plan"),
            providers: private.join("providers"),
            packages: private.join("packages-v1.json"),
            changes: private.join("changes-v1.json"),
            unfetched: private.join("unfetched-v1.json"),
            planned_variables: private.join("terragrunt-v1.json"),
            captured_output: private.join("shown"),
            private,
        }
    }

    /// The path from the root of `path`, which is absolute or else relative to `folder`.
    pub fn path_from_root(&self, folder: &str, path: &str) -> String {
        match Path::new(path).strip_prefix(&self.root) {
            Ok(inside) => in_repository("", &inside.to_string_lossy()),
            Err(_) => in_repository(folder, path),
        }
    }
}

/// A missing file counts as empty, because an engine that only reads state can leave an empty state file.
pub fn file_digest(path: &Path) -> io::Result<String> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(digest::sha256("")),
        bytes => bytes.map(digest::sha256),
    }
}

/// Unpacks and removes `archive`. The `tar` crate keeps its entries inside `folder`.
pub fn unpack(archive: &Path, folder: &Path) -> io::Result<()> {
    tar::Archive::new(flate2::bufread::GzDecoder::new(BufReader::new(fs::File::open(archive)?))).unpack(folder)?;
    fs::remove_file(archive)
}

/// Writes a file that only its owner can read. An existing file is removed first, because it may be a link, which a
/// plain write would follow.
pub fn write_private(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let _ = fs::remove_file(path);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    fs::File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(content.as_ref())
}
