//! Opaque fields. The methods run here, on arrays that stay in NumPy or torch and are handled by `_arrays.py`.

use itoflow::arrays::{Arrays, Binary, Operand, Unary};
use itoflow::ndarray::{Array2, ArrayView2, ArrayViewMut2};
use itoflow::{Calculus, Field, FieldResult, Real, Result};
use numpy::{Element, IntoPyArray};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;

use crate::errors::{IntoPyResult, raised};
use crate::options::{Options, with_dtype};
use crate::process::Call;
use crate::watching;

/// Tells the plan about the noise.
struct Description {
    noises: usize,
    is_additive: bool,
    calculus: Calculus,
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
        self.calculus
    }

    fn drift(&self, _: f64, _: ArrayView2<T>, _: ArrayViewMut2<T>) -> FieldResult {
        Err("a description of a field cannot be called".into())
    }
}

/// A `NumPy` or a `Torch` of `_arrays.py`.
pub struct Library<'py>(pub Bound<'py, PyAny>);

impl<'py> Library<'py> {
    pub fn call(&self, method: &str, arguments: impl PyCallArgs<'py>) -> Result<Bound<'py, PyAny>> {
        let _call = Call::begin().map_err(raised)?;
        self.0.call_method1(method, arguments).map_err(raised)
    }

    fn operand(&self, operand: &Operand<Bound<'py, PyAny>>) -> Bound<'py, PyAny> {
        match operand {
            Operand::Number(value) => pyo3::types::PyFloat::new(self.0.py(), *value).into_any(),
            Operand::Array(array) => array.clone(),
        }
    }
}

impl<'py> Arrays for Library<'py> {
    type Array = Bound<'py, PyAny>;

    fn unary(&self, op: Unary, a: &Self::Array) -> Result<Self::Array> {
        self.call("unary", (op.name(), a))
    }

    fn binary(&self, op: Binary, a: &Operand<Self::Array>, b: &Operand<Self::Array>) -> Result<Self::Array> {
        self.call("binary", (op.name(), self.operand(a), self.operand(b)))
    }

    fn select(
        &self,
        condition: &Self::Array,
        then: &Operand<Self::Array>,
        otherwise: &Operand<Self::Array>,
    ) -> Result<Self::Array> {
        self.call("select", (condition, self.operand(then), self.operand(otherwise)))
    }

    fn largest(&self, a: &Self::Array) -> Result<Self::Array> {
        self.call("largest", (a,))
    }

    fn sum(&self, terms: &[(f64, Self::Array)]) -> Result<Self::Array> {
        self.call("sum", (terms.to_vec(),))
    }

    fn read(&self, a: &Self::Array) -> Result<Vec<f64>> {
        self.call("read", (a,))?.extract().map_err(raised)
    }

    fn drift(&self, t: &Operand<Self::Array>, x: &Self::Array) -> Result<Self::Array> {
        self.call("drift", (self.operand(t), x))
    }

    fn diffusion(&self, t: f64, x: &Self::Array, z: &Self::Array) -> Result<Self::Array> {
        self.call("diffusion", (t, x, z))
    }
}

/// What a batch of paths came to.
#[pyclass(frozen, get_all)]
pub struct Batch {
    method: &'static str,
    times: Vec<f64>,
    /// One array for each time.
    states: Vec<Py<PyAny>>,
    /// For each path; the mean, if adaptive.
    steps: f64,
    nfe: f64,
    /// Empty unless the steps were adaptive.
    outcomes: Vec<u8>,
}

#[pyfunction]
pub fn solve_arrays<'py>(
    library: Bound<'py, PyAny>,
    start: Bound<'py, PyAny>,
    options: Options<'py>,
    noises: usize,
    is_additive: bool,
    is_stratonovich: bool,
) -> PyResult<Batch> {
    let calculus = if is_stratonovich { Calculus::Stratonovich } else { Calculus::Ito };
    let description = Description { noises, is_additive, calculus };
    with_dtype!(options, solve_as(&Library(library), start, &options, &description))
}

fn solve_as<'py, T: Real + Element>(
    library: &Library<'py>,
    start: Bound<'py, PyAny>,
    options: &Options,
    description: &Description,
) -> PyResult<Batch> {
    let origin = Array2::<T>::zeros((1, 1));
    let progress = watching::shown_progress();
    let run = options.apply(Field::<T>::simulate(description).start(&origin).progress(&progress), None)?;
    let noise = |normals: Array2<f64>| library.call("noise", (normals.into_pyarray(library.0.py()),));
    let found = run.solve_arrays(library, start, noise).py()?;
    Ok(Batch {
        method: found.report.method.name(),
        times: found.report.saved_times().collect(),
        states: found.states.into_iter().map(Bound::unbind).collect(),
        steps: found.report.steps,
        nfe: found.report.nfe,
        outcomes: found.outcomes.into_iter().map(|outcome| outcome as u8).collect(),
    })
}
