//! Choosing objects by namespace and label, as kubectl does.

use anyhow::{Result, bail};
use kube::{
    Api, Resource,
    api::{ApiResource, DynamicObject, ListParams},
};
use nigari_api::names::ObjectKey;
use serde::de::DeserializeOwned;

use crate::{cluster::Cluster, view};

#[derive(Clone, clap::Args)]
pub struct Selection {
    /// Selects objects in every namespace.
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Chooses by label, such as `team=web,tier!=test`.
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
}

impl Selection {
    /// Objects are listed untyped, so that printing them loses no field, and one object that does not parse does not
    /// hide the others.
    pub async fn list<K: Resource<DynamicType = ()>>(&self, cluster: &Cluster) -> Result<Vec<DynamicObject>> {
        let api = untyped::<K>(cluster, self.all_namespaces);
        let mut params = ListParams { label_selector: self.selector.clone(), ..Default::default() }.limit(500);
        let mut items = Vec::new();
        loop {
            let page = match (api.list(&params).await, &self.selector) {
                (Err(kube::Error::Api(status)), Some(labels)) if status.code == 400 => {
                    bail!("-l {labels} is no selector ({}): write one such as team=web,tier!=test", status.message)
                }
                (page, _) => page?,
            };
            items.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(items);
            }
        }
    }

    /// The message that there are no `things`, with where they were searched for.
    pub fn none_found(&self, cluster: &Cluster, things: &str) -> String {
        let labelled = self.selector.as_ref().map(|labels| format!(" with the labels {labels}")).unwrap_or_default();
        match self.all_namespaces {
            true => format!("No namespace has {things}{labelled}."),
            false => format!("Namespace {} has no {things}{labelled}. -A looks in every namespace.", cluster.namespace),
        }
    }
}

pub fn untyped<K: Resource<DynamicType = ()>>(cluster: &Cluster, everywhere: bool) -> Api<DynamicObject> {
    let resource = ApiResource::erase::<K>(&());
    match everywhere {
        true => Api::all_with(cluster.kube_client(), &resource),
        false => Api::namespaced_with(cluster.kube_client(), &cluster.namespace, &resource),
    }
}

/// The items that parse. The others are reported on standard error.
pub fn typed<K: Resource + DeserializeOwned>(items: Vec<DynamicObject>) -> Vec<K> {
    let parse = |item: DynamicObject| {
        let key = ObjectKey::of(&item.metadata);
        item.try_parse().inspect_err(|error| view::note(format!("{key} cannot be read: {error}"))).ok()
    };
    items.into_iter().filter_map(parse).collect()
}
