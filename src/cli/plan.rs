//! `nigari plan`.

use anyhow::Context;
use kube::Api;

use crate::{
    api::{gzip, run::TerraformRun},
    store::{self, BlobKind},
};

#[derive(clap::Args)]
pub struct Options {
    /// The name of the preview's TerraformRun, as the comment gives it.
    run: String,
    /// Its namespace. The default is the kubeconfig's.
    #[arg(short, long)]
    namespace: Option<String>,
}

pub async fn run(Options { run: name, namespace }: Options) -> anyhow::Result<()> {
    let client = store::client::connect().await?;
    let namespace = &namespace.unwrap_or_else(|| client.default_namespace().to_owned());
    let run = Api::<TerraformRun>::namespaced(client.clone(), namespace).get_opt(&name).await?;
    let run = run.with_context(|| {
        format!(
            "namespace {namespace} has no TerraformRun {name}: a preview goes when it is replaced, merged or closed"
        )
    })?;
    let text = run.state().plan_text.as_ref().with_context(|| {
        format!(
            "{name} has no plan text, which only a preview with changes has: try `nigari logs {name} -n {namespace}`"
        )
    })?;
    let packed = store::read_blob(&Api::namespaced(client, namespace), BlobKind::PlanText, text).await?;
    super::print(&gzip::unpack(&packed)?)
}
