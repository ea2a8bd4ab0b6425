//! `list` and `show` for someone who may not read Secrets. The controller gives them what the console shows.

use anyhow::{Result, ensure};
use nigari_client::controller::wire::{self, StateView};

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
        cluster.object(name).await?;
        let view: StateView = cluster.controller.get(&wire::of_object(&cluster.namespace, name, "state")).await?;
        let text = match &self {
            Self::Versions(_) => {
                ensure!(!view.versions.is_empty(), "no version of {name}'s state is kept");
                read::version_table(view.versions)
            }
            Self::Addresses(_) => {
                let lines = String::from_iter(view.addresses.iter().map(|address| format!("  {address}\n")));
                format!("Resources: {}\n{lines}", view.addresses.len())
            }
        };
        Page::default().block("", PLAIN, text).show()
    }
}

pub fn is_forbidden(error: &anyhow::Error) -> bool {
    error.chain().find_map(explain::kube_error).is_some_and(nigari_store::is_forbidden)
}
