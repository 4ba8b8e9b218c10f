//! Tables for the terminal. Pages show the same ones.

mod check;
mod langevin;
mod layout;
mod run;

pub use check::{check_table, write_checks};
pub use langevin::{mixing_verdict, write_mixing};
pub use layout::{Table, counted};
pub use run::{MAX_TIMES, run_warnings, write_run};
