//! Checking the addresses of a one-off plan. The engines silently ignore one that matches nothing.

use nigari_api::{conditions::Problem, reason::Reason};
use nigari_model::address;
use serde_json::Value;

/// A target matches what is in state or in the plan, or a block in the code, which may have no instances.
pub fn check(targets: &[String], plan: &Value) -> Result<(), Problem> {
    let changes = items(&plan["resource_changes"]).chain(items(&plan["resource_drift"]));
    let changed = changes.flat_map(|it| [&it["address"], &it["previous_address"]]).filter_map(Value::as_str);
    let mut known = Vec::from_iter(changed.map(str::to_owned));
    add_in_state(&plan["prior_state"]["values"]["root_module"], &mut known);
    add_in_code(&plan["configuration"]["root_module"], "", &mut known);
    let mut targets = targets.iter().map(|target| target.trim());
    let Some(target) = targets.find(|target| !known.iter().any(|it| address::covers(target, it))) else {
        return Ok(());
    };
    let message = format!("{target} is a target, but nothing in the code or the state has that address: correct it");
    Err(Problem::new(Reason::PlanFailed, message))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn add_in_state(module: &Value, known: &mut Vec<String>) {
    known.extend(items(&module["resources"]).chain([module]).filter_map(|it| it["address"].as_str()).map(Into::into));
    items(&module["child_modules"]).for_each(|child| add_in_state(child, known));
}

fn add_in_code(module: &Value, prefix: &str, known: &mut Vec<String>) {
    known.extend(items(&module["resources"]).filter_map(|it| Some(format!("{prefix}{}", it["address"].as_str()?))));
    for (name, call) in module["module_calls"].as_object().into_iter().flatten() {
        known.push(format!("{prefix}module.{name}"));
        add_in_code(&call["module"], &format!("{prefix}module.{name}."), known);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_target_must_be_in_the_plan_the_state_or_the_code() {
        let called = json!({"module": {"resources": [{"address": "a.none"}]}});
        let plan = json!({
            "resource_changes": [{"address": "a.counted[0]"}],
            "prior_state": {"values": {"root_module": {"resources": [{"address": "data.a.read"}]}}},
            "configuration": {"root_module": {"module_calls": {"m": called}}},
        });
        let passes = |target: &str| check(&[target.into()], &plan).is_ok();
        assert!(["a.counted", " a.counted[0]", "data.a.read", "module.m", "module.m.a.none"].into_iter().all(passes));
        assert!(!["a.count", "a.counted[1]", "module.n"].into_iter().any(passes));
    }
}
