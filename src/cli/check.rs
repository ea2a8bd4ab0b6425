//! `nigari check` and `nigari version`.

use anyhow::{Context, Result};
use k8s_openapi::{
    api::{
        admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
        apps::v1::Deployment,
        coordination::v1::Lease,
        core::v1::ConfigMap,
        discovery::v1::EndpointSlice,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{Api, ResourceExt, api::ListParams};

use super::{
    Exit,
    cluster::{Cluster, Flags},
    migrate::is_live,
    view::{self, BOLD, GREEN, Page, RED, YELLOW, plain},
};
use crate::api::{self, crd, names::PAUSE_CONFIG_MAP, upstream};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The chart's name for the Deployment and the Service.
const NAME: &str = "nigari";
const POLICY: &str = "nigari-signed-by-caller";
const LEADER_LEASE: &str = "nigari-leader";

enum Finding {
    Good(String),
    /// It works, but perhaps not as is wanted.
    Odd(String),
    Bad(String),
}

use Finding::{Bad, Good, Odd};

pub async fn run(cluster: &Cluster) -> Result<Exit> {
    let findings = [
        ("CRDs", crds(cluster).await),
        ("Controller", controller(cluster).await),
        ("Leader", leader(cluster).await),
        ("Gateway", gateway(cluster).await),
        ("Admission policy", policy(cluster).await),
        ("Pause", pause(cluster).await),
        ("tofu-controller", predecessor(cluster).await),
    ];
    let (mut rows, mut exit) = (Vec::new(), Exit::Done);
    for (subject, finding) in findings {
        let (style, word, text) = match finding {
            Ok(Good(text)) => (GREEN, "ok", text),
            Ok(Odd(text)) => (YELLOW, "warning", text),
            Ok(Bad(text)) => {
                exit = Exit::Failed;
                (RED, "failed", text)
            }
            Err(kube::Error::Api(status)) if status.code == 403 => {
                exit = exit.max(Exit::WaitsForPerson);
                (YELLOW, "unknown", status.message)
            }
            Err(error) => return Err(error.into()),
        };
        rows.push(vec![(style, word.into()), (BOLD, subject.into()), plain(text)]);
    }
    Page::default().table("", &[], rows).show()?;
    Ok(exit)
}

async fn crds(cluster: &Cluster) -> kube::Result<Finding> {
    const ADVICE: &str = "run `kubectl apply --server-side --force-conflicts -f crds/`";
    for ours in [crd::terraform(), crd::terraform_run()] {
        let name = ours["metadata"]["name"].as_str().unwrap_or_default();
        let Some(installed) = Api::<CustomResourceDefinition>::all(cluster.client()).get_opt(name).await? else {
            return Ok(Bad(format!("{name} is not installed: {ADVICE}")));
        };
        for version in ours["spec"]["versions"].as_array().into_iter().flatten() {
            let theirs = installed.spec.versions.iter().find(|it| it.name == version["name"]).map(|it| &it.schema);
            let theirs = serde_json::json!(theirs);
            if let Some(field) = crd::missing_field(&version["schema"]["openAPIV3Schema"], &theirs["openAPIV3Schema"]) {
                return Ok(Bad(format!("{name} lacks {field}, so it is tofu-controller's or older: {ADVICE}")));
            }
        }
    }
    Ok(Good(format!("They have every field of nigari {VERSION}")))
}

fn home(cluster: &Cluster) -> &str {
    &cluster.flags.controller_namespace
}

fn not_installed(cluster: &Cluster) -> String {
    format!("namespace {} has no Deployment {NAME}: install nigari, or give --controller-namespace", home(cluster))
}

fn version_of(deployment: &Deployment) -> &str {
    deployment.labels().get("app.kubernetes.io/version").map_or("of unknown version", String::as_str)
}

async fn controller(cluster: &Cluster) -> kube::Result<Finding> {
    let Some(deployment) = cluster.desk.api::<Deployment>(home(cluster)).get_opt(NAME).await? else {
        return Ok(Bad(format!("The {}", not_installed(cluster))));
    };
    let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let ready = deployment.status.as_ref().and_then(|status| status.ready_replicas).unwrap_or_default();
    let (count, version) = (format!("{ready} of {wanted} replicas ready"), version_of(&deployment));
    let look = format!("see `kubectl describe pods -n {}`", home(cluster));
    Ok(match ready {
        0 => Bad(format!("{count}: {look}")),
        _ if ready < wanted => Odd(format!("{count}: {look}")),
        _ if version != VERSION => Odd(format!("{count}, but it is {version} and this program is {VERSION}")),
        _ => Good(format!("{count}, version {version}")),
    })
}

async fn leader(cluster: &Cluster) -> kube::Result<Finding> {
    let lease = cluster.desk.api::<Lease>(home(cluster)).get_opt(LEADER_LEASE).await?;
    Ok(match lease.filter(|lease| is_live(lease, api::now())).and_then(|lease| lease.spec?.holder_identity) {
        Some(holder) => Good(format!("{holder} leads")),
        None => Bad(format!("No replica is renewing the Lease {LEADER_LEASE}: see `nigari logs`")),
    })
}

async fn gateway(cluster: &Cluster) -> kube::Result<Finding> {
    let of_service = ListParams::default().labels(&format!("kubernetes.io/service-name={NAME}"));
    let slices = serde_json::json!(cluster.desk.api::<EndpointSlice>(home(cluster)).list(&of_service).await?.items);
    let endpoints = slices.as_array().into_iter().flatten().filter_map(|slice| slice["endpoints"].as_array()).flatten();
    Ok(match endpoints.filter(|endpoint| endpoint["conditions"]["ready"] != false).count() {
        0 => Bad(format!("The Service {NAME} has no ready endpoint, so runners cannot start or save state")),
        count => Good(format!("Ready endpoints: {count}")),
    })
}

async fn policy(cluster: &Cluster) -> kube::Result<Finding> {
    let policy = Api::<ValidatingAdmissionPolicy>::all(cluster.client()).get_metadata_opt(POLICY).await?;
    let binding = Api::<ValidatingAdmissionPolicyBinding>::all(cluster.client()).get_metadata_opt(POLICY).await?;
    Ok(match policy.zip(binding) {
        Some(_) => Good("Approvals bear their author's name".into()),
        None => Odd("An approver can sign with any name: set the chart value admissionPolicy.enabled".into()),
    })
}

async fn pause(cluster: &Cluster) -> kube::Result<Finding> {
    let home = home(cluster);
    Ok(match cluster.desk.api::<ConfigMap>(home).get_opt(PAUSE_CONFIG_MAP).await? {
        Some(_) => {
            Odd(format!("All applies are paused. To go on: kubectl delete configmap {PAUSE_CONFIG_MAP} -n {home}"))
        }
        None => Good("Applies are not paused".into()),
    })
}

async fn predecessor(cluster: &Cluster) -> kube::Result<Finding> {
    let by_name = ListParams::default().fields(&format!("metadata.name={}", upstream::LEADER_LEASE));
    let leases = Api::<Lease>::all(cluster.client()).list(&by_name).await?;
    Ok(match leases.iter().find(|lease| is_live(lease, api::now())).and_then(ResourceExt::namespace) {
        Some(namespace) => Bad(format!("It is still running in {namespace}: stop it, as `nigari migrate` describes")),
        None => Good("It is not running".into()),
    })
}

pub async fn version(flags: Flags, only_client: bool) -> Result<()> {
    view::say(format!("Client: {VERSION}"))?;
    if only_client {
        return Ok(());
    }
    let of_controller = async |cluster: &Cluster| {
        let deployment = cluster.desk.api::<Deployment>(home(cluster)).get_opt(NAME).await?;
        let deployment = deployment.with_context(|| not_installed(cluster))?;
        let pod = deployment.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
        let image = pod.and_then(|pod| pod.containers.first()?.image.as_deref()).unwrap_or_default();
        view::say(format!("Controller: {} ({image})", version_of(&deployment)))
    };
    flags.with(of_controller).await
}
