//! Running programs on the host.

use std::process::Command;

/// Everything that the program printed: `Ok` with its standard output if it succeeded.
pub fn try_run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let stdout = String::from_utf8_lossy(&output.stdout).trim_end().to_owned();
    if output.status.success() {
        Ok(stdout)
    } else {
        Err(format!("{stdout}\n{}", String::from_utf8_lossy(&output.stderr)))
    }
}

#[track_caller]
pub fn run(command: &mut Command) -> String {
    match try_run(command) {
        Ok(stdout) => stdout,
        Err(printed) => {
            panic!("{:?} {:?} failed:\n{printed}", command.get_program(), Vec::from_iter(command.get_args()))
        }
    }
}
