//! Waiting for the result of a command's request, and showing its progress.

mod progress;
mod result;
pub mod tail;

use std::time::Duration;

use anyhow::Result;
use kube::ResourceExt;
use nigari_api::{
    duration::DurationText, names::ObjectKey, run::TerraformRun, run_status::Phase, terraform::Terraform,
};
use nigari_client::situation::{Next, Situation};
use nigari_util::text;
use tokio::time::{Instant, sleep};

use self::progress::Progress;
use crate::{
    Exit,
    cluster::Cluster,
    describe, explain, plan,
    view::{GREEN, PLAIN, Page, RED, YELLOW, words},
};

pub use self::result::Awaited;

pub const POLL: Duration = Duration::from_millis(400);
/// How long the API server may be unavailable, as it is during an upgrade.
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct WaitTimeout {
    /// How long to wait before exiting with 5. The run continues.
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration)]
    timeout: Duration,
    #[arg(skip = Instant::now())]
    started: Instant,
}

impl WaitTimeout {
    pub fn has_passed(&self) -> bool {
        self.started.elapsed() >= self.timeout
    }
}

#[derive(clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.requires("wait")))]
pub struct Waiting {
    /// Shows progress until there is a result, and sets the exit code from the result.
    #[arg(short, long)]
    pub wait: bool,
    #[command(flatten)]
    pub wait_timeout: WaitTimeout,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    DurationText(text.into()).any("it")
}

struct Polled {
    object: Terraform,
    run: Option<TerraformRun>,
    log: String,
}

pub async fn until(cluster: &Cluster, key: &ObjectKey, awaited: Awaited, wait_timeout: &WaitTimeout) -> Result<Exit> {
    let (mut progress, mut followed, mut last_result, mut last_seen) = (Progress::new(key), None, None, Instant::now());
    loop {
        match poll(cluster, key, &awaited, followed.as_ref()).await {
            Ok(None) => {
                progress.clear()?;
                anyhow::ensure!(matches!(awaited, Awaited::Deletion(_)), "{key} was deleted meanwhile");
                return Page::default().line(GREEN, format!("{key} is deleted.")).show().map(|()| Exit::Done);
            }
            Ok(Some(Polled { object, run, log })) => {
                last_seen = Instant::now();
                let result = awaited.result(&object, run.as_ref());
                progress.update(cluster, &object, run.as_ref(), &log, result.is_some())?;
                // The controller records a result first and sets `Ready` afterwards, so two polls in a row must give
                // the same result.
                if let Some(exit) = result.filter(|_| result == last_result) {
                    progress.clear()?;
                    return show_result(cluster, &object, run.as_ref(), exit).await.map(|()| exit);
                }
                (last_result, followed) = (result, run);
            }
            Err(error) if may_pass(&error, last_seen) => {}
            Err(error) => return progress.clear().and(Err(error.into())),
        }
        if last_result.is_none() && wait_timeout.has_passed() {
            progress.clear()?;
            let advice = format!("Timed out, but {key} goes on: `{}` tells how.", cluster.suggest("describe", key));
            return Page::default().line(YELLOW, advice).show().map(|()| Exit::TimedOut);
        }
        sleep(POLL).await;
    }
}

/// The object with this UID, or `None` once it is gone. An outage of the API server is waited out.
pub async fn if_present(cluster: &Cluster, key: &ObjectKey, uid: Option<String>) -> Result<Option<Terraform>> {
    let started = Instant::now();
    loop {
        match if_found(cluster.client.object(key).await) {
            Err(error) if may_pass(&error, started) => sleep(POLL).await,
            object => return Ok(object?.filter(|object| object.uid() == uid)),
        }
    }
}

/// Whether to poll again after `error`, when the last poll that succeeded was at `last_seen`.
pub fn may_pass(error: &nigari_client::Error, last_seen: Instant) -> bool {
    let is_transient = explain::kube_error(error).is_some_and(|cause| match cause {
        kube::Error::Api(status) => status.code == 429 || status.code >= 500,
        _ => true,
    });
    is_transient && last_seen.elapsed() < LONGEST_OUTAGE
}

fn if_found<T>(found: nigari_client::Result<T>) -> nigari_client::Result<Option<T>> {
    match found {
        Err(nigari_client::Error::NotFound(_)) => Ok(None),
        found => found.map(Some),
    }
}

/// `None` if the object is gone.
async fn poll(
    Cluster { client, .. }: &Cluster,
    key: &ObjectKey,
    awaited: &Awaited,
    followed: Option<&TerraformRun>,
) -> nigari_client::Result<Option<Polled>> {
    let is_same = |object: &Terraform| !matches!(awaited, Awaited::Deletion(uid) if *uid != object.uid());
    let Some(object) = if_found(client.object(key).await)?.filter(is_same) else { return Ok(None) };
    let run = match (awaited, awaited.run_name(&object, followed)) {
        (Awaited::Run(name), _) => Some(client.run(&ObjectKey::new(&key.namespace, name)).await?),
        (_, Some(name)) => if_found(client.run(&ObjectKey::new(&key.namespace, name)).await)?,
        (Awaited::OneOff(digest), None) => {
            client.runs(&object).await?.into_iter().find(|run| run.spec.inputs.one_off.as_ref() == Some(digest))
        }
        _ => None,
    };
    let run = run.filter(|run| run.is_for_deletion() || !matches!(awaited, Awaited::Deletion(_)));
    let log = match &run {
        // Someone who may not read logs still sees the phases.
        Some(run) => match client.log(run).await {
            Err(nigari_client::Error::Refused(_)) => String::new(),
            log => log?,
        },
        None => String::new(),
    };
    Ok(Some(Polled { object, run, log }))
}

async fn show_result(cluster: &Cluster, object: &Terraform, run: Option<&TerraformRun>, exit: Exit) -> Result<()> {
    let (mut page, mut situation, key) = (Page::default(), Situation::of(object), ObjectKey::of(&object.metadata));
    let ended = run.filter(|run| run.status().phase.has_ended()).map(|run| (run, run.status()));
    match (exit, ended, &situation.next) {
        (Exit::Done, Some((run, status)), _) if matches!(status.phase, Phase::Applied | Phase::NoChanges) => {
            let result = if status.phase == Phase::Applied { "Applied" } else { "No changes at" };
            page.line(GREEN.bold(), format!("{key}: {result} {}.", words::short(&run.spec.revision)));
            status.warnings.iter().for_each(|warning| _ = page.line(YELLOW, format!("Warning: {warning}")));
            return page.show();
        }
        (Exit::Failed, Some((run, status)), _) if !matches!(status.phase, Phase::Applied | Phase::NoChanges) => {
            page.put(RED.bold(), format!("{key}: {:?}. ", status.phase));
            let shown_below = status.diagnostics.first().filter(|it| status.message.contains(&it.summary));
            page.line(PLAIN, shown_below.map_or(&status.message, |it| &it.summary)).diagnostics(run);
            situation.next = Next::Inspect(run.name_any());
        }
        (Exit::WaitsForPerson, _, Next::Review(name)) => {
            page.end_line().show()?;
            page = Page::default();
            plan::show(cluster, &cluster.run_of(object, name).await?).await?;
        }
        _ => {
            let (style, word) = words::status_word(situation.status_word);
            page.put(style.bold(), format!("{key}: {} ", text::sentence(&word)));
            page.line(PLAIN, words::short(&situation.message));
        }
    }
    describe::next_steps(&mut page, cluster, object, &situation);
    page.show()
}
