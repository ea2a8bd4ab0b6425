//! A simulated cluster and controller. Any step that breaks an invariant fails the test.

use std::{collections::HashSet, sync::Arc, time::Duration};

use kube_core::ResourceExt;
use nigari_api::{
    Time,
    apply_before_merge::PullRequestTree,
    conditions::{Condition, Problem, READY},
    last_read::ReadState,
    names::ObjectKey,
    reason::Reason,
    run::{Approval, RunRef, Stop, StopAction, TerraformRun, Trigger, approver, bare_plan_id},
    run_inputs::{BlobRef, Fingerprint, InputsRef, Limits},
    run_status::{Phase, Stage},
    status::TerraformStatus,
    terraform::Terraform,
};
use nigari_model::{
    identities::Identities,
    spec::settings::{Mode, Switches, Timing},
    state_request::Annotated,
};

use super::runner::Pod;
use crate::{
    decision::{Action, Decision, Event, StatusUpdate, Then, Which},
    fleet::Parents,
    hold::Tree,
    object::follow_up::WriteResult,
    pod::PodView,
    priority::{Capacity, Full},
    reads::{InputsRead, Reads, StateRead},
    snapshot::{AfterApply, BeforeApply, Deletion, Desired, Lock, Observed, Others, OutputsView, Snapshot, StateView},
    state_operation::moves,
    status::lost,
    *,
};

pub const INTERVAL: Duration = Duration::from_secs(3_600);
pub const LIMITS: Limits = Limits { plan_seconds: 600, apply_seconds: 600, grace_seconds: 60 };

#[derive(Clone, Debug)]
pub struct Object {
    pub switches: Switches,
    pub timing: Timing,
    pub destroy: bool,
    pub generation: i64,
    pub request: Option<String>,
    pub state_request: Option<Annotated>,
    pub has_finalizer: bool,
    pub is_deleted: bool,
    pub status: TerraformStatus,
    pub parents: Parents,
    pub dependants: Vec<ObjectKey>,
    pub events: Vec<Event>,
    pub wake: Option<Time>,
}

impl Object {
    pub fn is_gone(&self) -> bool {
        self.is_deleted && !self.has_finalizer
    }

    pub fn ready(&self) -> &Condition {
        self.status.conditions.get(READY).unwrap()
    }

    pub fn pending(&self) -> String {
        self.status.plan.pending.clone().unwrap()
    }
}

/// The objects run one module against one state. The module sets one value, made of its code and a variable.
#[derive(Default)]
pub struct World {
    pub now: Time,
    /// The default is `team`.
    pub namespace: Option<String>,
    /// An object of another world, with its runs.
    pub other: Option<(ObjectKey, TerraformStatus, Vec<TerraformRun>)>,
    pub objects: Vec<Object>,
    pub runs: Vec<TerraformRun>,
    pub pods: Vec<Pod>,
    pub commit: u32,
    pub code: u32,
    pub variable: u32,
    /// The policies. Policies that start with `deny` deny every plan with changes.
    pub policies: String,
    pub identities: Arc<Identities>,
    pub is_fetching: bool,
    pub source_is_down: bool,
    pub queue_is_full: bool,
    pub admission_refuses: bool,
    /// Every plan has a change, as with `timestamp()`.
    pub never_settles: bool,
    /// The inputs that new runs find to have vanished.
    pub vanished: Vec<nigari_api::run_inputs::VanishedInput>,
    pub lock: Option<String>,
    pub dead_locks: Vec<String>,
    pub before_apply: BeforeApply,
    pub after_apply: AfterApply,
    /// The state's serial, and the value in it.
    pub state: Option<(u32, Option<String>)>,
    pub real: Option<String>,
    pub applied: Vec<String>,
    /// The plans that were offered for approval, for each object.
    offered: HashSet<(usize, String, String)>,
}

impl World {
    pub fn with(modes: &[Mode]) -> Self {
        let (first_retry, longest_retry) = (Duration::from_secs(15), Duration::from_secs(900));
        let object = |mode: &Mode| Object {
            switches: Switches { mode: mode.clone(), ..Switches::of(&Terraform::new("app", Default::default())) },
            timing: Timing {
                interval: INTERVAL,
                schedule: None,
                windows: Default::default(),
                first_retry,
                longest_retry,
                attempts: None,
            },
            destroy: false,
            generation: 1,
            request: None,
            state_request: None,
            has_finalizer: false,
            is_deleted: false,
            status: TerraformStatus::default(),
            parents: Parents::Ready,
            dependants: Vec::new(),
            events: Vec::new(),
            wake: None,
        };
        Self {
            now: "2026-03-01T00:00:00Z".parse().unwrap(),
            objects: modes.iter().map(object).collect(),
            ..Self::default()
        }
    }

    /// The clock, the source, the state and the lock, with no objects, runs or pods.
    pub fn without_objects(&self) -> Self {
        Self {
            now: self.now,
            commit: self.commit,
            code: self.code,
            is_fetching: self.is_fetching,
            source_is_down: self.source_is_down,
            queue_is_full: self.queue_is_full,
            lock: self.lock.clone(),
            state: self.state.clone(),
            ..Self::default()
        }
    }

    pub fn key(&self, index: usize) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref().unwrap_or("team"), index.to_string())
    }

    pub fn revision(&self) -> String {
        format!("main@sha1:{:010}", self.commit)
    }

    pub fn push(&mut self, changes_code: bool) {
        self.commit += 1;
        self.code += u32::from(changes_code);
    }

    pub fn edit(&mut self, index: usize, edit: impl FnOnce(&mut Object)) {
        edit(&mut self.objects[index]);
        self.objects[index].generation += 1;
    }

    pub fn run(&mut self, uid: &str) -> &mut TerraformRun {
        self.runs.iter_mut().find(|run| run.id() == uid).unwrap()
    }

    /// As the CRD's rules allow.
    pub fn approve_run(&mut self, uid: &str, by: &str) {
        let run = self.run(uid);
        let lacks_people = run.status().approvals.as_ref().is_some_and(|approvals| approvals.missing > 0);
        if run.status().phase == Phase::Planned && run.spec.stop.is_none() && !run.spec.plan_only && !lacks_people {
            let approval = Approval { plan_id: run.status().plan_id.clone().unwrap(), by: by.into() };
            run.spec.approval.get_or_insert(approval);
        }
    }

    pub fn stop_run(&mut self, uid: &str, action: StopAction) {
        let run = self.run(uid);
        if run.status().phase == Phase::Planned || (action == StopAction::Cancel && !run.status().phase.has_ended()) {
            run.spec.stop.get_or_insert(Stop { action, by: "someone".into(), reason: None });
        }
    }

    pub fn fingerprint(&self, index: usize, files: String) -> Fingerprint {
        let object = &self.objects[index];
        Fingerprint {
            files,
            variables: self.variable.to_string(),
            spec: format!("{}/{}", object.destroy, object.switches.mode.never_applies()),
            policies: self.policies.clone(),
            ..Fingerprint::default()
        }
    }

    /// The inputs of a run that started now, and the pull request that its files are from.
    fn newest_inputs(&self, index: usize, snapshot: &Snapshot) -> (Desired, Option<PullRequestTree>) {
        let is_fetched = |merge: &str| merge.parse::<u32>().unwrap() <= self.commit;
        let (tree, files, comment) = match hold::desired_tree(snapshot) {
            Tree::Requested(request) => (Some(&request.tree), request.inputs.files.clone(), request.tree.comment),
            Tree::Held { applied, tree, until_merge } if !until_merge.is_some_and(is_fetched) => {
                (Some(tree), applied.inputs.fingerprint.files.clone(), 0)
            }
            Tree::Held { .. } | Tree::Source => (None, self.code.to_string(), 0),
        };
        let pull_request = tree.map_or(0, |tree| tree.link.number);
        let fingerprint = Fingerprint { pull_request, comment, ..self.fingerprint(index, files) };
        let revision = tree.map_or(self.revision(), |tree| format!("pull@sha1:{:0>10}", tree.head));
        (Desired::Inputs { revision, fingerprint }, tree.cloned())
    }

    /// Reads only what the controller would.
    pub fn observe(&self, index: usize) -> Snapshot {
        let object = &self.objects[index];
        let find =
            |named: &Option<RunRef>| self.runs.iter().find(|run| named.as_ref() == Some(&run.reference())).cloned();
        let current = find(&object.status.runs.current);
        let pod = current.as_ref().and_then(|run| self.pods.iter().find(|pod| pod.serves(run)));
        let mut snapshot = Snapshot::new(&Terraform::new("app", Default::default()), &Err(String::new()), self.now);
        (snapshot.key, snapshot.uid) = (self.key(index), format!("object-{index}"));
        snapshot.generation = object.generation;
        snapshot.has_finalizer = object.has_finalizer;
        snapshot.deletion = object.is_deleted.then_some(Deletion { namespace_is_terminating: false });
        snapshot.request = object.request.clone();
        snapshot.state_request = object.state_request.clone();
        snapshot.switches = Switches { destroy: object.destroy, ..object.switches.clone() };
        snapshot.timing = Ok(object.timing.clone());
        snapshot.identities = Arc::clone(&self.identities);
        snapshot.dead_locks = self.dead_locks.clone();
        snapshot.status = object.status.clone();
        (snapshot.current, snapshot.waiting) = (current.clone(), find(&object.status.runs.waiting));
        snapshot.unrecorded_runs =
            self.runs.iter().filter(|run| lost::is_unrecorded(run, &snapshot.uid, &snapshot.status)).cloned().collect();
        snapshot.capacity = Capacity([self.queue_is_full.then_some(Full::Overall(1)); 4]);
        snapshot.outputs = Observed::Value(OutputsView::NotWanted);

        let reads = Reads::of(&snapshot);
        snapshot.pod = reads.pod.then(|| pod.map_or(PodView::Gone, |pod| pod.view.clone())).into();
        let lock = |id: String| Lock {
            description: format!("locked by {id}"),
            id,
            may_be_broken: false,
            state: Default::default(),
        };
        snapshot.lock = reads.lock.map(|_| self.lock.clone().map(lock)).into();
        let present = |(serial, value): &(u32, Option<String>)| StateView::Present {
            digest: serial.to_string(),
            has_resources: (reads.state == StateRead::DigestAndResources).then_some(value.is_some()).into(),
        };
        snapshot.state =
            (reads.state != StateRead::Nothing).then(|| self.state.as_ref().map_or(StateView::Missing, present)).into();
        let read = |(serial, value): &(u32, Option<String>)| ReadState {
            resource_versions: vec![format!("{serial}/{value:?}")],
            lineage: "lineage".into(),
            serial: u64::from(*serial),
            resources: Some(value.iter().count()),
            checksum: Some(format!("{value:?}")),
        };
        snapshot.last_read.state = match reads.state_to_check {
            Some(_) => self.state.as_ref().map(read),
            None => object.status.last_read.state.clone(),
        };
        snapshot.before_apply = reads.before_apply.then(|| self.before_apply.clone()).into();
        snapshot.after_apply = reads.after_apply.then(|| self.after_apply.clone()).into();
        snapshot.others = reads.others.then(|| self.others(&snapshot)).into();
        snapshot.dependants = reads.dependants.then(|| object.dependants.clone()).into();
        snapshot.parents = (reads.inputs == InputsRead::Newest).then(|| object.parents.clone()).into();
        snapshot.desired = match (reads.inputs, &object.status.applied) {
            (InputsRead::RunIsPastStopping | InputsRead::Suspended | InputsRead::AwaitsFinalizer, _)
            | (InputsRead::LastApply, None) => Desired::Unknown,
            (InputsRead::Blocked(problem), _) => Desired::Blocked(problem),
            (InputsRead::LastApply, Some(applied)) => Desired::Inputs {
                revision: applied.revision.clone(),
                fingerprint: Fingerprint { policies: self.policies.clone(), ..applied.inputs.fingerprint.clone() },
            },
            (InputsRead::Newest, _) if self.is_fetching => Desired::Unknown,
            (InputsRead::Newest, _) if self.source_is_down => {
                Desired::Blocked(Problem::new(Reason::ArtifactFailed, "down"))
            }
            (InputsRead::Newest, _) => self.newest_inputs(index, &snapshot).0,
        };
        snapshot
    }

    fn others(&self, snapshot: &Snapshot) -> Others {
        let known = self.other.iter().filter(|(key, ..)| moves::other_objects(&snapshot.status).contains(key));
        let statuses = known.map(|(key, status, _)| (key.clone(), status.clone())).collect();
        let named = moves::other_run(snapshot, &statuses).map(|(_, run)| run);
        let run = self.other.iter().flat_map(|(.., runs)| runs).find(|run| Some(run.reference()) == named).cloned();
        Others { statuses, run }
    }

    /// Decides on a snapshot that may be stale, and returns whether the object is idle. With `crash`, the controller
    /// dies between the two writes of an action that has two.
    pub fn control(&mut self, index: usize, snapshot: &Snapshot, crash: bool) -> bool {
        self.follow(index, snapshot, crate::object::decide(snapshot).unwrap(), crash)
    }

    pub fn follow(&mut self, index: usize, snapshot: &Snapshot, decision: Decision, crash: bool) -> bool {
        if self.objects[index].is_gone() {
            return true;
        }
        match decision {
            Decision::UpdateStatus(record) => self.record(index, snapshot, *record),
            Decision::Act(action) => {
                self.act(index, snapshot, action, crash);
                false
            }
        }
    }

    /// Follows `decision`, and returns what the controller would learn from the answer to its write.
    pub fn effect_of(
        &mut self,
        index: usize,
        snapshot: &Snapshot,
        decision: Decision,
        crash: bool,
    ) -> Option<WriteResult> {
        let before = self.observe(index);
        self.follow(index, snapshot, decision.clone(), crash);
        let after = self.observe(index);
        let run = after.current.clone().filter(|_| after.current != before.current);
        let status = Some(Box::new(after.status.clone())).filter(|_| after.status != before.status);
        Some(match decision {
            Decision::UpdateStatus(record) if record.then == Then::DecideAgain => {
                WriteResult::Recorded { status: status?, created: None }
            }
            Decision::Act(Action::StartRun(_)) => WriteResult::Recorded { status: status?, created: run },
            Decision::Act(Action::StartPod(_)) => WriteResult::PodStarted(run?, after.pod.get().ok()?.clone()),
            Decision::Act(Action::Approve { .. }) => {
                WriteResult::Approved(run.filter(|run| run.spec.approval.is_some())?)
            }
            Decision::Act(Action::BeginApply) => WriteResult::ApplyBegun(run?),
            Decision::Act(Action::ReleaseLock) if after.lock != before.lock => WriteResult::LockReleased,
            _ => return None,
        })
    }

    fn record(
        &mut self,
        index: usize,
        snapshot: &Snapshot,
        StatusUpdate { status, events, then }: StatusUpdate,
    ) -> bool {
        let object = &mut self.objects[index];
        if (object.generation, &object.request) != (snapshot.generation, &snapshot.request) {
            return false;
        }
        let is_unchanged = status == object.status;
        assert!(events.is_empty() || !is_unchanged, "events without a change would be published for ever");
        if let (Some(id), Some(run)) =
            (&status.plan.pending, snapshot.current.as_ref().filter(|_| status.runs.current.is_none()))
            && run.status().plan_id.as_ref() == Some(id)
        {
            self.offered.insert((index, run.spec.revision.clone(), id.clone()));
        }
        object.events.extend(events);
        object.status = status;
        let Then::Wait { until, .. } = then else { return false };
        assert!(until.is_none_or(|until| until > snapshot.now), "a timer in the past would spin");
        object.wake = until;
        is_unchanged
    }

    fn act(&mut self, index: usize, snapshot: &Snapshot, action: Action, crash: bool) {
        let which = match action {
            Action::Approve { run, .. } | Action::EndRun { run, .. } | Action::KeepFiles(run) => run,
            Action::SignOff { run, .. } | Action::CountApprovals { run, .. } => run,
            _ => Which::Current,
        };
        let now = self.now;
        let is_fresh = self.objects[index].generation == snapshot.generation;
        match action {
            Action::AddFinalizer => return self.objects[index].has_finalizer |= is_fresh,
            Action::RemoveFinalizer { .. } => return self.objects[index].has_finalizer &= !is_fresh,
            Action::RemoveStateRequest => return self.objects[index].state_request = None,
            Action::StartRun(trigger) => return self.start_run(index, snapshot, trigger, crash),
            _ => {}
        }
        let run = if which == Which::Current { &snapshot.current } else { &snapshot.waiting }.as_ref().unwrap();
        let uid = run.id();
        match action {
            Action::TakeLock => drop(self.lock.get_or_insert(uid.into())),
            Action::ReleaseLock => {
                assert!(!self.pods.iter().any(|pod| pod.run == uid && pod.is_applying), "unlocked under a live engine");
                self.lock.take_if(|holder| holder == uid);
            }
            Action::InterruptPod => self.pods.iter_mut().filter(|pod| pod.serves(run)).for_each(Pod::evict),
            // Every write to a run is guarded by its version.
            _ if self.run(uid) != run => {}
            Action::StartPod(stage) => {
                let may_lack_files = stage == Stage::Plan || run.is_for_deletion();
                assert!(may_lack_files || run.files().is_some(), "a stored plan is applied without its files");
                let name = run.next_pod_name(stage);
                if self.pods.iter().all(|pod| pod.name != name) {
                    self.pods.push(Pod::new(name.clone(), uid));
                }
                if !crash {
                    self.run(uid).status.get_or_insert_default().assign_pod(name.clone(), name, stage, now);
                }
            }
            Action::KeepFiles(_) => self.run(uid).status.get_or_insert_default().files = Some(BlobRef::default()),
            Action::DismissPod { .. } => self.run(uid).status.get_or_insert_default().pod = None,
            Action::Approve { .. } if self.admission_refuses => {
                self.run(uid).status.get_or_insert_default().refuse_approval("not this one", now)
            }
            Action::SignOff { sign_offs, .. } => self.run(uid).spec.sign_offs = sign_offs,
            Action::CountApprovals { approvals, .. } => {
                self.run(uid).status.get_or_insert_default().approvals = approvals
            }
            // The test that has pull requests knows who has agreed.
            Action::Approve { by: by @ approver::PULL_REQUEST, .. } => self.approve_run(uid, by),
            Action::Approve { by, .. } => {
                assert!(self.has_consent(index, snapshot, run), "approved with no consent: {snapshot:#?}");
                self.approve_run(uid, by);
            }
            Action::BeginApply => {
                let is_wanted = matches!(&snapshot.desired, Desired::Inputs { fingerprint, .. } if *fingerprint == run.spec.inputs.fingerprint);
                assert!(
                    (run.is_state_operation() || (is_wanted && !snapshot.switches.suspended))
                        && !snapshot.switches.mode.never_applies()
                        && run.spec.stop.is_none()
                );
                self.run(uid).status.get_or_insert_default().begin_apply(now);
            }
            Action::EndRun { phase, why, .. } => self.run(uid).status.get_or_insert_default().end(phase, why, now),
            other => panic!("{other:?} is not simulated"),
        }
    }

    /// Worked out from the world's own record, not from the status that `decide` keeps.
    fn has_consent(&self, index: usize, snapshot: &Snapshot, run: &TerraformRun) -> bool {
        let of_revision =
            |(object, revision, _): &&(usize, String, String)| *object == index && *revision == run.spec.revision;
        let of_this_object = |other: &&TerraformRun| other.spec.terraform_uid == run.spec.terraform_uid;
        let mut applied =
            self.runs.iter().filter(of_this_object).filter(|other| other.status().apply_started_at.is_some());
        let is_only_plan = self.offered.iter().filter(of_revision).count() == 1
            && applied.all(|other| other.spec.revision != run.spec.revision);
        match &snapshot.switches.mode {
            _ if run.is_state_operation() => false,
            _ if snapshot.deletion.is_some() => snapshot.switches.destroys() && run.is_for_deletion(),
            Mode::Auto => true,
            Mode::Manual(Some(id)) if *id == bare_plan_id(&run.spec.revision) => is_only_plan,
            Mode::Manual(id) => *id == run.status().plan_id,
            Mode::PlanOnly | Mode::Disabled => false,
        }
    }

    fn start_run(&mut self, index: usize, snapshot: &Snapshot, trigger: Trigger, crash: bool) {
        let Desired::Inputs { revision, fingerprint } = snapshot.desired.clone() else {
            panic!("a run with no inputs")
        };
        let files = run::new::keeps_files(&snapshot.switches).then(BlobRef::default);
        let (vanished, tree) = (self.vanished.clone(), self.newest_inputs(index, snapshot).1);
        let pull_request = tree.or(snapshot.status.holder().cloned()).filter(|_| fingerprint.pull_request != 0);
        let mut inputs =
            InputsRef { fingerprint, limits: LIMITS, vanished, files, pull_request, ..InputsRef::default() };
        inputs.state = snapshot.state_name.clone().unwrap();
        if trigger == Trigger::StateOperation {
            inputs.state_operation = snapshot.state_request.clone().and_then(|request| request.operation.ok());
        }
        let mut run = run::new::own(snapshot, trigger, &revision, inputs);
        // The controller deletes a run that a crash left unnamed, before it uses that name again.
        run.metadata.name = Some(format!("{}run-{}", self.namespace.as_deref().unwrap_or_default(), self.runs.len()));
        run.metadata.namespace = Some(snapshot.key.namespace.clone());
        run.metadata.uid = Some(run.name_any());
        if !crash {
            self.record(index, snapshot, crate::object::after_start(snapshot, &run).unwrap());
        }
        self.runs.push(run);
    }

    /// Lets the controller work until it waits for something.
    pub fn reconcile(&mut self) {
        for index in 0..self.objects.len() {
            let rests = (0..50).any(|_| self.control(index, &self.observe(index), false));
            assert!(rests, "the controller spins: {:#?}", crate::object::decide(&self.observe(index)).unwrap());
        }
    }

    /// Runs the controller and the runners until none has anything to do. The clock does not advance.
    pub fn converge(&mut self) {
        for _ in 0..200 {
            let before = (self.runs.clone(), self.pods.clone(), self.lock.clone());
            self.reconcile();
            (0..self.pods.len()).for_each(|pod| self.advance_pod(pod, false));
            if before == (self.runs.clone(), self.pods.clone(), self.lock.clone()) {
                return;
            }
        }
        panic!("runs never stop: {:#?}", self.runs.last());
    }

    /// Advances the clock to the next timer, converges, and returns how much time passed.
    pub fn sleep(&mut self) -> Duration {
        let wake = self.objects.iter().filter(|it| !it.is_gone()).filter_map(|it| it.wake).min().unwrap();
        let slept = (wake - std::mem::replace(&mut self.now, wake)).to_std().unwrap();
        self.converge();
        slept
    }
}
