//! `nigari teardown`: shows what will be destroyed and in which order, asks, and then deletes step by step.

mod begin;
mod overview;
mod wait;

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use nigari_api::{names::ObjectKey, set::TerraformSet, terraform::Terraform};
use nigari_client::{
    rollout::is_member,
    teardown::{self, Fate},
};
use nigari_model::history::{Action, Infrastructure};
use nigari_util::{clock, text};

use crate::{
    Exit,
    cluster::{Cluster, Named},
    delete::{self, Resources},
    follow::WaitTimeout,
    history,
    subjects::{self, Kinds, Subject, Subjects},
    view::{self, GREEN, Page},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    subjects: Subjects,
    /// Begins without asking. A plan that would be asked about waits for `nigari approve`. Write a set as set/NAME.
    #[arg(short, long)]
    yes: bool,
    /// Only shows what would be destroyed.
    #[arg(long)]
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
    resources: Resources,
}

impl Item {
    fn listed(&self) -> &[String] {
        match &self.resources {
            Resources::Listed(addresses) => addresses,
            Resources::Unlisted(_) => &[],
        }
    }

    fn key(&self) -> ObjectKey {
        ObjectKey::of(&self.object.metadata)
    }
}

struct Teardown {
    steps: Vec<Vec<Item>>,
    sets: Vec<TerraformSet>,
    /// When it was asked for, and by whom.
    at: String,
    user: String,
}

impl Teardown {
    fn items(&self) -> impl Iterator<Item = &Item> {
        self.steps.iter().flatten()
    }

    fn set_of(&self, item: &Item) -> Option<&TerraformSet> {
        self.sets.iter().find(|set| is_member(&item.object, set))
    }

    /// Advice for the deletions that have begun. A set is named whole, or it would go on to delete its other objects.
    async fn how_to_keep(&self, cluster: &Cluster) -> String {
        let mut names = Vec::new();
        for set in &self.sets {
            let present = cluster.client.set(&ObjectKey::of(&set.metadata)).await.ok();
            let is_going = present.is_some_and(|it| it.metadata.deletion_timestamp.is_some());
            names.extend(is_going.then(|| format!("set/{}", set.name_any())));
        }
        for item in self.items().filter(|item| self.set_of(item).is_none()) {
            let present = cluster.client.object(&item.key()).await.ok();
            names.extend(present.filter(|it| it.metadata.deletion_timestamp.is_some()).map(|it| it.name_any()));
        }
        match names.is_empty() {
            true => String::new(),
            false => {
                let keep = cluster.suggest("delete --keep", &cluster.key(&names.join(" ")));
                format!(" To keep the infrastructure whose deletion has begun: {keep}")
            }
        }
    }
}

pub async fn run(cluster: &Cluster, options: Options) -> Result<Exit> {
    let teardown = read(cluster, &options).await?;
    if teardown.steps.is_empty() && teardown.sets.is_empty() {
        return view::say("Nothing is left to tear down.").map(|()| Exit::Done);
    }
    overview::page(&teardown).show()?;
    if options.dry_run {
        return Ok(Exit::Done);
    }
    begin::rehearse(cluster, &teardown).await?;
    if !options.yes {
        ensure!(view::can_ask(), "there is no terminal to ask on, so nothing was changed. To begin, add --yes");
        let sets = teardown.sets.iter().map(|set| format!("{} is a set, and all its objects go. ", set.name_any()));
        let question = format!("{}Type destroy to begin:", String::from_iter(sets));
        view::confirm(&question, &["destroy"], "nothing was changed")?;
    }
    let mut sets = Vec::from_iter(&teardown.sets);
    for (index, step) in teardown.steps.iter().enumerate() {
        Page::default().heading(&format!("Step {} of {}", index + 1, teardown.steps.len())).show()?;
        // A set is deleted once, at its first step. The controller then keeps the order of its stages.
        for set in sets.extract_if(.., |set| step.iter().any(|item| is_member(&item.object, set))) {
            begin::set(cluster, set, &teardown).await?;
        }
        let without_set = Vec::from_iter(step.iter().filter(|item| teardown.set_of(item).is_none()));
        begin::objects(cluster, &without_set, &teardown).await?;
        let (exit, advice) = match wait::for_step(cluster, step, &teardown, &options).await? {
            wait::End::Done => continue,
            wait::End::Paused(exit) => (exit, "To continue the teardown, run the same command again."),
            wait::End::NotDestroyed => (
                Exit::WaitsForPerson,
                "The teardown has stopped, because what was kept may need the objects that are left.",
            ),
        };
        return view::say(format!("{advice}{}", teardown.how_to_keep(cluster).await)).map(|()| exit);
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
    for set in sets.iter().filter(|_| options.yes) {
        options.subjects.refuse_bare_name_of(set)?;
        // A script that retries must not destroy the rest of a set after a person has kept a part of it.
        let Some(begun) = &set.metadata.deletion_timestamp else { continue };
        let name = format!("set/{}", set.name_any());
        let kept = kept_by_deletion_of(cluster, &name, begun.0.as_second()).await?.unwrap_or_default();
        ensure!(
            kept.is_empty(),
            "nothing was changed. The infrastructure of {kept} was kept, and may need the rest of {name}. To tear that \
             down anyway, leave out --yes"
        );
    }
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
            let advice =
                || format!("nothing was changed, as the resources of {} could not be listed", object.name_any());
            let resources = match &object.spec.targets[..] {
                [] => delete::resources(cluster, object).await.with_context(advice)?,
                targets => Resources::Unlisted(format!("only its targets are destroyed: {}", text::list(targets))),
            };
            let fate = Fate::of(object, matches!(resources, Resources::Unlisted(_)));
            items.push(Item { object: object.clone(), fate, resources });
        }
        steps.push(items);
    }
    Ok(Teardown { steps, sets, at: clock::now().to_rfc3339(), user: cluster.user().await? })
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
    // An interrupted teardown has deleted some of the names, and the same command must continue it.
    for name in gone {
        let Some(kept) = kept_by_deletion_of(cluster, name, 0).await? else {
            return Err(cluster.missing("Terraform", name).await);
        };
        ensure!(
            kept.is_empty() || (objects.is_empty() && sets.is_empty()),
            "nothing was changed. The infrastructure of {kept} was kept, and may need the other objects. To tear them \
             down anyway, leave out {name}"
        );
        let but = if kept.is_empty() { kept } else { format!(", but the infrastructure of {kept} was kept") };
        view::note(format!("{name} is deleted already{but}."));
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

/// The objects of this name, or of the set of this name, whose infrastructure their last deletion kept. `None` if the
/// history has no such deletion since `not_before`, in seconds from the epoch.
async fn kept_by_deletion_of(cluster: &Cluster, name: &str, not_before: i64) -> Result<Option<String>> {
    let advice = || format!("nothing was changed, as the history cannot say what became of {name}");
    let mut deletions = history::read(cluster, None, false, None).await.with_context(advice)?;
    deletions.retain(|record| record.time.timestamp() >= not_before);
    let mut seen = std::collections::HashSet::new();
    deletions.retain(|record| record.action == Action::Deletion && seen.insert(record.name.clone()));
    let is_object = deletions.iter().any(|record| record.name == name);
    deletions.retain(|record| match is_object {
        true => record.name == name,
        false => record.set.as_deref() == Some(name.strip_prefix("set/").unwrap_or(name)),
    });
    let kept = deletions.iter().filter(|record| record.infrastructure.is_none_or(|it| it == Infrastructure::Kept));
    Ok((!deletions.is_empty()).then(|| text::list(kept.map(|record| &record.name))))
}
