//! The chart, and the manifests that are rendered from it.

use std::fs;

use nigari_tests::chart::{documents, kustomize, render, render_for};
use nigari_tests::process::run;
use nigari_tests::*;

fn of_kind(objects: &[Object], kind: &str) -> Vec<Object> {
    objects.iter().filter(|object| object["kind"] == kind).cloned().collect()
}

fn controller(objects: &[Object]) -> Value {
    of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0].clone()
}

#[test]
fn values_become_flags_that_the_controller_takes() {
    let test = Test::start_without_node();
    let cases = [
        ("allowBreakTheGlass=true", "--allow-break-the-glass"),
        ("policies[0].configMap=base", r#"--policy={"configMap":"base"}"#),
        ("approval[0].minApprovers=2", r#"--approval-floor={"minApprovers":2}"#),
        ("identities[0].user=ada", r#"--person={"user":"ada"}"#),
        ("breakTheGlassPastPolicies=true", "--break-the-glass-past-policies"),
        ("eventsAddress=http://events.test/", "--events-addr=http://events.test/"),
        ("branchPlanner.configMap=flux-system/planner", "--polling-configmap=flux-system/planner"),
        ("runner.engineImage=localhost/own:1", "--engine-image=localhost/own:1"),
        ("notifications[0].type=slack,notifications[0].secretName=s", r#"--notify={"secretName":"s","type":"slack"}"#),
        ("tofuControllerNamespace=tofu", "--tofu-controller-namespace=tofu"),
        ("runner.providersVolume.image.reference=p:1", r#"--providers-volume={"image":{"reference":"p:1"}}"#),
        ("runner.podSecurityContext.fsGroup=7", r#"--runner-pod-security-context={"fsGroup":7}"#),
        ("mirror.registries={a.test,b.test=https://c.test}", "--mirror-registries=a.test,b.test=https://c.test"),
        ("mirror.tofu.releasesURL=https://a.test", "--tofu-releases-url=https://a.test"),
        ("mirror.tofu.indexURL=https://a.test/api.json", "--tofu-index-url=https://a.test/api.json"),
        ("mirror.terraform.releasesURL=https://b.test", "--terraform-releases-url=https://b.test"),
    ];
    let arguments = |values: &[&str]| -> Vec<String> {
        serde_json::from_value(controller(&render(&test.namespace, values).unwrap())["args"].take()).unwrap()
    };
    let (plain, all) = (arguments(&[]), arguments(&cases.map(|(value, _)| value)));
    assert_eq!(all.len(), plain.len() + cases.len());
    cases.iter().for_each(|(_, flag)| assert!(all.iter().any(|it| it == flag), "no {flag} in {all:?}"));
    run(sandbox::program("nigari").args(all).arg("--help"));
    let resources = r#"--runner-resources={"requests":{"cpu":1,"ephemeral-storage":"2Gi","memory":"256Mi"}}"#;
    assert!(arguments(&["runner.resources.requests.cpu=1"]).contains(&resources.into()));
    let peer = "console.peers[0].name=eu,console.peers[0].url=https://eu.test";
    let with_peer = arguments(&[peer, "console.url=https://own.test"]);
    assert!(with_peer.contains(&r#"--console-peer={"name":"eu","url":"https://eu.test"}"#.into()));
    assert_contains!(render(&test.namespace, &[peer]).unwrap_err(), "console.peers needs console.url");
    assert!(arguments(&["mirror.enabled=false"]).contains(&"--mirror-registries=none".into()));
    assert_contains!(render(&test.namespace, &["branchPlanner.configMap=planner"]).unwrap_err(), "configMap");
    let unbound = ["approval[0].minApprovers=2", "admissionPolicy.enabled=false"];
    assert_contains!(render(&test.namespace, &unbound).unwrap_err(), "need admissionPolicy.enabled");
}

#[test]
fn the_controller_names_no_user_unless_it_is_given_one() {
    let test = Test::start_without_node();
    let user = |values: &[&str]| {
        let deployment = &of_kind(&render(&test.namespace, values).unwrap(), "Deployment")[0];
        deployment["spec"]["template"]["spec"]["securityContext"]["runAsUser"].clone()
    };
    assert_eq!([user(&[]), user(&["podSecurityContext.runAsUser=7"])], [json!(null), json!(7)]);
}

#[test]
fn a_ca_bundle_has_one_source_and_only_certificates() {
    let test = Test::start_without_node();
    let refusal = |values: &[&str]| render(&test.namespace, values).unwrap_err();
    let pem = "caBundle.pem=-----BEGIN CERTIFICATE-----";
    assert_contains!(refusal(&[pem, "caBundle.configMap=own"]), "not both");
    assert_contains!(refusal(&[&format!("{pem} -----BEGIN PRIVATE KEY-----")]), "private key");
    assert_contains!(refusal(&["caBundle.pem=ca.crt"]), "caBundle");
    let mut controller = sandbox::program("nigari");
    controller.args(["controller", "--ca-bundle"]).arg(sandbox::in_checkout("LICENSE"));
    assert_contains!(process::try_run(&mut controller).unwrap_err(), "no certificate in PEM");
}

#[test]
fn network_policies_open_a_closed_namespace_and_close_no_open_one() {
    let test = Test::start_without_node();
    let (api, flux) = (test.api(Kind::new("networking.k8s.io/v1", "NetworkPolicy")), &test.namespace);
    let policies = |namespace: &str, value: &str| {
        of_kind(&render(namespace, &[&format!("flux.namespace={flux}"), value]).unwrap(), "NetworkPolicy")
    };
    api.create("egress", json!({"spec": {"podSelector": {}, "policyTypes": ["Egress"]}}));
    api.create("one-pod", json!({"spec": {"podSelector": {"matchLabels": {"app": "other"}}}}));
    assert_eq!(policies("nigari-system", "flux.networkPolicy=auto"), []);
    let asked_for = policies("nigari-system", "networkPolicy.enabled=true");

    api.create("closed", json!({"spec": {"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}]}]}}));
    assert_eq!(policies("nigari-system", "flux.networkPolicy=false"), []);
    let [to_flux] = &policies("nigari-system", "eventsAddress=http://events.test/")[..] else { panic!("not one") };
    let to_flux = api.create(to_flux.name(), to_flux.0.clone());
    assert_contains!(to_flux["spec"]["podSelector"], "source-controller", "notification-controller");
    let installed = Api::namespaced(Kind::DEPLOYMENT, sandbox::CONTROLLER_NAMESPACE).get("nigari");
    let labels = &installed["spec"]["template"]["metadata"]["labels"];
    let selects_controller = |selector: &Value| {
        selector["matchLabels"].as_object().unwrap().iter().all(|(key, value)| labels[key] == *value)
    };
    let [peer] = &to_flux["spec"]["ingress"][0]["from"].as_array().unwrap()[..] else { panic!("not one peer") };
    assert!(selects_controller(&peer["podSelector"]));
    assert_eq!(peer["namespaceSelector"]["matchLabels"], json!({"kubernetes.io/metadata.name": "nigari-system"}));

    let [gateway] = &policies(flux, "flux.networkPolicy=auto")[..] else { panic!("not one") };
    assert_eq!(Vec::from_iter(asked_for.iter().map(|policy| &policy["spec"])), [&gateway["spec"]]);
    let gateway = api.create(gateway.name(), gateway.0.clone());
    assert!(selects_controller(&gateway["spec"]["podSelector"]));
    assert_contains!(gateway["spec"]["ingress"][0], "nigari.dev/run", "9443");
    assert_contains!(gateway["spec"]["ingress"][1], "9292");
}

#[test]
fn the_controller_may_impersonate_only_what_the_consoles_provider_needs() {
    const PROVIDER: &str = "console.url=https://a.test,console.oidc.issuerURL=https://b.test";
    const GROUPS: &str = "console.oidc.groupsClaim=groups";
    let granted = |values: &[&str]| {
        let objects = render_for("client", "nigari-system", values)?;
        let rules = objects.iter().flat_map(|object| object["rules"].as_array().into_iter().flatten());
        let rules = rules.filter(|rule| rule["verbs"].to_string().contains("impersonate"));
        Ok::<_, String>(Value::from_iter(rules.map(|rule| json!([rule["resources"][0], rule["resourceNames"]]))))
    };
    assert_eq!(granted(&[]).unwrap(), json!([]));
    assert_eq!(granted(&[PROVIDER]).unwrap(), json!([["users", null]]));
    assert_eq!(granted(&[PROVIDER, GROUPS]).unwrap(), json!([["groups", null], ["users", null]]));
    let confined = [PROVIDER, GROUPS, "watchNamespaces={a}", "console.oidc.allowedGroups={ops}"];
    assert_contains!(granted(&confined).unwrap_err(), "console.oidc.allowedUsers");
    let listed = [&confined[..], &["console.oidc.allowedUsers={*}"]].concat();
    assert_eq!(granted(&listed).unwrap(), json!([["groups", ["ops"]], ["users", null]]));
    let arguments = controller(&render_for("client", "nigari-system", &listed).unwrap())["args"].take();
    assert_contains!(arguments, "--oidc-allowed-group=ops");
}

#[test]
fn an_overlay_of_the_rendered_manifests_sets_both_images_and_applies() {
    let (test, folder) = (Test::start_without_node(), tempfile::tempdir().unwrap());
    let overlay = json!({
        "resources": ["deploy/nigari", "deploy/flux"],
        "images": [{"name": "registry.example.com/nigari", "newName": "localhost/mine", "newTag": "7"}],
    });
    let yaml = kustomize(overlay, folder.path());
    assert!(!yaml.contains("registry.example.com") && !yaml.contains("helm.sh/hook"));
    let objects = documents(&yaml);
    let container = controller(&objects);
    assert_eq!([&container["image"], &container["env"][0]["value"]], ["localhost/mine:7"; 2]);
    let crds = of_kind(&objects, "CustomResourceDefinition");
    assert_eq!(crds.len(), 4);
    crds.iter().for_each(|crd| assert_contains!(crd["metadata"]["annotations"], "prune\":\"disabled", "Delete=false"));

    let file = folder.path().join("all.yaml");
    fs::write(&file, yaml.replace("namespace: flux-system", &format!("namespace: {}", test.namespace))).unwrap();
    let apply = ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "--filename"];
    assert_eq!(run(sandbox::program("kubectl").args(apply).arg(file)).lines().count(), objects.len());
}
