//! The fields that we use of Gitea's and Forgejo's replies.

use nigari_api::Time;
use serde::{Deserialize, Serialize};

use crate::{PullState, User, activity, commit};

#[derive(Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Account {
    /// Negative for a deleted account, and for the one that runs Actions.
    id: i64,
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
    merged: bool,
    merge_commit_sha: Option<String>,
    pub updated_at: Time,
    comments: Option<u64>,
    /// Only Forgejo has it: 0 for a pull request from a branch.
    #[serde(default)]
    flow: u64,
}

#[derive(Serialize, Deserialize)]
struct Side {
    /// The branch, even after it was deleted.
    label: String,
    sha: Option<String>,
    repo_id: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Comment {
    id: u64,
    user: Option<Account>,
    /// Set on comments that were imported from another forge.
    #[serde(default)]
    original_author: String,
    body: String,
    created_at: Time,
    updated_at: Time,
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
    user: Account,
}

#[derive(Serialize, Deserialize)]
pub struct Team {
    pub id: u64,
    #[serde(default)]
    permission: String,
    units_map: Option<Units>,
}

#[derive(Serialize, Deserialize)]
struct Units {
    #[serde(rename = "repo.code")]
    code: Option<String>,
}

impl From<Account> for User {
    fn from(Account { id, login }: Account) -> Self {
        id.try_into().map_or_else(|_| Self::ghost(), |id| Self { id, login })
    }
}

impl Pull {
    pub fn read(self, now: Time) -> Option<crate::Pull> {
        let head = commit(self.head.sha)?;
        let state = match (self.state.as_str(), self.merged) {
            (_, true) => PullState::Merged { commit: commit(self.merge_commit_sha).unwrap_or_else(|| head.clone()) },
            ("open", _) => PullState::Open,
            _ => PullState::Closed,
        };
        // Anyone who can read may push to `refs/for/BRANCH`. That pull request names the repository itself as its
        // source, but no branch.
        let has_no_branch = self.head.label.is_empty() || self.flow != 0;
        Some(crate::Pull {
            number: self.number,
            title: self.title,
            url: self.html_url,
            author: self.user.map_or_else(User::ghost, User::from),
            base: self.base.label,
            head,
            head_ref: format!("refs/pull/{}/head", self.number),
            is_fork: has_no_branch || self.head.repo_id != self.base.repo_id,
            state,
            // Deleting a comment changes only the count.
            activity: activity::in_seconds(self.updated_at, self.comments, now),
            status_scope: None,
        })
    }
}

impl From<Comment> for crate::Comment {
    fn from(comment: Comment) -> Self {
        Self {
            id: comment.id,
            author: comment.user.filter(|_| comment.original_author.is_empty()).map_or_else(User::ghost, User::from),
            body: comment.body,
            created_at: comment.created_at,
            is_edited: comment.updated_at != comment.created_at,
        }
    }
}

impl Permission {
    /// The id must match too, as a login can pass to someone else.
    pub fn lets_write(self, user: &User) -> bool {
        is_write(&self.permission) && User::from(self.user).id == user.id
    }
}

impl Team {
    /// Whether it has that right over the whole repository, rather than unit by unit.
    pub fn writes_all(&self) -> bool {
        is_write(&self.permission)
    }

    pub fn writes_code(&self) -> bool {
        self.units_map.as_ref().and_then(|units| units.code.as_deref()).is_some_and(is_write)
    }
}

fn is_write(access: &str) -> bool {
    matches!(access, "write" | "admin" | "owner")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn is_fork(label: &str, repo_id: i64, flow: u64) -> bool {
        let side = |label, repo_id| -> Value { json!({"label": label, "sha": "a".repeat(40), "repo_id": repo_id}) };
        let pull = json!({
            "number": 1, "html_url": "", "state": "open", "merged": false, "updated_at": "2025-01-01T00:00:00+01:00",
            "base": side("main", 1), "head": side(label, repo_id), "flow": flow,
        });
        serde_json::from_value::<Pull>(pull).unwrap().read(Time::default()).unwrap().is_fork
    }

    #[test]
    fn only_a_branch_of_the_repository_is_no_fork() {
        assert!(!is_fork("topic", 1, 0));
        for (label, repo_id, flow) in [("topic", 2, 0), ("topic", -1, 0), ("", 1, 0), ("topic", 1, 1)] {
            assert!(is_fork(label, repo_id, flow), "{label} {repo_id} {flow}");
        }
    }
}
