//! Reading the objects that resources are being moved to or from. They may belong to another shard.

use std::collections::BTreeMap;

use kube::core::DeserializeGuard;
use nigari_api::terraform::Terraform;
use nigari_core::{
    snapshot::{Others, Snapshot},
    state_operation::moves,
};
use nigari_model::namespaces::Namespaces;
use nigari_store::{Error, Result, Store};

use crate::controller::runs::read;

/// An object in a namespace that is not served counts as missing.
pub async fn read(store: &Store, served: &Namespaces, snapshot: &Snapshot) -> Result<Others> {
    let mut statuses = BTreeMap::new();
    for key in moves::other_objects(&snapshot.status).into_iter().filter(|key| served.cover(&key.namespace)) {
        match store.api::<DeserializeGuard<Terraform>>(&key.namespace).get_opt(&key.name).await? {
            Some(DeserializeGuard(Ok(object))) => drop(statuses.insert(key, object.status.unwrap_or_default())),
            Some(DeserializeGuard(Err(_))) => {
                return Err(Error::Unusable(format!(
                    "{key}, the other object of a move, cannot be read: fix its spec"
                )));
            }
            None => {}
        }
    }
    let run = match moves::other_run(snapshot, &statuses).filter(|(key, _)| served.cover(&key.namespace)) {
        Some((key, run)) => read::named(store, &key, &Some(run)).await?,
        None => None,
    };
    Ok(Others { statuses, run })
}
