//! Tuning and auditing diffusion samplers. Samplers and settings cross over as JSON.

use itoflow_flows::diffusion::{BudgetAudit, Denoiser, Tuned, Tuning};
use itoflow_reports::{budgets, figure};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::bridge::{Document, from_json, json};
use crate::errors::IntoPyResult;
use crate::flows::Flow;
use crate::watching::{Place, watch};

/// Checks a tuned sampler's file, and returns the name of its best stock rival.
#[pyfunction]
pub fn check_tuned(file: &str) -> PyResult<String> {
    Tuned::from_json(file).map(|tuned| tuned.best_stock.to_string()).py()
}

/// `announce` gets the number of calls before any is made.
#[pyfunction]
pub fn tune(
    py: Python,
    flow: &Flow,
    noise: PyReadonlyArray2<f64>,
    budgets: Vec<u64>,
    announce: Bound<PyAny>,
) -> PyResult<Vec<String>> {
    let noise = noise.as_array();
    let tuning = Tuning::new(&budgets, noise.dim()).py()?;
    announce.call1((tuning.calls(), tuning.calls()))?;
    let tuned = watch(py, Place::Pool(None), |progress| {
        tuning.run(Denoiser { network: flow.0.network(), path: flow.0.path(), progress }, noise)
    })?;
    tuned.iter().map(json).collect()
}

/// Also returns the reference samples.
#[pyfunction]
pub fn audit_budgets<'py>(
    py: Python<'py>,
    flow: &Flow,
    noise: PyReadonlyArray2<f64>,
    shape: Vec<usize>,
    settings: &str,
    announce: Bound<PyAny>,
) -> PyResult<(Document, Bound<'py, PyArray2<f64>>)> {
    let audit: BudgetAudit = from_json(settings)?;
    let noise = noise.as_array();
    let calls = audit.calls(flow.0.path());
    let samples = noise.nrows() as u64;
    announce.call1((calls.start() * samples, calls.end() * samples))?;
    let report = watch(py, Place::Pool(None), |progress| {
        audit.run(Denoiser { network: flow.0.network(), path: flow.0.path(), progress }, noise)
    })?;
    let document = Document::new(
        "Audit of samplers",
        &report,
        budgets::highlights(&report, &shape).py()?,
        budgets::tables(&report),
        Some(figure::budget_figure(&report)),
    )?;
    Ok((document, report.reference.into_pyarray(py)))
}
