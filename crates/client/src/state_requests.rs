//! Asking an object for a state operation. That needs the right to patch the object, and none on Secrets.

use kube::ResourceExt;
use nigari_api::{
    annotations::STATE_OPERATION_ANNOTATION, names::ObjectKey, state_operation::StateOperation, terraform::Terraform,
};
use nigari_model::{
    actors::Request,
    spec::settings::Switches,
    state_request::{self, StateRequest},
};
use nigari_util::random;
use serde_json::json;

use crate::{Error, NigariClient, Result};

/// Refuses what the controller would refuse or delay, and checks the caller's right, without asking for anything.
pub async fn check(client: &NigariClient, object: &Terraform) -> Result<()> {
    let ObjectKey { namespace, name } = ObjectKey::of(&object.metadata);
    let why = match object.status.as_ref().and_then(|status| status.state_operation_run()) {
        Some(run) => format!(
            "has a state operation in progress. Approve it, or end it with `nigari cancel {} -n {namespace}`",
            run.name
        ),
        None if object.annotations().contains_key(STATE_OPERATION_ANNOTATION) => format!(
            "has a request for a state operation that has not started. Wait, or remove the annotation \
             {STATE_OPERATION_ANNOTATION}"
        ),
        None if object.metadata.deletion_timestamp.is_some() => "is being deleted".into(),
        None if Switches::of(object).mode.never_applies() => {
            "only plans, so it never writes state: remove spec.planOnly or `approvePlan: disable` first".into()
        }
        None => return client.patch(object, json!({})).await.map(drop),
    };
    Err(Error::Refused(format!("{name} {why}")))
}

/// Refuses what [`send`] would refuse whatever the object is.
pub fn validate(key: &ObjectKey, operation: &StateOperation, import_id: &Option<String>) -> Result<()> {
    let request = StateRequest { id: String::new(), operation: operation.clone(), import_id: import_id.clone() };
    request.validate(key).map_err(Error::Refused)
}

/// Returns the digest that `status.stateOperations.last` will have.
pub async fn send(
    client: &NigariClient,
    key: &ObjectKey,
    operation: StateOperation,
    import_id: Option<String>,
) -> Result<String> {
    // The digest is public, and the random part keeps it from revealing an id to import.
    let request = StateRequest { id: random::random_hex::<16>(), operation, import_id };
    request.validate(key).map_err(Error::Refused)?;
    let text = json!(request).to_string();
    let (by, user) = Request::StateOperation(&text).made_by(&client.user().await?);
    loop {
        let object = client.object(key).await?;
        check(client, &object).await?;
        // The version keeps one request from replacing another.
        let annotations = json!({STATE_OPERATION_ANNOTATION: text, by: user});
        let patch = json!({"metadata": {"resourceVersion": object.resource_version(), "annotations": annotations}});
        match client.patch(&object, patch).await {
            Err(Error::Fault(error)) if error.is_conflict() => {}
            written => return written.map(|_| state_request::digest_of(&text)),
        }
    }
}
