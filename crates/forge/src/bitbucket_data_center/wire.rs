//! The fields that we use of Bitbucket Data Center's replies.

use std::collections::HashSet;

use nigari_api::Time;
use serde::{Deserialize, de::IgnoredAny};

use crate::{PullState, Result, User, activity, commit, reply, review::Signer};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    values: Vec<T>,
    is_last_page: bool,
    next_page_start: Option<u64>,
}

/// Also a commit's author, which has an id and a slug only if its address belongs to an account.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    id: Option<u64>,
    slug: Option<String>,
    pub name: Option<String>,
    email_address: Option<String>,
    #[serde(default)]
    active: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pull {
    id: u64,
    #[serde(default)]
    title: String,
    pub version: i64,
    state: String,
    #[serde(default)]
    pub draft: bool,
    author: Option<Participant>,
    from_ref: Ref,
    to_ref: Ref,
    #[serde(default)]
    pub reviewers: Vec<Participant>,
    #[serde(default)]
    pub participants: Vec<Participant>,
    properties: Option<Properties>,
    links: Links,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ref {
    id: String,
    latest_commit: Option<String>,
    repository: Option<Id<u64>>,
}

#[derive(Deserialize, PartialEq)]
struct Id<T> {
    id: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Properties {
    merge_commit: Option<Id<String>>,
}

#[derive(Deserialize)]
struct Links {
    #[serde(rename = "self")]
    own: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Participant {
    pub user: Option<Account>,
    pub status: Option<String>,
    pub last_reviewed_commit: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    pub id: u64,
    pub action: String,
    pub user: Option<Account>,
    /// With its replies, but not theirs: anyone could nest those deeper than the parser goes.
    comment: Option<Comment<Comment<IgnoredAny>>>,
    comment_action: Option<String>,
    /// After a change to the commits: the head, and the head before.
    pub from_hash: Option<String>,
    pub previous_from_hash: Option<String>,
    /// What a merge made.
    commit: Option<Id<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment<Reply> {
    id: u64,
    version: i64,
    author: Option<Account>,
    text: Option<String>,
    created_date: i64,
    state: Option<String>,
    #[serde(default = "Vec::new")]
    comments: Vec<Reply>,
}

#[derive(Deserialize)]
pub struct Versioned {
    pub id: u64,
    pub version: i64,
}

#[derive(Deserialize)]
pub struct Commit {
    author: Option<Account>,
    committer: Option<Account>,
}

pub fn user(account: Option<&Account>) -> User {
    let known = account.and_then(|account| Some(User { id: account.id?.into(), login: account.slug.clone()? }));
    known.unwrap_or_else(User::ghost)
}

/// The comments that still exist, some of them more than once.
pub fn comments(activities: Vec<Activity>) -> Vec<crate::Comment> {
    let (mut all, mut deleted) = (Vec::new(), HashSet::new());
    for Activity { comment, comment_action, .. } in activities {
        let Some(comment) = comment else { continue };
        if comment_action.as_deref() == Some("DELETED") {
            deleted.insert(comment.id);
        }
        all.extend(comment.read().into_iter().chain(comment.comments.iter().filter_map(Comment::read)));
    }
    all.retain(|comment| !deleted.contains(&comment.id));
    all
}

impl<T> Page<T> {
    /// The items, and where the next page starts.
    pub fn split(self) -> Result<(Vec<T>, Option<u64>)> {
        let next = (!self.is_last_page).then(|| self.next_page_start.ok_or_else(reply::unreadable));
        Ok((self.values, next.transpose()?))
    }
}

impl Account {
    /// The id must match, as a slug can pass to someone else.
    pub fn is(&self, user: &User) -> bool {
        self.active && self.id.is_some_and(|id| user.id == id.into())
    }
}

impl Pull {
    pub fn author(&self) -> User {
        user(self.author.as_ref().and_then(|author| author.user.as_ref()))
    }

    pub fn read(&self) -> Option<crate::Pull> {
        let head = commit(self.from_ref.latest_commit.clone())?;
        let made = self.properties.as_ref().and_then(|it| commit(Some(it.merge_commit.as_ref()?.id.clone())));
        let state = match &*self.state {
            "OPEN" => PullState::Open,
            "MERGED" => PullState::Merged { commit: made.unwrap_or_else(|| head.clone()) },
            _ => PullState::Closed,
        };
        let is_fork = self.from_ref.repository.is_none() || self.from_ref.repository != self.to_ref.repository;
        Some(crate::Pull {
            number: self.id,
            title: self.title.clone(),
            url: self.links.own.first()?.href.clone(),
            author: self.author(),
            base: self.to_ref.id.strip_prefix("refs/heads/").unwrap_or(&self.to_ref.id).to_owned(),
            head,
            head_ref: if is_fork { format!("refs/pull-requests/{}/from", self.id) } else { self.from_ref.id.clone() },
            is_fork,
            state,
            // Nothing in a pull request is documented to change with its comments.
            activity: activity::unknown(),
            status_scope: None,
        })
    }
}

impl Activity {
    pub fn merge_commit(&self) -> Option<String> {
        commit(Some(self.commit.as_ref().filter(|_| self.action == "MERGED")?.id.clone()))
    }
}

impl<Reply> Comment<Reply> {
    /// `None` for a draft.
    fn read(&self) -> Option<crate::Comment> {
        (self.state.as_deref() != Some("PENDING")).then(|| crate::Comment {
            id: self.id,
            author: user(self.author.as_ref()),
            body: self.text.clone().unwrap_or_default(),
            created_at: Time::from_timestamp_millis(self.created_date).unwrap_or_default(),
            is_edited: self.version > 0,
        })
    }
}

impl Commit {
    pub fn signers(self) -> (Signer, Signer) {
        let signer = |account: Account| (account.slug.filter(|_| account.id.is_some()), account.email_address);
        (self.author.map(signer).unwrap_or_default(), self.committer.map(signer).unwrap_or_default())
    }
}
