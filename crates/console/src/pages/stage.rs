//! The waiting plans of one stage, to review and approve together.
//!
//! The page is never updated in place, because its form must name exactly the plans that the person has read.

use axum::{
    Extension,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
};
use futures::future::try_join_all;
use kube::ResourceExt;
use maud::{Markup, html};
use nigari_api::{names::ObjectKey, run::TerraformRun};
use nigari_client::{review::ShownPlan, rollout::Rollout};
use nigari_model::links;
use nigari_util::text;

use super::{Frame, Live, diff, parts, run, set};
use crate::{
    Console,
    failure::{Failure, Reply},
    rights::{Right, Visitor},
};

/// More would be too much to read, and could exceed the size of a form.
const MOST_PLANS: usize = 25;
/// A plan's checkbox has this and the run's name as its name, and the run's UID and the plan's id as its value.
pub const FIELD_PREFIX: &str = "plan.";

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path((namespace, name, stage)): Path<(String, String, String)>,
    headers: HeaderMap,
) -> Reply {
    let key = ObjectKey::new(namespace, name);
    let set = set::read(&console, &visitor, &key).await?;
    let may = |right| visitor.may_list(right, Some(&key.namespace));
    let (may_read, may_see_values, may_decide) =
        tokio::try_join!(may(Right::GetRun), may(Right::Plan), may(Right::Decide))?;
    if !may_read {
        return Err(Failure::denied(format!("To see a stage's plans you need {}.", Right::GetRun.describe())));
    }
    // With the rights in the subject, an open page is cleared when they change.
    let subject = format!("{} {may_see_values} {may_decide}", set.uid().unwrap_or_default());
    let live = Live { seconds: 5, version: subject.clone(), subject };
    if live.is_known_to(&headers) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let objects = console.client.members(&set).await?;
    let rollout = Rollout::of(&set, &objects);
    let stage = rollout.stages.iter().find(|it| it.name == stage);
    let stage = stage.ok_or_else(|| Failure::missing(format!("The set {key} has no such stage.")))?;
    let waiting = Vec::from_iter(stage.to_review());
    let (mut runs, user) = (Vec::new(), visitor.user.username.as_deref().unwrap_or_default());
    for objects in waiting.chunks(MOST_PLANS) {
        runs.extend(
            try_join_all(objects.iter().map(|it| console.client.approvable_run(it))).await?.into_iter().flatten(),
        );
        if runs.iter().filter(|run| !is_signed_by(run, user)).count() >= MOST_PLANS {
            break;
        }
    }
    let runs = first_for(user, runs);
    let mut plans = Vec::new();
    for run in &runs {
        let prefix = format!("{}-", run.name_any());
        let changes = run::changes(&console, &visitor, run, move |changes| diff::list(&prefix, changes)).await?;
        plans.push(plan(run, rollout.revision, changes));
    }
    let content = html! {
        header.title {
            div {
                p.eyebrow { a href={ "/?namespace=" (key.namespace) } { (key.namespace) } " · Set" }
                h1 { a href=(links::set(&key)) { (key.name) } " " span.dim { "plans of " (stage.name) } }
            }
        }
        @if runs.is_empty() {
            p.empty { "No plan of this stage waits for approval. " a href=(links::set(&key)) { "See the stages" } }
        } @else {
            @if waiting.len() > MOST_PLANS {
                p.notice.idle {
                    "These are the first " (MOST_PLANS) " of " (waiting.len()) " plans. The others follow once you have approved or signed off these."
                }
            }
            (parts::form(&visitor, &set.uid().unwrap_or_default(), "approve", html! {
                (overview(&runs, may_decide))
                @for plan in plans { (plan) }
                div.decision {
                    p {
                        b { (parts::count(runs.len(), "plan")) " of " (stage.name) }
                        span.dim { "If one has changed since this page was loaded, none is approved." }
                    }
                    @if may_decide {
                        button.primary { "Approve the selected plans" }
                    } @else {
                        p.dim { "To approve them you need the role nigari-approver." }
                    }
                }
            }))
        }
    };
    let title = format!("{key} plans of {}", stage.name);
    let frame = Frame { title: &title, visitor: Some(&visitor), live: Some(live), ..Frame::default() };
    Ok(frame.around(content).into_response())
}

fn is_signed_by(run: &TerraformRun, user: &str) -> bool {
    run.spec.sign_offs.iter().any(|it| it.by == user && it.via.is_none())
}

/// A plan that `user` has signed off still waits for others, and must not hide one that waits for `user`.
fn first_for(user: &str, mut runs: Vec<TerraformRun>) -> Vec<TerraformRun> {
    runs.sort_by_key(|run| is_signed_by(run, user));
    runs.truncate(MOST_PLANS);
    runs
}

fn overview(runs: &[TerraformRun], may_decide: bool) -> Markup {
    html! {
        table.overview {
            thead { tr { th { "Object" } th { "Plan" } th.wide { "Revision" } th.wide.end { "Planned" } } }
            tbody {
                @for run in runs {
                    @let ShownPlan { run: key, uid, plan_id } = ShownPlan::of(run);
                    tr {
                        td {
                            label {
                                @if may_decide {
                                    input type="checkbox" name={ (FIELD_PREFIX) (key.name) } value={ (uid) " " (plan_id) } checked;
                                }
                                b { (parts::breakable(&run.spec.terraform)) }
                            }
                        }
                        td { a href={ "#plan-" (key.name) } { (run.status().counts()) } }
                        td.wide { (parts::revision(Some(&run.spec.revision))) }
                        td.wide.end { (parts::when(run.status().planned_at)) }
                    }
                }
            }
        }
    }
}

fn plan(run: &TerraformRun, newest: Option<&str>, changes: Markup) -> Markup {
    let (key, state, origin) = (ObjectKey::of(&run.metadata), run.status(), &run.spec.origin);
    html! {
        section.planned id={ "plan-" (key.name) } {
            h2 { (parts::breakable(&run.spec.terraform)) " " small { (state.counts()) } }
            p.dim {
                a href=(links::run(&key.namespace, &key.name)) { "Run " (run.spec.number) }
                " · " (parts::trigger(run.spec.trigger)) " · " code { (state.plan_id.as_deref().unwrap_or_default()) }
                @if !origin.pull_requests.is_empty() { " · Pull request" (parts::pull_requests(&origin.pull_requests)) }
                @if !origin.author_names().is_empty() { " · By " (text::list(origin.author_names())) }
            }
            @if run.spec.destroy { p.notice.bad { "This plan destroys the object's infrastructure." } }
            @if newest != Some(&run.spec.revision) && !run.spec.destroy {
                p.notice.idle { "This plan was made at " (parts::revision(Some(&run.spec.revision))) ", which is not the newest commit." }
            }
            @for warning in state.approval_required.iter().chain(&state.warnings) { p.notice.warn { (parts::message(warning)) } }
            @for warning in &state.diagnostics { p.notice.warn { (warning) } }
            @if let Some(approvals) = &state.approvals { p.notice.ask { (approvals.message) } }
            (changes)
            (run::reports(run, &format!("{}-", key.name)))
        }
    }
}

#[cfg(test)]
mod tests {
    use nigari_api::people::SignOff;

    use super::*;

    #[test]
    fn the_plans_that_one_has_signed_off_make_room_for_the_others() {
        let mut runs =
            Vec::from_iter((0..=MOST_PLANS).map(|it| TerraformRun::new(&it.to_string(), Default::default())));
        for run in &mut runs[..MOST_PLANS] {
            run.spec.sign_offs.push(SignOff { plan_id: "plan".into(), by: "ada".into(), via: None });
        }
        let first = |user| first_for(user, runs.clone())[0].name_any();
        assert_eq!([first("ada"), first("bob")], [MOST_PLANS.to_string(), "0".into()]);
    }
}
