//! Runs of opaque fields. `_opaque.py` solves one or more batches of paths, and then asks for the report of them all.

use itoflow::arrays::{ArrayValues, Rerun};
use itoflow::ndarray::{Array2, Array3, ArrayView2, ArrayViewMut2};
use itoflow::{Calculus, Field, FieldResult, Outcome, Real, Simulation};
use itoflow_reports::figure::Plot;
use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::arrays::Library;
use crate::errors::{IntoPyResult, raised};
use crate::options::{Options, with_dtype};
use crate::report::Report;
use crate::watching;

/// Tells the plan about the noise.
#[derive(FromPyObject)]
pub struct Description {
    noises: usize,
    is_additive: bool,
    is_stratonovich: bool,
}

impl<T: Real> Field<T> for Description {
    fn dimension(&self) -> usize {
        1
    }

    fn noises(&self) -> usize {
        self.noises
    }

    fn has_additive_noise(&self) -> bool {
        self.is_additive
    }

    fn calculus(&self) -> Calculus {
        if self.is_stratonovich { Calculus::Stratonovich } else { Calculus::Ito }
    }

    fn drift(&self, _: f64, _: ArrayView2<T>, _: ArrayViewMut2<T>) -> FieldResult {
        Err("a description of a field cannot be called".into())
    }
}

impl Description {
    /// Lends `work` the run that the options describe.
    fn with_simulation<T: Real + Element, V>(
        &self,
        options: &Options,
        work: impl FnOnce(Simulation<T>) -> itoflow::Result<V>,
    ) -> PyResult<V> {
        let origin = Array2::<T>::zeros((1, 1));
        let progress = watching::shown_progress();
        work(options.apply(Field::<T>::simulate(self).start(&origin).progress(&progress), None)?).py()
    }
}

/// What a batch of paths came to.
#[pyclass(frozen, get_all)]
pub struct Solved {
    /// One array for each time.
    states: Vec<Py<PyAny>>,
    /// The number of each path's outcome.
    status: Py<PyArray1<u8>>,
    /// For each path; the mean, if adaptive.
    steps: f64,
}

#[pyfunction]
pub fn solve_arrays<'py>(
    description: Description,
    options: Options<'py>,
    library: Bound<'py, PyAny>,
    start: Bound<'py, PyAny>,
) -> PyResult<Solved> {
    fn solve_as<'py, T: Real + Element>(
        description: &Description,
        options: &Options,
        library: &Library<'py>,
        start: Bound<'py, PyAny>,
    ) -> PyResult<Solved> {
        let py = start.py();
        let noise = |normals| library.noise(normals);
        let found = description.with_simulation::<T, _>(options, |run| run.solve_arrays(library, start, noise))?;
        Ok(Solved {
            states: found.states.into_iter().map(Bound::unbind).collect(),
            status: PyArray1::from_iter(py, found.outcomes.into_iter().map(|outcome| outcome as u8)).unbind(),
            steps: found.report.steps,
        })
    }
    with_dtype!(options, solve_as(&description, &options, &Library(library), start))
}

/// What all the batches of a run came to.
#[derive(FromPyObject)]
pub struct Totals<'py> {
    status: PyReadonlyArray1<'py, u8>,
    /// Of all the paths together.
    steps: u64,
    seconds: f64,
    /// The states, then the observables.
    names: Vec<String>,
    /// How many of the names are states.
    states: usize,
}

/// A report with no statistics.
#[pyfunction]
pub fn merge_arrays(description: Description, options: Options, totals: Totals) -> PyResult<Report> {
    fn merge_as<T: Real + Element>(
        description: &Description,
        options: &Options,
        totals: &Totals,
    ) -> PyResult<itoflow::Report> {
        let outcomes: Vec<_> = totals.status.as_array().iter().map(|&number| Outcome::ALL[number as usize]).collect();
        description.with_simulation::<T, _>(options, |run| run.merge_arrays(&outcomes, totals.steps))
    }
    let mut report = with_dtype!(options, merge_as(&description, &options, &totals))?;
    report.seconds = totals.seconds;
    report.names = totals.names;
    report.states = totals.states;
    Ok(Report { report, plot: Plot::default() })
}

/// The values that a run found.
#[derive(FromPyObject)]
pub struct Found<'py> {
    /// Of shape (times, paths, names).
    values: PyReadonlyArray3<'py, f64>,
    /// The states, then the observables.
    names: Vec<String>,
    /// How many of the names are states.
    states: usize,
    is_divisible: bool,
}

/// The report of a run, with its statistics and their errors. `batch_of` makes a `Batch` of `_batch.py` from the
/// numbers of some paths.
#[pyfunction]
pub fn array_errors(
    description: Description,
    options: Options,
    report: &Report,
    found: Found,
    batch_of: Bound<PyAny>,
) -> PyResult<Report> {
    fn estimate_as<T: Real + Element>(
        description: &Description,
        options: &Options,
        found: ArrayValues,
        batch_of: &Bound<PyAny>,
    ) -> PyResult<itoflow::Report> {
        description.with_simulation::<T, _>(options, |run| {
            run.array_errors(found, |rerun| solve_again(rerun, batch_of).map_err(raised))
        })
    }
    let Found { values, names, states, is_divisible } = &found;
    let found = ArrayValues { values: values.as_array(), names, states: *states, is_divisible: *is_divisible };
    let estimated = with_dtype!(options, estimate_as(&description, &options, found, &batch_of))?;
    let mut checked = report.clone();
    checked.report.names = estimated.names;
    checked.report.states = estimated.states;
    checked.report.groups = estimated.groups;
    Ok(checked)
}

fn solve_again(rerun: &Rerun, batch_of: &Bound<PyAny>) -> PyResult<Array3<f64>> {
    let batch = batch_of.call1((rerun.rows(),))?;
    let library = Library(batch.getattr("arrays")?);
    let solution = rerun.solve_arrays(&library, batch.getattr("start")?, |normals| library.noise(normals)).py()?;
    let times = PyArray1::from_iter(batch.py(), solution.report.saved_times());
    let values = batch.call_method1("values", (times, solution.states))?;
    Ok(values.extract::<PyReadonlyArray3<f64>>()?.to_owned_array())
}
