//! The caps on runner pods. Runs get a slot by priority, and then in the order in which they asked.

use std::collections::{BTreeMap, HashMap, HashSet};

use nigari_api::names::ObjectKey;
use nigari_core::{
    decision::SlotDemand,
    priority::{Capacity, Full, Priority},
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
    /// A quarter of each cap is closed to previews and drift checks, so that a commit need not wait for them to end.
    fn refuse(self, priority: Priority, overall: usize, in_namespace: usize) -> Option<Full> {
        let is_met = |used, cap: usize| used >= if priority <= Priority::Commit { cap } else { cap - cap / 4 };
        let own = self.per_namespace.filter(|cap| is_met(in_namespace, *cap)).map(Full::Namespace);
        own.or(is_met(overall, self.overall).then_some(Full::Overall(self.overall)))
    }
}

pub struct SlotStats {
    pub limit: usize,
    pub running: usize,
    pub queued: [(&'static str, usize); 4],
}

/// A priority, and a number that grows with each request.
type Ticket = (Priority, u64);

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
}

/// The slots in use, and the slots that are reserved for the head of the queue.
struct Count<'a> {
    promised: Vec<&'a Slot>,
    overall: usize,
    by_namespace: HashMap<&'a str, usize>,
}

impl Count<'_> {
    fn refuses(&self, caps: Caps, slot: &Slot, priority: Priority) -> Option<Full> {
        caps.refuse(priority, self.overall, self.by_namespace.get(&*slot.object.namespace).copied().unwrap_or(0))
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
        for ((priority, _), slot) in self.queue.range(..end).filter(|(_, slot)| Some(*slot) != except) {
            if caps.refuse(*priority, count.overall, 0).is_some() {
                break;
            }
            if count.refuses(caps, slot, *priority).is_none() {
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
        let place = self.ticket(slot).filter(|ticket| ticket.0 == priority).unwrap_or((priority, u64::MAX));
        self.count(caps, place, Some(slot)).refuses(caps, slot, priority)
    }

    /// Returns how many tickets were removed.
    fn withdraw(&mut self, object: &ObjectKey, goes: impl Fn(&Slot, Priority) -> bool) -> usize {
        let Some(tickets) = self.tickets.get_mut(object) else { return 0 };
        let gone = tickets.extract_if(.., |(slot, ticket)| goes(slot, ticket.0));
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
            state.withdraw(&slot.object, |queued, _| queued == slot);
            state.running.insert(slot.clone());
        }
        is_admitted
    }

    /// Frees the slot of a run that has ended, so that the object's next run takes its turn like any other.
    pub fn release(&self, slot: &Slot) -> Vec<ObjectKey> {
        let mut state = self.state();
        state.parked.remove(slot);
        if state.running.remove(slot) { self.whose_turn(&state) } else { Vec::new() }
    }

    /// For an object that cannot be reconciled in `lanes`, and so would not take the slots that are reserved for it there.
    pub fn leave_queue(&self, object: &ObjectKey, lanes: &[Lane]) -> Vec<ObjectKey> {
        let mut state = self.state();
        if state.withdraw(object, |slot, _| lanes.contains(&slot.lane())) > 0 {
            self.whose_turn(&state)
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
                    let ticket = (priority, state.issued);
                    state.queue.insert(ticket, slot.clone());
                    state.tickets.entry(object.clone()).or_default().push((slot.clone(), ticket));
                    // The object's turn may have come since its snapshot was taken.
                    has_changed |= state.refuses(self.caps, slot, priority).is_none();
                }
                SlotDemand::Queued(_) | SlotDemand::None => {}
            }
        }
        if has_changed { self.whose_turn(&state) } else { Vec::new() }
    }

    fn whose_turn(&self, state: &State) -> Vec<ObjectKey> {
        let promised = state.count(self.caps, (Priority::Drift, u64::MAX), None).promised;
        promised.into_iter().map(|slot| slot.object.clone()).collect()
    }

    pub fn stats(&self) -> SlotStats {
        let state = self.state();
        let queued = Priority::ALL.map(|it| (it.word(), state.queue.range((it, 0)..(it, u64::MAX)).count()));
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
        for (name, priority) in [4, 2, 3, 1, 0].map(|index| asked[index]) {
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

    proptest! {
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
