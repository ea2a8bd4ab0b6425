//! Waiting until a step's objects are gone, and putting their plans before the person on the way.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use kube::ResourceExt;
use nigari_api::{names::ObjectKey, run::TerraformRun, terraform::Terraform};
use nigari_client::{
    situation::Situation,
    teardown::{Fate, Outcome, Progress, SecondLook, second_look},
};
use nigari_model::teardown::ONLY_REASON_TO_WAIT;
use nigari_util::text;

use super::{Item, Options, Teardown};
use crate::{
    Exit, approve,
    cluster::Cluster,
    follow::{self, POLL},
    history,
    view::{self, GREEN, PLAIN, Page, RED, YELLOW, words},
};

/// How the wait for a step has ended.
pub enum End {
    Done,
    /// The same command continues it.
    Paused(Exit),
    /// An object has gone, and its infrastructure may still exist.
    NotDestroyed,
}

pub async fn for_step(cluster: &Cluster, step: &[Item], teardown: &Teardown, options: &Options) -> Result<End> {
    let (mut left, mut said) = (Vec::from_iter(step), BTreeMap::new());
    let (mut before, mut offered) = (Vec::new(), HashSet::new());
    loop {
        let Some(objects) = poll(cluster, &mut left, &mut said).await? else { return Ok(End::NotDestroyed) };
        if objects.is_empty() {
            return Ok(End::Done);
        }
        let mut progress = Vec::from_iter(objects.iter().map(Progress::of));
        let mut plans = Vec::new();
        for ((item, object), progress) in left.iter().zip(&objects).zip(&mut progress) {
            let Some(run) = cluster.client.approvable_run(object).await?.filter(TerraformRun::is_for_deletion) else {
                continue;
            };
            match (item.fate, second_look(object, &run, item.listed())) {
                // A plan that has been put before a person stays theirs.
                (Fate::Destroyed, None) if !offered.contains(&run.uid()) => {
                    approve::write(cluster, &[run], &teardown.user).await?;
                    *progress = Progress::Continues;
                }
                (Fate::Destroyed, why) => plans.push((run, why)),
                (Fate::DestroyedAfterApproval | Fate::Kept, _) => plans.push((run, None)),
            }
        }
        // The controller records a result first and sets `Ready` afterwards, so two polls in a row must agree.
        if progress == before && !progress.contains(&Progress::Continues) {
            let has_plans = !plans.is_empty();
            plans.retain(|(run, _)| offered.insert(run.uid()));
            if !plans.is_empty() {
                offer(cluster, plans, teardown, options).await?;
            } else if let Some(exit) = stop_for(cluster, &objects, &progress, has_plans && !options.wait)? {
                return Ok(End::Paused(exit));
            }
            before.clear();
        } else {
            before = progress;
        }
        if options.wait_timeout.has_passed() {
            view::say("Timed out. A destroy that is approved goes on, and any other waits for approval.")?;
            return Ok(End::Paused(Exit::TimedOut));
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Returns the objects that still exist, one for each item that stays in `left`, and prints what has changed since
/// `said`. `None` if one has gone that is not known to be destroyed.
async fn poll(
    cluster: &Cluster,
    left: &mut Vec<&Item>,
    said: &mut BTreeMap<ObjectKey, String>,
) -> Result<Option<Vec<Terraform>>> {
    let (mut objects, mut page, mut may_go_on) = (Vec::new(), Page::default(), true);
    for item in std::mem::take(left) {
        let key = item.key();
        let Some(object) = follow::if_present(cluster, &key, item.object.uid()).await? else {
            let records = history::read(cluster, Some(key.name.clone()), false, None).await?;
            let but = match Outcome::of(&item.object, item.listed(), &records) {
                _ if item.fate == Fate::Kept => "",
                Outcome::NothingLeft => "",
                Outcome::Kept => ", but its infrastructure was kept, in whole or in part",
                Outcome::NotRecorded => ", but the history does not say that its infrastructure was destroyed",
            };
            may_go_on &= but.is_empty();
            page.line(if but.is_empty() { GREEN } else { RED }, format!("{key} is deleted{but}."));
            continue;
        };
        let is_observed = object.status.as_ref().map(|it| it.observed_generation) == object.metadata.generation;
        let message = words::short(&text::one_line(&Situation::of(&object).message));
        // The reason to wait is advice for someone who is not running this command.
        let is_new = said.get(&key) != Some(&message) && !message.contains(ONLY_REASON_TO_WAIT);
        if is_observed && object.metadata.deletion_timestamp.is_some() && is_new {
            page.line(PLAIN, format!("{key}: {message}"));
            said.insert(key, message);
        }
        left.push(item);
        objects.push(object);
    }
    page.show().map(|()| may_go_on.then_some(objects))
}

/// Each plan comes with the reason to ask about it, unless the overview has said that it would be asked about.
async fn offer(
    cluster: &Cluster,
    plans: Vec<(TerraformRun, Option<SecondLook>)>,
    teardown: &Teardown,
    options: &Options,
) -> Result<()> {
    let (plans, reasons): (Vec<_>, Vec<_>) = plans.into_iter().unzip();
    Page::default().end_line().show()?;
    approve::show(cluster, &plans).await?;
    for (run, why) in plans.iter().zip(reasons).filter_map(|(run, why)| Some((run, why?))) {
        Page::default().line(YELLOW, format!("The plan of {} waits, because {why}.", run.object_key())).show()?;
    }
    if options.yes {
        let names = Vec::from_iter(plans.iter().map(|run| run.name_any())).join(" ");
        return view::say(format!("To approve: {}", cluster.suggest("approve", &cluster.key(&names))));
    }
    let otherwise = format!(
        "these plans were not approved, and still wait. Run the teardown again to continue it.{}",
        teardown.how_to_keep(cluster).await
    );
    approve::ask(&plans, &teardown.user, &otherwise)?;
    approve::write(cluster, &plans, &teardown.user).await.map(drop)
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
