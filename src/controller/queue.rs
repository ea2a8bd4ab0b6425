//! The objects to look at. Each is looked at by one task at a time, however often it is woken.
//!
//! kube's `Controller` would do this only for objects that it holds whole in memory, and not for deleted ones.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::Duration,
};

use futures::StreamExt;
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::time::{DelayQueue, delay_queue};

use crate::api::names::ObjectKey;

const WORKERS: usize = 32;
/// Timers are set again when they fire, so this only bounds what a clock that jumps can cost.
const LONGEST_SLEEP: Duration = Duration::from_secs(6 * 3_600);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Waker(mpsc::UnboundedSender<(ObjectKey, bool)>);

impl Waker {
    pub fn wake(&self, key: ObjectKey) {
        let _ = self.0.send((key, false));
    }

    /// The object may also have runs, pods or blobs to collect.
    pub fn wake_untidy(&self, key: ObjectKey) {
        let _ = self.0.send((key, true));
    }
}

/// How a look at an object went.
pub enum Next {
    After(Option<Duration>),
    Backoff,
}

pub struct Queue {
    woken: mpsc::UnboundedReceiver<(ObjectKey, bool)>,
    /// The objects that are due, and whether each is untidy. Those that are not `busy` are in `order` too.
    due: HashMap<ObjectKey, bool>,
    order: VecDeque<ObjectKey>,
    busy: HashSet<ObjectKey>,
    timers: DelayQueue<(ObjectKey, bool)>,
    timer_keys: HashMap<ObjectKey, delay_queue::Key>,
    failures: HashMap<ObjectKey, u32>,
}

pub fn new() -> (Waker, Queue) {
    let (sender, woken) = mpsc::unbounded_channel();
    let (due, order, busy, timers, timer_keys, failures) = Default::default();
    (Waker(sender), Queue { woken, due, order, busy, timers, timer_keys, failures })
}

impl Queue {
    pub async fn run<F: Future<Output = Next> + Send + 'static>(mut self, look: impl Fn(ObjectKey, bool) -> F) {
        let (mut tasks, mut keys) = (JoinSet::new(), HashMap::new());
        loop {
            while tasks.len() < WORKERS
                && let Some(key) = self.order.pop_front()
            {
                let is_untidy = self.due.remove(&key).unwrap_or_default();
                self.busy.insert(key.clone());
                keys.insert(tasks.spawn(look(key.clone(), is_untidy)).id(), key);
            }
            tokio::select! {
                woken = self.woken.recv() => match woken {
                    Some((key, is_untidy)) => self.mark_due(key, is_untidy),
                    None => return,
                },
                Some(expired) = self.timers.next() => {
                    let (key, is_untidy) = expired.into_inner();
                    self.timer_keys.remove(&key);
                    self.mark_due(key, is_untidy);
                }
                Some(done) = tasks.join_next_with_id() => {
                    let (id, next) = done.unwrap_or_else(|panic| (panic.id(), Next::Backoff));
                    keys.remove(&id).into_iter().for_each(|key| self.finish(key, &next));
                }
            }
        }
    }

    fn mark_due(&mut self, key: ObjectKey, is_untidy: bool) {
        if !self.due.contains_key(&key) && !self.busy.contains(&key) {
            self.order.push_back(key.clone());
        }
        *self.due.entry(key).or_default() |= is_untidy;
    }

    fn finish(&mut self, key: ObjectKey, next: &Next) {
        self.busy.remove(&key);
        let failures = self.failures.remove(&key).unwrap_or_default();
        let (delay, failed) = match next {
            Next::After(delay) => (*delay, false),
            Next::Backoff => (Some((Duration::from_millis(250) * (1 << failures.min(8))).min(LONGEST_BACKOFF)), true),
        };
        if failed {
            self.failures.insert(key.clone(), failures.saturating_add(1));
        }
        let replaced = self.timer_keys.remove(&key).map(|timer| self.timers.remove(&timer).into_inner());
        if !failed && replaced.is_some_and(|(_, was_untidy)| was_untidy) {
            self.due.insert(key.clone(), true);
        }
        if let Some(delay) = delay {
            self.timer_keys.insert(key.clone(), self.timers.insert((key.clone(), failed), delay.min(LONGEST_SLEEP)));
        }
        if self.due.contains_key(&key) {
            self.order.push_back(key);
        }
    }
}
