//! The command line, on objects that never run because their source does not exist.

use nigari_tests::*;

#[test]
fn an_object_is_created_listed_suspended_resumed_and_deleted() {
    let test = Test::start_without_node();
    assert_contains!(test.cli("create network --source GitRepository/absent").ok(), "Created");
    let network = test.existing("network");
    network.wait_until("a message", |object| !object.message().is_empty());
    assert_contains!(test.cli("get").ok(), "network");
    assert_contains!(test.cli("plan netwrok").exits(1), "Did you mean network?");

    test.cli("suspend network").ok();
    assert_eq!(network.get()["spec"]["suspend"], true);
    assert_contains!(test.cli("reconcile network").exits(1), "nigari resume network");
    test.cli("resume network").ok();
    assert_ne!(network.get()["spec"]["suspend"], true);

    test.cli("delete network --wait").ok();
    network.wait_gone();
}

#[test]
fn create_writes_the_workspace_the_backend_the_engine_and_the_accounts() {
    let test = Test::start_without_node();
    let flags = "--url https://git.test/infra.git --secret-ref absent --workspace prod --var-file a.tfvars --var-file b.tfvars \
                 --own-backend --backend-config key=prod --backend-config prod.hcl --engine tofu --engine-version 1.11.5 \
                 --service-account deployer --previews reader --forge gitlab";
    test.cli(&format!("create network {flags}")).ok();
    let spec = test.existing("network").get()["spec"].clone();
    let expected = json!({
        "workspace": "prod", "tfVarsFiles": ["a.tfvars", "b.tfvars"], "serviceAccountName": "deployer",
        "backendConfig": {"useOwnBackend": true, "settings": {"key": "prod"}, "files": ["prod.hcl"]},
        "engine": {"name": "tofu", "version": "1.11.5"},
        "branchPlanner": {"enabled": true, "provider": "gitlab", "serviceAccountName": "reader"},
    });
    assert_eq!(merged(spec.clone(), expected), spec);
    assert_contains!(test.cli("create other --source Bucket/b --backend-config key=a").exits(2), "--own-backend");
}

#[test]
fn a_teardown_that_a_right_is_missing_for_changes_nothing() {
    let (test, folder) = (Test::start_without_node(), tempfile::tempdir().unwrap());
    for name in ["network", "app"] {
        test.cli(&format!("create {name} --source GitRepository/absent")).ok();
        test.kubectl(&["label", "tf", name, "env=test"]);
        test.existing(name).wait_until("a message", |object| !object.message().is_empty());
    }
    test.grant("ada", "nigari-operator");
    let objects = test.api(Kind::TERRAFORM).as_user("ada");
    wait_for("the role to take effect", || objects.request("GET", "", None).map_err(|it| it.message));
    let ada = test.kubeconfig_of("ada", folder.path());
    assert_contains!(test.cli(&format!("teardown -l env=test --yes {ada}")).exits(1), "cannot delete");
    for command in ["teardown --yes", "suspend", "resume"] {
        assert_contains!(test.cli(&format!("{command} -l ''")).exits(1), "-l is empty");
    }
    assert_contains!(test.cli("delete -l env=test").exits(1), "no terminal");
    assert_contains!(test.cli("teardown app netwrok --yes").exits(1), "Did you mean network?");
    assert!(objects.list().iter().all(|object| object["metadata"]["generation"] == 1));
    assert_contains!(test.cli("teardown -l env=test --yes").ok(), "app is deleted", "network is deleted");
}

#[test]
fn what_adopt_prints_is_accepted_by_the_api_server_and_by_the_set_s_controller() {
    const ATLANTIS: &str = r#"
version: 3
projects:
- { name: net, dir: ., terraform_version: 1.10, workspace: "1.10", execution_order_group: 1 }
- { name: a, dir: "on", workspace: "no", workflow: w, depends_on: [net], execution_order_group: 2 }
- { name: b, dir: "on", workspace: "0755", workflow: w, depends_on: [a], execution_order_group: 2 }
workflows:
  w:
    plan:
      steps:
      - env: { name: TF_VAR_on, value: yes }
      - init: { extra_args: [-backend-config=../$WORKSPACE.hcl, -backend-config=key=$WORKSPACE] }
      - plan: { extra_args: [-var, "size=1e3", -parallelism=3] }
"#;
    let (test, checkout) = (Test::start_without_node(), tempfile::tempdir().unwrap());
    std::fs::create_dir(checkout.path().join("on")).unwrap();
    for (path, content) in [("atlantis.yaml", ATLANTIS), ("main.tf", ""), ("on/main.tf", "")] {
        std::fs::write(checkout.path().join(path), content).unwrap();
    }
    let manifests = checkout.path().join("sets.yaml");
    let (dir, manifests) = (checkout.path().to_str().unwrap(), manifests.to_str().unwrap());
    let printed = test.nigari(&["adopt", dir, "--url", "https://git.test/infra.git", "--secret", "absent"]).unwrap();
    std::fs::write(manifests, printed).unwrap();
    test.kubectl(&["apply", "--validate=strict", "--filename", manifests]);

    // The controller asks for the Secret only once it has found the spec valid.
    let set = wait_for("the set to be read", || {
        let set = test.api(Kind::SET).get("infra");
        ensure(set.is_observed(), &set["status"]).map(|()| set)
    });
    assert_contains!(set.message(), "absent");
    assert_eq!(set["spec"]["variants"][0]["name"], "0755");
    assert_contains!(set["spec"].to_string(), r#""value":"1e3""#, r#""value":"yes""#, r#""workspace":"1.10""#);
}
