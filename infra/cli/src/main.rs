fn main() -> std::process::ExitCode {
    penstock_cli::main()
}
