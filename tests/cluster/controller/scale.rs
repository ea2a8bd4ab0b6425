//! Shards, serving only some namespaces, and a bucket. They share one test, as each rollout holds up all the others.

use nigari_forges::TestForge;
use nigari_tests::console::Visitor;
use nigari_tests::forge::Gitea;
use nigari_tests::moto::Bucket;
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
fn alone_shards_some_namespaces_and_a_bucket_are_turned_on_and_off() {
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

    let (bucket, secrets) = (Bucket::create(&test.namespace), Api::namespaced(Kind::SECRET, CONTROLLER_NAMESPACE));
    let keys = json!({"AWS_ACCESS_KEY_ID": "test\n", "AWS_SECRET_ACCESS_KEY": "test"});
    secrets.create(&test.namespace, json!({"stringData": keys}));
    let values = [
        "shards={a},allowCrossNamespaceRefs=true,clusterName=here",
        &format!("watchNamespaces={{{}}}", test.namespace),
        &format!("bucket.url={},bucket.secretName={}", bucket.url, test.namespace),
    ];
    test.with_values(&values, || {
        outsider.delete();
        let previewed = test.planned("previewed", &forge, json!({}));
        let child = create_in(&test, "a", "child", &previewed, json!({"dependsOn": [{"name": "app"}]}));
        a_waiting_plan_and_then_its_apply_move(&test, &app, &plan, &gate, &child);
        each_shard_has_its_own_comment_and_status(&forge, &previewed);
        state_is_not_shared_and_a_stray_is_found(&test, &previewed, &elsewhere.namespace);
        a_set_and_its_object_are_served_by_its_shard(&test);
        let visitor = Visitor::with_role(&test, "viewer", "nigari-viewer");
        only_the_served_namespace_is_seen(&test, &elsewhere, &visitor);
        slow.push(&[("main.tf", &module::output("two"))]);
        let plan = app.wait_plan(&plan);
        people_read_the_bucket_by_their_rights(&test, &app.run_of(&plan), &bucket, &visitor);
        an_outage_holds_up_only_a_stored_plan(&test, &app, &plan, &bucket, &previewed);

        previewed.delete();
        previewed.wait_gone();
        wait_for("the bucket to be collected", || {
            let left = [bucket.keys("/previewed/"), bucket.keys("/twin/"), bucket.keys("/nigari-plan-")].concat();
            ensure(left.is_empty(), left.join(" "))
        });
        assert_eq!((outsider.phases(), kube::is_going(&outsider.get())), (vec!["Applied".into()], true));
    });
    secrets.delete(&test.namespace);
    outsider.wait_gone();
    assert_contains!(test.cli("logs app").exits(1), "stored in a bucket", "bucket.url");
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

fn a_set_and_its_object_are_served_by_its_shard(test: &Test) {
    let repo = test.repo(&[("dev/main.tf", &module::output("one"))]);
    let template = json!({"spec": {"interval": "1h", "approvePlan": "auto"}});
    let spec = json!({"git": {"url": repo.url()}, "folders": ["*"], "template": template});
    let sets = test.api(Kind::SET);
    sets.create("infra", json!({"metadata": {"labels": {"sharding.fluxcd.io/key": "a"}}, "spec": spec}));
    crate::runs::sets::wait_set(test, "RolledOut", &repo.head());
    assert_eq!(test.existing("infra.dev").get()["status"]["shard"], "a");
    sets.delete("infra");
    wait_for("the set to go", || sets.find("infra").map_or(Ok(()), |set| Err(set.message())));
}

fn state_is_not_shared_and_a_stray_is_found(test: &Test, owner: &Terraform, elsewhere: &str) {
    let spec = json!({"backendConfig": {"secretSuffix": owner.name}, "branchPlanner": null});
    let twin = create_in(test, "typo", "twin", owner, spec);
    wait_for("the hand-over", || ensure(twin.get()["status"]["shard"] == "typo", &twin.get()["status"]));
    assert_contains!(test.cli("check").exits(4), "Shard a", &format!("No shard serves {}/twin (typo)", test.namespace));
    assert_contains!(test.cli("get twin").ok(), "Shard typo has yet to see this");
    wait_for("the metric of strays", || {
        let pages = String::from_iter(prometheus::targets().iter().map(|target| prometheus::scrape(target)));
        let series = [r#"nigari_other_shard_objects{shard="typo"} 1"#, r#"nigari_leader{shard="a"} 1"#];
        ensure(series.iter().all(|series| pages.contains(series)), pages)
    });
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

fn only_the_served_namespace_is_seen(test: &Test, elsewhere: &Test, visitor: &Visitor) {
    let controller = format!("system:serviceaccount:{CONTROLLER_NAMESPACE}:nigari");
    assert_eq!(elsewhere.api(Kind::SECRET).as_user(&controller).request("GET", "", None).unwrap_err().code, 403);
    elsewhere.grant(&format!("system:serviceaccount:{}:viewer", test.namespace), "nigari-viewer");
    let fleet = visitor.wait_page("/", &format!("/terraforms/{}/child", test.namespace));
    assert!(!fleet.body.contains(&elsewhere.namespace));
    assert_eq!(visitor.get(&format!("/terraforms/{}/child", test.namespace)).status, 200);
    assert_contains!(visitor.get(&format!("/terraforms/{}/app", elsewhere.namespace)).body, "does not serve");
}

fn people_read_the_bucket_by_their_rights(test: &Test, run: &Object, bucket: &Bucket, visitor: &Visitor) {
    let secrets = test.api(Kind::SECRET);
    let log = format!("nigari-log-{}-plan", run.name());
    for name in
        [log, format!("{}-0", run.text("/status/savedPlan/name")), format!("{}-0", run.text("/status/diff/name"))]
    {
        assert!(secrets.get(&name)["data"]["data"].is_null(), "{name} is in etcd");
        assert_eq!(bucket.keys(&format!("/{}/app/{name}", test.namespace)).len(), 1, "{name}");
    }
    assert_contains!(visitor.get(&format!("/runs/{}/{}/log", test.namespace, run.name())).body, "terraform_data.value");

    let folder = tempfile::tempdir().unwrap();
    let as_user = |user: &str, line: &str| test.cli(&format!("{} {line}", test.kubeconfig_of(user, folder.path())));
    ["viewer", "editor"].iter().for_each(|user| test.grant(user, "nigari-viewer"));
    test.grant("editor", "edit");
    wait_for("the roles", || secrets.clone().as_user("editor").request("GET", "", None).map_err(|it| it.message));
    assert_contains!(as_user("editor", "plan app").ok(), "\"two\"");
    assert_contains!(as_user("editor", "logs app").ok(), "terraform_data.value");
    assert_contains!(as_user("viewer", "logs app").ok(), "terraform_data.value");
    assert!(!as_user("stranger", "logs app").exits(1).contains("terraform_data.value"));
}

fn an_outage_holds_up_only_a_stored_plan(test: &Test, app: &Terraform, plan: &str, bucket: &Bucket, other: &Terraform) {
    bucket.set_down(true);
    app.approve(plan).unwrap();
    other.request();
    assert_contains!(app.wait_reason("RunnerNotStarted"), "The apply waits", &bucket.url);
    assert_contains!(test.cli("logs app").exits(1), &format!("{} cannot be used", bucket.url));
    let warned = other.wait_until("a warning", |object| object.is_ready() && object.message().contains("Warning"));
    assert_contains!(warned.message(), &bucket.url, "go into Secrets");
    assert_contains!(other.logs(), "0 to add, 0 to change");
    bucket.set_down(false);
    assert_eq!(app.wait_value("two")["status"]["plan"]["lastApplied"], plan);
}
