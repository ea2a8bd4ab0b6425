//! The files that `git add --all` would commit, as an archive.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};

/// What the engines leave in a working copy. It has credentials and state, so it stays even without a `.gitignore`.
const NEVER_NEW: [&str; 5] = [".terraform/", ".terragrunt-cache/", ".terragrunt-stack/", "*.tfstate", "*.tfstate.*"];

const CODE: [&str; 6] = [".tf", ".tofu", ".tf.json", ".tofu.json", ".hcl", ".hcl.json"];

pub struct WorkingCopy {
    pub root: PathBuf,
    /// From the root. Links are included as links. A folder stands for a submodule that is not checked out.
    pub files: BTreeSet<PathBuf>,
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // In a Git hook these name one repository, whose ignore rules would then be used for the others too.
    for name in ["GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"] {
        git.env_remove(name);
    }
    git.current_dir(folder).env("LC_ALL", "C");
    git
}

fn output_of(git: &mut Command) -> Result<Vec<u8>> {
    let output = git.output().context("git, which says what is ignored, cannot be run: install it")?;
    ensure!(output.status.success(), "git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

impl WorkingCopy {
    /// The checkout that `folder` is in. A folder that is in no checkout is taken as a repository's root.
    pub fn find(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
        ensure!(folder.is_dir(), "{} is no folder: give --local a checkout, such as .", folder.display());
        if let Some(root) = folder.ancestors().find(|it| it.join(".git").exists()) {
            let files = list(root, &mut git(root))?;
            ensure!(
                files.iter().any(|file| root.join(file).starts_with(&folder)),
                "{} is empty, or the checkout in {} ignores it: give a folder with the module's code",
                folder.display(),
                root.display()
            );
            return Ok(Self { files, root: root.into() });
        }
        let empty = tempfile::tempdir()?;
        output_of(git(empty.path()).args(["init", "--quiet", "--bare"]))?;
        let files = list(&folder, git(&folder).arg("--git-dir").arg(empty.path()).args(["--work-tree", "."]))?;
        Ok(Self { root: folder, files })
    }

    /// Whether code would be sent for the folder at `path`. Otherwise this is some other repository.
    pub fn has_module(&self, path: &str) -> bool {
        let Ok(module) = self.root.join(path.trim_start_matches('/')).canonicalize() else { return false };
        let is_code = |file: &Path| CODE.iter().any(|ending| file.as_os_str().as_bytes().ends_with(ending.as_bytes()));
        self.files.iter().any(|file| is_code(file) && self.root.join(file).parent() == Some(&module))
    }

    /// A gzipped tar of at most `limit` bytes.
    pub fn pack(&self, limit: usize) -> Result<Vec<u8>> {
        let mut archive =
            tar::Builder::new(GzEncoder::new(Limited { bytes: Vec::new(), limit }, Compression::default()));
        archive.follow_symlinks(false);
        archive.sparse(false);
        archive.mode(tar::HeaderMode::Deterministic);
        let too_large = |file: &Path| {
            format!(
                "the working copy is over {} MiB compressed, at {}: have Git ignore what the module does not need, or \
                 leave other folders out with `git sparse-checkout`",
                limit >> 20,
                file.display()
            )
        };
        let explain = |error: std::io::Error, file: &Path| match error.kind() {
            std::io::ErrorKind::FileTooLarge => anyhow::Error::msg(too_large(file)),
            _ => anyhow::Error::new(error).context(format!("cannot read {}", file.display())),
        };
        for file in &self.files {
            archive.append_path_with_name(self.root.join(file), file).map_err(|error| explain(error, file))?;
        }
        let finished = archive.into_inner().and_then(GzEncoder::finish);
        Ok(finished.map_err(|error| explain(error, Path::new("its end")))?.bytes)
    }
}

fn list(root: &Path, git_in_root: &mut Command) -> Result<BTreeSet<PathBuf>> {
    git_in_root.args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    let listed = output_of(git_in_root.args(NEVER_NEW.map(|pattern| format!("--exclude={pattern}"))))?;
    let mut files = BTreeSet::new();
    for file in listed.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(OsStr::from_bytes) {
        let path = root.join(file);
        // A tracked file may have been deleted, or its folder replaced with a link that leads out of the checkout.
        let is_in_place = path.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|it| it == parent));
        let Some(kind) = fs::symlink_metadata(&path).ok().filter(|_| is_in_place).map(|it| it.file_type()) else {
            continue;
        };
        if kind.is_dir() && path.join(".git").exists() {
            files.extend(list(&path, &mut git(&path))?.into_iter().map(|inner| Path::new(file).join(inner)));
        } else if kind.is_file() || kind.is_symlink() || kind.is_dir() {
            files.insert(file.into());
        }
    }
    Ok(files)
}

/// Fails as soon as the limit is passed, so that a huge file is not read to its end.
struct Limited {
    bytes: Vec<u8>,
    limit: usize,
}

impl std::io::Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        match self.bytes.len() + bytes.len() <= self.limit {
            true => self.bytes.write(bytes),
            false => Err(std::io::ErrorKind::FileTooLarge.into()),
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn write(root: &Path, files: &[(&str, &str)]) {
        for (name, text) in files {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
    }

    fn names(copy: &WorkingCopy) -> Vec<&str> {
        copy.files.iter().map(|file| file.to_str().unwrap()).collect()
    }

    #[test]
    fn nothing_that_git_ignores_or_that_a_link_leads_to_is_sent() {
        let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let root = folder.path();
        write(root, &[("app/main.tf", ""), ("app/gone.tf", ""), ("keys/key", ""), (".gitignore", "*.tfvars")]);
        output_of(git(root).arg("init")).unwrap();
        output_of(git(root).args(["add", "."])).unwrap();
        write(outside.path(), &[("key", "hunter2")]);
        fs::remove_file(root.join("app/gone.tf")).unwrap();
        fs::remove_dir_all(root.join("keys")).unwrap();
        symlink(outside.path(), root.join("keys")).unwrap();
        let secrets = ["app/my.tfvars", "app/.terraform/x", "app/terraform.tfstate.backup", "notes", "lib/my.env"];
        write(root, &secrets.map(|name| (name, "hunter2")));
        write(root, &[("app/-né w.tf", ""), (".git/info/exclude", "notes"), ("lib/.gitignore", "*.env")]);
        output_of(git(&root.join("lib")).arg("init")).unwrap();

        let copy = WorkingCopy::find(&root.join("app")).unwrap();
        assert_eq!(names(&copy), [".gitignore", "app/-né w.tf", "app/main.tf", "keys", "lib/.gitignore"]);
        assert!(copy.has_module("./app/") && !copy.has_module("") && !copy.has_module("ap"));
        assert!(WorkingCopy::find(&root.join("app/.terraform")).is_err());
        let archive = nigari_util::gzip::unpack(&copy.pack(1 << 20).unwrap()).unwrap();
        assert!(!String::from_utf8_lossy(&archive).contains("hunter2"));
    }

    #[test]
    fn a_folder_outside_git_keeps_its_ignore_file_and_its_size_is_limited() {
        let folder = tempfile::tempdir().unwrap();
        let noise = String::from_iter((0..5_000).map(|_| nigari_util::random::random_hex::<32>()));
        write(folder.path(), &[("main.tf", &noise), ("my.tfvars", ""), (".gitignore", "*.tfvars")]);
        let copy = WorkingCopy::find(folder.path()).unwrap();
        assert_eq!(names(&copy), [".gitignore", "main.tf"]);
        assert!(copy.pack(10_000).unwrap_err().to_string().contains("compressed, at main.tf"));
    }
}
