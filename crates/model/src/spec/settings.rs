//! A `Terraform` spec, validated once into the types that everything else uses.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use kube_core::ResourceExt;
use nigari_api::{
    annotations::{END_HOLD_ANNOTATION, VARIANT_LABEL},
    apply_before_merge::ApplyBeforeMergeSpec,
    backend::ForceUnlock,
    duration::{self, DurationText},
    names::{self, ObjectKey},
    run_inputs::{Limits, StateName},
    terraform::{DriftSpec, OutputsSpec, PlanKind, RetryStrategy, Terraform, TerraformSpec},
    variables::{VarsFrom, VarsKind},
};
use nigari_util::{digest, text};

use super::{
    approvers::{ApproverRules, Floor},
    backend::{self, Backend, BreakableLocks},
    checks::{HealthCheck, Webhook},
    engine::Engine,
    flux::FluxSource,
    git::{GitSource, Reference, Scope},
    hooks::Hooks,
    limits, one_off,
    plan_identity::PlanIdentity,
    policies::PolicyRef,
    schedule::Schedule,
    terragrunt::Terragrunt,
    windows::Windows,
};
use crate::input_keys::{Rename, VariableSource};

/// What may happen to a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The plan is applied.
    Auto,
    /// The plan waits, unless it has the id that the spec gives.
    Manual(Option<String>),
    /// The plan is only shown.
    PlanOnly,
    /// The plan is reported as drift.
    Disabled,
}

impl Mode {
    pub fn of(spec: &TerraformSpec) -> Self {
        match spec.approve_plan.as_deref().map(str::trim).filter(|value| !value.is_empty()) {
            _ if spec.terragrunt.as_ref().is_some_and(|it| !it.list_units.is_empty()) => Self::PlanOnly,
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

/// The settings that stop runs or applies. They cannot be invalid, so a mistake elsewhere in the spec never disables
/// them.
#[derive(Clone, Debug, PartialEq)]
pub struct Switches {
    pub mode: Mode,
    pub required_for: BTreeSet<PlanKind>,
    pub approvers: ApproverRules,
    /// `None` unless it is enabled.
    pub apply_before_merge: Option<ApplyBeforeMergeSpec>,
    /// The id of the `!apply` comment whose hold an annotation ends.
    pub ends_hold: Option<u64>,
    /// The source is `spec.git`, and no set makes the object wait for an earlier stage.
    pub follows_branch: bool,
    /// `spec.suspend`, whether or not a break-glass session lifts it.
    pub has_suspend: bool,
    /// `nigari break-glass` lifts the suspension for its session, during which no plan is made.
    pub suspended: bool,
    /// `spec.destroy`.
    pub destroy: bool,
    pub destroy_on_deletion: bool,
    /// `nigari teardown` has marked the object, so only a person approves its destroy.
    pub is_in_teardown: bool,
    /// The spec, an annotation or the status names a lock that may be broken.
    pub may_break_lock: bool,
    /// tofu-controller's branch planner created the object.
    pub is_clone: bool,
    /// The object's folder is only in a pull request.
    pub is_proposed: bool,
    pub reports_drift: bool,
    pub keeps_inventory: bool,
    pub checks_health: bool,
    pub breaks_glass: bool,
    pub glass_broken_by: Option<String>,
    /// The commit that the object is pinned to.
    pub pinned_at: Option<String>,
    pub has_one_off: bool,
    /// A set writes the object's spec.
    pub is_of_set: bool,
    /// The names of the object's set and stage, for the history.
    pub set: Option<String>,
    pub stage: Option<String>,
    pub may_be_renamed_from: Option<String>,
    /// Settings that the set cannot compare, such as those in a file, may give another of its objects the same state.
    pub may_share_state: bool,
}

impl Switches {
    pub fn of(object: &Terraform) -> Self {
        let spec = &object.spec;
        Self {
            mode: if object.is_clone() { Mode::PlanOnly } else { Mode::of(spec) },
            required_for: spec.approval.required_for.iter().copied().collect(),
            approvers: ApproverRules::of(&spec.approval),
            apply_before_merge: spec.planner().map(|it| it.apply_before_merge.clone()).filter(|it| it.enabled),
            ends_hold: object.annotations().get(END_HOLD_ANNOTATION).and_then(|id| id.trim().parse().ok()),
            follows_branch: spec.git.is_some() && object.earlier_stages().is_none(),
            has_suspend: spec.suspend,
            suspended: spec.suspend && object.glass_broken_by().is_none(),
            destroy: spec.destroy,
            may_break_lock: spec.tfstate.force_unlock != ForceUnlock::No || !BreakableLocks::of(object).is_empty(),
            is_clone: object.is_clone(),
            is_proposed: object.is_proposed(),
            destroy_on_deletion: spec.destroy_resources_on_deletion,
            is_in_teardown: object.is_in_teardown(),
            reports_drift: !spec.disable_drift_detection,
            keeps_inventory: spec.enable_inventory,
            checks_health: !spec.health_checks.is_empty() && !spec.destroy,
            breaks_glass: object.breaks_glass(),
            glass_broken_by: object.glass_broken_by().map(|user| text::clip(user, 400)),
            pinned_at: object.pinned_at().map(Into::into),
            has_one_off: one_off::pending(object).is_ok_and(|request| request.is_some()),
            is_of_set: object.set_name().is_some(),
            set: object.set_name().map(Into::into),
            stage: object.set_name().and(object.stage_name()).map(Into::into),
            may_be_renamed_from: object.may_be_renamed_from().map(|names| text::clip(names, 1_000)),
            may_share_state: object.set_name().is_some()
                && Backend::of("", spec).is_own()
                && (object.labels().contains_key(VARIANT_LABEL)
                    || spec.backend_config.as_ref().is_some_and(|config| !config.files.is_empty())),
        }
    }

    pub fn raise_to(&mut self, floor: &Floor) {
        self.approvers.raise_to(floor);
        self.required_for.extend(&floor.required_for);
    }

    /// Whether the object's rules need to know who wrote and who reviewed a pull request.
    pub fn reads_reviews(&self) -> bool {
        let rules = &self.approvers;
        rules.counts_reviews()
            || rules.forbids_self_approval
            || rules.merge_needs_review
            || self.apply_before_merge.is_some()
    }

    /// Whether the object's own plans are compared with its previews.
    pub fn compares_previews(&self) -> bool {
        self.required_for.contains(&PlanKind::Unreviewed) || self.reads_reviews()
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
    pub windows: Windows,
    pub first_retry: Duration,
    pub longest_retry: Duration,
    /// How many attempts in a row may fail.
    pub attempts: Option<u32>,
}

impl Timing {
    fn new(spec: &TerraformSpec) -> Result<Self, String> {
        let delay = duration_or(&spec.retry_interval, "spec.retryInterval", 15)?;
        let longest = |default: u64| duration_or(&spec.max_retry_interval, "spec.maxRetryInterval", default);
        let (first_retry, longest_retry) = match spec.retry_strategy {
            None => (delay, longest(delay.as_secs().max(15 * 60))?),
            Some(RetryStrategy::StaticInterval) => (delay, delay),
            Some(RetryStrategy::ExponentialBackoff) => (delay * 2, longest(24 * 3_600)?),
        };
        let never_checks = spec.disable_drift_detection && Mode::of(spec) == Mode::Disabled;
        let interval = match spec.interval.any("spec.interval")? {
            interval if interval.is_zero() || never_checks => duration::LONGEST,
            _ => spec.interval.at_least_a_second("spec.interval")?,
        };
        let schedule = |drift: &DriftSpec| Schedule::new("spec.drift", &drift.schedule, drift.time_zone.as_deref());
        let schedule = spec.drift.as_ref().map(schedule).transpose()?.filter(|_| !never_checks);
        let attempts = spec.remediation.as_ref().and_then(|remediation| remediation.retries.try_into().ok());
        Ok(Self { interval, schedule, windows: Windows::new(&spec.windows)?, first_retry, longest_retry, attempts })
    }
}

#[derive(Clone, Debug)]
pub enum Source {
    Git(GitSource),
    Flux(FluxSource),
}

impl Source {
    pub fn of(namespace: &str, spec: &TerraformSpec) -> Result<Self, String> {
        match (&spec.git, &spec.source_ref) {
            (Some(git), None) => GitSource::new(git).map(Self::Git),
            (None, Some(source)) => FluxSource::new(source, namespace).map(Self::Flux),
            _ => Err("spec needs exactly one of git and sourceRef".into()),
        }
    }

    /// Equal for sources that give the same revisions.
    pub fn stream(&self) -> String {
        match self {
            Self::Git(source) => source.stream(),
            Self::Flux(source) => source.to_string(),
        }
    }

    /// Whether the two sources may give the same revisions, as far as their specs show.
    pub fn may_be(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Git(a), Self::Git(b)) if [&a.reference, &b.reference].contains(&&Reference::DefaultBranch) => {
                a.remote.to_string() == b.remote.to_string()
            }
            (Self::Git(_), Self::Flux(_)) | (Self::Flux(_), Self::Git(_)) => true,
            _ => self.stream() == other.stream(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct OutputsTarget {
    pub spec: OutputsSpec,
    /// Empty means all.
    pub keys: Vec<Rename>,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub source: Source,
    pub scope: Scope,
    pub var_files: Vec<String>,
    pub backend: Backend,
    pub backend_files: Vec<String>,
    pub lock_timeout: Duration,
    pub engine: Engine,
    pub terragrunt: Option<Terragrunt>,
    pub cli_config: Option<ObjectKey>,
    pub webhooks: Vec<Webhook>,
    pub policies: Vec<PolicyRef>,
    pub hooks: Hooks,
    pub plan_identity: Option<PlanIdentity>,
    pub health_checks: Vec<HealthCheck>,
    pub state: StateName,
    pub state_labels: BTreeMap<String, String>,
    pub timing: Timing,
    pub limits: Limits,
    pub variable_sources: Vec<VariableSource>,
    pub outputs: Option<OutputsTarget>,
}

impl Settings {
    pub fn new(key: &ObjectKey, spec: &TerraformSpec) -> Result<Self, String> {
        limits::check(spec)?;
        check_names(spec)?;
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
        check_apply_before_merge(spec)?;
        backend::check_own(spec)?;
        let grace = spec.runner_termination_grace_period_seconds.unwrap_or(300);
        if !(0..=86_400).contains(&grace) {
            return Err(format!("spec.runnerTerminationGracePeriodSeconds is {grace}: write a number from 0 to 86400"));
        }
        let hooks = Hooks::new(&spec.hooks)?;
        let (terragrunt, scope) = (Terragrunt::of(spec)?, Scope::new(spec.path.as_deref(), &spec.watch_paths)?);
        let scope =
            hooks.widen(Scope { kind: terragrunt.as_ref().map_or(scope.kind, Terragrunt::scope_kind), ..scope });
        let (scope, var_files) = scope.with_files("spec.tfVarsFiles", &spec.tf_vars_files)?;
        let (scope, backend_files) = backend::with_files(scope, spec)?;
        let cli_config = spec.cli_config_secret_ref.as_ref().map(|secret| {
            names::reference("spec.cliConfigSecretRef", &secret.name, secret.namespace.as_deref(), &key.namespace)
        });
        let lock_timeout = spec.tfstate.lock_timeout.as_ref().map(|text| text.any("spec.tfstate.lockTimeout"));
        let webhooks = spec.webhooks.iter().filter(|webhook| webhook.is_enabled());
        let (source, mut state_labels) = (Source::of(&key.namespace, spec)?, backend::state_labels(spec)?);
        let origin = digest::sha256(format!("{}\n{}", source.stream(), scope.path));
        state_labels.insert(names::ORIGIN_LABEL.into(), origin[..32].into());
        Ok(Self {
            source,
            scope,
            var_files,
            backend: Backend::of(&key.name, spec),
            backend_files,
            lock_timeout: lock_timeout.transpose()?.unwrap_or_default(),
            engine: Engine::new(&spec.engine)?,
            terragrunt,
            cli_config: cli_config.transpose()?,
            webhooks: webhooks.map(Webhook::new).collect::<Result<_, _>>()?,
            policies: spec.policies.iter().map(|it| PolicyRef::new(it, "spec.policies[]")).collect::<Result<_, _>>()?,
            hooks,
            plan_identity: PlanIdentity::of(spec)?,
            health_checks: spec.health_checks.iter().map(HealthCheck::new).collect::<Result<_, _>>()?,
            state: backend::check_state_name(backend::state_name(&key.name, spec))?,
            state_labels,
            timing: Timing::new(spec)?,
            limits: Limits {
                plan_seconds: duration_or(&spec.timeouts.plan, "spec.timeouts.plan", 30 * 60)?.as_secs(),
                apply_seconds: duration_or(&spec.timeouts.apply, "spec.timeouts.apply", 2 * 3_600)?.as_secs(),
                grace_seconds: grace.unsigned_abs(),
            },
            variable_sources: spec.vars_from.iter().map(variable_source).collect::<Result<_, _>>()?,
            outputs: outputs.map(outputs_target).transpose()?,
        })
    }
}

/// The Secrets and ConfigMaps of its own namespace that a spec reads, each with the field that names it.
pub fn data_references(spec: &TerraformSpec) -> Vec<(&'static str, VarsKind, &String)> {
    use VarsKind::{ConfigMap, Secret};
    let mut found = Vec::new();
    found.extend(
        spec.git.iter().flat_map(|git| &git.secret_ref).map(|it| ("spec.git.secretRef.name", Secret, &it.name)),
    );
    found.extend(spec.vars_from.iter().map(|it| ("spec.varsFrom[].name", it.kind, &it.name)));
    for from in spec.vars.iter().filter(|var| var.value.is_null()).flat_map(|var| &var.value_from) {
        found
            .extend(from.secret_key_ref.iter().map(|it| ("spec.vars[].valueFrom.secretKeyRef.name", Secret, &it.name)));
        let field = "spec.vars[].valueFrom.configMapKeyRef.name";
        found.extend(from.config_map_key_ref.iter().map(|it| (field, ConfigMap, &it.name)));
    }
    found
        .extend(spec.read_inputs_from_secrets.iter().map(|it| ("spec.readInputsFromSecrets[].name", Secret, &it.name)));
    found.extend(
        spec.file_mappings.iter().map(|it| ("spec.fileMappings[].secretRef.name", Secret, &it.secret_ref.name)),
    );
    let field = "spec.moduleCredentials[].secretRef.name";
    found.extend(spec.module_credentials.iter().map(|it| (field, Secret, &it.secret_ref.name)));
    found.extend(spec.backend_configs_from.iter().map(|it| ("spec.backendConfigsFrom[].name", it.kind, &it.name)));
    found.extend(spec.policies.iter().map(|it| ("spec.policies[].configMap", ConfigMap, &it.config_map)));
    if let Some(planner) = &spec.branch_planner {
        found.extend(planner.secret_ref.iter().map(|it| ("spec.branchPlanner.secretRef.name", Secret, &it.name)));
        let field = "spec.branchPlanner.backendConfigsFrom[].name";
        found.extend(planner.backend_configs_from.iter().map(|it| (field, it.kind, &it.name)));
    }
    found.extend(spec.write_outputs_to_secret.iter().map(|it| ("spec.writeOutputsToSecret.name", Secret, &it.name)));
    found
}

fn check_apply_before_merge(spec: &TerraformSpec) -> Result<(), String> {
    let is_enabled = spec.branch_planner.as_ref().is_some_and(|planner| planner.apply_before_merge.enabled);
    match spec.git.is_none() && is_enabled {
        true => {
            Err("spec.branchPlanner.applyBeforeMerge needs spec.git, because a pull request would bypass what Flux \
                     verifies: remove it, or replace sourceRef"
                .into())
        }
        false => Ok(()),
    }
}

fn check_names(spec: &TerraformSpec) -> Result<(), String> {
    data_references(spec).into_iter().try_for_each(|(field, _, name)| names::check(field, name))?;
    let of_previews = spec.branch_planner.iter().flat_map(|planner| &planner.service_account_name);
    let mut accounts = spec.service_account_name.iter().chain(of_previews).filter(|name| !name.is_empty());
    accounts.try_for_each(|name| names::check("spec.serviceAccountName", name))?;
    spec.plan.service_account_name.iter().try_for_each(|name| names::check("spec.plan.serviceAccountName", name))?;
    match spec.vars.iter().any(|var| var.name.is_empty()) {
        true => Err("spec.vars has an entry with an empty name: remove it".into()),
        false => Ok(()),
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
    Ok(VariableSource {
        field: crate::input_keys::VARS_FROM,
        kind: from.kind,
        name: from.name.clone(),
        keys,
        optional: from.optional,
    })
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
    fn plan_only_and_disable_override_everything_that_applies() {
        let eager = json!({"approvePlan": "auto", "force": true, "planOnly": true, "destroyResourcesOnDeletion": true});
        assert_eq!(Mode::of(&spec(eager.clone())), Mode::PlanOnly);
        assert!(!Switches::of(&Terraform::new("app", spec(eager))).destroys());
        assert_eq!(Mode::of(&spec(json!({"approvePlan": "disable", "force": true}))), Mode::Disabled);
        assert_eq!(Mode::of(&spec(json!({"force": true}))), Mode::Auto);
        assert_eq!(Mode::of(&spec(json!({"approvePlan": ""}))), Mode::Manual(None));
    }

    #[test]
    fn a_bad_variables_file_is_named_once() {
        let error = Settings::new(&ObjectKey::new("team", "app"), &spec(json!({"tfVarsFiles": ["../a"]}))).err();
        assert!(error.unwrap().starts_with(r#"an entry of spec.tfVarsFiles is "../a""#));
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
            (json!({"interval": "1d"}), "spec.interval"),
            (json!({"workspace": "Prod"}), "spec.workspace"),
            (json!({"backendConfig": {"inClusterConfig": true}}), "spec.backendConfig.secretSuffix"),
            (
                json!({"backendConfig": {"useOwnBackend": true, "secretSuffix": "a"}}),
                "spec.backendConfig.useOwnBackend",
            ),
            (json!({"backendConfig": {"secretSuffix": "a", "files": ["b"]}}), "spec.backendConfig.files is for"),
            (json!({"backendConfig": {"useOwnBackend": true, "files": ["key=a"]}}), "spec.backendConfig.files has"),
            (json!({"backendConfig": {"useOwnBackend": true, "settings": {"a b": ""}}}), "spec.backendConfig.settings"),
            (json!({"readInputsFromSecrets": [{"name": "../x", "as": "x"}]}), "spec.readInputsFromSecrets[].name"),
            (json!({"healthChecks": [{"name": "a", "type": "tcp", "url": "u"}]}), "spec.healthChecks"),
            (json!({"webhooks": [{"url": "hook", "testExpression": ""}]}), "spec.webhooks[].url"),
        ] {
            let error = Settings::new(&ObjectKey::new("team", "app"), &spec(extra)).unwrap_err();
            assert!(error.starts_with(field), "{error}");
        }
    }

    #[test]
    fn each_retry_strategy_has_its_own_first_and_longest_delay() {
        let delays = |extra| {
            let timing = Timing::new(&spec(extra)).unwrap();
            (timing.first_retry.as_secs(), timing.longest_retry.as_secs())
        };
        assert_eq!(delays(json!({})), (15, 900));
        assert_eq!(delays(json!({"retryStrategy": "StaticInterval", "retryInterval": "1h30m"})), (5_400, 5_400));
        assert_eq!(delays(json!({"retryStrategy": "ExponentialBackoff"})), (30, 86_400));
        assert_eq!(delays(json!({"retryStrategy": "ExponentialBackoff", "maxRetryInterval": "2m"})), (30, 120));
    }

    #[test]
    fn attempts_are_limited_and_checks_are_turned_off_as_the_spec_says() {
        let timing = |extra| Timing::new(&spec(extra)).unwrap();
        let attempts = |remediation| timing(json!({"remediation": remediation})).attempts;
        assert_eq!([json!({"retries": 3}), json!({}), json!({"retries": -1})].map(attempts), [Some(3), Some(0), None]);
        assert_eq!(timing(json!({"interval": "0s"})).interval, duration::LONGEST);
        assert_eq!(
            timing(json!({"approvePlan": "disable", "disableDriftDetection": true})).interval,
            duration::LONGEST
        );
    }

    #[test]
    fn state_is_named_as_the_stock_backend_names_it() {
        assert_eq!(backend::state_name("app", &spec(json!({}))).secret(), "tfstate-default-app");
        let chosen = spec(json!({"workspace": "prod", "backendConfig": {"secretSuffix": "legacy"}}));
        assert_eq!(backend::state_name("app", &chosen).lease(), "lock-tfstate-prod-legacy");
    }
}
