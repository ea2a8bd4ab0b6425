//! Markup that several pages share.

use std::collections::BTreeSet;

use maud::{Markup, html};
use nigari_api::{
    Time,
    branch_planner_status::PreviewRef,
    names::ObjectKey,
    people::{self, PullRequestLink},
    run::{TerraformRun, Trigger},
    run_status::Phase,
};
use nigari_client::situation::{Next, StatusWord};
use nigari_model::{links, spec::git};
use nigari_util::text;

use crate::rights::{Right, Visitor};

/// The CSS class that gives a status its colour and icon.
pub fn tone(word: StatusWord) -> &'static str {
    match word {
        StatusWord::Halted | StatusWord::Failing => "bad",
        StatusWord::NeedsApproval => "ask",
        StatusWord::Drifted | StatusWord::Stopped | StatusWord::Unhealthy => "warn",
        StatusWord::Running => "busy",
        StatusWord::Waiting | StatusWord::Suspended | StatusWord::Pinned => "idle",
        StatusWord::Ready => "good",
    }
}

pub fn badge(tone: &str, word: &str) -> Markup {
    html! { span.badge.(tone) { (word) } }
}

pub fn status_word(word: StatusWord) -> Markup {
    html! { span.badge.(tone(word)) title=(word.meaning()) { (word.word()) } }
}

/// The meaning of each of these words, for those who cannot point at a word to see it.
pub fn legend(words: impl IntoIterator<Item = StatusWord>) -> Markup {
    let words = BTreeSet::from_iter(words);
    html! {
        @if !words.is_empty() {
            details.legend id="legend" {
                summary { "What these words mean" }
                dl { @for word in words { dt { (badge(tone(word), word.word())) } dd { (word.meaning()) "." } } }
            }
        }
    }
}

/// A name that wraps at its dots.
pub fn breakable(name: &str) -> Markup {
    html! { @for part in name.split_inclusive('.') { (part) wbr; } }
}

/// A message without the revision at its end, for a table that has a column for that.
pub fn without_revision<'a>(message: &'a str, revision: Option<&str>) -> &'a str {
    revision.and_then(|revision| message.strip_suffix(revision)?.strip_suffix(": ")).unwrap_or(message)
}

/// The CSS class and the label for a run's phase.
pub fn phase(run: &TerraformRun) -> (&'static str, &'static str) {
    match run.status().phase {
        phase if run.spec.stop.is_some() && !phase.has_ended() => ("idle", "Stopping"),
        Phase::Pending => ("busy", "Starting"),
        Phase::Planning => ("busy", "Planning"),
        Phase::Planned if run.spec.approval.is_some() => ("busy", "Approved"),
        Phase::Planned if run.spec.plan_only => ("warn", "Planned"),
        Phase::Planned => ("ask", "Needs approval"),
        Phase::Applying => ("busy", "Applying"),
        Phase::NoChanges => ("good", "No changes"),
        Phase::Applied => ("good", "Applied"),
        Phase::Failed => ("bad", "Failed"),
        Phase::Interrupted => ("bad", "Interrupted"),
        Phase::Superseded => ("idle", "Superseded"),
        Phase::Rejected => ("idle", "Rejected"),
        Phase::Cancelled => ("idle", "Cancelled"),
    }
}

pub fn trigger(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Created => "New object",
        Trigger::Commit => "Commit",
        Trigger::Spec => "Spec edit",
        Trigger::Variables => "Variables",
        Trigger::Replan => "Replan",
        Trigger::Schedule => "Drift check",
        Trigger::Retry => "Retry",
        Trigger::Request => "Request",
        Trigger::Deletion => "Deletion",
        Trigger::PullRequest => "Pull request",
        Trigger::LocalPlan => "Working copy",
        Trigger::OneOff => "One-off plan",
        Trigger::Rollback => "Going back",
        Trigger::Comment => "Comment",
        Trigger::StateOperation => "State operation",
    }
}

/// The address and text of the link to the run that needs attention.
pub fn next_run(namespace: &str, next: &Next) -> Option<(String, &'static str)> {
    let (run, words) = match next {
        Next::Review(run) => (run, "Review the plan"),
        Next::Inspect(run) => (run, "See the error"),
        Next::Follow(run) => (run, "Watch the run"),
        _ => return None,
    };
    Some((links::run(namespace, run), words))
}

pub fn object_link(key: &ObjectKey) -> Markup {
    html! { a.name href=(links::object(key)) { span.dim { (key.namespace) "/" } wbr; (key.name) } }
}

pub fn span(seconds: i64) -> String {
    match seconds {
        ..60 => format!("{seconds} s"),
        60..7_200 => format!("{} min", seconds / 60),
        7_200..172_800 => format!("{} h", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}

pub fn when(time: Option<Time>) -> Markup {
    let Some(time) = time else { return html! { span.dim { "–" } } };
    let words = match (nigari_util::clock::now() - time).num_seconds() {
        ahead @ ..=-60 => format!("in {}", span(-ahead)),
        -59..0 => "shortly".into(),
        0..60 => "just now".into(),
        past => format!("{} ago", span(past)),
    };
    let exact = time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    html! { time datetime=(exact) title=(exact) { (words) } }
}

pub fn revision(revision: Option<&str>) -> Markup {
    let Some(revision) = revision else { return html! { span.dim { "–" } } };
    let name = revision.rsplit_once('@').map(|(name, _)| name);
    let digest = git::commit_of(revision).unwrap_or_else(|| revision.rsplit(':').next().unwrap_or(revision).into());
    html! {
        code.revision title=(revision) {
            @if let Some(name) = name { span.dim { (name) "@" } }
            (digest[..digest.floor_char_boundary(8)])
        }
    }
}

pub fn pull_requests(links: &[PullRequestLink]) -> Markup {
    html! {
        @for link in links {
            " " @match link.web_url() { Some(url) => { a href=(url) { (link) } } None => (link) }
        }
    }
}

/// The number, title and authors of a preview's pull request.
pub fn pull_request_of(PreviewRef { pull_request, url, title, authors, .. }: &PreviewRef) -> Markup {
    html! {
        (pull_requests(&[PullRequestLink { number: *pull_request, url: url.clone() }])) " " b { (title) }
        @if !authors.is_empty() { span.dim { " by " (text::list(people::names(authors))) } }
    }
}

/// Renders a message from the controller, in which commands are between backticks.
pub fn message(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, part) in text.split('`').enumerate() {
                @if index.is_multiple_of(2) { (part) } @else { code { (part) } }
            }
        } @else { (text) }
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn withheld(right: Right) -> Markup {
    html! { p.none { "To see this you need " code { (right.describe()) } "." } }
}

/// A form that posts to the page that shows it.
pub fn form(visitor: &Visitor, uid: &str, action: &str, controls: Markup) -> Markup {
    html! {
        form.(action) method="post" {
            input type="hidden" name="token" value=(visitor.form_token);
            input type="hidden" name="uid" value=(uid);
            input type="hidden" name="action" value=(action);
            (controls)
        }
    }
}

pub fn section(id: &str, title: &str, note: Option<String>, content: Markup) -> Markup {
    html! {
        section id=(id) data-live {
            h2 { (title) @if let Some(note) = note { " " small { (note) } } }
            (content)
        }
    }
}

#[cfg(test)]
mod tests {
    use nigari_api::run::{Stop, StopAction};

    use super::*;

    #[test]
    fn a_cancelled_apply_is_stopping_until_it_ends() {
        let mut run = TerraformRun::new("app-1", Default::default());
        run.spec.stop = Some(Stop { action: StopAction::Cancel, by: "ada".into(), reason: None });
        for (now, word) in [(Phase::Applying, "Stopping"), (Phase::Cancelled, "Cancelled")] {
            run.status.get_or_insert_default().phase = now;
            assert_eq!(phase(&run).1, word);
        }
    }
}
