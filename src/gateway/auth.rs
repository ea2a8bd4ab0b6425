//! Authenticating runners. A pod's token binds a key once, and only that key acts for the run: module code can read the
//! token, but starts too late to use it.

use axum::{
    extract::{FromRequestParts, Path},
    http::{HeaderMap, header::AUTHORIZATION, request::Parts},
};
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use kube::{Api, api::PostParams};
use nigari_api::{
    names::ObjectKey,
    run::TerraformRun,
    run_status::{RunPod, Stage},
};
use nigari_model::inputs::Inputs;
use nigari_store::{BlobKind, ReadFrom};
use nigari_util::digest;

use super::{Gateway, Refusal, Reply};

/// The runner that bound its key to `run`.
pub struct Caller {
    pub run: TerraformRun,
    pub stage: Stage,
}

/// A caller that may write more than its report. A preview may not.
pub struct Writer(pub Caller);

pub struct PodIdentity {
    pub key: ObjectKey,
    pub uid: String,
}

pub fn bearer(headers: &HeaderMap) -> Reply<&str> {
    let value = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    value.filter(|value| !value.is_empty()).ok_or_else(|| Refusal::denied("The call has no credential"))
}

/// The same answer for a run that does not exist as for a wrong key, so that neither can be probed for.
pub fn not_this_runner() -> Refusal {
    Refusal::denied("The caller is not this run's runner")
}

impl FromRequestParts<Gateway> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, gateway: &Gateway) -> Reply<Self> {
        let key_digest = digest::sha256(bearer(&parts.headers)?);
        let path = Path::<(String, String)>::from_request_parts(parts, gateway).await;
        let Path((namespace, name)) = path.map_err(|_| not_this_runner())?;
        let pod_of =
            |run: &TerraformRun| run.status().pod.clone().filter(|pod| pod.key_digest.as_ref() == Some(&key_digest));
        let cached = match parts.extensions.get() {
            Some(ReadFrom::Cache) => gateway.store.reader.cache.get(&ObjectKey::new(&namespace, &name)).flatten(),
            Some(ReadFrom::ApiServer) | None => None,
        };
        // Another replica may have bound the key a moment ago, so only the API server's answer refuses a caller.
        let run = match cached.filter(|run| pod_of(run).is_some_and(|pod| !pod.lacks_ca)) {
            Some(run) => run,
            None => named_run(gateway, &namespace, &name).await?,
        };
        let RunPod { stage, lacks_ca, .. } = pod_of(&run).ok_or_else(not_this_runner)?;
        if !lacks_ca {
            return Ok(Self { stage, run });
        }
        // This call shows that the runner trusts a gateway again.
        let cleared = gateway.store.runs.updated_run(&run, |status, _| {
            status.pod.iter_mut().for_each(|pod| pod.lacks_ca = false);
            status.unsaved = None;
        });
        Ok(Self { stage, run: cleared.await.map_err(Refusal::later)? })
    }
}

impl FromRequestParts<Gateway> for Writer {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, gateway: &Gateway) -> Reply<Self> {
        match Caller::from_request_parts(parts, gateway).await? {
            caller if caller.run.is_preview() => Err(Refusal::denied("A preview may write nothing but its report")),
            caller => Ok(Self(caller)),
        }
    }
}

pub(super) async fn named_run(gateway: &Gateway, namespace: &str, name: &str) -> Reply<TerraformRun> {
    // The namespace and the name go into the path of a request that carries the controller's rights.
    let is_name = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
    };
    if !is_name(namespace) || !is_name(name) {
        return Err(not_this_runner());
    }
    gateway.store.reader.get(namespace, name).await.map_err(Refusal::later)?.ok_or_else(not_this_runner)
}

pub(super) async fn inputs_of(gateway: &Gateway, run: &TerraformRun) -> Reply<Inputs> {
    Ok(gateway.store.blobs.get_json(BlobKind::Inputs, &run.object_key(), &run.spec.inputs.blob).await?)
}

pub(super) async fn identify(gateway: &Gateway, token: &str) -> Reply<PodIdentity> {
    let spec = TokenReviewSpec { audiences: Some(vec![nigari_protocol::AUDIENCE.into()]), token: Some(token.into()) };
    let review = TokenReview { spec, ..TokenReview::default() };
    let review = Api::all(gateway.store.client()).create(&PostParams::default(), &review).await?;
    pod_of(review).ok_or_else(|| Refusal::denied("The token is not a pod's token for the gateway"))
}

fn pod_of(review: TokenReview) -> Option<PodIdentity> {
    let status = review.status.filter(|status| status.authenticated == Some(true))?;
    status.audiences?.iter().find(|audience| *audience == nigari_protocol::AUDIENCE)?;
    let user = status.user?;
    let claim = |name| user.extra.as_ref()?.get(&format!("authentication.kubernetes.io/{name}"))?.first().cloned();
    let (namespace, _) = user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    Some(PodIdentity { key: ObjectKey::new(namespace, claim("pod-name")?), uid: claim("pod-uid")? })
}
