//! A reference to a run. The UID distinguishes the run from a later run with the same name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunRef {
    pub name: String,
    pub uid: String,
}
