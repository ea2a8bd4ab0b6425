//! Real faults at chosen moments, judged by a ledger of what the modules really made.
//!
//! ```text
//! let remote = Remote::create(&test, "2s");
//! let mut subject = Subject::new(&test, &remote, "app", Engine::Tofu, Mode::Auto);
//! inflict(Fault::Killed, Lengths::BRIEF, &remote, &mut [(&mut subject, Moment::Apply)]);
//! subject.settle();
//! assert!(subject.violations.is_empty());
//! ```

mod admission;
mod cloud;
mod container;
mod inflict;
mod kinds;
mod ledger;
pub mod oracle;
mod outages;
mod readable;
mod remote;
mod state;
mod subject;

pub use container::Container;
pub use inflict::{Lengths, inflict};
pub use kinds::{Fault, Mode, Moment};
pub use outages::{ControllerKilled, wait_for_controllers};
pub use remote::Remote;
pub use subject::{Subject, prepare};
