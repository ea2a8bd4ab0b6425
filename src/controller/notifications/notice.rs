//! Deciding which changes of a status cause a notification. The status records what was sent, so that neither a retry
//! nor a restart repeats a notification.

use std::time::Duration;

use nigari_api::{
    Time,
    conditions::{ConditionStatus, DEPENDENCY_MISSING, DRIFTED, HEALTH_CHECK, READY},
    reason::Reason,
    run_status::Phase,
    status::{Notified, TerraformStatus},
    terraform::Terraform,
};
use nigari_client::situation::{Next, Situation, StatusWord};
use nigari_model::history::{Action, Record};
use nigari_util::{digest, text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Waiting,
    Drift,
    Failure,
    Recovery,
    Applied,
    History,
}

impl Topic {
    /// These are the topics of a channel that names none.
    pub fn needs_attention(self) -> bool {
        match self {
            Self::Waiting | Self::Drift | Self::Failure | Self::Recovery => true,
            Self::Applied | Self::History => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub topic: Topic,
    pub reason: Reason,
    pub message: String,
    /// The run to link to.
    pub run: Option<String>,
    pub revision: Option<String>,
    pub record: Option<Record>,
}

impl Notice {
    pub fn of_record(record: &Record) -> Vec<Self> {
        let named = |role: &str, names: String| (!names.is_empty()).then(|| format!(" {role} {names}."));
        let people = [named("By", text::list(record.who())), named("Approved by", text::list(&record.approvers))];
        let notice = |topic, reason| Self {
            topic,
            reason,
            message: format!(
                "{}{}",
                text::sentence(&record.message),
                String::from_iter(people.iter().flatten().cloned())
            ),
            run: record.run.clone(),
            revision: record.revision.clone(),
            record: Some(record.clone()),
        };
        let reason = if record.action == Action::Destroy { Reason::Destroyed } else { Reason::Applied };
        let is_applied = record.action.is_apply() && record.result == Some(Phase::Applied);
        let applied = is_applied.then(|| notice(Topic::Applied, reason));
        applied.into_iter().chain([notice(Topic::History, Reason::Other(format!("{:?}", record.action)))]).collect()
    }
}

/// How long a source or dependency failure lasts before it is notified. One failed poll fails every object that uses
/// the repository, and objects that are created together can appear before their dependencies.
const FAILURE_GRACE_PERIOD: Duration = Duration::from_secs(120);

/// When the failure in `status` is due to be notified, if that time is in the future.
pub fn deferred_until(status: &TerraformStatus, now: Time) -> Option<Time> {
    let source = status.conditions.get(READY).filter(|ready| ready.reason == Reason::ArtifactFailed);
    let failure = source.or(status.conditions.get(DEPENDENCY_MISSING))?;
    Some(failure.last_transition_time + FAILURE_GRACE_PERIOD).filter(|due| now < *due)
}

/// Returns the notices to send, and records them in `status`, which is about to replace the object's status.
pub fn notices(object: &Terraform, status: &mut TerraformStatus, now: Time) -> Vec<Notice> {
    let Situation { status_word, reason, message, next } =
        Situation::of(&Terraform { status: Some(status.clone()), ..object.clone() });
    let run = match next {
        Next::Review(run) | Next::Inspect(run) => Some(run),
        _ => None,
    };
    let mut found = Vec::from_iter(drift(object.status.as_ref(), status));
    let (reason, message) = match status.conditions.get(HEALTH_CHECK).filter(|_| status_word == StatusWord::Unhealthy) {
        Some(health) => (health.reason.clone(), health.message.clone()),
        None => (reason, message),
    };
    // A failure is identified without its message, which may have a new request id at each retry, and without the
    // revision, which changes with any commit.
    let inputs = serde_json::json!(status.last_result.as_ref().map(|last| &last.fingerprint));
    let failure = format!("{reason} with {:.12}", digest::sha256(inputs.to_string()));
    let is_deferred = deferred_until(status, now).is_some();
    let Notified { plan: notified_plan, failure: notified_failure } = &mut status.notified;
    let topic = match status_word {
        _ if is_deferred => None,
        StatusWord::NeedsApproval if *notified_plan != status.plan.pending => {
            notified_plan.clone_from(&status.plan.pending);
            Some(Topic::Waiting)
        }
        StatusWord::Halted | StatusWord::Failing | StatusWord::Unhealthy
            if notified_failure.as_ref() != Some(&failure) =>
        {
            *notified_failure = Some(failure);
            Some(Topic::Failure)
        }
        StatusWord::Ready | StatusWord::Pinned => notified_failure.take().map(|_| Topic::Recovery),
        // An object that only detects drift has recovered once it can plan again.
        StatusWord::Drifted => notified_failure.take().map(|_| Topic::Recovery),
        _ => None,
    };
    let revision = status.last_attempted_revision.clone();
    found.extend(topic.map(|topic| Notice { topic, reason, message, run, revision, record: None }));
    found
}

/// Under `auto`, drift is found and corrected in one status.
fn drift(old: Option<&TerraformStatus>, new: &TerraformStatus) -> Option<Notice> {
    let (before, now) = (old.and_then(|old| old.conditions.get(DRIFTED)), new.conditions.get(DRIFTED)?);
    let is_found_now = old.and_then(|old| old.last_drift_detected_at) != new.last_drift_detected_at;
    let was_notified =
        before.is_some_and(|it| it.status == ConditionStatus::True && now.message.ends_with(&it.message));
    (is_found_now && !was_notified && now.reason != Reason::NoDrift).then(|| Notice {
        topic: Topic::Drift,
        reason: now.reason.clone(),
        message: now.message.clone(),
        run: new.last_result.as_ref().map(|last| last.run.clone()),
        revision: new.last_attempted_revision.clone(),
        record: None,
    })
}

#[cfg(test)]
mod tests {
    use super::{Topic::*, *};
    use nigari_api::run::RunRef;

    /// An object, of which nothing is kept between two writes but its status.
    struct Scenario(Terraform, Time);

    impl Scenario {
        fn new() -> Self {
            let mut object = Terraform::new("app", Default::default());
            object.metadata.generation = Some(0);
            Self(object, Time::UNIX_EPOCH)
        }

        fn write(
            &mut self,
            ready: ConditionStatus,
            why: Reason,
            edit: impl FnOnce(&mut TerraformStatus),
        ) -> Vec<Topic> {
            let mut status = self.0.status.clone().unwrap_or_default();
            status.conditions.set(READY, ready, why, &nigari_util::random::random_hex::<4>(), Time::UNIX_EPOCH);
            edit(&mut status);
            let found = notices(&self.0, &mut status, self.1);
            self.0.status = Some(status);
            found.iter().map(|notice| notice.topic).collect()
        }

        fn ready(&mut self, ready: ConditionStatus, why: Reason) -> Vec<Topic> {
            self.write(ready, why, |_| {})
        }
    }

    #[test]
    fn retries_of_one_failure_are_told_once_and_so_is_its_end() {
        let mut story = Scenario::new();
        assert_eq!(story.ready(ConditionStatus::True, Reason::Applied), []);
        assert_eq!(story.ready(ConditionStatus::False, Reason::ApplyFailed), [Failure]);
        assert_eq!(story.ready(ConditionStatus::Unknown, Reason::Progressing), []);
        assert_eq!(story.ready(ConditionStatus::False, Reason::ApplyFailed), []);
        let commit = |status: &mut TerraformStatus| status.last_attempted_revision = Some("next".into());
        assert_eq!(story.write(ConditionStatus::False, Reason::ApplyFailed, commit), []);
        let result = serde_json::json!({
            "run": "app-2", "trigger": "Commit", "phase": "Failed", "reason": "", "message": "", "generation": 0,
            "fingerprint": {"files": "other", "variables": "", "spec": ""},
        });
        let other_code = |status: &mut TerraformStatus| status.last_result = serde_json::from_value(result).unwrap();
        assert_eq!(story.write(ConditionStatus::False, Reason::ApplyFailed, other_code), [Failure]);
        assert_eq!(story.ready(ConditionStatus::False, Reason::WindowClosed), []);
        assert_eq!(story.ready(ConditionStatus::True, Reason::Applied), [Recovery]);
        assert_eq!(story.ready(ConditionStatus::True, Reason::NoDrift), []);
    }

    #[test]
    fn a_source_that_fails_is_told_of_only_if_that_lasts() {
        let mut story = Scenario::new();
        assert_eq!(story.ready(ConditionStatus::False, Reason::ArtifactFailed), []);
        assert_eq!(story.ready(ConditionStatus::True, Reason::NoDrift), []);
        assert_eq!(story.ready(ConditionStatus::False, Reason::ArtifactFailed), []);
        story.1 = deferred_until(story.0.status.as_ref().unwrap(), story.1).unwrap();
        assert_eq!(story.ready(ConditionStatus::False, Reason::ArtifactFailed), [Failure]);
    }

    #[test]
    fn each_waiting_plan_is_told_once() {
        let mut story = Scenario::new();
        let mut offer = |id: &str| {
            story.ready(ConditionStatus::Unknown, Reason::Progressing);
            story.write(ConditionStatus::Unknown, Reason::PlannedWithChanges, |status| {
                status.runs.waiting = Some(RunRef { name: id.into(), uid: id.into() });
                status.plan.pending = Some(id.into());
            })
        };
        assert_eq!(["a", "a", "b"].map(&mut offer), [vec![Waiting], vec![], vec![Waiting]]);
    }

    #[test]
    fn drift_is_told_when_it_is_new_whether_or_not_it_is_corrected_at_once() {
        let (mut story, mut time) = (Scenario::new(), Time::UNIX_EPOCH);
        let mut find = |(condition_status, message): (ConditionStatus, &str)| {
            time += std::time::Duration::from_secs(1);
            let found = story.write(ConditionStatus::Unknown, Reason::Progressing, |status| {
                status.conditions.set(DRIFTED, condition_status, Reason::DriftDetected, message, time);
                status.last_drift_detected_at = Some(time);
            });
            assert_eq!(story.ready(ConditionStatus::True, Reason::NoDrift), []);
            found == [Drift]
        };
        let (open, corrected) = (|what| (ConditionStatus::True, what), (ConditionStatus::False, "Corrected. b"));
        assert_eq!(
            [open("a"), open("a"), open("b"), corrected, corrected].map(&mut find),
            [true, false, true, false, true]
        );
    }
}
