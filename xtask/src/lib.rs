//! The commands of `cargo xtask`.
#![cfg(target_os = "linux")]

mod api_server;
mod boundaries;
mod cargo;
mod clusters;
mod cycles;
mod demo;
mod deploy;
mod image;
mod lint;
mod manifests;
mod own_images;
mod package;
mod paths;
mod process;
mod release;
mod sample;
mod sandbox;
mod suite;
mod tools;
mod upgrade;

use anyhow::Result;
use clap::Parser;

use crate::cargo::Profile;
use crate::sandbox::{Lifetime, Sandbox};

/// Builds, tests and demonstrates nigari
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Boot the sandbox, install nigari, run an example, and leave it all up
    Demo(Profile),
    /// Only boot the sandbox: Kubernetes and Gitea
    Up,
    /// Rebuild nigari and roll it out in the sandbox that is up
    Deploy(Profile),
    /// Print the sandbox's settings, for `eval "$(cargo xtask env)"`
    Env,
    /// Remove the sandbox and all that it started
    Down,
    /// Run only the static checks
    Lint,
    /// Print the modules that import each other in a circle
    Cycles,
    /// Check the dependencies against RustSec's advisories, which needs the network
    Advisories,
    /// Run the static checks, the unit tests, the API tests, and the cluster tests in a sandbox of their own
    Test {
        /// Run only the API tests, against an API server of their own. This needs no root
        #[arg(long, conflicts_with = "here")]
        api: bool,
        /// Run only the cluster tests, against what is deployed in the sandbox that is up
        #[arg(long)]
        here: bool,
        /// Also run the cluster tests that CI has no time for
        #[arg(long, conflicts_with = "api")]
        all: bool,
        /// Run only tests whose names contain one of these, and no static checks
        filters: Vec<String>,
    },
    /// Run the main stories in sandboxes that resemble other clusters
    Clusters {
        /// Run only these
        variants: Vec<sandbox::variant::Variant>,
    },
    /// Run the benchmarks on an optimised build, in a sandbox of their own
    Bench {
        /// Measure what is deployed in the sandbox that is up
        #[arg(long)]
        here: bool,
        /// Run only these: ready, hundred, aws, resources, checkpoints, inits, comment, idle, memory, console, find,
        /// fleet, fleet10k, shards
        names: Vec<String>,
    },
    /// Run many objects through seeded faults, in a sandbox of their own, and check that nothing is lost
    Soak(suite::Soak),
    /// Install the last release in a sandbox of its own, and upgrade it to this checkout during an apply
    Upgrade(upgrade::Options),
    /// Build the image that serves as controller and runner
    Image {
        /// Publish it as REGISTRY/nigari:VERSION
        #[arg(long, value_name = "REGISTRY")]
        push: Option<String>,
        /// Allow a registry without trusted TLS
        #[arg(long, requires = "push")]
        insecure: bool,
        /// Skip optimisation, for a quick try
        #[arg(long)]
        debug: bool,
    },
    /// Build all that a release has into a folder. With a registry, push and sign it
    Release(release::Options),
    /// Push a release to a registry in an empty sandbox, and run the commands of docs/quick-start.md on it
    QuickStart(Profile),
    /// Check the program's types for the other systems and architectures of a release
    Platforms,
    /// Check that `cargo install` works from the packaged crates and from Git
    Package,
    /// Write crds/ and docs/api.md from the API types, and deploy/ from the chart
    Generate,
    /// Be the first process of a sandbox
    #[command(hide = true)]
    Node { name: String },
}

pub fn run() -> Result<()> {
    match Task::parse() {
        Task::Demo(profile) => demo::run(profile),
        Task::Up => {
            Sandbox::demo().ensure_up(Lifetime::UntilDown)?;
            println!("The sandbox is up. Install nigari in it with `cargo xtask deploy`.");
            Ok(())
        }
        Task::Deploy(profile) => {
            let sandbox = Sandbox::running_demo()?;
            deploy::deploy(&sandbox, &cargo::build_nigari(profile)?)
        }
        Task::Env => {
            print!("{}", Sandbox::running_demo()?.exports()?);
            Ok(())
        }
        Task::Down => Sandbox::remove_demo_and_leftovers(),
        Task::Lint => tools::install_for_tests().and_then(|()| lint::quick()).and_then(|()| lint::rust()),
        Task::Cycles => cycles::check(),
        Task::Advisories => tools::install_cargo_deny().and_then(|()| lint::advisories()),
        Task::Test { api: true, filters, .. } => suite::test_api(&filters),
        Task::Test { here: true, all, filters, .. } => suite::test_here(&filters, all),
        Task::Test { all, filters, .. } => suite::test(&filters, all),
        Task::Clusters { variants } => suite::test_clusters(&variants),
        Task::Bench { here, names } => suite::bench(here, &names),
        Task::Soak(options) => suite::soak(&options),
        Task::Upgrade(options) => upgrade::run(&options),
        Task::Image { push, insecure, debug } => image::publish(Profile { release: !debug }, push.as_deref(), insecure),
        Task::Release(options) => release::run(options),
        Task::QuickStart(profile) => release::quick_start::run(profile),
        Task::Platforms => lint::platforms(),
        Task::Package => package::check(),
        Task::Generate => {
            cargo::generate(&cargo::build_nigari(Profile::DEBUG)?)?;
            manifests::write()
        }
        Task::Node { name } => sandbox::node::run(&Sandbox::named(&name)),
    }
}
