//! What runners call. It remembers nothing, so a restart costs a runner only a retry.

mod auth;
mod files;
mod job;
mod report;
mod state;

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post, put},
};
use axum_server::{
    Handle,
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};

use crate::{
    api::{
        conditions::{Problem, reason},
        git::GitSource,
    },
    protocol::{self, route},
    source::{Credentials, Sources},
    store::{self, Store},
};

#[derive(Clone)]
pub struct Gateway {
    pub store: Store,
    pub sources: Sources,
    pub git_credentials: Arc<GitCredentials>,
}

/// Makes Git's credentials from a Secret's name and data. For a GitHub App that takes a forge client.
type GitCredentials = dyn Fn(&str, &store::Data, &GitSource) -> Result<Credentials, String> + Send + Sync;

impl Gateway {
    /// `host` is the name by which runners reach it.
    pub async fn serve(self, address: SocketAddr, host: &str, handle: Handle<SocketAddr>) -> anyhow::Result<()> {
        let (certificate, key) = self.store.keys().server_identity(host)?;
        let tls = RustlsConfig::from_pem(certificate.into_bytes(), key.into_bytes()).await?;
        let at = |route| route::path("{namespace}", "{run}", route);
        let router = Router::new()
            // Its body is read before the caller is known.
            .route(&at(route::BIND), post(job::bind).layer(DefaultBodyLimit::max(1_024)))
            .route(&at(route::SOURCE), get(files::source))
            .route(&at(route::STATE), get(state::get).put(state::put))
            .route(&at(route::PLAN), get(files::plan).put(files::put_plan))
            .route(&at(route::READABLE_PLAN), put(files::put_readable_plan))
            .route(&at(route::LOG), put(files::put_log))
            .route(&at(route::JOURNAL), put(files::put_journal))
            .route(&at(route::REPORT), post(report::report))
            .route(&at(route::VERDICT), get(report::verdict))
            .layer(DefaultBodyLimit::max(protocol::BODY_LIMIT))
            .with_state(self);
        let server = axum_server::bind(address).acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor));
        Ok(server.handle(handle).serve(router.into_make_service()).await?)
    }
}

/// A 4xx is final, and the runner tries anything else again.
pub struct Refusal(StatusCode, Problem);

type Reply<T> = Result<T, Refusal>;

impl Refusal {
    fn denied(why: &str) -> Self {
        Self(StatusCode::FORBIDDEN, Problem::new(reason::ACCESS_DENIED, why))
    }

    fn later(why: impl ToString) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, Problem::new(reason::RUNNER_FAILED, why.to_string()))
    }

    fn unusable(reason: &str, why: impl ToString) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, Problem::new(reason, why.to_string()))
    }
}

impl From<store::Error> for Refusal {
    fn from(error: store::Error) -> Self {
        error.refusal().map_or_else(|| Self::later(&error), |why| Self::unusable(reason::RUNNER_FAILED, why))
    }
}

impl From<kube::Error> for Refusal {
    fn from(error: kube::Error) -> Self {
        Self::later(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        tracing::debug!(status = %self.0, "refused a runner: {}", self.1);
        (self.0, Json(self.1)).into_response()
    }
}
