//! Copying instances from one state into another, and nothing else of it. Neither state is encrypted.

use serde_json::{Map, Value, json};

use super::failed;
use crate::error::Result;

type Fields = Map<String, Value>;

/// `before`, with the managed instances that only `after` has. The engine's import also evaluates outputs and reads
/// data sources, from code that nobody has approved.
pub fn imported(before: &[u8], after: &[u8]) -> Result<Vec<u8>> {
    let mut after = parse(after)?;
    let mut state = match before.trim_ascii().is_empty() {
        true => Fields::from_iter([("outputs".into(), json!({}))]),
        false => parse(before)?,
    };
    let managed = take_list(&mut after, "resources").into_iter().filter(|resource| resource["mode"] != "data");
    add(&mut state, managed, |_, _| Ok(()))?;
    for name in ["version", "terraform_version", "lineage", "serial"] {
        state.extend(after.remove_entry(name));
    }
    Ok(Value::Object(state).to_string().into_bytes())
}

/// `before`, with every instance of `moved`. An earlier attempt at the move may have added some of them.
pub fn moved_again(before: &[u8], moved: &[u8]) -> Result<Vec<u8>> {
    let mut state = parse(before)?;
    add(&mut state, take_list(&mut parse(moved)?, "resources"), |present, new| {
        if present["attributes"]["id"] != new["attributes"]["id"] {
            return Err(failed(
                "The two states have resources with different ids at this address, so nothing was changed. Compare \
                 the states, remove the wrong resource with the engine's own `state rm`, and repeat the move",
            ));
        }
        *present = new;
        Ok(())
    })?;
    let serial = state.get("serial").and_then(Value::as_u64).unwrap_or_default();
    state.insert("serial".into(), serial.saturating_add(1).into());
    Ok(Value::Object(state).to_string().into_bytes())
}

/// `if_present` is given the instance that `state` has already, and the new one.
fn add(
    state: &mut Fields,
    new: impl IntoIterator<Item = Value>,
    if_present: impl Fn(&mut Value, Value) -> Result<()>,
) -> Result<()> {
    let same = |names: &[&str], one: &Value, two: &Value| names.iter().all(|name| one[name] == two[name]);
    let mut resources = take_list(state, "resources");
    for mut resource in new {
        let found = resources.iter_mut().find(|it| same(&["module", "mode", "type", "name"], it, &resource));
        let Some(Value::Object(found)) = found else {
            resources.push(resource);
            continue;
        };
        let mut instances = take_list(found, "instances");
        for instance in resource.as_object_mut().map(|it| take_list(it, "instances")).unwrap_or_default() {
            match instances.iter_mut().find(|it| same(&["index_key", "deposed"], it, &instance)) {
                Some(present) => if_present(present, instance)?,
                None => instances.push(instance),
            }
        }
        found.insert("instances".into(), instances.into());
    }
    state.insert("resources".into(), resources.into());
    Ok(())
}

fn parse(state: &[u8]) -> Result<Fields> {
    serde_json::from_slice(state)
        .map_err(|_| failed("The engine's copy of the state cannot be read, so nothing was changed: see the run's log"))
}

fn take_list(fields: &mut Fields, name: &str) -> Vec<Value> {
    match fields.remove(name) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resource(mode: &str, name: &str, ids: &[(u8, &str)]) -> Value {
        let instances = Vec::from_iter(ids.iter().map(|(key, id)| json!({"index_key": key, "attributes": {"id": id}})));
        json!({"mode": mode, "type": "t", "name": name, "instances": instances})
    }

    fn state(serial: u8, outputs: Value, resources: &[Value]) -> Vec<u8> {
        json!({"lineage": "l", "serial": serial, "outputs": outputs, "resources": resources}).to_string().into_bytes()
    }

    #[test]
    fn an_import_adds_its_instances_and_changes_nothing_else() {
        let (data, outputs) = (resource("data", "d", &[(0, "old")]), json!({"a": 1, "b": 2}));
        let before = state(1, outputs.clone(), &[data.clone(), resource("managed", "m", &[(0, "old")])]);
        let read = ["d", "e"].map(|name| resource("data", name, &[(0, "new")]));
        let grown = resource("managed", "m", &[(0, "changed"), (1, "new")]);
        let after = state(2, json!({"a": 3, "c": 4}), &[&read[..], std::slice::from_ref(&grown)].concat());
        let expected = state(2, outputs, &[data, resource("managed", "m", &[(0, "old"), (1, "new")])]);
        assert_eq!(imported(&before, &after).ok(), Some(expected));
        assert_eq!(imported(b"\n", &after).ok(), Some(state(2, json!({}), &[grown])));
    }

    #[test]
    fn a_repeated_move_keeps_every_instance_of_both_states() {
        let with = |serial, ids| state(serial, json!({}), &[resource("managed", "m", ids)]);
        let before = with(5, &[(0, "a"), (1, "b")]);
        let merged = moved_again(&before, &with(1, &[(1, "b"), (2, "c")]));
        assert_eq!(merged.ok(), Some(with(6, &[(0, "a"), (1, "b"), (2, "c")])));
        assert!(moved_again(&before, &with(1, &[(1, "another")])).is_err());
    }
}
