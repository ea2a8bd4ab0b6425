//! What a checkout's files show, without running or evaluating any of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use nigari_api::engine::EngineName;
use nigari_model::spec::{git::Scope, set::Folders};
use nigari_util::text;
use serde_json::Value;
use walkdir::WalkDir;

use super::notes::{Effect, Notes};

/// What tools leave in a checkout.
const SKIPPED: [&str; 5] = [".git", ".terraform", ".terragrunt-cache", ".terragrunt-stack", "node_modules"];
const UNIT_FILE: &str = "terragrunt.hcl";
const STACK_FILE: &str = "terragrunt.stack.hcl";
const LARGEST_FILE: u64 = 16 << 20;

/// What the code in one folder declares.
#[derive(Debug, Default)]
pub struct Module {
    /// A `cloud` block, or any backend but `local`.
    pub has_remote_backend: bool,
    /// A module for Terragrunt often has an empty backend block, and a root has more in it.
    pub has_backend_settings: bool,
    pub is_called: bool,
    pub sensitive_variables: BTreeSet<String>,
    has_tofu_files: bool,
    sources: Vec<String>,
}

/// Paths are from the root, which is the empty path.
pub struct Checkout {
    root: PathBuf,
    files: BTreeSet<String>,
    pub modules: BTreeMap<String, Module>,
    pub units: Folders,
    /// The folders whose `terragrunt.hcl` is only there to be included.
    pub includes: Folders,
    pub stacks: Folders,
}

impl Checkout {
    pub fn read(dir: &Path, notes: &mut Notes) -> Result<Self> {
        let root = dir.canonicalize().with_context(|| format!("cannot read {}", dir.display()))?;
        ensure!(root.is_dir(), "{} is a file: give the root of the repository's checkout", dir.display());
        if root.ancestors().find(|folder| folder.join(".git").exists()).is_some_and(|top| top != root) {
            let text = "This is a subfolder of a Git checkout, and paths count from it: give the repository's root";
            notes.add(Effect::MayChangePlans, &dir.to_string_lossy(), text);
        }
        let mut files = BTreeSet::new();
        let is_kept =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !SKIPPED.iter().any(|it| entry.file_name() == *it);
        for entry in WalkDir::new(&root).into_iter().filter_entry(is_kept) {
            let entry = entry.with_context(|| format!("cannot read all of {}", dir.display()))?;
            let path = entry.path().strip_prefix(&root).ok().and_then(Path::to_str);
            files.extend(path.filter(|_| !entry.file_type().is_dir()).map(str::to_owned));
        }
        let having = |name: &str| {
            Folders::from_iter(files.iter().map(|it| split(it)).filter(|it| it.1 == name).map(|it| it.0.into()))
        };
        let (units, stacks) = (having(UNIT_FILE), having(STACK_FILE));
        let mut checkout = Self { root, files, modules: BTreeMap::new(), units, includes: Folders::new(), stacks };
        checkout.modules = checkout.read_modules(notes);
        checkout.includes = checkout.units.iter().filter(|folder| checkout.is_included(folder)).cloned().collect();
        checkout.units = &checkout.units - &checkout.includes;
        Ok(checkout)
    }

    fn read_modules(&self, notes: &mut Notes) -> BTreeMap<String, Module> {
        let mut modules = BTreeMap::<String, Module>::new();
        for path in &self.files {
            let (folder, name) = split(path);
            let stem = name.strip_suffix(".json").unwrap_or(name);
            if name.starts_with('.') || !(stem.ends_with(".tf") || stem.ends_with(".tofu")) {
                continue;
            }
            let module = modules.entry(folder.into()).or_default();
            module.has_tofu_files |= stem.ends_with(".tofu");
            let parse = |code: String| {
                if stem == name { nigari_model::hcl_file::deserialize(&code) } else { serde_json::from_str(&code).ok() }
            };
            match self.text(path).and_then(parse) {
                Some(body) => module.add(&body),
                None => notes.add(
                    Effect::MayChangePlans,
                    path,
                    "A file of code cannot be read, so its backend and its modules are unknown",
                ),
            }
        }
        let called = modules.iter().flat_map(|(caller, module)| {
            module.sources.iter().filter_map(move |source| resolve(caller, source).filter(|called| called != caller))
        });
        for folder in Vec::from_iter(called) {
            modules.entry(folder).and_modify(|module| module.is_called = true);
        }
        modules
    }

    /// Old repositories give the file that all units include the name of a unit's file.
    fn is_included(&self, folder: &str) -> bool {
        let code = |folder: &str| self.text(&join(folder, UNIT_FILE)).unwrap_or_default();
        let includes = |code: &str| code.lines().any(|line| line.trim_start().starts_with("include"));
        let names_it = |code: &str| code.contains("find_in_parent_folders()") || code.contains("terragrunt.hcl\"");
        let mut below =
            self.units.iter().filter(|unit| *unit != folder && is_within(unit, folder)).map(|unit| code(unit));
        !includes(&code(folder)) && below.any(|code| includes(&code) && names_it(&code))
    }

    pub fn has_terragrunt(&self) -> bool {
        !(self.units.is_empty() && self.stacks.is_empty())
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.real_path(path).is_some()
    }

    /// A link is followed only within the checkout.
    pub fn real_path(&self, path: &str) -> Option<PathBuf> {
        self.root.join(path).canonicalize().ok().filter(|real| real.starts_with(&self.root) && real.is_file())
    }

    pub fn text(&self, path: &str) -> Option<String> {
        Some(text::decode_lossy(&read_file(&self.real_path(path)?).ok()?).replace("\r\n", "\n"))
    }

    pub fn files_in<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a String> {
        let below = self.files.range(join(folder, "")..).take_while(move |path| is_within(path, folder));
        below.filter(move |path| split(path).0 == folder)
    }

    /// The engine that the folder's code, its lock file or the nearest version file is for.
    pub fn engine_of(&self, folder: &str) -> Option<EngineName> {
        let lock = self.text(&join(folder, ".terraform.lock.hcl")).unwrap_or_default();
        if self.modules.get(folder).is_some_and(|module| module.has_tofu_files)
            || lock.contains("registry.opentofu.org")
        {
            return Some(EngineName::Tofu);
        }
        let files = [(".opentofu-version", EngineName::Tofu), (".terraform-version", EngineName::Terraform)];
        let mut upwards = std::iter::successors(Some(folder), |path| (!path.is_empty()).then(|| split(path).0));
        let nearest =
            upwards.find_map(|folder| files.iter().find(|(name, _)| self.files.contains(&join(folder, name))));
        lock.contains("registry.terraform.io").then_some(EngineName::Terraform).or(nearest.map(|(_, engine)| *engine))
    }
}

impl Module {
    fn add(&mut self, body: &Value) {
        for (_, settings) in blocks(body).filter(|(kind, _)| *kind == "terraform") {
            for (kind, block) in blocks(settings) {
                let remote = match kind {
                    "backend" => blocks(block).find(|(name, _)| *name != "local").map(|(_, block)| block),
                    _ => Some(block).filter(|_| kind == "cloud"),
                };
                self.has_remote_backend |= remote.is_some();
                self.has_backend_settings |= remote.is_some_and(|block| blocks(block).next().is_some());
            }
        }
        let labelled =
            |wanted: &'static str| blocks(body).filter(move |(kind, _)| *kind == wanted).flat_map(|(_, it)| blocks(it));
        let sources = labelled("module").flat_map(|(_, call)| blocks(call)).filter(|(name, _)| *name == "source");
        self.sources.extend(sources.filter_map(|(_, it)| it.as_str()).filter(|it| it.starts_with('.')).map(Into::into));
        let sensitive =
            labelled("variable").filter(|(_, it)| blocks(it).any(|(name, it)| name == "sensitive" && *it == true));
        self.sensitive_variables.extend(sensitive.map(|(name, _)| name.to_owned()));
    }
}

/// The members of a block. The parser gives a repeated block as a list.
fn blocks(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let bodies = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    bodies.iter().filter_map(Value::as_object).flatten().map(|(name, value)| (name.as_str(), value))
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let cannot = || format!("cannot read {}", path.display());
    let size = fs::metadata(path).with_context(cannot)?.len();
    ensure!(
        size <= LARGEST_FILE,
        "{} is over {} MiB: check that it is the right file",
        path.display(),
        LARGEST_FILE >> 20
    );
    fs::read(path).with_context(cannot)
}

/// The folder and the name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

pub fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Where a relative path leads from `folder`, unless that is outside the repository.
pub fn resolve(folder: &str, path: &str) -> Option<String> {
    let scope = Scope::new(Some(&format!("{folder}/{path}")), &[]).ok();
    scope.filter(|_| !path.starts_with(['/', '~'])).map(|scope| scope.path)
}
