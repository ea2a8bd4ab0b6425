//! The views and actions that people use. The command line and the console share this crate, so that they agree.
//!
//! Every call has the rights of the Kubernetes client that it is given. The console checks its user's rights, reads
//! with the controller's client, and writes as the user.

pub mod actions;
mod client;
pub mod controller;
pub mod history_filter;
pub mod labels;
mod refusal;
pub mod review;
pub mod rollout;
pub mod sessions;
mod sign_off;
pub mod situation;
pub mod state_requests;
pub mod teardown;

pub use crate::{
    client::{NigariClient, StoredData},
    sign_off::Approved,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    /// The action is not possible at the moment, and the message says why.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Fault(nigari_store::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<nigari_store::Error> for Error {
    fn from(error: nigari_store::Error) -> Self {
        match error {
            nigari_store::Error::Bucket(why) => Self::Refused(why),
            error => error.refusal().map(|why| Self::Refused(refusal::cause_first(why))).unwrap_or(Self::Fault(error)),
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        nigari_store::Error::from(error).into()
    }
}
