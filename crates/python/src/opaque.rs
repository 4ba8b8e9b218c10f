//! Runs of opaque fields. `_opaque.py` solves one or more batches of paths, and then asks for the report of them all.

use itoflow::ndarray::{Array2, ArrayView2, ArrayViewMut2};
use itoflow::{Calculus, Field, FieldResult, Outcome, Real, Simulation};
use itoflow_reports::figure::Plot;
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::Library;
use crate::errors::IntoPyResult;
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
pub struct Batch {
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
) -> PyResult<Batch> {
    fn solve_as<'py, T: Real + Element>(
        description: &Description,
        options: &Options,
        library: &Library<'py>,
        start: Bound<'py, PyAny>,
    ) -> PyResult<Batch> {
        let py = start.py();
        let noise = |normals: Array2<f64>| library.call("noise", (normals.into_pyarray(py),));
        let found = description.with_simulation::<T, _>(options, |run| run.solve_arrays(library, start, noise))?;
        Ok(Batch {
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
