//! A scheme's stability function, found by running it on the linear test equation.

use nalgebra::Complex;

use super::arrays::{Arrays, Operand, step_once};
use super::scheme::Scheme;
use crate::Result;

/// `x' = λx`, whose "arrays" are single complex numbers.
struct TestEquation {
    rate: Complex<f64>,
}

impl Arrays for TestEquation {
    type Array = Complex<f64>;

    fn sum(&self, terms: &[(f64, Self::Array)]) -> Result<Self::Array> {
        Ok(terms.iter().map(|(weight, x)| weight * x).sum())
    }

    fn drift(&self, _: &Operand<Self::Array>, x: &Self::Array) -> Result<Self::Array> {
        Ok(self.rate * x)
    }
}

/// What one step multiplies the size of the solution of `x' = λx` by, where `z = hλ`. It is NaN for a scheme that does
/// more than add up slopes.
pub(crate) fn amplification(scheme: &dyn Scheme, z: Complex<f64>) -> f64 {
    let end = step_once(&TestEquation { rate: z }, scheme, 0.0, 1.0, Complex::from(1.0));
    end.map_or(f64::NAN, |x| x.norm_sqr().sqrt())
}
