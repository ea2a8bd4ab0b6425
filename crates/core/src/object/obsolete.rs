//! The reasons why a run that has not begun to apply is dropped.

use std::fmt;

use nigari_api::{
    run::{TerraformRun, approver},
    run_inputs::Fingerprint,
};
use nigari_model::spec::settings::Mode;

use crate::{
    approval::{accidents::Accident, rules, sign_offs},
    hold,
    snapshot::{Desired, NotRead, Snapshot, StateView},
    state_operation::{self, moves::Half},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Obsolete {
    ObjectDeleted,
    NamespaceDeleted,
    NoLongerDestroys,
    StateOperationRequested,
    NoLongerApplies,
    NoLongerAutomatic,
    /// The controller approved the plan, and would not do so now.
    NeedsApproval,
    /// The plan was approved by too few people, or before the rules were raised.
    TooFewApprovers(String),
    ApplyRequested,
    ApplyWithdrawn,
    DiffersFromPreview,
    HoldEnded,
    MoreFilesRead,
    CodeChanged {
        revision: String,
    },
    ParentOutputsChanged,
    VariableChanged,
    OneOffRequested,
    SpecChanged,
    PolicyChanged,
    StateChanged,
    /// The other half of a move between two objects will not write, for this reason.
    MoveAbandoned(String),
    ReplanRequested,
}

impl Obsolete {
    /// The first reason that applies, in the order of the variants.
    pub fn of(snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<Self>, NotRead> {
        if let Some(reason) = by_deletion(snapshot, run) {
            return Ok(Some(reason));
        }
        // Someone is working in the pod, so a newer commit does not end the session.
        if run.spec.inputs.breaks_glass && snapshot.switches.breaks_glass {
            return Ok(None);
        }
        if !run.is_state_operation() && state_operation::is_next(snapshot) {
            return Ok(Some(Self::StateOperationRequested));
        }
        if let Some(reason) = by_mode(snapshot, run)?.or_else(|| by_inputs(snapshot, run)) {
            return Ok(Some(reason));
        }
        // A drift check that differs from the waiting plan first replaces that plan.
        let is_compared = run.status().plan.is_some() && snapshot.waiting.as_ref().is_none_or(|waiting| waiting == run);
        if is_compared && hold::request_of(snapshot, run).is_some_and(|request| !hold::equals_preview(request, run)) {
            return Ok(Some(Self::DiffersFromPreview));
        }
        if state_has_changed(snapshot, run)? {
            return Ok(Some(Self::StateChanged));
        }
        if let Some(half) = Half::of(run)
            && let Some(why) = half.abandonment(snapshot)?
        {
            return Ok(Some(Self::MoveAbandoned(why)));
        }
        // tfctl asks for a replan by clearing `status.plan.pending`.
        let is_requested = snapshot.waiting.as_ref() == Some(run) && snapshot.status.plan.pending.is_none();
        Ok(is_requested.then_some(Self::ReplanRequested))
    }
}

fn by_deletion(snapshot: &Snapshot, run: &TerraformRun) -> Option<Obsolete> {
    let deletion = snapshot.deletion?;
    if !run.is_for_deletion() {
        Some(Obsolete::ObjectDeleted)
    } else if deletion.namespace_is_terminating {
        Some(Obsolete::NamespaceDeleted)
    } else {
        (!snapshot.switches.destroys()).then_some(Obsolete::NoLongerDestroys)
    }
}

fn by_mode(snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<Obsolete>, NotRead> {
    let (mode, by) = (&snapshot.switches.mode, run.spec.approval.as_ref().map(|approval| approval.by.as_str()));
    if mode.never_applies() && !run.spec.plan_only {
        return Ok(Some(Obsolete::NoLongerApplies));
    }
    if by == Some(approver::AUTO) && *mode != Mode::Auto {
        return Ok(Some(Obsolete::NoLongerAutomatic));
    }
    let approvers = &snapshot.switches.approvers;
    Ok(match by {
        None => None,
        Some(by) if run.is_state_operation() && approver::is_controller(by) => Some(Obsolete::NeedsApproval),
        Some(approver::DELETION) if snapshot.switches.is_in_teardown => Some(Obsolete::NeedsApproval),
        Some(approver::AUTO | approver::DELETION) => {
            let is_required =
                rules::broken(snapshot, run)?.is_some() || Accident::suspected_in(run, snapshot)?.is_some();
            (is_required || approvers.every_plan_waits).then_some(Obsolete::NeedsApproval)
        }
        Some(approver::APPROVE_PLAN) => (!approvers.accepts_plan_id()).then_some(Obsolete::NeedsApproval),
        Some(_) => {
            let approvals = sign_offs::counted(snapshot, run);
            (approvals.missing > 0).then_some(Obsolete::TooFewApprovers(approvals.message))
        }
    })
}

fn by_inputs(snapshot: &Snapshot, run: &TerraformRun) -> Option<Obsolete> {
    // An approved operation writes a state that is made already, and a commit must not stop a move half way.
    if run.is_state_operation() && run.spec.approval.is_some() {
        return (snapshot.state_name.as_ref() != Ok(&run.spec.inputs.state)).then_some(Obsolete::SpecChanged);
    }
    let Desired::Inputs { revision, fingerprint } = &snapshot.desired else { return None };
    let (inputs, Fingerprint { files, variables, spec, policies, pull_request, comment }) =
        (&run.spec.inputs, fingerprint);
    if *comment != inputs.fingerprint.comment {
        Some(if *comment == 0 { Obsolete::ApplyWithdrawn } else { Obsolete::ApplyRequested })
    } else if *pull_request != inputs.fingerprint.pull_request {
        Some(Obsolete::HoldEnded)
    } else if *files != inputs.fingerprint.files {
        Some(match *revision == run.spec.revision && !snapshot.status.read_files.is_empty() {
            true => Obsolete::MoreFilesRead,
            false => Obsolete::CodeChanged { revision: revision.clone() },
        })
    } else if snapshot.deletion.is_none()
        && run.status().reads_remote_state
        && inputs.parent_outputs != snapshot.parent_outputs
    {
        Some(Obsolete::ParentOutputsChanged)
    } else if *variables != inputs.fingerprint.variables {
        Some(Obsolete::VariableChanged)
    } else if *spec != inputs.fingerprint.spec {
        Some(match run.spec.terraform_generation == snapshot.generation && snapshot.switches.has_one_off {
            true => Obsolete::OneOffRequested,
            false => Obsolete::SpecChanged,
        })
    } else {
        // A run that is still planning continues: it may find nothing to change, and then no policy is evaluated.
        (*policies != inputs.fingerprint.policies && run.status().plan.is_some()).then_some(Obsolete::PolicyChanged)
    }
}

fn state_has_changed(snapshot: &Snapshot, run: &TerraformRun) -> Result<bool, NotRead> {
    let Some(plan) = &run.status().plan else { return Ok(false) };
    Ok(match snapshot.state.get()? {
        StateView::Missing => plan.state_digest.is_some(),
        StateView::Present { digest, .. } => plan.state_digest.as_ref() != Some(digest),
        StateView::Unreadable(_) | StateView::Elsewhere => false,
    })
}

impl fmt::Display for Obsolete {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::ObjectDeleted => "The object is being deleted",
            Self::NamespaceDeleted => "The namespace is being deleted",
            Self::NoLongerDestroys => "The object no longer destroys on deletion",
            Self::StateOperationRequested => "A state operation was requested",
            Self::MoveAbandoned(why) => why,
            Self::NoLongerApplies => "The object no longer applies",
            Self::NoLongerAutomatic => "The object no longer applies automatically",
            Self::NeedsApproval => "The plan now needs a person's approval",
            Self::TooFewApprovers(rule) => return write!(formatter, "Too few people approved the plan. {rule}"),
            Self::ApplyRequested => "A pull request asked for an apply",
            Self::ApplyWithdrawn => "The pull request's request for an apply no longer holds",
            Self::DiffersFromPreview => {
                "The object's own plan differs from the preview, so nothing was applied. Comment `!replan`, and review again"
            }
            Self::HoldEnded => "The pull request's hold has ended",
            Self::MoreFilesRead => {
                "The module reads more files than were known, so it is planned again with those as inputs"
            }
            Self::CodeChanged { revision } => return write!(formatter, "The code changed in {revision}"),
            Self::ParentOutputsChanged => "The outputs of an object in dependsOn changed",
            Self::VariableChanged => "A variable changed",
            Self::OneOffRequested => "A one-off plan was requested",
            Self::SpecChanged => "The spec changed",
            Self::PolicyChanged => "A policy changed",
            Self::StateChanged => "The state changed",
            Self::ReplanRequested => "A replan was requested",
        })
    }
}
