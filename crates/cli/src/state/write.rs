//! `push`, `move` and `restore`. Each command holds the lock, and first stores both the old and the new state as
//! versions.

use std::{collections::BTreeSet, io::Read, path::Path};

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, api::Patch, core::ObjectMeta};
use nigari_api::{
    names::{ACCEPT_STATE_ANNOTATION, ObjectKey, REQUEST_ANNOTATION},
    terraform::Terraform,
};
use nigari_model::{
    actors::{self, Request, STATE_CHANGED_BY},
    lineage::{Expected, StateSummary},
    spec::settings::Settings,
};
use nigari_protocol::BODY_LIMIT;
use nigari_store::{Error, StoredState};
use nigari_util::{gzip, random};
use serde_json::json;

use super::{
    access::{StateAccess, Subject, choose},
    format,
    read::count,
};

pub async fn push(access: &StateAccess, name: &str, file: &Path, force: bool) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let input: Box<dyn Read> = match file.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(file).with_context(|| format!("cannot open {}", file.display()))?),
    };
    input
        .take(gzip::UNPACKED_LIMIT + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(bytes.len() as u64 <= gzip::UNPACKED_LIMIT, "the file is too large");
    let bytes = as_utf8(bytes);
    let given = if file.as_os_str() == "-" { "standard input".into() } else { file.display().to_string() };
    let not_state = format!("{given} is not state as `tofu state pull` prints it, so nothing was changed");
    format::check(&bytes).with_context(|| not_state.clone())?;
    let packed = gzip::pack(&bytes);
    ensure!(
        packed.len() <= BODY_LIMIT,
        "the state is past the limit of {} MiB compressed: split the module",
        BODY_LIMIT >> 20
    );
    let state = StoredState::new(packed).await.context("the file is too large")?;
    let new = state.summary().await.context(not_state)?;
    let check = |old: &StateSummary| {
        let why = match () {
            () if force || !old.has_resources() => return Ok(()),
            () if old.lineage != new.lineage => "has another lineage",
            () if old.serial >= new.serial => "is not older",
            () => return Ok(()),
        };
        bail!("the state of {name} has resources, and {why}: to replace it all the same, add --force")
    };
    let subject = access.subject(name).await?;
    // The Secret may be gone, and then only the object's status records which state it had.
    if let Some(had) = subject.object.as_ref().and_then(Expected::of).filter(|_| !force) {
        let way = "to push it all the same, add --force";
        ensure!(had.lineage == new.lineage, "this has another lineage than the state that {name} had: {way}");
        let (old, new) = (had.serial, new.serial);
        ensure!(old <= new, "this is older than the state that {name} had (serial {new}, against {old}): {way}");
    }
    replace(access, &subject, &state, "push", check).await
}

pub async fn move_state(
    access: &StateAccess,
    from: &str,
    to: &str,
    to_namespace: Option<String>,
    force: bool,
) -> anyhow::Result<String> {
    let to = ObjectKey::new(to_namespace.unwrap_or(access.namespace.clone()), to);
    let target = access.subject_in(to, access.workspace.as_deref()).await?;
    let workspace = access.workspace.as_ref().or(target.object.as_ref().map(|_| &target.state.workspace));
    let mut source = access.subject_in(ObjectKey::new(&access.namespace, from), workspace.map(String::as_str)).await?;
    if let Some(expected) = source.object.as_ref().and_then(Expected::of) {
        source.state = expected.state;
    }
    let (namespace, secret) = (&access.namespace, source.state.secret());
    ensure!(!source.state.own_backend, "{from} has a backend of its own: pull from that, and use `nigari state push`");
    ensure!((namespace, &source.state) != (&target.key.namespace, &target.state), "both names have the state {secret}");
    let check = |old: &StateSummary| {
        ensure!(
            force || !old.has_resources(),
            "{} has resources already: to replace them, add --force",
            target.state.secret()
        );
        Ok(())
    };
    let work = async {
        let state = access.states.load(namespace, &source.state).await?;
        let state = state
            .with_context(|| format!("namespace {namespace} has no Secret {secret}: check the name and --workspace"))?;
        let summary = state.summary().await.with_context(|| format!("{secret} does not hold state"))?;
        access.states.versions.keep(&source.key, &source.state, &state, "found by move", None).await?;
        let done = replace(access, &target, &state, "move", check).await?;
        let secrets = access.states.secret_values.recorded(&source.key, &source.state).await?;
        if !secrets.is_empty() {
            access.states.secret_values.record(&target.key, &target.state, secrets).await?;
            access.states.secret_values.forget(&source.key, &source.state).await?;
        }
        // An empty version is stored under the old name, so that its state is not considered lost, and restored
        // beside the new state.
        let empty = json!({"version": 4, "lineage": summary.lineage, "serial": summary.serial + 1, "resources": []});
        let empty = StoredState::new(gzip::pack(empty.to_string().as_bytes())).await?;
        access
            .states
            .versions
            .keep(&source.key, &source.state, &empty, &format!("moved to {}", target.key), None)
            .await?;
        access.states.remove_parts(namespace, &source.state, 0).await?;
        Ok(format!("{done}Removed {secret}.\n"))
    };
    let done = locked(access, &source, work).await?;
    access.states.locks.remove_free_lease(namespace, &source.state).await?;
    Ok(done)
}

pub async fn restore(access: &StateAccess, name: &str, id: Option<String>) -> anyhow::Result<String> {
    let subject = access.subject(name).await?;
    let mut versions = access.versions(&subject).await?;
    if id.is_none() {
        let lineage = subject.object.as_ref().and_then(Expected::of).map(|expected| expected.lineage);
        versions.retain(|version| version.state == subject.state);
        if let Some(moved) = versions.first().filter(|newest| newest.by.starts_with("moved to ")) {
            bail!("the state of {name} was {}: to restore it here too, give a --version", moved.by);
        }
        versions.sort_by_key(|it| {
            (!it.summary.has_resources(), lineage.as_ref().is_some_and(|own| *own != it.summary.lineage))
        });
    }
    let version = choose(versions, id.as_ref(), name)?;
    let check = |old: &StateSummary| {
        let is_sound = old.lineage == version.summary.lineage && old.serial >= version.summary.serial;
        ensure!(
            id.is_some() || !is_sound,
            "the state of {name} is no older than its newest version: to replace it, give a --version"
        );
        Ok(())
    };
    let state = access.states.versions.read(&access.namespace, &version).await?;
    let created = ensure_namespace(access).await?;
    let done = replace(access, &subject, &state, &format!("restore of {}", version.id), check).await?;
    Ok(format!("{created}Chose the version {}, from {}.\n{done}", version.id, version.by))
}

pub async fn restore_all(access: &StateAccess) -> anyhow::Result<String> {
    let (mut seen, mut output) = (BTreeSet::new(), String::new());
    let versions = access.all_versions().await?;
    ensure!(
        !versions.is_empty(),
        "no version is kept for namespace {}: check -n and --controller-namespace",
        access.namespace
    );
    for version in versions.into_iter().filter(|version| seen.insert(version.state.secret())) {
        let is_there = match access.states.load(&access.namespace, &version.state).await {
            Ok(Some(state)) => {
                state.summary().await.is_some_and(|it| it.has_resources() || it.lineage == version.summary.lineage)
            }
            Ok(None) | Err(Error::Unusable(_)) => false,
            Err(error) => return Err(error.into()),
        };
        if !is_there && version.summary.has_resources() && !version.state.own_backend {
            let state = access.states.versions.read(&access.namespace, &version).await?;
            let subject = Subject { state: version.state, ..access.subject(&version.terraform).await? };
            let check =
                |old: &StateSummary| if old.has_resources() { bail!("it has come back meanwhile") } else { Ok(()) };
            output += &ensure_namespace(access).await?;
            output +=
                &replace(access, &subject, &state, &format!("restore of {}", version.id), check).await.with_context(
                    || format!("{output}cannot restore {}; run this again for it and the rest", subject.state.secret()),
                )?;
        }
    }
    Ok(if output.is_empty() { "No state is lost.\n".into() } else { output })
}

async fn ensure_namespace(access: &StateAccess) -> anyhow::Result<String> {
    let (name, namespaces) = (&access.namespace, Api::<Namespace>::all(access.client.clone()));
    // A user who may not read namespaces may still be allowed to write in this namespace.
    if !matches!(namespaces.get_opt(name).await, Ok(None)) {
        return Ok(String::new());
    }
    let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
    nigari_store::save(&namespaces, &Namespace { metadata, ..Namespace::default() }).await?;
    Ok(format!("Created the namespace {name}.\n"))
}

/// `check` is given the state that would be replaced, if that state exists and can be read.
async fn replace(
    access: &StateAccess,
    subject: &Subject,
    state: &StoredState,
    by: &str,
    check: impl FnOnce(&StateSummary) -> anyhow::Result<()>,
) -> anyhow::Result<String> {
    let Subject { key, object, state: name } = subject;
    ensure!(!name.own_backend, "{} has a backend of its own: write to that with the engine", key.name);
    let summary = state.summary().await.unwrap_or_default();
    let unkept =
        "cannot keep a version in the controller's namespace (see --controller-namespace), so nothing was changed";
    let write = async {
        match access.states.load(&key.namespace, name).await {
            Ok(Some(old)) if old.digest == state.digest => return Ok(false),
            Ok(Some(old)) => {
                old.summary().await.as_ref().map_or(Ok(()), check)?;
                access.states.versions.keep(key, name, &old, &format!("found by {by}"), None).await.context(unkept)?;
            }
            Ok(None) | Err(Error::Unusable(_)) => {}
            Err(error) => return Err(error.into()),
        }
        access.states.versions.keep(key, name, state, by, None).await.context(unkept)?;
        let labels = object.as_ref().and_then(|object| Settings::new(key, &object.spec).ok()).map(|it| it.state_labels);
        let writer = random::random_hex::<8>();
        access.states.save(&key.namespace, name, &state.packed, (&writer, 1), &labels.unwrap_or_default()).await?;
        anyhow::Ok(true)
    };
    // The controller plans a changed state once that is unlocked, so a later request would cause a second plan.
    let work = async {
        let is_written = write.await?;
        if let Some(object) = object {
            ask_for_plan(access, key, object, &summary, by).await?;
        }
        Ok(is_written)
    };
    let verb =
        if locked(access, subject, work).await? { "Wrote" } else { "Left unchanged, as it is the same already:" };
    let note = if object.is_some() { String::new() } else { format!(" No object {} exists yet.", key.name) };
    let (secret, resources) = (name.secret(), count(&summary));
    Ok(format!("{verb} {secret} in {}: serial {}, resources: {resources}.{note}\n", key.namespace, summary.serial))
}

async fn ask_for_plan(
    access: &StateAccess,
    key: &ObjectKey,
    object: &Terraform,
    new: &StateSummary,
    by: &str,
) -> anyhow::Result<()> {
    let unmet = Expected::of(object).filter(|expected| !expected.is_met_by(&new.lineage, new.serial));
    let acceptance = unmet.map(|expected| expected.acceptance(Some(new)));
    let (now, command) = (nigari_util::clock::now(), by.split(' ').next().unwrap_or(by));
    let (request, (requested_by, user)) =
        (now.to_rfc3339(), Request::Reconcile(&now.to_rfc3339()).made_by(&access.user));
    let annotations = json!({
        REQUEST_ANNOTATION: request,
        requested_by: user,
        ACCEPT_STATE_ANNOTATION: acceptance,
        STATE_CHANGED_BY: actors::state_changed_by(command, &access.user, now),
    });
    let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
    let patched =
        access.states.api::<Terraform>(&key.namespace).patch_metadata(&key.name, &Default::default(), &patch).await;
    patched.map(drop).context("the state was written, but the object could not be told: see its status")
}

async fn locked<T>(
    access: &StateAccess,
    Subject { key, state, .. }: &Subject,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let (id, who) =
        (random::random_hex::<16>(), format!("{}@nigari-state", std::env::var("USER").unwrap_or("someone".into())));
    access.states.locks.take_lock(&key.namespace, state, &id, &who, "nigari state").await?;
    if let Some(held) = access.states.locks.current(&key.namespace, state).await?.filter(|held| held.id != id) {
        bail!("nothing was changed. {}", held.describe(key));
    }
    let result = work.await;
    let freed = access.states.locks.free_lock(&key.namespace, state, &id).await;
    result.and_then(|value| {
        freed.map(|_| value).with_context(|| format!("the state was written, but its lock {id} was not freed"))
    })
}

/// PowerShell writes redirected output as UTF-16, or with a byte order mark, and the engines read neither.
fn as_utf8(bytes: Vec<u8>) -> Vec<u8> {
    nigari_util::text::decode(&bytes).map_or_else(|| bytes.clone(), |text| text.into_owned().into_bytes())
}
