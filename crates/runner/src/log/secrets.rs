//! What a runner knows to be secret: values from Secrets, past and present, and values that the engine marks.

use std::{
    cell::{Ref, RefCell},
    collections::BTreeSet,
    fs,
};

use nigari_model::{mask::Masker, pod_inputs, resolved_inputs::secrets_in_file};
use nigari_protocol::Job;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::formats::{new_secrets::NewSecrets, redact::all_marked_values, state_file::StateFile};

#[derive(Default)]
pub struct Secrets {
    all: RefCell<Masker>,
    /// The secrets that the run was given as inputs. State does not mark them, so a later run knows them only from the
    /// record that the gateway keeps.
    given: RefCell<Masker>,
    /// The secrets that the gateway's record has.
    recorded: RefCell<BTreeSet<String>>,
    /// The secrets that the apply will create. `None` until the plan has been read.
    awaited: RefCell<Option<NewSecrets>>,
}

impl Secrets {
    pub fn of(job: &Job) -> Self {
        let secrets = Self::default();
        secrets.add_given(job.secret_env.iter().filter_map(|name| std::env::var(name).ok()).map(Value::from));
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY"].into_iter().filter_map(|name| std::env::var(name).ok());
        secrets.add_given(proxies.filter_map(|url| Some(url::Url::parse(&url).ok()?.password()?.into())));
        secrets.add_given(job.options.logins.iter().map(|login| {
            json!([login.token, login.basic.as_ref().map(|it| &it.1), login.ssh.as_ref().map(|it| &it.0)])
        }));
        let mounted = pod_inputs::secret_mounts(&job.module.pod_template.spec).flat_map(WalkDir::new).flatten();
        let texts = mounted.filter(|it| it.file_type().is_file()).filter_map(|it| fs::read_to_string(it.path()).ok());
        secrets.add_given(texts.flat_map(|text| Vec::from_iter(secrets_in_file(&text))));
        secrets.add_given([json!([job.recorded_secrets, job.applied_secrets])]);
        secrets.mark_recorded(job.recorded_secrets.iter().cloned());
        if job.makes_secrets == Some(false) {
            secrets.awaited.replace(Some(NewSecrets::default()));
        }
        secrets
    }

    pub fn masker(&self) -> Ref<'_, Masker> {
        self.all.borrow()
    }

    pub fn mask(&self, text: &str) -> String {
        self.masker().mask(text)
    }

    pub fn add_given(&self, values: impl IntoIterator<Item = Value>) {
        let values = Vec::from_iter(values);
        self.given.borrow_mut().learn(values.clone());
        self.all.borrow_mut().learn(values);
    }

    pub fn add_from_plan(&self, plan: &Value) {
        self.all.borrow_mut().learn(all_marked_values(plan));
        self.awaited.replace(Some(NewSecrets::of(plan)));
    }

    pub fn add_from_state(&self, state: &StateFile) {
        let mut awaited = self.awaited.borrow_mut();
        let new = awaited.iter_mut().filter(|it| !it.are_known()).flat_map(|awaited| awaited.take_from(state));
        self.all.borrow_mut().learn(new.chain(state.secrets()));
    }

    /// Whether the plan has sensitive values that no state has had yet. `None` until the plan has been read.
    pub fn awaits_new(&self) -> Option<bool> {
        self.awaited.borrow().as_ref().map(|awaited| !awaited.are_known())
    }

    /// The given secrets that `state` has, if the record lacks any of them.
    pub fn to_record(&self, state: &[u8]) -> Option<BTreeSet<String>> {
        let found = self.given_in(&String::from_utf8_lossy(state));
        Some(found).filter(|found| !found.is_subset(&self.recorded.borrow()))
    }

    /// The given secrets that `text` has.
    pub fn given_in(&self, text: &str) -> BTreeSet<String> {
        self.given.borrow().secrets_in(text)
    }

    pub fn mark_recorded(&self, secrets: impl IntoIterator<Item = String>) {
        self.recorded.borrow_mut().extend(secrets);
    }
}
