//! The writes that begin a teardown's deletions. Each names the UID that was shown, and can be repeated.

use anyhow::{Context, Result, ensure};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use nigari_api::{set::TerraformSet, terraform::Terraform};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Item, Teardown};
use crate::cluster::Cluster;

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
fn destroy_on_deletion() -> Value {
    json!({"spec": {"onDeletion": "Destroy", "template": {"spec": {"destroyResourcesOnDeletion": true}}}})
}

/// Tries every write as a dry run, so that a missing right or an admission policy stops the teardown before it begins.
pub async fn rehearse(cluster: &Cluster, teardown: &Teardown) -> Result<()> {
    let (objects, sets) = (cluster.client.api(&cluster.namespace), cluster.client.api(&cluster.namespace));
    for item in teardown.items() {
        patch(&objects, &item.object, item.fate.patch(&item.object), Write::DryRun).await?;
        if teardown.set_of(item).is_none() {
            delete(&objects, &item.object, Write::DryRun).await?;
        }
    }
    for set in &teardown.sets {
        patch(&sets, set, destroy_on_deletion(), Write::DryRun).await?;
        delete(&sets, set, Write::DryRun).await?;
    }
    Ok(())
}

/// The object is read again, because the patch replaces its list of rules, and must keep a rule that was just added.
async fn prepare(objects: &Api<Terraform>, item: &Item) -> Result<()> {
    let Some(present) = objects.get_opt(&item.object.name_any()).await? else { return Ok(()) };
    ensure!(
        present.uid() == item.object.uid(),
        "{} was created again meanwhile: review the teardown again",
        item.key()
    );
    patch(objects, &present, item.fate.patch(&present), Write::Real).await
}

pub async fn object(cluster: &Cluster, item: &Item) -> Result<()> {
    let objects = cluster.client.api(&cluster.namespace);
    prepare(&objects, item).await?;
    let advice = || format!("{} now has destroyResourcesOnDeletion, but was not deleted", item.key());
    delete(&objects, &item.object, Write::Real).await.with_context(advice)
}

/// The set comes last, so that it destroys nothing before each of its objects has its rules.
pub async fn set(cluster: &Cluster, set: &TerraformSet, teardown: &Teardown) -> Result<()> {
    let (objects, sets) = (cluster.client.api(&cluster.namespace), cluster.client.api(&cluster.namespace));
    for member in cluster.client.members(set).await?.iter().filter(|member| !member.is_proposed()) {
        let is_shown = teardown.items().any(|item| item.object.uid() == member.uid());
        ensure!(is_shown, "the set has a new object, {}: review the teardown again", member.name_any());
    }
    for item in teardown.items().filter(|item| teardown.set_of(item).is_some_and(|it| it.uid() == set.uid())) {
        prepare(&objects, item).await?;
    }
    patch(&sets, set, destroy_on_deletion(), Write::Real).await?;
    let advice = || format!("the set {} now has onDeletion: Destroy, but was not deleted", set.name_any());
    delete(&sets, set, Write::Real).await.with_context(advice)
}
