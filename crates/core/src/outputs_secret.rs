//! What the outputs Secret should hold, and whether the object may write it.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube_core::{ObjectMeta, Resource, ResourceExt};
use nigari_api::terraform::Terraform;
use nigari_model::{
    outputs::{self, Outputs},
    spec::settings::OutputsTarget,
};
use nigari_util::digest;

use crate::snapshot::Snapshot;

/// Names the object that may write a Secret which it does not own.
const WRITER_ANNOTATION: &str = "nigari.dev/outputs-of";

/// Stands for all that [`wanted_secret`] depends on. While it is the same, a Secret that was right is still right.
pub fn versions(snapshot: &Snapshot, secret_version: &str) -> String {
    let outputs = snapshot.status.outputs.as_ref().map(|blob| &blob.digest);
    let all = serde_json::json!([snapshot.uid, snapshot.generation, outputs, secret_version]);
    digest::sha256(all.to_string())[..16].to_owned()
}

/// `None` if no Secret is needed. The error says why the Secret cannot be written.
pub fn wanted_secret(
    object: &Terraform,
    target: &OutputsTarget,
    outputs: &Outputs,
    found: Option<&Secret>,
) -> std::result::Result<Option<Secret>, String> {
    let data = outputs::secret_data(outputs, &target.keys)?;
    let (name, object_name) = (&target.spec.name, object.name_any());
    let is_owned = |secret: &Secret| {
        secret.owner_references().iter().any(|owner| owner.kind == Terraform::kind(&()) && owner.name == object_name)
    };
    let may_write = |secret: &Secret| match secret.annotations().get(WRITER_ANNOTATION) {
        Some(writer) => *writer == object_name,
        None => is_owned(secret) || (secret.data.is_none() && secret.owner_references().is_empty()),
    };
    let may_be_taken_over = object.spec.source_ref.is_some();
    let mut secret = match found {
        Some(secret) if may_write(secret) => secret.clone(),
        // tofu-controller wrote into an existing Secret without marking the Secret.
        Some(secret)
            if may_be_taken_over
                && !secret.annotations().contains_key(WRITER_ANNOTATION)
                && !data.is_empty()
                && secret
                    .data
                    .iter()
                    .flatten()
                    .map(|(key, value)| (key.clone(), value.0.clone()))
                    .collect::<std::collections::BTreeMap<_, _>>()
                    == data =>
        {
            secret.clone()
        }
        _ if data.is_empty() => return Ok(None),
        Some(_) => {
            return Err(format!(
                "The Secret {name} belongs to something else, and was not overwritten. Choose another name, or hand \
                 it over with: kubectl annotate secret {name} {WRITER_ANNOTATION}={object_name} --overwrite"
            ));
        }
        None => {
            let owner_references = object.controller_owner_ref(&()).map(|owner| vec![owner]);
            Secret {
                metadata: ObjectMeta { name: Some(name.clone()), owner_references, ..Default::default() },
                ..Default::default()
            }
        }
    };
    let data = Some(data).filter(|data| !data.is_empty());
    secret.data = data.map(|data| data.into_iter().map(|(key, value)| (key, ByteString(value))).collect());
    if !target.spec.labels.is_empty() {
        secret.labels_mut().extend(target.spec.labels.clone());
    }
    if !target.spec.annotations.is_empty() {
        secret.annotations_mut().extend(target.spec.annotations.clone());
    }
    if found.is_none() || !is_owned(&secret) {
        secret.annotations_mut().insert(WRITER_ANNOTATION.into(), object_name);
    }
    Ok(Some(secret))
}

#[cfg(test)]
mod tests {
    use super::*;
    use nigari_api::terraform::OutputsSpec;
    use nigari_model::outputs::Output;

    #[test]
    fn a_secret_of_someone_elses_is_not_overwritten_until_it_is_handed_over() {
        let mut object = Terraform::new("app", Default::default());
        object.metadata.uid = Some("uid".into());
        let target = OutputsTarget { spec: OutputsSpec { name: "out".into(), ..Default::default() }, keys: Vec::new() };
        let outputs = Outputs::from([("host".into(), Output { value: "db".into(), kind: None, sensitive: false })]);
        let want = |found: Option<&Secret>| wanted_secret(&object, &target, &outputs, found);

        let made = want(None).unwrap().unwrap();
        assert_eq!(made.owner_references()[0].uid, "uid");
        assert_eq!(want(Some(&made)).unwrap(), Some(made.clone()));

        let mut theirs = Secret { data: Some([("k".into(), ByteString(vec![1]))].into()), ..Default::default() };
        assert!(want(Some(&theirs)).unwrap_err().contains("belongs to something else"));
        theirs.annotations_mut().insert(WRITER_ANNOTATION.into(), "app".into());
        assert_eq!(want(Some(&theirs)).unwrap().unwrap().data, made.data);
    }
}
