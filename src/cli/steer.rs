//! `nigari reconcile`, `suspend` and `resume`, which each take many objects.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    Exit,
    cluster::Cluster,
    follow::{self, Awaited, Waiting},
    selection::Several,
    view,
};
use crate::api::names::ObjectKey;

#[derive(clap::Args)]
pub struct Reconcile {
    #[command(flatten)]
    several: Several,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn reconcile(cluster: &Cluster, Reconcile { several, waiting }: Reconcile) -> Result<Exit> {
    let (are_named, mut asked) = (!several.names.is_empty(), Vec::new());
    for object in several.objects(cluster).await? {
        let key = ObjectKey::of(&object.metadata);
        if object.spec.suspend {
            let why = format!("{key} is suspended, so it makes no plan. Run `{}`", cluster.suggest("resume", &key));
            ensure!(!are_named, why);
            view::note(why);
            continue;
        }
        cluster.desk.reconcile(&object).await?;
        view::say(format!("Asked {key} to fetch and plan."))?;
        asked.push(key);
    }
    let mut worst = Exit::Done;
    for key in asked.iter().filter(|_| waiting.wait) {
        worst = worst.max(follow::until(cluster, key, Awaited::Request, &waiting.patience).await?);
    }
    Ok(worst)
}

pub async fn suspend(cluster: &Cluster, several: Several) -> Result<()> {
    for object in several.objects(cluster).await? {
        let current = cluster.desk.suspend(&object).await?.status.and_then(|status| status.runs.current);
        let rest = current.map(|run| format!(" The run {} has started, and goes on.", run.name)).unwrap_or_default();
        view::say(format!("Suspended {}.{rest}", ObjectKey::of(&object.metadata)))?;
    }
    Ok(())
}

pub async fn resume(cluster: &Cluster, several: Several) -> Result<()> {
    let are_named = !several.names.is_empty();
    for object in several.objects(cluster).await? {
        let key = ObjectKey::of(&object.metadata);
        view::say(match object.held_at() {
            // Ending a suspension must not bring back a commit that someone went back from.
            Some(commit) if !are_named || object.spec.suspend => {
                cluster.desk.patch(&object, json!({"spec": {"suspend": null}})).await?;
                format!("{key} stays held at {commit:.10}: `{}` ends that.", cluster.suggest("resume", &key))
            }
            None if !object.spec.suspend => format!("{key} is neither suspended nor held."),
            held => {
                cluster.desk.resume(&object).await?;
                let rest = held.map(|commit| format!(" It leaves {commit:.10}, and follows its source again."));
                format!("Resumed {key}.{}", rest.unwrap_or_default())
            }
        })?;
    }
    Ok(())
}

pub async fn end_hold(cluster: &Cluster, name: &str) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {"nigari.dev/plan-at": null}}});
    cluster.desk.patch(&cluster.object(name).await?, patch).await?;
    Ok(())
}
