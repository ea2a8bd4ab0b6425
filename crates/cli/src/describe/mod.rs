//! `nigari describe`.

mod set;

use anyhow::Result;
use kube::ResourceExt;
use nigari_api::{
    apply_results::ApplyResult,
    conditions::{READY, RECONCILING, STALLED},
    names::ObjectKey,
    people,
    reason::Reason,
    run::TerraformRun,
    set::TerraformSet,
    terraform::Terraform,
};
use nigari_client::{
    NigariClient,
    actions::why_not_approvable,
    rollout,
    situation::{Next, Situation, StatusWord, why_apply_waits},
};
use nigari_model::spec::settings::{self, Mode, Switches};
use nigari_util::text;

use crate::{
    cluster::{Cluster, Named},
    get,
    subjects::{Kinds, Subject, Subjects},
    view::{BOLD, CYAN, Cell, DIM, PLAIN, Page, YELLOW, plain, words},
};

const MOST_RUNS: usize = 5;
const MOST_CHANGES: usize = 20;

pub async fn run(cluster: &Cluster, subjects: &Subjects) -> Result<()> {
    for (index, subject) in subjects.read(cluster, Kinds::ObjectsAndRuns).await?.into_iter().enumerate() {
        if index > 0 {
            Page::default().end_line().end_line().show()?;
        }
        match subject {
            Subject::One(Named::Object(object)) => {
                let sets = cluster.sets_of(std::slice::from_ref(&*object), false).await;
                of_object(cluster, &object, &sets, &cluster.client.runs(&object).await?)
            }
            Subject::One(Named::Run(run)) => {
                of_run(cluster, &run, cluster.client.object(&run.object_key()).await.ok().as_ref())
            }
            Subject::Set(set) => set::page(cluster, &set, &cluster.client.members(&set).await?),
        }
        .show()?;
    }
    Ok(())
}

fn of_object(cluster: &Cluster, object: &Terraform, sets: &[TerraformSet], runs: &[TerraformRun]) -> Page {
    let (mut page, situation) = (Page::default(), rollout::situation_in(object, sets));
    let (style, word) = words::status_word(situation.status_word);
    page.put(BOLD, format!("{}  ", ObjectKey::of(&object.metadata))).put(style.bold(), word);
    page.line(DIM, format!("  {}", situation.status_word.meaning()));
    page.line(PLAIN, words::short(&situation.message));
    if let Next::Review(name) | Next::Inspect(name) | Next::Follow(name) = &situation.next
        && let Some(run) = runs.iter().find(|run| run.name_any() == *name)
    {
        findings(&mut page, run);
    } else if let Some(last) = runs.iter().find(|run| !run.is_preview() && run.status().phase.has_ended()) {
        // A cancelled apply has no error that would point the user to its results.
        match last.status().apply_results {
            Some(_) => findings(&mut page, last),
            None => _ = page.diagnostics(last),
        }
    }
    page.heading("Details").table("  ", &[], facts(object));
    let conditions = object.status.iter().flat_map(|status| &status.conditions.0);
    let conditions = conditions.filter(|it| ![READY, RECONCILING, STALLED].contains(&it.kind.as_str()));
    let rows =
        Vec::from_iter(conditions.map(|it| {
            vec![(DIM, it.kind.clone()), plain(format!("{:?}", it.status)), plain(words::short(&it.message))]
        }));
    if !rows.is_empty() {
        page.heading("Conditions").table("  ", &[], rows);
    }
    if !runs.is_empty() {
        get::table(page.heading("Latest runs"), "  ", &runs[..runs.len().min(MOST_RUNS)], false, false);
    }
    next_steps(&mut page, cluster, object, &situation);
    page
}

fn findings(page: &mut Page, run: &TerraformRun) {
    if let Some(plan) = &run.status().plan {
        let mut outline = NigariClient::outline(run);
        outline.sort_by_key(|resource| resource.result != Some(ApplyResult::Failed));
        let shown = outline.len().min(MOST_CHANGES);
        page.heading(&format!("Plan: {}", plan.counts));
        crate::view::diff::write(page, &outline[..shown]);
        let more = outline.len() - shown + plan.omitted as usize;
        if more > 0 {
            page.line(DIM, format!("    and {more} more"));
        }
    }
    if let Some(results) = &run.status().apply_results {
        page.line(YELLOW, format!("The apply did not finish: {}.", results.counts));
    }
    page.diagnostics(run);
}

/// Suggests the commands that the user most likely wants next.
pub fn next_steps(page: &mut Page, cluster: &Cluster, object: &Terraform, situation: &Situation) {
    let key = ObjectKey::of(&object.metadata);
    let own = |words: &str| cluster.suggest(words, &key);
    let steps = match &situation.next {
        Next::Nothing => return,
        Next::Review(_) if situation.status_word == StatusWord::Drifted => vec![("See what differs", own("plan"))],
        Next::Review(_) if situation.reason == Reason::ApprovalRefused => {
            vec![("See the plan, and push a change that the rule allows", own("plan")), ("Or refuse", own("reject"))]
        }
        Next::Review(_) if object.status.as_ref().is_some_and(|status| !status.possibly_created.is_empty()) => vec![
            ("Import or delete those that exist, then", own("replan")),
            ("If none exists, review and approve", own("approve")),
        ],
        Next::Review(_) => vec![("Review and approve", own("approve")), ("Or refuse", own("reject"))],
        Next::Inspect(run) => vec![
            ("Read the log", cluster.suggest("logs", &ObjectKey::new(&key.namespace, run))),
            ("Push a fix, or try again", own("reconcile --wait")),
        ],
        Next::Follow(_) => vec![("Watch it", own("logs -f"))],
        Next::SeeMessage if situation.status_word == StatusWord::Waiting => {
            vec![("It continues by itself after that. To wait for it", own("reconcile --wait"))]
        }
        Next::SeeMessage => vec![("Fix what the message names, then", own("reconcile --wait"))],
        Next::SeeSet => {
            let set = ObjectKey::new(&key.namespace, format!("set/{}", object.set_name().unwrap_or_default()));
            vec![("See what the stages wait for", cluster.suggest("describe", &set))]
        }
        Next::Reconcile => vec![("Plan again", own("reconcile --wait"))],
        Next::Resume => vec![("End the suspension", own("resume"))],
        Next::Unpin => vec![("Follow the source again", own("end-hold"))],
    };
    suggest(page, steps);
}

fn suggest(page: &mut Page, steps: Vec<(&str, String)>) {
    let rows = steps.into_iter().map(|(what, command)| vec![plain(format!("{what}:")), (CYAN, command)]);
    page.heading("Next").table("  ", &[], rows.collect());
}

fn rows<const N: usize>(facts: [(&str, Option<String>); N]) -> Vec<Vec<Cell>> {
    let known = facts.into_iter().filter_map(|(name, value)| Some((name, value.filter(|it| !it.is_empty())?)));
    known.map(|(name, value)| vec![(DIM, name.into()), plain(value)]).collect()
}

fn facts(object: &Terraform) -> Vec<Vec<Cell>> {
    let (spec, switches, status) = (&object.spec, Switches::of(object), object.status.clone().unwrap_or_default());
    let git = spec.git.as_ref().map(|git| {
        let followed = git.reference.clone().and_then(|it| it.commit.or(it.semver).or(it.tag).or(it.branch));
        followed.map_or(git.url.clone(), |name| format!("{} at {name}", git.url))
    });
    let flux = spec.source_ref.as_ref().map(|source| format!("{}/{}", source.kind.name(), source.name));
    let approval = match switches.mode {
        Mode::Auto => "automatic",
        Mode::Manual(_) => "by a person",
        Mode::PlanOnly => "none: it only plans",
        Mode::Disabled => "none: it only reports drift",
    };
    let parents = settings::parents(&object.namespace().unwrap_or_default(), spec);
    let previews = status.branch_planner.previews.iter().map(|it| format!("#{} ({})", it.pull_request, it.run.name));
    rows([
        ("Source", git.or(flux)),
        ("Set", object.set_name().map(Into::into)),
        ("Stage", object.stage_name().map(Into::into)),
        ("Path", spec.path.clone()),
        ("Workspace", spec.workspace.clone()),
        ("Approval", Some(approval.into())),
        (
            "By a person for",
            Some(text::list(switches.required_for.iter().map(|kind| format!("{kind:?}").to_lowercase()))),
        ),
        (
            "On deletion",
            Some(if switches.destroys() { "destroys" } else { "keeps" }.to_owned() + " its infrastructure"),
        ),
        ("Being deleted", object.metadata.deletion_timestamp.as_ref().map(|_| "yes".into())),
        ("Depends on", Some(text::list(parents.iter().map(ToString::to_string)))),
        ("Pinned to", switches.pinned_at),
        ("Held by", status.holder().map(|holder| format!("pull request {} {}", holder.link.number, holder.link.url))),
        ("Engine", status.engine.as_ref().map(ToString::to_string)),
        ("Also reads", Some(text::list(&status.read_files))),
        ("Running", status.runs.revision.clone()),
        ("Applied", status.last_applied_revision.clone()),
        ("Last checked", status.last_checked_at.map(words::when)),
        ("Next run", status.next_run_at.map(words::when)),
        ("Failures in a row", Some(status.reconciliation_failures).filter(|n| *n > 0).map(|n| n.to_string())),
        ("Outputs", Some(text::list(&status.available_outputs))),
        ("Pull requests", Some(text::list(previews))),
        ("Previews fail", status.branch_planner.problem.clone()),
    ])
}

fn of_run(cluster: &Cluster, run: &TerraformRun, object: Option<&Terraform>) -> Page {
    let (mut page, status, key) = (Page::default(), run.status(), ObjectKey::of(&run.metadata));
    let (style, word) = words::phase(status.phase);
    page.put(BOLD, format!("{key}  ")).line(style.bold(), word).line(PLAIN, &status.message);
    object.and_then(|object| why_apply_waits(object, run)).iter().for_each(|why| _ = page.line(YELLOW, why));
    status.warnings.iter().for_each(|warning| _ = page.line(YELLOW, format!("Warning: {warning}")));
    findings(&mut page, run);
    for report in &status.reports {
        page.heading(&format!("Report of the {} hook {}", report.point, report.hook)).block(
            "  ",
            PLAIN,
            &report.markdown,
        );
    }
    let origin = &run.spec.origin;
    let facts = rows([
        ("Object", Some(run.spec.terraform.clone())),
        ("Trigger", Some(format!("{:?}", run.spec.trigger))),
        ("Revision", Some(run.spec.revision.clone())),
        ("Engine", status.engine.as_ref().map(ToString::to_string)),
        ("Plan", status.plan_id.clone()),
        ("Pull request", Some(text::list(origin.pull_requests.iter().map(|it| format!("{it} {}", it.url))))),
        ("Authors", Some(text::list(origin.author_names()))),
        ("Requested by", Some(text::list(people::names(&origin.requesters)))),
        ("Approved by", run.spec.approval.as_ref().map(|_| text::list(run.approvers()))),
        ("Sign-offs", status.approvals.as_ref().filter(|_| run.spec.approval.is_none()).map(|it| it.message.clone())),
        ("Stopped", run.spec.stop.as_ref().map(|stop| stop.describe())),
        ("Started", status.started_at.map(words::when)),
        ("Ended", status.finished_at.map(words::when)),
    ]);
    page.heading("Details").table("  ", &[], facts);
    let steps = [
        why_not_approvable(run).is_none().then_some(("Review and approve", "approve")),
        status.plan.is_some().then_some(("See the plan", "plan")),
        Some(("Read the log", "logs")),
    ];
    suggest(&mut page, steps.into_iter().flatten().map(|(what, words)| (what, cluster.suggest(words, &key))).collect());
    page
}
