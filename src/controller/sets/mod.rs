//! One reconcile of a `TerraformSet`.

mod listing;
pub mod pulls;
pub mod write;

use std::{sync::Arc, time::Duration};

use kube::{Resource, ResourceExt, api::ListParams, core::DeserializeGuard};
use nigari_api::{
    annotations::SET_LABEL,
    conditions::{ConditionStatus, READY},
    names::{ObjectKey, REQUEST_ANNOTATION},
    reason::Reason,
    set::{self, TerraformSet, TerraformSetStatus},
    terraform::Terraform,
};
use nigari_core::{
    decision::Event,
    sets::{self, Blocker, SetDecision, SetSnapshot},
    shards::OwnShard,
};
use nigari_model::{preview::Answered, set_membership::key_of_set, spec::set::SetSettings};
use nigari_store::{Result, Store};
use nigari_util::clock;

use self::{pulls::PullScanner, write::MemberWriter};
use super::{
    error::split_fault,
    events::publish::Events,
    planner::Planner,
    runtime::{
        failures::Failures,
        index::Index,
        queue::{Next, WorkKey},
        tofu_controller::TofuController,
    },
    sources::reader::SourceReader,
};

/// The requeue delay for problems whose end no watch reports: a refusal, a fault of the Git server, or a conflicting
/// object that is not the set's.
const RECHECK: Duration = Duration::from_secs(15);
/// Each reconcile lists the set's objects, so a large set waits in order to batch their changes.
const PAUSE_PER_OBJECT: Duration = Duration::from_millis(1);

fn wait(delay: Option<Duration>) -> Result<Option<Next>> {
    Ok(Some(Next::Wait { delay, written: Vec::new() }))
}

/// The objects that can be read, and the names of the others.
type Objects = (Vec<Terraform>, Vec<String>);

pub struct SetReconciler {
    pub store: Store,
    pub index: Arc<Index>,
    pub shard: OwnShard,
    pub tofu_controller: Arc<TofuController>,
    pub source: SourceReader,
    pub planner: Arc<Planner>,
    pub pulls: PullScanner,
    pub members: MemberWriter,
    pub failures: Arc<Failures>,
    pub events: Events,
}

impl SetReconciler {
    /// `None` asks for another step. Unlike an object, a set needs no hand-over between shards: it only writes to objects, and
    /// each write is guarded by the version that it was decided on.
    pub async fn step(&self, key: &ObjectKey) -> Result<Option<Next>> {
        let (who, name) = (&key_of_set(key), &key.name);
        self.index.needs_gc().remove(who);
        if self.tofu_controller.leads_until().is_some() || self.index.unlisted().contains(&who.namespace) {
            return wait(Some(RECHECK));
        }
        let found = self.store.api::<DeserializeGuard<TerraformSet>>(&who.namespace).get_opt(name).await?;
        let set = match found.filter(|set| self.shard.is_labelled_for(set.meta())) {
            Some(DeserializeGuard(Ok(set))) => set,
            Some(DeserializeGuard(Err(invalid))) => {
                self.planner.stop_waiting_for(who);
                let key = ObjectKey::new(&who.namespace, name);
                return super::status::show_unreadable::<TerraformSet>(&self.store, &key, &invalid)
                    .await
                    .and_then(|()| wait(None));
            }
            None => {
                self.forget_set(who);
                return wait(None);
            }
        };
        let has_finalizer = set.finalizers().iter().any(|it| it == set::FINALIZER);
        match (set.metadata.deletion_timestamp.is_some(), has_finalizer) {
            (false, true) => self.reconcile(who, &set).await,
            (true, true) => self.finalize(who, &set).await,
            (true, false) => wait(None),
            (false, false) => {
                let hold = |all: &mut Vec<String>| all.push(set::FINALIZER.into());
                nigari_store::replace_finalizers(&self.store.api(&who.namespace), &set, hold).await.map(|_| None)
            }
        }
    }

    /// Adds a lasting failure to the stored status.
    pub async fn show_failure(&self, key: &ObjectKey) -> Result<()> {
        let Some(set) = self.store.api::<TerraformSet>(&key.namespace).get_opt(&key.name).await? else { return Ok(()) };
        let mut status = set.status.clone().unwrap_or_default();
        self.failures.show(
            &WorkKey::Set(key.clone()),
            &status.conditions.clone(),
            &mut status.conditions,
            clock::now(),
        );
        self.write_status(&set, status).await
    }

    fn forget_set(&self, who: &ObjectKey) {
        self.source.sources.forget(who);
        self.planner.register(who, None);
        self.index.fleet().unlearn(who);
    }

    async fn reconcile(&self, who: &ObjectKey, set: &TerraformSet) -> Result<Option<Next>> {
        let settings = match SetSettings::new(set) {
            Ok(settings) => settings,
            Err(why) => {
                self.source.sources.forget(who);
                self.planner.stop_waiting_for(who);
                let decision = SetDecision::stopped(Blocker::failure(Reason::InvalidSpec, why));
                return self
                    .write_status(set, decision.status(set, nigari_util::clock::now()))
                    .await
                    .and_then(|()| wait(None));
            }
        };
        let request = set.annotations().get(REQUEST_ANNOTATION);
        let freshness = format!("{:?}/{:?}/{request:?}", set.metadata.uid, set.metadata.generation);
        let lister = self.lister(&settings.key).await?;
        let listing =
            listing::list_folders(&self.source, &self.index, who, &freshness, &settings, lister.as_ref()).await;
        let Some(listing) = split_fault(listing)?.transpose() else { return wait(None) };
        let (members, unreadable) = self.objects_in(&who.namespace, Some(&settings.key.name)).await?;
        let scan =
            self.pulls.scan(who, &freshness, &settings, listing.as_ref().ok(), &members, lister.as_ref()).await?;

        let mut others: Objects;
        let mut snapshot = SetSnapshot {
            settings: &settings,
            listing: listing.as_ref(),
            members: &members,
            neighbours: &[],
            unreadable: &unreadable,
            pull_folders: &scan.pull_folders,
            lister: lister.as_ref(),
        };
        if snapshot.lacks_object() {
            others = self.objects_in(&who.namespace, None).await?;
            others.0.retain(|other| other.set_name() != Some(&settings.key.name));
            (snapshot.neighbours, snapshot.unreadable) = (others.0.as_slice(), others.1.as_slice());
        }
        let mut decision = sets::decide(&snapshot);
        if self.members.carry_out(set, &mut decision).await? {
            return Ok(None);
        }
        let answered = Answered::new(set.status.as_ref().map_or(&[], |status| &status.answered));
        let status = TerraformSetStatus {
            answered: self.pulls.answer_pulls(who, &scan, &members, &decision.blocked_roots, answered),
            last_handled_reconcile_at: request.cloned(),
            branch_planner_problem: scan.problem.clone(),
            ..decision.status(set, nigari_util::clock::now())
        };
        self.write_status(set, status).await?;
        tokio::time::sleep(PAUSE_PER_OBJECT * members.len() as u32).await;
        let is_stuck = listing.is_err() || !decision.blocked_roots.is_empty() || !decision.writes.is_empty();
        wait(scan.recheck.into_iter().chain(is_stuck.then_some(RECHECK)).min())
    }

    async fn finalize(&self, who: &ObjectKey, set: &TerraformSet) -> Result<Option<Next>> {
        self.forget_set(who);
        let (mut members, unreadable) = self.objects_in(&who.namespace, Some(&set.name_any())).await?;
        let lister = self.lister(&ObjectKey::of(&set.metadata)).await?;
        members.extend(lister.filter(|it| sets::units::is_lister_of(it, &set.name_any())));
        let mut decision = sets::finalize(set, &members, &unreadable);
        if decision.blockers.is_empty() {
            let release = |all: &mut Vec<String>| all.retain(|it| it != set::FINALIZER);
            return nigari_store::replace_finalizers(&self.store.api(&who.namespace), set, release).await.map(|_| None);
        }
        if self.members.carry_out(set, &mut decision).await? {
            return Ok(None);
        }
        self.write_status(set, decision.status(set, nigari_util::clock::now())).await?;
        wait(Some(RECHECK))
    }

    /// The object with the name of the set's lister of units.
    async fn lister(&self, set: &ObjectKey) -> Result<Option<Terraform>> {
        let key = ObjectKey::new(&set.namespace, SetSettings::lister_name(&set.name));
        Ok(self.store.api::<Terraform>(&key.namespace).get_opt(&key.name).await?)
    }

    /// The objects of one set, or else all objects. They come from the API server, because a promotion must not be
    /// based on an old status.
    async fn objects_in(&self, namespace: &str, set: Option<&str>) -> Result<Objects> {
        let chosen = ListParams { label_selector: set.map(|set| format!("{SET_LABEL}={set}")), ..Default::default() };
        let mut objects = Objects::default();
        for DeserializeGuard(object) in self.store.api::<DeserializeGuard<Terraform>>(namespace).list(&chosen).await? {
            match object {
                Ok(object) => objects.0.push(object),
                Err(invalid) => objects.1.extend(invalid.metadata.name),
            }
        }
        Ok(objects)
    }

    /// The one place that writes the status of a set that can be read.
    pub async fn write_status(&self, set: &TerraformSet, mut status: TerraformSetStatus) -> Result<()> {
        let stored = set.status.as_ref().map(|old| old.conditions.clone()).unwrap_or_default();
        self.failures.keep_showing(
            &WorkKey::Set(ObjectKey::of(&set.metadata)),
            &stored,
            &mut status.conditions,
            nigari_util::clock::now(),
        );
        if set.status.as_ref() == Some(&status) {
            return Ok(());
        }
        nigari_store::replace_status(&self.store.api(&set.namespace().unwrap_or_default()), set, &status).await?;
        let before = set.status.as_ref().and_then(|status| status.conditions.get(READY));
        if let Some(ready) = status.conditions.get(READY).filter(|ready| ready.status != ConditionStatus::Unknown)
            && before.is_none_or(|before| before.reason != ready.reason)
        {
            let (warning, reason, message) =
                (ready.status == ConditionStatus::False, ready.reason.clone(), ready.message.clone());
            self.events.publish_for_set(set, &Event { warning, reason, message, run: None });
        }
        Ok(())
    }
}
