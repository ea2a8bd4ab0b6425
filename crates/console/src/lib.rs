//! The web console, and the calls that give the command line the same rights. Sessions are stored in the cluster, so
//! any replica can serve any request.
//!
//! The console reads with the controller's credentials, so each handler calls [`Caller::require`] or [`Caller::may`]
//! first. It writes with the user's identity, through [`Visitor::user_client`].

mod actions;
mod assets;
mod command_line;
mod credentials;
mod failure;
mod fleet;
mod guard;
mod oidc;
mod pages;
mod peers;
mod resources;
mod rights;
mod session;
mod sign_in;
mod summaries;
mod tickets;
mod visibility;

use std::sync::Arc;

use axum::{
    Router, middleware,
    routing::{get, post},
};
use k8s_openapi::api::authentication::v1::UserInfo;
use nigari_client::{NigariClient, StoredData, sessions::Sessions};
use nigari_model::{links::ConsoleUrl, namespaces::Namespaces};
use nigari_store::Store;

use crate::{
    failure::Failure, fleet::Fleet, oidc::IdentityProvider, peers::Peers, resources::ResourceIndex, rights::Caller,
    session::Jar,
};

#[derive(Clone, clap::Args)]
#[group(id = "console")]
pub struct Options {
    /// Where the console listens. Without it there is none.
    #[arg(long)]
    pub console_addr: Option<std::net::SocketAddr>,
    /// Where people reach the console. Comments and commit statuses then link to it.
    #[arg(long, requires = "console_addr", overrides_with = "console_url")]
    pub console_url: Option<ConsoleUrl>,
    /// Where the command line reaches the controller, through the API server. Without it, the command line reads Secrets.
    #[arg(long)]
    pub command_line_addr: Option<std::net::SocketAddr>,
    /// Another cluster's console, whose fleet this one lists, as JSON with `name`, `url` and perhaps `allowHTTP`. It can
    /// be repeated.
    #[arg(long, value_name = "JSON", requires = "console_url")]
    console_peer: Vec<peers::Peer>,
    #[command(flatten)]
    oidc: oidc::Options,
}

struct Shared {
    store: Store,
    namespaces: Namespaces,
    client: NigariClient,
    fleet: Fleet,
    resources: ResourceIndex,
    jar: Jar,
    sessions: Sessions,
    peers: Peers,
    url: Option<ConsoleUrl>,
    /// Without an identity provider, users sign in with Kubernetes tokens.
    identity_provider: Option<IdentityProvider>,
}

type Console = Arc<Shared>;

impl Shared {
    fn caller(&self, user: UserInfo) -> Caller {
        Caller { user, client: self.store.client(), namespaces: self.namespaces.clone() }
    }
}

pub struct Routers {
    pub console: Router,
    pub command_line: Router,
}

pub fn routers(store: Store, namespaces: Namespaces, options: &Options) -> anyhow::Result<Routers> {
    let url = options.console_url.clone();
    let identity_provider = IdentityProvider::new(&options.oidc, url.as_ref())?;
    // The key depends on how claims map to user names, so changing the mapping ends all sessions.
    let key = store.keys().digest("console cookies", options.oidc.naming().as_bytes());
    let jar = Jar::new(key.as_bytes(), url.as_ref().is_some_and(|url| url.origin().starts_with("https:")))?;
    let client = NigariClient { kube: store.client(), stored_data: StoredData::Store(store.clone().into()) };
    let fleet = Fleet::new(store.client(), namespaces.clone());
    let sessions = Sessions::new(store.client(), store.controller_namespace());
    let peers = Peers::new(&options.console_peer)?;
    let resources = ResourceIndex::new(store.clone());
    let shared =
        Arc::new(Shared { store, namespaces, client, fleet, resources, jar, sessions, peers, url, identity_provider });
    Ok(Routers { console: pages_router(shared.clone()), command_line: command_line::router(shared) })
}

fn pages_router(console: Console) -> Router {
    let signed_in = Router::new()
        .route("/", get(pages::fleet::show))
        .route("/graph", get(pages::graph::show))
        .route("/terraforms/{namespace}/{name}", get(pages::object::show).post(actions::on_object))
        .route("/runs/{namespace}/{name}", get(pages::run::show).post(actions::on_run))
        .route("/runs/{namespace}/{name}/log", get(pages::log::show))
        .route("/sets/{namespace}/{name}", get(pages::set::show))
        .route("/sets/{namespace}/{name}/stages/{stage}", get(pages::stage::show).post(actions::on_stage))
        .route(peers::GRANT_PATH, get(tickets::ask).post(tickets::confirm))
        .route(peers::CALLBACK_PATH, get(peers::connect::finish))
        .route("/history", get(pages::all_history::show))
        .route("/history/{namespace}/{name}", get(pages::history::show))
        .route("/sign-out", post(sign_in::sign_out))
        .fallback(async || Failure::missing("There is no page at this address."))
        .layer(middleware::from_fn_with_state(console.clone(), guard::require_session));
    Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::with_token))
        .route("/sign-in/start", get(sign_in::start))
        .route(oidc::CALLBACK, get(sign_in::finish))
        .route(peers::TICKET_PATH, get(tickets::exchange))
        .route(peers::FLEET_PATH, get(tickets::list_fleet))
        .route("/assets/{name}", get(assets::serve))
        .merge(signed_in)
        .layer(middleware::from_fn_with_state(console.clone(), guard::protect))
        .with_state(console)
}
