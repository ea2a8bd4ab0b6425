//! `list` and `show` for someone who may not read Secrets, and `show` for a backend of the user's own. The controller
//! gives what the console shows.

use anyhow::{Result, ensure};
use nigari_client::controller::wire::{self, StateView};
use nigari_model::spec::backend;

use super::{Choice, Command, read};
use crate::{cluster::Cluster, explain, view::PLAIN, view::Page};

pub enum Question {
    Versions(String),
    Addresses(String),
}

impl Question {
    /// `None` if only the Secrets can answer the command.
    pub fn of(command: &Command) -> Option<Self> {
        match command {
            Command::List { name: Some(name) } => Some(Self::Versions(name.clone())),
            Command::Show(Choice { name, version: None, last: false }) => Some(Self::Addresses(name.clone())),
            _ => None,
        }
    }

    pub async fn ask(self, cluster: &Cluster) -> Result<()> {
        let (Self::Versions(name) | Self::Addresses(name)) = &self;
        let object = cluster.object(name).await?;
        let own_backend = backend::state_name(name, &object.spec).own_backend;
        let view: StateView = cluster.controller.get(&wire::of_object(&cluster.namespace, name, "state")).await?;
        let text = match &self {
            Self::Versions(_) => {
                ensure!(!view.versions.is_empty(), "no version of {name}'s state is kept");
                read::version_table(view.versions)
            }
            Self::Addresses(_) => {
                let is_listed = object.status.is_some_and(|status| status.resources.is_some());
                ensure!(is_listed || !own_backend, read::InOwnBackend(name.clone()));
                let from = if own_backend { "From:      a backend of its own, as the last run saw it\n" } else { "" };
                let lines = String::from_iter(view.addresses.iter().map(|address| format!("  {address}\n")));
                format!("{from}Resources: {}\n{lines}", view.addresses.len())
            }
        };
        Page::default().block("", PLAIN, text).show()
    }
}

/// Whether the controller may know what the caller could not read.
pub fn may_answer(error: &anyhow::Error) -> bool {
    error.is::<read::InOwnBackend>()
        || error.chain().find_map(explain::kube_error).is_some_and(nigari_store::is_forbidden)
}
