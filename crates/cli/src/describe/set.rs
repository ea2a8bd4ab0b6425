//! `nigari describe` for a set: its newest commit on the way through the stages.

use kube::ResourceExt;
use nigari_api::{
    annotations::{SET_LABEL, STAGE_LABEL, TEARDOWN_ANNOTATION},
    names::ObjectKey,
    set::{DeletionPolicy, TerraformSet},
    terraform::Terraform,
};
use nigari_client::{
    rollout::{self, Member, Rollout},
    situation::StatusWord,
};
use nigari_util::text;

use crate::{
    cluster::Cluster,
    get,
    view::{BOLD, Cell, DIM, PLAIN, Page, YELLOW, plain, words},
};

pub fn page(cluster: &Cluster, set: &TerraformSet, objects: &[Terraform]) -> Page {
    let (mut page, key, rollout) = (Page::default(), ObjectKey::of(&set.metadata), Rollout::of(set, objects));
    let (word, message) = rollout::status_of(set);
    let (style, word) = words::status_word(word);
    page.put(BOLD, format!("Set {key}  ")).line(style.bold(), word).line(PLAIN, words::short(&message));
    let is_in_teardown = set.metadata.deletion_timestamp.is_some()
        && set.spec.on_deletion == DeletionPolicy::Destroy
        && set.annotations().contains_key(TEARDOWN_ANNOTATION);
    if is_in_teardown {
        page.line(
            YELLOW,
            "A teardown has begun. The last stage goes first, and each plan to destroy waits for approval.",
        );
    }
    for (index, stage) in rollout.stages.iter().enumerate() {
        let (style, word) = words::status_word(stage.status_word);
        let verb = if stage.revision == rollout.revision && stage.waits_for.is_some() { "rolling out" } else { "at" };
        let revision = stage.revision.map_or("  no commit yet".into(), |it| format!("  {verb} {}", words::short(it)));
        page.end_line().put(BOLD, format!("{}. {}  ", index + 1, stage.name)).put(style.bold(), word);
        page.line(DIM, revision + if stage.requires_approval { ", requires approval" } else { "" });
        stage.waits_for.iter().for_each(|why| _ = page.line(PLAIN, format!("  {}", words::short(why))));
        page.table("  ", &[], stage.members.iter().map(row).collect());
    }
    if !rollout.unstaged.is_empty() {
        page.heading("In no stage").table("  ", &[], rollout.unstaged.iter().map(row).collect());
    }
    let policy = |policy| {
        Some(if policy == DeletionPolicy::Destroy { "destroys" } else { "keeps" }.to_owned() + " the infrastructure")
    };
    let facts = super::rows([
        ("Newest commit", rollout.revision.map(Into::into)),
        ("Folders", Some(text::list(&set.spec.folders))),
        ("On a folder's removal", policy(set.spec.on_folder_removal)),
        ("On deletion", policy(set.spec.on_deletion)),
        ("Being deleted", set.metadata.deletion_timestamp.as_ref().map(|_| "yes".into())),
        ("Previews fail", set.status.as_ref().and_then(|status| status.branch_planner_problem.clone())),
    ]);
    page.heading("Details").table("  ", &[], facts);
    let mut members = rollout.stages.iter().flat_map(|stage| &stage.members);
    let is_stuck = |word: StatusWord| word.needs_attention() && word != StatusWord::NeedsApproval;
    let stuck = members.find(|member| is_stuck(member.situation.status_word));
    let to_review = rollout.stages.iter().find(|stage| stage.to_review().next().is_some());
    let whole = ObjectKey::new(&key.namespace, format!("set/{}", key.name));
    let steps = [
        is_in_teardown.then(|| ("Continue the teardown", cluster.suggest("teardown", &whole))),
        is_in_teardown.then(|| ("Keep the infrastructure that is left", cluster.suggest("delete --keep", &whole))),
        stuck.map(|it| ("See what is wrong", cluster.suggest("describe", &ObjectKey::of(&it.object.metadata)))),
        to_review.map(|stage| {
            let labels = format!("-l {SET_LABEL}={},{STAGE_LABEL}={}", key.name, stage.name);
            ("Review and approve the stage", cluster.suggest("approve", &ObjectKey::new(&key.namespace, labels)))
        }),
    ];
    if steps.iter().any(Option::is_some) {
        super::suggest(&mut page, steps.into_iter().flatten().collect());
    }
    page
}

fn row(Member { object, situation }: &Member) -> Vec<Cell> {
    let message = words::short(&text::one_line(&get::summary(object, situation)));
    vec![plain(object.name_any()), words::status_word(situation.status_word), plain(text::clip(&message, 90))]
}
