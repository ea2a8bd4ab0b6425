//! A set in the console and at the command line, and the console's peers in a browser.

use nigari_forges::TestForge;
use nigari_tests::console::Visitor;
use nigari_tests::forge::{Gitea, propose};
use nigari_tests::*;

const ENVIRONMENT: &str = "module \"app\" {\n  source = \"../../modules/app\"\n}\n";

fn sign_in(browser: &mut Browser, test: &Test, account: &str, address: &str) {
    browser.open(address);
    browser.fill("#bearer", &test.token_of(account));
    browser.click("button.primary");
}

/// The fields of a stage's form, as a browser would send them with every plan selected.
fn form_of(page: &str) -> Vec<(&str, &str)> {
    let field = |rest| -> Option<(&str, &str)> {
        let (name, rest) = str::split_once(rest, "\" value=\"")?;
        Some((name, rest.split('"').next()?))
    };
    page.split_once("<main").unwrap().1.split(" name=\"").skip(1).filter_map(field).collect()
}

#[test]
fn a_release_manager_follows_a_commit_from_its_pull_request_to_prod_and_finds_it_in_the_history() {
    let (test, gate) = (Test::start(), Gate::opened());
    let shared = |size: &str, trigger| module::output(size) + &gate.in_apply("server", trigger);
    let folders = ["dev", "staging", "prod-eu", "prod-us"].map(|name| format!("envs/{name}/main.tf"));
    let (first, files) = (shared("t3.small", "1"), folders.each_ref().map(|path| (path.as_str(), ENVIRONMENT)));
    let forge = Gitea::new(&test, &[&files[..], &[("modules/app/main.tf", &first)]].concat());
    test.secret("forge", json!(forge.secret_data()));
    let stage =
        |name: &str| json!({"name": name, "folders": [format!("envs/{name}*")], "requireApproval": name == "prod"});
    let spec = json!({
        "git": {"url": forge.clone_url(), "ref": {"branch": "main"}, "interval": "1s", "secretRef": {"name": "forge"}},
        "folders": ["envs/*"],
        "stages": (["dev", "staging", "prod"].map(stage)),
        "template": {"spec": {
            "interval": "1h", "approvePlan": "auto",
            "branchPlanner": {"enabled": true, "provider": "gitea", "inheritIdentity": true},
        }},
    });
    test.api(Kind::SET).create("infra", json!({"spec": spec}));
    let (mut browser, manager) = (Browser::start(), Visitor::with_role(&test, "ada", "nigari-approver"));
    let set_page = format!("/sets/{}/infra", test.namespace);
    let [eu, us] = ["eu", "us"].map(|region| test.existing(&format!("infra.envs.prod-{region}")));

    // The first commit: neither front end approves a plan that it did not show.
    manager.wait_page(&set_page, "Review 2 plans of prod");
    let (review, old) = (format!("{set_page}/stages/prod"), us.wait_plan(""));
    assert_contains!(
        test.cli("describe infra").ok(),
        "3. prod  Needs approval",
        "nigari approve -l nigari.dev/set=infra,"
    );
    for command in ["logs infra", "state list infra"] {
        assert_contains!(test.cli(command).exits(1), "infra is a set", "infra.envs.dev, infra.envs.staging");
    }
    assert_eq!(test.cli("plan infra -o json").json()[1]["planId"], *old);
    let (shown, asked) = (manager.get(&review).body, test.cli_on_terminal("approve infra").until("these 2 plans"));
    test.cli("replan infra.envs.prod-us").ok();
    assert_contains!(manager.post(&review, &form_of(&shown)).body, "No plan was approved");
    assert_contains!(asked.type_in("y\n").exits(1), "Nothing was approved");
    assert_contains!(test.cli(&format!("approve infra --plan-id {old}")).exits(1), "no waiting plan has the id");
    assert!([&eu, &us].iter().flat_map(|it| it.runs()).all(|run| run["spec"]["approval"].is_null()));
    let shown = manager.get(&review).body;
    let mut only_eu = form_of(&shown);
    only_eu.retain(|(name, _)| !name.contains("prod-us"));
    let double_click = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| manager.post(&review, &only_eu).status)).map(|click| click.join().unwrap())
    });
    assert_eq!(double_click, [303; 2]);
    let approved = test.cli("approve -l nigari.dev/stage=prod --yes --wait").ok();
    assert!(approved.contains("prod-us: Applied") && !approved.contains("prod-eu"), "{approved}");
    eu.wait_ready();

    let pull = propose(&forge, "larger", &[("modules/app/main.tf", &shared("t3.large", "2"))]);
    sign_in(&mut browser, &test, "ada", "http://console.test/");
    browser.click("#sets a.name");
    browser.wait_text("#pull-requests", "Change the module");
    browser.click("#pull-requests .inline a");
    browser.wait_text("#title", &format!("preview of #{pull}"));
    browser.wait_text("#title", "Change the module by ");
    browser.audit("preview");
    let preview = browser.evaluate("location.pathname");
    browser.choose("Set infra");

    gate.close();
    let commit = forge.merge(pull);
    browser.wait_text("#stage-dev", "Running");
    browser.wait_text("#verdict", &format!("#{pull}"));
    browser.wait_text("#stage-prod", &format!("Commit {commit:.8} comes here once the stage dev is Ready"));
    assert_eq!(test.cli("get infra").ok().matches("Waiting").count(), 3);
    assert_contains!(manager.get("/?standing=waiting").body, "infra.envs.staging");
    browser.audit("set-in-dev");
    browser.choose("Fleet");
    browser.audit("fleet-with-a-set");
    browser.choose("infra.envs.staging");
    browser.wait_text("#verdict", "comes here once the stage dev is Ready");
    browser.choose("See the stages");
    gate.open();
    browser.wait_text("#stage-staging", &format!("At main@{commit:.8}"));
    browser.wait_text("#stage-prod", "Review 2 plans of prod");
    browser.audit("set-in-prod");
    browser.choose("Review 2 plans of prod");
    browser.wait_text("main", "t3.large");
    browser.audit("stage");
    browser.choose("Approve the selected plans");
    browser.wait_text("#verdict", "Every stage is Ready");
    [&eu, &us].iter().for_each(|object| drop(object.wait_applied(&commit)));

    browser.choose("History of prod");
    browser.wait_text("h1", "4 changes to 2 objects");
    let history = browser.evaluate("document.querySelector('table').innerText");
    assert_contains!(history, &commit[..8], &format!("#{pull}"), ":ada", "infra.envs.prod-us");
    assert!(!history.to_string().contains("envs.dev"));
    browser.audit("all-history");

    // From the fleet, a resource's object is two steps away.
    let found = test.cli("find module.app.terraform_data.value -o json").json();
    let resource = found.as_array().unwrap().iter().find(|it| it["name"] == "infra.envs.prod-eu").unwrap();
    browser.choose("Fleet");
    browser.fill("#search", resource["id"].as_str().unwrap());
    browser.click("form[role=search] button");
    browser.wait_text("h1", "One resource matches");
    browser.audit("found-resource");
    browser.click("#resources a.name");
    browser.wait_text("h1", "infra.envs.prod-eu");

    let records = test.cli("history infra -l nigari.dev/stage=prod --action apply --since 7d -o json").json();
    assert_eq!(records.as_array().unwrap().len(), 4);
    // The link in the pull request's comment outlasts the preview.
    assert_eq!(manager.wait_page(preview.as_str().unwrap(), "is not kept").status, 200);
    assert_contains!(manager.get("/history?label=a+b").body, "is no selector");
    let outsider = Visitor::with_role(&test.another_namespace(), "eve", "nigari-viewer");
    assert!(!outsider.get(&format!("/history?namespace={}", test.namespace)).body.contains("infra"));
    assert_eq!([&set_page, &review].map(|page| outsider.get(page).status), [403; 2]);

    assert_eq!(test.cli("suspend infra").ok().matches("Suspended").count(), 4);
    assert_contains!(test.cli("outputs infra").ok(), "# infra.envs.prod-eu");
    assert_contains!(test.cli("runs -l nigari.dev/stage=dev").ok(), "infra.envs.dev-2");
    assert_eq!(test.cli("tree infra").ok().lines().count(), 4);

    // An open page loses its content with the right to see it.
    browser.open(&format!("http://console.test{set_page}"));
    let bindings = test.api(Kind::ROLE_BINDING);
    bindings.list().iter().for_each(|binding| bindings.delete(binding.name()));
    browser.wait_text("main", "you may no longer see it");
    assert_eq!(browser.evaluate("document.querySelectorAll('main a').length"), 0);
    assert_contains!(
        test.cli("delete set/infra --yes --wait").ok(),
        "keeps its infrastructure",
        "The set",
        "is deleted"
    );
}

/// The console is its own peer here, because the sandbox has one cluster. `tests/api/peers.rs` has two.
#[test]
fn alone_a_person_connects_a_peer_in_a_browser() {
    const URL: &str = "http://nigari-console.nigari-system.svc.cluster.local";
    let test = Test::start_alone();
    let repo = test.repo(&[("main.tf", &module::output("one"))]);
    test.terraform("infrastructure.environments.staging", &repo, json!({})).wait_plan("");
    let parent = json!([{"name": "infrastructure.environments.staging"}]);
    test.terraform("infrastructure.environments.production", &repo, json!({"dependsOn": parent}));
    Visitor::with_role(&test, "ada", "nigari-viewer");
    let values = [
        &format!("console.url={URL}"),
        &format!("console.peers[0].name=eu,console.peers[0].url={URL},console.peers[0].allowHTTP=true"),
        "console.peers[1].name=us,console.peers[1].url=https://us.test",
    ];
    let mut browser = Browser::start();
    test.with_values(&values, || {
        wait_for("the replicas with no peers to go", || {
            ensure(!kube::controller_pods().iter().any(kube::is_going), "one still answers")
        });
        sign_in(&mut browser, &test, "ada", &format!("{URL}/graph"));
        browser.wait_text("#graph .canvas", "");
        browser.audit("graph-of-long-names");
        browser.open(&format!("{URL}/peers/grant?console=https://other.test&challenge={}", "0".repeat(64)));
        browser.wait_text("h1", "Show this fleet in another console?");
        browser.audit("peer-question");
        browser.choose("Do not allow");
        browser.choose("Connect eu");
        browser.wait_text("#cluster-eu", "Review the plan");
        browser.wait_text("#cluster-us", "Not connected");
        browser.audit("fleet-with-peers");
    });
}
