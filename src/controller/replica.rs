//! One process of the controller. It serves the gateway, webhooks, console and probes from start to end, and leads
//! while it holds the Lease.

use std::{
    net::SocketAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, bail};
use axum::{Router, routing::get};
use axum_server::Handle;
use futures::FutureExt;
use nigari_http::listener;
use nigari_model::identities::Identities;
use nigari_source::Sources;
use nigari_store::Store;
use nigari_telemetry::{logs, traces};
use nigari_util::random;
use tokio::{
    runtime,
    signal::unix::{SignalKind, signal},
    sync::Mutex,
    task::JoinSet,
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    options::Options,
    planner::{ForgeClients, hook},
    runs::security_context,
    runtime::{leader::Election, metrics, retry::until_api_server_answers},
    term::Shared,
};
use crate::gateway::{self, Gateway, mirror::Mirror};

/// A pod is told to stop a moment before its Service stops sending the pod connections.
const LINGER: Duration = Duration::from_secs(1);
/// How long calls in progress have to finish. Runners retry the calls that are cut off.
const DRAIN: Duration = Duration::from_secs(5);

struct Replica {
    gateway: Gateway,
    shared: Shared,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    logs::start(options.log_level, options.log_encoding);
    traces::start();
    let (mut terminated, stop) = (signal(SignalKind::terminate())?, CancellationToken::new());
    let on_terminate = stop.clone();
    tokio::spawn(async move {
        terminated.recv().await;
        on_terminate.cancel();
    });
    let handle = Handle::new();
    let start = async {
        let replica = Replica::open(options).await?;
        anyhow::Ok((replica.listen(&handle).await?, replica))
    };
    let Some((mut servers, replica)) = stop.run_until_cancelled(start).await.transpose()? else { return Ok(()) };
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "started");
    tokio::select! {
        Some(served) = servers.join_next() => return served?.context("a server stopped"),
        led = replica.take_turns(&stop) => led?,
    }
    sleep(LINGER).await;
    handle.graceful_shutdown(Some(DRAIN));
    servers.join_all().await;
    Ok(())
}

impl Replica {
    async fn open(mut options: Options) -> anyhow::Result<Self> {
        let readable = options.namespaces().and(&options.namespace);
        if let Some(map) = options.polling_configmap.as_ref().filter(|map| !readable.cover(&map.namespace)) {
            bail!("the planner's ConfigMap {map} is in a namespace that is not served: add that to watchNamespaces");
        }
        let identities = Identities::new(options.person.clone()).map_err(anyhow::Error::msg)?.into();
        let client = nigari_store::client::connect().await?;
        let open = async || {
            if let Some(fault) = nigari_store::crds::fault(&client).await? {
                bail!(fault);
            }
            Store::open(client.clone(), &options.namespace).await.context("cannot load the installation's keys")
        };
        let store = until_api_server_answers(open).await?.with_bucket(&options.bucket)?;
        let fit =
            async || Ok(security_context::fit_to_cluster(&client, options.runner_pod_security_context.clone()).await?);
        options.runner_pod_security_context = until_api_server_answers(fit).await?;
        let ca_bundle = options.ca_bundle.clone();
        // The gateway follows nothing, so there is nobody to wake.
        let sources = Sources::new(options.cache_dir.clone(), options.mirror.disk_bytes(), drop)
            .with_context(|| format!("cannot use {} for mirrors", options.cache_dir.display()))?;
        let forge_clients = ForgeClients::default();
        let keys = forge_clients.clone();
        let git_credentials =
            Arc::new(move |name: &str, data: &_, source: &_, proxy| keys.git_credentials(name, data, source, proxy));
        let mirror = Mirror::new(&options.cache_dir.join("mirror"), options.mirror.clone());
        options.notify.iter().for_each(|channel| nigari_telemetry::notifications::expect(&channel.secret_name));
        let shared = Shared {
            options: Arc::new(options),
            store: store.clone(),
            sources: sources.clone(),
            forge_clients,
            identities,
            metrics: Default::default(),
            failures: Arc::default(),
        };
        Ok(Self {
            gateway: Gateway { store, sources, mirror, git_credentials, ca_bundle, is_leader: Arc::default() },
            shared,
        })
    }

    /// The probes start last, so a replica that answers them accepts calls. The probes do not call the API server,
    /// because a restart would not fix an outage of the API server.
    async fn listen(&self, handle: &Handle<SocketAddr>) -> anyhow::Result<JoinSet<std::io::Result<()>>> {
        let (options, store, mut servers) = (&self.shared.options, &self.gateway.store, JoinSet::new());
        let host = options.gateway_url.host_str().context("--gateway-url has no host")?;
        let (certificates, key) = store.keys().server_identity(host)?;
        let token = until_api_server_answers(async || Ok(store.webhook_token().await?)).await?;
        let probes = Router::new().route("/healthz", get("ok")).route("/readyz", get("ok"));
        let bind = |address| listener::bind(address, handle).with_context(|| format!("cannot listen on {address}"));
        let tls = listener::tls(certificates, key).await?;
        if let Some(router) = store.bucket().cloned().map(gateway::bucket::router) {
            servers.spawn(listener::serve_tls(bind(options.bucket.bucket_addr)?, tls.clone(), router));
        }
        let front_ends = nigari_console::routers(store.clone(), options.namespaces(), &options.console)?;
        if let Some(address) = options.console.command_line_addr {
            servers.spawn(listener::serve_tls(bind(address)?, tls.clone(), front_ends.command_line));
        }
        servers.spawn(listener::serve_tls(bind(options.gateway_addr)?, tls, self.gateway.clone().router()));
        servers.spawn(listener::serve(bind(options.webhook_addr)?, hook::router(store.clone(), token)));
        if let Some(address) = options.console.console_addr {
            servers.spawn(listener::serve(bind(address)?, front_ends.console));
        }
        if let Some(address) = options.metrics_addr {
            servers.spawn(listener::serve(
                bind(address)?,
                metrics::router(
                    self.shared.metrics.clone(),
                    self.shared.options.own_shard().into(),
                    store.client(),
                    &options.metrics,
                ),
            ));
        }
        servers.spawn(listener::serve(bind(options.health_addr)?, probes));
        Ok(servers)
    }

    /// Losing the Lease ends only the term, so runners keep their gateway and the pod is not restarted.
    async fn take_turns(&self, stop: &CancellationToken) -> anyhow::Result<()> {
        let identity = self.shared.options.identity.clone().unwrap_or_else(random::random_hex::<8>);
        let renewals = renewal_thread()?;
        let client = renewals.spawn(nigari_store::client::connect()).await??;
        let (controller_namespace, shard) =
            (self.gateway.store.controller_namespace(), self.shared.options.own_shard());
        let election = Arc::new(Mutex::new(Election::new(
            client,
            controller_namespace,
            shard,
            identity,
            Arc::clone(&self.shared.failures),
        )));
        let win = || {
            let election = Arc::clone(&election);
            run_on(&renewals, async move { election.lock().await.win().await })
        };
        let hold = || {
            let election = Arc::clone(&election);
            run_on(&renewals, async move { election.lock().await.hold().await })
        };
        while stop.run_until_cancelled(win()).await.is_some() && !stop.is_cancelled() {
            tracing::info!("leading");
            self.gateway.is_leader.store(true, Relaxed);
            let has_stopped = CancellationToken::new();
            tokio::select! {
                biased;
                () = hold() => tracing::warn!("stopped leading: the Lease could not be renewed"),
                () = stop.cancelled() => tracing::info!("handing over"),
                failed = super::term::lead(&self.shared, has_stopped.clone().drop_guard()) => failed?,
            }
            self.gateway.is_leader.store(false, Relaxed);
            self.gateway.store.reader.cache.clear();
            has_stopped.cancelled().await;
            self.gateway.sources.release_artifacts();
        }
        run_on(&renewals, async move { election.lock().await.resign().await }).await;
        Ok(())
    }
}

/// The Lease is renewed on a thread and a connection of its own, so that no renewal waits behind reconciles.
fn renewal_thread() -> std::io::Result<runtime::Handle> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().name("lease".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

/// Runs `task` on another runtime, and cancels it if the returned future is dropped.
fn run_on<F: Future<Output = ()> + Send + 'static>(
    runtime: &runtime::Handle,
    task: F,
) -> impl Future<Output = ()> + use<F> {
    let mut tasks = JoinSet::new();
    tasks.spawn_on(task, runtime);
    tasks.join_all().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_renewal_runs_while_reconciles_keep_their_runtime_busy() {
        let (renewed, renewal) = std::sync::mpsc::channel();
        let _holding = run_on(&renewal_thread().unwrap(), async move {
            sleep(Duration::from_millis(1)).await;
            renewed.send(()).unwrap();
        });
        // This blocks the only thread of the test's runtime.
        renewal.recv_timeout(Duration::from_secs(60)).unwrap();
    }
}
