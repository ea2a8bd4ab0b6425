//! The sandbox itself, without nigari. When these fail, the other failures mean little.

use nigari_tests::*;

fn start_pod(test: &Test, module: &str, script: &str) {
    test.api(Kind::POD).create("probe", bare_pod(module, script));
}

fn wait_for_success(test: &Test) {
    let pod = wait_for("the pod to end", || {
        let pod = test.api(Kind::POD).get("probe");
        ensure(["Succeeded", "Failed"].contains(&pod.phase()), pod.phase()).map(|()| pod)
    });
    assert_eq!(pod.phase(), "Succeeded");
}

#[test]
fn gates_hold_a_plan_and_an_apply() {
    let test = Test::start();
    let (plan, apply) = (Gate::closed(), Gate::closed());
    let module = plan.in_plan("slow") + &apply.in_apply("slow", "1") + r#"resource "random_pet" "name" {}"#;
    start_pod(&test, &module, "tofu init; tofu plan -out plan; tofu apply plan");

    plan.wait_for_arrivals(1);
    assert_eq!(apply.count(), 0);
    plan.open();
    apply.wait_for_arrivals(1);
    apply.open();
    wait_for_success(&test);
    assert_eq!((plan.count(), apply.count()), (1, 1));
}

#[test]
fn pods_reach_gitea_three_ways_and_have_no_route_out() {
    let test = Test::start();
    let repo = test.repo(&[("main.tf", "")]);
    repo.make_private();
    let secrets = Object(merged(repo.password_credentials(), repo.ssh_credentials()));
    let files =
        ["ca.crt", "identity", "known_hosts"].map(|key| format!("echo '{}' >{key}", secrets.text(&format!("/{key}"))));
    let signed_in = |url: String| url.replace("://", &format!("://sandbox:{}@", secrets.text("/password")));
    let script = format!(
        "umask 077\n{}\ngit ls-remote {}\ngit -c http.sslCAInfo=ca.crt ls-remote {}
         GIT_SSH_COMMAND='ssh -i identity -o UserKnownHostsFile=known_hosts' git ls-remote {}",
        files.join("\n"),
        signed_in(repo.url()),
        signed_in(repo.https_url()),
        repo.ssh_url(),
    );
    start_pod(&test, "", &script);
    wait_for_success(&test);

    let routes = std::fs::read_to_string(format!("/proc/{}/net/route", sandbox::read("pid"))).unwrap();
    assert!(routes.lines().all(|route| route.split('\t').nth(1) != Some("00000000")), "a default route:\n{routes}");
}

#[test]
fn stock_engines_keep_state_in_the_cluster() {
    let test = Test::start();
    for (engine, suffix) in [(Engine::Tofu, "tofu"), (Engine::Terraform, "terraform")] {
        let laptop = test.laptop(engine, suffix, r#"resource "random_pet" "name" {}"#);
        laptop.apply();
        laptop.assert_no_changes();
        assert_contains!(
            test.api(Kind::SECRET).get(&format!("tfstate-default-{suffix}")).decoded()["tfstate"],
            "random_pet"
        );
    }
}
