//! The benchmarks. Each figure stands beside its baseline from the same run. An argument picks some by name.

mod api_server;
mod aws;
mod checkpoints;
mod commits;
mod console;
mod find;
mod fingerprint;
mod fleet;
mod hundred;
mod inits;
mod measure;
mod memory;
mod mould;
mod pull_requests;
mod ready;
mod replicas;
mod resources;
mod seed;
mod shards;
mod stored;
mod table;
mod timeline;

use std::process::ExitCode;

const BENCHMARKS: &[(&str, fn())] = &[
    ("ready", ready::run),
    ("hundred", hundred::run),
    ("aws", aws::run),
    ("resources", resources::run),
    ("checkpoints", checkpoints::run),
    ("inits", inits::run),
    ("comment", pull_requests::push_to_comment),
    ("idle", pull_requests::idle_cost),
    ("memory", memory::run),
    ("console", console::run),
    ("find", find::run),
    ("fleet", fleet::thousand),
    // Last, because it leaves its objects in a sandbox that is about to be removed.
    ("fleet10k", fleet::ten_thousand),
    (ONLY_BY_NAME, shards::run),
];
/// It takes about an hour, and needs a cluster with no other objects.
const ONLY_BY_NAME: &str = "shards";

fn main() -> ExitCode {
    let (wanted, names) = (Vec::from_iter(std::env::args().skip(1)), Vec::from_iter(BENCHMARKS.iter().map(|it| it.0)));
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("There is no benchmark {unknown:?}: choose from {}.", names.join(", "));
        return ExitCode::FAILURE;
    }
    nigari_tests::wait_as_benchmark();
    let is_wanted = |name: &str| (wanted.is_empty() && name != ONLY_BY_NAME) || wanted.iter().any(|it| it == name);
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| is_wanted(name)) {
        measure::wait_for_quiet_cluster();
        measure::step(&format!("All of {name}"), run);
    }
    ExitCode::SUCCESS
}
