//! `cargo xtask demo`: from a new machine to a Ready object.

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::cargo::{self, Profile};
use crate::process::{Capture, step, wait_for};
use crate::sandbox::{Lifetime, Sandbox, console, gitea};
use crate::{deploy, tools};

const NAMESPACE: &str = "demo";

pub fn run(profile: Profile) -> Result<()> {
    tools::install_for_sandbox()?;
    let binary = cargo::build_nigari(profile)?;
    let sandbox = Sandbox::demo();
    sandbox.ensure_up(Lifetime::UntilDown)?;
    deploy::deploy_with(&sandbox, &binary, &[format!("console.url={}", console::host_url(&sandbox)?)])?;
    let token = step("Opening the console", || open_console(&sandbox))?;
    step("Pushing examples/ to Gitea", || push_examples(&sandbox))?;
    step("Applying examples/hello", || apply_hello(&sandbox))?;
    let pull_request = step("Planning a pull request", || plan_pull_request(&sandbox))?;
    show_result(&sandbox, &pull_request, &token)
}

/// Returns a token that signs in.
fn open_console(sandbox: &Sandbox) -> Result<String> {
    let sh = sandbox.shell()?;
    console::expose(sandbox)?;
    sandbox.create_restricted_namespace(NAMESPACE)?;
    let account = format!("--serviceaccount={NAMESPACE}:you");
    for create in [
        cmd!(sh, "kubectl create serviceaccount you --namespace {NAMESPACE}"),
        cmd!(sh, "kubectl create clusterrolebinding demo-you --clusterrole nigari-operator {account}"),
    ] {
        let manifest = create.args(["--dry-run=client", "--output", "json"]).capture()?;
        cmd!(sh, "kubectl apply --filename -").stdin(manifest).capture()?;
    }
    cmd!(sh, "kubectl create token you --namespace {NAMESPACE} --duration 24h").capture()
}

fn push_examples(sandbox: &Sandbox) -> Result<()> {
    let sh = sandbox.shell()?;
    let remote = gitea::push_url(sandbox, "examples")?;
    // A second demo keeps what the user has pushed since the first.
    if cmd!(sh, "git ls-remote --exit-code {remote} main").capture().is_ok() {
        return Ok(());
    }
    let scratch = sh.create_temp_dir()?;
    sh.set_var("GIT_DIR", scratch.path());
    sh.set_var("GIT_WORK_TREE", sh.current_dir().join("examples"));
    sh.set_var("GIT_CONFIG_GLOBAL", "/dev/null");
    cmd!(sh, "git init --initial-branch main").capture()?;
    cmd!(sh, "git add --all").capture()?;
    cmd!(sh, "git -c user.name=sandbox -c user.email=sandbox@gitea.test commit --message 'Add the examples'")
        .capture()?;
    // Gitea makes a repository on its first push.
    cmd!(sh, "git push {remote} main").capture().map(drop)
}

fn apply_hello(sandbox: &Sandbox) -> Result<()> {
    let sh = sandbox.shell()?;
    sandbox.create_restricted_namespace(NAMESPACE)?;
    cmd!(sh, "kubectl apply --namespace {NAMESPACE} --filename examples/hello/nigari.yaml").capture()?;

    let ready = r#"jsonpath={range .status.conditions[?(@.type=="Ready")]}{.status} {.message}{end}"#;
    let mut shown = String::new();
    wait_for("the object to be Ready", 120, || {
        let condition = cmd!(sh, "kubectl get terraform hello --namespace {NAMESPACE} --output {ready}").capture()?;
        let (status, message) = condition.split_once(' ').unwrap_or_default();
        if message != shown {
            eprintln!("    {message}");
            shown = message.to_owned();
        }
        ensure!(status == "True", "`kubectl describe terraform hello --namespace {NAMESPACE}` says more: {message}");
        Ok(())
    })
}

/// Returns the pull request's address, once nigari has commented on it.
fn plan_pull_request(sandbox: &Sandbox) -> Result<String> {
    let sh = sandbox.shell()?;
    let token = format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: forge}}\nstringData: {{token: '{}'}}",
        gitea::token(sandbox)?
    );
    cmd!(sh, "kubectl apply --namespace {NAMESPACE} --filename -").stdin(token).capture()?;
    cmd!(sh, "kubectl apply --namespace {NAMESPACE} --filename examples/pull-requests/nigari.yaml").capture()?;
    cmd!(sh, "kubectl wait --namespace {NAMESPACE} --for condition=Ready --timeout 120s terraform --all").capture()?;

    let (remote, clone) = (gitea::push_url(sandbox, "examples")?, sh.create_temp_dir()?);
    let repository = format!("{}/api/v1/repos/{}/examples", gitea::host_url(sandbox)?, gitea::USER);
    let header = format!("Authorization: token {}", gitea::token(sandbox)?);
    let api =
        |path: &str| cmd!(sh, "curl --silent --show-error --fail --noproxy '*' --header {header} {repository}{path}");
    if api("/pulls/1").capture().is_err() {
        let folder = clone.path();
        sh.set_var("GIT_CONFIG_GLOBAL", "/dev/null");
        cmd!(sh, "git clone {remote} {folder}").capture()?;
        let module = folder.join("pull-requests/main.tf");
        sh.write_file(
            &module,
            sh.read_file(&module)?.replace("length = 2", "length = 3").replace("t3.small", "t3.large"),
        )?;
        let title = "Grow the servers, and give the database a longer name";
        cmd!(
            sh,
            "git -C {folder} -c user.name=sandbox -c user.email=sandbox@gitea.test commit --all --message {title}"
        )
        .capture()?;
        cmd!(sh, "git -C {folder} push origin HEAD:refs/heads/grow").capture()?;
        api("/pulls")
            .args(["--json", &format!(r#"{{"base": "main", "head": "grow", "title": "{title}"}}"#)])
            .capture()?;
    }
    wait_for("nigari's comment", 120, || {
        let comments = api("/issues/1/comments").capture()?;
        ensure!(
            comments.contains("nigari:") && !comments.contains("Planning"),
            "see `kubectl describe tf -n {NAMESPACE}`"
        );
        Ok(())
    })?;
    Ok(format!("{}/{}/examples/pulls/1", gitea::host_url(sandbox)?, gitea::USER))
}

fn show_result(sandbox: &Sandbox, pull_request: &str, token: &str) -> Result<()> {
    let sh = sandbox.shell()?;
    let objects = cmd!(sh, "kubectl get terraforms,terraformruns --namespace {NAMESPACE}").capture()?;
    let template = r#"go-template={{range $key, $value := .data}}  {{$key}} = {{base64decode $value}}{{"\n"}}{{end}}"#;
    let outputs = cmd!(sh, "kubectl get secret hello-outputs --namespace {NAMESPACE} --output {template}").capture()?;
    let (remote, website) = (gitea::push_url(sandbox, "examples")?, gitea::host_url(sandbox)?);
    let (user, password) = (gitea::USER, gitea::password(sandbox)?);
    let console = console::host_url(sandbox)?;
    println!(
        r#"
{objects}

Outputs, in the Secret hello-outputs:
{outputs}

A pull request, with its plan in a comment: {pull_request}

The console is at {console}. Sign in with this token (`kubectl create token you -n {NAMESPACE}` makes another):
{token}

Try next:
  eval "$(cargo xtask env)"            # kubectl, nigari and tofu, aimed at the sandbox
  nigari logs hello -n {NAMESPACE}            # the newest run's log

  git clone {remote} /tmp/examples
  sed -i s/Hello/Welcome/ /tmp/examples/hello/main.tf
  git -C /tmp/examples commit -am 'Change the greeting' && git -C /tmp/examples push
  kubectl get tf,tfrun -n {NAMESPACE}         # within seconds, the push is applied

Gitea is at {website} (user {user}, password {password}).
`cargo xtask down` removes the sandbox."#
    );
    Ok(())
}
