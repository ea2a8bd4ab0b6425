//! The providers that init installed as links. A later pod creates the same links, and so may skip init, which would
//! read each provider twice. The apply still verifies each provider against the lock file's checksums.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::symlink,
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

const PROVIDERS: &str = ".terraform/providers";
/// `<host>/<namespace>/<type>/<version>/<os>_<arch>`
const PACKAGE_DEPTH: usize = 5;
/// A provider package has a few files. A link to a larger folder is left for init to install.
const MOST_ENTRIES: usize = 1_000;

/// The packages, by their paths in [`PROVIDERS`]. `None` is a package that is not a link, and has to be installed
/// again.
#[derive(Serialize, Deserialize)]
pub struct Packages(BTreeMap<PathBuf, Option<Link>>);

#[derive(Serialize, Deserialize)]
struct Link {
    target: PathBuf,
    /// The size of each file, to detect a volume that is still being filled.
    sizes: BTreeMap<PathBuf, u64>,
}

impl Packages {
    pub fn find(working_directory: &Path) -> io::Result<Self> {
        let (folder, mut packages) = (working_directory.join(PROVIDERS), BTreeMap::new());
        if !folder.try_exists()? {
            return Ok(Self(packages));
        }
        for entry in WalkDir::new(&folder).min_depth(1).max_depth(PACKAGE_DEPTH) {
            let entry = entry?;
            // OpenTofu leaves a lock file beside each package.
            if entry.path_is_symlink() || (entry.file_type().is_dir() && entry.depth() == PACKAGE_DEPTH) {
                let path = entry.path().strip_prefix(&folder).map_err(io::Error::other)?;
                packages.insert(path.to_owned(), Link::at(entry.path()));
            }
        }
        Ok(Self(packages))
    }

    pub fn targets(&self) -> Vec<&Path> {
        self.0.values().flatten().map(|link| link.target.as_path()).collect()
    }

    /// Links each package whose target is the same as in the planning pod, and returns the other packages.
    pub fn link(&self, working_directory: &Path) -> Vec<&Path> {
        let is_linked = |path: &Path, link: &Link| {
            let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
            is_inside && link.make(&working_directory.join(PROVIDERS).join(path)).is_some()
        };
        let lacking = self.0.iter().filter(|(path, link)| !link.as_ref().is_some_and(|link| is_linked(path, link)));
        lacking.map(|(path, _)| path.as_path()).collect()
    }
}

impl Link {
    fn at(path: &Path) -> Option<Self> {
        Some(Self { target: fs::read_link(path).ok().filter(|target| target.is_absolute())?, sizes: sizes(path)? })
    }

    fn make(&self, path: &Path) -> Option<()> {
        sizes(&self.target).filter(|sizes| *sizes == self.sizes)?;
        fs::create_dir_all(path.parent()?).ok()?;
        symlink(&self.target, path).ok()
    }
}

fn sizes(package: &Path) -> Option<BTreeMap<PathBuf, u64>> {
    let mut sizes = BTreeMap::new();
    for (count, entry) in WalkDir::new(package).follow_links(true).into_iter().enumerate() {
        let entry = entry.ok().filter(|_| count < MOST_ENTRIES)?;
        if entry.file_type().is_file() {
            sizes.insert(entry.path().strip_prefix(package).ok()?.to_owned(), entry.metadata().ok()?.len());
        }
    }
    Some(sizes)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LINKED: &str = "host/team/linked/1.0.0/linux_amd64";
    const COPIED: &str = "host/team/copied/1.0.0/linux_amd64";

    fn write(path: PathBuf, text: &str) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[test]
    fn only_a_link_to_a_package_that_is_as_it_was_is_made_again() {
        let root = tempfile::tempdir().unwrap();
        let (volume, module) = (root.path().join("volume"), |name| root.path().join(name));
        assert!(Packages::find(&module("first")).unwrap().link(&module("none")).is_empty());

        let installed = module("first").join(PROVIDERS);
        write(volume.join("program"), "whole");
        write(installed.join(format!("{LINKED}.lock")), "");
        symlink(&volume, installed.join(LINKED)).unwrap();
        write(installed.join(COPIED).join("program"), "whole");
        let packages = Packages::find(&module("first")).unwrap();

        assert_eq!(packages.link(&module("same")), [COPIED]);
        assert_eq!(fs::read_link(module("same").join(PROVIDERS).join(LINKED)).unwrap(), volume);
        write(volume.join("program"), "who");
        assert_eq!(packages.link(&module("half-filled")), [COPIED, LINKED]);
        fs::remove_dir_all(&volume).unwrap();
        assert_eq!(packages.link(&module("gone")), [COPIED, LINKED]);
        assert!(!module("half-filled").exists() && !module("gone").exists(), "init would meet a link");
    }

    #[test]
    fn todays_format_is_read_and_makes_no_link_outside_the_providers_folder() {
        let root = tempfile::tempdir().unwrap();
        write(root.path().join("volume/program"), "whole");
        let link = json!({"target": root.path().join("volume"), "sizes": {"program": 5}});
        let packages: Packages = serde_json::from_value(json!({LINKED: link, COPIED: null, "../up": link})).unwrap();
        assert_eq!(packages.link(&root.path().join("module")), ["../up", COPIED]);
    }
}
