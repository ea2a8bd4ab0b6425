//! `nigari approve`, `reject` and `cancel`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::ResourceExt;
use nigari_api::{
    run::{Stop, StopAction, TerraformRun},
    run_status::Phase,
};
use nigari_client::{Approved, actions::why_not_approvable, review::ShownPlan, situation::Situation};
use nigari_model::spec::settings::Switches;
use nigari_util::text;

use crate::{
    Exit,
    cluster::{Cluster, Named},
    follow::{self, Awaited, Waiting},
    manifest, plan,
    subjects::{Chosen, Kinds, Subjects},
    view::{self, Page, plain},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub subjects: Subjects,
    /// Approves without asking, but only the plan with this id. It can be repeated.
    #[arg(long, value_name = "ID")]
    plan_id: Vec<String>,
    /// Approves without asking, whichever plans wait now.
    #[arg(short, long)]
    yes: bool,
    /// Writes the plan's id to approvePlan in this manifest, for you to commit. Changes nothing in the cluster.
    #[arg(short, long, value_name = "FILE", conflicts_with = "wait")]
    pub filename: Option<PathBuf>,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct StopOptions {
    #[command(flatten)]
    subjects: Subjects,
    /// The reason, which is recorded in the run.
    #[arg(long)]
    reason: Option<String>,
}

pub async fn run(cluster: &Cluster, Options { subjects, plan_id, yes, filename, waiting }: Options) -> Result<Exit> {
    let chosen = waiting_runs(cluster, &subjects).await?;
    if let Some(why) = chosen.iter().find_map(|chosen| why_not_approvable(&chosen.item)) {
        bail!(why);
    }
    let runs = with_ids(cluster, chosen, &plan_id)?;
    if let Some(file) = filename {
        let [run] = &runs[..] else { bail!("-f takes one object, and {} plans wait. Name one of them", runs.len()) };
        plan::show(cluster, run).await?;
        if let Some(approvals) = &run.status().approvals {
            bail!("an id in a manifest counts for nobody here: leave out -f. {}", approvals.message);
        }
        return approve_in_file(&file, run, &ShownPlan::of(run).plan_id).map(|()| Exit::Done);
    }
    show(cluster, &runs).await?;
    let user = cluster.user().await?;
    if !yes && plan_id.is_empty() {
        let these = if runs.len() == 1 { "this plan" } else { "these plans" };
        let ids = Vec::from_iter(runs.iter().map(|run| format!("--plan-id {}", ShownPlan::of(run).plan_id))).join(" ");
        ensure!(view::can_ask(), "there is no terminal to ask on. To approve {these}, add {ids}, or --yes");
        ask(&runs, &user, "nothing was approved")?;
    }
    let approved = write(cluster, &runs, &user).await?;
    let mut exit = if approved.len() < runs.len() { Exit::WaitsForPerson } else { Exit::Done };
    for run in &approved {
        let key = run.object_key();
        if waiting.wait {
            exit = exit.max(follow::until(cluster, &key, Awaited::Run(run.name_any()), &waiting.wait_timeout).await?);
        } else if cluster.client.object(&key).await.is_ok_and(|object| Switches::of(&object).suspended) {
            view::note(format!(
                "{key} is suspended, so its apply starts only after `{}`.",
                cluster.suggest("resume", &key)
            ));
        } else if runs.len() == 1 {
            view::say(format!("To watch it: {}", cluster.suggest("logs -f", &key)))?;
        }
    }
    Ok(exit)
}

/// The runs whose plans have one of the ids, or all of them if there are no ids.
fn with_ids(cluster: &Cluster, chosen: Vec<Chosen<TerraformRun>>, ids: &[String]) -> Result<Vec<TerraformRun>> {
    let id_of = |chosen: &Chosen<TerraformRun>| ShownPlan::of(&chosen.item).plan_id;
    let is_given = |chosen: &Chosen<TerraformRun>| ids.is_empty() || ids.contains(&id_of(chosen));
    if let Some(other) = chosen.iter().find(|it| it.is_named && !is_given(it)) {
        let review = cluster.suggest("plan", &other.item.object_key());
        bail!("the waiting plan is {}, not {}. Review it with `{review}`", id_of(other), text::list(ids));
    }
    if let Some(id) = ids.iter().find(|id| chosen.iter().all(|it| id_of(it) != **id)) {
        bail!("no waiting plan has the id {id}, so nothing was approved. Review the plans again");
    }
    Ok(chosen.into_iter().filter(is_given).map(|chosen| chosen.item).collect())
}

/// Shows each plan, and for several plans also a summary, because the first may have scrolled out of view.
pub async fn show(cluster: &Cluster, runs: &[TerraformRun]) -> Result<()> {
    for run in runs {
        plan::show(cluster, run).await?;
        run.status().approvals.iter().try_for_each(|approvals| view::say(&approvals.message))?;
        if runs.len() > 1 {
            Page::default().end_line().show()?;
        }
    }
    let row = |run: &TerraformRun| [&run.spec.terraform, &ShownPlan::of(run).plan_id, run.status().counts()].map(plain);
    match runs {
        [_] => Ok(()),
        _ => Page::default()
            .table("", &["OBJECT", "PLAN", "CHANGES"], runs.iter().map(|it| row(it).into()).collect())
            .show(),
    }
}

/// Fails with `otherwise` unless the person says yes.
pub fn ask(runs: &[TerraformRun], user: &str, otherwise: &str) -> Result<()> {
    let what = match (runs, runs.iter().all(TerraformRun::is_for_deletion)) {
        ([run], true) => format!("Destroy the infrastructure of {}", run.object_key()),
        (_, true) => format!("Destroy the infrastructure of these {} objects", runs.len()),
        ([run], false) => format!("Apply this plan to {}", run.object_key()),
        (_, false) => format!("Apply these {} plans", runs.len()),
    };
    view::confirm(&format!("{what}, as {user}? [y/N]"), &["y", "yes"], otherwise)
}

/// Approves the runs and the plan ids that were shown. Returns the runs that need no further sign-off.
pub async fn write(cluster: &Cluster, shown: &[TerraformRun], user: &str) -> Result<Vec<TerraformRun>> {
    let plans = Vec::from_iter(shown.iter().map(ShownPlan::of));
    let runs = cluster.client.runs_as_shown(&plans, user).await.map_err(|error| match error {
        nigari_client::Error::Refused(why) if plans.len() > 1 => {
            anyhow!("{} Nothing was approved", text::sentence(&why))
        }
        error => error.into(),
    })?;
    let (results, mut approved, mut failures) =
        (cluster.client.approve_each(&runs, user).await, Vec::new(), Vec::new());
    for (run, result) in runs.into_iter().zip(results) {
        let id = ShownPlan::of(&run).plan_id;
        let id = if plans.len() > 1 { format!("{id} of {}", run.spec.terraform) } else { id };
        match result {
            Ok(Approved::Plan) => {
                view::say(format!("Approved {id} as {user}."))?;
                approved.push(run);
            }
            Ok(Approved::SignedOff(missing)) => {
                view::say(format!("Signed off {id} as {user}, and the plan still waits. {missing}"))?;
            }
            Err(error) if plans.len() == 1 => return Err(error.into()),
            Err(error) => failures.push(format!("\n  {id}: {error}")),
        }
    }
    ensure!(failures.is_empty(), "these plans were not approved:{}", failures.concat());
    Ok(approved)
}

fn approve_in_file(file: &Path, run: &TerraformRun, id: &str) -> Result<()> {
    let path = file.display();
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {path} as UTF-8 text"))?;
    let edited = manifest::with_approval(&text, &run.object_key(), id).map_err(|why| anyhow!("{path}: {why}"))?;
    fs::write(file, edited).with_context(|| format!("cannot write {path}"))?;
    view::say(format!("{path} now approves {id}. Commit and push it to apply the plan."))
}

pub async fn stop(cluster: &Cluster, action: StopAction, StopOptions { subjects, reason }: StopOptions) -> Result<()> {
    let mut runs = Vec::new();
    match action {
        StopAction::Reject => runs.extend(waiting_runs(cluster, &subjects).await?.into_iter().map(|it| it.item)),
        StopAction::Cancel => {
            for chosen in subjects.expand(cluster, Kinds::ObjectsAndRuns).await? {
                runs.extend(active_runs(cluster, chosen).await?);
            }
            ensure!(!runs.is_empty(), "none of these objects has a run to cancel");
        }
    }
    let stop = Stop { action, by: cluster.user().await?, reason };
    for run in runs {
        let (name, phase) = (run.name_any(), run.status().phase);
        if action == StopAction::Reject && phase != Phase::Planned && !phase.has_ended() {
            let cancel = cluster.suggest("cancel", &cluster.key(&name));
            bail!("{name} is {phase:?}, so it has no plan to reject: `{cancel}` ends it");
        }
        cluster.client.stop(&run, stop.clone()).await?;
        view::say(match (action, phase) {
            (StopAction::Reject, _) => {
                format!("Rejected {name}. The same changes are not offered again unless you ask.")
            }
            (_, Phase::Applying) => format!("Cancelled {name}. Its engine is interrupted, and saves its state."),
            _ => format!("Cancelled {name}."),
        })?;
    }
    Ok(())
}

/// Each named run, each named object's waiting run, and the plans that need approval among the other objects.
async fn waiting_runs(cluster: &Cluster, subjects: &Subjects) -> Result<Vec<Chosen<TerraformRun>>> {
    let mut runs = Vec::<Chosen<TerraformRun>>::new();
    for Chosen { item, is_named } in subjects.expand(cluster, Kinds::ObjectsAndRuns).await? {
        let run = match item {
            Named::Run(run) => Some(*run),
            Named::Object(object) if is_named => {
                let Some(run) = object.status.as_ref().and_then(|status| status.runs.waiting.as_ref()) else {
                    let message = view::words::short(&Situation::of(&object).message);
                    bail!("{} has no plan waiting. {message}", object.name_any());
                };
                Some(cluster.run_of(&object, &run.name).await?)
            }
            Named::Object(object) => cluster.client.approvable_run(&object).await?,
        };
        let run = run.filter(|run| runs.iter().all(|other| other.item.id() != run.id()));
        runs.extend(run.map(|item| Chosen { item, is_named }));
    }
    ensure!(!runs.is_empty(), "none of these objects has a plan that waits for approval");
    Ok(runs)
}

/// The named run, or the runs that the named object is running or is about to apply. A plan that still needs approval
/// is left out. Otherwise a first `cancel` could end a drift check, and a repeated `cancel` would then drop the plan.
async fn active_runs(cluster: &Cluster, Chosen { item, is_named }: Chosen<Named>) -> Result<Vec<TerraformRun>> {
    let object = match item {
        Named::Run(run) => return Ok(vec![*run]),
        Named::Object(object) => object,
    };
    let name = &object.name_any();
    let (runs, mut found) = (object.status.clone().unwrap_or_default().runs, Vec::new());
    if let Some(current) = &runs.current {
        found.push(cluster.run_of(&object, &current.name).await?);
    }
    if let Some(waiting) = runs.waiting.filter(|waiting| Some(waiting) != runs.current.as_ref()) {
        let run = cluster.run_of(&object, &waiting.name).await?;
        if run.spec.approval.is_some() {
            found.insert(0, run);
        } else if found.is_empty() && is_named {
            let (reject, drop) =
                (cluster.suggest("reject", &cluster.key(name)), cluster.suggest("cancel", &cluster.key(&waiting.name)));
            bail!("{name} has no run to cancel, only a plan that waits: `{reject}` refuses it, and `{drop}` drops it");
        }
    }
    let message = view::words::short(&Situation::of(&object).message);
    ensure!(!found.is_empty() || !is_named, "{name} has no run to cancel. {message}");
    // A run that has just ended must not keep the other objects' runs from being cancelled.
    found.retain(|run| is_named || (!run.status().phase.has_ended() && run.spec.stop.is_none()));
    Ok(found)
}
