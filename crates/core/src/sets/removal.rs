//! Deleting a set's objects. Infrastructure is destroyed only where the set says so, and the cause is certain.

use kube_core::ResourceExt;
use nigari_api::{
    annotations::{FORMER_ANNOTATION, REMOVED_ANNOTATION, TEARDOWN_ANNOTATION},
    reason::Reason,
    set::{DeletionPolicy, TerraformSet},
    terraform::{PlanKind, Terraform},
};
use nigari_model::{
    set_membership::{self, root_of},
    spec::{
        set::Root,
        settings::{Mode, Source, Switches},
    },
};
use nigari_util::text;

use super::{
    Blocker, Listing, SetDecision, Write, eligibility, fields,
    members::Members,
    stages::{from_ready, stopped_by_a_person},
};

fn being_deleted(object: &Terraform) -> Blocker {
    let Blocker { status, problem } = from_ready(object);
    Blocker { status, ..Blocker::wait(problem.reason.clone(), format!("An object is being deleted. {problem}")) }
}

/// For an object whose folder is back: the write that cancels the destroy that the set began, unless the destroy is
/// applying.
pub(super) fn cancel_destroy(object: &Terraform) -> Option<Terraform> {
    let is_destroying = object.metadata.deletion_timestamp.is_some() && object.spec.destroy_resources_on_deletion;
    let is_marked = object.annotations().contains_key(REMOVED_ANNOTATION);
    is_marked.then(|| {
        let mut kept = object.clone();
        kept.annotations_mut().remove(REMOVED_ANNOTATION);
        kept.spec.destroy_resources_on_deletion &= !is_destroying;
        kept
    })
}

/// A renamed folder or variant looks like one that is removed and one that is added, and the new object would create
/// everything again. The old object still exists, because it is removed only after the other writes.
pub fn mark_possible_renames<'a>(all: &Members<'a>, decision: &mut SetDecision<'a>, listing: &Listing) {
    let has_resources = |it: &Terraform| it.status.iter().flat_map(|it| &it.applied).any(|it| it.has_resources);
    let gone = all.leftovers().into_iter().filter(|it| has_resources(it));
    let gone = Vec::from_iter(gone.map(|it| (set_membership::folder_of(it), it.name_any())));
    for write in &mut decision.writes {
        let new = match write {
            Write::Create(new) => new,
            Write::Update(old, new) if old.is_proposed() => new,
            Write::Update(..) | Write::Remove { .. } => continue,
        };
        let own_folder = set_membership::folder_of(new);
        let former = gone.iter().filter(|(folder, _)| *folder == own_folder || !listing.folders.contains_key(folder));
        let names = text::list(former.map(|(_, name)| name));
        if !new.is_proposed() && !names.is_empty() {
            new.annotations_mut().insert(FORMER_ANNOTATION.into(), names);
        }
    }
}

/// A removal is part of a commit, so it goes through the stages in order. `reached` is the last stage that the commit
/// has reached.
pub fn remove_leftovers<'a>(all: &Members<'a>, decision: &mut SetDecision<'a>, listing: &Listing, reached: usize) {
    let stages = &all.snapshot.settings.stages;
    let is_settled = decision.writes.iter().all(|write| write.object().is_proposed());
    let place = |it: &Terraform| stages.iter().take_while(|stage| it.stage_name() != Some(&stage.name)).count();
    let leftovers = all.leftovers();
    // A destroy that fails in one stage must not be tried in the next.
    let may_destroy = all.snapshot.settings.spec.on_folder_removal == DeletionPolicy::Destroy;
    let is_of_variant = |it: &Terraform| all.has_folder(&set_membership::folder_of(it));
    let to_destroy = leftovers.iter().filter(|it| may_destroy && Switches::of(it).destroys() && !is_of_variant(it));
    let reached = to_destroy.map(|it| place(it)).fold(reached, usize::min);
    for object in leftovers {
        // A variant leaves by an edit, which all stages get at once. Its object stays until the folder's new objects
        // exist, so that they are marked as possible renames.
        let folder = set_membership::folder_of(object);
        let waits_for = match is_of_variant(object) {
            true => (!is_settled || decision.blocked_roots.keys().any(|root| root.folder == folder))
                .then_some("the folder's other variants have their objects"),
            false => (!is_settled || place(object) > reached).then_some("the earlier stages are Ready"),
        };
        match destroys(all, object, listing, waits_for) {
            Ok(destroys) => decision.writes.push(Write::Remove { object, destroys }),
            Err(blocker) => decision.blockers.push(blocker),
        }
    }
}

/// Whether removing the object destroys its infrastructure, or why the object stays for now.
fn destroys(all: &Members, object: &Terraform, listing: &Listing, waits_for: Option<&str>) -> Result<bool, Blocker> {
    let settings = all.snapshot.settings;
    let (name, root, namespace) = (object.name_any(), root_of(object), &settings.key.namespace);
    if object.metadata.deletion_timestamp.is_some() {
        return Err(being_deleted(object));
    }
    if !fields::was_written_for(object, &root) {
        let advice = "correct its spec.path or its label nigari.dev/variant, or remove its label nigari.dev/set";
        let message = format!("{name} has the {root}, which the set does not have: {advice}");
        return Err(Blocker::failure(Reason::ObjectRefused, message));
    }
    let stays = |reason, why: &str| Blocker::wait(reason, format!("The {root} has left the set, but {why}"));
    if let Some(Blocker { problem, .. }) = stopped_by_a_person(object) {
        return Err(stays(Reason::Suspended, &problem.message));
    }
    if let Some(event) = waits_for {
        return Err(stays(Reason::Progressing, &format!("{name} stays until {event}")));
    }
    // A folder that was renamed with its own backend takes its state along, and a destroy would empty that state.
    let lineage = |it: &Terraform| it.status.as_ref()?.applied.as_ref()?.lineage.clone();
    let mut staying = all.snapshot.members.iter().filter(|it| all.listed.contains(&root_of(it)));
    if lineage(object).is_some_and(|own| staying.any(|other| lineage(other).as_ref() == Some(&own))) {
        return Ok(false);
    }
    // An edit of the patterns, the variants or the source is no sign that anyone has removed the code.
    let submodules = |source: &Source| matches!(source, Source::Git(git) if git.submodules);
    let is_same =
        |it: Source| (it.stream(), submodules(&it)) == (settings.source.stream(), submodules(&settings.source));
    let was_removed = settings.covers(&root)
        && !listing.folders.contains_key(&root.folder)
        && Source::of(namespace, &object.spec).is_ok_and(is_same);
    let policy = Switches::of(object);
    let destroys = settings.spec.on_folder_removal == DeletionPolicy::Destroy && was_removed && policy.destroys();
    let needs_it = |folder: &&String| {
        listing.folders[*folder].unit.as_ref().is_some_and(|unit| unit.dependencies.contains(&root.folder))
    };
    let dependants = text::list(listing.folders.keys().filter(needs_it));
    if destroys && !dependants.is_empty() {
        let why = format!("it is still a dependency of {dependants}: remove that dependency, or restore the folder");
        return Err(stays(Reason::DeletionBlocked, &why));
    }
    // Otherwise a push would do what no plan of this object may do without approval.
    if destroys && (policy.mode != Mode::Auto || policy.required_for.contains(&PlanKind::Unreviewed)) {
        let why = format!("its plans need approval. To destroy it: nigari delete {name} -n {namespace}");
        return Err(stays(Reason::PlannedWithChanges, &why));
    }
    if let Some(new) = possible_new_name(all).filter(|_| destroys) {
        let why = format!(
            "it may have been renamed to {new}. To destroy it: nigari delete {name} -n {namespace}. To keep it, add --keep"
        );
        return Err(stays(Reason::PlannedWithChanges, &why));
    }
    Ok(destroys)
}

/// A root that a removed folder may have become, and why that is not known yet.
fn possible_new_name(all: &Members) -> Option<String> {
    let is_new =
        |it: &&Terraform| it.annotations().contains_key(FORMER_ANNOTATION) && !eligibility::has_begun_to_apply(it);
    let has_object =
        |root: &&Root| all.of_root.get(*root).is_some_and(|objects| objects.iter().any(|it| !it.is_proposed()));
    let unapplied =
        all.snapshot.members.iter().find(is_new).map(|it| format!("that of {}, which has yet to apply", it.name_any()));
    unapplied.or_else(|| {
        all.listed.iter().find(|root| !has_object(root)).map(|root| format!("the {root}, which has no object"))
    })
}

/// For a set that is being deleted, whose spec need not be valid. The set's finalizer can be removed once there is no
/// blocker.
pub fn finalize<'a>(set: &TerraformSet, members: &'a [Terraform], unreadable: &[String]) -> SetDecision<'a> {
    let (destroys, stages) = (set.spec.on_deletion == DeletionPolicy::Destroy, &set.spec.stages);
    // A later stage may depend on an earlier stage, so the later stage is destroyed first.
    let place = |it: &Terraform| stages.iter().take_while(|stage| it.stage_name() != Some(&stage.name)).count();
    let last = members.iter().map(place).max();
    let mut decision = SetDecision::default();
    for object in members.iter().filter(|it| !destroys || Some(place(it)) == last) {
        decision.blockers.push(being_deleted(object));
        if object.metadata.deletion_timestamp.is_some() {
            continue;
        }
        let destroys = destroys && Switches::of(object).destroys();
        decision.writes.push(match set.annotations().get(TEARDOWN_ANNOTATION) {
            // The object joined the set after the teardown had marked the others, so nobody has seen its resources.
            Some(at) if destroys && !object.is_in_teardown() => {
                let mut marked = object.clone();
                marked.annotations_mut().insert(TEARDOWN_ANNOTATION.into(), at.clone());
                Write::Update(object, Box::new(marked))
            }
            Some(_) | None => Write::Remove { object, destroys },
        });
    }
    if !unreadable.is_empty() {
        let message = format!("{} cannot be read: fix or delete each", text::list(unreadable));
        decision.blockers.push(Blocker::failure(Reason::DeletionBlocked, message));
    }
    decision
}
