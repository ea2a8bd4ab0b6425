//! A record of every change to some objects. It misses nothing short-lived, and its times owe nothing to polling.

use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::Value;

use crate::{Api, Object, wait_for};

#[derive(Clone)]
pub struct Change {
    /// `ADDED`, `MODIFIED` or `DELETED`.
    pub kind: String,
    pub object: Object,
    /// When it arrived.
    pub at: Instant,
}

pub struct Watch {
    changes: Arc<Mutex<Vec<Change>>>,
}

impl Watch {
    /// Records the changes from now on, until it is dropped.
    pub fn start(api: &Api) -> Self {
        Self::select(api, "")
    }

    /// The same for the objects that a field selector such as `metadata.name=app` picks.
    pub fn select(api: &Api, fields: &str) -> Self {
        let now = api.request("GET", "?limit=1", None).unwrap();
        // Unless it is asked for a limit, the server picks one, of half an hour or more.
        let version = now.text("/metadata/resourceVersion");
        let query = format!("?watch=true&timeoutSeconds=7200&resourceVersion={version}&fieldSelector={fields}");
        let lines = BufReader::new(api.stream(&query)).lines();
        let changes = Arc::new(Mutex::new(Vec::new()));
        let record = Arc::downgrade(&changes);
        thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                let (at, mut event) = (Instant::now(), serde_json::from_str::<Value>(&line).unwrap());
                let Some(record) = record.upgrade() else { return };
                let kind = event["type"].as_str().unwrap().to_owned();
                record.lock().unwrap().push(Change { kind, object: Object(event["object"].take()), at });
            }
        });
        Self { changes }
    }

    pub fn changes(&self) -> Vec<Change> {
        self.read(<[Change]>::to_vec)
    }

    /// Looks at the changes so far without copying them.
    pub fn read<T>(&self, look: impl FnOnce(&[Change]) -> T) -> T {
        let changes = self.changes.lock().unwrap();
        if let Some(error) = changes.iter().find(|change| change.kind == "ERROR") {
            panic!("the watch broke: {}", error.object.0);
        }
        look(&changes)
    }

    /// The first change, past or to come, after which an object satisfies `wanted`.
    #[track_caller]
    pub fn first(&self, what: &str, wanted: impl Fn(&Object) -> bool) -> Change {
        wait_for(what, || {
            self.read(|all| all.iter().find(|change| wanted(&change.object)).cloned()).ok_or("no such change".into())
        })
    }
}
