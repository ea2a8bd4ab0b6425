//! A set and its objects. The tests simulate the objects' own controller.

use std::collections::BTreeSet;

use kube_core::ResourceExt;
use nigari_api::status::AppliedInputs;
use nigari_model::spec::set::CodeFolder;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

mod units;

struct World {
    set: TerraformSet,
    listing: Result<Listing, Problem>,
    objects: Vec<Terraform>,
    pull_folders: PullFolders,
    /// Each deleted object, and whether its deletion destroyed infrastructure.
    removed: Vec<(String, bool)>,
}

const FOLDERS: [&str; 3] = ["dev", "staging", "prod"];

/// The object's folder, and after a colon its variant.
fn place(object: &Terraform) -> String {
    let root = set_membership::root_of(object);
    if root.is_default() { root.folder } else { format!("{}:{}", root.folder, root.variant) }
}

fn merged<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T, patch: &Value) -> T {
    let mut value = json!(value);
    json_patch::merge(&mut value, patch);
    serde_json::from_value(value).unwrap()
}

impl World {
    /// Rolled out at `r1`, with the folder `extra` in the stage prod too.
    fn new(extra: Value) -> Self {
        let stages = json!([
            {"name": "dev", "folders": ["dev*"]},
            {"name": "staging", "folders": ["staging*"]},
            {"name": "prod", "folders": ["prod", "extra"]},
        ]);
        let template = json!({"spec": {"interval": "1h", "approvePlan": "auto", "destroyResourcesOnDeletion": true}});
        let git = json!({"url": "https://git.example.com/infra"});
        let spec = json!({"git": git, "folders": ["*"], "stages": stages, "template": template});
        let set =
            serde_json::from_value(json!({"metadata": {"name": "s", "namespace": "team"}, "spec": spec})).unwrap();
        let (objects, pull_folders, removed) = Default::default();
        let listing = Err(Problem::new(Reason::ArtifactFailed, "down"));
        let mut world = Self { set: merged(&set, &json!({"spec": extra})), listing, objects, pull_folders, removed };
        world.push("r1", &["dev", "staging", "prod", "extra"]);
        world.roll_out();
        world
    }

    /// A folder that ends in `!` is called as a module.
    fn push(&mut self, revision: &str, folders: &[&str]) {
        let folder =
            |it: &&str| (it.trim_end_matches('!').to_owned(), CodeFolder { is_called: it.ends_with('!'), unit: None });
        let folders = CodeFolders::from_iter(folders.iter().map(folder)).into();
        self.listing = Ok(Listing { revision: revision.into(), folders, error: None });
        self.converge();
    }

    fn edit_set(&mut self, spec: Value) {
        self.set = merged(&self.set, &json!({"spec": spec}));
        self.converge();
    }

    fn object(&mut self, folder: &str) -> &mut Terraform {
        self.objects.iter_mut().find(|it| place(it) == folder).unwrap()
    }

    fn places(&self) -> String {
        Vec::from_iter(BTreeSet::from_iter(self.objects.iter().map(place))).join(" ")
    }

    fn edit(&mut self, folder: &str, patch: Value) {
        let object = self.object(folder);
        *object = merged(object, &patch);
        self.converge();
    }

    /// Reconciles until there is nothing to write, and checks that another reconcile would change no status.
    fn converge(&mut self) {
        let settings = SetSettings::new(&self.set).unwrap();
        for _ in 0..10 {
            let (members, neighbours): (Vec<_>, Vec<_>) =
                self.objects.iter().cloned().partition(|it| it.set_name().is_some());
            let snapshot = SetSnapshot {
                settings: &settings,
                listing: self.listing.as_ref(),
                members: &members,
                neighbours: &neighbours,
                unreadable: &[],
                pull_folders: &self.pull_folders,
                lister: neighbours.iter().find(|it| it.name_any() == "s-units"),
            };
            let decision = decide(&snapshot);
            if decision.writes.is_empty() {
                self.set.status = Some(decision.status(&self.set, Time::UNIX_EPOCH));
                return assert_eq!(Some(decision.status(&self.set, nigari_util::clock::now())), self.set.status);
            }
            for write in decision.writes {
                self.objects.retain(|it| it.name_any() != write.object().name_any());
                match write {
                    Write::Create(object) => {
                        self.objects.push(merged(&*object, &json!({"metadata": {"generation": 1}})))
                    }
                    Write::Update(old, mut new) => {
                        new.metadata.generation =
                            old.metadata.generation.map(|it| it + i64::from(old.spec != new.spec));
                        self.objects.push(*new);
                    }
                    Write::Remove { object, destroys } => self.removed.push((place(object), destroys)),
                }
            }
        }
        panic!("the set does not converge");
    }

    /// The revision that an object with `spec.git` may run.
    fn allowed(&mut self, folder: &str) -> Option<String> {
        let head = self.listing.as_ref().unwrap().revision.clone();
        let object = self.object(folder);
        let revision = object.promoted().map_or(head, Into::into);
        (!object.is_proposed() && eligibility::unpromoted(object, Some(&revision)).is_none()).then_some(revision)
    }

    /// Runs the object, if it may run, and ends with this `Ready` condition.
    fn finish(&mut self, folder: &str, status: &str, why: Reason) {
        let Some(revision) = self.allowed(folder) else { return };
        let generation = self.object(folder).metadata.generation;
        let ready = json!({"type": "Ready", "status": status, "reason": why, "message": "Why", "lastTransitionTime": Time::UNIX_EPOCH});
        let last = json!({
            "run": "", "trigger": "Commit", "phase": if status == "True" { "Applied" } else { "Failed" }, "reason": why,
            "message": "", "generation": generation, "fingerprint": {"files": "", "variables": "", "spec": ""},
        });
        let status = json!({
            "observedGeneration": generation, "conditions": [ready], "lastAttemptedRevision": revision, "lastResult": last,
        });
        self.edit(folder, json!({"status": status}));
    }

    fn succeed(&mut self, folder: &str) {
        self.finish(folder, "True", Reason::Applied);
    }

    fn roll_out(&mut self) {
        for folder in ["dev", "staging", "prod", "extra"] {
            if self.objects.iter().any(|it| set_membership::folder_of(it) == folder) {
                self.succeed(folder);
            }
        }
    }

    fn revisions(&mut self) -> String {
        FOLDERS.map(|folder| self.allowed(folder).unwrap_or("-".into())).join(" ")
    }

    fn ready(&self) -> String {
        let ready = self.set.status.as_ref().unwrap().conditions.get(READY).unwrap();
        format!("{:?} {}: {}", ready.status, ready.reason, ready.message)
    }
}

fn destroying() -> World {
    World::new(json!({"onFolderRemoval": "Destroy"}))
}

#[test]
fn a_commit_reaches_a_stage_once_the_one_before_is_ready_at_it() {
    let mut world = World::new(json!({}));
    assert_eq!(world.ready(), "True RolledOut: Every object is Ready: r1");
    world.push("r2", &FOLDERS);
    assert_eq!(world.revisions(), "r2 r1 r1");
    world.succeed("dev");
    world.finish("staging", "False", Reason::ApplyFailed);
    assert_eq!(world.revisions(), "r2 r2 r1");
    assert_eq!(world.ready(), "False ObjectFailed: Stage staging: s.staging: Why.");
    assert_eq!(world.set.status.as_ref().unwrap().stages[2].message, "Waits for the stage staging to be Ready at r2");

    world.push("r3", &FOLDERS);
    world.succeed("staging");
    assert_eq!(world.revisions(), "r3 r2 r2");
    world.roll_out();
    assert_eq!(world.ready(), "True RolledOut: Every object is Ready: r3");
}

#[test]
fn ready_alone_does_not_promote_a_commit() {
    let condition = |kind, status| json!({"type": kind, "status": status, "reason": "", "message": "", "lastTransitionTime": Time::UNIX_EPOCH});
    for blocker_of in [
        json!({"spec": {"suspend": true}}),
        json!({"spec": {"destroy": true}}),
        json!({"metadata": {"annotations": {"nigari.dev/plan-at": "a".repeat(40)}}}),
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
        json!({"metadata": {"generation": 2}}),
        json!({"status": {"lastResult": {"phase": "Failed"}}}),
        json!({"status": {"conditions": [condition("Ready", "True"), condition("HealthCheck", "False")]}}),
    ] {
        let mut world = World::new(json!({}));
        world.push("r2", &FOLDERS);
        world.edit("dev", merged(&blocker_of, &json!({"status": {"lastAttemptedRevision": "r2"}})));
        assert_eq!(world.revisions(), "r2 r1 r1", "{blocker_of}");
    }
}

#[test]
fn a_plan_promotes_only_where_the_whole_set_only_plans() {
    for (template, expected) in [(json!({}), "r2 r1 r1"), (json!({"planOnly": true}), "r2 r2 r1")] {
        let mut world = World::new(json!({"template": {"spec": template}}));
        world.edit("dev", json!({"spec": {"planOnly": true}}));
        world.push("r2", &FOLDERS);
        world.finish("dev", "Unknown", Reason::PlannedWithChanges);
        assert_eq!(world.revisions(), expected);
    }
}

#[test]
fn a_stage_with_no_folder_is_not_skipped() {
    let mut world = World::new(json!({}));
    world.push("r2", &["dev", "prod", "extra"]);
    world.roll_out();
    assert_eq!(world.allowed("prod").unwrap(), "r1");
    assert!(world.ready().starts_with("False NoFolders: Stage staging"), "{}", world.ready());
}

#[test]
fn a_new_folder_waits_for_the_commit_that_has_it() {
    let mut world = World::new(json!({}));
    world.push("r2", &["dev", "staging", "prod", "extra", "new"]);
    assert_eq!((world.allowed("new"), world.object("new").stage_name()), (None, Some("others")));
    world.roll_out();
    assert_eq!(world.allowed("new").unwrap(), "r2");
}

#[test]
fn an_edit_goes_through_the_stages_and_leaves_what_people_wrote() {
    let mut world = World::new(json!({}));
    world.edit("prod", json!({"spec": {"suspend": true, "destroyResourcesOnDeletion": false}}));
    world.edit("prod", json!({"metadata": {"annotations": {"nigari.dev/after": null}}}));
    assert_eq!(world.object("prod").earlier_stages(), Some("dev, staging"));
    world.edit_set(json!({"template": {"metadata": {"labels": {"a": "b"}}}}));
    assert_eq!(world.revisions(), "r1 r1 r1");
    world.edit_set(json!({"template": {"spec": {"parallelism": 2, "approvePlan": null}}}));
    assert_eq!(world.revisions(), "r1 - -");
    world.succeed("dev");
    assert_eq!(world.revisions(), "r1 r1 -");
    let spec = &world.object("prod").spec;
    assert_eq!(
        (spec.parallelism, &spec.approve_plan, spec.suspend, spec.destroy_resources_on_deletion),
        (2, &None, true, false)
    );
}

#[test]
fn a_suspension_reaches_the_objects_while_the_source_is_down() {
    let mut world = destroying();
    world.listing = Err(Problem::new(Reason::ArtifactFailed, "down"));
    world.edit_set(json!({"git": {"url": "https://git.example.com/typo"}, "template": {"spec": {"suspend": true}}}));
    assert!(world.objects.iter().all(|it| it.spec.suspend && it.spec.git.as_ref().unwrap().url.ends_with("infra")));
}

#[test]
fn a_failed_or_empty_listing_removes_nothing() {
    let mut world = destroying();
    world.listing = Err(Problem::new(Reason::ArtifactFailed, "down"));
    world.converge();
    assert_eq!(world.ready(), "False ArtifactFailed: down");
    world.push("r2", &[]);
    assert!(world.ready().starts_with("False NoFolders"));
    assert_eq!((world.objects.len(), world.removed), (4, vec![]));
}

#[test]
fn a_removal_takes_its_turn_and_destroys_only_if_the_set_says_so() {
    for (mut world, destroys) in [(World::new(json!({})), false), (destroying(), true)] {
        world.push("r2", &FOLDERS);
        world.succeed("dev");
        assert_eq!(world.removed, []);
        world.succeed("staging");
        assert_eq!(world.removed, [("extra".into(), destroys)]);
    }
}

#[test]
fn an_edit_of_the_patterns_or_the_source_destroys_nothing() {
    let mut world = destroying();
    world.edit_set(json!({"folders": ["*", "!extra"]}));
    assert_eq!(world.removed, [("extra".into(), false)]);

    for edit in [json!({"git": {"ref": {"branch": "other"}}}), json!({"folders": ["*", "!extra"]})] {
        let mut world = destroying();
        world.set = merged(&world.set, &json!({"spec": edit}));
        world.push("r2", &FOLDERS);
        world.roll_out();
        assert_eq!(world.removed, [("extra".into(), false)]);
    }
}

#[test]
fn a_folder_that_comes_back_cancels_the_set_s_own_destruction_and_nobody_else_s() {
    for (mark, destroys) in [(json!("true"), false), (Value::Null, true)] {
        let mut world = destroying();
        world.push("r2", &FOLDERS);
        let metadata =
            json!({"deletionTimestamp": Time::UNIX_EPOCH, "annotations": {"nigari.dev/removed-by-set": mark}});
        world.edit("extra", json!({"metadata": metadata}));
        assert!(world.object("extra").spec.destroy_resources_on_deletion);
        world.push("r3", &["dev", "staging", "prod", "extra"]);
        assert_eq!(world.object("extra").spec.destroy_resources_on_deletion, destroys);
    }
}

#[test]
fn a_destruction_waits_for_those_of_the_earlier_stages() {
    let mut world = destroying();
    world.push("r2", &["dev", "dev2", "staging", "prod", "extra"]);
    world.edit("dev2", json!({"metadata": {"deletionTimestamp": Time::UNIX_EPOCH}}));
    world.push("r3", &FOLDERS);
    world.roll_out();
    assert_eq!((world.revisions(), &world.removed), ("r3 r3 r3".into(), &vec![]));
    world.objects.retain(|it| set_membership::folder_of(it) != "dev2");
    world.converge();
    assert_eq!(world.removed, [("extra".into(), true)]);
}

#[test]
fn no_second_object_is_made_for_a_folder_that_another_may_be_applying() {
    let git = |name| json!({"git": {"url": format!("https://git.example.com/{name}"), "ref": {"branch": "main"}}});
    let flux = json!({"sourceRef": {"kind": "GitRepository", "name": "infra"}});
    for (source, objects) in [(git("infra"), 5), (flux, 5), (git("other"), 6)] {
        let mut world = World::new(json!({}));
        let spec = merged(&source, &json!({"path": "new", "interval": "1m"}));
        world.objects.push(serde_json::from_value(json!({"metadata": {"name": "own"}, "spec": spec})).unwrap());
        world.push("r2", &["dev", "staging", "prod", "extra", "new"]);
        assert_eq!(world.objects.len(), objects, "{source}");
    }
}

#[test]
fn a_removal_waits_for_a_person_whose_approval_is_needed() {
    for (patch, expected) in [
        (json!({"suspend": true}), "s.extra is suspended"),
        (json!({"approvePlan": null}), "nigari delete s.extra -n team"),
        (json!({"approval": {"requiredFor": ["unreviewed"]}}), "nigari delete s.extra -n team"),
        (json!({"path": "typo"}), "correct its spec.path"),
    ] {
        let mut world = destroying();
        world.edit("extra", json!({"spec": patch}));
        world.push("r2", &FOLDERS);
        world.roll_out();
        assert!(world.removed.is_empty() && world.ready().contains(expected), "{}", world.ready());
    }
}

#[test]
fn an_object_that_is_pointed_at_a_moved_folder_follows_it() {
    let mut world = destroying();
    world.pull_folders.added.insert(Root::new("moved", "default"));
    world.converge();
    world.edit("extra", json!({"spec": {"path": "./moved"}}));
    assert!(world.ready().contains("now has the path moved"), "{}", world.ready());
    world.push("r2", &["dev", "staging", "prod", "moved"]);
    assert_eq!((world.objects.len(), world.object("moved").name_any()), (4, "s.extra".into()));
    assert_eq!(world.removed, [("moved".into(), false)]);
}

#[test]
fn anothers_object_is_left_alone_until_it_is_handed_over() {
    let git = json!({"url": "https://git.example.com/infra.git"});
    for (name, path, expected) in
        [("s.new", "elsewhere", "another object has the name"), ("own", "./new/", "applies it already")]
    {
        let mut world = World::new(json!({}));
        let spec = json!({"git": git, "path": path, "interval": "1m", "force": true, "workspace": "default"});
        let other: Terraform = serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap();
        world.objects.push(other.clone());
        world.push("r2", &["dev", "staging", "prod", "extra", "new"]);
        assert!(
            world.ready().starts_with("False ObjectRefused") && world.ready().contains(expected),
            "{}",
            world.ready()
        );
        assert_eq!((world.objects.len(), json!(world.object(&set_membership::folder_of(&other)))), (5, json!(other)));
        if name == "own" {
            world.edit("new", json!({"metadata": {"labels": {"nigari.dev/set": "s"}}}));
            assert_eq!(world.allowed("new"), None);
            let taken = world.object("new");
            assert!(taken.name_any() == "own" && !taken.spec.force && taken.spec.workspace.is_some());
        }
    }
}

#[test]
fn a_proposed_object_cannot_run_until_it_is_merged_and_promoted() {
    let mut world = destroying();
    world.pull_folders.added = ["dev2", "staging2"].map(|it| Root::new(it, "default")).into();
    world.converge();
    assert!(world.ready().starts_with("True") && world.allowed("dev2").is_none());
    let spec = &world.object("dev2").spec;
    assert!(spec.plan_only && !spec.destroy_resources_on_deletion);

    world.pull_folders.added.clear();
    world.push("r2", &["dev", "staging", "staging2", "prod", "extra"]);
    assert_eq!((world.allowed("staging2"), &world.removed), (None, &vec![("dev2".into(), false)]));
    world.succeed("dev");
    assert!(world.allowed("staging2").is_some() && !world.object("staging2").spec.plan_only);
}

#[test]
fn a_deleted_set_keeps_everything_or_destroys_from_the_last_stage_back() {
    let removals = |extra| {
        let world = World::new(extra);
        let removal = |write: &Write| {
            matches!(write, Write::Remove { destroys: true, .. }).then(|| set_membership::folder_of(write.object()))
        };
        let writes = finalize(&world.set, &world.objects, &[]).writes;
        assert!(finalize(&world.set, &[], &[]).blockers.is_empty());
        (writes.len(), BTreeSet::from_iter(writes.iter().filter_map(removal)))
    };
    assert_eq!(removals(json!({"onFolderRemoval": "Destroy"})), (4, [].into()));
    assert_eq!(removals(json!({"onDeletion": "Destroy"})), (2, ["extra".into(), "prod".into()].into()));
}

#[test]
fn a_set_in_a_teardown_deletes_no_object_whose_destroy_would_not_wait() {
    let mut world = World::new(json!({"onDeletion": "Destroy"}));
    let mark = json!({"nigari.dev/teardown": "noon"});
    world.set.metadata.annotations = serde_json::from_value(mark.clone()).unwrap();
    world.edit("prod", json!({"metadata": {"annotations": mark}}));
    let writes = finalize(&world.set, &world.objects, &[]).writes;
    assert_eq!(writes.len(), 2);
    for write in &writes {
        match set_membership::folder_of(write.object()).as_str() {
            "prod" => assert!(matches!(write, Write::Remove { destroys: true, .. })),
            _ => assert!(matches!(write, Write::Update(_, marked) if marked.is_in_teardown())),
        }
    }
}

#[test]
fn a_folder_that_may_have_been_renamed_is_not_destroyed() {
    let mut world = World::new(json!({"onFolderRemoval": "Destroy"}));
    let applied = AppliedInputs { has_resources: true, ..AppliedInputs::default() };
    world.edit("dev", json!({"status": {"applied": applied}}));
    world.push("r2", &["dev2", "staging", "prod", "extra"]);
    assert_eq!(world.removed, []);
    world.edit("dev2", json!({"status": {"applied": applied}}));
    assert_eq!(world.removed, [("dev".into(), true)]);
}

#[test]
fn a_renamed_folder_is_not_destroyed_while_its_new_object_is_refused_or_once_that_has_its_state() {
    let with_state = json!({"status": {"applied": AppliedInputs { has_resources: true, lineage: Some("one".into()), ..Default::default() }}});
    let mut world = destroying();
    world.edit("dev", with_state.clone());
    let overrides = json!([{"folders": ["dev2"], "spec": {"workspace": "Bad"}}]);
    world.set = merged(&world.set, &json!({"spec": {"overrides": overrides}}));
    world.push("r2", &["dev2", "staging", "prod", "extra"]);
    assert_eq!(world.places(), "dev extra prod staging");
    world.edit_set(json!({"overrides": null}));
    world.edit("dev2", with_state);
    assert_eq!(world.removed, [("dev".into(), false)]);
}

/// Variants of the folder `extra`.
fn variants(names: &[&str]) -> Value {
    json!({"variants": Value::from_iter(names.iter().map(|name| json!({"name": name, "folders": ["extra"]})))})
}

fn with_resources() -> Value {
    json!({"status": {"applied": AppliedInputs { has_resources: true, ..AppliedInputs::default() }}})
}

#[test]
fn stages_tell_variants_apart_and_the_default_variant_keeps_its_object() {
    let mut world = World::new(json!({}));
    let before = world.object("extra").spec.clone();
    let stages = json!([{"name": "first", "variants": ["a"]}]);
    world.edit_set(merged(&variants(&["default", "a"]), &json!({"stages": stages})));
    assert_eq!((world.object("extra").name_any(), &world.object("extra").spec), ("s.extra".into(), &before));
    assert_eq!((world.object("extra:a").name_any(), world.allowed("extra")), ("s.extra--a".into(), None));
    world.succeed("extra:a");
    assert_eq!(world.allowed("extra").unwrap(), "r1");
}

#[test]
fn a_renamed_variant_destroys_nothing_and_its_new_object_waits() {
    let mut world = destroying();
    world.edit("extra", with_resources());
    world.edit_set(variants(&["a"]));
    assert_eq!(world.object("extra:a").may_be_renamed_from(), Some("s.extra"));
    world.edit("extra:a", with_resources());
    world.edit_set(json!({"variants": [{"name": "b", "folders": ["extra"], "spec": {"workspace": "Bad"}}]}));
    assert_eq!(world.places(), "dev extra:a prod staging");
    world.edit_set(variants(&["b"]));
    assert_eq!(world.object("extra:b").may_be_renamed_from(), Some("s.extra--a"));

    // The folder goes at the same time as its variant.
    world.set = merged(&world.set, &json!({"spec": {"variants": null}}));
    world.push("r2", &FOLDERS);
    world.roll_out();
    assert_eq!(world.removed, ["extra", "extra:a", "extra:b"].map(|it| (it.to_owned(), false)));
}

#[test]
fn an_object_that_is_labelled_as_a_variant_keeps_its_name() {
    let mut world = destroying();
    world.edit("extra", json!({"metadata": {"labels": {"nigari.dev/variant": "a"}}}));
    assert!(world.ready().contains("is now the variant a"), "{}", world.ready());
    world.edit_set(variants(&["a"]));
    assert_eq!((world.object("extra:a").name_any(), world.objects.len(), world.removed), ("s.extra".into(), 4, vec![]));
}

#[test]
fn no_variant_gets_the_state_of_another() {
    let mut world = World::new(json!({"template": {"spec": {"backendConfig": {"useOwnBackend": true}}}}));
    let with =
        |spec: Value| json!({"variants": [{"name": "default"}, {"name": "a", "folders": ["extra"], "spec": spec}]});
    world.edit_set(with(json!({"tfVarsFiles": ["a.tfvars"]})));
    assert_eq!(world.places(), "dev extra prod staging");
    assert!(
        world.ready().contains("variant a of the folder extra is left out, as it would have the same state as s.extra")
    );

    world.edit_set(with(json!({"backendConfig": {"files": ["a.tfbackend"]}})));
    world.edit_set(with(json!({"workspace": "default"})));
    assert_eq!(world.object("extra:a").spec.backend_config.as_ref().unwrap().files, ["a.tfbackend"]);
    assert!(world.ready().contains("the same state"), "{}", world.ready());

    let mut twins = World::new(json!({}));
    let fixed = json!([{"folders": ["new"], "spec": {"backendConfig": {"secretSuffix": "one"}}}]);
    twins.edit_set(
        json!({"variants": [{"name": "a", "folders": ["new"]}, {"name": "b", "folders": ["new"]}], "overrides": fixed}),
    );
    twins.push("r2", &["dev", "staging", "prod", "extra", "new"]);
    assert_eq!(twins.places(), "dev extra prod staging");
}

#[test]
fn a_folder_with_an_object_stays_when_it_is_called_and_a_module_stays_one_when_it_is_not() {
    let mut world = destroying();
    world.push("r2", &["dev", "staging", "prod", "extra!", "lib!"]);
    world.roll_out();
    assert_eq!((world.allowed("extra").unwrap(), world.ready().starts_with("True")), ("r2".into(), true));
    world.push("r3", &["dev", "staging", "prod", "extra", "lib"]);
    assert_eq!((world.places(), &world.removed), ("dev extra prod staging".into(), &vec![]));
    assert_eq!(world.set.status.as_ref().unwrap().modules, ["lib"]);
    world.edit_set(json!({"folders": ["*", "lib"]}));
    assert_eq!(world.places(), "dev extra lib prod staging");
}

#[test]
fn a_folder_depends_on_the_object_that_its_parent_has_and_an_override_that_matches_nothing_is_named() {
    let mut world = World::new(json!({}));
    world.object("prod").metadata.name = Some("older".into());
    world.edit_set(
        json!({"overrides": [{"folders": ["extra"], "dependsOn": [{"folder": "prod"}]}, {"folders": ["prd"]}]}),
    );
    assert_eq!(json!(world.object("extra").spec.depends_on), json!([{"name": "older"}]));
    assert!(world.ready().starts_with("False NoFolders") && world.ready().contains("spec.overrides[1]"));
}

#[test]
fn an_override_that_goes_with_its_folder_still_keeps_it_from_being_destroyed() {
    let keeps = json!([{"folders": ["extra"], "spec": {"destroyResourcesOnDeletion": false}}]);
    let mut world = World::new(json!({"onFolderRemoval": "Destroy", "overrides": keeps}));
    world.set = merged(&world.set, &json!({"spec": {"overrides": null}}));
    world.push("r2", &FOLDERS);
    world.roll_out();
    assert_eq!(world.removed, [("extra".into(), false)]);
}

#[test]
fn a_plan_does_not_promote_to_a_stage_that_an_override_lets_apply() {
    for (applies, expected) in [("prod", "r2 r1 r1"), ("dev2", "r2 r2 r1")] {
        let overrides = json!([{"folders": [applies], "spec": {"planOnly": false}}]);
        let mut world = World::new(json!({"template": {"spec": {"planOnly": true}}, "overrides": overrides}));
        world.push("r2", &["dev", "dev2", "staging", "prod"]);
        world.succeed("dev2");
        world.finish("dev", "Unknown", Reason::PlannedWithChanges);
        assert_eq!(world.revisions(), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(16))]
    #[test]
    fn no_stage_may_run_what_an_earlier_one_was_not_ready_at(steps in prop::collection::vec((0..5u8, 0..4usize), 0..25)) {
        const ALL: [(&str, usize); 4] = [("dev", 0), ("staging", 1), ("staging2", 1), ("prod", 2)];
        let mut world = World::new(json!({}));
        let mut was_ready = BTreeSet::from(ALL.map(|(folder, _)| (folder, "r1".to_owned())));
        world.push("r2", &ALL.map(|(folder, _)| folder));
        for (number, (step, index)) in steps.into_iter().enumerate() {
            let folder = ALL[index].0;
            match step {
                0 => world.push(&format!("c{number}"), &ALL.map(|(folder, _)| folder)),
                1 => world.finish(folder, "False", Reason::PlanFailed),
                _ => {
                    was_ready.extend(world.allowed(folder).map(|revision| (folder, revision)));
                    world.succeed(folder);
                }
            }
            for (folder, stage) in ALL {
                let Some(revision) = world.allowed(folder) else { continue };
                let mut earlier = ALL.iter().filter(|(_, other)| *other < stage);
                prop_assert!(earlier.all(|(other, _)| was_ready.contains(&(other, revision.clone()))), "{} {}", folder, revision);
            }
        }
    }
}
