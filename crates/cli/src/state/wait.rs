//! Waiting for the run of a state operation, and saying what it waits for.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use kube::ResourceExt;
use nigari_api::{
    annotations::STATE_OPERATION_ANNOTATION, conditions::READY, names::ObjectKey, reason::Reason, run::TerraformRun,
    terraform::Terraform,
};
use nigari_model::state_request;

use crate::{cluster::Cluster, follow, view};

/// How long the API server may be unavailable, as it is during an upgrade.
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Timeout {
    /// How long to wait for each step before exiting with 5. The run continues.
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = follow::duration)]
    timeout: Duration,
}

/// Each wait returns `None` when it times out.
pub struct Waiter<'a> {
    cluster: &'a Cluster,
    timeout: Duration,
    last_line: String,
}

impl<'a> Waiter<'a> {
    pub fn new(cluster: &'a Cluster, Timeout { timeout }: Timeout) -> Self {
        Self { cluster, timeout, last_line: String::new() }
    }

    /// The run of the request with this digest, once it waits for approval or has ended.
    pub async fn until_reviewable(&mut self, key: &ObjectKey, digest: &str) -> Result<Option<TerraformRun>> {
        let named = self.poll(key, |object| {
            let status = object.status.clone().unwrap_or_default();
            let Some(last) = status.state_operations.last.filter(|last| last.digest == digest) else {
                let text = object.annotations().get(STATE_OPERATION_ANNOTATION);
                if text.is_none_or(|text| state_request::digest_of(text) != digest) {
                    bail!("the request was removed from {key} before it had a run: try again");
                }
                return Ok(None);
            };
            match last.run {
                Some(run) => Ok((status.runs.current.as_ref() != Some(&run)).then_some(run.name)),
                None => bail!("nothing was changed in {key}. {}", last.refusal.unwrap_or_default()),
            }
        });
        let Some(name) = named.await? else { return Ok(None) };
        Ok(Some(self.cluster.client.run(&ObjectKey::new(&key.namespace, name)).await?))
    }

    /// The object and the run, once the object's status has the run's end.
    pub async fn until_recorded(&mut self, run: &TerraformRun) -> Result<Option<(Terraform, TerraformRun)>> {
        let has_ended = |object: &Terraform| object.status.as_ref().is_none_or(|status| !status.runs.names(run.id()));
        let Some(object) = self.poll(&run.object_key(), |it| Ok(has_ended(it).then(|| it.clone()))).await? else {
            return Ok(None);
        };
        Ok(Some((object, self.cluster.client.run(&ObjectKey::of(&run.metadata)).await?)))
    }

    async fn poll<T>(&mut self, key: &ObjectKey, done: impl Fn(&Terraform) -> Result<Option<T>>) -> Result<Option<T>> {
        let (started, mut last_seen) = (Instant::now(), Instant::now());
        while started.elapsed() < self.timeout {
            match self.cluster.client.object(key).await {
                Ok(object) => {
                    last_seen = Instant::now();
                    match done(&object)? {
                        Some(result) => return Ok(Some(result)),
                        None => self.show_progress(key, &object)?,
                    }
                }
                Err(nigari_client::Error::Fault(_)) if last_seen.elapsed() < LONGEST_OUTAGE => {}
                Err(error) => return Err(error.into()),
            }
            tokio::time::sleep(follow::POLL).await;
        }
        Ok(None)
    }

    fn show_progress(&mut self, key: &ObjectKey, object: &Terraform) -> Result<()> {
        let status = object.status.clone().unwrap_or_default();
        let message = match (status.state_operation_run(), status.conditions.get(READY)) {
            (Some(_), Some(ready)) if ready.reason == Reason::PlannedWithChanges => return Ok(()),
            (Some(_), Some(ready)) => &ready.message,
            _ if status.runs.current.is_some() => "Waiting for the run in progress",
            _ => "Waiting for the controller",
        };
        let line = format!("{key}: {message}");
        if line != self.last_line {
            view::say(&line)?;
            self.last_line = line;
        }
        Ok(())
    }
}
