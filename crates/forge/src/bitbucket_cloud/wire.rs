//! The fields that we use of Bitbucket Cloud's replies.

use chrono::TimeDelta;
use nigari_api::Time;
use nigari_model::spec::git::ForkBranch;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::{
    PullState, Result, User, activity, reply,
    review::Signer,
    user::{parse_uuid, uuid},
};

#[derive(Deserialize)]
pub struct Page<T> {
    pub values: Vec<T>,
    next: Option<String>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Account {
    uuid: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize)]
pub struct Pull {
    pub id: u64,
    #[serde(default)]
    title: String,
    pub state: String,
    #[serde(default)]
    pub draft: bool,
    pub author: Option<Account>,
    pub source: Side,
    pub destination: Side,
    pub merge_commit: Option<Hash>,
    pub updated_on: Time,
    comment_count: Option<u64>,
    links: Links,
    /// Absent in a list that does not ask for them.
    #[serde(default)]
    pub participants: Vec<Participant>,
}

/// The commit and the repository are absent once a fork is deleted.
#[derive(Deserialize)]
pub struct Side {
    pub branch: Branch,
    pub commit: Option<Hash>,
    repository: Option<Repository>,
}

#[derive(Deserialize)]
pub struct Branch {
    name: String,
    pub default_merge_strategy: Option<String>,
}

/// A pull request abbreviates its commits.
#[derive(Deserialize)]
pub struct Hash {
    pub hash: String,
}

#[derive(Deserialize)]
struct Repository {
    uuid: String,
    full_name: String,
}

#[derive(Deserialize)]
struct Links {
    html: Link,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Participant {
    pub user: Option<Account>,
    pub state: Option<String>,
    pub participated_on: Option<Time>,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    user: Option<Account>,
    content: Option<Content>,
    created_on: Time,
    updated_on: Option<Time>,
    #[serde(default)]
    pub deleted: bool,
    /// A draft, which only its author sees.
    #[serde(default)]
    pending: bool,
}

#[derive(Deserialize)]
struct Content {
    raw: Option<String>,
}

#[derive(Deserialize)]
pub struct Commit {
    author: Option<Signature>,
    committer: Option<Signature>,
}

#[derive(Deserialize)]
struct Signature {
    /// `Name <address>`.
    raw: Option<String>,
    user: Option<Account>,
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
    user: Option<Account>,
}

pub fn content(text: &str) -> Value {
    json!({"content": {"raw": text}})
}

/// A nickname is not unique, so the login is the UUID, as the profile's URL has it.
pub fn user(account: Option<&Account>) -> User {
    let id = account.and_then(|account| parse_uuid(account.uuid.as_deref()?));
    id.map_or_else(User::ghost, |id| User { id, login: format!("%7B{}%7D", uuid(id)) })
}

impl<T> Page<T> {
    /// The items, and the query of the link to the next page.
    pub fn split(self) -> Result<(Vec<T>, Option<String>)> {
        let query = |link: String| Some(Url::parse(&link).ok()?.query()?.to_owned());
        Ok((self.values, self.next.map(|link| query(link).ok_or_else(reply::unreadable)).transpose()?))
    }
}

impl Pull {
    pub fn read(&self, head: String, state: PullState, now: Time) -> crate::Pull {
        let (source, branch) = (self.source.repository.as_ref(), &self.source.branch.name);
        let is_fork = source.zip(self.destination.repository.as_ref()).is_none_or(|(from, to)| from.uuid != to.uuid);
        let head_ref = match source.filter(|_| is_fork).and_then(|fork| fork.full_name.split_once('/')) {
            Some((owner, name)) => ForkBranch { owner, name, branch }.to_string(),
            None => format!("refs/heads/{branch}"),
        };
        crate::Pull {
            number: self.id,
            title: self.title.clone(),
            url: self.links.html.href.clone(),
            author: user(self.author.as_ref()),
            base: self.destination.branch.name.clone(),
            head,
            head_ref,
            is_fork,
            state,
            activity: activity::in_seconds(self.updated_on, self.comment_count, now),
            status_scope: None,
        }
    }
}

impl Comment {
    pub fn author(&self) -> User {
        user(self.user.as_ref())
    }

    /// Whether an access token or an app wrote it.
    pub fn is_of_app(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.kind.as_deref() == Some("app_user"))
    }

    pub fn read(self) -> Option<crate::Comment> {
        (!self.deleted && !self.pending).then(|| crate::Comment {
            id: self.id,
            author: self.author(),
            body: self.content.and_then(|content| content.raw).unwrap_or_default(),
            created_at: self.created_on,
            // The two times of a new comment are some microseconds apart.
            is_edited: self.updated_on.is_some_and(|updated| updated - self.created_on >= TimeDelta::seconds(1)),
        })
    }
}

impl Commit {
    pub fn signers(self) -> (Signer, Signer) {
        let signer = |Signature { raw, user: account }| {
            let login = Some(user(account.as_ref())).filter(|user| !user.is_ghost()).map(|user| user.login);
            (login, raw.and_then(|raw| Some(raw.rsplit_once('<')?.1.strip_suffix('>')?.to_owned())))
        };
        (self.author.map(signer).unwrap_or_default(), self.committer.map(signer).unwrap_or_default())
    }
}

impl Permission {
    pub fn lets_write(&self, asked: &User) -> bool {
        matches!(&*self.permission, "admin" | "write") && !asked.is_ghost() && user(self.user.as_ref()).id == asked.id
    }
}
