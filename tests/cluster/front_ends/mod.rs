//! The command line and the console.

mod command_line;
mod console;
mod find;
mod history;
mod local_plan;
mod rights;
mod rollout;
