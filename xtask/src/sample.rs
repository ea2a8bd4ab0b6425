//! The sample of the cluster tests that CI has time for. `cargo xtask test --all` runs the others too.

use anyhow::{Result, ensure};

/// The release that the differential suite runs, unless `NIGARI_ENGINES` chooses.
pub const ENGINE: &str = "1.15.5";

/// Parts of names. The sample keeps a test of the same kind for each group.
pub const LEFT_OUT: &[&str] = &[
    // The same story on another forge or cloud.
    "apply_before_merge::azure_",
    "apply_before_merge::bitbucket_cloud_two_pull_requests",
    "apply_before_merge::data_center_",
    "apply_before_merge::github_several_objects",
    "apply_before_merge::gitlab_several_objects",
    "apply_before_merge::gitlab_two_pull_requests",
    "commands::bitbucket_cloud_commands",
    "commands::data_center_commands",
    "commands::gitlab_commands",
    "forges::azure_a_",
    "forges::bitbucket_cloud_a_life",
    "forges::data_center_a_life",
    "reviews::alone_azure_reviews",
    "reviews::alone_gitlab_reviews",
    "reviews::bitbucket_cloud_reviews",
    "reviews::data_center_reviews",
    "reviews::github_reviews",
    "drift::a_changed_iam_user",
    // Other stories of a set of Terragrunt units.
    "terragrunt::sets::a_new_dependency",
    "terragrunt::sets::the_units_of_a_stack",
    // Other state operations. The sample has a rename, and a move between two objects.
    "operations::a_module_moves",
    "operations::a_move_whose_source_changes",
    "operations::a_suspended_object",
    "operations::an_import_writes",
    "operations::encrypted_state",
    "operations::mistakes_and_a_no",
    "operations::no_operation_shows",
    "units::a_state_operation",
    // Other stories of a teardown.
    "teardown::a_new_resource_waits",
    "teardown::a_failure_a_missing_approver",
    // Faults of the whole cluster.
    "fault_injection::alone_a_quota_is_used_up",
    "fault_injection::alone_the_api_server_is_away",
    "fault_injection::alone_the_keys_are_lost",
    "::alone_a_quota_in_the_controllers_namespace",
    "replicas::alone_a_drain",
    "replicas::alone_a_lease_that_nobody_renews",
    // A new leader that continues with a pull request.
    "forges::alone_bitbucket_cloud_a_fork_across_a_restart",
    "forges::alone_gitea_a_life_across_a_restart",
    "::alone_a_pull_request_that",
    // Other settings of the installation. The sample of other clusters has the private authority.
    "flags::alone_",
    "rollout::alone_a_person_connects_a_peer",
    "private_ca::alone_",
    "scale::alone_shards",
    // Many objects.
    "fingerprints::alone_at_scale_",
    "previews::alone_at_scale_",
];

/// `listed` is what the tests' program prints for `--list`.
pub fn check_names(listed: &str) -> Result<()> {
    let unknown = Vec::from_iter(LEFT_OUT.iter().filter(|name| !listed.contains(*name)));
    ensure!(unknown.is_empty(), "no test has these names, so correct them in xtask/src/sample.rs: {unknown:?}");
    Ok(())
}
