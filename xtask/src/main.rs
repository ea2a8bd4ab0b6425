//! `cargo xtask`: builds, tests and demonstrates nigari. See `docs/development.md`.

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    match xtask::run() {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            std::process::ExitCode::FAILURE
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() -> std::process::ExitCode {
    eprintln!("error: `cargo xtask` needs Linux. To run nigari in a cluster of your own, follow docs/install.md.");
    std::process::ExitCode::FAILURE
}
