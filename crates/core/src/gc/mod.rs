//! Garbage collection: which of an object's pods, runs and blobs are deleted. None has an owner reference, because a
//! foreground deletion would then kill an apply.

mod history;

use std::{collections::HashSet, time::Duration};

use kube_core::{ObjectMeta, ResourceExt};
use nigari_api::{
    Time,
    names::{POD_FINALIZER, RUN_FINALIZER, RUN_LABEL},
    reason::Reason,
    run::TerraformRun,
    run_inputs::{BlobRef, InputsRef},
    run_status::{Phase, Stage},
    status::TerraformStatus,
};

use crate::{
    pod::{self, PodView},
    snapshot::{NotRead, Observed, Snapshot},
};

/// A run that the status does not name, such as a past run, or a run whose object was removed by force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnnamedRun {
    /// The run is left to finish.
    StillApplying,
    /// The run's engine has stopped, and the run may still hold the lock.
    ReleaseLock,
    /// The run holds no lock, or nothing proves that its engine has stopped.
    LeaveLock,
}

impl UnnamedRun {
    /// `pod` is needed only for a run that is `Applying`. `uid` is the object's, or empty once the object is gone.
    pub fn of(run: &TerraformRun, pod: &Observed<PodView>, uid: &str, now: Time) -> Result<Self, NotRead> {
        if run.status().phase == Phase::Applying {
            let is_overdue = run.status().apply_started_at.is_some_and(|start| start + pod::longest_apply(run) < now);
            match pod.get()? {
                PodView::Stopped(_) => {}
                PodView::Terminating if is_overdue => {}
                PodView::Gone => return Ok(Self::LeaveLock),
                PodView::Starting
                | PodView::Unscheduled(_)
                | PodView::Unstartable(_)
                | PodView::Running
                | PodView::Terminating => return Ok(Self::StillApplying),
            }
        }
        // The object releases a run's lock before it records the run, and only then is the finalizer removed.
        let was_recorded = run.spec.terraform_uid == uid && !run.finalizers().iter().any(|name| name == RUN_FINALIZER);
        Ok(if run.spec.approval.is_some() && !was_recorded { Self::ReleaseLock } else { Self::LeaveLock })
    }
}

/// The resources that exist for one object's name.
pub struct Existing<'a> {
    /// `uid` and `status` are empty once the object is gone.
    pub uid: &'a str,
    pub status: &'a TerraformStatus,
    /// `spec.alwaysCleanupRunnerPod` is false.
    pub keeps_last_pod: bool,
    pub runs: &'a [TerraformRun],
    /// The members of `runs` that are [`UnnamedRun::StillApplying`].
    pub still_applying: &'a [&'a TerraformRun],
    pub pods: &'a [ObjectMeta],
}

/// Pods are deleted first, then blobs, and runs last: after a crash, the remaining pods and blobs are found through the
/// runs.
pub struct Garbage<'a> {
    pub pods: Vec<Unneeded<'a, ObjectMeta>>,
    /// The Secrets to keep. `None` while a runner may have stored a blob that its run does not name yet.
    pub needed_secrets: Option<HashSet<String>>,
    pub runs: Vec<Unneeded<'a, TerraformRun>>,
    /// A pod is kept because the spec asks for that, so a later edit can make the pod garbage.
    pub keeps_pod: bool,
}

/// A pod or a run that will not execute any more.
pub struct Unneeded<'a, T> {
    pub resource: &'a T,
    pub remove_finalizer: bool,
    pub delete: bool,
}

pub fn garbage<'a>(existing: &Existing<'a>, history_limit: usize) -> Garbage<'a> {
    let Existing { uid, status, keeps_last_pod, runs, still_applying, pods } = *existing;
    let mut kept = history::kept(runs, uid, status, history_limit);
    let mut live = Vec::from_iter(runs.iter().filter(|run| status.names(run.id())));
    kept.extend(still_applying);
    live.extend(still_applying);

    let needed_pods: HashSet<_> = live.iter().flat_map(|run| pod_names(run)).collect();
    let newest = kept.iter().filter(|run| !run.is_preview()).max_by_key(|run| run.spec.number);
    let run_of_kept_pod = newest.filter(|run| keeps_last_pod && ends_by_itself(run)).map(|run| run.name_any());
    let unneeded_pod = |pod: &'a ObjectMeta| {
        let run = pod.labels.as_ref().and_then(|labels| labels.get(RUN_LABEL));
        let is_kept = run.is_some() && run == run_of_kept_pod.as_ref();
        let remove_finalizer = pod.finalizers.iter().flatten().any(|name| name == POD_FINALIZER);
        Unneeded { resource: pod, remove_finalizer, delete: !is_kept && pod.deletion_timestamp.is_none() }
    };
    let unneeded_run = |run: &'a TerraformRun| Unneeded {
        resource: run,
        remove_finalizer: run.finalizers().iter().any(|name| name == RUN_FINALIZER),
        delete: !kept.contains(&run),
    };
    let is_quiet = status.runs.current.is_none() && !live.iter().any(|run| run.status().is_planning());
    Garbage {
        pods: pods
            .iter()
            .filter(|pod| pod.name.as_ref().is_none_or(|name| !needed_pods.contains(name)))
            .map(unneeded_pod)
            .collect(),
        needed_secrets: is_quiet.then(|| needed_secrets(status, &kept, &live)),
        runs: runs.iter().filter(|run| !live.contains(run)).map(unneeded_run).collect(),
        keeps_pod: run_of_kept_pod.is_some(),
    }
}

/// Whether a list of runs from the API server's cache is safe for garbage collection: the list has the newest run and
/// every run that `status` names, and shows no run that could still change unseen.
pub fn is_list_current(snapshot: &Snapshot, status: &TerraformStatus, cached: &[TerraformRun]) -> bool {
    let is_known = |run: &TerraformRun| {
        run.status().phase.has_ended()
            || (run.is_preview() && !run.status().is_planning())
            || snapshot.runs().any(|named| named == run)
    };
    let mut named = status.runs.current.iter().chain(&status.runs.waiting).chain(status.previews());
    let is_newest = |run: &TerraformRun| {
        run.spec.terraform_uid == snapshot.uid && !run.is_preview() && run.spec.number == status.runs.count
    };
    cached.iter().all(is_known)
        && cached.iter().any(is_newest)
        && named.all(|named| cached.iter().any(|run| run.id() == named.uid))
}

/// Whether a change of status may leave a pod, a run or a blob unneeded.
pub fn may_leave_garbage(old: &TerraformStatus, new: &TerraformStatus) -> bool {
    let is_dropped = |old: &Option<_>, new| old.is_some() && old != new;
    is_dropped(&old.runs.current, &new.runs.current)
        || is_dropped(&old.runs.waiting, &new.runs.waiting)
        || old.branch_planner != new.branch_planner
        || old.local_plans != new.local_plans
}

/// A working copy is stored just before the status names it, so a new one may be needed although no status names it yet.
pub fn may_be_named_soon(working_copy: &ObjectMeta, now: Time) -> bool {
    let created = working_copy.creation_timestamp.as_ref().and_then(|time| Time::from_timestamp(time.0.as_second(), 0));
    created.is_some_and(|created| now < created + Duration::from_secs(60))
}

/// The runner has reported, and exits without being deleted.
fn ends_by_itself(run: &TerraformRun) -> bool {
    let run_status = run.status();
    let has_reported = ![Reason::RunnerNotStarted, Reason::RunnerFailed].contains(&run_status.reason);
    has_reported && matches!(run_status.phase, Phase::Planned | Phase::NoChanges | Phase::Applied | Phase::Failed)
}

/// The pod that a run has, or the pod that may have been created for it and not recorded yet.
fn pod_names(run: &TerraformRun) -> Vec<String> {
    match &run.status().pod {
        _ if run.is_preview() && !run.status().is_planning() => Vec::new(),
        Some(pod) => vec![pod.name.clone()],
        None => vec![run.next_pod_name(Stage::Plan), run.next_pod_name(Stage::Apply)],
    }
}

/// Past runs keep their logs and diffs. Only runs that may still execute keep inputs and plans, which hold secrets.
fn needed_secrets(status: &TerraformStatus, kept: &[&TerraformRun], live: &[&TerraformRun]) -> HashSet<String> {
    let inputs = live.iter().map(|run| &run.spec.inputs).chain(status.applied.iter().map(|applied| &applied.inputs));
    let mut blobs: Vec<&BlobRef> =
        inputs.flat_map(|InputsRef { blob, files, .. }| files.iter().chain([blob])).collect();
    blobs.extend(live.iter().flat_map(|run| run.status().saved_plan.iter().chain(&run.status().plan_text)));
    blobs.extend(live.iter().flat_map(|run| run.status().files.iter().chain(&run.status().resources)));
    blobs.extend(kept.iter().flat_map(|run| &run.status().diff).chain(&status.outputs).chain(&status.resources));
    // Once a working copy has a run, it is safe for as long as that plans, since no blob is deleted meanwhile.
    let unstarted = status.local_plans.plans.iter().filter(|plan| plan.run.is_none() && plan.problem.is_none());
    blobs.extend(unstarted.map(|plan| &plan.files));
    let logs = kept.iter().flat_map(|run| [Stage::Plan, Stage::Apply].map(|stage| run.log_secret(stage)));
    blobs
        .into_iter()
        .flat_map(BlobRef::secrets)
        .chain(logs)
        .chain(live.iter().map(|run| run.journal_secret()))
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::snapshot::Observed;
    use nigari_api::Time;
    use nigari_api::run::Approval;
    use nigari_api::run::TerraformRun;
    use nigari_api::run_inputs::BlobRef;
    use nigari_api::run_status::Phase;
    use nigari_api::run_status::Stage;
    use nigari_api::status::TerraformStatus;

    use super::*;
    use crate::tests::run_in;

    fn approved(phase: Phase) -> TerraformRun {
        let mut run = run_in(phase);
        run.spec.approval = Some(Approval { plan_id: "plan".into(), by: "ada".into() });
        run.finalizers_mut().push(RUN_FINALIZER.into());
        run
    }

    #[test]
    fn the_lock_of_an_unnamed_apply_is_released_only_once_its_engine_has_stopped() {
        let (run, start) = (approved(Phase::Applying), Time::UNIX_EPOCH);
        let judge = |pod, now| UnnamedRun::of(&run, &Observed::Value(pod), "", now).unwrap();
        let late = start + 2 * pod::longest_apply(&run);
        assert_eq!([judge(PodView::Running, late), judge(PodView::Terminating, start)], [UnnamedRun::StillApplying; 2]);
        assert_eq!(judge(PodView::Gone, late), UnnamedRun::LeaveLock);
        assert_eq!(
            [judge(PodView::Stopped("exited".into()), start), judge(PodView::Terminating, late)],
            [UnnamedRun::ReleaseLock; 2]
        );
        assert!(UnnamedRun::of(&run, &Observed::NotRead, "", start).is_err());
    }

    #[test]
    fn a_deleted_object_leaves_only_what_an_apply_in_progress_needs() {
        let (mut runs, status) = ([approved(Phase::Applying), approved(Phase::Applied)], TerraformStatus::default());
        runs[0].spec.inputs.blob = BlobRef { name: "inputs".into(), digest: String::new(), parts: 1 };
        let pods = [runs[0].next_pod_name(Stage::Apply), "old".into()]
            .map(|name| ObjectMeta { name: Some(name), ..Default::default() });
        let existing = Existing {
            uid: "",
            status: &status,
            keeps_last_pod: false,
            runs: &runs,
            still_applying: &[&runs[0]],
            pods: &pods,
        };
        let garbage = garbage(&existing, 10);
        assert!(matches!(garbage.pods[..], [Unneeded { resource, delete: true, .. }] if *resource == pods[1]));
        assert!(
            matches!(garbage.runs[..], [Unneeded { resource, delete: true, remove_finalizer: true }] if *resource == runs[1])
        );
        assert!(garbage.needed_secrets.unwrap().contains("inputs-0"));
    }

    #[test]
    fn no_blob_is_deleted_while_a_run_is_current() {
        let (runs, mut status) = ([run_in(Phase::Planning)], TerraformStatus::default());
        status.runs.current = Some(runs[0].reference());
        let existing =
            Existing { uid: "", status: &status, keeps_last_pod: false, runs: &runs, still_applying: &[], pods: &[] };
        let garbage = garbage(&existing, 10);
        assert!(garbage.needed_secrets.is_none() && garbage.runs.is_empty());
    }
}
