//! The Kubernetes client and its connections.

use std::{
    io,
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::Context;
use futures::{TryFutureExt, future::BoxFuture};
use http::header::{CONTENT_TYPE, HeaderValue, USER_AGENT};
use http_body_util::BodyExt;
use hyper_util::{
    client::legacy::connect::{HttpConnector, dns::Name},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use tower::{BoxError, ServiceBuilder};

use crate::{nesting::DepthFilter, proxy};

/// The controller's client. The API server takes the field manager's name from the user agent.
pub async fn connect() -> anyhow::Result<Client> {
    let mut config = infer().await?;
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("nigari/", env!("CARGO_PKG_VERSION")))));
    connect_to(config)
}

/// The kubeconfig, or else the pod's own cluster, which is always reached without a proxy.
pub async fn infer() -> anyhow::Result<Config> {
    let from_file = async { configure(Kubeconfig::read()?, &KubeConfigOptions::default()).await }.await;
    from_file.or_else(|error| Config::incluster().or(Err(error))).context("no cluster was found: set KUBECONFIG")
}

/// The settings of one context, with the proxy that kubectl would use for it.
pub async fn configure(file: Kubeconfig, options: &KubeConfigOptions) -> Result<Config, KubeconfigError> {
    let context = options.context.as_ref().or(file.current_context.as_ref());
    let context = file.contexts.iter().find(|it| Some(&it.name) == context).and_then(|it| it.context.as_ref());
    let cluster = file.clusters.iter().find(|it| Some(&it.name) == context.map(|context| &context.cluster));
    let names_proxy = cluster.and_then(|it| it.cluster.as_ref()?.proxy_url.as_ref()).is_some_and(|url| !url.is_empty());
    let mut config = Config::from_custom_kubeconfig(file, options).await?;
    // Without `proxy-url`, kube takes `HTTPS_PROXY` for every server, whatever `NO_PROXY` says.
    if !names_proxy {
        config.proxy_url = proxy::from_variables(&config.cluster_url, |name| std::env::var(name).ok());
    }
    Ok(config)
}

type Addresses = BoxFuture<'static, io::Result<std::vec::IntoIter<SocketAddr>>>;

/// On Linux the program is static, and `getaddrinfo` can crash a static program.
#[cfg(target_os = "linux")]
fn resolver() -> impl Fn(Name) -> Addresses + Clone {
    // Made on first use, as most clusters are reached by address.
    let resolver = std::sync::Arc::new(tokio::sync::OnceCell::new());
    move |name| {
        let resolver = resolver.clone();
        Box::pin(async move {
            let build = || async { hickory_resolver::TokioResolver::builder_tokio()?.build() };
            let resolver = resolver.get_or_try_init(build).await.map_err(io::Error::other)?;
            let found = resolver.lookup_ip(name.as_str()).await.map_err(io::Error::other)?;
            Ok(Vec::from_iter(found.iter().map(|ip| SocketAddr::new(ip, 0))).into_iter())
        })
    }
}

/// On macOS, only the system's resolver knows the domains of a VPN.
#[cfg(not(target_os = "linux"))]
fn resolver() -> impl Fn(Name) -> Addresses + Clone {
    |name| Box::pin(async move { Ok(Vec::from_iter(tokio::net::lookup_host((name.as_str(), 0)).await?).into_iter()) })
}

pub fn connect_to(config: Config) -> anyhow::Result<Client> {
    let mut http = HttpConnector::new_with_resolver(tower::service_fn(resolver()));
    http.enforce_http(false);
    http.set_nodelay(true);
    http.set_connect_timeout(Some(Duration::from_secs(10)));
    http.set_keepalive(Some(Duration::from_secs(30)));
    http.set_keepalive_interval(Some(Duration::from_secs(10)));
    // Otherwise a request to an API server that has vanished would hang for a quarter of an hour.
    #[cfg(target_os = "linux")]
    http.set_tcp_user_timeout(Some(Duration::from_secs(30)));
    let transport = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(16)
        .build(config.rustls_https_connector_with_connector(proxy::connector(&config, http)?)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service_fn(move |request: http::Request<Body>| {
            let (method, uri, started) = (request.method().clone(), request.uri().clone(), Instant::now());
            transport.request(request).map_ok(move |response| {
                let (status, millis) = (response.status().as_u16(), started.elapsed().as_secs_f64() * 1e3);
                tracing::trace!("{method} {} {status} in {millis:.1} ms", uri.path());
                let content_type = response.headers().get(CONTENT_TYPE);
                let is_json = content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/json"));
                // A single Secret is not filtered: it can be large, and a bad one fails only the object that reads it.
                let mut filter = (is_json && !uri.path().contains("/secrets/")).then(DepthFilter::default);
                let mut filter = move |piece| match &mut filter {
                    Some(filter) => filter.filter(piece),
                    None => piece,
                };
                response.map(|body| body.map_frame(move |frame| frame.map_data(&mut filter)))
            })
        });
    Ok(Client::new(service, config.default_namespace))
}
