//! The caps on runner pods. Runs get a slot by priority, and then in the order in which they asked. A drift check
//! that other runs keep passing is moved up.

use std::collections::{BTreeMap, HashMap, HashSet};

use nigari_api::names::ObjectKey;
use nigari_core::{
    decision::SlotDemand,
    priority::{Capacity, Full, MOST_STARTS_AHEAD, Priority, Rank, is_drift_overdue},
};
use parking_lot::{Mutex, MutexGuard};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub object: ObjectKey,
    pub holder: Holder,
}

/// Which of an object's runs a slot is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    Own,
    PullRequest(u64),
    LocalPlan(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Own,
    Previews,
    LocalPlans,
}

impl Lane {
    pub const ALL: [Self; 3] = [Self::Own, Self::Previews, Self::LocalPlans];
}

impl Slot {
    pub fn own(object: &ObjectKey) -> Self {
        Self { object: object.clone(), holder: Holder::Own }
    }

    fn lane(&self) -> Lane {
        match self.holder {
            Holder::Own => Lane::Own,
            Holder::PullRequest(_) => Lane::Previews,
            Holder::LocalPlan(_) => Lane::LocalPlans,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Caps {
    pub overall: usize,
    pub per_namespace: Option<usize>,
}

impl Caps {
    fn refuse(self, rank: Rank, overall: usize, in_namespace: usize) -> Option<Full> {
        let is_met = |used, cap| used >= rank.limit(cap);
        let own = self.per_namespace.filter(|cap| is_met(in_namespace, *cap)).map(Full::Namespace);
        own.or(is_met(overall, self.overall).then_some(Full::Overall(self.overall)))
    }
}

pub struct SlotStats {
    pub limit: usize,
    pub running: usize,
    pub queued: [(&'static str, usize); 4],
}

/// A rank, and a number that grows with each request.
type Ticket = (Rank, u64);

/// The cap whose share a drift check counts towards. The overall share leaves out the checks that were moved up for
/// their namespace, or busy namespaces could use it up while a quiet one gets no check.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Share {
    Overall,
    Namespace,
}

pub struct Slots {
    caps: Caps,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: HashSet<Slot>,
    /// The slots in `running` whose pods cannot start.
    parked: HashSet<Slot>,
    queue: BTreeMap<Ticket, Slot>,
    tickets: HashMap<ObjectKey, Vec<(Slot, Ticket)>>,
    issued: u64,
    /// The drift checks that are running, or were moved up.
    checks: HashMap<Slot, Share>,
    /// How many other runs have passed a queued drift check since a drift check last had its turn.
    starts_ahead: usize,
    /// The same for each namespace whose own cap was closed to drift checks at those starts.
    starts_ahead_in: BTreeMap<String, usize>,
}

/// The slots in use, and the slots that are reserved for the head of the queue.
struct Count<'a> {
    promised: Vec<&'a Slot>,
    overall: usize,
    by_namespace: HashMap<&'a str, usize>,
}

impl Count<'_> {
    fn refuses(&self, caps: Caps, slot: &Slot, rank: Rank) -> Option<Full> {
        caps.refuse(rank, self.overall, self.by_namespace.get(&*slot.object.namespace).copied().unwrap_or(0))
    }
}

impl State {
    fn ticket(&self, slot: &Slot) -> Option<Ticket> {
        self.tickets.get(&slot.object)?.iter().find(|(other, _)| other == slot).map(|(_, ticket)| *ticket)
    }

    /// Admits the queue up to `end`. A namespace at its cap blocks no other namespace.
    fn count(&self, caps: Caps, end: Ticket, except: Option<&Slot>) -> Count<'_> {
        // Pods that cannot start leave their slots to others, but no more than the cap: they may all start at once.
        let overall = self.running.len() - self.parked.len().min(caps.overall);
        let mut count = Count { promised: Vec::new(), overall, by_namespace: HashMap::new() };
        for slot in &self.running {
            *count.by_namespace.entry(&slot.object.namespace).or_default() += 1;
        }
        for ((rank, _), slot) in self.queue.range(..end).filter(|(_, slot)| Some(*slot) != except) {
            if caps.refuse(*rank, count.overall, 0).is_some() {
                break;
            }
            if count.refuses(caps, slot, *rank).is_none() {
                count.promised.push(slot);
                count.overall += 1;
                *count.by_namespace.entry(&slot.object.namespace).or_default() += 1;
            }
        }
        count
    }

    fn refuses(&self, caps: Caps, slot: &Slot, priority: Priority) -> Option<Full> {
        if self.running.contains(slot) {
            return None;
        }
        let place = self.place(slot, priority);
        self.count(caps, place, Some(slot)).refuses(caps, slot, place.0)
    }

    fn place(&self, slot: &Slot, priority: Priority) -> Ticket {
        self.ticket(slot).filter(|ticket| ticket.0.priority() == priority).unwrap_or((Rank::of(priority), u64::MAX))
    }

    fn running_in(&self, namespace: &str) -> usize {
        self.running.iter().filter(|slot| slot.object.namespace == namespace).count()
    }

    /// Call once `slot` is in `running`.
    fn count_start(&mut self, caps: Caps, slot: &Slot, rank: Rank) {
        let namespace = &slot.object.namespace;
        match rank {
            Rank::OverdueDrift => {}
            Rank::Drift => {
                self.checks.insert(slot.clone(), Share::Overall);
                self.starts_ahead = 0;
                self.starts_ahead_in.remove(namespace);
            }
            Rank::Apply | Rank::Commit | Rank::Preview => {
                self.checks.remove(slot);
                self.starts_ahead += usize::from(self.oldest_check(|_| true).is_some());
                if caps.per_namespace.is_some_and(|cap| self.running_in(namespace) >= Rank::Drift.limit(cap))
                    && self.oldest_check(|check| check.object.namespace == *namespace).is_some()
                {
                    *self.starts_ahead_in.entry(namespace.clone()).or_default() += 1;
                }
            }
        }
    }

    /// Moves up the oldest drift check under each cap whose checks are overdue.
    fn move_up_overdue_checks(&mut self, caps: Caps) {
        let mut checks = std::mem::take(&mut self.checks);
        let is_moved_up = |slot: &Slot| self.ticket(slot).is_some_and(|(rank, _)| rank == Rank::OverdueDrift);
        checks.retain(|slot, _| self.running.contains(slot) || is_moved_up(slot));
        self.checks = checks;

        let checks = self.checks.values().filter(|share| **share == Share::Overall).count();
        if is_drift_overdue(caps.overall, checks, self.starts_ahead) {
            // A check in a namespace that stays at its cap would keep the share, and not use it.
            let used = self.count(caps, (Rank::Apply, 0), None);
            let has_room =
                |slot: &Slot| !matches!(used.refuses(caps, slot, Rank::OverdueDrift), Some(Full::Namespace(_)));
            let oldest = self.oldest_check(has_room);
            self.move_up(oldest, Share::Overall);
            self.starts_ahead = 0;
        }
        let Some(cap) = caps.per_namespace else { return };
        let mut starts_ahead_in = std::mem::take(&mut self.starts_ahead_in);
        starts_ahead_in.retain(|namespace, starts_ahead| {
            let is_inside = |slot: &Slot| slot.object.namespace == *namespace;
            let checks = || self.checks.keys().filter(|slot| is_inside(slot)).count();
            let is_overdue = *starts_ahead >= MOST_STARTS_AHEAD && is_drift_overdue(cap, checks(), *starts_ahead);
            if is_overdue {
                self.move_up(self.oldest_check(is_inside), Share::Namespace);
            }
            !is_overdue
        });
        self.starts_ahead_in = starts_ahead_in;
    }

    fn oldest_check(&self, is_wanted: impl Fn(&Slot) -> bool) -> Option<Ticket> {
        self.queue.range((Rank::Drift, 0)..).find(|(_, slot)| is_wanted(slot)).map(|(ticket, _)| *ticket)
    }

    fn move_up(&mut self, ticket: Option<Ticket>, share: Share) {
        let Some((old, slot)) = ticket.and_then(|ticket| self.queue.remove_entry(&ticket)) else { return };
        let new = (Rank::OverdueDrift, old.1);
        let of_object = self.tickets.get_mut(&slot.object).into_iter().flatten();
        of_object.filter(|(_, ticket)| *ticket == old).for_each(|(_, ticket)| *ticket = new);
        self.queue.insert(new, slot.clone());
        self.checks.insert(slot, share);
    }

    /// Returns how many tickets were removed.
    fn withdraw(&mut self, object: &ObjectKey, goes: impl Fn(&Slot, Priority) -> bool) -> usize {
        let Some(tickets) = self.tickets.get_mut(object) else { return 0 };
        let gone = tickets.extract_if(.., |(slot, ticket)| goes(slot, ticket.0.priority()));
        let gone = gone.filter_map(|(_, ticket)| self.queue.remove(&ticket)).count();
        if tickets.is_empty() {
            self.tickets.remove(object);
        }
        gone
    }
}

impl Slots {
    pub fn new(caps: Caps, running: HashSet<Slot>) -> Self {
        Self { caps, state: Mutex::new(State { running, ..State::default() }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn capacity(&self, slot: &Slot) -> Capacity {
        let state = self.state();
        Capacity(Priority::ALL.map(|priority| state.refuses(self.caps, slot, priority)))
    }

    pub fn take(&self, slot: &Slot, priority: Priority) -> bool {
        let mut state = self.state();
        let is_admitted = state.refuses(self.caps, slot, priority).is_none();
        if is_admitted {
            let (rank, _) = state.place(slot, priority);
            state.withdraw(&slot.object, |queued, _| queued == slot);
            if state.running.insert(slot.clone()) {
                state.count_start(self.caps, slot, rank);
            }
        }
        is_admitted
    }

    /// Frees the slot of a run that has ended, so that the object's next run takes its turn like any other.
    pub fn release(&self, slot: &Slot) -> Vec<ObjectKey> {
        let mut state = self.state();
        state.parked.remove(slot);
        if state.running.remove(slot) { self.whose_turn(&mut state) } else { Vec::new() }
    }

    /// For an object that cannot be reconciled in `lanes`, and so would not take the slots that are reserved for it there.
    pub fn leave_queue(&self, object: &ObjectKey, lanes: &[Lane]) -> Vec<ObjectKey> {
        let mut state = self.state();
        if state.withdraw(object, |slot, _| lanes.contains(&slot.lane())) > 0 {
            self.whose_turn(&mut state)
        } else {
            Vec::new()
        }
    }

    /// Records all that an object demands in one lane at the end of a reconcile, and returns the objects whose turn has
    /// come.
    pub fn set_demands(&self, object: &ObjectKey, lane: Lane, demands: &[(Slot, SlotDemand)]) -> Vec<ObjectKey> {
        let mut state = self.state();
        let goes = |slot: &Slot, demand| {
            slot.object == *object && slot.lane() == lane && !demands.contains(&(slot.clone(), demand))
        };
        state.parked.retain(|slot| !goes(slot, SlotDemand::Parked));
        let freed =
            state.running.extract_if(|slot| goes(slot, SlotDemand::Running) && goes(slot, SlotDemand::Parked)).count();
        let mut has_changed = freed + state.withdraw(object, |slot, it| goes(slot, SlotDemand::Queued(it))) > 0;
        for (slot, demand) in demands {
            match *demand {
                SlotDemand::Running => drop(state.running.insert(slot.clone())),
                SlotDemand::Parked => {
                    state.running.insert(slot.clone());
                    has_changed |= state.parked.insert(slot.clone());
                }
                SlotDemand::Queued(priority) if state.ticket(slot).is_none() => {
                    state.issued += 1;
                    let ticket = (Rank::of(priority), state.issued);
                    state.queue.insert(ticket, slot.clone());
                    state.tickets.entry(object.clone()).or_default().push((slot.clone(), ticket));
                    // The object's turn may have come since its snapshot was taken.
                    has_changed |= state.refuses(self.caps, slot, priority).is_none();
                }
                SlotDemand::Queued(_) | SlotDemand::None => {}
            }
        }
        if has_changed { self.whose_turn(&mut state) } else { Vec::new() }
    }

    fn whose_turn(&self, state: &mut State) -> Vec<ObjectKey> {
        // Only here, so that a check is woken for the slot that is then reserved for it.
        state.move_up_overdue_checks(self.caps);
        let promised = state.count(self.caps, (Rank::Drift, u64::MAX), None).promised;
        promised.into_iter().map(|slot| slot.object.clone()).collect()
    }

    pub fn stats(&self) -> SlotStats {
        let state = self.state();
        let queued = Priority::ALL.map(|priority| {
            let ranks = Rank::ALL.into_iter().filter(|rank| rank.priority() == priority);
            (priority.word(), ranks.map(|rank| state.queue.range((rank, 0)..(rank, u64::MAX)).count()).sum())
        });
        SlotStats { limit: self.caps.overall, running: state.running.len(), queued }
    }
}

#[cfg(test)]
mod tests {
    use nigari_core::decision::SlotDemand;
    use proptest::prelude::*;

    use super::{Priority::*, *};

    fn slots(overall: usize, per_namespace: Option<usize>) -> Slots {
        Slots::new(Caps { overall, per_namespace }, HashSet::new())
    }

    fn slot(namespace: &str, name: impl ToString) -> Slot {
        Slot::own(&ObjectKey::new(namespace, name.to_string()))
    }

    /// Like the controller: takes a slot, or else joins the queue.
    fn ask(slots: &Slots, slot: &Slot, priority: Priority) -> bool {
        let is_taken = slots.take(slot, priority);
        let demand = if is_taken { SlotDemand::Running } else { SlotDemand::Queued(priority) };
        slots.set_demands(&slot.object, Lane::Own, &[(slot.clone(), demand)]);
        is_taken
    }

    #[test]
    fn a_commit_starts_at_once_among_a_thousand_checks() {
        let slots = slots(16, None);
        assert_eq!((0..1_000).filter(|number| ask(&slots, &slot("team", number), Drift)).count(), 12);
        assert!(ask(&slots, &slot("team", 999), Commit));
        assert_eq!(slots.stats().queued, [("apply", 0), ("commit", 0), ("preview", 0), ("drift", 987)]);
    }

    #[test]
    fn a_freed_slot_goes_by_priority_and_then_to_whoever_asked_first() {
        let (slots, mut running) = (slots(1, None), slot("team", "first"));
        assert!(ask(&slots, &running, Drift));
        let asked = [("drift", Drift), ("preview", Preview), ("early", Commit), ("late", Commit), ("apply", Apply)];
        assert!(asked.iter().all(|(name, priority)| !ask(&slots, &slot("team", name), *priority)));
        // After three other starts, the drift check is overdue.
        for (name, priority) in [4, 2, 3, 0, 1].map(|index| asked[index]) {
            let next = slot("team", name);
            assert_eq!(slots.release(&running), std::slice::from_ref(&next.object));
            assert_eq!(slots.capacity(&running).refuses(Drift), Some(Full::Overall(1)));
            assert!(ask(&slots, &next, priority));
            running = next;
        }
    }

    #[test]
    fn a_namespace_at_its_cap_blocks_no_other_namespace() {
        let slots = slots(4, Some(2));
        assert_eq!((0..10).filter(|number| ask(&slots, &slot("busy", number), Apply)).count(), 2);
        assert_eq!(slots.capacity(&slot("busy", 9)).refuses(Apply), Some(Full::Namespace(2)));
        assert!(ask(&slots, &slot("quiet", 0), Drift));
    }

    #[test]
    fn pods_that_cannot_start_block_only_their_namespace_and_cannot_pile_up() {
        let parked = |slots: Slots| {
            let park =
                |slot: &Slot| drop(slots.set_demands(&slot.object, Lane::Own, &[(slot.clone(), SlotDemand::Parked)]));
            let admitted = (0..50).map(|number| slot("stuck", number)).filter(|slot| ask(&slots, slot, Commit));
            (admitted.inspect(park).count(), ask(&slots, &slot("other", 0), Commit))
        };
        assert_eq!(parked(slots(4, Some(4))), (4, true));
        assert_eq!(parked(slots(4, None)), (8, false));
    }

    #[test]
    fn the_turn_of_an_object_that_leaves_the_queue_goes_to_the_next() {
        let (slots, [first, broken, next]) = (slots(1, None), ["first", "broken", "next"].map(|it| slot("team", it)));
        assert_eq!([&first, &broken, &next].map(|slot| ask(&slots, slot, Commit)), [true, false, false]);
        assert_eq!(slots.release(&first), std::slice::from_ref(&broken.object));
        assert_eq!(slots.leave_queue(&broken.object, &[Lane::Previews]), []);
        assert_eq!(slots.leave_queue(&broken.object, &[Lane::Own]), [next.object]);
    }

    /// Objects that each ask again as soon as their run has ended, so the queue never empties.
    struct Stream {
        slots: Slots,
        all: Vec<(Slot, Priority)>,
        /// Indexes into `all`, in the order in which they started.
        running: Vec<usize>,
        started: Vec<usize>,
    }

    impl Stream {
        fn new(slots: Slots, all: Vec<(Slot, Priority)>) -> Self {
            let mut stream = Self { slots, all, running: Vec::new(), started: Vec::new() };
            (0..stream.all.len()).for_each(|index| stream.ask(index));
            stream
        }

        fn ask(&mut self, index: usize) {
            let (slot, priority) = &self.all[index];
            if ask(&self.slots, slot, *priority) {
                self.running.push(index);
                self.started.push(index);
            }
        }

        /// Ends the run at this position in `running`.
        fn end(&mut self, position: usize) {
            let ended = self.running.remove(position);
            for woken in self.slots.release(&self.all[ended].0) {
                self.ask(self.all.iter().position(|(slot, _)| slot.object == woken).unwrap());
            }
            self.ask(ended);
        }

        fn checks(&self, indexes: &[usize]) -> usize {
            indexes.iter().filter(|index| self.all[**index].1 == Drift).count()
        }
    }

    fn many(namespace: &str, count: usize, priority: Priority) -> Vec<(Slot, Priority)> {
        (0..count).map(|number| (slot(namespace, format!("{}-{number}", priority.word())), priority)).collect()
    }

    #[test]
    fn a_steady_stream_of_commits_leaves_drift_checks_an_eighth_of_the_slots() {
        let mut stream = Stream::new(slots(16, None), [many("team", 40, Commit), many("team", 40, Drift)].concat());
        for _ in 0..320 {
            stream.end(0);
            assert!(stream.running.len() == 16 && stream.checks(&stream.running) <= 2);
        }
        assert_eq!(stream.checks(&stream.started), 40);
        assert_eq!(stream.slots.stats().queued.iter().map(|(_, count)| count).sum::<usize>(), 64);
    }

    #[test]
    fn drift_checks_that_hang_take_no_more_than_their_share_from_commits() {
        let mut stream = Stream::new(slots(16, None), [many("team", 40, Commit), many("team", 40, Drift)].concat());
        for _ in 0..200 {
            stream.end(stream.running.iter().position(|index| stream.all[*index].1 == Commit).unwrap());
        }
        assert_eq!(stream.checks(&stream.started), 2);
    }

    #[test]
    fn runs_that_started_before_a_check_was_queued_do_not_make_it_overdue() {
        for earlier in 0..2 * MOST_STARTS_AHEAD {
            let (slots, [running, check, commit]) = (slots(4, Some(1)), ["a", "b", "c"].map(|it| slot("team", it)));
            (0..earlier).for_each(|_| assert!(ask(&slots, &running, Commit) && slots.release(&running).is_empty()));
            assert!(ask(&slots, &running, Commit) && !ask(&slots, &check, Drift) && !ask(&slots, &commit, Commit));
            assert_eq!(slots.release(&running), [commit.object]);
        }
    }

    #[test]
    fn an_approved_apply_goes_before_an_overdue_check() {
        let mut stream = Stream::new(slots(1, None), [many("team", 5, Commit), many("team", 1, Drift)].concat());
        (0..3).for_each(|_| stream.end(0));
        let (approved, running) = (slot("team", "approved"), &stream.all[stream.running[0]].0);
        assert!(!ask(&stream.slots, &approved, Apply));
        assert_eq!(stream.slots.release(running), std::slice::from_ref(&approved.object));
        assert!(ask(&stream.slots, &approved, Apply));
        assert_eq!(stream.slots.release(&approved), std::slice::from_ref(&stream.all[5].0.object));
    }

    #[test]
    fn commits_that_fill_their_namespace_do_not_starve_its_checks_while_other_checks_run() {
        let all = [many("busy", 10, Commit), many("busy", 1, Drift), many("quiet", 3, Drift)].concat();
        let mut stream = Stream::new(slots(16, Some(4)), all);
        (0..20).for_each(|_| stream.end(0));
        assert!(stream.started.contains(&10));
    }

    proptest! {
        #[test]
        fn the_caps_hold_and_every_drift_check_starts_though_commits_never_stop(
            overall in 1..20usize,
            per_namespace in prop::option::of(1..9usize),
            asked in prop::collection::vec((0..4usize, 1..4usize), 1..40),
        ) {
            let all = Vec::from_iter(asked.iter().enumerate().map(|(name, (namespace, priority))| {
                (slot(&namespace.to_string(), name), Priority::ALL[*priority])
            }));
            let mut stream = Stream::new(slots(overall, per_namespace), all);
            for _ in 0..2_000 {
                stream.end(0);
                let state = stream.slots.state();
                prop_assert!((1..=overall).contains(&state.running.len()));
                let most_in_one = state.running.iter().map(|slot| state.running_in(&slot.object.namespace)).max();
                prop_assert!(most_in_one <= per_namespace.or(Some(overall)));
                let mut checks = (0..asked.len()).filter(|index| stream.all[*index].1 == Drift);
                if checks.all(|index| stream.started.contains(&index)) {
                    return Ok(());
                }
            }
            prop_assert!(false, "a drift check never started");
        }

        #[test]
        fn the_caps_hold_and_everyone_who_is_woken_in_turn_gets_a_slot(
            overall in 1..9usize,
            per_namespace in prop::option::of(1..5usize),
            asked in prop::collection::vec((0..3usize, 0..4usize), 1..40),
            picks in prop::collection::vec(any::<prop::sample::Index>(), 40),
        ) {
            let slots = slots(overall, per_namespace);
            let all = Vec::from_iter(asked.iter().enumerate().map(|(name, (namespace, priority))| {
                (slot(&namespace.to_string(), name), Priority::ALL[*priority])
            }));
            let mut running = Vec::from_iter(all.iter().filter(|(slot, priority)| ask(&slots, slot, *priority)));
            for pick in &picks[..all.len()] {
                prop_assert!((1..=overall).contains(&running.len()));
                for (one, _) in &running {
                    let beside = running.iter().filter(|(other, _)| other.object.namespace == one.object.namespace);
                    prop_assert!(beside.count() <= per_namespace.unwrap_or(overall));
                }
                let (ended, _) = running.swap_remove(pick.index(running.len()));
                let woken = slots.set_demands(&ended.object, Lane::Own, &[]);
                let woken = all.iter().filter(|(slot, _)| woken.contains(&slot.object));
                running.extend(woken.filter(|(slot, priority)| ask(&slots, slot, *priority)));
            }
            prop_assert!(running.is_empty() && slots.state().queue.is_empty());
        }
    }
}
