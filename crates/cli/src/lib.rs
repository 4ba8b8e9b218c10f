//! The `itoflow` command. Results go to stdout; progress, warnings and errors go to stderr.

mod arguments;
mod audit;
mod check;
mod converge;
mod demo;
mod density;
mod langevin;
mod output;
mod run;
mod sample;
mod train;
mod watch;

use std::ffi::OsString;
use std::io::{self, BufWriter, StdoutLock, Write};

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
    Converge(converge::Arguments),
    Langevin(langevin::Arguments),
    Density(density::Arguments),
    Check(check::Arguments),
    Train(train::Arguments),
    Sample(sample::Arguments),
    Audit(audit::Arguments),
    Demo(demo::Arguments),
}

/// How a command ended. The number is the exit status.
#[derive(Clone, Copy)]
enum Status {
    Success = 0,
    Other = 1,
    BadInput = 2,
    PathsFailed = 3,
}

/// Carries out a command line, whose first word is the program's name, and returns the exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    watch::exit_on_interrupt();
    let outcome = match Command::parse_from(words).action {
        Action::Run(arguments) => arguments.execute(),
        Action::Converge(arguments) => arguments.execute(),
        Action::Langevin(arguments) => arguments.execute(),
        Action::Density(arguments) => arguments.execute(),
        Action::Check(arguments) => arguments.execute(),
        Action::Train(arguments) => arguments.execute(),
        Action::Sample(arguments) => arguments.execute(),
        Action::Audit(arguments) => arguments.execute(),
        Action::Demo(arguments) => arguments.execute(),
    };
    let status = outcome.unwrap_or_else(|error| {
        tell(format_args!("error: {error}"));
        if error.is_bad_input() { Status::BadInput } else { Status::Other }
    });
    status as u8
}

/// Writes a line to stderr. Unlike `eprintln!` it does not panic if that is closed.
fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
}

/// Writes a result to stdout. A reader that has seen enough, such as `head`, is no error.
fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(source) if source.kind() != io::ErrorKind::BrokenPipe => Err(Error::Other(format!(
            "could not write to the standard output: {source}\nhelp: check where it is redirected to"
        ))),
        _ => Ok(()),
    }
}
