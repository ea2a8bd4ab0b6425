//! Handing the resources of a move from the source's run to the destination's runner.

use axum::{Json, extract::State};
use nigari_api::{reason::Reason, run::TerraformRun, run_status::Phase};
use nigari_core::state_operation::moves;
use nigari_protocol::{MovedResources, SavedOperation};
use nigari_store::BlobKind;
use nigari_util::gzip;

use super::{
    Gateway, Refusal, Reply,
    auth::{Caller, Writer},
    files::require,
};

/// The one route that reads from another object's run. That run must name the caller's object as its destination.
pub async fn get(State(gateway): State<Gateway>, Writer(Caller { run, .. }): Writer) -> Reply<Json<MovedResources>> {
    require(&run, &[Phase::Planning])?;
    // One answer for every mismatch, so that another namespace cannot be probed.
    let not_offered = || {
        let message = "The source has no waiting run that moves these resources to this object: start the move again";
        Refusal::unusable(Reason::StateOperationFailed, message)
    };
    let source = run.spec.inputs.state_operation.as_ref().and_then(|operation| operation.other.as_ref());
    let (source, named) = source.and_then(|it| Some((it, it.run.as_ref()?))).ok_or_else(not_offered)?;
    let found = match gateway.store.api::<TerraformRun>(&source.namespace).get_opt(&named.name).await {
        Err(error) if nigari_store::is_forbidden(&error) => None,
        found => found?,
    };
    let offer = found.filter(|out| out.status().phase == Phase::Planned && moves::are_halves(out, &run));
    let saved = offer.as_ref().and_then(|out| out.status().saved_plan.as_ref()).ok_or_else(not_offered)?;
    let packed = gateway.store.blobs.get(BlobKind::Plan, &source.key(), saved).await?;
    let parse = move || serde_json::from_slice::<SavedOperation>(&gzip::unpack(&packed).ok()?).ok()?.moved;
    tokio::task::spawn_blocking(parse).await.map_err(Refusal::later)?.map(Json).ok_or_else(not_offered)
}
