//! Promotion. The first stage follows the source, and each later stage gets a revision that the previous stage is Ready
//! at.

use kube_core::ResourceExt;
use nigari_api::{
    conditions::{ConditionStatus, HEALTH_CHECK, READY},
    reason::{Class, Reason},
    set::StageStatus,
    status::RunResult,
    terraform::Terraform,
};
use nigari_model::spec::{set::Root, settings::Mode};
use nigari_util::text;

use super::{Blocker, SetDecision, Write, fields, members::Members};

/// An object's `Ready` condition, as a blocker of its set.
pub(super) fn from_ready(object: &Terraform) -> Blocker {
    let name = object.name_any();
    let status = object.status.as_ref().filter(|it| Some(it.observed_generation) == object.metadata.generation);
    let Some(ready) =
        status.and_then(|it| it.conditions.get(READY)).filter(|ready| ready.status != ConditionStatus::True)
    else {
        return Blocker::wait(Reason::Progressing, format!("{name} has not caught up yet"));
    };
    let message = format!("{name}: {}", text::clip(&ready.message, 600));
    match &ready.reason {
        Reason::PlannedWithChanges => Blocker::wait(Reason::PlannedWithChanges, message),
        why if ready.status == ConditionStatus::False && why.class() != Class::Wait => {
            Blocker::failure(Reason::ObjectFailed, message)
        }
        _ => Blocker::wait(Reason::Progressing, message),
    }
}

/// Someone has stopped the object, so its `Ready` may be for another spec or commit.
pub(super) fn stopped_by_a_person(object: &Terraform) -> Option<Blocker> {
    let how = match object.pinned_at() {
        _ if object.spec.suspend => "suspended".into(),
        held => format!("held at {:.10}", held?),
    };
    Some(Blocker::wait(Reason::Suspended, format!("{} is {how}", object.name_any())))
}

/// What the set asks of a root's object. A person's edit of the object does not change it.
#[derive(Clone, Copy, Default)]
struct Asked {
    destroys: bool,
    only_plans: bool,
}

impl Asked {
    fn of(all: &Members, root: &Root) -> Self {
        let Ok(template) = all.snapshot.settings.patches.template_for(root) else { return Self::default() };
        Self { destroys: template.spec.destroy, only_plans: Mode::of(&template.spec).never_applies() }
    }
}

/// Why the object blocks the promotion of `revision`. A commit that changes none of the object's inputs is promoted
/// without a run.
fn blocker_of(object: &Terraform, revision: Option<&str>, asked: Asked) -> Option<Blocker> {
    let name = object.name_any();
    if object.metadata.deletion_timestamp.is_some() {
        return Some(Blocker::wait(Reason::Progressing, format!("{name} is being deleted")));
    }
    if let Some(blocker) = stopped_by_a_person(object) {
        return Some(blocker);
    }
    if object.spec.destroy && !asked.destroys {
        return Some(Blocker::wait(Reason::Suspended, format!("{name} is set to destroy")));
    }
    let Some(status) = object.status.as_ref().filter(|it| Some(it.observed_generation) == object.metadata.generation)
    else {
        return Some(from_ready(object));
    };
    if let Some(health) = status.conditions.get(HEALTH_CHECK).filter(|health| health.status == ConditionStatus::False) {
        return Some(Blocker::failure(Reason::ObjectFailed, format!("{name}: {}", text::clip(&health.message, 600))));
    }
    let is_done = status.conditions.get(READY).is_some_and(|ready| match &ready.reason {
        Reason::PlannedWithChanges | Reason::DriftDetected => asked.only_plans,
        _ => ready.status == ConditionStatus::True && status.last_result.as_ref().is_some_and(RunResult::is_in_sync),
    });
    let is_at_it = revision.is_some() && status.last_attempted_revision.as_deref() == revision;
    match (is_done, is_at_it) {
        (true, true) => None,
        (true, false) => Some(Blocker::wait(Reason::Progressing, format!("{name} has not caught up yet"))),
        (false, _) => Some(from_ready(object)),
    }
}

/// Returns the index of the last stage that `head` may reach, which is past the end once every stage is Ready at
/// `head`.
pub fn roll_out<'a>(all: &Members<'a>, decision: &mut SetDecision<'a>, head: &'a str) -> usize {
    let settings = all.snapshot.settings;
    let (mut passed, mut stages) = (Some(head), Vec::new());
    let (mut reached, mut behind) = (0, None);
    let staged = Vec::from_iter(all.listed.iter().map(|root| (settings.stage_of(root), root, Asked::of(all, root))));
    let last_to_apply = staged.iter().filter(|(.., asked)| !asked.only_plans).map(|(stage, ..)| *stage).max();
    for (index, stage) in settings.stages.iter().enumerate() {
        // A plan is enough only where no later stage applies either.
        let later_applies = last_to_apply.is_some_and(|last| last > index);
        let roots = Vec::from_iter(
            staged
                .iter()
                .filter(|(stage, ..)| *stage == index)
                .map(|(_, root, asked)| (*root, Asked { only_plans: asked.only_plans && !later_applies, ..*asked })),
        );
        if roots.is_empty() && !stage.is_named() {
            reached += usize::from(behind.is_none());
            break;
        }
        let members: Vec<&Terraform> =
            roots.iter().filter_map(|(root, _)| all.of_root.get(*root)).flatten().copied().collect();
        if let Some(revision) = passed.filter(|_| index > 0) {
            promote(all, decision, &members, revision, head);
        }
        let revision = if index == 0 { Some(head) } else { members.iter().find_map(|it| it.promoted()) };
        let blockers = blockers_in(all, decision, &roots, revision, index == 0);
        let mut leftovers = all.leftovers().into_iter();
        // An object that is about to be removed has not shown that it is Ready at the revisions that still have its
        // folder.
        let is_whole = revision == Some(head) || leftovers.all(|it| it.stage_name() != Some(&stage.name));
        passed = revision.filter(|_| blockers.is_empty() && is_whole);

        let turn = behind.filter(|_| revision != Some(head));
        let turn = turn.map(|earlier| format!("Waits for the stage {earlier} to be Ready at {head}"));
        let own = Blocker::worst(&blockers).filter(|it| turn.is_none() || it.problem.reason != Reason::Progressing);
        let more =
            if blockers.len() > 1 { format!(" {} more are not Ready.", blockers.len() - 1) } else { String::new() };
        let message = match (own, turn) {
            (Some(own), Some(turn)) => format!("{}{more} {turn}", text::sentence(&own.problem.message)),
            (Some(own), None) => format!("{}{more}", text::sentence(&own.problem.message)),
            (None, turn) => turn.unwrap_or_else(|| StageStatus::READY.into()),
        };
        if passed != Some(head) {
            let Blocker { status, problem } = own.cloned().unwrap_or(Blocker::wait(Reason::Progressing, ""));
            let said = Blocker::wait(problem.reason.clone(), format!("Stage {}: {message}", stage.name));
            decision.blockers.push(Blocker { status, ..said });
            behind = behind.or(Some(&stage.name));
        }
        reached += usize::from(behind.is_none());
        let (name, revision) = (stage.name.clone(), revision.map(Into::into));
        stages.push(StageStatus { name, folders: roots.len() as u32, revision, message });
    }
    decision.progress = Some((head.to_owned(), stages));
    reached
}

fn promote<'a>(
    all: &Members<'a>,
    decision: &mut SetDecision<'a>,
    members: &[&'a Terraform],
    revision: &str,
    head: &str,
) {
    for member in members.iter().copied().filter(|it| it.metadata.deletion_timestamp.is_none()) {
        // An older revision may lack a new object's folder, or the code that an edit goes with.
        let is_due = member.promoted().map_or(revision == head, |promoted| promoted != revision);
        if is_due && member.earlier_stages().is_some() && !all.outdated.contains(&member.name_any()) {
            decision.writes.push(Write::Update(member, Box::new(fields::promote(member, revision))));
        }
    }
}

fn blockers_in(
    all: &Members,
    decision: &SetDecision,
    roots: &[(&Root, Asked)],
    revision: Option<&str>,
    is_first: bool,
) -> Vec<Blocker> {
    // Without this check, a mistake in a pattern would let commits skip a stage.
    if roots.is_empty() {
        let message = "It has no folder, and blocks the later stages: correct its patterns, or remove it";
        return vec![Blocker::failure(Reason::NoFolders, message)];
    }
    let of_roots = roots.iter().filter_map(|(root, _)| match decision.blocked_roots.get(*root) {
        Some(why) => Some(Blocker::failure(Reason::ObjectRefused, format!("The {root} is left out, as {why}"))),
        None if all.of_root.contains_key(*root) => None,
        None => Some(Blocker::wait(Reason::Progressing, format!("The {root} has no object yet"))),
    });
    let members =
        roots.iter().flat_map(|(root, asked)| all.of_root.get(*root).into_iter().flatten().map(|it| (it, *asked)));
    let of_members = members.filter_map(|(member, asked)| {
        let is_current = !all.outdated.contains(&member.name_any()) && (is_first || member.promoted() == revision);
        blocker_of(member, revision.filter(|_| is_current), asked)
    });
    of_roots.chain(of_members).collect()
}
