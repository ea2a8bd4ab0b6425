//! Reading a run and its pod.

use k8s_openapi::api::core::v1::Pod;
use nigari_api::{
    names::ObjectKey,
    run::{RunRef, TerraformRun},
};
use nigari_core::pod::PodView;
use nigari_store::{ReadFrom, Result, Store};

pub async fn named(store: &Store, key: &ObjectKey, named: &Option<RunRef>) -> Result<Option<TerraformRun>> {
    let Some(named) = named else { return Ok(None) };
    let run = store.reader.get::<TerraformRun>(&key.namespace, &named.name).await?;
    Ok(run.filter(|run| run.id() == named.uid))
}

pub async fn pod_of(store: &Store, run: &TerraformRun) -> Result<PodView> {
    let Some(named) = &run.status().pod else { return Ok(PodView::Gone) };
    let pod = store.reader.get::<Pod>(&run.object_key().namespace, &named.name).await?;
    let Some(pod) = pod.filter(|pod| pod.metadata.uid.as_ref() == Some(&named.uid)) else {
        return Ok(PodView::Gone);
    };
    // Keys change only with a restart, after which every pod is read from the API server.
    if store.reader.from == ReadFrom::ApiServer {
        super::gateway_ca::renew(store, run, &pod).await?;
    }
    Ok(PodView::of(&pod))
}
