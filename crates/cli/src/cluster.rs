//! The cluster and namespace that a command uses, and finding objects and runs in it by name.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow};
use kube::{
    Api, Client, Config, Resource, ResourceExt,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
    core::DeserializeGuard,
};
use nigari_api::{
    annotations::AFTER_ANNOTATION,
    names::{self, ObjectKey},
    run::TerraformRun,
    set::TerraformSet,
    terraform::Terraform,
};
use nigari_client::{NigariClient, StoredData, controller::Controller};
use nigari_util::text;

use crate::{explain, invocation};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Cluster", next_display_order = 100)]
pub struct Flags {
    /// The namespace. The default is the context's.
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use. The default is the current context.
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig. The default is $KUBECONFIG, or ~/.kube/config.
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Where nigari is installed.
    #[arg(long, global = true, value_name = "NAMESPACE", env = "NIGARI_NAMESPACE", default_value = "nigari-system")]
    pub controller_namespace: String,
}

pub struct Cluster {
    pub client: NigariClient,
    pub controller: Arc<Controller>,
    pub namespace: String,
    pub flags: Flags,
}

/// What a name on the command line stands for.
pub enum Named {
    Object(Box<Terraform>),
    Run(Box<TerraformRun>),
}

fn no_cluster(error: KubeconfigError) -> anyhow::Error {
    // A parser's error quotes the file, which holds credentials.
    let why = error.to_string().lines().next().unwrap_or_default().to_owned();
    anyhow!("no cluster was found ({why}). Give one with --kubeconfig, --context or KUBECONFIG")
}

impl Flags {
    /// Connects, runs `work`, and adds advice to any error.
    pub async fn with<T>(self, work: impl AsyncFnOnce(&Cluster) -> Result<T>) -> Result<T> {
        let config = self.config().await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        names::check("the namespace", &namespace).map_err(anyhow::Error::msg)?;
        names::check("--controller-namespace", &self.controller_namespace).map_err(anyhow::Error::msg)?;
        let address = config.cluster_url.to_string();
        let client =
            nigari_store::client::connect_to(config).context("the kubeconfig's credentials or proxy cannot be used")?;
        let controller = Arc::new(Controller::new(client.clone(), &self.controller_namespace, &namespace));
        let client = NigariClient { kube: client, stored_data: StoredData::SecretsOrController(controller.clone()) };
        let cluster = Cluster { client, controller, namespace, flags: self };
        work(&cluster).await.map_err(|error| explain::with_next_step(error, &address))
    }

    async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let load = async |file: Result<Kubeconfig, _>| nigari_store::client::configure(file?, &options).await;
        let loaded = match (&self.kubeconfig, &self.context) {
            (None, None) => match Config::incluster() {
                Ok(own) if Kubeconfig::read().is_err() && std::env::var_os("KUBECONFIG").is_none() => Ok(own),
                _ => load(Kubeconfig::read()).await,
            },
            (None, Some(_)) => load(Kubeconfig::read()).await,
            (Some(path), _) => load(Kubeconfig::read_from(path)).await,
        };
        loaded.map_err(no_cluster)
    }

    pub fn context_names(&self) -> Result<Vec<String>> {
        // `KUBECONFIG` can name several files, as for kubectl.
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(no_cluster)?;
        Ok(file.contexts.into_iter().map(|context| context.name).collect())
    }

    /// These flags as arguments for kubectl and for suggested commands, so that those commands reach the same cluster.
    pub fn as_arguments(&self) -> Vec<String> {
        let file = self.kubeconfig.iter().map(|path| format!("--kubeconfig={}", path.display()));
        file.chain(self.context.iter().map(|context| format!("--context={context}"))).collect()
    }
}

impl Cluster {
    pub fn kube_client(&self) -> Client {
        self.client.kube.clone()
    }

    pub fn key(&self, name: &str) -> ObjectKey {
        ObjectKey::new(&self.namespace, name)
    }

    /// A command to suggest, such as `nigari approve app -n team`.
    pub fn suggest(&self, words: &str, ObjectKey { namespace, name }: &ObjectKey) -> String {
        let mut command = format!("{} {words} {name} -n {namespace}", invocation::program());
        for flag in self.flags.as_arguments() {
            let (flag, value) = flag.split_once('=').unwrap_or_default();
            command += &format!(" {flag} {}", shlex::try_quote(value).unwrap_or_default());
        }
        command
    }

    pub async fn object(&self, name: &str) -> Result<Terraform> {
        match self.client.object(&self.key(name)).await {
            Err(nigari_client::Error::NotFound(_)) => Err(self.missing("Terraform", name).await),
            found => Ok(found?),
        }
    }

    /// An object, or else a run.
    pub async fn named(&self, name: &str) -> Result<Named> {
        match self.client.object(&self.key(name)).await {
            Err(nigari_client::Error::NotFound(_)) => {}
            found => return Ok(Named::Object(found?.into())),
        }
        match self.client.run(&self.key(name)).await {
            Err(nigari_client::Error::NotFound(_)) => Err(self.missing("Terraform or TerraformRun", name).await),
            found => Ok(Named::Run(found?.into())),
        }
    }

    /// A run that `object`'s status names.
    pub async fn run_of(&self, object: &Terraform, name: &str) -> Result<TerraformRun> {
        Ok(self.client.run(&ObjectKey::new(object.namespace().unwrap_or_default(), name)).await?)
    }

    /// The set that `name` or `set/NAME` stands for.
    pub async fn set_named(&self, name: &str) -> Result<Option<TerraformSet>> {
        let explicit = name.strip_prefix("set/");
        match self.client.set(&self.key(explicit.unwrap_or(name))).await {
            Ok(set) => Ok(Some(set)),
            Err(nigari_client::Error::NotFound(_)) => Ok(None),
            // Someone who may not read sets has more likely mistyped an object's name.
            Err(nigari_client::Error::Refused(_)) if explicit.is_none() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The sets that know whether a commit waits for any of `objects`. Without the right to list sets there are none,
    /// and each object shows its own status.
    pub async fn sets_of(&self, objects: &[impl Resource], everywhere: bool) -> Vec<TerraformSet> {
        if !objects.iter().any(|object| object.annotations().contains_key(AFTER_ANNOTATION)) {
            return Vec::new();
        }
        let namespace = Some(self.namespace.as_str()).filter(|_| !everywhere);
        let sets = nigari_store::api_in::<DeserializeGuard<TerraformSet>>(self.kube_client(), namespace);
        sets.list(&Default::default()).await.into_iter().flatten().filter_map(|set| set.0.ok()).collect()
    }

    /// The error for a name that no object has.
    pub async fn missing(&self, kind: &str, name: &str) -> anyhow::Error {
        if let Ok(Some(set)) = self.set_named(name).await {
            let members = self.client.members(&set).await.unwrap_or_default();
            let names = text::list(members.iter().map(ResourceExt::name_any));
            let advice = if names.is_empty() { "It has none".into() } else { format!("Name one of these: {names}") };
            return anyhow!("{} is a set, and this command takes one object. {advice}", set.name_any());
        }
        let (kind, name) = name.strip_prefix("set/").map_or((kind, name), |name| ("TerraformSet", name));
        let sets = self.client.api::<TerraformSet>(&self.namespace).list_metadata(&Default::default()).await;
        let everywhere = Api::<Terraform>::all(self.kube_client()).list_metadata(&Default::default()).await;
        let known = match everywhere {
            Ok(all) => all.items,
            Err(_) => match self.client.api::<Terraform>(&self.namespace).list_metadata(&Default::default()).await {
                Err(error) if explain::lacks_crd(&error) => return error.into(),
                here => here.map(|list| list.items).unwrap_or_default(),
            },
        };
        let sets = sets.iter().flatten().map(|set| &set.metadata);
        let known = Vec::from_iter(known.iter().map(|object| &object.metadata).chain(sets).map(ObjectKey::of));
        anyhow!(
            "namespace {} has no {kind} {name}. {}",
            self.namespace,
            explain::suggest_similar(&self.key(name), &known)
        )
    }

    pub async fn user(&self) -> Result<String> {
        Ok(self.client.user().await?)
    }
}
