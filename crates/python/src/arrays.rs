//! The arrays that the methods run on, which stay in NumPy or torch and are handled by `_arrays.py`.

use itoflow::Result;
use itoflow::arrays::{Arrays, Binary, Operand, Unary};
use itoflow::ndarray::Array2;
use numpy::{IntoPyArray, ToPyArray};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;

use crate::errors::raised;
use crate::process::Call;

/// A `NumPy` or a `Torch` of `_arrays.py`.
pub struct Library<'py>(pub Bound<'py, PyAny>);

impl<'py> Library<'py> {
    fn call(&self, method: &str, arguments: impl PyCallArgs<'py>) -> Result<Bound<'py, PyAny>> {
        let _call = Call::begin().map_err(raised)?;
        self.0.call_method1(method, arguments).map_err(raised)
    }

    /// Standard normals, with one row for each path, as an array of the library's.
    pub fn noise(&self, normals: Array2<f64>) -> Result<Bound<'py, PyAny>> {
        self.call("noise", (normals.into_pyarray(self.0.py()),))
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

    fn are_finite(&self, a: &Self::Array) -> Result<Vec<bool>> {
        self.call("are_finite", (a,))?.extract().map_err(raised)
    }

    fn per_state(&self, values: &[f64]) -> Result<Self::Array> {
        self.call("per_state", (values.to_pyarray(self.0.py()),))
    }

    fn drift(&self, t: &Operand<Self::Array>, x: &Self::Array) -> Result<Self::Array> {
        self.call("drift", (self.operand(t), x))
    }

    fn diffusion(&self, t: f64, x: &Self::Array, z: &Self::Array) -> Result<Self::Array> {
        self.call("diffusion", (t, x, z))
    }
}
