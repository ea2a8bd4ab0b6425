//! What remains once the objects are gone. Only state, its free lock, its copies and its record of secrets may.

use std::panic::{self, AssertUnwindSafe};

use nigari_tests::{Api, Kind, Object, Test, ensure, sandbox, wait_for};

use crate::figures::Figures;
use crate::schedule::Lane;

pub fn count(test: &Test, lanes: &[Lane], figures: &mut Figures) {
    if !test.api(Kind::TERRAFORM).list().is_empty() {
        return figures.violations.push("objects remain, so leftovers were not looked for".into());
    }
    let wait = || wait_for("the leftovers to go", || ensure(forbidden(test).is_empty(), "some remain"));
    // The controller collects in the background.
    if panic::catch_unwind(AssertUnwindSafe(wait)).is_err() {
        figures.violations.extend(forbidden(test).into_iter().map(|name| format!("{name} is left over")));
    }
    for member in lanes.iter().flat_map(|lane| &lane.members).filter(|member| member.destroys) {
        let name = &member.name;
        figures.destroyed_objects += 1;
        figures.empty_states += usize::from(test.api(Kind::SECRET).find(&format!("tfstate-default-{name}")).is_some());
        if !test.api(Kind::SECRET).labelled(&format!("nigari.dev/masked-for={name}")).is_empty() {
            figures.violations.push(format!("{name} was destroyed, and its record of secrets is left over"));
        }
        if !blobs(test, &format!("nigari.dev/terraform={name}")).is_empty() {
            figures.violations.push(format!("{name} was destroyed, and copies of its state are left over"));
        }
    }
}

fn forbidden(test: &Test) -> Vec<String> {
    let found: [(&str, Vec<Object>); 5] = [
        ("Pod", test.api(Kind::POD).list()),
        ("TerraformRun", test.api(Kind::RUN).list()),
        ("Lease", test.api(Kind::LEASE).list()),
        ("Secret", test.api(Kind::SECRET).labelled("!tfstate,!nigari.dev/masked-for")),
        ("the controller's Secret", blobs(test, "nigari.dev/blob!=state")),
    ];
    found.iter().flat_map(|(kind, all)| all.iter().map(move |object| format!("{kind} {}", object.name()))).collect()
}

fn blobs(test: &Test, selector: &str) -> Vec<Object> {
    let secrets = Api::namespaced(Kind::SECRET, sandbox::CONTROLLER_NAMESPACE);
    secrets.labelled(&format!("nigari.dev/namespace={},{selector}", test.namespace))
}
