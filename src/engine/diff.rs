//! A plan's JSON as a diff that people can be shown.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::redact::marked_values;
use crate::api::{
    diff::{AttributeDiff, Diff, ResourceDiff, Shown},
    mask::Masker,
    plan::{Change, ChangeAction, OUTPUT_KIND},
    text,
};

const LONGEST_VALUE: usize = 64 << 10;
/// How much of what two long values share is kept around their difference.
const CONTEXT: usize = 500;
const MOST_ATTRIBUTES: usize = 500;
/// Past it, resources are listed without their attributes.
const BUDGET: usize = 6 << 20;

/// `changes` are the plan's, with their addresses in the clear. `masker` must know the plan's marked values, because
/// the mark does not follow a value that a provider copies into another attribute.
pub fn diff(plan: &Value, changes: Vec<Change>, masker: &Masker) -> Diff {
    let resources = plan["resource_changes"].as_array().into_iter().flatten();
    let mut by_address = HashMap::<_, Vec<_>>::new();
    for resource in resources.filter(|it| it["change"]["actions"][0] != "no-op" || it.get("previous_address").is_some())
    {
        by_address.entry(resource["address"].as_str().unwrap_or_default()).or_default().push(resource);
    }

    let mut room = BUDGET;
    let describe = |mut change: Change| {
        // A deposed object has the address of the one that took its place.
        let fits = |it: &&&Value| {
            (it["change"]["actions"] == serde_json::json!(["delete"])) == (change.action == ChangeAction::Delete)
        };
        let resource = by_address
            .get(change.address.as_str())
            .and_then(|all| all.iter().find(fits))
            .copied()
            .unwrap_or(&Value::Null);
        let values = match change.address.strip_prefix("output.").filter(|_| change.kind == OUTPUT_KIND) {
            Some(name) => &plan["output_changes"][name],
            None => &resource["change"],
        };
        let secrets = marked_values(values).iter().flat_map(leaves).map(Value::to_string).collect();
        let mut walk =
            Walk { masker, secrets, replace_paths: &values["replace_paths"], path: Vec::new(), found: Vec::new() };
        walk.compare(
            ["before", "after", "before_sensitive", "after_sensitive", "after_unknown"].map(|key| &values[key]),
        );
        let (total, mut attributes) = (walk.found.len(), walk.found);
        attributes.sort_by_key(|attribute| !attribute.forces_replacement);
        attributes.truncate(MOST_ATTRIBUTES);
        attributes.retain(|attribute| {
            room = room.saturating_sub(serde_json::to_string(attribute).map_or(0, |json| json.len()));
            room > 0
        });
        change.address = masker.mask_address(&change.address);
        ResourceDiff { change, why: why(resource, masker), omitted: total - attributes.len(), attributes }
    };
    changes.into_iter().map(describe).collect()
}

fn why(resource: &Value, masker: &Masker) -> Option<String> {
    let reason = match resource["action_reason"].as_str() {
        Some("replace_because_tainted") => Some("it is tainted"),
        Some("replace_by_request") => Some("a replacement was asked for"),
        Some("replace_by_triggers") => Some("replace_triggered_by names something that changes"),
        Some("delete_because_no_resource_config" | "delete_because_no_module") => Some("it is no longer in the code"),
        Some("delete_because_count_index" | "delete_because_each_key") => Some("its index or key is no longer there"),
        _ => None,
    };
    let moved = resource["previous_address"].as_str().map(|from| format!("moved from {}", masker.mask_address(from)));
    reason.map(Into::into).or(moved)
}

struct Walk<'a> {
    masker: &'a Masker,
    replace_paths: &'a Value,
    /// The JSON of each marked text and number of the resource, even a 0 or a 1, which the masker leaves.
    secrets: BTreeSet<String>,
    /// Keys and indexes.
    path: Vec<Value>,
    found: Vec<AttributeDiff>,
}

impl Walk<'_> {
    fn compare(&mut self, all @ [before, after, was_secret, is_secret, unknown]: [&Value; 5]) {
        let is_secret = *was_secret == true || *is_secret == true;
        let steps: Vec<Value> = match (before, after, unknown) {
            _ if is_secret || *unknown == true => Vec::new(),
            (
                Value::Object(_) | Value::Null,
                Value::Object(_) | Value::Null,
                Value::Object(_) | Value::Null | Value::Bool(_),
            ) => {
                let keys = [before, after, unknown].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
                BTreeSet::from_iter(keys).into_iter().map(|key| key.as_str().into()).collect()
            }
            (Value::Array(_) | Value::Null, Value::Array(_) | Value::Null, _) => {
                let length = [before, after, unknown].into_iter().filter_map(Value::as_array).map(Vec::len).max();
                (0..length.unwrap_or_default()).map(Value::from).collect()
            }
            _ => Vec::new(),
        };
        if steps.is_empty() && (before != after || *unknown == true) {
            // A value of another shape may have marked parts, and is shown whole.
            let is_copy =
                [before, after].into_iter().flat_map(leaves).any(|leaf| self.secrets.contains(&leaf.to_string()));
            let hidden = is_secret || is_copy || has_mark(all[2]) || has_mark(all[3]);
            let after = if *unknown == true { Shown::Unknown } else { self.shown(after, hidden) };
            let [before, after] = fit([self.shown(before, hidden), after]);
            let (path, forces_replacement) = (self.path_text(), self.forces_replacement());
            self.found.push(AttributeDiff { path, before, after, forces_replacement });
        }
        for step in steps {
            let inner = all.map(|value| match step.as_u64() {
                Some(index) => &value[index as usize],
                None => &value[step.as_str().unwrap_or_default()],
            });
            self.path.push(step);
            self.compare(inner);
            self.path.pop();
        }
    }

    fn shown(&self, value: &Value, hidden: bool) -> Shown {
        match value {
            Value::Null => Shown::Absent,
            _ if hidden => Shown::Sensitive,
            Value::String(words) => Shown::Text(self.masker.mask(words)),
            other => Shown::Literal(self.masker.mask(&other.to_string())),
        }
    }

    fn forces_replacement(&self) -> bool {
        let mut paths = self.replace_paths.as_array().into_iter().flatten().filter_map(Value::as_array);
        paths.any(|path| self.path.starts_with(path) || path.starts_with(&self.path))
    }

    fn path_text(&self) -> String {
        let is_word = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let part = |(depth, step): (usize, &Value)| match step.as_str() {
            Some(key) if is_word(key) && depth == 0 => key.to_owned(),
            Some(key) if is_word(key) => format!(".{}", self.masker.mask(key)),
            _ => format!("[{}]", self.masker.mask(&step.to_string())),
        };
        text::clip(&self.path.iter().enumerate().map(part).collect::<String>(), 400)
    }
}

fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values().flat_map(leaves).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
        leaf => Vec::from_iter(Some(leaf).filter(|leaf| **leaf != "")),
    }
}

/// Long values lose what they share before anything else, so that their difference is seen. Every cut says so.
fn fit(mut sides: [Shown; 2]) -> [Shown; 2] {
    let mut texts = sides.each_mut().map(|side| match side {
        Shown::Text(text) | Shown::Literal(text) => Some(text),
        _ => None,
    });
    if let [Some(old), Some(new)] = &mut texts
        && old.len().max(new.len()) > LONGEST_VALUE
    {
        let same = |(old, new): &(u8, u8)| old == new;
        let start = old.bytes().zip(new.bytes()).take_while(same).count();
        let end = old.bytes().skip(start).rev().zip(new.bytes().skip(start).rev()).take_while(same).count();
        for text in [old, new] {
            let tail = text.ceil_char_boundary(text.len() - end.saturating_sub(CONTEXT));
            if tail < text.len() {
                text.replace_range(tail.., "\n[the rest is unchanged]");
            }
            if start > CONTEXT {
                text.replace_range(..text.floor_char_boundary(start - CONTEXT), "[the start is unchanged]\n");
            }
        }
    }
    for text in texts.into_iter().flatten().filter(|text| text.len() > LONGEST_VALUE) {
        let cut = text.floor_char_boundary(LONGEST_VALUE);
        text.replace_range(cut.., &format!("\n[{} more bytes are NOT SHOWN, and may change too]", text.len() - cut));
    }
    sides
}

fn has_mark(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_mark),
        Value::Object(fields) => fields.values().any(has_mark),
        other => *other == true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(change: Value) -> Vec<String> {
        let plan = json!({"resource_changes": [{"address": "a.b", "change": change}]});
        let change = Change { address: "a.b".into(), kind: "a".into(), action: ChangeAction::Replace, drifted: false };
        let line = |it: &AttributeDiff| {
            format!("{}: {} -> {}{}", it.path, it.before, it.after, if it.forces_replacement { " !" } else { "" })
        };
        diff(&plan, vec![change], &Masker::of(crate::engine::redact::all_marked_values(&plan)))[0]
            .attributes
            .iter()
            .map(line)
            .collect()
    }

    #[test]
    fn only_what_changes_is_listed_and_what_forces_a_replacement_comes_first() {
        let change = json!({
            "before": {"id": "1", "same": 1, "rules": [{"port": 80}], "tags": {"a b": "x"}, "zone": "a"},
            "after": {"same": 1, "rules": [{"port": 443}, {"port": 22}], "tags": null, "zone": "b"},
            "after_unknown": {"id": true, "rules": [{}, {}]}, "replace_paths": [["zone"]],
        });
        let expected = [
            r#"zone: "a" -> "b" !"#,
            r#"id: "1" -> (known after apply)"#,
            "rules[0].port: 80 -> 443",
            "rules[1].port: null -> 22",
            r#"tags["a b"]: "x" -> null"#,
        ];
        assert_eq!(lines(change), expected);
    }

    #[test]
    fn a_short_sensitive_value_is_hidden_in_a_copy_that_another_resource_has() {
        let source =
            json!({"address": "a.source", "change": {"before": {"pin": 493}, "before_sensitive": {"pin": true}}});
        let copy = json!({"before": {"output": {"pin": 493}}, "after": {}, "after_unknown": {"output": true}});
        let plan = json!({"resource_changes": [source, {"address": "a.b", "change": copy}]});
        let change = Change { address: "a.b".into(), kind: "a".into(), action: ChangeAction::Update, drifted: false };
        let diff = diff(&plan, vec![change], &Masker::of(crate::engine::redact::all_marked_values(&plan)));
        assert_eq!(diff[0].attributes[0].before.to_string(), r#"{"pin":***}"#);
    }

    #[test]
    fn a_change_deep_in_a_long_value_is_seen() {
        let long = |word: &str| json!({"text": format!("{0}{word}{0}", "é\n".repeat(LONGEST_VALUE))});
        let line = lines(json!({"before": long("ONE"), "after": long("TWO")})).remove(0);
        assert!(line.contains("ONE") && line.contains("TWO") && line.len() < 8 * CONTEXT, "{line}");
        assert!(lines(json!({"before": null, "after": long("new")}))[0].contains("NOT SHOWN"));
    }

    #[test]
    fn a_sensitive_value_is_hidden_on_both_sides_in_copies_and_inside_another_shape() {
        let change = json!({
            "before": {"key": "k9z", "copy": "k9z", "shape": "text"},
            "after": {"key": "new-secret", "copy": null, "shape": {"pin": 1}},
            "before_sensitive": {"key": true}, "after_sensitive": {"shape": {"pin": true}},
        });
        let hidden = "(sensitive value) -> (sensitive value)";
        assert_eq!(
            lines(change),
            ["copy: (sensitive value) -> null".into(), format!("key: {hidden}"), format!("shape: {hidden}")]
        );
    }
}
