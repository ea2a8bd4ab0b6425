//! A handle on one `Terraform` object: what to do to it, and what to wait for.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Kind, Object, Test, ensure, wait_for};

pub struct Terraform<'a> {
    pub(crate) test: &'a Test,
    pub name: String,
}

impl Terraform<'_> {
    #[track_caller]
    pub fn get(&self) -> Object {
        self.test.api(Kind::TERRAFORM).get(&self.name)
    }

    /// Merges `spec` into the object's.
    #[track_caller]
    pub fn patch(&self, spec: Value) {
        self.test.api(Kind::TERRAFORM).patch(&self.name, json!({"spec": spec}));
    }

    /// Asks for a run with Flux's annotation, and returns the value that it wrote.
    pub fn request(&self) -> String {
        let value = fastrand::u64(..).to_string();
        let patch = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": value}}});
        self.test.api(Kind::TERRAFORM).patch(&self.name, patch);
        value
    }

    pub fn delete(&self) {
        self.test.api(Kind::TERRAFORM).delete(&self.name);
    }

    /// Waits until the status describes the present spec and satisfies `wanted`.
    #[track_caller]
    pub fn wait_until(&self, what: &str, wanted: impl Fn(&Object) -> bool) -> Object {
        wait_for(&format!("{}: {what}", self.name), || {
            let object = self.get();
            ensure(object.is_observed() && wanted(&object), &object.condition("Ready").0).map(|()| object)
        })
    }

    #[track_caller]
    pub fn wait_ready(&self) -> Object {
        self.wait_until("Ready", Object::is_ready)
    }

    /// Waits until it is Ready, with `commit` as the last applied revision.
    #[track_caller]
    pub fn wait_applied(&self, commit: &str) -> Object {
        self.wait_until(&format!("{commit} applied"), |object| {
            object.is_ready() && object.text("/status/lastAppliedRevision").ends_with(commit)
        })
    }

    /// Waits until `Ready` has this reason, and returns its message.
    #[track_caller]
    pub fn wait_reason(&self, reason: &str) -> String {
        self.wait_until(reason, |object| object.reason() == reason).message()
    }

    /// Waits until it is Ready and the output `value` is as given.
    #[track_caller]
    pub fn wait_value(&self, value: &str) -> Object {
        wait_for(&format!("{}: the output {value:?}", self.name), || {
            let outputs = self.outputs();
            ensure(outputs.get("value").is_some_and(|found| found == value), format!("{outputs:?}"))
        });
        self.wait_ready()
    }

    #[track_caller]
    pub fn wait_gone(&self) {
        wait_for(&format!("{} to be gone", self.name), || {
            self.test.api(Kind::TERRAFORM).find(&self.name).map_or(Ok(()), |object| Err(object.message()))
        });
    }

    /// What its outputs Secret holds now: nothing, if there is none.
    pub fn outputs(&self) -> BTreeMap<String, String> {
        let object = self.get();
        self.test.api(Kind::SECRET).find(object.text("/spec/writeOutputsToSecret/name")).unwrap_or_default().decoded()
    }

    /// Its runs, oldest first.
    pub fn runs(&self) -> Vec<Object> {
        let mut runs = self.test.api(Kind::RUN).list();
        runs.retain(|run| run.text("/spec/terraform") == self.name);
        runs.sort_by_key(|run| run["spec"]["number"].as_u64());
        runs
    }

    pub fn phases(&self) -> Vec<String> {
        self.runs().iter().map(|run| run.phase().to_owned()).collect()
    }

    /// Waits until its newest run is in this phase, and returns that run.
    #[track_caller]
    pub fn wait_run(&self, phase: &str) -> Object {
        wait_for(&format!("{}: a run that is {phase}", self.name), || {
            self.runs().pop().filter(|run| run.phase() == phase).ok_or_else(|| format!("{:?}", self.phases()))
        })
    }

    /// Waits for an Event about it with this reason, and returns its message.
    #[track_caller]
    pub fn wait_event(&self, reason: &str) -> String {
        wait_for(&format!("{}: the Event {reason}", self.name), || {
            let mut events = self.test.api(Kind::EVENT).list();
            events.retain(|event| event.text("/involvedObject/name") == self.name);
            let found =
                events.iter().find(|event| event["reason"] == reason).map(|event| event.text("/message").into());
            found.ok_or_else(|| format!("{:?}", Vec::from_iter(events.iter().map(|event| event.text("/reason")))))
        })
    }

    /// The runner pods that it has had since the test began, as they were created.
    pub fn pods_started(&self) -> Vec<Object> {
        let mut pods = self.test.pods_started();
        // The label of that name is cut short for a long name.
        pods.retain(|pod| pod["metadata"]["annotations"]["nigari.dev/terraform"] == self.name);
        pods
    }

    /// What `nigari logs` prints.
    #[track_caller]
    pub fn logs(&self) -> String {
        self.test.nigari(&["logs", &self.name]).unwrap()
    }
}
