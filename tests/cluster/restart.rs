//! A run outlives the controller.

use nigari_tests::*;

fn assert_applied_once(test: &Test, app: &Terraform, gate: &Gate) {
    app.wait_value("one");
    assert_eq!(app.phases(), ["Applied"]);
    assert_eq!((gate.count(), app.pods_started().len()), (1, 1));
    assert_contains!(test.api(Kind::SECRET).get("tfstate-default-app").decoded()["tfstate"], "\"slow\"");
    wait_for("the lock to be released", || {
        let lease = test.api(Kind::LEASE).get("lock-tfstate-default-app");
        ensure(lease.text("/spec/holderIdentity").is_empty(), &lease["spec"])
    });
    assert_contains!(app.logs(), "terraform_data.slow", "Apply complete");
}

#[test]
fn an_apply_carries_on_through_a_restart() {
    let test = Test::start_alone();
    let gate = Gate::closed();
    let repo = test.repo(&[("main.tf", &(gate.in_apply("slow", "1") + &module::output("one")))]);
    let app = test.auto("app", &repo, json!({}));
    gate.wait_for_arrivals(1);

    test.restart_controller();
    assert_eq!(app.phases(), ["Applying"]);
    gate.open();
    assert_applied_once(&test, &app, &gate);
}

#[test]
fn an_apply_that_ends_with_no_controller_is_recorded_by_the_next() {
    let test = Test::start_alone();
    let gate = Gate::closed();
    let repo = test.repo(&[("main.tf", &(gate.in_apply("slow", "1") + &module::output("one")))]);
    let app = test.auto("app", &repo, json!({}));
    gate.wait_for_arrivals(1);

    test.without_controller(|| {
        gate.open();
        wait_for("the engine to finish", || {
            let log = kube::pod_log(&test.namespace, app.pods_started()[0].name(), 100);
            ensure(log.contains("Apply complete"), log)
        });
    });
    assert_applied_once(&test, &app, &gate);
}

#[test]
fn a_restart_runs_nothing_again() {
    let test = Test::start_alone();
    let repo = test.repo(&[("main.tf", &module::output("one"))]);
    let app = test.auto("app", &repo, json!({}));
    app.wait_value("one");

    test.restart_controller();
    app.wait_applied(&repo.push(&[("main.tf", &module::output("two"))]));
    assert_eq!(app.pods_started().len(), 2);
}
