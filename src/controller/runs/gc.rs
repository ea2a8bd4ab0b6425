//! Deleting the pods, runs and blobs that [`nigari_core::gc`] finds unneeded.

use std::{collections::HashSet, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{
    ResourceExt,
    api::{ListParams, ObjectMeta, Patch},
};
use nigari_api::{
    Time,
    names::{ObjectKey, POD_FINALIZER, RUN_FINALIZER},
    run::TerraformRun,
    run_status::Phase,
    terraform::Terraform,
};
use nigari_core::{
    gc::{self, Existing, UnnamedRun, Unneeded},
    snapshot::{Observed, Snapshot},
};
use nigari_store::{BLOB_LABEL, BlobKind, OWNER_LABEL, Result, Store, owner_id};
use nigari_util::clock;
use serde_json::json;

use super::read;
use crate::controller::{internal, runtime::index::Index};

const BUCKET_RETRY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct GarbageCollector {
    pub store: Store,
    pub index: Arc<Index>,
    pub history_limit: usize,
}

impl GarbageCollector {
    /// `owner` is `None` once the object is gone. Returns when to collect again, if the bucket was down.
    pub async fn collect(&self, key: &ObjectKey, owner: Option<(&Terraform, &Snapshot)>) -> Result<Option<Time>> {
        let status = owner.and_then(|(object, _)| object.status.clone()).unwrap_or_default();
        let uid = owner.map_or("", |(_, snapshot)| &snapshot.uid);
        let (runs_api, pods_api) =
            (self.store.api::<TerraformRun>(&key.namespace), self.store.api::<Pod>(&key.namespace));
        let owned = ListParams::default().labels(&format!("{OWNER_LABEL}={}", owner_id(key)));
        let (runs, pods) = tokio::try_join!(self.runs_of(key, owner), pods_api.list_metadata(&owned))?;
        let pods = Vec::from_iter(pods.into_iter().map(|pod| pod.metadata));

        let mut still_applying = Vec::new();
        for run in runs.iter().filter(|run| !status.names(run.id())) {
            let pod = match run.status().phase == Phase::Applying {
                true => Observed::Value(read::pod_of(&self.store, run).await?),
                false => Observed::NotRead,
            };
            match UnnamedRun::of(run, &pod, uid, clock::now()).map_err(internal)? {
                UnnamedRun::StillApplying => still_applying.push(run),
                UnnamedRun::ReleaseLock => drop(self.store.states.locks.unlock(run).await?),
                UnnamedRun::LeaveLock => {}
            }
        }
        let keeps_last_pod = owner.is_some_and(|(object, _)| object.spec.always_cleanup_runner_pod == Some(false));
        let existing = Existing {
            uid,
            status: &status,
            keeps_last_pod,
            runs: &runs,
            still_applying: &still_applying,
            pods: &pods,
        };
        let garbage = gc::garbage(&existing, self.history_limit);

        for pod in &garbage.pods {
            self.collect_pod(key, pod).await?;
        }
        if let Some(needed) = &garbage.needed_secrets {
            self.collect_blobs(key, needed, owner.is_none()).await?;
        }
        for Unneeded { resource: run, remove_finalizer, delete } in &garbage.runs {
            if *remove_finalizer {
                nigari_store::replace_finalizers(&runs_api, *run, |all| all.retain(|name| name != RUN_FINALIZER))
                    .await?;
            }
            if *delete {
                nigari_store::remove(&runs_api, &run.name_any()).await?;
            }
        }
        // After the runs, so that a bucket that is down delays no deletion.
        if let Some((bucket, needed)) = self.store.bucket().zip(garbage.needed_secrets.as_ref())
            && let Err(error) = bucket.collect(key, needed).await
        {
            // For an object that exists this is no failure, which would show in its status.
            return if owner.is_some() { Ok(Some(clock::now() + BUCKET_RETRY)) } else { Err(error) };
        }
        // The end of a run triggers another garbage collection. The edit that makes a kept pod unneeded does not.
        if !garbage.keeps_pod {
            self.index.needs_gc().remove(key);
        }
        Ok(None)
    }

    /// With an old etcd, a fresh list reads every run of the namespace. So the API server's cache is asked first.
    async fn runs_of(
        &self,
        key: &ObjectKey,
        owner: Option<(&Terraform, &Snapshot)>,
    ) -> kube::Result<Vec<TerraformRun>> {
        let runs = self.store.api::<TerraformRun>(&key.namespace);
        let of_object = ListParams::default().fields(&format!("spec.terraform={}", key.name));
        if let Some((object, snapshot)) = owner
            && let Some(status) = &object.status
        {
            let cached = runs.list(&of_object.clone().match_any()).await?.items;
            if gc::is_list_current(snapshot, status, &cached) {
                return Ok(cached);
            }
        }
        Ok(runs.list(&of_object).await?.items)
    }

    async fn collect_pod(&self, key: &ObjectKey, pod: &Unneeded<'_, ObjectMeta>) -> Result<()> {
        let (pods, name) = (self.store.api::<Pod>(&key.namespace), pod.resource.name.as_deref().unwrap_or_default());
        if pod.remove_finalizer {
            // The patch has no resource version, because the kubelet is writing to the pod too.
            let patch = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [POD_FINALIZER]}});
            pods.patch_metadata(name, &Default::default(), &Patch::Strategic(patch)).await?;
        }
        if pod.delete {
            self.index.collected_pods().extend(pod.resource.uid.clone());
            nigari_store::remove(&pods, name).await?;
        }
        Ok(())
    }

    async fn collect_blobs(&self, key: &ObjectKey, needed: &HashSet<String>, is_last: bool) -> Result<()> {
        let selector = format!("{OWNER_LABEL}={},{BLOB_LABEL},{BLOB_LABEL}!={}", owner_id(key), BlobKind::State.word());
        // From etcd, a list reads every Secret of the namespace. What a cache misses is collected the next time.
        let owned = ListParams::default().labels(&selector);
        let owned = if is_last { owned } else { owned.match_any() };
        for namespace in [self.store.controller_namespace(), &key.namespace] {
            let secrets = self.store.api::<Secret>(namespace);
            for secret in secrets.list_metadata(&owned).await? {
                let is_working_copy =
                    secret.labels().get(BLOB_LABEL).is_some_and(|it| it == BlobKind::WorkingCopy.word());
                let is_awaited = is_working_copy && !is_last && gc::may_be_named_soon(&secret.metadata, clock::now());
                if !needed.contains(&secret.name_any()) && !is_awaited {
                    nigari_store::remove(&secrets, &secret.name_any()).await?;
                }
            }
        }
        Ok(())
    }
}
