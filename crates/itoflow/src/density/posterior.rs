//! What one component of a mixture says about a point, along one of its axes.
//!
//! These formulas serve numbers and expressions alike. [`super::symbolic`] sums them into a graph for the compiler, and
//! [`super::batches`] into matrix products for mixtures that are too large to compile.

use std::ops::{Add, Mul, Sub};

use crate::Expr;

/// An average over the components, given that `x = alpha X + sigma Z` with X from the mixture and Z standard normal.
///
/// A component with mean `μ` and covariance `Σ` contributes
/// `on_mean μ + (on_covariance Σ + on_identity) (alpha² Σ + sigma²)⁻¹ (x - alpha μ)`.
/// The score and a flow's exact velocity both have this form.
#[derive(Clone, Copy, Debug)]
pub struct Posterior<N> {
    /// How much of the sample is in `x`.
    pub alpha: N,
    /// How much noise is in `x`.
    pub sigma: N,
    /// The factor on a component's mean.
    pub on_mean: N,
    /// The part of the gain that grows with a component's covariance.
    pub on_covariance: N,
    /// The part of the gain that does not.
    pub on_identity: N,
}

/// A number, or an expression for one.
pub trait Scalar:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Mul<f64, Output = Self>
{
    /// One divided by it.
    fn reciprocal(self) -> Self;
}

impl Scalar for f64 {
    fn reciprocal(self) -> Self {
        1.0 / self
    }
}

impl Scalar for Expr<'_> {
    fn reciprocal(self) -> Self {
        1.0 / self
    }
}

impl<N: Copy + Mul<Output = N>> Posterior<N> {
    /// `E[data X + noise Z | x]`.
    pub fn of(alpha: N, sigma: N, data: N, noise: N) -> Self {
        Self { alpha, sigma, on_mean: data, on_covariance: data * alpha, on_identity: noise * sigma }
    }
}

impl<N: Scalar> Posterior<N> {
    /// The gradient of the mixture's log density.
    pub(super) fn score(number: impl Fn(f64) -> N) -> Self {
        Self {
            alpha: number(1.0),
            sigma: number(0.0),
            on_mean: number(0.0),
            on_covariance: number(0.0),
            on_identity: number(-1.0),
        }
    }

    /// The inverse of the variance of `x`, where the component's own is `variance`.
    pub(super) fn precision(&self, variance: f64) -> N {
        (self.alpha * self.alpha * variance + self.sigma * self.sigma).reciprocal()
    }

    /// How far `x` is from where a component with this mean expects it.
    pub(super) fn offset(&self, x: N, mean: N) -> N {
        x - self.alpha * mean
    }

    /// Times the precision and the offset, this is the component's pull.
    pub(super) fn gain(&self, variance: f64) -> N {
        self.on_covariance * variance + self.on_identity
    }

    /// What a component with this pull and this mean adds to the average.
    pub(super) fn contribution(&self, pull: N, mean: N) -> N {
        pull + self.on_mean * mean
    }
}

/// The factor on the squared offset in a logit.
pub(super) fn curvature<N: Scalar>(precision: N) -> N {
    precision * -0.5
}

/// How far the logit at this offset is below its peak.
pub(super) fn falloff<N: Scalar>(precision: N, offset: N) -> N {
    precision * 0.5 * offset * offset
}
