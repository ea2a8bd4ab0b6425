//! What a command's names and its `-l` stand for: objects, runs, and sets with their objects.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use kube::ResourceExt;
use nigari_api::{set::TerraformSet, terraform::Terraform};
use nigari_util::text;

use crate::{
    cluster::{Cluster, Flags, Named},
    selection::{self, Selection},
};

#[derive(clap::Args)]
pub struct Subjects {
    /// The names of objects or sets. Write set/NAME for a set that has the same name as an object.
    #[arg(value_name = "NAME", required_unless_present = "selector", conflicts_with = "selector")]
    pub names: Vec<String>,
    /// Chooses objects by label, such as `nigari.dev/set=infra,nigari.dev/stage=prod`.
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
}

/// The same for the commands that can also act in every namespace.
#[derive(clap::Args)]
pub struct Targets {
    /// The names of objects or sets.
    #[arg(value_name = "NAME", required_unless_present_any = ["all", "all_namespaces", "selector"])]
    #[arg(conflicts_with_all = ["all", "all_namespaces", "selector"])]
    pub names: Vec<String>,
    /// Every object in the namespace given by -n. Without -n, in every namespace, as in tfctl.
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    selection: Selection,
}

/// What one name stands for.
pub enum Subject {
    One(Named),
    Set(Box<TerraformSet>),
}

/// An object or a run that a command is to act on.
pub struct Chosen<T> {
    pub item: T,
    /// Its own name was given. A command fails if it cannot act on such an item, and passes over any other.
    pub is_named: bool,
}

impl<T> Chosen<T> {
    /// Whether the command was given just one object's or run's name.
    pub fn is_single(all: &[Self]) -> bool {
        matches!(all, [one] if one.is_named)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kinds {
    Objects,
    ObjectsAndRuns,
}

/// An object, or else a run, or else a set.
pub async fn find(cluster: &Cluster, name: &str, kinds: Kinds) -> Result<Option<Subject>> {
    match cluster.client.object(&cluster.key(name)).await {
        Err(nigari_client::Error::NotFound(_)) => {}
        found => return Ok(Some(Subject::One(Named::Object(found?.into())))),
    }
    if kinds == Kinds::ObjectsAndRuns {
        match cluster.client.run(&cluster.key(name)).await {
            Err(nigari_client::Error::NotFound(_)) => {}
            found => return Ok(Some(Subject::One(Named::Run(found?.into())))),
        }
    }
    Ok(cluster.set_named(name).await?.map(|set| Subject::Set(set.into())))
}

pub async fn require(cluster: &Cluster, name: &str, kinds: Kinds) -> Result<Subject> {
    match find(cluster, name, kinds).await? {
        Some(subject) => Ok(subject),
        None if kinds == Kinds::Objects => Err(cluster.missing("Terraform", name).await),
        None => Err(cluster.missing("Terraform or TerraformRun", name).await),
    }
}

/// An empty variable in a script must not choose every object.
fn refuse_if_empty(selector: &str) -> Result<()> {
    ensure!(!selector.trim().is_empty(), "-l is empty: write a selector such as team=web,tier!=test");
    Ok(())
}

impl Subjects {
    /// For a command that deletes, and asks nothing. Once an object is gone, its name could lead to a set.
    pub fn refuse_bare_name_of(&self, set: &TerraformSet) -> Result<()> {
        let name = set.name_any();
        ensure!(
            !self.names.contains(&name) || self.names.contains(&format!("set/{name}")),
            "{name} is a set, so nothing was changed. To delete it and all its objects with --yes, write set/{name}"
        );
        Ok(())
    }

    pub fn named(names: Vec<String>) -> Self {
        Self { names, selector: None }
    }

    /// The objects that `-l` chooses in the namespace. There is at least one if `-l` is given.
    pub async fn selected(&self, cluster: &Cluster) -> Result<Vec<Terraform>> {
        let Some(labels) = &self.selector else { return Ok(Vec::new()) };
        refuse_if_empty(labels)?;
        let selection = Selection { all_namespaces: false, selector: Some(labels.clone()) };
        let objects: Vec<Terraform> = selection::typed(selection.list::<Terraform>(cluster).await?);
        ensure!(
            !objects.is_empty(),
            "namespace {} has no Terraform objects with the labels {labels}",
            cluster.namespace
        );
        Ok(objects)
    }

    /// Each name's subject, or each selected object. Everything is read before the command changes anything.
    pub async fn read(&self, cluster: &Cluster, kinds: Kinds) -> Result<Vec<Subject>> {
        let mut all =
            futures::future::try_join_all(self.names.iter().map(|name| require(cluster, name, kinds))).await?;
        all.extend(self.selected(cluster).await?.into_iter().map(|object| Subject::One(Named::Object(object.into()))));
        Ok(all)
    }

    /// The same with each set's objects in its place, and with nothing twice.
    pub async fn expand(&self, cluster: &Cluster, kinds: Kinds) -> Result<Vec<Chosen<Named>>> {
        let mut all = Vec::new();
        for subject in self.read(cluster, kinds).await? {
            match subject {
                Subject::One(item) => all.push(Chosen { item, is_named: self.selector.is_none() }),
                Subject::Set(set) => {
                    let mut members = cluster.client.members(&set).await?;
                    // Such an object has only previews.
                    members.retain(|member| !member.is_proposed());
                    let (name, why) = (set.name_any(), nigari_client::rollout::status_of(&set).1);
                    ensure!(!members.is_empty(), "the set {name} has no objects. {why}");
                    all.extend(
                        members.into_iter().map(|it| Chosen { item: Named::Object(it.into()), is_named: false }),
                    );
                }
            }
        }
        let mut seen = HashSet::new();
        all.retain(|chosen| match &chosen.item {
            Named::Object(object) => seen.insert(object.uid()),
            Named::Run(run) => seen.insert(run.uid()),
        });
        Ok(all)
    }

    pub async fn objects(&self, cluster: &Cluster) -> Result<Vec<Chosen<Terraform>>> {
        let object = |Chosen { item, is_named }| match item {
            Named::Object(object) => Some(Chosen { item: *object, is_named }),
            Named::Run(_) => None,
        };
        Ok(self.expand(cluster, Kinds::Objects).await?.into_iter().filter_map(object).collect())
    }
}

impl Targets {
    /// As in tfctl, `--all` without `-n` means every namespace.
    pub fn are_in_all_namespaces(&self, flags: &Flags) -> bool {
        self.selection.all_namespaces || (self.all && flags.namespace.is_none())
    }

    /// Reads every object before the command changes any.
    pub async fn objects(mut self, cluster: &Cluster) -> Result<Vec<Chosen<Terraform>>> {
        if !self.names.is_empty() {
            return Subjects::named(self.names).objects(cluster).await;
        }
        self.selection.selector.as_deref().filter(|_| !self.all).map_or(Ok(()), refuse_if_empty)?;
        self.selection.all_namespaces = self.are_in_all_namespaces(&cluster.flags);
        let objects = selection::typed(self.selection.list::<Terraform>(cluster).await?);
        ensure!(!objects.is_empty(), self.selection.none_found(cluster, "Terraform objects"));
        Ok(objects.into_iter().map(|item| Chosen { item, is_named: false }).collect())
    }
}

/// For a command that can only mean one object: `name`, or else the name of the one object that has the labels.
pub async fn only_name(cluster: &Cluster, name: Option<String>, selector: Option<String>) -> Result<String> {
    if let Some(name) = name {
        return Ok(name);
    }
    match &(Subjects { names: Vec::new(), selector }).selected(cluster).await?[..] {
        [one] => Ok(one.name_any()),
        many => {
            bail!("this command takes one object, and -l chooses {}", text::list(many.iter().map(|it| it.name_any())))
        }
    }
}
