//! What the controller and `nigari teardown` agree on.

/// Why a plan waits when nothing but the teardown makes it wait. The command approves no plan that gives another reason.
pub const ONLY_REASON_TO_WAIT: &str =
    "It waits for a person, because it is part of a teardown. `nigari teardown` continues that.";
