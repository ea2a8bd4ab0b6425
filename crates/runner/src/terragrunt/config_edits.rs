//! Two edits of the pod's copy of the configuration. Both keep every line's number.
//!
//! - `mock_outputs` is emptied, so no mock can reach a saved plan. Terragrunt has no switch for this, and merges some
//!   mocks without a word. Most units that need a mock then fail to parse, and `mocks` finds the others.
//! - `download_dir` is cleared, so that each unit works in its own `.terragrunt-cache`.

use std::{
    collections::BTreeMap,
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use hcl_edit::Span;
use nigari_model::hcl_file;
use regex::Regex;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::workdir::unit_folders::CACHE_FOLDER;

const MOCKS: &str = "mock_outputs";
const ALLOWED_COMMANDS: &str = "mock_outputs_allowed_terraform_commands";
const DOWNLOAD_DIR: &str = "download_dir";
/// A configuration can have any name. Files whose names do not say `.hcl` are searched up to this size.
const LARGEST_OTHER_FILE: u64 = 1 << 20;

static EDITED_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(mock_outputs|download_dir)\b").expect("the pattern is valid"));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mocks {
    Emptied,
    Kept,
    /// Kept, and `terragrunt render` may use them wherever an apply may. Lines can move.
    AsInApply,
}

pub struct ConfigEdits {
    pub mocks: Mocks,
    /// What each edited file had.
    originals: BTreeMap<PathBuf, String>,
}

impl ConfigEdits {
    pub fn new(mocks: Mocks) -> Self {
        Self { mocks, originals: BTreeMap::new() }
    }

    /// Edits the files below `folder`. Call again after a stack has generated units.
    pub fn apply(&mut self, folder: &Path) -> io::Result<()> {
        let entries = WalkDir::new(folder).into_iter().filter_entry(|entry| entry.file_name() != CACHE_FOLDER);
        for entry in entries.flatten().filter(|entry| entry.file_type().is_file()) {
            let name = entry.file_name().to_string_lossy();
            if !is_named_hcl(&name) && entry.metadata()?.len() > LARGEST_OTHER_FILE {
                continue;
            }
            let bytes = fs::read(entry.path())?;
            let text = String::from_utf8_lossy(&bytes);
            if let Some(edited) = edit(&name, &text, self.mocks).filter(|edited| *edited != text) {
                self.originals.entry(entry.path().to_owned()).or_insert_with(|| text.into_owned());
                fs::write(entry.path(), edited)?;
            }
        }
        Ok(())
    }

    pub fn has_emptied_mocks(&self) -> bool {
        self.mocks == Mocks::Emptied && self.originals.values().any(|text| text.contains(MOCKS))
    }

    /// The first of `files` whose mocks are emptied, and the line of its first mock.
    pub fn first_emptied_mock(&self, mut files: impl Iterator<Item = PathBuf>) -> Option<(PathBuf, usize)> {
        let is_mock = |line: &str| EDITED_NAME.find_iter(line).any(|name| name.as_str() == MOCKS);
        let line_in = |file: &PathBuf| Some(self.originals.get(file)?.lines().position(is_mock)? + 1);
        files.find_map(|file| line_in(&file).map(|line| (file, line))).filter(|_| self.mocks == Mocks::Emptied)
    }

    /// Edits the same files in another way.
    pub fn rewrite(&self, mocks: Mocks) -> io::Result<()> {
        self.originals.iter().try_for_each(|(path, text)| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            fs::write(path, edit(&name, text, mocks).as_ref().unwrap_or(text))
        })
    }

    pub fn undo(self) -> io::Result<()> {
        self.originals.iter().try_for_each(|(path, text)| fs::write(path, text))
    }
}

/// `None` if the file is no configuration that needs an edit.
fn edit(name: &str, text: &str, mocks: Mocks) -> Option<String> {
    if !EDITED_NAME.is_match(text) {
        return None;
    }
    let (text, is_named_hcl) = (nigari_util::text::unmarked(text), is_named_hcl(name));
    let edited =
        if name.ends_with(".json") { edit_json(&text, mocks) } else { edit_native(&text, is_named_hcl, mocks) };
    // Terragrunt may parse what this parser rejects. It then refuses the unknown name, if a unit reads the file at all.
    let rename = || EDITED_NAME.replace_all(&text, "${1}_that_nigari_cannot_parse").into_owned();
    edited.unwrap_or_else(|Unparsed| is_named_hcl.then(rename))
}

pub fn is_named_hcl(name: &str) -> bool {
    name.trim_end_matches(".json").ends_with(".hcl")
}

struct Unparsed;

/// Gives an attribute's new value from its old one.
type Replace = fn(&str) -> String;

fn edit_native(text: &str, is_named_hcl: bool, mocks: Mocks) -> Result<Option<String>, Unparsed> {
    let body = hcl_file::parse(text).ok_or(Unparsed)?;
    let in_dependencies = |name| body.get_blocks("dependency").filter_map(move |block| block.body.get_attribute(name));
    let mut attributes: Vec<(_, Replace)> = Vec::new();
    match mocks {
        Mocks::Emptied => attributes.extend(in_dependencies(MOCKS).map(|it| (it, empty_object as _))),
        Mocks::AsInApply => attributes.extend(in_dependencies(ALLOWED_COMMANDS).map(|it| (it, with_render as _))),
        Mocks::Kept => {}
    }
    // A file of variables can have this name too, and has no blocks.
    let download_dir = body.get_attribute(DOWNLOAD_DIR).filter(|_| is_named_hcl || body.blocks().next().is_some());
    attributes.extend(download_dir.map(|it| (it, empty_string as _)));
    let spans = attributes.into_iter().map(|(attribute, replace)| Some((attribute.value.span()?, replace)));
    let mut spans: Vec<(Range<usize>, _)> = spans.collect::<Option<_>>().ok_or(Unparsed)?;
    spans.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
    let mut edited = text.to_owned();
    for (span, replace) in &spans {
        edited.replace_range(span.clone(), &replace(text.get(span.clone()).ok_or(Unparsed)?));
    }
    Ok((!spans.is_empty()).then_some(edited))
}

fn empty_object(old: &str) -> String {
    format!("{{{}}}", "\n".repeat(old.matches('\n').count()))
}

fn empty_string(old: &str) -> String {
    format!("(\"\"{})", "\n".repeat(old.matches('\n').count()))
}

fn with_render(commands: &str) -> String {
    format!(r#"try(contains({commands}, "apply") ? concat({commands}, ["render"]) : {commands}, null)"#)
}

fn edit_json(text: &str, mocks: Mocks) -> Result<Option<String>, Unparsed> {
    fn edit_dependencies(value: &mut Value, mocks: Mocks) {
        match value {
            Value::Object(block) if block.contains_key(MOCKS) => match (mocks, block.get_mut(ALLOWED_COMMANDS)) {
                (Mocks::Emptied, _) => block[MOCKS] = json!({}),
                (Mocks::AsInApply, Some(Value::Array(commands))) if commands.contains(&json!("apply")) => {
                    commands.push(json!("render"));
                }
                (Mocks::AsInApply | Mocks::Kept, _) => {}
            },
            Value::Object(labels) => labels.values_mut().for_each(|it| edit_dependencies(it, mocks)),
            Value::Array(blocks) => blocks.iter_mut().for_each(|it| edit_dependencies(it, mocks)),
            _ => {}
        }
    }
    let before: Value = serde_json::from_str(text).map_err(|_| Unparsed)?;
    let mut after = before.clone();
    after.get_mut("dependency").into_iter().for_each(|it| edit_dependencies(it, mocks));
    // Other JSON files can have this key too.
    if ["terraform", "include", "inputs", "remote_state"].iter().any(|key| before.get(key).is_some()) {
        after.as_object_mut().and_then(|top| top.remove(DOWNLOAD_DIR));
    }
    Ok((after != before).then(|| format!("{after:#}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIT: &str = r#"download_dir = "/cache"
dependency "vpc" {
  config_path  = "../vpc" # mock_outputs = { a = 1 }
  mock_outputs = merge(local.mocks, {
    id = "é-mock"
  })
  mock_outputs_allowed_terraform_commands = ["plan"]
}
dependency "db" { mock_outputs = local.mocks }
inputs = { mock_outputs = "an input" }
"#;

    #[test]
    fn only_the_mocks_and_the_download_folder_change_and_no_line_moves() {
        for unit in [UNIT.to_owned(), UNIT.replace('\n', "\r\n"), format!("\u{feff}{UNIT}")] {
            let edited = edit("terragrunt.hcl", &unit, Mocks::Emptied).unwrap();
            let parsed: Value = hcl::from_str(&edited).unwrap();
            let mocks = ["vpc", "db"].map(|name| &parsed["dependency"][name][MOCKS]);
            assert_eq!((mocks, &parsed["inputs"][MOCKS]), ([&json!({}); 2], &json!("an input")));
            assert!(!edited.contains("/cache") && edited.contains("[\"plan\"]"));
            assert_eq!(edited.lines().count(), UNIT.lines().count());
        }
        assert!(edit("common.tg", UNIT, Mocks::Kept).unwrap().contains("é-mock"));
    }

    #[test]
    fn mocks_in_json_are_emptied() {
        let unit = json!({"dependency": [{"vpc": {"config_path": "../vpc", "mock_outputs": {"id": "mock"}}}]});
        let edited = edit("terragrunt.hcl.json", &unit.to_string(), Mocks::Emptied).unwrap();
        assert!(edited.contains("../vpc") && !edited.contains("\"mock\""));
    }

    #[test]
    fn a_configuration_that_cannot_be_parsed_keeps_no_mocks_and_other_files_stay() {
        let broken = format!("{UNIT}???");
        assert!(!EDITED_NAME.is_match(&edit("terragrunt.hcl", &broken, Mocks::Emptied).unwrap()));
        assert_eq!(edit("README.md", &broken, Mocks::Emptied), None);
        assert_eq!(edit("a.tfvars", "download_dir = \"/data\"", Mocks::Emptied), None);
        assert_eq!(edit("app.json", r#"{"download_dir": "/data"}"#, Mocks::Emptied), None);
    }
}
