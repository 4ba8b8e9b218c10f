//! The `itoflow` command. Results go to stdout; progress, warnings and errors go to stderr.

mod arguments;
mod audit;
mod check;
mod console;
mod converge;
mod demo;
mod density;
mod interrupt;
mod langevin;
mod output;
mod overwrite;
mod run;
mod sample;
mod train;
mod values;
mod watch;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use crate::console::{Status, tell};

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

/// Carries out a command line, whose first word is the program's name, and returns the exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    interrupt::exit_on_interrupt();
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
