//! `nigari find`.

use anyhow::Result;
use nigari_client::controller::wire::{self, FoundResource, FoundResources, ResourceQuery};
use nigari_model::resources::Pattern;

use crate::{
    cluster::Cluster,
    view::{self, DIM, Page, format::Data, plain},
};

#[derive(clap::Args)]
pub struct Options {
    /// Any part of a resource's address, type, id or ARN, in either case. `*` stands for any text.
    #[arg(value_parser = pattern)]
    pattern: String,
    /// Searches each namespace in which you have the right, even with -n. This is the default without -n.
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// The output format.
    #[arg(short, long)]
    output: Option<Data>,
}

fn pattern(text: &str) -> Result<String, String> {
    Pattern::new(text).map(|_| text.into())
}

pub async fn run(cluster: &Cluster, Options { pattern, all_namespaces, output }: Options) -> Result<()> {
    let query = ResourceQuery { namespace: cluster.flags.namespace.clone().filter(|_| !all_namespaces), pattern };
    let found: FoundResources = cluster.controller.query(wire::RESOURCES, &query).await?;
    match output {
        Some(format) => format.show(&found.resources)?,
        None if found.resources.is_empty() => {
            view::note(format!("No resource matches {}. Objects searched: {}.", query.pattern, found.searched));
        }
        None => table(&found.resources).show()?,
    }
    if found.omitted > 0 {
        view::note(format!("{} more resources match: give a longer pattern, or -n.", found.omitted));
    }
    found.note().into_iter().for_each(view::note);
    Ok(())
}

fn table(found: &[FoundResource]) -> Page {
    let row = |FoundResource { namespace, name, resource }: &FoundResource| {
        let id = if resource.id.is_empty() { (DIM, "-".into()) } else { plain(&resource.id) };
        vec![plain(namespace), plain(name), plain(&resource.address), id]
    };
    let mut page = Page::default();
    page.table("", &["NAMESPACE", "OBJECT", "ADDRESS", "ID"], found.iter().map(row).collect());
    page
}
