//! Densities and samplers.

use itoflow::ndarray::Axis;
use itoflow::{DataSet, Gaussian, LogDensity, Mixture};
use itoflow_reports::figure::density_figure;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::bridge;
use crate::errors::IntoPyResult;
use crate::trace::Trace;
use crate::watching::detached;

/// What a run or a flow aims at: a density, samples, or both.
#[pyclass(frozen)]
pub struct Target(pub itoflow::Target);

#[pymethods]
impl Target {
    #[new]
    fn new(py: Python, text: &str) -> PyResult<Self> {
        detached(py, || itoflow::Target::resolve(text)).map(Self)
    }

    /// `spreads` holds each component's covariance, or one row of its standard deviations.
    #[staticmethod]
    fn mixture(
        weights: Vec<f64>,
        means: PyReadonlyArray2<f64>,
        spreads: PyReadonlyArray3<f64>,
        is_full: bool,
    ) -> PyResult<Self> {
        let means = means.as_array();
        let spreads = spreads.as_array();
        let mut components = Vec::new();
        for (k, weight) in weights.into_iter().enumerate() {
            let mean = means.row(k).to_vec();
            let spread = spreads.index_axis(Axis(0), k);
            let gaussian =
                if is_full { Gaussian::new(&mean, spread) } else { Gaussian::diagonal(&mean, &spread.row(0).to_vec()) };
            components.push((weight, gaussian.py()?));
        }
        Ok(Self(itoflow::Target::Mixture(Mixture::new(components).py()?)))
    }

    #[staticmethod]
    fn data(rows: PyReadonlyArray2<f64>) -> PyResult<Self> {
        DataSet::new(rows.as_array().to_owned()).map(|data| Self(itoflow::Target::Data(data))).py()
    }

    /// `line` is that of the log density.
    #[staticmethod]
    fn traced(trace: Trace, line: usize) -> PyResult<Self> {
        let density = LogDensity::build(move |builder| {
            let replay = trace.replay(builder)?;
            Ok((replay.states, replay.values[line]))
        });
        Ok(Self(itoflow::Target::LogDensity(density.py()?)))
    }

    fn names(&self) -> Vec<String> {
        self.0.names()
    }

    fn log_density<'py>(&self, py: Python<'py>, x: PyReadonlyArray2<f64>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(self.0.density().and_then(|density| density.log_density(x.as_array())).py()?.into_pyarray(py))
    }

    fn score<'py>(&self, py: Python<'py>, x: PyReadonlyArray2<f64>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(self.0.density().and_then(|density| density.score(x.as_array())).py()?.into_pyarray(py))
    }

    fn sample<'py>(&self, py: Python<'py>, count: u64, seed: u64) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(detached(py, || self.0.sampler()?.sample(seed, 0..count))?.into_pyarray(py))
    }

    fn picture(&self, extension: &str, range: Option<(f64, f64)>) -> PyResult<Vec<u8>> {
        let density = self.0.density().py()?;
        let figure = density_figure(&[(String::new(), self.0.names(), density.as_ref())], range).py()?;
        figure.encode(bridge::format(extension)?).py()
    }
}
