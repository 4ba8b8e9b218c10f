//! A schedule with its prediction, and the samplers that run on it. Schedules and samplers cross over as JSON.

use itoflow::Stream;
use itoflow_flows::diffusion::{self, Conversion, Sampler, Tuned};
use pyo3::prelude::*;

use crate::arrays::Library;
use crate::bridge::{from_json, json};
use crate::errors::IntoPyResult;

/// What `Denoiser` in `_diffusion.py` knows of its network.
#[pyclass(frozen)]
pub struct Path(pub diffusion::Path);

#[pymethods]
impl Path {
    #[new]
    #[pyo3(signature = (schedule, predicts, ends = "{}"))]
    fn new(schedule: &str, predicts: &str, ends: &str) -> PyResult<Self> {
        let path = diffusion::Path::new(from_json(schedule)?, predicts.parse().py()?).py()?;
        Ok(Self(path.with_ends(from_json(ends)?)))
    }

    /// α and σ.
    fn level(&self, time: f64) -> (f64, f64) {
        let level = self.0.schedule().at(time);
        (level.alpha, level.sigma)
    }

    /// `(p, q)`, where the wanted prediction is `p x + q output`.
    fn conversion(&self, wanted: &str, time: f64) -> PyResult<(f64, f64)> {
        let Conversion { on_x, on_output } = self.0.conversion(wanted.parse().py()?, self.0.schedule().at(time));
        Ok((on_x, on_output))
    }

    /// A stock sampler. With a given grid, the budget may be left out.
    fn sampler(&self, method: &str, grid: &str, nfe: Option<u64>) -> PyResult<String> {
        let method = method.parse().py()?;
        let grid = grid.parse().py()?;
        json(&Sampler::choose(&self.0, Some(method), Some(grid), None, nfe).py()?)
    }

    /// The sampler of a tuned one's file.
    fn tuned(&self, file: &str) -> PyResult<String> {
        json(Tuned::from_json(file).py()?.sampler_for(&self.0).py()?)
    }

    /// Runs a sampler on the arrays of `library`. `shape` is the number of samples, and of numbers in each.
    fn sample<'py>(
        &self,
        library: Bound<'py, PyAny>,
        sampler: &str,
        noise: Bound<'py, PyAny>,
        shape: (u64, usize),
        seed: u64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let library = Library(library);
        let (rows, columns) = shape;
        let normals = |step: usize| library.noise(Stream::BROWNIAN.step_normals(seed, 0..rows, step, columns)?);
        from_json::<Sampler>(sampler)?.run(&self.0, &library, noise, &normals).py()
    }
}
