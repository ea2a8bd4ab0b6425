//! A runner's reads and writes of state.

use axum::{
    Json,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use kube::ResourceExt;
use nigari_api::{conditions::Problem, names::ORIGIN_LABEL, reason::Reason, run::TerraformRun, run_status::Phase};
use nigari_core::run::state_write;
use nigari_store::{Store, StoredState};
use nigari_util::{gzip, text};

use super::{
    Gateway, Refusal, Reply,
    auth::{Caller, Writer},
    files::require,
};

pub async fn get(State(gateway): State<Gateway>, Caller { run, .. }: Caller) -> Reply<Response> {
    require(&run, &[Phase::Planning, Phase::Planned])?;
    let (owner, name) = (run.object_key(), &run.spec.inputs.state);
    if name.own_backend {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let state = gateway.store.states.load(&owner.namespace, name).await.map_err(|error| match error {
        nigari_store::Error::Unusable(why) => Refusal::unusable(Reason::StateUnreadable, why),
        error => error.into(),
    })?;
    let Some(state) = state else { return Ok(StatusCode::NO_CONTENT.into_response()) };
    if !run.spec.plan_only {
        let states = &gateway.store.states;
        states.versions.keep(&owner, name, &state, &format!("found by {}", run.name_any()), None).await?;
        if let Some(origin) =
            run.spec.inputs.state_labels.get(ORIGIN_LABEL).filter(|it| state.origin.as_ref() != Some(it))
            && let Err(error) = states.set_origin(&owner.namespace, name, origin).await
        {
            tracing::debug!(object = %owner, "the state's origin was not recorded: {error}");
        }
    }
    Ok(state.packed.into_response())
}

/// Only the holder of the lock can write. Anyone else's state is still kept as a version, so it is not lost. The reason
/// `StateNotSaved` tells the runner that only a version was kept, and lets the runner exit.
pub async fn put(
    State(Gateway { store, .. }): State<Gateway>,
    Writer(Caller { run, .. }): Writer,
    headers: HeaderMap,
    body: Bytes,
) -> Reply<()> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).filter(|value| !value.is_empty());
    let sequence = header(nigari_protocol::SEQUENCE_HEADER).and_then(|value| value.parse().ok());
    let Some(sequence) = sequence.filter(|_| state_write::may_upload(&run)) else {
        return Err(Refusal::denied("Only an apply may write state"));
    };
    let state = StoredState::new(body.into()).await.map_err(|error| Refusal::unusable(Reason::RunnerFailed, error))?;
    let (owner, name) = (run.object_key(), &run.spec.inputs.state);
    let by = run.name_any();
    let keep = store.states.versions.keep(&owner, name, &state, &by, Some(run.id()));
    // The runner's engine could not write this state to the backend, and the pod is about to end.
    if name.own_backend {
        return answer(&store, &run, keep.await).await;
    }
    let (kept, may_write) = tokio::join!(keep, holds_lock(&store, &run, header(nigari_protocol::REPLACES_HEADER)));
    let saved = match may_write {
        Ok(true) => {
            let labels = &run.spec.inputs.state_labels;
            store.states.save(&owner.namespace, name, &state.packed, (run.id(), sequence), labels).await
        }
        Ok(false) => {
            answer(&store, &run, kept).await?;
            let message = "Someone else took the lock during the apply, so its state was not saved. It is kept as a \
                           version: see `nigari state list NAME`, and `nigari state restore NAME`";
            return Err(Refusal::unusable(Reason::StateNotSaved, message));
        }
        Err(error) => Err(error),
    };
    // A full quota in the controller's namespace must not keep state from its own Secret.
    if let Err(error) = &kept {
        tracing::warn!(object = %owner, "no copy of the state was kept: {error}");
    }
    match saved {
        // The state Secret would be deleted with its namespace, and the stored version outlasts the namespace.
        Err(error) if error.is_namespace_terminating() => answer(&store, &run, kept).await,
        saved => answer(&store, &run, saved).await,
    }
}

/// The runner must retry even a write that was refused, since a run that ended would leave resources that no state has.
/// Meanwhile the run's status shows the refusal.
async fn answer(store: &Store, run: &TerraformRun, written: nigari_store::Result<()>) -> Reply<()> {
    let unsaved = match written.as_ref().map_err(nigari_store::Error::refusal) {
        Ok(()) => None,
        Err(None) => return written.map_err(Refusal::later),
        Err(Some(why)) => Some(format!(
            "The state cannot be saved: {} Fix that, and it is saved. Do not delete the pod. For a copy meanwhile: {}",
            text::sentence(&text::clip(why, 1_000)),
            nigari_protocol::pull_from_runner(&run.object_key())
        )),
    };
    if unsaved != run.status().unsaved {
        store.runs.update_run(run, |status, _| status.unsaved = unsaved).await.map_err(Refusal::later)?;
    }
    // The pod is not deleted while it has the only copy of the state, so this response is how the runner learns of a
    // cancellation.
    written.map_err(|error| match run.stop_request() {
        Some(_) => Refusal(StatusCode::SERVICE_UNAVAILABLE, Problem::new(Reason::RunCancelled, error.to_string())),
        None => Refusal::later(error),
    })
}

/// Records that the runner has a state that it cannot send.
pub async fn put_unsaved(
    State(Gateway { store, .. }): State<Gateway>,
    Writer(Caller { run, .. }): Writer,
    Json(problem): Json<Problem>,
) -> Reply<()> {
    require(&run, &[Phase::Applying])?;
    Ok(store.runs.update_run(&run, |status, _| status.unsaved = Some(text::clip(&problem.message, 2_000))).await?)
}

pub async fn put_secrets(State(gateway): State<Gateway>, Writer(Caller { run, .. }): Writer, body: Bytes) -> Reply<()> {
    require(&run, &[Phase::Planning, Phase::Planned, Phase::Applying])?;
    let found = gzip::unpack_start(&body, nigari_protocol::BODY_LIMIT);
    let found =
        serde_json::from_str(&found).map_err(|_| Refusal::unusable(Reason::RunnerFailed, "They are too large"))?;
    Ok(gateway.store.states.secret_values.record(&run.object_key(), &run.spec.inputs.state, found).await?)
}

/// A lock that was freed by mistake is taken again, if nobody has written since the state with the digest `replaces`.
async fn holds_lock(store: &Store, run: &TerraformRun, replaces: Option<&str>) -> nigari_store::Result<bool> {
    let (namespace, name) = (run.object_key().namespace, &run.spec.inputs.state);
    if !state_write::may_replace_state(run) {
        return Ok(false);
    }
    let mut lock = store.states.locks.current(&namespace, name).await?;
    if lock.is_none() && store.states.load(&namespace, name).await?.map(|it| it.digest).as_deref() == replaces {
        store.states.locks.try_lock(run).await?;
        lock = store.states.locks.current(&namespace, name).await?;
    }
    Ok(lock.is_some_and(|lock| lock.id == run.id()))
}
