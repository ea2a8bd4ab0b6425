//! What the steps of a run share: the engine, the masked log, and the findings that go into the report.

use std::{
    cell::{Cell, OnceCell, RefCell},
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{gateway::Gateway, log::Log, workdir::Workdir};
use crate::{
    api::{
        conditions::{Problem, reason},
        duration, gzip,
        outputs::Outputs,
        plan::Diagnostic,
        text,
    },
    engine::{
        mask::Masker,
        process::{Cut, Exit, Patience, Reaper},
        state_file::StateFile,
        stream::Transcript,
    },
    protocol::{self, Job, Outcome, Report, route},
};

const LOG_INTERVAL: Duration = Duration::from_secs(3);
const MOST_DIAGNOSTICS: usize = 10;

/// Why a step did not finish.
pub enum Halt {
    Failed(Problem),
    Interrupted(String),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

impl From<std::io::Error> for Halt {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(Problem::new(reason::RUNNER_FAILED, format!("The runner failed on a file or a process: {error}")))
    }
}

impl From<Halt> for Outcome {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Failed(problem) => Self::Failed(problem),
            Halt::Interrupted(how) => Self::Interrupted(how),
        }
    }
}

/// One call of the engine.
pub struct Call<'a> {
    pub arguments: &'a [&'a str],
    /// The exit codes that are not failures.
    pub success: &'a [i32],
    pub failure_reason: &'a str,
    /// A file for standard output, which is then neither read nor logged.
    pub output: Option<&'a Path>,
}

pub struct Session {
    pub job: Job,
    pub gateway: Gateway,
    pub workdir: Workdir,
    pub masker: RefCell<Masker>,
    pub plan_text: RefCell<Option<String>>,
    reaper: Reaper,
    stop: CancellationToken,
    engine: OnceCell<PathBuf>,
    deadline: Cell<Instant>,
    is_applying: Cell<bool>,
    has_resources: Cell<Option<bool>>,
    log: RefCell<Log>,
    /// How many lines the gateway has. It is locked for an upload, so that an older log cannot replace a newer one.
    uploaded_lines: tokio::sync::Mutex<u64>,
    diagnostics: RefCell<Vec<Diagnostic>>,
    warnings: RefCell<Vec<String>>,
    outputs: RefCell<Option<Outputs>>,
}

impl Session {
    pub fn new(job: Job, gateway: Gateway, reaper: Reaper, stop: CancellationToken) -> Self {
        let mut masker = Masker::default();
        masker.learn(job.secret_env.iter().filter_map(|name| std::env::var(name).ok()).map(Value::from));
        Self {
            workdir: Workdir::new(Path::new(protocol::TEMP), &job),
            deadline: Cell::new(Instant::now() + job.limits.plan()),
            masker: RefCell::new(masker),
            job,
            gateway,
            reaper,
            stop,
            engine: OnceCell::new(),
            is_applying: Cell::new(false),
            has_resources: Cell::new(None),
            log: RefCell::default(),
            uploaded_lines: tokio::sync::Mutex::default(),
            diagnostics: RefCell::default(),
            warnings: RefCell::default(),
            outputs: RefCell::default(),
            plan_text: RefCell::default(),
        }
    }

    pub fn begin_apply(&self, within: Duration) {
        self.is_applying.set(true);
        self.deadline.set(Instant::now() + within);
        self.outputs.take();
    }

    pub fn say(&self, text: &str) {
        for line in self.masker.borrow().mask(text).lines() {
            let _ = writeln!(std::io::stdout(), "{line}");
            self.log.borrow_mut().push(line);
        }
    }

    /// Notes something that makes a success less than it seems.
    pub fn warn(&self, warning: String) {
        self.say(&format!("Warning: {warning}"));
        self.warnings.borrow_mut().push(warning);
    }

    /// For steps that can be dropped half way.
    pub async fn unless_stopped<T>(&self, step: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        tokio::select! {
            biased;
            () = self.stop.cancelled() => Err(stopped()),
            result = step => result,
        }
    }

    /// Terraform wins, as it did under tofu-controller: an image that has both was made for it.
    pub fn engine(&self) -> Result<&Path, Problem> {
        if let Some(path) = self.engine.get() {
            return Ok(path);
        }
        let path = which::which("terraform").or_else(|_| which::which("tofu")).map_err(|_| {
            let message = "The image has neither terraform nor tofu on its PATH: check runnerPodTemplate.spec.image";
            Problem::new(reason::ENGINE_FAILED, message)
        })?;
        Ok(self.engine.get_or_init(|| path))
    }

    /// Returns the exit code, and what the engine said.
    pub async fn call(&self, call: Call<'_>) -> Result<(i32, Transcript), Halt> {
        if self.stop.is_cancelled() {
            return Err(stopped());
        }
        let mut command = Command::new(self.engine()?);
        command.args(call.arguments).current_dir(&self.workdir.module);
        command.env_remove("TF_DATA_DIR").env_remove(protocol::CA_VARIABLE).env("PWD", &self.workdir.module);
        command.envs([("TF_IN_AUTOMATION", "1"), ("TF_INPUT", "0"), ("CHECKPOINT_DISABLE", "1")]);
        command.env("TF_WORKSPACE", &self.job.state.workspace);
        let patience = Patience { deadline: self.deadline.get(), stop: &self.stop, grace: self.grace() };
        let mut transcript = Transcript::default();
        let on_line = |line: &str| transcript.read(line, &self.job.path).iter().for_each(|text| self.say(text));
        let (exit, cut) =
            self.reaper.run(command, call.output.map(File::create).transpose()?, patience, on_line).await?;
        self.diagnostics.borrow_mut().extend(transcript.diagnostics.iter().cloned());
        let failed = |message: String| Halt::Failed(Problem { reason: call.failure_reason.into(), message });
        let step = call.arguments.first().unwrap_or(&"");
        Err(match (exit, cut) {
            (Exit::Code(code), _) if call.success.contains(&code) => return Ok((code, transcript)),
            (Exit::Killed(_), Some(_)) if self.is_applying.get() => {
                Halt::Interrupted("the engine did not stop within the grace period, and was killed".into())
            }
            (_, Some(Cut::Stop)) => stopped(),
            (_, Some(Cut::Deadline)) => failed(self.timed_out(step)),
            (Exit::Killed(signal), None) => Halt::Interrupted(format!(
                "the engine was killed by {signal}. If memory ran out, raise runnerPodTemplate.spec.resources"
            )),
            (Exit::Code(code), None) => {
                failed(transcript.complaint().unwrap_or(format!("{step} exited with code {code}")))
            }
        })
    }

    /// Only an apply has anything to save. The end of its grace period is kept for uploading state.
    fn grace(&self) -> Duration {
        let (whole, reserve) = (self.job.limits.grace(), Duration::from_secs(10));
        if self.is_applying.get() { whole.saturating_sub(reserve).max(whole / 2) } else { reserve.min(whole / 2) }
    }

    fn timed_out(&self, step: &str) -> String {
        let limits = self.job.limits;
        let (field, limit) = if self.is_applying.get() { ("apply", limits.apply()) } else { ("plan", limits.plan()) };
        format!(
            "The {step} timed out after {}: raise spec.timeouts.{field} if it needs longer",
            duration::display(limit)
        )
    }

    pub fn note_state(&self, state: &StateFile) {
        self.masker.borrow_mut().learn(state.secrets());
        self.has_resources.set(Some(state.has_resources()));
    }

    /// Takes the outputs to report from `state`, which is also the file that the engine is using.
    pub async fn read_outputs(&self, mut state: StateFile) -> Result<(), Halt> {
        if state.is_encrypted() {
            let (arguments, output) = (&["output", "-json"], Some(&*self.workdir.shown));
            self.call(Call { arguments, success: &[0], failure_reason: reason::RUNNER_FAILED, output }).await?;
            let unreadable = || Problem::new(reason::RUNNER_FAILED, "The engine's outputs cannot be parsed");
            state.set_outputs(&std::fs::read(&self.workdir.shown)?).ok_or_else(unreadable)?;
            self.masker.borrow_mut().learn(state.secrets());
        }
        self.outputs.replace(Some(state.outputs()));
        Ok(())
    }

    pub async fn upload_log_as_it_grows(&self) {
        loop {
            tokio::time::sleep(LOG_INTERVAL).await;
            self.upload_log().await;
        }
    }

    async fn upload_log(&self) {
        let mut uploaded = self.uploaded_lines.lock().await;
        let lines = self.log.borrow().lines;
        if self.job.preview.is_none()
            && std::mem::replace(&mut *uploaded, lines) != lines
            && let Err(problem) = self.gateway.put(route::LOG, gzip::pack(self.log_text().as_bytes()).into()).await
        {
            eprintln!("The log was not stored: {problem}");
        }
    }

    /// Masked again, for secrets that the apply has made since a line was written.
    fn log_text(&self) -> String {
        self.masker.borrow().mask(&self.log.borrow().text())
    }

    /// The log goes first, because the pod is deleted as soon as the run ends.
    pub async fn report(&self, mut outcome: Outcome) {
        // Masked before it is cut, so that no cut falls inside a secret.
        let tidy = |words: &str, limit| text::clip(&text::one_line(&self.masker.borrow().mask(words)), limit);
        match &mut outcome {
            Outcome::Failed(Problem { message, .. }) => {
                // A file's name is no secret, even where a short secret happens to be part of it.
                let places = self.diagnostics.borrow().iter().filter_map(Diagnostic::place).collect::<Vec<_>>();
                let place = places.into_iter().find(|place| message.starts_with(place)).unwrap_or_default();
                *message = format!("{place}{}", tidy(&message[place.len()..], 2_000));
                self.say(&format!("Failed: {message}"));
            }
            Outcome::Interrupted(how) => self.say(&format!("Interrupted: {how}")),
            _ => {}
        }
        let mut diagnostics = self.diagnostics.take();
        diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
        diagnostics.truncate(MOST_DIAGNOSTICS);
        for diagnostic in &mut diagnostics {
            (diagnostic.summary, diagnostic.detail) = (tidy(&diagnostic.summary, 500), tidy(&diagnostic.detail, 2_000));
        }
        self.upload_log().await;
        let (outputs, plan_text, log) =
            (self.outputs.take(), self.plan_text.take(), self.job.preview.map(|_| self.log_text()));
        let (warnings, has_resources) = (self.warnings.take(), self.has_resources.get());
        let report = Report { outcome, diagnostics, warnings, outputs, has_resources, log, plan_text };
        if let Err(problem) = self.gateway.report(&report).await {
            eprintln!("The report was not taken: {problem}");
        }
    }
}

fn stopped() -> Halt {
    Halt::Interrupted("its pod was told to stop".into())
}
