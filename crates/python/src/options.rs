//! A run's settings, from the `Options` of `_options.py`.

use std::path::PathBuf;

use itoflow::{Grid, Method, Real, Save, Simulation};
use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyString};

use crate::errors::IntoPyResult;

/// What is `None`, empty or false was not given.
#[derive(Default)]
pub struct Options<'py> {
    t0: Option<f64>,
    to: Option<f64>,
    stepping: Option<Stepping>,
    method: Option<Method>,
    paths: Option<u64>,
    seed: u64,
    first_path: u64,
    device: Option<String>,
    save: Option<Save>,
    parameters: Vec<Parameter>,
    start: Option<Bound<'py, PyAny>>,
    start_names: Option<Vec<String>>,
    pub threads: Option<usize>,
    pub out: Option<PathBuf>,
    pub is_single: bool,
    /// Whether only statistics are kept.
    pub streams: bool,
    /// Whether to keep what a figure needs.
    pub plots: bool,
}

enum Stepping {
    Steps(u64),
    MaxStep(f64),
    Tolerance(f64),
    Grid(Grid),
}

struct Parameter {
    name: String,
    values: Values,
}

enum Values {
    Shared(f64),
    PerPath(Vec<f64>),
    Swept(Vec<f64>),
}

fn numbers(value: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    Ok(value.extract::<PyReadonlyArray1<f64>>()?.as_array().to_vec())
}

impl<'py> FromPyObject<'_, 'py> for Options<'py> {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut options = Self::default();
        for (key, value) in given.cast::<PyDict>()?.iter() {
            options.set(key.extract()?, value)?;
        }
        Ok(options)
    }
}

impl<'py> Options<'py> {
    fn set(&mut self, key: &str, value: Bound<'py, PyAny>) -> PyResult<()> {
        match key {
            "t0" => self.t0 = value.extract()?,
            "to" => self.to = value.extract()?,
            "steps" => self.stepping = Some(Stepping::Steps(value.extract()?)),
            "dt" => self.stepping = Some(Stepping::MaxStep(value.extract()?)),
            "tol" => self.stepping = Some(Stepping::Tolerance(value.extract()?)),
            "grid" => self.stepping = Some(Stepping::Grid(Grid::from_points(numbers(&value)?).py()?)),
            "method" => self.method = Some(value.extract::<&str>()?.parse().py()?),
            "paths" => self.paths = value.extract()?,
            "seed" => self.seed = value.extract()?,
            "first_path" => self.first_path = value.extract()?,
            "device" => self.device = value.extract()?,
            "save" if value.is_instance_of::<PyString>() => self.save = Some(value.extract::<&str>()?.parse().py()?),
            "save" => self.save = Some(Save::At(numbers(&value)?)),
            "params" => self.add_parameters(&value, |values| match values.cast::<PyFloat>() {
                Ok(number) => Ok(Values::Shared(number.value())),
                Err(_) => numbers(values).map(Values::PerPath),
            })?,
            "sweep" => self.add_parameters(&value, |values| numbers(values).map(Values::Swept))?,
            "start" => self.start = Some(value),
            "start_names" => self.start_names = value.extract()?,
            "threads" => self.threads = value.extract()?,
            "out" => self.out = value.extract()?,
            "is_single" => self.is_single = value.extract()?,
            "streams" => self.streams = value.extract()?,
            "plots" => self.plots = value.extract()?,
            _ => return Err(PyTypeError::new_err(format!("unknown option '{key}'\nhelp: see help(itoflow.solve)"))),
        }
        Ok(())
    }

    fn add_parameters(&mut self, all: &Bound<PyAny>, read: fn(&Bound<PyAny>) -> PyResult<Values>) -> PyResult<()> {
        for (name, values) in all.cast::<PyDict>()? {
            self.parameters.push(Parameter { name: name.extract()?, values: read(&values)? });
        }
        Ok(())
    }

    /// The caller's starting array, which is borrowed and never copied or changed.
    pub fn start<T: Element + 'static>(&self) -> PyResult<Option<PyReadonlyArray2<'py, T>>> {
        match &self.start {
            Some(start) => Ok(Some(start.extract()?)),
            None => Ok(None),
        }
    }

    /// `start` is what [`Self::start`] gave, which must outlive the run.
    pub fn apply<'a, T: Real + Element>(
        &self,
        run: Simulation<'a, T>,
        start: Option<&'a PyReadonlyArray2<T>>,
    ) -> PyResult<Simulation<'a, T>> {
        let mut run = run.seed(self.seed).first_path(self.first_path);
        run = if_given(run, self.t0, Simulation::from);
        run = if_given(run, self.to, Simulation::to);
        run = if_given(run, self.method, Simulation::method);
        run = if_given(run, self.paths, Simulation::paths);
        run = if_given(run, self.threads, Simulation::threads);
        run = if_given(run, self.save.clone(), Simulation::save);
        run = match &self.stepping {
            Some(Stepping::Steps(steps)) => run.steps(*steps),
            Some(Stepping::MaxStep(dt)) => run.dt(*dt),
            Some(Stepping::Tolerance(tolerance)) => run.tolerance(*tolerance),
            Some(Stepping::Grid(grid)) => run.grid(grid.clone()),
            None => run,
        };
        if let Some(name) = &self.device
            && let Some(device) = itoflow::device::named(name).py()?
        {
            run = run.on(device);
        }
        for Parameter { name, values } in &self.parameters {
            run = match values {
                Values::Shared(value) => run.set(name, *value),
                Values::PerPath(values) => run.set_per_path(name, values.iter().copied()),
                Values::Swept(values) => run.sweep(name, values.iter().copied()),
            };
        }
        Ok(match (start, &self.start_names) {
            (Some(values), Some(names)) => run.start_states(names, values.as_array()),
            (Some(values), None) => run.start(values.as_array()),
            (None, _) => run,
        })
    }
}

fn if_given<R, V>(run: R, value: Option<V>, set: impl FnOnce(R, V) -> R) -> R {
    match value {
        Some(value) => set(run, value),
        None => run,
    }
}

/// Calls a generic function with the float type that the options name.
macro_rules! with_dtype {
    ($options:expr, $function:ident($($argument:expr),*)) => {
        if $options.is_single { $function::<f32>($($argument),*) } else { $function::<f64>($($argument),*) }
    };
}
pub(crate) use with_dtype;
