//! `nigari teardown`: shows what will be destroyed and in which order, asks, and then deletes step by step.

mod begin;
mod overview;
mod wait;

use anyhow::{Result, bail, ensure};
use kube::ResourceExt;
use nigari_api::{names::ObjectKey, set::TerraformSet, terraform::Terraform};
use nigari_client::{
    rollout::is_member,
    teardown::{self, Fate},
};

use crate::{
    Exit,
    cluster::{Cluster, Named},
    delete,
    follow::WaitTimeout,
    subjects::{self, Kinds, Subject, Subjects},
    view::{self, GREEN, Page},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    subjects: Subjects,
    /// Begins without asking. It approves no plan: one that needs approval waits for `nigari approve`.
    #[arg(short, long)]
    yes: bool,
    /// Only shows what would be destroyed.
    #[arg(long, conflicts_with_all = ["yes", "wait"])]
    dry_run: bool,
    /// Keeps waiting while a plan needs other people's approval, where the command would exit with 3.
    #[arg(short, long)]
    wait: bool,
    #[command(flatten)]
    wait_timeout: WaitTimeout,
}

/// One object, as the person was shown it.
struct Item {
    object: Terraform,
    fate: Fate,
    /// `None` if they cannot be listed.
    resources: Option<Vec<String>>,
}

impl Item {
    fn key(&self) -> ObjectKey {
        ObjectKey::of(&self.object.metadata)
    }
}

struct Teardown {
    steps: Vec<Vec<Item>>,
    sets: Vec<TerraformSet>,
}

impl Teardown {
    fn items(&self) -> impl Iterator<Item = &Item> {
        self.steps.iter().flatten()
    }

    fn set_of(&self, item: &Item) -> Option<&TerraformSet> {
        self.sets.iter().find(|set| is_member(&item.object, set))
    }
}

pub async fn run(cluster: &Cluster, options: Options) -> Result<Exit> {
    let teardown = read(cluster, &options).await?;
    overview::page(&teardown).show()?;
    if options.dry_run {
        return Ok(Exit::Done);
    }
    begin::rehearse(cluster, &teardown).await?;
    if !options.yes {
        ensure!(view::can_ask(), "there is no terminal to ask on, so nothing was changed. To begin, add --yes");
        view::confirm("Type destroy to begin:", &["destroy"], "nothing was changed")?;
    }
    let mut sets = Vec::from_iter(&teardown.sets);
    for (index, step) in teardown.steps.iter().enumerate() {
        Page::default().heading(&format!("Step {} of {}", index + 1, teardown.steps.len())).show()?;
        // A set is deleted once, at its first step. The controller then keeps the order of its stages.
        for set in sets.extract_if(.., |set| step.iter().any(|item| is_member(&item.object, set))) {
            begin::set(cluster, set, &teardown).await?;
        }
        for item in step.iter().filter(|item| teardown.set_of(item).is_none()) {
            begin::object(cluster, item).await?;
        }
        match wait::for_step(cluster, step, &options).await? {
            Exit::Done => {}
            exit => return view::say("To continue the teardown, run the same command again.").map(|()| exit),
        }
    }
    for set in sets {
        begin::set(cluster, set, &teardown).await?;
    }
    for set in &teardown.sets {
        if delete::wait_for_set(cluster, set, &options.wait_timeout).await? == Exit::TimedOut {
            return Ok(Exit::TimedOut);
        }
    }
    let kept = match teardown.items().filter(|item| item.fate == Fate::Kept).count() {
        0 => String::new(),
        count => format!(" Nothing was destroyed for {} that only planned.", overview::count(count, "object")),
    };
    Page::default().end_line().line(GREEN.bold(), format!("The teardown is complete.{kept}")).show()?;
    Ok(Exit::Done)
}

async fn read(cluster: &Cluster, options: &Options) -> Result<Teardown> {
    let (mut chosen, sets) = choose(cluster, &options.subjects).await?;
    let mut others = delete::possible_dependants(cluster).await?;
    others.retain(|other| chosen.iter().all(|it| it.uid() != other.uid()));
    // The set deletes these, and they have no infrastructure.
    chosen.retain(|object| !object.is_proposed() || !sets.iter().any(|set| is_member(object, set)));
    let order = match teardown::steps(&chosen, &sets, &others) {
        Ok(order) => order,
        Err(refusals) => {
            bail!("nothing was changed.{}", String::from_iter(refusals.iter().map(|why| format!("\n  {why}."))))
        }
    };
    let mut steps = Vec::new();
    for step in order {
        let mut items = Vec::new();
        for object in step {
            // With targets, only a plan says what goes.
            let resources = delete::resources(cluster, object).await.ok().filter(|_| object.spec.targets.is_empty());
            let fate = Fate::of(object, resources.is_none() && !options.yes);
            items.push(Item { object: object.clone(), fate, resources });
        }
        steps.push(items);
    }
    Ok(Teardown { steps, sets })
}

/// The objects and the sets to delete. A set also goes if `-l` chooses all its objects.
async fn choose(cluster: &Cluster, subjects: &Subjects) -> Result<(Vec<Terraform>, Vec<TerraformSet>)> {
    let (mut objects, mut sets, mut gone) = (subjects.selected(cluster).await?, Vec::<TerraformSet>::new(), Vec::new());
    for name in std::collections::BTreeSet::from_iter(objects.iter().filter_map(Terraform::set_name)) {
        let Some(set) = cluster.set_named(name).await? else { continue };
        let is_chosen = |member: &Terraform| member.is_proposed() || objects.iter().any(|it| it.uid() == member.uid());
        if cluster.client.members(&set).await?.iter().all(is_chosen) {
            sets.push(set);
        }
    }
    for name in &subjects.names {
        match subjects::find(cluster, name, Kinds::Objects).await? {
            Some(Subject::One(Named::Object(object))) => objects.push(*object),
            Some(Subject::Set(set)) => sets.push(*set),
            Some(Subject::One(Named::Run(_))) | None => gone.push(name),
        }
    }
    match gone.first() {
        Some(name) if objects.is_empty() && sets.is_empty() => return Err(cluster.missing("Terraform", name).await),
        // An interrupted teardown has deleted some of the names, and the same command must continue it.
        _ => gone.iter().for_each(|name| view::note(format!("{name} does not exist, or is deleted already."))),
    }
    sets.sort_by_key(ResourceExt::name_any);
    sets.dedup_by_key(|set| set.uid());
    for set in &sets {
        objects.extend(cluster.client.members(set).await?);
    }
    objects.sort_by_key(ResourceExt::name_any);
    objects.dedup_by_key(|object| object.uid());
    Ok((objects, sets))
}
