//! What a teardown destroys, in which order, and how far each deletion has come.
//!
//! A teardown is a series of deletions, so repeating it continues where it stopped. The controller leaves each of their
//! plans to a person, so nothing more is approved once the command has ended.

use std::{collections::BTreeSet, fmt};

use nigari_api::{
    annotations::TEARDOWN_ANNOTATION,
    conditions::READY,
    names::ObjectKey,
    plan::{ChangeAction, OUTPUT_KIND},
    run::{TerraformRun, Trigger},
    set::TerraformSet,
    terraform::Terraform,
};
use nigari_model::{
    actors::Request,
    history::{Action, Infrastructure, Record},
    spec::settings::{self, Mode, Switches},
    teardown::ONLY_REASON_TO_WAIT,
};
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
    /// The command approves the plan, unless [`second_look`] has a reason not to.
    Destroyed,
    /// The person is shown the plan, and asked again.
    DestroyedAfterApproval,
}

impl Fate {
    /// `is_unseen` means that the object's resources could not be listed.
    pub fn of(object: &Terraform, is_unseen: bool) -> Self {
        let switches = Switches::of(object);
        let has_rules = !switches.required_for.is_empty() || switches.approvers.needs_sign_offs();
        match switches.mode {
            Mode::PlanOnly | Mode::Disabled => Self::Kept,
            // A teardown must not do without approval what no other plan of the object may do.
            Mode::Manual(_) => Self::DestroyedAfterApproval,
            Mode::Auto if is_unseen || has_rules => Self::DestroyedAfterApproval,
            Mode::Auto => Self::Destroyed,
        }
    }

    /// The merge patch after which deleting the object has this fate. It repeats the [`mark`], so that no destroy is
    /// turned on without one.
    pub fn patch(self, at: &str, user: &str) -> Value {
        let mut patch = mark(at, user);
        patch["spec"] = json!({"destroyResourcesOnDeletion": self != Self::Kept});
        patch
    }
}

/// The merge patch that makes the object's plan to destroy wait, and says who asked for the teardown.
pub fn mark(at: &str, user: &str) -> Value {
    let (by, name) = Request::Teardown(at).made_by(user);
    json!({"metadata": {"annotations": {TEARDOWN_ANNOTATION: at, by: name}}})
}

/// Why the answer to the teardown's first question does not approve a plan.
#[derive(Debug, PartialEq)]
pub enum SecondLook {
    /// The object's rules ask for it, or the controller has a reason of its own, such as a floor.
    Rules,
    /// The plan has changes that its summary does not list.
    UnlistedChanges,
    /// The plan changes these resources, and the person has not confirmed that.
    NotConfirmed(Vec<String>),
}

impl fmt::Display for SecondLook {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rules => formatter.write_str("it now needs approval"),
            Self::UnlistedChanges => {
                formatter.write_str("it cannot be compared in full with the resources that were listed")
            }
            Self::NotConfirmed(addresses) => {
                write!(formatter, "it has resources that were not listed: {}", text::list(addresses))
            }
        }
    }
}

/// `None` if the command may approve `run` in the name of the person who confirmed the destruction of `confirmed`.
/// `object` is as it is now, which can be days after that.
pub fn second_look(object: &Terraform, run: &TerraformRun, confirmed: &[String]) -> Option<SecondLook> {
    let current = object.status.as_ref().filter(|it| Some(it.observed_generation) == object.metadata.generation);
    // The run has the reason from when it was planned, and `Ready` has the present one.
    let has_no_other_reason = run.status().approval_required.as_deref() == Some(ONLY_REASON_TO_WAIT)
        && current.and_then(|it| it.conditions.get(READY)).is_some_and(|it| it.message.contains(ONLY_REASON_TO_WAIT));
    if !has_no_other_reason || run.status().approvals.is_some() || Fate::of(object, false) != Fate::Destroyed {
        return Some(SecondLook::Rules);
    }
    let Some(plan) = run.status().plan.as_ref().filter(|plan| !plan.is_shortened && !plan.is_incomplete) else {
        return Some(SecondLook::UnlistedChanges);
    };
    // Each address confirms one resource, because masked addresses can be equal.
    let mut left = Vec::from_iter(confirmed.iter().map(|it| it.strip_suffix(" (tainted)").unwrap_or(it)));
    let mut new = Vec::new();
    for change in plan.changes.iter().filter(|change| change.kind != OUTPUT_KIND) {
        match left.iter().position(|address| *address == change.address) {
            Some(at) if change.action == ChangeAction::Delete => _ = left.swap_remove(at),
            Some(_) | None => new.push(change.address.clone()),
        }
    }
    (!new.is_empty()).then_some(SecondLook::NotConfirmed(new))
}

/// What became of an object that a teardown was to destroy, and that is gone.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    NothingLeft,
    Kept,
    NotRecorded,
}

impl Outcome {
    /// `listed` are the resources that the person was shown, and `history` has the records of the object's name.
    pub fn of(object: &Terraform, listed: &[String], history: &[Record]) -> Self {
        let id = Record::id_of(object.metadata.uid.as_deref().unwrap_or_default(), Action::Deletion, "");
        let has_applied = object.status.as_ref().is_some_and(|status| status.has_applied());
        match history.iter().find(|record| record.id == id).and_then(|record| record.infrastructure) {
            Some(Infrastructure::Destroyed) => Self::NothingLeft,
            Some(Infrastructure::Empty) if listed.is_empty() => Self::NothingLeft,
            Some(Infrastructure::Empty | Infrastructure::Kept) => Self::Kept,
            // An object that never ran leaves no record.
            None if listed.is_empty() && !has_applied => Self::NothingLeft,
            None => Self::NotRecorded,
        }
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
    use nigari_api::plan::{Change, PlanSummary};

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
    fn a_destroy_waits_wherever_another_plan_could_and_no_rule_is_written() {
        let fate = |spec, is_unseen| Fate::of(&object("app", None, spec), is_unseen);
        assert_eq!(fate(json!({"approvePlan": "auto"}), false), Fate::Destroyed);
        assert_eq!(fate(json!({"approvePlan": "auto"}), true), Fate::DestroyedAfterApproval);
        assert_eq!(fate(json!({}), false), Fate::DestroyedAfterApproval);
        assert_eq!(fate(json!({"approvePlan": "auto", "planOnly": true}), false), Fate::Kept);
        for approval in [json!({"requiredFor": ["unreviewed"]}), json!({"minApprovers": 2})] {
            assert_eq!(fate(json!({"approvePlan": "auto", "approval": approval}), false), Fate::DestroyedAfterApproval);
        }
        let patch = Fate::DestroyedAfterApproval.patch("noon", "ada");
        assert_eq!(patch["spec"], json!({"destroyResourcesOnDeletion": true}));
        assert_eq!(patch["metadata"]["annotations"][TEARDOWN_ANNOTATION], "noon");
        assert_eq!(Fate::Kept.patch("noon", "ada")["spec"], json!({"destroyResourcesOnDeletion": false}));
    }

    #[test]
    fn the_first_answer_approves_only_what_was_listed_under_rules_that_still_allow_it() {
        let look = |spec: Value, reason: &str, addresses: &[&str]| {
            let ready = json!({
                "type": "Ready", "status": "Unknown", "reason": "TerraformPlannedWithChanges", "message": reason,
                "lastTransitionTime": "2026-01-01T00:00:00Z",
            });
            let mut object = object("app", None, spec);
            object.metadata.generation = Some(1);
            object.status = serde_json::from_value(json!({"observedGeneration": 1, "conditions": [ready]})).unwrap();
            let mut run = TerraformRun::new("app-1", Default::default());
            let status = run.status.get_or_insert_default();
            let changes = addresses.iter().map(|address| Change::new(*address, "t", ChangeAction::Delete));
            status.plan = Some(PlanSummary::new(changes.collect()));
            status.approval_required = Some(ONLY_REASON_TO_WAIT.into());
            second_look(&object, &run, &["t.a (tainted)".into(), "t.b[\"***\"]".into()])
        };
        let (auto, masked) = (|| json!({"approvePlan": "auto"}), "t.b[\"***\"]");
        let new = |address: &str| Some(SecondLook::NotConfirmed(vec![address.into()]));
        assert_eq!(look(auto(), ONLY_REASON_TO_WAIT, &["t.a", masked]), None);
        assert_eq!(look(auto(), ONLY_REASON_TO_WAIT, &["t.a"]), None);
        assert_eq!(look(auto(), ONLY_REASON_TO_WAIT, &["t.a", "t.new"]), new("t.new"));
        assert_eq!(look(auto(), ONLY_REASON_TO_WAIT, &[masked, masked]), new(masked));
        assert_eq!(look(auto(), ONLY_REASON_TO_WAIT, &["t.a"; 501]), Some(SecondLook::UnlistedChanges));
        assert_eq!(look(json!({}), ONLY_REASON_TO_WAIT, &["t.a"]), Some(SecondLook::Rules));
        assert_eq!(look(auto(), "A floor requires it", &["t.a"]), Some(SecondLook::Rules));
    }

    #[test]
    fn an_object_that_is_gone_counts_as_destroyed_only_by_its_own_record() {
        let mut app = object("app", None, json!({}));
        app.metadata.uid = Some("own".into());
        let outcome = |uid: &str, infrastructure, listed: &[String]| {
            let id = Record::id_of(uid, Action::Deletion, "");
            Outcome::of(&app, listed, &[Record { id, infrastructure: Some(infrastructure), ..Record::default() }])
        };
        let listed = ["t.a".to_owned()];
        assert_eq!(outcome("own", Infrastructure::Destroyed, &listed), Outcome::NothingLeft);
        assert_eq!(outcome("own", Infrastructure::Kept, &[]), Outcome::Kept);
        assert_eq!(outcome("own", Infrastructure::Empty, &listed), Outcome::Kept);
        assert_eq!(outcome("earlier", Infrastructure::Destroyed, &listed), Outcome::NotRecorded);
        assert_eq!(Outcome::of(&app, &[], &[]), Outcome::NothingLeft);
    }
}
