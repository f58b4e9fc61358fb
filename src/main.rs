fn main() -> std::process::ExitCode {
    ctl::cli::main()
}
