//! `nigari reconcile`, `suspend`, `resume` and `end-hold`.

use anyhow::{Result, ensure};
use nigari_api::{names::ObjectKey, terraform::Terraform};

use crate::{
    Exit,
    cluster::Cluster,
    follow::{self, Awaited, Waiting},
    subjects::{Chosen, Subjects, Targets},
    view,
};

#[derive(clap::Args)]
pub struct Reconcile {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn reconcile(cluster: &Cluster, Reconcile { targets, waiting }: Reconcile) -> Result<Exit> {
    let mut asked = Vec::new();
    for Chosen { item: object, is_named } in targets.objects(cluster).await? {
        let key = ObjectKey::of(&object.metadata);
        if object.spec.suspend {
            let why = format!("{key} is suspended, so it makes no plan. Run `{}`", cluster.suggest("resume", &key));
            ensure!(!is_named, why);
            view::note(why);
            continue;
        }
        cluster.client.reconcile(&object).await?;
        view::say(format!("Asked {key} to fetch and plan."))?;
        asked.push(key);
    }
    let mut worst = Exit::Done;
    for key in asked.iter().filter(|_| waiting.wait) {
        worst = worst.max(follow::until(cluster, key, Awaited::Request, &waiting.wait_timeout).await?);
    }
    Ok(worst)
}

pub async fn suspend(cluster: &Cluster, targets: Targets) -> Result<()> {
    for Chosen { item: object, .. } in targets.objects(cluster).await? {
        let current = cluster.client.suspend(&object).await?.status.and_then(|status| status.runs.current);
        let rest = current.map(|run| format!(" The run {} has started, and goes on.", run.name)).unwrap_or_default();
        view::say(format!("Suspended {}.{rest}", ObjectKey::of(&object.metadata)))?;
    }
    Ok(())
}

pub async fn resume(cluster: &Cluster, targets: Targets) -> Result<()> {
    for Chosen { item: object, .. } in targets.objects(cluster).await? {
        let key = ObjectKey::of(&object.metadata);
        let pin = object.pinned_at().map(|commit| {
            format!(" It stays pinned to {commit:.10}: `{}` ends that.", cluster.suggest("end-hold", &key))
        });
        let result = if object.spec.suspend {
            cluster.client.resume(&object).await?;
            format!("Resumed {key}.")
        } else {
            format!("{key} is not suspended.")
        };
        view::say(result + &pin.unwrap_or_default())?;
    }
    Ok(())
}

pub async fn end_hold(cluster: &Cluster, subjects: &Subjects) -> Result<()> {
    for chosen in subjects.objects(cluster).await? {
        unpin(cluster, chosen.item).await?;
    }
    Ok(())
}

async fn unpin(cluster: &Cluster, object: Terraform) -> Result<()> {
    let key = ObjectKey::of(&object.metadata);
    if let Some(holder) = object.status.as_ref().and_then(|it| it.holder()).filter(|_| object.pinned_at().is_none()) {
        cluster.client.end_hold(&object, &holder.comment.to_string()).await?;
        let (number, approve) = (holder.link.number, cluster.suggest("approve", &key));
        return view::say(format!(
            "{key} plans the way back from pull request {number}. To review that plan: {approve}"
        ));
    }
    let Some(commit) = object.pinned_at() else { return view::say(format!("{key} is not pinned to a commit.")) };
    cluster.client.unpin(&object, commit).await?;
    let next = match object.spec.suspend {
        true => format!("It stays suspended: `{}` ends that.", cluster.suggest("resume", &key)),
        false => "It follows its source again.".to_owned(),
    };
    view::say(format!("{key} is no longer pinned to {commit:.10}. {next}"))
}
