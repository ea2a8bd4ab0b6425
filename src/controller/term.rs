//! One term of a replica as leader. Every part is built anew, since another replica may have led since the last term.

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use anyhow::bail;
use futures::FutureExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::{Config, Event};
use nigari_api::names::ObjectKey;
use nigari_core::{references::ReferenceRules, shards::OwnShard};
use nigari_model::{identities::Identities, shard};
use nigari_source::Sources;
use nigari_store::{ReadFrom, Store};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::queue::WorkKey;
use super::{
    approval_rules::ApprovalRules,
    dispatch::Dispatcher,
    events::{flux::Notifier, publish::Events},
    history::{self, HistoryWriter},
    inputs::resolver::InputResolver,
    notifications::Notifications,
    object::{ObjectReconciler, execute::Executor, observe::Observer, state::StateReader},
    options::Options,
    planner::{ForgeClients, Planner, hook},
    previews::{
        changes::ChangeFinder, local::LocalPlanner, reconcile::PreviewReconciler, subscription::Subscriber,
        trigger::PreviewTrigger,
    },
    runs::{gc::GarbageCollector, start::RunStarter},
    runtime::{
        failures::Failures,
        follow::follow,
        index::Index,
        metrics::{self, Leading},
        queue::{self, Urgency},
        retry::until_api_server_answers,
        scheduler::Scheduler,
        set_watch::SetWatch,
        shards::Shards,
        slots::{Caps, Slots},
        source_events::{Prioritiser, SourceEvent},
        tofu_controller::TofuController,
        watch::{self, Watches},
    },
    sets::{SetReconciler, pulls::PullScanner, write::MemberWriter},
    sources::{flux::FluxSources, reader::SourceReader},
    status::StatusWriter,
};

/// A first listing that takes longer than this is reported to `nigari check`.
const LISTING_EXPECTED: Duration = Duration::from_secs(60);

/// How long objects that were Ready wait for the first listing of what they refer to. Without that listing, each object
/// would read its Secrets from the API server.
const REFERENCES_EXPECTED: Duration = Duration::from_secs(60);

/// The parts that outlive a term.
pub struct Shared {
    pub options: Arc<Options>,
    pub store: Store,
    pub sources: Sources,
    pub forge_clients: ForgeClients,
    pub identities: Arc<Identities>,
    pub metrics: metrics::Term,
    pub failures: Arc<Failures>,
}

/// The handles that several parts of one term have.
struct Handles {
    shard: OwnShard,
    references: ReferenceRules,
    index: Arc<Index>,
    scheduler: Scheduler,
    source: SourceReader,
    planner: Arc<Planner>,
    tofu_controller: Arc<TofuController>,
    notifications: Arc<Notifications>,
}

/// Acts as leader until the future is dropped.
pub async fn lead(shared: &Shared, acting: DropGuard) -> anyhow::Result<()> {
    let Shared { options, store, forge_clients, failures, .. } = shared;
    let ((waker, queue), namespaces) = (queue::new(), options.namespaces());
    failures.clear();
    let slots_in_use = until_api_server_answers(async || Ok(watch::slots_in_use(store, &namespaces).await?)).await?;
    // Objects of other shards give their slots back.
    slots_in_use.iter().for_each(|slot| waker.wake(slot.object.clone()));
    let caps = Caps {
        overall: options.max_concurrent_runs.get(),
        per_namespace: options.max_runs_per_namespace.map(NonZeroUsize::get),
    };
    let term = CancellationToken::new();
    let _ends_term = term.clone().drop_guard();
    let (source_events, received) = tokio::sync::mpsc::unbounded_channel();
    let (heads, of_planner) = (source_events.clone(), waker.clone());
    let references =
        ReferenceRules { served: namespaces.clone(), allows_cross_namespace: options.allow_cross_namespace_refs };
    let wake_subscriber = move |subscriber: ObjectKey| match WorkKey::of(subscriber.clone()) {
        WorkKey::Object(key) | WorkKey::Previews(key) => of_planner.wake_previews(key, Urgency::Routine),
        WorkKey::Set(_) => of_planner.wake_with(subscriber, Urgency::Routine),
    };
    let (cluster, console) = (options.cluster_name.clone(), options.console.console_url.clone());
    let links = (console.clone(), cluster.clone());
    let notifications = Arc::new(Notifications::start(&options.notify, store, options.own_shard(), links, &term));
    until_api_server_answers(async || Ok(notifications.resume().await?)).await?;
    let handles = Handles {
        notifications,
        shard: OwnShard(options.shard.clone()),
        index: Arc::default(),
        scheduler: Scheduler { slots: Slots::new(caps, slots_in_use).into(), waker: waker.clone() },
        source: SourceReader {
            store: store.clone(),
            sources: shared.sources.with_own_followers(move |key| drop(heads.send(SourceEvent::Head(key)))),
            forge_clients: forge_clients.clone(),
            flux: FluxSources::new(store.clone(), references.clone()).into(),
        },
        planner: Planner::new(
            store.clone(),
            forge_clients.clone(),
            cluster,
            options.own_shard(),
            console,
            term,
            wake_subscriber,
        )
        .into(),
        tofu_controller: Arc::default(),
        references,
    };
    let dispatcher = Arc::new(dispatcher(shared, &handles, acting)?);
    let Handles { shard, index, scheduler, source, planner, tofu_controller, .. } = handles;
    let leading = Arc::new(Leading { index: index.clone(), slots: scheduler.slots });
    shared.metrics.begin(&leading);

    let watches = Watches {
        sets: SetWatch::new(store.clone(), namespaces.clone(), shard.clone(), planner.clone(), waker.clone()),
        store: store.clone(),
        index: index.clone(),
        waker: waker.clone(),
        planner: planner.clone(),
        flux: source.flux.clone(),
        namespaces,
        shard,
        source_events,
    };
    let prioritiser = Prioritiser { index: index.clone(), waker: waker.clone(), source: source.clone() };
    let wake_all = || index.fleet().members.keys().for_each(|key| waker.wake(key.clone()));
    let work = async {
        // Decisions about one object depend on the others, so none is made until all are known.
        let listed = || futures::future::join(index.synced.cancelled(), tofu_controller.synced.cancelled());
        if tokio::time::timeout(LISTING_EXPECTED, listed()).await.is_err() {
            failures.set_cannot_list(true);
            listed().await;
            failures.set_cannot_list(false);
        }
        let references_listed =
            tokio::time::timeout(REFERENCES_EXPECTED, index.references_listed.cancelled()).map(drop);
        queue
            .run(references_listed, |key, needs_gc| metrics::timed(Arc::clone(&dispatcher).reconcile(key, needs_gc)))
            .await;
    };
    let expire_history = async {
        if options.own_shard() == shard::MAIN {
            history::remove_expired(store, options.retention()).await;
        }
        std::future::pending::<()>().await
    };
    tokio::select! {
        () = expire_history => bail!("the expiry of the history stopped"),
        () = watches.run() => bail!("a watch stopped"),
        () = tofu_controller.watch(store, &options.tofu_controller_namespace, wake_all) => bail!("a watch stopped"),
        () = watch_webhooks(store, &source.sources, &planner) => bail!("the watch on webhooks stopped"),
        () = prioritiser.run(received) => bail!("the events of sources stopped"),
        () = work => bail!("the queue stopped"),
    }
}

fn dispatcher(shared: &Shared, handles: &Handles, acting: DropGuard) -> anyhow::Result<Dispatcher> {
    let Shared { options, store, failures, identities, .. } = shared;
    let Handles { shard, references, index, scheduler, source, planner, tofu_controller, notifications } = handles;
    let approval_rules = ApprovalRules {
        store: store.clone(),
        floors: options.approval_floor.clone().into(),
        identities: identities.clone(),
    };
    let events = Events { store: store.clone(), notifier: options.events_addr.clone().map(Notifier::new).transpose()? };
    let status = StatusWriter {
        store: store.clone(),
        index: index.clone(),
        failures: failures.clone(),
        notifications: notifications.clone(),
        events: events.clone(),
    };
    let inputs = InputResolver {
        store: store.clone(),
        index: index.clone(),
        options: options.clone(),
        references: references.clone(),
        source: source.clone(),
    };
    let gc =
        GarbageCollector { store: store.clone(), index: index.clone(), history_limit: options.history_limit.get() };
    let runs = RunStarter {
        store: store.clone(),
        index: index.clone(),
        options: options.clone(),
        source: source.clone(),
        scheduler: scheduler.clone(),
        gc: gc.clone(),
    };
    let subscriber = Subscriber {
        store: store.clone(),
        index: index.clone(),
        planner: planner.clone(),
        source: source.clone(),
        polling_configmap: options.polling_configmap.clone(),
    };
    let observer = |from| {
        let store = store.reading_from(from);
        let source = SourceReader { store: store.clone(), ..source.clone() };
        Observer {
            index: index.clone(),
            scheduler: scheduler.clone(),
            states: StateReader { store: store.clone(), index: index.clone() },
            inputs: InputResolver { store: store.clone(), source, ..inputs.clone() },
            approval_rules: approval_rules.clone(),
            store,
        }
    };
    let objects = ObjectReconciler {
        store: store.clone(),
        namespaces: options.namespaces(),
        index: index.clone(),
        sources: source.sources.clone(),
        scheduler: scheduler.clone(),
        shards: Shards { own: shard.clone(), store: store.clone(), peers: Default::default(), events: events.clone() },
        tofu_controller: tofu_controller.clone(),
        observer: observer(ReadFrom::ApiServer),
        cache_observer: observer(ReadFrom::Cache),
        history: HistoryWriter {
            store: store.clone(),
            retention: options.retention(),
            notifications: notifications.clone(),
            events: events.clone(),
            stored: Default::default(),
        },
        executor: Executor { store: store.clone(), index: index.clone(), runs: runs.clone(), events: events.clone() },
        status: status.clone(),
        gc,
        previews: PreviewTrigger {
            index: index.clone(),
            planner: planner.clone(),
            scheduler: scheduler.clone(),
            has_listing: options.polling_configmap.is_some(),
        },
    };
    let previews = PreviewReconciler {
        store: store.clone(),
        index: index.clone(),
        shard: shard.clone(),
        scheduler: scheduler.clone(),
        planner: planner.clone(),
        subscriber: subscriber.clone(),
        changes: ChangeFinder { store: store.clone(), sources: source.sources.clone(), waker: scheduler.waker.clone() },
        local_plans: LocalPlanner {
            store: store.clone(),
            scheduler: scheduler.clone(),
            inputs: inputs.clone(),
            runs: runs.clone(),
            status: status.clone(),
        },
        approval_rules,
        inputs,
        runs,
        status,
    };
    let sets = SetReconciler {
        store: store.clone(),
        index: index.clone(),
        shard: shard.clone(),
        tofu_controller: tofu_controller.clone(),
        source: source.clone(),
        planner: planner.clone(),
        pulls: PullScanner {
            store: store.clone(),
            planner: planner.clone(),
            sources: source.sources.clone(),
            subscriber,
        },
        members: MemberWriter { store: store.clone(), events: events.clone() },
        failures: failures.clone(),
        events,
    };
    Ok(Dispatcher {
        objects,
        previews,
        sets,
        index: index.clone(),
        scheduler: scheduler.clone(),
        failures: failures.clone(),
        _acting: acting,
    })
}

/// Any replica can get a forge's webhook, and passes it to the leader through a ConfigMap.
async fn watch_webhooks(store: &Store, sources: &Sources, planner: &Planner) {
    let on_event = |event: Event<ConfigMap>| {
        if let Event::Apply(mailbox) | Event::InitApply(mailbox) = event {
            hook::poll_named_repository(mailbox, sources, planner);
        }
    };
    let config = Config::default().fields(&format!("metadata.name={}", hook::MAILBOX));
    follow(store.api(store.controller_namespace()), config, on_event).await;
}
