//! All that people can read about one object without the right to its variables or its state.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::ledger::Ledger;
use crate::{Api, Kind, Object, Terraform, kube};

/// Enough to reach back to the object's last check, while the other objects of a soak log too.
const CONTROLLER_LINES: usize = 400;

/// `(place, text)` pairs. Each pod's log is given once.
pub fn texts(app: &Terraform, ledger: &Ledger) -> Vec<(String, String)> {
    let (test, own) = (app.test, format!("nigari.dev/terraform={}", app.name));
    let whole = |kind: &str, objects: Vec<Object>| {
        Vec::from_iter(objects.into_iter().map(|object| (format!("{kind} {}", object.name()), object.0.to_string())))
    };
    let events = test.api(Kind::EVENT).text("GET", &format!("?fieldSelector=involvedObject.name={}", app.name), "");
    let stored = test.api(Kind::SECRET).labelled(&format!("{own},nigari.dev/blob+in+(log,diff,text)"));
    let stored =
        stored.iter().map(|secret| (secret.name().to_owned(), String::from_iter(secret.decoded().into_values())));

    let mut texts = whole("the object", Vec::from_iter(test.api(Kind::TERRAFORM).find(&app.name)));
    texts.extend(whole("the run", test.api(Kind::RUN).labelled(&own)));
    texts.push(("an Event".into(), events.unwrap()));
    texts.extend(stored);
    texts.push(("the controller's log".into(), kube::controller_log(CONTROLLER_LINES)));
    texts.append(&mut ledger.book().pod_logs);
    texts
}

/// A runner's pod is deleted as soon as its run ends, so its log is read while it is written.
pub fn follow_pod_log(namespace: &str, pod: &str, ledger: Arc<Ledger>) {
    let (pods, pod) = (Api::namespaced(Kind::POD, namespace), pod.to_owned());
    thread::spawn(move || {
        loop {
            match pods.text("GET", &format!("/{pod}/log?follow=true&container=tf-runner"), "") {
                Ok(log) => {
                    let mut book = ledger.book();
                    book.pod_logs_read += 1;
                    return book.pod_logs.push((format!("the log of pod {pod}"), log));
                }
                // The API server has yet to learn that the container runs.
                Err(refusal) if refusal.code == 400 => thread::sleep(Duration::from_millis(200)),
                Err(_) => return,
            }
        }
    });
}
