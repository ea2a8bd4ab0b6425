//! `approval.requiredFor`: the kinds of plan that the controller leaves to a person.

use std::fmt;

use nigari_api::{
    branch_planner_status::PreviewRef,
    people::{Origin, Person, PersonKind},
    plan::{ChangeAction, OUTPUT_KIND, PlanSummary},
    run::TerraformRun,
    terraform::PlanKind,
};
use nigari_model::spec::{approvers::ApproverRules, settings::Mode};
use nigari_util::text;

use super::count;
use crate::snapshot::{NotRead, Snapshot};

/// Each rule that a plan breaks, with the resources that break the rule.
#[derive(Clone, Debug, PartialEq)]
pub struct BrokenRules(Vec<(PlanKind, String)>);

impl fmt::Display for BrokenRules {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let causes = Vec::from_iter(self.0.iter().map(|(kind, cause)| format!("`{}`: {cause}", kind.word())));
        formatter.write_str(&causes.join("; and "))
    }
}

/// `None` also for a plan that no rule is needed to stop, because the controller would not approve it anyway.
pub fn broken(snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<BrokenRules>, NotRead> {
    let is_automatic = !run.spec.plan_only && (snapshot.switches.mode == Mode::Auto || run.is_for_deletion());
    let Some(plan) = run.status().plan.as_ref().filter(|_| is_automatic) else { return Ok(None) };
    let (rules, mut broken) = (&snapshot.switches.required_for, Vec::new());
    for kind in rules {
        let cause = match kind {
            PlanKind::Delete => {
                let causes = [affected(plan, "deletes", |action, _| action == ChangeAction::Delete), replaced(plan)];
                Some(Vec::from_iter(causes.into_iter().flatten()).join(", and ")).filter(|it| !it.is_empty())
            }
            PlanKind::Replace if rules.contains(&PlanKind::Delete) => None,
            PlanKind::Replace => replaced(plan),
            PlanKind::Drift | PlanKind::Unreviewed if run.is_for_deletion() => None,
            PlanKind::Drift => affected(plan, "undoes a change made outside to", |_, drifted| drifted),
            // An `!apply` needs a person anyway.
            PlanKind::Unreviewed if run.spec.inputs.fingerprint.comment != 0 => None,
            PlanKind::Unreviewed => lack_of_review(snapshot, plan, &equal_previews(snapshot, run)?),
        };
        broken.extend(cause.map(|cause| (*kind, cause)));
    }
    Ok((!broken.is_empty()).then_some(BrokenRules(broken)))
}

/// The pull request whose merge the plan is waiting for. Git shows a merge before the forge does.
pub fn awaited_merge(snapshot: &Snapshot, run: &TerraformRun) -> Result<Option<u64>, NotRead> {
    Ok(match broken(snapshot, run)? {
        Some(BrokenRules(rules)) if matches!(rules[..], [(PlanKind::Unreviewed, _)]) => equal_previews(snapshot, run)?
            .first()
            .filter(|preview| !preview.is_merged)
            .map(|preview| preview.pull_request),
        Some(_) | None => None,
    })
}

fn lack_of_review(snapshot: &Snapshot, plan: &PlanSummary, equal: &[&PreviewRef]) -> Option<String> {
    let approvers = &snapshot.switches.approvers;
    // The plan waits, and the reviews are counted as its sign-offs.
    if approvers.counts_reviews()
        && approvers.needs_sign_offs()
        && let Some(merged) = equal.iter().find(|preview| preview.is_merged)
    {
        return Some(format!("the merge of pull request {} does not replace its approvers", merged.pull_request));
    }
    if equal.iter().any(|preview| preview.is_merged && has_required_review(snapshot, preview)) {
        return None;
    }
    if let Some(merged) = equal.iter().find(|preview| preview.is_merged) {
        return Some(format!(
            "pull request {} lacks a review by someone whom the chart value identities tells from its authors",
            merged.pull_request
        ));
    }
    let changed = text::list(plan.changes.iter().map(|change| &change.address));
    let merged = unspent_previews(snapshot).filter(|preview| preview.is_merged).last();
    Some(match (equal.first(), merged) {
        (Some(equal), _) => {
            format!("pull request {} previewed its changes to {changed}, but is not merged", equal.pull_request)
        }
        (_, Some(merged)) => format!(
            "its inputs, or its changes to {changed}, are not those that pull request {} previewed",
            merged.pull_request
        ),
        _ => format!("no merged pull request previewed its changes to {changed}"),
    })
}

fn has_required_review(snapshot: &Snapshot, preview: &PreviewRef) -> bool {
    let reviewers = Vec::from_iter(preview.reviewers.iter().map(|login| Person::new(PersonKind::Login, login)));
    let origin =
        Origin { authors: preview.authors.clone(), has_unknown_author: !preview.has_all_authors, ..Origin::default() };
    !snapshot.switches.approvers.merge_needs_review
        || count::count(&reviewers, &origin, &ApproverRules::for_review_of_merge(), &snapshot.identities).missing == 0
}

/// A review covers one apply.
fn unspent_previews(snapshot: &Snapshot) -> impl Iterator<Item = &PreviewRef> {
    snapshot.status.branch_planner.previews.iter().filter(|preview| preview.applied.is_none())
}

pub fn equal_previews<'a>(snapshot: &'a Snapshot, run: &TerraformRun) -> Result<Vec<&'a PreviewRef>, NotRead> {
    // Two plans that both lack a digest of their values are not known to be equal.
    let changes = |run: &TerraformRun| Some(run.status().plan.as_ref()?.digest()).filter(|it| it.values.is_some());
    let (own, runs) = (changes(run), &snapshot.before_apply.get()?.previews);
    let is_equal = |preview: &&PreviewRef| {
        let is_its_run = |it: &&TerraformRun| it.id() == preview.run.uid && !it.spec.inputs.skips_refresh;
        let previewed = runs.iter().find(is_its_run).and_then(changes);
        own.is_some() && previewed == own && preview.inputs.as_ref() == Some(&run.spec.inputs.fingerprint)
    };
    Ok(unspent_previews(snapshot).filter(is_equal).collect())
}

fn replaced(plan: &PlanSummary) -> Option<String> {
    affected(plan, "replaces", |action, _| action == ChangeAction::Replace)
}

/// The totals decide, since the list may have been truncated.
fn affected(plan: &PlanSummary, verb: &str, is_meant: impl Fn(ChangeAction, bool) -> bool) -> Option<String> {
    let totals = plan.totals.iter().filter(|it| it.kind != OUTPUT_KIND && is_meant(it.action, it.drifted));
    let listed = plan.changes.iter().filter(|it| it.kind != OUTPUT_KIND && is_meant(it.action, it.drifted));
    let named = Vec::from_iter(listed.map(|change| &change.address));
    match totals.map(|total| total.count as usize).sum::<usize>() {
        total if total > named.len() => Some(format!("it {verb} {total} of its resources, which `nigari plan` lists")),
        _ => (!named.is_empty()).then(|| format!("it {verb} {}", text::list(named))),
    }
}
