//! Exchanging an identity proof for a ticket, and finding the caller from the ticket.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, Request, State},
    http::StatusCode,
    middleware::Next,
    response::Response,
};
use k8s_openapi::api::authentication::v1::UserInfo;
use kube::{Api, ResourceExt, api::PostParams};
use nigari_api::{
    Time,
    identity_proof::{self, IdentityProof, IdentityProofSpec},
    names,
};
use nigari_client::controller::wire;
use nigari_util::{clock, random};
use serde::{Deserialize, Serialize};

use crate::{
    Console,
    failure::{Failure, Reply},
    session::Sealed,
};

/// A proof is used at once. The time is generous, because it compares the API server's clock with the controller's.
const PROOF_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// A ticket goes into the head of a request, which the listener limits to 32 KiB.
const TICKET_BYTES: usize = 28 << 10;

/// RBAC is asked at each call, so a ticket outlives only a change of the caller's groups.
#[derive(Serialize, Deserialize)]
struct Ticket(UserInfo);

impl Sealed for Ticket {
    const NAME: &str = "nigari-command-line";
    const LIFETIME: Duration = Duration::from_secs(5 * 60);
}

pub async fn check_namespace(State(console): State<Console>, Path(namespace): Path<String>) -> Reply<Json<()>> {
    proofs_in(&console, &namespace).map(|_| Json(()))
}

fn proofs_in(console: &Console, namespace: &str) -> Reply<Api<IdentityProof>> {
    match names::is_name(namespace) && console.namespaces.cover(namespace) {
        true => Ok(console.store.api(namespace)),
        false => Err(Failure::missing("nigari does not serve this namespace: give -n with one that it serves")),
    }
}

pub async fn exchange_proof(
    State(console): State<Console>,
    Path(namespace): Path<String>,
    Json(secret): Json<String>,
) -> Reply<Json<String>> {
    let (proofs, name, now) = (proofs_in(&console, &namespace)?, identity_proof::name_for(&secret), clock::now());
    let unusable = || Failure::denied("The identity proof is missing or has expired: run the command again");
    // Only one deletion succeeds, so a proof gives one ticket.
    let proof = proofs.get_opt(&name).await.map_err(Failure::fault)?.ok_or_else(unusable)?;
    let (deleted, ()) = tokio::try_join!(
        async { proofs.delete_opt(&name, &Default::default()).await.map_err(Failure::fault) },
        check_policy_is_enforced(&proofs),
    )?;
    tokio::spawn(remove_expired(proofs, now));
    if deleted.is_none() || has_expired(&proof, now) {
        return Err(unusable());
    }
    let IdentityProofSpec { username, uid, groups, extra } = proof.spec;
    let uid = Some(uid).filter(|uid| !uid.is_empty());
    let user = UserInfo { username: Some(username), uid, groups: Some(groups), extra: Some(extra) };
    let ticket = console.jar.ticket(&Ticket(user), now).filter(|ticket| ticket.len() <= TICKET_BYTES);
    ticket.map(Json).ok_or_else(|| Failure::denied("You have more than 20 KB of groups: use the console"))
}

/// Without the admission policy, anyone could write any name into a proof. So a false proof must be refused, in a dry
/// run in the same namespace.
async fn check_policy_is_enforced(proofs: &Api<IdentityProof>) -> Reply<()> {
    let spec = IdentityProofSpec { username: "nigari:nobody".into(), ..Default::default() };
    let false_proof = IdentityProof::new(&random::random_hex::<32>(), spec);
    match proofs.create(&PostParams { dry_run: true, ..Default::default() }, &false_proof).await {
        Err(kube::Error::Api(refusal)) if refusal.message.contains(identity_proof::POLICY) => Ok(()),
        Err(error) => Err(Failure::fault(error)),
        Ok(_) => Err(Failure::denied(format!(
            "The admission policy {} is not enforced, so the controller cannot tell who you are: see the chart value \
             admissionPolicy.enabled",
            identity_proof::POLICY
        ))),
    }
}

fn has_expired(proof: &impl ResourceExt, now: Time) -> bool {
    let created = proof.creation_timestamp().and_then(|time| Time::from_timestamp(time.0.as_second(), 0));
    created.is_none_or(|created| created + PROOF_LIFETIME < now)
}

/// A command that was interrupted leaves its proof.
async fn remove_expired(proofs: Api<IdentityProof>, now: Time) -> nigari_store::Result<()> {
    for proof in proofs.list_metadata(&Default::default()).await?.iter().filter(|proof| has_expired(*proof, now)) {
        nigari_store::remove(&proofs, &proof.name_any()).await?;
    }
    Ok(())
}

pub async fn require_ticket(State(console): State<Console>, mut request: Request, next: Next) -> Reply<Response> {
    let text = request.headers().get(wire::TICKET_HEADER).and_then(|value| value.to_str().ok());
    let Some(Ticket(user)) = text.and_then(|text| console.jar.open_ticket(text, clock::now())) else {
        return Err(Failure { status: StatusCode::UNAUTHORIZED, ..Failure::denied("The call has no valid ticket") });
    };
    request.extensions_mut().insert(console.caller(user));
    Ok(next.run(request).await)
}
