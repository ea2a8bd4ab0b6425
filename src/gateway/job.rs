//! A runner's first call: it binds its key, and learns what to do.

use crate::gateway::auth;
use axum::{
    Json,
    extract::{Path, State},
    http::HeaderMap,
};
use futures::future::OptionFuture;
use nigari_api::{
    conditions::Problem,
    pod_template::RunnerPodSpec,
    reason::Reason,
    run::Trigger,
    run_status::{Phase, Stage},
    terraform::Terraform,
    variables::VarsKind,
};
use nigari_model::{lineage::Expected, pod_inputs};
use nigari_protocol::{Bind, Job};
use nigari_util::digest;

use super::{
    Gateway, Refusal, Reply,
    auth::{bearer, not_this_runner},
};

pub async fn bind(
    State(gateway): State<Gateway>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
    Json(Bind { key, knows_state_operations }): Json<Bind>,
) -> Reply<Json<Job>> {
    let (caller, run) =
        tokio::try_join!(auth::identify(&gateway, bearer(&headers)?), auth::named_run(&gateway, &namespace, &name))?;
    if caller.key.namespace != namespace {
        return Err(not_this_runner());
    }
    let Some(pod) = &run.status().pod else {
        let is_expected = [Stage::Plan, Stage::Apply].iter().any(|stage| run.next_pod_name(*stage) == caller.key.name);
        let is_expected = is_expected && !run.status().phase.has_ended();
        return Err(if is_expected { Refusal::later("The pod is not recorded yet") } else { not_this_runner() });
    };
    let key_digest = digest::sha256(key);
    if pod.uid != caller.uid || pod.key_digest.as_ref().is_some_and(|bound| *bound != key_digest) {
        return Err(not_this_runner());
    }
    let objects = gateway.store.api::<Terraform>(&namespace);
    let object = async { Ok(objects.get_opt(&run.spec.terraform).await?) };
    let recorded =
        async { Ok(gateway.store.states.secret_values.recorded(&run.object_key(), &run.spec.inputs.state).await?) };
    let (object, inputs, recorded_secrets) = tokio::try_join!(object, auth::inputs_of(&gateway, &run), recorded)?;
    let is_named = |object: &Terraform| object.status.as_ref().is_some_and(|status| status.names(run.id()));
    let Some(object) = object.filter(|object| is_named(object) && !run.status().phase.has_ended()) else {
        return Err(Refusal::denied("The run is no longer wanted"));
    };
    if run.is_state_operation() && !knows_state_operations {
        let message = "The runner is of a release without state operations, so nothing was changed: use the \
                       controller's own image for runners";
        let why = Problem::new(Reason::StateOperationFailed, message);
        gateway.store.runs.update_run(&run, |status, now| status.end(Phase::Failed, why, now)).await?;
        return Err(Refusal::denied(message));
    }
    let ca_bundle = OptionFuture::from(gateway.ca_bundle.as_ref().map(tokio::fs::read_to_string)).await.transpose();
    let ca_bundle = ca_bundle.map_err(|error| Refusal::later(format!("The CA bundle cannot be read: {error}")))?;
    gateway.store.runs.update_run(&run, |status, now| status.bind(key_digest, now)).await?;

    // A preview is given none of the object's secrets, except secrets that are in the state.
    let applied = object.status.as_ref().and_then(|status| status.applied.as_ref()).filter(|_| !run.is_preview());
    let applied = applied.filter(|it| it.inputs.fingerprint.variables != run.spec.inputs.fingerprint.variables);
    let mut applied_secrets = gateway.store.applied_secrets(&run.object_key(), applied).await?;
    // A saved plan can hold values that only the pod that planned was given.
    if let Some(of_plans) = inputs.module.plan_identity.as_ref().filter(|_| pod.stage == Stage::Apply) {
        applied_secrets.extend(gateway.store.secrets_of_pod(&namespace, &of_plans.pod_template.spec).await?);
    }
    let module = inputs.module.for_pod(&run, pod.stage);
    let values_key = gateway.store.keys().digest("plan values", run.spec.terraform_uid.as_bytes());
    Ok(Json(Job {
        stage: pod.stage,
        secret_env: secret_env(&gateway, &namespace, &module.pod_template.spec).await?,
        namespace,
        name: run.spec.terraform.clone(),
        revision: run.spec.revision.clone(),
        state: run.spec.inputs.state.clone(),
        expected: Expected::of(&object),
        has_applied: object.status.as_ref().is_some_and(|status| status.applied.is_some()),
        module,
        resolved: inputs.resolved,
        options: inputs.options,
        destroy: run.spec.destroy,
        is_check: run.spec.trigger == Trigger::Schedule,
        breaks_glass: run.spec.inputs.breaks_glass,
        breakable: if run.spec.plan_only {
            Default::default()
        } else {
            gateway.store.states.locks.breakable(&object).await?
        },
        limits: run.spec.inputs.limits,
        plan_only: run.spec.plan_only,
        preview: inputs.preview.map(|preview| preview.detail),
        values_key: Some(values_key),
        recorded_secrets,
        applied_secrets,
        makes_secrets: run.status().makes_secrets,
        state_digest: run.status().plan.as_ref().and_then(|plan| plan.state_digest.clone()),
        planned_engine: run.status().engine.clone(),
        mirrored_registries: gateway.mirror.registries(),
        ca_bundle,
        run: name,
        policies: inputs.policies,
        state_request: inputs.state_request,
    }))
}

async fn secret_env(gateway: &Gateway, namespace: &str, pod: &RunnerPodSpec) -> Reply<Vec<String>> {
    let pod = pod_inputs::with_copies_of_overrides(pod);
    let single =
        pod.env.iter().filter(|it| it.value_from.as_ref().is_some_and(|from| from.0.contains_key("secretKeyRef")));
    let mut names: Vec<_> = single.map(|variable| variable.name.clone()).collect();
    for source in &pod.env_from {
        if let Some(secret) = &source.secret_ref {
            let data = gateway.store.read_data(VarsKind::Secret, namespace, &secret.name).await?.unwrap_or_default();
            names.extend(data.keys().map(|key| format!("{}{key}", source.prefix.as_deref().unwrap_or_default())));
        }
    }
    Ok(names)
}
