//! Which files in a root module's folder the module's `fileset` calls would list.

use globset::GlobBuilder;
use hcl_edit::{
    expr::{Expression, FuncCall},
    visit::{self, Visit},
};
use nigari_model::hcl_file;

struct Search<'a> {
    name: &'a str,
    is_listed: bool,
}

/// Whether `code` has a `fileset` of the module's folder whose pattern matches `name`, or is not a literal.
pub fn lists(code: &str, name: &str) -> bool {
    let mut search = Search { name, is_listed: false };
    hcl_file::parse(code).iter().for_each(|body| search.visit_body(body));
    search.is_listed
}

impl Visit for Search<'_> {
    fn visit_func_call(&mut self, call: &FuncCall) {
        if let ("fileset", [folder, pattern]) = (call.name.name.as_str(), Vec::from_iter(&call.args).as_slice()) {
            let glob = |pattern| GlobBuilder::new(pattern).literal_separator(true).build().ok();
            let matches = |pattern| glob(pattern).is_some_and(|glob| glob.compile_matcher().is_match(self.name));
            self.is_listed |= is_module_folder(folder) && pattern.as_str().is_none_or(matches);
        }
        visit::visit_func_call(self, call);
    }
}

fn is_module_folder(folder: &Expression) -> bool {
    let text = folder.to_string().replace("abspath", "");
    let path = text.trim().trim_matches(['"', '$', '{', '}', '(', ')', '/', '.']);
    !text.contains("..") && ["", "path.module", "path.root", "path.cwd"].contains(&path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_matching_pattern_in_the_modules_own_folder_lists_a_name() {
        let is_listed = |arguments: &&str| lists(&format!("a = sha1(join(\"\", fileset({arguments})))"), "x.json");
        let listing = [r#"path.module, "*""#, r#""${path.root}/", "**""#, r#"".", "*.{tf,json}""#, "path.cwd, var.p"];
        let others = [r#"path.module, "*.tf""#, r#"path.module, "a/*""#, r#""${path.module}/a", "*""#, r#""..", "*""#];
        assert!(listing.iter().all(is_listed) && !others.iter().any(is_listed));
    }
}
