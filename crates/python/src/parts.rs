//! A run in parts, for an executor. Divisions and finished parts travel between processes as bytes.

use std::ops::Range;

use itoflow::{Division, Part, Real};
use itoflow_reports::figure::Plot;
use numpy::Element;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::options::{Options, with_dtype};
use crate::report::Report;
use crate::simulate::{Paths, Subject};
use crate::watching::{Place, detached, watch};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A part's first path, and the one after its last.
type Bounds = (u64, u64);

fn pack(value: &impl serde::Serialize) -> PyResult<Vec<u8>> {
    postcard::to_stdvec(&(VERSION, value)).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn unpack<V: serde::de::DeserializeOwned>(bytes: &[u8]) -> PyResult<V> {
    match postcard::from_bytes::<(String, V)>(bytes) {
        Ok((version, value)) if version == VERSION => Ok(value),
        _ => {
            Err(PyValueError::new_err("a worker has another version of itoflow\nhelp: install the same one everywhere"))
        }
    }
}

/// The division, and its parts.
#[pyfunction]
pub fn divide(py: Python, subject: Subject, options: Options) -> PyResult<(Vec<u8>, Vec<Bounds>)> {
    fn divide_as<T: Real + Element>(py: Python, subject: &Subject, options: &Options) -> PyResult<Division> {
        subject.with_simulation::<T, _>(options, |run| {
            watch(py, Place::Pool(None), |progress| run.progress(progress).divide())
        })
    }
    let division = with_dtype!(options, divide_as(py, &subject, &options))?;
    let bounds = division.ranges().into_iter().map(|range| (range.start, range.end)).collect();
    Ok((pack(&division)?, bounds))
}

/// The finished part, and its paths if they are kept.
#[pyfunction]
pub fn run_part(
    py: Python,
    subject: Subject,
    options: Options,
    division: &[u8],
    bounds: Bounds,
) -> PyResult<(Vec<u8>, Option<Paths>)> {
    fn run_as<T: Real + Element>(
        py: Python,
        subject: &Subject,
        options: &Options,
        division: &Division,
        range: Range<u64>,
    ) -> PyResult<(Vec<u8>, Option<Paths>)> {
        let keeps_paths = !options.streams;
        let (part, paths) = subject.with_simulation::<T, _>(options, |run| {
            watch(py, Place::Part(options.threads), |progress| {
                run.progress(progress).run_part(division, range, keeps_paths)
            })
        })?;
        Ok((pack(&part)?, paths.map(|paths| Paths::new(py, paths))))
    }
    with_dtype!(options, run_as(py, &subject, &options, &unpack(division)?, bounds.0..bounds.1))
}

/// `seconds` is how long the parts took.
#[pyfunction]
pub fn merge(
    py: Python,
    subject: Subject,
    options: Options,
    division: &[u8],
    parts: Vec<Vec<u8>>,
    seconds: f64,
) -> PyResult<Report> {
    fn merge_as<T: Real + Element>(
        py: Python,
        subject: &Subject,
        options: &Options,
        division: &Division,
        parts: Vec<Part>,
    ) -> PyResult<itoflow::Report> {
        subject.with_simulation::<T, _>(options, |run| detached(py, || run.merge(division, parts)))
    }
    let parts = parts.iter().map(|bytes| unpack(bytes)).collect::<PyResult<_>>()?;
    let mut report = with_dtype!(options, merge_as(py, &subject, &options, &unpack(division)?, parts))?;
    report.seconds += seconds;
    Ok(Report { report, plot: Plot::default() })
}
