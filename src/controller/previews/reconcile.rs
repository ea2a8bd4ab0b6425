//! One reconcile of an object's previews.

use crate::controller::runtime::queue::Urgency;
use std::{collections::BTreeSet, sync::Arc};

use nigari_api::{
    Time,
    branch_planner_status::{BranchPlannerStatus, PreviewRef},
    names::ObjectKey,
    reason::Reason,
    run::TerraformRun,
    run_status::Stage,
    terraform::Terraform,
};
use nigari_core::{
    decision::{Event, SlotDemand, StatusUpdate, Then},
    fleet,
    inputs::template::RunTemplate,
    pod::PodView,
    previews::{self, Need, PreviewSnapshot, PreviewStep, control, need},
    priority::Priority,
    shards::{OwnShard, Ownership},
    snapshot::{Desired, Snapshot},
};
use nigari_model::{
    inputs::SourceVersion,
    preview::{Answered, Control, Discussion, Finding, Findings, MergeResult, Outcome, PullView},
    read_files,
    spec::settings::Settings,
};
use nigari_store::{Error, Result, Store};
use nigari_util::clock;

use super::{
    changes::ChangeFinder,
    local::LocalPlanner,
    needs,
    subject::Subject,
    subscription::{Registration, Subscriber},
};
use crate::controller::{
    approval_rules::ApprovalRules,
    error::split_fault,
    inputs::resolver::InputResolver,
    planner::{Planner, Subscription},
    runs::{read, start::RunStarter},
    runtime::{
        index::Index,
        queue::{Next, WorkKey},
        scheduler::Scheduler,
        slots::{Holder, Lane, Slot},
    },
    status::StatusWriter,
};

const MOST_STEPS: usize = 10;

/// The result of reconciling one pull request.
struct Reconciled {
    finding: Option<Finding>,
    until: Option<Time>,
    demand: SlotDemand,
}

pub struct PreviewReconciler {
    pub store: Store,
    pub index: Arc<Index>,
    pub shard: OwnShard,
    pub scheduler: Scheduler,
    pub planner: Arc<Planner>,
    pub subscriber: Subscriber,
    pub changes: ChangeFinder,
    pub approval_rules: ApprovalRules,
    pub inputs: InputResolver,
    pub runs: RunStarter,
    pub status: StatusWriter,
    pub local_plans: LocalPlanner,
}

impl PreviewReconciler {
    pub async fn reconcile(&self, key: &ObjectKey) -> Result<Next> {
        let Some(mut subject) = self.subject(key).await? else { return Ok(Next::wait_until(None, Vec::new())) };
        // A failure of one kind of preview does not hold up the other.
        let of_local_plans = self.local_plans.reconcile(&mut subject).await;
        let of_pull_requests = self.reconcile_all(&mut subject).await?;
        Ok(Next::wait_until(of_local_plans?.into_iter().chain(of_pull_requests).min(), Vec::new()))
    }

    /// `None` if the object has changed since its last reconcile. The object's next reconcile then wakes the previews
    /// again.
    async fn subject(&self, key: &ObjectKey) -> Result<Option<Subject>> {
        let Some(basis) = self.index.preview_bases().get(key).cloned() else { return Ok(None) };
        let Some(object) = self.store.api::<Terraform>(&key.namespace).get_opt(&key.name).await? else {
            return Ok(None);
        };
        let mut snapshot = Snapshot::new(&object, &Settings::new(key, &object.spec), clock::now());
        if (&snapshot.uid, snapshot.generation) != (&basis.uid, basis.generation)
            || self.shard.ownership(&object) != Ownership::Owned
        {
            return Ok(None);
        }
        snapshot.desired = basis.desired;
        snapshot.current = read::named(&self.store, key, &snapshot.status.runs.current).await?;
        snapshot.waiting = read::named(&self.store, key, &snapshot.status.runs.waiting).await?;
        self.approval_rules.add_to(&mut snapshot).await?;
        Ok(Some(Subject { object, snapshot }))
    }

    /// Adds a lasting failure to `status.branchPlanner.problem`.
    pub async fn show_failure(&self, key: &ObjectKey) -> Result<()> {
        let Some(mut subject) = self.subject(key).await? else { return Ok(()) };
        self.edit_previews(&mut subject, |_| {}).await
    }

    /// Returns when to reconcile again.
    async fn reconcile_all(&self, subject: &mut Subject) -> Result<Option<Time>> {
        let key = subject.snapshot.key.clone();
        let entry = split_fault(self.subscriber.planner_entry(subject).await)?;
        let is_wanted = !matches!(entry, Ok(None));
        let joined = match entry {
            Ok(Some(entry)) => split_fault(self.subscriber.register(subject, entry).await)?.map_err(Some),
            entry => Err(entry.err()),
        };
        // An object whose spec is invalid applies nothing, so it does not subscribe to pull requests.
        let proven = subject.object.status.as_ref().and_then(|status| status.branch_planner.repository.clone());
        let git =
            joined.as_ref().ok().map(|registration| &registration.repository.spec).or(subject.object.spec.git.as_ref());
        let branch = git.and_then(|git| git.reference.as_ref()?.branch.clone());
        let subscription = proven.filter(|_| is_wanted && subject.snapshot.timing.is_ok());
        self.planner.subscribe(&key, subscription.map(|repository| Subscription { repository, branch }));
        let registration = match joined {
            Ok(registration) => registration,
            Err(problem) => {
                self.planner.stop_waiting_for(&key);
                self.scheduler.set_demands(&key, Lane::Previews, &[]);
                let leave = |status: &mut BranchPlannerStatus| {
                    status.problem = problem.map(|problem| problem.message);
                    // A problem may be transient, and the previews are the record of what was reviewed.
                    if !is_wanted {
                        (status.previews, status.answered, status.forge, status.approvals) = Default::default();
                        let why = || "the object no longer plans pull requests".into();
                        status.apply.iter_mut().for_each(|request| _ = request.withdrawn.get_or_insert_with(why));
                    }
                };
                self.edit_previews(subject, leave).await?;
                return Ok(None);
            }
        };
        let forge = subject.object.spec.source_ref.as_ref().map(|_| registration.forge());
        let update = |status: &mut BranchPlannerStatus| {
            status.problem.clone_from(&registration.view.problem);
            status.repository = registration.view.repository.clone().or(status.repository.take());
            status.forge = forge;
        };
        self.edit_previews(subject, update).await?;

        let previews = subject.object.status.iter().flat_map(|status| &status.branch_planner.previews);
        let listed = registration.view.pulls.iter().flat_map(|pulls| pulls.keys().copied());
        let mut answered = Answered::new(&subject.status().answered);
        let status = &subject.snapshot.status;
        let applied = status.holder().into_iter().chain(status.pending_apply_request().map(|request| &request.tree));
        let applied = Vec::from_iter(applied.map(|tree| tree.link.number));
        let numbers: BTreeSet<u64> =
            previews.map(|it| it.pull_request).chain(listed).chain(answered.numbers()).chain(applied.clone()).collect();
        let (mut findings, mut demands, mut wake) = (Findings::new(), Vec::new(), None);
        for number in numbers {
            let Reconciled { finding, until, demand } = self.reconcile_one(subject, &registration, number).await?;
            let has_preview = subject.entry(number).is_some();
            let view = registration.view.pulls.as_ref().and_then(|pulls| pulls.get(&number));
            answered.record(number, view, finding.as_ref().map(|it| &it.outcome), has_preview);
            if finding.is_some() || has_preview || answered.contains(number) || applied.contains(&number) {
                findings.insert(number, finding);
            }
            demands.push((Slot { object: key.clone(), holder: Holder::PullRequest(number) }, demand));
            wake = wake.into_iter().chain(until).min();
        }
        self.edit_previews(subject, |it| it.answered = answered.numbers()).await?;
        self.scheduler.set_demands(&key, Lane::Previews, &demands);
        self.planner.report(&key, findings);
        Ok(wake)
    }

    async fn reconcile_one(
        &self,
        subject: &mut Subject,
        registration: &Registration,
        number: u64,
    ) -> Result<Reconciled> {
        let view = registration.view.pulls.as_ref().and_then(|pulls| pulls.get(&number));
        let (need, template) = match view {
            Some(PullView::Open(pull)) => {
                needs::of_open_pull(&self.changes, &self.inputs, subject, registration, number, pull).await?
            }
            // The pull request's base branch was changed after its preview was made.
            Some(PullView::Merged { base, .. }) if registration.branch().is_some_and(|branch| branch != base) => {
                (Need::Nothing, None)
            }
            Some(PullView::Merged { .. } | PullView::Closed) => (Need::Keep, None),
            Some(PullView::Finished) => (Need::Nothing, None),
            None => (Need::Unknown, None),
        };
        let slot = Slot { object: subject.snapshot.key.clone(), holder: Holder::PullRequest(number) };
        let retry_after = registration.settings.timing.first_retry;
        for _ in 0..MOST_STEPS {
            let entry = subject.entry(number);
            let run = read::named(&self.store, &slot.object, &entry.as_ref().map(|entry| entry.run.clone())).await?;
            let read = run
                .as_ref()
                .filter(|_| matches!(need, Need::Plan { .. }))
                .and_then(|it| it.status().read_files.clone());
            let known = subject.known_reads(number);
            let merged = read_files::shorten(known.iter().cloned().chain(read.into_iter().flatten()));
            if merged != known {
                self.edit_entry(subject, number, |entry| entry.read_files = merged).await?;
                // The need was computed without these files.
                self.scheduler.waker.wake_previews(slot.object.clone(), Urgency::Prompt);
                return Ok(Reconciled { finding: None, until: None, demand: SlotDemand::None });
            }
            let snapshot = PreviewSnapshot {
                now: nigari_util::clock::now(),
                need: need.clone(),
                entry: entry.as_ref(),
                run: run.as_ref(),
                pod: match run.as_ref().filter(|run| run.status().is_planning()) {
                    Some(run) => read::pod_of(&self.store, run).await?,
                    None => PodView::Gone,
                },
                may_start_pod: self.scheduler.slots.capacity(&slot).refuses(Priority::Preview).is_none(),
                lacks_own_inputs: subject.snapshot.switches.compares_previews()
                    && subject.snapshot.desired == Desired::Unknown,
                base_run: subject.snapshot.current.as_ref(),
                detail: registration.spec.detail,
                retry_after,
            };
            let (outcome, until, demand) = match previews::decide(&snapshot) {
                PreviewStep::Wait { outcome, until, demand } => (outcome.map(|outcome| *outcome), until, demand),
                next => match self.take_step(subject, next, number, &need, template.as_ref(), run.as_ref()).await {
                    Ok(()) => continue,
                    Err(error) => match error.refusal() {
                        Some(why) => (Some(Outcome::Planning { delay: Some(why.to_owned()) }), None, SlotDemand::None),
                        None => return Err(error),
                    },
                },
            };
            let control = self.control(subject, registration, number, outcome.as_ref(), run.as_ref()).await?;
            let (outcome, merge_result) = match view {
                Some(PullView::Merged { commit, .. }) if need == Need::Keep => {
                    self.conclude(subject, registration, number, outcome.zip(run.as_ref()), commit).await?
                }
                Some(PullView::Merged { .. } | PullView::Closed) => (outcome.or(Some(Outcome::Unaffected)), None),
                _ => (outcome, None),
            };
            // No watch reports when a refusal or a fault of the Git server ends.
            let is_delayed =
                matches!((&outcome, &need), (Some(Outcome::Planning { delay: Some(_) }), _) | (None, Need::Keep));
            let until = until.or(is_delayed.then(|| nigari_util::clock::now() + retry_after));
            let finding =
                outcome.zip(view.cloned()).map(|(outcome, view)| Finding { view, outcome, merge_result, control });
            return Ok(Reconciled { finding, until, demand });
        }
        Err(Error::Unusable(format!("the preview of pull request {number} does not converge")))
    }

    async fn take_step(
        &self,
        subject: &mut Subject,
        next: PreviewStep,
        number: u64,
        need: &Need,
        template: Option<&RunTemplate>,
        run: Option<&TerraformRun>,
    ) -> Result<()> {
        let slot = &Slot { object: subject.snapshot.key.clone(), holder: Holder::PullRequest(number) };
        match (next, need, template, run) {
            (PreviewStep::Start { attempt }, Need::Plan { head, key }, Some(template), _) => {
                let run = self.runs.create_preview(&subject.object, &subject.snapshot, template, number).await?;
                let (head, key) = (head.clone(), key.clone());
                let read_files = subject.entry(number).map(|entry| entry.read_files).unwrap_or_default();
                let base_files = match &template.inputs.source {
                    SourceVersion::Commit { commit, .. } => need::files_before_merge(&subject.snapshot, commit),
                    SourceVersion::Artifact(_) | SourceVersion::WorkingCopy(_) => None,
                };
                let entry = PreviewRef {
                    pull_request: number,
                    head,
                    run: run.reference(),
                    key,
                    attempt,
                    inputs: Some(need::fingerprint_after_merge(
                        &subject.snapshot.desired,
                        &run.spec.inputs.fingerprint,
                    )),
                    base_files,
                    read_files,
                    ..PreviewRef::default()
                };
                let replace = |status: &mut BranchPlannerStatus| {
                    status.previews.retain(|old| old.pull_request != number);
                    status.previews.push(entry);
                    status.count = run.spec.number;
                };
                self.edit_previews(subject, replace).await
            }
            (PreviewStep::Forget, ..) => {
                self.edit_previews(subject, |it| it.previews.retain(|it| it.pull_request != number)).await
            }
            (PreviewStep::Extend(head), ..) => {
                let extend = |entry: &mut PreviewRef| {
                    (entry.head, entry.has_all_authors, entry.reviewers) = (head, false, Vec::new());
                };
                self.edit_entry(subject, number, extend).await
            }
            (PreviewStep::StartPod, .., Some(run)) => {
                self.runs.start_pod_in(slot, Priority::Preview, run, Stage::Plan).await.map(drop)
            }
            (PreviewStep::End(phase, why), .., Some(run)) => {
                self.store.runs.update_run(run, |status, now| status.end(phase, why, now)).await
            }
            _ => Ok(()),
        }
    }

    /// Records the pull request's reviews, commands and end. `None` while too little is known of the pull request.
    async fn control(
        &self,
        subject: &mut Subject,
        registration: &Registration,
        number: u64,
        outcome: Option<&Outcome>,
        preview: Option<&TerraformRun>,
    ) -> Result<Option<Control>> {
        let view = registration.view.pulls.as_ref().and_then(|pulls| pulls.get(&number));
        let (Some(view), Some(branch), snapshot) = (view, registration.branch(), &subject.snapshot) else {
            return Ok(None);
        };
        let is_in_waiting_plan = match (view, &snapshot.waiting) {
            (PullView::Merged { commit, .. }, Some(run)) if snapshot.switches.approvers.counts_reviews() => {
                self.changes.contains(registration, &run.spec.revision, commit).await
            }
            _ => false,
        };
        let ancestors = fleet::ancestors(&snapshot.key, &self.index.fleet().members);
        let (status, control) = control::decide(&control::Pull {
            snapshot,
            number,
            view,
            discussion: registration.view.discussions.get(&number).unwrap_or(&Discussion::default()),
            outcome,
            preview,
            is_into_branch: view.base().is_none_or(|base| base == branch),
            base: registration.base.as_ref().ok().and_then(|(_, head)| Some(head.as_ref()?.commit.as_str())),
            is_in_waiting_plan,
            ancestors: &ancestors,
            detail: registration.spec.detail,
        });
        if status != subject.status() {
            self.edit_previews(subject, |it| *it = status).await?;
            // A plan may be waiting for this, and the object's own reconcile has run already.
            self.scheduler.waker.wake(subject.snapshot.key.clone());
        }
        Ok(Some(control))
    }

    /// The object's outcome for a pull request that was merged, with or without a preview.
    async fn conclude(
        &self,
        subject: &mut Subject,
        registration: &Registration,
        number: u64,
        preview: Option<(Outcome, &TerraformRun)>,
        merge: &str,
    ) -> Result<(Option<Outcome>, Option<MergeResult>)> {
        let (outcome, run) = match preview {
            Some((outcome, run)) => (outcome, Some(run)),
            None => match self.changes.was_affected(subject, registration, merge).await {
                Some(true) => (Outcome::Unplanned, None),
                known => return Ok((known.map(|_| Outcome::Unaffected), None)),
            },
        };
        let merge_result = match subject.entry(number).and_then(|entry| entry.applied) {
            Some(applied) => MergeResult::Applied(applied),
            None => self.changes.merge_result(subject, registration, run, merge).await?,
        };
        if let MergeResult::Applied(applied) = merge_result.clone() {
            self.edit_entry(subject, number, |entry| entry.applied = Some(applied)).await?;
        }
        Ok((Some(outcome), Some(merge_result)))
    }

    async fn edit_entry(&self, subject: &mut Subject, number: u64, edit: impl FnOnce(&mut PreviewRef)) -> Result<()> {
        self.edit_previews(subject, |status| {
            _ = status.previews.iter_mut().find(|it| it.pull_request == number).map(edit)
        })
        .await
    }

    /// Previews write no other part of the status.
    async fn edit_previews(&self, subject: &mut Subject, edit: impl FnOnce(&mut BranchPlannerStatus)) -> Result<()> {
        let mut status = subject.object.status.clone().unwrap_or_default();
        let known = status.branch_planner.problem.clone();
        edit(&mut status.branch_planner);
        // A lasting failure stays until one whole reconcile has succeeded.
        let failure = self.status.failures.message(&WorkKey::Previews(subject.snapshot.key.clone()));
        status.branch_planner.problem = failure.or(status.branch_planner.problem.take());
        let warn = |message| Event { warning: true, reason: Reason::BranchPlannerFailed, message, run: None };
        let events = status.branch_planner.problem.clone().filter(|problem| Some(problem) != known.as_ref()).map(warn);
        let record = StatusUpdate { status, events: events.into_iter().collect(), then: Then::DecideAgain };
        self.status.write(&mut subject.object, record).await?;
        subject.snapshot.status = subject.object.status.clone().unwrap_or_default();
        Ok(())
    }
}
