//! Inputs that the last apply had, that the spec still names, and that no longer exist.

use crate::api::{
    inputs::{Inputs, Origin},
    names::DEFAULT_ACCOUNT,
    settings::VariableSource,
    terraform::VarsKind,
    text,
};

const MOST_NAMED: usize = 20;

/// `named` is what the spec names now.
pub fn inputs(applied: &Inputs, wanted: &Inputs, named: &[VariableSource]) -> Vec<String> {
    let mut vanished = match (&applied.keys, &wanted.keys) {
        (Some(before), Some(now)) => {
            let is_named = |key: &&_| named.iter().any(|source| source.reads(key));
            before.difference(now).filter(is_named).take(MOST_NAMED).map(ToString::to_string).collect()
        }
        _ => unset_variables(applied, wanted, named),
    };
    if applied.module.service_account.as_deref() == Some(DEFAULT_ACCOUNT) && wanted.module.service_account.is_none() {
        vanished.push(format!("the ServiceAccount {DEFAULT_ACCOUNT}"));
    }
    vanished.iter().map(|input| text::clip(input, 600)).collect()
}

/// Without a record of its key, a variable counts if the spec still names anything that could set it.
fn unset_variables(applied: &Inputs, wanted: &Inputs, named: &[VariableSource]) -> Vec<String> {
    let could_be_set = |name: &str, origin| {
        named.iter().any(|source| {
            matches!(
                (source.kind, origin),
                (VarsKind::Secret, Origin::Secret) | (VarsKind::ConfigMap, Origin::ConfigMap)
            ) && (source.keys.is_empty() || source.keys.iter().any(|key| key.to == name))
        })
    };
    let unset = applied.supplies.variables.iter().filter(|(name, before)| {
        let now = wanted.supplies.variables.get(*name);
        now.is_none_or(|now| now.origin != before.origin) && could_be_set(name, before.origin)
    });
    unset.take(MOST_NAMED).map(|(name, _)| format!("the variable {name}")).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::settings::Rename;

    /// Inputs that were read from these keys of Secrets, each of which sets the variable of its name.
    fn read_from(keys: &[(&str, &str)]) -> Inputs {
        let module = json!({
            "scope": crate::api::git::Scope::default(), "targets": [], "readablePlan": "none", "backend": "Declared",
            "varFiles": [], "upgrade": false, "webhooks": [], "healthChecks": [], "inventory": false, "podTemplate": {},
        });
        let variables = Value::from_iter(keys.iter().map(|(_, key)| (*key, json!({"value": "", "origin": "Secret"}))));
        let keys = Value::from_iter(keys.iter().map(|(name, key)| json!({"kind": "Secret", "name": name, "key": key})));
        let inputs = json!({
            "source": {"artifact": {"url": "", "revision": ""}}, "module": module, "extras": {}, "runnerImage": "",
            "supplies": {"variables": variables}, "keys": keys,
        });
        serde_json::from_value(inputs).unwrap()
    }

    fn secret(name: &str, keys: &[&str]) -> VariableSource {
        let keys = keys.iter().map(|key| Rename { from: key.to_string(), to: key.to_string() }).collect();
        VariableSource { field: "spec.varsFrom", kind: VarsKind::Secret, name: name.into(), keys, optional: true }
    }

    #[test]
    fn a_key_has_vanished_only_while_the_spec_names_it() {
        let (applied, wanted) = (read_from(&[("db", "name"), ("db", "port")]), read_from(&[("db", "port")]));
        for named in [secret("db", &[]), secret("db", &["name", "port"])] {
            assert_eq!(inputs(&applied, &wanted, &[named]), ["the key name of the Secret db"]);
        }
        assert!(inputs(&applied, &wanted, &[secret("db", &["port"]), secret("other", &[])]).is_empty());
        assert!(inputs(&wanted, &applied, &[secret("db", &[])]).is_empty());
    }

    #[test]
    fn an_override_that_vanishes_counts_though_its_variable_is_still_set() {
        let (applied, wanted) = (read_from(&[("base", "name"), ("prod", "name")]), read_from(&[("base", "name")]));
        let named = [secret("base", &[]), secret("prod", &[])];
        assert_eq!(inputs(&applied, &wanted, &named), ["the key name of the Secret prod"]);
    }

    #[test]
    fn inputs_that_were_stored_without_their_keys_are_compared_by_variable() {
        let applied = Inputs { keys: None, ..read_from(&[("db", "name")]) };
        assert_eq!(inputs(&applied, &read_from(&[]), &[secret("db", &[])]), ["the variable name"]);
        assert!(inputs(&applied, &read_from(&[]), &[]).is_empty());
    }

    #[test]
    fn the_default_service_account_is_an_input() {
        let mut applied = read_from(&[]);
        applied.module.service_account = Some(DEFAULT_ACCOUNT.into());
        assert_eq!(inputs(&applied, &read_from(&[]), &[]), ["the ServiceAccount tf-runner"]);
    }
}
