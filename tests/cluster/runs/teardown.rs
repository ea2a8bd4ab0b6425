//! `nigari teardown`.

use nigari_tests::*;

use super::sets::wait_set;

#[test]
fn a_set_and_its_parent_are_destroyed_in_order_after_a_no_and_an_interruption() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let code = destroyed.in_destroy("server", "1");
    let repo = test.repo(&["base/main.tf", "envs/dev/main.tf", "envs/prod/main.tf"].map(|path| (path, code.as_str())));
    let base = test.auto("base", &repo, json!({"path": "base"}));
    let spec = json!({
        "git": {"url": repo.url(), "ref": {"branch": "main"}},
        "folders": ["envs/*"],
        "stages": [{"name": "dev", "folders": ["envs/dev"]}, {"name": "prod", "folders": ["envs/prod"], "requireApproval": true}],
        "template": {"spec": {"interval": "1h", "approvePlan": "auto", "dependsOn": [{"name": "base"}]}},
    });
    test.api(Kind::SET).create("infra", json!({"spec": spec}));
    let [dev, prod] = ["dev", "prod"].map(|name| test.existing(&format!("infra.envs.{name}")));
    wait_for("the set's objects", || test.api(Kind::TERRAFORM).find(&prod.name).ok_or("prod has none".into()));
    prod.approve(&prod.wait_plan("")).unwrap();
    prod.wait_ready();

    let generations = || {
        let all = [base.get(), dev.get(), prod.get(), test.api(Kind::SET).get("infra")];
        all.map(|object| object["metadata"]["generation"].clone())
    };
    let before = generations();
    assert_contains!(test.cli("teardown base --yes").exits(1), "infra.envs.dev depends on");
    assert_contains!(test.cli("teardown -l nigari.dev/stage=prod --yes").exits(1), "would create it again");
    assert_contains!(test.cli("teardown -l nigari.dev/set=infra --dry-run").ok(), "2 objects and the set infra");
    assert_contains!(test.cli("teardown base infra").exits(1), "no terminal");
    let shown = test.cli_on_terminal("teardown base infra").until("Type destroy").type_in("no\n").exits(1);
    assert_contains!(shown, "terraform_data.server", "destroys 3 resources", "nothing was changed");
    let places = ["/infra.envs.prod", "/infra.envs.dev", "/base"].map(|name| shown.find(name).unwrap());
    assert!(places.is_sorted(), "{shown}");
    assert_eq!(generations(), before);

    // --yes approves no plan, so the stage that requires approval keeps everything else in place.
    assert_contains!(test.cli("teardown base infra --yes").exits(3), "1 to destroy", "nigari approve infra.envs.prod-");
    assert_eq!(destroyed.count(), 0);
    assert!(!kube::is_going(&dev.get()) && base.get()["metadata"]["generation"] == before[0]);

    destroyed.close();
    let begin = || test.cli_on_terminal("teardown base infra").until("Type destroy").type_in("destroy\n");
    let interrupted = begin().until("[y/N]").type_in("y\n").until("Approved");
    destroyed.wait_for_arrivals(1);
    interrupted.type_in("\x03").exits(130);
    destroyed.open();
    wait_for("the set to go", || ensure(test.api(Kind::SET).find("infra").is_none(), "it is there"));
    assert_contains!(begin().ok(), "infra does not exist", "base is deleted", "The teardown is complete");
    assert_eq!((destroyed.count(), test.api(Kind::TERRAFORM).list().len()), (3, 0));

    let records = test.cli("history --action destroy -o json").json();
    let summary =
        Value::from_iter(records.as_array().unwrap().iter().rev().map(|it| json!([it["name"], it["approvers"]])));
    let automatic = ["nigari:deletion"];
    assert_eq!(summary, json!([[prod.name, ["admin"]], [dev.name, automatic], ["base", automatic]]));
    assert_contains!(test.cli("history infra").ok(), "infra.envs.prod", "Destroy");
}

#[test]
fn a_failure_a_missing_approver_and_keep_each_leave_the_rest_in_place() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let code = destroyed.in_destroy("server", "1");
    let protected = "resource \"terraform_data\" \"db\" {\n  lifecycle {\n    prevent_destroy = true\n  }\n}\n";
    let files = ["base/main.tf", "envs/dev/main.tf", "envs/prod/main.tf"].map(|path| (path, code.as_str()));
    let repo = test.repo(&[&files[..], &[("db/main.tf", protected)]].concat());
    let base = test.auto("base", &repo, json!({"path": "base"}));
    let db = test.auto("db", &repo, json!({"path": "db", "retryInterval": "1h", "dependsOn": [{"name": "base"}]}));
    let spec = json!({
        "git": {"url": repo.url(), "ref": {"branch": "main"}},
        "folders": ["envs/*"],
        "stages": [{"name": "dev", "folders": ["envs/dev"]}, {"name": "prod", "folders": ["envs/prod"]}],
        "template": {"spec": {"interval": "1h", "approvePlan": "auto"}},
    });
    test.api(Kind::SET).create("infra", json!({"spec": spec}));
    db.wait_ready();
    assert_contains!(test.cli("teardown base db --yes").exits(4), "db cannot be destroyed", "nigari describe db");
    assert_eq!(base.get()["metadata"]["generation"], 1);

    wait_set(&test, "RolledOut", "");
    let prod = test.existing("infra.envs.prod");
    prod.patch(json!({"approval": {"requiredFor": ["replace"], "minApprovers": 2}}));
    let asked = test.cli_on_terminal("teardown infra").until("Type destroy").type_in("destroy\n").until("[y/N]");
    assert_contains!(asked.type_in("y\n").exits(3), "Signed off", "run the same command again");
    assert_contains!(test.cli("delete infra --keep --wait").ok(), "The set", "is deleted");
    assert_eq!(destroyed.count(), 0);
}
