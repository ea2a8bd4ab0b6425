//! An object to break things around, with its ledger, and the person who looks after it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use super::admission::Admission;
use super::cloud::{self, Cloud};
use super::ledger::Ledger;
use super::oracle::{self, Audit, Entry, Name, PLANTED};
use super::outages::Quota;
use super::state::State;
use super::{Mode, Moment, Remote, container, readable};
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
    pub(super) version: usize,
    has_sidecar: bool,
    /// It was suspended while its inputs changed, so that they all meet the same run.
    is_suspended: bool,
    /// The run that was last approved for this version.
    approved: Option<String>,
    /// A run that must end well, as its fault did not touch the runner.
    pub(super) unharmed: Option<String>,
    /// Under `auto` too, since nigari has cause for doubt about this version.
    pub(super) may_wait: bool,
    /// The fault is a cause to replace a plan of this version, even an approved one.
    pub(super) may_supersede: bool,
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
            has_sidecar: false,
            is_suspended: false,
            approved: None,
            unharmed: None,
            may_wait: false,
            may_supersede: false,
        }
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.ledger.book().entries.clone()
    }

    /// How many logs of runner pods were searched for secrets.
    pub fn pod_logs_read(&self) -> usize {
        self.ledger.book().pod_logs_read
    }

    /// Takes the object through a change with no fault.
    pub fn change_in_peace(&mut self) {
        self.change(None, false);
        self.remote.repo.push(&[]);
        self.start();
        self.settle();
    }

    /// Waits, with no help, until the object is Ready or waits for a person with reason, and checks it against the
    /// ledger. Returns the run that waits.
    pub fn wait_for_rest(&mut self) -> Option<Object> {
        let (object, offer) = wait_for(&format!("{} to come to rest", self.app.name), || {
            thread::sleep(PAUSE);
            let object = self.app.get();
            let may_wait = self.may_wait || self.mode == Mode::Manual || !names(&object).is_empty();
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
        if let (Some(_), Some(approved), false) = (&offer, &self.approved, self.may_supersede) {
            let run = self.app.test.api(Kind::RUN).get(approved);
            if run["status"]["applyStartedAt"].is_null() {
                let (phase, message) = (run.phase(), run.text("/status/message"));
                self.violations.insert(format!("{approved} was approved and never applied: {phase}, {message}"));
            }
        }
        if let Some(run) = self.unharmed.take().map(|name| self.app.test.api(Kind::RUN).get(&name))
            && !["Planned", "Applied"].contains(&run.phase())
            // In the soak, the quota that is aimed at another object can refuse this run's plan or outputs.
            && !Quota::is_named_in(run.text("/status/message"))
        {
            let (name, phase, message) = (run.name(), run.phase(), run.text("/status/message"));
            self.violations.insert(format!("{name} was ended while its runner was sound: {phase}, {message}"));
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

    /// Deletes the object, with or without its resources.
    pub fn delete(&mut self, destroys: bool) {
        if destroys {
            self.ledger.note(Entry::Asked(String::new()));
        }
        self.app.patch(json!({"destroyResourcesOnDeletion": destroys}));
        self.app.delete();
        self.app.wait_gone();
        self.remove_input();
        let left = self.audit(&Object::default()).recorded.len();
        let wanted = if destroys { 0 } else { Cloud::size(self.version) };
        if left != wanted {
            self.violations.insert(format!("{left} resources exist after the deletion, and {wanted} should"));
        }
    }

    /// Writes the module's next version in the clone. Its run will be held at `moment`. Every other version also gets
    /// a new password, so that state has one that the Secret no longer does.
    pub(super) fn change(&mut self, moment: Option<Moment>, has_sidecar: bool) {
        (self.version, self.approved, self.may_wait, self.may_supersede) = (self.version + 1, None, false, false);
        let rotates = self.version.is_multiple_of(2);
        self.is_suspended = self.version > 1 && (rotates || has_sidecar != self.has_sidecar);
        self.has_sidecar = has_sidecar;
        if self.is_suspended {
            self.app.patch(json!({"suspend": true}));
            self.app.wait_until("the suspension", |_| true);
        }
        self.write_input();
        cloud::REPLACED.iter().for_each(|address| self.ledger.note(Entry::Asked(address.to_string())));
        self.ledger.hold_at(moment);
        let folder = self.remote.repo.path().join(&self.app.name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("main.tf"), self.cloud.module(self.version)).unwrap();
    }

    fn input_name(&self) -> String {
        format!("{}-input", self.app.name)
    }

    /// Writes the Secret that the module's variables come from.
    pub(super) fn write_input(&self) {
        let data = json!({"name": format!("{PLANTED}-name"), "password": format!("{PLANTED}-{}", self.version / 2)});
        let (secrets, name, body) = (self.app.test.api(Kind::SECRET), self.input_name(), json!({"stringData": data}));
        // Another object's fault may be a quota.
        wait_for("the input to be written", || {
            let written = secrets.try_patch(&name, body.clone()).or_else(|_| secrets.try_create(&name, body.clone()));
            written.map_err(|refusal| refusal.message)
        });
    }

    pub(super) fn remove_input(&self) {
        self.app.test.api(Kind::SECRET).delete(&self.input_name());
    }

    /// Lets the run of the version that was pushed begin.
    pub(super) fn start(&self) {
        let (test, name) = (self.app.test, &self.app.name);
        let sidecars = self.has_sidecar.then(|| [sidecar()]);
        if self.is_suspended {
            self.app.patch(json!({"suspend": null, "runnerPodTemplate": {"spec": {"initContainers": sidecars}}}));
        }
        if self.version > 1 {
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
            "initContainers": sidecars,
            "volumes": [
                {"name": "wrapper", "configMap": {"name": name, "defaultMode": 0o755}},
                {"name": "temp", "emptyDir": {"medium": "Memory", "sizeLimit": format!("{}Mi", container::DISK_MIB)}},
            ],
            "volumeMounts": [{"name": "wrapper", "mountPath": "/wrapper"}],
            "resources": {"limits": {"memory": format!("{}Mi", container::MEMORY_MIB)}},
        });
        let spec = json!({
            "git": {"url": self.remote.url, "interval": self.remote.poll_interval},
            "path": name,
            "approvePlan": (self.mode == Mode::Auto).then_some("auto"),
            "varsFrom": [{"kind": "Secret", "name": self.input_name(), "optional": true}],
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
            match runs.try_patch(run.name(), json!({"spec": {"approval": approval}})) {
                Err(refusal) if self.may_supersede && [404, 422].contains(&refusal.code) => Ok(()),
                answer => answer.map(drop).map_err(|refusal| refusal.message),
            }
        });
        self.approved = Some(run.name().to_owned());
    }

    /// The run that waits for an approval.
    pub(super) fn offer(&self, object: &Object) -> Option<Object> {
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
        self.violations.extend(oracle::leaks(readable::texts(&self.app, &self.ledger)));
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

/// A native sidecar, which exits with 1 at SIGUSR1.
fn sidecar() -> serde_json::Value {
    json!({
        "name": "sidecar",
        "image": sandbox::PAUSE_IMAGE,
        "restartPolicy": "Always",
        "command": ["/bin/sh", "-c", "trap 'exit 0' TERM; trap 'exit 1' USR1; sleep infinity & wait"],
        "securityContext": {
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    })
}

fn names(object: &Object) -> Vec<Name> {
    let items = object["status"]["possiblyCreated"].as_array().into_iter().flatten();
    let name = |item: &serde_json::Value| Name {
        address: item["address"].as_str().unwrap().into(),
        id: item["id"].as_str().map(String::from),
    };
    items.map(name).collect()
}
