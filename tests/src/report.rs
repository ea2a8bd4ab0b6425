//! What a failed test prints, so that the cause can be found after the sandbox has gone.

use crate::{Api, Kind, kube};

pub fn print(namespace: &str) {
    let list = |kind| Api::namespaced(kind, namespace).list();
    println!("\n======== namespace {namespace}");
    for object in list(Kind::TERRAFORM) {
        println!("\n-- Terraform {}, generation {}", object.name(), object["metadata"]["generation"]);
        println!("spec: {:.2000}\nstatus: {:.5000}", object["spec"].to_string(), object["status"].to_string());
    }
    for set in list(Kind::SET) {
        println!("\n-- TerraformSet {}\nstatus: {:.5000}", set.name(), set["status"].to_string());
    }
    println!("\n-- runs");
    for run in list(Kind::RUN) {
        println!("{} {} {}: {:.500}", run.name(), run.text("/spec/trigger"), run.phase(), run.text("/status/message"));
    }
    println!("\n-- events");
    let mut events = list(Kind::EVENT);
    events.retain(|event| !["Scheduled", "Pulled", "Created", "Started"].contains(&event.text("/reason")));
    events.sort_by_key(|event| event.text("/metadata/resourceVersion").parse::<u64>().ok());
    for event in &events[events.len().saturating_sub(30)..] {
        println!("{} {}: {:.500}", event.text("/involvedObject/name"), event.text("/reason"), event.text("/message"));
    }
    for pod in list(Kind::POD) {
        println!("\n-- pod {} {} {}", pod.name(), pod.phase(), pod["status"]["containerStatuses"][0]["state"]);
        println!("{:.5000}", kube::pod_log(namespace, pod.name(), 25));
    }
    println!("\n-- controller, on this namespace or in trouble");
    let log = kube::controller_log(5000);
    let is_relevant = |line: &&str| [namespace, "ERROR", "panicked"].iter().any(|word| line.contains(word));
    let lines: Vec<_> = log.lines().filter(is_relevant).collect();
    println!("{}", lines[lines.len().saturating_sub(40)..].join("\n"));
}
