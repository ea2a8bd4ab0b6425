//! The scenario as the last release stored it, in `tests/released`.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::PathBuf;

use nigari_forges::TestForge;
use serde_json::{Value, json};

use super::{NAMESPACE, Scenario};
use crate::forge::Gitea;
use crate::kube::{self, KEYS_SECRET};
use crate::process::run;
use crate::sandbox::{self, CONTROLLER_NAMESPACE};
use crate::{Api, Kind, Object, Repo, Test, ensure, merged, wait_for};

/// It has a token of the sandbox's Gitea, which differs from boot to boot.
const FORGE_SECRET: &str = "forge";
const CUSTOM_KINDS: [Kind; 3] = [Kind::SET, Kind::TERRAFORM, Kind::RUN];
const PLAIN_KINDS: [Kind; 4] = [Kind::SECRET, Kind::CONFIG_MAP, Kind::SERVICE_ACCOUNT, Kind::LEASE];

fn path(file: &str) -> PathBuf {
    sandbox::in_checkout("tests/released").join(file)
}

fn controller_secrets() -> Api {
    Api::namespaced(Kind::SECRET, CONTROLLER_NAMESPACE)
}

pub fn write(Scenario { test, forge }: &Scenario) {
    for kind in CUSTOM_KINDS.into_iter().chain(PLAIN_KINDS) {
        let mut objects = test.api(kind).list();
        objects.retain(|object| !["default", "kube-root-ca.crt", FORGE_SECRET].contains(&object.name()));
        write_objects(&kind.plural(), objects);
    }
    let mut own = controller_secrets().labelled(&format!("nigari.dev/namespace={NAMESPACE}"));
    own.push(controller_secrets().get(KEYS_SECRET));
    write_objects("controller-secrets", own);
    forge.repo.git(&["fetch", "origin"]);
    let history = forge.repo.git(&["fast-export", "refs/remotes/origin/main", "refs/remotes/origin/change"]);
    fs::write(path("repository.fast-export"), history + "\n").unwrap();
}

/// One object to a line.
fn write_objects(name: &str, objects: Vec<Object>) {
    let unset = json!({"metadata": {"resourceVersion": null, "managedFields": null}});
    let lines = objects.into_iter().map(|object| format!("{}\n", merged(object.0, unset.clone())));
    fs::create_dir_all(path(""))
        .and_then(|()| fs::write(path(&format!("{name}.jsonl")), String::from_iter(lines)))
        .unwrap();
}

fn read_objects(name: &str) -> Vec<Object> {
    let text = fs::read_to_string(path(&format!("{name}.jsonl"))).unwrap();
    text.lines().map(|line| Object(line.parse().unwrap())).collect()
}

/// The recording's keys are the installation's until this is dropped.
pub struct RecordedKeys {
    usual: Object,
}

impl Drop for RecordedKeys {
    fn drop(&mut self) {
        kube::replace_keys(&self.usual);
        kube::delete_controller_pods();
        if !std::thread::panicking() {
            crate::faults::wait_for_controllers();
        }
    }
}

/// The controller must not be running.
pub fn load(test: &Test) -> (Scenario<'_>, RecordedKeys) {
    let repo = Repo::recreate(NAMESPACE);
    run(repo.git_command().args(["fast-import", "--quiet"]).stdin(File::open(path("repository.fast-export")).unwrap()));
    for branch in ["main", "change"] {
        repo.git(&["push", "origin", &format!("refs/remotes/origin/{branch}:refs/heads/{branch}")]);
    }
    let forge = Gitea::around(repo);
    forge.open_pull("change");
    test.secret(FORGE_SECRET, json!(forge.secret_data()));

    // Owners come first, or the garbage collector would remove what they own.
    for kind in CUSTOM_KINDS {
        read_objects(&kind.plural()).iter().for_each(|object| restore(test, kind, object));
    }
    for kind in PLAIN_KINDS {
        read_objects(&kind.plural()).iter().for_each(|object| create(&test.api(kind), object));
    }
    let keys = RecordedKeys { usual: controller_secrets().get(KEYS_SECRET) };
    for secret in read_objects("controller-secrets") {
        match secret.name() {
            KEYS_SECRET => kube::replace_keys(&secret),
            _ => create(&controller_secrets(), &secret),
        }
    }
    (Scenario { test, forge }, keys)
}

fn create(api: &Api, object: &Object) {
    let unset = json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}});
    api.create(object.name(), merged(object.0.clone(), unset));
}

/// Writes a custom resource into the sandbox's etcd, as a restored backup would. The API server would give it a new
/// UID, and fingerprints and statuses depend on the old one.
fn restore(test: &Test, kind: Kind, object: &Object) {
    let group = object["apiVersion"].as_str().and_then(|version| version.split('/').next()).unwrap();
    let key = format!("/registry/{group}/{}/{NAMESPACE}/{}", kind.plural(), object.name());
    let mut value = tempfile::tempfile().unwrap();
    value.write_all(Value::to_string(object).as_bytes()).and_then(|()| value.rewind()).unwrap();
    sandbox::inside(|| run(sandbox::program("etcdctl").args(["put", &key]).stdin(value)));
    wait_for("the restored object", || ensure(test.api(kind).find(object.name()).is_some(), &key));
}
