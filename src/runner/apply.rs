//! Applying a saved plan, and seeing that its state is kept.

use std::{fs, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{
    backend, health, hooks, init, journal, plan,
    saver::StateSaver,
    session::{Call, Halt, Session},
    workdir,
};
use crate::{
    api::{
        conditions::{Problem, reason},
        hooks::Point,
    },
    engine::state_file::StateFile,
    protocol::{Outcome, route},
};

const STATE_INTERVAL: Duration = Duration::from_millis(500);

/// Makes this pod what the planning pod was when it ended.
pub async fn restore_plan(session: &Session) -> Result<Outcome, Halt> {
    let Session { job, workdir, gateway, .. } = session;
    let mut state = workdir::prepare(session).await?;
    // Before the plan's files are unpacked, so that it meets what it met in the first pod, and they replace its own.
    hooks::run(session, Point::BeforeInit, &[]).await?;
    let archive = workdir.private.join("plan.tar.gz");
    session.unless_stopped(async { Ok(gateway.download(route::PLAN, &archive).await?) }).await?;
    workdir::unpack(&archive, &workdir.temp)?;
    plan::seal(session)?;
    init::for_apply(session).await?;
    if job.module.hooks.any_from(Point::BeforeApply) {
        plan::disclose(session, None).await?;
    }
    hooks::run(session, Point::AfterInit, &[]).await?;
    if job.state.own_backend {
        state = backend::pull(session, reason::APPLY_FAILED).await?;
    }
    if state.digest != job.state_digest {
        let message = "The state changed after the plan was made, so it was not applied. A new plan follows";
        return Err(Problem::new(reason::APPLY_FAILED, message).into());
    }
    Ok(Outcome::ReadyToApply)
}

pub async fn apply(session: &Session, within: Duration) -> Outcome {
    session.begin_apply(within);
    let finish = async {
        if within.is_zero() {
            return Err(Problem::new(reason::APPLY_FAILED, "The time for the apply ran out before it began").into());
        }
        hooks::run(session, Point::BeforeApply, &[]).await?;
        plan::check_seal(session)?;
        let state =
            if session.job.state.own_backend { to_backend(session).await? } else { to_gateway(session).await? };
        session.read_outputs(state).await?;
        hooks::after_apply(session).await;
        health::check(session).await;
        Ok(())
    };
    let outcome = finish.await.map_or_else(|halt: Halt| halt.into(), |()| Outcome::Applied);
    hooks::on_failure(session, &outcome).await;
    outcome
}

async fn run_engine(session: &Session) -> Result<(), Halt> {
    let mut options = vec![backend::lock_option(&session.job, true)];
    options.extend(session.job.extras.parallelism.map(|limit| format!("-parallelism={limit}")));
    options.push(session.workdir.plan.display().to_string());
    let arguments =
        Vec::from_iter(["apply", "-json", "-input=false"].into_iter().chain(options.iter().map(String::as_str)));
    let applying = backend::call_locking(session, Call::new(&arguments, reason::APPLY_FAILED));
    let result = tokio::select! {
        result = applying => result.map(drop),
        () = journal::upload_as_it_grows(session) => unreachable!("it runs until it is dropped"),
    };
    if matches!(result, Err(Halt::Interrupted(_))) {
        journal::upload(session).await;
    }
    result
}

async fn to_gateway(session: &Session) -> Result<StateFile, Halt> {
    let mut saver = StateSaver::new(session);
    let ended = CancellationToken::new();
    let run = async {
        let _ends = ended.drop_guard_ref();
        run_engine(session).await
    };
    // A refusal here is met again by the last save, which reports it.
    let save_meanwhile = async {
        while ended.run_until_cancelled(tokio::time::sleep(STATE_INTERVAL)).await.is_some()
            && saver.save().await.is_ok()
        {}
    };
    let (applied, ()) = tokio::join!(run, save_meanwhile);
    // In this order, the log is masked with the secrets of the last state.
    tokio::join!(biased; saver.save_last(), session.upload_log()).0?;
    applied?;
    Ok(fs::read(&session.workdir.state).ok().and_then(|bytes| StateFile::parse(&bytes)).unwrap_or_default())
}

async fn to_backend(session: &Session) -> Result<StateFile, Halt> {
    let applied = run_engine(session).await;
    if session.workdir.module.join("errored.tfstate").exists() {
        rescue(session).await?;
    }
    // Also after a failure, whose log may hold secrets that the apply made.
    let state = backend::pull(session, reason::OUTPUT_READ_FAILED).await;
    applied?;
    Ok(state?.file)
}

/// The engine could not write to its backend, and this pod has the only copy.
async fn rescue(session: &Session) -> Result<(), Halt> {
    StateSaver::new(session).save_last().await?;
    let arguments = ["state", "push", &backend::lock_option(&session.job, true), "errored.tfstate"];
    if session.call(Call::new(&arguments, reason::STATE_NOT_SAVED)).await.is_ok() {
        session.warn("The backend took the state only at a second attempt.".into());
        return Ok(());
    }
    let message = "The backend did not take the apply's state. It is kept as a version: push what \
                   `nigari state pull NAME --last` prints to the backend";
    Err(Problem::new(reason::STATE_NOT_SAVED, message).into())
}
