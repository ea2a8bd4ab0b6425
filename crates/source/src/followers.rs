//! Subscriptions to repositories: when each repository is polled, and which objects the result wakes.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use nigari_api::names::ObjectKey;
use nigari_model::spec::git::{GitSource, Remote};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::Notify,
    task::AbortHandle,
    time::{Instant, sleep_until, timeout_at},
};

use crate::{
    Credentials, Head,
    mirror::{Mirror, Mirrors},
    poll::{self, Answers, Target},
};

const FIRST_RETRY: Duration = Duration::from_secs(2);
/// From the start of one poll to that of the next, so that a burst of new objects shares a few polls.
const SHORTEST_PERIOD: Duration = Duration::from_millis(100);
/// New followers get this many polls at once, and then one in each `SUSTAINED_PERIOD`. When the controller starts, a
/// large fleet's objects become followers one after another, for minutes.
pub const BURST: u32 = 20;
const SUSTAINED_PERIOD: Duration = Duration::from_secs(2);

pub struct Followers {
    runtime: Handle,
    mirrors: Arc<Mirrors>,
    wake: Box<dyn Fn(ObjectKey) + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the mirror's id.
    groups: HashMap<u64, Group>,
    mirror_of: HashMap<ObjectKey, u64>,
}

/// The followers of one mirror. Dropping the group ends the polling.
struct Group {
    mirror: Arc<Mirror>,
    members: HashMap<ObjectKey, Follower>,
    polls_begun: u64,
    /// A webhook announced a push after the last poll began.
    is_push_announced: bool,
    /// A follower has asked for a fresh result after the last poll began.
    has_new_follower: bool,
    /// When new followers have their whole burst of polls again.
    burst_restored_at: Instant,
    /// Makes the polling task recompute when the next poll is due.
    changed: Arc<Notify>,
    task: AbortHandle,
}

struct Follower {
    target: Target,
    freshness: String,
    interval: Duration,
    /// The number of the first poll whose result is fresh enough for this follower.
    first_poll: u64,
    head: Head,
    failures: u32,
}

impl Followers {
    pub fn new(runtime: Handle, mirrors: Arc<Mirrors>, wake: Box<dyn Fn(ObjectKey) + Send + Sync>) -> Self {
        Self { runtime, mirrors, wake, state: Mutex::default() }
    }

    pub fn follow(
        self: &Arc<Self>,
        who: &ObjectKey,
        source: &GitSource,
        credentials: &Credentials,
        freshness: &str,
    ) -> Head {
        let mirror = self.mirrors.open(source, credentials);
        let target = Target { reference: source.reference.clone(), submodules: source.submodules };
        let mut state = self.state.lock();
        if let Some(earlier) = state.mirror_of.insert(who.clone(), mirror.id).filter(|id| *id != mirror.id) {
            state.leave(who, earlier);
        }
        let group = state.groups.entry(mirror.id).or_insert_with(|| self.start_group(mirror));
        if let Some(follower) = group.members.get_mut(who)
            && follower.target == target
            && follower.freshness == freshness
        {
            if follower.interval != source.interval {
                follower.interval = source.interval;
                group.changed.notify_one();
            }
            return follower.head.clone();
        }
        let follower = Follower {
            target,
            freshness: freshness.to_owned(),
            interval: source.interval,
            first_poll: group.polls_begun + 1,
            head: Head::Fetching,
            failures: 0,
        };
        group.members.insert(who.clone(), follower);
        if !std::mem::replace(&mut group.has_new_follower, true) {
            group.changed.notify_one();
        }
        Head::Fetching
    }

    pub fn head(&self, who: &ObjectKey) -> Option<Head> {
        let state = self.state.lock();
        Some(state.groups.get(state.mirror_of.get(who)?)?.members.get(who)?.head.clone())
    }

    pub fn forget(&self, who: &ObjectKey) {
        let mut state = self.state.lock();
        if let Some(id) = state.mirror_of.remove(who) {
            state.leave(who, id);
        }
    }

    pub fn poll_now(&self, is_meant: impl Fn(&Remote) -> bool) {
        for group in self.state.lock().groups.values_mut().filter(|group| is_meant(&group.mirror.origin().remote)) {
            group.is_push_announced = true;
            group.changed.notify_one();
        }
    }

    fn start_group(self: &Arc<Self>, mirror: Arc<Mirror>) -> Group {
        let changed = Arc::new(Notify::new());
        let poller = Poller { followers: Arc::downgrade(self), mirror: mirror.clone(), changed: changed.clone() };
        mirror.followed.store(true, Relaxed);
        let task = self.runtime.spawn(poller.run()).abort_handle();
        Group {
            mirror,
            members: HashMap::new(),
            polls_begun: 0,
            is_push_announced: false,
            has_new_follower: false,
            burst_restored_at: Instant::now(),
            changed,
            task,
        }
    }
}

impl State {
    fn leave(&mut self, who: &ObjectKey, mirror: u64) {
        let Some(group) = self.groups.get_mut(&mirror) else { return };
        group.members.remove(who);
        if group.members.is_empty() {
            self.groups.remove(&mirror);
        } else {
            group.changed.notify_one();
        }
    }
}

impl Group {
    /// How long after the last poll, which ended at `ended`, the next is due.
    fn pause(&self, ended: Instant) -> Duration {
        if self.is_push_announced {
            return Duration::ZERO;
        }
        let for_new = self.burst_restored_at.duration_since(ended).saturating_sub(SUSTAINED_PERIOD * (BURST - 1));
        let pauses = self.members.values().filter_map(Follower::pause);
        pauses.chain(self.has_new_follower.then_some(for_new)).min().unwrap_or_default()
    }

    fn begin_poll(&mut self) -> HashSet<Target> {
        self.polls_begun += 1;
        if self.has_new_follower {
            let now = Instant::now();
            self.burst_restored_at =
                (self.burst_restored_at.max(now) + SUSTAINED_PERIOD).min(now + SUSTAINED_PERIOD * BURST);
        }
        (self.is_push_announced, self.has_new_follower) = (false, false);
        self.members.values().map(|follower| follower.target.clone()).collect()
    }

    /// Returns the followers whose result has changed.
    fn end_poll(&mut self, answers: &Answers) -> Vec<ObjectKey> {
        let mut changed = Vec::new();
        for (who, follower) in self.members.iter_mut().filter(|(_, follower)| follower.first_poll <= self.polls_begun) {
            let Some(answer) = answers.get(&follower.target) else { continue };
            follower.failures = if answer.is_ok() { 0 } else { follower.failures.saturating_add(1) };
            let head = answer.clone().map_or_else(Head::Failed, Head::Found);
            if follower.head != head {
                follower.head = head;
                changed.push(who.clone());
            }
        }
        changed
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.mirror.followed.store(false, Relaxed);
        self.task.abort();
    }
}

impl Follower {
    /// `None` for a new follower.
    fn pause(&self) -> Option<Duration> {
        match self.head {
            Head::Fetching => None,
            Head::Found(_) => Some(self.interval),
            Head::Failed(_) => Some(
                FIRST_RETRY.saturating_mul(2u32.saturating_pow(self.failures.saturating_sub(1))).min(self.interval),
            ),
        }
    }
}

/// The task that polls for one group.
struct Poller {
    followers: Weak<Followers>,
    mirror: Arc<Mirror>,
    changed: Arc<Notify>,
}

impl Poller {
    async fn run(self) -> Option<()> {
        let mut answers = Answers::new();
        loop {
            let began = Instant::now();
            answers = poll::poll(&self.mirror, self.with_group(Group::begin_poll)?, &answers).await;
            let ended = Instant::now();
            // Outside the lock, so that `wake` may call back.
            for who in self.with_group(|group| group.end_poll(&answers))? {
                (self.followers.upgrade()?.wake)(who);
            }
            poll::compact(&self.mirror, &answers).await;
            sleep_until(began + SHORTEST_PERIOD).await;
            loop {
                let due = ended + self.with_group(|group| group.pause(ended))?;
                if due <= Instant::now() || timeout_at(due, self.changed.notified()).await.is_err() {
                    break;
                }
            }
        }
    }

    /// `None` once this poller's group is gone, even if the mirror has a new group by now.
    fn with_group<T>(&self, action: impl FnOnce(&mut Group) -> T) -> Option<T> {
        let followers = self.followers.upgrade()?;
        let mut state = followers.state.lock();
        state.groups.get_mut(&self.mirror.id).filter(|group| Arc::ptr_eq(&group.changed, &self.changed)).map(action)
    }
}
