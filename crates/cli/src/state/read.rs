//! `list`, `show` and `pull`.

use std::fmt;

use anyhow::{Context, ensure};
use nigari_model::{lineage::StateSummary, mask::Masker};
use nigari_store::{StoredState, Version};
use nigari_util::gzip;

use super::{
    Choice,
    access::{OWN_BACKEND, StateAccess, choose},
};

/// The current state of the object with this name cannot be read from the cluster.
#[derive(Debug)]
pub struct InOwnBackend(pub String);

impl fmt::Display for InOwnBackend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} has a backend of its own: read that with the engine, or give --last", self.0)
    }
}

pub fn count(summary: &StateSummary) -> String {
    summary.resources.map_or("encrypted".into(), |count| count.to_string())
}

fn table(rows: &[[String; 7]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    let line = |row: &[String; 7]| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}   ", width(column)));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub async fn list(access: &StateAccess, name: Option<String>) -> anyhow::Result<String> {
    let versions = match name {
        Some(name) => {
            let subject = access.subject(&name).await?;
            let versions = access.versions(&subject).await?;
            if versions.is_empty() && subject.state.own_backend {
                return Ok(format!("{name} {OWN_BACKEND}.\n"));
            }
            versions
        }
        None => access.all_versions().await?,
    };
    ensure!(!versions.is_empty(), "no version is kept: check the name, -n and --controller-namespace");
    Ok(version_table(versions))
}

pub fn version_table(versions: Vec<Version>) -> String {
    let row = |Version { id, terraform, state, by, size, summary, .. }: Version| {
        [
            id,
            terraform,
            state.secret(),
            summary.serial.to_string(),
            count(&summary),
            format!("{} KiB", size.div_ceil(1_024)),
            by,
        ]
    };
    let head = ["VERSION", "OBJECT", "STATE", "SERIAL", "RESOURCES", "SIZE", "BY"].map(String::from);
    table(&Vec::from_iter([head].into_iter().chain(versions.into_iter().map(row))))
}

pub async fn show(access: &StateAccess, choice: &Choice) -> anyhow::Result<String> {
    let (place, state) = chosen(access, choice).await?;
    let summary = state.summary().await.with_context(|| format!("{place} does not hold state"))?;
    let subject = access.subject(&choice.name).await?;
    let masker = Masker::of(access.states.secret_values.recorded(&subject.key, &subject.state).await?);
    let addresses: String = state.addresses(&masker).await.iter().map(|address| format!("  {address}\n")).collect();
    let StateSummary { lineage, serial, .. } = &summary;
    Ok(format!(
        "From:      {place}\nLineage:   {lineage}\nSerial:    {serial}\nResources: {}\n{addresses}",
        count(&summary)
    ))
}

pub async fn pull(access: &StateAccess, choice: &Choice) -> anyhow::Result<Vec<u8>> {
    Ok(gzip::unpack(&chosen(access, choice).await?.1.packed)?)
}

/// The state, and where it is from.
async fn chosen(
    access: &StateAccess,
    Choice { name, version, last }: &Choice,
) -> anyhow::Result<(String, StoredState)> {
    let subject = access.subject(name).await?;
    if version.is_some() || *last {
        let versions = access.versions(&subject).await?;
        ensure!(!(versions.is_empty() && subject.state.own_backend), "{name} {OWN_BACKEND}");
        let version = choose(versions, version.as_ref(), name)?;
        return Ok((
            format!("version {}", version.id),
            access.states.versions.read(&access.namespace, &version).await?,
        ));
    }
    ensure!(!subject.state.own_backend, InOwnBackend(name.clone()));
    let secret = format!("Secret {}", subject.state.secret());
    let state = access.states.load(&access.namespace, &subject.state).await?.with_context(|| {
        format!("namespace {} has no {secret}: `nigari state list` shows the versions that are kept", access.namespace)
    })?;
    Ok((secret, state))
}
