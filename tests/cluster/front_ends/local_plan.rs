//! `nigari plan --local`.

use std::fs;

use nigari_tests::sandbox::CONTROLLER_NAMESPACE;
use nigari_tests::*;

#[test]
fn a_working_copy_is_planned_as_a_preview_by_those_who_have_the_right() {
    let (test, folder) = (Test::start(), tempfile::tempdir().unwrap());
    let repo = test.repo(&[("app/main.tf", &module::output("one")), (".gitignore", "*.auto.tfvars\n")]);
    let app = test.auto("app", &repo, json!({"path": "./app"}));
    let before = app.wait_value("one");
    test.grant("ada", "nigari-planner");
    test.grant("eve", "nigari-approver");
    let [ada, eve] = ["ada", "eve"].map(|user| test.kubeconfig_of(user, folder.path()));
    let write = |name: &str, text: &str| fs::write(repo.path().join(name), text).unwrap();
    let plan = |flags: &str| test.cli(&format!("plan app --local {}/app {flags}", repo.path().display()));
    write("app/main.tf", &module::expression(r#""${var.mine} ${file("../new.txt")} ${length(fileset("..", "**"))}""#));
    write("app/variables.tf", "variable \"mine\" { default = \"default\" }\n");
    write("app/my.auto.tfvars", "mine = \"hunter2\"\n");
    write("new.txt", "untracked");

    assert_contains!(plan(&ada).exits(1), "no identity for previews", "spec.branchPlanner.serviceAccountName");
    test.api(Kind::SERVICE_ACCOUNT).create("reader", json!({}));
    app.patch(json!({"branchPlanner": {"serviceAccountName": "reader"}}));
    assert_contains!(plan(&eve).exits(1), "eve lacks create on terraforms/local-plan");
    let elsewhere = test.cli(&format!("plan app --local {} {ada}", folder.path().display())).exits(1);
    assert_contains!(elsewhere, "has no code in ./app");

    assert_contains!(plan(&ada).ok(), "(files: 4,", r#""one" -> "default untracked"#, "1 to change");
    let run = test.api(Kind::RUN).get("app-1-local");
    assert_eq!(run["spec"]["origin"]["requesters"][0]["name"], "ada");
    let pod = test.pods_started().into_iter().find(|pod| pod.name().starts_with("app-1-local")).unwrap();
    assert_eq!(pod["spec"]["serviceAccountName"], "reader");
    test.cli("approve app-1-local --yes").exits(1);
    let approval = json!({"spec": {"approval": {"planId": run["status"]["planId"], "by": "admin"}}});
    assert_contains!(test.api(Kind::RUN).try_patch("app-1-local", approval).unwrap_err().message, "only plans");

    write("app/variables.tf", "\noutput \"broken\" { value = var.missing }\nvariable \"mine\" { default = 1 }\n");
    assert_contains!(plan(&ada).exits(4), "app/variables.tf:2", "nigari logs app-2-local");
    app.patch(json!({"branchPlanner": {"serviceAccountName": "gone"}}));
    assert_contains!(plan(&ada).exits(1), "The ServiceAccount gone does not exist");

    let after = app.wait_ready();
    assert_eq!(["applied", "runs"].map(|it| &after["status"][it]), ["applied", "runs"].map(|it| &before["status"][it]));
    app.delete();
    app.wait_gone();
    let copies = format!("nigari.dev/namespace={},nigari.dev/blob=working-copy", test.namespace);
    let secrets = Api::namespaced(Kind::SECRET, CONTROLLER_NAMESPACE);
    wait_for("the working copies to go", || ensure(secrets.labelled(&copies).is_empty(), "some are left"));
}
