//! The command line shows what the console does, to people who may not read Secrets.

use nigari_tests::*;

#[test]
fn a_viewer_sees_values_logs_outputs_and_history_of_their_own_namespace_and_no_secret() {
    let (test, folder) = (Test::start(), tempfile::tempdir().unwrap());
    let secret = "output \"password\" {\n  value = \"hunter2-hunter2\"\n  sensitive = true\n}\n";
    let app = test.auto("app", &test.repo(&[("main.tf", &(module::output("one") + secret))]), json!({}));
    app.wait_value("one");
    let other = test.another_namespace();
    test.grant("ada", "nigari-viewer");
    other.grant("eve", "nigari-viewer");
    let [ada, eve] = ["ada", "eve"].map(|user| test.kubeconfig_of(user, folder.path()));

    for (command, shown) in [
        ("plan app", r#"+ input = "one""#),
        ("logs app", "terraform_data.value: Creation complete"),
        ("outputs app", "password = (sensitive value)\nvalue = \"one\""),
        ("history app", "create terraform_data.value"),
        ("history -A", &format!("{}/app", test.namespace)),
        ("state show app", "terraform_data.value"),
        ("state list app", "tfstate-default-app"),
    ] {
        let printed = test.cli(&format!("{command} {ada}")).ok();
        assert_contains!(printed, shown);
        assert!(!printed.contains("hunter2"), "{command}");
    }
    for command in ["outputs app password --show-sensitive", "state pull app"] {
        assert_contains!(test.cli(&format!("{command} {ada}")).exits(1), "forbidden");
    }
    assert!(!other.cli(&format!("history -A {eve}")).ok().contains(&test.namespace));
    assert_contains!(test.cli(&format!("history app {eve}")).exits(1), "nigari-viewer");

    // The rights are the console's, so a role without one of them withholds that part alone.
    let rules = json!({"rules": [
        {"apiGroups": ["infra.contrib.fluxcd.io"], "resources": ["terraforms"], "verbs": ["get", "list"]},
        {"apiGroups": ["nigari.dev"], "resources": ["terraformruns", "terraformruns/plan"], "verbs": ["get", "list"]},
        {"apiGroups": ["nigari.dev"], "resources": ["identityproofs"], "verbs": ["create"]},
    ]});
    test.api(Kind::ROLE).create("plans", rules);
    test.kubectl(&["create", "rolebinding", "plans", "--role=plans", "--user=eve"]);
    assert_contains!(test.cli(&format!("plan app {eve}")).ok(), r#"+ input = "one""#);
    assert_contains!(test.cli(&format!("logs app {eve}")).exits(1), "eve lacks get on terraformruns/log");
    assert_contains!(test.cli(&format!("find value {eve}")).exits(1), "eve lacks get on terraforms/state");

    let proofs = test.api(Kind::IDENTITY_PROOF);
    assert_eq!(proofs.list().len(), 0);
    let proofs = proofs.as_user("eve");
    let own = json!({"username": "eve", "groups": ["system:authenticated"]});
    for change in [json!({"username": "ada"}), json!({"groups": ["system:masters"]}), json!({"extra": {"a": ["b"]}})] {
        let refusal = proofs.try_create("a", json!({"spec": merged(own.clone(), change)})).unwrap_err();
        assert_contains!(refusal.message, "must describe its creator");
    }
    proofs.create("a", json!({"spec": own}));
}

#[test]
fn alone_no_proof_counts_without_the_admission_policy() {
    let test = Test::start_alone();
    test.cli("find anything").ok();
    // `with_values` waits for new pods, which the policy alone would not bring.
    test.with_values(&["admissionPolicy.enabled=false", "podLabels.policy=off"], || {
        let refusal =
            wait_for("the policy to go", || test.nigari(&["find", "anything"]).err().ok_or("it is accepted".into()));
        assert_contains!(refusal, "nigari-proved-by-caller is not enforced");
    });
}
