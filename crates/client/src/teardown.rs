//! What a teardown destroys, in which order, and how far each deletion has come.
//!
//! A teardown has no record of its own. It is a series of ordinary deletions, so repeating it continues where it stopped.

use std::{collections::BTreeSet, fmt};

use nigari_api::{
    names::ObjectKey,
    run::Trigger,
    set::TerraformSet,
    terraform::{PlanKind, Terraform},
};
use nigari_model::spec::settings::{self, Mode, Switches};
use nigari_util::text;
use serde_json::{Value, json};

use crate::{
    rollout::{is_member, place_of},
    situation::{Next, Situation, StatusWord},
};

/// Why a teardown does not begin.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// The set would create the object again, and the object would create its infrastructure again.
    SetStays {
        object: ObjectKey,
        set: String,
    },
    DependantStays {
        object: ObjectKey,
        dependant: ObjectKey,
    },
    Suspended(ObjectKey),
    /// Each of these objects must go after another of them.
    Cycle(Vec<ObjectKey>),
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&match self {
            Self::SetStays { object, set } => format!(
                "{object} belongs to the set {set}, which would create it again. Tear down the whole set, or remove the \
                 folder from Git with onFolderRemoval: Destroy"
            ),
            Self::DependantStays { object, dependant } => {
                format!("{dependant} depends on {object}. Tear it down too, or remove {} from its dependsOn", object.name)
            }
            Self::Suspended(object) => format!("{object} is suspended, so it cannot destroy. Resume it first"),
            Self::Cycle(objects) => format!(
                "{} have no order, because their dependsOn and stages form a cycle. Remove one of those dependencies",
                text::list(objects.iter().map(ToString::to_string))
            ),
        })
    }
}

fn key(object: &Terraform) -> ObjectKey {
    ObjectKey::of(&object.metadata)
}

fn parents(object: &Terraform) -> Vec<ObjectKey> {
    settings::parents(&key(object).namespace, &object.spec)
}

/// The [`order`] of a teardown, or all the reasons why it must not begin.
///
/// `sets` are the sets that go, and `chosen` has all their objects. `others` are the objects that stay.
pub fn steps<'a>(
    chosen: &'a [Terraform],
    sets: &[TerraformSet],
    others: &[Terraform],
) -> Result<Vec<Vec<&'a Terraform>>, Vec<Refusal>> {
    let (keys, mut refusals) = (BTreeSet::from_iter(chosen.iter().map(key)), Vec::new());
    for object in chosen {
        let stays = object.set_name().filter(|_| !sets.iter().any(|set| is_member(object, set)));
        refusals.extend(stays.map(|set| Refusal::SetStays { object: key(object), set: set.into() }));
        let is_suspended = object.spec.suspend && !Mode::of(&object.spec).never_applies();
        refusals.extend(is_suspended.then(|| Refusal::Suspended(key(object))));
    }
    for other in others.iter().filter(|other| other.metadata.deletion_timestamp.is_none()) {
        let needed = parents(other).into_iter().filter(|parent| keys.contains(parent));
        refusals.extend(needed.map(|object| Refusal::DependantStays { object, dependant: key(other) }));
    }
    match order(chosen, sets) {
        Ok(steps) if refusals.is_empty() => Ok(steps),
        order => Err(refusals.into_iter().chain(order.err()).collect()),
    }
}

/// The objects in steps, with dependants and later stages first. A step can go once the earlier steps are gone.
pub fn order<'a>(chosen: &'a [Terraform], sets: &[TerraformSet]) -> Result<Vec<Vec<&'a Terraform>>, Refusal> {
    let stage_of = |object: &Terraform| {
        sets.iter().enumerate().find(|(_, set)| is_member(object, set)).map(|(at, set)| (at, place_of(object, set)))
    };
    let (mut left, mut steps) = (Vec::from_iter(chosen.iter().map(|it| (it, stage_of(it)))), Vec::new());
    while !left.is_empty() {
        let needed = BTreeSet::from_iter(left.iter().flat_map(|(object, _)| parents(object)));
        let stages = BTreeSet::from_iter(left.iter().filter_map(|(_, stage)| *stage));
        let has_later_stage = |(set, place)| stages.range((set, place + 1)..(set + 1, 0)).next().is_some();
        let is_free = |(object, stage): &mut (&Terraform, Option<(usize, usize)>)| {
            !needed.contains(&key(object)) && !stage.is_some_and(has_later_stage)
        };
        let step = Vec::from_iter(left.extract_if(.., is_free).map(|(object, _)| object));
        if step.is_empty() {
            return Err(Refusal::Cycle(left.iter().map(|(object, _)| key(object)).collect()));
        }
        steps.push(step);
    }
    Ok(steps)
}

/// What a teardown does with one object's infrastructure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// The object only plans, so its deletion destroys nothing.
    Kept,
    /// The answer to the teardown's question is enough, unless a floor of the cluster says otherwise.
    Destroyed,
    /// The plan to destroy waits for a person.
    DestroyedAfterApproval,
}

impl Fate {
    /// `is_unseen` means that the person wants to see what goes, and the object's resources could not be listed.
    pub fn of(object: &Terraform, is_unseen: bool) -> Self {
        let switches = Switches::of(object);
        match switches.mode {
            Mode::PlanOnly | Mode::Disabled => Self::Kept,
            // A teardown must not do without approval what no other plan of the object may do.
            Mode::Manual(_) => Self::DestroyedAfterApproval,
            Mode::Auto if is_unseen || !switches.required_for.is_empty() => Self::DestroyedAfterApproval,
            Mode::Auto => Self::Destroyed,
        }
    }

    /// The merge patch after which deleting the object has this fate. It never removes a rule.
    pub fn patch(self, object: &Terraform) -> Value {
        let mut spec = json!({"destroyResourcesOnDeletion": self != Self::Kept});
        let rules = &object.spec.approval.required_for;
        if self == Self::DestroyedAfterApproval && !rules.contains(&PlanKind::Delete) {
            spec["approval"] = json!({"requiredFor": ([&rules[..], &[PlanKind::Delete]].concat())});
        }
        json!({"spec": spec})
    }
}

/// How far the deletion of an object that still exists has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// Something is running, or is about to.
    Continues,
    /// It continues by itself, but perhaps only after a long time, as after a closed window.
    Waits,
    NeedsApproval,
    /// Someone suspended the object, or rejected or cancelled its destroy.
    Stopped,
    Failed,
}

impl Progress {
    pub fn of(object: &Terraform) -> Self {
        use StatusWord::*;
        let (situation, status) = (Situation::of(object), object.status.clone().unwrap_or_default());
        // Until the destroy has a result, the status may still be about an earlier run.
        let is_of_destroy = status.last_result.is_some_and(|last| last.trigger == Trigger::Deletion);
        match (situation.status_word, &situation.next) {
            _ if object.metadata.deletion_timestamp.is_none() || status.runs.current.is_some() => Self::Continues,
            (NeedsApproval | Failing, Next::Review(_)) => Self::NeedsApproval,
            (Waiting, _) => Self::Waits,
            (Suspended, _) if Switches::of(object).destroys() => Self::Stopped,
            (Stopped, _) if is_of_destroy => Self::Stopped,
            (Halted | Failing, next) if is_of_destroy || *next == Next::SeeMessage => Self::Failed,
            (Halted | Failing | NeedsApproval | Drifted | Stopped | Unhealthy, _)
            | (Running | Suspended | Pinned | Ready, _) => Self::Continues,
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;

    use super::*;

    fn object(name: &str, stage: Option<&str>, mut spec: Value) -> Terraform {
        let labels = stage.map(|stage| json!({"nigari.dev/set": "infra", "nigari.dev/stage": stage}));
        spec["interval"] = json!("1h");
        serde_json::from_value(json!({"metadata": {"name": name, "namespace": "n", "labels": labels}, "spec": spec}))
            .unwrap()
    }

    fn after(parent: &str) -> Value {
        json!({"dependsOn": [{"name": parent}]})
    }

    fn infra() -> TerraformSet {
        let stages = json!([{"name": "dev"}, {"name": "prod"}]);
        let spec = json!({"folders": ["*"], "stages": stages, "template": {"spec": {"interval": "1h"}}});
        serde_json::from_value(json!({"metadata": {"name": "infra", "namespace": "n"}, "spec": spec})).unwrap()
    }

    #[test]
    fn dependants_and_later_stages_go_first() {
        let chosen = [
            object("base", None, json!({})),
            object("dev", Some("dev"), after("base")),
            object("prod-net", Some("prod"), json!({})),
            object("prod-app", Some("prod"), after("prod-net")),
            object("rest", Some("others"), json!({})),
            object("alone", None, json!({})),
        ];
        let steps = steps(&chosen, &[infra()], &[]).unwrap();
        let names = Vec::from_iter(steps.iter().map(|step| text::list(step.iter().map(|it| it.name_any()))));
        assert_eq!(names, ["rest, alone", "prod-app", "prod-net", "dev", "base"]);
    }

    #[test]
    fn what_would_stay_stuck_or_come_back_is_refused_before_anything_goes() {
        let key = |name: &str| ObjectKey::new("n", name);
        let chosen = [object("dev", Some("dev"), json!({})), object("net", None, json!({"suspend": true}))];
        let expected = [
            Refusal::SetStays { object: key("dev"), set: "infra".into() },
            Refusal::Suspended(key("net")),
            Refusal::DependantStays { object: key("net"), dependant: key("app") },
        ];
        assert_eq!(steps(&chosen, &[], &[object("app", None, after("net"))]).unwrap_err(), expected);
        let backwards = [object("dev", Some("dev"), after("prod")), object("prod", Some("prod"), json!({}))];
        assert_eq!(steps(&backwards, &[infra()], &[]).unwrap_err(), [Refusal::Cycle(vec![key("dev"), key("prod")])]);
    }

    #[test]
    fn only_the_destroy_s_own_failure_ends_a_teardown() {
        let progress = |is_deleted: bool, reason: &str, trigger: &str| {
            let ready = json!({
                "type": "Ready", "status": "False", "reason": reason, "message": "",
                "lastTransitionTime": "2026-01-01T00:00:00Z",
            });
            let last = json!({
                "run": "app-1", "trigger": trigger, "phase": "Failed", "reason": "TFExecPlanFailed", "message": "",
                "generation": 1, "fingerprint": {"files": "", "variables": "", "spec": ""},
            });
            let object = json!({
                "metadata": {"generation": 1, "deletionTimestamp": is_deleted.then_some("2026-01-01T00:00:00Z")},
                "spec": {"interval": "1h"},
                "status": {"observedGeneration": 1, "conditions": [ready], "lastResult": last},
            });
            Progress::of(&serde_json::from_value(object).unwrap())
        };
        assert_eq!(progress(true, "TFExecPlanFailed", "Deletion"), Progress::Failed);
        assert_eq!(progress(true, "DeletionBlocked", "Commit"), Progress::Failed);
        assert_eq!(progress(true, "TFExecPlanFailed", "Commit"), Progress::Continues);
        assert_eq!(progress(false, "ArtifactFailed", "Commit"), Progress::Continues);
        assert_eq!(progress(true, "WindowClosed", "Commit"), Progress::Waits);
    }

    #[test]
    fn a_destroy_waits_wherever_another_plan_could_and_no_rule_is_removed() {
        let fate = |spec, is_unseen| Fate::of(&object("app", None, spec), is_unseen);
        assert_eq!(fate(json!({"approvePlan": "auto"}), false), Fate::Destroyed);
        assert_eq!(fate(json!({"approvePlan": "auto"}), true), Fate::DestroyedAfterApproval);
        assert_eq!(fate(json!({}), false), Fate::DestroyedAfterApproval);
        assert_eq!(fate(json!({"approvePlan": "auto", "planOnly": true}), false), Fate::Kept);
        let guarded = object("app", None, json!({"approvePlan": "auto", "approval": {"requiredFor": ["unreviewed"]}}));
        let rules = json!({"requiredFor": ["unreviewed", "delete"]});
        assert_eq!(
            Fate::of(&guarded, false).patch(&guarded),
            json!({"spec": {"destroyResourcesOnDeletion": true, "approval": rules}})
        );
        assert_eq!(Fate::Kept.patch(&guarded), json!({"spec": {"destroyResourcesOnDeletion": false}}));
    }
}
