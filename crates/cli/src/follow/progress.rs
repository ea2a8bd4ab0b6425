//! A run's progress by resource: redrawn in place on a terminal, and as plain lines in a pipe.

use std::{collections::BTreeMap, io::IsTerminal, time::Instant};

use anyhow::Result;
use kube::ResourceExt;
use nigari_api::{names::ObjectKey, run::TerraformRun, run_status::Phase, terraform::Terraform};
use nigari_client::situation::{Situation, StatusWord};

use super::tail::Tail;
use crate::{
    cluster::Cluster,
    print,
    view::{BOLD, CYAN, DIM, GREEN, PLAIN, Page, RED, words},
};

const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];
/// What is redrawn must fit on the screen.
const MOST_IN_PROGRESS: usize = 10;

#[derive(Debug, PartialEq)]
enum Step {
    Begun,
    Done,
    Failed,
}

pub struct Progress {
    key: ObjectKey,
    is_live: bool,
    run: String,
    tail: Tail,
    headline: String,
    /// By address: the operation in progress, and when it started.
    in_progress: BTreeMap<String, (String, Instant)>,
    started: Instant,
    frame: usize,
    drawn_lines: usize,
}

impl Progress {
    pub fn new(key: &ObjectKey) -> Self {
        Self {
            key: key.clone(),
            is_live: std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb"),
            run: String::new(),
            tail: Tail::default(),
            headline: String::new(),
            in_progress: BTreeMap::new(),
            started: Instant::now(),
            frame: 0,
            drawn_lines: 0,
        }
    }

    pub fn update(
        &mut self,
        cluster: &Cluster,
        object: &Terraform,
        run: Option<&TerraformRun>,
        log: &str,
        is_over: bool,
    ) -> Result<()> {
        let (mut permanent, name) = (Page::default(), run.map(ResourceExt::name_any).unwrap_or_default());
        if name != self.run {
            (self.run, self.tail, self.in_progress) = (name, Tail::default(), BTreeMap::new());
        }
        if let Some(headline) = self.headline(cluster, object, run).filter(|it| *it != self.headline && !is_over) {
            if !self.is_live {
                permanent.line(PLAIN, &headline);
            }
            self.headline = headline;
        }
        for (address, step, text) in self.tail.new_lines(log).into_iter().filter_map(step) {
            match step {
                _ if !self.is_live => _ = permanent.line(PLAIN, format!("{address}: {text}")),
                Step::Begun => _ = self.in_progress.insert(address.into(), (text.into(), Instant::now())),
                Step::Done | Step::Failed => {
                    let (style, mark) = if step == Step::Done { (GREEN, "✓ ") } else { (RED, "✗ ") };
                    permanent.put(style, mark).put(PLAIN, address).line(DIM, format!("  {text}"));
                    self.in_progress.remove(address);
                }
            }
        }
        if !self.is_live {
            return permanent.show();
        }
        let (eraser, live) = (self.eraser(), self.draw());
        // With wrapping off, each line takes one row, so the next frame knows how many to erase.
        print(format!("{eraser}{}\x1b[?7l{}\x1b[?7h", permanent.for_stdout(), live.for_stdout()).as_bytes())
    }

    pub fn clear(&mut self) -> Result<()> {
        print(self.eraser().as_bytes())
    }

    fn headline(&self, cluster: &Cluster, object: &Terraform, run: Option<&TerraformRun>) -> Option<String> {
        let situation = Situation::of(object);
        let is_blocked = matches!(situation.status_word, StatusWord::Waiting | StatusWord::Failing);
        match run.map(TerraformRun::status) {
            Some(status) if status.phase.has_ended() => None,
            Some(status) if status.phase != Phase::Planned || !is_blocked => {
                Some(format!("{}: {}", self.run, status.message)).filter(|_| !status.message.is_empty())
            }
            None if let Some(operation) = object.status.as_ref().and_then(|status| status.state_operation_run()) => {
                let headline = format!("{}: Waiting for the state operation {}", self.key, operation.name);
                let run = ObjectKey::new(&self.key.namespace, &operation.name);
                let [approve, reject] = ["approve", "reject"].map(|verb| cluster.suggest(verb, &run));
                Some(match situation.status_word {
                    StatusWord::NeedsApproval => format!("{headline}, until someone runs `{approve}` or `{reject}`"),
                    _ => format!("{headline}. {}", situation.message),
                })
            }
            None if !matches!(situation.status_word, StatusWord::Waiting | StatusWord::Running) => {
                Some(format!("{}: Waiting for the controller", self.key))
            }
            _ => Some(format!("{}: {}", self.key, situation.message)),
        }
    }

    fn eraser(&mut self) -> String {
        match std::mem::take(&mut self.drawn_lines) {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        }
    }

    fn draw(&mut self) -> Page {
        self.frame += 1;
        let (mut page, spinner) = (Page::default(), format!("{} ", SPINNER[self.frame % SPINNER.len()]));
        let since = |start: &Instant| words::span(start.elapsed().as_secs().try_into().unwrap_or_default());
        for (address, (text, start)) in self.in_progress.iter().take(MOST_IN_PROGRESS) {
            page.put(CYAN, &spinner).put(PLAIN, address).line(DIM, format!("  {text} {}", since(start)));
        }
        let more = self.in_progress.len().saturating_sub(MOST_IN_PROGRESS);
        let more = if more > 0 { format!(", and {more} more in progress") } else { String::new() };
        page.put(CYAN, &spinner).put(BOLD, &self.headline).line(DIM, format!("  {}{more}", since(&self.started)));
        self.drawn_lines = self.in_progress.len().min(MOST_IN_PROGRESS) + 1;
        page
    }
}

/// Parses a line from the engine, such as `a.b: Creation complete after 1s [id=x]`.
fn step(line: &str) -> Option<(&str, Step, &str)> {
    line.match_indices(": ").find_map(|(at, _)| {
        let (address, text) = (&line[..at], &line[at + 2..]);
        let mut words = text.split(' ');
        let step = match (words.next()?, words.next()) {
            ("Creating..." | "Modifying..." | "Destroying..." | "Importing...", _) => Step::Begun,
            ("Creation" | "Modifications" | "Destruction" | "Import", Some("complete")) => Step::Done,
            ("Creation" | "Modifications" | "Destruction" | "Import", Some("errored")) => Step::Failed,
            _ => return None,
        };
        // A provisioner's output starts with its resource's address too.
        (!address.contains("): ") && !address.ends_with(')')).then_some((address, step, text))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_engines_own_lines_are_steps() {
        assert_eq!(step(r#"a.b["x: y"]: Creating..."#), Some((r#"a.b["x: y"]"#, Step::Begun, "Creating...")));
        assert_eq!(step("a.b: Destruction complete after 0s").unwrap().1, Step::Done);
        assert_eq!(step("a.b: Creation errored after 2s").unwrap().1, Step::Failed);
        assert_eq!(step("a.b: (local-exec): Creating... a file"), None);
        assert_eq!(step("a.b: Plan to create"), None);
    }
}
