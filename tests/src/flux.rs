//! Flux's real CRDs, and a server that stands in for its source-controller.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex, Once};
use std::{fs, io, thread};

use flate2::Compression;
use flate2::write::GzEncoder;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use crate::process::run;
use crate::{Api, Kind, Repo, Test, ensure, sandbox, wait_for};

const TIME: &str = "2026-01-01T00:00:00Z";

/// Installs the CRDs of Flux's sources, and waits until they are served.
pub fn install_crds() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once_force(|_| {
        let mut kubectl = sandbox::program("kubectl");
        run(kubectl.args(["apply", "--server-side", "--filename"]).arg(sandbox::path("flux/crds.yaml")));
        let crds = Api::cluster_wide(Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition"));
        for kind in [Kind::GIT_REPOSITORY, Kind::OCI_REPOSITORY, Kind::BUCKET, Kind::EXTERNAL_ARTIFACT] {
            let name = format!("{}.source.toolkit.fluxcd.io", kind.plural());
            wait_for(&format!("{name} to be established"), || {
                let established = crds.get(&name).condition("Established");
                ensure(established["status"] == "True", &established.0)
            });
        }
    });
}

/// Serves artifacts in the sandbox, and writes the status of their sources.
pub struct Artifacts {
    address: SocketAddr,
    storage: Arc<Mutex<Storage>>,
}

#[derive(Default)]
struct Storage {
    archives: HashMap<String, Arc<[u8]>>,
    requests: usize,
}

/// Modes and contents by path.
type Files = BTreeMap<String, (u32, Vec<u8>)>;

impl Artifacts {
    pub fn start() -> Self {
        let (listener, storage) = (sandbox::listen(), Arc::<Mutex<Storage>>::default());
        let artifacts = Self { address: listener.local_addr().unwrap(), storage: storage.clone() };
        thread::spawn(move || {
            for visitor in listener.incoming().flatten() {
                let storage = storage.clone();
                thread::spawn(move || serve(visitor, &storage));
            }
        });
        artifacts
    }

    /// Makes these `(path, content)` pairs the artifact of a source, which is created if need be.
    /// Returns `status.artifact`.
    #[track_caller]
    pub fn publish(&self, test: &Test, kind: Kind, name: &str, revision: &str, files: &[(&str, &str)]) -> Value {
        let spec = match kind.name {
            "GitRepository" => json!({"interval": "1m", "url": "https://git.test/infra.git"}),
            "OCIRepository" => json!({"interval": "1m", "url": "oci://registry.test/infra"}),
            "Bucket" => json!({"interval": "1m", "bucketName": "infra", "endpoint": "buckets.test"}),
            _ => json!({}),
        };
        let files = files.iter().map(|(path, content)| (path.to_string(), (0o644, content.as_bytes().to_vec())));
        self.offer(test, kind, name, spec, revision, &files.collect())
    }

    /// The same for a GitRepository that follows `main` of `repo`, with the tracked files of its clone.
    #[track_caller]
    pub fn publish_repo(&self, test: &Test, name: &str, repo: &Repo) -> Value {
        let mut files = Files::new();
        for path in repo.git(&["ls-files", "-z"]).split_terminator('\0') {
            let file = repo.path().join(path);
            // Flux leaves symlinks out.
            if let Some(found) = fs::symlink_metadata(&file).ok().filter(fs::Metadata::is_file) {
                let mode = if found.permissions().mode() & 0o111 == 0 { 0o644 } else { 0o755 };
                files.insert(path.to_owned(), (mode, fs::read(file).unwrap()));
            }
        }
        let spec = json!({"interval": "1m", "url": repo.url(), "ref": {"branch": "main"}});
        self.offer(test, Kind::GIT_REPOSITORY, name, spec, &format!("main@sha1:{}", repo.head()), &files)
    }

    /// From now on, every URL that was published so far answers 404.
    pub fn drop_all(&self) {
        self.storage.lock().unwrap().archives.clear();
    }

    /// How many requests have come, whatever their answer.
    pub fn requests(&self) -> usize {
        self.storage.lock().unwrap().requests
    }

    #[track_caller]
    fn offer(&self, test: &Test, kind: Kind, name: &str, spec: Value, revision: &str, files: &Files) -> Value {
        let api = test.api(kind);
        let source = api.find(name).unwrap_or_else(|| api.create(name, json!({"spec": spec})));
        let archive = pack(files);
        let file = sha256(&[revision.as_bytes(), &archive].concat());
        let path = format!("{}/{}/{name}/{file}.tar.gz", kind.name.to_lowercase(), test.namespace);
        let artifact = json!({
            "url": format!("http://{}/{path}", self.address),
            "path": path,
            "revision": revision,
            "digest": format!("sha256:{}", sha256(&archive)),
            "size": archive.len(),
            "lastUpdateTime": TIME,
        });
        self.storage.lock().unwrap().archives.insert(format!("/{path}"), archive.into());

        let generation = &source["metadata"]["generation"];
        let ready = json!({
            "type": "Ready",
            "status": "True",
            "reason": "Succeeded",
            "message": format!("serving {revision}"),
            "observedGeneration": generation,
            "lastTransitionTime": TIME,
        });
        let mut status = json!({"artifact": artifact, "conditions": [ready]});
        if kind.name != Kind::EXTERNAL_ARTIFACT.name {
            status["observedGeneration"] = generation.clone();
        }
        api.patch(&format!("{name}/status"), json!({"status": status}));
        artifact
    }
}

/// As Flux packs a folder: each folder before its files, and no owners or times.
fn pack(files: &Files) -> Vec<u8> {
    let folders = files.keys().flat_map(|path| path.match_indices('/').map(|(slash, _)| &path[..slash]));
    let mut entries: BTreeMap<_, _> = folders.chain(["."]).map(|folder| (folder, None)).collect();
    entries.extend(files.iter().map(|(path, file)| (path.as_str(), Some(file))));
    let mut tar = Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, file) in entries {
        let (mode, content) = file.map_or((0o755, &[][..]), |(mode, content)| (*mode, content));
        let mut header = Header::new_ustar();
        header.set_entry_type(if file.is_some() { EntryType::Regular } else { EntryType::Directory });
        header.set_mode(mode);
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, path, content).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn serve(mut visitor: TcpStream, storage: &Mutex<Storage>) -> io::Result<()> {
    let lines = BufReader::new(&visitor).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let archive = {
        let mut storage = storage.lock().unwrap();
        storage.requests += 1;
        storage.archives.get(path).cloned()
    };
    let (status, body) = archive.as_deref().map_or(("404 Not Found", &[][..]), |archive| ("200 OK", archive));
    write!(visitor, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())?;
    visitor.write_all(body)
}
