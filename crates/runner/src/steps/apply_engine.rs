//! The part of an apply that runs the engine, and makes sure that the resulting state is saved and complete.

use nigari_api::{conditions::Problem, reason::Reason, run_status::Stage};
use nigari_util::text;
use tokio_util::sync::CancellationToken;

use super::{journal, locking, prepare::PreparedModule};
use crate::{
    context::Context,
    engine::executor::{Call, Executor},
    error::Result,
    formats::{apply_record::Comparison, state_file::StateFile},
    state::{backend, saver::StateSaver},
    workdir::{opened_files::Watch, state_copies::ERRORED_FILE},
};

/// How the engine's apply ended.
pub struct Applied {
    pub result: Result<()>,
    /// The newest state that can be read.
    pub state: Option<StateFile>,
}

pub async fn run(context: &Context, module: &PreparedModule<'_>) -> Applied {
    match context.job.state.own_backend {
        true => with_own_backend(context, module).await,
        false => with_gateway(context, module).await,
    }
}

async fn run_engine(context: &Context, module: &PreparedModule<'_>) -> Result<()> {
    let Context { job, workdir, reporter, .. } = context;
    let executor = &module.executor;
    let mut options = vec![backend::lock_option(job, true)];
    options.extend(job.options.parallelism.map(|limit| format!("-parallelism={limit}")));
    options.push(workdir.plan.display().to_string());
    module.unfetched.make_unreadable()?;
    let arguments = Vec::from_iter(["-json", "-input=false"].into_iter().chain(options.iter().map(String::as_str)));
    let applying = locking::call(context, module, Stage::Apply, Call::new(&arguments, Reason::ApplyFailed));
    let watch = Watch::start(&workdir.root, executor.engine().working_directory(), [].iter());
    let (result, opened) = tokio::select! {
        ended = watch.during(applying) => ended,
        () = journal::upload_as_it_grows(context, executor) => unreachable!("the upload runs until it is dropped"),
    };
    // The next plan reads the data sources that this plan deferred to the apply, so their files are inputs too.
    let record = executor.apply_record();
    if record.has_read_data() {
        reporter.update(|report| {
            report.read_files = Some(module.inputs_among(&opened, &[]));
            report.reads_remote_state |= record.reads_remote_state;
        });
    }
    result.map(drop)
}

fn state_saver<'a>(context: &'a Context, executor: &'a Executor) -> StateSaver<'a> {
    context.state_saver(executor.state_copies(), executor.engine().capabilities().reads_split_state)
}

/// The engine writes a local state file, which the runner uploads during the apply and at its end.
async fn with_gateway(context: &Context, module: &PreparedModule<'_>) -> Applied {
    let executor = &module.executor;
    let mut saver = state_saver(context, executor);
    let ended = CancellationToken::new();
    let run = async {
        let _ends = ended.drop_guard_ref();
        run_engine(context, module).await
    };
    let save_meanwhile = saver.save_until(&ended, |earlier| journal::created_after(context, executor, earlier));
    let (applied, ()) = tokio::join!(run, save_meanwhile);
    let copy = executor.state_copies().newest();
    let completeness =
        check_state_is_complete(context, executor, copy.as_ref().filter(|copy| copy.is_last).map(|copy| &copy.file));
    let saved = match &copy {
        // The save is polled first, so that the log is masked with the secrets of the last state.
        Some(copy) => tokio::join!(biased; saver.save_last(copy), context.log_uploader.upload()).0,
        None => Ok(()),
    };
    // An engine that has begun no change may have written no state.
    Applied {
        result: saved.and(applied).and(completeness),
        state: Some(copy.map(|copy| copy.file).unwrap_or_default()),
    }
}

async fn with_own_backend(context: &Context, module: &PreparedModule<'_>) -> Applied {
    let executor = &module.executor;
    let applied = run_engine(context, module).await;
    if executor.state_copies().has_fallback()
        && let Err(error) = save_fallback_state(context, executor).await
    {
        return Applied { result: Err(error), state: executor.state_copies().newest().map(|copy| copy.file) };
    }
    // The state is also read after a failure, because the log may have secrets that the apply created.
    match context.seen_state.load_from_backend(executor, Reason::OutputReadFailed).await {
        Ok(state) => Applied {
            result: applied.and(check_state_is_complete(context, executor, Some(&state.file))),
            state: Some(state.file),
        },
        // There is no fallback copy, so the backend accepted the engine's last write, even though it cannot be read
        // now.
        Err(error) => {
            context.reporter.update(|report| report.is_serial_unknown = true);
            Applied { result: applied.and(Err(error)), state: None }
        }
    }
}

/// Saves the state after the engine could not write to its backend. This pod has the only copy.
async fn save_fallback_state(context: &Context, executor: &Executor<'_>) -> Result<()> {
    let Some(copy) = executor.state_copies().newest() else { return check_state_is_complete(context, executor, None) };
    let completeness = check_state_is_complete(context, executor, Some(&copy.file));
    state_saver(context, executor).save_last(&copy).await?;
    let arguments = ["state", "push", &backend::lock_option(&context.job, true), ERRORED_FILE];
    if executor.call(Call::new(&arguments, Reason::StateNotSaved)).await.is_ok() {
        context.reporter.warn("The backend took the state only at a second attempt.".into());
        return completeness;
    }
    let message = "The backend did not take the apply's state. It is kept as a version: push what \
                   `nigari state pull NAME --last` prints to the backend";
    Err(Problem::new(Reason::StateNotSaved, message).into())
}

/// Called at the end of every apply. If `last` lacks something that the engine reported, the report sets `lost_track`.
/// The controller then names what the plan may have created, and no retry creates it again without approval.
fn check_state_is_complete(context: &Context, executor: &Executor, last: Option<&StateFile>) -> Result<()> {
    let what = match executor.apply_record().compare(last) {
        Comparison::Complete => return Ok(()),
        Comparison::Unreadable => "The engine changed resources, and its last state cannot be read".to_owned(),
        Comparison::Lacks(addresses) => format!("The engine created {}, which its state lacks", text::list(addresses)),
    };
    context.reporter.update(|report| report.lost_track = true);
    let message = format!("{what}. Check that the runner's disk has room, and that nothing else writes the state file");
    Err(Problem::new(Reason::ApplyFailed, message).into())
}
