//! What the command gives back to its caller: two streams and an exit status.

use std::io::{self, BufWriter, StdoutLock, Write};

use itoflow::{Error, Result};

/// How a command ended. The number is the exit status.
#[derive(Clone, Copy)]
pub enum Status {
    Success = 0,
    Other = 1,
    BadInput = 2,
    PathsFailed = 3,
}

/// Writes a line to stderr. Unlike `eprintln!` it does not panic if that is closed.
pub fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        tell(format_args!("warning: {warning}"));
    }
}

/// Writes a result to stdout. A reader that has seen enough, such as `head`, is no error.
pub fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(source) if source.kind() != io::ErrorKind::BrokenPipe => Err(Error::Other(format!(
            "could not write to the standard output: {source}\nhelp: check where it is redirected to"
        ))),
        _ => Ok(()),
    }
}
