//! Assigning the slots that limit runner pods, and waking the objects that can take a freed slot.

use std::sync::Arc;

use nigari_api::names::ObjectKey;
use nigari_core::decision::SlotDemand;

use super::{
    queue::Waker,
    slots::{Lane, Slot, Slots},
};

#[derive(Clone)]
pub struct Scheduler {
    pub slots: Arc<Slots>,
    pub waker: Waker,
}

impl Scheduler {
    /// Replaces all that the object demands in `lane`.
    pub fn set_demands(&self, key: &ObjectKey, lane: Lane, demands: &[(Slot, SlotDemand)]) {
        self.wake(self.slots.set_demands(key, lane, demands));
    }

    pub fn release(&self, slot: &Slot) {
        self.wake(self.slots.release(slot));
    }

    pub fn release_all(&self, key: &ObjectKey) {
        Lane::ALL.into_iter().for_each(|lane| self.set_demands(key, lane, &[]));
    }

    /// The object keeps the slots of its pods.
    pub fn leave_queue(&self, key: &ObjectKey, lanes: &[Lane]) {
        self.wake(self.slots.leave_queue(key, lanes));
    }

    fn wake(&self, keys: Vec<ObjectKey>) {
        keys.into_iter().for_each(|key| self.waker.wake(key));
    }
}
