//! Creating runs and their pods, for an object's own runs and for its previews.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{LimitRange, Pod};
use kube::{ResourceExt, api::ListParams};
use nigari_api::{
    conditions::Problem,
    local_plans::LocalPlan,
    names::ObjectKey,
    reason::Reason,
    run::{TerraformRun, Trigger},
    run_inputs::{BlobRef, InputsRef, VanishedInput},
    run_status::{Phase, Stage},
    terraform::Terraform,
};
use nigari_core::{
    inputs::{changed, template::RunTemplate, vanished},
    pod::PodView,
    priority::Priority,
    run::{new, origin},
    snapshot::Snapshot,
    status::lost,
};
use nigari_model::inputs::Inputs;
use nigari_store::{BlobKind, Error, Result, Store};

use nigari_util::text;

use super::{gc::GarbageCollector, pod, proxy};
use crate::controller::{
    inputs::{pod_keys, resolver::NextRun},
    options::Options,
    runtime::{index::Index, scheduler::Scheduler, slots::Slot},
    sources::reader::{SourceReader, Version},
};

/// The size limit for the stored copy of a module's files, compressed.
const FILES_LIMIT: usize = 8 << 20;

#[derive(Clone)]
pub struct RunStarter {
    pub store: Store,
    pub index: Arc<Index>,
    pub options: Arc<Options>,
    pub source: SourceReader,
    pub scheduler: Scheduler,
    pub gc: GarbageCollector,
}

impl RunStarter {
    /// The run may not execute until the object's status names it.
    pub async fn create_own(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        next: &NextRun,
        trigger: Trigger,
    ) -> Result<TerraformRun> {
        let template = pod_keys::add_to(next.template.clone(), &self.store, &snapshot.key.namespace).await?;
        // A force push can remove a pull request's commit at any time.
        let keeps_files = new::keeps_files(&snapshot.switches) || template.reference.pull_request.is_some();
        let (inputs, (vanished, changed), commit_author) = tokio::try_join!(
            self.store_inputs(&snapshot.key, &template, next.origin.as_ref().filter(|_| keeps_files)),
            self.vanished_and_changed_inputs(snapshot, &template),
            async { Ok(self.commit_author(snapshot, next).await) }
        )?;
        let mut run = new::own(snapshot, trigger, &template.revision, InputsRef { vanished, changed, ..inputs });
        run.spec.origin.commit_author = commit_author;
        self.create(object, snapshot, run).await
    }

    async fn commit_author(&self, snapshot: &Snapshot, next: &NextRun) -> Option<String> {
        let Some(Version::Commit(repository, credentials, revision)) = &next.origin else { return None };
        if !origin::is_of_new_commit(snapshot, &next.template.reference) {
            return None;
        }
        let author = self.source.sources.author(&repository.source, credentials, &revision.commit).await?;
        Some(text::clip(&author, 400))
    }

    pub async fn create_preview(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        template: &RunTemplate,
        pull_request: u64,
    ) -> Result<TerraformRun> {
        let number = object.status.as_ref().map_or(0, |status| status.branch_planner.count) + 1;
        let inputs = self.store_inputs(&snapshot.key, template, None).await?;
        self.create(object, snapshot, new::preview(snapshot, number, pull_request, &template.revision, inputs)).await
    }

    pub async fn create_local_plan(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        template: &RunTemplate,
        plan: &LocalPlan,
    ) -> Result<TerraformRun> {
        let inputs = self.store_inputs(&snapshot.key, template, None).await?;
        self.create(object, snapshot, new::local_plan(snapshot, plan, &template.revision, inputs)).await
    }

    /// Ends a run that cannot get a pod.
    pub async fn fail_unstarted(&self, run: &TerraformRun, why: &str) -> Result<()> {
        let why = Problem::new(Reason::RunnerNotStarted, why);
        self.store.runs.update_run(run, |status, now| status.end(Phase::Failed, why, now)).await
    }

    async fn vanished_and_changed_inputs(
        &self,
        snapshot: &Snapshot,
        template: &RunTemplate,
    ) -> Result<(Vec<VanishedInput>, Vec<String>)> {
        let Some(applied) = vanished::apply_to_compare(snapshot, template) else { return Ok(Default::default()) };
        match self.store.blobs.get_json::<Inputs>(BlobKind::Inputs, &snapshot.key, &applied.inputs.blob).await {
            Ok(had) => Ok((vanished::inputs(&had, &template.inputs, &template.named), changed::inputs(&had, template))),
            // The applied inputs were lost with the controller's namespace, so there is nothing to compare with.
            Err(Error::Unusable(_)) => Ok(Default::default()),
            Err(error) => Err(error),
        }
    }

    async fn create(&self, object: &Terraform, snapshot: &Snapshot, run: TerraformRun) -> Result<TerraformRun> {
        let key = &snapshot.key;
        let created = nigari_store::save(&self.store.api(&key.namespace), &run).await;
        // A run has this name already. Either the status has lost count of that run, or no status ever named it, or it
        // belongs to an earlier object. In the last two cases the run is never adopted.
        if created.as_ref().is_err_and(Error::is_conflict) {
            let taken = self.store.api::<TerraformRun>(&key.namespace).get_opt(&run.name_any()).await?;
            if taken.is_some_and(|taken| lost::is_unrecorded(&taken, &snapshot.uid, &snapshot.status)) {
                self.index.with_unrecorded_runs().insert(key.clone());
            } else {
                self.gc.collect(key, Some((object, snapshot))).await?;
            }
        }
        created
    }

    /// With `origin`, the module's files are stored too.
    async fn store_inputs(
        &self,
        key: &ObjectKey,
        template: &RunTemplate,
        origin: Option<&Version>,
    ) -> Result<InputsRef> {
        let blob = self.store.blobs.put_json(BlobKind::Inputs, key, &template.inputs).await?;
        let mut reference = InputsRef { blob, ..template.reference.clone() };
        if let Some(origin) = origin {
            reference.files = self.store_files(key, template, origin).await?;
            reference.files_too_large = reference.files.is_none();
        }
        Ok(reference)
    }

    /// `None` if the files exceed the size limit.
    pub async fn store_files(
        &self,
        key: &ObjectKey,
        template: &RunTemplate,
        origin: &Version,
    ) -> Result<Option<BlobRef>> {
        let scope = template.inputs.stored_files();
        let files = self.source.archive(origin, &scope, FILES_LIMIT);
        match files.await.map_err(|error| Error::Unusable(error.to_string()))? {
            Some(files) => self.store.blobs.put(BlobKind::Files, key, &files).await.map(Some),
            None => Ok(None),
        }
    }

    /// Does nothing if the slot has gone to another run since the decision. Returns the run, and its pod if the run has
    /// one now.
    pub async fn start_pod_in(
        &self,
        slot: &Slot,
        priority: Priority,
        run: &TerraformRun,
        stage: Stage,
    ) -> Result<Option<(TerraformRun, PodView)>> {
        if !self.scheduler.slots.take(slot, priority) {
            return Ok(None);
        }
        let started = self.start_pod(run, stage).await;
        if started.as_ref().is_err_and(|error| !error.is_conflict()) {
            self.scheduler.release(slot);
        }
        started
    }

    async fn start_pod(&self, run: &TerraformRun, stage: Stage) -> Result<Option<(TerraformRun, PodView)>> {
        self.store.blobs.check_plan_is_readable(run).await?;
        let key = run.object_key();
        let (ranges, cached) = (self.store.api::<LimitRange>(&key.namespace), ListParams::default().match_any());
        let (inputs, ranges) = tokio::join!(
            self.store.blobs.get_json(BlobKind::Inputs, &key, &run.spec.inputs.blob),
            ranges.list(&cached)
        );
        let inputs: Inputs = match inputs {
            // Waiting would not restore the inputs, and a new run stores them again.
            Err(Error::Unusable(why)) => return self.fail_unstarted(run, &why).await.map(|()| None),
            inputs => inputs?,
        };
        let inputs = Inputs { module: inputs.module.for_pod(run, stage), ..inputs };
        let defaults = pod::PodDefaults {
            gateway_url: self.options.gateway_url.as_str(),
            ca_certificate: &self.store.keys().ca_certificate,
            pull_policy: &self.options.runner_image_pull_policy,
            pull_secrets: &self.options.runner_image_pull_secret,
            proxy: proxy::variables(|name| std::env::var(name).ok()),
            providers_volume: self.options.providers_volume.as_ref(),
            resources: &self.options.runner_resources,
            security_context: &self.options.runner_pod_security_context,
            limit_ranges: &ranges?.items,
        };
        // Validation is strict, or a misspelt field of the pod template would be dropped silently.
        let request = http::Request::post(format!("/api/v1/namespaces/{}/pods?fieldValidation=Strict", key.namespace));
        let request = request.header("Content-Type", "application/json");
        let request = request.body(pod::build(run, stage, &inputs, &defaults).to_string().into_bytes());
        let request = request.map_err(|error| Error::Unusable(error.to_string()))?;
        let created = match self.store.client().request::<Pod>(request).await.map_err(Error::from) {
            Err(error) if error.is_conflict() => self.store.api(&key.namespace).get(&run.next_pod_name(stage)).await?,
            // An admission webhook is down, and the object's status should say so.
            Err(Error::Kube(kube::Error::Api(status))) if status.message.contains("failed calling webhook") => {
                return Err(Error::Unusable(status.message));
            }
            created => created?,
        };
        let (name, uid) = (created.name_any(), created.uid().unwrap_or_default());
        let run = self.store.runs.updated_run(run, |status, now| status.assign_pod(name, uid, stage, now)).await?;
        Ok(Some((run, PodView::of(&created))))
    }
}
