//! `nigari delete`.

use anyhow::{Result, ensure};
use kube::{
    ResourceExt,
    api::{DeleteParams, Preconditions},
};
use serde_json::json;

use super::{
    Exit,
    cluster::Cluster,
    follow::{self, Awaited, Waiting},
    view::{self, Page, RED},
};
use crate::api::{
    settings::Policy,
    terraform::{PlanKind, Terraform},
};

#[derive(clap::Args)]
pub struct Options {
    /// The name of a Terraform object.
    name: String,
    /// Does not ask before destroying.
    #[arg(short, long)]
    yes: bool,
    /// Keeps the infrastructure, even if the object has destroyResourcesOnDeletion.
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(cluster: &Cluster, Options { name, yes, keep, waiting }: Options) -> Result<Exit> {
    let (mut object, key) = (cluster.object(&name).await?, cluster.key(&name));
    if keep && object.spec.destroy_resources_on_deletion {
        object = cluster.desk.patch(&object, json!({"spec": {"destroyResourcesOnDeletion": false}})).await?;
    }
    if let Some(set) = object.set_name() {
        view::note(format!("{key} belongs to the set {set}, which makes it again for as long as it has its folder."));
    }
    if Policy::of(&object).destroys() {
        let waits = object.spec.approval.required_for.contains(&PlanKind::Delete);
        let when = if waits { "once its plan is approved" } else { "with no approval" };
        Page::default().line(RED.bold(), format!("Deleting {key} destroys its infrastructure, {when}.")).show()?;
        if !yes {
            ensure!(view::can_ask(), "there is no terminal to ask on. Add --yes to destroy, or --keep not to");
            view::confirm(&format!("Type {name} to destroy it:"), &[&name], "nothing was deleted")?;
        }
    } else {
        view::say(format!("Deleting {key} keeps its infrastructure and its state."))?;
    }
    let preconditions = Some(Preconditions { uid: object.uid(), resource_version: None });
    let objects = cluster.desk.api::<Terraform>(&key.namespace);
    objects.delete_opt(&name, &DeleteParams { preconditions, ..Default::default() }).await?;
    match waiting.wait {
        true => follow::until(cluster, &key, Awaited::Deletion(object.uid()), &waiting.patience).await,
        false => view::say("Its deletion has begun.").map(|()| Exit::Done),
    }
}
