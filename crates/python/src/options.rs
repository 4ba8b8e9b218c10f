//! A run's settings, from a dictionary that holds only those that were given.

use itoflow::{Grid, Real, Save, Simulation};
use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::bridge::IntoPyResult;

pub fn get<'py, V: for<'a> FromPyObject<'a, 'py, Error: Into<PyErr>>>(
    options: &Bound<'py, PyDict>,
    key: &str,
) -> PyResult<Option<V>> {
    options.get_item(key)?.map(|value| value.extract().map_err(Into::into)).transpose()
}

/// Calls a generic function with the float type that the options name.
macro_rules! with_dtype {
    ($options:expr, $function:ident($($argument:expr),*)) => {
        if $options.contains("f32")? { $function::<f32>($($argument),*) } else { $function::<f64>($($argument),*) }
    };
}
pub(crate) use with_dtype;

/// The caller's starting array, which is borrowed and never copied or changed.
pub fn start<'py, T: Element + 'static>(options: &Bound<'py, PyDict>) -> PyResult<Option<PyReadonlyArray2<'py, T>>> {
    get(options, "start")
}

pub fn apply<'a, T: Real + Element>(
    mut run: Simulation<'a, T>,
    options: &Bound<PyDict>,
    start: Option<&'a PyReadonlyArray2<T>>,
) -> PyResult<Simulation<'a, T>> {
    let numbers = |value: Bound<PyAny>| Ok::<_, PyErr>(value.extract::<PyReadonlyArray1<f64>>()?.as_array().to_vec());
    for (key, value) in options {
        run = match key.extract::<&str>()? {
            "from" => run.from(value.extract()?),
            "to" => run.to(value.extract()?),
            "steps" => run.steps(value.extract()?),
            "dt" => run.dt(value.extract()?),
            "tol" => run.tolerance(value.extract()?),
            "grid" => run.grid(Grid::from_points(numbers(value)?).py()?),
            "method" => run.method(value.extract::<&str>()?.parse().py()?),
            "paths" => run.paths(value.extract()?),
            "seed" => run.seed(value.extract()?),
            "threads" => run.threads(value.extract()?),
            "device" => {
                itoflow::device::named(value.extract()?).py()?.into_iter().fold(run, |run, device| run.on(device))
            }
            "first_path" => run.first_path(value.extract()?),
            "save" => run.save(
                value
                    .extract::<&str>()
                    .map_or_else(|_| numbers(value.clone()).map(Save::At), |text| text.parse().py())?,
            ),
            key @ ("params" | "sweep") => value.cast::<PyDict>()?.iter().try_fold(run, |run, (name, value)| {
                let name: &str = name.extract()?;
                Ok::<_, PyErr>(match (key, value.cast::<pyo3::types::PyFloat>()) {
                    ("sweep", _) => run.sweep(name, numbers(value)?),
                    (_, Ok(number)) => run.set(name, number.value()),
                    _ => run.set_per_path(name, numbers(value)?),
                })
            })?,
            _ => run,
        };
    }
    Ok(match (start, get::<Vec<String>>(options, "start_names")?) {
        (Some(values), Some(names)) => run.start_states(&names, values.as_array()),
        (Some(values), None) => run.start(values.as_array()),
        (None, _) => run,
    })
}
