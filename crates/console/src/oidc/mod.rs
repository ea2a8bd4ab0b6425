//! OpenID Connect's code flow, with PKCE. The identity provider's settings and keys are read at each sign-in, so they
//! can rotate.

mod id_token;
#[cfg(test)]
mod tests;

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use nigari_api::variables::VarsKind;
use nigari_http::client::{self, BodyError, Timeouts, Tls};
use nigari_model::links::ConsoleUrl;
use nigari_store::Store;
use nigari_util::{random, secret, text};
use reqwest::{Client, RequestBuilder, StatusCode, header::CONTENT_TYPE};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use url::{Url, form_urlencoded};

use self::id_token::{Expected, KeySet};
use crate::{credentials::fits_header, session::Sealed};

pub const CALLBACK: &str = "/sign-in/callback";
const ANSWER_BYTES: usize = 1 << 20;

#[derive(Clone, Default, clap::Args)]
#[group(id = "oidc")]
pub struct Options {
    /// The OpenID Connect provider that signs people in to the console. Without it, Kubernetes tokens do.
    #[arg(long, requires = "console_url")]
    oidc_issuer_url: Option<String>,
    /// A Secret in the controller's namespace, with `clientID`, and perhaps `clientSecret` and `ca.crt`.
    #[arg(long, default_value = "nigari-oidc")]
    oidc_client_secret: String,
    /// The scopes to ask for besides `openid`.
    #[arg(long, value_delimiter = ',', default_value = "profile,email")]
    oidc_scopes: Vec<String>,
    /// The claim that has the user's name.
    #[arg(long, default_value = "sub")]
    oidc_username_claim: String,
    /// Goes before the name; `-` is none. The default is the issuer and `#`, or none for the claim `email`.
    #[arg(long)]
    oidc_username_prefix: Option<String>,
    /// The claim that has the user's groups.
    #[arg(long)]
    oidc_groups_claim: Option<String>,
    /// Goes before each group.
    #[arg(long, default_value = "")]
    oidc_groups_prefix: String,
    /// A group that the console may act as, with its prefix. It can be repeated. With any, all others are dropped.
    #[arg(long)]
    oidc_allowed_group: Vec<String>,
    /// Lets the identity provider be reached without TLS.
    #[arg(long)]
    oidc_allow_http: bool,
}

impl Options {
    /// All settings that decide which Kubernetes user and groups a session stands for.
    pub fn naming(&self) -> String {
        let user = (&self.oidc_issuer_url, &self.oidc_username_claim, &self.oidc_username_prefix);
        let groups = (&self.oidc_groups_claim, &self.oidc_groups_prefix, &self.oidc_allowed_group);
        serde_json::json!([user, groups]).to_string()
    }
}

/// One sign-in, from the redirect to the identity provider until the callback.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: String,
    verifier: String,
    pub next: String,
}

impl Attempt {
    pub fn new(next: &str) -> Self {
        let [state, nonce, verifier] = [(); 3].map(|()| random::random_hex::<32>());
        Self { state, nonce, verifier, next: next.into() }
    }
}

impl Sealed for Attempt {
    const NAME: &str = "nigari-sign-in";
    const LIFETIME: Duration = Duration::from_secs(10 * 60);
    /// One for each tab that signs in. With more, the cookies could exceed the 8 KiB that ingress-nginx takes in a header.
    const SLOTS: usize = 3;
}

/// The user whom the identity provider authenticated, with the user and group names that the cluster knows.
#[derive(Debug, PartialEq)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
}

pub struct IdentityProvider {
    issuer: String,
    pub host: String,
    /// A sign-in must start at this address, or the browser would not send its cookie to the callback.
    pub console: ConsoleUrl,
    options: Options,
    /// Whether the client's secret was last refused in the form, and accepted in the header.
    needs_header: AtomicBool,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

struct Connection {
    http: Client,
    client_id: String,
    client_secret: Option<String>,
    discovery: Discovery,
}

impl IdentityProvider {
    pub fn new(options: &Options, console: Option<&ConsoleUrl>) -> Result<Option<Self>> {
        let (Some(issuer), Some(console)) = (options.oidc_issuer_url.clone(), console) else { return Ok(None) };
        let url = endpoint(&issuer, options).context("--oidc-issuer-url cannot be used")?;
        let host = url.host_str().unwrap_or_default().to_owned();
        Ok(Some(Self {
            issuer,
            host,
            console: console.clone(),
            options: options.clone(),
            needs_header: AtomicBool::new(false),
        }))
    }

    async fn connect(&self, store: &Store) -> Result<Connection> {
        let name = &self.options.oidc_client_secret;
        let data = store
            .read_data(VarsKind::Secret, store.controller_namespace(), name)
            .await
            .context("the cluster did not answer")?;
        let data = data.unwrap_or_default();
        let value = |key: &str| secret::text(&data, key).map_err(|error| anyhow!("Secret {name} {error}"));
        let client_id =
            value("clientID")?.with_context(|| format!("the controller has no Secret {name} with clientID"))?;
        let tls = Tls::trusting(&value("ca.crt")?.unwrap_or_default());
        let tls = tls.with_context(|| format!("ca.crt in Secret {name} is not PEM"))?;
        let http = client::build(client::builder(Timeouts::total(Duration::from_secs(8)), tls)).await;
        let http = http.with_context(|| format!("TLS cannot be set up: check ca.crt in Secret {name}"))?;
        let address = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let discovery: Discovery = fetch(http.get(address), "settings").await?;
        ensure!(
            discovery.issuer == self.issuer,
            "the identity provider calls itself {}, not {}",
            discovery.issuer,
            self.issuer
        );
        Ok(Connection { http, client_id, client_secret: value("clientSecret")?, discovery })
    }

    pub async fn authorization_url(&self, store: &Store, attempt: &Attempt) -> Result<Url> {
        let Connection { client_id, discovery, .. } = self.connect(store).await?;
        let mut url = endpoint(&discovery.authorization_endpoint, &self.options)?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &client_id),
            ("redirect_uri", &self.console.join(CALLBACK)),
            ("scope", format!("openid {}", self.options.oidc_scopes.join(" ")).trim_end()),
            ("state", &attempt.state),
            ("nonce", &attempt.nonce),
            ("code_challenge", &BASE64.encode(digest(&SHA256, attempt.verifier.as_bytes()))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    pub async fn redeem(&self, store: &Store, attempt: &Attempt, code: &str) -> Result<User> {
        self.redeem_with(&self.connect(store).await?, attempt, code).await
    }

    async fn redeem_with(&self, connection: &Connection, attempt: &Attempt, code: &str) -> Result<User> {
        let tokens = self.tokens(connection, attempt, code).await?;
        let token = tokens["id_token"].as_str().context("the identity provider sent no ID token")?;
        let keys = connection.http.get(endpoint(&connection.discovery.jwks_uri, &self.options)?);
        let keys: KeySet = fetch(keys, "keys").await?;
        let expected = Expected {
            issuer: &self.issuer,
            client: &connection.client_id,
            nonce: &attempt.nonce,
            now: nigari_util::clock::now(),
        };
        let mut claims = id_token::verify(token, &keys, &expected)?;
        if let Err(error) = self.add_user_info(connection, &tokens, &mut claims).await {
            tracing::warn!("a sign-in has only the claims of its ID token: {}", text::one_line(&format!("{error:#}")));
        }
        if self.options.oidc_groups_claim.as_ref().is_some_and(|claim| !claims["_claim_names"][claim].is_null()) {
            tracing::warn!(
                "a sign-in has no groups, because the user has too many for an ID token: let the identity provider send \
                 only the groups that are assigned to the application"
            );
        }
        identify(&claims, &self.issuer, &self.options)
    }

    /// Each client is registered for one way to send its secret, and the provider's settings do not say which.
    async fn tokens(&self, connection: &Connection, attempt: &Attempt, code: &str) -> Result<Value> {
        let ask = async |in_form| fetch(self.token_request(connection, attempt, code, in_form)?, "token").await;
        // Identity providers disagree on how to escape a secret in a header, so the form is tried first.
        let takes_form =
            connection.discovery.token_endpoint_auth_methods_supported.contains(&"client_secret_post".into());
        let in_form = takes_form && !self.needs_header.load(Relaxed);
        let refuses_client = |error: &anyhow::Error| error.downcast_ref().is_some_and(Refusal::is_of_client);
        match ask(in_form).await {
            // A request that fails to authenticate does not use up the code.
            Err(error) if refuses_client(&error) && takes_form && connection.client_secret.is_some() => {
                ask(!in_form).await.inspect(|_| self.needs_header.store(in_form, Relaxed))
            }
            answer => answer,
        }
    }

    fn token_request(
        &self,
        connection: &Connection,
        attempt: &Attempt,
        code: &str,
        in_form: bool,
    ) -> Result<RequestBuilder> {
        let Connection { http, client_id, client_secret, discovery } = connection;
        let mut request = http.post(endpoint(&discovery.token_endpoint, &self.options)?);
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.console.join(CALLBACK)),
            ("code_verifier", &attempt.verifier),
        ]);
        let encode = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
        match client_secret {
            Some(secret) if in_form => _ = form.extend_pairs([("client_id", client_id), ("client_secret", secret)]),
            // Okta refuses a request that names the client in both the header and the form.
            Some(secret) => request = request.basic_auth(encode(client_id), Some(encode(secret))),
            None => _ = form.append_pair("client_id", client_id),
        }
        Ok(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.finish()))
    }

    /// Adds the wanted claims that the ID token lacks. Authelia and Okta give some only at the UserInfo endpoint.
    async fn add_user_info(&self, connection: &Connection, tokens: &Value, claims: &mut Value) -> Result<()> {
        let wanted = [&self.options.oidc_username_claim].into_iter().chain(&self.options.oidc_groups_claim);
        let missing = Vec::from_iter(wanted.filter(|claim| claims[claim].is_null()));
        let source = connection.discovery.userinfo_endpoint.as_ref().zip(tokens["access_token"].as_str());
        let Some((address, token)) = source.filter(|_| !missing.is_empty()) else { return Ok(()) };
        let request = connection.http.get(endpoint(address, &self.options)?).bearer_auth(token);
        let info: Value = fetch(request, "user info").await?;
        ensure!(info["sub"].is_string() && info["sub"] == claims["sub"], "the user info is of another user");
        for claim in missing {
            claims[claim] = info[claim].clone();
            if let Some(is_verified) = info.get("email_verified").filter(|_| claim == "email") {
                claims["email_verified"] = is_verified.clone();
            }
        }
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the identity provider refused its {what}: {status} {code}")]
struct Refusal {
    what: &'static str,
    status: StatusCode,
    code: String,
}

impl Refusal {
    fn is_of_client(&self) -> bool {
        self.status == StatusCode::UNAUTHORIZED || ["invalid_client", "unauthorized_client"].contains(&&*self.code)
    }
}

fn endpoint(address: &str, options: &Options) -> Result<Url> {
    let is_allowed = |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && options.oidc_allow_http);
    Url::parse(address).ok().filter(is_allowed).with_context(|| format!("{address} is no https address"))
}

async fn fetch<T: DeserializeOwned>(request: RequestBuilder, what: &'static str) -> Result<T> {
    let unreachable =
        || format!("the identity provider cannot be reached for its {what}; the controller's log has the cause");
    let mut response = request.send().await.with_context(unreachable)?;
    let body = match client::read_body(&mut response, ANSWER_BYTES).await {
        Ok(body) => body,
        Err(BodyError::TooLarge) => bail!("the identity provider's answer for its {what} is too large"),
        Err(BodyError::Interrupted(error)) => return Err(error).with_context(unreachable),
    };
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let (status, code) = (response.status(), text::clip(json["error"].as_str().unwrap_or_default(), 60));
    ensure!(status.is_success(), Refusal { what, status, code });
    // The parser's error is dropped, because it could quote a token.
    serde_json::from_value(json).ok().with_context(|| format!("the identity provider's {what} cannot be read"))
}

/// Maps claims to names as the API server would with the same settings, but refuses names that the cluster reserves.
fn identify(claims: &Value, issuer: &str, options: &Options) -> Result<User> {
    let claim = &options.oidc_username_claim;
    let name = claims[claim].as_str().filter(|name| !name.is_empty());
    let name = name.with_context(|| format!("the identity provider gives no claim {claim}: check the scopes"))?;
    // Some identity providers send this as text.
    let is_verified = claims.get("email_verified").is_none_or(|verified| verified == true || verified == "true");
    ensure!(claim != "email" || is_verified, "the identity provider has not verified your email address");
    let name = match options.oidc_username_prefix.as_deref().unwrap_or_default() {
        "" if claim != "email" => format!("{issuer}#{name}"),
        "-" => name.to_owned(),
        prefix => format!("{prefix}{name}"),
    };
    // The controller approves as `nigari:auto` and the like.
    ensure!(!name.starts_with("system:") && !name.starts_with("nigari:"), "your name is reserved by the cluster");
    ensure!(name.len() <= 400 && fits_header(&name), "your name is too long, not printable, or has a space at an end");
    let groups = match options.oidc_groups_claim.as_ref().map(|claim| &claims[claim]) {
        Some(Value::Array(groups)) => groups.iter().filter_map(Value::as_str).collect(),
        other => Vec::from_iter(other.and_then(Value::as_str)),
    };
    let groups = groups.iter().map(|group| format!("{}{group}", options.oidc_groups_prefix));
    let allowed = &options.oidc_allowed_group;
    let is_kept = |group: &String| {
        fits_header(group) && !group.starts_with("system:") && (allowed.is_empty() || allowed.contains(group))
    };
    Ok(User { name, groups: groups.filter(is_kept).collect() })
}
