//! Each module in `modules.txt` runs through nigari and with the plain engine in a clone, and the two must agree.
//!
//! See docs/development.md for the file's format, and for `NIGARI_ENGINES`.

mod cases;
mod clone;
mod compare;

use std::{fs, thread};

use nigari_tests::registry::{self, Provider};
use nigari_tests::*;

use self::cases::{Case, Release};
use self::clone::PlainClone;

#[test]
fn alone_at_scale_every_module_gives_what_the_plain_engine_gives() {
    let (mut differences, releases) = (Vec::new(), Release::chosen());
    assert!(!releases.is_empty());
    for release in releases {
        let test = Test::start_alone();
        differences.extend(run_all(&test, &release).into_iter().map(|difference| format!("{release}: {difference}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn run_all(test: &Test, release: &Release) -> Vec<String> {
    let provider = Provider::unique();
    provider.publish("1.0.0", registry::SMALL_PROVIDER);
    registry::publish_engine(release.engine, &release.version, fs::read(release.path()).unwrap());
    let cases = cases::all(release, &provider.address());
    assert!(cases.len() >= 40, "only {} modules", cases.len());
    let (repo, mut differences) = (test.repo(&[]), Vec::new());
    let plain = PlainClone::new(release, &provider);
    for step in 0..2 {
        cases.iter().for_each(|case| case.write(repo.path(), step));
        let commit = repo.push(&[]);
        let due = Vec::from_iter(cases.iter().filter(|case| step == 0 || case.has_second_commit()));
        let expected = thread::scope(|scope| {
            let expected = scope.spawn(|| plain.apply_each(&repo, &due));
            due.iter().filter(|_| step == 0).for_each(|case| create(test, &repo, release, case));
            expected.join().unwrap()
        });
        for (case, expected) in due.iter().zip(expected) {
            let found =
                outcome(test, case, &commit).map_or_else(|why| vec![why], |shown| compare::all(&expected, &shown));
            differences.extend(
                found.into_iter().map(|difference| format!("{}, commit {}: {difference}", case.name, step + 1)),
            );
        }
    }
    differences
}

fn create(test: &Test, repo: &Repo, release: &Release, case: &Case) {
    case.setting("secret").into_iter().for_each(|data| test.secret(&format!("{}-input", case.name), data));
    case.setting("config-map").into_iter().for_each(|data| test.config_map(&format!("{}-input", case.name), data));
    let engine = match case.is_through_mirror {
        true => {
            let other = if release.program == "tofu" { sandbox::OWN_TERRAFORM_IMAGE } else { sandbox::OWN_TOFU_IMAGE };
            json!({"engine": {"name": release.program, "version": release.version}, "runnerPodTemplate": {"spec": {"image": other}}})
        }
        false => {
            json!({"runnerPodTemplate": {"spec": {"image": format!("localhost/{}:{}", release.program, release.version)}}})
        }
    };
    let usual = json!({"path": format!("{}/app", case.name), "retryInterval": "1h", "writeOutputsToSecret": null});
    test.auto(&case.name, repo, merged(merged(usual, engine), case.setting("spec").unwrap_or(json!({}))));
}

/// What the command line shows once the object has come to rest at `commit`.
fn outcome(test: &Test, case: &Case, commit: &str) -> Result<compare::Shown, String> {
    let app = test.existing(&case.name);
    let object = app.wait_until("a result", |object| {
        let has_result = object.is_ready() || object.condition("Ready")["status"] == "False";
        object["status"]["runs"]["waiting"].is_object()
            || (has_result && object.text("/status/lastAttemptedRevision").ends_with(commit))
    });
    ensure(object.is_ready(), object.message())?;
    let json = |arguments: &[&str]| test.nigari(arguments).map(|text| text.parse::<Value>().unwrap());
    // Another run follows an apply that has read a new file.
    let first = app.runs().into_iter().find(|run| run.text("/spec/revision").ends_with(commit));
    let run = first.ok_or("the commit started no run")?;
    Ok(compare::Shown {
        plan: json(&["plan", run.text("/metadata/name"), "-o", "json"])?,
        state: json(&["state", "pull", &case.name])?,
        outputs: json(&["outputs", &case.name, "--show-sensitive", "-o", "json"])?,
    })
}
