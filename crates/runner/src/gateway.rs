//! The runner's side of the protocol. A run outlives the controller, so each call is retried until it is answered.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use bytes::Bytes;
use nigari_api::{conditions::Problem, reason::Reason, run_inputs::BlobRef};
use nigari_http::client::{Timeouts, Tls};
use nigari_protocol::{Bind, Instruction, Job, Report, route};
use nigari_util::random;
use reqwest::{Certificate, Client, Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// How many connections are tried to reach the leader, before any replica is accepted. Each attempt takes a few
/// milliseconds.
const TRIES_FOR_LEADER: usize = 16;

/// This CPU architecture, as it is spelled in the file names of providers and engines.
pub const ARCHITECTURE: &str = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => "amd64",
    b"aarch64" => "arm64",
    b"x86" => "386",
    _ => std::env::consts::ARCH,
};

type Answer<T> = Result<T, Problem>;

#[derive(clap::Args)]
pub struct Options {
    /// The gateway's URL.
    #[arg(long)]
    pub(crate) gateway: String,
    /// The certificate of the gateway's CA, in PEM.
    #[arg(long, env = nigari_protocol::CA_VARIABLE, hide_env_values = true)]
    pub(crate) ca: String,
    /// The run's namespace.
    #[arg(long)]
    pub(crate) namespace: String,
    /// The run's name.
    #[arg(long)]
    pub(crate) run: String,
}

pub struct Gateway {
    /// Cancelling this token interrupts the engine. It is cancelled at SIGTERM, and when the gateway answers that the
    /// run was cancelled, in which case the pod stays to save its state.
    pub interrupt: CancellationToken,
    client: RefCell<Client>,
    base: String,
    /// Authenticates every call after `bind`. The key exists only in this process's memory.
    key: String,
    /// Where the kubelet keeps the pod's token, and a new CA certificate, up to date.
    token_folder: PathBuf,
    /// The CA certificate that the pod was created with, and its replacement if there is one. Both are in PEM.
    authorities: RefCell<[String; 2]>,
}

fn client(authorities: &[String]) -> anyhow::Result<Client> {
    let timeouts =
        Timeouts { connect: Some(Duration::from_secs(3)), read: Some(Duration::from_secs(5 * 60)), total: None };
    nigari_http::client::builder(timeouts, Tls::default())
        .tls_certs_only(Certificate::from_pem_bundle(authorities.join("\n").as_bytes())?)
        .https_only(true)
        .no_proxy()
        // The client drops an idle connection before the gateway does.
        .pool_idle_timeout(Duration::from_secs(5))
        .tcp_keepalive(Duration::from_secs(5))
        .tcp_keepalive_interval(Duration::from_secs(2))
        .build()
        .context("cannot set up the connection to the gateway")
}

impl Gateway {
    pub fn new(options: &Options, token_folder: &Path, stop: &CancellationToken) -> anyhow::Result<Self> {
        let authorities = [options.ca.clone(), String::new()];
        let path = route::path(&options.namespace, &options.run, "");
        Ok(Self {
            interrupt: stop.child_token(),
            client: client(&authorities)?.into(),
            base: format!("{}{path}", options.gateway.trim_end_matches('/')),
            key: random::random_hex::<32>(),
            token_folder: token_folder.into(),
            authorities: authorities.into(),
        })
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.client.borrow().request(method, format!("{}{route}", self.base)).bearer_auth(&self.key)
    }

    /// If the installation's keys are lost, the controller gives the pod a new CA certificate through the API server.
    fn trust_new_ca(&self) {
        let given = std::fs::read_to_string(self.token_folder.join(nigari_protocol::NEW_CA_FILE)).unwrap_or_default();
        let mut authorities = self.authorities.borrow_mut();
        if !given.is_empty() && given != authorities[1] {
            authorities[1] = given;
            if let Ok(client) = client(&*authorities) {
                self.client.replace(client);
            }
        }
    }

    async fn call<T>(
        &self,
        request: impl Fn() -> RequestBuilder,
        read: impl AsyncFn(Response) -> anyhow::Result<T>,
    ) -> Answer<T> {
        let (mut delay, mut last_message) = (FIRST_DELAY, String::new());
        loop {
            let error = match request().send().await {
                Ok(response) if response.status().is_success() => match read(response).await {
                    Ok(value) => return Ok(value),
                    Err(error) => error,
                },
                Ok(response) => {
                    let status = response.status();
                    match response.json::<Problem>().await {
                        Ok(problem) if status.is_client_error() => return Err(problem),
                        Ok(problem) => {
                            if problem.reason == Reason::RunCancelled {
                                self.interrupt.cancel();
                            }
                            problem.into()
                        }
                        // A refusal from the gateway has a `Problem` as its body, so this answer is from a proxy, or
                        // was truncated.
                        Err(_) => anyhow::anyhow!("the answer was {status}"),
                    }
                }
                Err(error) => {
                    self.trust_new_ca();
                    error.into()
                }
            };
            let message = format!("{error:#}");
            if delay == LONGEST_DELAY && message != last_message {
                eprintln!("Waiting for the gateway: {message}");
                last_message = message;
            }
            tokio::time::sleep(delay).await;
            delay = (delay * 2).min(LONGEST_DELAY);
        }
    }

    pub async fn bind(&self) -> Answer<Job> {
        let request = || {
            // The kubelet renews the file, so it is read for each attempt.
            let token = std::fs::read_to_string(self.token_folder.join(nigari_protocol::TOKEN_FILE));
            let request = self.client.borrow().post(format!("{}{}", self.base, route::BIND));
            request
                .bearer_auth(token.unwrap_or_default().trim())
                .json(&Bind { key: self.key.clone(), knows_state_operations: true })
        };
        self.call(request, json).await
    }

    /// Saves the source or the saved plan as `file`.
    pub async fn download(&self, route: &str, file: &Path) -> Answer<()> {
        let save = async |mut response: Response| {
            let mut file = tokio::fs::File::create(file).await?;
            while let Some(chunk) = response.chunk().await? {
                file.write_all(&chunk).await?;
            }
            Ok(file.flush().await?)
        };
        self.read_from_leader(route, save).await.map(drop)
    }

    /// Saves something from the mirror as `file`.
    pub async fn download_from_mirror(&self, route: &str, query: &[(&str, &str)], file: &Path) -> Answer<()> {
        self.download(&with_query(route, query), file).await
    }

    /// The call is repeated if `read` fails. `None` if the answer has no content.
    pub async fn read_from_mirror<T>(
        &self,
        route: &str,
        query: &[(&str, &str)],
        read: impl AsyncFn(Response) -> anyhow::Result<T>,
    ) -> Answer<Option<T>> {
        self.read_from_leader(&with_query(route, query), read).await
    }

    /// Reads from any replica if the leader is not reached.
    async fn read_from_leader<T>(
        &self,
        route: &str,
        read: impl AsyncFn(Response) -> anyhow::Result<T>,
    ) -> Answer<Option<T>> {
        let read = async |response: Response| match response.status() {
            StatusCode::NO_CONTENT => Ok(None),
            _ => read(response).await.map(Some),
        };
        let request = || self.request(Method::GET, route);
        for _ in 0..TRIES_FOR_LEADER {
            let answer = self.call(|| request().header(nigari_protocol::LEADER_ONLY_HEADER, "true"), &read).await?;
            if answer.is_some() {
                return Ok(answer);
            }
        }
        self.call(request, &read).await
    }

    pub async fn state(&self) -> Answer<Option<Bytes>> {
        let read = async |response: Response| match response.status() {
            StatusCode::NO_CONTENT => Ok(None),
            _ => Ok(Some(response.bytes().await?)),
        };
        self.call(|| self.request(Method::GET, route::STATE), read).await
    }

    pub async fn moved(&self) -> Answer<nigari_protocol::MovedResources> {
        self.call(|| self.request(Method::GET, route::MOVED), json).await
    }

    pub async fn put_state(&self, packed: Bytes, sequence: u64, replaces: Option<&str>) -> Answer<()> {
        let request = || self.request(Method::PUT, route::STATE).header(nigari_protocol::SEQUENCE_HEADER, sequence);
        self.call(
            || request().header(nigari_protocol::REPLACES_HEADER, replaces.unwrap_or_default()).body(packed.clone()),
            nothing,
        )
        .await
    }

    /// Says why the state cannot be saved, for the run's status.
    pub async fn put_unsaved(&self, problem: &Problem) -> Answer<()> {
        self.call(|| self.request(Method::PUT, route::UNSAVED).json(problem), nothing).await
    }

    pub async fn put_plan(&self, packed: Bytes) -> Answer<BlobRef> {
        within_limit("plan, with the files that init and plan made,", &packed)?;
        self.call(|| self.request(Method::PUT, route::PLAN).body(packed.clone()), json).await
    }

    /// `replaces` is the digest of the last upload, or empty.
    pub async fn put_log(&self, packed: Bytes, replaces: &str) -> Answer<()> {
        let request = || self.request(Method::PUT, route::LOG).header(nigari_protocol::REPLACES_HEADER, replaces);
        self.call(|| request().body(packed.clone()), nothing).await
    }

    /// Uploads the journal, the readable plan or the secrets in state.
    pub async fn put(&self, route: &str, packed: Bytes) -> Answer<()> {
        within_limit(route, &packed)?;
        self.call(|| self.request(Method::PUT, route).body(packed.clone()), nothing).await
    }

    pub async fn report(&self, report: &Report) -> Answer<()> {
        self.call(|| self.request(Method::POST, route::REPORT).json(report), nothing).await
    }

    /// Waits for the instruction to apply, and returns the time that is left for the apply. `None` means that the
    /// runner is to exit.
    pub async fn wait_for_apply(&self) -> Option<Duration> {
        loop {
            match self.call(|| self.request(Method::GET, route::INSTRUCTION), json).await {
                Ok(Instruction::Apply { within_millis }) => return Some(Duration::from_millis(within_millis)),
                Ok(Instruction::AskAgain) => {}
                Ok(Instruction::Exit) | Err(_) => return None,
            }
        }
    }
}

fn with_query(route: &str, query: &[(&str, &str)]) -> String {
    format!("{route}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}

fn within_limit(what: &str, packed: &[u8]) -> Answer<()> {
    if packed.len() <= nigari_protocol::BODY_LIMIT {
        return Ok(());
    }
    let (size, limit) = (packed.len().div_ceil(1 << 20), nigari_protocol::BODY_LIMIT >> 20);
    let message = format!("The {what} is {size} MiB compressed, and the limit is {limit} MiB: split the module");
    Err(Problem::new(Reason::RunnerFailed, message))
}

async fn json<T: DeserializeOwned>(response: Response) -> anyhow::Result<T> {
    // The parser's own message could quote a variable.
    serde_json::from_slice(&response.bytes().await?).ok().context("the gateway's answer cannot be parsed")
}

async fn nothing(_: Response) -> anyhow::Result<()> {
    Ok(())
}
