//! The states that the runner has seen. Each state teaches the log its secrets, and the newest state goes into the
//! report.

use std::{cell::RefCell, rc::Rc};

use nigari_api::{conditions::Problem, reason::Reason};
use nigari_model::lineage::StateSummary;
use nigari_protocol::route;
use nigari_util::{digest, gzip};
use serde_json::{Value, json};

use crate::{
    engine::executor::{Executor, PULL_STATE},
    error::Result,
    formats::state_file::StateFile,
    gateway::Gateway,
    log::secrets::Secrets,
    report::Reporter,
};

/// A state that was read from the gateway or from the user's backend.
#[derive(Default)]
pub struct LoadedState {
    /// `None` if there is no state yet.
    pub digest: Option<String>,
    pub file: StateFile,
    /// The state as it was read. A plan drops this, since a state can be large.
    pub bytes: Vec<u8>,
    /// The compressed and the uncompressed size, if nigari stores the state.
    pub sizes: (usize, usize),
}

pub struct SeenState {
    secrets: Rc<Secrets>,
    gateway: Rc<Gateway>,
    reporter: Rc<Reporter>,
    /// A preview may write nothing but its report.
    is_preview: bool,
    summary: RefCell<Option<StateSummary>>,
    checksum: RefCell<Option<String>>,
}

impl SeenState {
    pub fn new(secrets: Rc<Secrets>, gateway: Rc<Gateway>, reporter: Rc<Reporter>, is_preview: bool) -> Self {
        Self { secrets, gateway, reporter, is_preview, summary: RefCell::default(), checksum: RefCell::default() }
    }

    /// Makes `state` the newest state, and masks its secrets from now on.
    pub fn note(&self, state: &StateFile) {
        self.secrets.add_from_state(state);
        self.summary.replace(state.summary());
        self.checksum.replace(state.checksum());
    }

    pub fn summary(&self) -> Option<StateSummary> {
        self.summary.borrow().clone()
    }

    pub fn checksum(&self) -> Option<String> {
        self.checksum.borrow().clone()
    }

    /// Asks the gateway to record which values from Secrets `state` contains, so that they stay masked after the
    /// Secrets are rotated.
    pub async fn record_secrets_in(&self, state: &[u8]) {
        let Some(found) = self.secrets.to_record(state).filter(|_| !self.is_preview) else { return };
        let packed = gzip::pack(json!(found).to_string().as_bytes());
        if let Err(problem) = self.gateway.put(route::SECRETS_IN_STATE, packed.into()).await {
            self.reporter.warn(format!(
                "The values from Secrets that state has were not recorded, so do not rotate them before the next run: {}",
                problem.message
            ));
        }
        self.secrets.mark_recorded(found);
    }

    /// Returns `state`, or its plain form from `state pull` if it is encrypted.
    pub async fn decrypt(&self, executor: &Executor<'_>, state: StateFile) -> Result<StateFile> {
        if !state.is_encrypted() {
            return Ok(state);
        }
        let state = StateFile::parse(&self.pull(executor, Reason::OutputReadFailed).await?).unwrap_or_default();
        self.note(&state);
        Ok(state)
    }

    /// Reads the state from the user's own backend.
    pub async fn load_from_backend(&self, executor: &Executor<'_>, failure_reason: Reason) -> Result<LoadedState> {
        let printed = self.pull(executor, failure_reason).await?;
        let file = StateFile::parse(&printed).unwrap_or_default();
        self.note(&file);
        // An empty state gets a new lineage on every read, and the results of checks come in any order. Neither may
        // change the digest.
        let state: Value = serde_json::from_slice(&printed).unwrap_or_default();
        let stable_fields = json!(["lineage", "serial", "resources", "outputs"].map(|key| &state[key]));
        let digest = (!file.is_empty()).then(|| digest::sha256(stable_fields.to_string()));
        Ok(LoadedState { digest, file, bytes: printed, ..Default::default() })
    }

    /// The output of `state pull`, which is empty or JSON.
    pub async fn pull(&self, executor: &Executor<'_>, failure_reason: Reason) -> Result<Vec<u8>> {
        let printed = executor.capture(&PULL_STATE, failure_reason.clone()).await?;
        if !printed.trim_ascii().is_empty() && StateFile::parse(&printed).is_none() {
            return Err(Problem::new(failure_reason, "The state that the engine prints cannot be parsed").into());
        }
        self.record_secrets_in(&printed).await;
        Ok(printed)
    }
}
