//! The files that count for a Terragrunt unit, and for a listing of units.
//!
//! Only Terragrunt can evaluate its configuration, and only in a pod. So the includes and the module of a unit are not
//! found here: the unit's runs report them, and they arrive as watch paths.

use std::io;

use hcl_edit::structure::Structure;
use nigari_model::{
    hcl_file,
    spec::terragrunt::{STACK_FILE, UNIT_FILES},
};
use nigari_util::digest;

use super::{manifest::Content, selection::Selection};
use crate::{
    SourceError,
    tree::{self, Tree, ancestors},
};

/// The parts of a unit's file that say nothing about which units exist, or about their order.
const NOT_LISTED: [&str; 5] = ["inputs", "terraform", "generate", "remote_state", "errors"];

pub fn is_unit_file(name: &[u8]) -> bool {
    UNIT_FILES.iter().any(|file| file.as_bytes() == name)
}

pub fn is_unit(tree: &Tree, folder: &[u8]) -> bool {
    UNIT_FILES.iter().any(|name| tree.entries.contains_key(&tree::join(folder, name.as_bytes())))
}

/// The folder of the unit at `path`, or of the stack that may generate that unit.
pub fn unit_folder(selection: &mut Selection, path: &[u8]) -> Result<Vec<u8>, SourceError> {
    let (tree, place) = (selection.tree, selection.resolve(b"", path)?.unwrap_or_default());
    if is_unit(tree, &place) {
        return Ok(place);
    }
    let is_stack = |folder: &&[u8]| tree.entries.contains_key(&tree::join(folder, STACK_FILE.as_bytes()));
    if let Some(stack) = ancestors(&place).skip(1).find(is_stack).filter(|_| !tree.is_folder(&place)) {
        return Ok(stack.to_vec());
    }
    Err(match tree.submodule_at(&place) {
        Some(found) => SourceError::PathInSubmodule { path: tree::display(path), submodule: tree::display(found) },
        None => SourceError::NoUnit { path: tree::display(path) },
    })
}

/// Adds every file that Terragrunt may parse to find units.
pub fn add_configuration(selection: &mut Selection) -> io::Result<()> {
    let is_configuration = |name: &[u8]| {
        let is_hcl = name.ends_with(b".hcl") || name.ends_with(b".hcl.json");
        (is_hcl && name != b".terraform.lock.hcl") || name == b".terragrunt-filters" || name == b".terragrunt-excludes"
    };
    let paths = selection.tree.entries.keys().filter(|path| is_configuration(tree::split(path).1));
    Vec::from_iter(paths).into_iter().try_for_each(|path| selection.add(path))
}

/// What a listing depends on in a unit's file, so that the usual edit of a unit starts no listing. If another file
/// reads an omitted part to compute a dependency, the run of that unit notices the new dependency, and stops.
pub fn listed_parts(text: &str) -> Content {
    let text = text.replace("\r\n", "\n");
    let Some(body) = hcl_file::parse(&text) else { return Content::Whole };
    let part = |structure: &Structure| {
        let name = match structure {
            Structure::Attribute(attribute) => attribute.key.as_str(),
            Structure::Block(block) => block.ident.as_str(),
        };
        let written = hcl_edit::Span::span(structure).and_then(|span| text.get(span)).unwrap_or(&text);
        (name.to_owned(), written)
    };
    let mut parts = Vec::from_iter(body.iter().map(part).filter(|(name, _)| !NOT_LISTED.contains(&name.as_str())));
    if !parts.iter().any(|(name, written)| name != "locals" && written.contains("local")) {
        parts.retain(|(name, _)| name != "locals");
    }
    let kept = Vec::from_iter(parts.into_iter().map(|(_, written)| written)).join("\n");
    hex::decode(digest::sha256(kept)).ok().and_then(|it| it.try_into().ok()).map_or(Content::Whole, Content::Part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_edit_that_can_change_the_order_changes_a_listing() {
        let unit = "locals {\n  size = 1\n}\nterraform {\n  source = \"../m?ref=v1\"\n}\n\
                    dependency \"vpc\" {\n  config_path = \"../vpc\"\n}\ninputs = { name = \"a\" }\n";
        let changes = |unit: &str, old, new| listed_parts(unit) != listed_parts(&unit.replace(old, new));
        assert!(!changes(unit, "\"a\"", "\"b\"") && !changes(unit, "v1", "v2") && !changes(unit, "= 1", "= 2"));
        assert!(!changes(unit, "\n", "\r\n"));
        assert!(changes(unit, "../vpc", "../db") && changes(unit, "inputs = {", "inputs = {{"));
        assert!(changes(&unit.replace("../vpc", "../vpc-${local.size}"), "= 1", "= 2"));
    }
}
