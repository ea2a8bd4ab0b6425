//! Whether an open pull request needs a preview of an object.

use std::ops::ControlFlow::{self, Break, Continue};

use kube_core::ResourceExt;
use nigari_api::{
    annotations::DESTROY_ANNOTATION,
    branch_planner::{BranchPlannerSpec, Detail},
    conditions::Problem,
    run_inputs::Fingerprint,
    terraform::Terraform,
};
use nigari_model::{
    preview::{OpenPull, Outcome},
    spec::{git::Revision, settings::Switches},
};
use nigari_util::digest;
use serde_json::json;

use super::Need;
use crate::{
    inputs::template::RunTemplate,
    snapshot::{Desired, Snapshot},
};

const REMOVED: &str = "This removes the object's module. Nothing would be destroyed, but the object would fail. To retire \
                       it, delete the object first; to move it, change spec.path with the merge.";

/// What a merge does to the files of one object.
#[derive(Clone, Debug, PartialEq)]
pub enum FileChange {
    None,
    Conflict(Vec<String>),
    /// The digest of the module's files after the merge.
    Changed(String),
    Removed,
    /// Something in the pull request makes the change impossible to compute.
    Unusable(String),
    /// A fault of the Git server makes the change impossible to compute for now.
    Unavailable(String),
}

/// The commit to merge the pull request into, or else the outcome for the object or set, which is `None` while it is
/// unknown. `head` is the head of the followed `branch`, and is `None` until the source has answered.
pub fn merge_base<'a>(
    pull: &OpenPull,
    branch: Option<&String>,
    head: Result<Option<&'a Revision>, &Problem>,
    has_submodules: bool,
) -> ControlFlow<Option<Outcome>, &'a Revision> {
    match head {
        _ if branch.is_some_and(|branch| *branch != pull.base) => Break(Some(Outcome::Unaffected)),
        Err(problem) => Break(Some(Outcome::Planning { delay: Some(problem.message.clone()) })),
        Ok(None) => Break(None),
        // Even merging a fork would fetch whatever its submodules name.
        Ok(Some(_)) if !pull.may_run && has_submodules => Break(Some(Outcome::NotAllowed)),
        Ok(Some(head)) => Continue(head),
    }
}

/// Whether the object has yet to reconcile `base` itself, and so may be about to apply it. Flux can take minutes to offer
/// a commit, so its objects are previewed at once, and again after they apply.
pub fn is_behind(object: &Terraform, desired: &Desired, base: &Revision) -> bool {
    let follows_head = object.spec.git.is_some() && object.pinned_at().is_none() && object.earlier_stages().is_none();
    let Desired::Inputs { revision, fingerprint } = desired else { return false };
    follows_head && fingerprint.pull_request == 0 && *revision != base.to_string()
}

/// The digest of the files to plan, or else the object's outcome.
pub fn files_to_plan(
    object: &Terraform,
    switches: &Switches,
    pull: &OpenPull,
    change: FileChange,
) -> ControlFlow<Outcome, String> {
    Break(match change {
        FileChange::None => Outcome::Unaffected,
        FileChange::Conflict(files) => Outcome::Conflict(files),
        FileChange::Removed if switches.is_of_set => {
            Outcome::Removed { destroys: object.annotations().contains_key(DESTROY_ANNOTATION) && switches.destroys() }
        }
        FileChange::Removed => Outcome::failed(REMOVED.into()),
        FileChange::Unusable(why) => Outcome::failed(why),
        FileChange::Unavailable(why) => Outcome::Planning { delay: Some(why) },
        FileChange::Changed(_) if !pull.may_run => Outcome::NotAllowed,
        FileChange::Changed(_) if switches.suspended => Outcome::Suspended,
        FileChange::Changed(digest) => return Continue(digest),
    })
}

/// The other pull request that holds the object.
pub fn other_holder(snapshot: &Snapshot, number: u64) -> Option<u64> {
    snapshot.status.holder().map(|holder| holder.link.number).filter(|holder| *holder != number)
}

/// The other pull request that a preview waits for. Once the object plans its branch again, that plan may need a fix,
/// and the fix needs its preview.
pub fn awaited_holder(snapshot: &Snapshot, number: u64) -> Option<u64> {
    let runs_holder = matches!(&snapshot.desired, Desired::Inputs { fingerprint, .. } if fingerprint.pull_request != 0);
    other_holder(snapshot, number).filter(|_| runs_holder || crate::hold::end(snapshot).is_none())
}

/// The digest of the object's files without the pull request, if it is known. `base` is the commit that is merged into.
pub fn files_before_merge(snapshot: &Snapshot, base: &str) -> Option<String> {
    let Desired::Inputs { fingerprint, .. } = &snapshot.desired else { return None };
    let is_of_base = fingerprint.pull_request == 0 || snapshot.status.holder().is_some_and(|it| it.base == base);
    is_of_base.then(|| fingerprint.files.clone())
}

/// The object's own plans always refresh. Where they must equal a preview, a preview without a refresh would differ
/// after any drift, and no `!replan` could end that. A floor can add such a rule, so the spec is not refused.
pub fn skips_refresh(planner: &BranchPlannerSpec, switches: &Switches) -> bool {
    planner.refresh == Some(false) && !switches.compares_previews()
}

/// The need for a plan of `template`. The key changes whenever the preview has to be made again.
pub fn plan(snapshot: &Snapshot, pull: &OpenPull, template: &RunTemplate, detail: Detail) -> Need {
    // An apply changes the state, and with it what the pull request would do.
    let last_applied = &snapshot.status.plan.last_applied;
    let (replan, is_review) = (pull.replan_of(&snapshot.key), snapshot.switches.compares_previews());
    let mut key = json!([template.reference.fingerprint, last_applied, replan, detail, is_review]);
    if let Some(unfinished) = snapshot.status.applied.as_ref().filter(|applied| applied.is_unfinished) {
        key = json!([key, unfinished.run]);
    }
    if template.reference.skips_refresh {
        key = json!([key, "without a refresh"]);
    }
    Need::Plan { head: pull.head.clone(), key: digest::sha256(key.to_string())[..20].to_owned() }
}

/// The fingerprint that the object's own run would have after the merge. A preview's weaker identity is part of the
/// preview's fingerprint, and is not part of what was reviewed.
pub fn fingerprint_after_merge(desired: &Desired, previewed: &Fingerprint) -> Fingerprint {
    match desired {
        Desired::Inputs { fingerprint, .. } => {
            Fingerprint { files: previewed.files.clone(), ..fingerprint.of_content() }
        }
        Desired::Unknown | Desired::Blocked(_) => previewed.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nigari_api::conditions::Problem;
    use nigari_api::reason::Reason;
    use nigari_api::terraform::Terraform;
    use nigari_model::spec::git::Revision;
    use nigari_model::spec::settings::Switches;

    fn pull(may_run: bool) -> OpenPull {
        OpenPull {
            base: "main".into(),
            head: "b".into(),
            head_ref: "refs/pull/1/head".into(),
            replans: Vec::new(),
            may_run,
        }
    }

    #[test]
    fn a_fork_is_not_merged_if_that_would_fetch_its_submodules_and_is_never_planned_before_it_is_allowed() {
        let (head, branch) = (Revision { name: None, commit: "a".into() }, "main".to_owned());
        let base = |has_submodules| merge_base(&pull(false), Some(&branch), Ok(Some(&head)), has_submodules);
        assert_eq!([base(true), base(false)], [Break(Some(Outcome::NotAllowed)), Continue(&head)]);
        let object = Terraform::new("app", Default::default());
        let files =
            |may_run| files_to_plan(&object, &Switches::of(&object), &pull(may_run), FileChange::Changed("d".into()));
        assert_eq!([files(false), files(true)], [Break(Outcome::NotAllowed), Continue("d".into())]);
    }

    #[test]
    fn a_pull_request_into_another_branch_is_answered_even_while_the_source_fails() {
        let problem = Problem::new(Reason::ArtifactFailed, "down");
        let base = |branch: &str| merge_base(&pull(true), Some(&branch.to_owned()), Err(&problem), false);
        assert_eq!(base("release"), Break(Some(Outcome::Unaffected)));
        assert_eq!(base("main"), Break(Some(Outcome::Planning { delay: Some("down".into()) })));
    }

    #[test]
    fn a_preview_that_a_plan_must_equal_is_refreshed_whatever_the_spec_says() {
        let skips = |planner: serde_json::Value, approval: serde_json::Value| {
            let spec = json!({"interval": "1h", "branchPlanner": planner, "approval": approval});
            let object = Terraform::new("app", serde_json::from_value(spec).unwrap());
            skips_refresh(&serde_json::from_value(planner).unwrap(), &Switches::of(&object))
        };
        let off = || json!({"enabled": true, "refresh": false});
        assert!(skips(off(), json!({})) && skips(off(), json!({"requiredFor": ["delete"]})));
        assert!(!skips(json!({"enabled": true}), json!({})) && !skips(json!({"refresh": true}), json!({})));
        assert!(!skips(off(), json!({"requiredFor": ["unreviewed"]})) && !skips(off(), json!({"fromReviews": true})));
        assert!(!skips(json!({"enabled": true, "refresh": false, "applyBeforeMerge": {"enabled": true}}), json!({})));
    }
}
