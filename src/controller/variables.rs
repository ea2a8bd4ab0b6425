//! Resolving `vars` and `varsFrom`.

use kube::ResourceExt;

use super::{Controller, wanted::Setback};
use crate::{
    api::{
        conditions::{Problem, reason},
        inputs::{Origin, Variable, Variables},
        settings::{Rename, Settings, VariableSource},
        terraform::{Terraform, VarsKind},
        text,
    },
    store::Data,
};

impl Controller {
    pub(super) async fn variables(&self, object: &Terraform, settings: &Settings) -> Result<Variables, Setback> {
        let inline = object.spec.vars.iter();
        let mut variables: Variables =
            inline.map(|var| (var.name.clone(), Variable { value: var.value.clone(), origin: Origin::Spec })).collect();
        for source in &settings.variable_sources {
            let data = self.store.read_data(source.kind, &object.namespace().unwrap_or_default(), &source.name).await?;
            variables.extend(select(source, data).map_err(|why| Problem::new(reason::VARS_FAILED, why))?);
        }
        Ok(variables)
    }
}

/// A key that is missing is an error, not an empty string: an apply must not go on with a wrong input.
fn select(source: &VariableSource, data: Option<Data>) -> Result<Variables, String> {
    let place = format!("The {:?} {}, which spec.varsFrom names,", source.kind, source.name);
    let data = match data {
        None if !source.optional => return Err(format!("{place} does not exist: create it, or mark it optional")),
        data => data.unwrap_or_default(),
    };
    let origin = if source.kind == VarsKind::Secret { Origin::Secret } else { Origin::ConfigMap };
    let all: Vec<_> = data.keys().map(|key| Rename { from: key.clone(), to: key.clone() }).collect();
    let mut variables = Variables::new();
    for Rename { from, to } in if source.keys.is_empty() { &all } else { &source.keys } {
        let value = match data.get(from).map(|bytes| str::from_utf8(bytes)) {
            Some(Ok(text)) => text.into(),
            Some(Err(_)) => {
                return Err(format!("{place} has bytes that are not UTF-8 in {from}: store them as base64"));
            }
            None if source.optional => continue,
            None if data.is_empty() => return Err(format!("{place} has no key {from}: it is empty")),
            None => return Err(format!("{place} has no key {from}. It has: {}", text::list(data.keys()))),
        };
        variables.insert(to.clone(), Variable { value, origin });
    }
    Ok(variables)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(keys: &[(&str, &str)], optional: bool) -> VariableSource {
        let keys = keys.iter().map(|(from, to)| Rename { from: from.to_string(), to: to.to_string() }).collect();
        VariableSource { kind: VarsKind::Secret, name: "db".into(), keys, optional }
    }

    #[test]
    fn only_optional_forgives_what_is_missing() {
        let data = || Some(Data::from([("port".into(), b"5432".to_vec())]));
        let keys = [("port", "db_port"), ("host", "host")];
        assert!(select(&source(&keys, false), data()).err().unwrap().ends_with("has no key host. It has: port"));
        assert!(select(&source(&[], false), None).err().unwrap().contains("does not exist"));
        assert!(select(&source(&[], true), None).unwrap().is_empty());
        let found = select(&source(&keys, true), data()).unwrap();
        assert_eq!((found.len(), &found["db_port"].value), (1, &"5432".into()));
    }
}
