use super::*;
use crate::followers;

#[tokio::test]
async fn follows_every_kind_of_ref() {
    for is_old in [false, true] {
        let (server, fixture) = (Server::start(), Fixture::new());
        server.set(|server| server.is_old = is_old);
        let repo = server.repo("infra");
        let untagged = repo.commit(CODE);
        let first = repo.commit(&[("a", "")]);
        repo.git(&["tag", "-a", "-m", "Release", "v1.2.0"]);
        repo.git(&["branch", "stable"]);
        let second = repo.commit(&[("b", "")]);
        repo.git(&["tag", "2.0.0"]);
        for (reference, expected) in [
            (json!({}), format!("main@sha1:{second}")),
            (json!({"semver": "1.x"}), format!("v1.2.0@sha1:{first}")),
            (json!({"branch": "stable"}), format!("stable@sha1:{first}")),
            (json!({"tag": "2.0.0"}), format!("2.0.0@sha1:{second}")),
            (json!({"commit": untagged}), format!("sha1:{untagged}")),
            (json!({"commit": first, "branch": "main"}), format!("main@sha1:{first}")),
            (json!({"branch": "master"}), "branch master was not found (branches include main, stable)".into()),
            (json!({"tag": "v3"}), "tag v3 was not found (tags include v1.2.0, 2.0.0)".into()),
            (json!({"semver": "3.x"}), "no tag is in the range 3.x".into()),
            (json!({"commit": "1".repeat(40)}), format!("commit {} was not found", "1".repeat(40))),
        ] {
            let answer = fixture.poll(&source(json!({"url": repo.url, "ref": reference}))).await;
            assert!(answer.starts_with(&expected), "{reference}: {answer}");
        }
    }
}

#[tokio::test]
async fn many_objects_share_a_mirror_and_a_poll() {
    let (server, fixture) = (Server::start(), Fixture::new());
    let repo = server.repo("infra");
    repo.commit(CODE);
    let spellings = [at(&format!("{}.git", repo.url)), at(&repo.url), at(&format!("{}/", repo.url))];
    let all_found = |freshness| {
        let heads: Vec<_> = (0..100).map(|n| fixture.follow(&n.to_string(), &spellings[n % 3], freshness)).collect();
        heads.iter().all(|head| matches!(head, Head::Found(_)))
    };
    until(|| all_found("1")).await;
    assert_eq!((fixture.mirrors(), fixture.woken.lock().len()), (1, 100));

    let before = server.requests().len();
    until(|| all_found("2")).await;
    assert_eq!(server.requests().len() - before, 1);

    (0..100).for_each(|n| fixture.sources.forget(&ObjectKey::new("team", n.to_string())));
    until(|| fixture.mirrors() == 0).await;
}

#[tokio::test]
async fn a_long_stream_of_new_followers_shares_few_polls() {
    let (server, fixture) = (Server::start(), Fixture::new());
    let repo = server.repo("infra");
    repo.commit(CODE);
    let source = source(json!({"url": repo.url, "interval": "1h"}));
    until(|| fixture.follow("first", &source, "") != Head::Fetching).await;

    let (before, began) = (server.requests().len(), std::time::Instant::now());
    for number in 0..80 {
        fixture.follow(&number.to_string(), &source, "");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    until(|| fixture.woken.lock().len() == 81).await;
    let allowed = u64::from(followers::BURST) + began.elapsed().as_secs() / 2 + 1;
    assert!((server.requests().len() - before) as u64 <= allowed, "{:?}", server.requests());
}

#[tokio::test]
async fn polls_at_the_shortest_interval_and_wakes_only_on_a_change() {
    let (server, fixture) = (Server::start(), Fixture::new());
    let repo = server.repo("infra");
    repo.commit(CODE);
    repo.git(&["branch", "stable"]);
    fixture.follow("moving", &source(json!({"url": repo.url, "interval": "1h"})), "");
    fixture.follow("still", &source(json!({"url": repo.url, "interval": "1s", "ref": {"branch": "stable"}})), "");
    until(|| fixture.woken.lock().len() == 2).await;
    // The listing and one fetch of three requests.
    assert_eq!(server.requests().len(), 4);

    repo.git(&["commit", "-q", "--amend", "-m", "Rewritten"]);
    until(|| fixture.woken.lock().len() > 2).await;
    assert_eq!(fixture.woken.lock()[2..], ["moving"]);
    let revision = Revision { name: Some("main".into()), commit: repo.git(&["rev-parse", "HEAD"]) };
    assert_eq!(fixture.follow("moving", &at(&repo.url), ""), Head::Found(revision));
}

#[tokio::test]
async fn a_failure_is_retried_long_before_the_interval() {
    let (server, fixture) = (Server::start(), Fixture::new());
    let repo = server.repo("infra");
    let source = source(json!({"url": repo.url, "interval": "1h"}));
    until(|| matches!(fixture.follow("app", &source, ""), Head::Failed(SourceError::NoDefaultBranch { .. }))).await;
    repo.commit(CODE);
    until(|| matches!(fixture.follow("app", &source, ""), Head::Found(_))).await;
}

#[tokio::test]
async fn a_hanging_server_holds_up_no_other() {
    let (hanging, server, fixture) = (Server::start(), Server::start(), Fixture::new());
    hanging.set(|server| server.hangs = true);
    let stuck = |n: usize| fixture.follow(&n.to_string(), &at(&format!("{}/{n}", hanging.url)), "");
    assert!((0..10).all(|n| stuck(n) == Head::Fetching));
    let repo = server.repo("infra");
    let commit = repo.commit(CODE);
    assert_says(fixture.poll(&at(&repo.url)).await, &commit);
    assert!((0..10).all(|n| stuck(n) == Head::Fetching));

    let impatient = Fixture::with_limits(Limits { answer_time: Duration::from_millis(200), ..Limits::default() });
    assert_says(impatient.poll(&at(&format!("{}/infra", hanging.url))).await, "timed out waiting for");
}

#[tokio::test]
async fn compaction_drops_old_commits_which_can_be_fetched_again() {
    let limits = Limits { fetches_between_compactions: 2, keep_time: Duration::ZERO, ..Limits::default() };
    let (server, fixture) = (Server::start(), Fixture::with_limits(limits));
    let repo = server.repo("infra");
    let (source, mut commits) = (at(&repo.url), Vec::new());
    for version in 0..6 {
        commits.push(repo.commit(&[("main.tf", &format!("# {version}"))]));
        assert_says(fixture.poll(&source).await, &commits[version]);
    }
    // A poll begins only when the compaction before it has ended.
    fixture.poll(&source).await;
    let files = std::fs::read_dir(fixture.cache.path().join("git/0/objects/pack")).unwrap();
    assert_eq!(files.filter(|file| file.as_ref().unwrap().path().extension().unwrap() == "pack").count(), 1);

    for (commit, is_fetched) in [(&commits[5], false), (&commits[0], true), (&commits[4], true)] {
        let before = server.requests().len();
        fixture.sources.archive(&source, &Credentials::default(), commit, &Scope::default()).await.unwrap();
        assert_eq!(server.requests().len() > before, is_fetched);
    }
}

#[tokio::test]
async fn a_webhook_triggers_a_poll_of_its_repository() {
    let (server, fixture) = (Server::start(), Fixture::new());
    let repo = server.repo("infra");
    repo.commit(CODE);
    let source = source(json!({"url": repo.url, "interval": "1h"}));
    until(|| fixture.follow("app", &source, "") != Head::Fetching).await;
    for (url, path) in [("ssh://git@127.0.0.1:2222/Infra.git", "other"), ("not a URL", "INFRA")] {
        let found = Head::Found(Revision { name: Some("main".into()), commit: repo.commit(&[(path, "")]) });
        fixture.sources.poll_now(&[url.into()], path);
        assert_ne!(fixture.follow("app", &source, ""), Head::Fetching);
        until(|| fixture.follow("app", &source, "") == found).await;
    }

    let before = server.requests().len();
    fixture.sources.poll_now(&["https://git.example/infra".into()], "team/infra");
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(server.requests().len(), before);

    (0..50).for_each(|_| fixture.sources.poll_now(&[], "infra"));
    until(|| server.requests().len() > before).await;
    fixture.sources.poll_now(&[], "infra");
    until(|| server.requests().len() > before + 1).await;
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(server.requests().len(), before + 2);
}
