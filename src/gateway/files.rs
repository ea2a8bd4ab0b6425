//! The bytes that a runner reads and writes. Each route reaches only what belongs to the caller's own run.

use crate::gateway::auth;
use std::time::Duration;

use axum::{
    Json,
    body::{Body, Bytes},
    extract::State,
    http::HeaderMap,
};
use nigari_api::{
    git::GitSpec, reason::Reason, run::TerraformRun, run_inputs::BlobRef, run_status::Phase, variables::VarsKind,
};
use nigari_model::{
    inputs::{Inputs, SourceVersion},
    spec::git::{GitSource, Proxy},
};
use nigari_source::{Credentials, Merged};
use nigari_store::{BlobKind, ReadFrom};
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::{
    Gateway, Refusal, Reply,
    auth::{Caller, Writer},
};

/// How long to wait for the repository when there is a stored copy of the files to use in its place.
const REPOSITORY_TIMEOUT: Duration = Duration::from_secs(30);

pub fn require(run: &TerraformRun, phases: &[Phase]) -> Reply<()> {
    match phases.contains(&run.status().phase) {
        true => Ok(()),
        false => Err(Refusal::denied(&format!("The run is {:?}, and may not do that", run.status().phase))),
    }
}

/// The whole tree if the repository still has it, since a fingerprint can miss a file.
pub async fn source(State(gateway): State<Gateway>, Caller { run, .. }: Caller) -> Reply<Body> {
    require(&run, &[Phase::Planning, Phase::Planned])?;
    let inputs = auth::inputs_of(&gateway, &run).await?;
    let whole_tree = whole_tree(&gateway, &run, &inputs);
    let Some(snapshot) = run.files() else { return whole_tree.await };
    match tokio::time::timeout(REPOSITORY_TIMEOUT, whole_tree).await {
        Ok(Ok(body)) => Ok(body),
        _ => Ok(gateway.store.blobs.get(BlobKind::Files, &run.object_key(), snapshot).await?.into()),
    }
}

async fn whole_tree(gateway: &Gateway, run: &TerraformRun, inputs: &Inputs) -> Reply<Body> {
    let file = match &inputs.source {
        SourceVersion::Artifact(artifact) => gateway.sources.artifact_archive(artifact).await.map_err(failed)?,
        SourceVersion::WorkingCopy(files) => {
            return Ok(gateway.store.blobs.get(BlobKind::WorkingCopy, &run.object_key(), files).await?.into());
        }
        SourceVersion::Commit { git, namespace, commit } => {
            git_archive(gateway, git, namespace, commit, inputs).await?
        }
    };
    Ok(Body::from_stream(ReaderStream::with_capacity(file, 64 << 10)))
}

fn failed(why: impl ToString) -> Refusal {
    Refusal::unusable(Reason::ArtifactFailed, why)
}

async fn git_archive(gateway: &Gateway, git: &GitSpec, namespace: &str, commit: &str, inputs: &Inputs) -> Reply<File> {
    let source = GitSource::new(git).map_err(failed)?;
    // Each credential has its own clone, and the reconcile took its credential from the cache.
    let (store, mut proxy) = (gateway.store.reading_from(ReadFrom::Cache), None);
    if let Some(name) = &source.proxy_secret_name {
        let data = store.read_data(VarsKind::Secret, namespace, name).await?;
        proxy = Some(Proxy::from_secret(name, data).map_err(failed)?);
    }
    let mut credentials = Credentials::default().through(proxy.clone());
    if let Some(name) = &source.secret_name {
        let data = store.read_data(VarsKind::Secret, namespace, name).await?;
        let data = data.ok_or_else(|| failed(format!("The Git Secret {name} no longer exists: create it")))?;
        credentials = (gateway.git_credentials)(name, &data, &source, proxy).map_err(failed)?;
    }
    let mut commit = commit.to_owned();
    if let Some((head_ref, head)) = inputs.head_to_merge() {
        commit = match gateway.sources.merge(&source, &credentials, &commit, head_ref, head).await.map_err(failed)? {
            Merged::Commit(merged) => merged,
            Merged::Conflict(_) => return Err(failed("The pull request conflicts with its base")),
        };
    }
    gateway.sources.archive(&source, &credentials, &commit, &inputs.counted_files()).await.map_err(failed)
}

pub async fn plan(State(gateway): State<Gateway>, Caller { run, .. }: Caller) -> Reply<Vec<u8>> {
    let saved = run.status().saved_plan.as_ref().filter(|_| run.spec.approval.is_some());
    let saved = saved.ok_or_else(|| Refusal::denied("The run has no approved plan"))?;
    Ok(gateway.store.blobs.get(BlobKind::Plan, &run.object_key(), saved).await?)
}

pub async fn put_plan(
    State(gateway): State<Gateway>,
    Writer(Caller { run, .. }): Writer,
    body: Bytes,
) -> Reply<Json<BlobRef>> {
    require(&run, &[Phase::Planning])?;
    Ok(Json(gateway.store.blobs.put(BlobKind::Plan, &run.object_key(), &body).await?))
}

pub async fn put_readable_plan(
    State(gateway): State<Gateway>,
    Writer(Caller { run, .. }): Writer,
    body: Bytes,
) -> Reply<()> {
    require(&run, &[Phase::Planning])?;
    let format = auth::inputs_of(&gateway, &run).await?.module.readable_plan;
    Ok(gateway.store.readable_plans.put(&run, format, &body).await?)
}

pub async fn put_log(
    State(gateway): State<Gateway>,
    Writer(Caller { run, stage }): Writer,
    headers: HeaderMap,
    body: Bytes,
) -> Reply<()> {
    let follows_another = headers.get(nigari_protocol::REPLACES_HEADER).is_some_and(|digest| !digest.is_empty());
    Ok(gateway.store.logs.put_log(&run, stage, &body, follows_another).await?)
}

pub async fn put_journal(State(gateway): State<Gateway>, Writer(Caller { run, .. }): Writer, body: Bytes) -> Reply<()> {
    require(&run, &[Phase::Applying])?;
    Ok(gateway.store.logs.put_journal(&run, &body).await?)
}

/// For a run that began before an upgrade, whose report may lack the diff. An empty body says that there will be none.
pub async fn put_diff(State(gateway): State<Gateway>, Writer(Caller { run, .. }): Writer, body: Bytes) -> Reply<()> {
    require(&run, &[Phase::Planned, Phase::Applying])?;
    let diff = match body.is_empty() {
        true => None,
        false => Some(gateway.store.blobs.put(BlobKind::Diff, &run.object_key(), &body).await?),
    };
    let update = gateway.store.runs.update_run(&run, |status, _| {
        status.diff = status.diff.take().or(diff);
        status.pod.iter_mut().for_each(|pod| pod.is_diff_pending = false);
    });
    Ok(update.await?)
}
