//! The tests of the command, in one program so that they link once.

mod cases;
mod common;
mod figures;
mod flows;
#[cfg(unix)]
mod process;
mod run;
