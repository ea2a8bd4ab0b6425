//! What the command line asks of the controller. Each handler checks the rights that the console's page does.
//!
//! These calls have a port of their own, because access through the API server's proxy covers a whole port. Any pod can
//! reach that port too, so only a ticket says who is calling.

mod local_plans;
mod reads;
mod sign_in;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use nigari_client::controller::wire;
use nigari_model::local_plans::WORKING_COPY_LIMIT;

use crate::{Console, failure::Failure};

const QUERY_BYTES: usize = 8 << 10;

pub fn router(console: Console) -> Router {
    let of_run = |part| wire::of_run("{namespace}", "{name}", "{uid}", part);
    let of_object = |part| wire::of_object("{namespace}", "{name}", part);
    Router::new()
        .route(&of_run("diff"), get(reads::diff))
        .route(&of_run("text"), get(reads::plan_text))
        .route(&of_run("log"), get(reads::log))
        .route(&of_object("outputs"), get(reads::outputs))
        .route(&of_object("state"), get(reads::state))
        .route(&of_object("local-plans"), post(local_plans::add).layer(DefaultBodyLimit::max(WORKING_COPY_LIMIT)))
        .route(wire::HISTORY, post(reads::history))
        .route(wire::RESOURCES, post(reads::resources))
        .route_layer(middleware::from_fn_with_state(console.clone(), sign_in::require_ticket))
        .route(&wire::sign_in("{namespace}"), get(sign_in::check_namespace).post(sign_in::exchange_proof))
        .fallback(async || Failure::missing("The controller is of an older release, which lacks this call"))
        .layer((DefaultBodyLimit::max(QUERY_BYTES), middleware::map_response(explain)))
        .with_state(console)
}

/// A rejection by the router has no [`Failure`], and its text is dropped, as it can quote the request.
async fn explain(mut response: Response) -> Response {
    let status = response.status();
    if status.is_success() {
        return response;
    }
    let message = response.extensions_mut().remove::<Failure>().map_or_else(
        || format!("The controller cannot read the call ({status}): compare the releases with `nigari version`"),
        |failure| failure.message,
    );
    (status, [(wire::REFUSAL_HEADER, "true"), ("connection", "close")], message).into_response()
}
