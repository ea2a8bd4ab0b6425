//! What a run's fingerprint is a digest of.
//!
//! These texts are a stored format. A change to them gives every object a new fingerprint at an upgrade, which drops
//! the plans that wait and starts a run for each. So a new field must be left out while it has its default.

use nigari_api::{
    backend::PlanSpec, pod_template::RunnerPodTemplate, run_inputs::Fingerprint, terraform::TerraformSpec,
};
use nigari_model::{
    inputs::Module,
    resolved_inputs::ResolvedInputs,
    spec::{
        plan_identity::PlanIdentity,
        settings::{Mode, Settings},
    },
};
use serde_json::json;

pub struct Preimage {
    pub files: String,
    pub variables: String,
    pub spec: String,
}

/// What a person asks of one run. Each request gives the run a fingerprint of its own, so that the run replaces other
/// runs.
pub enum Request<'a> {
    Rollback { commit: &'a str },
    OneOff { digest: &'a str },
    BreakGlass,
}

impl Request<'_> {
    /// The fingerprint is only for comparing. The run's `InputsRef` says what was requested.
    pub fn add_to(&self, fingerprint: &mut Fingerprint) {
        fingerprint.spec += &match self {
            Self::Rollback { commit } => format!("-at-{commit:.10}"),
            Self::OneOff { digest } => format!("-{digest}"),
            Self::BreakGlass => "-glass".into(),
        };
    }
}

pub fn module(
    spec: &TerraformSpec,
    settings: &Settings,
    service_account: Option<String>,
    pod_template: RunnerPodTemplate,
    plan_identity: Option<PlanIdentity>,
) -> Module {
    // Every field is named, so that a new one does not compile until it is put in one of these groups.
    let TerraformSpec {
        // These fields are in `Module`.
        targets,
        store_readable_plan,
        upgrade_on_init,
        source_ref,
        enable_inventory,
        // These fields are in `Module` too, through `settings` and the other arguments.
        path: _,
        watch_paths: _,
        backend_config: _,
        cloud: _,
        tf_vars_files: _,
        engine: _,
        terragrunt: _,
        webhooks: _,
        hooks: _,
        health_checks: _,
        service_account_name: _,
        runner_pod_template: _,
        plan: PlanSpec { service_account_name: _, runner_pod_template: _, lock: _, parallelism: _ },
        // These fields are in the other parts of the fingerprint.
        git: _,
        workspace: _,
        destroy: _,
        approve_plan: _,
        plan_only: _,
        force: _,
        values: _,
        vars: _,
        vars_from: _,
        read_inputs_from_secrets: _,
        file_mappings: _,
        cli_config_secret_ref: _,
        backend_configs_from: _,
        policies: _,
        // These fields change no plan.
        interval: _,
        drift: _,
        disable_drift_detection: _,
        approval: _,
        windows: _,
        destroy_resources_on_deletion: _,
        tfstate: _,
        parallelism: _,
        module_credentials: _,
        write_outputs_to_secret: _,
        depends_on: _,
        runner_termination_grace_period_seconds: _,
        always_cleanup_runner_pod: _,
        break_the_glass: _,
        timeouts: _,
        retry_interval: _,
        retry_strategy: _,
        max_retry_interval: _,
        remediation: _,
        branch_planner: _,
        suspend: _,
        refresh_before_apply: _,
        enterprise: _,
    } = spec;
    Module {
        scope: settings.scope.clone(),
        targets: targets.clone(),
        replace: Vec::new(),
        refresh_only: false,
        skips_refresh: false,
        readable_plan: *store_readable_plan,
        backend: settings.backend.clone(),
        backend_files: settings.backend_files.clone(),
        var_files: settings.var_files.clone(),
        upgrade: upgrade_on_init.unwrap_or(source_ref.is_some()),
        engine: settings.engine.clone(),
        terragrunt: settings.terragrunt.clone(),
        webhooks: settings.webhooks.clone(),
        hooks: settings.hooks.clone(),
        health_checks: settings.health_checks.clone(),
        inventory: *enable_inventory,
        service_account,
        pod_template,
        plan_identity,
    }
}

impl Preimage {
    pub fn of_files(uid: &str, files: &str) -> String {
        json!([uid, files]).to_string()
    }

    pub fn of(
        uid: &str,
        spec: &TerraformSpec,
        settings: &Settings,
        module: &Module,
        resolved: &ResolvedInputs,
        files: &str,
    ) -> Self {
        Self {
            files: Self::of_files(uid, files),
            variables: json!([uid, resolved]).to_string(),
            spec: json!([uid, [module, settings.state, spec.destroy, Mode::of(spec).never_applies()]]).to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use nigari_api::names::ObjectKey;

    /// Each case has a spec and resolved inputs, and the texts that stored format 1 makes of them.
    const RECORDED: &str = include_str!("fingerprint-v1.json");

    #[test]
    fn use_own_backend_has_the_fingerprint_of_disable_and_its_files_are_inputs() {
        let module_of = |config: Value| {
            let spec = json!({"git": {"url": "https://git.example.com/a"}, "interval": "1h", "backendConfig": config});
            let spec: TerraformSpec = serde_json::from_value(spec).unwrap();
            let settings = Settings::new(&ObjectKey::new("team", "app"), &spec).unwrap();
            let made = module(&spec, &settings, None, Default::default(), None);
            (Preimage::of("uid", &spec, &settings, &made, &Default::default(), "").spec, made)
        };
        assert_eq!(module_of(json!({"useOwnBackend": true})), module_of(json!({"disable": true})));
        let (_, made) = module_of(json!({"useOwnBackend": true, "files": ["./b/prod.hcl"]}));
        assert_eq!([made.backend_files, made.scope.watch_paths], [["b/prod.hcl"]; 2]);
    }

    #[test]
    fn a_plans_parallelism_and_a_previews_refresh_start_no_run() {
        let preimage = |plan: Value, planner: Value| {
            let git = json!({"url": "https://git.example.com/a"});
            let spec = json!({"git": git, "interval": "1h", "plan": plan, "branchPlanner": planner});
            let spec: TerraformSpec = serde_json::from_value(spec).unwrap();
            let settings = Settings::new(&ObjectKey::new("team", "app"), &spec).unwrap();
            let made = module(&spec, &settings, None, Default::default(), settings.plan_identity.clone());
            Preimage::of("uid", &spec, &settings, &made, &Default::default(), "").spec
        };
        assert_eq!(preimage(json!({"parallelism": 50}), json!({"refresh": false})), preimage(json!({}), json!({})));
    }

    #[test]
    fn the_fingerprint_is_that_of_stored_format_1_and_stored_modules_still_parse() {
        let cases: Vec<Value> = serde_json::from_str(RECORDED).unwrap();
        let made = Vec::from_iter(cases.iter().map(|case| {
            let spec: TerraformSpec = serde_json::from_value(case["spec"].clone()).unwrap();
            let resolved = serde_json::from_value(case["supplies"].clone()).unwrap();
            let settings = Settings::new(&ObjectKey::new("team", "app"), &spec).unwrap();
            let made = module(
                &spec,
                &settings,
                spec.service_account_name.clone(),
                spec.runner_pod_template.clone(),
                settings.plan_identity.clone(),
            );
            let preimage = Preimage::of("uid", &spec, &settings, &made, &resolved, "digest");
            let stored: Value = preimage.spec.parse().unwrap();
            assert_eq!(serde_json::from_value::<Module>(stored[1][0].clone()).unwrap(), made);
            json!({"files": preimage.files, "variables": preimage.variables, "spec": preimage.spec})
        }));
        let recorded = Vec::from_iter(cases.iter().map(|case| case["preimage"].clone()));
        assert!(!made.is_empty() && made == recorded, "the texts are now {}", json!(made));
    }
}
