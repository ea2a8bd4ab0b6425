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
    for command in ["teardown infra --yes", "teardown infra --yes --dry-run", "delete infra --yes"] {
        assert_contains!(test.cli(command).exits(1), "write set/infra");
    }
    assert_contains!(test.cli("delete set/infra").exits(1), "no terminal");
    assert_contains!(test.cli("teardown set/infra bsae --yes").exits(1), "Did you mean base?");
    let shown = test.cli_on_terminal("teardown base infra").until("Type destroy").type_in("no\n").exits(1);
    assert_contains!(shown, "terraform_data.server", "destroys 3 resources", "infra is a set", "nothing was changed");
    let places = ["/infra.envs.prod", "/infra.envs.dev", "/base"].map(|name| shown.find(name).unwrap());
    assert!(places.is_sorted(), "{shown}");
    assert_eq!(generations(), before);

    // --yes answers only the first question, so the stage that requires approval keeps everything else in place.
    let waits = test.cli("teardown base set/infra --yes").exits(3);
    assert_contains!(waits, "1 to destroy", "nigari approve infra.envs.prod-", "delete --keep set/infra");
    assert_contains!(test.cli("describe infra").ok(), "A teardown has begun");
    assert_eq!(destroyed.count(), 0);
    assert!(!kube::is_going(&dev.get()) && base.get()["metadata"]["generation"] == before[0]);

    destroyed.close();
    let begin = || test.cli_on_terminal("teardown base infra").until("Type destroy").type_in("destroy\n");
    let interrupted = begin().until("[y/N]").type_in("y\n").until("Approved");
    destroyed.wait_for_arrivals(1);
    interrupted.type_in("\x03").exits(130);
    destroyed.open();
    // With no command running, the next stage waits.
    dev.wait_until("its plan to wait", |object| object.message().contains("part of a teardown"));
    assert_eq!(destroyed.count(), 1);
    assert_contains!(begin().ok(), "base is deleted", "The teardown is complete");
    assert_contains!(test.cli("teardown base set/infra --yes").ok(), "infra is deleted already", "Nothing is left");
    assert_eq!((destroyed.count(), test.api(Kind::TERRAFORM).list().len()), (3, 0));

    let records = test.cli("history --action destroy -o json").json();
    let summary = Value::from_iter(
        records.as_array().unwrap().iter().rev().map(|it| json!([it["name"], it["by"], it["approvers"]])),
    );
    assert_eq!(summary, json!([&prod.name, &dev.name, "base"].map(|name| json!([name, ["admin"], ["admin"]]))));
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
    assert_contains!(test.cli("delete infra.envs.prod --keep --wait").ok(), "delete --keep set/infra");
    test.existing("infra.envs.dev").wait_until("its plan to wait", |it| it.message().contains("part of a teardown"));
    assert_contains!(test.cli("teardown set/infra --yes").exits(1), "leave out --yes");
    assert_contains!(test.cli("delete set/infra --keep --yes --wait").ok(), "The set", "is deleted");
    assert_eq!(destroyed.count(), 0);
}

#[test]
fn a_new_resource_waits_for_approval_and_an_object_that_is_kept_stops_the_teardown() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let code = destroyed.in_destroy("server", "1");
    let repo = test.repo(&["net/main.tf", "app/main.tf"].map(|path| (path, code.as_str())));
    let net = test.auto("net", &repo, json!({"path": "net"}));
    let app = test.auto("app", &repo, json!({"path": "app", "dependsOn": [{"name": "net"}]}));
    app.wait_ready();
    test.kubectl(&["label", "tf", "app", "env=prod"]);

    let asked = test.cli_on_terminal("teardown app net").until("Type destroy");
    repo.push(&[("app/new.tf", "resource \"terraform_data\" \"database\" {}\n")]);
    app.request();
    app.wait_applied(&repo.head());
    let refused = asked.type_in("destroy\n").until("[y/N]").type_in("n\n").exits(1);
    assert_contains!(
        refused,
        "were not listed: terraform_data.database",
        "Destroy the infrastructure of",
        "--keep app"
    );

    app.patch(json!({"approvePlan": null}));
    let running = test.cli("teardown app net --yes --wait").until("To approve");
    test.cli("delete app --keep").ok();
    assert_contains!(running.exits(3), "its infrastructure was kept", "The teardown has stopped");
    assert_contains!(test.cli("teardown app net --yes").exits(1), "leave out app");
    assert!(destroyed.count() == 0 && !kube::is_going(&net.get()));

    assert_contains!(test.cli("history -l env=prod --action apply").ok(), "app");
    assert!(!test.cli("history -l env!=prod --action deletion").ok().contains("Deletion"));
}
