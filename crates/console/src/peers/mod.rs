//! The fleets of other clusters' consoles.
//!
//! A person connects a peer once for each session. They sign in at the peer, which issues a ticket: a random value that
//! lists the peer's fleet as that person, does nothing else, and ends with their session there. No token and no user name
//! passes between consoles. `tickets.rs` has the peer's side.
//!
//! The browser carries only a code. This console exchanges the code for the ticket with a verifier that only it knows,
//! as in OAuth's PKCE, so no address in a log or a browser's history is of use to anyone.

mod answers;
pub mod connect;
pub mod listing;

use std::{str::FromStr, sync::Arc, time::Duration};

use futures::future::join_all;
use nigari_client::sessions::Handle;
use nigari_http::client::{self, BodyError, Timeouts, Tls};
use nigari_model::links::ConsoleUrl;
use reqwest::StatusCode;
use serde::Deserialize;
use tokio::sync::OnceCell;

pub use self::answers::Answer;
use self::{answers::LastAnswers, listing::Listing};
use crate::{
    Console,
    failure::{Failure, Reply},
    rights::Visitor,
};

/// The longest that a page waits for its peers, which are all asked at once.
const DEADLINE: Duration = Duration::from_millis(1_800);
const _: () = assert!(DEADLINE.as_millis() <= 2_000, "the docs promise that a peer delays a page by at most 2 s");
const ANSWER_BYTES: usize = 4 << 20;

// Consoles of different releases call each other, so these paths and their parameters stay.
pub const GRANT_PATH: &str = "/peers/grant";
pub const CALLBACK_PATH: &str = "/peers/callback";
pub const TICKET_PATH: &str = "/peers/v1/ticket";
pub const FLEET_PATH: &str = "/peers/v1/fleet";

#[derive(Clone, Debug)]
pub struct Peer {
    pub name: String,
    pub url: ConsoleUrl,
}

impl FromStr for Peer {
    type Err = String;

    fn from_str(json: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Given {
            name: String,
            url: String,
            #[serde(default, rename = "allowHTTP")]
            allow_http: bool,
        }
        let Given { name, url, allow_http } = serde_json::from_str(json).map_err(|error| error.to_string())?;
        nigari_api::names::check("the peer's name", &name)?;
        let url: ConsoleUrl = url.parse()?;
        match allow_http || url.origin().starts_with("https:") {
            true => Ok(Self { name, url }),
            false => Err("without TLS, anyone on the network can read the fleet: use https, or set allowHTTP".into()),
        }
    }
}

impl Peer {
    /// The name under which a session keeps this peer's ticket.
    fn ticket_name(&self) -> String {
        format!("ticket from {}", self.url.origin())
    }
}

/// What a peer has to show to one person.
pub enum PeerState {
    /// The person has not connected the peer, or their session there has ended.
    NotConnected,
    Current(Arc<Answer>),
    /// The peer gave no usable answer. `last` is its last answer to this person, if that is recent.
    Stale {
        why: String,
        last: Option<Arc<Answer>>,
    },
}

enum CallError {
    /// The peer does not accept the code or the ticket.
    Unauthorized,
    /// The text completes a sentence about the peer, and quotes nothing that the peer sent.
    Failed(String),
}

pub struct Peers {
    pub all: Vec<Peer>,
    http: OnceCell<reqwest::Client>,
    last: LastAnswers,
}

impl Peers {
    pub fn new(all: &[Peer]) -> anyhow::Result<Self> {
        for (index, peer) in all.iter().enumerate() {
            let is_repeated = all[..index].iter().any(|other| other.name == peer.name || other.url == peer.url);
            anyhow::ensure!(!is_repeated, "two peers have the name or the address of {}: remove one", peer.name);
        }
        Ok(Self { all: all.into(), http: OnceCell::new(), last: LastAnswers::default() })
    }

    pub fn at(&self, url: &ConsoleUrl) -> Option<&Peer> {
        self.all.iter().find(|peer| peer.url == *url)
    }

    async fn call(&self, peer: &Peer, path: &str, bearer: &str, deadline: Duration) -> Result<Vec<u8>, CallError> {
        let unreachable = |why: String| CallError::Failed(format!("cannot be reached: {why}"));
        let call = async {
            let build = || client::build(client::builder(Timeouts::default(), Tls::default()));
            let http = self.http.get_or_try_init(build).await.map_err(|error| unreachable(error.to_string()))?;
            let sent = http.get(peer.url.join(path)).bearer_auth(bearer).send().await;
            let mut response = sent.map_err(|error| unreachable(client::describe(error)))?;
            match response.status() {
                StatusCode::OK => {}
                StatusCode::UNAUTHORIZED => return Err(CallError::Unauthorized),
                status => return Err(CallError::Failed(format!("answers with the status {}", status.as_u16()))),
            }
            client::read_body(&mut response, ANSWER_BYTES).await.map(Vec::from).map_err(|error| match error {
                BodyError::TooLarge => CallError::Failed("sends too large an answer".into()),
                BodyError::Interrupted(error) => unreachable(client::describe(error)),
            })
        };
        let late = |_| CallError::Failed("does not answer in time".into());
        tokio::time::timeout(deadline, call).await.map_err(late)?
    }

    async fn state_of(&self, peer: &Peer, ticket: Option<String>) -> PeerState {
        let Some(ticket) = ticket else { return PeerState::NotConnected };
        let (now, key) = (nigari_util::clock::now(), format!("{} {ticket}", peer.url.origin()));
        let read = |body: Vec<u8>| match Listing::read(&body) {
            Some(listing) => Ok(Answer { listing, at: now, bytes: body.len() }),
            None => Err(CallError::Failed("sends an answer that is no fleet".into())),
        };
        match self.call(peer, FLEET_PATH, &ticket, DEADLINE).await.and_then(read) {
            Ok(answer) => PeerState::Current(self.last.keep(&key, answer)),
            Err(CallError::Unauthorized) => {
                self.last.forget(&key);
                PeerState::NotConnected
            }
            Err(CallError::Failed(why)) => PeerState::Stale { why, last: self.last.get(&key, now) },
        }
    }
}

/// Every peer, in the order of the settings.
pub async fn as_seen_by<'a>(console: &'a Console, visitor: &Visitor) -> Reply<Vec<(&'a Peer, PeerState)>> {
    if console.peers.all.is_empty() {
        return Ok(Vec::new());
    }
    let session = Handle::of(&visitor.form_token);
    let stored = console.sessions.attachments(&session, nigari_util::clock::now()).await.map_err(Failure::fault)?;
    let state_of = |peer: &'a Peer| {
        let name = peer.ticket_name();
        let ticket = stored.get(&name).and_then(|text| console.jar.open_with(&visitor.form_token, &name, text));
        async move { (peer, console.peers.state_of(peer, ticket).await) }
    };
    Ok(join_all(console.peers.all.iter().map(state_of)).await)
}

#[cfg(test)]
mod tests {
    use axum::{Router, http::HeaderMap, routing::get};

    use super::*;

    #[test]
    fn a_peer_needs_tls_a_bare_address_and_a_name_of_its_own() {
        let peer = |rest: &str| format!(r#"{{"name": "eu", {rest}}}"#).parse::<Peer>();
        assert!(peer(r#""url": "http://eu.test""#).unwrap_err().contains("allowHTTP"));
        assert!(peer(r#""url": "https://eu.test/below""#).is_err());
        let plain = peer(r#""url": "http://eu.test", "allowHTTP": true"#).unwrap();
        assert!(Peers::new(&[plain, peer(r#""url": "https://eu.test""#).unwrap()]).is_err());
    }

    #[tokio::test]
    async fn an_answer_that_is_too_large_or_no_fleet_makes_the_peer_stale() {
        nigari_http::choose_tls_provider();
        let answer = async |headers: HeaderMap| match headers["authorization"].to_str().unwrap() {
            "Bearer good" => (StatusCode::OK, r#"{"objects": []}"#.to_owned()),
            "Bearer large" => (StatusCode::OK, " ".repeat(ANSWER_BYTES + 1)),
            "Bearer page" => (StatusCode::OK, "<html>".into()),
            _ => (StatusCode::UNAUTHORIZED, String::new()),
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let peer =
            Peer { name: "eu".into(), url: format!("http://{}", listener.local_addr().unwrap()).parse().unwrap() };
        tokio::spawn(axum::serve(listener, Router::new().route(FLEET_PATH, get(answer))).into_future());
        let peers = Peers::new(&[]).unwrap();
        peers.http.set(client::builder(Timeouts::default(), Tls::default()).no_proxy().build().unwrap()).unwrap();
        let outcome = async |ticket: &str| match peers.state_of(&peer, Some(ticket.into())).await {
            PeerState::Current(_) => "current".into(),
            PeerState::NotConnected => "not connected".into(),
            PeerState::Stale { why, last } => last.map_or(why, |_| "another ticket's answer".into()),
        };
        assert_eq!(outcome("good").await, "current");
        assert_eq!(outcome("large").await, "sends too large an answer");
        assert_eq!(outcome("page").await, "sends an answer that is no fleet");
        assert_eq!(outcome("ended").await, "not connected");
    }
}
