//! Reading an object's state and lock into a snapshot, with whatever else affects an apply.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::Secret;
use nigari_api::{
    conditions::Problem,
    last_read::ReadState,
    names::{ORIGIN_LABEL, ObjectKey, PAUSE_CONFIG_MAP},
    reason::Reason,
    run::TerraformRun,
    run_inputs::StateName,
    terraform::Terraform,
    variables::VarsKind,
};
use nigari_core::{
    reads::{Reads, StateRead},
    snapshot::{AfterApply, BeforeApply, Lock, Observed, Snapshot, StateView},
    state_check::{self, StateCheck},
};
use nigari_model::lineage::StateSummary;
use nigari_store::{Error, ReadFrom, Result, Store, Version};
use nigari_util::text;

use crate::controller::{
    runs::read,
    runtime::index::{Index, Kind},
};

pub struct StateReader {
    pub store: Store,
    pub index: Arc<Index>,
}

pub struct CheckedState {
    pub check: StateCheck,
    pub is_repairable: Observed<bool>,
    /// The value for `status.lastRead.state`.
    pub last_read: Option<ReadState>,
}

impl StateReader {
    /// Only this object's own reconciles take its lock, so a lock that a run holds was held before the state was read.
    pub async fn lock_and_state(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        reads: &Reads,
    ) -> Result<(Observed<Option<Lock>>, Observed<StateView>)> {
        let unlocked = |state| Ok((Observed::Value(None), Observed::Value(state)));
        let name = match &reads.lock {
            None => return Ok((Observed::NotRead, Observed::NotRead)),
            Some(Err(why)) => return unlocked(StateView::Unreadable(Problem::new(Reason::InvalidSpec, why))),
            Some(Ok(name)) if name.own_backend => return unlocked(StateView::Elsewhere),
            Some(Ok(name)) => name,
        };
        let namespace = &snapshot.key.namespace;
        let (lock, state) = tokio::try_join!(
            self.store.states.locks.current(namespace, name),
            self.state(namespace, name, reads.state)
        )?;
        let Some(lock) = lock else { return Ok((Observed::Value(None), state)) };
        let breakable = self.store.states.locks.breakable(object).await?;
        let may_be_broken =
            breakable.covers(&lock.id, &lock.who) || lock.id == state_check::repair_lock_id(&snapshot.uid);
        let description = lock.describe(&snapshot.key);
        Ok((Observed::Value(Some(Lock { id: lock.id, description, may_be_broken, state: name.clone() })), state))
    }

    async fn state(&self, namespace: &str, name: &StateName, read: StateRead) -> Result<Observed<StateView>> {
        if read == StateRead::Nothing {
            return Ok(Observed::NotRead);
        }
        Ok(Observed::Value(match self.store.states.load(namespace, name).await {
            Ok(Some(state)) if read == StateRead::DigestAndResources => {
                StateView::Present { has_resources: Observed::Value(state.has_resources().await), digest: state.digest }
            }
            Ok(Some(state)) => StateView::Present { digest: state.digest, has_resources: Observed::NotRead },
            Ok(None) => StateView::Missing,
            Err(Error::Unusable(why)) => StateView::Unreadable(Problem::new(Reason::StateUnreadable, why)),
            Err(error) => return Err(error),
        }))
    }

    pub async fn before_apply(&self, snapshot: &Snapshot, reads: &Reads) -> Result<Observed<BeforeApply>> {
        let Some(run) = snapshot.runs().find(|run| reads.before_apply && run.may_be_applied()) else {
            return Ok(Observed::NotRead);
        };
        let (pause, unclaimed_state, previews) = tokio::try_join!(
            self.pause(&snapshot.key),
            self.unclaimed_state(snapshot, run),
            self.preview_runs(snapshot)
        )?;
        Ok(Observed::Value(BeforeApply { pause, unclaimed_state, previews }))
    }

    pub async fn after_apply(&self, snapshot: &Snapshot, reads: &Reads) -> Result<Observed<AfterApply>> {
        let Some(run) = snapshot.current.as_ref().filter(|_| reads.after_apply) else { return Ok(Observed::NotRead) };
        let (journal, in_state) = tokio::try_join!(self.store.logs.journal(run), self.in_state(run))?;
        Ok(Observed::Value(AfterApply { journal, in_state }))
    }

    pub async fn check(&self, object: &Terraform, snapshot: &Snapshot, reads: &Reads) -> Result<CheckedState> {
        let Some(name) = &reads.state_to_check else {
            let last_read = snapshot.last_read.state.clone();
            return Ok(CheckedState { check: StateCheck::Passed, is_repairable: Observed::NotRead, last_read });
        };
        let (found, is_repairable) = match self.read(snapshot, name).await {
            Ok(found) => (Ok(found), false),
            Err(Error::Unusable(why)) => {
                let lock = self.store.states.locks.current(&snapshot.key.namespace, name).await?;
                let may_repair = state_check::may_repair(snapshot, lock.as_ref().map(|lock| lock.id.as_str()));
                (Err(why), may_repair && self.store.states.interrupted_write(&snapshot.key, name).await?.is_some())
            }
            Err(error) => return Err(error),
        };
        Ok(CheckedState {
            last_read: found.iter().flatten().next().cloned().filter(state_check::fits_in_status),
            check: state_check::check(object, snapshot, name, found.map(|it| it.as_ref().map(state_check::summary_of))),
            is_repairable: Observed::Value(is_repairable),
        })
    }

    pub async fn check_versions(
        &self,
        object: &Terraform,
        snapshot: &Snapshot,
        name: &StateName,
        found: Option<StateSummary>,
    ) -> Result<Option<Problem>> {
        let check = |versions: Vec<Version>| {
            let newest = versions.into_iter().next().filter(|it| it.summary.has_resources());
            state_check::against_newest_version(object, snapshot, name, found.as_ref(), newest.map(|it| it.expected()))
        };
        // The API server's cache is used only for an object that has passed this check before, and is trusted only if
        // the check passes again.
        let states = &self.store.states;
        if snapshot.status.applied.is_some() && check(states.versions.list_cached(&snapshot.key, name).await?).is_none()
        {
            return Ok(None);
        }
        Ok(check(states.versions.list(&snapshot.key, name).await?))
    }

    async fn preview_runs(&self, snapshot: &Snapshot) -> Result<Vec<TerraformRun>> {
        if !snapshot.switches.compares_previews() {
            return Ok(Vec::new());
        }
        let previews = snapshot.status.branch_planner.previews.iter();
        let runs =
            previews.map(async |preview| read::named(&self.store, &snapshot.key, &Some(preview.run.clone())).await);
        Ok(futures::future::try_join_all(runs).await?.into_iter().flatten().collect())
    }

    async fn in_state(&self, run: &TerraformRun) -> Result<Option<BTreeSet<String>>> {
        let name = &run.spec.inputs.state;
        match self.store.states.load(&run.object_key().namespace, name).await {
            _ if name.own_backend => Ok(None),
            Ok(None) => Ok(Some(BTreeSet::new())),
            Ok(Some(state)) if state.summary().await.is_some_and(|it| it.resources.is_some()) => {
                Ok(Some(state.unmasked_addresses().await))
            }
            Err(error @ Error::Kube(_)) => Err(error),
            _ => Ok(None),
        }
    }

    /// State is read again only when one of its Secrets has changed.
    async fn read(&self, snapshot: &Snapshot, name: &StateName) -> Result<Option<ReadState>> {
        let (namespace, secret, reader) = (&snapshot.key.namespace, name.secret(), &self.store.reader);
        if reader.from == ReadFrom::Cache && reader.version::<Secret>(namespace, &secret).await?.is_none() {
            return Ok(None);
        }
        if let Some(last) = snapshot.last_read.state.as_ref().filter(|last| !last.resource_versions.is_empty())
            && self.is_unchanged(namespace, name, &last.resource_versions).await?
        {
            return Ok(Some(last.clone()));
        }
        let Some(state) = self.store.states.load(namespace, name).await? else { return Ok(None) };
        state.into_read().await.map(Some).ok_or_else(|| {
            let command = format!("nigari state restore {} -n {namespace}", snapshot.key.name);
            Error::Unusable(format!("The Secret {secret} does not hold state: restore it with `{command}`"))
        })
    }

    async fn is_unchanged(&self, namespace: &str, name: &StateName, versions: &[String]) -> Result<bool> {
        for (index, version) in versions.iter().enumerate() {
            let (secret, reader) = (nigari_store::state_part_name(name, index), &self.store.reader);
            // A difference in the cache saves asking. At worst the state is then read for nothing.
            if reader.cached_version::<Secret>(namespace, &secret).is_some_and(|cached| cached != *version)
                || reader.version::<Secret>(namespace, &secret).await?.as_ref() != Some(version)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn pause(&self, key: &ObjectKey) -> Result<Option<String>> {
        let own_namespace = self.store.controller_namespace();
        self.index.fleet().learn(key, (Kind::ConfigMap, ObjectKey::new(own_namespace, PAUSE_CONFIG_MAP)));
        Ok(self.store.read_data(VarsKind::ConfigMap, own_namespace, PAUSE_CONFIG_MAP).await?.map(|data| {
            let why =
                data.get("reason").map(|why| format!(" ({})", text::clip(String::from_utf8_lossy(why).trim(), 500)));
            let why = why.unwrap_or_default();
            format!(
                "All applies are paused{why}. To go on: kubectl delete configmap {PAUSE_CONFIG_MAP} -n {own_namespace}"
            )
        }))
    }

    /// The state that a renamed object leaves.
    async fn unclaimed_state(&self, snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<StateName>> {
        let (inputs, namespace) = (&run.spec.inputs, &snapshot.key.namespace);
        let is_first =
            !snapshot.status.has_applied() && run.status().has_resources != Some(true) && !inputs.state.own_backend;
        let Some(origin) = inputs.state_labels.get(ORIGIN_LABEL).filter(|_| is_first && run.spec.approval.is_none())
        else {
            return Ok(None);
        };
        for other in self.store.states.with_origin(namespace, &inputs.state.workspace, origin).await? {
            let secret = ObjectKey::new(namespace, other.secret());
            {
                let mut fleet = self.index.fleet();
                let users = fleet.referrers(Kind::Lease, &ObjectKey::new(namespace, other.lease()));
                if other == inputs.state
                    || users.iter().filter_map(|user| fleet.members.get(user)).any(|user| !user.is_deleted)
                {
                    continue;
                }
                fleet.learn(&snapshot.key, (Kind::Secret, secret));
            }
            match self.store.states.load(namespace, &other).await {
                Ok(Some(state)) if state.has_resources().await => return Ok(Some(other)),
                Err(error @ Error::Kube(_)) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }
}
