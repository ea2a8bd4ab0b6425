//! The controller's handle on everything that nigari stores.

use std::sync::Arc;

use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{Api, Client, Resource};
use nigari_api::{
    names::{self, ObjectKey},
    pod_template::RunnerPodSpec,
    run::TerraformRun,
    run_inputs::{BlobRef, StateName},
    status::AppliedInputs,
    terraform::Terraform,
    variables::VarsKind,
};
use nigari_model::{
    inputs::Inputs, mask::Masker, pod_inputs, resolved_inputs::secrets_in_file, resources::ResourceList,
};
use serde_json::{Value, json};

use crate::{
    BlobKind, Blobs, Data, Error, Histories, Keys, Logs, ReadFrom, ReadablePlans, Reader, Result, Runs, States, blobs,
    bucket::{self, Access, Bucket},
    cluster::Cluster,
    installation, keys, logs, plain,
};

#[derive(Clone)]
pub struct Store {
    pub states: States,
    pub blobs: Blobs,
    pub logs: Logs,
    pub readable_plans: ReadablePlans,
    pub runs: Runs,
    pub histories: Histories,
    pub reader: Reader,
    cluster: Cluster,
    keys: Arc<Keys>,
    installation: Arc<str>,
    bucket: Option<Arc<Bucket>>,
}

impl Store {
    pub async fn open(client: Client, controller_namespace: &str) -> Result<Self> {
        let cluster = Cluster { client: client.clone(), controller_namespace: controller_namespace.into() };
        let keys = Arc::new(Keys::load_or_create(&cluster.api(controller_namespace)).await?);
        let installation = installation::load_or_create(&cluster.api(controller_namespace), &keys).await?.into();
        let cache = Arc::default();
        Ok(Self {
            reader: Reader { cluster: cluster.clone(), cache: Arc::clone(&cache), from: ReadFrom::ApiServer },
            histories: Histories::new(client.clone(), controller_namespace),
            states: States::new(client, controller_namespace),
            blobs: Blobs { cluster: cluster.clone(), keys: Arc::clone(&keys), bucket: None },
            logs: Logs { cluster: cluster.clone(), bucket: None },
            readable_plans: ReadablePlans { cluster: cluster.clone() },
            runs: Runs { cluster: cluster.clone(), cache },
            cluster,
            keys,
            installation,
            bucket: None,
        })
    }

    /// Adds the bucket that `options` name, if any. Makes no request.
    pub fn with_bucket(mut self, options: &bucket::Options) -> anyhow::Result<Self> {
        self.bucket = Bucket::from_options(options, &self.cluster, &self.keys)?.map(Arc::new);
        (self.blobs.bucket, self.logs.bucket) = (self.bucket.clone(), self.bucket.clone());
        Ok(self)
    }

    /// This affects [`Self::reader`] and [`Self::read_data`]. State, locks and blobs always come from the API server.
    pub fn reading_from(&self, from: ReadFrom) -> Self {
        Self { reader: Reader { from, ..self.reader.clone() }, ..self.clone() }
    }

    pub fn bucket(&self) -> Option<&Arc<Bucket>> {
        self.bucket.as_ref()
    }

    pub fn client(&self) -> Client {
        self.cluster.client.clone()
    }

    pub fn controller_namespace(&self) -> &str {
        &self.cluster.controller_namespace
    }

    pub fn installation(&self) -> &str {
        &self.installation
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    pub async fn webhook_token(&self) -> Result<String> {
        keys::webhook_token(&self.api(self.controller_namespace())).await
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, namespace: &str) -> Api<K> {
        self.cluster.api(namespace)
    }

    /// The keys and values of a user's Secret or ConfigMap.
    pub async fn read_data(&self, kind: VarsKind, namespace: &str, name: &str) -> Result<Option<Data>> {
        Ok(match kind {
            _ if !names::is_name(name) || !names::is_name(namespace) => None,
            VarsKind::Secret => self.reader.content::<Secret>(namespace, name).await?.map(|secret| plain(secret.data)),
            VarsKind::ConfigMap => self.reader.content::<ConfigMap>(namespace, name).await?.map(|map| {
                let text = map.data.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
                text.chain(plain(map.binary_data)).collect()
            }),
        })
    }

    /// The last apply's values from Secrets. They cover a state whose runner did not get to record them.
    pub async fn applied_secrets(&self, owner: &ObjectKey, applied: Option<&AppliedInputs>) -> Result<Vec<Value>> {
        let Some(applied) = applied else { return Ok(Vec::new()) };
        match self.blobs.get_json::<Inputs>(BlobKind::Inputs, owner, &applied.inputs.blob).await {
            Ok(inputs) => Ok(inputs.resolved.secrets()),
            // The inputs were lost with the controller's namespace.
            Err(Error::Unusable(_)) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    /// The masked addresses in the object's state. In a backend of the user's own, they are those of the last run.
    pub async fn addresses(&self, object: &Terraform, state: &StateName) -> Result<Vec<String>> {
        let (key, status) = (ObjectKey::of(&object.metadata), object.status.as_ref());
        if state.own_backend {
            let Some(blob) = status.and_then(|status| status.resources.as_ref()) else { return Ok(Vec::new()) };
            let list: ResourceList = self.blobs.get_json(BlobKind::Resources, &key, blob).await?;
            return Ok(list.resources.into_iter().map(|resource| resource.address).collect());
        }
        let applied = status.and_then(|status| status.applied.as_ref());
        Ok(match tokio::try_join!(self.states.load(&key.namespace, state), self.masker(&key, state, applied))? {
            (Some(stored), masker) => stored.addresses(&masker).await,
            (None, _) => Vec::new(),
        })
    }

    /// The values that a pod with this spec is given from Secrets.
    pub async fn secrets_of_pod(&self, namespace: &str, pod: &RunnerPodSpec) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for source in pod_inputs::key_sources(pod).into_iter().filter(|source| source.kind == VarsKind::Secret) {
            let mut data = self.read_data(source.kind, namespace, &source.name).await?.unwrap_or_default();
            data.retain(|key, _| source.keys.is_empty() || source.keys.iter().any(|read| read.from == *key));
            values.extend(data.values().filter_map(|value| str::from_utf8(value).ok()).flat_map(secrets_in_file));
        }
        Ok(values)
    }

    /// Knows every value from a Secret that the state may have.
    pub async fn masker(
        &self,
        owner: &ObjectKey,
        state: &StateName,
        applied: Option<&AppliedInputs>,
    ) -> Result<Masker> {
        let (recorded, applied) =
            tokio::try_join!(self.states.secret_values.recorded(owner, state), self.applied_secrets(owner, applied))?;
        Ok(Masker::of([json!([recorded, applied])]))
    }
}

/// Reads a blob with the caller's own client. `store` is `None` outside the controller.
pub async fn read_blob(
    secrets: &Api<Secret>,
    store: Option<&Store>,
    kind: BlobKind,
    blob: &BlobRef,
) -> Result<Vec<u8>> {
    blobs::read(secrets, access(store), kind, blob).await
}

/// What a run's pods have logged so far. `store` is `None` outside the controller.
pub async fn read_log(secrets: &Api<Secret>, store: Option<&Store>, run: &TerraformRun) -> Result<Vec<u8>> {
    logs::read(secrets, access(store), run).await
}

fn access(store: Option<&Store>) -> Access<'_> {
    store.map_or(Access::ThroughController, |store| Access::Direct(store.bucket.as_deref()))
}
