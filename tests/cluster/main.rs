//! Tests of nigari as it is deployed in the sandbox. Run them with `cargo xtask test`.

mod sandbox;
