//! How Flux, kpt and Argo CD judge an object's health.

use std::fs;
use std::process::Command;

use nigari_tests::process::run;
use nigari_tests::*;

/// kstatus's rules for a kind that it does not know.
fn kstatus(object: &Object) -> &'static str {
    let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    let mut standard = conditions.filter(|it| it["status"] == "True").filter_map(|it| match it["type"].as_str()? {
        "Reconciling" => Some("InProgress"),
        "Stalled" => Some("Failed"),
        _ => None,
    });
    if !object["metadata"]["deletionTimestamp"].is_null() {
        "Terminating"
    } else if !object["status"]["observedGeneration"].is_null() && !object.is_observed() {
        "InProgress"
    } else if let Some(verdict) = standard.next() {
        verdict
    } else if ["False", "Unknown"].contains(&object.condition("Ready").text("/status")) {
        "InProgress"
    } else {
        "Current"
    }
}

fn lua(value: &Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("'{}'", String::from_iter(text.bytes().map(|byte| format!("\\{byte:03}")))),
        Value::Array(items) => format!("{{{}}}", Vec::from_iter(items.iter().map(lua)).join(",")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("[{}]={}", lua(&json!(key)), lua(value)));
            format!("{{{}}}", Vec::from_iter(fields).join(","))
        }
        other => other.to_string(),
    }
}

/// The script's status and message. It sees `obj`, and no library.
fn argo(object: &Value) -> (String, String) {
    let script = lua(&json!(fs::read_to_string(sandbox::in_checkout("deploy/argocd/health.lua")).unwrap()));
    let object = lua(&merged(object.clone(), json!({"metadata": {"managedFields": null}})));
    let program = format!(
        "getmetatable('').__index = nil
         local health = setfenv(assert(loadstring({script})), {{obj = {object}}})()
         print(health.status .. ' ' .. health.message)"
    );
    let printed = run(Command::new("lua5.1").args(["-e", &program]));
    printed.split_once(' ').map(|(status, message)| (status.into(), message.into())).unwrap()
}

#[test]
fn argo_cd_tells_waiting_from_failing() {
    let object = |ready: &str, reason: &str, more: &[Value], extra: Value| {
        let ready = json!({"type": "Ready", "status": ready, "reason": reason, "message": "Why"});
        let conditions = [&[ready], more].concat();
        let status = json!({"observedGeneration": 2, "conditions": conditions});
        merged(json!({"metadata": {"generation": 2}, "spec": {}, "status": status}), extra)
    };
    let condition = |kind: &str, status: &str| [json!({"type": kind, "status": status, "message": "Why"})];
    let (suspended, deleted) = (json!({"spec": {"suspend": true}}), json!({"metadata": {"deletionTimestamp": "now"}}));
    let applying = merged(suspended.clone(), json!({"status": {"runs": {"current": {"name": "a"}}}}));
    let (planned, none) = ("TerraformPlannedWithChanges", || json!({}));
    for (object, expected) in [
        (json!({"metadata": {"generation": 1}}), "Progressing"),
        (object("True", "NoDrift", &[], none()), "Healthy"),
        (object("True", "NoDrift", &[], json!({"metadata": {"generation": 3}})), "Progressing"),
        (object("True", "NoDrift", &[], deleted.clone()), "Progressing"),
        (object("True", "NoDrift", &[], suspended.clone()), "Suspended"),
        (object("True", "NoDrift", &condition("HealthCheck", "False"), none()), "Degraded"),
        (object("False", "DependencyNotReady", &condition("DependencyMissing", "True"), none()), "Degraded"),
        (object("Unknown", "Progressing", &[], none()), "Progressing"),
        (object("Unknown", "Progressing", &[], applying), "Progressing"),
        (object("Unknown", "Suspended", &[], suspended.clone()), "Suspended"),
        (object("Unknown", planned, &[], none()), "Suspended"),
        (object("Unknown", "Suspended", &[], json!({"kind": "TerraformSet"})), "Suspended"),
        (object("Unknown", planned, &[], json!({"spec": {"planOnly": true}})), "Healthy"),
        (object("False", "DependencyNotReady", &[], none()), "Progressing"),
        (object("False", "LockHeld", &[], none()), "Progressing"),
        (object("False", "WindowClosed", &[], none()), "Progressing"),
        (object("False", "AppliesPaused", &[], none()), "Progressing"),
        (object("False", "DeletionBlockedByDependantsReason", &[], deleted.clone()), "Progressing"),
        (object("False", "DeletionBlocked", &[], deleted), "Degraded"),
        (object("False", "DriftDetected", &[], none()), "Degraded"),
        (object("False", "TFExecApplyFailed", &condition("Reconciling", "True"), none()), "Degraded"),
        (object("False", "TFExecApplyFailed", &[], suspended.clone()), "Degraded"),
        (object("False", "InvalidSpec", &condition("Stalled", "True"), suspended), "Degraded"),
    ] {
        let (status, message) = argo(&object);
        assert_eq!(status, expected, "{object}");
        assert!(status != "Degraded" || message == "Why", "{message}");
    }
}

#[test]
fn the_component_adds_the_script_to_argo_cds_settings() {
    let folder = tempfile::tempdir().unwrap();
    let settings =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": {"url": "a"}});
    fs::write(folder.path().join("argocd.yaml"), settings.to_string()).unwrap();
    let overlay = json!({"resources": ["argocd.yaml"], "components": ["deploy/argocd"]});
    let built = crate::chart::documents(&crate::chart::kustomize(overlay, folder.path())).remove(0);
    let script = fs::read_to_string(sandbox::in_checkout("deploy/argocd/health.lua")).unwrap();
    assert_eq!(built.name(), "argocd-cm");
    assert_eq!(
        built["data"],
        json!({"url": "a", "resource.customizations.health.infra.contrib.fluxcd.io_Terraform": script, "resource.customizations.health.nigari.dev_TerraformSet": script})
    );
}

#[test]
fn no_moment_from_creation_on_is_misjudged() {
    let test = Test::start();
    let watch = Watch::start(&test.api(Kind::TERRAFORM));
    let repo = test.repo(&[("main.tf", &module::variable())]);
    let value = |value: &str| json!({"vars": [{"name": "value", "value": value}]});
    let app = test.terraform("app", &repo, value("one"));
    let invalid = test.terraform("invalid", &repo, json!({"approvePlan": "Auto"}));
    let failing = test.auto("failing", &repo, json!({"retryInterval": "1h"}));

    app.approve(&app.wait_plan("")).unwrap();
    app.wait_value("one");
    app.patch(merged(value("two"), json!({"approvePlan": "auto"})));
    app.wait_value("two");
    app.delete();
    invalid.wait_reason("InvalidSpec");
    failing.wait_reason("TFExecPlanFailed");
    watch.first("the deletion", |object| kstatus(object) == "Terminating");

    let history = |name: &str, judge: &dyn Fn(&Object) -> String| {
        let changes = watch.changes().into_iter().filter(|change| change.object.name() == name);
        let mut verdicts = Vec::from_iter(changes.map(|change| judge(&change.object)));
        verdicts.dedup();
        verdicts.join(" ")
    };
    let both = |name| [history(name, &|it| kstatus(it).into()), history(name, &|it| argo(it).0)];
    let in_argo = "Progressing Suspended Progressing Healthy Progressing Healthy Progressing";
    assert_eq!(both("app"), ["InProgress Current InProgress Current Terminating", in_argo]);
    assert_eq!(both("invalid"), ["InProgress Failed", "Progressing Degraded"]);
    assert_eq!(both("failing"), ["InProgress", "Progressing Degraded"]);
}
