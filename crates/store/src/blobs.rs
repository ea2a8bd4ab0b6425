//! Compressed bytes in immutable Secrets, named by their content and checked by digest.
//!
//! They have no owner reference: deleting an object in the foreground would take them from its apply or its destroy.

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, ResourceExt, api::ListParams, core::ObjectMeta};
use nigari_api::{
    names::{self, LABEL_LIMIT, ObjectKey, TERRAFORM_LABEL},
    run::TerraformRun,
    run_inputs::BlobRef,
};
use nigari_util::{digest, gzip};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Keys, Result,
    bucket::{self, Access, Bucket, POINTER_KEY},
    cluster::Cluster,
    format::{DATA_KEY, FORMAT},
    one_key, pairs, save, take_key,
};

/// The kind of blob.
pub const BLOB_LABEL: &str = "nigari.dev/blob";
/// The [`owner_id`] of the object that a blob or a pod belongs to.
pub const OWNER_LABEL: &str = "nigari.dev/owner";
pub(super) const NAMESPACE_LABEL: &str = "nigari.dev/namespace";
/// Digests are public, so each covers a salt that only those who can read the blob can see.
const SALT_KEY: &str = "salt";
/// From this many blobs, listing all of a kind is quicker than reading each.
const MANY: usize = 20;
/// Leaves room for the salt.
const PART_SIZE: usize = gzip::SECRET_LIMIT - 1_024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlobKind {
    Inputs,
    Files,
    Outputs,
    Plan,
    PlanText,
    State,
    Log,
    Journal,
    Diff,
    Resources,
    WorkingCopy,
}

impl BlobKind {
    /// A plan's blobs are stored in the object's namespace, or in the bucket.
    fn is_of_plan(self) -> bool {
        matches!(self, Self::Plan | Self::PlanText | Self::Diff)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Inputs => "inputs",
            Self::Files => "files",
            Self::Outputs => "outputs",
            Self::Plan => "plan",
            Self::PlanText => "text",
            Self::State => "state",
            Self::Log => "log",
            Self::Diff => "diff",
            Self::Journal => "journal",
            Self::Resources => "resources",
            Self::WorkingCopy => "working-copy",
        }
    }
}

pub fn owner_id(owner: &ObjectKey) -> String {
    digest::sha256(owner.to_string())[..32].to_owned()
}

pub(super) fn metadata(kind: BlobKind, owner: &ObjectKey, name: String) -> ObjectMeta {
    let labels = pairs([
        (BLOB_LABEL, kind.word()),
        (OWNER_LABEL, &owner_id(owner)),
        (NAMESPACE_LABEL, &owner.namespace),
        (TERRAFORM_LABEL, &names::shorten(&owner.name, LABEL_LIMIT)),
    ]);
    ObjectMeta { name: Some(name), labels: Some(labels), annotations: Some(pairs([FORMAT])), ..ObjectMeta::default() }
}

/// Inputs, files, outputs and plans.
#[derive(Clone)]
pub struct Blobs {
    pub(crate) cluster: Cluster,
    pub(crate) keys: Arc<Keys>,
    pub(crate) bucket: Option<Arc<Bucket>>,
}

impl Blobs {
    fn place<'a>(&'a self, kind: BlobKind, owner: &'a ObjectKey) -> &'a str {
        if kind.is_of_plan() { &owner.namespace } else { &self.cluster.controller_namespace }
    }

    /// Stores `packed`, unless the owner has the same bytes stored already.
    pub async fn put(&self, kind: BlobKind, owner: &ObjectKey, packed: &[u8]) -> Result<BlobRef> {
        let salt = self.keys.digest(&format!("blob of {owner}"), packed);
        let digest = salted_digest(salt.as_bytes(), packed);
        let name = format!("nigari-{}-{}", kind.word(), &digest[..24]);
        // A blob in the bucket gets a different name, because the same bytes may be stored in Secrets already.
        let in_bucket = format!("{name}-bucket");
        let pointer = if kind.is_of_plan() {
            bucket::put(self.bucket.as_deref(), owner, &format!("{in_bucket}-0"), packed).await
        } else {
            None
        };
        let (name, key, held) = pointer.as_ref().map_or((name, DATA_KEY, packed), |it| (in_bucket, POINTER_KEY, it));
        let blob = BlobRef { name, digest, parts: held.len().div_ceil(PART_SIZE).try_into().unwrap_or(u32::MAX) };
        let secrets = self.cluster.api::<Secret>(self.place(kind, owner));
        for (name, part) in blob.secrets().zip(held.chunks(PART_SIZE)) {
            // For a small part, checking whether it exists costs as much as sending it.
            if part.len() > 32 << 10 && secrets.get_metadata_opt(&name).await?.is_some() {
                continue;
            }
            let (metadata, data) = (metadata(kind, owner, name), one_key(key, part));
            let mut secret = Secret { metadata, data, immutable: Some(true), ..Secret::default() };
            secret.data.get_or_insert_default().insert(SALT_KEY.into(), ByteString(salt.clone().into_bytes()));
            match save(&secrets, &secret).await {
                // A full quota refuses even a Secret that exists.
                Err(error)
                    if error.refusal().is_some() && secrets.get_metadata_opt(&secret.name_any()).await?.is_some() => {}
                Err(error) if !error.is_conflict() => return Err(error),
                _ => {}
            }
        }
        Ok(blob)
    }

    /// Fails if the run's saved plan is in a bucket that is down. A pod that could not fetch its plan would only wait,
    /// and say why in its own log.
    pub async fn check_plan_is_readable(&self, run: &TerraformRun) -> Result<()> {
        let Some(plan) = run.status().saved_plan.as_ref().filter(|_| self.bucket.is_some()) else { return Ok(()) };
        match self.get(BlobKind::Plan, &run.object_key(), plan).await {
            Err(error @ Error::Bucket(_)) => Err(error),
            // The run itself reports any other failure.
            _ => Ok(()),
        }
    }

    pub async fn get(&self, kind: BlobKind, owner: &ObjectKey, blob: &BlobRef) -> Result<Vec<u8>> {
        read(&self.cluster.api(self.place(kind, owner)), Access::Direct(self.bucket.as_deref()), kind, blob).await
    }

    /// Reads blobs of the controller's namespace, by their names. A blob that is missing or damaged is left out.
    pub async fn get_many(&self, kind: BlobKind, blobs: &[&BlobRef]) -> Result<HashMap<String, Vec<u8>>> {
        let (secrets, mut found) = (self.cluster.api::<Secret>(&self.cluster.controller_namespace), HashMap::new());
        let in_one_part =
            blobs.iter().filter(|blob| blob.parts == 1).flat_map(|blob| Some((blob.secrets().next()?, blob)));
        let in_one_part = HashMap::<_, _>::from_iter(in_one_part);
        let mut next_page = (in_one_part.len() >= MANY).then_some(None);
        while let Some(continue_token) = next_page {
            let of_kind =
                ListParams { continue_token, ..ListParams::default() }.labels(&format!("{BLOB_LABEL}={}", kind.word()));
            let page = secrets.list(&of_kind.limit(200)).await?;
            next_page = page.metadata.continue_.filter(|token| !token.is_empty()).map(Some);
            for mut secret in page.items {
                let [salt, packed] = [SALT_KEY, DATA_KEY].map(|key| take_key(&mut secret, key).unwrap_or_default());
                let blob = in_one_part.get(&secret.name_any()).filter(|it| salted_digest(&salt, &packed) == it.digest);
                found.extend(blob.map(|blob| (blob.name.clone(), packed)));
            }
        }
        for blob in blobs {
            if !found.contains_key(&blob.name) {
                match read(&secrets, Access::Direct(None), kind, blob).await {
                    Err(Error::Unusable(_)) => {}
                    packed => drop(found.insert(blob.name.clone(), packed?)),
                }
            }
        }
        Ok(found)
    }

    pub async fn put_json(&self, kind: BlobKind, owner: &ObjectKey, value: &impl Serialize) -> Result<BlobRef> {
        let json = serde_json::to_vec(value).map_err(|error| Error::Unusable(error.to_string()))?;
        self.put(kind, owner, &gzip::pack(&json)).await
    }

    pub async fn get_json<T: DeserializeOwned>(&self, kind: BlobKind, owner: &ObjectKey, blob: &BlobRef) -> Result<T> {
        let json = gzip::unpack(&self.get(kind, owner, blob).await?).ok();
        // The parser's own message could quote a secret.
        let value = json.and_then(|json| serde_json::from_slice(&json).ok());
        value.ok_or_else(|| Error::Unusable(format!("The stored {} in {} cannot be parsed", kind.word(), blob.name)))
    }
}

pub async fn read(secrets: &Api<Secret>, access: Access<'_>, kind: BlobKind, blob: &BlobRef) -> Result<Vec<u8>> {
    let unusable = |name: &str, why: &str| {
        Error::Unusable(format!("The stored {} cannot be used: the Secret {name} {why}", kind.word()))
    };
    let (mut packed, mut salt) = (Vec::new(), Vec::new());
    for name in blob.secrets() {
        let secret = secrets.get_opt(&name).await?;
        let mut secret = secret.ok_or_else(|| unusable(&name, "is missing"))?;
        if secret.annotations().get(FORMAT.0).is_some_and(|version| version != FORMAT.1) {
            return Err(unusable(&name, "was written by a newer release"));
        }
        packed.extend(bucket::content(secrets, &mut secret, access).await?.unwrap_or_default());
        salt = take_key(&mut secret, SALT_KEY).unwrap_or_default();
    }
    if salted_digest(&salt, &packed) != blob.digest {
        return Err(unusable(&format!("{}-*", blob.name), "does not match its digest"));
    }
    Ok(packed)
}

fn salted_digest(salt: &[u8], packed: &[u8]) -> String {
    digest::sha256([salt, digest::sha256(packed).as_bytes()].concat())
}
