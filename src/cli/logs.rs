//! `nigari logs`.

use anyhow::{Context, ensure};
use kube::Api;

use crate::{
    api::{run::TerraformRun, terraform::Terraform},
    store,
};

#[derive(clap::Args)]
pub struct Options {
    /// The name of a Terraform object or of a TerraformRun.
    name: String,
    /// Its namespace. The default is the kubeconfig's.
    #[arg(short, long)]
    namespace: Option<String>,
}

pub async fn run(Options { name, namespace }: Options) -> anyhow::Result<()> {
    let client = store::client::connect().await?;
    let namespace = &namespace.unwrap_or_else(|| client.default_namespace().to_owned());
    let names = match Api::<Terraform>::namespaced(client.clone(), namespace).get_opt(&name).await? {
        Some(object) => {
            let status = object.status.unwrap_or_default();
            let live = status.runs.current.into_iter().chain(status.runs.waiting).map(|run| run.name);
            let names: Vec<_> = live.chain(status.last_result.map(|result| result.run)).collect();
            ensure!(!names.is_empty(), "{name} has had no run: `kubectl get tf -n {namespace} {name}` tells why");
            names
        }
        None => vec![name.clone()],
    };
    for run_name in names {
        let run = Api::<TerraformRun>::namespaced(client.clone(), namespace).get_opt(&run_name).await?;
        let run = run.with_context(|| format!("namespace {namespace} has no Terraform or TerraformRun {run_name}"))?;
        let log = store::read_log(&Api::namespaced(client.clone(), namespace), &run).await?;
        if !log.is_empty() {
            return super::print(&log);
        }
    }
    anyhow::bail!("{name} has no log yet: `kubectl get tf,tfrun -n {namespace}` tells why")
}
