//! State is where, and as, the stock `kubernetes` backend keeps it.

use std::io::Write;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::{Compression, write::GzEncoder};
use nigari_tests::*;

const PET: &str = r#"
resource "random_pet" "name" { length = 4 }
output "value" { value = random_pet.name.id }
"#;

/// Its state stays above 1 MiB when zipped, and its one output stays small.
const LARGE: &str = r#"
resource "random_bytes" "noise" {
  count  = 3
  length = 250000
}
output "value" { value = nonsensitive(sha256(join("", random_bytes.noise[*].hex))) }
"#;

fn with_terraform() -> Value {
    json!({"runnerPodTemplate": {"spec": {"image": sandbox::OWN_TERRAFORM_IMAGE}}})
}

#[test]
fn stock_tofu_reads_what_nigari_wrote() {
    let test = Test::start();
    let app = test.auto("app", &test.repo(&[("main.tf", PET)]), json!({}));
    app.wait_ready();

    let laptop = test.laptop(Engine::Tofu, "app", PET);
    laptop.assert_no_changes();
    assert_eq!(laptop.output("value"), app.outputs()["value"]);
}

#[test]
fn state_that_either_stock_engine_wrote_is_adopted() {
    let test = Test::start();
    let repo = test.repo(&[("main.tf", PET)]);
    let cases = [
        ("tofu", Engine::Tofu, json!({})),
        ("terraform", Engine::Terraform, with_terraform()),
        ("terraform-to-tofu", Engine::Terraform, json!({"engine": {"name": "tofu"}})),
    ];
    for (name, engine, spec) in cases {
        let laptop = test.laptop(engine, name, PET);
        laptop.apply();
        let app = test.auto(name, &repo, spec);
        app.wait_value(&laptop.output("value"));
        assert_eq!(app.phases(), ["NoChanges"]);
    }
}

fn waits_for_the_lock_of(engine: Engine) {
    let test = Test::start();
    let gate = Gate::closed();
    let slow = gate.in_apply("slow", "1");
    let laptop = test.laptop(engine, "app", PET);
    // An apply holds the lock while it waits at its prompt.
    let mut command = laptop.command();
    let person = command.arg("apply").env_remove("TF_INPUT").stdin(Stdio::piped()).stdout(Stdio::null());
    let mut person = person.spawn().unwrap();
    let holder = || {
        test.api(Kind::LEASE)
            .find("lock-tfstate-default-app")
            .unwrap_or_default()
            .text("/spec/holderIdentity")
            .to_owned()
    };
    let lock = wait_for("the laptop to lock", || Some(holder()).filter(|id| !id.is_empty()).ok_or("no holder".into()));

    let spec = json!({"engine": {"name": "tofu"}});
    let app = test.auto("app", &test.repo(&[("main.tf", &format!("{PET}{slow}"))]), spec);
    let waiting = app.wait_until("the lock to be named", |object| object.reason() == "LockHeld");
    assert_eq!(waiting["status"]["lock"]["pending"], lock);
    assert_eq!((gate.count(), holder()), (0, lock));

    person.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    assert!(person.wait().unwrap().success());
    let pet = laptop.output("value");

    // Now it is nigari's turn, with a new plan that knows of the laptop's work, and the laptop's to be refused.
    gate.wait_for_arrivals(1);
    let refused = laptop.command().arg("plan").output().unwrap();
    assert_contains!(String::from_utf8_lossy(&refused.stderr), "Error acquiring the state lock");
    gate.open();
    app.wait_value(&pet);
}

#[test]
fn nigari_and_stock_tofu_respect_each_others_lock() {
    waits_for_the_lock_of(Engine::Tofu);
}

#[test]
fn nigari_and_stock_terraform_respect_each_others_lock() {
    waits_for_the_lock_of(Engine::Terraform);
}

#[test]
fn an_edit_of_the_state_secret_is_planned_at_once_even_if_it_keeps_the_serial() {
    let test = Test::start();
    let code = "resource \"terraform_data\" \"db\" { input = \"large\" }";
    let app = test.auto("app", &test.repo(&[("main.tf", code)]), json!({"interval": "0s"}));
    app.wait_until("the state to be read", |it| it.is_ready() && it["status"]["lastRead"]["state"].is_object());
    let (secrets, name) = (test.api(Kind::SECRET), "tfstate-default-app");
    let state = secrets.get(name).decoded()["tfstate"].clone();
    let write = |state: &str| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(state.as_bytes()).unwrap();
        secrets.patch(name, json!({"data": {"tfstate": BASE64_STANDARD.encode(packer.finish().unwrap())}}))
    };
    let version = write(&format!("{state}\n"))["metadata"]["resourceVersion"].clone();
    app.wait_until("the same resources to be read", |it| {
        it["status"]["lastRead"]["state"]["resourceVersions"][0] == version && it.is_ready()
    });
    assert_eq!(app.phases(), ["Applied"]);

    write(&state.replace("large", "small"));
    assert_contains!(app.wait_reason("TerraformPlannedWithChanges"), "the state was changed outside");
    write(&state);
    app.wait_ready();
    assert_eq!(app.phases(), ["Applied", "Superseded", "NoChanges"]);
}

#[test]
fn a_workspace_has_its_name_and_its_own_state() {
    let test = Test::start();
    let module = module::expression("terraform.workspace");
    let repo = test.repo(&[("main.tf", &module)]);
    let backend = json!({"secretSuffix": "app"});
    let default = test.auto("default", &repo, json!({"backendConfig": backend}));
    let staging = test.auto("staging", &repo, json!({"backendConfig": backend, "workspace": "staging"}));
    default.wait_value("default");
    staging.wait_value("staging");

    let laptop = test.laptop(Engine::Tofu, "app", &module);
    laptop.run(&["workspace", "select", "staging"]);
    laptop.assert_no_changes();
}

#[test]
fn large_state_is_split_as_terraform_splits_it_and_shrinks_again() {
    let test = Test::start();
    let repo = test.repo(&[("main.tf", LARGE)]);
    let app = test.auto("app", &repo, with_terraform());
    app.wait_ready();
    assert!(test.api(Kind::SECRET).find("tfstate-default-app-part-1").is_some());
    let laptop = test.laptop(Engine::Terraform, "app", LARGE);
    assert_eq!(laptop.output("value"), app.outputs()["value"]);
    laptop.assert_no_changes();

    app.wait_applied(&repo.push(&[("main.tf", PET)]));
    assert!(test.api(Kind::SECRET).find("tfstate-default-app-part-1").is_none());
    laptop.write("main.tf", PET);
    laptop.assert_no_changes();
}

#[test]
fn state_that_terraform_split_is_adopted_even_under_tofu() {
    let test = Test::start();
    let laptop = test.laptop(Engine::Terraform, "app", LARGE);
    laptop.apply();
    assert!(test.api(Kind::SECRET).find("tfstate-default-app-part-1").is_some());

    let app = test.auto("app", &test.repo(&[("main.tf", LARGE)]), json!({"engine": {"name": "tofu"}}));
    app.wait_value(&laptop.output("value"));
    assert_eq!(app.phases(), ["NoChanges"]);
}

#[test]
fn a_lock_that_is_deleted_is_taken_again_and_one_that_is_taken_over_halts_the_object() {
    let test = Test::start();
    let gate = Gate::closed();
    let module = |version: &str| gate.in_apply("slow", version);
    let repo = test.repo(&[("main.tf", &module("1"))]);
    let app = test.auto("app", &repo, json!({}));
    gate.wait_for_arrivals(1);
    test.api(Kind::LEASE).delete("lock-tfstate-default-app");
    gate.open();
    app.wait_applied(&repo.head());

    gate.close();
    repo.push(&[("main.tf", &module("2"))]);
    gate.wait_for_arrivals(2);
    test.api(Kind::LEASE).patch("lock-tfstate-default-app", json!({"spec": {"holderIdentity": "laptop"}}));
    gate.open();
    assert_contains!(app.wait_reason("StateNotSaved"), "nigari state restore");
    assert_eq!(app.get().condition("Stalled")["status"], "True");

    assert_contains!(test.nigari(&["state", "restore", "app"]).unwrap_err(), "nothing was changed", "laptop");
    assert_contains!(test.nigari(&["force-unlock", "app", "--lock-id", "other"]).unwrap_err(), "--lock-id laptop");
    test.nigari(&["force-unlock", "app", "--lock-id", "laptop"]).unwrap();
    let request = app.request();
    let halted = app.wait_until("the request", |it| it["status"]["lastHandledReconcileAt"] == request);
    assert_eq!((&*halted.reason(), app.runs().len()), ("StateNotSaved", 2));
    test.nigari(&["state", "restore", "app"]).unwrap();
    app.wait_ready();
    // The restored state starts a run, and the command's own request may start one more.
    assert_eq!(app.phases()[..3], ["Applied", "Failed", "NoChanges"]);
    assert_eq!(gate.count(), 2);
}

#[test]
fn state_that_is_refused_is_named_and_saved_once_it_can_be() {
    let test = Test::start();
    let gate = Gate::closed();
    let repo = test.repo(&[("main.tf", &gate.in_apply("slow", "1"))]);
    let app = test.auto("app", &repo, json!({}));
    gate.wait_for_arrivals(1);
    test.api(Kind::SECRET).create("tfstate-default-app", json!({"immutable": true}));
    gate.open();
    app.wait_until("the cause", |it| it.message().contains("immutable") && it.message().contains("Do not delete"));
    test.api(Kind::SECRET).delete("tfstate-default-app");
    app.wait_ready();
    assert_eq!((app.phases(), gate.count()), (vec!["Applied".into()], 1));
}
