//! An HTTP or HTTPS server in the sandbox, which answers as a test tells it to and remembers what it was asked.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::sandbox;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub authorization: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

/// The status, more header lines, and the body.
pub type Answer = (u16, String, String);

pub struct Server {
    /// As `host:port`.
    pub host: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn http(answer: impl Fn(&Request) -> Answer + Send + 'static) -> Self {
        Self::start(None, answer)
    }

    /// Its certificate is from the sandbox's authority, `pki/ca.crt`.
    pub fn https(answer: impl Fn(&Request) -> Answer + Send + 'static) -> Self {
        let certificate = CertificateDer::from_pem_file(sandbox::path("pki/gitea.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(sandbox::path("pki/gitea.key")).unwrap();
        #[allow(deprecated, reason = "ring lacks post-quantum algorithms, which the sandbox can do without")]
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Self::start(Some(Arc::new(config.with_single_cert(vec![certificate], key).unwrap())), answer)
    }

    fn start(tls: Option<Arc<ServerConfig>>, answer: impl Fn(&Request) -> Answer + Send + 'static) -> Self {
        let (listener, requests) = (sandbox::listen(), Arc::new(Mutex::new(Vec::new())));
        let server =
            Self { host: format!("gitea.test:{}", listener.local_addr().unwrap().port()), requests: requests.clone() };
        let note_and_answer = move |request: Request| {
            requests.lock().unwrap().push(request.clone());
            answer(&request)
        };
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                match tls.clone() {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket), &note_and_answer),
                    None => serve(socket, &note_and_answer),
                };
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// A status and a JSON body.
pub fn reply(status: u16, body: serde_json::Value) -> Answer {
    (status, "Content-Type: application/json\r\n".into(), body.to_string())
}

fn serve(stream: impl Read + Write, answer: &impl Fn(Request) -> Answer) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers = BTreeMap::from_iter(headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())));
    let header = |name: &str| headers.get(name).cloned().unwrap_or_default();
    let mut body = String::new();
    reader.by_ref().take(header("content-length").parse().unwrap_or(0)).read_to_string(&mut body).ok()?;
    let path = head.first()?.split(' ').nth(1)?.to_owned();
    let (status, headers, body) = answer(Request { path, authorization: header("authorization"), headers, body });
    let response =
        format!("HTTP/1.1 {status} \r\nConnection: close\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
    reader.get_mut().write_all(response.as_bytes()).and_then(|()| reader.get_mut().flush()).ok()
}
