//! The ServiceAccount and the credentials that a run has.

use nigari_api::{
    backend::BackendConfigsFrom, branch_planner::BranchPlannerSpec, pod_template::RunnerPodTemplate,
    terraform::Terraform, variables::VarsKind,
};
use nigari_model::{local_plans, spec::preview_identity};

/// Who a run acts as.
pub struct Identity<'a> {
    pub account: Option<&'a str>,
    pub pod_template: RunnerPodTemplate,
    pub backend_settings: Vec<&'a BackendConfigsFrom>,
    /// The identity is the object's own, so the run gets the object's other credentials too.
    pub is_own: bool,
    /// The run gets the CLI configuration and `cloud.token`, which tofu-controller did not give to its previews.
    pub has_tokens: bool,
    /// The run plans under the identity in `spec.plan`, if there is one.
    pub may_plan_apart: bool,
}

impl<'a> Identity<'a> {
    pub fn own(object: &'a Terraform) -> Self {
        let spec = &object.spec;
        Self {
            account: spec.service_account_name.as_deref(),
            pod_template: spec.runner_pod_template.clone(),
            backend_settings: spec.backend_configs_from.iter().collect(),
            is_own: true,
            has_tokens: true,
            may_plan_apart: true,
        }
    }

    /// A working copy is planned whether or not pull requests are.
    pub fn of_local_plan(object: &'a Terraform) -> Result<Self, String> {
        let identity = Self::of_preview(object, local_plans::check(object)?)?;
        Ok(Self { has_tokens: identity.is_own, ..identity })
    }

    pub fn of_preview(object: &'a Terraform, planner: &'a BranchPlannerSpec) -> Result<Self, String> {
        let (account, pod_template) = preview_identity::of(planner, &object.spec)?;
        let is_own = planner.service_account_name.is_none();
        let inherited = object.spec.backend_configs_from.iter().filter(|from| is_own || from.kind != VarsKind::Secret);
        let backend_settings = match &planner.backend_configs_from[..] {
            [] => inherited.collect(),
            own => own.iter().collect(),
        };
        Ok(Self {
            account,
            pod_template,
            backend_settings,
            is_own,
            has_tokens: is_own && planner.enabled == Some(true),
            may_plan_apart: false,
        })
    }
}
