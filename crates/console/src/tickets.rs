//! Issuing tickets to other consoles, and listing this fleet for them.
//!
//! A ticket has no credential in it. It names a session, and has the key to a copy of that session's proof, which stays
//! in the session's Lease. So the ticket ends with the session, and each use is checked as the person's own requests are.

use std::time::Duration;

use axum::{
    Extension, Json,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
    response::IntoResponse,
};
use nigari_api::Time;
use nigari_client::sessions::Handle;
use nigari_model::links::ConsoleUrl;
use nigari_util::{clock, digest, random};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::{
    Console,
    failure::{Failure, Reply},
    guard, pages,
    peers::{CALLBACK_PATH, listing::Listing},
    rights::Visitor,
};

const CODE_LIFETIME: Duration = Duration::from_secs(2 * 60);
const CODE_PURPOSE: &str = "code for a ticket";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The address of the console that asks.
    console: String,
    /// The SHA-256 digest of that console's verifier.
    challenge: String,
}

impl Request {
    fn asker(&self) -> Reply<ConsoleUrl> {
        let is_whole = self.challenge.len() == 64 && self.console.len() <= 300;
        let asker = self.console.parse().ok().filter(|_| is_whole);
        asker.ok_or_else(|| Failure::malformed("The link is incomplete. Use Connect on the other console's fleet."))
    }
}

#[derive(Serialize, Deserialize)]
struct Code {
    ticket: String,
    challenge: String,
    expiry: Time,
}

impl Code {
    fn redeem(self, verifier: &str, now: Time) -> Option<String> {
        let is_asker = digest::sha256(verifier).as_bytes().ct_eq(self.challenge.as_bytes());
        (bool::from(is_asker) && now < self.expiry).then_some(self.ticket)
    }
}

/// A console that this console lists as a peer gets its ticket at once. For any other, the person must confirm.
pub async fn ask(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(request): Query<Request>,
) -> Reply {
    let asker = request.asker()?;
    match console.peers.at(&asker) {
        Some(_) => confirm(State(console), Extension(visitor), Query(request)).await,
        None => Ok(pages::grant::question(&visitor, &asker).into_response()),
    }
}

pub async fn confirm(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(request): Query<Request>,
) -> Reply {
    let asker = request.asker()?;
    let own = console.url.as_ref().ok_or_else(|| {
        Failure::not_connected("This console does not know its own address. An administrator can set console.url.")
    })?;
    // A console has one slot in a session, so connecting again replaces its ticket.
    let (session, slot) = (Handle::of(&visitor.form_token), format!("{:.16}", digest::sha256(asker.origin())));
    let secret = random::random_hex::<32>();
    let proof = console.jar.seal_with(&secret, &slot_name(&slot), &visitor.proof)?;
    console.sessions.attach(&session, &slot_name(&slot), &proof).await.map_err(Failure::fault)?;
    let ticket = format!("{}.{slot}.{secret}", session.as_str());
    let code = Code { ticket, challenge: request.challenge, expiry: clock::now() + CODE_LIFETIME };
    let code = console.jar.seal_with("", CODE_PURPOSE, &code)?;
    let pairs = [("from", own.origin()), ("code", &code)];
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let back = asker.join(&format!("{CALLBACK_PATH}?{query}"));
    tracing::info!(user = ?visitor.name(), to = asker.origin(), "a ticket for the fleet was issued");
    // The pages' policy keeps a browser from following a redirect to another site after a form, such as the sign-in.
    Ok(([("refresh", format!("0; url={back}"))], pages::grant::way_back(&visitor, &asker, &back)).into_response())
}

fn slot_name(slot: &str) -> String {
    format!("proof for {slot}")
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")
}

/// Takes a code and its verifier.
pub async fn exchange(State(console): State<Console>, headers: HeaderMap) -> Result<String, StatusCode> {
    let ticket = || {
        let (code, verifier) = bearer(&headers)?.split_once('.')?;
        console.jar.open_with::<Code>("", CODE_PURPOSE, code)?.redeem(verifier, clock::now())
    };
    ticket().ok_or(StatusCode::UNAUTHORIZED)
}

/// The only handler that takes a ticket.
pub async fn list_fleet(State(console): State<Console>, headers: HeaderMap) -> Reply {
    Ok(match holder(&console, bearer(&headers).unwrap_or_default()).await? {
        Some(visitor) => {
            let (objects, sets) =
                tokio::try_join!(console.fleet.visible_to(&visitor), console.fleet.sets_visible_to(&visitor))?;
            Json(Listing::of(objects, sets)).into_response()
        }
        None => StatusCode::UNAUTHORIZED.into_response(),
    })
}

async fn holder(console: &Console, ticket: &str) -> Reply<Option<Visitor>> {
    let [session, slot, secret] = Vec::from_iter(ticket.splitn(3, '.'))[..] else { return Ok(None) };
    let Some(session) = Handle::parse(session) else { return Ok(None) };
    let (stored, name) = (console.sessions.attachments(&session, clock::now()).await, slot_name(slot));
    match stored.map_err(Failure::fault)?.get(&name).and_then(|text| console.jar.open_with(secret, &name, text)) {
        Some(proof) => guard::visitor_with(console, proof, String::new()).await,
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_gives_its_ticket_only_to_its_verifier_and_in_time() {
        let now = clock::now();
        let code = || Code { ticket: "t".into(), challenge: digest::sha256("mine"), expiry: now + CODE_LIFETIME };
        assert_eq!(code().redeem("mine", now).as_deref(), Some("t"));
        assert_eq!([code().redeem("other", now), code().redeem("mine", now + CODE_LIFETIME)], [None, None]);
    }
}
