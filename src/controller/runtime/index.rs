//! The controller's in-memory index: what each object refers to, and what other objects need to know about it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use nigari_api::{
    flux::SourceKind,
    names::{self, DEFAULT_ACCOUNT, ObjectKey},
    terraform::Terraform,
    variables::VarsKind,
};
use nigari_core::{
    fleet::{Member, Members, Readiness},
    snapshot::Desired,
    state_operation::moves,
};
use nigari_model::{
    set_membership,
    spec::{
        backend,
        settings::{self, Source},
    },
};
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use super::{metrics::ObjectMetrics, queue::Urgency};
use crate::controller::sources::reader::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Secret,
    ConfigMap,
    ServiceAccount,
    Lease,
    Terraform,
    /// A folder and workspace that an object of a set has.
    Folder,
    /// An object that resources are being moved to or from.
    Move,
    Source(SourceKind),
}

pub type Reference = (Kind, ObjectKey);

/// The files that an object had at its last reconcile.
pub struct LastFiles {
    pub version: Version,
    pub scope: nigari_model::spec::git::Scope,
    pub digest: String,
}

/// What an object's last reconcile passes on to the reconcile of its previews.
#[derive(Clone)]
pub struct PreviewBasis {
    pub uid: String,
    pub generation: i64,
    pub desired: Desired,
}

#[derive(Default)]
pub struct Index {
    /// Set once every object has been listed.
    pub synced: CancellationToken,
    /// Set once Secrets, ConfigMaps, ServiceAccounts and Leases have been listed too.
    pub references_listed: CancellationToken,
    fleet: Mutex<Fleet>,
    /// Namespaces whose first listing was forbidden. Nothing is decided in such a namespace until all its objects are
    /// known.
    unlisted: Mutex<HashSet<String>>,
    /// Objects whose garbage collection is not complete yet.
    needs_gc: Mutex<HashSet<ObjectKey>>,
    /// Objects whose next run has a name that one of their own runs has already.
    with_unrecorded_runs: Mutex<HashSet<ObjectKey>>,
    /// The UIDs of pods that no run needs, and that are terminating.
    collected_pods: Mutex<HashSet<String>>,
    /// Only for objects with previews, and only while their last reconcile has succeeded.
    preview_bases: Mutex<HashMap<ObjectKey, PreviewBasis>>,
    last_files: Mutex<HashMap<ObjectKey, Arc<LastFiles>>>,
}

#[derive(Default)]
pub struct Fleet {
    pub members: Members,
    /// Also covers objects that cannot be read, which are not members.
    pub metrics: HashMap<ObjectKey, ObjectMetrics>,
    references: HashMap<ObjectKey, Vec<Reference>>,
    referrers: HashMap<Reference, BTreeSet<ObjectKey>>,
    /// References that reconciles found, and that the objects' specs do not name. Only the deletion of an object
    /// removes entries.
    learned: HashMap<Reference, BTreeSet<ObjectKey>>,
}

impl Index {
    pub fn fleet(&self) -> MutexGuard<'_, Fleet> {
        self.fleet.lock()
    }

    pub fn last_files(&self) -> MutexGuard<'_, HashMap<ObjectKey, Arc<LastFiles>>> {
        self.last_files.lock()
    }

    pub fn preview_bases(&self) -> MutexGuard<'_, HashMap<ObjectKey, PreviewBasis>> {
        self.preview_bases.lock()
    }

    /// Drops what is known only of objects that this shard reconciles.
    pub fn forget(&self, key: &ObjectKey) {
        self.last_files().remove(key);
        self.needs_gc().remove(key);
    }

    pub fn unlisted(&self) -> MutexGuard<'_, HashSet<String>> {
        self.unlisted.lock()
    }

    pub fn with_unrecorded_runs(&self) -> MutexGuard<'_, HashSet<ObjectKey>> {
        self.with_unrecorded_runs.lock()
    }

    pub fn collected_pods(&self) -> MutexGuard<'_, HashSet<String>> {
        self.collected_pods.lock()
    }

    pub fn needs_gc(&self) -> MutexGuard<'_, HashSet<ObjectKey>> {
        self.needs_gc.lock()
    }
}

impl Fleet {
    /// The urgency for a cause that may mean no change at all, such as a restart. Objects that were Ready can wait for
    /// the others.
    pub fn urgency(&self, key: &ObjectKey) -> Urgency {
        let is_settled = self.members.get(key).is_some_and(|it| it.readiness == Readiness::Ready && !it.is_deleted);
        if is_settled { Urgency::Routine } else { Urgency::Prompt }
    }

    /// This check only saves a reconcile. Which shard acts on an object is decided from the object itself.
    pub fn is_foreign(&self, key: &ObjectKey) -> bool {
        self.members.get(key).is_some_and(|member| member.is_foreign)
    }

    pub fn referrers(&self, kind: Kind, key: &ObjectKey) -> Vec<ObjectKey> {
        let reference = (kind, key.clone());
        [&self.referrers, &self.learned].into_iter().filter_map(|map| map.get(&reference)).flatten().cloned().collect()
    }

    pub fn is_referred_to(&self, kind: Kind, key: &ObjectKey) -> bool {
        let reference = (kind, key.clone());
        self.referrers.contains_key(&reference) || self.learned.contains_key(&reference)
    }

    pub fn all_referrers(&self, kind: Kind) -> HashSet<ObjectKey> {
        let all = self.referrers.iter().chain(&self.learned);
        all.filter(|((of, _), _)| *of == kind).flat_map(|(_, keys)| keys).cloned().collect()
    }

    /// Call this before the read, or a change in between would wake no object.
    pub fn learn(&mut self, key: &ObjectKey, reference: Reference) {
        self.learned.entry(reference).or_default().insert(key.clone());
    }

    pub fn unlearn(&mut self, key: &ObjectKey) {
        self.learned.retain(|_, keys| !keys.remove(key) || !keys.is_empty());
    }

    /// Records an object, or that it is gone or cannot be read, and returns the other objects that the change may
    /// affect.
    pub fn update(&mut self, key: &ObjectKey, object: Option<&Terraform>, is_foreign: bool) -> BTreeSet<ObjectKey> {
        let member = object.map(|object| Member { is_foreign, ..Member::of(object) });
        let shape = |member: Option<&Member>| {
            member.map(|it| (it.parents.clone(), it.is_deleted, it.is_destroyed, it.claim.clone()))
        };
        let has_changed = self.members.get(key) != member.as_ref();
        let folder = self.references.get(key).into_iter().flatten().find(|(kind, _)| *kind == Kind::Folder);
        let is_reshaped =
            shape(self.members.get(key)) != shape(member.as_ref()) || folder != object.and_then(folder_of).as_ref();
        let mut affected = if is_reshaped { self.relatives(key) } else { BTreeSet::new() };
        for reference in self.references.remove(key).unwrap_or_default() {
            if self.referrers.get_mut(&reference).is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                self.referrers.remove(&reference);
            }
        }
        self.members.remove(key);
        self.metrics.insert(key.clone(), object.map_or(ObjectMetrics::UNREADABLE, ObjectMetrics::of));
        if object.is_none() {
            self.unlearn(key);
        }
        if let (Some(object), Some(member)) = (object, member) {
            let mut references = references(key, object);
            if is_foreign {
                references.retain(|(kind, _)| matches!(kind, Kind::Terraform | Kind::Lease | Kind::Folder));
                references.dedup();
                references.shrink_to_fit();
            }
            for reference in &references {
                self.referrers.entry(reference.clone()).or_default().insert(key.clone());
            }
            self.references.insert(key.clone(), references);
            self.members.insert(key.clone(), member);
        }
        if is_reshaped {
            affected.extend(self.relatives(key));
        } else if has_changed {
            affected.extend(self.referrers(Kind::Terraform, key));
        }
        affected.extend(self.referrers(Kind::Move, key));
        affected
    }

    /// The object's parents, the objects that share its state or its folder, and all its descendants, for which a cycle
    /// may have appeared or disappeared.
    fn relatives(&self, key: &ObjectKey) -> BTreeSet<ObjectKey> {
        let (mut found, mut next) = (BTreeSet::new(), self.referrers(Kind::Terraform, key));
        while let Some(child) = next.pop() {
            if found.insert(child.clone()) {
                next.extend(self.referrers(Kind::Terraform, &child));
            }
        }
        for (kind, other) in self.references.get(key).into_iter().flatten() {
            match kind {
                Kind::Terraform => drop(found.insert(other.clone())),
                Kind::Lease | Kind::Folder => found.extend(self.referrers(*kind, other)),
                _ => {}
            }
        }
        found
    }
}

/// `None` for an object that is in no set.
pub fn folder_of(object: &Terraform) -> Option<Reference> {
    object.set_name()?;
    let name = format!("{}/{}", backend::state_name("", &object.spec).workspace, set_membership::folder_of(object));
    Some((Kind::Folder, ObjectKey { name, ..ObjectKey::of(&object.metadata) }))
}

fn references(key: &ObjectKey, object: &Terraform) -> Vec<Reference> {
    let spec = &object.spec;
    let account = spec.service_account_name.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_ACCOUNT);
    let mut names = vec![(Kind::ServiceAccount, account.to_owned())];
    let applied = object.status.as_ref().and_then(|status| status.applied.as_ref()).map(|it| it.inputs.state.clone());
    for state in applied.into_iter().chain([backend::state_name(&key.name, spec)]).filter(|state| !state.own_backend) {
        names.extend([(Kind::Secret, state.secret()), (Kind::Lease, state.lease())]);
    }
    let preview_account = spec.branch_planner.iter().flat_map(|planner| &planner.service_account_name);
    let other_accounts = preview_account.chain(&spec.plan.service_account_name);
    names.extend(other_accounts.map(|name| (Kind::ServiceAccount, name.clone())));
    for (_, kind, name) in settings::data_references(spec) {
        names.push((if kind == VarsKind::Secret { Kind::Secret } else { Kind::ConfigMap }, name.clone()));
    }
    let mut all: Vec<_> = names.into_iter().map(|(kind, name)| (kind, ObjectKey::new(&key.namespace, name))).collect();
    all.extend(settings::parents(&key.namespace, spec).into_iter().map(|parent| (Kind::Terraform, parent)));
    all.extend(folder_of(object));
    all.extend(object.status.iter().flat_map(moves::other_objects).map(|other| (Kind::Move, other)));
    if let Ok(Source::Flux(source)) = Source::of(&key.namespace, spec) {
        all.push((Kind::Source(source.kind), source.key));
    }
    if let Some(secret) = &spec.cli_config_secret_ref {
        let secret = names::reference("", &secret.name, secret.namespace.as_deref(), &key.namespace);
        all.extend(secret.map(|secret| (Kind::Secret, secret)));
    }
    all
}
