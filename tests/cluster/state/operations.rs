//! `nigari state mv`, `rm`, `import` and `untaint`.

use nigari_tests::faults::{ControllerKilled, wait_for_controllers};
use nigari_tests::*;

const KEPT: &str = "resource \"terraform_data\" \"kept\" {}\n";

fn resource(name: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{}}\n")
}

fn in_secret(test: &Test, name: &str) -> Value {
    test.cli(&format!("state pull {name}")).json()
}

fn in_s3(test: &Test) -> Value {
    moto::s3("GET", &format!("{}/state", test.namespace), "").unwrap().parse().unwrap()
}

/// The id of the resource with this name, or null.
fn id(state: &Value, name: &str) -> Value {
    let resource = state["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == name);
    resource.map(|resource| resource["instances"][0]["attributes"]["id"].clone()).unwrap_or_default()
}

/// The code of an S3 backend, and `spec` with what it needs.
fn with_s3(test: &Test, spec: Value) -> (String, Value) {
    test.secret("s3", json!({"access_key": "planted-id", "secret_key": "planted-key"}));
    let credentials = json!([{"kind": "Secret", "name": "s3"}]);
    let own = json!({"backendConfig": {"useOwnBackend": true}, "backendConfigsFrom": credentials});
    (format!("terraform {{{}}}\n", moto::s3_backend(&test.namespace)), merged(own, spec))
}

fn with_terraform() -> Value {
    json!({"engine": {"name": "terraform"}, "runnerPodTemplate": {"spec": {"image": sandbox::OWN_TERRAFORM_IMAGE}}})
}

#[track_caller]
fn wait_held(object: &Terraform) {
    object.wait_until("a plan that waits", |it| it.message().contains("it follows the state operation"));
}

/// Waits for a plan of `commit` without changes, and checks that only the first run applied a plan.
#[track_caller]
fn assert_settles(object: &Terraform, commit: &str) {
    object.wait_until(commit, |it| it.is_ready() && it.text("/status/lastAttemptedRevision").ends_with(commit));
    let applies =
        |run: &&Object| run["status"]["applyStartedAt"].is_string() && run["spec"]["trigger"] != "StateOperation";
    assert_eq!(object.runs().iter().filter(applies).count(), 1);
}

#[test]
fn under_auto_a_resource_is_renamed_in_state_and_then_in_code_by_someone_who_reads_no_secrets() {
    let (test, folder) = (Test::start(), tempfile::tempdir().unwrap());
    test.grant("ada", "nigari-operator");
    let repo = test.repo(&[("main.tf", &(resource("old") + KEPT))]);
    let app = test.auto("app", &repo, json!({}));
    app.wait_ready();
    let (before, ada) = (in_secret(&test, "app"), test.kubeconfig_of("ada", folder.path()));

    let forged = json!({"metadata": {"annotations": {"nigari.dev/state-operation-by": "0 by bob"}}});
    assert!(test.api(Kind::TERRAFORM).as_user("ada").try_patch("app", forged).is_err());
    let asked =
        test.cli_on_terminal(&format!("state mv app terraform_data.old terraform_data.new {ada}")).until("[y/N]");
    assert_eq!(in_secret(&test, "app"), before);
    assert_contains!(
        asked.type_in("y\n").ok(),
        "moved from terraform_data.old",
        "the next plan would destroy terraform_data.new, and create terraform_data.old"
    );
    wait_held(&app);
    assert_settles(&app, &repo.push(&[("main.tf", &(resource("new") + KEPT))]));

    assert_eq!(id(&in_secret(&test, "app"), "new"), id(&before, "old"));
    assert_contains!(test.cli("state list app").ok(), "app-1", "app-2");
    let history = test.cli("history app -o json").json();
    let changes = Vec::from_iter(history.as_array().unwrap().iter().filter(|it| it["action"] == "StateChange"));
    assert_eq!((changes.len(), &changes[0]["by"], &changes[0]["approvers"]), (1, &json!(["ada"]), &json!(["ada"])));
}

#[test]
fn mistakes_and_a_no_change_nothing() {
    let test = Test::start();
    let repo = test.repo(&[("main.tf", &(resource("one") + KEPT))]);
    let app = test.auto("app", &repo, json!({}));
    app.wait_ready();
    let before = in_secret(&test, "app");
    let failure = |line: &str| test.cli(&format!("state {line} --yes")).exits(4);
    assert_contains!(failure("rm app terraform_data.one terraform_data.typo"), "terraform_data.typo matches nothing");
    assert_contains!(failure("mv app terraform_data.one terraform_data.kept"), "has terraform_data.kept already");
    assert_contains!(failure("import app terraform_data.undeclared an-id"), "Check that the code declares it");
    assert_contains!(test.cli("state rm app terraform_data.one --workspace prod").exits(1), "the workspace default");
    assert_contains!(test.cli("state rm app -- -state=a.b").exits(1), "is not an address");
    assert_contains!(test.cli("state mv app terraform_data.one --to-object none").exits(1), "no Terraform none");

    test.cli_on_terminal("state rm app terraform_data.one").until("[y/N]").type_in("n\n").exits(1);
    app.wait_run("Rejected");
    app.wait_ready();
    assert_eq!((in_secret(&test, "app"), app.runs().len()), (before, 5));

    // Without a terminal the operation waits, and a write of state meanwhile ends it.
    assert_contains!(test.cli("state rm app terraform_data.one").exits(3), "nigari approve app-6");
    assert_contains!(test.cli("state rm app terraform_data.kept").exits(1), "in progress");
    assert_contains!(test.cli("reconcile app --wait --timeout 1s").exits(5), "state operation app-6", "reject app-6");
    test.laptop(Engine::Tofu, "app", "").run(&["taint", "terraform_data.kept"]);
    app.wait_until("the requested plan", |it| it.message().contains("changed outside"));
    assert_eq!(app.runs()[5].text("/status/message"), "The state changed");
    assert_contains!(test.cli("state untaint app terraform_data.kept --yes").ok(), "no longer tainted");
    app.wait_ready();
    assert_contains!(test.cli("run app --target terraform_data.typo").exits(4), "terraform_data.typo is a target");
    test.cli("run app --target terraform_data.one").ok();

    app.patch(json!({"suspend": true}));
    repo.push(&[("more.tf", "resource \"random_integer\" \"new\" {\n min = 1\n max = 2\n}\n")]);
    let refused = test.cli("state import app --yes -- random_integer.new -planted-id").exits(4);
    assert_contains!(refused, "random_integer.new cannot be imported", "{result},{min},{max}");
    assert!(!(refused + &app.logs()).contains("planted-id") && id(&in_secret(&test, "app"), "new").is_null());
}

#[test]
fn a_suspended_object_imports_a_password_and_forgets_a_resource_in_its_own_backend_with_terraform() {
    let test = Test::start();
    let (backend, spec) = with_s3(&test, merged(with_terraform(), json!({"workspace": "prod"})));
    let state = || moto::s3("GET", &format!("{}/env:/prod/state", test.namespace), "").unwrap();
    let repo = test.repo(&[("main.tf", &(resource("gone") + KEPT)), ("backend.tf", &backend)]);
    let app = test.auto("app", &repo, spec);
    app.wait_ready();
    assert_contains!(test.cli("state list app").ok(), "a backend of its own");
    test.cli("suspend app").ok();
    let commit = repo.push(&[("main.tf", &format!("{KEPT}resource \"random_password\" \"db\" {{ length = 15 }}"))]);

    let shown = test.cli("state import app random_password.db \"planted'pa ss$(echo '$')x\" --yes").ok();
    assert_contains!(shown, "imported from ***", "length = 15");
    assert_contains!(state(), "planted'pa ss$x");
    let run = app.runs().pop().unwrap();
    for text in [shown, app.get().to_string(), run.to_string(), app.logs()] {
        assert!(!text.contains("pa ss"), "{text}");
    }
    assert_contains!(test.cli("state rm app terraform_data.gone --yes").ok(), "the next plan would have no changes");
    assert!(!state().contains("gone") && test.cli("state pull app --last").ok().contains("gone"));
    app.wait_reason("Suspended");
    let listed = test.cli("state show app").ok();
    assert!(listed.contains("random_password.db") && !listed.contains("gone"), "{listed}");
    assert_eq!(app.phases(), ["Applied"; 3]);
    test.cli("resume app").ok();
    assert_settles(&app, &commit);
}

/// `from` has its state in S3, and each of its pods passes `gate`. `to` has its state in a Secret.
fn two_objects<'a>(test: &'a Test, other: &'a Test, gate: &Gate) -> (Repo, Terraform<'a>, Terraform<'a>) {
    let hooks = json!({"afterInit": [{"name": "gate", "command": ["bash", "-c", gate.command()]}]});
    let (backend, spec) = with_s3(test, json!({"path": "from", "hooks": hooks}));
    let repo =
        test.repo(&[("from/main.tf", &(resource("db") + KEPT)), ("from/backend.tf", &backend), ("to/main.tf", KEPT)]);
    let (from, to) = (test.auto("from", &repo, spec), other.auto("to", &repo, json!({"path": "to"})));
    from.wait_ready();
    to.wait_ready();
    (repo, from, to)
}

/// Returns once the destination has written, while the source's second pod is held at the gate.
fn move_half_way(test: &Test, other: &Test, gate: &Gate) -> Running {
    let line = format!(
        "state mv from terraform_data.db terraform_data.moved --to-object to --to-namespace {}",
        other.namespace
    );
    let asked = test.cli_on_terminal(&line).until("[y/N]");
    gate.close();
    let (arrivals, moving) = (gate.count(), asked.type_in("y\n"));
    gate.wait_for_arrivals(arrivals + 1);
    assert_eq!(id(&in_secret(other, "to"), "moved"), id(&in_s3(test), "db"));
    moving
}

#[test]
fn alone_a_resource_moves_to_another_object_while_the_controller_is_killed() {
    let (test, gate) = (Test::start_alone(), Gate::opened());
    let other = test.another_namespace();
    let (repo, from, to) = two_objects(&test, &other, &gate);
    let before = id(&in_s3(&test), "db");
    let moving = move_half_way(&test, &other, &gate);
    test.replace_controller(|| drop(ControllerKilled::begin()));
    wait_for_controllers();
    gate.open();
    moving.ok();

    [&from, &to].into_iter().for_each(wait_held);
    let commit = repo.push(&[("from/main.tf", KEPT), ("to/main.tf", &(resource("moved") + KEPT))]);
    [&from, &to].into_iter().for_each(|object| assert_settles(object, &commit));
    assert_eq!((id(&in_s3(&test), "db"), id(&in_secret(&other, "to"), "moved")), (Value::Null, before));
}

#[test]
fn a_move_whose_source_changes_half_way_is_in_both_states_until_it_is_repeated() {
    let (test, gate) = (Test::start(), Gate::opened());
    let (repo, from, to) = two_objects(&test, &test, &gate);
    let occupied = test.cli("state mv from terraform_data.kept --to-object to --yes").exits(4);
    assert_contains!(occupied, "has terraform_data.kept already");
    from.wait_run("Superseded");
    from.wait_ready();

    let moving = move_half_way(&test, &test, &gate);
    let mut edited = in_s3(&test);
    edited["serial"] = json!(edited["serial"].as_u64().unwrap() + 1);
    moto::s3("PUT", &format!("{}/state", test.namespace), &edited.to_string()).unwrap();
    gate.open();
    let repeat = "state mv from 'terraform_data.db' 'terraform_data.moved' --to-object to";
    assert_contains!(moving.exits(4), "The state changed after the operation was reviewed", repeat);
    assert_eq!(in_s3(&test), edited);
    to.approve(&to.wait_plan("")).unwrap();
    assert_contains!(to.wait_reason("MoveUnfinished"), repeat);
    let forget = "removed {\n from = terraform_data.db\n lifecycle { destroy = false }\n}\n";
    repo.push(&[("from/main.tf", &format!("{KEPT}{forget}"))]);
    from.approve(&from.wait_plan("")).unwrap();
    assert_contains!(from.wait_reason("MoveUnfinished"), repeat);

    assert_contains!(test.cli("state rm to terraform_data.moved --yes").exits(1), repeat);
    assert_contains!(test.cli(repeat).exits(1), "supersedes the waiting plan to-", "and its approvals", "give --yes");
    assert_contains!(test.cli(&format!("{repeat} --yes")).ok(), "supersedes the waiting plan from-");
    assert_eq!((id(&in_s3(&test), "db"), id(&in_secret(&test, "to"), "moved")), (Value::Null, id(&edited, "db")));
    for object in [&from, &to] {
        object.wait_until("no advice", |it| it["status"]["stateOperations"]["unfinishedMoves"].is_null());
    }
}

#[test]
fn encrypted_state_stays_encrypted_in_a_secret_and_in_its_own_backend() {
    let test = Test::start();
    let encryption = r#"
key_provider "pbkdf2" "key" {
  passphrase = "a-planted-passphrase"
  iterations = 200000
}
method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
state { method = method.aes_gcm.method }
"#;
    test.secret("encryption", json!({"TF_ENCRYPTION": encryption}));
    let pod = json!({"runnerPodTemplate": {"spec": {"envFrom": [{"secretRef": {"name": "encryption"}}]}}});
    let (backend, own) = with_s3(&test, pod.clone());
    let repo =
        test.repo(&[("from/main.tf", &(resource("db") + KEPT)), ("from/backend.tf", &backend), ("to/main.tf", KEPT)]);
    let from = test.auto("from", &repo, merged(own, json!({"path": "from"})));
    let to = test.auto("to", &repo, merged(pod, json!({"path": "to", "workspace": "prod"})));
    from.wait_ready();
    to.wait_ready();
    test.cli("state mv from terraform_data.db --to-object to --yes").ok();
    for state in [in_s3(&test), in_secret(&test, "to"), test.cli("state pull from --last").json()] {
        assert!(state["encrypted_data"].is_string());
    }
    test.cli("state import from terraform_data.db imported --yes").ok();
    assert!(in_s3(&test)["encrypted_data"].is_string());
    let commit = repo.push(&[("from/more.tf", "# unchanged"), ("to/main.tf", &(resource("db") + KEPT))]);
    [&from, &to].into_iter().for_each(|object| assert_settles(object, &commit));
}

#[test]
fn a_plan_after_a_rotation_names_the_secret() {
    let test = Test::start();
    test.secret("db", json!({"value": "planted-one"}));
    let repo = test.repo(&[("main.tf", &module::variable())]);
    let app = test.auto("app", &repo, json!({"varsFrom": [{"kind": "Secret", "name": "db"}]}));
    app.wait_ready();
    app.patch(json!({"approvePlan": null}));
    test.secret("db", json!({"value": "planted-two"}));
    let run = app.run_of(&app.wait_plan(""));
    for message in [&app.get().message(), run.text("/status/message")] {
        assert_contains!(message, "Values from the Secret db have changed");
    }
}

#[test]
fn a_module_moves_to_a_new_object_that_masks_the_secrets_of_the_source() {
    let test = Test::start();
    test.secret("db", json!({"value": "planted-password"}));
    let call =
        "module \"db\" {\n source = \"../db\"\n value = var.value\n}\nvariable \"value\" { default = \"other\" }\n";
    let repo = test.repo(&[("db/main.tf", &module::variable()), ("from/main.tf", call), ("to/main.tf", call)]);
    let from = test.auto("from", &repo, json!({"path": "from", "varsFrom": [{"kind": "Secret", "name": "db"}]}));
    let to = test.auto("to", &repo, merged(with_terraform(), json!({"path": "to", "suspend": true})));
    from.wait_ready();
    let shown = test.cli("state mv from module.db --to-object to --yes").ok();
    assert_contains!(in_secret(&test, "to").to_string(), "module.db", "planted-password");
    assert_eq!(in_secret(&test, "from")["resources"], json!([]));

    test.cli("resume to").ok();
    [&from, &to].into_iter().for_each(wait_held);
    let planned = test.cli("plan to").ok();
    assert_contains!(planned, "\"***\" -> \"other\"");
    assert!(!(shown + &planned + &to.logs()).contains("planted-password"));
}

#[test]
fn an_import_writes_nothing_but_its_resource() {
    let test = Test::start();
    let repo = test.repo(&[("main.tf", &format!("{KEPT}output \"a\" {{ value = \"approved\" }}"))]);
    let app = test.auto("app", &repo, json!({}));
    app.wait_ready();
    test.terraform("empty", &repo, json!({"suspend": true}));
    app.patch(json!({"suspend": true}));
    let before = in_secret(&test, "app");
    let unapproved = "output \"a\" { value = \"changed\" }\noutput \"b\" { value = \"added\" }\n\
                      data \"terraform_remote_state\" \"read\" {\n backend = \"local\"\n config = { path = \"other.json\" }\n}\n";
    let other = json!({"version": 4, "lineage": "other", "serial": 1, "outputs": {}, "resources": []}).to_string();
    repo.push(&[("main.tf", &(resource("new") + KEPT + unapproved)), ("other.json", &other)]);
    for (name, outputs, count) in [("app", before["outputs"].clone(), 2), ("empty", json!({}), 1)] {
        test.cli(&format!("state import {name} terraform_data.new an-id --yes")).ok();
        let after = in_secret(&test, name);
        assert_eq!((&after["outputs"], id(&after, "new")), (&outputs, json!("an-id")));
        assert_eq!(after["resources"].as_array().unwrap().len(), count);
    }
}

#[test]
fn no_operation_shows_a_secret_key_or_a_value_that_only_the_source_marks() {
    let test = Test::start();
    test.secret("db", json!({"value": "planted-token"}));
    let name =
        |length: u8| format!("resource \"random_string\" \"name\" {{\n length = {length}\n special = false\n}}\n");
    let rest = "variable \"value\" {}\nresource \"terraform_data\" \"k\" { for_each = toset([var.value]) }\n\
                output \"name\" {\n value = random_string.name.result\n sensitive = true\n}\n";
    let repo = test.repo(&[("from/main.tf", &(name(20) + rest)), ("to/main.tf", &name(21))]);
    let from = test.auto("from", &repo, json!({"path": "from", "varsFrom": [{"kind": "Secret", "name": "db"}]}));
    let to = test.auto("to", &repo, json!({"path": "to", "suspend": true}));
    from.wait_ready();

    let refused = test.cli("state rm from 'terraform_data.k[\"planted-token\"]' --yes").exits(1);
    assert_contains!(refused, "a key that is masked");
    assert!(!(refused + &from.get().to_string()).contains("planted-token") && from.runs().len() == 1);

    let value = id(&in_secret(&test, "from"), "name");
    let shown = test.cli("state mv from random_string.name --to-object to --yes").ok();
    let found = test.cli("find random_string.name").ok();
    assert!(found.contains(" to ") && !found.contains(" from "), "{found}");
    test.cli("resume to").ok();
    to.wait_plan("");
    let shown = shown + &found + &test.cli("plan to").ok() + &to.logs();
    assert!(!shown.contains(value.as_str().unwrap()), "{shown}");
}
