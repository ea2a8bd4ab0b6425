//! What the API server records about who wrote an object's fields.

use nigari_tests::*;

#[test]
fn the_status_is_one_managed_field_and_a_server_side_apply_leaves_it_alone() {
    let test = Test::start_without_node();
    let apply = |interval: &str| {
        // Generators often leave an empty status in a manifest.
        let manifest = json!({
            "apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "metadata": {"name": "app"},
            "spec": {"interval": interval, "sourceRef": {"kind": "GitRepository", "name": "absent"}}, "status": {},
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, manifest.to_string()).unwrap();
        let path = file.path().to_string_lossy();
        test.kubectl(&["apply", "--server-side", "--field-manager=gitops", "--filename", &path, "--output=json"])
    };
    apply("1h");
    let object = wait_for("the controller's status", || {
        let object = test.api(Kind::TERRAFORM).get("app");
        ensure(object["status"]["observedGeneration"] == 1, &object["status"]).map(|()| object)
    });
    let managers = object["metadata"]["managedFields"].as_array().unwrap();
    let of_status = managers.iter().filter_map(|it| Some((&it["manager"], it["fieldsV1"].get("f:status")?)));
    assert_eq!(Vec::from_iter(of_status), [(&json!("nigari"), &json!({}))]);

    // If the empty status counted, the apply would conflict with the controller, or replace the whole status.
    let edited: Value = apply("2h").parse().unwrap();
    assert_eq!((&edited["spec"]["interval"], &edited["status"]["observedGeneration"]), (&json!("2h"), &json!(1)));
}
