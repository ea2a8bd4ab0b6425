//! Reading objects, runs, plans and logs, and acting on them.
//!
//! Each action is one write, which the controller then acts on. Repeating an action has no further effect.

use std::sync::Arc;

use k8s_openapi::{NamespaceResourceScope, api::core::v1::Secret};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ListParams, Patch},
    core::DeserializeGuard,
};
use nigari_api::{
    annotations::{END_HOLD_ANNOTATION, ONE_OFF_ANNOTATION, PLAN_AT_ANNOTATION, SET_LABEL},
    flux::SourceKind,
    names::{self, ObjectKey, REQUEST_ANNOTATION},
    run::{Approval, Stop, TerraformRun},
    set::TerraformSet,
    terraform::Terraform,
};
use nigari_model::{
    actors::Request,
    diff::{self, Diff, ResourceDiff},
    spec::{
        git,
        one_off::{self, OneOff},
    },
};
use nigari_store::{BlobKind, Store};
use nigari_util::{gzip, random};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Error, Result,
    actions::{Write, check_approval, check_stop, check_unpin, refuse_if_suspended},
    controller::{Controller, who_am_i, wire},
    rollout,
    sign_off::{self, Approved},
};

#[derive(Clone)]
pub struct NigariClient {
    pub kube: Client,
    pub stored_data: StoredData,
}

/// How plans and logs are read.
#[derive(Clone)]
pub enum StoredData {
    /// In the controller, which reads its bucket itself.
    Store(Arc<Store>),
    Secrets,
    /// From Secrets, or from the controller if the caller may not read those.
    SecretsOrController(Arc<Controller>),
}

impl NigariClient {
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.kube.clone(), namespace)
    }

    pub async fn object(&self, key: &ObjectKey) -> Result<Terraform> {
        let missing = check("Terraform", key)?;
        self.api(&key.namespace).get_opt(&key.name).await?.ok_or_else(missing)
    }

    pub async fn run(&self, key: &ObjectKey) -> Result<TerraformRun> {
        let missing = check("TerraformRun", key)?;
        self.api(&key.namespace).get_opt(&key.name).await?.ok_or_else(missing)
    }

    pub async fn set(&self, key: &ObjectKey) -> Result<TerraformSet> {
        let missing = check("TerraformSet", key)?;
        self.api(&key.namespace).get_opt(&key.name).await?.ok_or_else(missing)
    }

    /// The set's objects that can be read, in the order of their stages and then of their names.
    pub async fn members(&self, set: &TerraformSet) -> Result<Vec<Terraform>> {
        let key = ObjectKey::of(&set.metadata);
        let of_set = ListParams::default().labels(&format!("{SET_LABEL}={}", key.name));
        let listed = self.api::<DeserializeGuard<Terraform>>(&key.namespace).list(&of_set).await?;
        let mut members = Vec::from_iter(listed.into_iter().filter_map(|object| object.0.ok()));
        members.sort_by_cached_key(|member| (rollout::place_of(member, set), member.name_any()));
        Ok(members)
    }

    /// The object's runs and previews, newest first.
    pub async fn runs(&self, object: &Terraform) -> Result<Vec<TerraformRun>> {
        let key = ObjectKey::of(&object.metadata);
        let of_object = ListParams::default().fields(&format!("spec.terraform={}", key.name));
        let mut runs = self.api::<TerraformRun>(&key.namespace).list(&of_object).await?.items;
        runs.retain(|run| Some(&run.spec.terraform_uid) == object.metadata.uid.as_ref());
        runs.sort_by_key(|run| std::cmp::Reverse((run.metadata.creation_timestamp.clone(), run.spec.number)));
        Ok(runs)
    }

    /// `None` if the run has no stored diff, or has none yet. Use [`Self::outline`] then.
    pub async fn diff(&self, run: &TerraformRun) -> Result<Option<Diff>> {
        Ok(self.stored_diff(run).await?.map(|diff| with_results(diff, run)))
    }

    /// The diff as it was planned, without the results of an apply.
    pub async fn stored_diff(&self, run: &TerraformRun) -> Result<Option<Diff>> {
        let Some(blob) = &run.status().diff else { return Ok(None) };
        let parse = |packed: Vec<u8>| serde_json::from_slice(&gzip::unpack(&packed).ok()?).ok();
        let read = nigari_store::read_blob(&self.secrets_of(run), self.store(), BlobKind::Diff, blob).await;
        let diff = self.or_from_controller(read.map(parse), run, "diff").await?;
        diff.map(Some).ok_or_else(|| Error::Refused("The stored diff cannot be parsed".into()))
    }

    /// The engine's own text of the plan, masked. Only previews have one.
    pub async fn plan_text(&self, run: &TerraformRun) -> Result<Option<String>> {
        let Some(blob) = &run.status().plan_text else { return Ok(None) };
        let parse = |packed: Vec<u8>| Some(String::from_utf8_lossy(&gzip::unpack(&packed).ok()?).into_owned());
        let read = nigari_store::read_blob(&self.secrets_of(run), self.store(), BlobKind::PlanText, blob).await;
        self.or_from_controller(read.map(parse), run, "text").await
    }

    fn secrets_of(&self, run: &TerraformRun) -> Api<Secret> {
        self.api(&run.object_key().namespace)
    }

    fn store(&self) -> Option<&Store> {
        match &self.stored_data {
            StoredData::Store(store) => Some(store),
            StoredData::Secrets | StoredData::SecretsOrController(_) => None,
        }
    }

    async fn or_from_controller<T: DeserializeOwned>(
        &self,
        read: nigari_store::Result<T>,
        run: &TerraformRun,
        part: &str,
    ) -> Result<T> {
        match (read, &self.stored_data) {
            (Err(error), StoredData::SecretsOrController(controller)) if error.is_forbidden() => {
                controller.get(&wire::of_run(&run.object_key().namespace, &run.name_any(), run.id(), part)).await
            }
            (read, _) => Ok(read?),
        }
    }

    /// The run's list of changes, as a diff without attributes.
    pub fn outline(run: &TerraformRun) -> Diff {
        let changes = run.status().plan.iter().flat_map(|plan| plan.changes.clone());
        with_results(changes.map(ResourceDiff::without_attributes).collect(), run)
    }

    /// The masked log so far. A later answer usually starts with an earlier answer, but a long log loses its middle,
    /// and a secret that the apply created is also masked in earlier lines.
    pub async fn log(&self, run: &TerraformRun) -> Result<String> {
        let read = nigari_store::read_log(&self.secrets_of(run), self.store(), run).await;
        self.or_from_controller(read.map(|log| String::from_utf8_lossy(&log).into_owned()), run, "log").await
    }

    /// `plan_id` is the id that the person was shown, so that a newer plan is never approved in its place.
    pub async fn approve(&self, run: &TerraformRun, plan_id: &str, by: &str) -> Result<Approved> {
        let approval = Approval { plan_id: plan_id.into(), by: by.into() };
        if check_approval(run, &approval)? == Write::AlreadyDone {
            return Ok(Approved::Plan);
        }
        if run.status().approvals.is_some() {
            let runs = self.api(&run.object_key().namespace);
            if let Some(outcome) = sign_off::add_and_count(&runs, run, &approval).await? {
                return Ok(outcome);
            }
        }
        match self.patch_run(run, json!({"approval": approval})).await {
            // The sign-off completed the count, and the controller or another approver was quicker.
            Err(_) if run.status().approvals.is_some() && self.is_approved(run).await? => Ok(Approved::Plan),
            written => written.map(|()| Approved::Plan),
        }
    }

    async fn is_approved(&self, run: &TerraformRun) -> Result<bool> {
        Ok(self.run(&ObjectKey::of(&run.metadata)).await?.spec.approval.is_some())
    }

    /// The caller's name according to the API server. The admission policy accepts no other name.
    pub async fn user(&self) -> Result<String> {
        Ok(who_am_i(&self.kube).await?.username.unwrap_or_default())
    }

    /// Patches the object, and records that the caller made `request`.
    async fn request(&self, object: &Terraform, requests: &[Request<'_>], mut patch: Value) -> Result<Terraform> {
        let user = self.user().await?;
        for (annotation, value) in requests.iter().map(|request| request.made_by(&user)) {
            patch["metadata"]["annotations"][annotation] = value.into();
        }
        self.patch(object, patch).await
    }

    async fn set_suspend(&self, object: &Terraform, suspend: bool) -> Result<Terraform> {
        let request = Request::Suspend(object.metadata.generation.unwrap_or_default() + 1);
        let requests = Vec::from_iter((object.spec.suspend != suspend).then_some(request));
        self.request(object, &requests, json!({"spec": {"suspend": suspend.then_some(true)}})).await
    }

    /// Rejects or cancels.
    pub async fn stop(&self, run: &TerraformRun, stop: Stop) -> Result<()> {
        match check_stop(run, &stop)? {
            Write::Needed => self.patch_run(run, json!({"stop": stop})).await,
            Write::AlreadyDone => Ok(()),
        }
    }

    async fn patch_run(&self, run: &TerraformRun, spec: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": {"uid": run.id()}, "spec": spec}));
        self.api::<TerraformRun>(&run.object_key().namespace)
            .patch(&run.name_any(), &Default::default(), &patch)
            .await?;
        Ok(())
    }

    /// Fetches and plans now. A waiting plan is kept if the new plan has the same changes. Returns the value that
    /// `status.lastHandledReconcileAt` will have.
    pub async fn reconcile(&self, object: &Terraform) -> Result<String> {
        refuse_if_suspended(object)?;
        let request = nigari_util::clock::now().to_rfc3339();
        let patch = json!({"metadata": {"annotations": {REQUEST_ANNOTATION: request}}});
        self.request(object, &[Request::Reconcile(&request)], patch).await?;
        Ok(request)
    }

    pub async fn suspend(&self, object: &Terraform) -> Result<Terraform> {
        self.set_suspend(object, true).await
    }

    /// Ends a suspension. A pinned object stays pinned, because unpinning could apply the commit that someone rolled
    /// back.
    pub async fn resume(&self, object: &Terraform) -> Result<Terraform> {
        self.set_suspend(object, false).await
    }

    /// Unpins the object from `commit`. A suspended object stays suspended.
    pub async fn unpin(&self, object: &Terraform, commit: &str) -> Result<()> {
        self.replace_pin(object, commit, None).await
    }

    /// Ends the hold that the `!apply` comment with this id began. The plan that goes back waits for approval.
    pub async fn end_hold(&self, object: &Terraform, comment: &str) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {END_HOLD_ANNOTATION: comment}}});
        self.request(object, &[Request::EndHold(comment)], patch).await.map(drop)
    }

    /// Pins the object to `next`, or unpins it, provided that it is still pinned to `commit` when the write arrives.
    pub async fn replace_pin(&self, object: &Terraform, commit: &str, next: Option<&str>) -> Result<()> {
        let mut object = object.clone();
        while check_unpin(&object, commit)? == Write::Needed {
            let version = object.resource_version();
            let metadata = json!({"resourceVersion": version, "annotations": {PLAN_AT_ANNOTATION: next}});
            let request = next.map_or(Request::Unpin(commit), Request::Pin);
            match self.request(&object, &[request], json!({"metadata": metadata})).await {
                Err(Error::Fault(error)) if error.is_conflict() => {}
                written => return written.map(drop),
            }
            let present = self.object(&ObjectKey::of(&object.metadata)).await?;
            if present.uid() != object.uid() {
                return Err(Error::Refused(format!("{} was deleted and made again: review it", object.name_any())));
            }
            object = present;
        }
        Ok(())
    }

    /// Returns what the run will have in `spec.inputs.oneOff`.
    pub async fn one_off(&self, object: &Terraform, request: OneOff) -> Result<String> {
        refuse_if_suspended(object)?;
        request.validate(object.spec.destroy).map_err(|why| Error::Refused(why.into()))?;
        let text = json!(OneOff { id: random::random_hex::<4>(), ..request }).to_string();
        let patch = json!({"metadata": {"annotations": {ONE_OFF_ANNOTATION: text}}});
        self.request(object, &[Request::OneOff(&text)], patch).await?;
        Ok(one_off::one_off_digest(&text))
    }

    /// Pins the object to the commit of `revision`, and returns that commit. The resulting run has
    /// `spec.inputs.isHeld`.
    pub async fn plan_at(&self, object: &Terraform, revision: &str) -> Result<String> {
        refuse_if_suspended(object)?;
        let is_git = object.spec.source_ref.as_ref().is_none_or(|source| source.kind == SourceKind::GitRepository);
        let commit = git::commit_of(revision).filter(|_| is_git).ok_or_else(|| {
            Error::Refused(format!("{revision} is no whole commit of a Git repository, so it cannot be planned again"))
        })?;
        let now = nigari_util::clock::now().to_rfc3339();
        let patch = json!({"metadata": {"annotations": {PLAN_AT_ANNOTATION: commit, REQUEST_ANNOTATION: now}}});
        self.request(object, &[Request::Pin(&commit), Request::Reconcile(&now)], patch).await?;
        Ok(commit)
    }

    /// A JSON merge patch. It fails if the object was deleted and created again since it was read.
    pub async fn patch(&self, object: &Terraform, mut patch: Value) -> Result<Terraform> {
        patch["metadata"]["uid"] = json!(object.uid());
        let objects = self.api::<Terraform>(&object.namespace().unwrap_or_default());
        Ok(objects.patch(&object.name_any(), &Default::default(), &Patch::Merge(patch)).await?)
    }
}

/// Validates the names, because they go into the path of a request. Returns the error for a missing object.
fn check(kind: &str, key: &ObjectKey) -> Result<impl FnOnce() -> Error> {
    let missing = format!("namespace {} has no {kind} {}", key.namespace, key.name);
    match names::is_name(&key.namespace) && names::is_name(&key.name) {
        true => Ok(|| Error::NotFound(missing)),
        false => Err(Error::NotFound(missing)),
    }
}

fn with_results(mut diff: Diff, run: &TerraformRun) -> Diff {
    run.status().apply_results.iter().for_each(|results| diff::mark_results(results, &mut diff));
    diff
}
