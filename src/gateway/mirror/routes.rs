//! Providers and engines, for a runner that has yet to apply.

use axum::{
    Json,
    body::Body,
    extract::{Query, State},
    response::{IntoResponse, Response},
};
use nigari_api::{
    engine::{EngineName, Tool},
    reason::Reason,
    run_status::Phase,
};
use nigari_model::provider::Provider;
use nigari_protocol::RepackedProvider;
use semver::Version;
use serde::Deserialize;
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::Architecture;
use crate::gateway::{Gateway, Refusal, Reply, auth::Caller, files::require, mirror};

#[derive(Deserialize)]
pub struct ProviderFile {
    /// As a network mirror has it: `<host>/<namespace>/<type>/<file>`.
    path: String,
    architecture: String,
}

#[derive(Deserialize)]
pub struct Platform {
    architecture: String,
}

#[derive(Deserialize)]
pub struct Checksum {
    sha256: String,
}

#[derive(Deserialize)]
pub struct Engine {
    name: EngineName,
}

#[derive(Deserialize)]
pub struct EngineArchive {
    name: Tool,
    version: String,
    architecture: String,
}

pub async fn provider(
    State(gateway): State<Gateway>,
    Caller { run, .. }: Caller,
    Query(ProviderFile { path, architecture }): Query<ProviderFile>,
) -> Reply<Response> {
    require(&run, &[Phase::Planning, Phase::Planned])?;
    let parts = Vec::from_iter(path.split('/'));
    let [host, namespace, kind, file] = parts[..] else { return Err(unknown()) };
    let provider = Provider::new(host, namespace, kind).ok_or_else(unknown)?;
    let (mirror, architecture) = (&gateway.mirror, Architecture::new(&architecture).ok_or_else(unknown)?);
    let (stem, extension) = file.rsplit_once('.').ok_or_else(unknown)?;
    Ok(match (Version::parse(stem).ok(), extension) {
        _ if file == "index.json" => Json(mirror.providers.provider_index(&provider).await?).into_response(),
        (Some(version), "json") => {
            Json(mirror.providers.provider_release(&provider, &version, &architecture).await?).into_response()
        }
        (Some(version), "zip") => stream(mirror.providers.provider_archive(&provider, &version, &architecture).await?),
        _ => return Err(unknown()),
    })
}

pub async fn repacked_providers(
    State(gateway): State<Gateway>,
    Caller { run, .. }: Caller,
    Query(Platform { architecture }): Query<Platform>,
) -> Reply<Json<Vec<RepackedProvider>>> {
    require(&run, &[Phase::Planning, Phase::Planned])?;
    Ok(Json(gateway.mirror.providers.repacked.list(&Architecture::new(&architecture).ok_or_else(unknown)?).await))
}

pub async fn repacked_provider(
    State(gateway): State<Gateway>,
    Caller { run, .. }: Caller,
    Query(Checksum { sha256 }): Query<Checksum>,
) -> Reply<Response> {
    require(&run, &[Phase::Planning, Phase::Planned])?;
    Ok(stream(gateway.mirror.providers.repacked.open(&sha256).await.ok_or_else(unknown)?))
}

pub async fn engine_versions(
    State(gateway): State<Gateway>,
    Caller { run, .. }: Caller,
    Query(Engine { name }): Query<Engine>,
) -> Reply<Json<Vec<String>>> {
    require(&run, &[Phase::Planning])?;
    Ok(Json(gateway.mirror.releases.engine_versions(name).await?))
}

pub async fn engine(
    State(gateway): State<Gateway>,
    Caller { run, .. }: Caller,
    Query(EngineArchive { name, version, architecture }): Query<EngineArchive>,
) -> Reply<Response> {
    require(&run, &[Phase::Planning, Phase::Planned])?;
    let (version, architecture) =
        Version::parse(&version).ok().zip(Architecture::new(&architecture)).ok_or_else(unknown)?;
    Ok(stream(gateway.mirror.releases.archive(name, &version, &architecture).await?))
}

fn stream(file: File) -> Response {
    Body::from_stream(ReaderStream::with_capacity(file, 256 << 10)).into_response()
}

fn unknown() -> Refusal {
    Refusal::unusable(Reason::InitFailed, "the mirror has no file with such a name")
}

/// A mirror error is final, so that the runner can try the registry itself, and decide whether to wait for it.
impl From<mirror::Error> for Refusal {
    fn from(error: mirror::Error) -> Self {
        Self::unusable(if error.is_temporary { nigari_protocol::REGISTRY_DOWN } else { Reason::InitFailed }, error)
    }
}
