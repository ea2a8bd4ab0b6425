//! The reasons why a plan needs a person's approval, whatever the object's mode.

use std::fmt;

use nigari_api::{
    names::ObjectKey,
    plan::ChangeAction::{Create, Delete, Replace},
    run::TerraformRun,
    run_inputs::StateName,
};
use nigari_model::{lineage::Expected, spec::settings::Mode, teardown};
use nigari_util::text;

use super::{
    accidents::Accident,
    rules::{self, BrokenRules},
};
use crate::snapshot::{NotRead, Snapshot};

#[derive(Clone, Debug, PartialEq)]
pub enum ApprovalRequired {
    StateOperation,
    /// The plan creates these resources, and an apply that was killed may have created them already.
    PossiblyCreated(String),
    /// Another state was accepted in place of the object's own, and may be another module's.
    StateReplaced,
    /// The object may have been renamed, and have left this state behind.
    UnclaimedState {
        state: StateName,
        object: ObjectKey,
    },
    /// The first plan after tofu-controller finds no resources, though tofu-controller had applied.
    EmptyStateAfterTakeover,
    /// The first plan after tofu-controller deletes or replaces these resources.
    RemovalsAfterTakeover(String),
    Accident(Accident),
    OneOff,
    Rules(BrokenRules),
    /// The plan is of the commit that a rollback has pinned.
    Rollback,
    /// The chart value `approval` says who must approve every plan in the namespace.
    Floor,
    /// The running command approves the plan, if the person has confirmed all of it. This must stay the last reason,
    /// because the command takes it to mean that there is no other.
    Teardown,
}

impl ApprovalRequired {
    /// The first reason that applies, in the order of the variants.
    pub fn of(snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<Self>, NotRead> {
        if run.spec.plan_only {
            return Ok(None);
        }
        if run.is_state_operation() {
            return Ok(Some(Self::StateOperation));
        }
        if let Some(reason) = Self::of_state(snapshot, run)? {
            return Ok(Some(reason));
        }
        if let Some(accident) = Accident::suspected_in(run, snapshot)? {
            return Ok(Some(Self::Accident(accident)));
        }
        if run.spec.inputs.one_off.is_some() {
            return Ok(Some(Self::OneOff));
        }
        let is_automatic = snapshot.switches.mode == Mode::Auto || run.is_for_deletion();
        Ok(rules::broken(snapshot, run)?
            .map(Self::Rules)
            .or(run.spec.inputs.is_pinned.then_some(Self::Rollback))
            .or((is_automatic && snapshot.switches.approvers.every_plan_waits).then_some(Self::Floor))
            .or((run.is_for_deletion() && snapshot.switches.is_in_teardown).then_some(Self::Teardown)))
    }

    /// Whether someone who has seen an equal preview has seen all that the reason is about.
    pub fn is_met_by_review(&self) -> bool {
        match self {
            Self::Rules(_) | Self::Floor => true,
            Self::PossiblyCreated(_)
            | Self::StateReplaced
            | Self::UnclaimedState { .. }
            | Self::EmptyStateAfterTakeover
            | Self::RemovalsAfterTakeover(_)
            | Self::Accident(_)
            | Self::OneOff
            | Self::StateOperation
            | Self::Teardown
            | Self::Rollback => false,
        }
    }

    /// The reasons that say that the plan may have been made from the wrong state.
    pub fn of_state(snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<Self>, NotRead> {
        let unclaimed = if run.may_be_applied() { snapshot.before_apply.get()?.unclaimed_state.clone() } else { None };
        Ok(possibly_created(snapshot, run)
            .or_else(|| state_replaced(snapshot, run))
            .or_else(|| unclaimed.map(|state| Self::UnclaimedState { state, object: snapshot.key.clone() }))
            .or_else(|| after_takeover(snapshot, run)))
    }

    /// Whether `Ready` needs to give the reason. `Ready` has its own message for a pinned object.
    pub fn is_for_ready_message(&self) -> bool {
        match self {
            Self::Rollback => false,
            Self::PossiblyCreated(_)
            | Self::StateReplaced
            | Self::UnclaimedState { .. }
            | Self::EmptyStateAfterTakeover
            | Self::RemovalsAfterTakeover(_)
            | Self::Accident(_)
            | Self::OneOff
            | Self::StateOperation
            | Self::Rules(_)
            | Self::Teardown
            | Self::Floor => true,
        }
    }
}

impl fmt::Display for ApprovalRequired {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let because = match self {
            Self::StateOperation => {
                return formatter.write_str("Approving this operation changes the state, and no infrastructure.");
            }
            Self::Teardown => return formatter.write_str(teardown::ONLY_REASON_TO_WAIT),
            Self::OneOff => return formatter.write_str("It is a one-off plan."),
            Self::Rollback => return formatter.write_str("It goes back to an earlier commit, and pins the object there."),
            Self::PossiblyCreated(addresses) => format!(
                "an apply that was killed may have created {addresses} already. Import or delete those that exist: \
                 status.possiblyCreated has the ids that are known."
            ),
            Self::StateReplaced => "it is the first since the state was replaced.".into(),
            Self::UnclaimedState { state, object: ObjectKey { namespace, name } } => format!(
                "{} has resources from the same source and path, and no object claims it. If this object was renamed, \
                 run: nigari state move {} {name} -n {namespace}",
                state.secret(),
                state.suffix
            ),
            Self::EmptyStateAfterTakeover => {
                "it is the first since the takeover and finds no resources in state, though tofu-controller had applied.".into()
            }
            Self::RemovalsAfterTakeover(addresses) => {
                format!("it is the first since the takeover and deletes or replaces {addresses}.")
            }
            Self::Accident(accident) => format!("{}.", accident.cause()),
            Self::Floor => "the cluster's rules require approval of every plan in this namespace.".into(),
            Self::Rules(rules) => format!("approval.requiredFor has {rules}."),
        };
        write!(formatter, "It waits for a person, because {because}")
    }
}

fn possibly_created(snapshot: &Snapshot, run: &TerraformRun) -> Option<ApprovalRequired> {
    let (status, plan) = (&snapshot.status, run.status().plan.as_ref().filter(|_| !run.spec.destroy)?);
    let is_named = |address: &&str| status.possibly_created.iter().any(|created| created.address == *address);
    let again =
        plan.addresses(&[Create, Replace]).into_iter().filter(|it| status.possibly_created_more || is_named(it));
    let again = Some(text::list(again)).filter(|list| !list.is_empty()).or_else(|| {
        let may_hide_some = plan.omitted > 0 && (status.possibly_created_more || !status.possibly_created.is_empty());
        may_hide_some.then(|| "some of its resources".into())
    })?;
    Some(ApprovalRequired::PossiblyCreated(again))
}

fn state_replaced(snapshot: &Snapshot, run: &TerraformRun) -> Option<ApprovalRequired> {
    let (expected, found) = (Expected::from_applied(snapshot.status.applied.as_ref()?)?, run.status());
    let is_known =
        found.lineage.as_ref().is_some_and(|lineage| expected.is_met_by(lineage, found.serial.unwrap_or_default()));
    (!is_known).then_some(ApprovalRequired::StateReplaced)
}

/// Such a plan may come from the move to nigari itself, and not from anyone's change.
fn after_takeover(snapshot: &Snapshot, run: &TerraformRun) -> Option<ApprovalRequired> {
    let (takeover, plan) = (snapshot.status.takeover.as_ref()?, run.status().plan.as_ref()?);
    let removals = plan.addresses(&[Delete, Replace]);
    if takeover.was_applied && run.status().has_resources != Some(true) && !run.spec.destroy {
        Some(ApprovalRequired::EmptyStateAfterTakeover)
    } else if !removals.is_empty() && (!takeover.apply_failed || run.is_for_deletion()) {
        Some(ApprovalRequired::RemovalsAfterTakeover(text::list(removals)))
    } else {
        None
    }
}
