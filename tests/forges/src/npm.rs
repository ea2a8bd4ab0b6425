//! What GitHub publishes about its API, fetched once into nigari's cache.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, PoisonError},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::git::run;

pub struct Package {
    name: &'static str,
    version: &'static str,
    /// The files to keep. The whole of the schemas' package is hundreds of megabytes.
    files: &'static [&'static str],
}

pub const OPENAPI: Package = Package {
    name: "openapi",
    version: "24.0.0",
    files: &["generated/api.github.com.json", "generated/ghes-3.19.json"],
};
pub const WEBHOOK_EXAMPLES: Package =
    Package { name: "webhooks-examples", version: "7.6.1", files: &["api.github.com/index.json"] };

impl Package {
    /// A part of one of the package's files. It is kept under `key`, as a debug build takes seconds to read the whole.
    pub fn excerpt(&self, file: &str, key: &str, extract: impl FnOnce(Value) -> Value) -> Value {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = self.fetch();
        let hash = hex::encode(ring::digest::digest(&ring::digest::SHA256, format!("{file} {key}").as_bytes()));
        let kept = folder.join(format!("excerpt-{hash:.16}.json"));
        if !kept.exists() {
            let draft = tempfile::NamedTempFile::new_in(&folder).unwrap();
            fs::write(&draft, extract(read(&folder.join(file))).to_string()).unwrap();
            draft.persist(&kept).unwrap();
        }
        read(&kept)
    }

    fn fetch(&self) -> PathBuf {
        let Self { name, version, files } = self;
        let folder = cache().join(format!("{name}-{version}"));
        if !folder.exists() {
            fs::create_dir_all(cache()).unwrap();
            let work = TempDir::new_in(cache()).unwrap();
            let package = format!("@octokit/{name}@{version}");
            run(Command::new("npm").args(["pack", "--ignore-scripts", &package]).current_dir(&work), "");
            let archive = format!("octokit-{name}-{version}.tgz");
            let members = files.iter().map(|file| format!("package/{file}"));
            run(Command::new("tar").args(["-xzf", &archive]).args(members).current_dir(&work), "");
            // Another process may have been quicker.
            let moved = fs::rename(work.path().join("package"), &folder);
            assert!(folder.exists(), "{}: {moved:?}", folder.display());
        }
        folder
    }
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn cache() -> PathBuf {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    configured.unwrap_or_else(|| env::home_dir().unwrap_or_else(env::temp_dir).join(".cache")).join("nigari/octokit")
}
