//! The CRDs: the schemas derived from the types, plus the rules and defaults that cannot be derived.

pub mod set;

use kube_core::CustomResourceExt;
use serde_json::{Value, json};

use crate::{duration, identity_proof::IdentityProof, run::TerraformRun, terraform::Terraform};

pub const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

pub fn all() -> impl Iterator<Item = Value> {
    [terraform, terraform_run, self::set::crd, identity_proof].into_iter().map(|make| make())
}

pub fn terraform() -> Value {
    let mut crd = finish(json!(Terraform::crd()), |schema| {
        schema["properties"]["spec"]["x-kubernetes-validations"] = spec_rules();
        // Descriptions inside Kubernetes' own types would triple the size of the CRD.
        let undocument = |field: &mut Value| {
            let description = field["description"].take();
            walk(field, &|node| drop(node.remove("description")));
            field["description"] = description;
        };
        let spec = &mut schema["properties"]["spec"]["properties"];
        for (name, field) in spec.as_object_mut().into_iter().flatten() {
            if field["type"] == "array" && field["maxItems"].is_null() {
                field["maxItems"] = most_entries(name).into();
            }
        }
        undocument(&mut spec["branchPlanner"]["properties"]["runnerPodTemplate"]);
        undocument(&mut spec["plan"]["properties"]["runnerPodTemplate"]);
        // tofu-controller accepted a reference without a name.
        walk(&mut spec["runnerPodTemplate"]["properties"]["spec"]["properties"]["envFrom"], &|it| {
            drop(it.remove("required"))
        });
        let pod_fields = spec["runnerPodTemplate"]["properties"]["spec"]["properties"].as_object_mut();
        pod_fields.into_iter().flat_map(|fields| fields.values_mut()).for_each(undocument);
    });
    // With any other schema, a write through the old version would drop fields such as `planOnly`.
    let mut old = crd["spec"]["versions"][0].clone();
    let warning = "v1alpha1 Terraform is deprecated: write v1alpha2, which has the same fields";
    json_patch::merge(
        &mut old,
        &json!({"name": "v1alpha1", "storage": false, "deprecated": true, "deprecationWarning": warning}),
    );
    crd["spec"]["versions"] = json!([crd["spec"]["versions"][0], old]);
    crd
}

/// tofu-controller accepted any text as a duration. So the stricter rules apply only to objects with `git`, a field
/// that tofu-controller never had.
fn spec_rules() -> Value {
    let durations = ["interval", "retryInterval", "maxRetryInterval"].map(|field| {
        let rule = format!("!has(self.git) || !has(self.{field}) || self.{field}.matches('{}')", duration::PATTERN);
        json!({"rule": rule, "message": duration::ADVICE, "fieldPath": format!(".{field}")})
    });
    let source =
        json!({"rule": "has(self.git) != has(self.sourceRef)", "message": "give exactly one of git and sourceRef"});
    [source].into_iter().chain(durations).collect()
}

pub fn identity_proof() -> Value {
    finish(json!(IdentityProof::crd()), |_| {})
}

const SIGN_OFFS_ONLY_GROW: &str = "spec.signOffs only grows: add an entry, and keep those that are there";

pub fn terraform_run() -> Value {
    finish(json!(TerraformRun::crd()), |schema| {
        let fields = schema["properties"]["spec"]["properties"].as_object_mut().into_iter().flatten();
        for (_, field) in fields.filter(|(name, _)| !["approval", "signOffs", "stop"].contains(&name.as_str())) {
            field["x-kubernetes-validations"] = json!([{"rule": "self == oldSelf", "message": "a run is immutable"}]);
            if field["type"] == "object" {
                own_as_a_whole(field);
            }
        }
        // The API server can estimate the cost of these rules only on the field itself.
        schema["properties"]["spec"]["properties"]["signOffs"]["x-kubernetes-validations"] = json!([
            {"rule": "oldSelf.all(it, it in self)", "message": SIGN_OFFS_ONLY_GROW},
            {
                "rule": "self.all(a, self.exists_one(b, a.by == b.by && has(a.via) == has(b.via)))",
                "message": "each person signs off once",
            },
        ]);
        schema["x-kubernetes-validations"] = run_rules();
    })
}

/// The rules are at the root, because a rule on a field does not run when the field is removed, or when the field
/// arrives with a restored copy.
fn run_rules() -> Value {
    const OLD: &str = "oldSelf.value()";
    let phase = format!("{OLD}.?status.?phase.orValue('Pending')");
    let kept = |field: &str| {
        let was_set = format!("oldSelf.hasValue() && has({OLD}.spec.{field})");
        let rule = format!("!({was_set}) || (has(self.spec.{field}) && self.spec.{field} == {OLD}.spec.{field})");
        (rule, format!("spec.{field} is set once, and cannot be changed or removed"))
    };
    let when_set = |field: &str, test: &str, message: &str| {
        let rule = format!("!has(self.spec.{field}) || (oldSelf.hasValue() && (has({OLD}.spec.{field}) || ({test})))");
        (rule, message.to_owned())
    };
    let old_sign_offs = format!("oldSelf.hasValue() && has({OLD}.spec.signOffs)");
    let when_signed_off = |test: &str, message: &str| {
        let has_no_more = format!("{old_sign_offs} && size(self.spec.signOffs) == size({OLD}.spec.signOffs)");
        (format!("!has(self.spec.signOffs) || ({has_no_more}) || (oldSelf.hasValue() && {test})"), message.to_owned())
    };
    let rules = [
        (
            format!("!oldSelf.hasValue() || has(self.spec.origin) == has({OLD}.spec.origin)"),
            "a run is immutable".into(),
        ),
        (format!("!({old_sign_offs}) || has(self.spec.signOffs)"), SIGN_OFFS_ONLY_GROW.into()),
        when_signed_off(
            &format!(
                "{phase} == 'Planned' && !self.spec.planOnly && !has(self.spec.stop) && !has({OLD}.spec.approval)"
            ),
            "only a plan that waits for approval can be signed off: see status.phase and status.message",
        ),
        when_signed_off(
            &format!("self.spec.signOffs.all(it, it.planId == {OLD}.?status.?planId.orValue(''))"),
            "spec.signOffs[].planId must be this run's status.planId",
        ),
        when_set(
            "approval",
            &format!("{OLD}.?status.?approvals.?missing.orValue(0) == 0"),
            "this plan needs more sign-offs: run `nigari approve`, or add yourself to spec.signOffs and see status.approvals",
        ),
        kept("approval"),
        kept("stop"),
        when_set("approval", "!self.spec.planOnly", "this run only plans, and cannot be approved"),
        when_set(
            "approval",
            &format!("{phase} == 'Planned' && !has(self.spec.stop)"),
            "only a run that is Planned, and was not stopped, can be approved: see status.phase and status.message",
        ),
        when_set(
            "approval",
            &format!("{OLD}.?status.?planId.orValue('') == self.spec.approval.planId"),
            "spec.approval.planId must be this run's status.planId",
        ),
        when_set(
            "stop",
            &format!("{phase} in ['Pending', 'Planning', 'Planned', 'Applying']"),
            "this run has ended, and cannot be stopped",
        ),
        when_set(
            "stop",
            &format!("self.spec.stop.action == 'Cancel' || {phase} == 'Planned'"),
            "only a run that is Planned can be rejected: use the action Cancel",
        ),
    ];
    rules.iter().map(|(rule, message)| json!({"rule": rule, "message": message, "optionalOldSelf": true})).collect()
}

pub(super) fn finish(mut crd: Value, adjust: impl FnOnce(&mut Value)) -> Value {
    if let Some(schema) = crd.pointer_mut(SCHEMA) {
        walk(schema, &|node| {
            // Defaults would be stored in users' objects, and could then never change.
            node.remove("default");
            node.remove("nullable");
            if let Some(Value::Array(values)) = node.get_mut("enum") {
                values.retain(|value| !value.is_null());
            }
            if let Some(format) =
                node.get_mut("format").filter(|it| it.as_str().is_some_and(|it| it.starts_with("uint")))
            {
                *format = json!("int64");
            }
        });
        // Without this default, kstatus reports a new object as healthy.
        if let Some(status) = schema.pointer_mut("/properties/status") {
            status["default"] = json!({"observedGeneration": -1});
            own_as_a_whole(status);
        }
        adjust(schema);
    }
    // CRDs outlive an uninstall, and `nigari install` then still needs their version to refuse a downgrade.
    crd["metadata"]["labels"] = json!({"app.kubernetes.io/version": env!("CARGO_PKG_VERSION")});
    // Deleting a CRD deletes its objects, and may destroy their infrastructure, so no tool is to prune it.
    crd["metadata"]["annotations"] = json!({
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "cli-utils.sigs.k8s.io/on-remove": "keep",
        "helm.sh/resource-policy": "keep",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    });
    crd
}

/// Makes `metadata.managedFields` record the field as one entry. Listing each nested field would add more than a quarter
/// to an object's size. Merge patches can still change a part of the field.
fn own_as_a_whole(schema: &mut Value) {
    schema["x-kubernetes-map-type"] = json!("atomic");
}

/// Visits a schema and every schema inside it.
pub(super) fn walk(schema: &mut Value, visit: &impl Fn(&mut serde_json::Map<String, Value>)) {
    let Some(node) = schema.as_object_mut() else { return };
    visit(node);
    for (keyword, inner) in node {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|field| walk(field, visit)),
            ("items" | "additionalProperties", inner) => walk(inner, visit),
            _ => {}
        }
    }
}

/// The most entries that a list directly under `spec` may have.
pub fn most_entries(field: &str) -> usize {
    if field == "moduleCredentials" { 100 } else { 1_000 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crd_fits_the_annotation_that_kubectl_apply_writes() {
        assert!(terraform().to_string().len() < 200_000);
    }
}
