//! The command line. `break-glass` is in `controller::flags`, and `state`, `force-unlock` and `migrate` are with their subjects.

use std::fs;

use nigari_tests::*;

#[test]
fn a_plan_is_reviewed_refused_made_again_and_approved() {
    let (test, folder) = (Test::start(), tempfile::tempdir().unwrap());
    let secret = "output \"password\" {\n  value = \"hunter2-hunter2\"\n  sensitive = true\n}\n";
    let repo = test.repo(&[("main.tf", &(module::expression(r#""one\u001b[2J""#) + secret))]);
    test.grant("ada", "nigari-approver");
    let ada = test.kubeconfig_of("ada", folder.path());
    assert_contains!(test.cli(&format!("create app --url {} --branch main", repo.url())).ok(), "Created");
    assert_contains!(test.cli("logs -f app").ok(), "terraform_data.value: Plan to create");
    let app = test.existing("app");
    let first = app.wait_plan("");

    assert_contains!(test.cli("get").ok(), "Needs approval", "1 to add");
    assert_contains!(test.cli("-o wide get get app").ok(), &first);
    assert_contains!(test.cli("describe app").ok(), "+ terraform_data.value", "nigari approve app -n");
    let piped = test.cli("show plan app").ok();
    assert_contains!(piped, r#"+ input = "one\u001b[2J""#, "(sensitive value)", &first);
    assert!(!piped.contains('\x1b') && !piped.contains("hunter2"));
    let coloured = test.cli_on_terminal("plan app").ok();
    assert!(coloured.contains("\x1b[32m") && !coloured.contains("\x1b[2J"));
    assert_eq!(test.cli("plan app -o json").json()["planId"], *first);

    assert_contains!(test.cli("approve app").exits(1), "no terminal", &format!("--plan-id {first}"));
    test.cli_on_terminal("approve app").until("[y/N]").type_in("\n").exits(1);
    assert_contains!(test.cli(&format!("replan app {ada}")).exits(1), "forbidden", "Ask for that right");
    let asked = test.cli_on_terminal("approve app").until("[y/N]");
    assert_contains!(test.cli("replan app").ok(), "Dropped the plan of app-1", "+ terraform_data.value");
    assert_contains!(asked.type_in("y\n").exits(1), "app-1 cannot be approved");
    assert_contains!(test.cli(&format!("approve app --plan-id {first}")).exits(1), "the waiting plan is");

    test.cli(&format!("reject app --reason 'wrong region' {ada}")).ok();
    assert_contains!(app.wait_reason("PlanRejected"), "Rejected by ada: wrong region");
    assert_contains!(
        test.cli("reconcile app --wait").exits(3),
        "app-3 at main@",
        "Plan: 1 to add",
        "nigari approve app"
    );
    let third = app.wait_plan("");

    let (file, manifest) = (folder.path().join("app.yaml"), test.cli("create app --source Bucket/b --export").ok());
    fs::write(&file, format!("# Ours\n{manifest}")).unwrap();
    test.cli(&format!("approve app -f {}", file.display())).ok();
    let expected = format!("# Ours\n{manifest}").replace("spec:\n", &format!("spec:\n  approvePlan: {third}\n"));
    assert_eq!(fs::read_to_string(&file).unwrap(), expected);
    assert_eq!(app.phases(), ["Cancelled", "Rejected", "Planned"]);

    let approved = test.cli_on_terminal(&format!("approve app --wait {ada}")).until("[y/N]").type_in("y\n").ok();
    assert_contains!(approved, r#" "one\u001b[2J""#, "terraform_data.value", "Applied main@");
    assert_eq!(app.run_of(&third)["spec"]["approval"]["by"], "ada");
    assert_contains!(test.cli("describe app-3").ok(), "Approved by", "ada");
    assert_eq!(test.cli("runs app -o name").ok().lines().next(), Some("terraformrun.nigari.dev/app-3"));

    let outputs = test.cli("outputs app").ok();
    assert!(outputs.contains("password = (sensitive value)") && !outputs.contains('\x1b'));
    assert_eq!(test.cli("outputs app -o json").json()["password"], json!({"sensitive": true, "value": null}));
    assert_contains!(test.cli("outputs app password").exits(1), "--show-sensitive");
    assert_eq!(test.cli("outputs app password --show-sensitive").ok(), "hunter2-hunter2");
    assert_contains!(test.cli("delete app --wait").ok(), "keeps its infrastructure", "is deleted");
}

#[test]
fn an_object_is_rolled_back_resumed_run_once_and_destroyed() {
    let (test, gate) = (Test::start(), Gate::opened());
    let code = |value| gate.in_apply("thing", "1") + &module::output(value);
    let repo = test.repo(&[("main.tf", &code("one"))]);
    let app = test.auto("app", &repo, json!({"destroyResourcesOnDeletion": true}));
    app.wait_value("one");
    assert_contains!(test.cli("rollback app").exits(1), "--to");
    repo.push(&[("main.tf", &code("two"))]);
    test.cli("reconcile app --wait").ok();
    assert_eq!(app.outputs()["value"], "two");

    assert_contains!(test.cli("rollback app").exits(3), r#"~ input = "two" -> "one""#);
    assert_contains!(test.cli("approve app --yes --wait").ok(), "terraform_data.value: Modifications complete");
    assert_eq!(app.outputs()["value"], "one");
    assert_contains!(test.cli("rollback app").ok(), "rolled back already");
    test.cli("suspend --all").ok();
    assert_contains!(test.cli("reconcile app").exits(1), "nigari resume app");
    assert_contains!(test.cli("resume --all").ok(), "stays pinned");
    assert_eq!(app.get()["spec"]["suspend"], Value::Null);
    assert_contains!(test.cli("resume app").ok(), "is not suspended", "nigari end-hold app");
    assert!(app.get()["metadata"]["annotations"]["nigari.dev/plan-at"].is_string());
    assert_contains!(test.cli("end-hold app").ok(), "no longer pinned");
    assert_contains!(test.cli("end-hold app").ok(), "is not pinned");
    app.wait_value("two");

    let one_off = test.cli("run app --replace terraform_data.thing --target terraform_data.thing").exits(3);
    assert_contains!(one_off, "-/+ terraform_data.thing");
    assert_contains!(test.cli("cancel app").exits(1), "only a plan that waits");
    gate.close();
    let applying = test.cli_on_terminal("approve app --yes --wait").until("Creating...");
    let logs = test.cli("logs app -f").until("Creating...");
    assert_contains!(test.cli("reject app").exits(1), "no plan waiting");
    assert_contains!(test.cli("cancel app").ok(), "saves its state");
    assert_contains!(applying.exits(4), "Cancelled by");
    logs.ok();
    gate.open();
    app.wait_ready();

    assert_contains!(test.cli("delete app").exits(1), "destroys its infrastructure", "--yes");
    let deleted = test.cli_on_terminal("delete app --wait").until("Type app").type_in("app\n").ok();
    assert_contains!(deleted, "is deleted");
    let state = test.api(Kind::SECRET).find("tfstate-default-app").unwrap_or_default().decoded();
    assert!(!state.values().any(|text| text.contains("terraform_data")));
}

#[test]
fn a_failure_and_what_waits_for_it_are_explained() {
    let test = Test::start();
    let repo = test.repo(&[("main.tf", "\noutput \"value\" {\n  value = var.missing\n}\n")]);
    let network = test.auto("network", &repo, json!({"retryInterval": "1h", "destroyResourcesOnDeletion": true}));
    test.auto("app", &repo, json!({"dependsOn": [{"name": "network"}]})).wait_reason("DependencyNotReady");
    network.wait_run("Failed");
    assert_contains!(test.cli("reconcile network --wait").exits(4), "main.tf:3", "nigari logs network-2");
    assert_contains!(test.cli("describe network").ok(), "Failing", "Error: main.tf:3", "nigari logs network-2");
    assert_eq!(test.cli("logs --name network --runner --tail 1").ok().lines().count(), 1);
    assert_contains!(test.cli("reconcile app --wait --timeout 1s").exits(5), "Timed out");
    assert_eq!(test.cli("tree").ok(), "network   Failing\n└── app   Waiting\n");
    assert_contains!(test.cli("runs").ok(), "network-1", "Created", "network-2", "Request");

    test.kubectl(&["label", "tf", "app", &format!("test={}", test.namespace)]);
    let found = test.cli(&format!("-A -l test={} -o json get", test.namespace)).json();
    assert_eq!(Vec::from_iter(found["items"].as_array().unwrap().iter().map(|it| &it["metadata"]["name"])), ["app"]);
    assert_contains!(test.cli("get app -o yaml").ok(), "kind: Terraform\n", "name: network");
    assert_contains!(test.cli("plan netwrok").exits(1), "Did you mean network?");
    assert_contains!(test.cli("get --context nowhere").exits(1), "no cluster was found", "nowhere");

    let completer = || sandbox::program("kubectl_complete-nigari");
    assert_eq!(process::run(completer().args(["-n", &test.namespace, "describe", "n"])), "network\n:4");
    assert_eq!(process::run(completer().arg("appr")), "approve\n:4");
    let plugin = |arguments: &[&str]| {
        process::run(sandbox::program("kubectl").env("PATH", sandbox::path("bin")).arg("nigari").args(arguments))
    };
    assert_contains!(plugin(&["get", "--help"]), "Usage: kubectl nigari get");
    assert_contains!(plugin(&["describe", "network", "-n", &test.namespace]), "kubectl nigari logs");

    test.cli("delete app").ok();
    assert_contains!(test.cli("delete network --keep --wait").ok(), "keeps its infrastructure", "is deleted");
}

#[test]
fn the_installation_is_checked() {
    let test = Test::start();
    let report = test.cli("check").ok();
    assert_eq!(report.lines().filter(|line| line.starts_with("ok ")).count(), 7);
    assert_contains!(test.cli("check --controller-namespace default").exits(4), "has no Deployment nigari");
    assert_contains!(test.cli("version").ok(), "Client: ", "Controller: ", "localhost/nigari:");
    assert_contains!(test.cli("logs --since 24h --tail 5").ok(), "the controller's log");
    assert_contains!(test.cli("completion bash").ok(), "complete -F", "rollback");
    assert_contains!(test.cli("install --export").exits(1), "--controller-namespace");
    assert_contains!(test.cli("uninstall").exits(1), "Keep its CRDs");
}
