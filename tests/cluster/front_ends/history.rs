//! `nigari history`, and the console's page for it.

use nigari_tests::console::Visitor;
use nigari_tests::sandbox::CONTROLLER_NAMESPACE;
use nigari_tests::*;

#[test]
fn who_changed_prod_is_known_after_fifty_runs_and_the_objects_deletion() {
    let (test, folder) = (Test::start(), tempfile::tempdir().unwrap());
    let repo = test.repo(&[("main.tf", &module::output("one"))]);
    let (prod, commit) = (test.terraform("prod", &repo, json!({})), repo.head());
    prod.approve(&prod.wait_plan("")).unwrap();
    prod.wait_value("one");
    repo.push(&[("main.tf", &module::output("two"))]);
    prod.stop(&prod.run_of(&prod.wait_plan("")), "Reject").unwrap();
    prod.wait_run("Rejected");
    repo.push(&[("main.tf", &module::output("one"))]);
    prod.wait_ready();
    test.cli("suspend prod").ok();
    prod.wait_until("the suspension", |object| object["status"]["recorded"]["suspended"] == true);
    test.cli("resume prod").ok();
    for _ in 0..50 {
        let request = prod.request();
        prod.wait_until("a run", |it| it.is_ready() && it["status"]["lastHandledReconcileAt"] == request);
    }
    assert!(prod.get()["status"]["runs"]["count"].as_u64() > Some(50));
    assert_eq!(prod.phases()[0], "Applied", "runs that changed nothing displaced the apply");
    prod.delete();
    prod.wait_gone();

    let records = test.cli("history prod --since 7d -o json").json();
    let records = Vec::from_iter(records.as_array().unwrap().iter().rev());
    let summary = Vec::from_iter(records.iter().map(|it| json!([it["action"], it["by"][0]])));
    let expected = json!([
        ["Approval", APPROVER],
        ["Apply", null],
        ["Rejection", APPROVER],
        ["Suspension", "admin"],
        ["Resumption", "admin"],
        ["Deletion", null],
    ]);
    assert_eq!(json!(summary), expected);
    assert!(records[1]["authors"][0].is_string());
    assert_contains!(test.cli("history prod").ok(), APPROVER, &commit[..7], "create terraform_data.value");

    // The namespace's administrator reads the history, and cannot reach where it is stored.
    test.grant("tenant", "cluster-admin");
    assert_contains!(test.cli(&format!("history {}", test.kubeconfig_of("tenant", folder.path()))).ok(), APPROVER);
    let stored = Api::namespaced(Kind::CONFIG_MAP, CONTROLLER_NAMESPACE);
    let [stored_history] = stored.labelled(&format!("nigari.dev/namespace={}", test.namespace)).try_into().unwrap();
    assert_eq!(stored.as_user("tenant").try_patch(stored_history.name(), json!({"data": null})).unwrap_err().code, 403);
    let visitor = Visitor::with_role(&test, "ada", "nigari-viewer");
    for path in ["history/{}/prod", "terraforms/{}/prod", "runs/{}/prod-1", "runs/{}/prod-20"] {
        let page = visitor.get(&format!("/{}", path.replace("{}", &test.namespace)));
        assert_eq!(page.status, 200, "{path}");
        assert_contains!(page.body, APPROVER);
    }
    assert_eq!(
        Visitor::with_role(&test.another_namespace(), "eve", "nigari-viewer")
            .get(&format!("/history/{}/prod", test.namespace))
            .status,
        403
    );
}
