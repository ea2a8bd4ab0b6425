//! Changes to an object's state that are made by a reviewed run: `nigari state mv`, `rm`, `import` and `untaint`.

use std::fmt;

use nigari_util::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{is_default, names::ObjectKey, run_ref::RunRef};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateOperation {
    /// What is done. `MoveOut` and `MoveIn` are the two halves of a move between objects.
    pub action: StateAction,
    /// The addresses in this object's state. Only `Remove` takes more than one.
    pub addresses: Vec<String>,
    /// For `Move`: the new address.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// For `MoveOut`, the destination. For `MoveIn`, the source.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other: Option<OtherObject>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StateAction {
    Move,
    Remove,
    Import,
    Untaint,
    MoveOut,
    MoveIn,
}

/// The other object of a move between two objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OtherObject {
    pub namespace: String,
    pub name: String,
    /// The address in that object's state.
    pub address: String,
    /// For `MoveIn`: the source's `MoveOut` run, whose UID identifies the move.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<RunRef>,
}

impl OtherObject {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.namespace, &self.name)
    }
}

impl StateOperation {
    /// The first address, which is the only one unless the action is `Remove`.
    pub fn address(&self) -> &str {
        self.addresses.first().map_or("", String::as_str)
    }

    /// Every address, also the new one and the other object's.
    pub fn all_addresses(&self) -> impl Iterator<Item = &String> {
        self.addresses.iter().chain(&self.to).chain(self.other.iter().map(|other| &other.address))
    }

    /// The operation with `change` made to each of [`Self::all_addresses`].
    pub fn map_addresses(mut self, change: impl Fn(&str) -> String) -> Self {
        let elsewhere = self.other.iter_mut().map(|other| &mut other.address);
        self.addresses.iter_mut().chain(&mut self.to).chain(elsewhere).for_each(|it| *it = change(it));
        self
    }

    /// The UID of the source's run, if this is the destination's half of a move.
    pub fn source_run(&self) -> Option<&str> {
        Some(&self.other.as_ref()?.run.as_ref()?.uid)
    }

    /// Whether this operation of `destination` adds exactly what `out`, an operation of `source`, removes.
    pub fn completes(&self, destination: &ObjectKey, out: &Self, source: &ObjectKey) -> bool {
        let names = |one: &Self, key: &ObjectKey, two: &Self| {
            one.other.as_ref().is_some_and(|other| other.key() == *key && other.address == two.address())
        };
        (self.action, out.action) == (StateAction::MoveIn, StateAction::MoveOut)
            && names(self, source, out)
            && names(out, destination, self)
    }
}

/// Such as `move a.b to a.c in state`.
impl fmt::Display for StateOperation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let addresses = text::list(&self.addresses);
        let other = self.other.as_ref().map(|it| format!("{} in the state of {}", it.address, it.key()));
        let target = other.as_ref().or(self.to.as_ref()).map_or("", String::as_str);
        match self.action {
            StateAction::Move => write!(formatter, "move {addresses} to {target} in state"),
            StateAction::Remove => write!(formatter, "remove {addresses} from state"),
            StateAction::Import => write!(formatter, "import {addresses} into state"),
            StateAction::Untaint => write!(formatter, "untaint {addresses} in state"),
            StateAction::MoveOut => write!(formatter, "move {addresses} to {target}"),
            StateAction::MoveIn => write!(formatter, "add {addresses} to state, from {target}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateOperationsStatus {
    /// The last request that was given a run, or was refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last: Option<LastRequest>,
    /// The last operation that may have written state. Until a full plan is applied or has no changes, every plan
    /// waits for approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreviewed: Option<String>,
    /// Moves that may have left resources in two states. No plan that changes them is applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unfinished_moves: Vec<UnfinishedMove>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastRequest {
    /// A digest of the annotation's value.
    pub digest: String,
    /// Absent if the annotation is invalid. The addresses of a refused request have no keys.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operation: Option<StateOperation>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<RunRef>,
    /// Why the request got no run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnfinishedMove {
    /// The UID of the source's run.
    pub id: String,
    /// The address in this object's state.
    pub address: String,
    pub other: OtherObject,
    /// What happened, and the command that is safe to run.
    pub message: String,
}
