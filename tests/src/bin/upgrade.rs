//! A live upgrade from the release that is deployed, by the steps of docs/install.md, in the middle of an apply.
//! Its argument is the tag of the new image, or `--record` to write `tests/released` instead.

use nigari_tests::process::run;
use nigari_tests::upgrade::{NAMESPACE, Scenario, recording};
use nigari_tests::*;

fn main() {
    let argument = std::env::args().nth(1).expect("run this through `cargo xtask upgrade`");
    let test = Test::start_alone_in(NAMESPACE);
    match argument.as_str() {
        // A run keeps the name of its image, and this one exists wherever the recording is loaded.
        "--record" => {
            test.with_controller(&[&format!("--runner-image={}", sandbox::DEPLOYED_IMAGE)], json!([]), || {
                recording::write(&Scenario::create(&test));
            })
        }
        tag => upgrade_during_an_apply(&test, tag),
    }
}

fn upgrade_during_an_apply(test: &Test, tag: &str) {
    let (scenario, gate) = (Scenario::create(test), Gate::closed());
    let repo = test.repo(&[("main.tf", &(gate.in_apply("slow", "1") + &module::output("one")))]);
    let app = test.auto("applying", &repo, json!({}));
    gate.wait_for_arrivals(1);
    let runs = scenario.runs();

    test.replace_controller(|| {
        let crds = ["apply", "--server-side", "--force-conflicts", "--filename"];
        run(sandbox::program("kubectl").args(crds).arg(sandbox::in_checkout("crds")));
        let mut helm = sandbox::program("helm");
        helm.args(["upgrade", "nigari"]).arg(sandbox::in_checkout("charts/nigari"));
        helm.args(["--namespace", sandbox::CONTROLLER_NAMESPACE, "--reset-then-reuse-values", "--force-conflicts"]);
        run(helm.arg(format!("--set-string=image.tag={tag}")));
    });
    faults::wait_for_controllers();
    assert_eq!(app.phases(), ["Applying"]);
    gate.open();
    let applied = app.wait_value("one");
    assert_eq!((app.phases(), gate.count()), (vec!["Applied".to_owned()], 1));
    assert!(applied["status"]["possiblyCreated"].is_null());
    assert!(app.pods_started().iter().all(|pod| !pod.text("/spec/containers/0/image").ends_with(tag)));
    assert_contains!(test.nigari(&["state", "show", "applying"]).unwrap(), "terraform_data.slow");
    assert_contains!(app.logs(), "terraform_data.slow: Creation complete");

    scenario.verify(&runs);
    println!("The apply ended well, and all that the release stored works.");
}
