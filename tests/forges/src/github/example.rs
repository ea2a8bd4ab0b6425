//! The schema's examples, made valid: many lack fields that were required after they were written.

use serde_json::{Value, json};

/// Follows references.
pub fn resolve<'a>(document: &'a Value, mut node: &'a Value) -> &'a Value {
    while let Some(reference) = node["$ref"].as_str() {
        node = document.pointer(&reference[1..]).unwrap();
    }
    node
}

/// The example of an operation's success. For a list, one item.
pub fn of(document: &Value, operation: &Value) -> Value {
    let responses = operation["responses"].as_object().unwrap();
    let success = responses.iter().find(|(status, _)| status.starts_with('2')).unwrap().1;
    let content = &resolve(document, success)["content"]["application/json"];
    let first = content["examples"].as_object().unwrap().values().next().unwrap();
    let mut example = resolve(document, first)["value"].clone();
    complete(document, &content["schema"], &mut example);
    example.get(0).unwrap_or(&example).clone()
}

fn complete(document: &Value, schema: &Value, value: &mut Value) {
    let schema = resolve(document, schema);
    if value.is_null() && schema["nullable"] == true {
        return;
    }
    let first_choice = schema["oneOf"].get(0).or(schema["anyOf"].get(0));
    for part in first_choice.into_iter().chain(schema["allOf"].as_array().into_iter().flatten()) {
        complete(document, part, value);
    }
    if value.is_null() {
        *value = schema.get("example").or(schema["enum"].get(0)).cloned().unwrap_or_else(|| blank(schema));
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| complete(document, &schema["items"], item)),
        Value::Object(fields) => {
            for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                fields.entry(name).or_insert(Value::Null);
            }
            for (name, field) in fields {
                if let Some(schema) = schema["properties"].get(name) {
                    complete(document, schema, field);
                }
            }
        }
        _ => {}
    }
}

fn blank(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("object") => json!({}),
        Some("array") => json!([]),
        Some("boolean") => json!(false),
        Some("integer" | "number") => json!(0),
        _ => json!(""),
    }
}
