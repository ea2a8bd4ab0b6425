//! Webhooks. One only hastens a poll, so nothing in its body is trusted beyond the name of a repository.

use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::{HeaderMap, StatusCode},
    routing::post,
};

use super::Planner;
use crate::{forge::webhook, source::Sources};

/// The body is read before its sender is known. A larger one is refused, and polling finds what it told.
const BODY_LIMIT: usize = 5 << 20;

impl Planner {
    pub fn webhooks(&self, sources: Sources, secret: String) -> Router {
        let planner = self.clone();
        let receive = async move |headers: HeaderMap, body: Bytes| {
            if !webhook::verify(&headers, &body, secret.as_bytes()) {
                return (
                    StatusCode::UNAUTHORIZED,
                    "The signature is wrong: use the token in the Secret nigari-webhook.\n",
                );
            }
            let Some(hook) = webhook::repository(&body) else {
                return (StatusCode::OK, "The event names no repository. Its content type must be application/json.\n");
            };
            sources.hasten(&hook.urls, &hook.path);
            planner.hasten(&hook.path);
            (StatusCode::ACCEPTED, "Polling now.\n")
        };
        Router::new().route("/hook", post(receive)).layer(DefaultBodyLimit::max(BODY_LIMIT))
    }
}
