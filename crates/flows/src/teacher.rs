//! The exact network for a mixture: on the straight bridge `Xₜ = (1 − t) X₀ + t X₁`, the velocity `E[X₁ − X₀ | Xₜ = x]`,
//! and on any other path the expectation of whatever is predicted there.

use std::sync::Arc;

use itoflow::{Density, Error, Field, FieldResult, Mixture, Posterior, Precision, Result, Target};
use ndarray::{ArrayView2, ArrayViewMut2};

use crate::diffusion::{Mix, Path};
use crate::flow::Flow;
use crate::frame::Frame;

struct Teacher {
    /// In standard units.
    mixture: Mixture,
    path: Path,
}

impl Field for Teacher {
    fn dimension(&self) -> usize {
        self.mixture.dimension()
    }

    /// Each variance `α² λ + σ²` is positive, so this is finite at both ends.
    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        let level = self.path.schedule().at(t);
        let Mix { data, noise } = self.path.mix(level);
        out.assign(&self.mixture.expect(x, &Posterior::of(level.alpha, level.sigma, data, noise))?);
        Ok(())
    }
}

impl Flow {
    /// The flow that perfect training would learn.
    pub fn teacher(mixture: &Mixture) -> Result<Self> {
        Self::teacher_in(mixture, Frame::identity(mixture.dimension()), Path::default())
    }

    /// The same on any path, for a target that must be a mixture.
    pub fn teacher_of(target: &Target, path: Path) -> Result<Self> {
        let help = "`train` a model on this target, and give it as --model";
        let mixture = target.mixture().ok_or_else(|| Error::input("only a mixture has an exact flow", help))?;
        Self::teacher_in(mixture, Frame::identity(mixture.dimension()), path)
    }

    pub(crate) fn teacher_in(mixture: &Mixture, frame: Frame, path: Path) -> Result<Self> {
        let standard =
            if frame.is_identity() { mixture.clone() } else { mixture.standardised(&frame.shift, &frame.scale)? };
        let teacher = Arc::new(Teacher { mixture: standard, path: path.clone() });
        let flow = Self::new(teacher.clone(), frame, &[], Precision::F64, |m, x| {
            let bridge = Posterior::of(m.time(), 1.0 - m.time(), m.constant(1.0), m.constant(-1.0));
            path.is_flow().then(|| teacher.mixture.expect_symbolically(x, &bridge)).flatten()
        });
        flow?.on_path(path)
    }
}
