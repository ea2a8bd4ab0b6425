//! The keys of Secrets and ConfigMaps that a run's inputs were read from. They tell an input that has vanished from one
//! that an edit of the spec dropped.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use super::{settings::VariableSource, terraform::VarsKind};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InputKey {
    pub kind: VarsKind,
    pub name: String,
    pub key: String,
}

impl fmt::Display for InputKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the key {} of the {:?} {}", self.key, self.kind, self.name)
    }
}

impl VariableSource {
    pub fn reads(&self, input: &InputKey) -> bool {
        (self.kind, &self.name) == (input.kind, &input.name)
            && (self.keys.is_empty() || self.keys.iter().any(|key| key.from == input.key))
    }
}

/// What a spec names, and which of that exists.
#[derive(Default)]
pub struct InputKeys {
    pub named: Vec<VariableSource>,
    pub found: BTreeSet<InputKey>,
}
