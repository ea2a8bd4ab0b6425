//! The list of the CRDs' fields, which `nigari_store::crds` compares with what is installed.

use nigari_api::crd;
use serde_json::Value;

pub fn text() -> String {
    let mut text = String::new();
    for crd in crd::all() {
        let versions = crd["spec"]["versions"].as_array().into_iter().flatten();
        let names = [&crd["metadata"]["name"]].into_iter().chain(versions.map(|version| &version["name"]));
        text += &format!("{}\n", Vec::from_iter(names.filter_map(Value::as_str)).join(" "));
        // All versions of a CRD have the same schema.
        crd.pointer(crd::SCHEMA).into_iter().for_each(|schema| add_fields(schema, 1, &mut text));
    }
    text
}

fn add_fields(schema: &Value, depth: usize, text: &mut String) {
    if let Some(items) = schema.get("items") {
        return add_fields(items, depth, text);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        *text += &format!("{}{name}\n", " ".repeat(depth));
        add_fields(field, depth + 1, text);
    }
}
