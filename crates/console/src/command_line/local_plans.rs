//! Receiving a working copy for a local plan.
//!
//! The request goes into the object's status, which only the controller can write. With an annotation, whoever may edit
//! the object could claim another sender, or name files that are not theirs.

use axum::{
    Extension, Json,
    body::Bytes,
    extract::{FromRequest, Path, Request, State},
};
use nigari_api::{local_plans::LocalPlan, names::ObjectKey};
use nigari_model::local_plans;
use nigari_store::BlobKind;
use nigari_util::clock;

use crate::{
    Console,
    failure::{Failure, Reply},
    rights::{Caller, Right},
};

/// The leader writes the status too.
const ATTEMPTS: usize = 10;

/// Returns the plan's number.
pub async fn add(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    Path((namespace, name)): Path<(String, String)>,
    request: Request,
) -> Reply<Json<u64>> {
    let key = ObjectKey::new(namespace, name);
    caller.require(Right::LocalPlan, &key).await?;
    let packed = Bytes::from_request(request, &()).await.ok().filter(|packed| !packed.is_empty());
    let packed = packed.ok_or_else(|| Failure::malformed("The working copy is too large, or did not arrive"))?;
    let mut stored = None;
    for _ in 0..ATTEMPTS {
        let object = console.client.object(&key).await?;
        local_plans::check(&object).map_err(Failure::refused)?;
        let mut status = object.status.clone().unwrap_or_default();
        let mut planning = console.client.runs(&object).await?;
        planning.retain(|run| run.status().is_planning());
        let has_ended = |plan: &LocalPlan| match &plan.run {
            Some(run) => planning.iter().all(|other| other.id() != run.uid),
            None => plan.problem.is_some(),
        };
        // Nothing is stored for a request that will be refused, since only the end of a plan removes files.
        let add_with = |files: &_, all: &mut _| local_plans::add(all, (caller.name(), files, clock::now()), has_ended);
        add_with(&Default::default(), &mut status.local_plans.clone()).map_err(Failure::refused)?;
        let files = match stored.take() {
            Some(files) => files,
            None => console.store.blobs.put(BlobKind::WorkingCopy, &key, &packed).await?,
        };
        let number = add_with(&files, &mut status.local_plans).map_err(Failure::refused)?;
        match nigari_store::replace_status(&console.store.api(&key.namespace), &object, &status).await {
            Err(error) if error.is_conflict() => stored = Some(files),
            written => return written.map(|_| Json(number)).map_err(Failure::from),
        }
    }
    Err(Failure::refused("The object keeps changing: try again"))
}
