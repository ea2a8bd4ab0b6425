//! Copies of an applied object and of what belongs to it, which the controller takes for its own work.

use std::collections::{BTreeMap, HashMap};

use nigari_tests::{Kind, Object, Repo, Value, json, merged};

use crate::fingerprint::{self, Key, sha256};
use crate::seed::Extent;
use crate::stored::Stored;

/// The original as JSON text, and what it takes to work out the words in which a copy differs.
pub struct Mould<'a> {
    original: &'a Object,
    parts: Vec<Part<'a>>,
    key: Key,
    /// The id in Git of each folder's file.
    blobs: HashMap<String, String>,
    /// What those parts of the original's fingerprint cover.
    variables_and_spec: [String; 2],
    /// Words that only have to differ from copy to copy: blobs' names, and the state's origin. Each ends in a digest.
    opaque: Vec<String>,
    /// The original's own, as [`Mould::words`] gives them.
    words: Words,
}

struct Part<'a> {
    stored: &'a Stored,
    body: String,
    status: Option<String>,
}

/// By their meaning.
type Words = BTreeMap<String, String>;

impl<'a> Mould<'a> {
    pub fn of(stored: &'a [Stored], repo: &Repo, extent: Extent) -> Self {
        let (original, status) = (&stored[0].object, &stored[0].object["status"]);
        let listing = repo.git(&["ls-tree", "-r", "main"]);
        let files =
            listing.lines().filter_map(|line| line.rsplit(' ').next()?.strip_suffix("/main.tf")?.split_once('\t'));
        let inputs = stored.iter().find(|it| it.blob() == "inputs").expect("the original has no stored inputs");
        let inputs = serde_json::from_str(&inputs.object.decoded()["data"]).unwrap();
        let blobs = stored.iter().filter(|it| it.object["data"]["salt"].is_string()).map(|it| it.object.name());
        let blobs = blobs.filter_map(|name| Some(name.rsplit_once('-')?.0));
        let origin = status["applied"]["inputs"]["stateLabels"]["nigari.dev/origin"].as_str();
        let mut mould = Self {
            original,
            parts: Vec::new(),
            key: Key::of_installation(),
            blobs: files.map(|(id, folder)| (folder.into(), id.into())).collect(),
            variables_and_spec: fingerprint::variables_and_spec(&inputs, status),
            opaque: blobs.chain(origin).map(String::from).collect(),
            words: Words::new(),
        };
        mould.words = mould.words(original.name(), original.uid());
        mould.words.insert("run".into(), original.text("/status/applied/run").into());
        let whole = Value::from_iter(stored.iter().map(|it| it.object.0.clone())).to_string();
        for (meaning, word) in &mould.words {
            assert!(whole.contains(word), "the controller works out `{meaning}` in another way: mend fingerprint.rs");
        }
        let is_read_at_rest =
            |it: &&Stored| !it.is_of_run() && it.kind.name != Kind::LEASE.name && it.blob() != "inputs";
        let copied = stored.iter().filter(|it| extent == Extent::Whole || is_read_at_rest(it));
        mould.parts = copied.map(|it| mould.part(it)).collect();
        mould
    }

    fn words(&self, name: &str, uid: &str) -> Words {
        let (namespace, original) = (self.original.text("/metadata/namespace"), self.original.name());
        let [variables, spec] = self.variables_and_spec.each_ref().map(|json| json.replace(original, name));
        let words = [
            ("name", name.to_owned()),
            ("uid", uid.to_owned()),
            ("owner", sha256(format!("{namespace}/{name}"))[..32].to_owned()),
            ("state", sha256(format!("{namespace}/tfstate-default-{name}"))[..16].to_owned()),
            ("files", self.key.digest("files", uid, &fingerprint::files(name, &self.blobs[name]))),
            ("variables", self.key.digest("variables", uid, &variables)),
            ("spec", self.key.digest("spec", uid, &spec)),
            ("nextRunAt", fingerprint::next_check(uid, &self.original["status"])),
        ];
        let other = |word: &String| match name == original {
            true => (word.clone(), word.clone()),
            false => (word.clone(), format!("{}{:.24}", &word[..word.len() - 24], sha256(format!("{name}/{word}")))),
        };
        words.into_iter().map(|(meaning, word)| (meaning.into(), word)).chain(self.opaque.iter().map(other)).collect()
    }

    /// Each word becomes its meaning between two NULs, which JSON text never has.
    fn part(&self, stored: &'a Stored) -> Part<'a> {
        let blank = |value: &Value| {
            self.words
                .iter()
                .fold(value.to_string(), |text, (meaning, word)| text.replace(word, &format!("\0{meaning}\0")))
        };
        let of_server = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null});
        let mut body = merged(stored.object.0.clone(), json!({"metadata": of_server, "status": null}));
        if stored.kind.name == Kind::RUN.name {
            // No run can be created with one.
            body = merged(body, json!({"spec": {"approval": null}}));
        }
        Part { stored, body: blank(&body), status: stored.object.get("status").map(blank) }
    }

    /// A witness lacks `nextRunAt`.
    pub fn cast(&self, name: &str, is_witness: bool, shard: Option<&str>) {
        let (mut words, mut statuses) = (Words::from([("name".into(), name.into())]), Vec::new());
        for part in &self.parts {
            let mut body = fill(&part.body, &words);
            if shard.is_some() && part.stored.kind.name == Kind::TERRAFORM.name {
                body = patched(&body, json!({"metadata": {"labels": {"sharding.fluxcd.io/key": shard}}}));
            }
            let created = part.stored.api.text("POST", "", &body).unwrap();
            let Some(status) = &part.status else { continue };
            let created = Object(serde_json::from_str(&created).unwrap());
            if part.stored.kind.name == Kind::RUN.name {
                words.insert("run".into(), created.uid().into());
            } else {
                words = self.words(name, created.uid());
                words.insert("run".into(), self.words["run"].clone());
            }
            statuses.push((&part.stored.api, created, status));
        }
        for (api, created, status) in statuses {
            let mut status = fill(status, &words);
            if is_witness {
                status = patched(&status, json!({"nextRunAt": null}));
            }
            if shard.is_some() && created["kind"] == "Terraform" {
                status = patched(&status, json!({"shard": shard}));
            }
            let path = format!("/{}/status?fieldManager=status", created.name());
            api.text("PATCH", &path, &format!(r#"{{"status": {status}}}"#)).unwrap();
        }
    }
}

fn patched(json: &str, patch: Value) -> String {
    merged(serde_json::from_str(json).unwrap(), patch).to_string()
}

fn fill(text: &str, words: &Words) -> String {
    text.split('\0').enumerate().map(|(index, piece)| if index % 2 == 0 { piece } else { &words[piece] }).collect()
}
