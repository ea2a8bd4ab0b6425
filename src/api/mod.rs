//! The resource types, and their validated forms.

pub mod duration;
pub mod git;
pub mod names;
