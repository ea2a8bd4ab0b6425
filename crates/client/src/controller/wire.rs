//! The calls that the command line makes to the controller. Programs of different releases meet here, so a new field
//! needs a default.

use nigari_api::Time;
use nigari_model::resources::ManagedResource;
use nigari_store::Version;
use serde::{Deserialize, Serialize};

/// Has the ticket that signing in returned. The API server's proxy would drop `Authorization`.
pub const TICKET_HEADER: &str = "nigari-ticket";
/// Marks an error as the controller's, and not the API server's. The body is then a message for the caller.
pub const REFUSAL_HEADER: &str = "nigari-refusal";

pub const HISTORY: &str = "/v1/history";
pub const RESOURCES: &str = "/v1/resources";

/// `GET` says whether a proof in this namespace can be used, and `POST` exchanges a proof's secret for a ticket.
pub fn sign_in(namespace: &str) -> String {
    format!("/v1/namespaces/{namespace}/sign-in")
}

/// `part` is `diff`, `text` or `log`. The UID keeps a later run of the same name from being shown instead.
pub fn of_run(namespace: &str, name: &str, uid: &str, part: &str) -> String {
    format!("/v1/namespaces/{namespace}/runs/{name}/{uid}/{part}")
}

/// `part` is `outputs`, `state` or `local-plans`.
pub fn of_object(namespace: &str, name: &str, part: &str) -> String {
    format!("/v1/namespaces/{namespace}/terraforms/{name}/{part}")
}

/// Without a namespace, a query covers each namespace in which the caller has the right.
#[derive(Serialize, Deserialize)]
pub struct HistoryQuery {
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub since: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct ResourceQuery {
    pub namespace: Option<String>,
    pub pattern: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FoundResources {
    /// Whole matches come first.
    pub resources: Vec<FoundResource>,
    /// How many more resources match.
    pub omitted: usize,
    /// How many objects were searched.
    pub searched: usize,
    /// The objects, as `namespace/name`, that may have resources which were not searched.
    pub not_searched: Vec<String>,
}

impl FoundResources {
    pub fn total(&self) -> usize {
        self.resources.len() + self.omitted
    }

    /// A warning that the search may have missed something, if one applies.
    pub fn note(&self) -> Option<String> {
        let (first, count) = (self.not_searched.get(..3).unwrap_or(&self.not_searched), self.not_searched.len());
        let more = if count > first.len() { format!(" and {} more", count - first.len()) } else { String::new() };
        (count > 0).then(|| {
            format!(
                "Not searched in full: {}{more}. An object's resources are listed by its next run, up to 8 MiB of them.",
                first.join(", ")
            )
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct FoundResource {
    pub namespace: String,
    pub name: String,
    #[serde(flatten)]
    pub resource: ManagedResource,
}

/// What someone who may not read state is shown of it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateView {
    pub addresses: Vec<String>,
    pub versions: Vec<Version>,
}
