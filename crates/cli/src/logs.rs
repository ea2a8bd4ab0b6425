//! `nigari logs`.

use anyhow::{Result, bail, ensure};
use futures::{AsyncBufReadExt, StreamExt, stream};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::{
    ResourceExt,
    api::{ListParams, LogParams},
};
use nigari_api::{run::TerraformRun, terraform::Terraform};
use nigari_client::situation::{Situation, StatusWord};
use tracing::Level;

use crate::{
    cluster::{Cluster, Named},
    follow::{self, POLL, tail::Tail},
    subjects,
    view::{self, PLAIN, Page, RED, YELLOW},
};

const CONTROLLER_PODS: &str = "app.kubernetes.io/name=nigari,app.kubernetes.io/component in (controller,shard)";

#[derive(clap::Args)]
pub struct Options {
    /// A Terraform object or a TerraformRun. Without a name, the controller's own log is printed.
    #[arg(group = "subject")]
    name: Option<String>,
    /// tfctl's spelling of NAME.
    #[arg(long = "name", group = "subject", hide = true)]
    flagged_name: Option<String>,
    /// Chooses the one object that has these labels.
    #[arg(short = 'l', long, group = "subject")]
    selector: Option<String>,
    /// tfctl's flag for a runner's log, which NAME already selects.
    #[arg(long, requires = "subject", hide = true)]
    runner: bool,
    /// tfctl's flag for the controller's whole log, which is the default without NAME.
    #[arg(short = 'A', long, conflicts_with = "subject", hide = true)]
    all_namespaces: bool,
    /// Keeps printing until the run ends or its plan waits for approval.
    #[arg(short, long)]
    pub follow: bool,
    /// Starts this many lines before the end. -1 is all of them.
    #[arg(long, value_name = "LINES", allow_negative_numbers = true)]
    pub tail: Option<i64>,
    /// Only the controller's lines that are newer than this, such as 10m.
    #[arg(long, value_name = "DURATION", conflicts_with = "subject", value_parser = follow::duration)]
    pub since: Option<std::time::Duration>,
    /// Only the controller's lines after this time, such as 2026-01-31T09:00:00Z.
    #[arg(long, value_name = "TIME", conflicts_with_all = ["subject", "since"])]
    since_time: Option<Timestamp>,
    /// Only the controller's lines of this level or worse: error, warn, info or debug.
    #[arg(long, conflicts_with = "subject")]
    pub level: Option<Level>,
}

impl Options {
    /// The object or the run. `None` selects the controller's log.
    pub fn subject(&self) -> Option<&str> {
        self.name.as_deref().or(self.flagged_name.as_deref())
    }
}

pub async fn run(cluster: &Cluster, options: Options) -> Result<()> {
    if options.subject().is_none() && options.selector.is_none() {
        return of_controller(cluster, &options).await;
    }
    let name = subjects::only_name(cluster, options.subject().map(Into::into), options.selector.clone()).await?;
    let mut run = match cluster.named(&name).await? {
        Named::Object(object) => latest(cluster, *object, options.follow).await?,
        Named::Run(run) => *run,
    };
    let (mut tail, mut most) = (Tail::default(), options.tail.and_then(|lines| usize::try_from(lines).ok()));
    loop {
        // This is checked before the log is read, so that the log's last lines are not missed.
        let is_last = !options.follow || !is_in_progress(cluster, &run).await?;
        let log = cluster.client.log(&run).await?;
        ensure!(!log.is_empty() || !is_last, "{} has no log: {}", run.name_any(), run.status().message);
        let lines = tail.new_lines(&log);
        print(&lines[most.take().map_or(0, |most| lines.len().saturating_sub(most))..])?;
        if is_last {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
        run = cluster.client.run(&cluster.key(&run.name_any())).await?;
    }
}

async fn is_in_progress(cluster: &Cluster, run: &TerraformRun) -> Result<bool> {
    let status = run.status();
    if status.phase.has_ended() || status.is_planning() || run.spec.approval.is_some() {
        return Ok(!status.phase.has_ended());
    }
    let status = cluster.client.object(&run.object_key()).await?.status.unwrap_or_default();
    Ok(status.runs.current == Some(run.reference()))
}

/// The newest run that has a log, or that will have one.
async fn latest(cluster: &Cluster, mut object: Terraform, may_wait: bool) -> Result<TerraformRun> {
    loop {
        let (situation, status) = (Situation::of(&object), object.status.clone().unwrap_or_default());
        let live = status.runs.current.into_iter().chain(status.runs.waiting).map(|run| run.name);
        for name in live.chain(status.last_result.map(|result| result.run)) {
            let run = match cluster.client.run(&cluster.key(&name)).await {
                Err(nigari_client::Error::NotFound(_)) => continue,
                run => run?,
            };
            if may_wait || !cluster.client.log(&run).await?.is_empty() {
                return Ok(run);
            }
        }
        if !may_wait || !matches!(situation.status_word, StatusWord::Running | StatusWord::Waiting) {
            bail!("{} has no log yet: {}", object.name_any(), situation.message);
        }
        tokio::time::sleep(POLL).await;
        object = cluster.object(&object.name_any()).await?;
    }
}

fn print(lines: &[&str]) -> Result<()> {
    let mut page = Page::default();
    for line in lines {
        let style = match line.split_once(": ") {
            Some(("Error" | "Failed" | "Interrupted", _)) => RED,
            Some(("Warning", _)) => YELLOW,
            _ => PLAIN,
        };
        // A provisioner's colour codes are removed, because they would be noise once escaped.
        page.line(style, anstream::adapter::strip_str(line).to_string());
    }
    page.show()
}

async fn of_controller(cluster: &Cluster, options: &Options) -> Result<()> {
    let namespace = &cluster.flags.controller_namespace;
    let pods = cluster.client.api::<Pod>(namespace);
    let found = pods.list_metadata(&ListParams::default().labels(CONTROLLER_PODS)).await?.items;
    ensure!(!found.is_empty(), "namespace {namespace} has no controller: check --controller-namespace");
    view::note("This is the controller's log. For a run's, give the name of a Terraform object.");
    let params = LogParams {
        container: Some("controller".into()),
        follow: options.follow,
        tail_lines: options.tail.filter(|lines| *lines >= 0),
        since_seconds: options.since.map(|since| since.as_secs().try_into()).transpose()?,
        since_time: options.since_time,
        ..Default::default()
    };
    let mut logs = Vec::new();
    for pod in found {
        logs.push(pods.log_stream(&pod.name_any(), &params).await?.lines().boxed_local());
    }
    let mut lines = stream::select_all(logs);
    while let Some(line) = lines.next().await {
        let line = anstream::adapter::strip_str(&line?).to_string();
        let level = line.split_whitespace().take(2).find_map(|word| word.parse::<Level>().ok());
        if options.level.zip(level).is_none_or(|(most, level)| level <= most) {
            print(&[&line])?;
        }
    }
    Ok(())
}
