//! Whether the size of a source or of a log shows in the controller's memory.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use nigari_tests::sandbox::{self, CONTROLLER_NAMESPACE};
use nigari_tests::{Kind, Object, Terraform, Test, flux, json, kube, module, process};

use crate::measure::quiet;

const MB: usize = 1_000_000;
const ENDLESS_LOG: &str = r#"
resource "terraform_data" "noise" {
  provisioner "local-exec" {
    command = "timeout SECONDS base64 -w 1000 /dev/urandom || true"
  }
}
"#;

/// In MiB.
struct Peaks {
    leader: f64,
    /// Without the pages of the program's own file, which would flatter a ratio.
    leaders_data: f64,
    follower: f64,
    git: f64,
}

pub fn run() {
    flux::install_crds();
    let (test, artifacts) = (Test::start_alone(), flux::Artifacts::start());
    let module = module::output("bench");
    // One large file and many of middling size, which hardly compress.
    let sizes = [50 * MB].into_iter().chain([MB; 50]);
    let noise = Vec::from_iter(sizes.enumerate().map(|(index, size)| (format!("data/{index}"), noise(size))));
    let tiny = [("main.tf", module.as_str())];
    let large = Vec::from_iter(noise.iter().map(|(path, text)| (path.as_str(), text.as_str())).chain(tiny));

    let from_git = |name: &str, files: &[(&str, &str)]| {
        let repo = test.repo(files);
        measure(&test, || test.auto(name, &repo, quiet()))
    };
    let from_flux = |name, files: &[(&str, &str)]| {
        artifacts.publish(&test, Kind::GIT_REPOSITORY, name, "main@sha1:0a1b", files);
        measure(&test, || test.sourced(name, json!({"kind": "GitRepository", "name": name}), json!({})))
    };
    let with_log = |name, seconds| from_git(name, &[tiny[0], ("noise.tf", &ENDLESS_LOG.replace("SECONDS", seconds))]);
    let (git, artifact) = (from_git("tiny-git", &tiny), from_flux("tiny-artifact", &tiny));
    let cases = [
        ("Git, one small file", &git, &git),
        ("Git, 100 MB", &from_git("large-git", &large), &git),
        ("A log without pause for 10 s", &with_log("short-log", "10"), &git),
        ("A log without pause for 40 s", &with_log("long-log", "40"), &git),
        ("Artifact, one small file", &artifact, &artifact),
        ("Artifact, 100 MB", &from_flux("large-artifact", &large), &artifact),
    ];
    println!("\nPeak resident memory of a new controller through one plan and apply, in MiB\n");
    println!(
        "| Case | Leader | Times the small case | Of that, data | Times the small case | Follower | Largest `git` |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (case, Peaks { leader, leaders_data, follower, git }, small) in cases {
        let (ratio, data_ratio) = (leader / small.leader, leaders_data / small.leaders_data);
        println!(
            "| {case} | {leader:.1} | {ratio:.2} | {leaders_data:.1} | {data_ratio:.2} | {follower:.1} | {git:.1} |"
        );
    }
}

fn noise(size: usize) -> String {
    let mut bytes = vec![0; size / 4 * 3];
    fastrand::fill(&mut bytes);
    BASE64_STANDARD.encode(bytes)
}

fn measure<'a>(test: &Test, create: impl FnOnce() -> Terraform<'a>) -> Peaks {
    // The kernel keeps one peak for a process's whole life.
    test.restart_controller();
    let leader = kube::leader_pod();
    let mut sampler = in_pod(&leader, "while echo; do cat /proc/[0-9]*/status 2>/dev/null; sleep 0.1; done");
    let mut sampler = sampler.stdout(Stdio::piped()).spawn().unwrap();
    let samples = BufReader::new(sampler.stdout.take().unwrap()).lines().map_while(Result::ok);
    let git = thread::spawn(|| most(samples, "git", "VmHWM"));
    let object = create();
    object.wait_value("bench");
    sampler.kill().and_then(|()| sampler.wait()).unwrap();

    let of = |pod: &Object, field| {
        let statuses = process::run(&mut in_pod(pod, "cat /proc/[0-9]*/status || true"));
        most(statuses.lines().map(str::to_owned), "nigari", field)
    };
    let is_follower = |pod: &Object| pod.uid() != leader.uid() && pod["metadata"]["deletionTimestamp"].is_null();
    let follower = kube::controller_pods().into_iter().find(is_follower).unwrap();
    let peak = of(&leader, "VmHWM");
    let leaders_data = peak - of(&leader, "RssFile");
    let peaks = Peaks { leader: peak, leaders_data, follower: of(&follower, "VmHWM"), git: git.join().unwrap() };
    object.delete();
    object.wait_gone();
    peaks
}

fn in_pod(pod: &Object, script: &str) -> std::process::Command {
    let mut kubectl = sandbox::program("kubectl");
    kubectl.args(["exec", "--namespace", CONTROLLER_NAMESPACE, pod.name(), "--", "sh", "-c", script]);
    kubectl
}

/// The greatest `field` of the processes of `program`, in lines of `/proc/PID/status`.
fn most(lines: impl Iterator<Item = String>, program: &str, field: &str) -> f64 {
    let (mut is_program, mut most) = (false, 0.0_f64);
    for line in lines {
        match Vec::from_iter(line.split([':', ' ', '\t']).filter(|word| !word.is_empty()))[..] {
            ["Name", name, ..] => is_program = name.starts_with(program),
            [name, size, "kB"] if is_program && name == field => most = most.max(size.parse().unwrap()),
            _ => {}
        }
    }
    most / 1024.0
}
