//! Built-ins that Rego v1 dropped, and that policies in v0 still call.

use regorus::{Engine, Value};

type Builtin = fn(&[Value]) -> Option<bool>;

const BUILTINS: [(&str, u8, Builtin); 3] = [
    ("all", 1, |given| Some(truths(given.first()?)?.iter().all(|it| *it))),
    ("any", 1, |given| Some(truths(given.first()?)?.contains(&true))),
    ("re_match", 2, |given| {
        Some(regex::Regex::new(given.first()?.as_string().ok()?).ok()?.is_match(given.get(1)?.as_string().ok()?))
    }),
];

fn truths(collection: &Value) -> Option<Vec<bool>> {
    let is_true = |value: &Value| *value == Value::Bool(true);
    match collection {
        Value::Array(items) => Some(items.iter().map(is_true).collect()),
        Value::Set(items) => Some(items.iter().map(is_true).collect()),
        _ => None,
    }
}

pub fn arity(name: &str) -> Option<u8> {
    BUILTINS.iter().find(|(known, ..)| *known == name).map(|(_, arity, _)| *arity)
}

pub fn add_builtins(engine: &mut Engine) -> anyhow::Result<()> {
    BUILTINS.into_iter().try_for_each(|(name, arity, builtin)| {
        let call = move |given: Vec<Value>| Ok(builtin(&given).map_or(Value::Undefined, Value::Bool));
        engine.add_extension(name.into(), arity, Box::new(call))
    })
}
