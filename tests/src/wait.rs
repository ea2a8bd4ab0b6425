//! Waiting for conditions, never for time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// Long enough for the AWS provider on a busy machine, and in a benchmark for the first start of a large fleet.
/// `NIGARI_TEST_DEADLINE` sets other seconds.
fn deadline() -> Duration {
    let seconds =
        std::env::var("NIGARI_TEST_DEADLINE").map(|text| text.parse().expect("NIGARI_TEST_DEADLINE is no number"));
    Duration::from_secs(seconds.unwrap_or(if IS_TIMED.load(Relaxed) { 1_800 } else { 180 }))
}

/// Repeats `attempt` until it gives a value. Its error says what it saw instead, and the last one is reported.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let (started, deadline) = (Instant::now(), deadline());
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) if started.elapsed() > deadline => panic!("waited {deadline:?} for {what}; last seen: {seen}"),
            Err(_) => thread::sleep(pause(started.elapsed())),
        }
    }
}

static IS_TIMED: AtomicBool = AtomicBool::new(false);

/// Makes waits poll evenly, since benchmarks time some of them, and gives them a longer deadline.
pub fn wait_as_benchmark() {
    IS_TIMED.store(true, Relaxed);
}

/// Polls are much of the API server's work, so long waits ask less often.
fn pause(waited: Duration) -> Duration {
    match IS_TIMED.load(Relaxed) {
        true => Duration::from_millis(100),
        false => (waited / 4).clamp(Duration::from_millis(50), Duration::from_millis(400)),
    }
}

/// For [`wait_for`]: `Ok` if `holds`, and otherwise what was seen.
pub fn ensure(holds: bool, seen: impl ToString) -> Result<(), String> {
    if holds { Ok(()) } else { Err(seen.to_string()) }
}
