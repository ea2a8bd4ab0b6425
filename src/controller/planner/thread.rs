//! One pull request as the planner knows it: nigari's comment, and what people have done there.

use std::collections::BTreeMap;

use nigari_api::{
    branch_planner_status::Shown,
    people::{MOST_AUTHORS, Person, PersonKind},
};
use nigari_forge::{CommitAuthor, Forge, ForgeError, Pull, PullState};
use nigari_model::preview::{Discussion, OpenPull, PullView};
use tokio::time::Instant;

use super::{
    command_log::CommandLog,
    comment,
    credentials::{Credentials, login_on},
    review_log::ReviewLog,
};

pub struct OurComment {
    pub id: u64,
    pub author: u128,
    pub body: String,
}

pub struct Thread {
    pub pull: Pull,
    /// The pull request's activity when its comments were last read.
    pub read_at: Option<String>,
    pub own_comment: Option<OurComment>,
    pub edited_at: Option<Instant>,
    /// A write was refused: why, and when to try again.
    pub refusal: Option<(String, Instant)>,
    pub is_finished: bool,
    pub commands: CommandLog,
    pub reviews: ReviewLog,
    shown: BTreeMap<String, Shown>,
}

impl Thread {
    pub fn new(pull: Pull) -> Self {
        let (read_at, own_comment, edited_at, refusal, is_finished, commands, reviews, shown) = Default::default();
        Self { pull, read_at, own_comment, edited_at, refusal, is_finished, commands, reviews, shown }
    }

    /// The pull request, if it is merged or closed.
    pub fn closed_pull(&self) -> Option<&Pull> {
        Some(&self.pull).filter(|pull| pull.state != PullState::Open)
    }

    pub async fn refresh(
        &mut self,
        forge: &dyn Forge,
        pull: Pull,
        cluster: &str,
        credentials: &Credentials,
    ) -> Result<(), ForgeError> {
        self.is_finished &= pull.state == self.pull.state;
        self.pull = pull;
        if self.read_at.as_ref() == Some(&self.pull.activity) {
            return Ok(());
        }
        let comments = forge.comments(self.pull.number).await?;
        let mut ours = Vec::new();
        for it in &comments {
            let is_marked =
                comment::is_of(cluster, &it.body) || comment::reply::answered_command(cluster, &it.body).is_some();
            if is_marked && credentials.wrote(self.pull.number, it).await? {
                ours.push(it);
            }
        }
        let own_comment = ours.iter().find(|it| comment::is_of(cluster, &it.body));
        self.own_comment = own_comment.map(|it| OurComment { id: it.id, author: it.author.id, body: it.body.clone() });
        self.is_finished |= self.closed_pull().is_some() && own_comment.is_some_and(|it| comment::is_final(&it.body));
        self.commands.answered.extend(ours.iter().filter_map(|it| comment::reply::answered_command(cluster, &it.body)));
        self.commands.read(forge, &comments).await?;
        self.read_at = Some(self.pull.activity.clone());
        Ok(())
    }

    /// Records that the comment now shows these plans. The reviews and comments were read before it was written, so
    /// any later one comes from someone who can have seen the plans.
    pub fn mark_shown(&mut self, plans: &[&String]) {
        let Some(review) = self.reviews.newest_id else { return };
        self.shown.retain(|plan, _| plans.contains(&plan));
        for plan in plans {
            self.shown.entry((*plan).clone()).or_insert(Shown { review, comment: self.commands.newest_comment });
        }
    }

    pub fn view(&self) -> PullView {
        let Pull { base, head, head_ref, is_fork, .. } = &self.pull;
        match &self.pull.state {
            PullState::Open => PullView::Open(OpenPull {
                base: base.clone(),
                head: head.clone(),
                head_ref: head_ref.clone(),
                replans: self.commands.replans(),
                // Compare the whole commit id, because a fork's author can make a commit that shares a short id.
                may_run: !is_fork || self.commands.allows(head),
            }),
            _ if self.is_finished => PullView::Finished,
            PullState::Merged { commit } => PullView::Merged { base: base.clone(), commit: commit.clone() },
            PullState::Closed => PullView::Closed,
        }
    }

    pub fn discussion(&self, forge: &dyn Forge) -> Discussion {
        let Pull { title, url, head, is_fork, author, .. } = &self.pull;
        let opener =
            if author.is_ghost() { CommitAuthor::unknown() } else { CommitAuthor::Login(author.login.clone()) };
        let authors = self.reviews.commit_authors().iter().chain([&opener]).map(|author| match author {
            CommitAuthor::Login(name) => Person::new(PersonKind::Login, &login_on(forge, name)),
            CommitAuthor::Email(email) => Person::new(PersonKind::Email, email),
        });
        let mut authors = Vec::from_iter(authors);
        authors.sort();
        authors.dedup();
        // One more than a run lists, which tells the run that it lacks some.
        authors.truncate(MOST_AUTHORS + 1);
        Discussion {
            title: title.clone(),
            url: url.clone(),
            head: head.clone(),
            is_fork: *is_fork,
            authors,
            reviews: self.reviews.of_writers.clone(),
            shown: self.shown.clone(),
            commands: self.commands.for_objects(),
            answered_up_to: self.commands.answered_up_to(),
        }
    }
}
