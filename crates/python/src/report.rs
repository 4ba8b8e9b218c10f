//! A run's report. Python reads what it needs when it needs it, so a small run pays for nothing more.

use itoflow::Summary;
use itoflow::ndarray::Array2;
use itoflow_reports::figure::Plot;
use itoflow_reports::text;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::{bridge, statistics, watching};

#[pyclass(frozen)]
#[derive(Clone)]
pub struct Report {
    pub report: itoflow::Report,
    pub plot: Plot,
}

impl Report {
    fn each_summary<V>(&self, read: impl Fn(&Summary) -> V) -> Vec<V> {
        let report = &self.report;
        let mut rows = Vec::with_capacity(report.groups.len() * report.times.len() * report.names.len());
        for group in &report.groups {
            for time in 0..report.times.len() {
                rows.extend(group.at(time).iter().map(&read));
            }
        }
        rows
    }
}

#[pymethods]
impl Report {
    fn warnings(&self) -> Vec<String> {
        text::run_warnings(&self.report)
    }

    fn paths(&self) -> u64 {
        self.report.paths
    }

    /// The options that repeat what a pilot chose, if one did. No option asks for cut steps, so those take a new pilot.
    fn steps_taken<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyDict>> {
        let options = pyo3::types::PyDict::new(py);
        if let Some(choice) = self.report.choice.as_ref().filter(|choice| choice.cut.is_none()) {
            options.set_item("method", self.report.method.name())?;
            options.set_item("steps", itoflow::support::SAVED_INTERVALS * choice.factor)?;
        }
        Ok(options)
    }

    fn times<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.report.saved_times())
    }

    fn has_all_statistics(&self) -> bool {
        self.report.times.len() == self.report.saved_times().len()
    }

    fn swept<'py>(&self, py: Python<'py>) -> Vec<(String, Bound<'py, PyArray1<f64>>)> {
        let values = |k: usize| PyArray1::from_iter(py, self.report.groups.iter().map(|group| group.values[k]));
        self.report.swept.iter().enumerate().map(|(k, name)| (name.clone(), values(k))).collect()
    }

    /// All but the long arrays, as JSON.
    fn facts(&self) -> PyResult<String> {
        let report = &self.report;
        bridge::json(&serde_json::json!({
            "method": report.method_name(),
            "paths": report.paths,
            "steps": report.steps,
            "nfe": report.nfe,
            "seed": report.seed,
            "failed": report.failed,
            "stopped": report.stopped,
            "seconds": report.seconds,
            "names": report.names,
            "states": report.states,
            "step_choice": report.choice,
            "instability": report.instability,
            "mixing": self.plot.mixing,
            "warnings": self.warnings(),
        }))
    }

    /// One row for each group, time and name, in that order.
    fn statistics<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        Array2::from(self.each_summary(statistics::row)).into_pyarray(py)
    }

    /// One for each row of the statistics, and NaN where there is none.
    fn errors<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.each_summary(|summary| summary.error.unwrap_or(f64::NAN)).into_pyarray(py)
    }

    fn error_warnings(&self) -> Vec<String> {
        self.report.error_warnings()
    }

    fn text(&self) -> PyResult<String> {
        let mixture = self.plot.density.as_ref().and_then(|density| density.as_mixture());
        bridge::text(|out| {
            text::write_run(out, &self.report)
                .and_then(|()| text::write_mixing(out, &self.report, mixture, &self.plot.mixing))
        })
    }

    fn picture(&self, py: Python, extension: &str, range: Option<(f64, f64)>) -> PyResult<Vec<u8>> {
        let format = bridge::format(extension)?;
        let plot = Plot { range, ..self.plot.clone() };
        watching::detached(py, || plot.encode(&self.report, format))
    }
}
