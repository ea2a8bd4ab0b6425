//! From a policy's files to an evaluator that has them, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use regorus::{
    Engine,
    unstable::{Expr, Module, Rule, RuleHead},
};
use serde_json::{Value, json};

use super::{calls, legacy};
use crate::api::text;

/// The names of each package's rules, functions aside.
pub type Rules = BTreeMap<String, BTreeSet<String>>;

pub fn load(files: &BTreeMap<String, String>, facts: Value) -> Result<(Engine, Rules), String> {
    let mut engine = Engine::new();
    // As in OPA, a built-in that is given null is undefined. Plans are full of nulls, and policies count on that.
    engine.set_strict_builtin_errors(false);
    legacy::add_builtins(&mut engine).map_err(|error| explain(&error))?;
    engine.add_data(json!({"nigari": facts}).into()).map_err(|error| explain(&error))?;
    for (name, text) in files {
        let text = text.trim_start_matches('\u{feff}');
        match name.rsplit_once('.').unwrap_or_default() {
            (stem, "rego") if stem.ends_with("_test") => {}
            (_, "md") => {}
            (_, "rego") => add_module(&mut engine, name, text)?,
            (_, "json") => add_data(&mut engine, name, serde_json::from_str(text).map_err(|it| it.to_string()))?,
            (_, "yaml" | "yml") => {
                add_data(&mut engine, name, serde_saphyr::from_str(text).map_err(|it| it.to_string()))?
            }
            _ => return Err(format!("{name} would be ignored: end its name in .rego, .json or .yaml, or remove it")),
        }
    }
    let (data, modules) = (engine.get_data(), engine.get_modules().clone());
    let modules = Vec::from_iter(modules.iter().map(|module| &**module));
    calls::check(&modules, &data)?;
    let mut rules = Rules::new();
    for module in modules {
        rules.entry(path(&module.package.refr).join(".")).or_default().extend(rule_names(module));
    }
    Ok((engine, rules))
}

/// Each file is Rego v1 if it parses as that, and otherwise v0.
fn add_module(engine: &mut Engine, name: &str, text: &str) -> Result<(), String> {
    let mut add = |is_v0| {
        engine.set_rego_v0(is_v0);
        engine.add_policy(name.into(), text.into()).map_err(|error| explain(&error))
    };
    let Err(as_v1) = add(false) else { return Ok(()) };
    if let Err(as_v0) = add(true) {
        // The version that was meant gets further.
        let line = |error: &str| error.split(':').nth(1).and_then(|line| line.parse::<u32>().ok());
        return Err(if line(&as_v0) > line(&as_v1) { as_v0 } else { as_v1 });
    }
    // To v0, `allowed if { ... }` is two rules, and the first is always true.
    let is_misread = engine.get_modules().last().is_some_and(|module| rule_names(module).any(|name| name == "if"));
    if is_misread { Err(as_v1) } else { Ok(()) }
}

fn add_data(engine: &mut Engine, name: &str, parsed: Result<Value, String>) -> Result<(), String> {
    match parsed.map_err(|why| format!("{name}: {}", text::one_line(&why)))? {
        data if data.get("nigari").is_some() => Err(format!("{name}: the key nigari is taken: rename it")),
        data @ Value::Object(_) => engine.add_data(data.into()).map_err(|error| format!("{name}: {}", explain(&error))),
        _ => Err(format!("{name}: data must be an object, whose keys go under `data`")),
    }
}

fn rule_names(module: &Module) -> impl Iterator<Item = String> {
    module.policy.iter().filter_map(|rule| match &**rule {
        Rule::Spec { head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. }, .. } => {
            path(refr).into_iter().next()
        }
        Rule::Default { refr, args, .. } if args.is_empty() => path(refr).into_iter().next(),
        _ => None,
    })
}

/// The constant parts of a reference such as `a.b["c"]`.
pub fn path(reference: &Expr) -> Vec<String> {
    let word = |value: &regorus::Value| value.as_string().ok().map(ToString::to_string);
    let (mut parts, last) = match reference {
        Expr::Var { value, .. } => (Vec::new(), word(value)),
        Expr::RefDot { refr, field, .. } => (path(refr), word(&field.1)),
        Expr::RefBrack { refr, index, .. } => match &**index {
            Expr::String { value, .. } => (path(refr), word(value)),
            _ => (path(refr), None),
        },
        _ => (Vec::new(), None),
    };
    parts.extend(last);
    parts
}

/// The evaluator draws the line of code with a caret under it. This gives `file:line:column: cause`.
pub fn explain(error: &anyhow::Error) -> String {
    let drawn = format!("{error:#}");
    let is_drawing = |line: &&str| line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').starts_with('|');
    let lines = drawn.lines().filter(|line| !is_drawing(line)).map(|line| match line.strip_prefix("--> ") {
        Some(place) => format!("{place}:"),
        None => line.trim_start_matches("error: ").to_owned(),
    });
    text::one_line(&Vec::from_iter(lines).join(" "))
}
