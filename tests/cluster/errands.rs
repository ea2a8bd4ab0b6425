//! One-off plans, and holds at a commit, as their annotations ask for them.

use nigari_tests::*;

fn annotate(test: &Test, name: &str, value: Value) {
    test.api(Kind::TERRAFORM).patch("app", json!({"metadata": {"annotations": {name: value}}}));
}

#[test]
fn a_one_off_plan_waits_even_under_auto_and_is_made_once() {
    let (test, made) = (Test::start(), Gate::opened());
    let app = test.auto(
        "app",
        &test.repo(&[("main.tf", &(made.in_apply("thing", "1") + &module::output("one")))]),
        json!({}),
    );
    app.wait_value("one");
    assert!(app.runs()[0]["status"]["diff"].is_object(), "a plan that is applied at once has a diff too");
    annotate(&test, "nigari.dev/one-off", json!(r#"{"replace": "terraform_data.thing"}"#));
    assert_contains!(app.wait_reason("InvalidSpec"), "nigari.dev/one-off");
    annotate(&test, "nigari.dev/one-off", json!(r#"{"replace": ["terraform_data.thing"]}"#));
    let plan = app.wait_plan("");
    assert_contains!(test.nigari(&["plan", "app"]).unwrap(), "It is a one-off plan");
    assert_eq!((app.run_of(&plan).text("/spec/trigger"), made.count()), ("OneOff", 1));
    app.approve(&plan).unwrap();
    app.wait_run("NoChanges");
    assert_eq!((app.phases(), made.count()), (["Applied", "Applied", "NoChanges"].map(String::from).into(), 2));
    assert_contains!(
        test.nigari(&["run", "app", "--replace", "terraform_data.typo"]).unwrap_err(),
        "no resource has that address"
    );
}

#[test]
fn an_object_goes_back_to_a_commit_with_approval_and_holds_there() {
    let test = Test::start();
    let repo = test.repo(&[("main.tf", &module::output("one"))]);
    let old = repo.head();
    repo.push(&[("main.tf", &module::output("two"))]);
    let app = test.auto("app", &repo, json!({}));
    app.wait_value("two");
    annotate(&test, "nigari.dev/plan-at", json!(old));
    let plan = app.wait_plan("");
    assert_eq!(app.run_of(&plan).text("/spec/trigger"), "Rollback");
    app.approve(&plan).unwrap();
    assert_contains!(app.wait_value("one").message(), "Held at", "nigari end-hold app");
    repo.push(&[("main.tf", &module::output("three"))]);
    app.request();
    assert!(app.wait_run("NoChanges").text("/spec/revision").ends_with(&old));
    annotate(&test, "nigari.dev/plan-at", Value::Null);
    app.wait_value("three");
}
