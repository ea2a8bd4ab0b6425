//! How often state and the log are uploaded while they grow. Each upload is a whole new revision in etcd, and has to be
//! searched for secrets and compressed, so a larger one is followed by a longer pause.

use std::time::Duration;

use nigari_model::journal::MOST_ENTRIES;

/// The size of an upload, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub plain: usize,
    pub packed: usize,
}

pub struct UploadInterval {
    pub shortest: Duration,
    packed_per_second: u32,
    plain_per_second: u32,
}

pub const STATE: UploadInterval =
    UploadInterval { shortest: Duration::from_millis(500), packed_per_second: 128 << 10, plain_per_second: 256 << 10 };
pub const LOG: UploadInterval =
    UploadInterval { shortest: Duration::from_secs(1), packed_per_second: 32 << 10, plain_per_second: 32 << 10 };

/// The longest pause for a text that compresses well. The engines write to a remote backend this often.
const LONGEST_FOR_PLAIN: Duration = Duration::from_secs(20);

impl UploadInterval {
    /// The pause that follows an upload.
    pub fn after(&self, size: Size) -> Duration {
        let for_plain = Duration::from_secs(size.plain as u64) / self.plain_per_second;
        self.least_after(size).max(for_plain.min(LONGEST_FOR_PLAIN))
    }

    /// The part of the pause that protects etcd.
    fn least_after(&self, size: Size) -> Duration {
        self.shortest.max(Duration::from_secs(size.packed as u64) / self.packed_per_second)
    }
}

/// Resources that the engine has created.
#[derive(Clone, Copy, Default)]
pub struct Creations {
    pub count: usize,
    /// An import could not bring one of them back, because the journal has no id for it, or it may have a generated
    /// secret that only state has.
    pub is_beyond_journal: bool,
}

/// What has happened since the last checkpoint of state.
pub struct SinceCheckpoint {
    pub size: Size,
    pub time: Duration,
    pub created: Creations,
    pub is_interrupted: bool,
}

impl SinceCheckpoint {
    /// The pause is cut short if the pod may be killed soon, and where the journal would not make up for a kill.
    pub fn is_next_due(&self) -> bool {
        let is_urgent = self.is_interrupted || self.created.is_beyond_journal || self.created.count >= MOST_ENTRIES / 2;
        self.time >= if is_urgent { STATE.least_after(self.size) } else { STATE.after(self.size) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kib(plain: usize, packed: usize) -> Size {
        Size { plain: plain << 10, packed: packed << 10 }
    }

    #[test]
    fn small_uploads_stay_prompt_and_large_ones_are_spread_out() {
        let states = [kib(0, 0), kib(128, 64), kib(2 << 10, 50), kib(100 << 10, 1 << 10), kib(20 << 10, 5 << 10)];
        assert_eq!(states.map(|size| STATE.after(size).as_millis()), [500, 500, 8_000, 20_000, 40_000]);
        assert_eq!([kib(32, 8), kib(256, 40), kib(896, 896)].map(|size| LOG.after(size).as_secs()), [1, 8, 28]);
    }

    #[test]
    fn a_checkpoint_comes_early_after_an_interrupt_and_before_the_journal_is_full() {
        let is_due = |size, seconds, count, is_interrupted| {
            let created = Creations { count, is_beyond_journal: false };
            SinceCheckpoint { size, time: Duration::from_secs(seconds), created, is_interrupted }.is_next_due()
        };
        let large = kib(2 << 10, 50);
        assert!(!is_due(large, 7, 249, false) && is_due(large, 8, 0, false));
        assert!(is_due(large, 1, 250, false) && is_due(large, 1, 0, true));
        assert!(!is_due(kib(2 << 10, 1 << 10), 7, 5_000, true));

        let (created, time) = (Creations { count: 1, is_beyond_journal: true }, Duration::from_secs(1));
        assert!(SinceCheckpoint { size: large, time, created, is_interrupted: false }.is_next_due());
    }
}
