//! The `itoflow` command. Results go to stdout; progress, warnings and errors go to stderr.

mod arguments;
mod json;
mod layout;
mod run;
mod summary;
mod watch;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use itoflow::{Error, Result};

/// Simulate many paths of an ODE or SDE at compiled speed.
#[derive(Parser)]
#[command(name = "itoflow", version)]
struct Command {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Run(run::Arguments),
}

/// How a command ended. The number is the exit status.
#[derive(Clone, Copy)]
enum Status {
    Success = 0,
    Other = 1,
    BadInput = 2,
    PathsFailed = 3,
}

fn main() -> ExitCode {
    let outcome = match Command::parse().action {
        Action::Run(arguments) => run::run(&arguments),
    };
    let status = outcome.unwrap_or_else(|error| {
        tell(format_args!("error: {error}"));
        if error.is_bad_input() { Status::BadInput } else { Status::Other }
    });
    ExitCode::from(status as u8)
}

/// Writes a line to stderr. Unlike `eprintln!` it does not panic if that is closed.
fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Writes a result to stdout. A reader that has seen enough, such as `head`, is no error.
fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(source) if source.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Write { path: "the standard output".into(), source })
        }
        _ => Ok(()),
    }
}
