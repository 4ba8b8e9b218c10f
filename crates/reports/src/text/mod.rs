//! Tables for the terminal. Pages show the same ones.

mod blocks;
mod check;
mod converge;
mod digits;
mod langevin;
mod run;
mod training;

pub use blocks::write_blocks;
pub use check::{check_table, check_verdict};
pub use converge::convergence_blocks;
pub use langevin::{mixing_verdict, write_mixing};
pub use run::{MAX_GROUPS, MAX_TIMES, run_warnings, write_run};
pub use training::training_summary;

pub use crate::layout::{Table, counted};
