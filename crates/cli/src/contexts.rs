//! `nigari get --contexts`: the objects of several clusters, each read with its own credentials.

use std::{
    collections::BTreeSet,
    sync::mpsc::{self, Receiver},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use kube::{Resource, ResourceExt, api::DynamicObject};
use nigari_api::{annotations::SET_LABEL, set::TerraformSet, terraform::Terraform};
use nigari_util::text;
use serde_json::{Value, json};
use tokio::runtime::Builder;

use crate::{
    cluster::{Cluster, Flags},
    get::{self, Objects},
    selection::{self, Selection},
    view::{
        self, Page,
        format::{Data, Listing},
        plain,
    },
};

/// The contexts that answer within this time share a table. Slower ones follow as they answer.
const FIRST_TABLE: Duration = Duration::from_secs(1);

struct Found {
    items: Vec<DynamicObject>,
    sets: Vec<TerraformSet>,
}

type Answer = (String, Result<Found>);

pub fn get(flags: &Flags, options: &Objects, given: &[String]) -> Result<()> {
    ensure!(flags.context.is_none(), "give either --context or --contexts");
    let known = flags.context_names()?;
    let mut pending = BTreeSet::from_iter(if given.is_empty() { known.clone() } else { given.to_vec() });
    ensure!(!pending.is_empty(), "the kubeconfig has no contexts. Give one with --kubeconfig or KUBECONFIG");
    let (answers, started, mut failed) = (ask_each(flags, options, &pending), Instant::now(), Vec::new());
    let (format, timeout) = (options.output.and_then(Listing::data), options.context_timeout);
    let mut is_first = true;
    while !pending.is_empty() {
        // JSON and YAML are one document, so they wait for every context.
        let gather_until = if format.is_some() { timeout } else { FIRST_TABLE.min(timeout) };
        let mut batch: Vec<Answer> = Vec::new();
        while !pending.is_empty() {
            let limit = if batch.is_empty() { timeout } else { gather_until };
            let Ok(answer) = answers.recv_timeout(limit.saturating_sub(started.elapsed())) else { break };
            pending.remove(&answer.0);
            batch.push(answer);
        }
        if batch.is_empty() || started.elapsed() >= timeout {
            let late = || anyhow!("it did not answer in time. Check the network, or raise --context-timeout");
            batch.extend(std::mem::take(&mut pending).into_iter().map(|context| (context, Err(late()))));
        }
        for (_, found) in batch.iter_mut().filter(|(context, _)| !known.contains(context)) {
            let (names, advice) = (text::list(&known), "An object's name goes before --contexts");
            *found = Err(anyhow!("the kubeconfig has no such context, only these: {names}. {advice}"));
        }
        batch.sort_by(|a, b| a.0.cmp(&b.0));
        failed.extend(batch.iter().filter(|(_, found)| found.is_err()).map(|(context, _)| context.clone()));
        match format {
            Some(format) => show_data(format, batch),
            None => show_table(options, batch, &mut is_first),
        }?;
    }
    ensure!(failed.is_empty(), "these contexts could not be read: {}", text::list(failed));
    Ok(())
}

/// Each context has a thread, because a plugin for credentials blocks the thread that runs it.
fn ask_each(flags: &Flags, options: &Objects, contexts: &BTreeSet<String>) -> Receiver<Answer> {
    let (sender, receiver) = mpsc::channel();
    for context in contexts.iter().cloned() {
        let flags = Flags { context: Some(context.clone()), ..flags.clone() };
        let (sender, selection, names) = (sender.clone(), options.selection.clone(), options.names().to_vec());
        std::thread::spawn(move || {
            let work = flags.with(async |cluster| list(cluster, &selection, &names).await);
            // Nobody receives an answer that comes too late.
            let _ = sender.send((context, crate::block_on(Builder::new_current_thread(), work)));
        });
    }
    receiver
}

/// A name that only some of the clusters have is no error.
async fn list(cluster: &Cluster, selection: &Selection, names: &[String]) -> Result<Found> {
    let mut items = selection.list::<Terraform>(cluster).await?;
    let has_name = |item: &DynamicObject, name: &str| {
        let set = name.strip_prefix("set/").unwrap_or(name);
        item.name_any() == name || item.labels().get(SET_LABEL).is_some_and(|it| it == set)
    };
    items.retain(|item| names.is_empty() || names.iter().any(|name| has_name(item, name)));
    items.iter_mut().for_each(|item| item.metadata.managed_fields = None);
    Ok(Found { sets: cluster.sets_of(&items, selection.all_namespaces).await, items })
}

fn show_data(format: Data, answers: Vec<Answer>) -> Result<()> {
    let entry = |(context, found): Answer| match found {
        Ok(found) => json!({"context": context, "items": found.items}),
        Err(error) => json!({"context": context, "error": format!("{error:#}")}),
    };
    format.show(&json!({"contexts": Value::from_iter(answers.into_iter().map(entry))}))
}

fn show_table(options: &Objects, answers: Vec<Answer>, is_first: &mut bool) -> Result<()> {
    let (with_namespace, is_wide) = (options.selection.all_namespaces, options.output == Some(Listing::Wide));
    let (mut rows, mut notes) = (Vec::new(), Vec::new());
    for (context, found) in answers {
        match found {
            Err(error) => notes.push(format!("{context}: {error:#}")),
            Ok(Found { items, .. }) if items.is_empty() => {
                let advice = if with_namespace { "" } else { " in its namespace. -A looks in every namespace" };
                notes.push(format!("{context}: no Terraform object matches{advice}."));
            }
            Ok(Found { items, .. }) if options.output == Some(Listing::Name) => {
                let name = |item: &DynamicObject| format!("terraform.{}/{}", Terraform::group(&()), item.name_any());
                rows.extend(items.iter().map(|item| vec![plain(&context), plain(name(item))]));
            }
            Ok(Found { items, sets }) => {
                let own = get::rows(&selection::typed::<Terraform>(items), &sets, with_namespace, is_wide);
                rows.extend(own.into_iter().map(|row| [vec![plain(&context)], row].concat()));
            }
        }
    }
    if !rows.is_empty() {
        let has_headings = std::mem::take(is_first) && options.output != Some(Listing::Name);
        let headings = [vec!["CONTEXT"], get::headings::<Terraform>(with_namespace, is_wide)].concat();
        Page::default().table("", if has_headings { &headings } else { &[] }, rows).show()?;
    }
    notes.into_iter().for_each(view::note);
    Ok(())
}
