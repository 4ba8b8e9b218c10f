//! The command's binary. The Python package calls the same library.

fn main() -> std::process::ExitCode {
    itoflow_cli::main(std::env::args_os()).into()
}
