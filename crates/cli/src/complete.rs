//! Completion: a script for `nigari`, and answers for `kubectl nigari`, which kubectl's own script asks for.

use std::{ffi::OsString, time::Duration};

use anyhow::Result;
use clap::{Arg, Command, FromArgMatches};
use kube::ResourceExt;
use nigari_api::{set::TerraformSet, terraform::Terraform};

use crate::{cluster::Flags, invocation};

/// The last line of an answer tells the shell whether to offer files too.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

pub fn script(shell: clap_complete::Shell, mut root: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "nigari", &mut script);
    crate::print(&script)
}

pub async fn for_kubectl(commands: Command) -> Result<()> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let begun = words.split_off(words.len().saturating_sub(1).max(1)).pop().unwrap_or_default();
    let (begun, last) = (begun.to_string_lossy(), words.last().cloned().unwrap_or_default());
    let mut root = commands.clone().ignore_errors(true);
    root.build();
    let command = words.iter().fold(&root, |command, word| command.find_subcommand(word).unwrap_or(command));
    let flags = || command.get_arguments().filter(|flag| !flag.is_hide_set());
    let spellings = |flag: &Arg| {
        flag.get_long()
            .map(|long| format!("--{long}"))
            .into_iter()
            .chain(flag.get_short().map(|short| format!("-{short}")))
    };
    let wants_value = flags().find(|flag| flag.get_action().takes_values() && spellings(flag).any(|it| last == *it));
    let mut choices: Vec<String> = match wants_value {
        Some(flag) => flag.get_possible_values().iter().map(|value| value.get_name().into()).collect(),
        None if begun.starts_with('-') => flags().flat_map(spellings).collect(),
        None if command.has_subcommands() => {
            command.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name().into()).collect()
        }
        None if command.get_positionals().any(|it| it.get_id().as_str().starts_with("name")) => {
            let found = tokio::time::timeout(RELEASE_TIMEOUT, object_names(commands, words.clone())).await;
            found.ok().and_then(Result::ok).unwrap_or_default()
        }
        None => Vec::new(),
    };
    choices.retain(|choice| choice.starts_with(&*begun));
    let is_file = wants_value.and_then(Arg::get_value_names).is_some_and(|names| names.iter().any(|it| it == "FILE"));
    choices.push(if is_file { WITH_FILES } else { WITHOUT_FILES }.into());
    crate::print((choices.join("\n") + "\n").as_bytes())
}

async fn object_names(commands: Command, words: Vec<OsString>) -> Result<Vec<String>> {
    let matches = commands.ignore_errors(true).try_get_matches_from(invocation::command_first(words))?;
    Flags::from_arg_matches(&matches)?
        .with(async |cluster| {
            let objects =
                cluster.client.api::<Terraform>(&cluster.namespace).list_metadata(&Default::default()).await?;
            let sets = cluster.client.api::<TerraformSet>(&cluster.namespace).list_metadata(&Default::default()).await;
            Ok(objects
                .iter()
                .map(ResourceExt::name_any)
                .chain(sets.iter().flatten().map(ResourceExt::name_any))
                .collect())
        })
        .await
}
