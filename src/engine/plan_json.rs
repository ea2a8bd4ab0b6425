//! `show -json`: the values in a plan, which the stream lacks.

use std::collections::BTreeMap;

use ring::hmac;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Deserialize)]
pub struct PlanJson {
    #[serde(default)]
    resource_changes: Vec<ResourceChange>,
    #[serde(default)]
    resource_drift: Vec<ResourceChange>,
    #[serde(default)]
    output_changes: BTreeMap<String, ValueChange>,
    /// The state after the refresh.
    #[serde(default)]
    prior_state: Value,
}

#[derive(Deserialize)]
struct ResourceChange {
    address: String,
    #[serde(default)]
    mode: String,
    change: ValueChange,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ValueChange {
    actions: Vec<String>,
    before: Value,
    after: Value,
    after_unknown: Value,
}

/// One attribute that a change sets: its path, and its values before and after.
#[derive(Serialize)]
struct Edit<'a>(Vec<String>, &'a Value, &'a Value);

impl ValueChange {
    /// Attributes that are not known until the apply are left out: they follow from the others.
    fn edits(&self) -> Vec<Edit<'_>> {
        let mut edits = Vec::new();
        compare(&self.before, &self.after, &self.after_unknown, &mut Vec::new(), &mut edits);
        edits
    }
}

fn compare<'a>(
    before: &'a Value,
    after: &'a Value,
    unknown: &Value,
    path: &mut Vec<String>,
    edits: &mut Vec<Edit<'a>>,
) {
    // Providers turn null into an empty value on their first refresh.
    let is_empty =
        |value: &Value| [Value::Null, "".into(), Vec::<Value>::new().into(), serde_json::json!({})].contains(value);
    if before == after || *unknown == true || (is_empty(before) && is_empty(after)) {
        return;
    }
    let inner: Vec<_> = match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
            keys.map(|key| (key.clone(), &before[key], &after[key], &unknown[key])).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).map(|index| (index.to_string(), &old[index], &new[index], &unknown[index])).collect()
        }
        _ => return edits.push(Edit(path.clone(), before, after)),
    };
    for (key, before, after, unknown) in inner {
        path.push(key);
        compare(before, after, unknown, path, edits);
        path.pop();
    }
}

fn count_managed(module: &Value) -> usize {
    let items = |name| module[name].as_array().into_iter().flatten();
    items("resources").filter(|it| it["mode"] == "managed").count()
        + items("child_modules").map(count_managed).sum::<usize>()
}

impl PlanJson {
    pub fn parse(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    /// Whether the plan sets an attribute of `address` that was changed outside. A provider also reports attributes
    /// that move by themselves, such as a version, and those do not make a change of the code into drift.
    pub fn undoes_drift(&self, address: &str) -> bool {
        let [outside, planned] = [&self.resource_drift, &self.resource_changes].map(|changes| {
            changes.iter().filter(|it| it.address == address).flat_map(|it| it.change.edits()).collect::<Vec<_>>()
        });
        outside.iter().any(|Edit(a, ..)| planned.iter().any(|Edit(b, ..)| a.starts_with(b) || b.starts_with(a)))
    }

    /// Whether the plan deletes every resource that the refresh found to exist, and makes none.
    pub fn deletes_everything(&self) -> bool {
        let changes = || self.resource_changes.iter().filter(|it| it.mode == "managed");
        let deleted = changes().count();
        deleted > 0
            && changes().all(|it| it.change.actions == ["delete"])
            && deleted >= count_managed(&self.prior_state["values"]["root_module"])
    }

    /// Equal for two plans that set the same attributes from and to the same values.
    pub fn values_digest(&self, key: &str) -> String {
        let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()));
        let resources = self.resource_changes.iter().map(|it| (&it.address, &it.change));
        for (address, change) in resources.chain(&self.output_changes).filter(|(_, it)| it.actions != ["no-op"]) {
            // What a deleted resource was like makes no difference to the outcome.
            let edits = if change.actions == ["delete"] { Vec::new() } else { change.edits() };
            context.update(serde_json::json!([address, change.actions, edits]).to_string().as_bytes());
        }
        hex::encode(&context.sign().as_ref()[..16])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A Deployment's replicas and version: in state, in the cluster, and as planned.
    fn plan(stored: (u32, u32), real: (u32, u32), planned: u32) -> PlanJson {
        let value = |(replicas, version)| json!({"spec": [{"replicas": replicas}], "version": version});
        let change = |before, after| json!([{"address": "a.b", "change": {"actions": ["update"], "before": before, "after": after}}]);
        let plan = json!({
            "resource_drift": change(value(stored), value(real)),
            "resource_changes": change(value(real), value((planned, real.1))),
        });
        PlanJson::parse(plan.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn an_attribute_that_moves_by_itself_is_not_drift() {
        assert!(plan((3, 1), (7, 2), 3).undoes_drift("a.b"));
        assert!(!plan((3, 1), (3, 2), 5).undoes_drift("a.b"));
    }

    #[test]
    fn everything_is_deleted_if_no_resource_that_exists_is_left() {
        let verdict = |actions: &[&str], existing: usize| {
            let change = |action| json!({"address": "a.b", "mode": "managed", "change": {"actions": [action]}});
            let child = json!({"resources": vec![json!({"mode": "managed"}); existing]});
            let root = json!({"resources": [{"mode": "data"}], "child_modules": [child]});
            let plan = json!({
                "resource_changes": Vec::from_iter(actions.iter().map(change)),
                "prior_state": {"values": {"root_module": root}},
            });
            PlanJson::parse(plan.to_string().as_bytes()).unwrap().deletes_everything()
        };
        assert!(verdict(&["delete", "delete"], 2));
        assert_eq!([verdict(&["delete"], 2), verdict(&["delete", "create"], 1), verdict(&[], 0)], [false; 3]);
    }

    #[test]
    fn the_digest_follows_the_values_that_are_set_and_no_others() {
        let digest = |real| plan((3, 1), real, 3).values_digest("key");
        assert_eq!(digest((7, 2)), digest((7, 9)));
        assert_ne!(digest((7, 2)), digest((8, 2)));
    }
}
