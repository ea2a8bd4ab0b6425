//! Taking an object's snapshot. The order of the reads matters for a snapshot from the API server. For one from the
//! caches, see [`nigari_core::object::cached`].

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::{Api, ResourceExt, api::ListParams};
use nigari_api::{
    conditions::Problem, last_read::LastRead, names::ObjectKey, run::TerraformRun, status::TerraformStatus,
    terraform::Terraform,
};
use nigari_core::{
    fleet::{self, Member, Parents},
    object::cached,
    pod::PodView,
    reads::{InputsRead, Reads},
    sets,
    snapshot::{Deletion, Desired, Observed, Snapshot},
    state_check::{self, StateCheck},
    state_operation,
    status::lost,
};
use nigari_model::spec::{
    git::commit_of,
    settings::{self, Settings},
};
use nigari_source::Head;
use nigari_store::{ReadFrom, Result, Store};
use nigari_util::clock;

use super::{others, outputs, state::StateReader};
use crate::controller::{
    approval_rules::ApprovalRules,
    error::split_fault,
    inputs::resolver::{InputResolver, NextRun},
    runs::read,
    runtime::{
        index::{self, Index, Kind},
        scheduler::Scheduler,
        slots::Slot,
    },
    sources::reader::Version,
};

/// A snapshot, and the data that actions on the snapshot need.
pub struct Observation {
    pub object: Box<Terraform>,
    pub snapshot: Snapshot,
    pub next_run: Option<NextRun>,
    /// The desired outputs Secret, if the actual Secret differs.
    pub outputs: Option<Secret>,
}

pub struct Observer {
    pub store: Store,
    pub index: Arc<Index>,
    pub scheduler: Scheduler,
    pub states: StateReader,
    pub inputs: InputResolver,
    pub approval_rules: ApprovalRules,
}

/// `None` while the inputs are not known.
type DesiredRun = std::result::Result<Option<NextRun>, Problem>;

// Objects and observations are passed in boxes, because each async function stores its own copy of its arguments, and
// many reconciles run at once.
impl Observer {
    pub async fn observe(&self, object: Box<Terraform>) -> Result<Box<Observation>> {
        let (mut observed, settings) = self.object_and_runs(object).await?;
        self.complete(&mut observed, settings.as_deref()).await.map(|()| observed)
    }

    /// `None` if the object and its runs show that there is something to do.
    pub async fn observe_if_at_rest(&self, object: Box<Terraform>) -> Result<Option<Box<Observation>>> {
        let (mut observed, settings) = self.object_and_runs(object).await?;
        match cached::is_worth_reading(&observed.snapshot) {
            true => self.complete(&mut observed, settings.as_deref()).await.map(|()| Some(observed)),
            false => Ok(None),
        }
    }

    async fn object_and_runs(&self, object: Box<Terraform>) -> Result<(Box<Observation>, Option<Box<Settings>>)> {
        let key = ObjectKey::of(&object.metadata);
        let settings = Settings::new(&key, &object.spec);
        let snapshot = Snapshot::new(&object, &settings, clock::now());
        let mut observed = Box::new(Observation { object, snapshot, next_run: None, outputs: None });
        let (Observation { object, snapshot, .. }, settings) = (&mut *observed, settings.ok().map(Box::new));
        (snapshot.current, snapshot.waiting, snapshot.deletion) = tokio::try_join!(
            read::named(&self.store, &key, &snapshot.status.runs.current),
            read::named(&self.store, &key, &snapshot.status.runs.waiting),
            self.deletion(object)
        )?;
        Ok((observed, settings))
    }

    async fn complete(&self, observed: &mut Observation, settings: Option<&Settings>) -> Result<()> {
        let Observation { object, snapshot, .. } = observed;
        let key = snapshot.key.clone();
        self.approval_rules.add_to(snapshot).await?;
        if !snapshot.awaits_finalizer() {
            snapshot.unrecorded_runs = self.unrecorded_runs(&key, &snapshot.uid, &snapshot.status).await?;
        }
        (snapshot.now, snapshot.capacity) = (clock::now(), self.scheduler.slots.capacity(&Slot::own(&key)));
        // Read before the parents are checked, so that outputs which change in between cause one extra run, and never a
        // missed run.
        let parents = settings::parents(&key.namespace, &object.spec);
        snapshot.parent_outputs = fleet::outputs_digest(&parents, &self.index.fleet().members);

        let reads = Reads::of(snapshot);
        let (pod, (lock, state), before_apply, after_apply, checked, outputs, (may_run, next_run)) = tokio::try_join!(
            self.pod(snapshot, &reads),
            self.states.lock_and_state(object, snapshot, &reads),
            self.states.before_apply(snapshot, &reads),
            self.states.after_apply(snapshot, &reads),
            self.states.check(object, snapshot, &reads),
            outputs::compare(&self.store, object, snapshot, settings),
            self.parents_and_next_run(object, snapshot, &reads, settings),
        )?;
        if reads.others {
            snapshot.others =
                Observed::Value(others::read(&self.store, &self.inputs.references.served, snapshot).await?);
        }
        let has_inputs = matches!(next_run, Ok(Some(_)));
        let state_problem = match (checked.check, &reads.state_to_check) {
            (StateCheck::Failed(problem), _) => Some(problem),
            // No run starts without inputs, so the versions are not read until then.
            (StateCheck::NeedsVersions(found), Some(name)) if has_inputs => {
                self.states.check_versions(object, snapshot, name, found).await?
            }
            (StateCheck::NeedsVersions(_) | StateCheck::Passed, _) => None,
        };
        if !has_inputs {
            self.index.last_files().remove(&key);
        }
        if let Observed::Value(Parents::Lagging(_)) = &may_run {
            parents.into_iter().for_each(|parent| self.scheduler.waker.prioritise(parent));
        }
        (snapshot.pod, snapshot.lock, snapshot.state, snapshot.parents) = (pod, lock, state, may_run);
        (snapshot.before_apply, snapshot.after_apply, snapshot.is_state_repairable) =
            (before_apply, after_apply, checked.is_repairable);
        snapshot.outputs = Observed::Value(outputs.view);
        snapshot.last_read = LastRead { state: checked.last_read, outputs_secret: outputs.versions };
        snapshot.dependants = reads.dependants.then(|| self.dependants(snapshot)).into();
        self.mask_state_request(snapshot, next_run.as_ref().ok().and_then(Option::as_ref)).await?;
        let next_run = state_check::override_inputs(next_run, state_problem);
        snapshot.desired = match &next_run {
            Ok(Some(run)) => run.template.desired(),
            Ok(None) => Desired::Unknown,
            Err(problem) => Desired::Blocked(problem.clone()),
        };
        let next_run = next_run.ok().flatten();
        snapshot.branch = next_run.as_ref().and_then(|run| run.branch.clone());
        (observed.next_run, observed.outputs) = (next_run, outputs.desired);
        Ok(())
    }

    /// A request whose addresses this changes is refused, so its keys reach no status, run or Event.
    async fn mask_state_request(&self, snapshot: &mut Snapshot, next_run: Option<&NextRun>) -> Result<()> {
        let Snapshot { key, status, state_name: Ok(state), state_request: Some(request), .. } = snapshot else {
            return Ok(());
        };
        let Ok(operation) = &mut request.operation else { return Ok(()) };
        if !operation.all_addresses().any(|address| address.contains('[')) {
            return Ok(());
        }
        let mut masker = self.store.masker(key, state, status.applied.as_ref()).await?;
        if let Some(inputs) = next_run.map(|run| &run.template.inputs) {
            masker.learn(inputs.resolved.secrets());
            let of_plans = inputs.module.plan_identity.iter().map(|identity| &identity.pod_template);
            for pod in Vec::from_iter(of_plans.chain([&inputs.module.pod_template])) {
                masker.learn(self.store.secrets_of_pod(&key.namespace, &pod.spec).await?);
            }
        }
        *operation = nigari_model::state_request::masked(operation, &masker);
        Ok(())
    }

    /// A runner reports before its pod ends. If the pod has ended and the run lacks the report, the run that was read
    /// is stale, and the write that would end the run fails.
    async fn pod(&self, snapshot: &Snapshot, reads: &Reads) -> Result<Observed<PodView>> {
        match snapshot.current.as_ref().filter(|_| reads.pod) {
            Some(run) => read::pod_of(&self.store, run).await.map(Observed::Value),
            None => Ok(Observed::NotRead),
        }
    }

    fn dependants(&self, snapshot: &Snapshot) -> Vec<ObjectKey> {
        let fleet = self.index.fleet();
        let mut children = fleet.referrers(Kind::Terraform, &snapshot.key);
        children
            .retain(|child| snapshot.deletion.is_some() || fleet.members.get(child).is_none_or(|it| !it.is_destroyed));
        fleet::dependants(&snapshot.key, &children, &fleet.members, self.inputs.references.allows_cross_namespace)
    }

    async fn parents_and_next_run(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        reads: &Reads,
        settings: Option<&Settings>,
    ) -> Result<(Observed<Parents>, DesiredRun)> {
        let needs_no_source =
            settings.is_none() || (state_operation::needs_no_inputs(snapshot) && !object.has_previews());
        if needs_no_source && reads.inputs != InputsRead::RunIsPastStopping {
            self.inputs.source.sources.forget(&snapshot.key);
        }
        let next_run = match (&reads.inputs, settings) {
            (InputsRead::Newest, Some(settings)) => return self.newest(object, snapshot, settings).await,
            (InputsRead::LastApply, Some(settings)) => {
                split_fault(self.inputs.destroy_run(object, snapshot, settings).await)?
            }
            (InputsRead::Blocked(problem), _) => Err(problem.clone()),
            (InputsRead::RunIsPastStopping | InputsRead::Suspended | InputsRead::AwaitsFinalizer, _)
            | (InputsRead::Newest | InputsRead::LastApply, None) => Ok(None),
        };
        Ok((Observed::NotRead, next_run))
    }

    /// Parents come before variables: a parent writes its outputs before it is Ready, so variables that are read
    /// afterwards have the new outputs.
    async fn newest(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        settings: &Settings,
    ) -> Result<(Observed<Parents>, DesiredRun)> {
        let version = split_fault(self.inputs.source.desired_version(snapshot, object, &settings.source).await)?;
        let revision = version.as_ref().ok().and_then(Option::as_ref).map(Version::revision);
        let mut current = Vec::from_iter(revision.clone());
        if let Ok(Some(version)) = &version {
            current.extend(self.revisions_of_parents_ahead(object, version).await);
        }
        let (may_run, conflict) = {
            let (fleet, me, references) = (self.index.fleet(), Member::of(object), &self.inputs.references);
            let sharers =
                fleet.referrers(Kind::Lease, &ObjectKey::new(&snapshot.key.namespace, settings.state.lease()));
            let may_run =
                fleet::check_parents(&snapshot.key, &me, &current, &fleet.members, references.allows_cross_namespace);
            let unseen = me.parents.iter().find_map(|parent| references.may_see("spec.dependsOn", parent).err());
            let closed = unseen.or_else(|| sets::eligibility::unpromoted(object, revision.as_deref()));
            (
                closed.map_or(may_run, Parents::NotReady),
                fleet::shared_state(&snapshot.key, &me, &sharers, &fleet.members),
            )
        };
        let conflict = conflict.or(self.conflict_over_folder(object).await?);
        let next_run = match conflict.map_or(version, Err) {
            Ok(Some(version)) => split_fault(self.inputs.own_run(object, snapshot, settings, version).await)?.map(Some),
            Ok(None) => Ok(None),
            Err(problem) => Err(problem),
        };
        Ok((Observed::Value(may_run), next_run))
    }

    /// A new object looks the same as an object whose status was lost, so the API server's cache is asked in both
    /// cases.
    async fn unrecorded_runs(&self, key: &ObjectKey, uid: &str, status: &TerraformStatus) -> Result<Vec<TerraformRun>> {
        let of_object = ListParams::default().fields(&format!("spec.terraform={}", key.name));
        let has_unrecorded_runs =
            self.store.reader.from == ReadFrom::ApiServer && self.index.with_unrecorded_runs().remove(key);
        let params = match (has_unrecorded_runs, status.runs.count) {
            (true, _) => of_object,
            (false, 0) => of_object.match_any(),
            (false, _) => return Ok(Vec::new()),
        };
        let runs = self.store.api::<TerraformRun>(&key.namespace).list(&params).await?;
        Ok(runs.into_iter().filter(|run| lost::is_unrecorded(run, uid, status)).collect())
    }

    async fn deletion(&self, object: &Terraform) -> Result<Option<Deletion>> {
        if object.metadata.deletion_timestamp.is_none() {
            return Ok(None);
        }
        let namespace = Api::<Namespace>::all(self.store.client()).get(&object.namespace().unwrap_or_default()).await?;
        Ok(Some(Deletion { namespace_is_terminating: namespace.metadata.deletion_timestamp.is_some() }))
    }

    /// A later stage of a set stays at its promoted commit while its parents move on.
    async fn revisions_of_parents_ahead(&self, object: &Terraform, version: &Version) -> Vec<String> {
        let (Version::Commit(repository, credentials, own), Some(_)) = (version, object.promoted()) else {
            return Vec::new();
        };
        let (key, me) = (ObjectKey::of(&object.metadata), Member::of(object));
        let revisions: BTreeSet<String> = {
            let fleet = self.index.fleet();
            let parents = me.parents.iter().filter_map(|parent| fleet.members.get(parent));
            parents.filter(|parent| parent.stream == me.stream).filter_map(|parent| parent.revision.clone()).collect()
        };
        // The head counts by itself, since a force push can drop the promoted commit from its history.
        let mut ahead = match self.inputs.source.sources.head(&key) {
            Some(Head::Found(head)) => vec![head.to_string()],
            Some(Head::Fetching | Head::Failed(_)) | None => Vec::new(),
        };
        for revision in revisions {
            if let Some(commit) = commit_of(&revision).filter(|_| !ahead.contains(&revision))
                && let Ok(true) =
                    self.inputs.source.sources.contains(&repository.source, credentials, &commit, &own.commit).await
            {
                ahead.push(revision);
            }
        }
        ahead
    }

    async fn conflict_over_folder(&self, object: &Terraform) -> Result<Option<Problem>> {
        let Some((kind, folder)) = index::folder_of(object).filter(|_| !sets::eligibility::has_begun_to_apply(object))
        else {
            return Ok(None);
        };
        let (sharers, mut others) = (self.index.fleet().referrers(kind, &folder), Vec::new());
        for other in sharers.iter().filter(|other| other.name != object.name_any()) {
            others.extend(self.store.api::<Terraform>(&other.namespace).get_opt(&other.name).await?);
        }
        Ok(sets::eligibility::taken_by_another_set(object, &others))
    }
}
