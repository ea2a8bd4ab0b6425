//! A real Chromium in the sandbox's network, where the console is `console.test`. It has no kubeconfig.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::{console, ensure, sandbox, wait_for};

pub struct Browser {
    driver: Child,
    answers: BufReader<ChildStdout>,
}

impl Browser {
    pub fn start() -> Self {
        let (gitea, console) = (sandbox::node_ip(), console::address().ip());
        let hosts = format!("MAP gitea.test {gitea}, MAP console.test {console}, MAP nigari-console.* {console}");
        let mut node = Command::new("node");
        node.arg(sandbox::in_checkout("tests/src/browser/driver.cjs")).arg(hosts);
        node.env("NODE_PATH", sandbox::path("browser/node_modules")).env_remove("KUBECONFIG");
        let started = sandbox::inside(|| node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn());
        let mut driver = started.expect("cannot run node");
        Self { answers: BufReader::new(driver.stdout.take().unwrap()), driver }
    }

    fn try_call(&mut self, command: Value) -> Result<Value, String> {
        writeln!(self.driver.stdin.as_mut().unwrap(), "{command}").unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let answer: Value = serde_json::from_str(&line).expect("the browser has stopped");
        answer.get("error").map_or(Ok(answer["value"].clone()), |error| Err(error.to_string()))
    }

    #[track_caller]
    fn call(&mut self, command: Value) -> Value {
        self.try_call(command).unwrap()
    }

    #[track_caller]
    pub fn open(&mut self, address: &str) {
        self.call(json!(["open", address]));
    }

    /// Clicks what leads to another page, and waits for that.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.call(json!(["click", selector]));
    }

    /// The same by keyboard alone, for the link or button with these words.
    #[track_caller]
    pub fn choose(&mut self, words: &str) {
        self.call(json!(["choose", words]));
    }

    #[track_caller]
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.call(json!(["fill", selector, text]));
    }

    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.call(json!(["evaluate", expression]))
    }

    /// Waits, with no reload, until the element's text has `part`.
    #[track_caller]
    pub fn wait_text(&mut self, selector: &str, part: &str) {
        wait_for(&format!("{part:?} in {selector}"), || {
            let read = format!("document.querySelector({selector:?})?.innerText ?? ''");
            let text = self.try_call(json!(["evaluate", read]))?;
            // A page can go on to another by itself, which makes a call fail.
            let page = self.try_call(json!(["evaluate", "document.body?.innerText"]))?;
            ensure(text.as_str().is_some_and(|text| text.contains(part)), page)
        });
    }

    /// Asserts that axe-core finds nothing serious. With `NIGARI_SCREENSHOTS` set to a folder, it keeps pictures there.
    #[track_caller]
    pub fn audit(&mut self, name: &str) {
        assert_eq!(self.call(json!(["audit", name])), json!([]), "on the page {name}");
    }
}

/// The end of its input closes the browser.
impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.driver.stdin.take());
        let _ = self.driver.wait();
    }
}
