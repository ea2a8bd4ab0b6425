//! A runner's pod. It has no owner reference: deleting its object in the foreground would kill an apply.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Capabilities, Container, EmptyDirVolumeSource, EnvVar, LocalObjectReference, Pod, PodSpec, ProjectedVolumeSource,
    SeccompProfile, SecurityContext, ServiceAccountTokenProjection, Volume, VolumeMount, VolumeProjection,
};
use kube::{ResourceExt, core::ObjectMeta};

use crate::{
    api::{
        inputs::Inputs,
        names::{self, LABEL_LIMIT, RUN_LABEL, TERRAFORM_ANNOTATION, TERRAFORM_LABEL},
        pod_template::{RunnerPodMetadata, RunnerPodSpec},
        run::TerraformRun,
        run_status::Stage,
    },
    protocol,
    store::{OWNER_LABEL, owner_id},
};

const USER: i64 = 65532;
const PROGRAM: &str = "/usr/local/bin/nigari";
/// Where the program is put for an image of the user's own.
const GUEST_FOLDER: &str = "/nigari";

/// What the installation adds to every pod.
pub struct Site<'a> {
    pub gateway_url: &'a str,
    pub ca_certificate: &'a str,
    pub pull_policy: &'a str,
    pub pull_secrets: &'a [String],
}

pub fn build(run: &TerraformRun, stage: Stage, inputs: &Inputs, site: &Site) -> Pod {
    let (template, account) = (inputs.module.pod_template.clone(), inputs.module.service_account.clone());
    let mut runner = runner(run, &template.spec, inputs, site);
    let mut volumes = vec![scratch("temp"), scratch("home"), token()];
    let mut init_containers = template.spec.init_containers;
    if let Some(image) = template.spec.image.filter(|image| !image.is_empty() && *image != inputs.runner_image) {
        let program = format!("{GUEST_FOLDER}/nigari");
        let installer = Container {
            name: "install-nigari".into(),
            command: Some(vec![PROGRAM.into(), "install-runner".into(), program.clone()]),
            volume_mounts: Some(vec![mount("nigari-program", GUEST_FOLDER, false)]),
            args: None,
            env: None,
            env_from: None,
            ..runner.clone()
        };
        init_containers.insert(0, installer);
        volumes.push(scratch("nigari-program"));
        runner.volume_mounts.get_or_insert_default().push(mount("nigari-program", GUEST_FOLDER, true));
        (runner.image, runner.command) = (Some(image), Some(vec![program]));
        runner.image_pull_policy = Some("IfNotPresent".into());
    }
    volumes.retain(|ours| template.spec.volumes.iter().all(|theirs| theirs.name != ours.name));
    let pull_secrets = site.pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() });
    let spec = PodSpec {
        containers: vec![runner],
        init_containers: Some(init_containers),
        volumes: Some([volumes, template.spec.volumes].concat()),
        // A second start would find the key bound, and could apply twice if it did not.
        restart_policy: Some("Never".into()),
        termination_grace_period_seconds: run.spec.inputs.limits.grace_seconds.try_into().ok(),
        // With no account of its own the pod has the namespace's `default`, but not its token.
        automount_service_account_token: account.is_none().then_some(false),
        service_account_name: account,
        enable_service_links: Some(false),
        image_pull_secrets: Some(pull_secrets.chain(template.spec.image_pull_secrets).collect()),
        node_selector: Some(template.spec.node_selector),
        affinity: template.spec.affinity,
        tolerations: Some(template.spec.tolerations),
        host_aliases: Some(template.spec.host_aliases),
        priority_class_name: template.spec.priority_class_name,
        ..PodSpec::default()
    };
    Pod { metadata: metadata(run, stage, template.metadata), spec: Some(spec), status: None }
}

fn metadata(run: &TerraformRun, stage: Stage, template: RunnerPodMetadata) -> ObjectMeta {
    let owned = |pairs: &[(&str, &str)]| -> BTreeMap<_, _> {
        pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    };
    let key = run.object_key();
    // The first is what network policies written for tofu-controller select.
    let mut labels = owned(&[("app.kubernetes.io/name", "tf-runner"), ("app.kubernetes.io/managed-by", "nigari")]);
    labels.extend(template.labels);
    labels.extend(owned(&[
        (TERRAFORM_LABEL, &names::shorten(&key.name, LABEL_LIMIT)),
        (RUN_LABEL, &run.name_any()),
        (OWNER_LABEL, &owner_id(&key)),
    ]));
    let mut annotations = template.annotations;
    annotations.extend(owned(&[(TERRAFORM_ANNOTATION, &key.name)]));
    let name = Some(run.next_pod_name(stage));
    ObjectMeta { name, labels: Some(labels), annotations: Some(annotations), ..ObjectMeta::default() }
}

fn runner(run: &TerraformRun, template: &RunnerPodSpec, inputs: &Inputs, site: &Site) -> Container {
    let namespace = run.object_key().namespace;
    let variable = |name: &str, value: &str| EnvVar { name: name.into(), value: Some(value.into()), value_from: None };
    let mut env = vec![variable("HOME", protocol::HOME), variable(protocol::CA_VARIABLE, site.ca_certificate)];
    env.retain(|ours| template.env.iter().all(|theirs| theirs.name != ours.name));
    let mut mounts = vec![
        mount("temp", protocol::TEMP, false),
        mount("home", protocol::HOME, false),
        mount("nigari-token", protocol::TOKEN_FOLDER, true),
    ];
    mounts.retain(|ours| template.volume_mounts.iter().all(|theirs| theirs.mount_path != ours.mount_path));
    let arguments = ["runner", "--gateway", site.gateway_url, "--namespace", &namespace, "--run", &run.name_any()];
    Container {
        name: "tf-runner".into(),
        image: Some(inputs.runner_image.clone()),
        image_pull_policy: Some(site.pull_policy.into()),
        command: Some(vec![PROGRAM.into()]),
        args: Some(arguments.map(Into::into).into()),
        env: Some([env, template.env.clone()].concat()),
        env_from: Some(template.env_from.clone()),
        resources: template.resources.clone(),
        security_context: Some(template.security_context.clone().unwrap_or_else(restricted)),
        volume_mounts: Some([mounts, template.volume_mounts.clone()].concat()),
        // The runner's own output is masked, so its last lines can explain a crash.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    }
}

fn restricted() -> SecurityContext {
    SecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(USER),
        run_as_group: Some(USER),
        read_only_root_filesystem: Some(true),
        allow_privilege_escalation: Some(false),
        capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".into()]) }),
        seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
        ..SecurityContext::default()
    }
}

fn mount(name: &str, path: &str, read_only: bool) -> VolumeMount {
    VolumeMount { name: name.into(), mount_path: path.into(), read_only: Some(read_only), ..VolumeMount::default() }
}

fn scratch(name: &str) -> Volume {
    Volume { name: name.into(), empty_dir: Some(EmptyDirVolumeSource::default()), ..Volume::default() }
}

fn token() -> Volume {
    let (audience, path) = (Some(protocol::AUDIENCE.into()), protocol::TOKEN_FILE.into());
    let token = ServiceAccountTokenProjection { audience, path, expiration_seconds: Some(600) };
    let sources = Some(vec![VolumeProjection { service_account_token: Some(token), ..VolumeProjection::default() }]);
    let projected = Some(ProjectedVolumeSource { sources, ..ProjectedVolumeSource::default() });
    Volume { name: "nigari-token".into(), projected, ..Volume::default() }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(account: Option<&str>, template: Value) -> Value {
        let module = json!({
            "scope": crate::api::git::Scope::new(None, &[]).unwrap(), "targets": [], "readablePlan": "none",
            "backendChosen": false, "serviceAccount": account, "podTemplate": template,
        });
        let inputs =
            json!({"git": {"url": ""}, "commit": "", "module": module, "variables": {}, "runnerImage": "ours"});
        let site =
            Site { gateway_url: "url", ca_certificate: "ca", pull_policy: "Never", pull_secrets: &["site".into()] };
        let mut run = TerraformRun::new("app-1", Default::default());
        run.spec.inputs.limits.grace_seconds = 77;
        json!(build(&run, Stage::Plan, &serde_json::from_value(inputs).unwrap(), &site))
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
