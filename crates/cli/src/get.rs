//! `nigari get` and `nigari runs`.

use std::{cmp::Reverse, collections::BTreeSet, io::IsTerminal, time::Duration};

use anyhow::Result;
use kube::{Resource, ResourceExt, api::DynamicObject};
use nigari_api::{
    annotations::SET_LABEL,
    duration::DurationText,
    names::{self, PULL_REQUEST_LABEL, TERRAFORM_LABEL},
    run::TerraformRun,
    run_status::Phase,
    set::TerraformSet,
    terraform::Terraform,
};
use nigari_client::{
    rollout,
    situation::{Situation, StatusWord},
};
use nigari_util::text;
use serde_json::json;

use crate::{
    cluster::Cluster,
    selection::{self, Selection},
    subjects::Subjects,
    view::{
        self, Cell, DIM, Page,
        format::{Data, Listing},
        plain, words,
    },
};

const LONGEST_MESSAGE: usize = 90;

#[derive(clap::Args)]
pub struct Objects {
    /// The names of objects or sets. The default is all objects.
    #[arg(value_name = "NAME", conflicts_with_all = ["all_namespaces", "selector"])]
    names: Vec<String>,
    #[command(flatten)]
    pub selection: Selection,
    /// The output format.
    #[arg(short, long)]
    pub output: Option<Listing>,
    /// Lists the objects of these contexts of the kubeconfig, such as eu,us. With no value, of all its contexts.
    #[arg(long, value_name = "CONTEXT,...", num_args = 0..=1, value_delimiter = ',')]
    pub contexts: Option<Vec<String>>,
    /// How long each of --contexts has to answer.
    #[arg(long, value_name = "DURATION", default_value = "10s", requires = "contexts")]
    #[arg(value_parser = |text: &str| DurationText(text.into()).any("it"))]
    pub context_timeout: Duration,
}

#[derive(clap::Args)]
pub struct Runs {
    /// The name of an object or a set. The default is the runs of all objects.
    #[arg(conflicts_with = "all_namespaces")]
    name: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// The output format.
    #[arg(short, long)]
    output: Option<Listing>,
}

/// A kind that can be shown in a table. The name comes before its columns.
pub trait Row: Resource<DynamicType = ()> + serde::de::DeserializeOwned {
    const HEADINGS: &[&str];
    const WIDE_HEADINGS: &[&str];

    /// One cell for each heading and wide heading, and then a message.
    fn cells(&self, sets: &[TerraformSet]) -> (Vec<Cell>, String);
}

impl Objects {
    pub fn names(&self) -> &[String] {
        match &self.names[..] {
            // tfctl's way to show one object is `get get NAME`.
            [first, name] if first == "get" => std::slice::from_ref(name),
            names => names,
        }
    }
}

pub async fn objects(cluster: &Cluster, options: Objects) -> Result<()> {
    let names = options.names().to_vec();
    let Objects { selection, output, .. } = options;
    let mut items = if names.is_empty() { selection.list::<Terraform>(cluster).await? } else { Vec::new() };
    let (api, mut is_single) = (selection::untyped::<Terraform>(cluster, false), names.len() == 1);
    for name in &names {
        if let Some(item) = if names::is_name(name) { api.get_opt(name).await? } else { None } {
            items.push(item);
            continue;
        }
        let Some(set) = cluster.set_named(name).await? else { return Err(cluster.missing("Terraform", name).await) };
        let of_set = Selection { all_namespaces: false, selector: Some(format!("{SET_LABEL}={}", set.name_any())) };
        let mut members = of_set.list::<Terraform>(cluster).await?;
        members.sort_by_key(|member| rollout::place_of(member, &set));
        items.extend(members);
        is_single = false;
    }
    let sets = cluster.sets_of(&items, selection.all_namespaces).await;
    show::<Terraform>(cluster, items, &sets, is_single, &selection, output)
}

pub async fn runs(cluster: &Cluster, Runs { name, selection, output }: Runs) -> Result<()> {
    // Runs do not have their object's labels, so `-l` chooses objects, unless it is about the runs' own labels.
    let is_of_objects = |labels: &String| ![PULL_REQUEST_LABEL, TERRAFORM_LABEL].iter().any(|it| labels.contains(it));
    let labelled = match selection.selector.as_ref().is_some_and(is_of_objects) {
        true => selection.list::<Terraform>(cluster).await?,
        false => Vec::new(),
    };
    let selector = selection.selector.clone().filter(|_| labelled.is_empty());
    let mut items = Selection { selector, ..selection.clone() }.list::<TerraformRun>(cluster).await?;
    let named = Subjects::named(name.into_iter().collect()).objects(cluster).await?;
    let named = Vec::from_iter(named.iter().map(|object| json!(object.item.uid())));
    for uids in [named, labelled.iter().map(|object| json!(object.uid())).collect()] {
        items.retain(|run| uids.is_empty() || uids.contains(&run.data["spec"]["terraformUid"]));
    }
    items.sort_by_key(|run| Reverse((run.creation_timestamp(), run.data["spec"]["number"].as_u64())));
    show::<TerraformRun>(cluster, items, &[], false, &selection, output)
}

fn show<K: Row>(
    cluster: &Cluster,
    mut items: Vec<DynamicObject>,
    sets: &[TerraformSet],
    is_single: bool,
    selection: &Selection,
    output: Option<Listing>,
) -> Result<()> {
    items.iter_mut().for_each(|item| item.metadata.managed_fields = None);
    let data = |format: Data| match &items[..] {
        [item] if is_single => format.show(item),
        _ => format.show(&json!({"apiVersion": "v1", "kind": "List", "items": items})),
    };
    match output {
        Some(Listing::Json) => data(Data::Json),
        Some(Listing::Yaml) => data(Data::Yaml),
        Some(Listing::Name) => {
            let kind = format!("{}.{}", K::kind(&()).to_lowercase(), K::group(&()));
            items.iter().try_for_each(|item| view::say(format!("{kind}/{}", item.name_any())))
        }
        _ if items.is_empty() => {
            view::note(selection.none_found(cluster, &format!("{} objects", K::kind(&()))));
            Ok(())
        }
        _ => {
            let (with_namespace, is_wide) = (selection.all_namespaces, output == Some(Listing::Wide));
            let rows = rows(&selection::typed::<K>(items), sets, with_namespace, is_wide);
            let headings = headings::<K>(with_namespace, is_wide);
            let legend = legend(&headings, &rows);
            Page::default().table("", &headings, rows).show()?;
            if std::io::stdout().is_terminal() {
                legend.show_on_stderr();
            }
            Ok(())
        }
    }
}

/// The meaning of each word in the column STATUS that does not explain itself.
fn legend(headings: &[&str], rows: &[Vec<Cell>]) -> Page {
    use StatusWord::*;
    let column = headings.iter().position(|heading| *heading == "STATUS");
    let used = BTreeSet::from_iter(rows.iter().filter_map(|row| Some(&row.get(column?)?.1[..])));
    let is_needed = |it: &StatusWord| ![Ready, Running, NeedsApproval].contains(it) && used.contains(it.word());
    let mut page = Page::default();
    for (index, word) in StatusWord::ALL.into_iter().filter(is_needed).enumerate() {
        if index == 0 {
            page.end_line();
        }
        page.line(DIM, format!("{}: {}.", word.word(), word.meaning()));
    }
    page
}

pub fn table<K: Row>(page: &mut Page, indent: &str, items: &[K], with_namespace: bool, is_wide: bool) {
    page.table(indent, &headings::<K>(with_namespace, is_wide), rows(items, &[], with_namespace, is_wide));
}

pub fn headings<K: Row>(with_namespace: bool, is_wide: bool) -> Vec<&'static str> {
    let names: &[&str] = if with_namespace { &["NAMESPACE", "NAME"] } else { &["NAME"] };
    [names, K::HEADINGS, if is_wide { K::WIDE_HEADINGS } else { &[] }, &["MESSAGE"]].concat()
}

pub fn rows<K: Row>(items: &[K], sets: &[TerraformSet], with_namespace: bool, is_wide: bool) -> Vec<Vec<Cell>> {
    let columns = K::HEADINGS.len() + if is_wide { K::WIDE_HEADINGS.len() } else { 0 };
    let row = |item: &K| {
        let (cells, message) = item.cells(sets);
        let message = words::short(&text::one_line(&message));
        let message = if is_wide { message } else { text::clip(&message, LONGEST_MESSAGE) };
        let names = item.namespace().filter(|_| with_namespace).into_iter().chain([item.name_any()]).map(plain);
        let or_dash = |cell: Cell| if cell.1.is_empty() { plain("-") } else { cell };
        names.chain(cells.into_iter().take(columns).map(or_dash)).chain([plain(message)]).collect()
    };
    items.iter().map(row).collect()
}

/// The counts of a plan that needs approval, or else the object's message.
pub fn summary(object: &Terraform, situation: &Situation) -> String {
    let counts = object.status.as_ref().and_then(|status| status.waiting_plan());
    let counts = counts.filter(|_| situation.status_word == StatusWord::NeedsApproval);
    counts.map_or(situation.message.clone(), |counts| format!("Plan: {counts}"))
}

impl Row for Terraform {
    const HEADINGS: &[&str] = &["STATUS", "AGE"];
    const WIDE_HEADINGS: &[&str] = &["APPLIED", "CHECKED", "RUN", "PLAN", "PATH"];

    fn cells(&self, sets: &[TerraformSet]) -> (Vec<Cell>, String) {
        let (situation, status) = (rollout::situation_in(self, sets), self.status.clone().unwrap_or_default());
        let live = status.runs.current.or(status.runs.waiting).map(|run| run.name);
        let cells = vec![
            words::status_word(situation.status_word),
            plain(words::age(&self.metadata)),
            plain(words::short(&status.last_applied_revision.unwrap_or_default())),
            plain(status.last_checked_at.map(words::when).unwrap_or_default()),
            plain(live.or(status.last_result.map(|last| last.run)).unwrap_or_default()),
            plain(status.plan.pending.unwrap_or_default()),
            plain(self.spec.path.clone().unwrap_or_default()),
        ];
        (cells, summary(self, &situation))
    }
}

impl Row for TerraformRun {
    const HEADINGS: &[&str] = &["TRIGGER", "PHASE", "REVISION", "AGE"];
    const WIDE_HEADINGS: &[&str] = &["PLAN", "APPROVER"];

    fn cells(&self, _: &[TerraformSet]) -> (Vec<Cell>, String) {
        let status = self.status();
        let cells = vec![
            plain(format!("{:?}", self.spec.trigger)),
            words::phase(status.phase),
            plain(words::short(&self.spec.revision)),
            plain(words::age(&self.metadata)),
            plain(status.plan_id.clone().unwrap_or_default()),
            plain(text::list(self.spec.approval.iter().flat_map(|_| self.approvers()))),
        ];
        (cells, if status.phase == Phase::Applied { status.counts().into() } else { status.message.clone() })
    }
}
