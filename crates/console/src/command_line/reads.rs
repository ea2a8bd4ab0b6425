//! The stored data that the console's pages show, as JSON.

use axum::{
    Extension, Json,
    extract::{Path, State},
};
use nigari_api::{names::ObjectKey, run::TerraformRun};
use nigari_client::controller::wire::{FoundResources, HistoryQuery, ResourceQuery, StateView};
use nigari_model::{diff::Diff, history::Record, outputs::Outputs, resources::Pattern, spec::backend};
use nigari_store::BlobKind;

use crate::{
    Console,
    failure::{Failure, Reply},
    rights::{Caller, Right},
    visibility,
};

type RunPath = Path<(String, String, String)>;
type ObjectPath = Path<(String, String)>;

async fn run(
    console: &Console,
    caller: &Caller,
    right: Right,
    Path((namespace, name, uid)): RunPath,
) -> Reply<TerraformRun> {
    let key = ObjectKey::new(namespace, name);
    tokio::try_join!(caller.require(Right::GetRun, &key), caller.require(right, &key))?;
    let run = console.client.run(&key).await?;
    (run.id() == uid).then_some(run).ok_or_else(|| Failure::missing(format!("{key} was deleted and made again")))
}

pub async fn diff(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    path: RunPath,
) -> Reply<Json<Option<Diff>>> {
    Ok(Json(console.client.stored_diff(&run(&console, &caller, Right::Plan, path).await?).await?))
}

pub async fn plan_text(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    path: RunPath,
) -> Reply<Json<Option<String>>> {
    Ok(Json(console.client.plan_text(&run(&console, &caller, Right::Plan, path).await?).await?))
}

pub async fn log(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    path: RunPath,
) -> Reply<Json<String>> {
    Ok(Json(console.client.log(&run(&console, &caller, Right::Log, path).await?).await?))
}

/// Sensitive outputs have no value.
pub async fn outputs(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    Path((namespace, name)): ObjectPath,
) -> Reply<Json<Outputs>> {
    let key = ObjectKey::new(namespace, name);
    tokio::try_join!(caller.require(Right::GetObject, &key), caller.require(Right::Outputs, &key))?;
    let Some(blob) = console.client.object(&key).await?.status.and_then(|status| status.outputs) else {
        return Ok(Json(Outputs::new()));
    };
    let mut outputs: Outputs = console.store.blobs.get_json(BlobKind::Outputs, &key, &blob).await?;
    for output in outputs.values_mut().filter(|output| output.sensitive) {
        (output.value, output.kind) = (String::new(), None);
    }
    Ok(Json(outputs))
}

pub async fn state(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    Path((namespace, name)): ObjectPath,
) -> Reply<Json<StateView>> {
    let key = ObjectKey::new(namespace, name);
    tokio::try_join!(caller.require(Right::GetObject, &key), caller.require(Right::State, &key))?;
    let object = console.client.object(&key).await?;
    let state = backend::check_state_name(backend::state_name(&key.name, &object.spec));
    let state = state.map_err(|_| Failure::refused("The spec names no valid state"))?;
    let (addresses, versions) =
        tokio::try_join!(console.store.addresses(&object, &state), console.store.states.versions.list(&key, &state))?;
    Ok(Json(StateView { addresses, versions }))
}

pub async fn history(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    Json(HistoryQuery { namespace, name, since }): Json<HistoryQuery>,
) -> Reply<Json<Vec<Record>>> {
    let (histories, rights) = (&console.store.histories, [Right::ListObjects, Right::ListRuns]);
    let is_recent = |record: &Record| since.is_none_or(|since| record.time >= since);
    Ok(Json(match (namespace, name) {
        (Some(namespace), Some(name)) => {
            let key = ObjectKey::new(namespace, name);
            caller.require(Right::GetObject, &key).await?;
            caller.require_in(&[Right::ListRuns], &key.namespace).await?;
            histories.of(&key).await?.records().into_iter().filter(is_recent).collect()
        }
        (Some(namespace), None) => {
            caller.require_in(&rights, &namespace).await?;
            histories.list(Some(&namespace), is_recent).await?
        }
        (None, _) => {
            let mut records = histories.list(None, is_recent).await?;
            for right in rights {
                visibility::retain(&mut records, &caller, right, |record| &record.namespace).await?;
            }
            records
        }
    }))
}

pub async fn resources(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    Json(ResourceQuery { namespace, pattern }): Json<ResourceQuery>,
) -> Reply<Json<FoundResources>> {
    let pattern = Pattern::new(&pattern).map_err(Failure::malformed)?;
    if let Some(namespace) = &namespace {
        caller.require_in(&[Right::ListObjects, Right::State], namespace).await?;
    }
    let mut entries = console.fleet.visible_to(&caller).await?;
    entries.retain(|entry| namespace.as_ref().is_none_or(|namespace| *namespace == entry.key.namespace));
    console.resources.find(&caller, entries, pattern).await.map(Json)
}
