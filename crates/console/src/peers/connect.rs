//! Getting a ticket from a peer, for the session here.

use std::time::Duration;

use axum::{
    Extension,
    extract::{Query, State},
    response::Redirect,
};
use nigari_client::sessions::Handle;
use nigari_util::digest;
use serde::Deserialize;

use super::{CallError, GRANT_PATH, Peer, TICKET_PATH};
use crate::{
    Console,
    failure::{Failure, Reply},
    rights::Visitor,
};

const EXCHANGE_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_TICKET: usize = 500;

/// It differs for each session and peer, so a code is of use only to the session that asked for it, at that peer.
fn verifier(console: &Console, visitor: &Visitor, peer: &Peer) -> String {
    console.jar.derive(&visitor.form_token, &format!("verifier for {}", peer.url.origin()))
}

/// The peer's page at which the visitor connects it.
pub fn address(console: &Console, visitor: &Visitor, peer: &Peer) -> String {
    let own = console.url.as_ref().map_or("", |url| url.origin());
    let pairs = [("console", own), ("challenge", &digest::sha256(verifier(console, visitor, peer)))];
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    peer.url.join(&format!("{GRANT_PATH}?{query}"))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Callback {
    /// The peer names itself, so that one peer cannot have another peer's code sent to it.
    from: String,
    code: String,
}

pub async fn finish(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(Callback { from, code }): Query<Callback>,
) -> Reply<Redirect> {
    let peer = from.parse().ok().and_then(|url| console.peers.at(&url)).ok_or_else(|| {
        Failure::malformed(
            "The answer is from no peer of this console. A peer's url in console.peers must equal its own console.url.",
        )
    })?;
    let failed = |why: &str| Failure::not_connected(format!("The console of {} {why}.", peer.name));
    let bearer = format!("{code}.{}", verifier(&console, &visitor, peer));
    let ticket =
        console.peers.call(peer, TICKET_PATH, &bearer, EXCHANGE_DEADLINE).await.map_err(|error| match error {
            CallError::Unauthorized => {
                failed("refuses the code, which has expired or is for another session. Connect again")
            }
            CallError::Failed(why) => failed(&format!("{why}. The controller's pods must reach {}", peer.url.origin())),
        })?;
    let is_ticket = |text: &String| text.len() <= LONGEST_TICKET && text.bytes().all(|byte| byte.is_ascii_graphic());
    let ticket = String::from_utf8(ticket).ok().filter(is_ticket).ok_or_else(|| failed("sends no ticket"))?;
    let name = peer.ticket_name();
    let sealed = console.jar.seal_with(&visitor.form_token, &name, &ticket)?;
    console.sessions.attach(&Handle::of(&visitor.form_token), &name, &sealed).await.map_err(Failure::fault)?;
    Ok(Redirect::to(&format!("/#cluster-{}", peer.name)))
}
