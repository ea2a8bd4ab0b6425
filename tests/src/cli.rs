//! The `nigari` program as a person or a pipeline runs it.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::{Test, Value, sandbox};

/// A command that has been started.
pub struct Running {
    child: Child,
    output: BufReader<ChildStdout>,
    printed: String,
}

/// `nigari`, with no namespace chosen. `line` is read by a shell.
pub fn nigari(line: &str) -> Running {
    Running::start(Command::new("sh").args(["-c", &format!("exec nigari {line} 2>&1")]))
}

impl Test {
    /// `nigari`, in this namespace.
    pub fn cli(&self, line: &str) -> Running {
        nigari(&format!("-n {} {line}", self.namespace))
    }

    /// The same on a pseudo-terminal.
    pub fn cli_on_terminal(&self, line: &str) -> Running {
        let line = format!("TERM=xterm nigari -n {} {line}", self.namespace);
        // A shell starts a background job with SIGINT ignored, and its children would then ignore Ctrl-C too.
        let script = ["--default-signal=INT", "script", "--quiet", "--return", "--command", &line, "/dev/null"];
        Running::start(Command::new("env").args(script))
    }

    /// Writes a kubeconfig that acts as `user`, and returns the flag that chooses it.
    pub fn kubeconfig_of(&self, user: &str, folder: &Path) -> String {
        let own = self.kubectl(&["config", "view", "--raw", "--flatten", "--minify", "--output", "json"]);
        let mut config: Value = own.parse().unwrap();
        config["users"][0]["user"]["as"] = user.into();
        std::fs::write(folder.join(user), config.to_string()).unwrap();
        format!("--kubeconfig {}", folder.join(user).display())
    }
}

impl Running {
    fn start(command: &mut Command) -> Self {
        command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", sandbox::path("bin").display()));
        command.env("HOME", sandbox::path("")).env("KUBECONFIG", sandbox::path("kubeconfig"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child, printed: String::new() }
    }

    /// Reads until it has printed `text`.
    #[track_caller]
    pub fn until(mut self, text: &str) -> Self {
        while !self.printed.contains(text) {
            let more = self.output.fill_buf().unwrap().to_vec();
            assert!(!more.is_empty(), "it ended without printing {text:?}:\n{}", self.printed);
            self.printed += &String::from_utf8_lossy(&more);
            self.output.consume(more.len());
        }
        self
    }

    pub fn type_in(self, text: &str) -> Self {
        self.child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
        self
    }

    /// All that it printed, on either stream.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        let mut rest = Vec::new();
        self.output.read_to_end(&mut rest).unwrap();
        self.printed += &String::from_utf8_lossy(&rest);
        println!("{}", self.printed);
        assert_eq!(self.child.wait().unwrap().code(), Some(code));
        std::mem::take(&mut self.printed)
    }

    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0)
    }

    #[track_caller]
    pub fn json(self) -> Value {
        self.ok().parse().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
