//! One HTTP client for the API server, Gitea and moto.

use std::sync::{Arc, LazyLock};

use ureq::http::{Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::sandbox;

static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    let authority = Certificate::from_pem(sandbox::read("pki/ca.crt").as_bytes()).unwrap();
    #[allow(deprecated, reason = "ring lacks post-quantum algorithms, which loopback can do without")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::new_with_certs(&[authority]));
    let patience = Some(std::time::Duration::from_secs(90));
    let config = Agent::config_builder().tls_config(tls.build()).proxy(None).http_status_as_error(false);
    // Or threads that call side by side would keep making new connections.
    let config = config.max_idle_connections(32).max_idle_connections_per_host(16);
    config.timeout_connect(patience).timeout_send_body(patience).build().into()
});

/// An answer that is not a success.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

/// Sends a request, and leaves the answer's body to be read as it comes.
pub fn open(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Response<Body> {
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let sent = match body {
        "" => AGENT.run(request.body(()).unwrap()),
        body => AGENT.run(request.body(body).unwrap()),
    };
    sent.unwrap_or_else(|error| panic!("{method} {url}: {error}"))
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Result<String, Refusal> {
    let mut response = open(method, url, headers, body);
    let text = response.body_mut().with_config().lossy_utf8(true).read_to_string();
    let text = text.unwrap_or_else(|error| panic!("{method} {url}: {error}"));
    if response.status().is_success() {
        return Ok(text);
    }
    let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    Err(Refusal { code: response.status().as_u16(), message: json["message"].as_str().unwrap_or(&text).to_owned() })
}
