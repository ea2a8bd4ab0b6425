//! `nigari history`.

use std::time::Duration;

use anyhow::Result;
use nigari_api::{names, run_status::Phase};
use nigari_client::controller::wire::{self, HistoryQuery};
use nigari_model::history::Record;
use nigari_store::Histories;
use nigari_util::{clock, text};

use crate::{
    cluster::Cluster,
    follow,
    view::{self, Cell, DIM, GREEN, PLAIN, Page, RED, format::Data, plain, words},
};

#[derive(clap::Args)]
pub struct Options {
    /// The name that a Terraform object has or had. With a name, each apply's changes are listed too.
    #[arg(conflicts_with = "all_namespaces")]
    name: Option<String>,
    /// Shows the history of every namespace.
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Shows only records that are newer than this, such as 7d or 12h.
    #[arg(long, value_name = "DURATION", value_parser = since)]
    since: Option<Duration>,
    /// The output format.
    #[arg(short, long)]
    output: Option<Data>,
}

fn since(text: &str) -> Result<Duration, String> {
    match text.strip_suffix('d').and_then(|days| days.parse::<u16>().ok()) {
        Some(days) => Ok(Duration::from_secs(u64::from(days) * 24 * 60 * 60)),
        None => follow::duration(text).map_err(|_| "write a duration such as 7d, 12h or 30m".into()),
    }
}

pub async fn run(cluster: &Cluster, Options { name, all_namespaces, since, output }: Options) -> Result<()> {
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
    let records: Vec<Record> = match records {
        Err(error) if error.is_forbidden() => {
            let namespace = (!all_namespaces).then(|| cluster.namespace.clone());
            let query = HistoryQuery { namespace, name: name.clone(), since: since.map(|since| now - since) };
            cluster.controller.query(wire::HISTORY, &query).await?
        }
        records => records?,
    };
    match output {
        Some(format) => format.show(&records),
        None if records.is_empty() => {
            let place = name.map_or(format!("Namespace {}", cluster.namespace), |name| cluster.key(&name).to_string());
            let place = if all_namespaces { "The cluster".into() } else { place };
            let when = if since.is_some() { " in that time" } else { "" };
            view::note(format!(
                "{place} has no records{when}. The history is read from the namespace {own_namespace}."
            ));
            Ok(())
        }
        None => table(&records, name.is_some(), all_namespaces).show(),
    }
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
