//! `itoflow._native`. It only converts: the package's Python half shapes what users see, and the other crates do the work.

mod arrays;
mod bridge;
mod diffusion;
mod flows;
mod model;
mod options;
mod report;
mod simulate;
mod targets;
mod trace;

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
        arrays::solve_arrays,
        bridge::Document,
        diffusion::{Path, audit_budgets, check_tuned, tune},
        flows::{Flow, audit, check, train},
        main,
        model::Model,
        report::{Report, summarise},
        simulate::{Langevin, converge, divide, merge, run_part, solve},
        targets::Target,
        trace::Evaluator,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
