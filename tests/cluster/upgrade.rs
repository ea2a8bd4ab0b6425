//! What the last release stored works under this build.
