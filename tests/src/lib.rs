//! The harness of the API tests, the cluster tests and the benchmarks.
//! It knows nigari only as a user does: through Kubernetes and Git.
//!
//! ```text
//! let test = Test::start();
//! let repo = test.repo(&[("main.tf", &module::output("one"))]);
//! let app = test.terraform("app", &repo, json!({"approvePlan": "auto"}));
//! app.wait_applied(&repo.head());
//! assert_eq!(app.outputs()["value"], "one");
//! ```
//!
//! Everything here panics on failure. A test that panics prints its namespace and the controller's log.

mod approval;
pub mod argo_cd;
mod bare_pod;
mod browser;
pub mod chart;
mod cli;
pub mod console;
mod engine;
pub mod faults;
pub mod flux;
pub mod forge;
mod gate;
mod gitea;
mod http;
pub mod kube;
pub mod module;
pub mod monitoring;
pub mod moto;
mod object;
pub mod process;
pub mod prometheus;
pub mod registry;
mod report;
pub mod sandbox;
pub mod server;
mod terraform;
mod test;
pub mod upgrade;
mod wait;
mod watch;

pub use approval::APPROVER;
pub use bare_pod::bare_pod;
pub use browser::Browser;
pub use cli::{Running, nigari};
pub use engine::{Engine, Laptop};
pub use gate::Gate;
pub use gitea::Repo;
pub use kube::{Api, Kind};
pub use object::{Object, merged};
pub use serde_json::{Value, json};
pub use terraform::Terraform;
pub use test::Test;
pub use wait::{ensure, wait_as_benchmark, wait_for};
pub use watch::{Change, Watch};

/// Asserts that some text contains each of the other arguments.
#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text: String = $text.to_string();
        $(assert!(text.contains($part), "expected {:?} in:\n{text}", $part);)+
    }};
}
