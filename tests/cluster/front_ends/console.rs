//! The console: a person's way through it in Chromium, and its refusals over plain HTTP.

use nigari_tests::console::{Visitor, register_with_gitea};
use nigari_tests::*;

const BROKEN: &str = "locals {\n  size = 3\n  name = var.missing\n}\n";
const URL: &str = "http://console.test";
const MARKUP: &str = "<img src=x>";

fn page_of(run: &Object) -> String {
    format!("/runs/{}/{}", run.text("/metadata/namespace"), run.name())
}

/// An admission policy that refuses some callers every write of the namespace's runs, until it is dropped.
struct Ban {
    name: String,
    is_in_force: Box<dyn Fn() -> bool>,
}

impl Ban {
    const MESSAGE: &str = "this caller is banned";
    const KINDS: [Kind; 2] = [
        Kind::new("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"),
        Kind::new("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding"),
    ];

    /// `callers` is CEL. Returns once `user` is refused a write of `run`.
    fn on(test: &Test, callers: &str, user: &str, run: &Object) -> Self {
        let (name, [policies, bindings]) = (test.namespace.clone(), Self::KINDS.map(Api::cluster_wide));
        let rule = json!({
            "apiGroups": ["nigari.dev"], "apiVersions": ["*"], "resources": ["terraformruns"], "operations": ["UPDATE"],
        });
        let here = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        let policy = json!({
            "matchConstraints": {"namespaceSelector": here, "resourceRules": [rule]},
            "validations": [{"expression": format!("!({callers})"), "message": Self::MESSAGE}],
        });
        policies.create(&name, json!({"spec": policy}));
        bindings.create(&name, json!({"spec": {"policyName": name, "validationActions": ["Deny"]}}));
        let (runs, trial) = (test.api(Kind::RUN).as_user(user), format!("/{}?dryRun=All", run.name()));
        let is_in_force =
            move || runs.request("PATCH", &trial, Some(json!({}))).is_err_and(|it| it.message.contains(Self::MESSAGE));
        let ban = Self { name, is_in_force: Box::new(is_in_force) };
        wait_for("the policy to take effect", || ensure((ban.is_in_force)(), "the write is admitted"));
        ban
    }
}

impl Drop for Ban {
    fn drop(&mut self) {
        Self::KINDS.into_iter().for_each(|kind| Api::cluster_wide(kind).delete(&self.name));
        if !std::thread::panicking() {
            wait_for("the policy to end", || ensure(!(self.is_in_force)(), "the write is refused"));
        }
    }
}

#[test]
fn alone_a_person_signs_in_through_gitea_finds_an_error_and_approves_a_plan() {
    let (test, gate) = (Test::start_alone(), Gate::closed());
    // The quotes keep the last words out of the command, which is logged too.
    let command = format!("echo '{MARKUP}'; {} && echo passed' 'through", gate.command());
    let module = format!(
        "resource \"terraform_data\" \"server\" {{\n input = \"t3.small\"\n provisioner \"local-exec\" {{\n \
         interpreter = [\"bash\", \"-c\"]\n command = {command:?}\n }}\n}}\n"
    );
    let repo = test.repo(&[("app/main.tf", &module), ("broken/main.tf", BROKEN)]);
    test.grant("gitea:ada", "nigari-approver");

    let client = register_with_gitea(&test.namespace, URL, "ada");
    let secrets = Api::namespaced(Kind::SECRET, sandbox::CONTROLLER_NAMESPACE);
    let data = json!({"clientID": client["client_id"], "clientSecret": client["client_secret"]});
    secrets.create(&test.namespace, json!({"stringData": data}));
    let values = [
        &format!("console.url={URL}"),
        "console.oidc.issuerURL=http://gitea.test,console.oidc.allowHTTP=true",
        &format!("console.oidc.clientSecretName={}", test.namespace),
        "console.oidc.usernameClaim=preferred_username,console.oidc.usernamePrefix=gitea:",
        "console.oidc.allowedUsers={gitea:ada}",
    ];
    let mut browser = Browser::start();
    test.with_values(&values, || {
        wait_for("the replicas with no provider to go", || {
            ensure(!kube::controller_pods().iter().any(kube::is_going), "one still answers")
        });
        let stranger = Visitor::anonymous();
        assert_contains!(stranger.get("/sign-in/start").header("location"), "code_challenge_method=S256", "nonce=");
        assert_contains!(stranger.get("/sign-in/callback?code=a&state=b").body, "began in another browser");
        // A second tab's sign-in leaves the first tab's in place, with its link.
        let mut tabs = Visitor::anonymous();
        let first = tabs.get("/sign-in/start?next=/graph");
        let cookie = |answer: &console::Answer| answer.header("set-cookie").split(';').next().unwrap().to_owned();
        tabs.cookies = cookie(&first);
        tabs.cookies = format!("{}; {}", cookie(&tabs.get("/sign-in/start")), cookie(&first));
        let state = first.header("location").split('&').find(|pair| pair.starts_with("state=")).unwrap();
        assert_contains!(tabs.get(&format!("/sign-in/callback?{state}&error=denied")).body, "next=%2Fgraph");
        assert_contains!(stranger.post("/sign-in", &[("bearer", "a")]).body, "takes no token");

        browser.open(&format!("{URL}/graph"));
        browser.audit("sign-in");
        browser.choose("Continue with gitea.test");
        browser.fill("#user_name", "ada");
        browser.fill("#password", &sandbox::read("gitea/password"));
        browser.click("form button.primary");
        browser.click("#authorize-app");
        browser.wait_text("#graph", "No object here depends on another");
        browser.audit("empty-graph");
        browser.choose("Fleet");
        browser.wait_text("h1", "Nothing here yet");
        browser.audit("empty-fleet");
        browser.open(&format!("{URL}/terraforms/{}/app", test.namespace));
        browser.audit("not-found");

        let report = r#"printf '| Resource | Each month |\n|---|---|\n| server | **$15** |' > "$NIGARI_REPORT""#;
        let hooks = json!({"afterPlan": [{"name": "cost", "command": ["sh", "-c", report]}]});
        let app = test.terraform("app", &repo, json!({"path": "app", "hooks": hooks}));
        let broken = test.terraform("broken", &repo, json!({"path": "broken", "retryInterval": "1h"}));
        test.terraform("later", &repo, json!({"suspend": true, "dependsOn": [{"name": "app"}]}));
        browser.choose("Graph");
        browser.wait_text("#graph table", "later");
        browser.audit("graph");

        let plan = app.wait_plan("");
        broken.wait_reason("TFExecPlanFailed");
        browser.choose("Fleet");
        browser.wait_text("h1", "2 objects need attention");
        browser.audit("fleet");
        browser.click(".urgent .bad .button");
        browser.wait_text(".problem", "broken/main.tf:3");
        browser.audit("failed-run");
        browser.click("h1 a");
        browser.audit("failed-object");

        browser.choose("Fleet");
        browser.choose("Review the plan");
        browser.wait_text("#plan", "t3.small");
        browser.audit("plan");
        let ban = Ban::on(&test, "request.userInfo.username == 'gitea:ada'", "gitea:ada", &app.run_of(&plan));
        browser.choose("Approve and apply");
        browser.wait_text("main", Ban::MESSAGE);
        drop(ban);
        browser.choose("See the current status");
        browser.choose("Approve and apply");
        assert_eq!(app.run_of(&plan)["spec"]["approval"], json!({"planId": plan, "by": "gitea:ada"}));
        browser.wait_text("#log-text", MARKUP);
        assert_eq!(browser.evaluate("document.querySelectorAll('main img').length"), 0);
        assert_eq!(browser.evaluate("document.body.innerText.includes('passed through')"), false);
        gate.open();
        browser.wait_text("#log-text", "passed through");
        browser.wait_text("#verdict .badge", "Applied");

        browser.click("h1 a");
        browser.wait_text("#resources", "terraform_data.server");
        browser.audit("object");

        gate.close();
        repo.push(&[("app/held.tf", &gate.in_plan("held"))]);
        gate.wait_for_arrivals(2);
        let held = app.wait_run("Planning");
        browser.open(&format!("{URL}{}", page_of(&held)));
        browser.audit("working-run");
        browser.choose("Cancel the run");
        browser.wait_text("#verdict .badge", "Cancelled");
        assert_eq!(test.api(Kind::RUN).get(held.name())["spec"]["stop"]["by"], "gitea:ada");

        let hold = json!({"nigari.dev/plan-at": repo.head()});
        let held_and_suspended = json!({"metadata": {"annotations": hold}, "spec": {"suspend": true}});
        test.api(Kind::TERRAFORM).patch("app", held_and_suspended);
        test.grant("gitea:ada", "nigari-operator");
        browser.click("h1 a");
        browser.wait_text("#title", "End the hold");
        browser.audit("held-object");
        browser.choose("History");
        browser.wait_text("main", "create terraform_data.server");
        browser.audit("history");

        browser.choose("Sign out");
        browser.open(URL);
        browser.wait_text("h1", "Sign in");
    });
    secrets.delete(&test.namespace);
}

#[test]
fn only_an_approver_approves_and_only_the_plan_that_was_shown() {
    let test = Test::start();
    let repo = test.repo(&[("main.tf", &module::output("one"))]);
    let app = test.terraform("app", &repo, json!({}));
    let viewer = Visitor::with_role(&test, "viewer", "nigari-viewer");
    let mut approver = Visitor::with_role(&test, "approver", "nigari-approver");
    let first = app.wait_plan("");
    let old = app.run_of(&first);
    let (shown, viewed) = (approver.get(&page_of(&old)), viewer.get(&page_of(&old)));
    assert_eq!((shown.field("plan"), shown.field("uid")), (&*first, old.uid()));
    assert!(viewed.status == 200 && !viewed.body.contains("Approve and apply"));
    let approve = |visitor: &Visitor, token: &str, run: &Object, uid: &str, plan: &str| {
        visitor.post(&page_of(run), &[("token", token), ("action", "approve"), ("uid", uid), ("plan", plan)])
    };
    let token = shown.field("token");
    assert_contains!(approve(&viewer, viewed.field("token"), &old, old.uid(), &first).body, "lacks patch");
    assert_contains!(approve(&approver, viewed.field("token"), &old, old.uid(), &first).body, "another session");
    let own = std::mem::replace(&mut approver.origin, "http://elsewhere.test".into());
    assert_contains!(approve(&approver, token, &old, old.uid(), &first).body, "did not come from");
    approver.origin = own;

    repo.push(&[("main.tf", &module::output("two"))]);
    let second = app.wait_plan(&first);
    let new = app.run_of(&second);
    for (run, uid, plan) in [(&old, old.uid(), &first), (&new, old.uid(), &second), (&new, new.uid(), &first)] {
        assert_eq!(approve(&approver, token, run, uid, plan).status, 409);
    }
    assert!(app.runs().iter().all(|run| run["spec"]["approval"].is_null()));
    let user = format!("system:serviceaccount:{}:approver", test.namespace);
    let group = format!("'system:serviceaccounts:{}' in request.userInfo.groups", test.namespace);
    let ban = Ban::on(&test, &group, &user, &new);
    assert_contains!(approve(&approver, token, &new, new.uid(), &second).body, Ban::MESSAGE);
    assert!(app.run_of(&second)["spec"]["approval"].is_null());
    drop(ban);
    assert_eq!([(); 2].map(|()| approve(&approver, token, &new, new.uid(), &second).status), [303; 2]);
    app.wait_value("two");

    let operator = Visitor::with_role(&test, "operator", "nigari-operator");
    let (page, object) = (format!("/terraforms/{}/app", test.namespace), app.get());
    let act = |visitor: &Visitor, page: &str, uid: &str, action: &str| {
        let fleet = visitor.get("/");
        visitor
            .post(page, &[("token", fleet.field("token")), ("uid", uid), ("action", action), ("reason", "no")])
            .status
    };
    assert_eq!(act(&approver, &page, object.uid(), "suspend"), 403);
    assert_eq!(act(&approver, &page_of(&old), old.uid(), "plan-at"), 403);
    assert_eq!(act(&operator, &page_of(&old), old.uid(), "plan-at"), 303);
    let back = app.run_of(&app.wait_plan(&second));
    assert_eq!(back["spec"]["revision"], old["spec"]["revision"]);
    assert_eq!([(); 2].map(|()| act(&approver, &page_of(&back), back.uid(), "reject")), [303; 2]);
    assert_contains!(app.wait_run("Rejected").text("/status/message"), ":approver: no");

    let held_at = || app.get()["metadata"]["annotations"]["nigari.dev/plan-at"].clone();
    let shown = operator.get(&page);
    let on_object = |action| act(&operator, &page, object.uid(), action);
    assert_eq!(["suspend", "suspend", "reconcile"].map(on_object), [303, 303, 409]);
    assert_eq!(app.get()["spec"]["suspend"], true);
    assert_eq!(["resume", "resume"].map(on_object), [303; 2]);
    assert_eq!((&app.get()["spec"]["suspend"], held_at()), (&Value::Null, json!(shown.field("commit"))));
    let end_hold = |commit: &str| {
        let form = [("token", shown.field("token")), ("uid", object.uid()), ("action", "end-hold"), ("commit", commit)];
        operator.post(&page, &form).status
    };
    assert_eq!((end_hold(&repo.head()), held_at().is_string()), (409, true));
    assert_eq!([shown.field("commit"); 2].map(end_hold), [303; 2]);
    assert_eq!((held_at(), on_object("reconcile")), (Value::Null, 303));
}

#[test]
fn a_session_ends_on_every_replica_at_sign_out_and_when_an_administrator_ends_it() {
    let test = Test::start();
    let app = test.terraform("app", &test.repo(&[("main.tf", &module::output("one"))]), json!({}));
    let first = Visitor::with_role(&test, "ada", "nigari-approver");
    let [second, third] = [(); 2].map(|()| Visitor::signed_in(&test, "ada"));
    let other = Visitor::with_role(&test, "bob", "nigari-viewer");
    let statuses = |visitor: &Visitor| Vec::from_iter(visitor.at_each_replica().iter().map(|it| it.get("/").status));
    assert_eq!(statuses(&first), [200; 2]);

    let plan = app.wait_plan("");
    let run = app.run_of(&plan);
    let shown = first.get(&page_of(&run));
    // The visitor keeps its cookie, as a thief would.
    assert_eq!(first.post("/sign-out", &[("token", shown.field("token"))]).header("location"), "/sign-in");
    for replica in first.at_each_replica() {
        let form = [("token", shown.field("token")), ("action", "approve"), ("uid", run.uid()), ("plan", &plan)];
        assert!(replica.post(&page_of(&run), &form).header("location").starts_with("/sign-in?"));
    }
    assert!(app.run_of(&plan)["spec"]["approval"].is_null());
    assert_eq!([&first, &second].map(statuses), [[303; 2], [200; 2]]);

    let sign_out = |name: &str| test.cli(&format!("sign-out system:serviceaccount:{}:{name}", test.namespace)).ok();
    assert_contains!(sign_out("ada"), "Ended the 2 sessions");
    assert_eq!([&second, &third, &other].map(statuses), [[303; 2], [303; 2], [200; 2]]);
    assert_contains!(sign_out("ada"), "has no session. These have");
}

#[test]
fn a_large_token_and_a_long_address_keep_the_head_of_each_reply_small() {
    let test = Test::start();
    Visitor::with_role(&test, "ada", "nigari-viewer");
    let request = |audiences: Value| {
        let request = json!({"spec": {"audiences": audiences}});
        test.api(Kind::SERVICE_ACCOUNT).request("POST", "/ada/token", Some(request)).unwrap()
    };
    let large = request(json!([request(Value::Null).text("/spec/audiences/0"), "a".repeat(8_000)]));
    let (mut visitor, page) = (Visitor::anonymous(), format!("/?q={}", "/=".repeat(498)));
    let to_sign_in = [visitor.get(&page), visitor.get(&page.repeat(5))];
    let signed_in = visitor.post("/sign-in", &[("bearer", large.text("/status/token")), ("next", &page)]);
    for answer in to_sign_in.iter().chain([&signed_in]) {
        let bytes: usize = answer.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
        assert!(answer.status == 303 && bytes < 4_000, "{answer:?}");
    }
    visitor.cookies = signed_in.header("set-cookie").split(';').next().unwrap().to_owned();
    assert!(visitor.at_each_replica().iter().all(|replica| replica.get("/").status == 200));
}

#[test]
fn nothing_is_shown_that_is_denied_or_sensitive_and_markup_stays_text() {
    const SECRET: &str = "hunter2-hunter2";
    let test = Test::start();
    let other = test.another_namespace();
    let module = format!(
        r#"
resource "terraform_data" "named" {{
  for_each = toset(["{MARKUP}"])
  input    = {{ note = "{MARKUP}", password = sensitive("{SECRET}") }}
}}
output "note" {{ value = "{MARKUP}" }}
output "password" {{
  value     = "{SECRET}"
  sensitive = true
}}
"#
    );
    let repo = test.repo(&[("main.tf", &module)]);
    let app = test.auto("app", &repo, json!({}));
    let parent = json!([{"name": "app", "namespace": test.namespace}]);
    other.terraform("classified", &repo, json!({"suspend": true, "dependsOn": parent}));
    app.wait_ready();
    let (object, run) = (format!("/terraforms/{}/app", test.namespace), page_of(&app.runs()[0]));
    let log = format!("{run}/log");

    let stranger = Visitor::anonymous();
    for page in ["/", "/graph", &object, &run, &log, "/nowhere"] {
        assert!(stranger.get(page).header("location").starts_with("/sign-in?next="), "{page}");
    }
    assert_eq!(stranger.post("/sign-in", &[("bearer", "no-token")]).status, 403);

    Visitor::with_role(&other, "insider", "nigari-viewer").wait_page("/", "classified");
    let viewer = Visitor::with_role(&test, "viewer", "nigari-viewer");
    assert_contains!(viewer.wait_page("/", &object).body, "1 object<");
    assert_contains!(viewer.get("/?q=classified").body, "Nothing matches");
    for page in ["/", "/graph", "/?q=%3Cimg+src%3Dx%3E", &object, &run] {
        let answer = viewer.get(page);
        assert_contains!(answer.header("content-security-policy"), "default-src 'none'", "frame-ancestors 'none'");
        for hidden in [SECRET, MARKUP, "classified", &other.namespace] {
            assert!(answer.status == 200 && !answer.body.contains(hidden), "{page} has {hidden}:\n{}", answer.body);
        }
    }
    assert_contains!(
        viewer.get(&object).body,
        "<dd>&lt;img src=x&gt;</dd>",
        "<i>sensitive</i>",
        "terraform_data.named["
    );
    assert_contains!(viewer.get(&run).body, "input.note", "<i>sensitive</i>");
    let text = viewer.get(&log);
    assert!(text.header("content-type").starts_with("text/plain") && !text.body.contains(SECRET), "{text:?}");
    let [present, absent] =
        ["classified", "absent"].map(|it| viewer.get(&format!("/terraforms/{}/{it}", other.namespace)));
    assert_eq!((present.status, &present.body), (403, &absent.body));

    // A role that has the objects, but none of the console's subresources.
    let groups = ["infra.contrib.fluxcd.io", "nigari.dev"];
    let rule = json!({"apiGroups": groups, "resources": ["terraforms", "terraformruns"], "verbs": ["get", "list"]});
    let roles = Api::cluster_wide(Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole"));
    roles.create(&test.namespace, json!({"rules": [rule]}));
    let lister = Visitor::with_role(&test, "lister", &test.namespace);
    let (object_page, run_page) = (lister.get(&object).body, lister.get(&run).body);
    assert_contains!(object_page, "get on terraforms/outputs", "get on terraforms/state");
    assert_contains!(run_page, "get on terraformruns/plan", "get on terraformruns/log");
    assert!(!object_page.contains("src=x") && !run_page.contains("input.note"));
    assert_eq!(lister.get(&log).status, 403);
    roles.delete(&test.namespace);

    test.api(Kind::SERVICE_ACCOUNT).delete("viewer");
    wait_for("the session to end with its token", || ensure(viewer.get("/").status == 303, "it goes on"));
}
