//! Parsers for what the engine prints and writes: its JSON stream, plans, state, and lock files.

pub mod apply_record;
pub mod diff;
pub mod lock;
pub mod lock_file;
pub mod new_secrets;
pub mod plan_json;
pub mod redact;
pub mod registries;
pub mod state_file;
pub mod stream;
pub mod terragrunt_log;
