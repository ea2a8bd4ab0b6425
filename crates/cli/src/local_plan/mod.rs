//! `nigari plan --local`.

mod working_copy;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use nigari_api::{names::ObjectKey, run::TerraformRun, run_status::Phase};
use nigari_client::controller::wire;
use nigari_model::local_plans::{self, WORKING_COPY_LIMIT};

use self::working_copy::WorkingCopy;
use crate::{
    Exit,
    cluster::Cluster,
    follow::{self, POLL, WaitTimeout},
    plan,
    view::{self, PLAIN, Page, RED, format::Data},
};

pub async fn run(
    cluster: &Cluster,
    name: &str,
    folder: &Path,
    output: Option<Data>,
    wait_timeout: &WaitTimeout,
) -> Result<Exit> {
    let (object, key) = (cluster.object(name).await?, cluster.key(name));
    local_plans::check(&object).map_err(anyhow::Error::msg)?;
    let copy = WorkingCopy::find(folder)?;
    let module = object.spec.path.as_deref().filter(|path| !path.is_empty()).unwrap_or("./");
    // The folder of a stack's unit exists only once Terragrunt has generated it.
    let committed = module.split(".terragrunt-stack").next().unwrap_or(module);
    ensure!(
        copy.has_module(committed),
        "{} has no code in {module}, the spec.path of {name}: give a checkout of the object's repository",
        copy.root.display()
    );
    let packed = copy.pack(WORKING_COPY_LIMIT)?;
    let (files, size) = (copy.files.len(), packed.len().div_ceil(1_024));
    let number: u64 = cluster.controller.upload(&wire::of_object(&key.namespace, name, "local-plans"), packed).await?;
    view::note(format!(
        "Planning {key} with the working copy in {} (files: {files}, {size} KiB).",
        copy.root.display()
    ));
    let mut last_seen = tokio::time::Instant::now();
    let run = loop {
        match poll(cluster, &key, number).await {
            Ok(Some(run)) if !run.status().is_planning() => break run,
            Ok(_) => last_seen = tokio::time::Instant::now(),
            Err(error) if error.downcast_ref().is_some_and(|cause| follow::may_pass(cause, last_seen)) => {}
            Err(error) => return Err(error),
        }
        if wait_timeout.has_passed() {
            view::note(format!("Timed out, but the plan goes on: `{}` lists its run.", cluster.suggest("runs", &key)));
            return Ok(Exit::TimedOut);
        }
        tokio::time::sleep(POLL).await;
    };
    let status = run.status();
    if status.plan.is_some() || status.phase == Phase::NoChanges {
        match output {
            Some(format) => format.show(&plan::as_data(cluster, &run).await?)?,
            None => plan::show_in_full(cluster, &run).await?,
        }
    } else {
        let (mut page, logs) = (Page::default(), cluster.suggest("logs", &ObjectKey::of(&run.metadata)));
        if status.diagnostics.iter().all(|it| !status.message.contains(&it.summary)) {
            page.line(RED, &status.message);
        }
        page.diagnostics(&run).end_line().line(PLAIN, format!("The plan did not finish. Its log: {logs}"));
        page.show_on_stderr();
    }
    Ok(if matches!(status.phase, Phase::Planned | Phase::NoChanges) { Exit::Done } else { Exit::Failed })
}

/// `None` until the plan has a run.
async fn poll(cluster: &Cluster, key: &ObjectKey, number: u64) -> Result<Option<TerraformRun>> {
    let object = cluster.client.object(key).await?;
    let plan = object.status.as_ref().and_then(|status| status.local_plans.get(number));
    let plan = plan.context("the plan was removed before it could be shown: run the command again")?;
    match (&plan.problem, &plan.run) {
        (Some(why), _) => bail!("the plan cannot start: {why}"),
        (None, Some(run)) => Ok(Some(cluster.client.run(&ObjectKey::new(&key.namespace, &run.name)).await?)),
        (None, None) => Ok(None),
    }
}
