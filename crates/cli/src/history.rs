//! `nigari history`.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use kube::ResourceExt;
use nigari_api::{
    names::{self, ObjectKey},
    run_status::Phase,
    terraform::Terraform,
};
use nigari_client::{
    controller::wire::{self, HistoryQuery},
    history_filter::{self, HistoryFilter},
    labels::{Labels, Selector},
};
use nigari_model::history::{Action, Record};
use nigari_store::Histories;
use nigari_util::{clock, text};

use crate::{
    cluster::Cluster,
    selection,
    view::{self, Cell, DIM, GREEN, PLAIN, Page, RED, format::Data, plain, words},
};

#[derive(clap::Args)]
pub struct Options {
    /// The name that an object or a set has or had. For an object, each apply's changes are listed too.
    #[arg(conflicts_with = "all_namespaces")]
    name: Option<String>,
    /// Shows the history of every namespace.
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Chooses by label, such as `nigari.dev/stage=prod`. A deleted object is chosen by its last labels.
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Shows only these actions, such as apply,destroy.
    #[arg(long, value_delimiter = ',', value_parser = history_filter::action)]
    action: Vec<Action>,
    /// Shows only records that are newer than this, such as 7d or 12h.
    #[arg(long, value_name = "DURATION", value_parser = history_filter::age)]
    since: Option<Duration>,
    /// The output format.
    #[arg(short, long)]
    output: Option<Data>,
}

pub async fn run(cluster: &Cluster, options: Options) -> Result<()> {
    let Options { name, all_namespaces, selector, action, since, output } = options;
    let mut filter = HistoryFilter { selector: selector.unwrap_or_default(), actions: action, ..Default::default() };
    let is_narrowed = filter.reads_labels() || !filter.actions.is_empty();
    let mut records = match name.as_ref().filter(|name| !name.starts_with("set/")) {
        Some(_) => read(cluster, name.clone(), false, since).await?,
        None => read(cluster, None, all_namespaces, since).await?,
    };
    if let Some(name) = &name {
        // A name without records may be a set's, also a deleted set's.
        let is_set = name.starts_with("set/")
            || (records.is_empty() && cluster.client.object(&cluster.key(name)).await.is_err());
        filter.set = is_set.then(|| name.trim_start_matches("set/").to_owned());
        if is_set && records.is_empty() {
            records = read(cluster, None, false, since).await?;
        }
    }
    let labels = if filter.reads_labels() { present_labels(cluster, all_namespaces).await } else { HashMap::new() };
    filter.retain(&mut records, |key| labels.get(key));
    match output {
        Some(format) => format.show(&records),
        None if records.is_empty() => {
            let place = name.map_or(format!("Namespace {}", cluster.namespace), |name| cluster.key(&name).to_string());
            let place = if all_namespaces { "The cluster".into() } else { place };
            let (such, when) =
                (if is_narrowed { "such " } else { "" }, if since.is_some() { " in that time" } else { "" });
            let own_namespace = &cluster.flags.controller_namespace;
            view::note(format!(
                "{place} has no {such}records{when}. The history is read from the namespace {own_namespace}."
            ));
            Ok(())
        }
        None => table(&records, name.is_some() && filter.set.is_none(), all_namespaces).show(),
    }
}

/// An auditor may have no right to list objects, and can still choose by set and stage.
async fn present_labels(cluster: &Cluster, all_namespaces: bool) -> HashMap<ObjectKey, Labels> {
    let objects = selection::untyped::<Terraform>(cluster, all_namespaces).list_metadata(&Default::default()).await;
    let objects = objects.inspect_err(|_| {
        view::note("The objects cannot be listed, so only sets, stages and the labels of deleted objects are matched.");
    });
    objects.iter().flatten().map(|object| (ObjectKey::of(&object.metadata), object.labels().clone())).collect()
}

/// The records of one object, or of all, newest first.
pub async fn read(
    cluster: &Cluster,
    name: Option<String>,
    all_namespaces: bool,
    since: Option<Duration>,
) -> Result<Vec<Record>> {
    let own_namespace = &cluster.flags.controller_namespace;
    let (histories, now) = (Histories::new(cluster.kube_client(), own_namespace), clock::now());
    let is_recent = |record: &Record| since.is_none_or(|since| record.time >= now - since);
    let records = match &name {
        Some(name) => {
            names::check("the name", name).map_err(anyhow::Error::msg)?;
            histories.of(&cluster.key(name)).await.map(|it| it.records().into_iter().filter(is_recent).collect())
        }
        None => histories.list((!all_namespaces).then_some(&cluster.namespace), is_recent).await,
    };
    Ok(match records {
        Err(error) if error.is_forbidden() => {
            let namespace = (!all_namespaces).then(|| cluster.namespace.clone());
            let query = HistoryQuery { namespace, name, since: since.map(|since| now - since) };
            cluster.controller.query(wire::HISTORY, &query).await?
        }
        records => records?,
    })
}

fn table(records: &[Record], is_of_one_object: bool, with_namespace: bool) -> Page {
    let mut headings = vec!["TIME", "OBJECT", "ACTION", "BY", "APPROVED BY", "REVISION", "DETAIL"];
    let mut rows = Vec::new();
    for record in records {
        let or_dash = |text: String| plain(if text.is_empty() { "-".into() } else { text });
        let pulls = String::from_iter(record.pull_requests.iter().map(|link| format!(" {link}")));
        let style = match record.result {
            Some(Phase::Applied) => GREEN,
            Some(_) => RED,
            None => PLAIN,
        };
        let row: Vec<Cell> = vec![
            plain(record.time.format("%Y-%m-%dT%H:%M:%SZ").to_string()),
            plain(if with_namespace { format!("{}/{}", record.namespace, record.name) } else { record.name.clone() }),
            (style, record.action.word().into()),
            or_dash(text::list(record.who())),
            or_dash(text::list(&record.approvers)),
            or_dash(words::short(record.revision.as_deref().unwrap_or_default()) + &pulls),
            plain(record.message.clone()),
        ];
        let blanks = vec![plain(""); row.len() - 1];
        rows.push(row);
        let changes = record.changes.iter().filter(|_| is_of_one_object);
        rows.extend(changes.map(|change| [blanks.clone(), vec![(DIM, format!("  {change}"))]].concat()));
    }
    if is_of_one_object {
        headings.remove(1);
        rows.iter_mut().for_each(|row| drop(row.remove(1)));
    }
    let mut page = Page::default();
    page.table("", &headings, rows);
    page
}
