//! `nigari create`.

use std::time::Duration;

use anyhow::{Result, bail};
use nigari_api::{
    backend::BackendConfig,
    branch_planner::BranchPlannerSpec,
    duration::{self, DurationText},
    engine::{EngineName, EngineSpec},
    flux::{SourceKind, SourceRef},
    forge::ForgeKind,
    git::{GitRef, GitSpec, SecretRef},
    names::{self, ObjectKey},
    terraform::{Terraform, TerraformSpec},
};
use nigari_model::spec::settings::Settings;

use crate::{
    cluster::Flags,
    follow,
    view::{self, format::Data},
};

#[derive(clap::Args)]
pub struct Options {
    /// The new object's name.
    pub name: String,
    /// The Git repository that contains the module.
    #[arg(long, required_unless_present = "source", conflicts_with = "source")]
    url: Option<String>,
    /// The branch to follow. The default is the repository's default branch.
    #[arg(long, conflicts_with = "source")]
    branch: Option<String>,
    /// A Secret with the repository's credentials.
    #[arg(long, value_name = "SECRET", conflicts_with = "source")]
    secret_ref: Option<String>,
    /// A Flux source, such as GitRepository/infra, instead of --url.
    #[arg(long, value_name = "KIND/NAME", value_parser = source)]
    pub source: Option<SourceRef>,
    /// The module's folder. The default is the root.
    #[arg(long)]
    pub path: Option<String>,
    /// The time between checks for drift.
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = follow::duration)]
    pub interval: Duration,
    /// Applies every plan without review. Without this flag, plans wait for approval.
    #[arg(long)]
    auto_approve: bool,
    /// The workspace. The default is `default`.
    #[arg(long)]
    workspace: Option<String>,
    /// A file of variables, from the repository's root. It can be repeated.
    #[arg(long, value_name = "PATH")]
    var_file: Vec<String>,
    /// Keeps state in the backend that the module declares, in place of a Secret.
    #[arg(long)]
    own_backend: bool,
    /// A setting of that backend that is not secret, or a file of settings from the repository's root, as for the
    /// engine's -backend-config. It can be repeated.
    #[arg(long, value_name = "KEY=VALUE|PATH", requires = "own_backend")]
    backend_config: Vec<String>,
    /// `tofu` or `terraform`. The default is the engine that the runner's image has.
    #[arg(long, value_parser = engine)]
    engine: Option<EngineName>,
    /// A release such as 1.11.5, or `auto` to follow the module's version file or its required_version.
    #[arg(long, value_name = "VERSION")]
    engine_version: Option<String>,
    /// The ServiceAccount that plans and applies.
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,
    /// Plans pull requests as this ServiceAccount. They run unreviewed code, so give one that can only read.
    #[arg(long, value_name = "SERVICE_ACCOUNT")]
    previews: Option<String>,
    /// The kind of forge, such as gitlab, where the repository's host does not tell.
    #[arg(long, value_name = "KIND", requires = "previews", value_parser = forge)]
    forge: Option<ForgeKind>,
    /// Prints the manifest, and changes nothing in the cluster.
    #[arg(long)]
    pub export: bool,
}

fn source(text: &str) -> Result<SourceRef, String> {
    let (kind, name) = text.split_once('/').unwrap_or_default();
    let kind = SourceKind::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(kind));
    let kinds = SourceKind::ALL.map(SourceKind::name).join(", ");
    let kind = kind.ok_or_else(|| format!("write KIND/NAME, where the kind is one of {kinds}"))?;
    Ok(SourceRef { kind, name: name.into(), namespace: None, api_version: None })
}

fn engine(text: &str) -> Result<EngineName, String> {
    serde_json::from_value(text.into()).map_err(|_| "write tofu or terraform".into())
}

fn forge(text: &str) -> Result<ForgeKind, String> {
    serde_json::from_value(text.into()).map_err(|error| error.to_string())
}

fn own_backend(given: &[String]) -> BackendConfig {
    let mut config = BackendConfig { use_own_backend: true, ..Default::default() };
    for text in given {
        match text.split_once('=') {
            Some((key, value)) => drop(config.settings.insert(key.into(), value.into())),
            None => config.files.push(text.clone()),
        }
    }
    config
}

pub async fn run(flags: Flags, options: Options) -> Result<()> {
    let Options { name, url, branch, secret_ref, source, path, interval, auto_approve, export, .. } = options;
    let branch_planner = options.previews.map(|account| BranchPlannerSpec {
        enabled: Some(true),
        service_account_name: Some(account),
        provider: options.forge,
        ..Default::default()
    });
    let git = url.map(|url| GitSpec {
        url,
        reference: branch.map(|branch| GitRef { branch: Some(branch), ..Default::default() }),
        secret_ref: secret_ref.map(|name| SecretRef { name }),
        ..Default::default()
    });
    let spec = TerraformSpec {
        git,
        source_ref: source,
        path,
        interval: DurationText(duration::display(interval)),
        approve_plan: auto_approve.then(|| "auto".into()),
        workspace: options.workspace,
        tf_vars_files: options.var_file,
        backend_config: options.own_backend.then(|| own_backend(&options.backend_config)),
        engine: EngineSpec { name: options.engine, version: options.engine_version },
        service_account_name: options.service_account,
        branch_planner,
        ..Default::default()
    };
    let key = ObjectKey::new(flags.namespace.as_deref().unwrap_or("default"), &name);
    names::check("the name", &name).and_then(|()| Settings::new(&key, &spec)).map_err(anyhow::Error::msg)?;
    let mut object = Terraform::new(&name, spec);
    if export {
        object.metadata.namespace = flags.namespace;
        return Data::Yaml.show(&object);
    }
    flags
        .with(async |cluster| {
            let (key, objects) = (cluster.key(&name), cluster.client.api::<Terraform>(&cluster.namespace));
            match objects.create(&Default::default(), &object).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {
                    bail!("{key} exists already: choose another name, or edit it with kubectl")
                }
                created => created?,
            };
            view::say(format!("Created {key}. To watch it: {}", cluster.suggest("logs -f", &key)))
        })
        .await
}
