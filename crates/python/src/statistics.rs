//! Statistics as rows of numbers, and the names by which Python reads them and the outcomes.

use itoflow::ndarray::{Array2, Axis};
use itoflow::{Outcome, QUANTILE_LEVELS, Summary};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

struct Column {
    name: &'static str,
    read: fn(&Summary) -> f64,
}

/// A row has these, and then the quantiles.
const COLUMNS: &[Column] = &[
    Column { name: "count", read: |summary| summary.count as f64 },
    Column { name: "mean", read: |summary| summary.mean },
    Column { name: "stderr", read: |summary| summary.stderr },
    Column { name: "var", read: |summary| summary.var },
    Column { name: "skewness", read: |summary| summary.skewness },
    Column { name: "kurtosis", read: |summary| summary.kurtosis },
    Column { name: "min", read: |summary| summary.min },
    Column { name: "max", read: |summary| summary.max },
    Column { name: "quantile_error", read: |summary| summary.quantile_error },
];
const WIDTH: usize = COLUMNS.len() + QUANTILE_LEVELS.len();

pub fn row(summary: &Summary) -> [f64; WIDTH] {
    let mut row = [0.0; WIDTH];
    for (cell, column) in row.iter_mut().zip(COLUMNS) {
        *cell = (column.read)(summary);
    }
    row[COLUMNS.len()..].copy_from_slice(&summary.quantiles);
    row
}

/// Of a row's first columns.
#[pyfunction]
pub fn statistic_names() -> Vec<&'static str> {
    COLUMNS.iter().map(|column| column.name).collect()
}

/// Of a row's other columns.
#[pyfunction]
pub fn quantile_levels() -> Vec<f64> {
    QUANTILE_LEVELS.to_vec()
}

/// The name and the number of each.
#[pyfunction]
pub fn outcomes() -> Vec<(String, u8)> {
    Outcome::ALL.iter().map(|&outcome| (format!("{outcome:?}"), outcome as u8)).collect()
}

/// The statistics of each row of values.
#[pyfunction]
pub fn summarise<'py>(py: Python<'py>, values: PyReadonlyArray2<f64>) -> Bound<'py, PyArray2<f64>> {
    let values = values.as_array();
    let rows: Vec<_> = values.axis_iter(Axis(0)).map(|paths| row(&Summary::of(&mut paths.to_vec()))).collect();
    Array2::from(rows).into_pyarray(py)
}
