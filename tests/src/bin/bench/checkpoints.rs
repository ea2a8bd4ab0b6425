//! What a long apply beside a large state writes to Secrets. Terraform writes its state after every resource.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use nigari_tests::sandbox::{self, CONTROLLER_NAMESPACE};
use nigari_tests::{Api, Kind, Object, Test, Watch, json};

use crate::measure::wait_for_idle_node;
use crate::table::{Figure, Table, Target, Unit};

/// 2 MB of state, which compresses about as well as that of real resources.
const EXISTING: &str = r#"
resource "terraform_data" "existing" {
  count = 370
  input = join("", [for part in range(40) : sha256("${count.index} ${part % 5}")])
}
"#;
/// 40 s, with a parallelism of 1.
const SLOW: &str = r#"
resource "terraform_data" "slow" {
  count = 80
  provisioner "local-exec" { command = "sleep 0.45" }
}
"#;

pub fn run() {
    let test = Test::start_alone();
    let repo = test.repo(&[("main.tf", EXISTING)]);
    let template = json!({"spec": {"image": sandbox::OWN_TERRAFORM_IMAGE}});
    let app = test.auto("app", &repo, json!({"parallelism": 1, "runnerPodTemplate": template}));
    app.wait_applied(&repo.head());
    wait_for_idle_node(&test);

    let secrets = [test.api(Kind::SECRET), Api::namespaced(Kind::SECRET, CONTROLLER_NAMESPACE)];
    let (watches, runs) = (secrets.each_ref().map(Watch::start), Watch::start(&test.api(Kind::RUN)));
    repo.push(&[("slow.tf", SLOW)]);
    app.wait_applied(&repo.head());
    wait_for_idle_node(&test);

    let mut written = BTreeMap::<_, Vec<_>>::new();
    for change in watches.iter().flat_map(Watch::changes).filter(|change| change.kind != "DELETED") {
        let kind = Vec::from_iter(change.object.name().split('-').take(2)).join("-");
        written.entry(kind).or_default().push(megabytes(&change.object));
    }
    let state = secrets[0].get("tfstate-default-app");
    let plain = state.decoded().values().map(String::len).sum::<usize>() as f64 / 1e6;
    let [began, ended] = ["Applying", "Applied"].map(|phase| runs.first(phase, |run| run.phase() == phase).at);
    let mut table = Table::new(&format!(
        "Written to Secrets by a run whose Terraform apply takes {:.0} s, beside {plain:.1} MB of state",
        (ended - began).as_secs_f64()
    ));
    let size = |sizes: &[f64]| Figure::new(Unit::Megabytes, [sizes.iter().sum()]);
    let baseline = Some(("The state as it is stored", &size(&[megabytes(&state)])));
    table.row("In all", size(&Vec::from_iter(written.values().flatten().copied())), baseline, Target::Times(20.0));
    for (kind, sizes) in &written {
        table.row(&format!("`{kind}-*`, in {} writes", sizes.len()), size(sizes), baseline, Target::None);
    }
}

fn megabytes(secret: &Object) -> f64 {
    let values = secret["data"].as_object().into_iter().flatten();
    values.map(|(_, value)| BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap().len()).sum::<usize>() as f64 / 1e6
}
