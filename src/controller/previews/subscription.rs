//! Whether an object subscribes to its repository's pull requests, and with which credentials.

use crate::controller::sources::reader::SourceReader;
use std::sync::Arc;

use nigari_api::{
    branch_planner::BranchPlannerSpec, branch_planner_status::ForgeRef, conditions::Problem, flux::SourceKind,
    names::ObjectKey, reason::Reason, terraform::TerraformSpec, variables::VarsKind,
};
use nigari_core::previews::need;
use nigari_forge::Login;
use nigari_model::{
    preview::{OpenPull, Outcome},
    set_membership,
    spec::{
        git::{GitSource, Reference, Revision},
        preview_identity,
        settings::{Settings, Source},
    },
};
use nigari_source::Credentials;
use nigari_store::Store;

use super::subject::Subject;
use crate::controller::{
    error::{InputError, split_fault},
    planner::{self, Listing, Planner, RepositoryView},
    runtime::index::{Index, Kind},
    sources::reader::{self, Repository},
};

pub struct Registration {
    pub spec: BranchPlannerSpec,
    pub settings: Settings,
    pub repository: Repository,
    pub view: RepositoryView,
    /// The head of the object's branch, or why the head cannot be read.
    pub base: Result<(Credentials, Option<Revision>), Problem>,
}

/// An object's request for previews.
pub struct Entry {
    spec: BranchPlannerSpec,
    /// The Secret that the planner's ConfigMap names, if only that ConfigMap enables the object's previews.
    shared_secret: Option<ObjectKey>,
}

impl Entry {
    pub fn of(spec: &BranchPlannerSpec) -> Self {
        Self { spec: spec.clone(), shared_secret: None }
    }
}

impl Registration {
    /// `None` while the name of the default branch is unknown.
    pub fn branch(&self) -> Option<&String> {
        match (&self.repository.source.reference, &self.base) {
            (Reference::Branch(branch), _) => Some(branch),
            (_, base) => base.as_ref().ok()?.1.as_ref()?.name.as_ref(),
        }
    }

    /// The credentials, and the commit to merge `pull` into. Otherwise the outcome, which is `None` while it is
    /// unknown.
    pub fn merge_base(&self, pull: &OpenPull) -> std::ops::ControlFlow<Option<Outcome>, (&Credentials, &Revision)> {
        let head = self.base.as_ref().map(|(_, head)| head.as_ref());
        let base = need::merge_base(pull, self.branch(), head, self.repository.source.submodules)?;
        self.base.as_ref().map_or(std::ops::ControlFlow::Break(None), |(credentials, _)| {
            std::ops::ControlFlow::Continue((credentials, base))
        })
    }

    pub fn forge(&self) -> ForgeRef {
        ForgeRef::new(&self.repository.spec, &self.spec)
    }
}

fn failed(why: impl AsRef<str>) -> Problem {
    Problem::new(Reason::BranchPlannerFailed, why)
}

#[derive(Clone)]
pub struct Subscriber {
    pub store: Store,
    pub index: Arc<Index>,
    pub planner: Arc<Planner>,
    pub source: SourceReader,
    pub polling_configmap: Option<ObjectKey>,
}

impl Subscriber {
    pub async fn planner_entry(&self, Subject { object, snapshot, .. }: &Subject) -> Result<Option<Entry>, InputError> {
        let own = object.spec.branch_planner.clone().unwrap_or_default();
        let has_repository = object.spec.source_ref.as_ref().is_some_and(|it| it.kind == SourceKind::GitRepository);
        match (own.enabled, &self.polling_configmap) {
            _ if object.metadata.deletion_timestamp.is_some() || object.is_clone() => Ok(None),
            (Some(true), _) => Ok(Some(Entry { spec: own, shared_secret: None })),
            (None, Some(map)) if has_repository => {
                self.index.fleet().learn(&snapshot.key, (Kind::ConfigMap, map.clone()));
                let data = self.store.read_data(VarsKind::ConfigMap, &map.namespace, &map.name).await?;
                let listing = Listing::new(map, data).map_err(failed)?;
                let spec = listing.planner_for(&snapshot.key, own).transpose().map_err(failed)?;
                Ok(spec.map(|spec| Entry { spec, shared_secret: Some(listing.secret) }))
            }
            _ => Ok(None),
        }
    }

    /// Registers the object with the planner, and returns the planner's current view of the pull requests.
    pub async fn register(
        &self,
        Subject { object, snapshot, .. }: &Subject,
        entry: Entry,
    ) -> Result<Registration, InputError> {
        let settings = Settings::new(&snapshot.key, &object.spec).map_err(failed)?;
        self.register_as(&snapshot.key, &reader::freshness(snapshot), &object.spec, settings, entry).await
    }

    /// Like `register`, for an object or a set.
    pub async fn register_as(
        &self,
        key: &ObjectKey,
        freshness: &str,
        own: &TerraformSpec,
        settings: Settings,
        Entry { spec, shared_secret }: Entry,
    ) -> Result<Registration, InputError> {
        preview_identity::of(&spec, own).map_err(failed)?;
        let (git, namespace) = match &settings.source {
            Source::Git(_) => (own.git.clone().unwrap_or_default(), key.namespace.clone()),
            Source::Flux(source) => (
                source.repository(&self.source.flux.get(key, source, self.store.reader.from).await?).map_err(failed)?,
                source.key.namespace.clone(),
            ),
        };
        let repository = Repository { source: GitSource::new(&git).map_err(failed)?, spec: git, namespace };
        if !matches!(repository.source.reference, Reference::Branch(_) | Reference::DefaultBranch) {
            return Err(failed("The source's ref names no branch, and only a branch has pull requests").into());
        }
        let git_secret = repository.source.secret_name.as_ref().map(|name| ObjectKey::new(&repository.namespace, name));
        let own_secret = spec.secret_ref.as_ref().map(|secret| ObjectKey::new(&key.namespace, &secret.name));
        // The object chooses the forge's address, so another namespace's credential is not sent there.
        let secret = shared_secret.or(own_secret).or(git_secret.clone().filter(|it| it.namespace == key.namespace));
        let secret =
            secret.ok_or(failed("spec.branchPlanner.secretRef must name a Secret with a token for the forge"))?;
        let address = planner::address_of(&ForgeRef::new(&repository.spec, &spec)).map_err(failed)?;
        let proxy_secret =
            repository.source.proxy_secret_name.as_ref().map(|it| ObjectKey::new(&repository.namespace, it));
        for secret in git_secret.into_iter().chain(proxy_secret).chain([secret.clone()]) {
            self.index.fleet().learn(key, (Kind::Secret, secret));
        }
        let data = self.store.read_data(VarsKind::Secret, &secret.namespace, &secret.name).await?.ok_or_else(|| {
            failed(format!(
                "The Secret {}, which should have the forge's token, does not exist: create it",
                secret.name
            ))
        })?;
        // Another namespace's proxy is used only for that repository's own forge.
        let may_use_proxy = repository.namespace == key.namespace || spec.base_url.is_none();
        let proxy = self.source.proxy(&repository).await?.filter(|_| may_use_proxy);
        let login = Login::from_secret(&secret.name, &data).map_err(failed)?.through(proxy);
        // The watch cannot determine the forge of a set that has `sourceRef`.
        if set_membership::set_in(key).is_some() {
            self.planner.register(key, Some(address.clone()));
        }
        let view = self.planner.follow(key, &address, &login, repository.source.interval);
        let base = split_fault(self.source.follow_as(key, freshness, &repository).await)?;
        Ok(Registration { spec, settings, repository, view, base })
    }
}
