//! `spec.hooks`: the user's own commands around the steps of a run.

use std::{collections::BTreeMap, fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{duration::DurationText, git::Scope, is_default};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HooksSpec {
    /// Before init, in each of the run's pods.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 10))]
    pub before_init: Vec<HookSpec>,
    /// After init, in each of the run's pods. This list and the next five have the fields of `beforeInit`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 10))]
    pub after_init: Vec<HookSpec>,
    /// Before each plan.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 10))]
    pub before_plan: Vec<HookSpec>,
    /// After each plan that was not refused, with or without changes.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 10))]
    pub after_plan: Vec<HookSpec>,
    /// Once the plan is approved, just before its apply.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 10))]
    pub before_apply: Vec<HookSpec>,
    /// Once an apply has succeeded and its state is saved. A failure here is a warning.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 10))]
    pub after_apply: Vec<HookSpec>,
    /// When a step or another hook has failed, except in a preview.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 10))]
    pub on_failure: Vec<HookSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookSpec {
    /// Its name in messages.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// The program and its arguments, run in the module's folder with no shell.
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
    /// Its limit, which counts towards `timeouts`. The default is 10m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<DurationText>,
    /// Makes its failure a warning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continue_on_error: bool,
}

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Point {
    BeforeInit,
    AfterInit,
    BeforePlan,
    AfterPlan,
    BeforeApply,
    AfterApply,
    OnFailure,
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Point {
    /// How every message about one of its hooks starts.
    pub fn subject(self) -> String {
        format!("The {self} hook")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    pub name: String,
    pub program: String,
    pub arguments: Vec<String>,
    pub timeout: Duration,
    pub may_fail: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hooks(BTreeMap<Point, Vec<Hook>>);

impl HooksSpec {
    pub fn validate(&self) -> Result<Hooks, String> {
        let mut hooks = Hooks::default();
        for (point, list) in [
            (Point::BeforeInit, &self.before_init),
            (Point::AfterInit, &self.after_init),
            (Point::BeforePlan, &self.before_plan),
            (Point::AfterPlan, &self.after_plan),
            (Point::BeforeApply, &self.before_apply),
            (Point::AfterApply, &self.after_apply),
            (Point::OnFailure, &self.on_failure),
        ] {
            for hook in list {
                hooks.0.entry(point).or_default().push(hook.validate(&format!("spec.hooks.{point}[]"))?);
            }
        }
        Ok(hooks)
    }
}

impl HookSpec {
    fn validate(&self, field: &str) -> Result<Hook, String> {
        let is_usable = |program: &str| !program.trim().is_empty() && self.command.iter().all(|it| !it.contains('\0'));
        let Some((program, arguments)) = self.command.split_first().filter(|(program, _)| is_usable(program)) else {
            return Err(format!("{field}.command of {} is empty or holds a NUL: start it with a program", self.name));
        };
        let timeout = self.timeout.as_ref().map(|text| text.at_least_a_second(&format!("{field}.timeout")));
        Ok(Hook {
            name: self.name.clone(),
            program: program.clone(),
            arguments: arguments.to_vec(),
            timeout: timeout.transpose()?.unwrap_or(DEFAULT_TIMEOUT),
            may_fail: self.continue_on_error,
        })
    }
}

impl Hooks {
    pub fn at(&self, point: Point) -> &[Hook] {
        self.0.get(&point).map_or(&[], Vec::as_slice)
    }

    pub fn any_from(&self, point: Point) -> bool {
        self.0.range(point..).next().is_some()
    }

    /// Those that act on the world are not even sent to a pull request's pod.
    pub fn keep_for_preview(&mut self) {
        self.0.retain(|point, _| *point <= Point::AfterPlan);
    }

    /// Makes inputs of the files that commands name outside the module, such as `../scripts/scan.sh`. An edit of one
    /// then starts a run, and a plan that waits keeps a copy.
    pub fn widen(&self, scope: Scope) -> Scope {
        let parts = self.0.values().flatten().flat_map(|hook| hook.arguments.iter().chain([&hook.program]));
        let words = parts.flat_map(|part| part.split(|c: char| c.is_whitespace() || "\"'=;&|<>()".contains(c)));
        words.filter(|word| word.starts_with("../")).fold(scope, |scope, word| {
            // What leaves the repository is no input.
            scope.clone().with_files("", &[format!("{}/{word}", scope.path)]).map_or(scope, |(wider, _)| wider)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn hooks(spec: Value) -> Result<Hooks, String> {
        serde_json::from_value::<HooksSpec>(spec).unwrap().validate()
    }

    #[test]
    fn mistakes_are_named_by_field() {
        let error = |hook| hooks(json!({"afterPlan": [hook]})).unwrap_err();
        assert!(error(json!({"name": "a", "command": [" "]})).starts_with("spec.hooks.afterPlan[].command of a"));
        let hasty = json!({"name": "a", "command": ["true"], "timeout": "0s"});
        assert!(error(hasty).starts_with("spec.hooks.afterPlan[].timeout"));
    }

    #[test]
    fn a_preview_keeps_only_those_of_init_and_plan() {
        let one = json!([{"name": "a", "command": ["true"]}]);
        let mut all =
            hooks(json!({"afterPlan": one, "beforeApply": one, "afterApply": one, "onFailure": one})).unwrap();
        all.keep_for_preview();
        assert_eq!(all, hooks(json!({"afterPlan": one})).unwrap());
    }

    #[test]
    fn files_that_commands_name_outside_the_module_are_inputs() {
        let commands =
            [json!(["../scan.sh", "--rules=../../rules"]), json!(["sh", "-c", "./own; ../../../out && '../b'"])];
        let hooks = hooks(json!({"afterPlan": commands.map(|it| json!({"name": "a", "command": it}))})).unwrap();
        let scope = hooks.widen(Scope::new(Some("envs/prod"), &[]).unwrap());
        assert_eq!(scope.watch_paths, ["envs/b", "envs/scan.sh", "rules"]);
    }
}
