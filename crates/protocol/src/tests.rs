//! `v1.json` has messages as the first release sends them. Runners of that release may still be running, so add to the
//! file, and change nothing in it.

use nigari_api::status::Created;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::*;

fn recorded() -> Value {
    serde_json::from_str(include_str!("v1.json")).unwrap()
}

fn has_all_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => old.iter().all(|(key, old)| has_all_of(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| has_all_of(new, old))
        }
        _ => new == old,
    }
}

/// Asserts that each recorded message still parses, also with a field from a later release, and is written back with
/// every field that it had.
fn assert_kept<T: Serialize + DeserializeOwned>(kind: &str) {
    for old in recorded()[kind].as_array().unwrap() {
        let mut later = old.clone();
        if let Some(fields) = later.as_object_mut().filter(|_| !["verdicts", "outcomes"].contains(&kind)) {
            fields.insert("fromALaterRelease".into(), json!(true));
        }
        let new = json!(serde_json::from_value::<T>(later).unwrap_or_else(|error| panic!("{kind}: {error}")));
        assert!(has_all_of(&new, old), "{old}\nis now\n{new}");
    }
}

#[test]
fn the_first_releases_messages_are_still_read_and_written() {
    assert_kept::<Bind>("binds");
    assert_kept::<Job>("jobs");
    assert_kept::<BlobRef>("savedPlans");
    assert_kept::<Report>("reports");
    assert_kept::<Outcome>("outcomes");
    assert_kept::<Instruction>("verdicts");
    assert_kept::<Created>("journalEntries");
    assert_kept::<Problem>("refusals");
}

#[test]
fn a_message_is_refused_without_a_field_whose_default_would_be_unsafe() {
    let without = |kind: &str, field: &str| {
        let mut message = recorded()[kind][0].take();
        message.as_object_mut().unwrap().remove(field).unwrap();
        message
    };
    assert!(serde_json::from_value::<Job>(without("jobs", "policies")).is_err());
    assert!(serde_json::from_value::<Report>(without("reports", "lostTrack")).is_err());
}

#[test]
fn the_first_releases_names_are_kept() {
    use route::*;
    let routes = [BIND, SOURCE, STATE, PLAN, READABLE_PLAN, LOG, JOURNAL, REPORT, INSTRUCTION];
    assert_eq!(json!(routes), recorded()["routes"]);
    assert_eq!(path("team", "app-1", BIND), "/v1/runs/team/app-1/bind");
    let names = [SEQUENCE_HEADER, REPLACES_HEADER, LEADER_ONLY_HEADER, AUDIENCE, CA_VARIABLE, TOKEN_FOLDER, TOKEN_FILE];
    assert_eq!(json!(names), recorded()["names"]);
}

#[test]
fn a_runner_of_the_first_release_is_not_taken_to_know_state_operations() {
    assert!(!serde_json::from_value::<Bind>(recorded()["binds"][0].take()).unwrap().knows_state_operations);
}
