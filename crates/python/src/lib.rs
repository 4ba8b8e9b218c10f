//! `itoflow._native`. It only converts: the package's Python half shapes what users see, and the other crates do the work.

mod arrays;
mod bridge;
mod diffusion;
mod errors;
mod flows;
mod model;
mod opaque;
mod options;
mod parts;
mod path;
mod process;
mod report;
mod simulate;
mod statistics;
mod targets;
mod trace;
mod watching;

use pyo3::prelude::*;

/// The `itoflow` command.
#[pyfunction]
fn main(py: Python, words: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| itoflow_cli::main(words))
}

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::{
        bridge::Document,
        diffusion::{audit_budgets, check_tuned, tune},
        flows::{Flow, audit, check, train},
        main,
        model::Model,
        opaque::{Solved, array_errors, merge_arrays, solve_arrays},
        parts::{divide, merge, run_part},
        path::Path,
        process::{after_fork_in_child, after_fork_in_parent, before_exit, before_fork, guarded},
        report::Report,
        simulate::{Langevin, converge, estimate_errors, solve},
        statistics::{outcomes, quantile_levels, statistic_names, summarise},
        targets::Target,
        trace::Evaluator,
        watching::show_progress_with,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// How many paths a model with noise gets if nothing implies a number.
    #[pymodule_export]
    const DEFAULT_PATHS: u64 = itoflow::support::DEFAULT_PATHS;
}
