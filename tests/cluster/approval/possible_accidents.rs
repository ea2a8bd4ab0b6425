//! Plans that wait under `auto` because their cause may be an accident, and ordinary ones that do not.

use nigari_tests::*;

/// A database that comes to `destroyed` whenever it is, and that a new value of `name` replaces.
fn database(destroyed: &Gate, name: &str) -> String {
    format!(
        "variable \"name\" {{ default = \"default\" }}\n{}{}",
        destroyed.in_destroy("db", name),
        module::expression(name)
    )
}

/// Waits for a plan that gives this cause, and returns its id.
#[track_caller]
fn wait_held(app: &Terraform, cause: &str) -> String {
    let is_held =
        |object: &Object| object.reason() == "TerraformPlannedWithChanges" && object.message().contains(cause);
    let object = app.wait_until(cause, is_held);
    assert_contains!(object.message(), "It waits for a person", "nigari approve");
    object.text("/status/plan/pending").to_owned()
}

#[test]
fn a_secret_that_is_away_destroys_nothing_and_an_edit_that_drops_it_applies() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let repo = test.repo(&[("main.tf", &database(&destroyed, "var.name"))]);
    test.secret("db", json!({"name": "orders"}));
    let app = test.auto("app", &repo, json!({"varsFrom": [{"kind": "Secret", "name": "db", "optional": true}]}));
    app.wait_value("orders");

    test.api(Kind::SECRET).delete("db");
    wait_held(&app, "the last apply had the key name of the Secret db");
    test.secret("db", json!({"name": "orders"}));
    app.wait_run("NoChanges");
    assert_eq!(destroyed.count(), 0);

    app.patch(json!({"varsFrom": null}));
    app.wait_value("default");
    assert_eq!(destroyed.count(), 1);
}

#[test]
fn an_override_or_a_file_that_the_pod_no_longer_gets_destroys_nothing_whatever_else_is_edited() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let name = r#"join("-", [var.name, try(file("/config/zone"), "none")])"#;
    let repo = test.repo(&[("main.tf", &database(&destroyed, name))]);
    test.config_map("base", json!({"TF_VAR_name": "base"}));
    test.config_map("prod", json!({"TF_VAR_name": "orders"}));
    test.config_map("files", json!({"zone": "west"}));
    let pod = json!({
        "envFrom": [{"configMapRef": {"name": "base"}}, {"configMapRef": {"name": "prod", "optional": true}}],
        "volumes": [{"name": "files", "configMap": {"name": "files", "optional": true}}],
        "volumeMounts": [{"name": "files", "mountPath": "/config"}],
    });
    let app = test.auto("app", &repo, json!({"runnerPodTemplate": {"spec": pod}}));
    app.wait_value("orders-west");
    test.api(Kind::CONFIG_MAP).delete("prod");
    app.request();
    wait_held(&app, "the key TF_VAR_name of the ConfigMap prod");

    test.config_map("prod", json!({"TF_VAR_name": "orders"}));
    test.api(Kind::CONFIG_MAP).delete("files");
    app.patch(json!({"runnerPodTemplate": {"spec": {"env": [{"name": "TF_LOG", "value": "ERROR"}]}}}));
    wait_held(&app, "the key zone of the ConfigMap files");
    assert_eq!(destroyed.count(), 0);
}

#[test]
fn overrides_that_vanish_while_the_run_waits_for_its_pod_destroy_nothing() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let module = database(&destroyed, r#""${var.name}-${var.zone}""#) + "variable \"zone\" {}\n";
    let repo = test.repo(&[("main.tf", &module)]);
    test.config_map("base", json!({"TF_VAR_name": "base", "TF_VAR_zone": "east"}));
    test.config_map("prod", json!({"TF_VAR_name": "orders"}));
    test.config_map("place", json!({"zone": "west"}));
    let zone = json!({"configMapKeyRef": {"name": "place", "key": "zone", "optional": true}});
    let pod = json!({
        "envFrom": [{"configMapRef": {"name": "base"}}, {"configMapRef": {"name": "prod"}}],
        "env": [{"name": "TF_VAR_zone", "valueFrom": zone}],
    });
    let app = test.auto("app", &repo, json!({"runnerPodTemplate": {"spec": pod}}));
    app.wait_value("orders-west");
    test.wait_for_no_runners();

    let quotas = test.api(Kind::new("v1", "ResourceQuota"));
    quotas.create("no-pods", json!({"spec": {"hard": {"pods": "0", "configmaps": "0"}}}));
    wait_for("the quota to hold", || {
        let trial = json!({"metadata": {"name": "trial"}});
        let trial = test.api(Kind::CONFIG_MAP).request("POST", "?dryRun=All", Some(trial));
        ensure(trial.is_err_and(|refusal| refusal.message.contains("exceeded quota")), "a ConfigMap is admitted")
    });
    app.request();
    app.wait_until("the quota to be named", |object| object.0["status"].to_string().contains("exceeded quota"));
    test.api(Kind::CONFIG_MAP).patch("prod", json!({"data": {"TF_VAR_name": null}}));
    test.api(Kind::CONFIG_MAP).delete("place");
    quotas.delete("no-pods");

    wait_held(&app, "the pod's variable TF_VAR_name from envFrom[1]");
    assert_contains!(app.get().message(), "the pod's variable TF_VAR_zone from env");
    assert_eq!(destroyed.count(), 0);
}

#[test]
fn a_key_that_the_module_does_not_declare_may_go() {
    let test = Test::start();
    let repo = test.repo(&[("main.tf", &module::output("one"))]);
    test.config_map("shared", json!({"legacy": "unused", "other": "unused"}));
    let app = test.auto("app", &repo, json!({"varsFrom": [{"kind": "ConfigMap", "name": "shared"}]}));
    app.wait_value("one");
    app.patch(json!({"suspend": true}));
    test.api(Kind::CONFIG_MAP).patch("shared", json!({"data": {"legacy": null}}));
    repo.push(&[("main.tf", &module::output("two"))]);
    app.patch(json!({"suspend": false}));
    app.wait_value("two");
}

#[test]
fn nothing_is_applied_from_a_template_key_that_was_renamed_or_never_existed() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let repo =
        test.repo(&[("main.tf", &format!("variable \"values\" {{}}\n{}", database(&destroyed, "var.values.name")))]);
    test.secret("net", json!({"name": "orders"}));
    let spec = |key: &str| json!({"readInputsFromSecrets": [{"name": "net", "as": "net"}], "values": {"name": format!("${{{{ .net.{key} }}}}")}});
    let (app, mistyped) = (test.auto("app", &repo, spec("name")), test.auto("mistyped", &repo, spec("nmae")));
    wait_held(&mistyped, "a template uses .net.nmae, which its data lacks");
    app.wait_value("orders");
    test.api(Kind::SECRET).patch("net", json!({"data": {"name": null}, "stringData": {"title": "orders"}}));
    wait_held(&app, "the key name of the Secret net");
    assert_eq!(destroyed.count(), 0);
}

#[test]
fn a_commit_that_deletes_something_applies_and_one_that_deletes_everything_waits_with_all_that_it_needs() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let db = destroyed.in_destroy("db", "1");
    let repo = test.repo(&[("main.tf", &(module::output("one") + &db))]);
    let app = test.auto("app", &repo, json!({"writeOutputsToSecret": null}));
    app.wait_ready();
    app.wait_applied(&repo.push(&[("main.tf", &db)]));

    repo.push(&[("main.tf", "")]);
    let plan = wait_held(&app, "it deletes every resource and makes none");
    assert!(app.run_of(&plan)["status"]["plan"]["valuesDigest"].is_string());

    // The plan's commit is replaced by another with the same files.
    repo.git(&["commit", "--amend", "--message", "Reworded"]);
    repo.git(&["push", "--force", "origin", "main"]);
    app.wait_until("the new commit", |object| object.text("/status/lastAttemptedRevision").ends_with(&repo.head()));
    assert!(app.run_of(&plan)["status"]["files"].is_object());
    app.approve(&plan).unwrap();
    app.wait_until("the approved plan", |object| object.is_ready() && object["status"]["plan"]["lastApplied"] == *plan);
}

#[test]
fn a_resource_that_is_made_again_does_not_hide_that_everything_else_is_deleted() {
    let test = Test::start();
    // The file is not in the next run's pod, so its resource is found to have been deleted outside.
    let code = "resource \"local_file\" \"note\" {\n  filename = \"/home/runner/note\"\n  content = \"text\"\n}\n";
    let repo = test.repo(&[("main.tf", &format!("{code}resource \"terraform_data\" \"db\" {{}}"))]);
    let app = test.auto("app", &repo, json!({}));
    app.wait_ready();
    repo.push(&[("main.tf", code)]);
    wait_held(&app, "it deletes every resource and makes none");
}

#[test]
fn a_move_in_state_is_planned_at_once_and_the_plan_waits() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let code = destroyed.in_destroy("db", "1");
    let app = test.auto("app", &test.repo(&[("main.tf", &code)]), json!({}));
    app.wait_ready();
    test.laptop(Engine::Tofu, "app", &code).run(&["state", "mv", "terraform_data.db", "terraform_data.moved"]);
    wait_held(&app, "the state was changed outside of this object's runs");
    assert_eq!(app.phases(), ["Applied", "Planned"]);
}

#[test]
fn the_plan_after_an_edit_of_state_that_keeps_its_serial_waits() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let app = test.auto("app", &test.repo(&[("main.tf", &destroyed.in_destroy("db", "1"))]), json!({}));
    app.wait_ready();
    let file = tempfile::NamedTempFile::new().unwrap();
    let state = test.cli("state pull app").exits(0);
    std::fs::write(&file, state.replace(r#""db""#, r#""other""#)).unwrap();
    test.cli(&format!("state push app {} --force", file.path().display())).exits(0);
    wait_held(&app, "the state was changed outside of this object's runs");
}

#[test]
fn a_destroy_names_its_dependants_and_follows_theirs() {
    let (test, destroyed) = (Test::start(), [Gate::opened(), Gate::opened()]);
    let [net, db] = destroyed.each_ref().map(|gate| gate.in_destroy("thing", "1"));
    let repo = test.repo(&[("net/main.tf", &net), ("db/main.tf", &db)]);
    let net = test.auto("net", &repo, json!({"path": "net", "destroyResourcesOnDeletion": true}));
    let db = test.auto("db", &repo, json!({"path": "db", "dependsOn": [{"name": "net"}]}));
    db.wait_ready();
    assert_contains!(test.cli("delete net").exits(1), "terraform_data.thing", &format!("{}/db", test.namespace));

    net.patch(json!({"destroy": true}));
    wait_held(&net, &format!("it destroys what {}/db depends on", test.namespace));
    db.patch(json!({"destroy": true}));
    net.wait_event("TerraformDestroySucceed");
    assert!(destroyed[1].arrivals()[0] < destroyed[0].arrivals()[0]);
}

#[test]
fn a_deletion_whose_applied_inputs_are_lost_offers_a_destroy_from_git() {
    let (test, destroyed) = (Test::start(), Gate::opened());
    let repo = test.repo(&[("main.tf", &database(&destroyed, "var.name"))]);
    let app = test.auto("app", &repo, json!({"destroyResourcesOnDeletion": true}));
    app.wait_ready();
    // With the same inputs, the next run would store again what was lost.
    app.patch(json!({"approvePlan": null, "vars": [{"name": "name", "value": "other"}]}));
    app.wait_plan("");
    let own = format!("?labelSelector=nigari.dev/namespace={}", test.namespace);
    Api::namespaced(Kind::SECRET, sandbox::CONTROLLER_NAMESPACE).request("DELETE", &own, None).unwrap();
    app.delete();
    let plan = wait_held(&app, "the last apply are no longer stored");
    assert_eq!(destroyed.count(), 0);
    app.approve(&plan).unwrap();
    app.wait_gone();
    assert_eq!(destroyed.count(), 1);
}
