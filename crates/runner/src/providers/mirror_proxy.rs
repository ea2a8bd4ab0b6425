//! A proxy for the gateway's provider mirror, which listens on the pod's loopback address while init runs.
//!
//! With the proxy, the engine needs neither the runner's key nor the gateway's certificate, and module code finds
//! nothing to call.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    io,
    net::{Ipv4Addr, TcpListener},
    path::Path,
    sync::Arc,
};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{
        StatusCode, Uri,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
    routing::get,
};
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use futures::{StreamExt, stream};
use nigari_api::conditions::Problem;
use nigari_protocol::route;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio_util::io::ReaderStream;

use super::offer::{Answer, Offer};
use crate::gateway::{ARCHITECTURE, Gateway};

/// A path in the mirror, and where to send the answer.
type Request = (String, oneshot::Sender<Response>);

/// Why a request from the engine was not served.
pub struct Unserved {
    pub why: String,
    /// A later attempt may succeed.
    pub is_temporary: bool,
}

impl From<anyhow::Error> for Unserved {
    fn from(error: anyhow::Error) -> Self {
        let is_temporary =
            error.downcast_ref::<Problem>().is_some_and(|it| it.reason == nigari_protocol::REGISTRY_DOWN);
        Self { why: error.to_string(), is_temporary }
    }
}

pub struct MirrorProxy {
    pub url: String,
    /// In PEM. The certificate is valid only for the loopback address, and its key is dropped with the proxy.
    pub certificate: String,
    socket: TcpListener,
    tls: RustlsConfig,
}

impl MirrorProxy {
    pub async fn bind() -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        let identity =
            rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()]).map_err(io::Error::other)?;
        let usual = RustlsConfig::from_der(vec![identity.cert.der().to_vec()], identity.signing_key.serialize_der());
        let mut tls = Arc::unwrap_or_clone(usual.await?.get_inner());
        tls.alpn_protocols = vec![b"http/1.1".into()];
        let (url, tls) = (format!("https://{}/", socket.local_addr()?), RustlsConfig::from_config(Arc::new(tls)));
        Ok(Self { url, certificate: identity.cert.pem(), socket, tls })
    }

    /// Serves until `work` ends. Also returns the reason if a request from the engine was not served.
    pub async fn serve_during<T>(
        self,
        gateway: &Gateway,
        download_folder: &Path,
        offer: Option<&Offer<'_>>,
        work: impl Future<Output = T>,
    ) -> io::Result<(T, Option<Unserved>)> {
        let (sender, mut requests) = mpsc::channel::<Request>(1);
        let router = Router::new().route("/{*path}", get(forward)).with_state(sender);
        let server = axum_server::from_tcp(self.socket)?.acceptor(RustlsAcceptor::new(self.tls)).http1_only();
        let unserved = &RefCell::new(BTreeMap::new());
        let answer = |(number, (path, reply)): (usize, Request)| async move {
            let late = Unserved { why: "the gateway did not answer in time".into(), is_temporary: true };
            unserved.borrow_mut().insert(path.clone(), late);
            match fetch(gateway, offer, &download_folder.join(format!("mirrored-{number}")), &path).await {
                Ok(response) if !reply.is_closed() => {
                    unserved.borrow_mut().remove(&path);
                    let _ = reply.send(response);
                }
                Ok(_) => {}
                Err(error) => drop(unserved.borrow_mut().insert(path, error.into())),
            }
        };
        let answering =
            stream::poll_fn(|context| requests.poll_recv(context)).enumerate().for_each_concurrent(None, answer);
        let serving = async { tokio::join!(server.serve(router.into_make_service()), answering).0 };
        tokio::select! {
            outcome = work => Ok((outcome, unserved.take().into_values().min_by_key(|it| it.is_temporary))),
            served = serving => Err(served.err().unwrap_or(io::ErrorKind::NotConnected.into())),
        }
    }
}

/// A failure is answered with a status that the engine does not retry.
async fn forward(State(sender): State<mpsc::Sender<Request>>, uri: Uri) -> Response {
    let (reply, answer) = oneshot::channel();
    let _ = sender.send((uri.path().trim_start_matches('/').into(), reply)).await;
    answer.await.unwrap_or_else(|_| StatusCode::FAILED_DEPENDENCY.into_response())
}

/// Downloads to a file first, so that if the gateway restarts half way, the download is repeated without the engine
/// noticing.
async fn fetch(gateway: &Gateway, offer: Option<&Offer<'_>>, saved: &Path, path: &str) -> anyhow::Result<Response> {
    if let Some(offer) = offer {
        match offer.answer(path).await {
            Answer::Usual => {}
            Answer::NoZipFile => return Ok(Json(json!({"archives": {}})).into_response()),
            Answer::Withdrawn => anyhow::bail!("the registry no longer lists {path}"),
        }
    }
    gateway.download_from_mirror(route::PROVIDER, &[("path", path), ("architecture", ARCHITECTURE)], saved).await?;
    if let Some(offer) = offer.filter(|_| path.ends_with("/index.json")) {
        offer.note_index(path, &tokio::fs::read(saved).await?).await;
    }
    let file = tokio::fs::File::open(saved).await?;
    tokio::fs::remove_file(saved).await?;
    let kind = if path.ends_with(".json") { "application/json" } else { "application/zip" };
    let headers = [(CONTENT_TYPE, kind.to_owned()), (CONTENT_LENGTH, file.metadata().await?.len().to_string())];
    Ok((headers, Body::from_stream(ReaderStream::with_capacity(file, 256 << 10))).into_response())
}
