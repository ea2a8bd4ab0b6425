//! The Secrets and ConfigMaps whose values differ from those of the last apply. A plan that follows a rotation has no
//! commit to explain it, and its values are masked.

use std::collections::BTreeSet;

use nigari_api::variables::VarsKind;
use nigari_model::{
    input_keys::{InputKey, VALUE_FROM, VARS_FROM, VariableSource},
    inputs::Inputs,
    resolved_inputs::{Origin, ResolvedInputs, Variables},
};

use super::template::RunTemplate;

const MOST_NAMED: usize = 20;

/// Empty for a state operation, which applies no input.
pub fn inputs(applied: &Inputs, desired: &RunTemplate) -> Vec<String> {
    let keys = desired.inputs.keys.as_ref().filter(|_| desired.reference.state_operation.is_none());
    keys.map(|keys| sources(&applied.resolved, &desired.inputs.resolved, &desired.named, keys)).unwrap_or_default()
}

/// `named` has the Secrets and ConfigMaps that the spec names now, in the order in which they are read, and `keys` has
/// the keys that were found in them.
fn sources(
    applied: &ResolvedInputs,
    desired: &ResolvedInputs,
    named: &[VariableSource],
    keys: &BTreeSet<InputKey>,
) -> Vec<String> {
    let in_fields = |fields: &'static [&str]| named.iter().filter(move |source| fields.contains(&source.field));
    let sets = |source: &VariableSource, variable: &str| {
        keys.iter().filter(|key| source.reads(key)).any(|key| match &source.keys[..] {
            [] => key.key == variable,
            renames => renames.iter().any(|it| it.from == key.key && it.to == variable),
        })
    };
    let mut changed = BTreeSet::new();
    for (before, now, fields) in [
        (&applied.variables, &desired.variables, &[VARS_FROM, VALUE_FROM][..]),
        (&applied.backend_settings, &desired.backend_settings, &["spec.backendConfigsFrom"]),
    ] {
        // The last source of a variable overrides the others.
        let sources = differing(before, now).filter_map(|name| in_fields(fields).rfind(|source| sets(source, name)));
        changed.extend(sources.map(describe));
    }
    let files = desired.files.iter().zip(in_fields(&["spec.fileMappings"]));
    changed.extend(files.filter_map(|(file, source)| {
        let before = applied.files.iter().find(|it| (it.location, &it.path) == (file.location, &file.path))?;
        (before.content != file.content).then(|| describe(source))
    }));
    // The template's data does not say which of these Secrets an entry is from.
    if applied.inputs != desired.inputs {
        let names = Vec::from_iter(in_fields(&["spec.readInputsFromSecrets"]).map(|source| source.name.as_str()));
        changed.extend((!names.is_empty()).then(|| format!("the Secret {}", names.join(" or "))));
    }
    changed.into_iter().take(MOST_NAMED).map(|name| nigari_util::text::clip(&name, 600)).collect()
}

fn differing<'a>(before: &'a Variables, now: &'a Variables) -> impl Iterator<Item = &'a String> {
    let read = now.iter().filter(|(_, variable)| matches!(variable.origin, Origin::Secret | Origin::ConfigMap));
    read.filter(|(name, variable)| before.get(*name).is_none_or(|it| it.value != variable.value)).map(|(name, _)| name)
}

fn describe(source: &VariableSource) -> String {
    let kind = match source.kind {
        VarsKind::Secret => "Secret",
        VarsKind::ConfigMap => "ConfigMap",
    };
    format!("the {kind} {}", source.name)
}

#[cfg(test)]
mod tests {
    use nigari_model::resolved_inputs::Variable;

    use super::*;

    #[test]
    fn the_source_that_sets_a_changed_variable_is_named() {
        let resolved = |password: &str| {
            let variable = |value: &str| Variable { value: value.into(), origin: Origin::Secret };
            let variables = [("password".into(), variable(password)), ("token".into(), variable("same"))].into();
            ResolvedInputs { variables, ..Default::default() }
        };
        let found = [("defaults", "password"), ("db", "password"), ("api", "token")];
        let (kind, field) = (VarsKind::Secret, VARS_FROM);
        let named =
            found.map(|(name, _)| VariableSource { field, kind, name: name.into(), keys: vec![], optional: false });
        let keys = found.map(|(name, key)| InputKey { kind, name: name.into(), key: key.into() }).into();
        assert_eq!(sources(&resolved("old"), &resolved("new"), &named, &keys), ["the Secret db"]);
        assert!(sources(&resolved("old"), &resolved("old"), &named, &keys).is_empty());
    }
}
