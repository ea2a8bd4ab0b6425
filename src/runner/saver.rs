//! Getting the state file to the gateway as it changes.

use std::fs;

use super::session::{Halt, Session};
use crate::{
    api::{
        conditions::{Problem, reason},
        gzip, names,
    },
    engine::state_file::StateFile,
    protocol::BODY_LIMIT,
};

pub struct StateSaver<'a> {
    session: &'a Session,
    /// The size and time of the file that was last read.
    stamp: Option<(u64, std::time::SystemTime)>,
    saved_digest: Option<String>,
    sequence: u64,
    has_warned: bool,
}

impl<'a> StateSaver<'a> {
    pub fn new(session: &'a Session) -> Self {
        let saved_digest = fs::read(&session.workdir.state).ok().map(names::sha256);
        Self { session, stamp: None, saved_digest, sequence: 0, has_warned: false }
    }

    /// Once the engine has ended. A file's size and time can hide a change, so it is read whatever they say.
    pub async fn save_last(&mut self) -> Result<(), Halt> {
        self.stamp = None;
        self.save().await
    }

    /// Sends the newest state that parses, if the gateway lacks it. It waits for the gateway as long as it takes.
    pub async fn save(&mut self) -> Result<(), Halt> {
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
        if packed.len() > gzip::SECRET_LIMIT
            && !self.session.job.state.own_backend
            && self.session.engine()?.ends_with("tofu")
            && !self.has_warned
        {
            self.has_warned = true;
            self.session
                .warn("The state is split over several Secrets, which OpenTofu's own backend cannot read.".into());
        }
        // Not even a version of it can be kept.
        self.session.findings.borrow_mut().lost_track |= packed.len() > BODY_LIMIT;
        self.sequence += 1;
        let saved = gateway.put_state(packed.into(), self.sequence, self.saved_digest.as_deref()).await;
        saved.map_err(|problem| Problem::new(reason::STATE_NOT_SAVED, problem.message))?;
        self.saved_digest = digest;
        Ok(())
    }
}
