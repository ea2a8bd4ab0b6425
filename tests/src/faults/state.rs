//! An object's state and lock, read as the stock backend keeps them.

use serde_json::Value;

use super::oracle::Resource;
use crate::{Api, Kind};

#[derive(Clone)]
pub struct State {
    pub namespace: String,
    pub suffix: String,
}

impl State {
    pub fn resources(&self) -> Vec<Resource> {
        self.instances(|_| true)
    }

    pub fn tainted(&self) -> Vec<Resource> {
        self.instances(|instance| instance["status"] == "tainted")
    }

    pub fn lock_holder(&self) -> Option<String> {
        let leases = Api::namespaced(Kind::LEASE, &self.namespace);
        let lease = leases.find(&format!("lock-tfstate-default-{}", self.suffix))?;
        Some(lease.text("/spec/holderIdentity").to_owned()).filter(|holder| !holder.is_empty())
    }

    fn instances(&self, wanted: impl Fn(&Value) -> bool) -> Vec<Resource> {
        let secrets = Api::namespaced(Kind::SECRET, &self.namespace);
        let Some(secret) = secrets.find(&format!("tfstate-default-{}", self.suffix)) else { return Vec::new() };
        let state: Value = serde_json::from_str(&secret.decoded()["tfstate"]).expect("the state is torn");
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let mut found = Vec::new();
        for resource in items(&state["resources"]).iter().filter(|resource| resource["mode"] == "managed") {
            for instance in items(&resource["instances"]).iter().filter(|instance| wanted(instance)) {
                let index = instance["index_key"].as_u64().map(|index| format!("[{index}]")).unwrap_or_default();
                let address = format!("terraform_data.{}{index}", resource["name"].as_str().unwrap());
                found.push(Resource { address, id: instance["attributes"]["id"].as_str().unwrap_or_default().into() });
            }
        }
        found
    }
}
