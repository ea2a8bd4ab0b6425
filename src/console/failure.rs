//! Why a request has no page. The guards put it into the frame.

use axum::{
    Extension,
    http::StatusCode,
    response::{IntoResponse, Response},
};

use crate::{desk, store};

#[derive(Clone, Debug)]
pub struct Failure {
    pub status: StatusCode,
    pub title: &'static str,
    pub message: String,
}

pub type Reply<T = Response> = Result<T, Failure>;

impl Failure {
    pub fn missing(message: impl Into<String>) -> Self {
        Self { status: StatusCode::NOT_FOUND, title: "Not found", message: message.into() }
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self { status: StatusCode::FORBIDDEN, title: "Not allowed", message: message.into() }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self { status: StatusCode::CONFLICT, title: "Nothing was changed", message: message.into() }
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, title: "Not understood", message: message.into() }
    }

    /// The cause goes only to the log: it can name what the visitor may not see.
    pub fn fault(cause: impl std::fmt::Display) -> Self {
        tracing::warn!("the console cannot answer: {cause}");
        let message = "The cluster did not answer. Try again; if it lasts, the controller's log has the cause.";
        Self { status: StatusCode::SERVICE_UNAVAILABLE, title: "Unavailable", message: message.into() }
    }
}

impl From<desk::Error> for Failure {
    fn from(error: desk::Error) -> Self {
        match error {
            desk::Error::NotFound(what) => {
                Self::missing(format!("The {what}. It may have been deleted: only an object's latest runs are kept."))
            }
            desk::Error::Refused(why) => Self::refused(why),
            desk::Error::Fault(cause) => Self::fault(cause),
        }
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        desk::Error::from(error).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}
