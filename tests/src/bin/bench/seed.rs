//! A fleet that is already applied, made without pods: copies of all that one real apply left in the cluster.

use std::thread;

use nigari_tests::sandbox::{self, CONTROLLER_NAMESPACE};
use nigari_tests::{Api, Kind, Repo, Test, ensure, process, wait_for};

use crate::measure::{in_parallel, step, wait_for_idle_node};
use crate::mould::Mould;
use crate::stored::Stored;

const THREADS: usize = 8;
/// One copy in so many lacks `nextRunAt`. The controller writes that once it has found the copy up to date.
const WITNESS_EVERY: usize = 200;

/// Of an object and of its folder. The first is the one that is really applied.
pub fn name(number: usize) -> String {
    format!("stack-{number:06}")
}

/// No two files are equal, so that no cache can treat them as one.
pub fn folder(name: &str, module: &str) -> (String, String) {
    (format!("{name}/main.tf"), format!("# {name}\n{module}"))
}

pub fn push_folders(repo: &Repo, count: usize, module: &str) {
    let files = Vec::from_iter((0..count).map(|number| folder(&name(number), module)));
    repo.push(&Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))));
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// The object, its state and its outputs, which are what the controller reads while no run is due.
    WithoutHistory,
}

/// Dropping it removes the objects, with no controller to slow that down.
pub struct Fleet<'a> {
    /// The test that has the cluster alone.
    owner: &'a Test,
    place: &'a Test,
    count: usize,
    original: Vec<Stored>,
    /// How many pods the original had.
    pods: usize,
}

impl<'a> Fleet<'a> {
    /// Waits until the first object in `place` is applied and tidied up after.
    pub fn of(owner: &'a Test, place: &'a Test, count: usize) -> Self {
        place.existing(&name(0)).wait_value("bench");
        wait_for_idle_node(place);
        let original = wait_for("the run to be let go", || {
            let all = Stored::all_of(place, &name(0));
            let is_held = |it: &Stored| it.is_of_run() && it.object["metadata"]["finalizers"][0].is_string();
            ensure(!all.iter().any(is_held), "it has a finalizer").map(|()| all)
        });
        Self { owner, place, count, original, pods: place.pods_started().len() }
    }

    pub fn original(&self) -> &[Stored] {
        &self.original
    }

    /// Makes the other objects. The controller must be stopped, or it would run each before it has its status.
    pub fn seed(&self, repo: &Repo, extent: Extent) {
        self.seed_in_shards(repo, extent, &[]);
    }

    /// Each shard gets as many objects, in the order of their names.
    pub fn seed_in_shards(&self, repo: &Repo, extent: Extent, shards: &[String]) {
        let shard = |number: usize| shards.get(number * shards.len() / self.count).map(String::as_str);
        let mould = Mould::of(&self.original, repo, extent);
        step(&format!("Seeding {} objects", self.count), || {
            in_parallel(THREADS, self.count - 1, |index| {
                mould.cast(&name(index + 1), self.is_witness(index + 1), shard(index + 1))
            });
        });
        let (real, copy) = (self.original[0].bytes(), self.original[0].api.stored_bytes(&name(self.count - 1)));
        assert!(copy * 100 >= real * 95, "a copy has {copy} bytes, and the original {real}");
    }

    fn is_witness(&self, number: usize) -> bool {
        (self.count - 1 - number).is_multiple_of(WITNESS_EVERY)
    }

    /// The controller must be stopped.
    pub fn reset_witnesses(&self) {
        for witness in (1..self.count).filter(|number| self.is_witness(*number)).map(name) {
            let patch = r#"{"status": {"nextRunAt": null}}"#;
            self.place.api(Kind::TERRAFORM).text("PATCH", &format!("/{witness}/status"), patch).unwrap();
        }
    }

    /// Waits until the controller has been through the fleet, of which the witnesses are a sample.
    pub fn wait_until_looked_at(&self) {
        for witness in (1..self.count).filter(|number| self.is_witness(*number)).map(name) {
            self.place.existing(&witness).wait_until("a look", |object| {
                assert!(object.is_ready(), "{witness} was not found up to date: {}", object["status"]);
                object["status"]["nextRunAt"].is_string()
            });
        }
    }

    /// Since the original was applied.
    pub fn pods_started(&self) -> usize {
        self.place.pods_started().len() - self.pods
    }

    pub fn assert_up_to_date(&self) {
        assert_eq!(self.pods_started(), 0, "pods were started for objects that were up to date");
        self.assert_ready();
    }

    pub fn assert_ready(&self) {
        let table = self.place.kubectl(&["get", "terraforms", "--no-headers"]);
        assert_eq!(table.lines().find(|line| line.split_whitespace().nth(1) != Some("True")), None);
        assert_eq!(table.lines().count(), self.count);
    }

    fn remove(&self) {
        let namespace = self.place.namespace.as_str();
        self.owner.without_controller(|| {
            for kind in [Kind::POD, Kind::SECRET, Kind::LEASE, Kind::RUN, Kind::TERRAFORM] {
                remove_all(kind, namespace, "");
            }
            remove_all(Kind::SECRET, CONTROLLER_NAMESPACE, &format!("nigari.dev/namespace={namespace}"));
        });
    }
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        // On a thread of its own, a failure here does not abort a benchmark that has failed already.
        let removed = step("Removing the fleet", || thread::scope(|scope| scope.spawn(|| self.remove()).join()));
        assert!(removed.is_ok() || thread::panicking(), "the fleet was not removed");
    }
}

/// The API server would take a collection apart one object at a time.
fn remove_all(kind: Kind, namespace: &str, labels: &str) {
    let arguments = ["get", kind.name, "--no-headers", "--namespace", namespace, "--selector", labels];
    let table = process::run(sandbox::program("kubectl").args(arguments));
    let (api, names) =
        (Api::namespaced(kind, namespace), Vec::from_iter(table.lines().filter_map(|it| it.split(' ').next())));
    in_parallel(THREADS, names.len(), |index| {
        let path = format!("/{}", names[index]);
        let removed = api.text("DELETE", &path, "").and_then(|answer| match answer.contains(r#""finalizers":["#) {
            true => api.text("PATCH", &path, r#"{"metadata": {"finalizers": null}}"#),
            false => Ok(answer),
        });
        assert!(removed.as_ref().err().is_none_or(|refusal| refusal.code == 404), "{removed:?}");
    });
}
