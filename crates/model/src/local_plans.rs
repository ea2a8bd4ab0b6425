//! Accepting a working copy for a local plan. The command line checks the same before it sends anything.

use kube_core::ResourceExt;
use nigari_api::{
    Time,
    branch_planner::BranchPlannerSpec,
    local_plans::{LocalPlan, LocalPlans},
    run_inputs::BlobRef,
    terraform::Terraform,
};

use crate::spec::preview_identity;

/// The size limit of a working copy, compressed. It is stored in Secrets.
pub const WORKING_COPY_LIMIT: usize = 16 << 20;
const MOST_PLANS: usize = 5;

/// The settings that give a working copy its identity, or the reason why the object plans no working copy now.
pub fn check(object: &Terraform) -> Result<&BranchPlannerSpec, String> {
    let name = object.name_any();
    if object.metadata.deletion_timestamp.is_some() {
        return Err(format!("{name} is being deleted"));
    }
    if object.spec.suspend {
        return Err(format!("{name} is suspended, so it starts no plan: resume it first"));
    }
    let has_identity = |it: &&BranchPlannerSpec| it.service_account_name.is_some() || it.inherit_identity;
    let Some(planner) = object.spec.branch_planner.as_ref().filter(has_identity) else {
        return Err(format!(
            "{name} has no identity for previews, under which a working copy is planned: set \
             spec.branchPlanner.serviceAccountName to an account that can only read, or \
             spec.branchPlanner.inheritIdentity: true"
        ));
    };
    preview_identity::of(planner, &object.spec).map(|_| planner)
}

/// Adds a plan in place of the oldest one that `has_ended`, if there is no room. Returns the new plan's number.
pub fn add(
    all: &mut LocalPlans,
    (by, files, now): (&str, &BlobRef, Time),
    has_ended: impl Fn(&LocalPlan) -> bool,
) -> Result<u64, String> {
    if all.plans.len() >= MOST_PLANS {
        let oldest = all.plans.iter().position(has_ended).ok_or_else(|| {
            format!("{MOST_PLANS} local plans of this object are in progress: wait for one, or cancel its run")
        })?;
        all.plans.remove(oldest);
    }
    all.count += 1;
    let (number, by, files) = (all.count, by.into(), files.clone());
    all.plans.push(LocalPlan { number, by, requested_at: now, files, run: None, problem: None });
    Ok(number)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_working_copy_never_gets_the_objects_identity_unasked() {
        let check_with = |planner: Value, suspend: bool| {
            let spec = json!({"git": {"url": ""}, "interval": "1h", "branchPlanner": planner, "suspend": suspend});
            check(&Terraform::new("app", serde_json::from_value(spec).unwrap())).map(drop)
        };
        assert!(check_with(json!({}), false).unwrap_err().contains("no identity for previews"));
        assert!(check_with(json!({"serviceAccountName": "tf-runner"}), false).unwrap_err().contains("weaker"));
        assert!(check_with(json!({"inheritIdentity": true}), true).unwrap_err().contains("suspended"));
        assert_eq!(check_with(json!({"serviceAccountName": "reader"}), false), Ok(()));
    }

    #[test]
    fn a_new_plan_displaces_none_that_is_in_progress() {
        let (mut all, files) = (LocalPlans::default(), BlobRef::default());
        let request = ("ada", &files, Time::UNIX_EPOCH);
        (1..=5).for_each(|number| assert_eq!(add(&mut all, request, |_| false), Ok(number)));
        assert!(add(&mut all, request, |_| false).unwrap_err().contains("in progress"));
        assert_eq!(add(&mut all, request, |plan| plan.number > 2), Ok(6));
        assert_eq!(Vec::from_iter(all.plans.iter().map(|plan| plan.number)), [1, 2, 4, 5, 6]);
    }
}
