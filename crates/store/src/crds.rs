//! Checking the installed CRDs. With an older CRD, the API server would silently drop fields such as `planOnly`.

use std::collections::BTreeMap;

use kube::{Client, api::GetParams, core::Request};
use serde::Deserialize;

/// Written by `cargo xtask generate`, because building the schemas takes megabytes that the allocator would not return.
/// A line is a CRD's name with its versions, or a field, indented by its depth.
const OUR_FIELDS: &str = include_str!("crd-fields.txt");
const PATH: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const ADVICE: &str = "run `kubectl apply --server-side --force-conflicts -f crds/` in this version's chart, which \
                      `helm pull --untar` downloads";

#[derive(Deserialize)]
struct Definition {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    name: String,
    schema: Schema,
}

#[derive(Deserialize)]
struct Schema {
    #[serde(rename = "openAPIV3Schema")]
    root: Fields,
}

/// Only the field names of a schema. Whole schemas would be most of an idle controller's heap.
#[derive(Default, Deserialize)]
struct Fields {
    #[serde(default)]
    properties: BTreeMap<String, Box<Fields>>,
    items: Option<Box<Fields>>,
}

impl Fields {
    /// The first of `ours`, which are lines of [`OUR_FIELDS`], that this schema lacks.
    fn lack(&self, ours: &[&str]) -> Option<String> {
        let mut parents: Vec<(&str, &Self)> = Vec::new();
        ours.iter().find_map(|line| {
            let name = line.trim_start();
            parents.truncate(line.len() - name.len() - 1);
            let mut parent = parents.last().map_or(self, |(_, fields)| fields);
            while let Some(items) = &parent.items {
                parent = items;
            }
            let Some(field) = parent.properties.get(name) else {
                return Some(Vec::from_iter(parents.iter().map(|(name, _)| *name).chain([name])).join("."));
            };
            parents.push((name, field));
            None
        })
    }
}

/// Each CRD's name, versions and fields.
fn our_crds() -> Vec<(&'static str, Vec<&'static str>, Vec<&'static str>)> {
    let mut crds = Vec::new();
    for line in OUR_FIELDS.lines() {
        match (line.split_once(' '), crds.last_mut()) {
            (Some(("", _)), Some((_, _, fields))) => Vec::push(fields, line),
            (heading, _) => {
                crds.extend(heading.map(|(name, versions)| (name, versions.split(' ').collect(), Vec::new())))
            }
        }
    }
    crds
}

/// What is wrong with the installed CRDs, if anything, and how to fix it.
pub async fn fault(client: &Client) -> kube::Result<Option<String>> {
    for (name, versions, fields) in our_crds() {
        let request = Request::new(PATH).get(name, &GetParams::default()).map_err(kube::Error::BuildRequest)?;
        let installed = match client.request::<Definition>(request).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {
                return Ok(Some(format!("the CRD {name} is not installed: {ADVICE}")));
            }
            installed => installed?.spec.versions,
        };
        for version in versions {
            let theirs = installed.iter().find(|it| it.name == version).map(|it| &it.schema.root);
            if let Some(field) = theirs.unwrap_or(&Fields::default()).lack(&fields) {
                let like = "as tofu-controller's and older releases' do";
                return Ok(Some(format!("the CRD {name} lacks {field}, {like}: {ADVICE}")));
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use nigari_api::crd;
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_field_that_the_installed_crd_lacks_is_named() {
        let ours = crd::terraform().pointer(crd::SCHEMA).unwrap().clone();
        let lack = |theirs: &Value| Fields::deserialize(theirs).unwrap().lack(&our_crds()[0].2);
        let without = |parent: &str, field: &str| {
            let mut older = ours.clone();
            older.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(field).unwrap();
            lack(&older)
        };
        assert_eq!(lack(&ours), None);
        assert_eq!(without("/properties/spec/properties", "planOnly").unwrap(), "spec.planOnly");
        assert_eq!(without("/properties/spec/properties/vars/items/properties", "value").unwrap(), "spec.vars.value");
    }
}
