//! The state's lock: the Lease that the engines' own `kubernetes` backend takes.

use k8s_openapi::api::coordination::v1::Lease;
use kube::{ResourceExt, core::ObjectMeta};
use serde_json::{Value, json};

use super::{Result, Store, save, state::labels};
use crate::api::{self, inputs::StateName, run::TerraformRun, text};

const INFO_ANNOTATION: &str = "app.terraform.io/lock-info";

pub struct HeldLock {
    pub id: String,
    pub who: String,
    pub since: String,
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|id| !id.is_empty())
}

impl Store {
    pub async fn lock(&self, namespace: &str, state: &StateName) -> Result<Option<HeldLock>> {
        let Some(lease) = self.api::<Lease>(namespace).get_opt(&state.lease()).await? else { return Ok(None) };
        let info = lease.annotations().get(INFO_ANNOTATION).and_then(|json| serde_json::from_str(json).ok());
        let info: Value = info.unwrap_or_default();
        let field = |name: &str| text::clip(info[name].as_str().unwrap_or("(unknown)"), 200);
        Ok(holder(&lease).map(|id| HeldLock { id: text::clip(id, 200), who: field("Who"), since: field("Created") }))
    }

    /// Takes the lock if it is free. Only a later look tells who has it.
    pub async fn try_lock(&self, run: &TerraformRun) -> Result<()> {
        let (namespace, state) = (run.object_key().namespace, &run.spec.inputs.state);
        let leases = self.api::<Lease>(&namespace);
        let metadata = ObjectMeta { name: Some(state.lease()), labels: Some(labels(state)), ..ObjectMeta::default() };
        let mut lease = leases.get_opt(&state.lease()).await?.unwrap_or(Lease { metadata, spec: None });
        if holder(&lease).is_none() {
            let info = json!({
                "ID": run.id(),
                "Operation": "OperationTypeApply",
                "Info": format!("TerraformRun {namespace}/{}", run.name_any()),
                "Who": format!("nigari@{}", run.name_any()),
                "Version": env!("CARGO_PKG_VERSION"),
                "Created": api::now(),
                "Path": "",
            });
            lease.annotations_mut().insert(INFO_ANNOTATION.into(), info.to_string());
            lease.spec.get_or_insert_default().holder_identity = Some(run.id().to_owned());
            save(&leases, &lease).await?;
        }
        Ok(())
    }

    /// Frees the lock if `run` holds it.
    pub async fn unlock(&self, run: &TerraformRun) -> Result<()> {
        let leases = self.api::<Lease>(&run.object_key().namespace);
        let lease = leases.get_opt(&run.spec.inputs.state.lease()).await?;
        if let Some(mut lease) = lease.filter(|lease| holder(lease) == Some(run.id())) {
            lease.annotations_mut().remove(INFO_ANNOTATION);
            lease.spec.get_or_insert_default().holder_identity = None;
            save(&leases, &lease).await?;
        }
        Ok(())
    }
}
