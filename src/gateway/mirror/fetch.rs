//! Requests to registries and release servers. Messages name a URL without its user, password and query.

use std::{path::Path, time::Duration};

use backon::Retryable;
use nigari_http::client::{self, BodyError, Timeouts, Tls};
use nigari_util::text;
use reqwest::{Client, ClientBuilder, Response, StatusCode, redirect};
use ring::digest::{Context, SHA256};
use serde::de::DeserializeOwned;
use tokio::{
    fs::File,
    io::AsyncWriteExt,
    sync::{OnceCell, Semaphore},
};
use url::{Position, Url};

use super::{Error, Result, cache::Budget};

const CONNECT_TIME: Duration = Duration::from_secs(5);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const DOCUMENT_TIME: Duration = Duration::from_secs(30);
const DOCUMENT_BYTES: usize = 16 << 20;
const ARCHIVE_TIME: Duration = Duration::from_secs(20 * 60);
const ARCHIVE_BYTES: u64 = 1 << 30;
/// The limit on concurrent downloads, whose files take disk space beyond the cache's budget.
const DOWNLOADS: usize = 4;
const REDIRECTS: usize = 5;
/// Between tries of a server that is busy. The engine waits only 10 s for the mirror.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

pub struct Fetcher {
    client: OnceCell<Client>,
    downloads: Semaphore,
}

impl Default for Fetcher {
    fn default() -> Self {
        Self { client: OnceCell::new(), downloads: Semaphore::new(DOWNLOADS) }
    }
}

impl Fetcher {
    /// Also returns the final URL after redirects, which the document's links are relative to.
    pub async fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<(T, Url)> {
        let response = self.get(url, DOCUMENT_TIME).await?;
        let found_at = if response.url().path() == url.path() && response.url().origin() == url.origin() {
            // The client has taken the user and password out of its own copy.
            url.clone()
        } else {
            response.url().clone()
        };
        let parsed = serde_json::from_slice(&read(url, response).await?);
        Ok((parsed.map_err(|_| failed(url, "answered with something other than the JSON of its protocol"))?, found_at))
    }

    pub async fn document(&self, url: &Url) -> Result<Vec<u8>> {
        read(url, self.get(url, DOCUMENT_TIME).await?).await
    }

    /// Writes to `path`, which is of no use unless this succeeds.
    pub async fn download(&self, url: &Url, sha256: &str, budget: Budget, path: &Path) -> Result<()> {
        let _turn = self.downloads.acquire().await;
        let check_size = |size| match size {
            _ if size > ARCHIVE_BYTES => Err(failed(url, "is larger than 1 GiB")),
            _ if size > budget.bytes => {
                Err(failed(url, &format!("is larger than the cache: raise {}", budget.setting)))
            }
            _ => Ok(()),
        };
        let mut response = self.get(url, ARCHIVE_TIME).await?;
        check_size(response.content_length().unwrap_or_default())?;
        let (mut file, mut digest, mut size) = (File::create(path).await?, Context::new(&SHA256), 0);
        while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(url, error))? {
            size += chunk.len() as u64;
            check_size(size)?;
            digest.update(&chunk);
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        if hex::encode(digest.finish()) != sha256 {
            return Err(failed(url, "does not have the checksum that was published for it"));
        }
        tracing::info!(bytes = size, "fetched {}", shown(url));
        Ok(())
    }

    async fn get(&self, url: &Url, within: Duration) -> Result<Response> {
        let client = self.client.get_or_try_init(|| client::build(builder())).await?;
        let attempt = || async {
            match client.get(url.clone()).timeout(within).send().await {
                Ok(response) if response.status() == StatusCode::OK => Ok(response),
                Ok(response) => Err(Failure::Status(response.status())),
                Err(error) => Err(Failure::Unreachable(error)),
            }
        };
        attempt.retry(PAUSES.into_iter()).when(Failure::is_busy).await.map_err(|failure| match failure {
            Failure::Status(status) => {
                Error { is_temporary: failure.is_busy(), ..failed(url, &format!("answered {status}")) }
            }
            Failure::Unreachable(error) => unreachable(url, error),
        })
    }
}

enum Failure {
    Status(StatusCode),
    Unreachable(reqwest::Error),
}

impl Failure {
    fn is_busy(&self) -> bool {
        matches!(self, Self::Status(status) if status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS)
    }
}

fn builder() -> ClientBuilder {
    let redirects = redirect::Policy::custom(|attempt| {
        let is_safe = attempt.previous().last().is_some_and(|from| may_lead(from, attempt.url()));
        if is_safe && attempt.previous().len() <= REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    let timeouts = Timeouts { connect: Some(CONNECT_TIME), read: Some(IDLE_TIMEOUT), total: None };
    client::builder(timeouts, Tls::default()).redirect(redirects).referer(false).pool_idle_timeout(IDLE_TIMEOUT)
}

/// A link or redirect may use plain HTTP only on the same server, for which the administrator chose HTTP.
fn may_lead(from: &Url, to: &Url) -> bool {
    to.scheme() == "https" || to.origin() == from.origin()
}

/// Where a link in the document at `base` leads.
pub fn follow(base: &Url, link: &str) -> Result<Url> {
    let url = base.join(link).ok().filter(|url| may_lead(base, url));
    url.ok_or_else(|| failed(base, "has a link that is not an https URL"))
}

async fn read(url: &Url, mut response: Response) -> Result<Vec<u8>> {
    client::read_body(&mut response, DOCUMENT_BYTES).await.map(Vec::from).map_err(|error| match error {
        BodyError::TooLarge => failed(url, "is larger than 16 MiB"),
        BodyError::Interrupted(error) => unreachable(url, error),
    })
}

fn unreachable(url: &Url, error: reqwest::Error) -> Error {
    let what = format!("cannot be fetched by the controller: {}", client::describe(error));
    Error { is_temporary: true, ..failed(url, &what) }
}

pub fn failed(url: &Url, what: &str) -> Error {
    Error::new(format!("{} {what}", shown(url)))
}

fn shown(url: &Url) -> String {
    text::clip(&url[Position::BeforeHost..Position::AfterPath], 300)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_busy_server_is_asked_again() {
        nigari_http::choose_tls_provider();
        let was_asked = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
        let answer = move || async move {
            let was_asked = was_asked.swap(true, std::sync::atomic::Ordering::Relaxed);
            if was_asked { Ok("list") } else { Err(StatusCode::BAD_GATEWAY) }
        };
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Url::parse(&format!("http://{}/", socket.local_addr().unwrap())).unwrap();
        tokio::spawn(axum::serve(socket, axum::Router::new().fallback(answer)).into_future());
        assert_eq!(Fetcher::default().document(&url).await.unwrap(), b"list");
    }

    #[tokio::test]
    async fn a_server_that_is_down_is_a_temporary_failure_and_a_missing_file_is_not() {
        nigari_http::choose_tls_provider();
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Url::parse(&format!("http://{}/", socket.local_addr().unwrap())).unwrap();
        let (fetcher, hang_up) = (Fetcher::default(), async { drop(socket.accept().await) });
        assert!(tokio::join!(fetcher.document(&url), hang_up).0.unwrap_err().is_temporary);
        tokio::spawn(axum::serve(socket, axum::Router::new()).into_future());
        assert!(!fetcher.document(&url).await.unwrap_err().is_temporary);
    }

    #[test]
    fn a_link_is_https_or_stays_on_its_server_and_messages_hold_no_password() {
        let leads =
            |base: &str, link| follow(&Url::parse(base).unwrap(), link).map(String::from).map_err(|it| it.message);
        assert_eq!(leads("http://a.example/v1/x", "../y").unwrap(), "http://a.example/y");
        assert_eq!(leads("https://a.example/", "https://b.example/y").unwrap(), "https://b.example/y");
        for link in ["http://a.example/y", "http://b.example/y", "file:///y"] {
            let refusal = leads("https://user:secret@a.example/x?token=secret", link).unwrap_err();
            assert_eq!(refusal, "a.example/x has a link that is not an https URL");
        }
    }
}
