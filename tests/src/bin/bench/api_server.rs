//! What the API server says that it was asked, in its own metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use nigari_tests::{process, sandbox};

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
    let seconds = metrics().lines().find_map(|line| line.strip_prefix("process_cpu_seconds_total ")?.parse().ok());
    Duration::from_secs_f64(seconds.expect("the API server does not tell its CPU time"))
}

fn metrics() -> String {
    process::run(sandbox::program("kubectl").args(["get", "--raw", "/metrics"]))
}

/// The labels and value of each series of a counter.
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
