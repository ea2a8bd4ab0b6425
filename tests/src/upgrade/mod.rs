//! Upgrades from the last release: a namespace with one of each thing that it stores, live or from a recording.

pub mod recording;
mod scenario;

pub use scenario::{NAMESPACE, Scenario};
