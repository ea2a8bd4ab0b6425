//! One module's record of what it did, and the places where it can be held.

use std::sync::{Condvar, Mutex, MutexGuard};

use super::Moment;
use super::oracle::Entry;
use crate::wait_for;

#[derive(Default)]
pub struct Ledger {
    book: Mutex<Book>,
    released: Condvar,
}

#[derive(Default)]
pub struct Book {
    pub entries: Vec<Entry>,
    pub plans: u32,
    /// The pod that last ran an engine.
    pub pod: String,
    /// `(place, text)` pairs that have yet to be searched for secrets.
    pub pod_logs: Vec<(String, String)>,
    pub pod_logs_read: usize,
    holds_at: Option<Moment>,
    has_arrived: bool,
}

impl Ledger {
    pub fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap()
    }

    pub fn note(&self, entry: Entry) {
        self.book().entries.push(entry);
    }

    /// `None` lets everyone go.
    pub fn hold_at(&self, moment: Option<Moment>) {
        let mut book = self.book();
        (book.holds_at, book.has_arrived) = (moment, false);
        self.released.notify_all();
    }

    /// Returns once nobody is held at `moment`.
    pub fn pass(&self, moment: Moment) {
        let mut book = self.book();
        book.has_arrived |= book.holds_at == Some(moment);
        drop(self.released.wait_while(book, |book| book.holds_at == Some(moment)));
    }

    /// The pod that is held.
    #[track_caller]
    pub fn wait_for_arrival(&self) -> String {
        wait_for("a run to come to the moment of the fault", || {
            let book = self.book();
            book.has_arrived.then(|| book.pod.clone()).ok_or(format!("{:?}, after {:?}", book.holds_at, book.pod))
        })
    }
}
