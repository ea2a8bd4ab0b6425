//! `nigari replan`, `run` and `rollback`: each asks for a plan, waits for it, and shows it.

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use nigari_api::{
    names::ObjectKey,
    reason::Reason,
    run::{Stop, StopAction, TerraformRun},
    run_status::Phase,
    status::AppliedInputs,
    terraform::Terraform,
};
use nigari_client::situation::Situation;
use nigari_model::spec::{
    git,
    one_off::{self, OneOff},
    settings::Settings,
};
use serde_json::json;

use crate::{
    Exit,
    cluster::Cluster,
    follow::{self, Awaited, WaitTimeout},
    subjects::{self, Chosen, Subjects},
    view,
};

#[derive(clap::Args)]
pub struct Replan {
    #[command(flatten)]
    subjects: Subjects,
    #[command(flatten)]
    wait_timeout: WaitTimeout,
}

#[derive(clap::Args)]
pub struct Run {
    /// The name of a Terraform object.
    name: String,
    /// Replaces this resource, even if it has not changed. It can be repeated.
    #[arg(long, value_name = "ADDRESS")]
    replace: Vec<String>,
    /// Plans only this address and what it depends on. It can be repeated.
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// Only updates the state to match the real infrastructure.
    #[arg(long, conflicts_with = "replace")]
    refresh_only: bool,
    #[command(flatten)]
    wait_timeout: WaitTimeout,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// The name of a Terraform object.
    #[arg(required_unless_present = "selector", conflicts_with = "selector")]
    name: Option<String>,
    /// Chooses the one object that has these labels.
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// A past run, or a commit. The default is the commit that was applied before the current commit.
    #[arg(long, value_name = "RUN|COMMIT")]
    to: Option<String>,
    #[command(flatten)]
    wait_timeout: WaitTimeout,
}

pub async fn replan(cluster: &Cluster, Replan { subjects, wait_timeout }: Replan) -> Result<Exit> {
    let (mut asked, mut worst) = (Vec::new(), Exit::Done);
    for Chosen { item: object, is_named } in subjects.objects(cluster).await? {
        let key = ObjectKey::of(&object.metadata);
        if object.spec.suspend && !is_named {
            view::note(format!("{key} is suspended, so it makes no plan."));
            continue;
        }
        ask_for_new_plan(cluster, object).await?;
        asked.push(key);
    }
    for key in &asked {
        // Scripts that were written for tfctl expect success when a plan waits for approval.
        let exit = follow::until(cluster, key, Awaited::Request, &wait_timeout).await?;
        worst = worst.max(if exit == Exit::WaitsForPerson { Exit::Done } else { exit });
    }
    Ok(worst)
}

async fn ask_for_new_plan(cluster: &Cluster, object: Terraform) -> Result<()> {
    let (name, key) = (object.name_any(), ObjectKey::of(&object.metadata));
    ensure!(
        !object.spec.suspend,
        "{name} is suspended, so it makes no plan. Run `{}`",
        cluster.suggest("resume", &key)
    );
    if let Some(waiting) = object.status.as_ref().and_then(|status| status.runs.waiting.as_ref()) {
        let run = cluster.run_of(&object, &waiting.name).await?;
        if let Some(approval) = &run.spec.approval {
            let cancel = cluster.suggest("cancel", &key);
            bail!("{} has approved the waiting plan, and it may start any moment: `{cancel}` ends it", approval.by);
        }
        // An empty patch checks the permission first, so that a user who may not ask for a new plan does not drop the
        // old plan.
        cluster.client.patch(&object, json!({})).await?;
        if run.spec.stop.is_none() && !run.status().phase.has_ended() {
            let reason = Some("a new plan was asked for".into());
            cluster.client.stop(&run, Stop { action: StopAction::Cancel, by: cluster.user().await?, reason }).await?;
        }
        view::say(format!("Dropped the plan of {}.", waiting.name))?;
    }
    cluster.client.reconcile(&object).await?;
    Ok(())
}

pub async fn run(cluster: &Cluster, Run { name, replace, target, refresh_only, wait_timeout }: Run) -> Result<Exit> {
    let request = OneOff { replace, targets: target, refresh_only, ..Default::default() };
    let digest = cluster.client.one_off(&cluster.object(&name).await?, request).await?;
    follow::until(cluster, &cluster.key(&name), Awaited::OneOff(digest), &wait_timeout).await
}

pub async fn rollback(cluster: &Cluster, Rollback { name, selector, to, wait_timeout }: Rollback) -> Result<Exit> {
    let name = subjects::only_name(cluster, name, selector).await?;
    let (object, key) = (cluster.object(&name).await?, cluster.key(&name));
    let mut runs = cluster.client.runs(&object).await?;
    runs.retain(|run| !run.is_preview() && !run.is_state_operation());
    let advice = format!("Give --to a whole commit, or a run that `{}` lists", cluster.suggest("runs", &key));
    let revision = match (&to, object.pinned_at()) {
        // If the object is pinned already, the previous commit would be the commit that was rolled back.
        (None, Some(pinned)) => {
            view::note(format!("{key} was rolled back already. To go to another commit, give --to."));
            pinned
        }
        (Some(to), _) => {
            chosen(&runs, to).with_context(|| format!("{to} is no run of {name}, nor one's commit. {advice}"))?
        }
        (None, None) => {
            let present = object.status.as_ref().and_then(|status| status.applied.as_ref());
            let found = present.and_then(|present| previous(&runs, present));
            found.with_context(|| format!("no run that is kept of {name} applied other code. {advice}"))?
        }
    };
    let commit = cluster.client.plan_at(&object, revision).await?;
    view::say(format!("{key} is pinned to {commit:.10} until `{}`.", cluster.suggest("end-hold", &key)))?;
    let exit = follow::until(cluster, &key, Awaited::Request, &wait_timeout).await?;
    let present = cluster.object(&name).await?;
    if exit == Exit::Failed && is_pin_refused(&present) && object.pinned_at() != Some(&commit) {
        // A refused pin that stayed in place would keep the object from running at all.
        cluster.client.replace_pin(&present, &commit, object.pinned_at()).await?;
        view::say(format!("The rollback was refused, so {key} goes on as before."))?;
    }
    Ok(exit)
}

fn is_pin_refused(object: &Terraform) -> bool {
    // Only the spec, the one-off annotation and the pin annotation can be invalid.
    let is_rest_valid =
        Settings::new(&ObjectKey::of(&object.metadata), &object.spec).is_ok() && one_off::pending(object).is_ok();
    Situation::of(object).reason == Reason::InvalidSpec && is_rest_valid
}

fn chosen<'a>(runs: &'a [TerraformRun], to: &'a str) -> Option<&'a str> {
    let abbreviates = |run: &TerraformRun| {
        to.len() >= 7 && git::commit_of(&run.spec.revision).is_some_and(|commit| commit.starts_with(to))
    };
    let run = runs.iter().find(|run| run.name_any() == to || abbreviates(run));
    run.map(|run| run.spec.revision.as_str()).or(git::commit_of(to).map(|_| to))
}

/// The revision that was applied before `present`. `runs` are newest first. Commits that did not change the module's
/// files are skipped.
fn previous<'a>(runs: &'a [TerraformRun], present: &AppliedInputs) -> Option<&'a str> {
    let was_applied = |run: &&TerraformRun| {
        matches!(run.status().phase, Phase::Applied | Phase::NoChanges) && !run.spec.plan_only && !run.spec.destroy
    };
    let is_other = |run: &&TerraformRun| {
        git::commit_of(&run.spec.revision) != git::commit_of(&present.revision)
            && run.spec.inputs.fingerprint.files != present.inputs.fingerprint.files
    };
    runs.iter().filter(was_applied).find(is_other).map(|run| run.spec.revision.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(digit: &str, files: &str, phase: Phase) -> TerraformRun {
        let mut run = TerraformRun::new(&format!("app-{digit}"), Default::default());
        run.spec.revision = format!("main@sha1:{}", digit.repeat(40));
        run.spec.inputs.fingerprint.files = files.into();
        run.status.get_or_insert_default().phase = phase;
        run
    }

    #[test]
    fn a_rollback_skips_the_same_code_and_code_that_never_applied() {
        let runs = [
            run("4", "new", Phase::NoChanges),
            run("3", "new", Phase::Applied),
            run("2", "refused", Phase::Rejected),
            run("1", "old", Phase::Applied),
        ];
        let (revision, inputs) = (runs[0].spec.revision.clone(), runs[0].spec.inputs.clone());
        let present = AppliedInputs { revision, inputs, has_resources: true, ..AppliedInputs::default() };
        assert_eq!(previous(&runs, &present), Some(&*runs[3].spec.revision));
        assert_eq!(previous(&runs[..3], &present), None);
        assert_eq!([chosen(&runs, "app-2"), chosen(&runs, "2222222")], [Some(&*runs[2].spec.revision); 2]);
        assert_eq!(chosen(&runs, "2"), None);
    }
}
