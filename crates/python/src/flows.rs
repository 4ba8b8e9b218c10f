//! Flows, training, the audit and the self-check.

use itoflow::check::{Checks, Drift, OwnSolver};
use itoflow::ndarray::{ArrayView2, ArrayViewMut2};
use itoflow::{Field, FieldResult, Precision};
use itoflow_flows::{Audit, Network, Training};
use itoflow_reports::page::Block;
use itoflow_reports::{figure, text};
use numpy::{IntoPyArray, PyArray2, PyArrayDyn, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyCFunction;

use crate::bridge::{self, Document};
use crate::errors::IntoPyResult;
use crate::path::Path;
use crate::targets::Target;
use crate::watching::{Place, detached, watch};

/// A function of a time, or of one time for each row, and of rows of float64.
struct Callable {
    function: Py<PyAny>,
    dimension: usize,
}

impl Field for Callable {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, out: ArrayViewMut2<f64>) -> FieldResult {
        self.drift_at_times(&[t], x, out)
    }

    fn drift_at_times(&self, times: &[f64], x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        let call = |py: Python| {
            let velocity = self.function.bind(py).call1((times.to_pyarray(py), x.to_pyarray(py)))?;
            out.assign(&velocity.extract::<PyReadonlyArray2<f64>>()?.as_array());
            Ok::<_, PyErr>(())
        };
        Ok(Python::attach(call)?)
    }
}

/// A network from a file, a teacher, or a Python function.
#[pyclass(frozen)]
pub struct Flow(pub itoflow_flows::Flow);

#[pymethods]
impl Flow {
    #[staticmethod]
    fn read(py: Python, path: std::path::PathBuf) -> PyResult<Self> {
        detached(py, || itoflow_flows::Flow::read(path)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Network::from_bytes(bytes).and_then(TryInto::try_into).map(Self).py()
    }

    #[staticmethod]
    fn teacher(target: &Target, path: &Path) -> PyResult<Self> {
        itoflow_flows::Flow::teacher_of(&target.0, path.0.clone()).map(Self).py()
    }

    /// The function must check the shape that it returns.
    #[staticmethod]
    fn of_callable(function: Py<PyAny>, dimension: usize, is_single: bool, path: &Path) -> PyResult<Self> {
        let precision = if is_single { Precision::F32 } else { Precision::F64 };
        let flow = itoflow_flows::Flow::of_field(Callable { function, dimension }, precision).py()?;
        flow.on_path(path.0.clone()).map(Self).py()
    }

    /// The training record, as JSON.
    fn training(&self) -> PyResult<String> {
        bridge::json(&self.0.training())
    }

    /// The shift and the scale.
    fn frame(&self) -> (Vec<f64>, Vec<f64>) {
        (self.0.frame().shift.to_vec(), self.0.frame().scale.to_vec())
    }

    fn velocity<'py>(&self, py: Python<'py>, t: f64, x: PyReadonlyArray2<f64>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let x = x.as_array();
        Ok(detached(py, || self.0.velocity(t, x))?.into_pyarray(py))
    }
}

/// `settings` is JSON for those that differ from the defaults. Returns the model file's bytes.
#[pyfunction]
pub fn train(py: Python, target: &Target, name: &str, settings: &str) -> PyResult<Vec<u8>> {
    let training: Training = bridge::from_json(settings)?;
    watch(py, Place::Pool(None), |progress| training.run(&target.0, name, progress)?.to_bytes())
}

/// Arrays with their names, as `dict` takes them.
type Named<'py> = Vec<(String, Bound<'py, PyArrayDyn<f64>>)>;

/// `settings` is JSON for those that differ from the defaults.
#[pyfunction]
pub fn audit<'py>(
    py: Python<'py>,
    target: &Target,
    model: Option<&Flow>,
    settings: &str,
    keep_samples: bool,
) -> PyResult<(Document, Named<'py>)> {
    let audit: Audit = bridge::from_json(settings)?;
    let report = watch(py, Place::Pool(None), |progress| {
        Audit { keep_samples, ..audit }.run_watched(&target.0, model.map(|model| &model.0), progress)
    })?;
    let highlights = itoflow_reports::audit::highlights(&report).py()?;
    let tables = itoflow_reports::audit::tables(&report);
    let document = Document::new("Audit", &report, highlights, tables, Some(figure::error_figure(&report)))?;
    let arrays = report.arrays.into_iter().map(|(name, array)| (name, array.into_pyarray(py))).collect();
    Ok((document, arrays))
}

/// `_Solver` in `_check.py`.
struct Solver<'py> {
    object: Bound<'py, PyAny>,
    order: u32,
    evaluations: u64,
}

impl OwnSolver for Solver<'_> {
    fn restart(&mut self, seed: u64) -> FieldResult {
        Ok(self.object.call_method1("restart", (seed,)).map(drop)?)
    }

    fn step(&mut self, drift: &Drift, sigma: f64, t: f64, h: f64, x: &mut Vec<f64>) -> FieldResult {
        let py = self.object.py();
        let drift = drift.clone();
        let drift = PyCFunction::new_closure(py, None, None, move |arguments, _| {
            let (t, x): (f64, PyReadonlyArray1<f64>) = arguments.extract()?;
            Ok::<_, PyErr>(drift.at(t, &x.as_array().to_vec()).into_pyarray(arguments.py()).unbind())
        })?;
        let next = self.object.call_method1("step", (drift, sigma, t, h, x.to_pyarray(py)))?;
        *x = next.extract::<PyReadonlyArray1<f64>>()?.as_array().to_vec();
        Ok(())
    }

    fn order(&self) -> u32 {
        self.order
    }

    fn evaluations_per_step(&self) -> u64 {
        self.evaluations
    }

    fn langevin_drift(&mut self, score: f64, sigma: f64) -> FieldResult<Option<f64>> {
        Ok(self.object.call_method1("langevin_drift", (score, sigma))?.extract()?)
    }
}

/// Checks a user's solver or, with none, the engine.
#[pyfunction]
pub fn check(py: Python, solver: Option<Bound<PyAny>>, order: u32, evaluations: u64, seed: u64) -> PyResult<Document> {
    let checks = match solver {
        Some(object) => Checks::of_solver(&mut Solver { object, order, evaluations }, seed).py()?,
        None => watch(py, Place::Pool(None), |_| Checks::of_engine(seed))?,
    };
    Document::new(
        "Self-check",
        &checks,
        Vec::new(),
        vec![Block::Table(text::check_table(&checks)), Block::Verdict(text::check_verdict(&checks))],
        None,
    )
}
