//! Everything that a decision about an object may depend on.

use std::{
    any::type_name,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube_core::ResourceExt;
use nigari_api::{
    Time,
    conditions::Problem,
    last_read::LastRead,
    names::{ObjectKey, REQUEST_ANNOTATION, TERRAFORM_FINALIZER},
    run::TerraformRun,
    run_inputs::{Fingerprint, StateName},
    status::{Created, TerraformStatus},
    terraform::Terraform,
};
use nigari_model::{
    actors::Actors,
    identities::Identities,
    spec::{
        backend::{self, BreakableLocks},
        settings::{Settings, Switches, Timing},
    },
    state_request::Annotated,
    tofu_controller::DEPENDENCY_FINALIZER,
};

use crate::{decision::Which, fleet::Parents, pod::PodView, priority::Capacity};

/// The followed branch of an object that runs a pull request.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub revision: String,
    /// The branch has changed the object's files since the pull request's tree was made.
    pub has_waiting_commit: bool,
}

/// A part of a snapshot that is read only when [`crate::reads::Reads`] asks for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Observed<T> {
    #[default]
    NotRead,
    Value(T),
}

/// A decision needed a part of the snapshot that was not read. No action is taken on such a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a decision needs {0}, which was not read; please report this")]
pub struct NotRead(&'static str);

impl<T> Observed<T> {
    pub fn get(&self) -> Result<&T, NotRead> {
        self.if_read().ok_or(NotRead(type_name::<T>()))
    }

    /// For a part that is shown or acted on only if it happens to have been read.
    pub fn if_read(&self) -> Option<&T> {
        match self {
            Self::NotRead => None,
            Self::Value(value) => Some(value),
        }
    }
}

impl<T> From<Option<T>> for Observed<T> {
    fn from(read: Option<T>) -> Self {
        read.map_or(Self::NotRead, Self::Value)
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub now: Time,
    pub key: ObjectKey,
    pub uid: String,
    pub generation: i64,
    pub has_finalizer: bool,
    pub deletion: Option<Deletion>,
    /// The value of the annotation that asks for a run now.
    pub request: Option<String>,
    /// The annotation that asks for a state operation.
    pub state_request: Option<Annotated>,
    /// The caller raises the approval rules to the floors of the object's namespace.
    pub switches: Switches,
    pub actors: Actors,
    pub identities: Arc<Identities>,
    /// The followed branch, if the desired inputs are a pull request's.
    pub branch: Option<Branch>,
    /// The error says why the spec is invalid.
    pub timing: Result<Timing, String>,
    /// The state that the spec names. The name can be valid when the rest of the spec is not.
    pub state_name: Result<StateName, String>,
    /// The ids of locks whose holders someone has declared dead.
    pub dead_locks: Vec<String>,
    pub status: TerraformStatus,
    /// The value for `status.lastRead`. The caller updates it with what it reads.
    pub last_read: LastRead,
    /// The runs that the status names, if they still exist.
    pub current: Option<TerraformRun>,
    pub waiting: Option<TerraformRun>,
    /// The object's runs that the status has not counted. They are listed only if the status may have been lost.
    pub unrecorded_runs: Vec<TerraformRun>,
    pub capacity: Capacity,
    /// A digest of the parents' outputs.
    pub parent_outputs: String,
    pub desired: Desired,
    pub parents: Observed<Parents>,
    /// The objects that must be deleted, or destroyed, before this object is.
    pub dependants: Observed<Vec<ObjectKey>>,
    /// The pod that the current run names.
    pub pod: Observed<PodView>,
    /// `None` if the state is not locked.
    pub lock: Observed<Option<Lock>>,
    pub state: Observed<StateView>,
    /// A write of the state stopped half way, and can be finished from its version.
    pub is_state_repairable: Observed<bool>,
    pub before_apply: Observed<BeforeApply>,
    pub after_apply: Observed<AfterApply>,
    pub outputs: Observed<OutputsView>,
    /// The objects that resources are being moved to or from.
    pub others: Observed<Others>,
}

/// What can block a plan's apply, outside the object itself.
#[derive(Clone, Debug, Default)]
pub struct BeforeApply {
    /// All applies are paused, for this reason.
    pub pause: Option<String>,
    /// Read for a first plan: a state of the same source and path that no object claims.
    pub unclaimed_state: Option<StateName>,
    /// The runs of the object's previews, if plans must equal a preview.
    pub previews: Vec<TerraformRun>,
}

/// What was read of the objects that resources are being moved to or from. It must be read after the object's own runs.
#[derive(Clone, Debug, Default)]
pub struct Others {
    /// The statuses of those that exist.
    pub statuses: BTreeMap<ObjectKey, TerraformStatus>,
    /// The run of the other half of the move in progress, if it exists.
    pub run: Option<TerraformRun>,
}

/// The data that shows which resources a killed apply may have created.
#[derive(Clone, Debug, Default)]
pub struct AfterApply {
    pub journal: Vec<Created>,
    /// The addresses in state. `None` if the state is encrypted, unreadable or in a backend of the user's own.
    pub in_state: Option<BTreeSet<String>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Deletion {
    pub namespace_is_terminating: bool,
}

/// The inputs that a run started now would have.
#[derive(Clone, Debug, PartialEq)]
pub enum Desired {
    /// The inputs were not read, or the source has not answered yet. No run starts, and no plan is applied or dropped.
    Unknown,
    Blocked(Problem),
    Inputs {
        revision: String,
        fingerprint: Fingerprint,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lock {
    /// A run's lock has the run's UID for its id.
    pub id: String,
    /// Who holds the lock, and how to free it.
    pub description: String,
    /// `spec.tfstate` or an annotation allows the lock to be broken.
    pub may_be_broken: bool,
    pub state: StateName,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StateView {
    Missing,
    Present {
        digest: String,
        has_resources: Observed<bool>,
    },
    Unreadable(Problem),
    /// The state is in a backend of the user's own, where the engine locks it and the runner checks it.
    Elsewhere,
}

/// How the outputs Secret compares with the last outputs.
#[derive(Clone, Debug, PartialEq)]
pub enum OutputsView {
    NotWanted,
    Written,
    Stale,
    Unwritable(Problem),
}

impl Snapshot {
    /// A snapshot of the object alone. The caller adds the object's runs and deletion, and then what `Reads` names.
    pub fn new(object: &Terraform, settings: &Result<Settings, String>, now: Time) -> Self {
        let (key, finalizers) = (ObjectKey::of(&object.metadata), object.finalizers());
        Self {
            now,
            uid: object.uid().unwrap_or_default(),
            generation: object.metadata.generation.unwrap_or_default(),
            has_finalizer: finalizers.iter().any(|name| name == TERRAFORM_FINALIZER)
                && !finalizers.iter().any(|name| name.starts_with(DEPENDENCY_FINALIZER)),
            deletion: None,
            request: object.annotations().get(REQUEST_ANNOTATION).cloned(),
            state_request: Annotated::of(object),
            switches: Switches::of(object),
            actors: Actors::of(object),
            identities: Arc::default(),
            branch: None,
            timing: settings.as_ref().map(|settings| settings.timing.clone()).map_err(String::clone),
            state_name: backend::check_state_name(backend::state_name(&key.name, &object.spec)),
            dead_locks: BreakableLocks::of(object).ids,
            status: object.status.clone().unwrap_or_default(),
            last_read: object.status.as_ref().map(|status| status.last_read.clone()).unwrap_or_default(),
            key,
            current: None,
            waiting: None,
            unrecorded_runs: Vec::new(),
            capacity: Capacity::default(),
            parent_outputs: String::new(),
            desired: Desired::Unknown,
            parents: Observed::NotRead,
            dependants: Observed::NotRead,
            pod: Observed::NotRead,
            lock: Observed::NotRead,
            state: Observed::NotRead,
            is_state_repairable: Observed::NotRead,
            before_apply: Observed::NotRead,
            after_apply: Observed::NotRead,
            outputs: Observed::NotRead,
            others: Observed::NotRead,
        }
    }

    pub fn run(&self, which: Which) -> Option<&TerraformRun> {
        match which {
            Which::Current => self.current.as_ref(),
            Which::Waiting => self.waiting.as_ref(),
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = &TerraformRun> {
        self.current.iter().chain(&self.waiting)
    }

    /// Nothing else is done for an object until it has the finalizer.
    pub fn awaits_finalizer(&self) -> bool {
        !self.has_finalizer && self.deletion.is_none()
    }

    pub fn has_new_request(&self) -> bool {
        self.request.is_some() && self.request != self.status.last_handled_reconcile_at
    }

    /// Whoever made it may have changed a Secret just before, and expects that change to count.
    pub fn has_new_edit_or_request(&self) -> bool {
        self.generation != self.status.observed_generation || self.has_new_request()
    }

    /// The object is being deleted, and its infrastructure is to be destroyed first.
    pub fn is_destroying(&self) -> bool {
        self.deletion.is_some() && self.switches.destroys()
    }

    /// The pod of the current run.
    pub fn pod_of(&self, run: &TerraformRun) -> Result<&PodView, NotRead> {
        if run.status().pod.is_some() { self.pod.get() } else { Ok(&PodView::Gone) }
    }

    pub fn holds_lock(&self, run: &TerraformRun) -> Result<bool, NotRead> {
        Ok(may_hold_lock(run) && self.lock.get()?.as_ref().is_some_and(|lock| lock.id == run.id()))
    }

    /// `lock`, if none of this object's runs holds it.
    pub fn foreign<'a>(&self, lock: &'a Option<Lock>) -> Option<&'a Lock> {
        lock.as_ref().filter(|lock| !self.status.runs.names(&lock.id))
    }

    pub fn reconcile_command(&self) -> String {
        format!("nigari reconcile {} -n {}", self.key.name, self.key.namespace)
    }
}

/// The controller takes the lock only for a plan, and the gateway only for a break-glass session.
pub fn may_hold_lock(run: &TerraformRun) -> bool {
    run.status().plan.is_some() || run.spec.inputs.breaks_glass
}
