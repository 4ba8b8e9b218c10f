//! Opaque fields. The methods run here, on arrays that stay in NumPy or torch and are handled by `_arrays.py`.

use itoflow::arrays::{Arrays, Binary, Operand, Unary};
use itoflow::ndarray::{ArrayView2, ArrayViewMut2};
use itoflow::{Calculus, Field, FieldResult, Real, Result};
use numpy::{Element, IntoPyArray};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::bridge::{IntoPyResult, raised};
use crate::options::{self, with_dtype};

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

pub struct Library<'py>(pub Bound<'py, PyAny>);

impl<'py> Library<'py> {
    pub fn call(&self, method: &str, arguments: impl PyCallArgs<'py>) -> Result<Bound<'py, PyAny>> {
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

/// The method, the times, the states at each, the steps, the evaluations, and the outcomes of adaptive paths.
type Solved<'py> = (&'static str, Vec<f64>, Vec<Bound<'py, PyAny>>, f64, f64, Vec<u8>);

#[pyfunction]
pub fn solve_arrays<'py>(
    library: Bound<'py, PyAny>,
    start: Bound<'py, PyAny>,
    options: &Bound<PyDict>,
    noises: usize,
    is_additive: bool,
    is_stratonovich: bool,
) -> PyResult<Solved<'py>> {
    fn solve_as<'py, T: Real + Element>(
        library: Library<'py>,
        start: Bound<'py, PyAny>,
        options: &Bound<PyDict>,
        description: &Description,
    ) -> PyResult<Solved<'py>> {
        let (origin, progress) = (itoflow::ndarray::Array2::<T>::zeros((1, 1)), crate::bridge::shown_progress());
        let run = options::apply(Field::<T>::simulate(description).start(&origin).progress(&progress), options, None)?;
        let found = run
            .solve_arrays(&library, start, |normals| library.call("noise", (normals.into_pyarray(library.0.py()),)))
            .py()?;
        Ok((
            found.method.name(),
            found.times,
            found.states,
            found.steps,
            found.nfe,
            found.outcomes.into_iter().map(|outcome| outcome as u8).collect(),
        ))
    }
    let calculus = if is_stratonovich { Calculus::Stratonovich } else { Calculus::Ito };
    with_dtype!(options, solve_as(Library(library), start, options, &Description { noises, is_additive, calculus }))
}
