//! The fields that we use of GitLab's replies.

use nigari_api::Time;
use serde::{Deserialize, Serialize};

use crate::{Comment, Pull, PullState, User, activity, commit};

const DEVELOPER: u32 = 30;

#[derive(Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Account {
    pub id: u64,
    username: String,
}

#[derive(Serialize, Deserialize)]
pub struct MergeRequest {
    pub iid: u64,
    #[serde(default)]
    title: String,
    web_url: String,
    author: Option<Account>,
    state: String,
    target_branch: String,
    pub source_branch: String,
    /// Absent for a moment after the merge request is opened.
    sha: Option<String>,
    /// Absent once a fork is deleted.
    source_project_id: Option<u64>,
    pub target_project_id: u64,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    pub updated_at: Time,
    #[serde(default)]
    user_notes_count: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub project_id: u64,
    pub sha: String,
    #[serde(rename = "ref")]
    pub reference: String,
    /// `external` if the pipeline was made only to hold statuses.
    pub source: Option<String>,
}

#[derive(Deserialize)]
pub struct Commit {
    pub parent_ids: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Authorship {
    pub author_email: Option<String>,
    pub committer_email: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Award {
    pub name: String,
    pub user: Account,
}

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub id: u64,
    pub author: Option<Account>,
    pub body: Option<String>,
    pub system: bool,
    pub created_at: Time,
    updated_at: Time,
}

#[derive(Deserialize)]
pub struct Member {
    access_level: u32,
    state: String,
    /// Only in the paid editions, where a member can be awaiting approval.
    membership_state: Option<String>,
}

impl From<Account> for User {
    fn from(Account { id, username }: Account) -> Self {
        Self { id: id.into(), login: username }
    }
}

impl MergeRequest {
    pub fn read(self, now: Time) -> Option<Pull> {
        let head = commit(self.sha)?;
        let state = match self.state.as_str() {
            // A merge request is locked during its merge, which can still fail.
            "opened" | "locked" => PullState::Open,
            "merged" => {
                let made = commit(self.merge_commit_sha).or(commit(self.squash_commit_sha));
                PullState::Merged { commit: made.unwrap_or_else(|| head.clone()) }
            }
            _ => PullState::Closed,
        };
        Some(Pull {
            number: self.iid,
            title: self.title,
            url: self.web_url,
            author: self.author.map_or_else(User::ghost, User::from),
            base: self.target_branch,
            head,
            head_ref: format!("refs/merge-requests/{}/head", self.iid),
            is_fork: self.source_project_id != Some(self.target_project_id),
            state,
            activity: activity::throttled(self.updated_at, self.user_notes_count, now),
            status_scope: None,
        })
    }
}

impl Pipeline {
    pub fn is_ci(&self) -> bool {
        self.source.as_deref() != Some("external")
    }

    pub fn is_of_merge_request(&self, iid: u64) -> bool {
        self.reference.starts_with(&format!("refs/merge-requests/{iid}/"))
    }
}

impl Note {
    pub fn read(self) -> Option<Comment> {
        (!self.system).then(|| Comment {
            id: self.id,
            author: self.author.map_or_else(User::ghost, User::from),
            body: self.body.unwrap_or_default(),
            created_at: self.created_at,
            is_edited: self.updated_at != self.created_at,
        })
    }
}

impl Member {
    pub fn can_write(&self) -> bool {
        self.access_level >= DEVELOPER
            && self.state == "active"
            && self.membership_state.as_deref().is_none_or(|state| state == "active")
    }
}
