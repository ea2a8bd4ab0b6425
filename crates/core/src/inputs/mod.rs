//! The inputs of a new run, and how they are compared with the inputs of earlier runs.

pub mod changed;
mod fingerprint;
pub mod identity;
pub mod template;
pub mod vanished;
