//! The bytes that a runner reads and writes. Each route reaches only what belongs to the caller's own run.

use std::time::Duration;

use axum::{
    Json,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use tokio_util::io::ReaderStream;

use super::{Gateway, Refusal, Reply, auth::Caller};
use crate::{
    api::{
        conditions::reason,
        inputs::{BlobRef, Inputs},
        run::TerraformRun,
        run_status::Phase,
        terraform::VarsKind,
    },
    protocol,
    source::Credentials,
    store::{self, BlobKind, StoredState},
};

/// How long to wait for the repository when there is a snapshot to use in its place.
const REPOSITORY_PATIENCE: Duration = Duration::from_secs(30);

fn require(run: &TerraformRun, phases: &[Phase]) -> Reply<()> {
    match phases.contains(&run.state().phase) {
        true => Ok(()),
        false => Err(Refusal::denied(&format!("The run is {:?}, and may not do that", run.state().phase))),
    }
}

/// The whole tree if the repository still has it, since a fingerprint can miss a file.
pub async fn source(State(gateway): State<Gateway>, Caller { run, .. }: Caller) -> Reply<Body> {
    require(&run, &[Phase::Planning, Phase::Planned])?;
    let inputs = gateway.inputs(&run).await?;
    let whole_tree = whole_tree(&gateway, &run, &inputs);
    let Some(snapshot) = &run.spec.inputs.files else { return whole_tree.await };
    match tokio::time::timeout(REPOSITORY_PATIENCE, whole_tree).await {
        Ok(Ok(body)) => Ok(body),
        _ => Ok(gateway.store.get_blob(BlobKind::Files, &run.object_key(), snapshot).await?.into()),
    }
}

async fn whole_tree(gateway: &Gateway, run: &TerraformRun, inputs: &Inputs) -> Reply<Body> {
    let failed = |why: String| Refusal::unusable(reason::ARTIFACT_FAILED, why);
    let source = inputs.git.validate().map_err(failed)?;
    let mut credentials = Credentials::default();
    if let Some(name) = &source.secret_name {
        let data = gateway.store.read_data(VarsKind::Secret, &run.object_key().namespace, name).await?;
        let data = data.ok_or_else(|| failed(format!("The Git Secret {name} no longer exists: create it")))?;
        credentials = Credentials::from_secret(name, &data, &source).map_err(|error| failed(error.to_string()))?;
    }
    let archive = gateway.sources.archive(&source, &credentials, &inputs.commit).await;
    let file = archive.map_err(|error| failed(error.to_string()))?;
    Ok(Body::from_stream(ReaderStream::with_capacity(file, 64 << 10)))
}

pub async fn state(State(gateway): State<Gateway>, Caller { run, .. }: Caller) -> Reply<Response> {
    require(&run, &[Phase::Planning, Phase::Planned])?;
    let (owner, name) = (run.object_key(), &run.spec.inputs.state);
    let state = gateway.store.load_state(&owner.namespace, name).await.map_err(|error| match error {
        store::Error::Unusable(why) => Refusal::unusable(reason::STATE_UNREADABLE, why),
        error => error.into(),
    })?;
    let Some(state) = state else { return Ok(StatusCode::NO_CONTENT.into_response()) };
    if !run.spec.plan_only {
        gateway.store.keep_version(&owner, name, &state.digest, &state.packed).await?;
    }
    Ok(state.packed.into_response())
}

/// Only the holder of the lock can write. Anyone else's state is still kept as a version, so it is not lost.
pub async fn put_state(
    State(Gateway { store, .. }): State<Gateway>,
    Caller { run, .. }: Caller,
    headers: HeaderMap,
    body: Bytes,
) -> Reply<()> {
    let sequence = headers.get(protocol::SEQUENCE_HEADER).and_then(|value| value.to_str().ok()?.parse().ok());
    let (Some(sequence), Some(_)) = (sequence, run.state().apply_started_at) else {
        return Err(Refusal::denied("Only an apply may write state"));
    };
    let state = StoredState::new(body.into()).await.map_err(|error| Refusal::unusable(reason::APPLY_FAILED, error))?;
    let (owner, name) = (run.object_key(), &run.spec.inputs.state);
    let (kept, lock) =
        tokio::join!(store.keep_version(&owner, name, run.id(), &state.packed), store.lock(&owner.namespace, name));
    // A full quota in the controller's namespace must not keep state from its own Secret.
    let kept = match kept {
        Err(error) if error.refusal().is_none() => return Err(error.into()),
        kept => kept.inspect_err(|error| tracing::warn!(object = %owner, "no version of the state was kept: {error}")),
    };
    if run.state().phase != Phase::Applying || lock.map_err(Refusal::later)?.is_none_or(|lock| lock.id != run.id()) {
        kept.map_err(Refusal::later)?;
        let message = "The lock was taken from the apply, so its state was not saved. A copy is kept in the \
                       controller's namespace: restore it as docs/state.md describes";
        return Err(Refusal::unusable(reason::APPLY_FAILED, message));
    }
    match store.save_state(&owner.namespace, name, &state.packed, (run.id(), sequence)).await {
        // The Secret would not last, and the copy does.
        Err(error) if error.is_namespace_terminating() => kept.map_err(Refusal::later),
        // Even a refusal is retried, under the lock: a run that ended here would be followed by one that made it
        // all again.
        Err(error) => {
            tracing::warn!(object = %owner, "the state cannot be saved yet: {error}");
            Err(Refusal::later(error))
        }
        Ok(()) => Ok(()),
    }
}

pub async fn plan(State(gateway): State<Gateway>, Caller { run, .. }: Caller) -> Reply<Vec<u8>> {
    let saved = run.state().saved_plan.as_ref().filter(|_| run.spec.approval.is_some());
    let saved = saved.ok_or_else(|| Refusal::denied("The run has no approved plan"))?;
    Ok(gateway.store.get_blob(BlobKind::Plan, &run.object_key(), saved).await?)
}

pub async fn put_plan(State(gateway): State<Gateway>, Caller { run, .. }: Caller, body: Bytes) -> Reply<Json<BlobRef>> {
    require(&run, &[Phase::Planning])?;
    Ok(Json(gateway.store.put_blob(BlobKind::Plan, &run.object_key(), &body).await?))
}

pub async fn put_readable_plan(State(gateway): State<Gateway>, Caller { run, .. }: Caller, body: Bytes) -> Reply<()> {
    require(&run, &[Phase::Planning])?;
    let format = gateway.inputs(&run).await?.module.readable_plan;
    Ok(gateway.store.put_readable_plan(&run, format, &body).await?)
}

pub async fn put_log(State(gateway): State<Gateway>, Caller { run, stage }: Caller, body: Bytes) -> Reply<()> {
    Ok(gateway.store.put_log(&run, stage, &body).await?)
}
