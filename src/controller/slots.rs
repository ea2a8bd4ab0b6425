//! The cap on runner pods. Objects get a slot in the order in which they asked.

use std::{
    collections::{HashSet, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{api::names::ObjectKey, decide::Demand};

pub struct Slots {
    limit: usize,
    state: Mutex<State>,
}

struct State {
    running: HashSet<ObjectKey>,
    queued: VecDeque<ObjectKey>,
}

impl Slots {
    pub fn new(limit: usize, running: HashSet<ObjectKey>) -> Self {
        Self { limit, state: Mutex::new(State { running, queued: VecDeque::new() }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admits(&self, state: &State, key: &ObjectKey) -> bool {
        let free = self.limit.saturating_sub(state.running.len());
        state.running.contains(key) || state.queued.len() < free || state.queued.iter().take(free).any(|it| it == key)
    }

    pub fn would_admit(&self, key: &ObjectKey) -> bool {
        self.admits(&self.state(), key)
    }

    pub fn take(&self, key: &ObjectKey) -> bool {
        let mut state = self.state();
        let is_admitted = self.admits(&state, key);
        if is_admitted {
            state.queued.retain(|queued| queued != key);
            state.running.insert(key.clone());
        }
        is_admitted
    }

    /// Records what an object at rest asks for, and returns the objects whose turn has come.
    pub fn settle(&self, key: &ObjectKey, demand: Demand) -> Vec<ObjectKey> {
        let mut state = self.state();
        let before = (state.running.remove(key), state.queued.contains(key));
        match demand {
            Demand::Queued if before.1 => {}
            Demand::Queued => state.queued.push_back(key.clone()),
            _ => state.queued.retain(|queued| queued != key),
        }
        if demand == Demand::Running {
            state.running.insert(key.clone());
        }
        let has_changed = before != (demand == Demand::Running, demand == Demand::Queued);
        let free = self.limit.saturating_sub(state.running.len());
        state.queued.iter().take(if has_changed { free } else { 0 }).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_slot_goes_to_whoever_asked_first() {
        let [a, b, c] = ["a", "b", "c"].map(|name| ObjectKey::new("team", name));
        let slots = Slots::new(1, HashSet::from([a.clone()]));
        assert!(!slots.take(&b));
        assert_eq!((slots.settle(&b, Demand::Queued), slots.settle(&c, Demand::Queued)), (vec![], vec![]));
        assert_eq!(slots.settle(&a, Demand::None), std::slice::from_ref(&b));
        assert!(!slots.take(&c) && !slots.take(&a));
        assert_eq!(slots.settle(&b, Demand::None), std::slice::from_ref(&c));
        assert!(slots.take(&c));
    }
}
