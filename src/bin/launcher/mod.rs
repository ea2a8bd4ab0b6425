//! Starts the `nigari` beside this program, under this program's name.
//!
//! `cargo install` makes no links, and another copy of the whole program would double the time to link.

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

pub fn start() -> ExitCode {
    let beside = env::current_exe().map(|own| own.with_file_name("nigari")).ok().filter(|path| path.is_file());
    let mut nigari = Command::new(beside.unwrap_or_else(|| "nigari".into()));
    let error = nigari.arg0(env!("CARGO_BIN_NAME")).args(env::args_os().skip(1)).exec();
    eprintln!("cannot start nigari ({error}): put it beside this program, or on PATH");
    ExitCode::FAILURE
}
