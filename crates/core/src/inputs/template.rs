//! The inputs of a run that is yet to be created: an object's own run, its destroy, or a preview.

use kube_core::ResourceExt;
use nigari_api::{
    apply_before_merge::PullRequestTree,
    apply_request::ApplyRequest,
    branch_planner::Detail,
    conditions::Problem,
    pod_template::RunnerPodTemplate,
    reason::Reason,
    run::Trigger,
    run_inputs::{BlobRef, Fingerprint, InputsRef},
    state_operation::StateAction,
    status::{AppliedInputs, TerraformStatus},
    terraform::{ReadablePlan, Terraform, TerraformSpec},
};
use nigari_model::{
    input_keys::{InputKeys, VariableSource},
    inputs::{Inputs, Module, PreviewInputs, RunOptions, SourceVersion},
    preview::OpenPull,
    read_files,
    resolved_inputs::ResolvedInputs,
    spec::{
        backend::Backend, git::Revision, one_off, plan_identity::PlanIdentity, policies::PolicySource,
        settings::Settings, terragrunt::Terragrunt,
    },
    state_request::StateRequest,
};
use serde_json::json;

use super::{
    fingerprint::{self, Preimage, Request},
    identity::Identity,
};
use crate::{
    snapshot::{Desired, Snapshot},
    state_operation::{self, moves},
};

#[derive(Clone)]
pub struct RunTemplate {
    pub revision: String,
    pub inputs: Inputs,
    /// The reference's blob is filled in when the inputs are stored.
    pub reference: InputsRef,
    /// The Secrets and ConfigMaps that the spec names as inputs.
    pub named: Vec<VariableSource>,
}

/// The controller's own settings that go into a run.
pub struct Installation<'a> {
    pub runner_image: &'a str,
    pub engine_image: Option<&'a str>,
    /// Digests a text for a purpose with the installation's key, so that a fingerprint reveals nothing about a secret.
    pub digest: &'a (dyn Fn(&str, &str) -> String + Sync),
}

#[derive(Clone, Copy)]
pub enum BreakGlass {
    Forbidden,
    /// In the runner's shell anything can be applied, so a session would bypass the cluster's policies or its floors on
    /// approval.
    ForbiddenByPolicies,
    Allowed,
}

/// One version of a source.
pub struct Code {
    pub revision: String,
    pub source: SourceVersion,
    /// The digest of the files that the module uses.
    pub digest: String,
}

impl Code {
    pub fn of_working_copy(files: &BlobRef) -> Self {
        let source = SourceVersion::WorkingCopy(files.clone());
        Self { revision: format!("local@sha256:{}", files.digest), source, digest: files.digest.clone() }
    }
}

/// What was read from the cluster for a run.
pub struct ClusterInputs {
    pub resolved: ResolvedInputs,
    pub keys: InputKeys,
    pub service_account: Option<String>,
    pub options: RunOptions,
    pub policies: Vec<PolicySource>,
}

/// What was read from the cluster for a destroy. Secrets may have been rotated, or deleted along with the object.
pub struct DestroyInputs {
    pub service_account: Option<String>,
    pub policies: Vec<PolicySource>,
    /// `None` if the options cannot be read. The options of the last apply are then used.
    pub options: Option<RunOptions>,
    /// `None` means that those of the last apply are used. They are read only if [`renews_secrets`].
    pub resolved: Option<ResolvedInputs>,
}

impl Installation<'_> {
    fn with_engine_image(&self, mut template: RunnerPodTemplate) -> RunnerPodTemplate {
        let own = template.spec.image.take().filter(|image| !image.is_empty());
        template.spec.image = own.or(self.engine_image.map(Into::into));
        template
    }

    fn plan_identity(&self, settings: &Settings) -> Option<PlanIdentity> {
        let identity = settings.plan_identity.clone()?;
        Some(PlanIdentity { pod_template: self.with_engine_image(identity.pod_template), ..identity })
    }

    /// What a fingerprint of the object with this UID has for files with this digest.
    pub fn digest_of_files(&self, uid: &str, files: &str) -> String {
        (self.digest)("files", &Preimage::of_files(uid, files))
    }

    fn digest_of_policies(&self, policies: &[PolicySource]) -> String {
        if policies.is_empty() { String::new() } else { (self.digest)("policies", &json!(policies).to_string()) }
    }
}

impl RunTemplate {
    pub fn new(
        object: &Terraform,
        settings: &Settings,
        code: Code,
        identity: Identity,
        read: ClusterInputs,
        installation: &Installation,
    ) -> Self {
        let ClusterInputs { resolved, keys, service_account, options, policies } = read;
        let pod_template = installation.with_engine_image(identity.pod_template);
        let plan_identity = installation.plan_identity(settings).filter(|_| identity.may_plan_apart);
        let mut module = fingerprint::module(&object.spec, settings, service_account, pod_template, plan_identity);
        if let Backend::Cloud(cloud) = &mut module.backend
            && !identity.has_tokens
        {
            cloud.token.clear();
        }
        let (uid, digest) = (object.uid().unwrap_or_default(), installation.digest);
        let preimage = Preimage::of(&uid, &object.spec, settings, &module, &resolved, &code.digest);
        let pod = &module.pod_template.spec;
        let mut environment = json!([pod.env, pod.env_from, pod.volumes, pod.volume_mounts, module.service_account]);
        if let Some(of_plans) = &module.plan_identity {
            environment = json!([environment, of_plans]);
        }
        let reference = InputsRef {
            fingerprint: Fingerprint {
                files: digest("files", &preimage.files),
                variables: digest("variables", &preimage.variables),
                spec: digest("spec", &preimage.spec),
                policies: installation.digest_of_policies(&policies),
                ..Fingerprint::default()
            },
            state: settings.state.clone(),
            state_labels: settings.state_labels.clone(),
            limits: settings.limits,
            environment: digest("environment", &environment.to_string()),
            has_plan_identity: module.plan_identity.is_some(),
            ..InputsRef::default()
        };
        let inputs = Inputs {
            source: code.source,
            preview: None,
            pull_request: None,
            state_request: None,
            module,
            resolved,
            keys: Some(keys.found),
            read_files: Vec::new(),
            options,
            policies,
            runner_image: installation.runner_image.into(),
        };
        Self { revision: code.revision, inputs, reference, named: keys.named }
    }

    pub fn desired(&self) -> Desired {
        Desired::Inputs { revision: self.revision.clone(), fingerprint: self.reference.fingerprint.clone() }
    }

    /// Turns a template of the tree's base commit into the run that an `!apply` asks for.
    pub fn for_apply_request(mut self, request: &ApplyRequest) -> Self {
        self.reference.fingerprint.comment = request.tree.comment;
        self.inputs.read_files = read_files::shorten(self.inputs.read_files.iter().chain(&request.read_files).cloned());
        self.at_pull_request(&request.tree, &request.inputs.files)
    }

    /// Turns a template of the tree's base commit into a run of the pull request that holds the object. The stored
    /// files outlast a force push.
    pub fn held_at(mut self, tree: &PullRequestTree, applied: &AppliedInputs) -> Self {
        (self.reference.files, self.reference.files_too_large) =
            (applied.inputs.files.clone(), applied.inputs.files.is_none());
        self.at_pull_request(tree, &applied.inputs.fingerprint.files)
    }

    /// A tree never changes, so its digest is not computed again.
    fn at_pull_request(mut self, tree: &PullRequestTree, files: &str) -> Self {
        self.revision = Revision { name: Some(tree.head_ref.clone()), commit: tree.head.clone() }.to_string();
        (self.reference.fingerprint.files, self.reference.fingerprint.pull_request) = (files.into(), tree.link.number);
        (self.reference.pull_request, self.inputs.pull_request) = (Some(tree.clone()), Some(tree.clone()));
        self
    }

    /// Adds a rollback, a state operation, a one-off plan or a break-glass session that the object's annotations ask
    /// for.
    pub fn with_requests(
        mut self,
        object: &Terraform,
        snapshot: &Snapshot,
        break_glass: BreakGlass,
    ) -> Result<Self, Problem> {
        if object.metadata.deletion_timestamp.is_some() {
            return Ok(self);
        }
        let (reference, module) = (&mut self.reference, &mut self.inputs.module);
        if let Some(commit) = object.pinned_at() {
            reference.is_pinned = true;
            Request::Rollback { commit }.add_to(&mut reference.fingerprint);
        }
        // The other requests wait until the operation has ended.
        if state_operation::is_active(snapshot) {
            self.inputs.state_request = state_operation::pending(snapshot).and_then(|_| StateRequest::of(object));
            reference.state_operation = self.inputs.state_request.as_ref().map(|request| request.operation.clone());
            self.inputs.options.repeats_move = reference.state_operation.as_ref().is_some_and(|operation| {
                operation.action == StateAction::MoveIn && moves::is_repeated_by(snapshot, operation)
            });
            self.inputs.options.next_plan_destroys = object.spec.destroy;
            return Ok(self);
        }
        if let Some((digest, request)) =
            one_off::pending(object).map_err(|why| Problem::new(Reason::InvalidSpec, why))?
        {
            (module.replace, module.refresh_only) = (request.replace, request.refresh_only);
            if !request.targets.is_empty() {
                (module.targets, self.inputs.options.checks_targets) = (request.targets, true);
            }
            Request::OneOff { digest: &digest }.add_to(&mut reference.fingerprint);
            reference.one_off = Some(digest);
        }
        if object.breaks_glass() {
            break_glass.check()?;
            reference.breaks_glass = true;
            Request::BreakGlass.add_to(&mut reference.fingerprint);
        }
        Ok(self)
    }

    /// Turns the template into a plan of a pull request merged into the template's commit.
    pub fn into_preview(mut self, pull: &OpenPull, detail: Detail, skips_refresh: bool) -> Self {
        (self.inputs.module.skips_refresh, self.reference.skips_refresh) = (skips_refresh, skips_refresh);
        let (head_ref, head) = (pull.head_ref.clone(), pull.head.clone());
        self.revision = Revision { name: Some(head_ref.clone()), commit: head.clone() }.to_string();
        self.previewing(PreviewInputs { head_ref, head, detail })
    }

    /// Turns a template of a working copy into its preview. No comment shows that, so it has every detail.
    pub fn into_local_plan(self) -> Self {
        self.previewing(PreviewInputs { head_ref: String::new(), head: String::new(), detail: Detail::Plan })
    }

    fn previewing(mut self, preview: PreviewInputs) -> Self {
        self.inputs.preview = Some(preview);
        // Every field is named, so that a new one does not compile until it is changed here or left as it is.
        let Module {
            readable_plan,
            hooks,
            scope: _,
            targets: _,
            replace: _,
            refresh_only: _,
            skips_refresh: _,
            backend: _,
            backend_files: _,
            var_files: _,
            upgrade: _,
            engine: _,
            terragrunt: _,
            webhooks: _,
            health_checks: _,
            inventory: _,
            service_account: _,
            pod_template: _,
            plan_identity: _,
        } = &mut self.inputs.module;
        *readable_plan = ReadablePlan::None;
        hooks.keep_for_preview();
        self
    }

    /// The code, the variables and the state are those of the last apply, whose inputs were `last`. The pod's settings
    /// come from the current spec, so that an edit can fix a destroy that fails.
    pub fn to_destroy(
        spec: &TerraformSpec,
        settings: &Settings,
        applied: &AppliedInputs,
        last: Inputs,
        read: DestroyInputs,
        installation: &Installation,
    ) -> Self {
        let mut inputs = last;
        // Every field is named, so that a new one does not compile until it is taken from one side or the other.
        inputs.module = Module {
            scope: inputs.module.scope,
            backend: inputs.module.backend,
            backend_files: inputs.module.backend_files,
            var_files: inputs.module.var_files,
            upgrade: inputs.module.upgrade,
            health_checks: inputs.module.health_checks,
            inventory: inputs.module.inventory,
            targets: spec.targets.clone(),
            replace: Vec::new(),
            refresh_only: false,
            skips_refresh: false,
            readable_plan: ReadablePlan::None,
            service_account: read.service_account,
            pod_template: installation.with_engine_image(spec.runner_pod_template.clone()),
            plan_identity: installation.plan_identity(settings),
            webhooks: settings.webhooks.clone(),
            hooks: settings.hooks.clone(),
            engine: settings.engine.clone(),
            terragrunt: inputs.module.terragrunt.map(|applied| match &settings.terragrunt {
                Some(now) => Terragrunt { version: now.version.clone(), ..applied },
                None => applied,
            }),
        };
        inputs.runner_image = installation.runner_image.into();
        inputs.policies = read.policies;
        inputs.options = RunOptions { checks_targets: false, ..read.options.unwrap_or(inputs.options) };
        if let Some(now) = read.resolved {
            inputs.resolved.renew_secrets(now);
        }
        let mut reference =
            InputsRef { limits: settings.limits, one_off: None, is_pinned: false, ..applied.inputs.clone() };
        reference.has_plan_identity = inputs.module.plan_identity.is_some();
        reference.fingerprint.spec = (installation.digest)("spec", &json!(inputs.module).to_string());
        reference.fingerprint.policies = installation.digest_of_policies(&inputs.policies);
        Self { revision: applied.revision.clone(), inputs, reference, named: Vec::new() }
    }
}

/// A destroy first uses the values that were applied. If it fails, the cause may be a credential that was rotated since.
pub fn renews_secrets(status: &TerraformStatus) -> bool {
    status.last_result.as_ref().is_some_and(|last| last.trigger == Trigger::Deletion && last.is_failure())
}

/// Whether the newest code may destroy in place of a last apply whose inputs were lost with the controller's namespace.
pub fn may_destroy_with_newest(settings: &Settings, applied: &AppliedInputs) -> Result<(), Problem> {
    if settings.state == applied.inputs.state {
        return Ok(());
    }
    let message = format!(
        "The inputs of the last apply are no longer stored, and the spec names another state than {}: undo the \
         change of workspace, suffix or backend",
        applied.inputs.state.secret()
    );
    Err(Problem::new(Reason::DeletionBlocked, message))
}

impl BreakGlass {
    fn check(self) -> Result<(), Problem> {
        let (why, chart_value) = match self {
            Self::Allowed => return Ok(()),
            Self::Forbidden => ("is not allowed", "allowBreakTheGlass"),
            Self::ForbiddenByPolicies => {
                ("would bypass the cluster's policies or approval rules", "breakTheGlassPastPolicies")
            }
        };
        let message = format!(
            "Breaking the glass {why}: set the chart value {chart_value}, or remove spec.breakTheGlass and the \
             annotation break-the-glass.tf-controller/requestedAt"
        );
        Err(Problem::new(Reason::AccessDenied, message))
    }
}
