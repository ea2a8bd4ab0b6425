//! Holds what nigari shows and stores to what the plain engine printed and stored. It shares no code with nigari.

use std::collections::{BTreeMap, BTreeSet};

use nigari_tests::*;

pub struct Expected {
    /// What `plan` printed.
    pub text: String,
    /// From `show -json`.
    pub plan: Value,
    pub state: Value,
}

/// From `nigari plan`, `state pull` and `outputs`.
pub struct Shown {
    pub plan: Value,
    pub state: Value,
    pub outputs: Value,
}

/// Each difference.
pub fn all(expected: &Expected, shown: &Shown) -> Vec<String> {
    let mut differences = Vec::new();
    let mut compare = |what: &str, theirs: Value, ours: Value| {
        if without_ids(&theirs) != without_ids(&ours) {
            differences.push(format!(
                "{what}: the engine has {:.1500}, and nigari {:.1500}",
                theirs.to_string(),
                ours.to_string()
            ));
        }
    };
    for part in ["resources", "outputs"] {
        compare(part, expected.state[part].clone(), shown.state[part].clone());
    }
    let values =
        |outputs: &Value| Value::from_iter(fields(outputs).map(|(name, output)| (name, output["value"].clone())));
    compare("the outputs shown", values(&expected.state["outputs"]), values(&shown.outputs));

    let summary = expected.text.lines().find(|line| line.starts_with("Plan: ")).unwrap_or_default();
    let counts = Vec::from_iter(summary.split([',', '.', ':']).map(str::trim).filter(|part| part.contains(" to ")));
    let ours = shown.plan["counts"].as_str().unwrap();
    let agreeing = counts.iter().filter(|count| {
        ours.split(", ").any(|it| it == **count) || (["outputs only", ""].contains(&ours) && count.starts_with("0 "))
    });
    compare(&format!("counts ({ours})"), json!(counts), json!(Vec::from_iter(agreeing)));

    let (theirs, ours) = (changes(&expected.plan), by_address(&shown.plan["changes"]));
    let actions = |(address, it): (&String, &&Value)| {
        (address.clone(), json!([it["change"]["action"], it["change"]["importId"], it["change"]["movedFrom"]]))
    };
    let their_actions = theirs.iter().map(|(address, (action, _))| (address.clone(), action.clone()));
    compare("actions", their_actions.collect(), ours.iter().map(actions).collect());
    for (address, (action, change)) in
        theirs.iter().filter(|(_, (action, _))| action[0] != "forget" && action[0] != "invoke")
    {
        let attributes = Vec::from_iter(ours.get(address).into_iter().flat_map(|it| items(&it["attributes"])));
        if !address.starts_with("output.") {
            let name = |it: &&Value| it["path"].as_str().unwrap().split(['.', '[']).next().unwrap().to_owned();
            let names = BTreeSet::from_iter(attributes.iter().map(name));
            compare(
                &format!("changed attributes of {address} ({action})"),
                json!(changed_attributes(change)),
                json!(names),
            );
        }
        let is_hidden = has_mark(&change["before_sensitive"])
            || has_mark(&change["after_sensitive"])
            || json!(attributes).to_string().contains("***");
        if !is_hidden {
            let [before, after] = ["before", "after"].map(|side| not_shown(change, &attributes, side));
            compare(&format!("the values of {address} that are not shown, before and after"), before, after);
        }
    }
    differences
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// `terraform_data` gets a random UUID.
fn without_ids(value: &Value) -> Value {
    match value {
        Value::String(text) if text.len() == 36 && text.matches('-').count() == 4 => "an id".into(),
        Value::Array(items) => items.iter().map(without_ids).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name, without_ids(field))).collect(),
        other => other.clone(),
    }
}

fn by_address(diff: &Value) -> BTreeMap<String, &Value> {
    items(diff).map(|it| (it["change"]["address"].as_str().unwrap().to_owned(), it)).collect()
}

/// For each address its action, import id and former address, and the engine's `change`.
fn changes(plan: &Value) -> BTreeMap<String, (Value, &Value)> {
    let resources = items(&plan["resource_changes"]).filter(|it| it["mode"] == "managed");
    let resources =
        resources.map(|it| (it["address"].as_str().unwrap().to_owned(), &it["change"], &it["previous_address"]));
    let outputs = fields(&plan["output_changes"]).map(|(name, it)| (format!("output.{name}"), it, &Value::Null));
    let mut found = BTreeMap::new();
    for (address, change, from) in resources.chain(outputs) {
        let id = &change["importing"]["id"];
        let action = match Vec::from_iter(items(&change["actions"]).filter_map(Value::as_str))[..] {
            ["no-op"] if id.is_string() => "import",
            ["no-op"] if from.is_string() => "move",
            ["no-op"] => continue,
            [only] => only,
            _ => "replace",
        };
        found.insert(address, (json!([action, id, from]), change));
    }
    let invoked = items(&plan["action_invocations"])
        .map(|it| (it["address"].as_str().unwrap().into(), (json!(["invoke", null, null]), it)));
    found.into_iter().chain(invoked).collect()
}

fn has_mark(marks: &Value) -> bool {
    *marks == true || items(marks).any(has_mark) || fields(marks).any(|(_, it)| has_mark(it))
}

fn changed_attributes(change: &Value) -> BTreeSet<&String> {
    let names =
        ["before", "after", "after_unknown"].into_iter().flat_map(|side| fields(&change[side])).map(|(name, _)| name);
    let is_changed = |name: &&String| {
        let [before, after, unknown, was_marked, is_marked] =
            ["before", "after", "after_unknown", "before_sensitive", "after_sensitive"]
                .map(|side| &change[side][*name]);
        before != after || has_mark(unknown) || (!before.is_null() && has_mark(was_marked) != has_mark(is_marked))
    };
    names.filter(is_changed).collect()
}

/// The texts, numbers and booleans in `value`, apart from those that `unknown` marks.
fn leaves(value: &Value, unknown: &Value) -> Vec<String> {
    match value {
        _ if *unknown == true => Vec::new(),
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().enumerate().flat_map(|(index, it)| leaves(it, &unknown[index])).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(name, it)| leaves(it, &unknown[name])).collect(),
        leaf => vec![without_ids(leaf).to_string()],
    }
}

/// The leaves of one side that the diff leaves out. If it shows all that changes, those of both sides are equal.
fn not_shown(change: &Value, attributes: &[&Value], side: &str) -> Value {
    let mut rest = leaves(&change[side], &change["after_unknown"]);
    for shown in attributes.iter().filter(|it| it["after"] != "unknown").map(|it| &it[side]) {
        let value = shown["literal"].as_str().map_or_else(|| shown["text"].clone(), |json| json.parse().unwrap());
        for leaf in leaves(&value, &Value::Null) {
            match rest.iter().position(|it| *it == leaf) {
                Some(index) => drop(rest.remove(index)),
                None => rest.push(format!("{leaf}, which is shown as {side} and is not in the plan")),
            }
        }
    }
    rest.sort();
    rest.into()
}
