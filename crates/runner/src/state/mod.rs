//! Terraform state: where the engine keeps it, reading it, and saving it through the gateway.

pub mod backend;
pub mod committed;
pub mod copy;
pub mod saver;
pub mod seen;
pub mod socket;
