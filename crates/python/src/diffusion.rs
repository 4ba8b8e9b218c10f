//! Diffusion samplers. Schedules, samplers and settings cross over as JSON.

use itoflow::Stream;
use itoflow_flows::diffusion::{BudgetAudit, Denoiser, Sampler, Schedule, Tuned, Tuning};
use itoflow_reports::{budgets, figure};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::Library;
use crate::bridge::{Document, IntoPyResult, from_json, json, watch};
use crate::flows::Flow;

#[pyclass(frozen)]
pub struct Path(pub itoflow_flows::diffusion::Path);

#[pymethods]
impl Path {
    #[new]
    fn new(schedule: &str, predicts: &str) -> PyResult<Self> {
        itoflow_flows::diffusion::Path::new(from_json::<Schedule>(schedule)?, predicts.parse().py()?).map(Self).py()
    }

    /// α and σ.
    fn level(&self, time: f64) -> (f64, f64) {
        let level = self.0.schedule().at(time);
        (level.alpha, level.sigma)
    }

    /// `(p, q)`, where the wanted prediction is `p x + q output`.
    fn conversion(&self, wanted: &str, time: f64) -> PyResult<(f64, f64)> {
        Ok(self.0.conversion(wanted.parse().py()?, self.0.schedule().at(time)))
    }

    /// A stock sampler. With a given grid, the budget may be left out.
    fn sampler(&self, method: &str, grid: &str, nfe: Option<u64>) -> PyResult<String> {
        json(&Sampler::choose(&self.0, Some(method.parse().py()?), Some(grid.parse().py()?), None, nfe).py()?)
    }

    /// The sampler of a tuned one's file.
    fn tuned(&self, file: &str) -> PyResult<String> {
        json(Tuned::from_json(file).py()?.sampler_for(&self.0).py()?)
    }

    fn sample<'py>(
        &self,
        library: Bound<'py, PyAny>,
        sampler: &str,
        noise: Bound<'py, PyAny>,
        shape: (u64, usize),
        seed: u64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (library, (rows, columns)) = (Library(library), shape);
        let normals = |step: usize| {
            library.call(
                "noise",
                (Stream::BROWNIAN.step_normals(seed, 0..rows, step, columns)?.into_pyarray(library.0.py()),),
            )
        };
        from_json::<Sampler>(sampler)?.run(&self.0, &library, noise, &normals).py()
    }
}

/// Checks a tuned sampler's file.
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
    watch(py, false, |progress| {
        tuning.run(Denoiser { network: flow.0.network(), path: flow.0.path(), progress }, noise)
    })?
    .iter()
    .map(json)
    .collect()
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
    let (audit, noise) = (from_json::<BudgetAudit>(settings)?, noise.as_array());
    announce.call1((audit.calls().0 * noise.nrows() as u64, audit.calls().1 * noise.nrows() as u64))?;
    let report = watch(py, false, |progress| {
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
