//! What a preview can and cannot do, and what its comment shows.

use std::process::Command;

use nigari_forges::{Auth, Github, Layout, TestForge};
use nigari_tests::forge::{Gitea, stand_in_address, wait_comment, wait_status};
use nigari_tests::*;

fn propose(forge: &dyn TestForge, files: &[(&str, &str)]) -> u64 {
    forge.commit("change", files);
    forge.open_pull("change")
}

#[test]
fn a_preview_changes_nothing_has_the_weaker_identity_and_shows_no_secret() {
    let test = Test::start();
    let destroyed = Gate::opened();
    let variables = "variable \"password\" {}\n";
    let module = format!("{variables}{}{}", destroyed.in_destroy("precious", "1"), module::output("one"));
    let forge = Gitea::new(&test, &[("main.tf", &module)]);
    test.secret("hidden", json!({"password": "planted-secret"}));
    let spec = json!({
        "force": true, "destroyResourcesOnDeletion": true, "storeReadablePlan": "human",
        "varsFrom": [{"kind": "Secret", "name": "hidden"}],
        "runnerPodTemplate": {"spec": {"env": [{"name": "CLOUD_KEY", "value": "strong"}]}},
    });
    let app = test.planned("app", &forge, spec);
    let before = app.wait_value("one");
    test.api(Kind::LEASE).patch("lock-tfstate-default-app", json!({"spec": {"holderIdentity": "laptop"}}));
    let watches =
        [Kind::SECRET, Kind::CONFIG_MAP, Kind::LEASE, Kind::TERRAFORM].map(|kind| Watch::start(&test.api(kind)));

    let wild = module::expression(r#""${var.password} ``` <img src=x> @writer""#);
    let pull = propose(&forge, &[("main.tf", &format!("{variables}{wild}"))]);
    let comment = wait_comment(&forge, pull, &["Deletes `terraform_data.precious`", "\"*** ``` <img src=x> @writer\""]);
    assert!(!comment.body.contains("planted-secret"));
    let html = forge.repo.render(&comment.body);
    assert!(html.contains("&lt;img") && !html.contains("<img src") && !html.contains("/writer\""), "{html}");
    let pod = app.pods_started().pop().unwrap();
    assert!(pod["spec"]["serviceAccountName"] == "previews" && !pod.to_string().contains("CLOUD_KEY"));

    app.patch(json!({"branchPlanner": {"detail": "addresses", "serviceAccountName": null, "inheritIdentity": true}}));
    assert!(!wait_comment(&forge, pull, &["! terraform_data.value  (update)\n! output.value"]).body.contains("<img"));
    assert_contains!(app.pods_started().pop().unwrap().to_string(), "CLOUD_KEY");
    forge.close(pull);
    wait_comment(&forge, pull, &["Closed"]);

    let said = |object: &Object| {
        let conditions = object["status"]["conditions"].as_array().unwrap().iter();
        Vec::from_iter(conditions.map(|it| merged(it.clone(), json!({"observedGeneration": null}))))
    };
    for Change { object, .. } in watches.iter().flat_map(Watch::changes) {
        let is_previews_own = ["log", "text", "diff"].contains(&object.text("/metadata/labels/nigari.dev~1blob"));
        let is_collected = ["plan", "journal"].contains(&object.text("/metadata/labels/nigari.dev~1blob"));
        let is_unchanged = object["kind"] == "Terraform" && said(&object) == said(&before);
        assert!(is_previews_own || is_collected || is_unchanged, "{}", object.0);
    }
    assert_eq!(destroyed.count(), 0);
}

#[test]
fn only_a_preview_skips_the_refresh_and_plans_have_their_own_parallelism() {
    let (test, version) = (Test::start(), format!("9.{}.0", fastrand::u32(..)));
    let engine = format!("#!/bin/sh\necho \"{version} runs $*\" >&2\nexec /usr/local/bin/tofu \"$@\"\n");
    registry::publish_engine(Engine::Tofu, &version, engine);
    let forge = Gitea::new(&test, &[("main.tf", &module::output("one"))]);
    let spec = json!({
        "engine": {"name": "tofu", "version": version}, "parallelism": 3, "plan": {"parallelism": 7},
        "branchPlanner": {"refresh": false},
    });
    let app = test.planned("app", &forge, spec);
    app.wait_value("one");
    let command = |log: &str, name: &str| {
        log.lines().find(|line| line.contains(&format!("runs {name} "))).unwrap_or_else(|| panic!("{log}")).to_owned()
    };
    let (plan, apply) = (command(&app.logs(), "plan"), command(&app.logs(), "apply"));
    assert!(plan.contains("-parallelism=7") && !plan.contains("-refresh"), "{plan}");
    assert!(apply.contains("-parallelism=3") && !apply.contains("-parallelism=7"), "{apply}");

    let pull = propose(&forge, &[("main.tf", &module::output("two"))]);
    wait_comment(&forge, pull, &["1 to change", "(not refreshed, so drift is not shown)"]);
    let preview = test.api(Kind::RUN).labelled("nigari.dev/pull-request").remove(0);
    let log = test.nigari(&["logs", preview.name()]).unwrap();
    assert_contains!(command(&log, "plan"), "-refresh=false", "-parallelism=7");

    app.patch(json!({"approval": {"requiredFor": ["unreviewed"]}}));
    wait_for("a preview that has refreshed", || {
        let body = wait_comment(&forge, pull, &["1 to change"]).body;
        ensure(!body.contains("not refreshed"), body)
    });
}

#[test]
fn a_previews_credential_can_write_nothing_but_its_report() {
    let test = Test::start();
    let forge = Gitea::new(&test, &[("main.tf", &module::output("one"))]);
    // The runner never starts, so the test can bind a key in its place.
    let context = json!({
        "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let sleeper = json!({"name": "sleeper", "image": sandbox::PAUSE_IMAGE, "securityContext": context});
    let app = test.planned(
        "app",
        &forge,
        json!({"branchPlanner": {"runnerPodTemplate": {"spec": {"initContainers": [sleeper]}}}}),
    );
    app.wait_value("one");
    let pull = propose(&forge, &[("main.tf", &module::output("two"))]);
    let run = wait_for("the preview's pod", || {
        let mut previews = test.api(Kind::RUN).labelled("nigari.dev/pull-request");
        previews.pop().filter(|run| run["status"]["pod"].is_object()).ok_or("none yet".into())
    });
    let pod = format!("--bound-object-name={}", run.text("/status/pod/name"));
    let token = test.kubectl(&[
        "create",
        "token",
        "previews",
        "--audience=nigari.dev/gateway",
        "--bound-object-kind=Pod",
        &pod,
    ]);
    let gateway = Api::namespaced(Kind::new("v1", "Service"), sandbox::CONTROLLER_NAMESPACE).get("nigari");
    let call = |credential: &str, method: &str, route: &str, body: Value| {
        let url = format!(
            "https://{}:9443/v1/runs/{}/{}/{route}",
            gateway.text("/spec/clusterIP"),
            test.namespace,
            run.name()
        );
        let mut curl = Command::new("curl");
        curl.args(["-sk", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", "-X", method, &url]);
        curl.args(["--oauth2-bearer", credential, "-H", "nigari-sequence: 1", "--json", &body.to_string()]);
        String::from_utf8(sandbox::inside(|| curl.output().unwrap()).stdout).unwrap()
    };
    assert_eq!(call(&token, "POST", "bind", json!({"key": "ours"})), "200");
    assert_eq!(call(&token, "POST", "bind", json!({"key": "another"})), "403");
    assert_eq!(call("ours", "GET", "state", json!({})), "200");
    for route in ["state", "plan", "readable-plan", "log"] {
        assert_eq!(call("ours", "PUT", route, json!({})), "403", "{route}");
    }

    let outputs = json!({"value": {"value": "forged"}});
    let report =
        json!({"outcome": "NoChanges", "diagnostics": [], "warnings": [], "lostTrack": false, "outputs": outputs});
    assert_eq!(call("ours", "POST", "report", report), "200");
    wait_comment(&forge, pull, &["No changes"]);
    assert_eq!(app.outputs()["value"], "one");
}

#[test]
fn a_new_push_cancels_the_older_preview_and_a_conflict_is_named() {
    let test = Test::start();
    let slow = Gate::closed();
    let forge = Gitea::new(&test, &[("main.tf", &module::output("one"))]);
    let app = test.planned("app", &forge, json!({"runnerTerminationGracePeriodSeconds": 2}));
    app.wait_value("one");
    let pull = propose(&forge, &[("main.tf", &slow.in_plan("slow"))]);
    slow.wait_for_arrivals(1);
    wait_status(&forge, &forge.head(pull), "pending");
    let head = forge.push_to_pull(pull, &[("main.tf", &module::output("two"))]);
    wait_comment(&forge, pull, &["\"one\" -> \"two\""]);
    test.wait_for_no_runners();

    forge.commit("main", &[("main.tf", &module::output("rival"))]);
    wait_comment(&forge, pull, &["conflicts with `main` in `main.tf`"]);
    wait_status(&forge, &head, "failure");
}

#[test]
fn after_a_merge_the_comment_says_why_nothing_is_applied_and_then_that_it_differed() {
    let test = Test::start();
    let module = |extra: &str| format!("variable \"copies\" {{}}\n{}{extra}", module::output("one"));
    let forge = Gitea::new(&test, &[("main.tf", &module(""))]);
    let copies = |count: u32| json!({"vars": [{"name": "copies", "value": count}]});
    let app = test.planned("app", &forge, copies(1));
    app.wait_value("one");
    app.patch(json!({"approvePlan": null}));
    let pull = propose(&forge, &[("main.tf", &module("resource \"terraform_data\" \"copy\" { count = var.copies }"))]);
    wait_comment(&forge, pull, &["1 to add"]);
    forge.merge(pull);
    let plan = app.wait_plan("");
    wait_comment(&forge, pull, &["Merged", "Not applied yet", &plan]);

    app.patch(merged(copies(2), json!({"approvePlan": "auto"})));
    wait_comment(&forge, pull, &["Applied 2 to add", "differs from the reviewed plan"]);
}

#[test]
fn mistakes_in_the_set_up_are_named_and_leave_the_object_ready() {
    let test = Test::start();
    let forge = Gitea::new(&test, &[("main.tf", &module::output("one"))]);
    test.secret("wrong", json!({"token": "not-a-token"}));
    let app = test.planned("app", &forge, json!({"branchPlanner": {"secretRef": {"name": "wrong"}}}));
    let wait_problem = |part: &str| {
        app.wait_until(part, |it| it.is_ready() && it.text("/status/branchPlanner/problem").contains(part));
    };
    wait_problem("token");
    app.wait_event("BranchPlannerFailed");
    app.patch(json!({"branchPlanner": {"secretRef": null, "provider": null}}));
    wait_problem("spec.branchPlanner.provider");
    let no_identity = json!({"spec": {"branchPlanner": {"serviceAccountName": null}}});
    assert_contains!(test.api(Kind::TERRAFORM).try_patch("app", no_identity).unwrap_err().message, "inheritIdentity");

    let mended = json!({"git": {"url": forge.repo.ssh_url()}, "branchPlanner": {"provider": "forgejo", "baseURL": "http://gitea.test"}});
    test.secret("forge", forge.repo.ssh_credentials());
    app.patch(mended);
    let pull = propose(&forge, &[("main.tf", &module::output("two"))]);
    wait_comment(&forge, pull, &["\"one\" -> \"two\""]);
    assert!(app.wait_ready()["status"]["branchPlanner"]["problem"].is_null());
}

#[test]
fn a_five_megabyte_plan_gives_one_comment_that_says_where_the_rest_is() {
    let test = Test::start();
    let (listener, url) = stand_in_address();
    let forge = Github::start(listener, &url, Layout::Enterprise, Auth::Token);
    forge.commit("main", &[("main.tf", "locals {}")]);
    test.planned("app", &forge, json!({})).wait_ready();
    let lines =
        r#"join("\n", [for a in range(100) : join("\n", [for b in range(520) : format("%090d", a * 1000 + b)])])"#;
    let pull = propose(&forge, &[("main.tf", &module::expression(lines))]);
    let run = format!("app-1-pr{pull}");
    let comment = wait_comment(&forge, pull, &["1 to add", &format!("For the rest, run `nigari plan {run} -n")]);
    assert!((50_000..=65_536).contains(&comment.body.len()), "{}", comment.body.len());
    assert!(test.nigari(&["plan", &run]).unwrap().len() > 5_000_000);
    assert_eq!(forge.violations(), [""; 0]);
}

#[test]
fn alone_at_scale_a_change_to_a_hundred_objects_gives_one_comment_within_the_limit() {
    let test = Test::start_alone();
    let (listener, url) = stand_in_address();
    let forge = Github::start(listener, &url, Layout::Enterprise, Auth::Token);
    // The module is new, so the objects have no runs of their own.
    forge.commit("main", &[("README.md", "")]);
    (0..100).for_each(|number| {
        drop(test.planned(&format!("app-{number}"), &forge, json!({"path": "app", "retryInterval": "1h"})))
    });
    let pull = propose(&forge, &[("app/main.tf", &module::output(&"wide ".repeat(200)))]);
    for done in [25, 50, 75, 100] {
        wait_for("the previews", || {
            let planned = test.api(Kind::RUN).list().into_iter().filter(|run| run.phase() == "Planned").count();
            ensure(planned >= done, planned)
        });
    }
    let comment = wait_comment(&forge, pull, &["Changes to 100 objects", "more did not fit", "nigari plan RUN"]);
    assert_eq!(comment.body.matches("| 📝 1 to add").count(), 100);
    assert!(comment.body.len() <= 65_536);
    assert_eq!(forge.violations(), [""; 0]);
}

#[test]
fn a_failing_check_is_not_passed_by_another_pull_request_or_by_a_lost_token() {
    let test = Test::start();
    let forge = Gitea::new(&test, &[("a/main.tf", "locals {}"), ("b/main.tf", "locals {}")]);
    test.secret("own", json!(forge.secret_data()));
    let a = test.planned("a", &forge, json!({"path": "a"}));
    let b = test.planned("b", &forge, json!({"path": "b", "branchPlanner": {"secretRef": {"name": "own"}}}));
    a.wait_ready();
    b.wait_ready();
    let pull = propose(&forge, &[("b/main.tf", "not HCL")]);
    let head = forge.head(pull);
    wait_status(&forge, &head, "failure");

    forge.commit("dev", &[]);
    forge.repo.api("POST", "/pulls", json!({"base": "dev", "head": "change", "title": "The same commit"}));
    let docs = forge.commit("docs", &[("README.md", "")]);
    forge.open_pull("docs");
    wait_status(&forge, &docs, "success");
    test.secret("own", json!({"token": "expired"}));
    wait_comment(&forge, pull, &["has stopped working"]);
    wait_status(&forge, &docs, "failure");
    let history = forge.repo.api("GET", &format!("/commits/{head}/statuses"), Value::Null);
    assert!(!history.to_string().contains("\"success\""), "{}", history.0);

    b.delete();
    wait_status(&forge, &head, "success");
}

#[test]
fn a_merge_that_had_no_preview_says_so() {
    let test = Test::start();
    let forge = Gitea::new(&test, &[("a/main.tf", &module::output("one")), ("b/main.tf", "locals {}")]);
    let app = test.planned("a", &forge, json!({"path": "a"}));
    test.planned("b", &forge, json!({"path": "b"}));
    app.wait_value("one");
    let pull = forge.open_fork_pull(&[("a/main.tf", &module::output("two"))]);
    wait_comment(&forge, pull, &["Not allowed yet"]);
    forge.merge(pull);
    let comment = wait_comment(&forge, pull, &["Merged", "Not planned", "1 to change", "no reviewed plan"]);
    assert!(!comment.body.contains("/b`"), "{}", comment.body);
}
