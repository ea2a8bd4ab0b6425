//! A repository in the sandbox's Gitea, with a clone on the host to commit from.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::run;
use crate::{Object, http, sandbox};

const OWNER: &str = "sandbox";

pub struct Repo {
    name: String,
    clone: TempDir,
}

impl Repo {
    /// An empty public repository, with its clone on the branch `main`.
    pub(crate) fn create(name: &str) -> Self {
        call("POST", "/user/repos", json!({"name": name}));
        let repo = Self { name: name.to_owned(), clone: TempDir::new().unwrap() };
        let origin = format!("http://{OWNER}:{}@{}/{OWNER}/{name}.git", token(), sandbox::read("addresses/gitea"));
        repo.git(&["init", "--initial-branch", "main"]);
        repo.git(&["remote", "add", "origin", &origin]);
        repo
    }

    /// For pods, over HTTP.
    pub fn url(&self) -> String {
        format!("http://gitea.test/{OWNER}/{}.git", self.name)
    }

    pub fn https_url(&self) -> String {
        format!("https://gitea.test/{OWNER}/{}.git", self.name)
    }

    pub fn ssh_url(&self) -> String {
        format!("ssh://git@gitea.test/{OWNER}/{}.git", self.name)
    }

    /// The clone's folder.
    pub fn path(&self) -> &Path {
        self.clone.path()
    }

    /// Writes `(path, content)` pairs, commits all that has changed in the clone, pushes, and returns the commit.
    #[track_caller]
    pub fn push(&self, files: &[(&str, &str)]) -> String {
        let commit = self.commit(files);
        self.git(&["push", "--force", "--tags", "origin", "HEAD"]);
        commit
    }

    /// The same without the push, which takes a second.
    #[track_caller]
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            let path = self.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", "Change the module"]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs git in the clone, without the user's configuration or proxies.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        let identity = ["-c", "user.name=sandbox", "-c", "user.email=sandbox@gitea.test"];
        run(git.current_dir(self.path()).args(identity).args(arguments))
    }

    /// Calls Gitea's API below this repository, as in `("POST", "/pulls", ...)`.
    #[track_caller]
    pub fn api(&self, method: &str, rest: &str, body: Value) -> Object {
        call(method, &format!("/repos/{OWNER}/{}{rest}", self.name), body)
    }

    pub fn make_private(&self) {
        self.api("PATCH", "", json!({"private": true}));
    }

    /// The data of a Secret for HTTP and HTTPS.
    pub fn password_credentials(&self) -> Value {
        json!({"username": OWNER, "password": token(), "ca.crt": sandbox::read("pki/ca.crt")})
    }

    /// The data of a Secret for SSH, with a new deploy key.
    pub fn ssh_credentials(&self) -> Value {
        let folder = TempDir::new().unwrap();
        run(Command::new("ssh-keygen").args(["-t", "ed25519", "-N", "", "-f", "key"]).current_dir(&folder));
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        let title = format!("key-{}", fastrand::u32(..));
        self.api("POST", "/keys", json!({"title": title, "key": read("key.pub"), "read_only": true}));
        json!({"identity": read("key"), "known_hosts": sandbox::read("gitea/known_hosts")})
    }
}

fn token() -> String {
    sandbox::read("gitea/token")
}

#[track_caller]
fn call(method: &str, path: &str, body: Value) -> Object {
    let url = format!("http://{}/api/v1{path}", sandbox::read("addresses/gitea"));
    let headers = [("Authorization", &*format!("token {}", token())), ("Content-Type", "application/json")];
    let body = if body.is_null() { String::new() } else { body.to_string() };
    Object(serde_json::from_str(&http::send(method, &url, &headers, &body).unwrap()).unwrap_or_default())
}
