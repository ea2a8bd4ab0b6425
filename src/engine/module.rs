//! What a root module declares, as far as the runner must know before it calls the engine.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::{Value, value::RawValue};

use crate::api::{
    inputs::{Origin, Variable, Variables},
    outputs::TYPE_SUFFIX,
};

#[derive(Debug, Default)]
pub struct Declarations {
    /// The type of its backend, or `cloud`.
    pub backend: Option<String>,
    has_tf_files: bool,
    has_tofu_files: bool,
    variables: BTreeMap<String, Declared>,
    /// Defaults, and what its own variable files give.
    own_values: Vec<(String, Value)>,
}

#[derive(Debug, Default)]
struct Declared {
    is_collection: bool,
    is_sensitive: bool,
}

impl Declarations {
    /// Files that do not parse are left for the engine to explain.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let mut paths: Vec<PathBuf> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
        paths.sort_by_key(|path| (path.to_string_lossy().contains("override."), path.clone()));
        let mut found = Self::default();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let (stem, is_json) = name.strip_suffix(".json").map_or((&*name, false), |stem| (stem, true));
            let (is_tf, is_tofu) = (stem.ends_with(".tf"), stem.ends_with(".tofu"));
            if name.starts_with('.') || !(is_tf || is_tofu || stem.ends_with(".tfvars")) {
                continue;
            }
            let Ok(text) = fs::read_to_string(&path) else { continue };
            let text = text.trim_start_matches('\u{feff}');
            (found.has_tf_files, found.has_tofu_files) = (found.has_tf_files || is_tf, found.has_tofu_files || is_tofu);
            match parse(text, is_json) {
                _ if is_tf || is_tofu => found.add_file(text, is_json),
                Some(Value::Object(values)) => found.own_values.extend(values),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Beside our override file, a module whose code the engine does not load is valid and empty, and its plan would
    /// destroy everything.
    pub fn check_code(&self, is_terraform: bool) -> Result<(), &'static str> {
        match (self.has_tf_files, self.has_tofu_files) {
            (false, true) if is_terraform => {
                Err("The module has only .tofu files, which Terraform ignores: set spec.engine.name to tofu")
            }
            (false, false) => Err("The folder in spec.path has no .tf or .tofu file that can be read"),
            _ => Ok(()),
        }
    }

    fn add_file(&mut self, text: &str, is_json: bool) {
        let Some(body) = parse(text, is_json) else {
            // The engine may accept what our parser does not, and a missed backend would start from empty state.
            let is_backend = |line: &str| line.starts_with("backend \"") || line.starts_with("cloud {");
            if text.lines().map(str::trim).any(is_backend) {
                self.backend.get_or_insert_with(|| "own".into());
            }
            return;
        };
        for settings in blocks(&body["terraform"]) {
            let backend = blocks(&settings["backend"]).find_map(|block| block.as_object()?.keys().next().cloned());
            self.backend = backend.or_else(|| settings.get("cloud").map(|_| "cloud".into())).or(self.backend.take());
        }
        for (name, bodies) in blocks(&body["variable"]).filter_map(Value::as_object).flatten() {
            let declared = self.variables.entry(name.clone()).or_default();
            for body in blocks(bodies) {
                if let Some(kind) = body["type"].as_str() {
                    let kind = kind.trim_start_matches("${").trim_start();
                    declared.is_collection =
                        ["list", "set", "map", "object", "tuple"].iter().any(|it| kind.starts_with(it));
                }
                self.own_values.extend(body.get("default").map(|value| (name.clone(), value.clone())));
                declared.is_sensitive |= body["sensitive"] == true || body["ephemeral"] == true;
            }
        }
    }

    /// The values that must not be shown.
    pub fn secrets(&self, variables: &Variables) -> Vec<Value> {
        let is_secret = |name: &String, variable: &Variable| match self.variables.get(name) {
            Some(declared) if declared.is_sensitive => true,
            _ => variable.origin == Origin::Secret && !name.ends_with(TYPE_SUFFIX),
        };
        let secret = variables.iter().filter(|(name, variable)| is_secret(name, variable));
        let forms = |variable: &Variable| {
            let decoded = variable.value.as_str().and_then(decode).and_then(|raw| serde_json::from_str(raw.get()).ok());
            [Some(variable.value.clone()), decoded]
        };
        let mut secrets: Vec<_> = secret.flat_map(|(_, variable)| forms(variable)).flatten().collect();
        for (name, _) in self.variables.iter().filter(|(_, declared)| declared.is_sensitive) {
            secrets.extend(self.own_values.iter().filter(|(of, _)| of == name).map(|(_, value)| value.clone()));
            secrets.extend(std::env::var(format!("TF_VAR_{name}")).map(Value::from));
        }
        secrets
    }

    /// The text of a `.tfvars.json` file. Text is decoded only for a variable that is declared as a collection,
    /// because modules call `jsondecode` on the others.
    pub fn variables_file(&self, variables: &Variables) -> Result<String, String> {
        let mut file = BTreeMap::new();
        for (name, variable) in variables {
            let declared = self.variables.get(name);
            let value = match variable.value.as_str() {
                Some(_) if declared.is_none() && name.ends_with(TYPE_SUFFIX) => continue,
                Some(text) if declared.is_some_and(|declared| declared.is_collection) => decode(text).ok_or_else(|| {
                    format!("The variable {name} is a collection: write its value as JSON or HCL, such as [\"a\", \"b\"]")
                })?,
                _ => serde_json::value::to_raw_value(&variable.value).map_err(|error| error.to_string())?,
            };
            file.insert(name, value);
        }
        serde_json::to_string_pretty(&file).map_err(|error| error.to_string())
    }
}

pub(super) fn parse(text: &str, is_json: bool) -> Option<Value> {
    if is_json { serde_json::from_str(text).ok() } else { hcl::from_str(text).ok() }
}

/// A block that is repeated comes as a list.
pub(super) fn blocks(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

/// JSON is passed on as it is, so that long numbers keep their digits.
pub fn decode(text: &str) -> Option<Box<RawValue>> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if !text.starts_with(['[', '{']) && text != "null" {
        return None;
    }
    serde_json::from_str(text).ok().or_else(|| {
        let expression: hcl::Expression = text.parse().ok()?;
        let value = hcl::eval::Evaluate::evaluate(&expression, &hcl::eval::Context::new()).ok()?;
        serde_json::value::to_raw_value(&value).ok()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn declarations(text: &str) -> Declarations {
        let mut found = Declarations::default();
        found.add_file(text, text.starts_with('{'));
        found
    }

    fn from(origin: Origin, pairs: &[(&str, &str)]) -> Variables {
        pairs.iter().map(|(name, text)| (name.to_string(), Variable { value: json!(text), origin })).collect()
    }

    #[test]
    fn a_backend_is_found_however_it_is_written() {
        for (text, backend) in [
            ("terraform {\n}\nterraform {\n backend \"s3\" {}\n}", Some("s3")),
            ("terraform {\n cloud {}\n}", Some("cloud")),
            (r#"{"terraform": [{"backend": {"gcs": {}}}]}"#, Some("gcs")),
            ("terraform {\n backend \"s3\" {}\n}\n???", Some("own")),
            ("terraform {\n # backend \"s3\" {}\n}", None),
        ] {
            assert_eq!(declarations(text).backend.as_deref(), backend, "{text}");
        }
    }

    #[test]
    fn text_is_decoded_only_for_collections() {
        let module = declarations(
            "variable \"a\" { type = list(string) }\nvariable \"b\" { type = string }\nvariable \"c\" {}\n\
             variable \"d\" {\n type = object({ n = optional(number, 1) })\n}",
        );
        let given = [("a", "\u{feff}[\"x\"]\r\n"), ("a__type", "[]"), ("b", "[1]"), ("c", "[2]"), ("d", "{ n = 3 }")];
        let file: Value = serde_json::from_str(&module.variables_file(&from(Origin::Secret, &given)).unwrap()).unwrap();
        assert_eq!(file, json!({"a": ["x"], "b": "[1]", "c": "[2]", "d": {"n": 3}}));
        let error = module.variables_file(&from(Origin::Secret, &[("a", "hunter2, x")])).unwrap_err();
        assert!(error.contains("variable a ") && !error.contains("hunter2"), "{error}");
    }

    fn folder(files: &[(&str, &str)]) -> Declarations {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Declarations::read(folder.path()).unwrap()
    }

    #[test]
    fn code_that_the_engine_would_not_load_is_refused() {
        assert!(folder(&[(".hidden.tf", ""), ("a.tfvars", "")]).check_code(false).is_err());
        let for_tofu = folder(&[("main.tofu", "")]);
        assert!(for_tofu.check_code(false).is_ok() && for_tofu.check_code(true).is_err());
    }

    #[test]
    fn a_sensitive_variables_default_and_committed_value_are_secret() {
        let variable = "variable \"a\" {\n sensitive = true\n default = \"one\"\n}";
        let module = folder(&[("main.tf", variable), ("terraform.tfvars", "a = \"two\"\nb = \"plain\"")]);
        assert_eq!(module.secrets(&Variables::new()), ["one", "two"]);
    }

    #[test]
    fn sensitive_variables_are_secret_wherever_they_come_from() {
        let module = declarations("variable \"a\" { sensitive = true }\nvariable \"b\" {}");
        assert_eq!(module.secrets(&from(Origin::ConfigMap, &[("a", "one"), ("b", "two")])), [json!("one")]);
    }
}
