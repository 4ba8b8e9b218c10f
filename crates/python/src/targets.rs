//! Densities and samplers.

use itoflow::ndarray::Axis;
use itoflow::{DataSet, Gaussian, LogDensity, Mixture};
use itoflow_reports::figure::density_figure;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::bridge::{self, IntoPyResult};
use crate::model::Trace;

#[pyclass(frozen)]
pub struct Target(pub itoflow::Target);

#[pymethods]
impl Target {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        itoflow::Target::resolve(text).map(Self).py()
    }

    /// `spreads` holds each component's covariance, or one row of its standard deviations.
    #[staticmethod]
    fn mixture(
        weights: Vec<f64>,
        means: PyReadonlyArray2<f64>,
        spreads: PyReadonlyArray3<f64>,
        is_full: bool,
    ) -> PyResult<Self> {
        let (means, spreads) = (means.as_array(), spreads.as_array());
        let component = |(k, &weight): (usize, &f64)| {
            let (mean, spread) = (means.row(k).to_vec(), spreads.index_axis(Axis(0), k));
            Ok((
                weight,
                if is_full {
                    Gaussian::new(&mean, spread)
                } else {
                    Gaussian::diagonal(&mean, &spread.row(0).to_vec())
                }?,
            ))
        };
        let components = weights.iter().enumerate().map(component).collect::<itoflow::Result<Vec<_>>>();
        components.and_then(Mixture::new).map(|mixture| Self(itoflow::Target::Mixture(mixture))).py()
    }

    #[staticmethod]
    fn data(rows: PyReadonlyArray2<f64>) -> PyResult<Self> {
        DataSet::new(rows.as_array().to_owned()).map(|data| Self(itoflow::Target::Data(data))).py()
    }

    #[staticmethod]
    fn traced(trace: Trace, line: usize) -> PyResult<Self> {
        let density = LogDensity::build(move |m| trace.replay(m).map(|(x, values)| (x, values[line])));
        density.map(|density| Self(itoflow::Target::LogDensity(density))).py()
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
        Ok(py.detach(|| self.0.sampler()?.sample(seed, 0..count)).py()?.into_pyarray(py))
    }

    fn picture(&self, extension: &str, range: Option<(f64, f64)>) -> PyResult<Vec<u8>> {
        let figure = density_figure(&[(String::new(), self.0.names(), self.0.density().py()?.as_ref())], range).py()?;
        figure.encode(bridge::format(extension)?).py()
    }
}
