//! A runner's pod. The pod has no owner reference: deleting its object in the foreground would kill an apply.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{LimitRange, ResourceRequirements};
use kube::ResourceExt;
use nigari_api::{
    local_plans::LOCAL_PLAN_LABEL,
    names::{
        self, LABEL_LIMIT, PULL_REQUEST_LABEL, RUN_LABEL, RUNNER_CONTAINER, TERRAFORM_ANNOTATION, TERRAFORM_LABEL,
    },
    pod_template::{RunnerPodMetadata, RunnerPodSpec},
    run::TerraformRun,
    run_status::Stage,
};
use nigari_model::{inputs::Inputs, pod_inputs};
use nigari_store::{OWNER_LABEL, owner_id};
use serde_json::{Map, Value, json};

use super::{resources, security_context};

const PROGRAM: &str = "/usr/local/bin/nigari";
/// Where the program is put for an image of the user's own.
const GUEST_FOLDER: &str = "/nigari";
/// These ask Istio and Linkerd for a native sidecar, which is stopped after the runner. Any other sidecar ends soon
/// after the pod is told to stop, and would cut off a runner that still has state to save.
const NATIVE_SIDECAR_ANNOTATIONS: [&str; 3] = [
    "sidecar.istio.io/nativeSidecar",
    "config.alpha.linkerd.io/proxy-enable-native-sidecar",
    "config.beta.linkerd.io/proxy-enable-native-sidecar",
];

/// What the installation adds to every pod.
pub struct PodDefaults<'a> {
    pub gateway_url: &'a str,
    pub ca_certificate: &'a str,
    pub pull_policy: &'a str,
    pub pull_secrets: &'a [String],
    pub proxy: Vec<(String, String)>,
    pub providers_volume: Option<&'a Value>,
    pub resources: &'a ResourceRequirements,
    pub security_context: &'a Map<String, Value>,
    /// The LimitRanges of the pod's namespace.
    pub limit_ranges: &'a [LimitRange],
}

/// Builds the pod as JSON, since the template may have fields that are newer than the Rust types.
pub fn build(run: &TerraformRun, stage: Stage, inputs: &Inputs, defaults: &PodDefaults) -> Value {
    let template = &pod_inputs::with_copies_of_overrides(&inputs.module.pod_template.spec);
    let account = &inputs.module.service_account;
    let (mut volumes, mut init_containers) = (vec![scratch("temp"), scratch("home"), token()], Vec::new());
    let mut mounts = vec![
        mount("temp", nigari_protocol::TEMP, false),
        mount("home", nigari_protocol::HOME, false),
        mount("nigari-token", nigari_protocol::TOKEN_FOLDER, true),
    ];
    if let Some(mut volume) = defaults.providers_volume.cloned() {
        volume["name"] = json!("nigari-providers");
        volumes.push(volume);
        mounts.push(mount("nigari-providers", nigari_protocol::UNPACKED_PROVIDERS, true));
    }
    let mut runner = container(template, inputs, defaults);
    if let Some(image) = template.image.as_ref().filter(|image| **image != inputs.runner_image) {
        let (program, mut installer) = (format!("{GUEST_FOLDER}/nigari"), runner.clone());
        installer["name"] = json!("install-nigari");
        installer["command"] = json!([PROGRAM, "install-runner", program]);
        installer["volumeMounts"] = json!([mount("nigari-program", GUEST_FOLDER, false)]);
        init_containers.push(installer);
        volumes.push(scratch("nigari-program"));
        mounts.push(mount("nigari-program", GUEST_FOLDER, true));
        json_patch::merge(
            &mut runner,
            &json!({"image": image, "command": [program], "imagePullPolicy": "IfNotPresent"}),
        );
    }
    let namespace = run.object_key().namespace;
    runner["args"] =
        json!(["runner", "--gateway", defaults.gateway_url, "--namespace", namespace, "--run", run.name_any()]);
    runner["env"] = overridden(environment(run, stage, template, defaults), "name", json!(template.env));
    runner["envFrom"] = json!(template.env_from);
    runner["volumeMounts"] = overridden(mounts, "mountPath", json!(template.volume_mounts));
    let pull_secrets = defaults.pull_secrets.iter().map(|name| json!({"name": name})).collect();
    let spec = json!({
        "containers": [runner],
        "initContainers": overridden(init_containers, "name", json!(template.init_containers)),
        "volumes": overridden(volumes, "name", json!(template.volumes)),
        // A restarted runner would find a key bound already, and without that check could apply twice.
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": run.spec.inputs.limits.grace_seconds,
        // With no ServiceAccount of its own the pod has the namespace's `default`, but not that account's token.
        "automountServiceAccountToken": account.is_none().then_some(false),
        "serviceAccountName": account,
        "enableServiceLinks": false,
        "securityContext": defaults.security_context,
        "imagePullSecrets": overridden(pull_secrets, "name", json!(template.image_pull_secrets)),
        "nodeSelector": template.node_selector,
        "affinity": template.affinity,
        "tolerations": template.tolerations,
        "hostAliases": template.host_aliases,
        "priorityClassName": template.priority_class_name,
    });
    let metadata = metadata(run, stage, inputs.module.pod_template.metadata.clone());
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

/// The entries of `defaults` whose `key` is not in `overrides`, followed by `overrides`.
fn overridden(mut defaults: Vec<Value>, key: &str, overrides: Value) -> Value {
    let overrides = if let Value::Array(overrides) = overrides { overrides } else { Vec::new() };
    defaults.retain(|default| overrides.iter().all(|other| other[key] != default[key]));
    [defaults, overrides].concat().into()
}

fn metadata(run: &TerraformRun, stage: Stage, template: RunnerPodMetadata) -> Value {
    let owned = |pairs: &[(&str, &str)]| -> BTreeMap<_, _> {
        pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    };
    let key = run.object_key();
    // Network policies that were written for tofu-controller select the first two labels.
    let mut labels = owned(&[
        ("app.kubernetes.io/name", "tf-runner"),
        ("infra.contrib.fluxcd.io/terraform", &key.namespace),
        ("app.kubernetes.io/managed-by", "nigari"),
    ]);
    labels.extend(template.labels);
    labels.extend(owned(&[
        (TERRAFORM_LABEL, &names::shorten(&key.name, LABEL_LIMIT)),
        (RUN_LABEL, &run.name_any()),
        (OWNER_LABEL, &owner_id(&key)),
    ]));
    for label in [PULL_REQUEST_LABEL, LOCAL_PLAN_LABEL] {
        labels.remove(label);
        labels.extend(run.labels().get(label).map(|number| (label.into(), number.clone())));
    }
    let mut annotations = owned(&[("kubectl.kubernetes.io/default-container", RUNNER_CONTAINER)]);
    if NATIVE_SIDECAR_ANNOTATIONS.iter().all(|name| !template.annotations.contains_key(*name)) {
        annotations.extend(owned(&NATIVE_SIDECAR_ANNOTATIONS.map(|name| (name, "true"))));
    }
    annotations.extend(template.annotations);
    annotations.extend(owned(&[(TERRAFORM_ANNOTATION, &key.name)]));
    json!({"name": run.next_pod_name(stage), "labels": labels, "annotations": annotations})
}

fn environment(run: &TerraformRun, stage: Stage, template: &RunnerPodSpec, defaults: &PodDefaults) -> Vec<Value> {
    let (name, namespace) = (run.next_pod_name(stage), run.object_key().namespace);
    let own = [
        ("HOME", nigari_protocol::HOME),
        ("POD_NAME", &name),
        ("POD_NAMESPACE", &namespace),
        (nigari_protocol::CA_VARIABLE, defaults.ca_certificate),
    ];
    // The template's variable wins, in upper or lower case.
    let proxy =
        defaults.proxy.iter().filter(|(name, _)| template.env.iter().all(|it| !it.name.eq_ignore_ascii_case(name)));
    let all = own.into_iter().chain(proxy.map(|(name, value)| (name.as_str(), value.as_str())));
    all.map(|(name, value)| json!({"name": name, "value": value})).collect()
}

/// What the runner and its installer share.
fn container(template: &RunnerPodSpec, inputs: &Inputs, defaults: &PodDefaults) -> Value {
    let restricted = || security_context::for_container(defaults.security_context);
    json!({
        "name": RUNNER_CONTAINER,
        "image": inputs.runner_image,
        "imagePullPolicy": defaults.pull_policy,
        "command": [PROGRAM],
        "resources": resources::for_runner(template.resources.as_ref(), defaults.resources, defaults.limit_ranges),
        "securityContext": template.security_context.as_ref().map_or_else(restricted, |own| json!(own)),
        // The runner's own output is masked, so its last lines can explain a crash.
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}

fn mount(name: &str, path: &str, read_only: bool) -> Value {
    json!({"name": name, "mountPath": path, "readOnly": read_only})
}

fn scratch(name: &str) -> Value {
    json!({"name": name, "emptyDir": {}})
}

fn token() -> Value {
    let token =
        json!({"audience": nigari_protocol::AUDIENCE, "path": nigari_protocol::TOKEN_FILE, "expirationSeconds": 600});
    let field = format!("metadata.annotations['{}']", super::gateway_ca::ANNOTATION);
    let new_ca = json!({"items": [{"path": nigari_protocol::NEW_CA_FILE, "fieldRef": {"fieldPath": field}}]});
    json!({"name": "nigari-token", "projected": {"sources": [{"serviceAccountToken": token}, {"downwardAPI": new_ca}]}})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::options::volume_source;

    fn pod(account: Option<&str>, template: Value) -> Value {
        let module = json!({
            "scope": nigari_model::spec::git::Scope::new(None, &[]).unwrap(), "targets": [], "readablePlan": "none",
            "backend": "Declared", "varFiles": [], "upgrade": false, "webhooks": [], "healthChecks": [],
            "inventory": false, "serviceAccount": account, "podTemplate": template,
        });
        let source = json!({"artifact": {"url": "", "revision": ""}});
        let proxy = ["HTTPS_PROXY", "https_proxy"].map(|name| (name.into(), "site".into())).into();
        let inputs = json!({"source": source, "module": module, "supplies": {}, "extras": {}, "runnerImage": "ours"});
        let defaults = PodDefaults {
            gateway_url: "url",
            ca_certificate: "ca",
            pull_policy: "Never",
            pull_secrets: &["site".into()],
            proxy,
            providers_volume: Some(&json!({"image": {"reference": "providers"}})),
            resources: &ResourceRequirements::default(),
            security_context: &Map::new(),
            limit_ranges: &[],
        };
        let mut run = TerraformRun::new("app-1", Default::default());
        run.spec.inputs.limits.grace_seconds = 77;
        build(&run, Stage::Plan, &serde_json::from_value(inputs).unwrap(), &defaults)
    }

    #[test]
    fn a_pod_has_no_identity_unless_it_is_given_one() {
        let (plain, named) = (pod(None, json!({})), pod(Some("deployer"), json!({})));
        assert_eq!(plain["spec"]["automountServiceAccountToken"], false);
        assert_eq!(
            (&plain["spec"]["initContainers"], &plain["metadata"]["ownerReferences"]),
            (&json!([]), &Value::Null)
        );
        assert_eq!(plain["spec"]["terminationGracePeriodSeconds"], 77);
        assert_eq!(named["spec"]["serviceAccountName"], "deployer");
        assert_eq!(named["spec"]["automountServiceAccountToken"], Value::Null);
    }

    #[test]
    fn the_installations_providers_are_mounted_read_only() {
        let spec = &pod(None, json!({}))["spec"];
        assert_eq!(spec["volumes"][3], json!({"name": "nigari-providers", "image": {"reference": "providers"}}));
        assert_eq!(spec["containers"][0]["volumeMounts"][3], mount("nigari-providers", "/nigari-providers", true));
        assert!(["[]", "{}", r#"{"name": "x"}"#].iter().all(|wrong| volume_source(wrong).is_err()));
    }

    #[test]
    fn the_controllers_proxy_is_used_unless_the_template_has_its_own() {
        let proxies = |template| {
            let mut env = pod(None, template)["spec"]["containers"][0]["env"].as_array().unwrap().clone();
            env.retain(|variable| variable["name"].as_str().unwrap().eq_ignore_ascii_case("https_proxy"));
            Vec::from_iter(env.iter().map(|variable| variable["value"].clone()))
        };
        assert_eq!(proxies(json!({})), ["site", "site"]);
        assert_eq!(proxies(json!({"spec": {"env": [{"name": "HTTPS_PROXY", "value": "own"}]}})), ["own"]);
    }

    #[test]
    fn a_mesh_is_asked_for_a_native_sidecar_unless_the_template_says_which_kind() {
        let asked = |template| {
            let pod = pod(None, template);
            NATIVE_SIDECAR_ANNOTATIONS.map(|name| pod["metadata"]["annotations"][name] == "true")
        };
        assert_eq!(asked(json!({})), [true; 3]);
        assert_eq!(asked(json!({"metadata": {"annotations": {NATIVE_SIDECAR_ANNOTATIONS[1]: "false"}}})), [false; 3]);
    }

    #[test]
    fn every_field_of_the_template_reaches_the_pod() {
        let of_container = json!({
            "image": "theirs", "env": [{"name": "A", "value": "1"}], "envFrom": [{"secretRef": {"name": "cloud"}}],
            "resources": {"limits": {"cpu": "1"}}, "securityContext": {"runAsUser": 7},
            "volumeMounts": [{"name": "v", "mountPath": "/v"}],
        });
        let of_pod = json!({
            "imagePullSecrets": [{"name": "pull"}], "volumes": [{"name": "v"}], "initContainers": [{"name": "first"}],
            "nodeSelector": {"a": "b"}, "affinity": {"nodeAffinity": {}}, "tolerations": [{"key": "k"}],
            "hostAliases": [{"ip": "192.0.2.1"}], "priorityClassName": "high",
        });
        let mut spec = of_container.clone();
        json_patch::merge(&mut spec, &of_pod);
        let metadata = json!({"labels": {"l": "1", RUN_LABEL: "forged"}, "annotations": {"a": "2"}});
        let pod = pod(None, json!({"metadata": metadata, "spec": spec}));
        for (given, made) in [(&of_container, &pod["spec"]["containers"][0]), (&of_pod, &pod["spec"])] {
            for (name, value) in given.as_object().unwrap() {
                let is_there = made[name].as_array().map_or(made[name] == *value, |all| all.contains(&value[0]));
                assert!(is_there, "{name} is {}", made[name]);
            }
        }
        let (labels, annotations) = (&pod["metadata"]["labels"], &pod["metadata"]["annotations"]);
        assert_eq!([&labels["l"], &labels[RUN_LABEL], &annotations["a"]], ["1", "app-1", "2"]);
        assert_eq!(pod["spec"]["initContainers"][0]["image"], "ours");
        assert_eq!(pod["spec"]["imagePullSecrets"][0]["name"], "site");
    }
}
