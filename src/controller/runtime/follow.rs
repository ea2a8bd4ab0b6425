//! Running a watch for ever, in one namespace or in all the served namespaces.

use std::{fmt::Debug, ops::RangeInclusive, pin::pin, time::Duration};

use futures::{Stream, StreamExt, future::select_all};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource,
    api::ListParams,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use nigari_model::namespaces::Namespaces;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::sync::CancellationToken;

/// A page of a listing is in memory several times over while it is parsed, and the heap seldom shrinks again.
const PAGE_SIZES: RangeInclusive<u32> = 100..=2_000;
/// For each page, etcd counts all the keys that follow it. So a long listing in small pages takes quadratic time, and
/// never ends if etcd compacts its revision first.
const PAGES: u32 = 50;
const PAUSE_BEFORE_LISTING: Duration = Duration::from_secs(2);

pub async fn follow<K>(api: Api<K>, config: watcher::Config, on_event: impl FnMut(Event<K>))
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    follow_or(api, config, on_event, || {}).await;
}

pub async fn follow_or<K>(
    api: Api<K>,
    config: watcher::Config,
    mut on_event: impl FnMut(Event<K>),
    on_forbidden: impl Fn(),
) where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    loop {
        let size = page_size(count(&api, &config).await.unwrap_or_default());
        let watch = watcher::watcher(api.clone(), config.clone().page_size(size)).default_backoff();
        let (mut events, task) = read_ahead(watch, size as usize);
        loop {
            let error = match events.recv().await.map(|event| *event) {
                None => return,
                Some(Ok(event)) => {
                    on_event(event);
                    continue;
                }
                Some(Err(error)) => error,
            };
            tracing::warn!("the watch on {} failed, and starts again: {error}", K::plural(&()));
            match error {
                watcher::Error::InitialListFailed(cause) if nigari_store::is_forbidden(&cause) => on_forbidden(),
                // The listing has expired, so there may be more resources than when they were counted.
                watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 410 => break,
                watcher::Error::WatchStartFailed(_) => break,
                _ => {}
            }
        }
        drop(task);
        // kube would retry without listing, and the cache would be trusted for as long as that fails.
        on_event(Event::Init);
        tokio::time::sleep(PAUSE_BEFORE_LISTING).await;
    }
}

/// Polls `stream` in a task of its own, so that the API server prepares a page while the last one is being handled. The
/// task ends when the second result is dropped.
fn read_ahead<T: Send + 'static>(
    stream: impl Stream<Item = T> + Send + 'static,
    most_items: usize,
) -> (mpsc::Receiver<Box<T>>, JoinSet<()>) {
    let (sender, receiver) = mpsc::channel(most_items);
    let mut task = JoinSet::new();
    task.spawn(async move {
        let mut stream = pin!(stream);
        // A channel reserves room for many items, and a resource's type is large.
        while let Some(item) = stream.next().await.map(Box::new)
            && sender.send(item).await.is_ok()
        {}
    });
    (receiver, task)
}

/// About how many resources a listing passes, whatever their labels. The listing itself reports any error.
async fn count<K: Clone + DeserializeOwned + Debug>(api: &Api<K>, config: &watcher::Config) -> Option<u32> {
    // A field selector names one resource.
    if config.field_selector.is_some() {
        return None;
    }
    let first_page = api.list_metadata(&ListParams::default().limit(1)).await.ok()?;
    first_page.metadata.remaining_item_count?.try_into().ok()
}

fn page_size(count: u32) -> u32 {
    (count / PAGES).clamp(*PAGE_SIZES.start(), *PAGE_SIZES.end())
}

/// Ends when any of `watches` does.
pub async fn all_of(watches: impl IntoIterator<Item = impl Future<Output = ()>>) {
    select_all(watches.into_iter().map(Box::pin)).await;
}

/// `on_event` also gets the namespace of the watch. `listed` is set once each watch has listed, or was forbidden to.
pub async fn follow_in<K>(
    client: Client,
    namespaces: &Namespaces,
    labels: Option<&str>,
    listed: &CancellationToken,
    on_event: impl Fn(Option<&str>, Event<K>),
) where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    K: Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = watcher::Config { label_selector: labels.map(Into::into), ..watcher::Config::default() };
    let unlisted = Mutex::new(namespaces.each());
    let has_answered = |namespace| {
        let mut unlisted = unlisted.lock();
        unlisted.retain(|other| *other != namespace);
        if unlisted.is_empty() {
            listed.cancel();
        }
    };
    let (on_event, has_answered) = (&on_event, &has_answered);
    let watch = |namespace| {
        let on_event = move |event| {
            let is_done = matches!(event, Event::InitDone);
            on_event(namespace, event);
            if is_done {
                has_answered(namespace);
            }
        };
        let api = nigari_store::api_in::<K>(client.clone(), namespace);
        follow_or(api, config.clone(), on_event, move || has_answered(namespace))
    };
    all_of(namespaces.each().into_iter().map(watch)).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_grow_with_the_listing_up_to_a_limit() {
        assert_eq!([0, 5_000, 40_000, 1_000_000].map(page_size), [100, 100, 800, 2_000]);
    }
}
