//! Applying a saved plan, and getting state to the gateway while that goes on.

use std::{fs, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{
    plan,
    session::{Call, Halt, Session},
    workdir,
};
use crate::{
    api::{
        conditions::{Problem, reason},
        gzip, names,
    },
    engine::state_file::StateFile,
    protocol::{Outcome, route},
};

const STATE_INTERVAL: Duration = Duration::from_millis(500);

/// Makes this pod what the planning pod was when it ended.
pub async fn restore_plan(session: &Session) -> Result<Outcome, Halt> {
    let Session { job, workdir, gateway, .. } = session;
    if workdir::prepare(session).await?.digest != job.state_digest {
        return Err(Problem::new(reason::APPLY_FAILED, "The state changed after the plan was made").into());
    }
    let archive = workdir.private.join("plan.tar.gz");
    session.unless_stopped(async { Ok(gateway.download(route::PLAN, &archive).await?) }).await?;
    workdir::unpack(&archive, &workdir.temp)?;
    plan::init(session, &["-backend=false", "-get=false", "-lockfile=readonly"]).await?;
    Ok(Outcome::ReadyToApply)
}

pub async fn apply(session: &Session, within: Duration) -> Outcome {
    session.begin_apply(within);
    let mut saver = StateSaver::new(session);
    let ended = CancellationToken::new();
    let run = async {
        let _ends = ended.drop_guard_ref();
        if within.is_zero() {
            return Err(Problem::new(reason::APPLY_FAILED, "The time for the apply ran out before it began").into());
        }
        let plan = session.workdir.plan.to_string_lossy();
        let arguments = &["apply", "-json", "-input=false", "-lock=false", &plan];
        session.call(Call { arguments, success: &[0], failure_reason: reason::APPLY_FAILED, output: None }).await
    };
    // A refusal here is met again by the last save, which reports it.
    let save_meanwhile = async {
        while ended.run_until_cancelled(tokio::time::sleep(STATE_INTERVAL)).await.is_some()
            && saver.save().await.is_ok()
        {}
    };
    let (applied, ()) = tokio::join!(run, save_meanwhile);
    let finish = async {
        saver.stamp = None;
        saver.save().await?;
        applied?;
        let state = fs::read(&session.workdir.state).ok().and_then(|bytes| StateFile::parse(&bytes));
        session.read_outputs(state.unwrap_or_default()).await
    };
    finish.await.map_or_else(Outcome::from, |()| Outcome::Applied)
}

struct StateSaver<'a> {
    session: &'a Session,
    /// The size and time of the file that was last read.
    stamp: Option<(u64, std::time::SystemTime)>,
    saved_digest: Option<String>,
    sequence: u64,
    has_warned: bool,
}

impl<'a> StateSaver<'a> {
    fn new(session: &'a Session) -> Self {
        let saved_digest = fs::read(&session.workdir.state).ok().map(names::sha256);
        Self { session, stamp: None, saved_digest, sequence: 0, has_warned: false }
    }

    /// Sends the newest state that parses, if the gateway lacks it. It waits for the gateway as long as it takes.
    async fn save(&mut self) -> Result<(), Halt> {
        let Session { workdir, gateway, .. } = self.session;
        // The engine leaves this when it cannot write the usual file.
        let rescued = Some(workdir.module.join("errored.tfstate")).filter(|path| path.exists());
        let path = rescued.as_ref().unwrap_or(&workdir.state);
        let stamp = fs::metadata(path).ok().and_then(|meta| Some((meta.len(), meta.modified().ok()?)));
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return Ok(());
        }
        let bytes = fs::read(path)?;
        let digest = Some(names::sha256(&bytes));
        let Some(state) = StateFile::parse(&bytes).filter(|_| digest != self.saved_digest) else { return Ok(()) };
        self.session.note_state(&state);
        let packed = gzip::pack(&bytes);
        if packed.len() > gzip::SECRET_LIMIT && self.session.engine()?.ends_with("tofu") && !self.has_warned {
            self.has_warned = true;
            self.session
                .warn("The state is split over several Secrets, which OpenTofu's own backend cannot read.".into());
        }
        self.sequence += 1;
        let saved = gateway.put_state(packed.into(), self.sequence, self.saved_digest.as_deref()).await;
        saved.map_err(|problem| Problem::new(reason::STATE_NOT_SAVED, problem.message))?;
        self.saved_digest = digest;
        Ok(())
    }
}
