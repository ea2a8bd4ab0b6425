//! An object to break things around, with its ledger, and the person who looks after it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use super::admission::Admission;
use super::cloud::Cloud;
use super::ledger::Ledger;
use super::oracle::{self, Audit, Entry, Name};
use super::state::State;
use super::{Mode, Moment, Remote, container};
use crate::{APPROVER, Engine, Kind, Object, Terraform, Test, ensure, sandbox, wait_for};

/// Added to each poll, as the cluster has many subjects and few processors.
const PAUSE: Duration = Duration::from_millis(300);

pub struct Subject<'a> {
    pub app: Terraform<'a>,
    pub mode: Mode,
    /// The promises that were found broken.
    pub violations: BTreeSet<String>,
    pub(super) ledger: Arc<Ledger>,
    pub(super) cloud: Cloud,
    remote: &'a Remote,
    engine: Engine,
    state: State,
    version: usize,
    /// The run that was last approved for this version.
    approved: Option<String>,
    _admission: Admission,
}

/// Call this once, before the test's subjects approve anything from several threads.
pub fn prepare(test: &Test) {
    test.grant(APPROVER, "nigari-approver");
}

impl<'a> Subject<'a> {
    /// The object is created with its first change.
    pub fn new(test: &'a Test, remote: &'a Remote, name: &str, engine: Engine, mode: Mode) -> Self {
        let (ledger, state) =
            (Arc::<Ledger>::default(), State { namespace: test.namespace.clone(), suffix: name.into() });
        Self {
            app: test.existing(name),
            mode,
            violations: BTreeSet::new(),
            cloud: Cloud::start(ledger.clone(), state.clone()),
            _admission: Admission::start(ledger.clone(), &state),
            ledger,
            remote,
            engine,
            state,
            version: 0,
            approved: None,
        }
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.ledger.book().entries.clone()
    }

    /// Takes the object through a change with no fault.
    pub fn change_in_peace(&mut self) {
        self.change(None);
        self.remote.repo.push(&[]);
        self.ensure_created();
        self.settle();
    }

    /// Waits, with no help, until the object is Ready or waits for a person with reason, and checks it against the
    /// ledger. Returns the run that waits.
    pub fn wait_for_rest(&mut self) -> Option<Object> {
        let (object, offer) = wait_for(&format!("{} to come to rest", self.app.name), || {
            thread::sleep(PAUSE);
            let object = self.app.get();
            let may_wait = self.mode == Mode::Manual || !names(&object).is_empty();
            match self.offer(&object) {
                Some(run) if may_wait => Ok((object, Some(run))),
                _ => ensure(self.is_done(&object), &object.condition("Ready").0).map(|()| (object, None)),
            }
        });
        let audit = self.audit(&object);
        let (made, recorded, wanted) = (audit.recorded.len(), self.state.resources().len(), Cloud::size(self.version));
        if offer.is_none() && (made, recorded) != (wanted, wanted) {
            self.violations
                .insert(format!("Ready with {recorded} of {wanted} resources in state, of which {made} exist"));
        }
        if let (Some(_), Some(approved)) = (&offer, &self.approved) {
            let run = self.app.test.api(Kind::RUN).get(approved);
            if run["status"]["applyStartedAt"].is_null() {
                let (phase, message) = (run.phase(), run.text("/status/message"));
                self.violations.insert(format!("{approved} was approved and never applied: {phase}, {message}"));
            }
        }
        audit.named.into_iter().for_each(|resource| self.ledger.note(Entry::AccountedFor(resource.id)));
        offer
    }

    /// Approves what waits, until the object is Ready.
    pub fn settle(&mut self) {
        for _ in 0..4 {
            let Some(run) = self.wait_for_rest() else { return };
            self.approve(&run);
        }
        panic!("{} asks for one approval after another", self.app.name);
    }

    /// Call this once the object is gone.
    pub fn check_deleted(&mut self, was_destroyed: bool) {
        let left = self.audit(&Object::default()).recorded.len();
        let wanted = if was_destroyed { 0 } else { Cloud::size(self.version) };
        if left != wanted {
            self.violations.insert(format!("{left} resources exist after the deletion, and {wanted} should"));
        }
    }

    /// Writes the module's next version in the clone. Its run will be held at `moment`.
    pub(super) fn change(&mut self, moment: Option<Moment>) {
        (self.version, self.approved) = (self.version + 1, None);
        self.ledger.hold_at(moment);
        let folder = self.remote.repo.path().join(&self.app.name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("main.tf"), self.cloud.module(self.version)).unwrap();
    }

    pub(super) fn ensure_created(&self) {
        let (test, name) = (self.app.test, &self.app.name);
        if test.api(Kind::TERRAFORM).find(name).is_some() {
            return;
        }
        let (program, image) = match self.engine {
            Engine::Tofu => ("tofu", None),
            Engine::Terraform => ("terraform", Some(sandbox::OWN_TERRAFORM_IMAGE)),
        };
        test.config_map(name, json!({program: self.cloud.engine_wrapper()}));
        let pod = json!({
            "image": image,
            "env": [{"name": "PATH", "value": "/wrapper:/usr/local/bin:/usr/bin:/bin"}],
            "volumes": [{"name": "wrapper", "configMap": {"name": name, "defaultMode": 0o755}}],
            "volumeMounts": [{"name": "wrapper", "mountPath": "/wrapper"}],
            "resources": {"limits": {"memory": format!("{}Mi", container::MEMORY_MIB)}},
        });
        let spec = json!({
            "git": {"url": self.remote.url, "interval": self.remote.poll_interval},
            "path": name,
            "approvePlan": (self.mode == Mode::Auto).then_some("auto"),
            "runnerPodTemplate": {"spec": pod},
        });
        test.terraform(name, &self.remote.repo, spec);
    }

    /// Waits until the run is held at `moment`, approving it if it needs that to get there. Returns its pod.
    pub(super) fn reach(&mut self, moment: Moment) -> String {
        if self.mode == Mode::Manual && moment != Moment::Plan {
            let run = self.wait_for_offer();
            self.approve(&run);
        }
        self.ledger.wait_for_arrival()
    }

    pub(super) fn wait_for_offer(&self) -> Object {
        wait_for(&format!("{}: a plan on offer", self.app.name), || {
            thread::sleep(PAUSE);
            let object = self.app.get();
            self.offer(&object).ok_or_else(|| object.message())
        })
    }

    pub fn approve(&mut self, run: &Object) {
        let approval = json!({"planId": run["status"]["planId"], "by": APPROVER});
        let runs = self.app.test.api(Kind::RUN).as_user(APPROVER);
        wait_for(&format!("the approval of {} to be taken", run.name()), || {
            runs.try_patch(run.name(), json!({"spec": {"approval": approval}})).map_err(|refusal| refusal.message)
        });
        self.approved = Some(run.name().to_owned());
    }

    /// The run that waits for an approval.
    fn offer(&self, object: &Object) -> Option<Object> {
        let runs = &object["status"]["runs"];
        let is_shown = object.reason() == "TerraformPlannedWithChanges" && runs["current"].is_null();
        let run = self.app.test.api(Kind::RUN).find(runs["waiting"]["name"].as_str().filter(|_| is_shown)?)?;
        (run.phase() == "Planned" && run["spec"]["approval"].is_null()).then_some(run)
    }

    /// `Ready` may be of the version before, until the outputs are of this one.
    fn is_done(&self, object: &Object) -> bool {
        let is_idle = |object: &Object| object.is_ready() && object["status"]["runs"]["current"].is_null();
        is_idle(object)
            && self.app.outputs().get("value") == Some(&self.version.to_string())
            && is_idle(&self.app.get())
    }

    fn audit(&mut self, object: &Object) -> Audit {
        let audit = oracle::audit(&self.entries(), &self.state.resources(), &names(object));
        self.violations.extend(audit.violations.iter().cloned());
        self.violations.extend(self.state.lock_holder().map(|holder| format!("the lock is still held by {holder}")));
        audit
    }
}

/// A failed test must not leave a runner waiting.
impl Drop for Subject<'_> {
    fn drop(&mut self) {
        self.ledger.hold_at(None);
    }
}

fn names(object: &Object) -> Vec<Name> {
    let items = object["status"]["possiblyCreated"].as_array().into_iter().flatten();
    let name = |item: &serde_json::Value| Name {
        address: item["address"].as_str().unwrap().into(),
        id: item["id"].as_str().map(String::from),
    };
    items.map(name).collect()
}
