//! Each ticket's last answer, which a page shows as stale while the peer gives no other. Only this replica's memory has them.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use nigari_api::Time;
use nigari_util::digest;

use super::listing::Listing;

/// A peer that is down cannot say that someone's rights have ended, so its answers are not shown for long.
const LIFETIME: Duration = Duration::from_secs(15 * 60);
const MOST_BYTES: usize = 8 << 20;
const MOST_ANSWERS: usize = 1_000;

pub struct Answer {
    pub listing: Listing,
    pub at: Time,
    /// The size of the answer as it was sent.
    pub bytes: usize,
}

/// By the digest of the key, newest first.
#[derive(Default)]
pub struct LastAnswers(Mutex<Vec<(String, Arc<Answer>)>>);

impl LastAnswers {
    fn lock(&self) -> MutexGuard<'_, Vec<(String, Arc<Answer>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn keep(&self, key: &str, answer: Answer) -> Arc<Answer> {
        let (key, answer, mut all, mut bytes) = (digest::sha256(key), Arc::new(answer), self.lock(), 0);
        all.retain(|(other, old)| *other != key && answer.at < old.at + LIFETIME);
        all.insert(0, (key, answer.clone()));
        all.truncate(MOST_ANSWERS);
        all.retain(|(_, kept)| {
            bytes += kept.bytes;
            bytes <= MOST_BYTES
        });
        answer
    }

    pub fn get(&self, key: &str, now: Time) -> Option<Arc<Answer>> {
        let key = digest::sha256(key);
        self.lock().iter().find(|(other, answer)| *other == key && now < answer.at + LIFETIME).map(|it| it.1.clone())
    }

    pub fn forget(&self, key: &str) {
        let key = digest::sha256(key);
        self.lock().retain(|(other, _)| *other != key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_kept_for_their_own_ticket_and_within_limits() {
        let (answers, at) = (LastAnswers::default(), Time::UNIX_EPOCH);
        for key in ["ada", "bob", "eve"] {
            answers.keep(key, Answer { listing: Listing::default(), at, bytes: MOST_BYTES / 2 });
        }
        assert_eq!(["ada", "bob", "eve", "zoe"].map(|key| answers.get(key, at).is_some()), [false, true, true, false]);
        assert!(answers.get("eve", at + LIFETIME).is_none());
    }
}
