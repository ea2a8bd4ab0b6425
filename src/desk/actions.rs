//! Each action is one write, which the controller then acts on.

use kube::{ResourceExt, api::Patch};
use serde_json::{Value, json};

use super::{Desk, Error, Result};
use crate::api::{
    self,
    errand::{self, ONE_OFF_ANNOTATION, OneOff, PLAN_AT_ANNOTATION},
    flux::SourceKind,
    names::{self, REQUEST_ANNOTATION},
    run::{Approval, Stop, TerraformRun},
    run_status::Phase,
    terraform::Terraform,
    text,
};

/// Why the run cannot be approved now, if it cannot.
pub fn obstacle_to_approval(run: &TerraformRun) -> Option<String> {
    let (name, state) = (run.name_any(), run.state());
    Some(match (&run.spec.approval, &run.spec.stop) {
        (Some(approval), _) => format!("{name} was approved already, by {}", approval.by),
        (_, Some(stop)) => format!("{name} cannot be approved. {}", text::sentence(&stop.describe())),
        _ if run.spec.plan_only => format!("{name} only plans, and cannot be approved"),
        _ if state.phase != Phase::Planned => {
            format!("{name} is {:?}, and cannot be approved: {}", state.phase, state.message)
        }
        _ => return None,
    })
}

impl Desk {
    /// `plan_id` is the one that the person was shown, so that no newer plan is approved in its place.
    pub async fn approve(&self, run: &TerraformRun, plan_id: &str, by: &str) -> Result<()> {
        if let Some(why) = obstacle_to_approval(run) {
            return Err(Error::Refused(why));
        }
        if run.state().plan_id.as_deref() != Some(plan_id) {
            return Err(Error::Refused(format!(
                "{} has another plan than {plan_id}: review that first",
                run.name_any()
            )));
        }
        self.patch_run(run, json!({"approval": Approval { plan_id: plan_id.into(), by: by.into() }})).await
    }

    /// Rejects or cancels.
    pub async fn stop(&self, run: &TerraformRun, stop: Stop) -> Result<()> {
        if run.state().phase.has_ended() {
            return Err(Error::Refused(format!("{} has ended: {}", run.name_any(), run.state().message)));
        }
        self.patch_run(run, json!({"stop": stop})).await
    }

    async fn patch_run(&self, run: &TerraformRun, spec: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": {"uid": run.id()}, "spec": spec}));
        self.api::<TerraformRun>(&run.object_key().namespace)
            .patch(&run.name_any(), &Default::default(), &patch)
            .await?;
        Ok(())
    }

    /// Fetches and plans now. A waiting plan stays if the new one has the same changes. Returns the value that
    /// `status.lastHandledReconcileAt` takes.
    pub async fn reconcile(&self, object: &Terraform) -> Result<String> {
        let request = api::now().to_rfc3339();
        self.patch(object, json!({"metadata": {"annotations": {REQUEST_ANNOTATION: request}}})).await?;
        Ok(request)
    }

    pub async fn suspend(&self, object: &Terraform) -> Result<Terraform> {
        self.patch(object, json!({"spec": {"suspend": true}})).await
    }

    /// Ends a suspension, or else a hold at a commit. Never both, as that could bring back what someone went back from.
    pub async fn resume(&self, object: &Terraform) -> Result<Terraform> {
        if object.spec.suspend {
            return self.patch(object, json!({"spec": {"suspend": null}})).await;
        }
        self.patch(object, json!({"metadata": {"annotations": {PLAN_AT_ANNOTATION: null}}})).await
    }

    /// Returns what the run will have in `spec.inputs.oneOff`.
    pub async fn one_off(&self, object: &Terraform, request: OneOff) -> Result<String> {
        refuse_if_suspended(object)?;
        request.validate(object.spec.destroy).map_err(|why| Error::Refused(why.into()))?;
        let text = json!(OneOff { id: names::random_hex::<4>(), ..request }).to_string();
        self.patch(object, json!({"metadata": {"annotations": {ONE_OFF_ANNOTATION: text}}})).await?;
        Ok(errand::one_off_digest(&text))
    }

    /// Holds the object at the commit of `revision`, and returns that commit. Its run has `spec.inputs.isHeld`.
    pub async fn plan_at(&self, object: &Terraform, revision: &str) -> Result<String> {
        refuse_if_suspended(object)?;
        let is_git = object.spec.source_ref.as_ref().is_none_or(|source| source.kind == SourceKind::GitRepository);
        let commit = errand::commit_of(revision).filter(|_| is_git).ok_or_else(|| {
            Error::Refused(format!("{revision} is no whole commit of a Git repository, so it cannot be planned again"))
        })?;
        let annotations = json!({PLAN_AT_ANNOTATION: commit, REQUEST_ANNOTATION: api::now()});
        self.patch(object, json!({"metadata": {"annotations": annotations}})).await?;
        Ok(commit)
    }

    /// A JSON merge patch of the very object that was read.
    pub async fn patch(&self, object: &Terraform, mut patch: Value) -> Result<Terraform> {
        patch["metadata"]["uid"] = json!(object.uid());
        let objects = self.api::<Terraform>(&object.namespace().unwrap_or_default());
        Ok(objects.patch(&object.name_any(), &Default::default(), &Patch::Merge(patch)).await?)
    }
}

fn refuse_if_suspended(object: &Terraform) -> Result<()> {
    match object.spec.suspend {
        true => Err(Error::Refused(format!(
            "{} is suspended, so it would make no plan: resume it first",
            object.name_any()
        ))),
        false => Ok(()),
    }
}
