//! Previews of pull requests: an object's subscription to its repository, and a run for each pull request that affects it.
//! Local plans are previews too, of working copies.

pub mod changes;
pub mod local;
pub mod needs;
pub mod reconcile;
pub mod subject;
pub mod subscription;
pub mod trigger;
