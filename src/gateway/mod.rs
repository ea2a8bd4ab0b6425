//! The gateway: the HTTP API that runners call. The gateway is stateless, so a restart costs a runner only a retry.

mod auth;
pub mod bucket;
mod files;
mod job;
pub mod mirror;
mod moved;
mod report;
mod state;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{
        HeaderValue, StatusCode, Uri,
        header::{CONNECTION, CONTENT_TYPE},
    },
    middleware::{Next, from_fn, from_fn_with_state, map_response},
    response::{IntoResponse, Response},
    routing::{get, post, put},
};
use nigari_api::{conditions::Problem, reason::Reason};
use nigari_model::spec::git::{GitSource, Proxy};
use nigari_protocol::route;
use nigari_source::{Credentials, Sources};
use nigari_store::{ReadFrom, Store};

use self::mirror::Mirror;

/// Only the body of `bind` is read before the caller is authenticated.
const BIND_BYTES: usize = 1_024;
const BIND_TIME: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Gateway {
    pub store: Store,
    pub sources: Sources,
    pub mirror: Arc<Mirror>,
    pub git_credentials: Arc<GitCredentials>,
    /// A file, which the kubelet rewrites when its ConfigMap changes.
    pub ca_bundle: Option<std::path::PathBuf>,
    pub is_leader: Arc<AtomicBool>,
}

/// Makes Git's credentials from a Secret's name and data. For a GitHub App this needs a forge client.
type GitCredentials =
    dyn Fn(&str, &nigari_store::Data, &GitSource, Option<Proxy>) -> Result<Credentials, String> + Send + Sync;

impl Gateway {
    pub fn router(self) -> Router {
        let at = |route| route::path("{namespace}", "{run}", route);
        let by_leader = || from_fn_with_state(self.clone(), yield_to_leader);
        // The leader's cache has each write by which the leader takes a run from its runner. A call may use the cache if
        // it changes neither the run nor the state's content, and if no earlier phase of the run would refuse it.
        let cached = || Extension(ReadFrom::Cache);
        Router::new()
            .route(
                &at(route::BIND),
                post(job::bind).layer((DefaultBodyLimit::max(BIND_BYTES), from_fn(within_bind_time))),
            )
            .route(&at(route::SOURCE), get(files::source).layer((by_leader(), cached())))
            .route(&at(route::PROVIDER), get(mirror::routes::provider).layer((by_leader(), cached())))
            .route(&at(route::ENGINE), get(mirror::routes::engine).layer((by_leader(), cached())))
            .route(&at(route::ENGINE_VERSIONS), get(mirror::routes::engine_versions).layer((by_leader(), cached())))
            .route(
                &at(route::REPACKED_PROVIDERS),
                get(mirror::routes::repacked_providers).layer((by_leader(), cached())),
            )
            .route(&at(route::REPACKED_PROVIDER), get(mirror::routes::repacked_provider).layer((by_leader(), cached())))
            .route(
                &at(route::STATE),
                get(state::get)
                    .layer(cached())
                    .put(state::put)
                    .layer(DefaultBodyLimit::max(nigari_protocol::STATE_LIMIT)),
            )
            .route(&at(route::UNSAVED), put(state::put_unsaved))
            .route(&at(route::SECRETS_IN_STATE), put(state::put_secrets).layer(cached()))
            .route(&at(route::MOVED), get(moved::get))
            .route(&at(route::PLAN), put(files::put_plan).layer(cached()).get(files::plan))
            .route(&at(route::READABLE_PLAN), put(files::put_readable_plan).layer(cached()))
            .route(&at(route::LOG), put(files::put_log).layer(cached()))
            .route(&at(route::JOURNAL), put(files::put_journal))
            .route(&at(route::DIFF), put(files::put_diff))
            .route(&at(route::REPORT), post(report::report))
            .route(&at(route::INSTRUCTION), get(report::get_instruction).layer(cached()))
            .fallback(unknown_call)
            .layer((
                DefaultBodyLimit::max(nigari_protocol::BODY_LIMIT),
                map_response(close_unless_served),
                map_response(explain_rejection),
            ))
            .with_state(self)
    }
}

async fn within_bind_time(request: Request, next: Next) -> Reply<Response> {
    tokio::time::timeout(BIND_TIME, next.run(request)).await.map_err(|_| Refusal::later("The call took too long"))
}

/// The leader has sources, providers and engines on disk. A follower would have to fetch them, and the server may be
/// down or have dropped them by now.
async fn yield_to_leader(State(gateway): State<Gateway>, request: Request, next: Next) -> Response {
    if request.headers().contains_key(nigari_protocol::LEADER_ONLY_HEADER) && !gateway.is_leader.load(Relaxed) {
        return (StatusCode::NO_CONTENT, [(CONNECTION, "close")]).into_response();
    }
    next.run(request).await
}

/// An unauthenticated caller cannot keep its connection, and a runner's next attempt may reach a replica that can serve
/// it.
async fn close_unless_served(mut response: Response) -> Response {
    if !response.status().is_success() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// A runner retries a call whose 4xx has no [`Problem`], and the router's own rejections have none. A rejection's text
/// is dropped, as it can quote the request.
async fn explain_rejection(response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error() || response.headers().get(CONTENT_TYPE).is_some_and(|it| it == "application/json") {
        return response;
    }
    let message =
        format!("The gateway cannot read the call ({status}): check that the runner's image is of its release");
    Refusal(status, Problem::new(Reason::RunnerFailed, message)).into_response()
}

async fn unknown_call(uri: Uri) -> Refusal {
    let what =
        if uri.path().split('/').nth(1) == Some(nigari_protocol::VERSION) { "call" } else { "version of the protocol" };
    let message = format!(
        "The gateway is nigari {}, speaks {}, and does not know this {what}: use a runner image of that release",
        env!("CARGO_PKG_VERSION"),
        nigari_protocol::VERSION
    );
    Refusal(StatusCode::NOT_FOUND, Problem::new(Reason::RunnerFailed, message))
}

/// A 4xx is final, and the runner retries any other error.
pub struct Refusal(StatusCode, Problem);

type Reply<T> = Result<T, Refusal>;

impl Refusal {
    fn denied(why: &str) -> Self {
        Self(StatusCode::FORBIDDEN, Problem::new(Reason::AccessDenied, why))
    }

    fn later(why: impl ToString) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, Problem::new(Reason::RunnerFailed, why.to_string()))
    }

    fn unusable(reason: Reason, why: impl ToString) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, Problem::new(reason, why.to_string()))
    }
}

impl From<nigari_store::Error> for Refusal {
    fn from(error: nigari_store::Error) -> Self {
        error.refusal().map_or_else(|| Self::later(&error), |why| Self::unusable(Reason::RunnerFailed, why))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_4xx_has_a_problem_and_none_quotes_the_request() {
        let problem = async |response: Response| {
            let body = axum::body::to_bytes(explain_rejection(response).await.into_body(), 1_000).await.unwrap();
            serde_json::from_slice::<Problem>(&body).unwrap().message
        };
        let rejected = problem((StatusCode::PAYLOAD_TOO_LARGE, "hunter2").into_response()).await;
        assert!(rejected.contains("413") && !rejected.contains("hunter2"));
        assert_eq!(problem(Refusal::denied("No").into_response()).await, "No");
    }
}
