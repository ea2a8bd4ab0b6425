//! The writes that begin a teardown's deletions. Each names the UID that was shown, and can be repeated.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use nigari_api::{
    annotations::TEARDOWN_ANNOTATION,
    set::{DeletionPolicy, TerraformSet},
    terraform::Terraform,
};
use nigari_client::{
    rollout::is_member,
    teardown::{Fate, mark},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Item, Teardown};
use crate::{cluster::Cluster, follow::POLL, history};

const ACKNOWLEDGEMENT_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Write {
    DryRun,
    Real,
}

async fn patch<K>(api: &Api<K>, shown: &K, mut patch: Value, write: Write) -> Result<()>
where
    K: Resource + Clone + DeserializeOwned + std::fmt::Debug,
{
    patch["metadata"]["uid"] = json!(shown.uid());
    let params = PatchParams { dry_run: write == Write::DryRun, ..Default::default() };
    match api.patch(&shown.name_any(), &params, &Patch::Merge(patch)).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        written => Ok(written.map(drop).map_err(nigari_client::Error::from)?),
    }
}

async fn delete<K>(api: &Api<K>, shown: &K, write: Write) -> Result<()>
where
    K: Resource + Clone + DeserializeOwned + std::fmt::Debug,
{
    let preconditions = Some(Preconditions { uid: shown.uid(), resource_version: None });
    let params = DeleteParams { preconditions, dry_run: write == Write::DryRun, ..Default::default() };
    Ok(api.delete_opt(&shown.name_any(), &params).await.map(drop).map_err(nigari_client::Error::from)?)
}

/// The CRD accepts the policy only together with the template's field.
fn destroy_on_deletion(teardown: &Teardown) -> Value {
    json!({
        "metadata": {"annotations": {TEARDOWN_ANNOTATION: teardown.at}},
        "spec": {"onDeletion": "Destroy", "template": {"spec": {"destroyResourcesOnDeletion": true}}},
    })
}

/// Tries every write as a dry run, so that a missing right or an admission policy stops the teardown before it begins.
pub async fn rehearse(cluster: &Cluster, teardown: &Teardown) -> Result<()> {
    let (objects, sets) = (cluster.client.api(&cluster.namespace), cluster.client.api(&cluster.namespace));
    for item in teardown.items() {
        patch(&objects, &item.object, item.fate.patch(&teardown.at, &teardown.user), Write::DryRun).await?;
        if teardown.set_of(item).is_none() {
            delete(&objects, &item.object, Write::DryRun).await?;
        }
    }
    for set in &teardown.sets {
        patch(&sets, set, destroy_on_deletion(teardown), Write::DryRun).await?;
        delete(&sets, set, Write::DryRun).await?;
    }
    if let Some(item) = teardown.items().next() {
        let advice = "nothing was changed, because a teardown needs the history to tell what was destroyed";
        history::read(cluster, Some(item.object.name_any()), false, None).await.context(advice)?;
    }
    Ok(())
}

/// The object as it is now, unless it has gone, or someone has begun to delete it with `--keep` since it was shown.
async fn still_to_prepare(objects: &Api<Terraform>, item: &Item) -> Result<Option<Terraform>> {
    let Some(present) = objects.get_opt(&item.object.name_any()).await? else { return Ok(None) };
    ensure!(
        present.uid() == item.object.uid(),
        "{} was created again meanwhile: review the teardown again",
        item.key()
    );
    let keeps = |it: &Terraform| it.metadata.deletion_timestamp.is_some() && !it.spec.destroy_resources_on_deletion;
    Ok((!keeps(&present) || keeps(&item.object)).then_some(present))
}

/// A controller of an earlier release ignores the mark, and would destroy with no approval. So the destroy is turned on
/// only once the status shows the mark.
async fn prepare(objects: &Api<Terraform>, items: &[&Item], teardown: &Teardown) -> Result<()> {
    for item in items {
        if let Some(present) = still_to_prepare(objects, item).await? {
            patch(objects, &present, mark(&teardown.at, &teardown.user), Write::Real).await?;
        }
    }
    for item in items {
        let started = Instant::now();
        while let Some(present) = still_to_prepare(objects, item).await? {
            if item.fate == Fate::Kept || present.status.as_ref().is_some_and(|status| status.recorded.teardown) {
                patch(objects, &present, item.fate.patch(&teardown.at, &teardown.user), Write::Real).await?;
                break;
            }
            ensure!(
                started.elapsed() < ACKNOWLEDGEMENT_TIME,
                "the controller has not acknowledged the teardown of {}, so that was not deleted. See `nigari check`, \
                 and compare the releases with `nigari version`",
                item.key()
            );
            tokio::time::sleep(POLL).await;
        }
    }
    Ok(())
}

pub async fn objects(cluster: &Cluster, items: &[&Item], teardown: &Teardown) -> Result<()> {
    let objects = cluster.client.api(&cluster.namespace);
    prepare(&objects, items, teardown).await?;
    for item in items {
        let advice = || format!("{} now has destroyResourcesOnDeletion, but was not deleted", item.key());
        delete(&objects, &item.object, Write::Real).await.with_context(advice)?;
    }
    Ok(())
}

/// The set comes last, so that it destroys nothing before each of its objects is marked.
pub async fn set(cluster: &Cluster, set: &TerraformSet, teardown: &Teardown) -> Result<()> {
    let (objects, sets) = (cluster.client.api(&cluster.namespace), cluster.client.api(&cluster.namespace));
    let policy = |it: &TerraformSet| (it.metadata.deletion_timestamp.is_some(), it.spec.on_deletion);
    let present: Option<TerraformSet> = Api::get_opt(&sets, &set.name_any()).await?;
    // The same as for an object: a deletion that keeps the infrastructure is left as it is.
    let keeps = (true, DeletionPolicy::Keep);
    if present.is_none_or(|present| policy(&present) == keeps && policy(set) != keeps) {
        return Ok(());
    }
    for member in cluster.client.members(set).await?.iter().filter(|member| !member.is_proposed()) {
        let is_shown = teardown.items().any(|item| item.object.uid() == member.uid());
        ensure!(is_shown, "the set has a new object, {}: review the teardown again", member.name_any());
    }
    let members = Vec::from_iter(teardown.items().filter(|item| is_member(&item.object, set)));
    prepare(&objects, &members, teardown).await?;
    patch(&sets, set, destroy_on_deletion(teardown), Write::Real).await?;
    let advice = || format!("the set {} now has onDeletion: Destroy, but was not deleted", set.name_any());
    delete(&sets, set, Write::Real).await.with_context(advice)
}
