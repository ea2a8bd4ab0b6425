//! Watch, observe, decide, act.

mod act;
mod collect;
mod effect;
mod events;
mod flux;
mod index;
mod logins;
mod notify;
mod observe;
mod outputs;
mod participant;
mod pod;
mod preview_inputs;
mod previews;
mod queue;
mod reconcile;
mod safety;
mod slots;
mod source;
mod supplies;
mod upstream;
mod variables;
mod wanted;
mod watch;

use std::{net::SocketAddr, num::NonZeroUsize, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use axum::{Router, routing::get};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use self::{flux::Flux, index::Index, notify::Notifier, queue::Waker, slots::Slots, upstream::Upstream};
use crate::{
    api::{
        crd,
        names::{self, ObjectKey},
    },
    gateway::Gateway,
    planner::{Keyring, Planner},
    source::Sources,
    store::{self, Store},
};

#[derive(clap::Args)]
pub struct Options {
    /// The controller's own namespace, where it keeps keys, inputs and copies of state.
    #[arg(long)]
    namespace: String,
    /// The URL at which runners reach the gateway.
    #[arg(long)]
    gateway_url: url::Url,
    /// Where the gateway listens.
    #[arg(long, default_value = "0.0.0.0:9443")]
    gateway_addr: SocketAddr,
    /// Where `/healthz` and `/readyz` are served.
    #[arg(long, default_value = "0.0.0.0:9440")]
    health_addr: SocketAddr,
    /// Where `/hook` takes forges' webhooks.
    #[arg(long, default_value = "0.0.0.0:9292")]
    webhook_addr: SocketAddr,
    /// This cluster's name in comments and commit statuses. The default is an id of the installation.
    #[arg(long, value_parser = cluster_name)]
    cluster_name: Option<String>,
    /// The image that has this program and the default engine.
    #[arg(long)]
    runner_image: String,
    /// The image for objects that name none, if its engine is not to be that one.
    #[arg(long)]
    engine_image: Option<String>,
    /// The runner image's pull policy.
    #[arg(long, default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    runner_image_pull_policy: String,
    /// A Secret, in each object's namespace, for pulling that image. It can be repeated.
    #[arg(long)]
    runner_image_pull_secret: Vec<String>,
    /// The folder for Git mirrors. Nothing in it has to last.
    #[arg(long)]
    cache_dir: PathBuf,
    /// The most runner pods at once.
    #[arg(long, default_value = "16")]
    max_concurrent_runs: NonZeroUsize,
    /// How many ended runs each object keeps.
    #[arg(long, default_value = "10")]
    history_limit: NonZeroUsize,
    /// Lets `dependsOn`, `sourceRef` and `cliConfigSecretRef` name objects of other namespaces.
    #[arg(long)]
    allow_cross_namespace_refs: bool,
    /// Lets `breakTheGlass` hold a runner for a person.
    #[arg(long)]
    allow_break_the_glass: bool,
    /// The URL of Flux's notification-controller, which then gets the events too.
    #[arg(long)]
    events_addr: Option<url::Url>,
    /// The ConfigMap of tofu-controller's branch planner, as `namespace/name`. The objects that it lists get previews.
    #[arg(long, value_parser = object_key)]
    polling_configmap: Option<ObjectKey>,
    /// Where tofu-controller is, or was, installed. No run starts while it has a leader there.
    #[arg(long, default_value = "flux-system")]
    tofu_controller_namespace: String,
    /// `error`, `warn`, `info` or `debug`.
    #[arg(long, default_value = "info")]
    log_level: LevelFilter,
}

fn cluster_name(name: &str) -> Result<String, &'static str> {
    let is_valid =
        (1..=40).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    is_valid
        .then(|| name.to_owned())
        .filter(|name| !name.contains("--"))
        .ok_or("use up to 40 letters, digits, dots and single dashes")
}

fn object_key(text: &str) -> Result<ObjectKey, &'static str> {
    let parts = text.split_once('/').filter(|(namespace, name)| names::is_name(namespace) && names::is_name(name));
    parts.map(|(namespace, name)| ObjectKey::new(namespace, name)).ok_or("write namespace/name")
}

struct Controller {
    options: Options,
    store: Store,
    sources: Sources,
    keyring: Keyring,
    planner: Planner,
    index: Index,
    slots: Slots,
    waker: Waker,
    flux: Flux,
    upstream: Upstream,
    notifier: Option<Notifier>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    // Libraries stay at `warn`: below that they log whole objects, Secrets among them.
    let levels =
        Targets::new().with_default(LevelFilter::WARN.min(options.log_level)).with_target("nigari", options.log_level);
    tracing_subscriber::registry().with(tracing_subscriber::fmt::layer().with_ansi(false)).with(levels).init();
    let mut terminated = signal(SignalKind::terminate())?;
    let gateway_host = options.gateway_url.host_str().context("--gateway-url has no host")?.to_owned();

    let client = store::client::connect().await?;
    tokio::try_join!(check_crd(&client, crd::terraform()), check_crd(&client, crd::terraform_run()))?;
    let store = Store::open(client, &options.namespace).await.context("cannot load the installation's keys")?;
    let (waker, queue) = queue::new();
    let wake = waker.clone();
    let sources = Sources::new(options.cache_dir.clone(), move |key| wake.wake(key))
        .with_context(|| format!("cannot use {} for mirrors", options.cache_dir.display()))?;
    let slots = Slots::new(options.max_concurrent_runs.get(), watch::objects_with_pods(&store).await?);

    let (keyring, wake) = (Keyring::default(), waker.clone());
    let planner = Planner::new(store.clone(), keyring.clone(), options.cluster_name.clone(), move |key| wake.wake(key));
    let webhooks = planner.webhooks(sources.clone(), store.webhook_token().await?);
    let hooks = tokio::net::TcpListener::bind(options.webhook_addr).await.context("cannot listen for webhooks")?;

    let keys = keyring.clone();
    let git_credentials = Arc::new(move |name: &str, data: &_, source: &_| keys.git_credentials(name, data, source));
    let gateway = Gateway { store: store.clone(), sources: sources.clone(), git_credentials };
    let (address, handle) = (options.gateway_addr, axum_server::Handle::new());
    let stop_gateway = handle.clone();
    let mut gateway = tokio::spawn(async move { gateway.serve(address, &gateway_host, handle).await });
    let health = tokio::net::TcpListener::bind(options.health_addr).await.context("cannot listen for probes")?;
    let probes = Router::new().route("/healthz", get("ok")).route("/readyz", get("ok"));
    let notifier = options.events_addr.clone().map(Notifier::new).transpose()?;
    let (index, flux, upstream) = Default::default();
    let controller = Arc::new(Controller {
        options,
        store,
        sources,
        keyring,
        planner,
        index,
        slots,
        waker,
        flux,
        upstream,
        notifier,
    });
    let work = async {
        // Decisions about one object depend on the others, so none is made until all are known.
        controller.index.synced.cancelled().await;
        controller.upstream.synced.cancelled().await;
        tracing::info!(version = env!("CARGO_PKG_VERSION"), "started");
        queue.run(|key, is_untidy| Arc::clone(&controller).reconcile(key, is_untidy)).await;
    };
    tokio::select! {
        served = &mut gateway => served?.context("the gateway stopped")?,
        served = axum::serve(health, probes) => served.context("the probes stopped")?,
        served = axum::serve(hooks, webhooks) => served.context("the webhooks stopped")?,
        () = controller.watch() => bail!("a watch stopped"),
        () = work => bail!("the queue stopped"),
        _ = terminated.recv() => {
            // Runners carry on by themselves. A write of state that is under way gets a moment to finish.
            stop_gateway.graceful_shutdown(Some(Duration::from_secs(3)));
            gateway.await??;
        }
    }
    Ok(())
}

/// On an older CRD the API server would drop fields such as `planOnly` without a word.
async fn check_crd(client: &kube::Client, ours: Value) -> anyhow::Result<()> {
    const ADVICE: &str = "run `kubectl apply --server-side --force-conflicts -f crds/`";
    let name = ours["metadata"]["name"].as_str().unwrap_or_default();
    let installed = Api::<CustomResourceDefinition>::all(client.clone()).get_opt(name).await?;
    let installed = installed.with_context(|| format!("the CRD {name} is not installed: {ADVICE}"))?;
    for version in ours["spec"]["versions"].as_array().into_iter().flatten() {
        let theirs = installed.spec.versions.iter().find(|it| it.name == version["name"]).map(|it| &it.schema);
        let theirs = serde_json::to_value(theirs)?;
        if let Some(field) = crd::missing_field(&version["schema"]["openAPIV3Schema"], &theirs["openAPIV3Schema"]) {
            bail!("the CRD {name} lacks {field}, as tofu-controller's and older releases' do: {ADVICE}");
        }
    }
    Ok(())
}
