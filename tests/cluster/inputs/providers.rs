//! The mirror, and unpacked providers.

use nigari_tests::registry::{self, Provider, SMALL_PROVIDER};
use nigari_tests::*;

/// Uses a provider from the sandbox's own folder, and looks for what init was given.
const LOOKS_AROUND: &str = r#"
resource "null_resource" "look" {
  provisioner "local-exec" {
    command = "! env | grep -e SSL_CERT_DIR -e init.tfrc && ! ls ~/.terraform.d/*.tfrc && ! grep ' 0A ' /proc/net/tcp"
  }
}
"#;

fn lock_file(provider: &Provider, hashes: &[&str]) -> String {
    format!("provider {:?} {{\n  version = \"1.0.0\"\n  hashes = {hashes:?}\n}}\n", provider.address())
}

fn on_terraform(spec: Value) -> Value {
    merged(json!({"runnerPodTemplate": {"spec": {"image": sandbox::OWN_TERRAFORM_IMAGE}}}), spec)
}

/// A volume with the files of version 1.0.0 as it would be published. In a pod that only applies, `damage` is run on them.
fn with_unpacked(provider: &Provider, damage: &str) -> Value {
    let (folder, program) =
        (format!("/v/{}/1.0.0/linux_amd64", provider.address()), "terraform-provider-random_v1.0.0");
    let script = format!(
        "mkdir -p {folder}; cd {folder}; printf None >LICENSE; printf %s \"$0\" >{program}; chmod +x {program}\n\
         case $HOSTNAME in *-apply-*) {damage};; esac"
    );
    let filler = json!({
        "name": "fill", "volumeMounts": [{"name": "providers", "mountPath": "/v"}], "env": null, "workingDir": null,
        "command": ["bash", "-ec", script, format!("{SMALL_PROVIDER}\n# {}", provider.namespace)],
    });
    json!({"runnerPodTemplate": {"spec": {
        "initContainers": [merged(bare_pod("", "")["spec"]["containers"][0].take(), filler)],
        "volumes": [{"name": "providers", "emptyDir": {}}],
        "volumeMounts": [{"name": "providers", "mountPath": "/nigari-providers", "readOnly": true}],
    }}})
}

#[test]
fn a_provider_is_fetched_once_and_is_served_with_the_registry_down() {
    let (test, provider) = (Test::start(), Provider::unique());
    let published = provider.publish("1.0.0", SMALL_PROVIDER);
    let code = provider.module(">= 1.0") + LOOKS_AROUND;
    let of_another_platform = format!("h1:{}=", "A".repeat(43));
    let repo = test.repo(&[
        ("free/main.tf", &code),
        ("zh/main.tf", &provider.module("1.0.0")),
        ("zh/.terraform.lock.hcl", &lock_file(&provider, &[&of_another_platform, &published.zh])),
        ("h1/main.tf", &code),
        ("h1/.terraform.lock.hcl", &lock_file(&provider, &[&published.h1])),
    ]);
    test.secret("cli", json!({"own.tfrc": "disable_checkpoint = true"}));
    let waiting = test.terraform("waiting", &repo, on_terraform(json!({"path": "free"})));
    let locked = test.auto("zh", &repo, json!({"path": "zh"}));
    let plan = waiting.wait_plan("");
    locked.wait_ready();
    assert!(locked.runs()[0]["status"]["diagnostics"].is_null(), "{}", locked.runs()[0].0);

    registry::take_down(&provider.namespace);
    waiting.approve(&plan).unwrap();
    test.auto("h1", &repo, json!({"path": "h1", "cliConfigSecretRef": {"name": "cli"}})).wait_ready();
    waiting.wait_applied(&repo.head());
    assert_eq!(test.pods_started().len(), 4, "a run had to be repeated");
    assert_eq!(registry::requests(&published.archive).len(), 1);
    assert!(registry::requests("/hashicorp/").is_empty(), "a provider that the pod has was asked for");
}

#[test]
fn the_runner_unpacks_a_large_provider_and_a_lock_file_holds_as_in_a_clone() {
    const UNPACKED: &str = "Unpacked registry.test/";
    let (test, provider) = (Test::start(), Provider::unique());
    let published = provider.publish("1.0.0", format!("{SMALL_PROVIDER}#{}", " ".repeat(32 << 20)));
    let code = provider.module(">= 1.0");
    let (other_h1, other_zh) = (format!("h1:{}=", "A".repeat(43)), format!("zh:{}", "a".repeat(64)));
    let repo = test.repo(&[
        ("free/main.tf", &(code.clone() + LOOKS_AROUND)),
        ("foreign/main.tf", &code),
        ("foreign/.terraform.lock.hcl", &lock_file(&provider, &[&other_h1, &other_zh, &published.zh])),
        ("wrong-zh/main.tf", &code),
        ("wrong-zh/.terraform.lock.hcl", &lock_file(&provider, &[&other_zh])),
        ("wrong-h1/main.tf", &code),
        ("wrong-h1/.terraform.lock.hcl", &lock_file(&provider, &[&other_h1])),
    ]);
    // Each has a workspace, or it would take another's state for what a renamed object left.
    let create = |name: &str, path: &str, spec| {
        test.terraform(name, &repo, merged(json!({"path": path, "workspace": name, "retryInterval": "1h"}), spec))
    };
    let first = create("first", "free", json!({}));
    let first_plan = first.wait_plan("");
    provider.wait_until_repacked("1.0.0");

    let waiting = [create("free", "free", on_terraform(json!({}))), create("foreign", "foreign", json!({}))];
    let refused = ["wrong-zh", "wrong-h1"].map(|name| create(name, name, json!({})));
    let env = json!([{"name": "TF_PLUGIN_CACHE_DIR", "value": "/home/runner"}]);
    let cached = create("cached", "free", json!({"runnerPodTemplate": {"spec": {"env": env}}}));
    for object in &waiting {
        let plan = object.wait_plan("");
        assert_contains!(object.logs(), UNPACKED);
        object.approve(&plan).unwrap();
    }
    first.approve(&first_plan).unwrap();
    for object in &waiting {
        object.wait_applied(&repo.head());
        assert_contains!(object.logs(), "init is skipped");
        assert!(!object.logs().contains("repeated") && object.runs()[0]["status"]["diagnostics"].is_null());
    }
    // Its plan was made with the zip file, and its lock file has the engine's own hash of those files.
    first.wait_applied(&repo.head());
    assert_eq!(first.logs().matches(UNPACKED).count(), 1);
    for object in refused {
        assert_contains!(object.wait_reason("TFExecInitFailed"), "match any of the checksums");
        assert!(!object.logs().contains(UNPACKED));
    }
    cached.wait_plan("");
    assert!(!cached.logs().contains(UNPACKED));
    assert_eq!(registry::requests(&published.archive).len(), 1);
}

#[test]
fn alone_an_approved_plan_waits_for_servers_that_are_down_after_a_change_of_leader() {
    let (test, provider, version) = (Test::start_alone(), Provider::unique(), format!("9.{}.0", fastrand::u32(..)));
    provider.publish("1.0.0", SMALL_PROVIDER);
    let engine = format!("#!/bin/sh\n# {version}\nexec /usr/local/bin/tofu \"$@\"\n");
    registry::publish_engine(Engine::Tofu, &version, engine);
    let repo = test.repo(&[("main.tf", &provider.module("1.0.0"))]);
    let app = test.terraform("app", &repo, json!({"engine": {"name": "tofu", "version": version}}));
    let plan = app.wait_plan("");

    let needed = [&version, &provider.namespace];
    needed.iter().for_each(|part| registry::take_down(part));
    test.restart_controller();
    app.approve(&plan).unwrap();
    for part in needed {
        wait_for("the runner to wait", || {
            let log = app.logs();
            ensure(log.lines().any(|line| line.contains("The approved plan waits") && line.contains(part)), log)
        });
        registry::bring_up(part);
    }
    app.wait_applied(&repo.head());
    assert_eq!((app.phases(), app.pods_started().len()), (vec!["Applied".into()], 2));
}

#[test]
fn a_package_that_fails_a_check_is_not_installed() {
    let (test, provider) = (Test::start(), Provider::unique());
    registry::alter(&provider.publish("1.0.0", SMALL_PROVIDER).archive);
    registry::alter(&provider.publish("2.0.0", SMALL_PROVIDER).sums);
    let repo =
        test.repo(&[("sum/main.tf", &provider.module("1.0.0")), ("signature/main.tf", &provider.module("2.0.0"))]);
    let [sum, signature] =
        ["sum", "signature"].map(|name| test.auto(name, &repo, json!({"path": name, "retryInterval": "1h"})));
    assert_contains!(sum.wait_reason("TFExecInitFailed"), "amd64.zip does not have the checksum");
    assert_contains!(signature.wait_reason("TFExecInitFailed"), "SHA256SUMS is not signed by a key");
    assert_contains!(sum.logs(), "init is repeated without it");
}

#[test]
fn an_engine_that_must_check_signatures_itself_gets_nothing_from_the_mirror() {
    let (test, provider) = (Test::start(), Provider::unique());
    provider.publish("1.0.0", SMALL_PROVIDER);
    let repo = test.repo(&[("main.tf", &provider.module("1.0.0"))]);
    let objects = ["validation", "expiration"].map(|name| {
        let env = json!([{"name": format!("OPENTOFU_ENFORCE_GPG_{}", name.to_uppercase()), "value": "true"}]);
        test.auto(name, &repo, json!({"runnerPodTemplate": {"spec": {"env": env}}, "retryInterval": "1h"}))
    });
    for object in objects {
        assert_contains!(object.wait_reason("TFExecInitFailed"), "Failed to");
    }
    assert!(registry::requests(&provider.namespace).is_empty());
}

/// The engine itself so holds the stand-in to the registry's protocol.
#[test]
fn a_users_own_configuration_goes_past_the_mirror() {
    let (test, provider) = (Test::start(), Provider::unique());
    provider.publish("1.0.0", SMALL_PROVIDER);
    let repo = test.repo(&[("main.tf", &provider.module("1.0.0"))]);
    let with = |name: &str, config: &str| {
        test.secret(name, json!({"own.tfrc": config}));
        test.auto(name, &repo, json!({"cliConfigSecretRef": {"name": name}, "retryInterval": "1h"}))
    };
    let (host, url) = (registry::HOST, registry::url());
    let private = with(
        "private",
        &format!(
            "host {host:?} {{\n services = {{ \"providers.v1\" = \"{url}/v1/providers/\" }}\n}}\n\
             credentials {host:?} {{\n token = \"planted-token\"\n}}"
        ),
    );
    let closed = with("closed", "provider_installation {\n filesystem_mirror { path = \"/home/runner\" }\n}");
    assert_contains!(closed.wait_reason("TFExecInitFailed"), "not found in any of the search locations");
    private.wait_ready();
    let requests = registry::requests(&provider.namespace);
    assert_contains!(requests[0].headers, "bearer planted-token");
    assert!(requests.iter().all(|request| request.headers.contains("user-agent: opentofu")), "{requests:?}");
}

#[test]
fn an_unpacked_provider_is_used_in_place_and_another_version_comes_from_the_mirror() {
    let (test, provider) = (Test::start(), Provider::unique());
    provider.publish("2.0.0", SMALL_PROVIDER);
    let is_link = "resource \"terraform_data\" \"look\" {\n provisioner \"local-exec\" {\n \
                   command = \"readlink .terraform/providers/*/*/*/*/* | grep ^/nigari-providers/\"\n }\n}";
    let repo = test
        .repo(&[("any/main.tf", &(provider.module(">= 1.0") + is_link)), ("newer/main.tf", &provider.module("2.0.0"))]);
    let run = |name| test.auto(name, &repo, merged(with_unpacked(&provider, ""), json!({"path": name})));
    run("any").wait_ready();
    assert!(registry::requests(&provider.namespace).is_empty());
    let newer = run("newer");
    newer.wait_ready();
    assert_contains!(newer.logs(), "without the unpacked copy of");
    assert_eq!(test.pods_started().len(), 2);
}

#[test]
fn a_stored_plan_needs_no_init_with_unpacked_providers_and_never_runs_one_that_differs() {
    const SKIPPED: &str = "init is skipped";
    let (test, provider) = (Test::start(), Provider::unique());
    let published = provider.publish("1.0.0", SMALL_PROVIDER);
    let repo = test.repo(&[("main.tf", &provider.module("1.0.0"))]);
    // Each has a workspace, or it would take another's state for what a renamed object left.
    let create =
        |name: &str, spec| test.terraform(name, &repo, merged(spec, json!({"workspace": name, "retryInterval": "1h"})));
    let alter = || with_unpacked(&provider, "printf Some >LICENSE");
    let hook = |point: &str, command: &[&str]| json!({"hooks": {point: [{"name": "own", "command": command}]}});
    let tidying = hook("afterPlan", &["rm", "-r", ".terraform/providers"]);
    let objects = [
        create("same", on_terraform(merged(with_unpacked(&provider, ""), tidying))),
        create("half-filled", with_unpacked(&provider, "truncate -s 9 terraform-*")),
        create("altered", alter()),
        create("altered-too", on_terraform(alter())),
        // For a hook, `show` is the first to meet the provider.
        create("hooked", merged(alter(), hook("beforeApply", &["true"]))),
    ];
    objects.iter().for_each(|object| drop(object.approve(&object.wait_plan("")).unwrap()));
    let [same, half_filled, altered @ ..] = objects;

    same.wait_applied(&repo.head());
    assert_contains!(same.logs(), SKIPPED);
    half_filled.wait_applied(&repo.head());
    assert!(!half_filled.logs().contains(SKIPPED));
    assert_eq!(registry::requests(&published.archive).len(), 1);
    for object in altered {
        let message = object.wait_reason("TFExecApplyFailed");
        assert_contains!(message, "does not match any of the checksums");
        assert!(!message.contains('\x1b') && !object.logs().contains("Creating"), "{message}");
    }
}
