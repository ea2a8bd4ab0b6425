//! The fields that we use of Azure DevOps' replies, apart from threads.

use std::hash::{DefaultHasher, Hash, Hasher};

use nigari_api::Time;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    PullState, User, activity, commit,
    review::Signer,
    user::{parse_uuid, uuid},
};

#[derive(Deserialize)]
pub struct Id {
    pub id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub id: Option<String>,
    /// An email address, or `DOMAIN\name` on a server.
    unique_name: Option<String>,
    /// Whether it is a group.
    #[serde(default)]
    pub is_container: bool,
    /// Only for a reviewer. Above 0 it approves, and below 0 it rejects or waits for the author.
    #[serde(default)]
    pub vote: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    authenticated_user: Identity,
}

#[derive(Deserialize)]
struct Identity {
    id: Option<String>,
    #[serde(default)]
    properties: Value,
}

#[derive(Deserialize)]
pub struct Repository {
    pub id: String,
    pub project: Id,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pull {
    pull_request_id: u64,
    #[serde(default)]
    title: String,
    status: String,
    #[serde(default)]
    pub is_draft: bool,
    pub created_by: Option<Account>,
    pub repository: Repository,
    source_ref_name: String,
    target_ref_name: String,
    fork_source: Option<IgnoredAny>,
    pub merge_status: Option<String>,
    last_merge_source_commit: Option<CommitId>,
    /// Before the merge, this is a trial merge.
    last_merge_commit: Option<CommitId>,
    #[serde(default)]
    pub reviewers: Vec<Account>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommitId {
    commit_id: Option<String>,
}

/// A push to a pull request, or a change of its base.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Iteration {
    pub id: u64,
    pub created_date: Time,
    source_ref_commit: Option<CommitId>,
}

#[derive(Deserialize)]
pub struct Commit {
    author: Option<Signature>,
    committer: Option<Signature>,
}

#[derive(Deserialize)]
struct Signature {
    email: Option<String>,
}

pub fn user(account: Option<&Account>) -> User {
    account.map_or_else(User::ghost, |account| named(account.id.as_deref(), account.unique_name.as_deref()))
}

fn named(id: Option<&str>, name: Option<&str>) -> User {
    let Some(id) = id.and_then(parse_uuid) else { return User::ghost() };
    // A login is compared with the end of a URL, in which a backslash becomes a slash.
    User { id, login: name.filter(|name| !name.is_empty()).map_or_else(|| uuid(id), |name| name.replace('\\', "/")) }
}

fn id_of(named: &Option<CommitId>) -> Option<String> {
    commit(named.as_ref()?.commit_id.clone())
}

impl Connection {
    pub fn user(&self) -> User {
        let Identity { id, properties } = &self.authenticated_user;
        named(id.as_deref(), properties["Account"]["$value"].as_str())
    }
}

impl Pull {
    /// `page` is the repository's.
    pub fn read(&self, page: &str) -> Option<crate::Pull> {
        let (number, head) = (self.pull_request_id, id_of(&self.last_merge_source_commit)?);
        let state = match &*self.status {
            "active" => PullState::Open,
            "completed" => PullState::Merged { commit: id_of(&self.last_merge_commit).unwrap_or_else(|| head.clone()) },
            _ => PullState::Closed,
        };
        // A fork's source is named `refs/pull/N/source`, which still tells it from a branch once the fork is deleted.
        let is_fork = self.fork_source.is_some() || !self.source_ref_name.starts_with("refs/heads/");
        let mut scope = DefaultHasher::new();
        (number, &self.target_ref_name).hash(&mut scope);
        Some(crate::Pull {
            number,
            title: self.title.clone(),
            url: format!("{page}/pullrequest/{number}"),
            author: user(self.created_by.as_ref()),
            base: self.target_ref_name.strip_prefix("refs/heads/").unwrap_or(&self.target_ref_name).to_owned(),
            head,
            // The trial merge has the head as a parent.
            head_ref: if is_fork { format!("refs/pull/{number}/merge") } else { self.source_ref_name.clone() },
            is_fork,
            state,
            activity: activity::unknown(),
            status_scope: Some(scope.finish()),
        })
    }
}

impl Iteration {
    pub fn head(&self) -> Option<String> {
        id_of(&self.source_ref_commit)
    }
}

impl Commit {
    pub fn signers(self) -> (Signer, Signer) {
        ((None, self.author.and_then(|it| it.email)), (None, self.committer.and_then(|it| it.email)))
    }
}
