//! Running programs, waiting, and telling the user what is going on.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use anyhow::{Context, Result, bail};
use xshell::{Cmd, Shell};

use crate::paths;

/// A shell in the checkout, which prefers the pinned tools.
pub fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(paths::repository());
    let inherited = env::var_os("PATH").unwrap_or_default();
    let folders = [paths::tools().join("bin")].into_iter().chain(env::split_paths(&inherited));
    shell.set_var("PATH", env::join_paths(folders.chain(["/usr/sbin".into(), "/sbin".into()]))?);
    Ok(shell)
}

pub trait Capture {
    /// Runs a command in silence and returns what it printed. Its output is shown only if it fails.
    fn capture(self) -> Result<String>;
}

impl Capture for Cmd<'_> {
    fn capture(self) -> Result<String> {
        let command = self.quiet().ignore_status();
        let output = command.output()?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        if !output.status.success() {
            let printed = format!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
            bail!("`{command}` failed ({}):\n{}", output.status, last_lines(&printed, 40));
        }
        Ok(stdout.trim_end().to_owned())
    }
}

pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// Steps can overlap, and the end of one then needs its name.
static STEPS_BEGUN: AtomicUsize = AtomicUsize::new(0);

/// Announces a piece of work, and then how long it took.
pub fn step<T>(title: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("==> {title}");
    let number = STEPS_BEGUN.fetch_add(1, Relaxed) + 1;
    let started = Instant::now();
    let value = work().with_context(|| format!("{title} failed"))?;
    let which = if STEPS_BEGUN.load(Relaxed) == number { String::new() } else { format!("{title}: ") };
    eprintln!("    {which}done in {:.1} s", started.elapsed().as_secs_f64());
    Ok(value)
}

/// Does two pieces of work at once. Both run to their end, whatever the other's result.
pub fn beside<A, B: Send>(
    main: impl FnOnce() -> Result<A>,
    other: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    thread::scope(|scope| {
        let other = scope.spawn(other);
        let (main, other) = (main(), other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        Ok((main?, other?))
    })
}

/// Repeats `attempt` until it succeeds. Past the deadline, its last error is the cause.
pub fn wait_for<T>(what: &str, seconds: u64, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) if Instant::now() > deadline => {
                return Err(error.context(format!("waited {seconds} s for {what}")));
            }
            Err(_) => thread::sleep(Duration::from_millis(200)),
        }
    }
}
