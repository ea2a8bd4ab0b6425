//! A `Terraform` spec, validated once into the types that everything else uses.

use std::time::Duration;

use super::{
    duration::DurationText,
    git::{GitSource, Scope},
    inputs::{Limits, StateName},
    names::{self, ObjectKey},
    schedule::Schedule,
    terraform::{OutputsSpec, TerraformSpec, VarsFrom, VarsKind},
};

/// What may happen to a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It is applied.
    Auto,
    /// It waits, unless it has the id that the spec gives.
    Manual(Option<String>),
    /// It is shown.
    PlanOnly,
    /// It is reported as drift.
    Disabled,
}

impl Mode {
    pub fn of(spec: &TerraformSpec) -> Self {
        match spec.approve_plan.as_deref().map(str::trim).filter(|value| !value.is_empty()) {
            Some("disable") => Self::Disabled,
            _ if spec.plan_only => Self::PlanOnly,
            _ if spec.force => Self::Auto,
            Some("auto") => Self::Auto,
            id => Self::Manual(id.map(str::to_owned)),
        }
    }

    pub fn never_applies(&self) -> bool {
        matches!(self, Self::PlanOnly | Self::Disabled)
    }
}

/// The switches that stop things. They cannot be invalid, so a mistake elsewhere in the spec never disables them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub mode: Mode,
    pub suspended: bool,
    pub destroy_on_deletion: bool,
}

impl Policy {
    pub fn of(spec: &TerraformSpec) -> Self {
        Self { mode: Mode::of(spec), suspended: spec.suspend, destroy_on_deletion: spec.destroy_resources_on_deletion }
    }

    /// Whether deleting the object destroys its infrastructure.
    pub fn destroys(&self) -> bool {
        self.destroy_on_deletion && !self.mode.never_applies()
    }
}

#[derive(Clone, Debug)]
pub struct Timing {
    pub interval: Duration,
    pub schedule: Option<Schedule>,
    pub first_retry: Duration,
    pub longest_retry: Duration,
}

/// `from`, under the name `to`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rename {
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug)]
pub struct VariableSource {
    pub kind: VarsKind,
    pub name: String,
    /// Empty means all.
    pub keys: Vec<Rename>,
    pub optional: bool,
}

#[derive(Clone, Debug)]
pub struct OutputsTarget {
    pub spec: OutputsSpec,
    /// Empty means all.
    pub keys: Vec<Rename>,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub source: GitSource,
    pub scope: Scope,
    pub state: StateName,
    pub timing: Timing,
    pub limits: Limits,
    pub variable_sources: Vec<VariableSource>,
    pub outputs: Option<OutputsTarget>,
}

impl Settings {
    pub fn new(name: &str, spec: &TerraformSpec) -> Result<Self, String> {
        let outputs = spec.write_outputs_to_secret.as_ref();
        if let Some(OutputsSpec { name, .. }) = outputs
            && spec.vars_from.iter().any(|from| from.kind == VarsKind::Secret && from.name == *name)
        {
            return Err(format!(
                "spec.varsFrom reads {name}, this object's own outputs, so each apply could start another: remove it"
            ));
        }
        if spec.targets.iter().any(|target| target.trim().is_empty()) {
            return Err("spec.targets has an empty entry: write an address such as aws_s3_bucket.logs".into());
        }
        if let Mode::Manual(Some(id)) = Mode::of(spec)
            && ["auto", "disable"].iter().any(|word| id.eq_ignore_ascii_case(word))
        {
            return Err(format!("spec.approvePlan is {id:?}: write it in lower case"));
        }
        let first_retry = duration_or(&spec.retry_interval, "spec.retryInterval", 15)?;
        let longest_retry = first_retry.as_secs().max(15 * 60);
        Ok(Self {
            source: spec.git.validate()?,
            scope: Scope::new(spec.path.as_deref(), &spec.watch_paths)?,
            state: state_name(name, spec),
            timing: Timing {
                interval: spec.interval.at_least_a_second("spec.interval")?,
                schedule: spec.drift.as_ref().map(Schedule::new).transpose()?,
                first_retry,
                longest_retry: duration_or(&spec.max_retry_interval, "spec.maxRetryInterval", longest_retry)?,
            },
            limits: Limits {
                plan_seconds: duration_or(&spec.timeouts.plan, "spec.timeouts.plan", 30 * 60)?.as_secs(),
                apply_seconds: duration_or(&spec.timeouts.apply, "spec.timeouts.apply", 2 * 3_600)?.as_secs(),
                grace_seconds: spec.runner_termination_grace_period_seconds.map_or(300, i64::unsigned_abs),
            },
            variable_sources: spec.vars_from.iter().map(variable_source).collect::<Result<_, _>>()?,
            outputs: outputs.map(outputs_target).transpose()?,
        })
    }
}

pub fn state_name(name: &str, spec: &TerraformSpec) -> StateName {
    StateName {
        workspace: spec.workspace.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| "default".into()),
        suffix: match &spec.backend_config {
            Some(backend) => backend.secret_suffix.clone(),
            None => names::shorten(name, names::LABEL_LIMIT),
        },
    }
}

pub fn parents(namespace: &str, spec: &TerraformSpec) -> Vec<ObjectKey> {
    let namespace_of = |given: &Option<String>| given.clone().filter(|it| !it.is_empty()).unwrap_or(namespace.into());
    spec.depends_on.iter().map(|parent| ObjectKey::new(namespace_of(&parent.namespace), &parent.name)).collect()
}

fn duration_or(text: &Option<DurationText>, field: &str, default_seconds: u64) -> Result<Duration, String> {
    text.as_ref().map_or(Ok(Duration::from_secs(default_seconds)), |text| text.at_least_a_second(field))
}

fn variable_source(from: &VarsFrom) -> Result<VariableSource, String> {
    let keys = renames(&from.vars_keys, "spec.varsFrom[].varsKeys")?;
    Ok(VariableSource { kind: from.kind, name: from.name.clone(), keys, optional: from.optional })
}

fn outputs_target(spec: &OutputsSpec) -> Result<OutputsTarget, String> {
    Ok(OutputsTarget { spec: spec.clone(), keys: renames(&spec.outputs, "spec.writeOutputsToSecret.outputs")? })
}

fn renames(entries: &[String], field: &str) -> Result<Vec<Rename>, String> {
    let parse = |entry: &String| {
        let (from, to) = entry.split_once(':').unwrap_or((entry, entry));
        let (from, to) = (from.trim(), to.trim());
        if from.is_empty() || to.is_empty() || to.contains(':') {
            return Err(format!("{field} has {entry:?}: write a name, or name:newName"));
        }
        Ok(Rename { from: from.to_owned(), to: to.to_owned() })
    };
    entries.iter().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(extra: Value) -> TerraformSpec {
        let mut spec = json!({"git": {"url": "https://git.example.com/infra"}, "interval": "1h"});
        json_patch::merge(&mut spec, &extra);
        serde_json::from_value(spec).unwrap()
    }

    #[test]
    fn plan_only_and_disable_beat_everything_that_applies() {
        let eager = json!({"approvePlan": "auto", "force": true, "planOnly": true, "destroyResourcesOnDeletion": true});
        assert_eq!(Mode::of(&spec(eager.clone())), Mode::PlanOnly);
        assert!(!Policy::of(&spec(eager)).destroys());
        assert_eq!(Mode::of(&spec(json!({"approvePlan": "disable", "force": true}))), Mode::Disabled);
        assert_eq!(Mode::of(&spec(json!({"force": true}))), Mode::Auto);
        assert_eq!(Mode::of(&spec(json!({"approvePlan": ""}))), Mode::Manual(None));
    }

    #[test]
    fn mistakes_are_named_by_field() {
        let own_outputs = json!({"varsFrom": [{"kind": "Secret", "name": "o"}], "writeOutputsToSecret": {"name": "o"}});
        for (extra, field) in [
            (json!({"drift": {"schedule": "daily"}}), "spec.drift.schedule"),
            (json!({"drift": {"schedule": "0 0 31 2 *"}}), "spec.drift.schedule"),
            (json!({"drift": {"schedule": "0 0 * * *", "timeZone": "Paris"}}), "spec.drift.timeZone"),
            (json!({"varsFrom": [{"kind": "Secret", "name": "a", "varsKeys": ["a:b:c"]}]}), "spec.varsFrom[].varsKeys"),
            (json!({"timeouts": {"plan": "0s"}}), "spec.timeouts.plan"),
            (json!({"approvePlan": "Auto"}), "spec.approvePlan"),
            (json!({"targets": [" "]}), "spec.targets"),
            (own_outputs, "spec.varsFrom"),
        ] {
            let error = Settings::new("app", &spec(extra)).unwrap_err();
            assert!(error.starts_with(field), "{error}");
        }
    }

    #[test]
    fn state_is_named_as_the_stock_backend_names_it() {
        assert_eq!(state_name("app", &spec(json!({}))).secret(), "tfstate-default-app");
        let chosen = spec(json!({"workspace": "prod", "backendConfig": {"secretSuffix": "legacy"}}));
        assert_eq!(state_name("app", &chosen).lease(), "lock-tfstate-prod-legacy");
    }
}
