//! One object for one unit.

use nigari_tests::*;

use super::{MODULE, as_files, root_include, state, unit};
use crate::examples::edit;

/// It was made for `secrets.sops.yaml`, and protects nothing else.
const AGE_KEY: &str = "AGE-SECRET-KEY-1TPA2PK74UNX5DCXWD870AVQF0UGU7KV896S7SG2QWDDLNQEHEL9S0A6J4R";

fn spec(path: &str, more: Value) -> Value {
    merged(json!({"path": path, "terragrunt": {}, "retryInterval": "1h"}), more)
}

#[test]
fn a_fetched_module_waits_for_approval_and_is_applied_as_planned_with_its_hooks_and_then_destroyed() {
    let test = Test::start();
    let provisioned = r#"
variable "stamp" { type = string }
resource "terraform_data" "script" {
  input = var.stamp
  provisioner "local-exec" { command = "sh script.sh" }
}"#;
    let modules = test.repo(&[
        ("value/main.tf", MODULE),
        ("value/more.tf", provisioned),
        ("value/script.sh", "echo the reviewed script"),
    ]);
    let config = format!(
        r#"include "root" {{ path = find_in_parent_folders("root.hcl") }}
terraform {{
  source = "git::{}//value?ref=main"
  extra_arguments "files" {{
    commands           = get_terraform_commands_that_need_vars()
    required_var_files = ["${{get_terragrunt_dir()}}/../common.tfvars"]
  }}
  before_hook "first" {{
    commands = ["plan"]
    execute  = ["echo", "before the plan"]
  }}
  after_hook "last" {{
    commands = ["apply"]
    execute  = ["sh", "-c", "echo after the apply of $(\"$TG_CTX_TF_PATH\" output -raw value)"]
  }}
}}
inputs = {{ name = "from inputs", stamp = uuid() }}
"#,
        modules.url()
    );
    let files = [
        ("root.hcl", root_include(&test)),
        ("common.tfvars", "name = \"from the file\"".into()),
        ("app/terragrunt.hcl", config),
    ];
    let repo = test.repo(&as_files(&files));
    let app = test.terraform("app", &repo, spec("app", json!({"destroyResourcesOnDeletion": true})));
    let plan = app.wait_plan("");
    assert_contains!(app.get()["status"]["readFiles"].to_string(), "common.tfvars", "root.hcl");
    assert_contains!(app.logs(), "before the plan");

    modules.push(&[("value/script.sh", "echo a later script")]);
    app.approve(&plan).unwrap();
    app.wait_value("from the file()");
    assert_contains!(app.logs(), "the reviewed script", "after the apply of from the file()");

    app.delete();
    app.wait_gone();
    assert_eq!(state(&test, repo.name(), "app")["resources"], json!([]));
}

#[test]
fn a_mock_is_refused_where_it_is_used_and_errors_name_their_files() {
    let test = Test::start();
    let merges = r#"dependency "db" {
  config_path                            = "../db"
  mock_outputs                           = { port = "mock" }
  mock_outputs_merge_strategy_with_state = "shallow"
}
inputs = { name = "app", after = dependency.db.outputs.port }"#;
    let files = [
        ("root.hcl", root_include(&test)),
        ("modules/value/main.tf", MODULE.into()),
        ("db/terragrunt.hcl", unit(r#"inputs = { name = "db" }"#)),
        ("app/terragrunt.hcl", unit(merges)),
        ("mixed/terragrunt.hcl", String::new()),
        ("mixed/main.tf", module::output("plain")),
    ];
    let repo = test.repo(&as_files(&files));
    let without_field = |path| test.auto(&format!("plain-{path}"), &repo, json!({"path": path, "retryInterval": "1h"}));
    assert_contains!(without_field("db").wait_reason("ArtifactFailed"), "set spec.terragrunt");
    assert_contains!(without_field("mixed").wait_reason("TerragruntNotChosen"), "Set spec.terragrunt");
    assert_contains!(
        test.auto("mixed", &repo, spec("mixed", json!({}))).wait_reason("BackendNotChosen"),
        "remote_state"
    );

    let db = test.auto("db", &repo, spec("db", json!({})));
    let app = test.auto("app", &repo, spec("app", json!({"dependsOn": [{"name": "db"}]})));
    assert_contains!(
        app.wait_reason("TerragruntFailed"),
        "app/terragrunt.hcl:9: ",
        "\"port\"",
        "never applies mock_outputs"
    );

    repo.push(&[("db/port.tf", "output \"port\" { value = var.nope }")]);
    assert_contains!(db.wait_reason("TFExecPlanFailed"), "db/port.tf:1: ");
    edit(&repo, "modules/value/main.tf", "type = string", "type = strung");
    db.wait_until("the module's error", |it| it.message().starts_with("modules/value/main.tf:2: "));
    repo.push(&[("db/port.tf", "output \"port\" { value = 5432 }"), ("modules/value/main.tf", MODULE)]);
    app.wait_value("app(5432)");
}

#[test]
fn a_whole_map_of_outputs_comes_from_the_units_workspace_and_never_from_mocks_or_defaults() {
    let test = Test::start();
    let config = r#"dependency "db" {
  config_path                             = "../db"
  mock_outputs                            = { after = "mock" }
  mock_outputs_allowed_terraform_commands = ["plan", "apply"]
  mock_outputs_merge_strategy_with_state  = "shallow"
}
inputs = merge(dependency.db.outputs, {
  name  = templatefile("../data/${"name"}.tpl", { db = dependency.db.outputs.value })
  stamp = uuid()
  token = run_cmd("sh", "-c", "echo printed-$((2 + 2))")
})"#;
    let files = [
        ("root.hcl", root_include(&test)),
        ("data/name.tpl", "app-${db}".into()),
        ("modules/value/main.tf", MODULE.into()),
        ("db/terragrunt.hcl", unit(r#"inputs = { name = get_env("TF_WORKSPACE", "default") }"#)),
        ("app/terragrunt.hcl", unit(config)),
    ];
    let repo = test.repo(&as_files(&files));
    test.auto("db", &repo, spec("db", json!({"workspace": "dev"})));
    let in_dev = spec("app", json!({"workspace": "dev", "dependsOn": [{"name": "db"}]}));
    let app = test.auto("app", &repo, in_dev);
    assert_contains!(
        app.wait_reason("TerragruntFailed"),
        "app/terragrunt.hcl:6: A mock output would decide inputs.after:"
    );
    app.patch(json!({"planOnly": true}));
    app.wait_until("a plan with the mock", |it| it.message().contains("uses mock_outputs"));

    repo.push(&[("db/after.tf", "output \"after\" { value = terraform.workspace }")]);
    app.patch(json!({"planOnly": false}));
    app.wait_value("app-dev()(dev)");
    repo.push(&[("data/name.tpl", "web-${db}")]);
    app.wait_value("web-dev()(dev)");
    assert!(!app.logs().contains("printed-4"));
}

#[test]
fn values_from_sops_and_sensitive_outputs_are_masked_and_no_errors_block_repeats_or_hides_an_apply() {
    let test = Test::start();
    let gate = Gate::opened();
    let config = r#"dependency "db" { config_path = "../db" }
locals { secrets = yamldecode(sops_decrypt_file("../secrets.sops.yaml")) }
inputs = { name = "${local.secrets.password} ${local.secrets.hosts[0]}", after = dependency.db.outputs.password }
errors {
  retry "all" {
    retryable_errors   = ["(?s).*"]
    max_attempts       = 3
    sleep_interval_sec = 0
  }
  ignore "all" { ignorable_errors = ["(?s).*"] }
}"#;
    let fails = r#"resource "terraform_data" "fails" {
  depends_on = [terraform_data.counted]
  provisioner "local-exec" { command = "echo ${var.name} ${var.after}; exit 1" }
}"#;
    let password = "output \"password\" {\n value = join(\"-\", [\"planted\", \"output\"])\n sensitive = true\n}";
    let files = [
        ("root.hcl", root_include(&test)),
        ("secrets.sops.yaml", include_str!("secrets.sops.yaml").into()),
        ("modules/value/main.tf", MODULE.into()),
        ("db/terragrunt.hcl", unit(r#"inputs = { name = "db" }"#)),
        ("db/password.tf", password.into()),
        ("app/terragrunt.hcl", unit(config)),
        ("app/fails.tf", format!("{}\n{fails}", gate.in_apply("counted", "1"))),
    ];
    let repo = test.repo(&as_files(&files));
    test.auto("db", &repo, spec("db", json!({})));
    let pod = json!({"spec": {"env": [{"name": "SOPS_AGE_KEY", "value": AGE_KEY}]}});
    let app = test.auto("app", &repo, spec("app", json!({"dependsOn": [{"name": "db"}], "runnerPodTemplate": pod})));
    assert_contains!(app.wait_reason("TFExecApplyFailed"), "app/fails.tf:");

    let (log, run) = (app.logs(), app.wait_run("Failed"));
    assert_eq!((log.matches("terraform_data.fails: Creating").count(), gate.count()), (1, 1), "{log}");
    let shown = [log, test.nigari(&["plan", run.name()]).unwrap(), run.0.to_string(), app.get().0.to_string()];
    assert_contains!(shown[0], "*** *** ***");
    for secret in ["planted-in-sops", "listed-in-sops", "planted-output"] {
        assert!(shown.iter().all(|text| !text.contains(secret)), "{secret} is in {shown:?}");
    }
    assert_contains!(state(&test, repo.name(), "app").to_string(), "planted-in-sops listed-in-sops(planted-output)");
}

#[test]
fn a_units_drift_is_reported() {
    let test = Test::start();
    // Each pod has a new disk, so a later check finds the file deleted.
    let file = "resource \"local_file\" \"lost\" {\n filename = \"/home/runner/lost\"\n content = \"a\"\n}";
    let files = [
        ("root.hcl", root_include(&test)),
        ("modules/value/main.tf", MODULE.into()),
        ("app/terragrunt.hcl", unit(r#"inputs = { name = "app" }"#)),
        ("app/file.tf", file.into()),
    ];
    let repo = test.repo(&as_files(&files));
    let app = test.terraform("app", &repo, spec("app", json!({})));
    app.approve(&app.wait_plan("")).unwrap();
    app.wait_value("app()");
    app.patch(json!({"approvePlan": "disable", "interval": "5s"}));
    assert_contains!(app.wait_reason("DriftDetected"), "local_file.lost");
}

#[test]
fn a_state_operation_has_the_units_inputs_and_backend_and_runs_no_hook_of_an_apply() {
    let (test, applies) = (Test::start(), Gate::opened());
    let config = format!(
        r#"include "root" {{ path = find_in_parent_folders("root.hcl") }}
terraform {{
  source = "${{get_repo_root()}}/modules//value"
  before_hook "count" {{
    commands = ["apply"]
    execute  = ["bash", "-c", "{}"]
  }}
}}
inputs = {{ name = "db" }}
"#,
        applies.command()
    );
    let files =
        [("root.hcl", root_include(&test)), ("modules/value/main.tf", MODULE.into()), ("db/terragrunt.hcl", config)];
    let repo = test.repo(&as_files(&files));
    let db = test.auto("db", &repo, spec("db", json!({})));
    db.wait_ready();
    db.patch(json!({"suspend": true}));
    test.cli("state mv db terraform_data.value terraform_data.old --yes").ok();
    test.cli("state import db terraform_data.value imported --yes").ok();
    let resources = state(&test, repo.name(), "db")["resources"].take();
    assert_eq!(
        (&resources[0]["name"], &resources[1]["instances"][0]["attributes"]["id"]),
        (&json!("old"), &json!("imported"))
    );
    assert_eq!(applies.count(), 1);
}
