//! The benchmarks. Each figure stands beside its baseline from the same run. An argument picks some by name.

mod console;
mod inits;
mod measure;
mod memory;
mod pull_requests;
mod ready;

fn main() {
    let benchmarks: [(&str, fn()); 6] = [
        ("ready", ready::run),
        ("comment", pull_requests::push_to_comment),
        ("idle", pull_requests::idle_cost),
        ("memory", memory::run),
        ("console", console::run),
        ("inits", inits::run),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    for (_, run) in benchmarks.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        run();
    }
}
