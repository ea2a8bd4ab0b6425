//! A stand-in for a provider registry and for the engines' release servers. The sandbox's controller is set up to ask it.
//!
//! It serves files, which real `zip`, `tar` and `sqop` make, at the paths that each protocol gives them.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::process::run;
use crate::{Engine, ensure, kube, sandbox, wait_for};

/// It is mirrored. No pod can resolve it, so nothing reaches it by another way.
pub const HOST: &str = "registry.test";
/// As `xtask/src/deploy.rs` has it.
const PORT: u16 = 5010;
/// A provider of a few bytes, which hands over to the sandbox's `random`.
pub const SMALL_PROVIDER: &str = "#!/bin/sh\nexec /usr/local/share/terraform/plugins/registry.opentofu.org/hashicorp/random/*/*/terraform-provider-*\n";

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// In lower case.
    pub headers: String,
    pub was_served: bool,
}

#[derive(Default)]
struct Site {
    files: BTreeMap<String, Vec<u8>>,
    requests: Vec<Request>,
    /// Requests whose paths have one of these are dropped, or wait.
    down: Vec<String>,
    held: Vec<String>,
}

static RELEASED: Condvar = Condvar::new();
static SITE: LazyLock<Mutex<Site>> = LazyLock::new(|| {
    let listener =
        sandbox::inside(|| TcpListener::bind((sandbox::node_ip(), PORT)).expect("the registry's port is taken"));
    thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(thread::spawn(|| serve(socket)))));
    let services = json!({"providers.v1": "/v1/providers/"}).to_string();
    Mutex::new(Site { files: [("/.well-known/terraform.json".into(), services.into())].into(), ..Site::default() })
});

fn site() -> MutexGuard<'static, Site> {
    SITE.lock().unwrap()
}

fn serve(mut socket: TcpStream) -> Option<()> {
    let head =
        Vec::from_iter(BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let path = head.first()?.split(' ').nth(1)?.to_owned();
    let matches = |parts: &[String]| parts.iter().any(|part| path.contains(part));
    let mut site = RELEASED.wait_while(site(), |site| matches(&site.held)).unwrap();
    let (was_served, body) = (!matches(&site.down), site.files.get(&path).cloned());
    site.requests.push(Request { path: path.clone(), headers: head[1..].join("\n").to_lowercase(), was_served });
    drop(site);
    let (status, body) = was_served.then_some(body)?.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
    let kind = if body.starts_with(b"{") { "application/json" } else { "application/octet-stream" };
    let head = format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    socket.write_all(&[head.into_bytes(), body].concat()).ok()
}

pub fn url() -> String {
    format!("http://{}", sandbox::address(sandbox::node_ip(), PORT))
}

/// Those whose path has `part`.
pub fn requests(part: &str) -> Vec<Request> {
    site().requests.iter().filter(|request| request.path.contains(part)).cloned().collect()
}

/// From now on, connections that ask for a path with `part` are dropped.
pub fn take_down(part: &str) {
    site().down.push(part.into());
}

/// Undoes [`take_down`].
pub fn bring_up(part: &str) {
    site().down.retain(|down| down != part);
}

/// Requests for a path with `part` are answered only after `meanwhile`.
pub fn hold<T>(part: &str, meanwhile: impl FnOnce() -> T) -> T {
    site().held.push(part.into());
    let outcome = meanwhile();
    site().held.retain(|held| held != part);
    RELEASED.notify_all();
    outcome
}

/// Adds a line to a file, after it was summed or signed.
pub fn alter(path: &str) {
    site().files.get_mut(path).unwrap().push(b'\n');
}

/// The paths of what was published, and the hashes that a lock file would have.
pub struct Published {
    pub archive: String,
    pub sums: String,
    pub h1: String,
    pub zh: String,
}

/// A provider in a namespace of its own, which no cache has seen.
pub struct Provider {
    pub namespace: String,
    name: &'static str,
}

impl Provider {
    pub fn unique() -> Self {
        Self::named("random")
    }

    pub fn named(name: &'static str) -> Self {
        Self { namespace: format!("n{:016x}", fastrand::u64(..)), name }
    }

    /// The program of the real provider of this name, which the sandbox's image has unpacked.
    pub fn real_program(&self) -> Vec<u8> {
        let first_in = |folder| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
        let versions = sandbox::path("providers/registry.opentofu.org/hashicorp").join(self.name);
        fs::read(first_in(first_in(first_in(versions)))).unwrap()
    }

    pub fn address(&self) -> String {
        format!("{HOST}/{}/{}", self.namespace, self.name)
    }

    pub fn requirement(&self, range: &str) -> String {
        let requirement = format!("{} = {{ source = {:?}, version = {range:?} }}", self.name, self.address());
        format!("terraform {{\n required_providers {{\n {requirement}\n }}\n}}\n")
    }

    /// Code that makes a resource of `random`.
    pub fn module(&self, range: &str) -> String {
        self.requirement(range) + "resource \"random_pet\" \"name\" {}\n"
    }

    /// The mirror repacks a large provider in the background, once a run has had its zip file.
    pub fn wait_until_repacked(&self, version: &str) {
        let line = format!("repacked {} {version}", self.address());
        wait_for(&line, || ensure(kube::controller_log(5_000).contains(&line), "no such line in the log"));
    }

    pub fn publish(&self, version: &str, program: impl AsRef<[u8]>) -> Published {
        let prefix = format!("terraform-provider-{}", self.name);
        let (stem, name) = (format!("{prefix}_{version}"), format!("{prefix}_v{version}"));
        // The cache knows an archive by its content.
        let program = [program.as_ref(), b"\n# ", self.namespace.as_bytes()].concat();
        let (filename, folder) = (format!("{stem}_linux_amd64.zip"), format!("/files/{}", self.namespace));
        let published = publish(&folder, &filename, &format!("{stem}_SHA256SUMS"), "sig", &name, &program);
        let download = json!({
            "protocols": ["5.0"], "os": "linux", "arch": "amd64", "filename": filename,
            "download_url": published.archive,
            "shasums_url": published.sums, "shasums_signature_url": format!("{}.sig", published.sums),
            "shasum": published.zh.trim_start_matches("zh:"),
            "signing_keys": {"gpg_public_keys": [{"key_id": "", "ascii_armor": sandbox::read("pki/releases.asc")}]},
        });
        let base = format!("/v1/providers/{}/{}", self.namespace, self.name);
        site().files.insert(format!("{base}/{version}/download/linux/amd64"), download.to_string().into());
        let listed = json!({"version": version, "protocols": ["5.0"], "platforms": [{"os": "linux", "arch": "amd64"}]});
        edit_list(&format!("{base}/versions"), json!([]), |versions| versions.as_array_mut().unwrap().push(listed));
        published
    }
}

pub fn publish_engine(engine: Engine, version: &str, program: impl AsRef<[u8]>) -> Published {
    let (name, folder, archive, signature) = match engine {
        Engine::Tofu => ("tofu", format!("/tofu/v{version}"), "tar.gz", "gpgsig"),
        Engine::Terraform => ("terraform", format!("/terraform/{version}"), "zip", "sig"),
    };
    let (filename, sums) = (format!("{name}_{version}_linux_amd64.{archive}"), format!("{name}_{version}_SHA256SUMS"));
    let published = publish(&folder, &filename, &sums, signature, name, program.as_ref());
    match engine {
        Engine::Tofu => edit_list("/tofu/api.json", json!([]), |versions| {
            versions.as_array_mut().unwrap().insert(0, json!({"id": version, "files": [filename, sums]}));
        }),
        Engine::Terraform => edit_list("/terraform/index.json", json!({}), |versions| {
            let builds = json!([{"os": "linux", "arch": "amd64", "filename": filename}]);
            versions[version] = json!({"name": name, "version": version, "shasums": sums, "builds": builds});
        }),
    }
    published
}

pub fn publish_terragrunt(version: &str, program: impl AsRef<[u8]>) -> Published {
    let (folder, name) = (format!("/terragrunt/v{version}"), "terragrunt_linux_amd64");
    publish(&folder, &format!("{name}.tar.gz"), "SHA256SUMS", "gpgsig", name, program.as_ref())
}

fn edit_list(path: &str, empty: Value, edit: impl FnOnce(&mut Value)) {
    let mut site = site();
    let mut list = site.files.get(path).map_or(json!({"versions": empty}), |old| serde_json::from_slice(old).unwrap());
    edit(&mut list["versions"]);
    site.files.insert(path.into(), list.to_string().into());
}

/// An archive with a licence and the program `name`, its checksum, and the signature of that.
fn publish(folder: &str, archive: &str, sums: &str, signature: &str, name: &str, program: &[u8]) -> Published {
    let work = tempfile::tempdir().unwrap();
    let (at, members) = (|name: &str| work.path().join(name), [("LICENSE", &b"None"[..]), (name, program)]);
    for (name, content) in members {
        fs::write(at(name), content).unwrap();
        fs::set_permissions(at(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let (packer, option) = if archive.ends_with(".zip") { ("zip", "-q") } else { ("tar", "-czf") };
    run(Command::new(packer).args([option, archive, "LICENSE", name]).current_dir(&work));
    let sum = sha256(&fs::read(at(archive)).unwrap());
    fs::write(at(sums), format!("{}  {}\n{sum}  {archive}\n", sha256(b""), archive.replace("linux", "darwin")))
        .unwrap();
    let files = [archive, sums].map(|name| (format!("{folder}/{name}"), fs::read(at(name)).unwrap()));
    let signed = (format!("{folder}/{sums}.{signature}"), sign(&at(sums)));
    site().files.extend(files.into_iter().chain([signed]));
    let listing = String::from_iter(members.map(|(name, content)| format!("{}  {name}\n", sha256(content))));
    Published {
        archive: format!("{folder}/{archive}"),
        sums: format!("{folder}/{sums}"),
        h1: format!("h1:{}", BASE64_STANDARD.encode(digest(&SHA256, listing.as_bytes()))),
        zh: format!("zh:{sum}"),
    }
}

fn sign(file: &Path) -> Vec<u8> {
    let mut sqop = Command::new("sqop");
    sqop.args(["sign", "--no-armor"]).arg(sandbox::path("pki/releases.key")).stdin(fs::File::open(file).unwrap());
    let output = sqop.output().expect("sqop is missing");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
