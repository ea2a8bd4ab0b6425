//! nigari keeps infrastructure equal to the Terraform or OpenTofu code in Git.
//!
//! `docs/architecture.md` describes the modules and which may use which.

pub mod api;
pub mod source;
