//! The files of a module's folder that an engine loads.

use std::{fs, io, path::Path};

use nigari_model::hcl_file;
use nigari_util::text;
use serde_json::Value;

/// A file of code or of variables.
pub struct LoadedFile {
    pub name: String,
    pub text: String,
}

impl LoadedFile {
    /// `None` if the file cannot be read. The engine reports that error itself.
    fn read(folder: &Path, name: &str) -> Option<Self> {
        Some(Self { name: name.into(), text: text::decode_lossy(&fs::read(folder.join(name)).ok()?).into_owned() })
    }

    pub fn is_override(&self) -> bool {
        let stem = without_json(&self.name).0.rsplit_once('.').map_or("", |(stem, _)| stem);
        stem == "override" || stem.ends_with("_override")
    }

    pub fn parse(&self) -> Option<Value> {
        if self.name.ends_with(".json") {
            serde_json::from_str(&self.text).ok()
        } else {
            hcl_file::deserialize(&self.text)
        }
    }
}

fn without_json(name: &str) -> (&str, &str) {
    name.strip_suffix(".json").map_or((name, ""), |rest| (rest, ".json"))
}

/// The names in `folder`, sorted.
pub fn names(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::from_iter(fs::read_dir(folder)?.flatten().filter_map(|it| it.file_name().into_string().ok()));
    names.sort();
    Ok(names)
}

/// Overrides come last. With `loads_tofu_files`, a `.tofu` file hides the `.tf` file of the same name.
pub fn code(folder: &Path, loads_tofu_files: bool) -> io::Result<Vec<LoadedFile>> {
    let names = names(folder)?;
    let is_loaded = |name: &&String| {
        let (rest, json) = without_json(name);
        match rest.rsplit_once('.').filter(|_| !name.starts_with('.')) {
            Some((stem, "tf")) => !(loads_tofu_files && names.contains(&format!("{stem}.tofu{json}"))),
            Some((_, "tofu")) => loads_tofu_files,
            _ => false,
        }
    };
    let mut files = Vec::from_iter(names.iter().filter(is_loaded).filter_map(|name| LoadedFile::read(folder, name)));
    files.sort_by_key(LoadedFile::is_override);
    Ok(files)
}

/// Whether the engine loads a file of this name after `terraform.tfvars`, in the order of the names.
pub fn is_auto_variables(name: &str) -> bool {
    without_json(name).0.ends_with(".auto.tfvars")
}

/// The variable files that the engine loads automatically.
pub fn variables(folder: &Path) -> io::Result<Vec<LoadedFile>> {
    let is_loaded = |name: &&String| without_json(name).0 == "terraform.tfvars" || is_auto_variables(name);
    Ok(names(folder)?.iter().filter(is_loaded).filter_map(|name| LoadedFile::read(folder, name)).collect())
}

/// The parser returns a repeated block as a list, and a single block as it is. This iterates over either.
pub fn blocks(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}
