//! Checking an operation against a state, and listing what it changed there.

use nigari_api::{
    conditions::Problem,
    plan::{Change, ChangeAction},
    reason::Reason,
    state_operation::{StateAction, StateOperation},
};
use nigari_model::address;
use nigari_util::text;

use super::FAILED;
use crate::formats::state_file::Listing;

/// The engines accept some of these mistakes in silence, such as one wrong address among several to remove.
pub fn check(operation: &StateOperation, state: &Listing) -> Result<(), Problem> {
    let has = |scope: &str| state.keys().any(|it| address::covers(scope, it));
    let (present, free) = match operation.action {
        StateAction::Move | StateAction::Remove | StateAction::Untaint | StateAction::MoveOut => {
            (&operation.addresses[..], operation.to.as_deref())
        }
        StateAction::Import | StateAction::MoveIn => (&[][..], Some(operation.address())),
    };
    if let Some(missing) = present.iter().find(|scope| !has(scope)) {
        let mut known = Vec::from_iter(state.keys());
        let shared = |it: &String| it.chars().zip(missing.chars()).take_while(|(a, b)| a == b).count();
        known.sort_by_key(|it| std::cmp::Reverse(shared(it)));
        let known = if known.is_empty() { "It is empty".into() } else { format!("It has {}", text::list(known)) };
        let message = format!("{missing} matches nothing in the state, so nothing was changed. {known}");
        return Err(Problem::new(Reason::AddressNotFound, message));
    }
    // An instance can take the place of its own resource, as when `count` is removed.
    let stays = |it: &&String| !present.iter().any(|scope| address::covers(scope, it));
    if let Some(taken) = free.and_then(|scope| state.keys().filter(stays).find(|it| address::covers(scope, it))) {
        let advice = "Choose another address, or first move or remove what is there";
        return Err(Problem::new(FAILED, format!("The state has {taken} already, so nothing was changed. {advice}")));
    }
    let address = operation.address();
    match (operation.action, state.get(address)) {
        (StateAction::Untaint, None) => {
            Err(Problem::new(FAILED, format!("{address} is not one instance: add its key, as in {address}[0]")))
        }
        (StateAction::Untaint, Some(instance)) if !instance.is_tainted => {
            Err(Problem::new(FAILED, format!("{address} is not tainted, so nothing was changed")))
        }
        _ => Ok(()),
    }
}

/// The changes come from the two states, and not from the request, so that they are what will be written.
pub fn between(operation: &StateOperation, before: &Listing, after: &Listing) -> Vec<Change> {
    let mut removed = Vec::from_iter(before.keys().filter(|it| !after.contains_key(*it)));
    let mut changes = Vec::new();
    for (address, instance) in after.iter().filter(|(address, instance)| before.get(*address) != Some(instance)) {
        let change = |action| Change::new(address, &instance.kind, action);
        let target = operation.to.as_deref().unwrap_or(operation.address());
        let rest = address.strip_prefix(target).unwrap_or_default();
        changes.push(match (operation.action, &operation.other) {
            _ if before.contains_key(address) => change(ChangeAction::Update),
            (StateAction::Move, _) => {
                let from = format!("{}{rest}", operation.address());
                removed.retain(|it| **it != from);
                Change { moved_from: Some(from), ..change(ChangeAction::Move) }
            }
            (StateAction::MoveIn, Some(source)) => {
                let from = format!("{}{rest} in {}", source.address, source.key());
                Change { moved_from: Some(from), ..change(ChangeAction::Move) }
            }
            _ => change(ChangeAction::Import),
        });
    }
    let forgotten = before.iter().filter(|(address, _)| removed.binary_search(address).is_ok());
    changes.extend(forgotten.map(|(address, instance)| Change::new(address, &instance.kind, ChangeAction::Forget)));
    changes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::formats::state_file::ListedInstance;

    fn state(addresses: &[&str]) -> Listing {
        addresses.iter().map(|it| (it.to_string(), ListedInstance { kind: "a".into(), is_tainted: false })).collect()
    }

    fn operation(action: &str, addresses: &[&str], to: Option<&str>) -> StateOperation {
        serde_json::from_value(json!({"action": action, "addresses": addresses, "to": to})).unwrap()
    }

    #[test]
    fn a_mistake_is_named() {
        let state = state(&["a.one[0]", "a.two"]);
        let error = |action, addresses, to| check(&operation(action, addresses, to), &state).unwrap_err().message;
        assert!(error("Remove", &["a.one", "a.tw"], None).contains("a.tw matches nothing"));
        assert!(error("Move", &["a.two"], Some("a.one")).contains("has a.one[0] already"));
        assert!(error("Import", &["a.two"], None).contains("has a.two already"));
        assert!(error("Untaint", &["a.two"], None).contains("is not tainted"));
        assert!(error("Untaint", &["a.one"], None).contains("is not one instance"));
        assert_eq!(check(&operation("Move", &["a.one[0]"], Some("a.one")), &state), Ok(()));
    }

    #[test]
    fn each_moved_instance_is_listed_once() {
        let (before, after) = (state(&["a.old[0]", "a.old[1]", "a.x"]), state(&["a.new[0]", "a.new[1]", "a.x"]));
        let changes = between(&operation("Move", &["a.old"], Some("a.new")), &before, &after);
        let moves = Vec::from_iter(changes.iter().map(|it| (it.moved_from.as_deref(), it.address.as_str())));
        assert_eq!(moves, [(Some("a.old[0]"), "a.new[0]"), (Some("a.old[1]"), "a.new[1]")]);
    }
}
