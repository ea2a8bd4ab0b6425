//! `nigari find`, and the console's search for resources.

use nigari_tests::console::Visitor;
use nigari_tests::*;

const SERVERS: &str = r#"
variable "key" { type = string }
resource "random_pet" "server" { for_each = toset(["web", var.key]) }
resource "random_pet" "named" { prefix = var.key }
output "value" { value = random_pet.server["web"].id }
"#;

#[test]
fn a_resource_is_found_in_any_backend_by_those_who_may_see_it() {
    let (test, folder) = (Test::start(), tempfile::tempdir().unwrap());
    let other = test.another_namespace();
    let in_s3 = format!("terraform {{{}}}\n{}", moto::s3_backend(&test.namespace), module::output("one"));
    let repo = test.repo(&[("servers/main.tf", SERVERS), ("s3/main.tf", &in_s3), ("main.tf", &module::output("one"))]);
    test.secret("vars", json!({"key": "hunter2-hunter2"}));
    test.secret("s3", json!({"access_key": "id-of-the-key", "secret_key": "the-key-itself"}));
    let servers =
        test.auto("servers", &repo, json!({"path": "servers", "varsFrom": [{"kind": "Secret", "name": "vars"}]}));
    let own = json!({
        "path": "s3", "backendConfig": {"useOwnBackend": true}, "backendConfigsFrom": [{"kind": "Secret", "name": "s3"}],
    });
    let (own, hidden) = (test.auto("own", &repo, own), other.auto("hidden", &repo, json!({})));
    [&own, &hidden].iter().for_each(|object| drop(object.wait_value("one")));
    servers.wait_ready();
    // A search covers all of a user's namespaces, so no other test may have this user.
    test.grant(&test.namespace, "nigari-viewer");
    let ada = test.kubeconfig_of(&test.namespace, folder.path());
    let find = |pattern: &str, expected: &[[&str; 2]]| {
        wait_for(&format!("the search for {pattern}"), || {
            let found = test.cli(&format!("find '{pattern}' -A -o json {ada}")).json();
            assert!(!found.to_string().contains("hunter2"), "{found}");
            let found = Value::from_iter(found.as_array().unwrap().iter().map(|it| json!([it["name"], it["address"]])));
            ensure(found == json!(expected), found.to_string())
        })
    };

    let (id, web) = (&servers.outputs()["value"], r#"random_pet.server["web"]"#);
    find(&id.to_uppercase(), &[["servers", web]]);
    find("terraform_data", &[["own", "terraform_data.value"]]);
    find("random_*.named", &[["servers", "random_pet.named"]]);
    find("pet.server[\"", &[["servers", r#"random_pet.server["***"]"#], ["servers", web]]);
    find("hunter2", &[]);
    assert_contains!(test.cli(&format!("find {id} {ada}")).ok(), "OBJECT", "servers", web, id);
    assert_contains!(other.cli("find terraform_data").ok(), "hidden");
    assert_contains!(test.cli("find ' '").exits(2), "the pattern is empty");

    // From the fleet, the search is one step and its link is the second.
    let visitor = Visitor::with_role(&test, "viewer", "nigari-viewer");
    let page = visitor.wait_page("/?q=terraform_data.value", &format!("/terraforms/{}/own", test.namespace));
    assert!(!page.body.contains(&other.namespace));
    visitor.wait_page(&format!("/terraforms/{}/own", test.namespace), "<code>terraform_data.value</code>");

    repo.push(&[(
        "s3/main.tf",
        &in_s3
            .replace("terraform_data.value", "terraform_data.new")
            .replace("\"value\" {\n  input", "\"new\" {\n  input"),
    )]);
    find("terraform_data", &[["own", "terraform_data.new"]]);
}
