//! The work queue: the objects to reconcile, the most urgent first. One task at a time reconciles an object, however
//! often the object is woken.
//!
//! kube's `Controller` would do this only for objects that it keeps whole in memory, and not for deleted objects.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use futures::StreamExt;
use kube::Resource;
use nigari_api::{Time, names::ObjectKey};
use nigari_model::set_membership;
use nigari_util::clock;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::time::{DelayQueue, delay_queue};

const WORKERS: usize = 32;
/// The workers for reconciles that are not prompt. More workers would only queue requests at the API server, where
/// prompt reconciles would wait too.
const BACKGROUND_WORKERS: usize = 6;
/// The time between the starts of two low-priority reconciles.
const LOW_PRIORITY_PAUSE: Duration = Duration::from_millis(25);
/// About how long a run needs to start its pod, which low-priority reconciles would slow down at the API server.
const HEAD_START: Duration = Duration::from_secs(2);
/// Timers are set again when they fire, so this only bounds the delay that a jump of the clock can cause.
const LONGEST_SLEEP: Duration = Duration::from_secs(6 * 3_600);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Only the revision in the object's status has to advance.
    Low,
    /// A timer, a restart, or something else that wakes many objects at once.
    Routine,
    Prompt,
}

/// What one reconcile is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkKey {
    Object(ObjectKey),
    /// The previews of an object.
    Previews(ObjectKey),
    Set(ObjectKey),
}

impl WorkKey {
    /// The sources, the planner and the index know objects and sets by one kind of key.
    pub fn of(subscriber: ObjectKey) -> Self {
        match set_membership::set_in(&subscriber) {
            Some(name) => Self::Set(ObjectKey::new(&subscriber.namespace, name)),
            None => Self::Object(subscriber),
        }
    }

    pub fn subscriber(&self) -> ObjectKey {
        match self {
            Self::Object(key) | Self::Previews(key) => key.clone(),
            Self::Set(key) => set_membership::key_of_set(key),
        }
    }

    /// An object and its previews are never reconciled at once. They write one status, and the object's garbage
    /// collection would delete a preview that the status does not name yet.
    fn excludes(&self) -> Option<Self> {
        match self {
            Self::Object(key) => Some(Self::Previews(key.clone())),
            Self::Previews(key) => Some(Self::Object(key.clone())),
            Self::Set(_) => None,
        }
    }
}

impl std::fmt::Display for WorkKey {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Previews(key) => write!(formatter, "the previews of {key}"),
            Self::Object(_) | Self::Set(_) => self.subscriber().fmt(formatter),
        }
    }
}

/// One version of one resource. A resource version alone is unique only within one etcd.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp(String);

impl Stamp {
    pub fn of(resource: &impl Resource) -> Self {
        let meta = resource.meta();
        Self([&meta.uid, &meta.resource_version].map(|it| it.as_deref().unwrap_or_default()).join("@"))
    }
}

/// Why an object is to be reconciled.
#[derive(Clone, Debug)]
struct Due {
    urgency: Urgency,
    needs_gc: bool,
    /// The versions that watches showed, if there is no other cause.
    shown: Option<Vec<Stamp>>,
}

impl Due {
    fn at(urgency: Urgency) -> Self {
        Self { urgency, needs_gc: false, shown: None }
    }

    fn and(self, later: Self) -> Self {
        Self {
            urgency: self.urgency.max(later.urgency),
            needs_gc: self.needs_gc || later.needs_gc,
            shown: self.shown.zip(later.shown).map(|(earlier, later)| [earlier, later].concat()),
        }
    }
}

enum Call {
    Wake(Due),
    WakeAhead(Instant),
    Prioritise,
}

#[derive(Clone)]
pub struct Waker(mpsc::UnboundedSender<(WorkKey, Call)>);

impl Waker {
    pub fn wake(&self, key: ObjectKey) {
        self.wake_with(key, Urgency::Prompt);
    }

    pub fn wake_with(&self, key: ObjectKey, urgency: Urgency) {
        let _ = self.0.send((WorkKey::of(key), Call::Wake(Due::at(urgency))));
    }

    pub fn wake_previews(&self, key: ObjectKey, urgency: Urgency) {
        let _ = self.0.send((WorkKey::Previews(key), Call::Wake(Due::at(urgency))));
    }

    /// The object is about to start a run, so low-priority reconciles that are requested next wait a moment.
    pub fn wake_ahead(&self, key: ObjectKey) {
        let _ = self.0.send((WorkKey::of(key), Call::WakeAhead(Instant::now())));
    }

    /// The object may also have runs, pods or blobs to garbage-collect.
    pub fn wake_for_gc(&self, key: ObjectKey) {
        let _ = self.0.send((WorkKey::of(key), Call::Wake(Due { needs_gc: true, ..Due::at(Urgency::Prompt) })));
    }

    /// A watch has shown this version of the object, or of something that it uses.
    pub fn wake_for_version(&self, key: ObjectKey, version: Stamp) {
        let _ =
            self.0.send((WorkKey::of(key), Call::Wake(Due { shown: Some(vec![version]), ..Due::at(Urgency::Prompt) })));
    }

    /// Another object waits for this object. If a reconcile of this object is due, that reconcile becomes prompt.
    pub fn prioritise(&self, key: ObjectKey) {
        let _ = self.0.send((WorkKey::of(key), Call::Prioritise));
    }
}

/// The result of a reconcile.
pub enum Next {
    /// `written` has the versions that the reconcile wrote itself, and took into account before it ended.
    Wait {
        delay: Option<Duration>,
        written: Vec<Stamp>,
    },
    Backoff,
}

impl Next {
    pub fn wait_until(time: Option<Time>, written: Vec<Stamp>) -> Self {
        Self::Wait { delay: time.map(|time| (time - clock::now()).to_std().unwrap_or_default()), written }
    }
}

pub struct Queue {
    calls: mpsc::UnboundedReceiver<(WorkKey, Call)>,
    due: HashMap<WorkKey, Due>,
    /// One queue for each urgency. An entry counts only while its object is due with that urgency, and is not being
    /// reconciled.
    queues: [VecDeque<WorkKey>; 3],
    busy: HashMap<WorkKey, Urgency>,
    /// The versions that each object's last reconcile wrote and that no watch has shown yet. These versions need no
    /// further reconcile.
    own_writes: HashMap<WorkKey, Vec<Stamp>>,
    next_low: Instant,
    /// Only prompt reconciles begin.
    is_starting: bool,
    timers: DelayQueue<(WorkKey, bool)>,
    timer_keys: HashMap<WorkKey, delay_queue::Key>,
    failures: HashMap<WorkKey, u32>,
}

pub fn new() -> (Waker, Queue) {
    let (sender, calls) = mpsc::unbounded_channel();
    let (due, queues, busy, own_writes, timers, timer_keys, failures) = Default::default();
    let next_low = Instant::now();
    (
        Waker(sender),
        Queue { calls, due, queues, busy, own_writes, next_low, is_starting: false, timers, timer_keys, failures },
    )
}

impl Queue {
    /// Reconciles that are not prompt wait for `started`.
    pub async fn run<F: Future<Output = Next> + Send + 'static>(
        mut self,
        started: impl Future<Output = ()>,
        reconcile: impl Fn(WorkKey, bool) -> F,
    ) {
        let (mut tasks, mut keys, mut started) = (JoinSet::new(), HashMap::new(), std::pin::pin!(started));
        self.is_starting = true;
        loop {
            // Every pending call is received before a key is chosen, so that a burst is ordered as a whole.
            while let Ok((key, call)) = self.calls.try_recv() {
                self.receive(key, call);
            }
            let now = Instant::now();
            while let Some((key, due)) = self.begin_next(now) {
                keys.insert(tasks.spawn(reconcile(key.clone(), due.needs_gc)).id(), key);
            }
            let is_pacing = !self.queues[Urgency::Low as usize].is_empty() && now < self.next_low;
            tokio::select! {
                call = self.calls.recv() => match call {
                    Some((key, call)) => self.receive(key, call),
                    None => return,
                },
                Some(expired) = self.timers.next() => {
                    let (key, needs_gc) = expired.into_inner();
                    self.timer_keys.remove(&key);
                    self.mark_due(key, Due { needs_gc, ..Due::at(Urgency::Routine) });
                }
                Some(done) = tasks.join_next_with_id() => {
                    let (id, next) = done.unwrap_or_else(|panic| (panic.id(), Next::Backoff));
                    if let Some(key) = keys.remove(&id) {
                        self.finish(key, next);
                    }
                }
                () = sleep_until(self.next_low), if is_pacing => {}
                () = &mut started, if self.is_starting => self.is_starting = false,
            }
        }
    }

    fn receive(&mut self, key: WorkKey, call: Call) {
        match call {
            Call::Wake(due) => self.mark_due(key, due),
            Call::WakeAhead(now) => {
                // No head start while low-priority reconciles are waiting already, or a stream of commits would starve
                // them.
                if self.queues[Urgency::Low as usize].is_empty() {
                    self.next_low = now + HEAD_START;
                }
                self.mark_due(key, Due::at(Urgency::Prompt));
            }
            Call::Prioritise if self.due.contains_key(&key) => self.mark_due(key, Due::at(Urgency::Prompt)),
            Call::Prioritise => {}
        }
    }

    fn mark_due(&mut self, key: WorkKey, mut due: Due) {
        if let Some((shown, own_writes)) = due.shown.as_mut().zip(self.own_writes.get_mut(&key)) {
            shown.retain(|version| own_writes.extract_if(.., |own_write| own_write == version).count() == 0);
            if own_writes.is_empty() {
                self.own_writes.remove(&key);
            }
            if shown.is_empty() {
                return;
            }
        }
        let before = self.due.remove(&key);
        if before.as_ref().is_none_or(|before| before.urgency < due.urgency) && !self.busy.contains_key(&key) {
            self.queues[due.urgency as usize].push_back(key.clone());
        }
        self.due.insert(key, before.map_or(due.clone(), |before| before.and(due)));
    }

    fn begin_next(&mut self, now: Instant) -> Option<(WorkKey, Due)> {
        let in_background = self.busy.values().filter(|urgency| **urgency != Urgency::Prompt).count();
        for urgency in [Urgency::Prompt, Urgency::Routine, Urgency::Low] {
            let has_capacity = match urgency {
                _ if self.busy.len() >= WORKERS => false,
                Urgency::Prompt => true,
                Urgency::Routine | Urgency::Low if self.is_starting => false,
                Urgency::Routine => in_background < BACKGROUND_WORKERS,
                Urgency::Low => in_background < BACKGROUND_WORKERS && self.next_low <= now,
            };
            while has_capacity && let Some(key) = self.queues[urgency as usize].pop_front() {
                if self.is_busy(&key) || self.due.get(&key).is_none_or(|due| due.urgency != urgency) {
                    continue;
                }
                if urgency == Urgency::Low {
                    self.next_low = now + LOW_PRIORITY_PAUSE;
                }
                // This reconcile may read a cache that lacks those writes, and then needs their watch events.
                self.own_writes.remove(&key);
                self.busy.insert(key.clone(), urgency);
                return self.due.remove_entry(&key);
            }
        }
        None
    }

    fn is_busy(&self, key: &WorkKey) -> bool {
        self.busy.contains_key(key) || key.excludes().is_some_and(|other| self.busy.contains_key(&other))
    }

    fn finish(&mut self, key: WorkKey, next: Next) {
        self.busy.remove(&key);
        let failures = self.failures.remove(&key).unwrap_or_default();
        let (delay, failed) = match next {
            Next::Wait { delay, written } => {
                self.own_writes.extend((!written.is_empty()).then(|| (key.clone(), written)));
                (delay, false)
            }
            Next::Backoff => (Some((Duration::from_millis(250) * (1 << failures.min(8))).min(LONGEST_BACKOFF)), true),
        };
        if failed {
            self.failures.insert(key.clone(), failures.saturating_add(1));
        }
        let replaced = self.timer_keys.remove(&key).map(|timer| self.timers.remove(&timer).into_inner());
        if let Some(delay) = delay {
            self.timer_keys.insert(key.clone(), self.timers.insert((key.clone(), failed), delay.min(LONGEST_SLEEP)));
        }
        // Keys that came due meanwhile may have been skipped.
        for waiting in [key.clone()].into_iter().chain(key.excludes()) {
            if let Some(due) = self.due.remove(&waiting) {
                self.mark_due(waiting, due);
            }
        }
        if !failed && replaced.is_some_and(|(_, needed_gc)| needed_gc) {
            self.mark_due(key, Due { needs_gc: true, ..Due::at(Urgency::Routine) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Urgency::*, *};

    fn key(name: impl ToString) -> WorkKey {
        WorkKey::Object(ObjectKey::new("team", name.to_string()))
    }

    fn shown(version: &str) -> Due {
        Due { shown: Some(vec![Stamp(version.into())]), ..Due::at(Prompt) }
    }

    fn wrote(versions: &[&str]) -> Next {
        Next::Wait { delay: None, written: versions.iter().map(|it| Stamp(it.to_string())).collect() }
    }

    fn begun(queue: &mut Queue, now: Instant) -> Vec<String> {
        std::iter::from_fn(|| queue.begin_next(now)).map(|(key, _)| key.subscriber().name).collect()
    }

    #[tokio::test]
    async fn a_prompt_reconcile_passes_any_number_of_others_and_always_finds_a_worker() {
        let (_, mut queue) = new();
        (0..1_000).for_each(|number| queue.mark_due(key(number), Due::at(Routine)));
        assert_eq!(begun(&mut queue, Instant::now()).len(), BACKGROUND_WORKERS);
        queue.mark_due(key("pushed"), Due::at(Prompt));
        queue.receive(key(999), Call::Prioritise);
        queue.receive(key("idle"), Call::Prioritise);
        assert_eq!(begun(&mut queue, Instant::now()), ["pushed", "999"]);
    }

    #[tokio::test]
    async fn only_prompt_reconciles_begin_while_the_watches_list() {
        let ((_, mut queue), now) = (new(), Instant::now());
        queue.is_starting = true;
        [("ready", Routine), ("applying", Prompt)]
            .into_iter()
            .for_each(|(name, it)| queue.mark_due(key(name), Due::at(it)));
        assert_eq!(begun(&mut queue, now), ["applying"]);
        queue.is_starting = false;
        assert_eq!(begun(&mut queue, now), ["ready"]);
    }

    #[tokio::test]
    async fn an_own_write_that_is_shown_during_a_later_reconcile_is_reconciled() {
        let ((_, mut queue), now) = (new(), Instant::now());
        queue.finish(key("app"), wrote(&["7"]));
        queue.mark_due(key("app"), Due::at(Prompt));
        assert_eq!(begun(&mut queue, now), ["app"]);
        queue.mark_due(key("app"), shown("7"));
        queue.finish(key("app"), wrote(&[]));
        assert_eq!(begun(&mut queue, now), ["app"]);
    }

    #[tokio::test]
    async fn a_head_start_delays_no_parent_and_is_not_extended() {
        let (_, mut queue) = new();
        let start = Instant::now();
        queue.receive(key("affected"), Call::WakeAhead(start));
        ["other", "parent"].into_iter().for_each(|name| queue.mark_due(key(name), Due::at(Low)));
        assert_eq!(begun(&mut queue, start), ["affected"]);
        queue.receive(key("parent"), Call::Prioritise);
        queue.receive(key("next commit"), Call::WakeAhead(start + HEAD_START / 2));
        assert_eq!(begun(&mut queue, start + HEAD_START / 2), ["parent", "next commit"]);
        assert_eq!(begun(&mut queue, start + HEAD_START), ["other"]);
    }

    #[tokio::test]
    async fn low_priority_reconciles_are_paced_and_only_their_own_write_wakes_nobody() {
        let (_, mut queue) = new();
        let start = Instant::now();
        let wrote = || wrote(&["7"]);
        for (turn, name) in (0..).zip(["early", "late", "edited", "woken"]) {
            ["early", "late", "edited", "woken"][turn as usize..]
                .iter()
                .for_each(|name| queue.mark_due(key(name), Due::at(Low)));
            assert_eq!(begun(&mut queue, start + LOW_PRIORITY_PAUSE * turn), [name]);
        }
        queue.mark_due(key("early"), shown("7"));
        queue.mark_due(key("woken"), Due::at(Prompt));
        queue.mark_due(key("woken"), shown("7"));
        ["early", "late", "edited", "woken"].into_iter().for_each(|name| queue.finish(key(name), wrote()));
        queue.mark_due(key("late"), shown("7"));
        queue.mark_due(key("edited"), shown("8"));
        assert_eq!(begun(&mut queue, start), ["woken", "edited"]);
    }

    #[tokio::test]
    async fn another_writers_version_among_own_writes_is_reconciled() {
        let (_, mut queue) = new();
        let now = Instant::now();
        let names = ["quiet", "before", "between", "after", "failed"];
        names.into_iter().for_each(|name| queue.mark_due(key(name), Due::at(Prompt)));
        assert_eq!(begun(&mut queue, now), names);
        queue.mark_due(key("before"), shown("theirs"));
        names.into_iter().for_each(|name| queue.mark_due(key(name), shown("status")));
        queue.mark_due(key("between"), shown("theirs"));
        names.into_iter().for_each(|name| queue.mark_due(key(name), shown("run")));
        names[..4].iter().for_each(|name| queue.finish(key(name), wrote(&["status", "run", "lease"])));
        queue.finish(key("failed"), Next::Backoff);
        names.into_iter().for_each(|name| queue.mark_due(key(name), shown("lease")));
        queue.mark_due(key("after"), shown("theirs"));
        assert_eq!(begun(&mut queue, now), ["before", "between", "failed", "after"]);
        assert!(queue.own_writes.is_empty());
    }

    #[tokio::test]
    async fn an_object_and_its_previews_take_turns() {
        let ((_, mut queue), now) = (new(), Instant::now());
        let previews = WorkKey::Previews(ObjectKey::new("team", "app"));
        queue.mark_due(key("app"), Due::at(Prompt));
        queue.mark_due(previews.clone(), Due::at(Routine));
        assert_eq!(begun(&mut queue, now), ["app"]);
        queue.finish(key("app"), wrote(&[]));
        assert_eq!(queue.begin_next(now).unwrap().0, previews);
        queue.mark_due(key("app"), Due::at(Prompt));
        assert!(queue.begin_next(now).is_none());
        queue.finish(previews, wrote(&[]));
        assert_eq!(queue.begin_next(now).unwrap().0, key("app"));
    }
}
