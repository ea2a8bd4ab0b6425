//! The handlers of forms. Each form carries the UID of the object that its page showed, so it cannot act on a newer
//! object of the same name.

use axum::{
    Extension,
    extract::{Path, State},
    response::Redirect,
};
use nigari_api::{
    names::ObjectKey,
    run::{Stop, StopAction, TerraformRun},
};
use nigari_client::{NigariClient, review::ShownPlan};
use nigari_model::links;
use nigari_util::text;

use crate::{
    Console,
    failure::{Failure, Reply},
    guard::Form,
    pages::stage,
    rights::{Right, Visitor},
};

fn check_same(shown: &str, present: Option<&str>) -> Reply<()> {
    let advice =
        "The page showed something that has since been replaced by another of the same name. Look at it again.";
    (Some(shown) == present).then_some(()).ok_or_else(|| Failure::refused(advice))
}

fn unknown() -> Failure {
    Failure::malformed("The form names no action that the console has.")
}

fn record(visitor: &Visitor, action: &str, key: &ObjectKey) {
    tracing::info!(user = ?visitor.name(), action, on = %key, "done in the console");
}

pub async fn on_object(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Extension(form): Extension<Form>,
    Path((namespace, name)): Path<(String, String)>,
) -> Reply<Redirect> {
    let (key, action) = (ObjectKey::new(namespace, name), form.field("action"));
    visitor.require(Right::Operate, &key).await?;
    let (object, client) = (console.client.object(&key).await?, visitor.user_client().await?);
    check_same(form.field("uid"), object.metadata.uid.as_deref())?;
    match action {
        "reconcile" => drop(client.reconcile(&object).await?),
        "suspend" => drop(client.suspend(&object).await?),
        "resume" => drop(client.resume(&object).await?),
        "end-hold" if !form.field("comment").is_empty() => client.end_hold(&object, form.field("comment")).await?,
        "end-hold" => client.unpin(&object, form.field("commit")).await?,
        _ => return Err(unknown()),
    }
    record(&visitor, action, &key);
    Ok(Redirect::to(&links::object(&key)))
}

pub async fn on_run(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Extension(form): Extension<Form>,
    Path((namespace, name)): Path<(String, String)>,
) -> Reply<Redirect> {
    let (key, action) = (ObjectKey::new(namespace, name), form.field("action"));
    visitor.require(if action == "plan-at" { Right::GetRun } else { Right::Decide }, &key).await?;
    let (run, client) = (console.client.run(&key).await?, visitor.user_client().await?);
    check_same(form.field("uid"), Some(run.id()))?;
    let reason = Some(text::clip(&text::one_line(form.field("reason")), 1_000)).filter(|it| !it.is_empty());
    let stop = |action| Stop { action, by: visitor.name().into(), reason };
    let mut next = links::run(&key.namespace, &key.name);
    match action {
        "approve" => drop(client.approve(&run, form.field("plan"), visitor.name()).await?),
        "reject" if run.spec.approval.is_some() && run.spec.stop.is_none() => {
            return Err(Failure::refused("The plan has been approved meanwhile. Cancelling the run stops its apply."));
        }
        "reject" => client.stop(&run, stop(StopAction::Reject)).await?,
        "cancel" => client.stop(&run, stop(StopAction::Cancel)).await?,
        "plan-at" => {
            plan_at(&console, &visitor, &client, &run).await?;
            next = links::object(&run.object_key());
        }
        _ => return Err(unknown()),
    }
    record(&visitor, action, &key);
    Ok(Redirect::to(&next))
}

/// Approves the plans that a stage's page showed, and that the person left selected.
pub async fn on_stage(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Extension(form): Extension<Form>,
    Path((namespace, name, _stage)): Path<(String, String, String)>,
) -> Reply<Redirect> {
    let (key, plans) = (ObjectKey::new(&namespace, name), selected(&form, &namespace));
    visitor.require(Right::GetSet, &key).await?;
    if form.field("action") != "approve" {
        return Err(unknown());
    }
    if plans.is_empty() {
        return Err(Failure::refused("No plan was selected."));
    }
    for plan in &plans {
        visitor.require(Right::Decide, &plan.run).await?;
    }
    let runs = console.client.runs_as_shown(&plans, visitor.name()).await.map_err(|error| match error {
        nigari_client::Error::Refused(why) => {
            Failure::refused(format!("{} No plan was approved: review them again.", text::sentence(&why)))
        }
        error => error.into(),
    })?;
    let (mut approved, mut refusals) = (Vec::new(), Vec::new());
    for (plan, result) in plans.iter().zip(visitor.user_client().await?.approve_each(&runs, visitor.name()).await) {
        match result {
            Ok(_) => {
                record(&visitor, "approve", &plan.run);
                approved.push(&plan.run.name);
            }
            Err(error) => refusals.push(format!("{}: {}", plan.run.name, Failure::from(error).message)),
        }
    }
    match (&approved[..], &refusals[..]) {
        (_, []) => Ok(Redirect::to(&links::set(&key))),
        ([], _) => Err(Failure::refused(refusals.join("\n"))),
        _ => Err(Failure::partly_done(format!("{}\nApproved: {}.", refusals.join("\n"), text::list(approved)))),
    }
}

/// The plans that a stage's form has selected.
fn selected(form: &Form, namespace: &str) -> Vec<ShownPlan> {
    let plan = |(run, value): (&str, &str)| {
        let (uid, plan_id) = value.split_once(' ').unwrap_or_default();
        ShownPlan { run: ObjectKey::new(namespace, run), uid: uid.into(), plan_id: plan_id.into() }
    };
    let mut plans = Vec::from_iter(form.with_prefix(stage::FIELD_PREFIX).map(plan));
    plans.sort_by(|a, b| a.run.cmp(&b.run));
    plans
}

async fn plan_at(console: &Console, visitor: &Visitor, client: &NigariClient, run: &TerraformRun) -> Reply<()> {
    visitor.require(Right::Operate, &run.object_key()).await?;
    if run.is_preview() {
        return Err(Failure::refused("A preview's commit has not been merged, so there is no going back to it."));
    }
    let object = console.client.object(&run.object_key()).await?;
    check_same(&run.spec.terraform_uid, object.metadata.uid.as_deref())?;
    client.plan_at(&object, &run.spec.revision).await?;
    Ok(())
}
