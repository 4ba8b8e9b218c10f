//! The exact velocity `E[X₁ − X₀ | Xₜ = x]` of the straight bridge `Xₜ = (1 − t) X₀ + t X₁` toward a mixture.

use std::ops::{Mul, Sub};
use std::sync::Arc;

use itoflow::{Density, Error, Field, FieldResult, Mixture, Posterior, Precision, Result, Target};
use ndarray::{ArrayView2, ArrayViewMut2};

use crate::{Flow, Frame};

struct Teacher(Mixture);

/// Each variance `t² λ + (1 − t)²` is positive, so this is finite at both ends.
fn bridge<N: Copy + Mul<Output = N> + Sub<Output = N>>(t: N, number: impl Fn(f64) -> N) -> Posterior<N> {
    Posterior::of(t, number(1.0) - t, number(1.0), number(-1.0))
}

impl Field for Teacher {
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        out.assign(&self.0.expect(x, &bridge(t, |value| value))?);
        Ok(())
    }
}

impl Flow {
    /// The flow that perfect training would learn.
    pub fn teacher(mixture: &Mixture) -> Result<Self> {
        Self::teacher_in(mixture, Frame::identity(mixture.dimension()))
    }

    /// The same for a target, which must be a mixture.
    pub fn teacher_of(target: &Target) -> Result<Self> {
        let help = "`train` a model on this target, and give it as --model";
        Self::teacher(target.mixture().ok_or_else(|| Error::input("only a mixture has an exact flow", help))?)
    }

    /// The same, from a frame's normal law.
    pub fn teacher_in(mixture: &Mixture, frame: Frame) -> Result<Self> {
        let standard =
            if frame.is_identity() { mixture.clone() } else { mixture.standardised(&frame.shift, &frame.scale)? };
        let teacher = Arc::new(Teacher(standard));
        Self::new(teacher.clone(), frame, &[], Precision::F64, |m, x| {
            teacher.0.expect_symbolically(x, &bridge(m.time(), |value| m.constant(value)))
        })
    }
}
