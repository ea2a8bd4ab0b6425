//! The command line and the console.

mod command_line;
mod console;
mod history;
mod rollout;
