//! Waiting until a step's objects are gone, and putting their plans before the person on the way.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use kube::ResourceExt;
use nigari_api::{names::ObjectKey, run::TerraformRun, terraform::Terraform};
use nigari_client::{situation::Situation, teardown::Progress};
use nigari_util::text;

use super::{Item, Options};
use crate::{
    Exit, approve,
    cluster::Cluster,
    follow::{self, POLL},
    view::{self, GREEN, PLAIN, Page, RED, words},
};

pub async fn for_step(cluster: &Cluster, step: &[Item], options: &Options) -> Result<Exit> {
    let (mut left, mut said) = (Vec::from_iter(step), BTreeMap::new());
    let (mut before, mut offered) = (Vec::new(), HashSet::new());
    loop {
        let objects = poll(cluster, &mut left, &mut said).await?;
        if objects.is_empty() {
            return Ok(Exit::Done);
        }
        let progress = Vec::from_iter(objects.iter().map(Progress::of));
        // The controller records a result first and sets `Ready` afterwards, so two polls in a row must agree.
        if progress == before && !progress.contains(&Progress::Continues) {
            let mut plans = Vec::new();
            for object in &objects {
                plans.extend(cluster.client.approvable_run(object).await?.filter(TerraformRun::is_for_deletion));
            }
            let new = Vec::from_iter(plans.iter().filter(|run| offered.insert(run.uid())).cloned());
            if !new.is_empty() {
                offer(cluster, &new, options).await?;
            } else if let Some(exit) = stop_for(cluster, &objects, &progress, !plans.is_empty() && !options.wait)? {
                return Ok(exit);
            }
            before.clear();
        } else {
            before = progress;
        }
        if options.wait_timeout.has_passed() {
            return view::say("Timed out, but the deletions that have begun go on.").map(|()| Exit::TimedOut);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Returns the objects that still exist, and prints what has changed since `said`.
async fn poll(
    cluster: &Cluster,
    left: &mut Vec<&Item>,
    said: &mut BTreeMap<ObjectKey, String>,
) -> Result<Vec<Terraform>> {
    let (mut objects, mut page) = (Vec::new(), Page::default());
    for item in std::mem::take(left) {
        let key = item.key();
        let Some(object) = follow::if_present(cluster, &key, item.object.uid()).await? else {
            page.line(GREEN, format!("{key} is deleted."));
            continue;
        };
        let is_observed = object.status.as_ref().map(|it| it.observed_generation) == object.metadata.generation;
        let message = words::short(&text::one_line(&Situation::of(&object).message));
        if is_observed && object.metadata.deletion_timestamp.is_some() && said.get(&key) != Some(&message) {
            page.line(PLAIN, format!("{key}: {message}"));
            said.insert(key, message);
        }
        left.push(item);
        objects.push(object);
    }
    page.show().map(|()| objects)
}

async fn offer(cluster: &Cluster, plans: &[TerraformRun], options: &Options) -> Result<()> {
    Page::default().end_line().show()?;
    approve::show(cluster, plans).await?;
    if options.yes {
        let names = Vec::from_iter(plans.iter().map(|run| run.name_any())).join(" ");
        return view::say(format!("To approve: {}", cluster.suggest("approve", &cluster.key(&names))));
    }
    let keep = cluster.suggest("delete --keep", &cluster.key("NAME"));
    let otherwise = format!(
        "nothing was approved, and the plans still wait. Run the teardown again to continue it. To keep an object's or \
         a set's infrastructure instead: {keep}"
    );
    let user = cluster.user().await?;
    approve::ask(plans, &user, &otherwise)?;
    approve::write(cluster, plans, &user).await.map(drop)
}

/// The exit code, if only a person can make the step go on.
fn stop_for(cluster: &Cluster, objects: &[Terraform], progress: &[Progress], has_plans: bool) -> Result<Option<Exit>> {
    let (mut page, mut exit) = (Page::default(), has_plans.then_some(Exit::WaitsForPerson));
    for (object, progress) in objects.iter().zip(progress) {
        let (code, what) = match progress {
            Progress::Failed => (Exit::Failed, "cannot be destroyed"),
            Progress::Stopped => (Exit::WaitsForPerson, "was stopped"),
            Progress::Continues | Progress::Waits | Progress::NeedsApproval => continue,
        };
        let key = ObjectKey::of(&object.metadata);
        page.line(RED, format!("{key} {what}: `{}` says why, and what to do.", cluster.suggest("describe", &key)));
        exit = exit.max(Some(code));
    }
    page.show().map(|()| exit)
}
