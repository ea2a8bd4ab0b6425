//! Two clusters, each with an API server and a controller: one console lists both, and so does `get --contexts`.

use std::net::TcpListener;
use std::process::Command;

use nigari_tests::console::{Answer, Visitor};
use nigari_tests::process::{run, try_run};
use nigari_tests::*;

/// kubectl, for the cluster of the kubeconfig with this name. `line` is split at spaces.
fn kubectl(kubeconfig: &str, line: &str) -> Result<String, String> {
    try_run(sandbox::program("kubectl").env("KUBECONFIG", sandbox::path(kubeconfig)).args(line.split(' ')))
}

fn create_object(kubeconfig: &str, namespace: &str, name: &str) {
    let _ = kubectl(kubeconfig, &format!("create namespace {namespace}"));
    nigari(&format!("create {name} -n {namespace} --source GitRepository/absent --kubeconfig ~/{kubeconfig}")).ok();
}

/// Signs in as the ServiceAccount `ada` of the namespace `home`, who may see only the namespace `visible`.
fn ada(console: &str, kubeconfig: &str, home: &str, visible: &str) -> Visitor {
    kubectl(kubeconfig, &format!("create serviceaccount ada -n {home}")).unwrap();
    let binding =
        format!("create rolebinding ada -n {visible} --clusterrole nigari-viewer --serviceaccount {home}:ada");
    kubectl(kubeconfig, &binding).unwrap();
    Visitor::on_host(console).sign_in(&kubectl(kubeconfig, &format!("create token ada -n {home}")).unwrap())
}

/// The path of the first link to `path` at this origin.
#[track_caller]
fn link(answer: &Answer, origin: &str, path: &str) -> String {
    let (_, rest) = answer.body.split_once(&format!("href=\"{origin}{path}")).expect(&answer.body);
    format!("{path}{}", rest.split('"').next().unwrap()).replace("&amp;", "&")
}

/// Stops the peer's controller until it is dropped. The kernel still accepts its connections, and nothing answers them.
struct Hang;

impl Hang {
    fn signal(name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", sandbox::read("peer-controller.pid"))]));
    }

    fn begin() -> Self {
        Self::signal("STOP");
        Self
    }
}

impl Drop for Hang {
    fn drop(&mut self) {
        Self::signal("CONT");
    }
}

#[test]
fn one_console_lists_two_fleets_under_each_cluster_s_rbac_and_answers_while_its_peer_hangs() {
    let test = Test::start_without_node();
    let [own_url, peer_url] = ["console-url", "peer-console-url"].map(sandbox::read);
    let [web, db] = ["web", "db"].map(|team| format!("{}-{team}", test.namespace));
    for (kubeconfig, prefix) in [("kubeconfig", "own"), ("peer.kubeconfig", "eu")] {
        create_object(kubeconfig, &web, &format!("{prefix}-site"));
        create_object(kubeconfig, &db, &format!("{prefix}-database"));
    }
    // Both clusters have a user of this name, with different rights.
    let (here, there) = (ada(&own_url, "kubeconfig", &web, &web), ada(&peer_url, "peer.kubeconfig", &web, &db));
    let before = here.wait_page("/", "own-site");
    assert!(before.body.contains("Not connected") && !before.body.contains("eu-"), "{}", before.body);

    let ask = link(&before, &peer_url, "/peers/grant");
    assert!(Visitor::on_host(&peer_url).get(&ask).header("location").starts_with("/sign-in?next=%2Fpeers%2Fgrant"));
    let question = there.get(&ask);
    assert_contains!(question.body, &own_url, "does not list that address");
    assert!(!question.body.contains("code="));
    assert_eq!(there.post(&ask, &[]).status, 403);
    let callback = link(&there.post(&ask, &[("token", question.field("token"))]), &own_url, "/peers/callback");
    let other_session =
        Visitor::on_host(&own_url).sign_in(&kubectl("kubeconfig", &format!("create token ada -n {web}")).unwrap());
    assert_contains!(other_session.get(&callback).body, "refuses the code");
    assert_eq!(here.get(&callback).header("location"), "/#cluster-eu");

    let both = here.wait_page("/", "eu-database");
    assert_contains!(both.body, "own-site", &format!("href=\"{peer_url}/terraforms/{db}/eu-database\""));
    assert!(!both.body.contains("own-database") && !both.body.contains("eu-site"), "{}", both.body);
    assert!(!other_session.get("/").body.contains("eu-database"));
    assert!(!here.get("/?q=own-site").body.contains("eu-database"));

    let hang = Hang::begin();
    assert_contains!(
        here.get("/").body,
        "own-site",
        "Stale",
        "does not answer in time",
        "its last answer",
        "eu-database"
    );
    drop(hang);

    kubectl("peer.kubeconfig", &format!("delete rolebinding ada -n {db}")).unwrap();
    here.wait_page("/", "no Terraform object that you may list in this cluster");
    there.post("/sign-out", &[("token", question.field("token"))]);
    here.wait_page("/", "Not connected");
}

#[test]
fn a_listed_console_gets_a_ticket_that_lists_the_fleet_and_does_nothing_else() {
    let test = Test::start_without_node();
    let [own_url, peer_url] = ["console-url", "peer-console-url"].map(sandbox::read);
    create_object("kubeconfig", &test.namespace, "app");
    let here = ada(&own_url, "kubeconfig", &test.namespace, &test.namespace);
    // The test plays the listed console. The challenge is the SHA-256 digest of "test".
    let challenge = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";
    let granted = here.get(&format!("/peers/grant?console={peer_url}&challenge={challenge}"));
    let (_, code) = granted.header("refresh").split_once("&code=").expect(&granted.body);

    let console = Visitor::on_host(&own_url);
    assert_eq!(console.get_with_bearer("/peers/v1/ticket", &format!("{code}.guess")).status, 401);
    let ticket = console.get_with_bearer("/peers/v1/ticket", &format!("{code}.test")).body;
    wait_for("the fleet", || {
        let listed = console.get_with_bearer("/peers/v1/fleet", &ticket).body;
        ensure(listed.contains(r#""name":"app""#), listed)
    });
    assert_eq!(console.get_with_bearer(&format!("/terraforms/{}/app", test.namespace), &ticket).status, 303);
    assert_eq!(console.post("/sign-in", &[("bearer", &ticket)]).status, 403);
    for wrong in [&ticket[..ticket.len() - 1], code, "../a.b.c"] {
        assert_eq!(console.get_with_bearer("/peers/v1/fleet", wrong).status, 401);
    }
    let leases = Api::namespaced(Kind::LEASE, sandbox::CONTROLLER_NAMESPACE).text("GET", "", "").unwrap();
    assert!(!leases.contains(ticket.rsplit('.').next().unwrap()));
}

#[test]
fn get_lists_several_contexts_while_one_of_them_hangs() {
    let (test, folder) = (Test::start_without_node(), tempfile::tempdir().unwrap());
    create_object("kubeconfig", &test.namespace, "own-app");
    create_object("peer.kubeconfig", &test.namespace, "eu-app");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let [own, peer] = ["kubeconfig", "peer.kubeconfig"].map(|file| sandbox::read(file).parse::<Value>().unwrap());
    let mut dead = own.clone();
    dead["clusters"][0]["cluster"]["server"] = format!("https://{}", silent.local_addr().unwrap()).into();
    let all = [("own", own), ("eu", peer), ("dead", dead)];
    let config = json!({
        "apiVersion": "v1", "kind": "Config",
        "clusters": all.each_ref().map(|(name, it)| json!({"name": name, "cluster": it["clusters"][0]["cluster"]})),
        "users": all.each_ref().map(|(name, it)| json!({"name": name, "user": it["users"][0]["user"]})),
        "contexts": all.each_ref().map(|(name, _)| json!({"name": name, "context": {"cluster": name, "user": name}})),
    });
    let file = folder.path().join("config");
    std::fs::write(&file, config.to_string()).unwrap();
    let get = |flags: &str| test.cli(&format!("get --kubeconfig {} {flags}", file.display()));

    assert_contains!(get("--contexts own,eu").ok(), "CONTEXT", "own-app", "eu-app");
    let found = get("eu-app --contexts own,eu -o json").json();
    assert_eq!(found["contexts"][0]["items"][0]["metadata"]["name"], "eu-app");
    assert_eq!(found["contexts"][1], json!({"context": "own", "items": []}));
    assert_contains!(get("--contexts own,typo").exits(1), "own-app", "typo: the kubeconfig has no such context", "eu");
    assert_contains!(get("--contexts dead --context-timeout 1s").exits(1), "dead: it did not answer in time");

    // The others are printed while the dead context still has an hour to answer.
    let running = get("--contexts --context-timeout 1h").until("own-app").until("eu-app");
    drop(silent);
    assert_contains!(running.exits(1), "these contexts could not be read: dead");
}
