//! Pull requests, comments, reviews and commit statuses on GitHub, Gitea, GitLab, Bitbucket and Azure DevOps, behind one
//! trait.
//!
//! To add a forge, copy the shape of `gitlab/`: a folder with an implementation of [`Forge`], a `Dialect` for its
//! headers and paging, and the fields of its replies in `wire.rs`. Then add a variant to `ForgeKind` and follow the
//! compiler to [`connect`] and `address/`, and add the forge's signature header and payload to `webhook.rs`.
//! `ForgeKind::ALL` and its schema list every forge. Requests, ETags and rate limits are shared, in `api.rs` and
//! `transport.rs`. Last, write a stand-in in `tests/forges`, and add it to `on_every_forge` in `tests/mod.rs`.

mod activity;
mod address;
mod api;
mod azure;
mod bitbucket_cloud;
mod bitbucket_data_center;
mod cache;
mod dialect;
mod error;
mod gitea;
mod github;
mod gitlab;
mod limit;
mod login;
mod markup;
mod merge;
mod reply;
mod review;
#[cfg(test)]
mod tests;
mod transport;
mod user;
pub mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use nigari_api::{Time, forge::ForgeKind};
use nigari_util::text;

pub use crate::{
    address::Address,
    error::ForgeError,
    login::Login,
    markup::Markup,
    merge::{Mergeability, QueuedPull},
    review::{CommitAuthor, Review, Reviews, Verdict},
    user::User,
};

type Result<T> = std::result::Result<T, ForgeError>;

/// A client for one repository. Reuse the client, because it holds the caches and the rate limit. Connecting makes no
/// request, but needs a Tokio runtime.
pub fn connect(address: &Address, login: &Login) -> Result<Arc<dyn Forge>> {
    Ok(match address.provider {
        ForgeKind::Github => Arc::new(github::Github::connect(address, login)?),
        ForgeKind::Gitea => {
            Arc::new(gitea::Gitea::new(api::Api::with_token(address, login, &gitea::DIALECT)?, address))
        }
        ForgeKind::Gitlab => {
            Arc::new(gitlab::Gitlab::new(api::Api::with_token(address, login, &gitlab::DIALECT)?, address))
        }
        ForgeKind::BitbucketCloud => Arc::new(bitbucket_cloud::BitbucketCloud::connect(address, login)?),
        ForgeKind::BitbucketDataCenter => Arc::new(bitbucket_data_center::DataCenter::connect(address, login)?),
        ForgeKind::AzureDevops => Arc::new(azure::Azure::connect(address, login)?),
    })
}

#[async_trait]
pub trait Forge: Send + Sync {
    /// The author of nigari's comments. The answer is cached. For an access token of Bitbucket Cloud it is
    /// [`User::ghost`], until the client has created a comment or [`Self::wrote`] has found one.
    async fn whoami(&self) -> Result<User>;

    /// Whether the credential's own user wrote the comment. Ask only about comments that look like this
    /// installation's, because on Bitbucket Cloud the answer can take an edit that changes nothing.
    async fn wrote(&self, _number: u64, comment: &Comment) -> Result<bool> {
        Ok(!comment.author.is_ghost() && self.whoami().await?.id == comment.author.id)
    }

    /// One request for each page, and on GitLab one for pipelines. They are conditional where the forge gives ETags.
    async fn open_pulls(&self) -> Result<Vec<Pull>>;

    async fn pull(&self, number: u64) -> Result<Option<Pull>>;

    /// Oldest first, without the forge's own notes. Later comments have higher ids.
    async fn comments(&self, number: u64) -> Result<Vec<Comment>>;

    /// Whether `user` may push to the repository. [`ForgeError::Denied`] if the forge will not say.
    async fn can_write(&self, user: &User) -> Result<bool>;

    /// Returns the comment's id. After [`ForgeError::Unavailable`] the comment may exist, so list the comments before
    /// retrying.
    async fn create_comment(&self, number: u64, body: &str) -> Result<u64>;

    /// [`ForgeError::NotFound`] if the comment was deleted.
    async fn edit_comment(&self, number: u64, id: u64, body: &str) -> Result<()>;

    /// Sets the commit status on `pull.head`.
    async fn set_status(&self, pull: &Pull, status: &Status) -> Result<()>;

    async fn reviews(&self, number: u64) -> Result<Reviews>;

    /// The distinct authors of the pull request's commits, in order. Whoever makes a commit can name any author.
    async fn commit_authors(&self, number: u64) -> Result<Vec<CommitAuthor>>;

    /// Succeeds if the reaction is there already, and does nothing if the forge has no such reaction.
    async fn react(&self, number: u64, comment: u64, reaction: Reaction) -> Result<()>;

    /// Also blocked for a draft, and if the head is no longer `pull.head`.
    async fn mergeability(&self, pull: &Pull) -> Result<Mergeability>;

    /// Merges by a method that the repository allows, and only if the head is still `pull.head`.
    /// [`ForgeError::Refused`] has the forge's reason. After [`ForgeError::Unavailable`] the merge may have happened.
    async fn merge(&self, pull: &Pull) -> Result<()>;

    /// Only GitHub has one. The request is conditional.
    async fn merge_queue(&self) -> Result<Vec<QueuedPull>> {
        Ok(Vec::new())
    }

    /// The server that answers, as its users' profile URLs name it: in lower case, with no scheme and no final slash.
    /// Behind a proxy of the login's own, which could answer in the forge's place, it matches no URL.
    fn site(&self) -> String;

    /// For a GitHub App, the user name and password for Git, good for at least ten more minutes.
    async fn git_login(&self) -> Result<Option<(String, String)>> {
        Ok(None)
    }

    fn markup(&self) -> Markup {
        Markup::HTML
    }

    /// The longest comment, in bytes.
    fn comment_limit(&self) -> usize;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub title: String,
    /// The pull request's web page.
    pub url: String,
    /// [`User::ghost`] if the forge does not say.
    pub author: User,
    /// The branch that the pull request would be merged into.
    pub base: String,
    /// The pull request's newest commit, in hexadecimal. It is abbreviated only if Bitbucket Cloud no longer has it.
    pub head: String,
    /// A ref that reaches `head`. For a fork whose commits the repository lacks, this is a
    /// [`ForkBranch`](nigari_model::spec::git::ForkBranch).
    pub head_ref: String,
    /// Whether its commits may come from someone without write access: it is not from a branch of the repository.
    pub is_fork: bool,
    pub state: PullState,
    /// Changes whenever a comment may have been added or deleted.
    pub activity: String,
    /// What a status belongs to besides its commit, so that a new value needs the status again. On GitLab it is the id
    /// of a recent CI pipeline, and on Azure DevOps it stands for the pull request and its base.
    pub status_scope: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    /// `commit` became the tip of the base branch, whether by a merge, a squash or a fast-forward.
    Merged {
        commit: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comment {
    pub id: u64,
    pub author: User,
    pub body: String,
    pub created_at: Time,
    /// On GitHub, Gitea and Bitbucket Cloud, an edit in the second of its creation does not show.
    pub is_edited: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// The name by which branch protection refers to the status.
    pub context: String,
    pub state: StatusState,
    pub description: String,
    pub url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusState {
    Pending,
    Success,
    Failure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    Accepted,
    Refused,
}

impl StatusState {
    /// The name on both Bitbuckets.
    fn of_build(self) -> &'static str {
        match self {
            Self::Pending => "INPROGRESS",
            Self::Success => "SUCCESSFUL",
            Self::Failure => "FAILED",
        }
    }
}

impl Pull {
    /// Whether `head` stands for the commit that the merge made.
    fn is_at_merge_commit(&self) -> bool {
        matches!(&self.state, PullState::Merged { commit } if *commit == self.head)
    }
}

impl Reaction {
    /// The name on GitHub and Gitea.
    fn content(self) -> &'static str {
        match self {
            Self::Accepted => "+1",
            Self::Refused => "confused",
        }
    }
}

impl Status {
    /// By GitHub's rules, which are the strictest: 140 characters, and none of four bytes.
    fn short_description(&self) -> String {
        text::clip(&text::one_line(&self.description.replace(|c: char| c.len_utf8() == 4, "")), 140)
    }

    /// For a forge that requires a URL. The pull request's own page stands in for a missing or longer one.
    fn required_url<'a>(&'a self, pull: &'a Pull, longest: usize) -> &'a str {
        self.url.as_deref().filter(|url| url.len() <= longest).unwrap_or(&pull.url)
    }
}

/// `text`, if it is a commit id. Checked because values from a forge go into URLs and Git's arguments.
fn commit(text: Option<String>) -> Option<String> {
    text.filter(|text| matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
