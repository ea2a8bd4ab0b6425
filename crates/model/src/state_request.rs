//! A request for a state operation. It goes in an annotation, which the controller removes once it has answered.

use kube_core::ResourceExt;
use nigari_api::{
    annotations::STATE_OPERATION_ANNOTATION,
    is_default,
    names::{self, ObjectKey},
    state_operation::{StateAction, StateOperation},
    terraform::Terraform,
};
use nigari_util::digest;
use serde::{Deserialize, Serialize};

use crate::{address, mask::Masker};

const MOST_ADDRESSES: usize = 50;
const LONGEST_ADDRESS: usize = 400;
const LONGEST_IMPORT_ID: usize = 16 << 10;

/// The id to import can be a secret, so the type has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StateRequest {
    /// Any text that distinguishes this request from the previous request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: String,
    pub operation: StateOperation,
    #[serde(default, skip_serializing_if = "is_default")]
    pub import_id: Option<String>,
}

/// The annotation, without the id to import.
#[derive(Clone, Debug, PartialEq)]
pub struct Annotated {
    pub digest: String,
    /// The error says why the annotation is invalid.
    pub operation: Result<StateOperation, String>,
}

impl Annotated {
    pub fn of(object: &Terraform) -> Option<Self> {
        let text = object.annotations().get(STATE_OPERATION_ANNOTATION)?;
        let request = StateRequest::parse(text, &ObjectKey::of(&object.metadata));
        Some(Self { digest: digest_of(text), operation: request.map(|request| request.operation) })
    }
}

/// Masks the keys in the addresses, also a key whose quotes a shell has removed.
pub fn masked(operation: &StateOperation, masker: &Masker) -> StateOperation {
    let is_index = |key: &str| key.trim_matches(['[', ']']).parse::<u32>().is_ok();
    let mask = |key: &str| if is_index(key) { key.into() } else { masker.mask(key) };
    operation.clone().map_addresses(|it| address::map_keys(it, mask))
}

/// The digest by which the status identifies the request with this text.
pub fn digest_of(text: &str) -> String {
    digest::sha256(text)[..16].to_owned()
}

impl StateRequest {
    /// `None` also if the annotation is invalid.
    pub fn of(object: &Terraform) -> Option<Self> {
        Self::parse(object.annotations().get(STATE_OPERATION_ANNOTATION)?, &ObjectKey::of(&object.metadata)).ok()
    }

    fn parse(text: &str, object: &ObjectKey) -> Result<Self, String> {
        let unusable = |why| format!("The annotation {STATE_OPERATION_ANNOTATION} cannot be used: {why}");
        // The parser's own message could quote the id to import.
        let request: Self = serde_json::from_str(text).map_err(|error| {
            unusable(format!("it is not a request at column {}. `nigari state` writes one", error.column()))
        })?;
        request.validate(object).map_err(unusable)?;
        Ok(request)
    }

    pub fn validate(&self, object: &ObjectKey) -> Result<(), String> {
        let StateOperation { action, addresses, to, other } = &self.operation;
        let given = (to.is_some(), self.import_id.is_some(), other.as_ref().map(|other| other.run.is_some()));
        let (wanted, fields) = match action {
            StateAction::Move => ((true, false, None), "addresses and to"),
            StateAction::Remove | StateAction::Untaint => ((false, false, None), "addresses"),
            StateAction::Import => ((false, true, None), "addresses and importId"),
            StateAction::MoveOut => ((false, false, Some(false)), "addresses and other, without a run"),
            StateAction::MoveIn => ((false, false, Some(true)), "addresses and other, with a run"),
        };
        if given != wanted {
            return Err(format!("{action:?} takes exactly {fields}"));
        }
        let most = if *action == StateAction::Remove { MOST_ADDRESSES } else { 1 };
        if addresses.is_empty() || addresses.len() > most {
            return Err(format!("give at least one address, and at most {most}"));
        }
        self.operation.all_addresses().try_for_each(|address| check_address(address))?;
        if to.as_deref() == Some(self.operation.address()) {
            return Err("the two addresses are the same: give the new address second".into());
        }
        let is_usable = |id: &String| !id.is_empty() && id.len() <= LONGEST_IMPORT_ID && !id.contains('\0');
        if !self.import_id.as_ref().is_none_or(is_usable) {
            return Err("the id to import is empty or too long: the provider's documentation gives its form".into());
        }
        let Some(other) = other else { return Ok(()) };
        names::check("the other object's namespace", &other.namespace)?;
        names::check("the other object's name", &other.name)?;
        other.run.iter().try_for_each(|run| names::check("the other object's run", &run.name))?;
        match other.key() == *object {
            true => Err("the two objects are the same: to rename a resource, name no other object".into()),
            false => Ok(()),
        }
    }
}

/// The engine checks the rest. An address that passes cannot be taken for an option.
fn check_address(text: &str) -> Result<(), String> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
    };
    let plain = address::without_keys(text);
    let is_plain = text.len() <= LONGEST_ADDRESS && !text.starts_with('[') && !text.contains(char::is_control);
    if is_plain && plain.contains('.') && plain.split('.').all(is_name) {
        return Ok(());
    }
    // A key can be a secret.
    let shown = text.split_once('[').map_or(text.into(), |(code, _)| format!("{code}[...]"));
    Err(format!(
        "{:?} is not an address: write one such as aws_s3_bucket.logs, module.network or 'aws_subnet.private[\"a\"]'",
        nigari_util::text::clip(&shown, 100)
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn error(request: Value) -> Option<String> {
        StateRequest::parse(&request.to_string(), &ObjectKey::new("team", "app")).err()
    }

    #[test]
    fn a_request_is_refused_with_its_cause() {
        let remove = |address: &str| error(json!({"operation": {"action": "Remove", "addresses": [address]}}));
        assert_eq!(remove(r#"module.a["x y"].b.c[0]"#), None);
        for address in ["-state=a.b", "", "bucket", "a.b ", "[0]a.b"] {
            assert!(remove(address).unwrap().contains("is not an address"), "{address}");
        }
        let moved = error(json!({"operation": {"action": "Move", "addresses": ["a.b"]}}));
        assert!(moved.unwrap().contains("takes exactly addresses and to"));
        let other = json!({"namespace": "team", "name": "app", "address": "a.b"});
        let moved = error(json!({"operation": {"action": "MoveOut", "addresses": ["a.b"], "other": other}}));
        assert!(moved.unwrap().contains("the two objects are the same"));
    }

    #[test]
    fn a_secret_key_is_masked_and_is_not_quoted_in_an_error() {
        let addresses = [r#"a.b["hunter2"]"#, "a.b[hunter2]", "module.m[7].a.hunter2"];
        let operation = serde_json::from_value(json!({"action": "Remove", "addresses": addresses})).unwrap();
        let shown = masked(&operation, &Masker::of(["hunter2", "7"])).addresses;
        assert_eq!(shown, [r#"a.b["***"]"#, "a.b[***]", "module.m[7].a.hunter2"]);
        let refused = error(json!({"operation": {"action": "Remove", "addresses": [r#"b["hunter2"]"#]}})).unwrap();
        assert!(refused.contains("b[...]") && !refused.contains("hunter2"));
    }

    #[test]
    fn an_error_does_not_quote_the_id_to_import() {
        assert!(!error(json!({"operation": "hunter2"})).unwrap().contains("hunter2"));
    }
}
