//! The cap on runner pods. Runs get a slot in the order in which they asked, an object's own ahead of previews.

use std::{
    collections::{HashSet, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{api::names::ObjectKey, decide::Demand};

/// The place of an object's own run, or of its preview of one pull request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub object: ObjectKey,
    pub pull_request: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Own,
    Previews,
}

impl Slot {
    pub fn own(object: &ObjectKey) -> Self {
        Self { object: object.clone(), pull_request: None }
    }

    fn lane(&self) -> Lane {
        if self.pull_request.is_some() { Lane::Previews } else { Lane::Own }
    }
}

pub struct Slots {
    limit: usize,
    state: Mutex<State>,
}

struct State {
    running: HashSet<Slot>,
    queued: VecDeque<Slot>,
}

impl State {
    /// Where `slot` is in the queue, or would be.
    fn place(&self, slot: &Slot) -> usize {
        let is_behind = |other: &Slot| slot.lane() == Lane::Own && other.lane() == Lane::Previews;
        self.queued.iter().position(|other| other == slot || is_behind(other)).unwrap_or(self.queued.len())
    }
}

impl Slots {
    pub fn new(limit: usize, running: HashSet<ObjectKey>) -> Self {
        Self {
            limit,
            state: Mutex::new(State { running: running.iter().map(Slot::own).collect(), queued: VecDeque::new() }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admits(&self, state: &State, slot: &Slot) -> bool {
        // A quarter of the slots is kept from previews, so that an apply need not wait for one to end.
        let limit = if slot.lane() == Lane::Own { self.limit } else { self.limit - self.limit / 4 };
        state.running.contains(slot) || state.place(slot) < limit.saturating_sub(state.running.len())
    }

    pub fn would_admit(&self, slot: &Slot) -> bool {
        self.admits(&self.state(), slot)
    }

    pub fn take(&self, slot: &Slot) -> bool {
        let mut state = self.state();
        let is_admitted = self.admits(&state, slot);
        if is_admitted {
            state.queued.retain(|queued| queued != slot);
            state.running.insert(slot.clone());
        }
        is_admitted
    }

    /// Records all that an object at rest asks for in one lane, and returns the objects whose turn has come.
    pub fn settle(&self, object: &ObjectKey, lane: Lane, demands: &[(Slot, Demand)]) -> Vec<ObjectKey> {
        let mut state = self.state();
        let stays = |slot: &Slot, demand| {
            slot.object != *object || slot.lane() != lane || demands.contains(&(slot.clone(), demand))
        };
        let before = (state.running.len(), state.queued.len());
        state.running.retain(|slot| stays(slot, Demand::Running));
        state.queued.retain(|slot| stays(slot, Demand::Queued));
        let mut has_changed = before != (state.running.len(), state.queued.len());
        for (slot, demand) in demands {
            if *demand == Demand::Running {
                state.running.insert(slot.clone());
            } else if *demand == Demand::Queued && !state.queued.contains(slot) {
                let place = state.place(slot);
                state.queued.insert(place, slot.clone());
                has_changed = true;
            }
        }
        let admitted = state.queued.iter().take_while(|slot| has_changed && self.admits(&state, slot));
        admitted.map(|slot| slot.object.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn previews_leave_room_for_applies() {
        let (slots, object) = (Slots::new(4, HashSet::new()), ObjectKey::new("team", "a"));
        let previews =
            (1..=4).filter(|number| slots.take(&Slot { object: object.clone(), pull_request: Some(*number) }));
        assert_eq!((previews.count(), slots.take(&Slot::own(&object))), (3, true));
    }

    #[test]
    fn a_freed_slot_goes_to_whoever_asked_first_but_to_previews_last() {
        let [a, b, c] = ["a", "b", "c"].map(|name| ObjectKey::new("team", name));
        let slots = Slots::new(1, HashSet::from([a.clone()]));
        let queue = |slot: Slot| slots.settle(&slot.object, slot.lane(), &[(slot.clone(), Demand::Queued)]);
        let preview = Slot { object: a.clone(), pull_request: Some(1) };
        assert!([preview.clone(), Slot::own(&b), Slot::own(&c)].into_iter().all(|slot| queue(slot).is_empty()));
        assert_eq!(slots.settle(&a, Lane::Own, &[]), std::slice::from_ref(&b));
        assert!(!slots.take(&Slot::own(&c)) && !slots.take(&preview));
        assert_eq!(slots.settle(&b, Lane::Own, &[]), std::slice::from_ref(&c));
        assert!(slots.take(&Slot::own(&c)));
        assert_eq!(slots.settle(&c, Lane::Own, &[]), [a]);
    }
}
