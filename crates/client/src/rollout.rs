//! How far a set's newest revision has come, and what each stage waits for.

use kube::{Resource, ResourceExt};
use nigari_api::{
    annotations::STAGE_LABEL,
    conditions::{ConditionStatus, READY, STALLED},
    reason::Reason,
    set::{StageStatus, TerraformSet, TerraformSetStatus},
    terraform::Terraform,
};
use nigari_model::spec::git;

use crate::situation::{Next, Situation, StatusWord};

/// The position of the object's stage. An object in no named stage comes last.
pub fn place_of(object: &impl Resource, set: &TerraformSet) -> usize {
    set.spec.stages.iter().take_while(|stage| object.labels().get(STAGE_LABEL) != Some(&stage.name)).count()
}

pub fn is_member(object: &Terraform, set: &TerraformSet) -> bool {
    object.metadata.namespace == set.metadata.namespace && object.set_name() == set.metadata.name.as_deref()
}

/// An object that runs only the revisions that its set promotes.
#[derive(Clone, Debug, PartialEq)]
pub struct Staged {
    stage: String,
    promoted: Option<String>,
}

impl Staged {
    /// `None` for an object that follows its source, as the first stage does.
    pub fn of(object: &Terraform) -> Option<Self> {
        object.earlier_stages().filter(|_| !object.is_proposed())?;
        Some(Self { stage: object.stage_name()?.into(), promoted: object.promoted().map(Into::into) })
    }

    /// What to show in place of `own`, if a revision has yet to reach the object. The object itself is Ready then,
    /// because only its set knows of that revision.
    pub fn waiting(&self, own: &Situation, set: &TerraformSetStatus) -> Option<Situation> {
        let head = set.revision.as_ref().filter(|head| self.promoted.as_ref() != Some(head))?;
        (own.status_word == StatusWord::Ready).then(|| Situation {
            status_word: StatusWord::Waiting,
            reason: Reason::Progressing,
            message: waits_for(set, &self.stage, head),
            next: Next::SeeSet,
        })
    }
}

fn waits_for(set: &TerraformSetStatus, stage: &str, head: &str) -> String {
    let earlier = set.stages.iter().take_while(|it| it.name != stage);
    let commit = git::commit_of(head).map_or(head.into(), |commit| format!("Commit {commit:.8}"));
    match earlier.into_iter().find(|it| !it.is_ready_at(head)) {
        Some(behind) => format!("{commit} comes here once the stage {} is Ready", behind.name),
        None => format!("{commit} is about to reach this stage"),
    }
}

/// [`Situation::of`], with what the object's set knows if that is among `sets`.
pub fn situation_in(object: &Terraform, sets: &[TerraformSet]) -> Situation {
    let (own, set) = (Situation::of(object), sets.iter().find(|set| is_member(object, set)));
    let waiting = || Staged::of(object)?.waiting(&own, set?.status.as_ref()?);
    waiting().unwrap_or(own)
}

/// A set's status in the words that objects have, and its first blocker.
pub fn status_of(set: &TerraformSet) -> (StatusWord, String) {
    let status = set.status.as_ref().filter(|it| Some(it.observed_generation) == set.metadata.generation);
    let Some((status, ready)) = status.and_then(|it| Some((it, it.conditions.get(READY)?))) else {
        return (StatusWord::Running, "The controller has yet to see this".into());
    };
    let word = match (ready.status, &ready.reason) {
        (ConditionStatus::True, _) => StatusWord::Ready,
        _ if status.conditions.is(STALLED, ConditionStatus::True) => StatusWord::Halted,
        (ConditionStatus::False, _) => StatusWord::Failing,
        (ConditionStatus::Unknown, Reason::PlannedWithChanges) => StatusWord::NeedsApproval,
        (ConditionStatus::Unknown, Reason::Suspended) => StatusWord::Suspended,
        (ConditionStatus::Unknown, Reason::DeletionBlocked) => StatusWord::Halted,
        (ConditionStatus::Unknown, _) => StatusWord::Running,
    };
    (word, ready.message.clone())
}

pub struct Rollout<'a> {
    /// The newest revision of the source.
    pub revision: Option<&'a str>,
    pub stages: Vec<Stage<'a>>,
    /// The objects whose folders are only in pull requests, or whose stage the set's status lacks.
    pub unstaged: Vec<Member<'a>>,
}

pub struct Stage<'a> {
    pub name: &'a str,
    pub status_word: StatusWord,
    /// What the stage waits for. `None` once it is Ready at the newest revision.
    pub waits_for: Option<String>,
    /// The revision that has been promoted to the stage.
    pub revision: Option<&'a str>,
    pub requires_approval: bool,
    pub members: Vec<Member<'a>>,
}

pub struct Member<'a> {
    pub object: &'a Terraform,
    pub situation: Situation,
}

impl<'a> Rollout<'a> {
    pub fn of(set: &'a TerraformSet, objects: &'a [Terraform]) -> Self {
        let member = |object| Member { object, situation: situation_in(object, std::slice::from_ref(set)) };
        let mut unstaged = Vec::from_iter(objects.iter().map(member));
        let mut stages = Vec::new();
        for (status, stage) in set.status.iter().flat_map(|status| status.stages.iter().map(move |it| (status, it))) {
            let is_in_it = |it: &mut Member| it.object.stage_name() == Some(&stage.name) && !it.object.is_proposed();
            stages.push(Stage::new(set, status, stage, unstaged.extract_if(.., is_in_it).collect()));
        }
        Self { revision: set.status.as_ref().and_then(|status| status.revision.as_deref()), stages, unstaged }
    }
}

impl<'a> Stage<'a> {
    fn new(set: &TerraformSet, status: &TerraformSetStatus, stage: &'a StageStatus, members: Vec<Member<'a>>) -> Self {
        use StatusWord::*;
        let head = status.revision.as_deref().unwrap_or_default();
        let (is_done, is_reached) = (stage.is_ready_at(head), stage.revision.as_deref() == Some(head));
        let words = || members.iter().map(|member| member.situation.status_word);
        let status_word = match words().filter(|word| *word != Drifted || !is_done).min() {
            _ if stage.folders == 0 => Halted,
            // An object that waits for a parent in its stage is part of the stage's progress.
            Some(Waiting) if is_reached && words().any(|word| word == Running) => Running,
            None | Some(Ready) if !is_done => {
                if is_reached {
                    Running
                } else {
                    Waiting
                }
            }
            worst => worst.unwrap_or(Ready),
        };
        let plans = words().filter(|word| *word == NeedsApproval).count();
        let waits_for = match (status_word, plans) {
            _ if is_done => None,
            (NeedsApproval, 1) if is_reached => Some("One plan waits for approval".into()),
            (NeedsApproval, plans) if is_reached => Some(format!("{plans} plans wait for approval")),
            (Waiting, _) if !is_reached => Some(waits_for(status, &stage.name, head)),
            _ => Some(stage.message.clone()),
        };
        Self {
            name: &stage.name,
            status_word,
            waits_for,
            revision: stage.revision.as_deref(),
            requires_approval: set.spec.stages.iter().any(|it| it.name == stage.name && it.require_approval),
            members,
        }
    }

    /// The objects whose plans a person can review now.
    pub fn to_review(&self) -> impl Iterator<Item = &'a Terraform> {
        let needs_review = |it: &&Member| {
            matches!(it.situation.next, Next::Review(_)) && it.situation.status_word != StatusWord::Drifted
        };
        self.members.iter().filter(needs_review).map(|member| member.object)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{StatusWord::*, *};

    const OLD: &str = "main@sha1:1111111111111111111111111111111111111111";
    const NEW: &str = "main@sha1:2222222222222222222222222222222222222222";

    fn set(stages: [(&str, &str); 3]) -> TerraformSet {
        let stages = ["dev", "staging", "prod"].iter().zip(stages).map(
            |(name, (revision, message))| json!({"name": name, "folders": 1, "revision": revision, "message": message}),
        );
        let status = json!({"revision": NEW, "stages": Value::from_iter(stages)});
        let spec = json!({"folders": ["*"], "template": {"spec": {"interval": "1h"}}});
        serde_json::from_value(json!({"metadata": {"name": "infra"}, "spec": spec, "status": status})).unwrap()
    }

    fn member(stage: &str, promoted: Option<&str>, has_plan: bool) -> Terraform {
        let (ready, reason) =
            if has_plan { ("Unknown", Reason::PlannedWithChanges) } else { ("True", Reason::Applied) };
        let annotations = promoted.map(|revision| json!({"nigari.dev/after": "dev", "nigari.dev/promoted": revision}));
        let labels = json!({"nigari.dev/set": "infra", "nigari.dev/stage": stage});
        serde_json::from_value(json!({
            "metadata": {"name": stage, "generation": 1, "labels": labels, "annotations": annotations},
            "spec": {"interval": "1h"},
            "status": {
                "observedGeneration": 1,
                "runs": {"waiting": has_plan.then(|| json!({"name": "run", "uid": "1"}))},
                "conditions": [{
                    "type": "Ready", "status": ready, "reason": reason, "message": "",
                    "lastTransitionTime": "2026-01-01T00:00:00Z",
                }],
            },
        }))
        .unwrap()
    }

    #[test]
    fn a_later_stage_is_not_ready_while_a_commit_waits_for_it() {
        let set = set([(NEW, "Ready"), (NEW, "staging: Plan generated"), (OLD, "Waits for the stage staging")]);
        let objects =
            [member("dev", None, false), member("staging", Some(NEW), true), member("prod", Some(OLD), false)];
        let rollout = Rollout::of(&set, &objects);
        let stages = Vec::from_iter(rollout.stages.iter().map(|it| (it.status_word, it.waits_for.as_deref())));
        let waits = "Commit 22222222 comes here once the stage staging is Ready";
        assert_eq!(
            stages,
            [(Ready, None), (NeedsApproval, Some("One plan waits for approval")), (Waiting, Some(waits))]
        );
        assert_eq!(Vec::from_iter(rollout.stages.iter().map(|it| it.to_review().count())), [0, 1, 0]);
        let prod = situation_in(&objects[2], std::slice::from_ref(&set));
        assert_eq!((prod.status_word, &*prod.message), (Waiting, waits));
        assert_eq!(situation_in(&objects[2], &[]).status_word, Ready);
    }

    #[test]
    fn a_plan_of_an_older_commit_still_needs_approval_and_a_finished_rollout_is_ready() {
        let sets = [set([(NEW, "Ready"); 3])];
        assert_eq!(situation_in(&member("prod", Some(OLD), true), &sets).status_word, NeedsApproval);
        assert_eq!(situation_in(&member("prod", Some(NEW), false), &sets).status_word, Ready);
    }
}
