fn main() -> std::process::ExitCode {
    nigari::main()
}
