//! Shards, and serving only some namespaces. They share one test, as each rollout holds up all the others.

use nigari_forges::TestForge;
use nigari_tests::console::Visitor;
use nigari_tests::forge::Gitea;
use nigari_tests::sandbox::CONTROLLER_NAMESPACE;
use nigari_tests::*;

fn labelled(key: Option<&str>) -> Value {
    json!({"metadata": {"labels": {"sharding.fluxcd.io/key": key}}})
}

/// Returns once the object has been handed over.
fn move_to(test: &Test, object: &Terraform, key: Option<&str>) {
    test.api(Kind::TERRAFORM).patch(&object.name, labelled(key));
    wait_for("the hand-over", || ensure(object.get()["status"]["shard"] == json!(key), &object.get()["status"]));
}

/// An object with `like`'s spec, that has its label from the start.
fn create_in<'a>(test: &'a Test, key: &str, name: &str, like: &Terraform, spec: Value) -> Terraform<'a> {
    let spec = merged(merged(like.get()["spec"].clone(), json!({"writeOutputsToSecret": {"name": name}})), spec);
    test.api(Kind::TERRAFORM).create(name, merged(labelled(Some(key)), json!({"spec": spec})));
    test.existing(name)
}

#[test]
fn alone_objects_move_between_shards_and_other_namespaces_are_left_be() {
    let test = Test::start_alone();
    let (elsewhere, gate) = (test.another_namespace(), Gate::closed());
    let forge = Gitea::new(&test, &[("main.tf", &module::output("one"))]);
    let slow = test.repo(&[("main.tf", &(gate.in_apply("slow", "1") + &module::output("one")))]);
    let app = test.terraform("app", &slow, json!({}));
    let outsider = elsewhere.auto("app", &elsewhere.repo(&[("main.tf", &module::output("one"))]), json!({}));
    // Without shards, the label means nothing.
    test.api(Kind::TERRAFORM).patch("app", labelled(Some("a")));
    let plan = app.wait_plan("");
    outsider.wait_value("one");

    let watched = format!("watchNamespaces={{{}}}", test.namespace);
    test.with_values(&["shards={a}", &watched, "allowCrossNamespaceRefs=true", "clusterName=here"], || {
        outsider.delete();
        let previewed = test.planned("previewed", &forge, json!({}));
        let child = create_in(&test, "a", "child", &previewed, json!({"dependsOn": [{"name": "app"}]}));
        a_waiting_plan_and_then_its_apply_move(&test, &app, &plan, &gate, &child);
        each_shard_has_its_own_comment_and_status(&forge, &previewed);
        state_is_not_shared_and_a_stray_is_found(&test, &previewed, &elsewhere.namespace);
        only_the_served_namespace_is_seen(&test, &elsewhere);

        previewed.delete();
        previewed.wait_gone();
        assert_eq!((outsider.phases(), kube::is_going(&outsider.get())), (vec!["Applied".into()], true));
    });
    outsider.wait_gone();
    let child = test.existing("child");
    child.wait_until("the main controller", |object| object["status"]["shard"].is_null() && object.is_ready());
    assert_eq!(child.get()["status"]["runs"]["count"], 1);
}

fn a_waiting_plan_and_then_its_apply_move(test: &Test, app: &Terraform, plan: &str, gate: &Gate, child: &Terraform) {
    app.wait_until("shard a", |object| object["status"]["shard"] == "a");
    assert_eq!(app.wait_plan(""), plan);
    app.approve(plan).unwrap();
    gate.wait_for_arrivals(1);
    move_to(test, app, None);
    app.wait_until("the apply", |object| object.message() == "Applying");
    assert_contains!(child.wait_reason("DependencyNotReady"), "/app' is not ready");
    gate.open();
    assert_eq!(app.wait_value("one")["status"]["plan"]["lastApplied"], plan);
    let pods = app.pods_started();
    assert_eq!((app.phases(), gate.count(), pods.len()), (vec!["Applied".into()], 1, 2));
    assert_contains!(pods[1]["spec"]["containers"][0]["args"], "https://nigari-shard-a.");
    assert!(test.api(Kind::LEASE).get("lock-tfstate-default-app")["spec"]["holderIdentity"].is_null());
    assert_contains!(app.wait_event("ShardChanged"), "shard a", "the main controller");
    assert_eq!(child.wait_value("one")["status"]["shard"], "a");
}

fn each_shard_has_its_own_comment_and_status(forge: &Gitea, previewed: &Terraform) {
    previewed.wait_value("one");
    let head = forge.commit("change", &[("main.tf", &module::output("two"))]);
    let pull = forge.open_pull("change");
    wait_for("two verdicts", || {
        let statuses = forge.statuses(&head);
        let passed = statuses.iter().filter(|(_, status)| status.state == "success").map(|(context, _)| context);
        ensure(passed.eq(["nigari/here", "nigari/here/a"]), format!("{statuses:?}"))
    });
    let mut comments = Vec::from_iter(forge.comments(pull).into_iter().map(|comment| comment.body));
    comments.sort();
    let names = Vec::from_iter(comments.iter().map(|body| ["/previewed", "/child"].map(|name| body.contains(name))));
    assert_eq!(names, [[true, false], [false, true]], "{comments:?}");
}

fn state_is_not_shared_and_a_stray_is_found(test: &Test, owner: &Terraform, elsewhere: &str) {
    let spec = json!({"backendConfig": {"secretSuffix": owner.name}, "branchPlanner": null});
    let twin = create_in(test, "typo", "twin", owner, spec);
    wait_for("the hand-over", || ensure(twin.get()["status"]["shard"] == "typo", &twin.get()["status"]));
    assert_contains!(test.cli("check").exits(4), "Shard a", &format!("No shard serves {}/twin (typo)", test.namespace));
    assert_contains!(test.cli("get twin").ok(), "Shard typo has yet to see this");
    move_to(test, &twin, Some("a"));
    assert_contains!(twin.wait_reason("StateShared"), "previewed applies to");
    assert_contains!(test.cli("check").ok(), "Not served", &format!("{elsewhere}/app"));

    twin.patch(json!({"backendConfig": null, "dependsOn": [{"name": "app", "namespace": elsewhere}]}));
    assert_contains!(twin.wait_reason("AccessDenied"), "watchNamespaces");
    twin.patch(json!({"dependsOn": null, "planOnly": true}));
    twin.wait_run("Planned");
    twin.delete();
    twin.wait_gone();
    wait_for("its remains to go", || {
        let secrets = Api::cluster_wide(Kind::SECRET)
            .labelled(&format!("nigari.dev/terraform=twin,nigari.dev/namespace={}", test.namespace));
        ensure(twin.runs().is_empty() && secrets.is_empty(), format!("{:?}, {} Secrets", twin.phases(), secrets.len()))
    });
}

fn only_the_served_namespace_is_seen(test: &Test, elsewhere: &Test) {
    let controller = format!("system:serviceaccount:{CONTROLLER_NAMESPACE}:nigari");
    assert_eq!(elsewhere.api(Kind::SECRET).as_user(&controller).request("GET", "", None).unwrap_err().code, 403);
    let visitor = Visitor::with_role(test, "viewer", "nigari-viewer");
    elsewhere.grant(&format!("system:serviceaccount:{}:viewer", test.namespace), "nigari-viewer");
    let fleet = visitor.wait_page("/", &format!("/terraforms/{}/child", test.namespace));
    assert!(!fleet.body.contains(&elsewhere.namespace));
    assert_eq!(visitor.get(&format!("/terraforms/{}/child", test.namespace)).status, 200);
    assert_contains!(visitor.get(&format!("/terraforms/{}/app", elsewhere.namespace)).body, "does not serve");
}
