use nigari_api::{
    apply_results::{ApplyResult, ApplyResults, ResourceResult},
    hooks::HookReport,
    plan::PlanSummary,
};
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::*;

fn pull(state: PullState) -> Pull {
    let (url, activity, head_ref) = Default::default();
    Pull {
        number: 1,
        title: String::new(),
        url,
        base: "main".into(),
        head: "a".repeat(40),
        head_ref,
        is_fork: false,
        state,
        activity,
        status_scope: None,
        author: nigari_forge::User { id: 1, login: "ada".into() },
    }
}

fn row(name: &str, outcome: Outcome, text: Option<&str>) -> Row {
    Row {
        object: ObjectKey::new("team", name),
        outcome,
        merge_result: None,
        control: None,
        lines: text.map(|text| text.lines().map(|line| format!("  {line}")).collect()),
        link: None,
    }
}

fn changes(address: &str, action: ChangeAction) -> Outcome {
    let plan = PlanSummary::new(vec![Change::new(address, "a", action)]);
    let remarks = Remarks { run: "app-1-pr1".into(), warnings: vec![address.into()], ..Remarks::default() };
    Outcome::Changes { remarks, plan: plan.into(), diff: None, denials: Vec::new() }
}

fn no_changes() -> Outcome {
    Outcome::NoChanges(Remarks::default())
}

fn denied(why: &str) -> Outcome {
    let mut outcome = changes("a.db", ChangeAction::Delete);
    if let Outcome::Changes { denials, .. } = &mut outcome {
        denials.push(why.into());
    }
    outcome
}

fn render(rows: Vec<Row>) -> String {
    Page { cluster: "prod", markup: Markup::HTML, pull: &pull(PullState::Open), rows }.render(LONGEST)
}

/// All that a forge would take for prose or markup.
fn outside_code(body: &str) -> String {
    let (mut text, mut in_block) = (String::new(), false);
    for event in Parser::new_ext(body, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(part) | Event::Html(part) | Event::InlineHtml(part) if !in_block => text += &part,
            _ => {}
        }
    }
    text
}

#[test]
fn rows_link_to_the_console_and_the_status_to_the_worst_of_them() {
    let console: links::ConsoleUrl = "https://nigari.test/".parse().unwrap();
    let rows = [row("a", no_changes(), None), row("z", changes("a.b", ChangeAction::Delete), None)];
    let rows = rows.map(|row| Row { link: Some(console.join(&page_of(&row.object, &row.outcome, None))), ..row });
    let page = Page { cluster: "prod", markup: Markup::HTML, pull: &pull(PullState::Open), rows: rows.into() };
    assert!(page.render(LONGEST).contains("| [`team/a`](<https://nigari.test/terraforms/team/a>) |"));
    assert_eq!(page.link().unwrap(), "https://nigari.test/runs/team/app-1-pr1");
    assert!("https://nigari.test/below".parse::<links::ConsoleUrl>().is_err());
}

#[test]
fn deletions_come_first_and_a_plan_becomes_a_diff() {
    let diff: Vec<ResourceDiff> = serde_json::from_value(serde_json::json!([{
        "change": {"address": "a.b", "type": "a", "action": "update", "drifted": true},
        "attributes": [{"path": "yaml", "before": {"text": "- one\n- two\n"}, "after": {"text": "- one\n- three\n"}}],
    }]))
    .unwrap();
    let body = render(vec![
        Row { lines: Some(excerpt(&diff)), ..row("a", changes("a.b", ChangeAction::Update), None) },
        row("z", changes("a.db", ChangeAction::Replace), None),
    ]);
    assert!(body.contains("### nigari: Changes to 2 objects, with deletions in 1"), "{body}");
    assert!(body.find("team/z") < body.find("team/a") && body.contains("- Replaces `a.db` in `team/z`"));
    let lines =
        ["! a.b  (update, changed outside)", "!     yaml =", "          - one", "-         - two", "+         - three"];
    assert!(body.contains(&format!("```diff\n{}\n```", lines.join("\n"))), "{body}");
    assert!(body.contains("would do if it were merged into `main`"));
    assert!(is_of("prod", &body) && !is_of("pro", &body) && !is_final(&body));
}

#[test]
fn a_denial_fails_the_status_and_leaves_the_plan_in_view() {
    let rows =
        vec![row("a", changes("a.b", ChangeAction::Create), None), row("z", denied("Keep it"), Some("  - gone"))];
    let page = Page { cluster: "prod", markup: Markup::HTML, pull: &pull(PullState::Open), rows };
    assert_eq!(page.commit_status(), (StatusState::Failure, "A policy denies the plan for 1 object".into()));
    let body = page.render(LONGEST);
    for part in ["| ❌ Denied by policy: 0 to add", "- `team/z`: `Keep it`", "- Deletes `a.db`", "    - gone"] {
        assert!(body.contains(part), "{body}");
    }
}

#[test]
fn a_huge_plan_gives_way_to_a_small_one_and_says_where_the_rest_is() {
    let huge = "      + line = \"of a very long plan\"\n".repeat(140_000);
    let create = || changes("a.b", ChangeAction::Create);
    let body = render(vec![row("huge", create(), Some(&huge)), row("small", create(), Some("  + whole"))]);
    assert!((60_000..=LONGEST).contains(&body.len()), "{}", body.len());
    assert_eq!(body.matches("For the rest, run `nigari plan app-1-pr1 -n team`").count(), 1);
    assert!(body.contains("  + whole\n```"));
}

#[test]
fn the_status_passes_only_when_every_plan_has() {
    let state = |outcomes: &[&Outcome]| {
        let rows = outcomes.iter().map(|outcome| row("a", (*outcome).clone(), None)).collect();
        Page { cluster: "prod", markup: Markup::HTML, pull: &pull(PullState::Open), rows }.commit_status().0
    };
    let failed = Outcome::failed(String::new());
    assert_eq!(state(&[]), StatusState::Success);
    assert_eq!(state(&[&no_changes(), &Outcome::Planning { delay: None }]), StatusState::Pending);
    assert_eq!(state(&[&no_changes(), &Outcome::Suspended]), StatusState::Pending);
    assert_eq!(state(&[&Outcome::NotAllowed]), StatusState::Pending);
    assert_eq!(state(&[&no_changes(), &failed]), StatusState::Failure);
}

#[test]
fn a_removed_folder_counts_as_a_change_and_says_whether_it_is_destroyed() {
    let of = |destroys| render(vec![row("a", Outcome::Removed { destroys }, None)]);
    assert!(of(true).contains("Changes to 1 object, with deletions in 1") && of(true).contains("to be destroyed"));
    assert!(of(false).contains("Changes to 1 object\n") && of(false).contains("are kept"));
}

#[test]
fn a_merge_has_the_last_word_only_once_every_object_is_done() {
    let merged = pull(PullState::Merged { commit: "b".repeat(40) });
    let body = |merge_result| {
        let rows = vec![Row { merge_result: Some(merge_result), ..row("a", no_changes(), None) }];
        Page { cluster: "prod", markup: Markup::HTML, pull: &merged, rows }.render(LONGEST)
    };
    let waiting = body(MergeResult::NotYet("It awaits approval".into()));
    assert!(!is_final(&waiting) && waiting.contains("is not applied yet: `It awaits approval`"));
    assert!(is_final(&body(MergeResult::Applied(Applied {
        counts: None,
        plan_match: PlanMatch::Equal,
        failure: None
    }))));
}

fn failure(text: &str) -> Failure {
    let results =
        [ApplyResult::Done, ApplyResult::Failed].map(|result| ResourceResult { address: text.into(), result });
    Failure {
        run: "app-2".into(),
        message: text.into(),
        was_applying: true,
        results: Some(ApplyResults::new(results.into())),
    }
}

#[test]
fn a_failure_after_the_merge_fails_its_commit_and_leaves_a_trace() {
    let merged = pull(PullState::Merged { commit: "b".repeat(40) });
    let told = |merge_result| {
        let page = Page {
            cluster: "prod",
            markup: Markup::HTML,
            pull: &merged,
            rows: vec![Row { merge_result: Some(merge_result), ..row("a", no_changes(), None) }],
        };
        (page.commit_status_after_merge().unwrap().0, page.render(LONGEST))
    };
    let (state, body) = told(MergeResult::Failed(failure("a.db")));
    assert!(state == StatusState::Failure && !is_final(&body) && body.contains("1 done, 1 failed"), "{body}");
    let (state, body) = told(MergeResult::Applied(Applied {
        counts: None,
        plan_match: PlanMatch::Equal,
        failure: Some(failure("a.db")),
    }));
    assert!(state == StatusState::Success && body.contains("- failed: a.db\n+ done: a.db"), "{body}");
}

#[test]
fn a_pull_request_that_ends_passes_only_if_it_was_planned() {
    let closed = pull(PullState::Closed);
    let state = |rows| Page { cluster: "prod", markup: Markup::HTML, pull: &closed, rows }.commit_status_after_end().0;
    assert_eq!(state(vec![row("a", no_changes(), None)]), StatusState::Success);
    assert_eq!([state(Vec::new()), state(vec![row("a", Outcome::Unplanned, None)])], [StatusState::Failure; 2]);
    assert!(is_pending(&render(vec![row("a", Outcome::NotAllowed, None)])) && !is_pending(&render(Vec::new())));
}

#[test]
fn the_marks_keep_their_stored_forms_and_are_hidden() {
    let forms = [
        (Markup::HTML, "<!-- nigari/1 prod -->\n<!-- pending -->\n\n", "<!-- final -->"),
        (Markup::BITBUCKET, "[//]: # (nigari/1 prod)\n[//]: # (pending)\n\n", "[//]: # (final)"),
        (Markup::AZURE, "[//]: # (nigari/1 prod)\n[//]: # (pending)\n\n", "[//]: # (final)"),
    ];
    for (markup, start, last_word) in forms {
        let rows = || vec![row("a", Outcome::Held(7), None)];
        let body = |state| Page { cluster: "prod", markup, pull: &pull(state), rows: rows() }.render(LONGEST);
        let (open, closed) = (body(PullState::Open), body(PullState::Closed));
        assert!(open.starts_with(start) && is_of("prod", &open) && !is_of("pro", &open) && is_pending(&open), "{open}");
        assert!(closed.lines().nth(1) == Some(last_word) && is_final(&closed), "{closed}");
        assert!(markup.hides_html_comments || outside_code(&open).starts_with("nigari: Waits"), "{open}");
        assert_eq!(open.contains("Waits for !7"), markup == Markup::AZURE);
    }
}

#[test]
fn without_html_a_plan_has_a_heading_and_a_report_is_code() {
    let markdown = "| Cost |\n|---|\n```\n@team <img>".to_owned();
    let reports = vec![HookReport { hook: "cost".into(), point: "afterPlan".into(), markdown }];
    let reported = row("b", Outcome::NoChanges(Remarks { reports, ..Remarks::default() }), None);
    let rows = vec![row("a", changes("a.b", ChangeAction::Create), Some("+ a.b")), reported];
    let body = Page { cluster: "prod", markup: Markup::BITBUCKET, pull: &pull(PullState::Open), rows }.render(LONGEST);
    for part in ["#### `team/a`: 1 to add", "```diff\n  + a.b\n```", "#### `team/b`: report of cost", " | Cost |\n"] {
        assert!(body.contains(part), "{body}");
    }
    assert!(!outside_code(&body).contains(['<', '@']), "{body}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(5), ..Default::default() })]

    #[test]
    fn any_text_stays_text_within_the_limit(
        wild in "(`{1,6}|\n|\r|\\||<img>|</details>|@team|/merge| |\\\\|~~~|é){1,24}",
        objects in prop::sample::select(vec![1, 3, 100, 700]),
        repeats in 1..200usize,
        (markup, limit) in prop::sample::select(vec![(Markup::HTML, LONGEST), (Markup::BITBUCKET, 32_768)]),
    ) {
        let make = |index: usize| {
            let outcome = match index % 5 {
                0 => changes(&wild, ChangeAction::Delete),
                1 => Outcome::failed(wild.clone()),
                2 => Outcome::Planning { delay: Some(wild.clone()) },
                3 => denied(&wild),
                _ => no_changes(),
            };
            let row = row(&format!("{}{index}", "n".repeat(repeats)), outcome, Some(&wild.repeat(repeats)));
            let merge_result = if index.is_multiple_of(2) { MergeResult::NotYet(wild.clone()) } else { MergeResult::Failed(failure(&wild)) };
            Row { merge_result: Some(merge_result), ..row }
        };
        let rows = (0..objects).map(make).collect();
        let body = Page { cluster: "prod", markup, pull: &pull(PullState::Open), rows }.render(limit);
        let prose = outside_code(&body);
        prop_assert!(body.len() <= limit, "{}", body.len());
        prop_assert!(!["@team", "<img>", "/merge"].iter().any(|it| prose.contains(it)), "{}", body);
        prop_assert!(body.lines().all(|line| !line.starts_with('/')));
        prop_assert_eq!(prose.matches("<details").count(), prose.matches("</details>").count());
        prop_assert!(prose.contains(if markup.has_html { "<sub>Cluster" } else { "Cluster" }), "{}", body);
        prop_assert!(markup.has_html || !prose.contains('<'), "{}", body);
    }
}

#[test]
fn only_the_row_of_a_preview_without_a_refresh_says_so() {
    let unrefreshed = Outcome::NoChanges(Remarks { skips_refresh: true, ..Remarks::default() });
    let body = render(vec![row("quick", unrefreshed, None), row("usual", no_changes(), None)]);
    assert!(body.contains("`team/quick` | ✅ No changes (not refreshed, so drift is not shown) |"), "{body}");
    assert_eq!(body.matches("not refreshed").count(), 1);
}
