//! Writes to runs and objects. Each fails with a conflict unless it was decided on the latest version.

use std::{fmt::Debug, sync::Arc};

use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use nigari_api::{
    Time,
    people::SignOff,
    run::{Approval, TerraformRun},
    run_status::TerraformRunStatus,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Error, Result, cache::Cache, cluster::Cluster};

/// A JSON patch, as a typed replacement would drop any field that this release does not know.
fn guarded(object: &impl Resource, path: &str, value: impl Serialize) -> Result<Patch<Value>> {
    let operations = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": object.meta().resource_version},
        {"op": "add", "path": path, "value": value},
    ]);
    Ok(Patch::Json(serde_json::from_value(operations).map_err(|error| Error::Unusable(error.to_string()))?))
}

pub async fn replace_status<K>(api: &Api<K>, object: &K, status: &impl Serialize) -> Result<K>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    Ok(api.patch_status(&object.name_any(), &PatchParams::default(), &guarded(object, "/status", status)?).await?)
}

/// Returns the object as it is afterwards.
pub async fn replace_finalizers<K>(api: &Api<K>, object: &K, edit: impl FnOnce(&mut Vec<String>)) -> Result<K>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    let mut finalizers = object.finalizers().to_vec();
    edit(&mut finalizers);
    if finalizers == object.finalizers() {
        return Ok(object.clone());
    }
    let patch = guarded(object, "/metadata/finalizers", finalizers)?;
    Ok(api.patch(&object.name_any(), &PatchParams::default(), &patch).await?)
}

/// Writes to a run's status and approval.
#[derive(Clone)]
pub struct Runs {
    pub(crate) cluster: Cluster,
    pub(crate) cache: Arc<Cache>,
}

impl Runs {
    pub async fn update_run(&self, run: &TerraformRun, edit: impl FnOnce(&mut TerraformRunStatus, Time)) -> Result<()> {
        self.updated_run(run, edit).await.map(drop)
    }

    /// The only place that writes a run's status. Returns the updated run.
    pub async fn updated_run(
        &self,
        run: &TerraformRun,
        edit: impl FnOnce(&mut TerraformRunStatus, Time),
    ) -> Result<TerraformRun> {
        let (mut status, now) = (run.status().clone(), nigari_util::clock::now());
        edit(&mut status, now);
        status.describe(&run.spec.inputs, run.metadata.generation.unwrap_or_default(), now);
        if status == *run.status() {
            return Ok(run.clone());
        }
        let updated = replace_status(&self.cluster.api(&run.object_key().namespace), run, &status).await?;
        self.cache.wrote(&updated);
        nigari_telemetry::run_moved(run, &status);
        Ok(updated)
    }

    pub async fn replace_sign_offs(&self, run: &TerraformRun, sign_offs: &[SignOff]) -> Result<()> {
        let runs = self.cluster.api::<TerraformRun>(&run.object_key().namespace);
        runs.patch_metadata(&run.name_any(), &PatchParams::default(), &guarded(run, "/spec/signOffs", sign_offs)?)
            .await?;
        Ok(())
    }

    pub async fn approve(&self, run: &TerraformRun, by: &str) -> Result<TerraformRun> {
        let approval = Approval { plan_id: run.status().plan_id.clone().unwrap_or_default(), by: by.to_owned() };
        let runs = self.cluster.api::<TerraformRun>(&run.object_key().namespace);
        let patch = guarded(run, "/spec/approval", approval)?;
        let approved = runs.patch(&run.name_any(), &PatchParams::default(), &patch).await?;
        self.cache.wrote(&approved);
        Ok(approved)
    }
}
