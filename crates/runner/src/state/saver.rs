//! Uploading the engine's state to the gateway: checkpoints while the engine runs, and the last state, which is retried
//! until it is saved.

use std::{fs, path::Path, time::Duration};

use nigari_api::{conditions::Problem, names::ObjectKey, reason::Reason};
use nigari_protocol::STATE_LIMIT;
use nigari_util::{digest, gzip, text};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::seen::SeenState;
use crate::{
    error::{Result, StepError},
    gateway::Gateway,
    log::Log,
    report::Reporter,
    stop::Stop,
    upload_interval::{self, Creations, SinceCheckpoint, Size},
    workdir::state_copies::{Stamp, StateCopies, StateCopy},
};

/// The time between attempts to save a last state that was refused.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

pub struct SaverHandles<'a> {
    pub object: ObjectKey,
    pub copies: &'a StateCopies,
    pub seen_state: &'a SeenState,
    pub gateway: &'a Gateway,
    pub stop: &'a Stop,
    pub log: &'a Log,
    pub reporter: &'a Reporter,
}

pub struct StateSaver<'a> {
    handles: SaverHandles<'a>,
    /// The stamp of the state files when they were last read.
    stamp: Stamp,
    saved_digest: Option<String>,
    /// The size of the last upload.
    size: Size,
    sequence: u64,
    /// Whether to warn when the state outgrows one Secret. The warning is given once.
    warns_of_split: bool,
}

/// Why a state did not reach its Secret.
enum Unsaved {
    /// The gateway has kept the state as a version.
    Kept(Problem),
    /// This pod has the only copy.
    OnlyHere(Problem),
}

impl<'a> StateSaver<'a> {
    /// `state_file` must still have the state that the gateway has.
    pub fn new(handles: SaverHandles<'a>, state_file: &Path, warns_of_split: bool) -> Self {
        let saved_digest = fs::read(state_file).ok().map(digest::sha256);
        Self { handles, stamp: Stamp::default(), saved_digest, size: Size::default(), sequence: 0, warns_of_split }
    }

    /// Sends checkpoints until the engine has `ended`. `created_after` gives what it has created after so many
    /// resources.
    pub async fn save_until(&mut self, ended: &CancellationToken, created_after: impl Fn(usize) -> Creations) {
        let interrupt = &self.handles.gateway.interrupt;
        let (mut created_before, mut was_interrupted) = (0, false);
        loop {
            let (size, began) = (std::mem::take(&mut self.size), Instant::now());
            let pause = async {
                loop {
                    sleep(upload_interval::STATE.shortest).await;
                    let (created, is_interrupted) = (created_after(created_before), interrupt.is_cancelled());
                    if (SinceCheckpoint { size, time: began.elapsed(), created, is_interrupted }).is_next_due() {
                        break;
                    }
                }
            };
            tokio::select! {
                biased;
                () = ended.cancelled() => return,
                // The pod may be killed long before its grace period ends, as when its node is taken away.
                () = interrupt.cancelled(), if !was_interrupted => was_interrupted = true,
                () = pause => {}
            }
            created_before += created_after(created_before).count;
            // If a checkpoint is refused, the last save is refused too, and reports the error.
            let _ = self.save().await;
        }
    }

    /// Sends a checkpoint if the state has changed. Waits for the gateway without a time limit.
    pub async fn save(&mut self) -> Result<()> {
        let copies = self.handles.copies;
        let stamp = copies.stamp();
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return Ok(());
        }
        let Some(copy) = copies.newest() else { return Ok(()) };
        self.send(&copy).await.map_err(|(Unsaved::Kept(problem) | Unsaved::OnlyHere(problem))| problem.into())
    }

    /// Sends the state that the engine ended with. While this pod has the only copy, this method returns only if the
    /// pod is told to stop.
    pub async fn save_last(&mut self, copy: &StateCopy) -> Result<()> {
        let SaverHandles { gateway, stop, log, reporter, .. } = self.handles;
        let mut reported = None;
        loop {
            let problem = match self.send(copy).await {
                Ok(()) => return Ok(()),
                Err(Unsaved::Kept(problem)) => return Err(problem.into()),
                Err(Unsaved::OnlyHere(problem)) => problem,
            };
            let cause = text::sentence(&problem.message);
            let wait = async {
                if reported.as_ref() != Some(&problem) {
                    let command = nigari_protocol::pull_from_runner(&self.handles.object);
                    let message = format!(
                        "{cause} Only the runner has this state, and it waits. Save what `{command}` prints, and only \
                         then delete the runner's pod to end the run."
                    );
                    log.write(&message);
                    let _ = gateway.put_unsaved(&Problem::new(problem.reason.clone(), message)).await;
                }
                // No later attempt would make the state smaller, and compressing it again is costly.
                if problem.reason == Reason::StateTooLarge {
                    std::future::pending::<()>().await;
                }
                sleep(RETRY_INTERVAL).await;
            };
            if stop.unless_requested(wait).await.is_err() {
                reporter.update(|report| report.lost_track = true);
                return Err(StepError::Interrupted(format!(
                    "its pod was stopped with the only copy of its state. {cause}"
                )));
            }
            reported = Some(problem);
        }
    }

    async fn send(&mut self, StateCopy { bytes, file, .. }: &StateCopy) -> Result<(), Unsaved> {
        let SaverHandles { seen_state, gateway, log, reporter, .. } = self.handles;
        let digest = Some(digest::sha256(bytes));
        if digest == self.saved_digest {
            return Ok(());
        }
        log.secrets().add_from_state(file);
        log.release_maskable();
        let packed = gzip::pack(bytes);
        self.size = Size { plain: bytes.len(), packed: packed.len() };
        check_size(packed.len(), bytes.len()).map_err(Unsaved::OnlyHere)?;
        if packed.len() > gzip::SECRET_LIMIT && self.warns_of_split {
            self.warns_of_split = false;
            reporter.warn("The state is split over several Secrets, which OpenTofu's own backend cannot read.".into());
        }
        self.sequence += 1;
        let saving = gateway.put_state(packed.into(), self.sequence, self.saved_digest.as_deref());
        match tokio::join!(saving, seen_state.record_secrets_in(bytes)).0 {
            Ok(()) => {
                seen_state.note(file);
                self.saved_digest = digest;
                Ok(())
            }
            Err(problem) if problem.reason == Reason::StateNotSaved => {
                seen_state.note(file);
                Err(Unsaved::Kept(problem))
            }
            Err(Problem { reason, message }) => {
                Err(Unsaved::OnlyHere(Problem::new(reason, format!("The gateway refused the state: {message}"))))
            }
        }
    }
}

fn describe_size(packed: usize, unpacked: usize) -> String {
    format!("The state is {} MiB, and {} MiB compressed", unpacked.div_ceil(1 << 20), packed.div_ceil(1 << 20))
}

fn check_size(packed: usize, unpacked: usize) -> Result<(), Problem> {
    if packed <= STATE_LIMIT && unpacked as u64 <= gzip::UNPACKED_LIMIT {
        return Ok(());
    }
    let message = format!("{}, which is more than nigari can store", describe_size(packed, unpacked));
    Err(Problem::new(Reason::StateTooLarge, message))
}

/// Refuses an apply that starts from a state with too little room to grow.
pub fn check_headroom(packed: usize, unpacked: usize) -> Result<(), Problem> {
    let (most_packed, most_unpacked) = (nigari_protocol::BODY_LIMIT / 4 * 3, gzip::UNPACKED_LIMIT / 4 * 3);
    if packed <= most_packed && unpacked as u64 <= most_unpacked {
        return Ok(());
    }
    let message = format!(
        "{}. No apply starts past {} MiB, or {} MiB compressed, since its state might not fit. Split the module, or \
         keep large values out of the state: `nigari state pull` prints it, and `nigari state push` replaces it",
        describe_size(packed, unpacked),
        most_unpacked >> 20,
        most_packed >> 20
    );
    Err(Problem::new(Reason::StateTooLarge, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_that_is_too_large_to_start_from_is_still_stored() {
        let results = |packed: usize, unpacked: usize| {
            [check_headroom, check_size].map(|check| check(packed << 20, unpacked << 20).is_ok())
        };
        assert_eq!(results(24, 384), [true, true]);
        assert_eq!([results(25, 100), results(38, 100), results(1, 385)], [[false, true]; 3]);
        assert_eq!([results(65, 100), results(1, 513)], [[false, false]; 2]);
    }
}
