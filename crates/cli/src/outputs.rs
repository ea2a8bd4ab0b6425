//! `nigari outputs`.

use std::{collections::BTreeMap, io::IsTerminal};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use nigari_api::{names, terraform::Terraform};
use nigari_client::controller::wire;
use nigari_model::outputs::{Output, Outputs, TYPE_SUFFIX};
use nigari_store::BlobKind;
use nigari_util::{gzip, text};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    subjects::{Chosen, Subjects},
    view::{self, BOLD, DIM, PLAIN, Page, format::Data},
};

#[derive(clap::Args)]
pub struct Options {
    /// The name of an object or a set.
    #[arg(required_unless_present = "selector", conflicts_with = "selector")]
    name: Option<String>,
    /// Chooses objects by label.
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// The name of one output. Only its value is printed.
    #[arg(value_name = "OUTPUT")]
    chosen: Option<String>,
    /// Prints sensitive values too.
    #[arg(long)]
    show_sensitive: bool,
    /// Prints the outputs as JSON or YAML.
    #[arg(short, long)]
    output: Option<Data>,
}

pub async fn run(cluster: &Cluster, options: Options) -> Result<()> {
    let Options { name, selector, chosen, show_sensitive, output: format } = options;
    let objects = match (name, &chosen) {
        (Some(name), Some(_)) => vec![Chosen { item: cluster.object(&name).await?, is_named: true }],
        (name, _) => Subjects { names: name.into_iter().collect(), selector }.objects(cluster).await?,
    };
    let is_single = Chosen::is_single(&objects);
    if let Some(format) = format.filter(|_| !is_single) {
        let mut all = BTreeMap::new();
        for Chosen { item, .. } in &objects {
            all.insert(item.name_any(), as_data(&read(cluster, item, show_sensitive).await?, show_sensitive));
        }
        return format.show(&all);
    }
    for (index, Chosen { item, .. }) in objects.into_iter().enumerate() {
        if !is_single {
            let mut page = Page::default();
            if index > 0 { page.end_line() } else { &mut page }.line(DIM, format!("# {}", item.name_any())).show()?;
        }
        of_object(cluster, item, chosen.clone(), show_sensitive, format).await?;
    }
    Ok(())
}

fn as_data(outputs: &Outputs, show_sensitive: bool) -> Value {
    let entry = |output: &Output| json!({"sensitive": output.sensitive, "value": (show_sensitive || !output.sensitive).then(|| value(output))});
    outputs.iter().map(|(name, output)| (name.clone(), entry(output))).collect()
}

async fn of_object(
    cluster: &Cluster,
    object: Terraform,
    chosen: Option<String>,
    show_sensitive: bool,
    format: Option<Data>,
) -> Result<()> {
    let name = object.name_any();
    let outputs = read(cluster, &object, show_sensitive).await?;
    object.status.iter().filter_map(|status| status.outputs_note()).for_each(view::note);
    let shown = |output: &Output| (show_sensitive || !output.sensitive).then(|| value(output));
    if let Some(chosen) = chosen {
        let known = if outputs.is_empty() { "none".into() } else { text::list(outputs.keys()) };
        let output = outputs.get(&chosen).with_context(|| format!("{name} has no output {chosen}. It has: {known}"))?;
        let value =
            shown(output).with_context(|| format!("{chosen} is sensitive: add --show-sensitive to print it"))?;
        return match format {
            Some(format) => format.show(&value),
            None if std::io::stdout().is_terminal() => Page::default().block("", PLAIN, &output.value).show(),
            None => crate::print(output.value.as_bytes()),
        };
    }
    if let Some(format) = format {
        return format.show(&as_data(&outputs, show_sensitive));
    }
    if outputs.is_empty() {
        view::note(format!("{name} has no outputs. They appear once it has applied."));
    }
    let mut page = Page::default();
    for (name, output) in &outputs {
        let (style, text) = shown(output).map_or((DIM, "(sensitive value)".into()), |value| (PLAIN, value.to_string()));
        page.put(BOLD, name).put(PLAIN, " = ").line(style, text);
    }
    page.show()
}

fn value(output: &Output) -> Value {
    let parsed = output.kind.as_ref().and_then(|_| serde_json::from_str(&output.value).ok());
    parsed.unwrap_or_else(|| output.value.as_str().into())
}

async fn read(cluster: &Cluster, object: &Terraform, needs_sensitive: bool) -> Result<Outputs> {
    let Some(blob) = object.status.as_ref().and_then(|status| status.outputs.as_ref()) else {
        return Ok(Outputs::new());
    };
    let controller_namespace = &cluster.flags.controller_namespace;
    let why = match nigari_store::read_blob(&cluster.client.api(controller_namespace), None, BlobKind::Outputs, blob)
        .await
    {
        // The parser's own message could quote a secret.
        Ok(packed) => return serde_json::from_slice(&gzip::unpack(&packed)?).ok().context("the outputs are damaged"),
        Err(error) if error.is_forbidden() && !needs_sensitive => {
            let path = wire::of_object(&object.namespace().unwrap_or_default(), &object.name_any(), "outputs");
            match cluster.controller.get(&path).await {
                Err(nigari_client::Error::Refused(why)) => why,
                outputs => return Ok(outputs?),
            }
        }
        Err(error) => error.refusal().map(str::to_owned).ok_or(error)?,
    };
    let target = object.spec.write_outputs_to_secret.as_ref().filter(|target| names::is_name(&target.name));
    ensure!(
        target.is_some(),
        "the outputs cannot be read in {controller_namespace} ({why}). Set spec.writeOutputsToSecret"
    );
    let name = target.map_or("", |target| &target.name);
    let secret = cluster.client.api::<Secret>(&object.namespace().unwrap_or_default()).get(name).await?;
    view::note(format!(
        "The record in {controller_namespace} cannot be read, so these are from the Secret {name}, and all count as sensitive."
    ));
    let data = nigari_store::plain(secret.data);
    let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
    let values = data.iter().filter(|(key, _)| !key.ends_with(TYPE_SUFFIX)).map(|(key, value)| {
        let kind = data.get(&format!("{key}{TYPE_SUFFIX}")).map(text);
        (key.clone(), Output { value: text(value), kind, sensitive: true })
    });
    Ok(values.collect())
}
