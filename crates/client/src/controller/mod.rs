//! Calling the controller from the command line, through the API server's proxy. The controller checks the same rights
//! as the console does, so the caller needs no right to read Secrets.
//!
//! The proxy does not say who is calling, and the caller's credentials must not leave for the controller. So the caller
//! creates an [`IdentityProof`], which admission binds to its creator, and exchanges that for a ticket.

pub mod wire;

use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode, header::CONTENT_TYPE};
use k8s_openapi::api::authentication::v1::{SelfSubjectReview, UserInfo};
use kube::{Api, Client};
use nigari_api::identity_proof::{self, IdentityProof, IdentityProofSpec};
use nigari_util::{random, text};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::Mutex, time::timeout};

use crate::{Error, Result};

/// As the chart's Role names it.
const SERVICE: &str = "https:nigari-command-line:https";
/// A firewall between the API server and the pods makes the proxy hang.
const FIRST_ANSWER_TIME: Duration = Duration::from_secs(10);
/// A replica that is being replaced can refuse a connection.
const ATTEMPTS: usize = 3;

pub struct Controller {
    kube: Client,
    controller_namespace: String,
    /// Where the proof is created. The right to do so comes with each of the chart's roles.
    proof_namespace: String,
    /// A refusal is kept too, so that a command which polls does not try again each time.
    ticket: Mutex<Option<std::result::Result<String, String>>>,
}

struct Body {
    content_type: &'static str,
    bytes: Bytes,
}

impl Body {
    const EMPTY: Self = Self { content_type: "text/plain", bytes: Bytes::new() };

    fn json(value: impl Serialize) -> Self {
        Self { content_type: "application/json", bytes: serde_json::json!(value).to_string().into() }
    }
}

struct Answer {
    status: StatusCode,
    is_from_controller: bool,
    body: Bytes,
}

impl Controller {
    pub fn new(kube: Client, controller_namespace: &str, proof_namespace: &str) -> Self {
        let (controller_namespace, proof_namespace) = (controller_namespace.into(), proof_namespace.into());
        Self { kube, controller_namespace, proof_namespace, ticket: Mutex::default() }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::GET, path, Body::EMPTY).await
    }

    pub async fn query<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        self.call(Method::POST, path, Body::json(query)).await
    }

    pub async fn upload<T: DeserializeOwned>(&self, path: &str, packed: Vec<u8>) -> Result<T> {
        self.call(Method::POST, path, Body { content_type: "application/gzip", bytes: packed.into() }).await
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: Body) -> Result<T> {
        let mut answer = self.send(&method, path, &self.ticket().await?, &body).await?;
        if answer.status == StatusCode::UNAUTHORIZED && answer.is_from_controller {
            *self.ticket.lock().await = None;
            answer = self.send(&method, path, &self.ticket().await?, &body).await?;
        }
        self.read(answer)
    }

    async fn ticket(&self) -> Result<String> {
        let mut known = self.ticket.lock().await;
        let ticket = match known.take() {
            Some(ticket) => ticket,
            None => match self.sign_in().await {
                Err(Error::Refused(why)) => Err(why),
                ticket => Ok(ticket?),
            },
        };
        known.insert(ticket).clone().map_err(Error::Refused)
    }

    async fn sign_in(&self) -> Result<String> {
        let (namespace, path) = (&self.proof_namespace, wire::sign_in(&self.proof_namespace));
        // Only the controller deletes proofs, so none is created unless the controller answers.
        let answers = async {
            match timeout(FIRST_ANSWER_TIME, self.send(&Method::GET, &path, "", &Body::EMPTY)).await {
                Ok(answer) => self.read::<()>(answer?),
                Err(_) => Err(self.unreachable("no answer")),
            }
        };
        let (user, ()) = tokio::try_join!(who_am_i(&self.kube), answers)?;
        let spec = IdentityProofSpec {
            username: user.username.unwrap_or_default(),
            uid: user.uid.unwrap_or_default(),
            groups: user.groups.unwrap_or_default(),
            extra: user.extra.unwrap_or_default(),
        };
        let secret = random::random_hex::<32>();
        let proof = IdentityProof::new(&identity_proof::name_for(&secret), spec);
        match Api::namespaced(self.kube.clone(), namespace).create(&Default::default(), &proof).await {
            Err(error) if nigari_store::is_forbidden(&error) || is_missing(&error) => Err(Error::Refused(format!(
                "{} cannot create identityproofs.nigari.dev in namespace {namespace}, as the ClusterRole nigari-viewer \
                 allows: ask for that role, or give -n with a namespace where you have it",
                proof.spec.username
            ))),
            Err(error) => Err(error.into()),
            Ok(_) => self.read(self.send(&Method::POST, &path, "", &Body::json(secret)).await?),
        }
    }

    async fn send(&self, method: &Method, path: &str, ticket: &str, body: &Body) -> Result<Answer> {
        let address = format!("/api/v1/namespaces/{}/services/{SERVICE}/proxy{path}", self.controller_namespace);
        let mut attempts = 1;
        loop {
            let request = http::Request::builder().method(method).uri(&address).header(wire::TICKET_HEADER, ticket);
            let request = request
                .header(CONTENT_TYPE, body.content_type)
                .body(body.bytes.clone().into())
                .map_err(kube::Error::HttpError)?;
            let response = self.kube.send(request).await?;
            let (status, is_from_controller) =
                (response.status(), response.headers().contains_key(wire::REFUSAL_HEADER));
            if is_from_controller || status != StatusCode::SERVICE_UNAVAILABLE || attempts == ATTEMPTS {
                return Ok(Answer { status, is_from_controller, body: response.into_body().collect_bytes().await? });
            }
            attempts += 1;
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    fn read<T: DeserializeOwned>(&self, Answer { status, is_from_controller, body }: Answer) -> Result<T> {
        let namespace = &self.controller_namespace;
        Err(Error::Refused(match status {
            StatusCode::OK => match serde_json::from_slice(&body) {
                Ok(value) => return Ok(value),
                Err(_) => "the controller's answer cannot be read: compare the releases with `nigari version`".into(),
            },
            _ if is_from_controller => text::clip(String::from_utf8_lossy(&body).trim_end_matches('.'), 1_000),
            StatusCode::FORBIDDEN => format!(
                "you lack the Role nigari-command-line in {namespace}, which calling the controller takes: check \
                 --controller-namespace, and the chart value commandLine"
            ),
            StatusCode::NOT_FOUND => format!(
                "namespace {namespace} has no Service nigari-command-line: check --controller-namespace, and the chart \
                 value commandLine"
            ),
            status => return Err(self.unreachable(status.as_str())),
        }))
    }

    fn unreachable(&self, how: &str) -> Error {
        Error::Refused(format!(
            "the API server cannot reach the Service nigari-command-line in {} ({how}): see `nigari check`, and open \
             port 9445 of the controller's pods to the API server",
            self.controller_namespace
        ))
    }
}

fn is_missing(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404)
}

/// The caller, according to the API server.
pub async fn who_am_i(kube: &Client) -> Result<UserInfo> {
    let review = Api::<SelfSubjectReview>::all(kube.clone()).create(&Default::default(), &Default::default()).await?;
    let user = review.status.and_then(|status| status.user_info).filter(|user| user.username.is_some());
    user.ok_or_else(|| Error::Refused("the cluster does not say who you are: check `kubectl auth whoami`".into()))
}
