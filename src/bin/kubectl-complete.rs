//! What kubectl runs to complete `kubectl nigari`.

mod launcher;

fn main() -> std::process::ExitCode {
    launcher::start()
}
