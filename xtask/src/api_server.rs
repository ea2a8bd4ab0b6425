//! etcd, an API server and the controller as plain child processes on loopback ports, for `tests/api`.
//!
//! There is no node, so a pod is stored and never runs. Nothing here needs root.

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use xshell::{Shell, TempDir, cmd};

use crate::deploy::NAMESPACE;
use crate::paths;
use crate::process::{Capture, last_lines, shell, wait_for};
use crate::sandbox::kubernetes::write_kubeconfig;
use crate::sandbox::pki;
use crate::sandbox::variant::IPV4;

/// The tests refuse a folder without this file, so that they never reach the sandbox's cluster.
const MARKER: &str = "api-server-only";
const IMAGE: &str = "localhost/nigari";

/// Dropping this value stops the processes and then removes their folder.
pub struct ApiServer {
    services: Vec<Service>,
    folder: TempDir,
    /// A server with nothing installed, for the tests of `nigari install`, and a server whose console is a peer.
    others: Vec<ApiServer>,
}

impl ApiServer {
    /// Starts the servers, installs the chart, and runs `nigari` as the controller.
    pub fn start(nigari: &Path) -> Result<Self> {
        let (mut server, mut empty, mut peer) = (Self::new(nigari)?, Self::new(nigari)?, Self::new(nigari)?);
        // The ports are chosen together, because no server has bound its own when the next one starts.
        let ports: [u16; 11] = free_ports()?;
        let address = server.start_kubernetes([ports[0], ports[1], ports[2]])?;
        let peer_address = peer.start_kubernetes([ports[3], ports[4], ports[5]])?;
        empty.start_kubernetes([ports[6], ports[7], ports[8]])?;
        for each in [&mut server, &mut peer, &mut empty] {
            each.wait_until("the API server", &["get", "--raw", "/readyz"])?;
        }
        let [console, peer_console] = [ports[9], ports[10]].map(|port| format!("127.0.0.1:{port}"));
        peer.install_chart()?;
        let peer_controller = peer.start_controller(&peer_address, &peer_console, "")?;
        server.install_chart()?;
        let listed = json!({"name": "eu", "url": format!("http://{peer_console}"), "allowHTTP": true});
        server.start_controller(&address, &console, &format!("--console-peer={listed}"))?;

        let sh = server.shell()?;
        sh.write_file("console-url", format!("http://{console}"))?;
        sh.write_file("peer-console-url", format!("http://{peer_console}"))?;
        sh.write_file("peer-controller.pid", peer_controller.to_string())?;
        symlink(empty.path("kubeconfig"), server.path("empty.kubeconfig"))?;
        symlink(peer.path("kubeconfig"), server.path("peer.kubeconfig"))?;
        server.others = vec![empty, peer];
        Ok(server)
    }

    fn new(nigari: &Path) -> Result<Self> {
        let server = Self { services: Vec::new(), folder: shell()?.create_temp_dir()?, others: Vec::new() };
        server.fill_folder(nigari).map(|()| server)
    }

    /// A shell in the server's folder, whose `kubectl`, `helm` and tests reach only this server.
    pub fn shell(&self) -> Result<Shell> {
        let sh = shell()?;
        sh.change_dir(self.folder.path());
        sh.set_var("KUBECONFIG", self.path("kubeconfig"));
        sh.set_var("NIGARI_SANDBOX", self.folder.path());
        Ok(sh)
    }

    pub fn controller_log(&self) -> String {
        last_lines(&fs::read_to_string(self.path("logs/controller.log")).unwrap_or_default(), 60)
    }

    pub fn check_still_running(&mut self) -> Result<()> {
        self.others.iter_mut().try_for_each(Self::check_still_running)?;
        self.services.iter_mut().try_for_each(Service::check_still_running)
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// The layout is a sandbox's, so that both kinds of tests share `tests/src`.
    fn fill_folder(&self, nigari: &Path) -> Result<()> {
        // The folder has the administrator's token.
        fs::set_permissions(self.folder.path(), Permissions::from_mode(0o700))?;
        let sh = self.shell()?;
        sh.write_file(MARKER, "")?;
        for folder in ["bin", "logs", "tmp"] {
            sh.create_dir(folder)?;
        }
        for program in ["etcd", "kube-apiserver", "kubectl", "helm"] {
            symlink(paths::tools().join("bin").join(program), self.path("bin").join(program))?;
        }
        symlink(nigari, self.path("bin/nigari"))?;
        symlink(paths::prometheus(), self.path("prometheus"))?;
        pki::create(&sh)
    }

    /// Returns the API server's address, without waiting until it is ready.
    fn start_kubernetes(&mut self, [client_port, peer_port, port]: [u16; 3]) -> Result<String> {
        let sh = self.shell()?;
        let [etcd, peer] = [client_port, peer_port].map(|port| format!("http://127.0.0.1:{port}"));
        self.spawn(
            "etcd",
            &format!(
                "bin/etcd --data-dir etcd --unsafe-no-fsync --listen-client-urls {etcd} --advertise-client-urls {etcd}
                 --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
            ),
        )?;

        let (address, token) = (format!("127.0.0.1:{port}"), pki::random_secret(&sh)?);
        sh.write_file("pki/tokens.csv", format!("{token},admin,admin,system:masters\n"))?;
        write_kubeconfig(&sh, "kubeconfig", &address, &token)?;
        let services = IPV4.services;
        // The endpoint reconciler refuses a loopback address.
        self.spawn(
            "api-server",
            &format!(
                "bin/kube-apiserver --etcd-servers {etcd} --bind-address 127.0.0.1 --secure-port {port}
                 --advertise-address 127.0.0.1 --endpoint-reconciler-type none
                 --service-cluster-ip-range {services} --enable-priority-and-fairness=false
                 --tls-cert-file pki/api-server.crt --tls-private-key-file pki/api-server.key
                 --token-auth-file pki/tokens.csv --authorization-mode RBAC
                 --enable-admission-plugins OwnerReferencesPermissionEnforcement
                 --service-account-issuer https://kubernetes.default.svc
                 --service-account-key-file pki/service-accounts.key
                 --service-account-signing-key-file pki/service-accounts.key"
            ),
        )?;
        Ok(address)
    }

    /// The chart's Deployment is stored like the rest, and makes no pods.
    fn install_chart(&mut self) -> Result<()> {
        let chart = paths::repository().join("charts/nigari");
        let mut helm = self.command("bin/helm");
        helm.args(["install", "nigari"]).arg(chart).args(["--namespace", NAMESPACE, "--create-namespace"]);
        output_of(helm.arg(format!("--set=image.repository={IMAGE}")))?;
        self.wait_until("the CRDs", &["wait", "crd", "--all", "--for=condition=Established", "--timeout=0"])
    }

    /// The controller has the token of the chart's ServiceAccount, and so only the chart's RBAC. Returns its process id.
    fn start_controller(&mut self, address: &str, console: &str, more_flags: &str) -> Result<u32> {
        let sh = self.shell()?;
        let token = cmd!(sh, "kubectl create token nigari --namespace {NAMESPACE} --duration 24h").capture()?;
        write_kubeconfig(&sh, "controller.kubeconfig", address, &token)?;
        let [gateway, health, webhook, bucket] = free_ports()?.map(|port| format!("127.0.0.1:{port}"));
        // No pod ends by itself, so runs keep their slots. With `--shard=`, a test can label an object to be left alone.
        let id = self.spawn(
            "controller",
            &format!(
                "env KUBECONFIG=controller.kubeconfig bin/nigari controller --namespace {NAMESPACE} --shard=
                 --runner-image {IMAGE} --cache-dir cache --mirror-registries none --max-concurrent-runs 1000
                 --gateway-url https://{gateway} --gateway-addr {gateway} --health-addr {health}
                 --webhook-addr {webhook} --bucket-addr {bucket}
                 --console-addr {console} --console-url http://{console} {more_flags}"
            ),
        )?;
        self.wait_until("the controller to lead", &["get", "lease", "nigari-leader", "--namespace", NAMESPACE])?;
        Ok(id)
    }

    /// A command that sees none of the user's settings, which could name another cluster.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new("setpriv");
        // The kernel then ends the program with this thread, even if xtask is killed and drops nothing.
        command.args(["--pdeathsig", "KILL", program]).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.folder.path());
        command.env("TMPDIR", self.path("tmp")).env("KUBECONFIG", self.path("kubeconfig"));
        command
    }

    /// `line` is split at whitespace. Returns the process id.
    fn spawn(&mut self, name: &'static str, line: &str) -> Result<u32> {
        let mut words = line.split_whitespace();
        let log = self.path(&format!("logs/{name}.log"));
        let file = File::create(&log)?;
        let mut command = self.command(words.next().context("the command line is empty")?);
        let child = command.args(words).stdout(file.try_clone()?).stderr(file).spawn();
        let child = child.with_context(|| format!("cannot start {name}"))?;
        let id = child.id();
        self.services.push(Service { name, log, child });
        Ok(id)
    }

    /// Waits until `kubectl` succeeds with these arguments. A service that ends is reported at once.
    fn wait_until(&mut self, what: &str, kubectl: &[&str]) -> Result<()> {
        wait_for(what, 120, || match self.check_still_running() {
            Ok(()) => output_of(self.command("bin/kubectl").args(kubectl)).map(|_| Ok(())),
            Err(ended) => Ok(Err(ended)),
        })?
    }
}

struct Service {
    name: &'static str,
    log: PathBuf,
    child: Child,
}

impl Service {
    fn check_still_running(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        bail!("{} ended ({status}):\n{}", self.name, last_lines(&fs::read_to_string(&self.log)?, 40))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run setpriv, from util-linux")?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(anyhow!("{}", String::from_utf8_lossy(&output.stderr))),
    }
}

/// All the ports are bound at once, so that they differ.
fn free_ports<const COUNT: usize>() -> Result<[u16; COUNT]> {
    let (mut listeners, mut ports) = (Vec::new(), [0; COUNT]);
    for port in &mut ports {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        *port = listener.local_addr()?.port();
        listeners.push(listener);
    }
    Ok(ports)
}
