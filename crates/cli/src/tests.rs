//! tfctl's command lines, and flags in the places where kubectl takes them, mean the same to nigari.

use std::{path::Path, time::Duration};

use clap::Parser;
use nigari_api::flux::SourceKind;
use tracing::Level;

use crate::{
    Arguments, ClusterCommand, Command, NoExtraCommands, Show, cluster::Flags, invocation, state, view::format::Listing,
};

fn parse(line: &str) -> Arguments<NoExtraCommands> {
    let words = format!("nigari {line}").split(' ').map(Into::into).collect();
    Arguments::try_parse_from(invocation::command_first(words)).unwrap_or_else(|error| panic!("{line}: {error}"))
}

fn in_cluster(line: &str) -> (ClusterCommand, Flags) {
    let Arguments { command: Command::InCluster(command), flags } = parse(line) else { panic!("{line}") };
    (command, flags)
}

#[test]
fn flags_count_before_the_command_and_between_its_words() {
    let (ClusterCommand::Get(get), _) = in_cluster("-A -o wide -l a=b get") else { panic!() };
    assert!(get.names().is_empty() && get.selection.all_namespaces && get.output == Some(Listing::Wide));
    assert_eq!(get.selection.selector.as_deref(), Some("a=b"));

    let (ClusterCommand::Get(get), flags) = in_cluster("-owide --context=prod get app") else { panic!() };
    assert!(get.names() == ["app"] && !get.selection.all_namespaces && get.output == Some(Listing::Wide));
    assert_eq!(flags.context.as_deref(), Some("prod"));

    let (ClusterCommand::State(options), flags) = in_cluster("state -n team list") else { panic!() };
    assert!(matches!(options.command, state::Command::List { name: None }));
    assert_eq!(flags.namespace.as_deref(), Some("team"));
}

#[test]
fn get_get_names_one_object_and_an_object_can_still_be_called_get() {
    for (line, name) in [("get get app", "app"), ("get get", "get")] {
        let (ClusterCommand::Get(get), _) = in_cluster(line) else { panic!("{line}") };
        assert_eq!(get.names(), [name]);
    }
}

#[test]
fn tfctls_names_select_the_same_commands() {
    let (ClusterCommand::Show(Show::Plan(plan)), flags) = in_cluster("-n team show plan app") else { panic!() };
    assert_eq!((&*plan.subjects.names[0], flags.namespace.as_deref()), ("app", Some("team")));
    for line in ["break-the-glass app", "btg app"] {
        assert!(matches!(in_cluster(line).0, ClusterCommand::BreakGlass(options) if options.name == "app"), "{line}");
    }
    assert!(matches!(parse("install --version v1 --export").command, Command::Install(_)));
}

#[test]
fn create_takes_a_flux_source() {
    let line = "create app --source GitRepository/code --path ./a --interval 1m --export";
    let Command::Create(create) = parse(line).command else { panic!() };
    let source = create.source.unwrap();
    assert_eq!((&*create.name, source.kind, &*source.name), ("app", SourceKind::GitRepository, "code"));
    assert_eq!((create.path.as_deref(), create.interval, create.export), (Some("./a"), Duration::from_secs(60), true));
}

#[test]
fn all_means_every_namespace_unless_a_namespace_is_given() {
    for (line, is_everywhere) in
        [("suspend --all", true), ("resume -A", true), ("suspend --all -n team", false), ("resume app", false)]
    {
        let (ClusterCommand::Suspend(targets) | ClusterCommand::Resume(targets), flags) = in_cluster(line) else {
            panic!("{line}")
        };
        assert_eq!(targets.are_in_all_namespaces(&flags), is_everywhere, "{line}");
    }
}

#[test]
fn approve_takes_a_manifest_and_force_unlock_a_lock_id() {
    let (ClusterCommand::Approve(approve), _) = in_cluster("approve app -f app.yaml") else { panic!() };
    assert_eq!((&*approve.subjects.names[0], approve.filename.as_deref()), ("app", Some(Path::new("app.yaml"))));

    let (ClusterCommand::ForceUnlock(unlock), flags) = in_cluster("force-unlock app --lock-id 1 -n team") else {
        panic!()
    };
    assert_eq!(
        (&*unlock.name, unlock.lock_id.as_deref(), flags.namespace.as_deref()),
        ("app", Some("1"), Some("team"))
    );
}

#[test]
fn logs_are_a_runners_with_a_name_and_the_controllers_without() {
    let (ClusterCommand::Logs(logs), _) = in_cluster("logs --name app --runner -f --tail 5") else { panic!() };
    assert_eq!((logs.subject(), logs.follow, logs.tail), (Some("app"), true, Some(5)));

    let line = "logs --level error --since 5m -A --controller-namespace x";
    let (ClusterCommand::Logs(logs), flags) = in_cluster(line) else { panic!() };
    assert_eq!((logs.subject(), logs.level, logs.since), (None, Some(Level::ERROR), Some(Duration::from_secs(300))));
    assert_eq!(flags.controller_namespace, "x");
}
