//! Plans whose cause may be an accident. Such plans wait for a person, even under `auto`.

use nigari_api::{
    names::ObjectKey,
    plan::ChangeAction::{Delete, Replace},
    run::TerraformRun,
    run_inputs::VanishedInput,
    run_status::Phase,
    status::AppliedInputs,
};
use nigari_util::text;

use crate::{
    hold::{self, End},
    snapshot::{NotRead, Snapshot},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Accident {
    VanishedInputs(Vec<String>),
    MissingTemplateKeys(Vec<String>),
    DeletesEverything,
    ChangesNotListed,
    StateChangedByHand,
    /// Only a one-off plan has been approved since the accident with this cause.
    Unreviewed(String),
    /// The object's first plan deletes or replaces resources that it found in state.
    RemovesAdoptedResources,
    /// The object's first plan finds resources in a state that another object of its set may be using.
    StateMayBeShared,
    /// The object's folder or variant was added to a set when those of the objects `from` were removed, and this is the
    /// object's first plan.
    FolderMayBeRenamed {
        from: String,
        to: ObjectKey,
    },
    HasDependants(Vec<String>),
    AppliedInputsLost,
    /// The plan goes back to the branch from this pull request, which was applied and was not merged.
    UndoesPullRequest(u64),
    /// The plan goes on with this pull request, whose `!apply` did not finish.
    PullRequestUnfinished(u64),
    /// This state operation has run, and no plan has been approved or free of changes since.
    AfterStateOperation {
        operation: String,
        /// A new commit would replace the plan.
        follows_branch: bool,
    },
}

impl Accident {
    /// `None` for a run that has no plan.
    pub fn suspected_in(run: &TerraformRun, snapshot: &Snapshot) -> Result<Option<Self>, NotRead> {
        // People expect the wait after an operation, so it must not hide a cause that they do not expect.
        Ok(Self::unexpected_in(run, snapshot)?.or_else(|| {
            let (inputs, unreviewed) = (&run.spec.inputs, &snapshot.status.state_operations.unreviewed);
            let follows_branch = !run.is_for_deletion() && !inputs.is_pinned && inputs.pull_request.is_none();
            let operation = unreviewed.clone().filter(|_| run.status().plan.is_some())?;
            Some(Self::AfterStateOperation { operation, follows_branch })
        }))
    }

    fn unexpected_in(run: &TerraformRun, snapshot: &Snapshot) -> Result<Option<Self>, NotRead> {
        let (status, inputs, applied) = (run.status(), &run.spec.inputs, snapshot.status.applied.as_ref());
        let Some(plan) = &status.plan else { return Ok(None) };
        if plan.is_incomplete {
            return Ok(Some(Self::ChangesNotListed));
        }
        // A deletion is a request to remove everything, and uses the inputs that were applied.
        if run.is_for_deletion() {
            return Ok(inputs.lacks_applied_inputs.then_some(Self::AppliedInputsLost));
        }
        let vanished = applied.map(|applied| vanished_inputs(applied, run)).unwrap_or_default();
        Ok(if !vanished.is_empty() {
            Some(Self::VanishedInputs(vanished))
        } else if !status.missing_keys.is_empty() {
            Some(Self::MissingTemplateKeys(status.missing_keys.clone()))
        } else if applied.is_some_and(|applied| was_changed_by_hand(applied, run)) {
            Some(Self::StateChangedByHand)
        } else if let Some(accident) = of_pull_request(run, snapshot) {
            Some(accident)
        } else if let Some(cause) = applied.and_then(|applied| applied.unreviewed_cause.clone()) {
            Some(Self::Unreviewed(cause))
        } else if run.spec.destroy {
            let dependants = Vec::from_iter(snapshot.dependants.get()?.iter().map(ToString::to_string));
            (!dependants.is_empty()).then_some(Self::HasDependants(dependants))
        } else if plan.deletes_everything {
            Some(Self::DeletesEverything)
        } else if !snapshot.status.has_applied() && plan.count(&[Delete, Replace]) > 0 {
            Some(Self::RemovesAdoptedResources)
        } else if !snapshot.status.has_applied()
            && snapshot.switches.may_share_state
            && status.has_resources == Some(true)
        {
            Some(Self::StateMayBeShared)
        } else {
            let is_first = !snapshot.status.has_applied() && status.has_resources != Some(true);
            let from = snapshot.switches.may_be_renamed_from.clone().filter(|_| is_first);
            from.map(|from| Self::FolderMayBeRenamed { from, to: snapshot.key.clone() })
        })
    }

    /// Completes a sentence that ends in "because".
    pub fn cause(&self) -> String {
        match self {
            Self::Unreviewed(cause) => cause.clone(),
            Self::VanishedInputs(inputs) => format!(
                "the last apply had {}, which the spec still names and which no longer exists. Put that back, or \
                 approve the plan",
                text::list(inputs)
            ),
            Self::MissingTemplateKeys(keys) => format!(
                "a template uses {}, which its data lacks. Add that key, or test for it in the template",
                text::list(keys)
            ),
            Self::DeletesEverything => "it deletes every resource and makes none".into(),
            Self::ChangesNotListed => {
                "the engine says that it has changes which nigari cannot list. Read the run's log before you approve it"
                    .into()
            }
            Self::StateChangedByHand => "the state was changed outside of this object's runs".into(),
            Self::AfterStateOperation { operation, follows_branch: false } => {
                format!("it follows the state operation {operation}")
            }
            Self::AfterStateOperation { operation, follows_branch: true } => format!(
                "it follows the state operation {operation}. If the code has yet to match the state, push that change"
            ),
            Self::RemovesAdoptedResources => {
                "it deletes or replaces resources that are in the state, and that this object has never applied".into()
            }
            Self::StateMayBeShared => {
                "the state has resources that this object has never applied. Check that the backend's settings do not \
                 lead to the state of another variant or folder"
                    .into()
            }
            Self::FolderMayBeRenamed { from, to: ObjectKey { namespace, name } } => format!(
                "its folder or variant was added when that of {from} was removed, so it may create the same \
                 resources again. If it was renamed, run `nigari state move OLD {name} -n {namespace}` with the old \
                 object's name"
            ),
            Self::HasDependants(names) => format!(
                "it destroys what {} depends on. Destroy or delete dependants first, or approve the plan",
                text::list(names)
            ),
            Self::UndoesPullRequest(number) => {
                format!("it goes back from pull request {number}, which was applied and has not been merged")
            }
            Self::PullRequestUnfinished(number) => format!(
                "the apply of pull request {number} did not finish. Fix the pull request and comment `!apply` again, \
                 or approve the plan"
            ),
            Self::AppliedInputsLost => {
                "the code and variables of the last apply are no longer stored, so it destroys with the newest".into()
            }
        }
    }
}

fn of_pull_request(run: &TerraformRun, snapshot: &Snapshot) -> Option<Accident> {
    let (number, inputs) = (snapshot.status.holder()?.link.number, &run.spec.inputs);
    match &inputs.pull_request {
        None if matches!(hold::end(snapshot), Some(End::Merged(_))) => None,
        None => Some(Accident::UndoesPullRequest(number)),
        Some(_) if inputs.fingerprint.comment != 0 => None,
        Some(_) => snapshot.status.applied.as_ref()?.is_unfinished.then_some(Accident::PullRequestUnfinished(number)),
    }
}

/// The inputs that the controller found missing when it created the run, or else the inputs that the pod lacks, since a
/// Secret can be deleted while the run is queued.
fn vanished_inputs(applied: &AppliedInputs, run: &TerraformRun) -> Vec<String> {
    let (inputs, status) = (&run.spec.inputs, run.status());
    let matters = |input: &&VanishedInput| {
        input.variables.is_empty() || input.variables.iter().any(|name| !status.undeclared_variables.contains(name))
    };
    let missed = Vec::from_iter(inputs.vanished.iter().filter(matters).map(|input| input.description.clone()));
    if !missed.is_empty() || applied.inputs.environment != inputs.environment {
        return missed;
    }
    let gone = applied.pod_inputs.iter().filter(|name| !status.pod_inputs.contains(name));
    gone.map(|name| format!("the pod's {name}")).collect()
}

/// A run records the serial and the checksum that it leaves. The engines raise the serial with each write, but an editor
/// does not.
pub fn was_changed_by_hand(applied: &AppliedInputs, run: &TerraformRun) -> bool {
    let status = run.status();
    // Some backends give empty state a new lineage at each read.
    let is_empty = !applied.has_resources && status.has_resources != Some(true);
    let is_as_left = (&applied.lineage, applied.serial) == (&status.lineage, status.serial.unwrap_or_default());
    !applied.is_serial_unknown
        && !is_empty
        && (!is_as_left || has_other_checksum(applied, status.state_checksum.as_ref()))
}

pub(crate) fn has_other_checksum(applied: &AppliedInputs, found: Option<&String>) -> bool {
    applied.state_checksum.as_ref().zip(found).is_some_and(|(left, found)| left != found)
}

/// The cause that later plans must keep naming once `run` is the last apply. A one-off plan may cover a part of the
/// module, so whoever approved that plan has not seen all that the accident does.
pub fn cause_that_outlasts(run: &TerraformRun, snapshot: &Snapshot) -> Option<String> {
    let undoes = of_pull_request(run, snapshot).filter(|it| matches!(it, Accident::UndoesPullRequest(_)));
    // An apply that failed has not gone all the way back, and its retry must not finish that unseen.
    let is_unfinished = run.status().apply_started_at.is_some() && run.status().phase != Phase::Applied;
    if let Some(undoes) = undoes.filter(|_| is_unfinished || run.spec.inputs.one_off.is_some()) {
        return Some(undoes.cause());
    }
    run.spec.inputs.one_off.as_ref()?;
    let applied = snapshot.status.applied.as_ref()?;
    let vanished = vanished_inputs(applied, run);
    let accident = match vanished.is_empty() {
        false => Some(Accident::VanishedInputs(vanished)),
        true => {
            let status = run.status();
            let was_other = status.planned_serial.is_some_and(|it| it != applied.serial)
                || has_other_checksum(applied, status.planned_checksum.as_ref());
            (is_known(applied) && was_other).then_some(Accident::StateChangedByHand)
        }
    };
    accident.map(|accident| accident.cause()).or(applied.unreviewed_cause.clone())
}

fn is_known(applied: &AppliedInputs) -> bool {
    applied.has_resources && !applied.is_serial_unknown
}
