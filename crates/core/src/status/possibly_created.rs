//! Resources that may exist though the object's state lacks them, and that a plan would therefore create a second time.

use nigari_api::{
    plan::{
        ChangeAction::{Create, Replace},
        PlanSummary,
    },
    reason::Reason,
    run::TerraformRun,
    run_status::Phase,
    status::{Created, TerraformStatus},
};
use nigari_model::journal::{self, MOST_ENTRIES};
use nigari_util::text;

use crate::{
    decision::Event,
    snapshot::{AfterApply, NotRead, Snapshot},
};

const REMEMBERED_PODS: usize = 3;

/// `None` if there are none.
pub fn list(status: &TerraformStatus) -> Option<String> {
    Some(text::list(status.possibly_created.iter().map(|created| &created.address))).filter(|list| !list.is_empty())
}

/// Brings the list up to date with a run that has ended, and returns the warnings to publish.
pub fn after_run(snapshot: &Snapshot, status: &mut TerraformStatus, run: &TerraformRun) -> Result<Vec<Event>, NotRead> {
    let (ended, mut warnings) = (run.status(), Vec::new());
    let plan = ended.plan.clone().unwrap_or_default();
    if ended.apply_started_at.is_some() {
        // Whoever approved the plan was warned about these resources.
        let approved = plan.addresses(&[Create, Replace]);
        status.possibly_created.retain(|created| !approved.contains(&created.address.as_str()));
    }
    if matches!(ended.phase, Phase::Applied | Phase::NoChanges) && !run.spec.plan_only {
        status.possibly_created_more = false;
        if let Some(list) = list(status) {
            match &snapshot.after_apply.get()?.in_state {
                // The other resources may be absent from the code only for now, or be excluded by targets.
                Some(present) => status.possibly_created.retain(|created| !present.contains(&created.address)),
                None => {
                    warnings.push(format!(
                        "No plan creates {list} any more. Unless they are in the state, they may exist outside it."
                    ));
                    status.possibly_created.clear();
                }
            }
        }
    }
    if ended.lost_track {
        add(status, &plan, snapshot.after_apply.get()?);
        warnings.extend(list(status).map(|list| format!("The apply may have created {list}, which state lacks.")));
    }
    status.possibly_created_imports = journal::import_blocks(&status.possibly_created);
    note_stopped_pod(status, run);
    Ok(warnings.into_iter().map(|message| Event::new(true, Reason::PossiblyCreated, message, Some(run))).collect())
}

/// The journal alone is not enough: it lags behind the engine, and a resource exists before the engine reports it.
fn add(status: &mut TerraformStatus, plan: &PlanSummary, AfterApply { journal, in_state }: &AfterApply) {
    let is_in_state = |address: &str| in_state.as_ref().is_some_and(|present| present.contains(address));
    // A large plan lists only its first changes, and the journal may know of later ones. They come first, since they
    // are known to exist.
    let listed = plan.addresses(&[Create, Replace]);
    let is_unlisted = |entry: &&Created| plan.omitted > 0 && !listed.contains(&entry.address.as_str());
    status.possibly_created.extend(journal.iter().filter(is_unlisted).filter(|it| !is_in_state(&it.address)).cloned());
    let created = plan.addresses(&[Create]).into_iter().filter(|address| !is_in_state(address));
    for address in created.chain(plan.addresses(&[Replace])) {
        let id = journal.iter().find(|entry| entry.address == address).and_then(|entry| entry.id.clone());
        status.possibly_created.push(Created { address: address.into(), id });
    }
    status.possibly_created_more |= plan.omitted > 0 || status.possibly_created.len() > MOST_ENTRIES;
    status.possibly_created.truncate(MOST_ENTRIES);
}

/// Records a pod that may have left a lock in a backend of the user's own. Breaking that lock is safe: an apply ends
/// only once its engine has stopped, and a plan's lock guards no write.
pub(super) fn note_stopped_pod(status: &mut TerraformStatus, run: &TerraformRun) {
    let (run_status, stopped) = (run.status(), &mut status.lock.stopped_pods);
    if run_status.plan.is_some() || run_status.phase == Phase::NoChanges {
        stopped.clear();
    }
    let was_cut_short = run_status.lost_track
        || run_status.phase == Phase::Cancelled
        || [Reason::RunnerFailed, Reason::RunInterrupted].contains(&run_status.reason);
    if let Some(pod) = run_status.pod.as_ref().filter(|_| run.spec.inputs.state.own_backend && was_cut_short) {
        stopped.push(pod.name.clone());
        // The oldest pod is kept, because the later pods failed on its lock.
        if stopped.len() > REMEMBERED_PODS {
            stopped.remove(1);
        }
    }
}
