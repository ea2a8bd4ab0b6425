//! `nigari tree`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use nigari_api::{names::ObjectKey, set::TerraformSet, terraform::Terraform};
use nigari_client::rollout;
use nigari_model::spec::settings;

use crate::{
    cluster::Cluster,
    selection::{self, Selection},
    subjects::Subjects,
    view::{self, Cell, DIM, Page, plain, words},
};

#[derive(clap::Args)]
pub struct Options {
    /// Shows only this object or set, what it depends on, and what depends on it.
    name: Option<String>,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(cluster: &Cluster, Options { name, selection }: Options) -> Result<()> {
    let objects: Vec<Terraform> = selection::typed(selection.list::<Terraform>(cluster).await?);
    let mut graph = Graph::of(&objects, &cluster.sets_of(&objects, selection.all_namespaces).await);
    if let Some(name) = name {
        let named = Subjects::named(vec![name]).objects(cluster).await?;
        graph.keep_relatives_of(&Vec::from_iter(named.iter().map(|it| ObjectKey::of(&it.item.metadata))));
    }
    if graph.nodes.is_empty() {
        view::note(selection.none_found(cluster, "Terraform objects"));
    }
    let current_namespace = Some(cluster.namespace.as_str()).filter(|_| !selection.all_namespaces);
    Page::default().table("", &[], graph.rows(current_namespace)).show()
}

#[derive(Default)]
struct Graph {
    nodes: BTreeMap<ObjectKey, Cell>,
    /// Parent, then dependant.
    edges: BTreeSet<(ObjectKey, ObjectKey)>,
}

impl Graph {
    fn of(objects: &[Terraform], sets: &[TerraformSet]) -> Self {
        let mut graph = Self::default();
        for object in objects {
            let key = ObjectKey::of(&object.metadata);
            for parent in settings::parents(&key.namespace, &object.spec) {
                graph.nodes.entry(parent.clone()).or_insert((DIM, "Not found here".into()));
                graph.edges.insert((parent, key.clone()));
            }
            graph.nodes.insert(key, words::status_word(rollout::situation_in(object, sets).status_word));
        }
        graph
    }

    fn keep_relatives_of(&mut self, keys: &[ObjectKey]) {
        let reach = |edges: Vec<(&ObjectKey, &ObjectKey)>| {
            let (mut found, mut open) = (BTreeSet::new(), keys.to_vec());
            while let Some(next) = open.pop() {
                if found.insert(next.clone()) {
                    open.extend(edges.iter().filter(|(from, _)| **from == next).map(|(_, to)| (*to).clone()));
                }
            }
            found
        };
        let down = reach(self.edges.iter().map(|(parent, child)| (parent, child)).collect());
        let kept = &down | &reach(self.edges.iter().map(|(parent, child)| (child, parent)).collect());
        self.nodes.retain(|key, _| kept.contains(key));
        self.edges.retain(|(parent, child)| kept.contains(parent) && kept.contains(child));
    }

    /// Each object is listed under the objects that it depends on. Names in `current_namespace` are shown without the
    /// namespace.
    fn rows(&self, current_namespace: Option<&str>) -> Vec<Vec<Cell>> {
        let (mut rows, mut shown) = (Vec::new(), BTreeSet::new());
        let dependants = BTreeSet::from_iter(self.edges.iter().map(|(_, child)| child));
        // A cycle has no root, so whatever is left after the roots starts a tree too.
        for root in self.nodes.keys().filter(|key| !dependants.contains(key)).chain(self.nodes.keys()) {
            let mut open = Vec::from_iter((!shown.contains(root)).then(|| (root, String::new(), String::new())));
            while let Some((key, branch, stem)) = open.pop() {
                let name = if current_namespace == Some(&key.namespace) { key.name.clone() } else { key.to_string() };
                if !shown.insert(key) {
                    rows.push(vec![plain(branch + &name), (DIM, "See above".into())]);
                    continue;
                }
                rows.push(vec![plain(branch + &name), self.nodes[key].clone()]);
                let children = self.edges.iter().filter(|(parent, _)| parent == key);
                for (from_end, (_, child)) in children.rev().enumerate() {
                    let (fork, trunk) = if from_end == 0 { ("└── ", "    ") } else { ("├── ", "│   ") };
                    open.push((child, format!("{stem}{fork}"), format!("{stem}{trunk}")));
                }
            }
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nigari_api::terraform::{DependsOn, TerraformSpec};

    #[test]
    fn diamonds_cycles_and_missing_parents_are_each_drawn_once() {
        let objects = [("b", "a"), ("c", "a"), ("d", "b c"), ("x", "y"), ("y", "x")].map(|(name, parents)| {
            let depends_on = parents.split(' ').map(|name| DependsOn { name: name.into(), namespace: None }).collect();
            Terraform::new(name, TerraformSpec { depends_on, ..Default::default() })
        });
        let mut graph = Graph::of(&objects, &[]);
        let names = |graph: &Graph| Vec::from_iter(graph.rows(Some("")).into_iter().map(|mut row| row.remove(0).1));
        assert_eq!(names(&graph), ["a", "├── b", "│   └── d", "└── c", "    └── d", "x", "└── y", "    └── x"]);
        graph.keep_relatives_of(&[ObjectKey::new("", "c")]);
        assert_eq!(names(&graph), ["a", "└── c", "    └── d"]);
    }
}
