fn main() -> std::process::ExitCode {
    itoflow_cli::main(std::env::args_os()).into()
}
