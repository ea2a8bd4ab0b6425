//! What the API server says that it was asked, in its own metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use nigari_tests::{process, sandbox};

use crate::table::{Figure, Unit};

/// The requests of ServiceAccounts so far. In the sandbox, all but nigari use the administrator's token.
pub fn controller_requests() -> usize {
    let series = series("apiserver_flowcontrol_dispatched_requests_total");
    series.iter().filter(|(labels, _)| label(labels, "flow_schema") == "service-accounts").map(|it| it.1).sum()
}

/// Anyone's requests to write so far, by resource, whether or not they changed anything.
pub fn writes() -> BTreeMap<String, usize> {
    let mut writes = BTreeMap::new();
    for (labels, count) in series("apiserver_request_total") {
        if !["GET", "LIST", "WATCH", "CONNECT"].contains(&label(&labels, "verb")) {
            let resource = format!("{}/{}", label(&labels, "resource"), label(&labels, "subresource"));
            *writes.entry(resource.trim_end_matches('/').to_owned()).or_default() += count;
        }
    }
    writes
}

/// Its CPU time so far.
pub fn cpu() -> Duration {
    Duration::from_secs_f64(value("process_cpu_seconds_total"))
}

pub fn memory() -> Figure {
    Figure::new(Unit::Megabytes, [value("process_resident_memory_bytes") / 1e6])
}

/// The size of etcd's database, which is what counts towards its quota.
pub fn database_size() -> Figure {
    Figure::new(Unit::Megabytes, [series("apiserver_storage_size_bytes")[0].1 as f64 / 1e6])
}

/// The value of a metric that has no labels.
fn value(name: &str) -> f64 {
    let found = metrics().lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
    found.unwrap_or_else(|| panic!("the API server has no metric {name}"))
}

fn metrics() -> String {
    process::run(sandbox::program("kubectl").args(["get", "--raw", "/metrics"]))
}

/// The labels and value of each series of a metric.
fn series(name: &str) -> Vec<(String, usize)> {
    let metrics = metrics();
    let lines = metrics.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('{')?.rsplit_once("} "));
    let series = Vec::from_iter(lines.map(|(labels, value)| (labels.into(), value.parse::<f64>().unwrap() as usize)));
    assert!(!series.is_empty(), "the API server has no metric {name}");
    series
}

fn label<'a>(labels: &'a str, name: &str) -> &'a str {
    let value = labels.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    value.unwrap_or_default().trim_matches('"')
}
