//! `nigari delete`.

use anyhow::{Result, ensure};
use kube::{
    ResourceExt,
    api::{DeleteParams, Patch, Preconditions},
};
use nigari_api::{
    names::ObjectKey,
    set::{DeletionPolicy, TerraformSet},
    terraform::{PlanKind, Terraform},
};
use nigari_client::controller::wire::{self, StateView};
use nigari_client::{rollout, teardown};
use nigari_model::{
    mask::Masker,
    spec::{
        backend,
        settings::{self, Switches},
    },
};
use nigari_store::States;
use nigari_util::text;
use serde_json::json;

use crate::{
    Exit,
    cluster::{Cluster, Named},
    follow::{self, Awaited, WaitTimeout, Waiting},
    selection::Selection,
    subjects::{Kinds, Subject, Subjects},
    view::{self, GREEN, Page, RED},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    subjects: Subjects,
    /// Does not ask. A set must then be written as set/NAME.
    #[arg(short, long)]
    yes: bool,
    /// Keeps the infrastructure, even with destroyResourcesOnDeletion or a set's onDeletion: Destroy.
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(cluster: &Cluster, Options { subjects, yes, keep, waiting }: Options) -> Result<Exit> {
    let (mut objects, mut sets, mut destroys) = (Vec::new(), Vec::new(), false);
    for subject in subjects.read(cluster, Kinds::Objects).await? {
        match subject {
            Subject::One(Named::Object(object)) => objects.push(*object),
            Subject::One(Named::Run(_)) => {}
            Subject::Set(set) => sets.push((cluster.client.members(&set).await?, *set)),
        }
    }
    if yes {
        sets.iter().try_for_each(|(_, set)| subjects.refuse_bare_name_of(set))?;
    }
    let others = possible_dependants(cluster).await.unwrap_or_default();
    for object in &objects {
        let key = ObjectKey::of(&object.metadata);
        if let Some(set) = object.set_name().filter(|_| object.is_in_teardown()) {
            let keep = cluster.suggest("delete --keep", &cluster.key(&format!("set/{set}")));
            view::note(format!(
                "{key} is part of the teardown of the set {set}. The set goes on to delete its other objects, whose \
                 plans to destroy wait for approval. To keep all their infrastructure: {keep}"
            ));
        } else if let Some(set) = object.set_name().filter(|_| object.metadata.deletion_timestamp.is_none()) {
            view::note(format!(
                "{key} belongs to the set {set}, which makes it again for as long as it has its folder."
            ));
        }
        destroys |= announce(cluster, object, !keep && Switches::of(object).destroys()).await?;
        show_dependants(&key, &others)?;
    }
    for (members, set) in &sets {
        view::say(format!("Deleting the set {} deletes its objects.", ObjectKey::of(&set.metadata)))?;
        for member in members.iter().rev().filter(|member| !member.is_proposed()) {
            let may_destroy =
                set.spec.on_deletion == DeletionPolicy::Destroy || member.metadata.deletion_timestamp.is_some();
            destroys |= announce(cluster, member, !keep && may_destroy && Switches::of(member).destroys()).await?;
        }
    }
    // With a set or with -l, the command itself does not name the objects that go.
    if !yes && (destroys || !sets.is_empty() || subjects.selector.is_some()) {
        let verb = if destroys { "destroy" } else { "delete" };
        let (word, what) = match (&subjects.names[..], &sets[..]) {
            ([_], [(_, set)]) => (format!("set/{}", set.name_any()), "the set and all its objects"),
            ([name], _) => (name.clone(), "it"),
            (_, []) => (verb.into(), "them"),
            _ => (verb.into(), "them, with all the objects of each set"),
        };
        let or_keep =
            if destroys && sets.is_empty() && subjects.selector.is_none() { ", or --keep not to" } else { "" };
        ensure!(view::can_ask(), "there is no terminal to ask on. Add --yes to {verb}{or_keep}");
        view::confirm(&format!("Type {word} to {verb} {what}:"), &[&word], "nothing was deleted")?;
    }
    for (members, set) in &sets {
        delete_set(cluster, set, members, keep).await?;
    }
    for object in &objects {
        if keep {
            keep_infrastructure(cluster, object).await?;
        }
        cluster.client.api::<Terraform>(&cluster.namespace).delete_opt(&object.name_any(), &only(object.uid())).await?;
    }
    if !waiting.wait {
        let begun =
            if objects.len() + sets.len() == 1 { "Its deletion has begun." } else { "Their deletion has begun." };
        return view::say(begun).map(|()| Exit::Done);
    }
    let members = sets.iter().flat_map(|(members, _)| members.iter().rev());
    // A parent is waited for after its dependants, because only their wait can end with a plan that needs approval.
    let all = Vec::from_iter(objects.into_iter().chain(members.cloned()));
    let doomed = Vec::from_iter(sets.iter().map(|(_, set)| set.clone()));
    for object in teardown::order(&all, &doomed).unwrap_or_else(|_| vec![all.iter().collect()]).into_iter().flatten() {
        let (key, awaited) = (ObjectKey::of(&object.metadata), Awaited::Deletion(object.uid()));
        match follow::until(cluster, &key, awaited, &waiting.wait_timeout).await? {
            Exit::Done => {}
            exit => return Ok(exit),
        }
    }
    let mut exit = Exit::Done;
    for set in &doomed {
        exit = exit.max(wait_for_set(cluster, set, &waiting.wait_timeout).await?);
    }
    Ok(exit)
}

fn only(uid: Option<String>) -> DeleteParams {
    DeleteParams { preconditions: Some(Preconditions { uid, resource_version: None }), ..Default::default() }
}

async fn keep_infrastructure(cluster: &Cluster, object: &Terraform) -> Result<()> {
    if object.spec.destroy_resources_on_deletion {
        cluster.client.patch(object, json!({"spec": {"destroyResourcesOnDeletion": false}})).await?;
    }
    Ok(())
}

async fn delete_set(cluster: &Cluster, set: &TerraformSet, members: &[Terraform], keep: bool) -> Result<()> {
    let sets = cluster.client.api::<TerraformSet>(&cluster.namespace);
    if keep {
        // The set comes first, or it would begin the next stage's destroy as soon as this stage's objects are gone.
        if set.spec.on_deletion == DeletionPolicy::Destroy {
            let patch = json!({"metadata": {"uid": set.uid()}, "spec": {"onDeletion": "Keep"}});
            sets.patch(&set.name_any(), &Default::default(), &Patch::Merge(patch)).await?;
        }
        // The set no longer edits an object whose deletion has begun.
        let present =
            if set.metadata.deletion_timestamp.is_some() { &cluster.client.members(set).await? } else { members };
        for member in present.iter().filter(|member| member.metadata.deletion_timestamp.is_some()) {
            keep_infrastructure(cluster, member).await?;
        }
    }
    Ok(sets.delete_opt(&set.name_any(), &only(set.uid())).await.map(drop)?)
}

pub async fn wait_for_set(cluster: &Cluster, set: &TerraformSet, wait_timeout: &WaitTimeout) -> Result<Exit> {
    let (sets, key) = (cluster.client.api::<TerraformSet>(&cluster.namespace), ObjectKey::of(&set.metadata));
    while let Some(present) = sets.get_opt(&key.name).await?.filter(|present| present.uid() == set.uid()) {
        if wait_timeout.has_passed() {
            let why = rollout::status_of(&present).1;
            return view::say(format!("Timed out, but the deletion of the set {key} goes on. {why}"))
                .map(|()| Exit::TimedOut);
        }
        tokio::time::sleep(follow::POLL).await;
    }
    Page::default().line(GREEN, format!("The set {key} is deleted.")).show().map(|()| Exit::Done)
}

/// Says what deleting the object does, and returns `destroys`.
async fn announce(cluster: &Cluster, object: &Terraform, destroys: bool) -> Result<bool> {
    let key = ObjectKey::of(&object.metadata);
    if !destroys {
        return view::say(format!("Deleting {key} keeps its infrastructure and its state.")).map(|()| false);
    }
    let waits = object.is_in_teardown() || object.spec.approval.required_for.contains(&PlanKind::Delete);
    let when = if waits { "once its plan is approved" } else { "with no approval" };
    let mut page = Page::default();
    page.line(RED.bold(), format!("Deleting {key} destroys its infrastructure, {when}."));
    match resources(cluster, object).await {
        Ok(Resources::Listed(addresses)) if addresses.is_empty() => page.line(RED, "  Its state has no resources."),
        Ok(Resources::Listed(addresses)) => page.block("  - ", RED, addresses.join("\n")),
        Ok(Resources::Unlisted(why)) => {
            let advice = if waits { "" } else { " To see the plan first, add delete to spec.approval.requiredFor" };
            page.line(RED, format!("  Its resources cannot be listed: {why}.{advice}"))
        }
        Err(why) => page.line(RED, format!("  Its resources cannot be listed: {why}")),
    };
    page.show().map(|()| true)
}

/// What a deletion would destroy.
pub enum Resources {
    Listed(Vec<String>),
    /// With the reason why only a plan can list them.
    Unlisted(String),
}

pub async fn resources(cluster: &Cluster, object: &Terraform) -> Result<Resources> {
    let key = ObjectKey::of(&object.metadata);
    let (applied, in_spec) = (
        object.status.as_ref().and_then(|status| status.applied.as_ref()),
        backend::state_name(&key.name, &object.spec),
    );
    let name = match backend::check_state_name(applied.map_or(&in_spec, |it| &it.inputs.state).clone()) {
        Ok(name) => name,
        Err(why) => return Ok(Resources::Unlisted(why.to_string())),
    };
    let from_controller = async || {
        if name != in_spec {
            return Ok(Resources::Unlisted("the spec names another state than the last apply".into()));
        }
        match cluster.controller.get::<StateView>(&wire::of_object(&key.namespace, &key.name, "state")).await {
            Ok(view) if view.addresses.is_empty() => Ok(Resources::Unlisted("the state is empty or encrypted".into())),
            Ok(view) => Ok(Resources::Listed(view.addresses)),
            Err(nigari_client::Error::Refused(why)) => Ok(Resources::Unlisted(why)),
            Err(error) => Err(anyhow::Error::from(error)),
        }
    };
    if name.own_backend {
        return from_controller().await;
    }
    let states = States::new(cluster.kube_client(), &cluster.flags.controller_namespace);
    let (state, secrets) =
        match tokio::try_join!(states.load(&key.namespace, &name), states.secret_values.recorded(&key, &name)) {
            Err(error) if error.is_forbidden() => return from_controller().await,
            read => read?,
        };
    let Some(state) = state else { return Ok(Resources::Listed(Vec::new())) };
    let addresses = state.addresses(&Masker::of(secrets)).await;
    Ok(match addresses.is_empty() && state.has_resources().await {
        true => Resources::Unlisted("the state is encrypted".into()),
        false => Resources::Listed(addresses),
    })
}

/// The namespace's objects, and those of other namespaces if the user may list them.
pub async fn possible_dependants(cluster: &Cluster) -> Result<Vec<Terraform>> {
    let list = async |all_namespaces| Selection { all_namespaces, selector: None }.list::<Terraform>(cluster).await;
    let objects = match list(true).await {
        Ok(all) => all,
        Err(_) => list(false).await?,
    };
    Ok(objects.into_iter().filter_map(|object| object.try_parse().ok()).collect())
}

fn show_dependants(key: &ObjectKey, objects: &[Terraform]) -> Result<()> {
    let keys = objects.iter().map(|object| (ObjectKey::of(&object.metadata), &object.spec));
    let dependants = keys.filter(|(of, spec)| settings::parents(&of.namespace, spec).contains(key));
    match text::list(dependants.map(|(of, _)| of.to_string())) {
        names if names.is_empty() => Ok(()),
        names => view::say(format!("The deletion waits for as long as these depend on it: {names}.")),
    }
}
