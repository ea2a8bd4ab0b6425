//! The fields that we use of GitHub's replies. With octocrab's full models, one odd item would fail a whole list.

use nigari_api::Time;
use serde::{Deserialize, Serialize};

use crate::{PullState, User, activity, commit};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Account {
    id: u64,
    login: String,
}

#[derive(Serialize, Deserialize)]
pub struct Pull {
    number: u64,
    #[serde(default)]
    title: String,
    html_url: String,
    user: Option<Account>,
    state: String,
    base: Side,
    head: Side,
    merged_at: Option<Time>,
    /// Before the merge, this is a trial merge.
    merge_commit_sha: Option<String>,
    updated_at: Time,
}

#[derive(Serialize, Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    sha: Option<String>,
    /// Absent once a fork is deleted.
    repo: Option<Id>,
}

#[derive(Serialize, Deserialize)]
pub struct Comment {
    id: u64,
    user: Option<Account>,
    body: Option<String>,
    created_at: Time,
    updated_at: Time,
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
    user: Option<Id>,
}

impl From<Account> for User {
    fn from(Account { id, login }: Account) -> Self {
        // GitHub shows every deleted account as this one.
        if login == "ghost" { Self::ghost() } else { Self { id: id.into(), login } }
    }
}

impl Pull {
    pub fn read(self, now: Time) -> Option<crate::Pull> {
        let head = commit(self.head.sha)?;
        let state = match (self.state.as_str(), self.merged_at) {
            ("open", _) => PullState::Open,
            (_, Some(_)) => PullState::Merged { commit: commit(self.merge_commit_sha).unwrap_or_else(|| head.clone()) },
            (_, None) => PullState::Closed,
        };
        Some(crate::Pull {
            number: self.number,
            title: self.title,
            url: self.html_url,
            author: self.user.map_or_else(User::ghost, User::from),
            base: self.base.branch,
            head,
            head_ref: format!("refs/pull/{}/head", self.number),
            is_fork: self.head.repo.is_none() || self.head.repo != self.base.repo,
            state,
            // The list has no count of comments.
            activity: activity::in_seconds(self.updated_at, None, now),
            status_scope: None,
        })
    }
}

impl From<Comment> for crate::Comment {
    fn from(comment: Comment) -> Self {
        Self {
            id: comment.id,
            author: comment.user.map_or_else(User::ghost, User::from),
            body: comment.body.unwrap_or_default(),
            created_at: comment.created_at,
            is_edited: comment.updated_at != comment.created_at,
        }
    }
}

impl Permission {
    /// The id must match too, as a login can pass to someone else.
    pub fn lets_write(&self, user: &User) -> bool {
        matches!(self.permission.as_str(), "admin" | "write")
            && self.user.as_ref().is_some_and(|it| user.id == it.id.into())
    }
}
