//! Comparing what really happened with what nigari says.

use std::collections::{HashMap, HashSet};

#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub address: String,
    pub id: String,
}

#[derive(Clone, Debug)]
pub enum Entry {
    Made {
        resource: Resource,
        plan: u32,
        pod: String,
    },
    Destroyed(String),
    /// A commit or a person asked for the end of what now exists at addresses that start with this.
    Asked(String),
    /// A plan found this id tainted in state. The engines destroy such a resource without running its provisioners.
    Tainted(String),
    /// A person found this id by its name in status, and dealt with it.
    AccountedFor(String),
}

/// An item of `status.possiblyCreated`.
pub struct Name {
    pub address: String,
    pub id: Option<String>,
}

#[derive(Debug, Default)]
pub struct Audit {
    /// What exists, and is in state.
    pub recorded: Vec<Resource>,
    /// What exists, and is only named in status.
    pub named: Vec<Resource>,
    pub violations: Vec<String>,
}

pub fn audit(entries: &[Entry], state: &[Resource], names: &[Name]) -> Audit {
    let mut audit = Audit::default();
    let (mut existing, mut tainted) = (Vec::<&Resource>::new(), HashSet::new());
    let (mut appliers, mut steps, mut asked) = (HashMap::new(), HashSet::new(), HashSet::new());
    for entry in entries {
        match entry {
            Entry::Made { resource, plan, pod } => {
                let address = &resource.address;
                if *appliers.entry(plan).or_insert(pod) != pod || !steps.insert((plan, address)) {
                    audit.violations.push(format!("plan {plan} was applied twice, the second time by {pod}"));
                }
                existing.retain(|old| old.address != *address || !tainted.contains(&old.id));
                if let Some(old) = existing.iter().find(|old| old.address == *address) {
                    audit.violations.push(format!("{address} was made again by {pod}, while {} exists", old.id));
                }
                existing.push(resource);
            }
            Entry::Asked(start) => {
                asked.extend(existing.iter().filter(|it| it.address.starts_with(start)).map(|it| &it.id));
            }
            Entry::Destroyed(id) => {
                let is_meant = asked.contains(id) || tainted.contains(id);
                if let Some(Resource { address, .. }) = existing.iter().find(|it| it.id == *id && !is_meant) {
                    audit.violations.push(format!("{address} ({id}) was destroyed, and nobody asked for that"));
                }
                existing.retain(|resource| resource.id != *id);
            }
            Entry::AccountedFor(id) => existing.retain(|resource| resource.id != *id),
            Entry::Tainted(id) => drop(tainted.insert(id)),
        }
    }
    for resource @ Resource { address, id } in existing {
        if state.contains(resource) {
            audit.recorded.push(resource.clone());
        } else if names.iter().any(|name| name.address == *address && name.id.as_ref().is_none_or(|it| it == id)) {
            audit.named.push(resource.clone());
        } else if !tainted.contains(id) {
            audit.violations.push(format!("{address} ({id}) exists, and is neither in state nor named in status"));
        }
    }
    audit
}

/// Every value that a subject's module gets from a Secret starts with this. No test's namespace can have it in its name.
pub const PLANTED: &str = "Planted_Secret";

/// A violation for each of these `(place, text)` pairs that shows a planted secret.
pub fn leaks(texts: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    let leak = |(place, text): (String, String)| {
        let at = text.find(PLANTED)?;
        let around = &text[text.floor_char_boundary(at.saturating_sub(80))..at + PLANTED.len()];
        Some(format!("{place} shows a secret: {around:?}"))
    };
    texts.into_iter().filter_map(leak).collect()
}
