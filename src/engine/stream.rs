//! The engine's `-json` stream: progress for the log, and changes and diagnostics for status.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;

use crate::api::plan::{Change, ChangeAction, Diagnostic, OUTPUT_KIND, Severity};

const MOST_DIAGNOSTICS: usize = 100;
const PLAIN_LINES: usize = 20;

/// The kinds of message that the engine words from addresses and counts, and perhaps an id.
const PROGRESS: [&str; 11] = [
    "version",
    "planned_change",
    "change_summary",
    "apply_start",
    "apply_progress",
    "apply_complete",
    "apply_errored",
    "provision_start",
    "provision_complete",
    "provision_errored",
    "outputs",
];

/// A line for the log. It is not masked yet.
#[derive(Debug, PartialEq)]
pub struct Line {
    pub text: String,
    /// For a line of progress, its text without any value. Other lines are free text, which can quote anything.
    pub progress: Option<String>,
}

impl Line {
    pub fn free_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), progress: None }
    }

    fn of(message: &Value) -> Option<Self> {
        let text = message["@message"].as_str().map(str::trim_end).filter(|text| !text.is_empty())?;
        let id = format!(" [{}=", message["hook"]["id_key"].as_str().unwrap_or("id"));
        let without_id = text.split_once(&id).map_or(text, |(start, _)| start);
        let is_progress = PROGRESS.iter().any(|kind| message["type"] == *kind);
        Some(Self { text: text.into(), progress: is_progress.then(|| without_id.into()) })
    }
}

/// What one call of the engine said. Nothing in it is masked yet.
#[derive(Default)]
pub struct Transcript {
    pub diagnostics: Vec<Diagnostic>,
    changes: Vec<Change>,
    /// Providers also list resources here that nobody touched.
    refreshed: BTreeMap<String, Change>,
    /// The last lines that were not JSON, as a crash or an older engine prints.
    plain: VecDeque<String>,
}

impl Transcript {
    /// Takes in a line, and returns what the log should say for it. `folder` is the module's path in the repository.
    pub fn read(&mut self, line: &str, folder: &str) -> Option<Line> {
        let Ok(message @ Value::Object(_)) = serde_json::from_str(line) else {
            self.plain.push_back(line.to_owned());
            self.plain.drain(..self.plain.len().saturating_sub(PLAIN_LINES));
            return Some(Line::free_text(line));
        };
        let resource = &message["change"]["resource"];
        match message["type"].as_str() {
            Some("diagnostic") => return self.add_diagnostic(&message["diagnostic"], folder).map(Line::free_text),
            Some("resource_drift") => {
                let (address, kind) = (string(&resource["addr"]), string(&resource["resource_type"]));
                let action =
                    if message["change"]["action"] == "delete" { ChangeAction::Forget } else { ChangeAction::Update };
                self.refreshed.insert(address.clone(), Change { address, kind, action, drifted: true });
            }
            Some("planned_change") => {
                self.add_change(string(&resource["addr"]), string(&resource["resource_type"]), &message["change"]);
            }
            Some("outputs") => {
                for (name, output) in message["outputs"].as_object().into_iter().flatten() {
                    self.add_change(format!("output.{name}"), OUTPUT_KIND.into(), output);
                }
            }
            _ => {}
        }
        Line::of(&message)
    }

    fn add_change(&mut self, address: String, kind: String, change: &Value) {
        let action = match change["action"].as_str() {
            None | Some("noop" | "read") => return,
            Some("create") => ChangeAction::Create,
            Some("update") => ChangeAction::Update,
            Some("replace") => ChangeAction::Replace,
            Some("delete") => ChangeAction::Delete,
            Some("move") => ChangeAction::Move,
            Some("import") => ChangeAction::Import,
            Some("remove" | "forget") => ChangeAction::Forget,
            Some(_) => ChangeAction::Other,
        };
        self.changes.push(Change { address, kind, action, drifted: false });
    }

    /// The source snippet is left out: it can quote a line of a variables file.
    fn add_diagnostic(&mut self, raw: &Value, folder: &str) -> Option<String> {
        let diagnostic = Diagnostic {
            severity: if raw["severity"] == "warning" { Severity::Warning } else { Severity::Error },
            summary: string(&raw["summary"]),
            detail: string(&raw["detail"]),
            file: raw["range"]["filename"].as_str().map(|file| in_repository(folder, file)),
            line: raw["range"]["start"]["line"].as_u64().and_then(|line| line.try_into().ok()),
        };
        let logged = format!("{:?}: {diagnostic}", diagnostic.severity);
        if self.diagnostics.contains(&diagnostic) {
            return None;
        }
        if self.diagnostics.iter().filter(|it| it.severity == diagnostic.severity).count() < MOST_DIAGNOSTICS {
            self.diagnostics.push(diagnostic);
        }
        // Errors first, and among them those that have a place.
        self.diagnostics.sort_by_key(|it| (it.severity, it.file.is_none()));
        Some(logged)
    }

    /// The planned changes. Those that a refresh also found changed are marked as drift. A plan that only refreshes
    /// changes just the state, to what the refresh found.
    pub fn changes(&self, only_refreshes: bool) -> Vec<Change> {
        if only_refreshes {
            return self.refreshed.values().chain(&self.changes).cloned().collect();
        }
        let mark = |change: &Change| {
            let undoes = matches!(change.action, ChangeAction::Create | ChangeAction::Update | ChangeAction::Replace);
            Change { drifted: undoes && self.refreshed.contains_key(&change.address), ..change.clone() }
        };
        self.changes.iter().map(mark).collect()
    }

    /// The best account of a failure that the engine gave.
    pub fn complaint(&self) -> Option<String> {
        let placed = |it: &&Diagnostic| it.severity == Severity::Error && it.file.is_some();
        match self.diagnostics.first().filter(|first| first.severity == Severity::Error) {
            Some(first) => Some(match self.diagnostics.iter().filter(placed).count() {
                0 | 1 => first.to_string(),
                count => format!("{first} ({count} errors in all)"),
            }),
            None => {
                let start = self.plain.iter().position(|line| line.contains("Error:")).unwrap_or(0);
                let text = self.plain.iter().skip(start).map(String::as_str).collect::<Vec<_>>().join(" ");
                Some(text).filter(|text| !text.trim().is_empty())
            }
        }
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn in_repository(folder: &str, file: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').filter(|_| !file.starts_with(['/', '<'])).chain(file.split('/')) {
        match part {
            "" | "." => {}
            ".." if !parts.is_empty() => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn transcript(lines: &[Value]) -> Transcript {
        let mut transcript = Transcript::default();
        lines.iter().for_each(|line| drop(transcript.read(&line.to_string(), "envs/prod")));
        transcript
    }

    #[test]
    fn the_error_with_a_place_is_preferred_and_placed_in_the_repository() {
        let range = json!({"filename": "../../modules/a.tf", "start": {"line": 3}});
        let placed =
            json!({"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "Bad", "range": range}});
        let vague = json!({"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "Problems"}});
        assert_eq!(transcript(&[vague, placed.clone(), placed]).complaint().unwrap(), "modules/a.tf:3: Bad");
    }

    #[test]
    fn a_crash_is_told_in_its_own_words() {
        let mut transcript = Transcript::default();
        transcript.read("panic: boom", "");
        assert_eq!(transcript.complaint().unwrap(), "panic: boom");
    }

    #[test]
    fn only_the_engines_own_progress_is_told_from_free_text() {
        let read = |message: Value| Transcript::default().read(&message.to_string(), "").unwrap().progress;
        let hook = json!({"id_key": "name", "id_value": "new"});
        let complete = json!({"type": "apply_complete", "@message": "a.b: Creation complete [name=new]", "hook": hook});
        assert_eq!(read(complete).unwrap(), "a.b: Creation complete");
        assert_eq!(read(json!({"type": "provision_progress", "@message": "a.b: (local-exec): new"})), None);
    }

    #[test]
    fn drift_needs_a_refresh_that_differs_and_a_planned_change() {
        let line =
            |kind, address, action| json!({"type": kind, "change": {"resource": {"addr": address}, "action": action}});
        let changes = transcript(&[
            line("resource_drift", "a.touched", "update"),
            line("resource_drift", "a.noisy", "update"),
            line("planned_change", "a.touched", "update"),
            line("planned_change", "a.edited", "update"),
            line("planned_change", "data.a.b", "read"),
        ])
        .changes(false);
        let found: Vec<_> = changes.iter().map(|change| (change.address.as_str(), change.drifted)).collect();
        assert_eq!(found, [("a.touched", true), ("a.edited", false)]);
    }
}
