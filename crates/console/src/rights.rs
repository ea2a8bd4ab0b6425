//! Who is asking, and what the cluster lets them do.

use std::ops::Deref;

use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{LocalSubjectAccessReview, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, Resource};
use nigari_api::{
    names::{self, ObjectKey},
    run::TerraformRun,
    terraform::Terraform,
};
use nigari_client::{NigariClient, StoredData};
use nigari_model::namespaces::Namespaces;

use crate::{
    credentials,
    failure::{Failure, Reply},
    session::Proof,
};

#[derive(Clone, Copy)]
pub enum Right {
    ListObjects,
    GetObject,
    /// Reconcile, suspend, resume, roll back, or unpin a commit.
    Operate,
    Outputs,
    State,
    ListRuns,
    GetRun,
    /// Approve, reject or cancel.
    Decide,
    Log,
    Plan,
    LocalPlan,
    ListSets,
    GetSet,
}

impl Right {
    /// The API server serves none of these subresources, but RBAC can grant them.
    fn rule(self) -> (&'static str, &'static str, Option<&'static str>) {
        match self {
            Self::ListObjects => ("list", "terraforms", None),
            Self::GetObject => ("get", "terraforms", None),
            Self::Operate => ("patch", "terraforms", None),
            Self::Outputs => ("get", "terraforms", Some("outputs")),
            Self::State => ("get", "terraforms", Some("state")),
            Self::ListRuns => ("list", "terraformruns", None),
            Self::GetRun => ("get", "terraformruns", None),
            Self::Decide => ("patch", "terraformruns", None),
            Self::Log => ("get", "terraformruns", Some("log")),
            Self::Plan => ("get", "terraformruns", Some("plan")),
            Self::LocalPlan => ("create", "terraforms", Some("local-plan")),
            Self::ListSets => ("list", "terraformsets", None),
            Self::GetSet => ("get", "terraformsets", None),
        }
    }

    /// Such as `get on terraformruns/log`.
    pub fn describe(self) -> String {
        let (verb, resource, part) = self.rule();
        format!("{verb} on {resource}{}", part.map(|part| format!("/{part}")).unwrap_or_default())
    }
}

/// A user of the console or of the command line.
#[derive(Clone)]
pub struct Caller {
    pub user: UserInfo,
    pub client: Client,
    pub namespaces: Namespaces,
}

/// A caller with a session in the console.
#[derive(Clone)]
pub struct Visitor {
    pub caller: Caller,
    pub proof: Proof,
    pub form_token: String,
}

impl Deref for Visitor {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl Visitor {
    /// A client that acts as the visitor, so that the API server authorizes, admits and logs each write as theirs.
    pub async fn user_client(&self) -> Reply<NigariClient> {
        let mut config = nigari_store::client::infer().await.map_err(Failure::fault)?;
        config.auth_info = credentials::of(&self.proof, config.auth_info);
        Ok(NigariClient {
            kube: nigari_store::client::connect_to(config).map_err(Failure::fault)?,
            stored_data: StoredData::Secrets,
        })
    }
}

impl Caller {
    pub fn name(&self) -> &str {
        self.user.username.as_deref().unwrap_or_default()
    }

    pub async fn may(&self, right: Right, key: &ObjectKey) -> Reply<bool> {
        if !names::is_name(&key.namespace) || !names::is_name(&key.name) {
            return Err(Failure::missing("Nothing in a cluster can have this name."));
        }
        if !self.namespaces.cover(&key.namespace) {
            return Err(Failure::missing("nigari does not serve this namespace."));
        }
        self.review(right, Some(&key.namespace), Some(&key.name)).await
    }

    /// With no namespace, the check is for all namespaces.
    pub async fn may_list(&self, right: Right, namespace: Option<&str>) -> Reply<bool> {
        self.review(right, namespace, None).await
    }

    /// The refusal is the same whether or not there is such an object.
    pub async fn require(&self, right: Right, key: &ObjectKey) -> Reply<()> {
        self.may(right, key).await?.then_some(()).ok_or_else(|| self.lacks(right, &key.namespace))
    }

    /// For every object in the namespace.
    pub async fn require_in(&self, rights: &[Right], namespace: &str) -> Reply<()> {
        if !names::is_name(namespace) || !self.namespaces.cover(namespace) {
            return Err(Failure::missing("nigari does not serve this namespace."));
        }
        for right in rights {
            self.may_list(*right, Some(namespace)).await?.then_some(()).ok_or_else(|| self.lacks(*right, namespace))?;
        }
        Ok(())
    }

    fn lacks(&self, right: Right, namespace: &str) -> Failure {
        let (name, right) = (self.name(), right.describe());
        Failure::denied(format!("{name} lacks {right} in namespace {namespace}. An administrator can grant it."))
    }

    async fn review(&self, right: Right, namespace: Option<&str>, name: Option<&str>) -> Reply<bool> {
        let (verb, resource, subresource) = right.rule();
        let group = if resource == Terraform::plural(&()) { Terraform::group(&()) } else { TerraformRun::group(&()) };
        let attributes = ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(group.into()),
            resource: Some(resource.into()),
            subresource: subresource.map(Into::into),
            namespace: namespace.map(Into::into),
            name: name.map(Into::into),
            ..Default::default()
        };
        let UserInfo { username: user, groups, uid, extra } = self.user.clone();
        let spec = SubjectAccessReviewSpec {
            user,
            groups,
            uid,
            extra,
            resource_attributes: Some(attributes),
            ..Default::default()
        };
        let (client, params) = (self.client.clone(), Default::default());
        let status = match namespace {
            _ if self.namespaces.are_all() => {
                let review = SubjectAccessReview { spec, ..Default::default() };
                Api::all(client).create(&params, &review).await.map(|answer| answer.status)
            }
            // A Role can grant this kind of review.
            Some(namespace) if self.namespaces.cover(namespace) => {
                let review = LocalSubjectAccessReview { spec, ..Default::default() };
                match Api::namespaced(client, namespace).create(&params, &review).await {
                    Err(error) if nigari_store::is_forbidden(&error) => Ok(None),
                    answer => answer.map(|answer| answer.status),
                }
            }
            _ => Ok(None),
        };
        Ok(status.map_err(Failure::fault)?.is_some_and(|status| status.allowed))
    }
}

/// The user that `token` authenticates. A token for another audience, such as a runner's token, authenticates nobody.
pub async fn owner_of(client: Client, token: &str) -> Reply<Option<UserInfo>> {
    if token.is_empty() {
        return Ok(None);
    }
    let spec = TokenReviewSpec { token: Some(token.into()), audiences: None };
    let review = TokenReview { spec, ..Default::default() };
    let answer = Api::<TokenReview>::all(client).create(&Default::default(), &review).await.map_err(Failure::fault)?;
    let user = answer.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user);
    Ok(user.filter(|user| user.username.as_deref().is_some_and(|name| !["", "system:anonymous"].contains(&name))))
}
