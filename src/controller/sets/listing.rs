//! Where a set gets the folders of its newest revision.

use nigari_api::{conditions::Problem, names::ObjectKey, reason::Reason, terraform::Terraform};
use nigari_core::sets::{Listing, units};
use nigari_model::spec::{set::SetSettings, settings::Source};

use crate::controller::{
    error::InputError,
    runtime::index::{Index, Kind},
    sources::reader::{Repository, SourceReader},
};

/// `None` until the source has answered.
pub async fn list_folders(
    reader: &SourceReader,
    index: &Index,
    who: &ObjectKey,
    freshness: &str,
    settings: &SetSettings,
    lister: Option<&Terraform>,
) -> Result<Option<Listing>, InputError> {
    match &settings.source {
        Source::Git(source) => {
            reader.sources.release_artifact(who);
            if let Some(secret) = &source.secret_name {
                index.fleet().learn(who, (Kind::Secret, ObjectKey::new(&who.namespace, secret)));
            }
            let spec = settings.spec.git.clone().unwrap_or_default();
            let repository = Repository { spec, source: source.clone(), namespace: who.namespace.clone() };
            let (credentials, head) = reader.follow_as(who, freshness, &repository).await?;
            let Some(head) = head else { return Ok(None) };
            if settings.has_units() {
                return Ok(Some(units::listing(settings, lister, &head.to_string())?));
            }
            let folders = reader.sources.folders(source, &credentials, &head.commit).await?;
            Ok(Some(Listing { revision: head.to_string(), folders, error: None }))
        }
        Source::Flux(source) => {
            index.fleet().learn(who, (Kind::Source(source.kind), source.key.clone()));
            let found = reader.flux.get(who, source, reader.store.reader.from).await?;
            let artifact = source.artifact(&found).map_err(|why| Problem::new(Reason::ArtifactFailed, why))?;
            if settings.has_units() {
                return Ok(Some(units::listing(settings, lister, &artifact.revision)?));
            }
            let folders = reader.sources.artifact_folders(who, &artifact).await?;
            Ok(Some(Listing { revision: artifact.revision, folders, error: None }))
        }
    }
}
