//! Errors that say what to do next.

use anyhow::anyhow;
use nigari_api::names::ObjectKey;

use crate::invocation::program;

pub fn with_next_step(error: anyhow::Error, address: &str) -> anyhow::Error {
    match error.chain().find_map(kube_error) {
        Some(cause) if lacks_crd(cause) => anyhow!(
            "the cluster at {address} lacks nigari's CRDs. Check the context, or install nigari with `{} install`",
            program()
        ),
        Some(kube::Error::Api(status)) => match status.code {
            401 => anyhow!("the cluster at {address} does not accept your credentials: sign in again"),
            403 if status.message.contains(" cannot ") => forbidden(&status.message),
            _ if error.chain().next().and_then(kube_error).is_some() => anyhow!("{}", status.message),
            _ => anyhow!("{error}: {}", status.message),
        },
        Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => anyhow!(
            "the cluster at {address} cannot be reached ({}). Check the network, and `kubectl config current-context`",
            error.root_cause()
        ),
        _ if error.to_string().contains(" is forbidden: User ") => forbidden(&error.to_string()),
        _ => error,
    }
}

fn forbidden(refusal: &str) -> anyhow::Error {
    let way = match () {
        () if refusal.contains("resource \"secrets\"") => {
            "Plans, logs and outputs that are not sensitive need only the ClusterRole nigari-viewer"
        }
        () if refusal.contains("cannot patch resource \"terraforms\"") => "The ClusterRole nigari-operator has it",
        () if ["patch resource \"terraformsets\"", "delete resource \"terraform"]
            .iter()
            .any(|it| refusal.contains(it)) =>
        {
            "None of nigari's ClusterRoles has it, so it takes a Role of your own"
        }
        () => {
            "The ClusterRole nigari-viewer reads, nigari-approver also approves, and nigari-operator also edits objects"
        }
    };
    anyhow!("{refusal}. Ask for that right. {way}")
}

/// nigari's own errors are `transparent`, so the kube error is not in their chain of sources.
pub fn kube_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a kube::Error> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(nigari_client::Error::Fault(nigari_store::Error::Kube(cause))), _)
        | (_, Some(nigari_store::Error::Kube(cause))) => Some(cause),
        _ => error.downcast_ref(),
    }
}

/// A 404 for a missing object names the object, and a 404 for a missing CRD does not.
pub fn lacks_crd(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status)
        if status.code == 404 && status.details.as_ref().is_none_or(|details| details.name.is_empty()))
}

/// What the user may have meant by `wanted`.
pub fn suggest_similar(wanted: &ObjectKey, known: &[ObjectKey]) -> String {
    let here = || known.iter().filter(|key| key.namespace == wanted.namespace);
    let is_its_run = |key: &&ObjectKey| {
        let rest = wanted.name.strip_prefix(&key.name).and_then(|rest| rest.strip_prefix('-'));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let distance = |key: &&ObjectKey| strsim::damerau_levenshtein(&key.name, &wanted.name);
    let near = here().min_by_key(distance).filter(|key| distance(key) <= wanted.name.len().div_ceil(3));
    match (known.iter().find(|key| key.name == wanted.name), here().find(is_its_run), near) {
        (Some(elsewhere), ..) => format!("Did you mean the one in -n {}?", elsewhere.namespace),
        (_, Some(ObjectKey { namespace, name }), _) => format!(
            "Old runs and previews are removed: `{} runs {name} -n {namespace}` lists those that are left",
            program()
        ),
        (.., Some(near)) => format!("Did you mean {}?", near.name),
        _ => format!("`{} get -A` lists all objects", program()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_name_leads_to_the_right_one() {
        let known = [ObjectKey::new("team", "network"), ObjectKey::new("prod", "database")];
        let advice = |name| suggest_similar(&ObjectKey::new("team", name), &known);
        assert_eq!(advice("netwrok"), "Did you mean network?");
        assert_eq!(advice("database"), "Did you mean the one in -n prod?");
        assert!(advice("network-3-pr7").contains("runs network -n team"));
        assert!(advice("cache").contains("get -A"));
    }

    #[test]
    fn a_refusal_names_the_way_to_that_right() {
        let advice = |what: &str| forbidden(&format!("User \"a\" cannot {what} in API group")).to_string();
        assert!(advice("get resource \"secrets\"").contains("need only"));
        assert!(advice("patch resource \"terraforms\"").ends_with("nigari-operator has it"));
        for what in ["patch resource \"terraformsets\"", "delete resource \"terraforms\""] {
            assert!(!advice(what).contains("nigari-operator"));
        }
        assert!(advice("patch resource \"terraformruns\"").contains("nigari-approver"));
    }

    #[test]
    fn a_kind_that_is_not_served_is_told_from_an_object_that_is_missing() {
        let advice = |details: serde_json::Value| {
            let status = serde_json::json!({"code": 404, "message": "gone", "details": details});
            let error = nigari_client::Error::from(kube::Error::Api(serde_json::from_value(status).unwrap()));
            with_next_step(error.into(), "https://a").to_string()
        };
        assert!(advice(serde_json::Value::Null).contains("lacks nigari's CRDs"));
        assert_eq!(advice(serde_json::json!({"name": "app"})), "gone");
    }
}
