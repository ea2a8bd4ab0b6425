//! Why a request failed. The middleware in `guard` renders the failure as a page.

use axum::{
    Extension,
    http::StatusCode,
    response::{IntoResponse, Response},
};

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

    /// Some of several writes were refused.
    pub fn partly_done(message: impl Into<String>) -> Self {
        Self { status: StatusCode::CONFLICT, title: "Only some plans were approved", message: message.into() }
    }

    /// The status is not 502, because some proxies replace the page of that.
    pub fn not_connected(message: impl Into<String>) -> Self {
        Self { status: StatusCode::FAILED_DEPENDENCY, title: "Not connected", message: message.into() }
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

impl From<nigari_client::Error> for Failure {
    fn from(error: nigari_client::Error) -> Self {
        match error {
            nigari_client::Error::NotFound(what) => {
                Self::missing(format!("The {what}. It may have been deleted: only an object's latest runs are kept."))
            }
            nigari_client::Error::Refused(why) => Self::refused(why),
            nigari_client::Error::Fault(cause) => Self::fault(cause),
        }
    }
}

impl From<nigari_store::Error> for Failure {
    fn from(error: nigari_store::Error) -> Self {
        nigari_client::Error::from(error).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}
