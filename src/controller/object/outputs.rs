//! The outputs Secret. The Secret is written from the last reported outputs, so repairing or moving it needs no run.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use nigari_api::{conditions::Problem, reason::Reason, terraform::Terraform};
use nigari_core::{
    outputs_secret::{self, wanted_secret},
    snapshot::{OutputsView, Snapshot},
};
use nigari_model::spec::settings::Settings;
use nigari_store::{BlobKind, Error, Result, Store};

pub struct Comparison {
    pub view: OutputsView,
    /// The desired Secret, if the actual Secret differs.
    pub desired: Option<Secret>,
    /// The value for `status.lastRead.outputsSecret`.
    pub versions: Option<String>,
}

impl From<OutputsView> for Comparison {
    fn from(view: OutputsView) -> Self {
        Self { view, desired: None, versions: None }
    }
}

pub async fn compare(
    store: &Store,
    object: &Terraform,
    snapshot: &Snapshot,
    settings: Option<&Settings>,
) -> Result<Comparison> {
    let target = settings.and_then(|settings| settings.outputs.as_ref());
    let is_wanted = snapshot.deletion.is_none() && !object.spec.destroy;
    let (Some(target), Some(blob), true) = (target, &snapshot.status.outputs, is_wanted) else {
        return Ok(OutputsView::NotWanted.into());
    };
    let (namespace, name) = (&snapshot.key.namespace, &target.spec.name);
    let written = |version: &str| Comparison {
        versions: Some(outputs_secret::versions(snapshot, version)),
        ..OutputsView::Written.into()
    };
    // New outputs never match the record. Only an edit by someone else can be missed, until its watch event.
    let as_cached = store.reader.cached_version::<Secret>(namespace, name).map(|version| written(&version));
    if let Some(unchanged) = as_cached.filter(|it| it.versions == snapshot.last_read.outputs_secret) {
        return Ok(unchanged);
    }
    let secrets = store.api::<Secret>(namespace);
    let (outputs, found) =
        tokio::join!(store.blobs.get_json(BlobKind::Outputs, &snapshot.key, blob), secrets.get_opt(name));
    let found = found?;
    let desired = match outputs {
        Ok(outputs) => wanted_secret(object, target, &outputs, found.as_ref()),
        Err(Error::Unusable(why)) => Err(format!("{why}. The next run stores them again")),
        Err(error) => return Err(error),
    };
    Ok(match desired {
        Ok(None) => OutputsView::NotWanted.into(),
        Ok(Some(desired)) if Some(&desired) == found.as_ref() => {
            written(&desired.resource_version().unwrap_or_default())
        }
        Ok(desired) => Comparison { desired, ..OutputsView::Stale.into() },
        // An object that has yet to apply, or only plans, may well lack an output.
        Err(_) if snapshot.waiting.is_some() => OutputsView::NotWanted.into(),
        Err(why) => OutputsView::Unwritable(Problem::new(Reason::OutputsFailed, why)).into(),
    })
}
